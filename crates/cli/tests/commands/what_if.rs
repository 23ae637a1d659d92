use stackmend_sim::{MemberRole, SetSpec, templates};

use crate::workstation::*;

const CHANGE: &[&str] = &["stack_set", "change", "resources_from", "auto_deployment"];

#[test]
fn a_move_shows_what_it_would_create_and_destroy_and_where_that_was_read() {
    let mut org = org_with(SetSpec::service_managed("baseline", templates::ARCHIVE));
    org.sim.add_set(SetSpec::service_managed("toys", templates::STATELESS));
    org.sim.deploy("toys", &[&org.sandbox], &[IRELAND]);
    let workstation = Workstation::new(org.sim);
    workstation.write("p.yaml", &format!("{ON_AUTO}  toys: {{mode: auto, targets: live}}"));

    let supposed = workstation.json(&format!("plan -f p.yaml --move {SEARCH} --to /Sandbox"));
    assert_eq!(
        column(&supposed["stacks"], CHANGE),
        ["baseline delete stack false", "toys create template false"]
    );
    let resources = column(&supposed["stacks"][0]["resources"], &["logical_id", "may_hold_data"]);
    assert_eq!(resources, ["Bucket true", "Topic false"]);
    assert_eq!(column(&supposed["findings"], &["kind", "held"]), ["orphaned data-loss", "missing -"]);

    workstation.sim().remove_role(SEARCH, MemberRole::Read);
    assert_has(
        &workstation.text(&format!("plan -f p.yaml --move {SEARCH} --to /Sandbox")),
        &["Bucket (AWS::S3::Bucket), with any DATA", "Taken from the set's template", "held (data-loss)"],
    );
}

#[test]
fn what_auto_deployment_does_by_itself_is_shown_whatever_the_policy_says() {
    let workstation = Workstation::new(
        org_with(SetSpec::service_managed("baseline", templates::ARCHIVE).auto_deploy()).sim,
    );
    workstation.write("p.yaml", &ON_AUTO.replace("[/Workloads]", "[/]"));
    let supposed = workstation.json(&format!("plan -f p.yaml --move {SEARCH} --to /Sandbox"));
    assert_eq!(column(&supposed["stacks"], CHANGE), ["baseline delete stack true"]);
}

#[test]
fn a_fault_that_is_there_already_is_not_blamed_on_the_move() {
    let workstation = Workstation::new(swapped().sim);
    let supposed = workstation.json(&format!("plan --move {SEARCH} --to / --detailed-exitcode"));
    assert_eq!(column(&supposed["findings"], &["kind"]), [""; 0]);
    assert_has(
        &workstation.error(&format!("plan --move {SEARCH} --to /Sandbx")),
        &["Did you mean \"/Sandbox\"?"],
    );
}

#[test]
fn the_cap_judges_several_moves_together() {
    let workstation = Workstation::new(healthy().sim);
    workstation.write("p.yaml", &format!("{ON_AUTO}limits: {{removal_accounts_per_day: 1}}"));
    let holds = |accounts: &str| {
        let supposed = workstation.json(&format!("plan -f p.yaml --move {accounts} --to /Sandbox"));
        (column(&supposed["findings"], &["held"]).join(" "), supposed["cap"]["holds"].as_bool())
    };
    assert_eq!(holds("search search"), ("-".into(), Some(false)));
    assert_eq!(holds(&format!("search {PAYMENTS}")), ("cap cap".into(), Some(true)));
}
