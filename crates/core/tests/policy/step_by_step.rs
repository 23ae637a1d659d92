//! A mode for each OU, regions for each OU, and patterns for set names.

use stackmend_core::model::Mode;

use crate::fixture::*;

#[test]
fn the_nearest_ou_gives_the_mode() {
    let policy = accepted(&with_set("baseline", "modes: {/Workloads: auto, /Workloads/Prod: approve}"));
    let mode =
        |ous: &[&str]| rules(&policy, "baseline:1").mode_under(&Vec::from_iter(ous.iter().map(|it| ou(it))));
    assert_eq!(mode(&["root", "sandbox0"]), Mode::Report);
    assert_eq!(mode(&["root", "workload", "legacy00"]), Mode::Auto);
    assert_eq!(mode(&["root", "workload", "prod0000"]), Mode::Approve);
}

#[test]
fn a_set_that_states_its_mode_inherits_no_bolder_one_for_an_ou() {
    let policy = accepted(&top(
        "defaults: {modes: {/Sandbox: auto}}\nstack_sets: {baseline: {mode: report}, network: }",
    ));
    let modes =
        ["baseline:1", "network:2"].map(|id| rules(&policy, id).mode_under(&[ou("root"), ou("sandbox0")]));
    assert_eq!(modes, [Mode::Report, Mode::Auto]);
}

#[test]
fn doubtful_modes_and_targets_are_refused() {
    for keys in [
        "modes: {/Sandbx: auto}",
        "modes: {/Sandbox: atuo}",
        "modes: {/Sandbox: }",
        "modes: {/Sandbox: auto, ou-ab12-sandbox0: report}",
        "targets: []",
        "targets: [{ous: /Sandbox, regions: eu-west-1}, {ous: /Workloads}]",
    ] {
        assert!(refused(&with_set("baseline", keys)).starts_with("line 4,"), "{keys}");
    }
}

#[test]
fn a_sets_own_entry_wins_then_the_first_pattern_and_none_takes_control_towers() {
    let policy = accepted(&top(
        "stack_sets:\n  'ne*': {mode: approve}\n  '*': {mode: auto}\n  baseline: {mode: report}",
    ));
    let modes = ["baseline:1", "network:2", "roles:3"].map(|id| rules(&policy, id).mode);
    assert_eq!(modes, [Mode::Report, Mode::Approve, Mode::Auto]);
    assert!(policy.stack_sets.keys().all(|id| !id.belongs_to_control_tower()));
    let warnings = load(&top("stack_sets: {'Base*': }")).unwrap().warnings;
    assert!(warnings[0].message.contains("matches no StackSet"));
}
