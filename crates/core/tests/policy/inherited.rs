//! What a policy leaves to the set itself, or to Terraform.

use serde_json::json;
use stackmend_core::{
    model::OnRemoval::{Delete, Retain},
    policy::{self, SetPolicy},
};

use crate::fixture::*;

fn baseline(keys: &str) -> SetPolicy {
    rules(&accepted(&top(keys)), "baseline:1")
}

#[test]
fn on_removal_is_the_sets_then_the_default_then_terraforms_and_else_unstated() {
    let retained = "terraform: {baseline: {on_removal: retain}}";
    for (keys, expected, warnings) in [
        ("stack_sets: {baseline: , network: {on_removal: delete}}".into(), None, 0),
        ("stack_sets: {baseline: {on_removal: delete}}".into(), Some(Delete), 0),
        ("stack_sets: {'baseline:1': {on_removal: delete}}".into(), Some(Delete), 0),
        ("defaults: {on_removal: delete}\nstack_sets: {baseline: }".into(), Some(Delete), 0),
        (retained.to_owned(), Some(Retain), 0),
        (format!("stack_sets: {{baseline: {{on_removal: delete}}}}\n{retained}"), Some(Delete), 1),
        (format!("defaults: {{on_removal: delete}}\n{retained}"), Some(Delete), 1),
    ] {
        let rules = baseline(&keys);
        assert_eq!(
            (rules.on_removal, load(&top(&keys)).unwrap().warnings.len()),
            (expected, warnings),
            "{keys}"
        );
        assert_eq!(policy::read(&top(&keys)).unwrap().states_on_removal(&rules.set.id), expected.is_some());
    }
}

#[test]
fn regions_keep_the_order_in_which_they_are_declared() {
    let declared = "{targets: {ous: /, regions: [us-east-1, ap-south-1, US-EAST-1, eu-west-1]}}";
    let in_terraform = |order| {
        format!(
            "terraform: {{baseline: {{targets: {{ous: /, regions: [ca-central-1, eu-west-1, us-east-1]}}{order}}}}}"
        )
    };
    for (keys, expected) in [
        (format!("stack_sets: {{baseline: {declared}}}"), json!(["us-east-1", "ap-south-1", "eu-west-1"])),
        (
            format!("defaults: {declared}\nstack_sets: {{baseline: }}"),
            json!(["us-east-1", "ap-south-1", "eu-west-1"]),
        ),
        (format!("defaults: {declared}\nstack_sets: {{baseline: {{targets: live}}}}"), json!([])),
        (in_terraform(""), json!(["ca-central-1", "eu-west-1", "us-east-1"])),
        (
            format!("defaults: {declared}\n{}", in_terraform("")),
            json!(["us-east-1", "eu-west-1", "ca-central-1"]),
        ),
        (
            format!(
                "stack_sets: {{baseline: {declared}}}\n{}",
                in_terraform(", region_order: [sa-east-1, eu-west-1]")
            ),
            json!(["eu-west-1", "us-east-1", "ca-central-1"]),
        ),
    ] {
        assert_eq!(json!(baseline(&keys).region_order), expected, "{keys}");
    }
}

#[test]
fn rules_stored_without_the_newer_fields_open() {
    let rules = baseline("stack_sets: {baseline: {on_removal: retain}}");
    let mut stored = json!(rules);
    for field in ["disposable", "region_order"] {
        stored.as_object_mut().unwrap().remove(field).unwrap();
    }
    assert_eq!(serde_json::from_value::<SetPolicy>(stored).unwrap(), rules);
}

#[test]
fn the_files_overrides_win_over_terraforms_which_never_stop_a_push() {
    let theirs = "terraform: {baseline: {parameters: {values: {RetentionDays: '7', Gone: x}}}}";
    let ours = |days| format!("{{parameters: {{values: {{RetentionDays: {days}}}}}}}");
    for (keys, expected, warnings) in [
        (theirs.to_owned(), vec!["7"], 0),
        (format!("stack_sets: {{baseline: {}}}\n{theirs}", ours(7)), vec!["7", "7"], 0),
        (format!("stack_sets: {{baseline: {}}}\n{theirs}", ours(30)), vec!["7", "30"], 1),
        (format!("defaults: {}\n{theirs}", ours(30)), vec!["7", "30"], 1),
    ] {
        let rules = baseline(&keys).parameters;
        assert_eq!(
            Vec::from_iter(rules.iter().map(|rule| &rule.values["RetentionDays"])),
            expected,
            "{keys}"
        );
        assert_eq!(load(&top(&keys)).unwrap().warnings.len(), warnings, "{keys}");
    }
}

#[test]
fn regions_that_terraform_gives_to_each_ou_go_by_name() {
    let targets = "[{ous: /Sandbox, regions: us-east-1}, {ous: /, regions: eu-west-1}]";
    let rules = baseline(&format!("terraform: {{baseline: {{targets: {targets}}}}}"));
    assert_eq!(json!(rules.region_order), json!(["eu-west-1", "us-east-1"]));
}
