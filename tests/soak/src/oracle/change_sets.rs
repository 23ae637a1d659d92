//! What became of the pipeline's change sets: why one rolled back, and whether one was left behind.

use jiff::SignedDuration;
use stackmend_sim::{Call, Change, Outcome};

use super::{Oracle, Rule, Write};
use crate::{templates::DENIAL, world::AccountRegion};

/// A stack's update ends within this time.
const UPDATE_LASTS: SignedDuration = SignedDuration::from_mins(5);

impl<'a> Oracle<'a> {
    /// Whether AWS denied the request itself, or what it went on to do at `place`.
    pub(super) fn was_denied(&self, write: &Write, place: &AccountRegion) -> bool {
        let mut results = write.operation.iter().flat_map(|operation| &operation.results);
        write.call.outcome == Outcome::Error("AccessDenied")
            || results
                .any(|it| it.account == place.0 && it.reason.as_ref().is_some_and(|it| it.contains(DENIAL)))
            || self.rolled_back_on_a_denial(write, place)
    }

    fn rolled_back_on_a_denial(&self, write: &Write, place: &AccountRegion) -> bool {
        let Some(at) = write.acted_at.filter(|_| write.verb.is_change_set()) else {
            return false;
        };
        let later = self.evidence.worlds.iter().filter(|world| world.since > at);
        let stacks = later.take_while(|world| world.since < at + UPDATE_LASTS);
        let mut stacks = stacks.filter_map(|world| world.sets[write.set].instances.get(place)?.1.as_ref());
        let ended = stacks.find(|stack| stack.status != "UPDATE_IN_PROGRESS");
        ended.is_some_and(|stack| stack.status_reason.as_ref().is_some_and(|reason| reason.contains(DENIAL)))
    }

    /// One that stays on a stack can be executed by anyone later, with no guard.
    pub(super) fn check_no_change_set_is_left(&mut self) {
        let evidence = self.evidence;
        let last = &evidence.closing[1].world;
        let made = evidence.calls.iter().filter(|call| call.api == "CreateChangeSet" && call.took_effect());
        for creation in made {
            let (stack, name) = (&creation.params["StackName"], &creation.params["ChangeSetName"]);
            let ends_it = |call: &Call| {
                let is_its_deletion = call.api == "DeleteChangeSet" && call.params["ChangeSetName"] == *name;
                (call.at >= creation.at && call.took_effect() && call.params["StackName"] == *stack)
                    && (is_its_deletion || call.api == "ExecuteChangeSet")
            };
            let is_obsolete = evidence.effects.iter().any(|effect| {
                matches!(effect.change, Change::StackUpdated { .. } | Change::StackDeleted)
                    && effect.at > creation.at
                    && effect.subject.stack_id.as_deref() == stack.as_str()
            });
            let is_in_reach = last.accounts[&creation.caller.account].is_open_to_repairs();
            let is_left = is_in_reach && !is_obsolete && !evidence.calls.iter().any(ends_it);
            self.require(Rule::NoChangeSetIsLeft, !is_left, || {
                format!("the change set {name} of {} is left on {stack}", creation.at)
            });
        }
    }
}
