//! How it ended: all that is still wrong is reported and held for a true reason, and nothing more is written.

use serde_json::Value;

use super::{Oracle, Rule, differences::Situation, holds::Held, place_of};
use crate::{
    policy::Targets,
    templates::TIER,
    trial::{Sweep, promises_more},
    world::AccountRegion,
};

impl<'a> Oracle<'a> {
    pub(super) fn check_closing(&mut self) {
        let evidence = self.evidence;
        let [settled, further] = &evidence.closing;
        self.require(Rule::SweepsFinish, !promises_more(&settled.output), || {
            format!("the sweeps never finish: {}", settled.output)
        });
        self.require(Rule::FurtherRunWritesNothing, further.writes == 0, || {
            "a further run wrote again".into()
        });
        self.require(Rule::NoEventIsGivenUp, evidence.dead_letters.is_empty() || self.had_outage(), || {
            format!("an event was given up: {}", evidence.dead_letters[0])
        });
        for failure in evidence.executions.iter().filter_map(|run| run.outcome.as_ref()?.as_ref().err()) {
            self.require(Rule::NoRunReportsABug, !failure.cause.contains("This is a bug"), || {
                failure.cause.clone()
            });
        }

        // In every history, each operation gets to its next instance within ten hours.
        for event in &evidence.outcome_events {
            self.require(Rule::MovingOperationIsNotStuck, event.detail["kind"] != "operation-stuck", || {
                format!("this is not so: {}", event.detail)
            });
        }

        let policy = &evidence.pushes.last().expect("a policy was pushed").policy;
        let open = further.output["open"].as_array().expect("the output lists what is open");
        for set in further.world.sets.keys() {
            let now = Situation::new(&further.world, policy, set);
            let reported: Vec<_> =
                open.iter().filter(|finding| finding["stack_set"] == set.as_str()).collect();
            for finding in reported.iter().filter(|finding| finding["kind"] != "update-loop") {
                self.check_open_finding(&now, finding);
            }
            self.check_nothing_is_overlooked(&now, further, &reported);
        }
    }

    fn had_outage(&self) -> bool {
        let invocations = self.evidence.journal.invocations.iter();
        invocations
            .filter(|run| run.function == stackmend_beds::Function::Intake && run.error.is_some())
            .count()
            > 1
    }

    fn check_nothing_is_overlooked(&mut self, now: &Situation, sweep: &Sweep, reported: &[&Value]) {
        let mut require = |kind: &str, subject: String, is_it: &dyn Fn(&Value) -> bool| {
            let is_reported = reported.iter().any(|finding| {
                let is_its_cause =
                    ["failed", "outdated"].contains(&kind) && finding["kind"] == "stack-deleted";
                (finding["kind"] == kind || kind == "outdated" && finding["kind"] == "failed" || is_its_cause)
                    && is_it(finding)
            });
            self.require(Rule::NoFaultIsOverlooked, is_reported, || {
                format!("{subject} is {kind}, and the sweep of {} does not say so", sweep.depth)
            });
        };
        if now.is_untagged() {
            require("untagged", "the set".into(), &|_| true);
        }
        for ou in now.set.targets.keys().filter(|ou| now.is_stale_target(ou)) {
            require("stale-target", ou.clone(), &|finding| finding["target"] == ou.as_str());
        }
        for account in now.world.accounts.keys() {
            for place in crate::REGIONS.map(|region| (account.clone(), region.to_string())) {
                for kind in now.faults_at(&place).into_iter().filter(|kind| !is_latent(now, &place, kind)) {
                    require(kind, format!("{place:?}"), &|finding| {
                        place_of(finding).as_ref() == Some(&place)
                    });
                }
            }
        }
    }

    fn check_open_finding(&mut self, now: &Situation<'a>, finding: &'a Value) {
        // Under `live`, the first half of a rebuild can take the target with it. The instance is still owed.
        let is_owed = finding["kind"] == "missing"
            && now.rules.targets == Targets::Live
            && place_of(finding).is_some_and(|place| {
                let began =
                    |write: &super::Write| finding["stack_set"] == write.set && write.rebuilds(&place);
                now.instance(&place).is_none() && self.writes.iter().any(began)
            });
        self.require(Rule::OpenFindingIsTrue, now.confirms(finding) || is_owed, || {
            format!("this is not so: {finding}")
        });
        let holds = finding["holds"].as_array().map_or(&[][..], Vec::as_slice);
        self.require(Rule::HoldIsTrue, !holds.is_empty(), || format!("nothing holds {finding}"));
        let subjects = match place_of(finding).filter(|_| finding["kind"] == "left-behind") {
            Some(place) => now.for_stacks_left_at(&place).collect(),
            None => vec![*now],
        };
        for hold in holds {
            let code = hold["code"].as_str().unwrap_or_default();
            let is_true = hold["reason"].as_str().is_some_and(|reason| !reason.is_empty())
                && subjects.iter().any(|now| Held::new(self, now, finding).is_true(code));
            self.require(Rule::HoldIsTrue, is_true, || format!("{} is not true of {finding}", hold["code"]));
        }

        if let Some(place) =
            place_of(finding).filter(|_| holds.iter().any(|hold| hold["code"] == "exhausted"))
        {
            let last =
                self.writes.iter().rfind(|w| finding["stack_set"] == w.set && w.places.contains(&place));
            let is_owed_a_try = last.is_some_and(|last| last.missed_a_moved_account(&place))
                && now.has_left_recorded_ou(&place)
                && !now.ancestry(&place.0).is_empty();
            self.require(Rule::RootIsTriedBeforeGivingUp, !is_owed_a_try, || {
                format!("this was never tried under the root: {finding}")
            });
        }

        let names = |key: &str, text: &str| finding[key].as_str().is_none_or(|name| text.contains(name));
        // A message cuts a long list of accounts short, and then only the events name each one.
        let has_event = self.evidence.outcome_events.iter().any(|event| {
            ["stack_set", "account", "region", "kind"].iter().all(|key| event.detail[key] == finding[key])
        });
        let is_cut_short = |body: &str| body.contains(" more\n") || body.contains("Not shown:");
        let mut bodies = self.evidence.messages.iter().map(|message| &message.body);
        let was_told = finding["held"] == "ignored"
            || bodies.any(|body| {
                names("stack_set", body) && (names("account", body) || has_event && is_cut_short(body))
            });
        self.require(Rule::PeopleAreTold, was_told, || format!("nobody was told of {finding}"));

        if finding["held"] == "fight" && finding["kind"] == "resource-deleted" && finding["cause"].is_string()
        {
            let is_named = self.evidence.messages.iter().any(|message| message.body.contains("janitor"));
            self.require(Rule::JanitorIsNamed, is_named, || {
                format!("no message names who keeps undoing {finding}")
            });
        }
    }
}

/// An override that has not reached a stack which is as the policy wants it. Only a call for every
/// instance could find that, and sweeps do not make one. A broken stack is reported as that, and what it
/// shows of its template and parameters is not to be trusted.
fn is_latent(now: &Situation, place: &AccountRegion, kind: &str) -> bool {
    let declared = now.declared_tier(place).map(|tier| (TIER.to_string(), tier)).into_iter().collect();
    ["masked", "stale"].contains(&kind)
        && now
            .stack(place)
            .is_some_and(|stack| now.matches(stack, &declared) || stack.status.ends_with("_FAILED"))
}
