//! What the `stackmend` binary prints, as people and programs get it.

use stackmend_beds::{Bed, BedKind, Options, deployed::DeployedBed};

use crate::{
    cases::{
        every_repair::{organization_in_need_of_every_repair, policies_for_every_repair},
        scene::{PLAY, PROD},
    },
    operator::Operator,
};

pub fn assert_saved(name: &str, text: &str) {
    let filters = vec![
        ("run-[0-9a-f]{16}", "run-ID"),
        ("plan-[0-9a-f]{16}", "plan-ID"),
        ("(approve|push|run)-[0-9a-f]{16}", "$1-ID"),
        ("stackmend-[0-9a-f]{32}", "stackmend-OPERATION"),
        (r"\d{4}-\d\d-\d\dT[\d:.]+Z", "TIME"),
    ];
    insta::with_settings!({filters => filters, prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, text);
    });
}

pub fn transcript(operator: &Operator, commands: &[&str]) -> String {
    let run = |command: &&str| {
        let (stdout, stderr) = operator.run(command, 0);
        format!("$ stackmend {command}\n{stderr}{stdout}\n")
    };
    commands.iter().map(run).collect()
}

async fn hub_with_the_first_policy() -> (DeployedBed, String) {
    let bed = DeployedBed::start(organization_in_need_of_every_repair(), &Options::default()).await.unwrap();
    let [first, second] = policies_for_every_repair();
    bed.push(&first).await;
    (bed, second)
}

#[test]
fn plans_and_explanations() {
    BedKind::Deployed.run(async {
        let (bed, policy) = hub_with_the_first_policy().await;
        bed.push(&policy).await;
        let operator = Operator::new(&bed).await;
        let few = "plan --depth drift --set delete,restore";
        assert_saved(
            "plan",
            &transcript(&operator, &["plan --depth stacks", &format!("{few} --html page.html")]),
        );
        assert_saved("plan_html", &operator.read("page.html").replace("><", ">\n<"));
        assert_saved("plan_json", &transcript(&operator, &["plan --depth drift --output json"]));
        assert_saved("plan_move", &transcript(&operator, &[&format!("plan --move {PROD} --to /Sandbox")]));
        let explain = [
            format!("explain update {PROD}"),
            format!("explain clear {PROD} --output json"),
            format!("explain delete {PLAY}"),
        ];
        assert_saved("explain", &transcript(&operator, &explain.each_ref().map(String::as_str)));
    });
}

#[test]
fn a_push_and_what_is_then_on_record() {
    BedKind::Deployed.run(async {
        let (bed, policy) = hub_with_the_first_policy().await;
        let operator = Operator::new(&bed).await;
        operator.write("stackmend.yaml", &policy);
        assert_saved("push", &transcript(&operator, &["policy push --yes --expect-version 1"]));
        bed.settle().await;
        assert_saved("status", &transcript(&operator, &["status", "status --output json"]));

        let plan = operator.json("status")["plans"][0]["id"].as_str().unwrap().to_owned();
        assert_saved("approve", &operator.is_refused(&format!("approve {plan}"), "Pass --yes"));
    });
}

#[test]
fn help() {
    let verbs = [
        "",
        "plan",
        "preview",
        "explain",
        "init",
        "policy",
        "policy check",
        "policy diff",
        "policy push",
        "policy rollback",
        "policy show",
        "run",
        "status",
        "history",
        "approve",
        "reject",
        "pause",
        "resume",
        "protect-list",
        "doctor",
        "redrive",
    ];
    let help = |verb: &str| {
        let mut command = std::process::Command::new(crate::operator::binary());
        let output = command.args(verb.split_whitespace()).arg("--help").env_clear().output().unwrap();
        format!("$ stackmend {verb} --help\n{}\n", String::from_utf8(output.stdout).unwrap())
    };
    assert_saved("help", &verbs.map(help).concat());
}
