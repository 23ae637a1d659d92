use serde_json::json;
use stackmend_sim::{Fault, HUB_ACCOUNT, ROOT, SetSpec, templates};

use crate::workstation::*;

#[test]
fn a_healthy_organization_gives_a_policy_with_no_id_and_no_finding() {
    let workstation = Workstation::new(healthy().sim);
    assert_eq!(workstation.json("init")["to_review"], 0);
    let policy = workstation.read("stackmend.yaml");
    assert!(policy.contains("- /Workloads\n") && !policy.contains("ou-"), "{policy}");
    assert_has(&workstation.text("plan -f stackmend.yaml --detailed-exitcode"), &["No findings."]);
    assert_has(&workstation.error("init"), &["exists already"]);
}

#[test]
fn every_inferred_exception_is_marked_until_someone_has_reviewed_it() {
    let workstation = Workstation::new(swapped().sim);
    assert_eq!(workstation.json("init")["to_review"], 2);
    assert_has(
        &workstation.read("stackmend.yaml"),
        &[
            "- \"444444444444\"  # REVIEW: 444444444444 (playground, /Workloads) has no instance,",
            "# REVIEW: 333333333333 (search, /Sandbox) has an instance outside these targets",
        ],
    );
    let check = workstation.json("policy check");
    assert_eq!(check["valid"], true);
    assert_eq!(
        column(&check["warnings"], &["message"]),
        ["this is still marked for review. Decide, then remove the comment."; 2]
    );
    let kinds = || column(&workstation.json("plan -f stackmend.yaml")["findings"], &["kind"]);
    assert_eq!(kinds(), ["orphaned", "missing"]);
    let uncommented =
        workstation.read("stackmend.yaml").replace("# exclude", "exclude").replace("#   ", "  ");
    workstation.write("stackmend.yaml", &uncommented);
    assert_eq!(kinds(), ["orphaned"]);
}

#[test]
fn awkward_names_and_sets_still_give_a_policy_that_means_the_same() {
    let mut org = healthy();
    let sim = &mut org.sim;
    let data = sim.add_ou(ROOT, "Data");
    let awkward = [(&*data, "Lake"), (ROOT, "Data/Lake"), (ROOT, "R&D: \"new\" #1"), (ROOT, "x\nmode: auto")];
    let ous = awkward.map(|(parent, name)| sim.add_ou(parent, name));
    for ou in &ous {
        sim.add_account(ou, "member");
    }
    sim.add_set(SetSpec::service_managed("null", templates::STATELESS));
    sim.deploy("null", &ous.each_ref().map(String::as_str), &[IRELAND]);
    sim.add_set(SetSpec::service_managed("uneven", templates::STATELESS));
    sim.deploy("uneven", &[&org.workloads], &[IRELAND]);
    sim.deploy("uneven", &[&org.sandbox], &["us-east-1"]);
    sim.add_set(SetSpec::self_managed("roles", templates::STATELESS));
    let stranger = sim.add_account(ROOT, "two\nlines");
    sim.deploy("roles", &[PAYMENTS, &stranger], &[IRELAND]);
    sim.add_set(SetSpec::self_managed("empty", templates::STATELESS));
    let workstation = Workstation::new(org.sim);
    assert_eq!(workstation.json("init")["stack_sets"], 5);
    assert_has(&workstation.read("stackmend.yaml"), &["targets: live  # REVIEW:"]);
    assert_has(
        &workstation.text("plan -f stackmend.yaml --detailed-exitcode"),
        &["No findings; 1 item not checked."],
    );
}

/// `baseline` in three regions, deployed with `order` as its RegionOrder.
fn in_three_regions(spec: SetSpec, order: Option<[&str; 3]>) -> Workstation {
    let mut org = org_with(spec);
    let request = json!({
        "DeploymentTargets": {"OrganizationalUnitIds": [org.workloads]},
        "Regions": ["ap-south-1", IRELAND, "us-east-1"],
        "OperationPreferences": {"RegionOrder": order},
    });
    org.sim.call_on_set("baseline", "CreateStackInstances", request).unwrap();
    org.sim.settle();
    Workstation::new(org.sim)
}

#[test]
fn the_order_of_the_last_deployment_is_kept_and_on_removal_is_left_to_the_set() {
    let spec = SetSpec::service_managed("baseline", templates::STATELESS).auto_deploy_retaining();
    for (order, expected) in [
        (Some(["us-east-1", "ap-south-1", IRELAND]), "us-east-1 then ap-south-1 then eu-west-1"),
        (None, "ap-south-1 then eu-west-1 then us-east-1"),
    ] {
        let workstation = in_three_regions(spec.clone(), order);
        assert_eq!(workstation.json("init")["to_review"], 0);
        assert_has(&workstation.text("policy check"), &[expected, "+ on_removal: not stated"]);
    }
}

#[test]
fn terraforms_state_gives_the_order_and_keeps_the_stacks() {
    let workstation = in_three_regions(SetSpec::service_managed("baseline", templates::STATELESS), None);
    let values = json!({
        "stack_set_name": "baseline",
        "retain_stacks": true,
        "operation_preferences": [{"region_order": ["us-east-1", IRELAND]}],
    });
    let resource = json!({"address": "a.b", "mode": "managed", "type": "aws_cloudformation_stack_instances", "values": values});
    let state = json!({"format_version": "1.0", "values": {"root_module": {"resources": [resource]}}});
    workstation.write("state.json", &state.to_string());
    assert_eq!(workstation.json("init --terraform state.json")["to_review"], 0);
    assert_has(
        &workstation.text("policy check"),
        &["us-east-1 then eu-west-1 then ap-south-1", "+ on_removal: retain"],
    );
}

#[test]
fn any_name_that_aws_allows_is_read_back_from_values_and_comments() {
    let mut org = healthy();
    let sim = &mut org.sim;
    let names = [
        "\u{feff}Apps",
        "a\u{feff}b",
        "a\u{85}b\u{2028}c",
        "a\u{7f}\u{9f}",
        "no\u{a0}break\u{200b}",
        "tab\there ",
        "/",
        "back\\slash\\",
        "\u{1f9f9} é",
        "# REVIEW: not ours",
        "#\tREVIEW: nor this",
        "'*a: [b], {c}",
    ];
    let ous = names.map(|name| sim.add_ou(ROOT, name));
    let accounts: Vec<_> = ous.iter().zip(names).map(|(ou, name)| sim.add_account(ou, name)).collect();
    sim.add_set(SetSpec::service_managed("by-ou", templates::STATELESS));
    sim.deploy("by-ou", &ous.each_ref().map(String::as_str), &[IRELAND]);
    sim.add_set(SetSpec::self_managed("by-account", templates::STATELESS));
    sim.deploy("by-account", &accounts.iter().map(String::as_str).collect::<Vec<_>>(), &[IRELAND]);
    sim.add_account(&ous[0], names[1]);
    let workstation = Workstation::new(org.sim);

    // The self-managed set, and the account without an instance.
    assert_eq!(workstation.json("init")["to_review"], 2, "{}", workstation.read("stackmend.yaml"));
    assert_eq!(column(&workstation.json("plan -f stackmend.yaml")["findings"], &["kind"]), ["missing"]);
}

#[test]
fn the_other_regions_that_have_sets_are_named_and_one_that_cannot_be_read_fails_nothing() {
    let mut sim = healthy().sim;
    for (name, region) in [("one", IRELAND), ("two", IRELAND), ("opted-in", "eu-south-1")] {
        sim.add_set(SetSpec::self_managed(name, templates::STATELESS).made_in(region));
    }
    sim.deny_region(HUB_ACCOUNT, "sa-east-1");
    let workstation = Workstation::new(sim);
    let found = "eu-south-1 (1 StackSet), eu-west-1 (2 StackSets).";
    assert_has(&workstation.text("init"), &[found, "Not checked for StackSets: sa-east-1. cloudformation:"]);
    assert!(workstation.calls().iter().all(|call| call.region != "af-south-1"), "it is not enabled");

    let in_an_empty_region = workstation.run("init other.yaml --region us-west-2");
    assert_has(&in_an_empty_region.stderr, &["us-east-1 (1 StackSet)", "holds no StackSet in us-west-2"]);

    workstation.sim().inject(Fault::deny("ListRegions"));
    assert_has(
        &workstation.text("init third.yaml"),
        &["Not checked for StackSets: other regions. account:ListRegions"],
    );
}

#[test]
fn an_order_is_found_behind_many_later_operations() {
    let spec = SetSpec::service_managed("baseline", templates::STATELESS);
    let workstation = in_three_regions(spec, Some(["us-east-1", "ap-south-1", IRELAND]));
    for _ in 0..101 {
        let mut sim = workstation.sim();
        sim.call_on_set("baseline", "DetectStackSetDrift", json!({})).unwrap();
        sim.settle();
    }
    workstation.text("init");
    assert_has(&workstation.read("stackmend.yaml"), &["[us-east-1, ap-south-1, eu-west-1]"]);
}

#[test]
fn keeping_data_is_proposed_unless_auto_deployment_would_delete_it_first() {
    let mut org = healthy();
    org.sim.add_set(SetSpec::service_managed("archive", templates::ARCHIVE));
    org.sim.add_set(SetSpec::service_managed("hasty", templates::ARCHIVE).auto_deploy());
    for set in ["archive", "hasty"] {
        org.sim.deploy(set, &[&org.workloads], &[IRELAND]);
    }
    let workstation = Workstation::new(org.sim);
    workstation.json("init");
    let policy = workstation.read("stackmend.yaml");
    assert_eq!(policy.matches("\n    on_removal: keep-data").count(), 1, "{policy}");
    let loss = "Auto-deployment deletes the stack of hasty";
    assert_has(&workstation.json("policy check")["warnings"].to_string(), &[loss]);
    assert_has(&workstation.json("plan")["notices"].to_string(), &[loss]);
    workstation.write("stackmend.yaml", "version: 1\nstack_sets: {hasty: {on_removal: keep-data}}");
    let refused = workstation.run("policy check");
    assert_eq!(refused.code, 1);
    assert_has(&refused.stdout, &[loss, "RetainStacksOnAccountRemoval=true"]);
}
