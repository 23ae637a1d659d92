//! What a run found and did, gathered over its rounds.

pub mod chat;
mod kept;
mod losses;
mod message;
mod read_failures;
mod selection;
mod timing;
mod view;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use self::{
    kept::remarks_on_kept,
    message::{Message, RunSummary},
    selection::{Announced, Selection},
    timing::PendingMessage,
    view::*,
};
use crate::{
    finding::{Finding, FindingKey, HoldCode, Outcome, Settled},
    model::{Kind, Repair, RunId, TeamName},
    round,
};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Report {
    /// Still there when last looked at.
    pub open: Vec<Finding>,
    pub settled: Vec<Settled>,
    /// Those that people had been told of, and that are gone with no repair.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ended: Vec<Finding>,
    /// About the policy as a whole. None if the run did not look.
    pub notices: Option<Vec<String>>,
    /// Sets that were busy when last looked at, and so were not judged.
    pub busy: usize,
    /// How many of the findings each other run repaired before this one got to them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub repaired_by_others: BTreeMap<RunId, usize>,
    /// Open findings that fall to the run which is still collecting their accounts' moves.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub left_to_others: BTreeSet<FindingKey>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    Failed,
    Held,
    Reported,
    Repaired,
    Healthy,
}

impl Status {
    fn of<'a>(
        has_failures: bool,
        mut settled: impl Iterator<Item = &'a Settled> + Clone,
        open: impl Iterator<Item = &'a Finding> + Clone,
    ) -> Self {
        let mut open = open.filter(|finding| !finding.is_ignored());
        // What cannot be seen could be anything, so it needs a person in every mode.
        let needs_a_person = |finding: &Finding| {
            finding.unread().is_some()
                || finding.key.kind == Kind::OperationStuck
                || !finding.holds.is_empty() && !finding.is_held_by(HoldCode::ReportMode)
        };
        if has_failures {
            Self::Failed
        } else if settled.clone().any(|it| it.outcome.is_unfinished()) || open.clone().any(needs_a_person) {
            Self::Held
        } else if open.next().is_some() {
            Self::Reported
        } else if settled.any(|it| matches!(it.outcome, Outcome::Repaired(_))) {
            Self::Repaired
        } else {
            Self::Healthy
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub findings: usize,
    pub repairs: usize,
    pub holds: usize,
    pub failures: usize,
}

impl Report {
    pub fn observe(&mut self, mut found: Vec<Finding>, closed: &BTreeSet<FindingKey>) {
        let seen: BTreeSet<_> = found.iter().map(|finding| &finding.key).collect();
        self.open.retain(|finding| !seen.contains(&finding.key) && !closed.contains(&finding.key));
        self.ended.retain(|finding| !seen.contains(&finding.key));
        self.left_to_others.retain(|key| !seen.contains(key) && !closed.contains(key));
        // The longer list is not copied: it can fill a good part of a function's memory.
        if found.len() > self.open.len() {
            found.splice(..0, std::mem::take(&mut self.open));
            self.open = found;
        } else {
            self.open.extend(found);
        }
    }

    pub fn settle(&mut self, settled: &[Settled]) {
        let gone: BTreeSet<_> =
            settled.iter().filter(|s| s.outcome.succeeded()).map(|s| &s.finding.key).collect();
        self.open.retain(|finding| !gone.contains(&finding.key));
        self.settled.extend(settled.iter().filter(|settled| settled.is_reported()).cloned());
    }

    /// Takes in the results of a run that has stopped.
    pub fn inherit(&mut self, stopped: Self) {
        self.observe(stopped.open, &BTreeSet::new());
        self.settled.extend(stopped.settled);
        self.ended.extend(stopped.ended);
        self.notices = self.notices.take().or(stopped.notices);
    }

    /// None stands for the findings that no team selects, and for what concerns everyone.
    pub fn teams(&self) -> BTreeSet<Option<&TeamName>> {
        let findings = self.open.iter().chain(&self.ended).chain(self.settled.iter().map(|it| &it.finding));
        findings.map(|finding| finding.team.as_ref()).chain([None]).collect()
    }

    pub fn of_team(&self, team: Option<&TeamName>) -> Self {
        let is_theirs = |finding: &&Finding| finding.team.as_ref() == team;
        Self {
            open: self.open.iter().filter(is_theirs).cloned().collect(),
            ended: self.ended.iter().filter(is_theirs).cloned().collect(),
            settled: self.settled.iter().filter(|it| is_theirs(&&it.finding)).cloned().collect(),
            ..Self::default()
        }
    }

    /// Notes the actions that were ready, or next in line, when the run had to end.
    pub fn cut_short(&mut self) {
        let left: BTreeSet<_> = self
            .settled
            .iter()
            .filter(|s| s.outcome.is_unfinished())
            .map(|s| s.finding.key.clone())
            .collect();
        let is_ready = |finding: &&Finding| {
            finding.action.is_some()
                && finding.holds.iter().all(|hold| matches!(hold.code(), HoldCode::Queued | HoldCode::Canary))
                && !left.contains(&finding.key)
        };
        let why = Outcome::Unfinished("this one has done as much as one execution can".into());
        self.settled
            .extend(self.open.iter().filter(is_ready).map(|f| Settled::untried(f.clone(), why.clone())));
    }

    pub fn repairs(&self) -> impl Iterator<Item = &Settled> {
        self.settled.iter().filter(|settled| matches!(settled.outcome, Outcome::Repaired(_)))
    }

    /// The failed attempts that no later repair made good.
    pub fn failures(&self) -> Vec<&Settled> {
        // With no kind, the whole instance has been made anew.
        let mut mended = BTreeSet::new();
        let mut failures = Vec::new();
        for settled in self.settled.iter().rev() {
            let FindingKey { owner: set, place, target, kind, .. } = &settled.finding.key;
            let is_mended = |kind| mended.contains(&(set, place, target, kind));
            let deploys = settled.finding.repair().is_some_and(leaves_a_failed_instance);
            match &settled.outcome {
                Outcome::Lost(_) => failures.insert(0, settled),
                Outcome::Repaired(_) => _ = mended.insert((set, place, target, Some(*kind))),
                Outcome::Cleared if is_mended(Some(Kind::Missing)) || is_mended(Some(Kind::Failed)) => {
                    mended.insert((set, place, target, None));
                }
                outcome if outcome.failed() || *outcome == Outcome::Cleared => {
                    let was_retried = deploys && is_mended(Some(Kind::Failed));
                    if !(is_mended(None) || is_mended(Some(*kind)) || was_retried) {
                        failures.insert(0, settled);
                    }
                }
                _ => {}
            }
        }
        failures
    }

    pub fn counts(&self) -> Counts {
        let keys = self
            .open
            .iter()
            .chain(self.settled.iter().map(|settled| &settled.finding))
            .map(|finding| &finding.key);
        Counts {
            findings: keys.collect::<BTreeSet<_>>().len(),
            repairs: self.repairs().count(),
            holds: self.open.iter().filter(|finding| !finding.holds.is_empty()).count(),
            failures: self.failures().len(),
        }
    }

    fn left_work(&self) -> bool {
        self.settled.iter().any(|settled| settled.outcome.is_unfinished())
    }

    pub fn is_complete(&self) -> bool {
        !self.left_work() && round::is_complete(&self.open, self.busy)
    }

    pub fn status(&self) -> Status {
        Status::of(!self.failures().is_empty(), self.settled.iter(), self.open.iter())
    }
}

/// Whether its failure shows as a `failed` finding, whose repair is then another try of the same thing.
fn leaves_a_failed_instance(repair: Repair) -> bool {
    use Repair::*;
    match repair {
        CreateInstance | UpdateInstance | ClearOverride => true,
        DeleteInstance | DetachInstance | RebuildInstance | SyncStack | RestoreResource | RevertResource
        | ContinueRollback | DropTarget | TagSet | RetainResources | DeleteStack => false,
    }
}
