//! Which changes of a policy take a guard away.

use jiff::Timestamp;
use stackmend_core::policy::{PolicyChange, RemovedGuard};

use crate::fixture::{accepted, directory, top};

fn removed(old: &str, new: &str, set_deletes_stacks: bool) -> String {
    let (directory, old, new) = (directory(), accepted(&top(old)), accepted(&top(new)));
    let change = PolicyChange {
        old: Some(&old),
        new: &new,
        tree: &directory.tree,
        accounts: &Vec::from_iter(directory.accounts.values()),
        sets_that_delete_stacks: new.stack_sets.keys().filter(|_| set_deletes_stacks).collect(),
        now: Timestamp::from_second(1_800_000_000).unwrap(),
    };
    let line = |RemovedGuard { key, change, .. }| format!("{key} {change}");
    Vec::from_iter(change.removed_guards().into_iter().map(line)).join("; ")
}

fn set(keys: &str) -> String {
    format!("stack_sets: {{baseline: {{{keys}}}, network: {{}}}}")
}

fn stacks(entries: &[(&str, &str)]) -> String {
    let entry = |(name, keys): &(&str, &str)| {
        format!("{{names: ['{name}'], ous: [/], regions: [eu-west-1], {keys}}}")
    };
    format!("stacks: [{}]", Vec::from_iter(entries.iter().map(entry)).join(", "))
}

#[test]
fn each_guard_that_goes_is_listed_and_the_way_back_takes_none_away() {
    let (careful, all) = (("app-db", "mode: approve"), ("app-*", "mode: auto"));
    let changes = [
        (
            "protected: {ous: [/Workloads]}".into(),
            "protected: {ous: [/Workloads/Prod]}".into(),
            "protected no longer has /Workloads",
        ),
        (
            "protected: {ous: [/]}".into(),
            "protected: {accounts: ['222222222222']}".into(),
            "protected no longer has /",
        ),
        (
            "protected: {accounts: ['222222222222']}".into(),
            String::new(),
            "protected no longer has 222222222222",
        ),
        (
            String::new(),
            "limits: {removal_accounts_per_day: 6}".into(),
            "limits.removal_accounts_per_day rises from 5 to 6",
        ),
        (String::new(), "limits: {grace: 0s}".into(), "limits.grace is cut from 10m to 0s"),
        (
            "ignore: [{ous: [/Workloads]}]".into(),
            "ignore: [{ous: [/Workloads/Prod]}]".into(),
            "ignore drops or narrows what was entry 1",
        ),
        (
            "ignore: [{ous: [/Data]}]".into(),
            "ignore: [{ous: [/Data], kinds: [stale]}]".into(),
            "ignore drops or narrows what was entry 1",
        ),
        (
            "ignore: [{ous: [/Data]}]".into(),
            "ignore: [{ous: [/Data], until: 2999-01-01}]".into(),
            "ignore drops or narrows what was entry 1",
        ),
        (
            "ignore: [{properties: [A, B]}]".into(),
            "ignore: [{properties: [A]}]".into(),
            "ignore drops or narrows what was entry 1",
        ),
        (
            "freezes: [{until: 2999-01-02}]".into(),
            "freezes: [{until: 2999-01-01}]".into(),
            "freezes drops or narrows what was entry 1",
        ),
        (
            "windows: [{days: mon}]".into(),
            "windows: [{days: mon-tue}]".into(),
            "windows allows further times with entry 1",
        ),
        (
            "windows: [{days: mon}]".into(),
            "windows: [{days: mon}, {days: sat, ous: [/Data]}]".into(),
            "windows allows further times with entry 2",
        ),
        (
            "windows: [{days: mon}]".into(),
            "windows: [{days: mon, ous: [/Data]}]".into(),
            "windows no longer binds all that entry 1 did",
        ),
        (set("mode: approve"), set("mode: auto"), "mode becomes auto"),
        (String::new(), set("mode: auto"), "mode becomes auto"),
        (
            set("mode: auto, modes: {/Workloads: report}"),
            set("mode: auto, modes: {/Workloads/Prod: report}"),
            "modes becomes auto in /Workloads",
        ),
        (set(""), set("allow: [delete-data]"), "allow gains delete-data"),
        (
            set("disposable: ['AWS::Logs::LogGroup']"),
            set("disposable: ['AWS::Logs::*']"),
            "disposable gains AWS::Logs::*",
        ),
        (set("on_removal: retain"), set(""), "on_removal becomes delete"),
        (set("on_removal: keep-data"), set("on_removal: delete"), "on_removal becomes delete"),
        (set("on_removal: retain"), set("on_removal: keep-data"), "on_removal becomes keep-data"),
        (set("depends_on: [network]"), set(""), "depends_on no longer has network"),
        (
            set("mode: auto"),
            set("mode: auto, targets: live"),
            "targets are stated, so instances can now be removed",
        ),
        (stacks(&[careful, all]), stacks(&[all]), "stacks puts app-db in auto mode"),
        (
            stacks(&[all]),
            stacks(&[("app-*", "mode: auto, allow: [delete-data]")]),
            "stacks allows delete-data for app-*",
        ),
    ];
    for (strict, loose, listed) in changes {
        assert_eq!(removed(&strict, &loose, true), listed);
        assert_eq!(removed(&loose, &strict, true), "", "from {loose} to {strict}");
    }
}

#[test]
fn a_removal_that_is_left_to_the_set_goes_by_the_sets_own_setting() {
    assert_eq!(removed(&set("on_removal: retain"), &set(""), false), "");
    assert_eq!(removed(&set(""), &set("on_removal: delete"), false), "on_removal becomes delete");
    assert_eq!(removed(&set(""), &set("on_removal: delete"), true), "");
}

#[test]
fn a_guard_also_goes_with_an_overlapping_pattern_an_empty_ou_or_a_whole_set() {
    let (careful, bold) = (("app-*", "mode: report"), ("*-prod", "mode: auto"));
    assert_eq!(
        removed(&stacks(&[careful, bold]), &stacks(&[bold]), true),
        "stacks puts app-*-prod in auto mode"
    );
    let in_empty_ou = stacks(&[bold]).replace("[/]", "[/Sandbox]");
    assert_eq!(removed("", &in_empty_ou, true), "stacks puts *-prod in auto mode");
    assert_eq!(
        removed(&set("depends_on: [network]"), "stack_sets: {network: {}}", true),
        "depends_on no longer has network"
    );
}
