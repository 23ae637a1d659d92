//! Repairs that would make a new key in place of one that can be saved.

use jiff::SignedDuration;

use super::{world::*, *};

const KEY: &str = "Resources: {Key: {Type: 'AWS::KMS::Key'}}";

fn scheduled(world: &mut World, hours_left: i64) -> &mut World {
    let change = AuditedChange::DeletedResource { name: "shared".into(), stack: Some(id("stack")) };
    let event = AuditEvent::new(now(), None, "kms:ScheduleKeyDeletion".into(), change);
    let recoverable_until = Some(now() + SignedDuration::from_hours(hours_left));
    world.audit_events.push(AuditEvent { recoverable_until, ..event });
    world
}

fn permissive(world: &mut World) -> &mut World {
    world.allow(Allowance::RebuildInstance).allow(Allowance::DeleteData)
}

#[test]
fn none_runs_unasked_and_none_is_offered_before_the_deadline() {
    assert_diagnoses(&[
        ("resource-deleted restore-resource blocked", |w| _ = scheduled(w, 1).deploy(KEY).delete("Key")),
        ("resource-deleted restore-resource comes-back-empty", |w| {
            _ = scheduled(w, 0).deploy(KEY).delete("Key")
        }),
        ("resource-deleted rebuild-instance comes-back-empty", |w| {
            _ = permissive(w).nest().deploy(KEY).delete("Key")
        }),
        ("stack-broken rebuild-instance blocked", |w| {
            scheduled(permissive(w), 1).deploy(KEY).stack().status = "DELETE_FAILED".into();
        }),
        ("stack-broken rebuild-instance", |w| {
            permissive(w).deploy(KEY).stack().status = "DELETE_FAILED".into()
        }),
    ]);
}
