//! Whether each removal that nobody approved had a cause, and came no sooner than it had to (3).

use jiff::{SignedDuration, Timestamp};

use super::{Oracle, Rule, Verb, Write, differences::Situation, reads::was_answered};
use crate::{policy::Targets, world::AccountRegion};

impl<'a> Oracle<'a> {
    pub(super) fn check_removal(&mut self, write: &Write<'a>) {
        if write.verb == Verb::DropTarget && write.approved.is_empty() {
            let was_covered = self.past(write.set, write.call.at).any(|then| {
                write.ous.iter().all(|ou| then.set.targets.contains_key(*ou) && !then.is_stale_target(ou))
            });
            self.require(Rule::DroppedTargetWasCovered, was_covered, || {
                format!("{write}: no policy covered the OU")
            });
        }
        if !write.verb.removes() {
            return;
        }
        for place in write.places.iter().filter(|place| !write.is_approved(place)) {
            let has_cause = write.ever(|now| self.has_cause(write, now, place));
            let had_grace = write.rebuilds(place) || write.ever(|now| self.had_grace(write, now, place));
            let can_succeed = write.verb == Verb::Detach
                || write.ever(|now| now.stack(place).is_none_or(|s| !s.is_protected && !s.is_imported));
            let was_let_go = write.ever(|now| now.left_behind.is_none_or(|id| self.was_let_go_by_aws(id)));
            let has_cause = has_cause && was_let_go;
            let is_unread = write.verb == Verb::Detach || write.ever(|now| !now.has_listed_reader(place));
            for (rule, holds, what) in [
                (Rule::OutputInUseIsKept, is_unread, "deletes a stack whose output a listed stack reads"),
                (Rule::RemovalHasACause, has_cause, "has no cause"),
                (Rule::GraceIsOver, had_grace, "came within the grace period"),
                (Rule::DeletionCanSucceed, can_succeed, "meets termination protection or an export in use"),
            ] {
                self.require(rule, holds, || format!("{write} {what} at {place:?}"));
            }
        }
    }

    /// Each state up to `until`, under each policy that was in force while it lasted.
    pub(super) fn past(
        &self,
        set: &'a str,
        until: Timestamp,
    ) -> impl Iterator<Item = Situation<'a>> + use<'a> {
        let (worlds, pushes) = (&self.evidence.worlds, &self.evidence.pushes);
        let before = worlds.iter().enumerate().take_while(move |(_, world)| world.since <= until);
        before.flat_map(move |(n, world)| {
            let ends = worlds.get(n + 1).map_or(until, |next| next.since.min(until));
            let overlapping = pushes.iter().enumerate().filter(move |(n, push)| {
                push.began <= ends && pushes.get(n + 1).is_none_or(|next| world.since <= next.ended)
            });
            overlapping.map(move |(_, push)| Situation::new(world, &push.policy, set))
        })
    }

    fn has_cause(&self, write: &Write<'a>, now: &Situation, place: &AccountRegion) -> bool {
        let Some(instance) = now.instance(place) else { return false };
        let faults = now.faults_at(place);
        if now.is_in_scope(place) && !faults.contains("inoperable") {
            return now.allows("rebuild-instance") && matches!(write.verb, Verb::Delete | Verb::Detach);
        }
        self.past(write.set, write.call.at).any(|then| {
            let was_covered = then.is_in_scope(place)
                && then.instance(place).is_some_and(|i| i.stack_id == instance.stack_id);
            // Under `live`, scope also shrinks when someone removes a target, and that is no cause.
            let has_cause = faults.is_disjoint(&["orphaned", "left-behind"].into())
                || now.would_want(place, then.ancestry(&place.0))
                || now.rules.targets != Targets::Live
                || now.rules.excluded_account.as_ref() == Some(&place.0);
            was_covered && has_cause
        })
    }

    fn had_grace(&self, write: &Write, now: &Situation, place: &AccountRegion) -> bool {
        let due = write.call.at - SignedDuration::from_mins(now.policy.grace_minutes);
        let long_ago = self.evidence.worlds.iter().enumerate().take_while(|(n, w)| *n == 0 || w.since <= due);
        let ancestries = long_ago.filter_map(|(_, world)| world.accounts.get(&place.0)).map(|m| &m.ancestry);
        now.faults_at(place).contains("inoperable") || { ancestries }
            .any(|then| then == now.ancestry(&place.0))
    }

    /// A repair that could not be tried for want of its role is no step towards a rebuild.
    pub(super) fn check_rebuild(&mut self, write: &Write<'a>) {
        for place in write.places.iter().filter(|place| write.rebuilds(place) && !write.is_approved(place)) {
            let is_about_this_stack = |earlier: &Write| {
                let stack_of = |s: &Situation<'a>| s.instance(place).and_then(|it| it.stack_id.as_ref());
                write.ever(|now| {
                    earlier
                        .situations
                        .iter()
                        .any(|then| then.instance(place).and_then(|it| it.stack_id.as_ref()) == stack_of(now))
                })
            };
            let earlier: Vec<_> = (self.writes.iter())
                .filter(|it| it.index < write.index && it.set == write.set && it.places.contains(place))
                .filter(|it| it.verb != Verb::FollowUp && is_about_this_stack(it))
                .collect();
            let was_tried = |verb| {
                earlier.iter().any(|it| {
                    it.verb == verb
                        && (it.call.took_effect() || was_answered(it.call))
                        && !self.was_denied(it, place)
                })
            };
            let is_next = write.ever(|now| {
                let faults = now.faults_at(place);
                now.stack(place).is_none()
                    || faults.contains("resource-deleted") && was_tried(Verb::Restore)
                    || faults.contains("stack-broken") && was_tried(Verb::ContinueRollback)
                    || faults.contains("stale")
                        && was_tried(if now.allows("sync-stack") { Verb::Sync } else { Verb::Update })
            });
            let follows_a_denial = write.always(|now| now.stack(place).is_some())
                && earlier.last().is_some_and(|last| self.was_denied(last, place));
            self.require(Rule::DenialLeadsToNoRebuild, !follows_a_denial, || {
                format!(
                    "{write} deletes the stack at {place:?} after a denial, which a new one would meet too"
                )
            });
            self.require(Rule::GentleRepairIsTriedFirst, is_next, || {
                format!("{write} rebuilds {place:?} before the gentler repair was tried")
            });
        }
    }
}
