//! The memory that the `stackmend` binary takes to read a large Terraform state. Linux only.

use std::fs;
use std::io::{BufWriter, Write};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use stackmend_beds::deployed::binaries_dir;
use stackmend_sim::{ROOT, Server, SetSpec, Sim, templates};

use crate::figures::Figures;

const MEGABYTE: usize = 1 << 20;
const STATE_BYTES: usize = 64 * MEGABYTE;

fn resource(kind: &str, values: Value) -> String {
    json!({"address": format!("{kind}.it"), "mode": "managed", "type": kind, "values": values}).to_string()
}

/// Each is a resource, which is repeated until the state has its size.
fn shapes() -> [(&'static str, String); 6] {
    let accounts: Vec<_> = (0..5_000).map(|n| format!("{n:012}")).collect();
    let body = "x".repeat(STATE_BYTES);
    [
        (
            "small_resources",
            resource("aws_iam_role", json!({"name": "a", "tags": {"a": "b"}, "policy": [{"a": [1]}]})),
        ),
        (
            "one_resource",
            resource("other", json!({"accounts": "LIST"}))
                .replace("\"LIST\"", &format!("[{}0]", "\"a\",".repeat(STATE_BYTES / 4))),
        ),
        ("one_name", resource("other", json!({"name": "BODY"})).replace("BODY", &body)),
        (
            "template_body",
            resource("aws_cloudformation_stack_set", json!({"name": "b", "template_body": "BODY"}))
                .replace("BODY", &body),
        ),
        (
            "instances",
            resource(
                "aws_cloudformation_stack_set_instance",
                json!({"stack_set_name": "b", "account_id": accounts[0], "region": "eu-west-1"}),
            ),
        ),
        (
            "account_lists",
            resource(
                "aws_cloudformation_stack_instances",
                json!({"stack_set_name": "b", "accounts": accounts, "regions": ["eu-west-1"]}),
            ),
        ),
    ]
}

pub fn measure(figures: &mut Figures) {
    let mut sim = Sim::new(1, "2026-01-05T09:00:00Z".parse().expect("a time"));
    sim.add_account(ROOT, "member");
    sim.add_set(SetSpec::service_managed("baseline", templates::STATELESS));
    sim.deploy("baseline", &[ROOT], &["eu-west-1"]);
    let server = Server::start(Arc::new(Mutex::new(sim))).expect("a free port");

    let idle = peak_bytes(server.url(), "", 0);
    let mut worst: f64 = 0.0;
    for (shape, resource) in shapes() {
        let count = STATE_BYTES.div_ceil(resource.len() + 1);
        let taken = peak_bytes(server.url(), &resource, count).saturating_sub(idle);
        let ratio = taken as f64 / (count * (resource.len() + 1)) as f64;
        figures.amount(&format!("terraform_{shape}_memory_per_byte"), ratio);
        worst = worst.max(ratio);
    }
    figures.count("terraform_empty_state_megabytes", idle / MEGABYTE);
    figures.amount("terraform_memory_per_byte", worst);
}

/// Of `stackmend init`. The one resource that matters comes last, and the policy must show that it was read.
fn peak_bytes(url: &str, filler: &str, count: usize) -> usize {
    let folder = std::env::temp_dir().join(format!("stackmend-bench-{}", std::process::id()));
    fs::create_dir_all(&folder).expect("a temporary folder");
    let mut process = Command::new(binaries_dir().expect("a build folder").join("stackmend"))
        .args(["init", "--terraform", "-"])
        .current_dir(&folder)
        .env_clear()
        .env("HOME", &folder)
        .envs([("AWS_ENDPOINT_URL", url), ("AWS_EC2_METADATA_DISABLED", "true"), ("AWS_REGION", "us-east-1")])
        .envs([("AWS_ACCESS_KEY_ID", "test"), ("AWS_SECRET_ACCESS_KEY", "test")])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .expect("`cargo xtask bench` builds the stackmend binary");

    let last = resource(
        "aws_cloudformation_stack_instances",
        json!({"stack_set_name": "baseline", "retain_stacks": true}),
    );
    let mut input = BufWriter::new(process.stdin.take().expect("a pipe"));
    let parts = [r#"{"format_version":"1.0","values":{"root_module":{"resources":["#].into_iter();
    for part in parts.chain(std::iter::repeat_n([filler, ","], count).flatten()).chain([&last, "]}}}"]) {
        input.write_all(part.as_bytes()).expect("the state is read to its end");
    }
    drop(input);

    // The mark only rises, and the calls to AWS leave ample time to read it after the state.
    let mut peak = 0;
    while process.try_wait().expect("a status").is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap_or_default();
        let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        peak = kilobytes.and_then(|number| number.trim().parse().ok()).unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(2));
    }
    let policy = fs::read_to_string(folder.join("stackmend.yaml")).expect("init wrote a policy");
    fs::remove_dir_all(&folder).expect("the folder is ours");
    assert!(policy.contains("on_removal: retain"), "{policy}");
    assert!(peak > 0, "memory is measured through /proc");
    peak * 1024
}
