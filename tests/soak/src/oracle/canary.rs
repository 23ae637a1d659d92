//! Whether a change that a resource failed in its first account was kept from the others (4).

use std::collections::BTreeSet;

use serde_json::Value;
use stackmend_sim::InstanceResult;

use super::{Oracle, Rule, Verb, Write, place_of};
use crate::world::AccountRegion;

/// Whatever words follow, a reason that names a resource is about the change and not about the account.
fn was_failed_by_a_resource(result: &InstanceResult) -> bool {
    result.status == "FAILED"
        && result.reason.as_ref().is_some_and(|reason| reason.starts_with("ResourceLogicalId:"))
}

impl<'a> Oracle<'a> {
    pub(super) fn check_canary(&mut self, write: &Write<'a>) {
        let most_accounts = match write.verb {
            // A failed creation loses nothing, so a second account may show that it was the first one's fault.
            Verb::Create => 2,
            Verb::Update | Verb::Delete => 1,
            _ => return,
        };
        for place in write.places.iter().filter(|place| write.is_attempt && !write.is_approved(place)) {
            let tries = (self.writes.iter())
                .filter(|other| {
                    other.set == write.set && other.verb == write.verb && other.index <= write.index
                })
                .filter(|other| other.index == write.index || self.was_planned_with(other, write, place));
            let (mut failed, mut has_succeeded, mut was_tried_here) = (BTreeSet::new(), false, false);
            for other in tries {
                for result in other.operation.iter().flat_map(|operation| &operation.results) {
                    let is_earlier = other.index < write.index;
                    has_succeeded |= is_earlier && result.status == "SUCCEEDED";
                    was_tried_here |= is_earlier && result.account == place.0;
                    if was_failed_by_a_resource(result) && result.account != place.0 {
                        failed.insert(&result.account);
                    }
                }
            }
            let may_go = has_succeeded || was_tried_here || failed.len() < most_accounts;
            self.require(Rule::CanaryStopsTheRest, may_go, || {
                format!("{write} goes to {place:?}, although the change has failed in {failed:?}")
            });
        }
    }

    /// It holds in any round and any run, for as long as both accounts show the failure of the same definition.
    pub(super) fn check_failed_creations(&mut self, write: &Write<'a>) {
        let unasked = write.places.iter().filter(|place| !write.is_approved(place));
        for place in unasked.filter(|_| write.verb == Verb::Create && write.is_attempt) {
            let is_the_same_change = |earlier: &Write| {
                write.always(|now| earlier.always(|then| then.set.definition == now.set.definition))
            };
            let earlier = self.writes.iter().filter(|it| it.set == write.set && it.index < write.index);
            let (mut failed, mut was_waiting) = (BTreeSet::new(), false);
            for other in earlier.filter(|it| it.verb == Verb::Create && is_the_same_change(it)) {
                for result in other.operation.iter().flat_map(|operation| &operation.results) {
                    let at = (result.account.clone(), result.region.clone());
                    if result.status == "SUCCEEDED" || result.account == place.0 {
                        failed.clear();
                    } else if was_failed_by_a_resource(result)
                        && self.rebuild_before(other, &at).is_none()
                        && write.always(|now| now.faults_at(&at).contains("failed"))
                    {
                        failed.insert(&result.account);
                        was_waiting = other.always(|then| then.faults_at(place).contains("missing"));
                    }
                }
            }
            let may_go = failed.len() < 2 || !was_waiting || self.rebuild_before(write, place).is_some();
            self.require(Rule::TwoFailedCreationsStopTheRest, may_go, || {
                format!("{write} goes to {place:?}, although the creation has failed in {failed:?}")
            });
        }
    }

    /// Whether the run that sent `earlier` knew of the fault that `write` mends at `place`. Only a deletion
    /// stays held beyond that run: any other change goes on once its first account is in order.
    fn was_planned_with(&self, earlier: &Write, write: &Write, place: &AccountRegion) -> bool {
        let run = self.run_of(earlier);
        let is_the_same_fault =
            |s: &super::Situation| write.ever(|now| now.faults_at(place) == s.faults_at(place));
        let mut told = self.evidence.outcome_events.iter().map(|event| &event.detail);
        let was_told = told.any(|detail| {
            Some(&detail["run_id"]) == run
                && detail["stack_set"] == write.set
                && place_of(detail).as_ref() == Some(place)
        });
        // The last push found the fault, whatever the pipeline says, and nobody has done anything since.
        let mut steps = self.evidence.steps.iter().filter(|(at, _)| *at < write.call.at);
        let follows_one_push = steps
            .rfind(|(_, step)| !step.starts_with("sweep") && !step.starts_with("closing-sweep"))
            .is_some_and(|(at, step)| {
                step.starts_with("push") && *at < earlier.call.at && self.was_undisturbed(*at, write.call.at)
            });
        let is_same_run = run.is_some() && self.run_of(write) == run;
        earlier.always(is_the_same_fault)
            && if write.verb == Verb::Delete {
                was_told || follows_one_push
            } else {
                is_same_run && (was_told || follows_one_push)
            }
    }

    pub(super) fn run_of(&self, write: &Write) -> Option<&'a Value> {
        let mut told = self.evidence.outcome_events.iter().map(|event| &event.detail);
        told.find(|detail| detail["operation_id"] == write.id).map(|detail| &detail["run_id"])
    }
}
