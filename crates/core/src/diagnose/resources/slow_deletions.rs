//! A queue takes up to a minute to go, and a table or a database longer. Drift detection calls it in sync meanwhile.

use jiff::{SignedDuration, Timestamp};

use super::resource_check::{Nesting, ResourceCheck};
use crate::{
    diagnose::Examination,
    events::ResourceCall,
    facts::{Probe, attempted},
    finding::StackPart,
    model::{AuditEvent, Resource},
};

/// A resource that is still there by then has been made again, or was never the one that the call deleted.
const SETTLED_AFTER: SignedDuration = SignedDuration::from_hours(3);
/// After these the hourly sweep looks.
const LOOK_AGAIN_AFTER_MINUTES: [i64; 3] = [1, 5, 15];

/// When the run is to look again at a resource whose deletion was reported at `reported`.
pub fn next_look(reported: Timestamp, now: Timestamp) -> Option<Timestamp> {
    LOOK_AGAIN_AFTER_MINUTES
        .into_iter()
        .map(|minutes| reported + SignedDuration::from_mins(minutes))
        .find(|at| *at > now)
}

impl<'a> Examination<'a> {
    /// For a resource that drift detection has found to be there.
    pub(super) fn note_slow_deletion(
        &self,
        at: &Nesting<'a>,
        resource: &Resource,
        check: &mut ResourceCheck<'a>,
    ) -> Result<(), Probe> {
        let is_recent = |at| self.view.now.duration_since(at) < SETTLED_AFTER;
        let deleted_it = |event: &&AuditEvent| {
            let call = ResourceCall::of(event, &at.stacks[0].id);
            is_recent(event.at) && call.is_some_and(|call| !call.is_edit && call.names(resource))
        };
        let events = attempted(self.account_audit_events())?.unwrap_or_default();
        let Some(event) = events.iter().find(deleted_it) else {
            let unkept = AuditEvent::kept_since(events).filter(|at| is_recent(*at));
            check.deletion_under_way = check.deletion_under_way.max(unkept);
            return Ok(());
        };
        // The stack's own time would not do: another resource may have been restored while this one was going.
        let states = attempted(self.facts.resource_states(self.place, &at.stack().id))?.unwrap_or_default();
        if !states.iter().any(|it| it.resource.logical_id == resource.logical_id && it.changed >= event.at) {
            let reason = format!("{}, and the deletion may still be under way", event.describe());
            check.skip(StackPart::SomeOf(at.name(resource)), &reason);
            check.deletion_under_way = check.deletion_under_way.max(Some(event.at));
        }
        Ok(())
    }
}
