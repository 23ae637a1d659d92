use stackmend_core::{
    diagnose::InstanceCase,
    facts::{Facts, Occasion, Probe},
    policy::Targets,
};

use super::{world::*, *};

#[test]
fn placement() {
    assert_diagnoses(&[
        ("", |_| {}),
        ("missing create-instance", |w| (w.instance, w.record) = Default::default()),
        ("missing create-instance unasked", |w| {
            (w.instance, w.record, w.rules.targets) = (None, Default::default(), Targets::Live)
        }),
        ("", |w| w.move_out().instance = None),
        ("orphaned delete-instance", |w| _ = w.move_out()),
        ("orphaned delete-instance", |w| (w.rules.exclude, w.policy_version) = (in_the_ou(), 2)),
        ("orphaned detach-instance", |w| w.move_out().rules.on_removal = Some(OnRemoval::Retain)),
        ("orphaned delete-instance uncovered", |w| w.move_out().record.coverage = None),
        ("orphaned delete-instance no-targets", |w| w.move_out().rules.targets = Targets::Unstated),
        ("orphaned delete-instance protected", |w| w.move_out().protected = in_the_ou()),
        ("orphaned delete-instance grace", |w| {
            w.move_out().account_record.arrival = Some(Arrival { at: now(), from: Vec::new() })
        }),
        ("orphaned delete-instance target-removed", |w| {
            (w.rules.targets, w.set.targets) = (Targets::Live, [].into())
        }),
        ("orphaned delete-instance data-loss", |w| {
            _ = w.deploy("Resources: {Store: {Type: 'AWS::S3::Bucket'}}").move_out()
        }),
        ("orphaned delete-instance blocked", |w| w.move_out().stack().termination_protection = Some(true)),
        ("orphaned delete-instance blocked", |w| w.move_out().instance().ou = None),
        ("orphaned delete-instance unread", |w| w.move_out().resources = Err(read_error(ErrorKind::Denied))),
        ("account-closed detach-instance", |w| w.account().state = AccountState::Closed),
        ("", |w| w.move_out().account().state = AccountState::Inactive),
        ("inoperable detach-instance", |w| w.instance().state = InstanceState::Inoperable),
        ("unknown", |w| w.account = Err(read_error(ErrorKind::Throttled))),
    ]);
}

#[test]
fn status_and_content() {
    assert_diagnoses(&[
        ("failed update-instance", |w| w.fail("Rate exceeded")),
        ("failed update-instance cause-remains", |w| w.fail("An SCP denies it")),
        ("failed update-instance", |w| w.fail("Internal Failure")),
        ("failed rebuild-instance data-loss cause-remains needs-approval", |w| {
            w.deploy("Resources: {Hook: {Type: 'Custom::Hook'}}");
            w.fail("Internal Failure")
        }),
        ("outdated update-instance rollout", |w| w.instance().state = InstanceState::Pending),
        ("", |w| (w.instance().state, w.busy) = (InstanceState::Pending, true)),
        ("stale update-instance", |w| _ = w.miss_an_update()),
        ("stale update-instance", |w| w.stack_template = TEMPLATE.replace("Description", "Path")),
        ("stale update-instance report-mode", |w| w.miss_an_update().rules.mode = Mode::Report),
        ("stale update-instance approve-mode", |w| w.miss_an_update().rules.mode = Mode::Approve),
        ("", |w| w.miss_an_update().stack().parameters = values(&[("Level", "****")])),
        ("masked clear-override needs-approval", |w| _ = w.set_override("Level", "theirs")),
        ("override-drift update-instance", |w| _ = w.declare("Level", "ours")),
        ("override-drift update-instance needs-approval", |w| {
            _ = w.declare("Level", "ours").set_override("Level", "theirs")
        }),
        ("", |w| _ = w.declare("Level", "ours").set_override("Level", "ours")),
        ("stack-deleted rebuild-instance needs-approval", |w| w.stack = Ok(None)),
        ("unknown", |w| w.stack = Err(read_error(ErrorKind::Denied))),
        ("unknown", |w| w.stack().status = "UPDATE_IN_PROGRESS".into()),
        ("resource-deleted restore-resource", |w| _ = w.delete("Role")),
        ("resource-deleted restore-resource comes-back-empty", |w| _ = w.deploy(BUCKET).delete("Store")),
    ]);
}

#[test]
fn earlier_attempts() {
    fn stale_after(world: &mut World, hours_ago: i64, outcome: Outcome, times: usize) {
        world.miss_an_update();
        (0..times).for_each(|_| _ = world.attempt(hours_ago, outcome.clone()));
    }
    assert_diagnoses(&[
        ("stale sync-stack needs-approval", |w| stale_after(w, 1, Outcome::Ineffective, 1)),
        ("stale rebuild-instance needs-approval", |w| stale_after(w, 1, Outcome::Ineffective, 2)),
        ("stale update-instance exhausted", |w| stale_after(w, 25, Outcome::Ineffective, 3)),
        ("stale update-instance backoff", |w| stale_after(w, 0, Outcome::Cancelled, 1)),
        ("stale update-instance canary", |w| stale_after(w, 1, Outcome::Stopped(id("000000000001")), 1)),
        ("stale update-instance fight", |w| stale_after(w, 23, Outcome::Repaired(String::new()), 3)),
        ("stale update-instance", |w| stale_after(w, 25, Outcome::Repaired(String::new()), 3)),
    ]);
}

#[test]
fn a_fact_that_was_not_read_is_asked_for_and_never_assumed() {
    let world = World::new();
    let case = InstanceCase {
        view: &world.view(),
        place: &here(),
        account: &world.account,
        account_record: &world.account_record,
        instance: world.instance.as_ref(),
        neighbours: &[],
        record: &world.record,
        depth: Depth::Stacks,
        occasion: Occasion::Plan,
    };
    assert_eq!(case.assess(&Facts::default()).unwrap_err(), Probe::Stack(here(), id("stack")));
}
