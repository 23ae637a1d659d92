//! What goes into a run's next message: all that it has to say, less what it has said already.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Report, Status};
use crate::{
    finding::{FailureClass, Finding, Hold, Outcome, Settled},
    model::{Digest, ReadError},
};

/// What a run has passed on so far, in its messages or in its outcome events.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Announced(BTreeSet<Digest>);

fn digest_of_outcome(Settled { finding, operation, outcome, .. }: &Settled) -> Digest {
    Digest::of(&(&finding.key, operation, outcome.name()))
}

/// Apart from its outcome, because half a rebuild is told again, as a failure, if the run ends there.
fn digest_of_rebuild(settled: &Settled) -> Digest {
    Digest::of(&("rebuilding", digest_of_outcome(settled)))
}

/// Apart from its outcome too, because the deletion in a completed rebuild has no entry of its own.
fn digest_of_loss(settled: &Settled) -> Digest {
    Digest::of(&("loss", digest_of_outcome(settled)))
}

fn digest_of_finding(finding: &Finding) -> Digest {
    Digest::of(&(&finding.key, finding.notification()))
}

fn digest_of_end(finding: &Finding) -> Digest {
    Digest::of(&("ended", &finding.key))
}

impl Announced {
    fn lacks(&self, digest: impl FnOnce() -> Digest) -> bool {
        self.0.is_empty() || !self.0.contains(&digest())
    }

    pub fn lacks_outcome(&self, settled: &Settled) -> bool {
        self.lacks(|| digest_of_outcome(settled))
    }

    pub fn lacks_finding(&self, finding: &Finding) -> bool {
        self.lacks(|| digest_of_finding(finding))
    }

    pub fn add(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn add_events(&mut self, outcomes: &[Settled], findings: &[&Finding]) {
        self.0.extend(outcomes.iter().map(digest_of_outcome));
        self.0.extend(findings.iter().copied().map(digest_of_finding));
    }

    pub fn add_message(&mut self, told: &Selection) {
        self.0.extend(told.outcomes.iter().chain(&told.failures).copied().map(digest_of_outcome));
        self.0.extend(told.losses.iter().copied().map(digest_of_loss));
        self.0.extend(told.rebuilding.iter().copied().map(digest_of_rebuild));
        self.0.extend(told.new_findings.iter().chain(&told.approvable).copied().map(digest_of_finding));
        self.0.extend(told.ended.iter().copied().map(digest_of_end));
        self.0.extend(told.notices.iter().map(Digest::of));
    }
}

pub struct Selection<'a> {
    pub report: &'a Report,
    /// The run goes on after this message.
    pub is_interim: bool,
    /// The attempts that did not fail.
    pub outcomes: Vec<&'a Settled>,
    /// Those that did, and that no later repair has made good.
    pub failures: Vec<&'a Settled>,
    /// Instances that have been removed, and that the run is about to create again.
    pub rebuilding: Vec<&'a Settled>,
    /// The attempts that deleted, replaced, shrank or released something.
    pub losses: Vec<&'a Settled>,
    /// The open findings that nobody has been told about.
    pub new_findings: Vec<&'a Finding>,
    /// An approval covers all of these, so all are shown, new or not.
    pub approvable: Vec<&'a Finding>,
    /// What an approval with `--now` would let run as well.
    pub waiting_for_calendar: Vec<&'a Finding>,
    pub ended: Vec<&'a Finding>,
    pub notices: Vec<&'a String>,
    pub status: Status,
}

impl<'a> Selection<'a> {
    /// `news` and `notices` are those that no other run has told.
    pub fn new(
        report: &'a Report,
        new_findings: &[&'a Finding],
        notices: &'a [String],
        told: &Announced,
        is_interim: bool,
    ) -> Self {
        let is_rebuilding = |settled: &&Settled| is_interim && settled.outcome == Outcome::Cleared;
        let (mut rebuilding, mut failures): (Vec<_>, Vec<_>) =
            report.failures().into_iter().partition(is_rebuilding);
        rebuilding.retain(|settled| told.lacks(|| digest_of_rebuild(settled)));
        failures.retain(|settled| told.lacks_outcome(settled) && !repeats_a_denial(settled));
        let outcomes = report.settled.iter().filter(|settled| {
            !settled.outcome.failed() && settled.outcome != Outcome::Cleared && told.lacks_outcome(settled)
        });
        let outcomes = Vec::from_iter(outcomes);
        let mut approvable = Vec::from_iter(report.open.iter().filter(|finding| finding.is_approvable()));
        if !approvable.iter().any(|finding| told.lacks_finding(finding)) {
            approvable.clear();
        }
        // What an earlier message of the run has paged for must not page again.
        let untold =
            report.open.iter().filter(|it| told.lacks_finding(it) && !it.waits_only_for_the_calendar());
        let new_findings = Vec::from_iter(new_findings.iter().copied().filter(|it| told.lacks_finding(it)));
        let offers_plan = !approvable.is_empty() || new_findings.iter().any(|it| it.belongs_in_a_plan());
        let in_plan = report.open.iter().filter(|finding| offers_plan && finding.belongs_in_a_plan());
        let waiting_for_calendar = in_plan.filter(|finding| !finding.is_approvable()).collect();
        Self {
            report,
            is_interim,
            status: Status::of(!failures.is_empty(), outcomes.iter().copied(), untold),
            outcomes,
            failures,
            rebuilding,
            losses: (report.settled.iter())
                .filter(|it| {
                    it.outcome.succeeded() && it.finding.impact.loses_anything()
                        || matches!(it.outcome, Outcome::Lost(_))
                })
                .filter(|settled| told.lacks(|| digest_of_loss(settled)))
                .collect(),
            new_findings,
            waiting_for_calendar,
            ended: report.ended.iter().filter(|finding| told.lacks(|| digest_of_end(finding))).collect(),
            approvable,
            notices: notices.iter().filter(|notice| told.lacks(|| Digest::of(notice))).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.outcomes.is_empty()
            && self.failures.is_empty()
            && self.rebuilding.is_empty()
            && self.new_findings.is_empty()
            && self.ended.is_empty()
            && self.notices.is_empty()
    }

    pub fn plan(&self) -> impl Iterator<Item = &'a Finding> {
        self.approvable.iter().chain(&self.waiting_for_calendar).copied()
    }
}

/// Every run tries a denied repair again. Only someone who has just approved it wants to hear of that.
fn repeats_a_denial(Settled { finding, outcome, .. }: &Settled) -> bool {
    let is_asked_for = finding.approver.is_some() && !finding.completes_rebuild();
    finding.is_denied_again(outcome) && !is_asked_for
}

impl Report {
    /// Leaves out what the run is still working on, so that nobody is paged for what it then repairs.
    /// `in_wave` are the outcomes of the wave under way, whose findings have not been diagnosed again yet.
    pub fn for_interim_message(mut self, in_wave: &[Settled]) -> Self {
        self.settle(in_wave);
        let will_pass = |outcome: &Outcome| {
            outcome.was_passed_over()
                || outcome.class().is_some_and(FailureClass::passes_by_itself)
                || *outcome == Outcome::Cancelled
        };
        let ended: BTreeSet<_> =
            in_wave.iter().filter(|it| !will_pass(&it.outcome)).map(|it| &it.finding.key).collect();
        let is_in_hand = |finding: &Finding| {
            let passes = |hold: &Hold| hold.is_quiet() || hold.due_time().is_some();
            finding.action.is_some()
                && finding.holds.iter().all(passes)
                && finding.next_opening().is_none()
                && !ended.contains(&finding.key)
        };
        let in_hand = Vec::from_iter(self.open.iter().filter(|it| is_in_hand(it)).map(|it| it.key.clone()));
        let instances: BTreeSet<_> = in_hand.iter().map(|key| (&key.owner, &key.place)).collect();
        let accounts: BTreeSet<_> = in_hand.iter().filter_map(|key| key.account()).collect();
        let sets: BTreeSet<_> = in_hand.iter().map(|key| &key.owner).collect();

        self.settled.retain(|Settled { finding, outcome, .. }| {
            outcome.succeeded() || !instances.contains(&(&finding.key.owner, &finding.key.place))
        });
        self.open.retain(|finding| {
            let key = &finding.key;
            let follows_a_repair = finding.waits_for_a_repair()
                && (sets.contains(&key.owner) || key.account().is_some_and(|id| accounts.contains(id)));
            finding.notification().is_some()
                && !is_in_hand(finding)
                && !follows_a_repair
                && !finding.unread().is_some_and(ReadError::is_transient)
        });
        self
    }
}
