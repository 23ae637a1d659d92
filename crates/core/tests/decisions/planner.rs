use jiff::{SignedDuration, Timestamp};
use stackmend_core::{
    finding::{Hold, HoldCode, Removals},
    policy::{Limits, Policy},
    round::{Approval, Records, decide},
};

use super::*;

fn plan(
    findings: &mut [Finding],
    elsewhere: &[Finding],
    spent: &[(u64, i64)],
    approval: Option<&Approval>,
) -> Removals {
    let policy = Policy {
        management_account: id("111111111111"),
        tree: Default::default(),
        protected: Default::default(),
        ignore: Vec::new(),
        limits: Limits { removal_accounts_per_day: 2, ..Limits::default() },
        stack_sets: Default::default(),
        stacks: Vec::new(),
        set_patterns: Vec::new(),
        windows: Vec::new(),
        freezes: Vec::new(),
        teams: Vec::new(),
    };
    let now = Timestamp::from_second(1_800_000_000).unwrap();
    let ago = |(account, hours): &(u64, i64)| {
        (place(*account, "eu-west-1").account, now - SignedDuration::from_hours(*hours))
    };
    let removals = Removals { accounts: spent.iter().map(ago).collect() };
    let records = Records { elsewhere: &Vec::from_iter(elsewhere), removals, ..Records::default() };
    let round = decide(findings.to_vec(), Some(&policy), &records, approval, now);
    findings.clone_from_slice(&round.findings);
    round.removals
}

#[test]
fn the_cap_counts_accounts_and_reserves_them() {
    let mut findings = [orphan("a", 1), orphan("b", 1), orphan("a", 2)];
    assert_eq!(plan(&mut findings, &[], &[], None).accounts.len(), 2);
    assert!(findings.iter().all(Finding::is_runnable));
}

#[test]
fn the_cap_counts_the_last_day_and_what_is_pending_elsewhere() {
    let mut waiting = orphan("a", 2);
    waiting.hold(Hold::Grace(Timestamp::MAX));
    for (hours_ago, held) in [(23, true), (24, false)] {
        let mut findings = [orphan("a", 1)];
        plan(&mut findings, std::slice::from_ref(&waiting), &[(3, hours_ago)], None);
        assert_eq!(findings[0].is_held_by(HoldCode::Cap), held, "{hours_ago} hours");
    }
}

#[test]
fn an_approval_lifts_only_the_holds_shown_and_only_on_the_same_action() {
    let held = |hold| {
        let mut finding = orphan("a", 1);
        finding.hold(hold);
        finding
    };
    let approval = Approval::new("someone".into(), [&held(Hold::ApproveMode)]);
    let runs = |finding| {
        let mut findings = [finding];
        plan(&mut findings, &[], &[], Some(&approval));
        findings[0].is_runnable()
    };
    let mut grown = held(Hold::ApproveMode);
    grown.impact.resources.push(ResourceEffect::new(resource("Store", "AWS::S3::Bucket"), Effect::Delete));
    let mut other_stack = held(Hold::ApproveMode);
    other_stack.action = Some(Action::delete(address(OU, "another")));

    assert!(runs(held(Hold::ApproveMode)));
    assert!(!runs(held(Hold::Protected)));
    assert!(!runs(grown));
    assert!(!runs(other_stack));
}

#[test]
fn the_cap_counts_what_an_action_does_whatever_it_is_called() {
    let it = || address(OU, "stack");
    for (kind, action, effect, counts) in [
        (Kind::Orphaned, Action::detach(it()), None, true),
        (Kind::Inoperable, Action::detach(it()), None, true),
        (Kind::AccountClosed, Action::detach(it()), None, false),
        (Kind::Orphaned, Action::delete(InstanceAddress::default()), None, false),
        (Kind::Stale, Action::update(it()), Some(Effect::Delete), true),
        (Kind::Stale, Action::update(it()), Some(Effect::Unknown), true),
        (Kind::Stale, Action::update(it()), Some(Effect::Replace), false),
        (Kind::Stale, Action::update(it()), Some(Effect::Keep), false),
    ] {
        let mut findings = [1, 2, 3].map(|account| {
            let mut finding = finding("a", place(account, "eu-west-1"), kind, action.clone());
            finding.impact.resources.extend(
                effect.map(|effect| ResourceEffect::new(resource("Topic", "AWS::SNS::Topic"), effect)),
            );
            finding
        });
        plan(&mut findings, &[], &[], None);
        assert_eq!(
            findings.map(|finding| finding.is_held_by(HoldCode::Cap)),
            [counts; 3],
            "{kind} {effect:?}"
        );
    }
}

#[test]
fn a_sets_own_dependencies_order_its_removal_and_a_cycle_stops_nothing() {
    let needs =
        |set: &str, other: &str| Finding { depends_on: [id(&format!("{other}:1"))].into(), ..orphan(set, 1) };
    for (mut findings, runnable) in [
        ([orphan("a", 1), needs("b", "a")], [false, true]),
        ([needs("a", "b"), needs("b", "a")], [true, true]),
    ] {
        plan(&mut findings, &[], &[], None);
        assert_eq!(findings.map(|finding| finding.is_runnable()), runnable);
    }
}
