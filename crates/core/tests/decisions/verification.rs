use stackmend_core::repair::{Canary, Precondition, ReadBack, account_of_failed_deletion};

use super::{world::*, *};

/// `fault` leads to the plan, and `after` turns a healthy world into what is read back.
pub fn verdict(fault: Spoil, after: Spoil, state: OperationState) -> Outcome {
    let (planned, world) = (World::with(fault).finding(), World::with(after));
    let operation = Operation {
        is_queued: false,
        id: OperationId::ours(1),
        action: OperationAction::Other,
        state,
        region_order: None,
        created: now(),
        ended: None,
        reason: None,
    };
    let assessment = world.assess();
    let read_back = ReadBack {
        planned: &planned,
        found: &assessment.findings,
        unchecked: &assessment.unchecked,
        instances: world.instance.as_slice(),
        account: world.account.as_ref().ok(),
        operation: Some(&operation),
    };
    read_back.verdict(&world.facts(), str::to_owned).unwrap()
}

const STALE: Spoil = |w| _ = w.miss_an_update();
const ORPHANED: Spoil = |w| _ = w.move_out();
const MISSING: Spoil = |w| (w.instance, w.record) = Default::default();
const STACK_DELETED: Spoil = |w| w.stack = Ok(None);

#[test]
fn a_repair_is_judged_by_the_fresh_read_and_not_by_the_operations_status() {
    use OperationState::*;
    let cases: &[(&str, Spoil, Spoil, OperationState)] = &[
        ("repaired", STALE, |_| {}, Succeeded),
        ("repaired", STALE, |_| {}, Failed),
        ("ineffective", STALE, STALE, Succeeded),
        ("failed", STALE, STALE, Failed),
        ("cancelled", STALE, STALE, Stopped),
        ("failed", STALE, |w| w.fail("An SCP denies it"), Succeeded),
        ("cancelled", STALE, |w| w.instance().state = InstanceState::Cancelled, Failed),
        ("unverified", STALE, |w| w.stack = Err(read_error(ErrorKind::Throttled)), Succeeded),
        ("unverified", STALE, STACK_DELETED, Succeeded),
        ("unverified", STALE, ORPHANED, Succeeded),
        ("unverified", STALE, |w| w.account().state = AccountState::Inactive, Succeeded),
        (
            "unverified",
            STALE,
            |w| {
                w.fail("An SCP denies it");
                w.instance().last_operation = Some(id("someone-elses"));
            },
            Succeeded,
        ),
        ("repaired", MISSING, |_| {}, Succeeded),
        ("ineffective", MISSING, MISSING, Succeeded),
        ("repaired", ORPHANED, |w| (w.instance, w.stack) = (None, Ok(None)), Succeeded),
        ("ineffective", ORPHANED, |_| {}, Succeeded),
        ("failed", ORPHANED, ORPHANED, Succeeded),
        ("unverified", ORPHANED, |w| w.account = Err(read_error(ErrorKind::Denied)), Succeeded),
        ("failed", ORPHANED, |w| w.instance = None, Succeeded),
        (
            "repaired",
            ORPHANED,
            |w| (w.instance, w.stack) = (None, Err(read_error(ErrorKind::Denied))),
            Succeeded,
        ),
        (
            "unverified",
            ORPHANED,
            |w| (w.instance, w.stack) = (None, Err(read_error(ErrorKind::Denied))),
            Failed,
        ),
        (
            "unverified",
            ORPHANED,
            |w| (w.instance, w.stack) = (None, Err(read_error(ErrorKind::Throttled))),
            Succeeded,
        ),
        ("cleared", STACK_DELETED, |w| w.instance = None, Succeeded),
    ];
    for (row, (expected, fault, after, state)) in cases.iter().enumerate() {
        assert_eq!(verdict(*fault, *after, *state).name(), *expected, "row {row}");
    }
}

#[test]
fn an_earlier_failure_does_not_hide_that_aws_skipped_the_account() {
    let skipped: Spoil = |w| {
        w.move_out().fail("An SCP denies it");
        w.instance().last_operation = Some(OperationId::ours(0));
    };
    assert_eq!(
        verdict(ORPHANED, skipped, OperationState::Succeeded).class(),
        Some(FailureClass::LeftRecordedOu)
    );
}

#[test]
fn an_action_is_sent_only_if_a_fresh_diagnosis_gives_the_same_one() {
    let planned = World::with(ORPHANED).finding();
    let given = |spoil: Spoil| Precondition::of(&planned, &World::with(spoil).assess().findings);
    assert_eq!(given(ORPHANED), Precondition::Holds);
    assert_eq!(given(|_| {}), Precondition::Lapsed(Outcome::Dropped));
    assert_eq!(given(|w| w.move_out().protected = in_the_ou()), Precondition::Lapsed(Outcome::Dropped));
    assert_eq!(
        given(|w| w.move_out().resources = Err(read_error(ErrorKind::Throttled))),
        Precondition::NotYetKnown
    );
    let denied = given(|w| w.move_out().resources = Err(read_error(ErrorKind::Denied)));
    assert!(matches!(denied, Precondition::Lapsed(Outcome::Unfinished(_))), "{denied:?}");
}

#[test]
fn the_first_account_decides_for_the_same_repair_in_the_others() {
    let after = |outcome| Canary::of(&[(orphan("a", 1), outcome, false)], None);
    assert_eq!(
        after(Outcome::Repaired(String::new())),
        Canary::Passed(orphan("a", 2).action.unwrap().proves())
    );
    assert_eq!(after(Outcome::failure("The region is disabled".into())), Canary::Undecided);

    let failed = after(Outcome::Ineffective);
    assert_eq!(failed.stops(&orphan("a", 2)), Some(Outcome::Stopped(id("000000000001"))));
    assert_eq!(failed.stops(&orphan("a", 1)), None);
    assert_eq!(failed.stops(&World::with(STALE).finding()), None);

    let held = |hold| Finding { holds: vec![hold], ..orphan("a", 2) };
    assert_eq!([Hold::Queued, Hold::Protected].map(|hold| failed.stops_later(&held(hold))), [true, false]);
}

#[test]
fn a_failed_deletion_is_remembered_for_its_own_set_only() {
    let settled = [
        Settled::untried(orphan("a", 1), Outcome::Cancelled),
        Settled::untried(orphan("a", 2), Outcome::Ineffective),
    ];
    let found = ["a:1", "b:1"].map(|set| account_of_failed_deletion(&settled, &id(set)));
    assert_eq!(found, [Some(id("000000000002")), None]);
}
