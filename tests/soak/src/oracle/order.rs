//! Whether a request waited for what it had to: the end of a pause, other sets, and other regions.

use jiff::SignedDuration;

use super::{Oracle, Rule, Verb, Write, differences::Situation, writes::strings};
use crate::world::AccountRegion;

/// From the last look at the switch until the request arrives.
pub const UNDER_WAY: SignedDuration = SignedDuration::from_secs(1);

impl<'a> Oracle<'a> {
    pub(super) fn check_pause(&mut self, write: &Write<'a>) {
        let at = write.call.at;
        let mut pauses = self.evidence.pauses.iter();
        if write.call.api == "StopStackSetOperation" {
            let is_ours = self.writes.iter().any(|w| w.index < write.index && w.id == write.id);
            let was_asked = pauses.any(|pause| pause.began < at) || self.may_have_lost_its_edit(write);
            return self.require(Rule::StopWasAskedFor, is_ours && was_asked, || {
                format!("{write} stops an operation unasked")
            });
        }
        let is_paused = pauses.any(|pause| {
            let covers = |account: &str| {
                write.places.is_empty() || write.places.iter().any(|place| place.0 == account)
            };
            pause.began + UNDER_WAY < at
                && pause.ended.is_none_or(|ended| at < ended)
                && pause.account.as_deref().is_none_or(covers)
        });
        self.require(Rule::PauseIsObeyed, !is_paused, || format!("{write} came during a pause"));
    }

    pub(super) fn check_order(&mut self, write: &Write<'a>) {
        for place in &write.places {
            let waits = |now: &Situation| match write.verb {
                Verb::Create => now.foundations().any(|below| below.faults_at(place).contains("missing")),
                Verb::Delete | Verb::Retain if !write.rebuilds(place) => {
                    now.dependents().any(|above| above.faults_at(place).contains("orphaned"))
                }
                _ => false,
            };
            let is_early = self.while_planned(write).iter().all(waits);
            self.require(Rule::DependsOnIsFollowed, !is_early, || {
                format!("{write} goes against depends_on at {place:?}")
            });
        }
    }

    pub(super) fn check_region_order(&mut self, write: &Write<'a>) {
        let regions = strings(&write.call.params["Regions"]);
        if regions.len() < 2 || write.verb == Verb::DropTarget {
            return;
        }
        let mut sent = strings(&write.call.params["OperationPreferences"]["RegionOrder"]);
        if matches!(write.verb, Verb::Delete | Verb::Detach) {
            sent.reverse();
        }
        let is_ordered = write.ever(|now| {
            let mut declared = Vec::new();
            for (_, region) in now.rules.declared() {
                if regions.contains(&region.as_str()) && !declared.contains(&region) {
                    declared.push(region);
                }
            }
            declared.len() < regions.len() || declared == sent
        });
        self.require(Rule::RegionsGoInOrder, is_ordered, || {
            format!("{write} does not keep the declared order of regions")
        });
    }

    /// Sets are compared when a round is planned, up to an hour before the request.
    fn while_planned(&self, write: &Write<'a>) -> Vec<Situation<'a>> {
        let plans = self
            .evidence
            .journal
            .invocations
            .iter()
            .filter(|run| run.function == stackmend_beds::Function::Plan && run.started < write.call.at);
        let recent =
            plans.map(|run| run.started).filter(|at| *at > write.call.at - SignedDuration::from_hours(1));
        let from = recent.min().unwrap_or(write.fresh_from);
        let first_call = self.evidence.calls.partition_point(|call| call.at < from);
        super::situations(self.evidence, write.set, first_call..write.index, from..write.call.at)
    }
}

impl<'a> Situation<'a> {
    /// The sets that this one depends on, by the policy or by its own setting.
    fn foundations(&self) -> impl Iterator<Item = Self> {
        let names = self.rules.depends_on.iter().chain(&self.set.depends_on);
        names.map(|set| Self::new(self.world, self.policy, set))
    }

    fn dependents(&self) -> impl Iterator<Item = Self> {
        let all = self.policy.sets.keys().map(|set| Self::new(self.world, self.policy, set));
        all.filter(|other| other.foundations().any(|below| std::ptr::eq(below.set, self.set)))
    }

    /// Whether a set before or after this one has a fault in the account.
    pub(super) fn has_related_fault(&self, (account, _): &AccountRegion) -> bool {
        let places = crate::REGIONS.map(|region| (account.clone(), region.to_string()));
        let mut related = self.foundations().chain(self.dependents());
        related.any(|other| {
            places.iter().any(|place| {
                !other.faults_at(place).is_empty() || other.for_stacks_left_at(place).next().is_some()
            })
        })
    }
}
