use serde_json::json;
use stackmend_sim::{MemberRole, ROOT, Sim, templates};

use crate::workstation::*;

/// CDKToolkit in payments, where its role is gone, and in playground, which has no instance.
fn with_toolkits(mut sim: Sim) -> Workstation {
    let [damaged, _] =
        [PAYMENTS, PLAYGROUND].map(|id| sim.add_stack(id, IRELAND, "CDKToolkit", templates::STATELESS));
    sim.janitor_delete_by_stack_id(&damaged, "Role");
    sim.settings.drift_duration = Default::default();
    Workstation::new(sim)
}

#[test]
fn plan_needs_no_policy_and_no_stack_set() {
    let mut sim = empty_sim();
    sim.add_account_with_id(ROOT, "payments", PAYMENTS);
    sim.add_account_with_id(ROOT, "playground", PLAYGROUND);
    let workstation = with_toolkits(sim);
    let plan = workstation.json("plan --stack CDK* --in-region eu-west-1 --html page.html");
    assert_eq!((&plan["stacks"], &plan["depth"]), (&json!(2), &json!("drift")));
    assert_eq!(
        column(&plan["findings"], &["stack_set", "stack", "kind", "account", "held"]),
        [format!("- CDKToolkit resource-deleted {PAYMENTS} report-mode")]
    );
    assert_has(&workstation.read("page.html"), &["stack CDKToolkit", "Deleted outside CloudFormation"]);
    assert_has(
        &workstation.error("plan --stack CDKToolkit"),
        &["--stack: no plain stack in us-east-1 matches"],
    );

    workstation.sim().remove_role(PAYMENTS, MemberRole::Read);
    let plan = workstation.json("plan --stack CDK* --in-region eu-west-1");
    assert_eq!(column(&plan["findings"], &["stack", "kind", "account"]), [format!("* unknown {PAYMENTS}")]);
    assert_eq!(plan["complete"], false);
}

#[test]
fn the_protect_list_has_them_or_says_that_it_lacks_them() {
    let workstation = with_toolkits(healthy().sim);
    let without = workstation.run("protect-list --set baseline");
    assert!(
        !without.stdout.contains("CDKToolkit") && without.stderr.contains("leave all other stacks out"),
        "{without:#?}"
    );

    let all = workstation.json("protect-list");
    let mut owners = column(&all["resources"], &["account", "stack_set", "stack"]);
    owners.dedup();
    let expected = [
        (PAYMENTS, "- CDKToolkit"),
        (PAYMENTS, "baseline -"),
        (SEARCH, "baseline -"),
        (PLAYGROUND, "- CDKToolkit"),
    ];
    assert_eq!(owners, expected.map(|(account, owner)| format!("{account} {owner}")));
    assert_has(
        &workstation.text("protect-list --all-stacks --ou /Sandbox --in-region eu-west-1"),
        &["CDKToolkit"],
    );
    assert_has(
        &workstation.error("protect-list --all-stacks --in-region eu-west-2"),
        &["no list is given", "eu-west-2"],
    );

    workstation.sim().remove_role(PLAYGROUND, MemberRole::Read);
    assert_has(&workstation.error("protect-list --output json"), &["no list is given", PLAYGROUND]);
}
