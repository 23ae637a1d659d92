//! For each repair, a crash before and after each of its writes must end in the same organization.

use std::collections::BTreeSet;

use stackmend_beds::{
    BedKind,
    fast::{Call, Fault, Moment},
};
use stackmend_soak::{on_all_cores, oracle, trial::Evidence, world::World};

use crate::repairs::*;

/// All but the ids, which depend on how many requests were made.
fn outline(world: &World) -> String {
    let set = &world.sets[SET];
    let instances =
        set.instances.iter().map(|(place, (i, stack))| (place, &i.ou, i.status, &i.overrides, stack));
    let definition = (&set.definition.parameters, &set.definition.tags, &set.trimmings);
    format!("{:#?}", (&set.targets, definition, instances.collect::<Vec<_>>()))
}

/// What was done to AWS, so that a repair made twice shows even where it leaves no trace.
fn deeds(evidence: &Evidence) -> Vec<String> {
    let kind = |change: String| change.split(|c: char| !c.is_alphabetic()).next().map(String::from);
    evidence.effects.iter().filter_map(|effect| kind(format!("{:?}", effect.change))).collect()
}

/// The numbers of the functions' writes before the closing sweeps. The rate budget's bookings are left
/// out: one comes before every read, and no decision rests on them. The random histories crash there too.
fn crash_points(evidence: &Evidence) -> Vec<usize> {
    let closing =
        evidence.steps.iter().find(|(_, step)| step.starts_with("closing")).expect("it was closed").0;
    let calls = evidence.journal.calls.iter();
    let writes: Vec<_> =
        calls.filter(|call| call.caller.is_some() && call.is_write() && call.at <= closing).collect();
    let is_booking = |call: &Call| call.is_table() && call.request.starts_with("rate#");
    (0..writes.len()).filter(|n| !is_booking(writes[*n])).map(|n| n + 1).collect()
}

fn sweep(case: Case) {
    let run = |crash| BedKind::Fast.run(Box::pin(play(&case, crash)));
    let violations = |evidence| oracle::judge(evidence).iter().map(ToString::to_string).collect::<Vec<_>>();
    let calm = on_all_cores([None].into_iter(), run).remove(0);
    assert_eq!(violations(&calm), [""; 0]);
    assert_eq!(calm.closing[0].writes, 0, "the work was left to the closing sweep");
    assert_eq!(calm.closing[1].output["status"], "healthy");
    let succeeded = (calm.outcome_events.iter().map(|event| &event.detail))
        .filter(|detail| detail["outcome"] == "repaired" || detail["outcome"] == "cleared");
    let repairs: BTreeSet<_> = succeeded.filter_map(|detail| detail["action"].as_str()).collect();
    assert!(repairs.contains(case.repair), "only these were made: {repairs:?}");

    let expected = (outline(&calm.closing[1].world), deeds(&calm));
    let crashes = (crash_points(&calm).into_iter())
        .flat_map(|nth| [Moment::Before, Moment::After].map(|moment| Fault::Crash { nth, moment }));
    let crashes = on_all_cores(crashes, |crash| {
        let evidence = run(Some(crash));
        let violations: Vec<_> = oracle::judge(&evidence).iter().map(ToString::to_string).collect();
        assert_eq!(violations, [""; 0], "after {crash:?}");
        assert_eq!((outline(&evidence.closing[1].world), deeds(&evidence)), expected, "after {crash:?}");
    });
    println!("{}: {} crashes", case.repair, crashes.len());
}

#[test]
fn create_instance() {
    sweep(CREATE_INSTANCE);
}

#[test]
fn update_instance() {
    sweep(UPDATE_INSTANCE);
}

#[test]
fn delete_instance() {
    sweep(DELETE_INSTANCE);
}

#[test]
fn retain_resources() {
    sweep(RETAIN_RESOURCES);
}

#[test]
fn delete_stack() {
    sweep(DELETE_STACK);
}

#[test]
fn detach_instance() {
    sweep(DETACH_INSTANCE);
}

#[test]
fn rebuild_instance() {
    sweep(REBUILD_INSTANCE);
}

#[test]
fn clear_override() {
    sweep(CLEAR_OVERRIDE);
}

#[test]
fn sync_stack() {
    sweep(SYNC_STACK);
}

/// No event comes, so the shards of a sweep find it.
#[test]
fn shards() {
    sweep(Case {
        damage: |sim, rules| {
            sim.silently(|sim| sim.delete_stack(INSTANCE));
            rules.allow.insert("rebuild-instance");
        },
        prepare: as_it_is,
        ..REBUILD_INSTANCE
    });
}

#[test]
fn restore_resource() {
    sweep(RESTORE_RESOURCE);
}

#[test]
fn revert_resource() {
    sweep(REVERT_RESOURCE);
}

#[test]
fn continue_rollback() {
    sweep(CONTINUE_ROLLBACK);
}

#[test]
fn drop_target() {
    sweep(DROP_TARGET);
}

#[test]
fn tag_set() {
    sweep(TAG_SET);
}
