//! What `plan` and `explain` say of edits, and of what they did not look at.

use jiff::SignedDuration;
use stackmend_sim::{At, SetSpec};

use crate::workstation::*;

const IN_PAYMENTS: At = ("baseline", PAYMENTS, IRELAND);
const TEMPLATE: &str = "\
Parameters:
  Token: {Type: String, NoEcho: true, Default: hunter2}
Resources:
  Role: {Type: 'AWS::IAM::Role', Properties: {Description: as written}}
  Rule: {Type: 'AWS::Events::Rule', Properties: {Description: !Ref Token}}
  Setup: {Type: 'Custom::Setup', Properties: {ServiceToken: handler}}
";

fn edited() -> Org {
    let mut org = org_with(SetSpec::service_managed("baseline", TEMPLATE));
    org.sim.settings.drift_duration = SignedDuration::ZERO;
    org.sim.hotfix(IN_PAYMENTS, "Role", "Description", "by hand");
    org.sim.hotfix(IN_PAYMENTS, "Rule", "Description", "hunter3");
    org
}

#[test]
fn plan_counts_what_it_did_not_check_and_the_page_lists_it() {
    let workstation = Workstation::new(edited().sim);
    let counts = ["instances", "stacks", "drift"]
        .map(|depth| workstation.json(&format!("plan --depth {depth}"))["not_checked"].clone());
    assert_eq!(counts, [0, 2, 4]);

    let text = workstation.text("plan --depth drift --html page.html");
    assert_has(
        &text,
        &["4 items not checked", "the parameter Token", "Setup (Custom::Setup)", "Description of Role"],
    );
    let page = workstation.read("page.html");
    assert_has(&page, &["Not checked", "a custom resource has no drift detection", "it is NoEcho"]);
    assert!(["by hand", "hunter"].iter().all(|value| !text.contains(value) && !page.contains(value)));
}

#[test]
fn explain_shows_an_edits_values_unless_they_may_be_secret() {
    let text = Workstation::new(edited().sim).text(&format!("explain baseline {PAYMENTS}"));
    assert_has(
        &text,
        &["Expected: as written", "Actual:   by hand", "Changed: Description of Rule", "Not checked: Setup"],
    );
    assert!(!text.contains("hunter"), "{text}");
}

#[test]
fn plan_mentions_what_stack_sets_lists_as_drifted() {
    let mut org = edited();
    org.sim.silently(|sim| sim.detect_set_drift("baseline"));
    let workstation = Workstation::new(org.sim);
    assert_eq!(workstation.json("plan")["listed_as_drifted"], 1);
    assert_has(
        &workstation.text("plan"),
        &[&format!("as DRIFTED: {PAYMENTS} (payments, /Workloads) {IRELAND}")],
    );
    assert!(workstation.calls().iter().all(|call| call.api != "AssumeRole"));
}

#[test]
fn a_set_whose_missing_instances_cannot_be_told_is_not_called_healthy() {
    const SET: &str = "AWSControlTowerBP-BASELINE";
    let mut sim = healthy().sim;
    sim.add_set(SetSpec::self_managed(SET, stackmend_sim::templates::STATELESS));
    sim.deploy(SET, &[PAYMENTS], &[IRELAND]);
    let workstation = Workstation::new(sim);
    let text = workstation.text("plan --html page.html");
    assert_has(
        &text,
        &["No findings; 1 item not checked", &format!("Missing instances are not looked for in {SET}")],
    );
    assert_has(&workstation.read("page.html"), &["Control Tower decides that"]);
}
