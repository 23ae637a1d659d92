//! How often each step, fault, repair and hold really occurred, so that no check passes by lying idle.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use stackmend_sim::{Actor, Change, Outcome, ROOT};

use crate::{oracle::Violation, policy::Naming, trial::Evidence};

/// By group and name, the number of seeds in which it occurred.
#[derive(Debug, Default)]
pub struct Tally {
    seeds_with: BTreeMap<(&'static str, String), usize>,
    pub calls: usize,
}

impl Tally {
    pub fn of(evidence: &Evidence, violations: &[Violation]) -> Self {
        let mut seen = BTreeSet::new();
        let mut see = |group, name: &str| _ = seen.insert((group, name.to_string()));
        for (_, step) in evidence.steps.iter().skip(1) {
            see("steps", step.split(':').next().unwrap_or_default());
        }
        for violation in violations {
            see("rules broken", &format!("{:?}", violation.rule));
        }
        if evidence.worlds[0].accounts.len() >= 20 {
            see("organizations", "large");
        }
        for calendar in evidence.pushes.iter().filter_map(|push| push.policy.calendar.as_ref()) {
            calendar.window.iter().for_each(|_| see("policies", "windows"));
            calendar.freeze.iter().for_each(|_| see("policies", "freezes"));
        }
        for rules in evidence.pushes.iter().flat_map(|push| push.policy.sets.values()) {
            let features = [
                ("modes", !rules.modes.is_empty()),
                ("regions-by-ou", rules.further_target.is_some()),
                ("keep-data", rules.keeps_data),
                ("patterns", rules.naming != Naming::Name),
            ];
            features.iter().filter(|(_, is_used)| *is_used).for_each(|(name, _)| see("policies", name));
        }
        for effect in evidence.effects.iter().filter(|effect| matches!(effect.cause.actor, Actor::Api(_))) {
            match effect.change {
                Change::ResourceDestroyed(_) => see("effects", "delete"),
                Change::ResourceReplaced(_) => see("effects", "replace"),
                Change::RetentionShortened(_) => see("effects", "shrink"),
                Change::ResourceRetained(_) => see("effects", "keep"),
                Change::StackDetached => see("effects", "release"),
                _ => {}
            }
        }
        for call in &evidence.calls {
            if call.write && call.params["DeploymentTargets"]["OrganizationalUnitIds"][0] == ROOT {
                see("requests", "under-the-root");
            }
            if call.write && call.params["OperationPreferences"]["RegionOrder"][1].is_string() {
                see("requests", "region-order");
            }
            match call.outcome {
                Outcome::Lost => see("faults", "lost-response"),
                Outcome::Error(code) if code.contains("Denied") => see("faults", "denied"),
                Outcome::Error(code) if code.contains("Throttl") || code.contains("TooMany") => {
                    see("faults", "throttled");
                }
                Outcome::Error(code) if call.write => see("refused writes", code),
                Outcome::Error("InternalFailure" | "ServiceException") => see("faults", "server-error"),
                _ => {}
            }
        }
        for error in evidence.journal.invocations.iter().filter_map(|invocation| invocation.error.as_ref()) {
            if error.contains("signal: killed") {
                see("faults", "crash");
            } else if error.contains("no reply came") {
                see("faults", "table-error");
            }
        }
        for outcome in evidence.executions.iter().filter_map(|run| run.outcome.as_ref()) {
            match outcome {
                Ok(output) => see("runs", output["status"].as_str().unwrap_or_default()),
                Err(failure) => see("runs broken off", &failure.error),
            }
            for finding in outcome.iter().filter_map(|output| output["open"].as_array()).flatten() {
                let holds = finding["holds"].as_array().into_iter().flatten();
                holds.filter_map(|hold| hold["code"].as_str()).for_each(|code| see("holds", code));
            }
        }
        for detail in evidence.outcome_events.iter().map(|event| &event.detail) {
            see("findings", detail["kind"].as_str().unwrap_or_default());
            detail["outcome"].as_str().into_iter().for_each(|outcome| see("outcomes", outcome));
            if ["repaired", "cleared", "prepared"].iter().any(|it| detail["outcome"] == *it) {
                see("repairs", detail["action"].as_str().unwrap_or_default());
                if detail["stack"].is_string() {
                    see("repairs", "of-a-plain-stack");
                }
            }
        }
        Self { seeds_with: seen.into_iter().map(|key| (key, 1)).collect(), calls: evidence.calls.len() }
    }

    pub fn add(&mut self, other: Self) {
        self.calls += other.calls;
        for (key, count) in other.seeds_with {
            *self.seeds_with.entry(key).or_default() += count;
        }
    }

    pub fn has(&self, group: &'static str, name: &str) -> bool {
        self.seeds_with.contains_key(&(group, name.into()))
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for ((group, name), count) in &self.seeds_with {
            groups.entry(group).or_default().push(format!("{name} {count}"));
        }
        for (group, counts) in groups {
            writeln!(f, "{group}:")?;
            counts.chunks(5).try_for_each(|line| writeln!(f, "  {}", line.join(", ")))?;
        }
        Ok(())
    }
}
