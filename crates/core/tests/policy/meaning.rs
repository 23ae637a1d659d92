//! What an accepted policy means.

use jiff::SignedDuration;
use serde_json::json;
use stackmend_core::{
    model::{Kind, Mode},
    policy,
    policy::{Candidate, Limits, Places, SetPolicy, Targets},
};

use crate::fixture::*;

#[test]
fn every_key_of_the_example_reaches_the_policy() {
    let pinned = load(example()).unwrap();
    assert_eq!(pinned.warnings, []);
    let policy = pinned.policy;
    assert_eq!(policy.limits, Limits { removal_accounts_per_day: 3, grace: SignedDuration::from_mins(15) });
    assert_eq!(json!(policy.protected), json!({"accounts": ["012345678910"], "ous": [ou("security")]}));
    assert_eq!(
        json!(policy.ignore),
        json!([{"stack_sets": [], "places": {"accounts": [], "ous": [ou("sandbox0")]},
            "kinds": ["resource-deleted"], "reason": "wiped nightly", "until": "2027-07-01T00:00:00Z"}])
    );
    assert_eq!(
        json!(rules(&policy, "baseline:1")),
        json!({
            "set": {"id": "baseline:1", "delegated": true},
            "mode": "auto",
            "targets": {"declared": {
                "places": {"accounts": [], "ous": [ou("sandbox0"), ou("workload")]},
                "regions": ["eu-west-1", "us-east-1"],
            }},
            "region_order": ["eu-west-1", "us-east-1"],
            "exclude": {"accounts": ["222222222222"], "ous": [ou("legacy00")]},
            "on_removal": "retain",
            "parameters": [
                {"places": {"accounts": [], "ous": []}, "regions": [], "values": {"RetentionDays": "30"}},
                {"places": {"accounts": [], "ous": [ou("prod0000")]}, "regions": ["eu-west-1"],
                    "values": {"RetentionDays": "365"}},
            ],
            "required_tags": {"owner": "platform"},
            "allow": ["sync-stack"],
            "disposable": ["AWS::Logs::LogGroup", "Custom::*"],
            "depends_on": ["network:2"],
            "operation": {"max_concurrent": {"percent": 25}, "failure_tolerance": {"count": 0},
                "parallel_regions": true},
        })
    );
}

#[test]
fn what_is_left_out_writes_nothing() {
    let policy = accepted(&with_set("baseline", ""));
    let baseline = rules(&policy, "baseline:1");
    assert_eq!(baseline, SetPolicy::unmanaged(baseline.set.clone()));
    assert_eq!(policy.limits, Limits::default());
}

#[test]
fn a_set_inherits_each_default_and_its_own_key_replaces_it_whole() {
    let keys = "{mode: auto, targets: live, exclude: {ous: /Sandbox}, on_removal: retain, allow: tag-set, \
        parameters: {values: {Token: a}}, required_tags: {a: b}, depends_on: roles, operation: {max_concurrent: 2}}";
    let own = "{exclude: {accounts: 222222222222}, allow: []}";
    let policy = accepted(&top(&format!("defaults: {keys}\nstack_sets:\n  baseline:\n  network: {own}")));
    assert_eq!(rules(&policy, "baseline:1"), rules(&accepted(&with_set("baseline", keys)), "baseline:1"));
    let network = rules(&policy, "network:2");
    assert!(network.exclude.ous.is_empty() && network.allow.is_empty());
    assert_eq!((network.mode, network.exclude.accounts.len()), (Mode::Auto, 1));
}

#[test]
fn a_default_dependency_skips_the_set_that_it_names() {
    let policy = accepted(&top("defaults: {depends_on: network}\nstack_sets: {baseline: , network: }"));
    assert_eq!(json!(rules(&policy, "baseline:1").depends_on), json!(["network:2"]));
    assert!(rules(&policy, "network:2").depends_on.is_empty());
}

#[test]
fn two_ways_to_one_dependency_are_no_cycle() {
    let sets =
        "stack_sets: {baseline: {depends_on: [network, roles]}, network: {depends_on: roles}, roles: }";
    assert_eq!(rules(&accepted(&top(sets)), "baseline:1").depends_on.len(), 2);
}

#[test]
fn control_tower_sets_stay_in_report_mode_under_any_default() {
    let policy = accepted(&top("defaults: {mode: auto}\nstack_sets:\n  AWSControlTowerBP-BASELINE:"));
    assert_eq!(rules(&policy, "AWSControlTowerBP-BASELINE:6").mode, Mode::Report);
}

#[test]
fn none_tears_down_and_warns_when_inherited() {
    let nowhere = Targets::Declared { places: Places::default(), regions: [].into() };
    let own = load(&with_set("baseline", "targets: none")).unwrap();
    assert_eq!((rules(&own.policy, "baseline:1").targets, own.warnings.len()), (nowhere, 0));
    let inherited = load(&top("defaults: {targets: none}\nstack_sets: {baseline: }")).unwrap();
    assert!(inherited.warnings[0].message.contains("removes all its instances"));
}

#[test]
fn an_account_outside_the_organization_is_kept_with_a_warning() {
    let targets = "targets: {accounts: [777777777777, 999999999999], ous: /Sandbox, regions: us-gov-west-1}";
    let pinned = load(&with_set("roles", targets)).unwrap();
    let [warning] = &pinned.warnings[..] else { panic!("{:?}", pinned.warnings) };
    assert!(
        warning.to_string().starts_with("line 4, column 26: account 777777777777 is not in"),
        "{warning}"
    );
    let Targets::Declared { places, .. } = rules(&pinned.policy, "roles:3").targets else { panic!() };
    assert_eq!((places.accounts.len(), places.ous.len()), (2, 1));
}

#[test]
fn ous_are_found_by_whole_path_or_id() {
    for (reference, id) in [
        ("/", "root"),
        ("r-ab12", "root"),
        ("/CI/CD", "cicd0000"),
        ("/CI/CD/", "cicd0000"),
        ("/Workloads/Prod/", "prod0000"),
        ("/DEV", "devupper"),
        ("/dev", "devlower"),
        ("ou-ab12-datalake", "datalake"),
    ] {
        let policy = accepted(&top(&format!("protected:\n  ous: {reference}")));
        assert_eq!(policy.protected.ous, [ou(id)].into());
    }
}

#[test]
fn an_id_picks_one_of_two_sets_with_the_same_name() {
    assert!(!rules(&accepted(&with_set("twin:5", "mode: auto")), "twin:5").set.delegated);
}

#[test]
fn set_names_lists_every_set_that_is_mentioned() {
    let text =
        top("ignore: {stack_sets: d}\ndefaults: {depends_on: c}\nstack_sets: {a: {depends_on: [b, 'a:1']}}");
    assert_eq!(policy::read(&text).unwrap().set_names().collect::<Vec<_>>(), ["a", "b", "c", "d"]);
}

#[test]
fn extra_regions_declares_a_new_region() {
    let text = with_set("baseline", "targets: {ous: /, accounts: [], regions: eu-moon-1}");
    assert!(refused(&text).contains("`extra_regions`"));
    let targets = rules(&accepted(&(text + "extra_regions: eu-moon-1")), "baseline:1").targets;
    assert_eq!(json!(targets)["declared"]["regions"], json!(["eu-moon-1"]));
}

#[test]
fn until_includes_its_last_day() {
    let ignored_at = |until: &str, now: &str| {
        let policy = accepted(&top(&format!("ignore: {{kinds: stale, until: {until}}}")));
        policy
            .ignoring(
                Candidate { owner: &"baseline:1".parse().unwrap(), kind: Kind::Stale, place: None },
                now.parse().unwrap(),
            )
            .is_some()
    };
    assert!(ignored_at("2027-06-30", "2027-06-30T23:59:59Z"));
    assert!(!ignored_at("2027-06-30", "2027-07-01T00:00:00Z"));
    assert!(ignored_at("9999-12-31", "3000-01-01T00:00:00Z"));
}

#[test]
fn grace_is_a_duration_of_up_to_a_day() {
    for (grace, seconds) in
        [("0", 0), ("0s", 0), ("90s", 90), ("10 minutes", 600), ("1h30m", 5400), ("1d", 86400)]
    {
        assert_eq!(accepted(&top(&format!("limits: {{grace: {grace}}}"))).limits.grace.as_secs(), seconds);
    }
}
