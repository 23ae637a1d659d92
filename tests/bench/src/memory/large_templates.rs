//! Two hundred sets, each with a template of its own that is as large as CloudFormation allows.

use std::fmt::Write;

use serde_json::json;
use stackmend_core::model::Digest;
use stackmend_sim::{ROOT, SetSpec, SetUpdate, Sim, Skip, templates};

use super::host;
use crate::figures::Figures;
use crate::rows::sweeps::scheduled;

const SETS: usize = 200;
const BYTES: usize = 1_000_000;
/// As many as a sweep reads at once.
const ACCOUNTS: usize = 16;
const REGION: &str = "eu-west-1";

/// Small mappings take the most memory when parsed, and their random ids do not compress.
fn template(set: usize) -> String {
    let mut text = format!("{}Mappings:\n", templates::STATELESS);
    for entry in 0.. {
        let id = Digest::of(&(set, entry));
        let mut more = if entry % 200 == 0 { format!("  Images{entry}:\n") } else { String::new() };
        let image = &id.as_str()[..17];
        writeln!(more, "    Product{entry}:\n      Image: ami-{image}\n      InstanceType: m5.large\n      Monitoring: detailed").unwrap();
        if text.len() + more.len() > BYTES {
            break;
        }
        text += &more;
    }
    text
}

/// A first sweep of stacks, which reads every stack's template, finds one that is stale and repairs it. Then an
/// account joins, and gets all the sets.
pub async fn measure(figures: &mut Figures) {
    let mut sim = Sim::new(1, "2026-01-05T09:00:00Z".parse().expect("a timestamp"));
    let ou = sim.add_ou(ROOT, "Workloads");
    let accounts: Vec<_> = (0..ACCOUNTS).map(|n| sim.add_account(&ou, &format!("account-{n}"))).collect();
    let targets = json!({"ous": [ou], "regions": [REGION]});
    let mut policy = "version: 1\nlimits: {grace: 0}\ndefaults: {mode: auto}\nstack_sets:\n".to_owned();
    for set in 0..SETS {
        let name = format!("set-{set}");
        sim.add_set(SetSpec::service_managed(&name, &template(set)));
        sim.deploy(&name, &[&ou], &[REGION]);
        writeln!(policy, "  {name}: {{targets: {targets}}}").unwrap();
    }
    sim.skip_updates(("set-7", &accounts[3], REGION), Skip::Once);
    sim.update_set("set-7", SetUpdate::new().parameter("Release", "2"));

    let host = host(sim, &policy).await;
    let (output, _) = host.reconcile("stacks", scheduled("stacks")).await;
    assert_eq!(output["repairs"], 1, "the stale stack is repaired: {output}");
    host.sim.lock().unwrap().add_account(&ou, "newcomer");
    let (output, _) = host.reconcile("hourly", scheduled("instances")).await;
    assert_eq!(output["repairs"], SETS, "the new account gets every set: {output}");
    host.report("memory_with_large_templates", figures);
}
