//! Decides whether a run goes another round, where it looks then, and when.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use crate::{
    diagnose::next_look,
    finding::{BETWEEN_SWEEPS, Finding, FindingKey, Hold, Outcome, Settled},
    model::{Kind, Scope, SetRef},
};

/// What is due later than this is left to the next sweep, so that the run's message is not late.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_mins(15);
/// About forty minutes in all.
pub const MOST_RETRIES: u32 = 12;

/// The wait before try number `retries + 1`.
pub fn backoff(retries: u32) -> SignedDuration {
    SignedDuration::from_secs([10, 20, 30, 60, 120].get(retries as usize).copied().unwrap_or(300))
}

/// The wait before poll number `polls + 1` of a StackSet operation, which hardly ever ends in ten seconds.
/// After two minutes each wait is an eighth of the time so far, so that the next request is that late at most.
pub fn operation_backoff(polls: u32) -> SignedDuration {
    let later = || (15.0 * 1.125_f64.powf(f64::from(polls - 4))).min(300.0) as i64;
    SignedDuration::from_secs([20, 40, 30, 30].get(polls as usize).copied().unwrap_or_else(later))
}

/// A round whose jobs are done.
pub struct EndedRound<'a> {
    pub scope: &'a Scope,
    pub sets: &'a [SetRef],
    pub busy: &'a [SetRef],
    /// What the round planned.
    pub findings: &'a [Finding],
    pub settled: &'a [Settled],
    /// The findings that there may soon be, each with when the deletion was reported.
    pub slow_deletions: &'a [(FindingKey, Timestamp)],
    /// How often the run has already waited for something that has no due time.
    pub retries: u32,
    /// Nobody is waiting for the run to end.
    pub is_unattended: bool,
    pub now: Timestamp,
}

pub struct FollowUp {
    pub scope: Scope,
    pub at: Timestamp,
    pub is_retry: bool,
}

impl EndedRound<'_> {
    /// Whether the finding can lead to another round. A round need not be given the others.
    pub fn depends_on(finding: &Finding) -> bool {
        finding.action.is_some()
            || !finding.holds.is_empty()
            || finding.key.kind == Kind::OperationStuck
            || finding.unread().is_some_and(|read_error| read_error.is_transient())
    }

    pub fn follow_up(&self) -> Option<FollowUp> {
        let retry = (self.retries < MOST_RETRIES).then(|| self.now + backoff(self.retries));
        let soon = |at: &Timestamp| at.duration_since(self.now) <= LONGEST_WAIT;
        let taken_up: BTreeSet<_> = self.settled.iter().map(|settled| &settled.finding.key).collect();
        let worked = self.settled.iter().any(|settled| !settled.outcome.is_unfinished());

        let mut again: Vec<&FindingKey> = Vec::new();
        // A short window could open and close between two sweeps.
        let patience = if self.is_unattended { BETWEEN_SWEEPS } else { LONGEST_WAIT };
        let mut openings = Vec::new();
        let (mut due, mut retries, mut at_once) = (None, false, false);
        for settled in self.settled {
            if settled.leaves_more
                || settled.outcome.succeeded() && self.may_hide_more(&settled.finding)
                || !matches!(settled.outcome, Outcome::Repaired(_) | Outcome::Unfinished(_))
            {
                again.push(&settled.finding.key);
                at_once = true;
            }
        }
        for finding in
            self.findings.iter().filter(|finding| !finding.is_ignored() && !taken_up.contains(&finding.key))
        {
            let in_line = finding.is_runnable() || finding.waits_for_a_repair();
            let its_time = finding.holds.iter().filter_map(Hold::due_time).max().filter(soon);
            // One that counts instances names no accounts, and the whole sweep is too much to repeat.
            let is_transient = retry.is_some()
                && finding.key.cause.is_none()
                && finding.unread().is_some_and(|read_error| read_error.is_transient());
            let opens = finding.next_opening().filter(|_| finding.waits_only_for_the_calendar());
            let opens = opens.filter(|at| at.duration_since(self.now) <= patience);
            openings.extend(opens);
            if in_line || its_time.is_some() || is_transient || opens.is_some() {
                again.push(&finding.key);
            }
            at_once |= in_line && worked;
            retries |= is_transient;
            // The last of them, so that accounts that moved together are judged together.
            due = due.max(its_time);
        }
        let looks = self.slow_deletions.iter().filter_map(|(key, at)| Some((key, next_look(*at, self.now)?)));
        again.extend(looks.clone().map(|(key, _)| key));
        let due = due.into_iter().chain(looks.map(|(_, at)| at)).chain(openings);
        // Waiting for a stuck operation would only delay the run's message.
        let is_stuck = |set: &SetRef| {
            self.findings.iter().any(|it| it.key.owner == set.id && it.key.kind == Kind::OperationStuck)
        };
        let busy: Vec<_> = self.busy.iter().filter(|set| retry.is_some() && !is_stuck(set)).collect();
        retries |= !busy.is_empty();

        let retry = retry.filter(|_| retries);
        let at = at_once.then_some(self.now).into_iter().chain(due).chain(retry).min()?;
        let ids: BTreeSet<_> = again.iter().map(|key| &key.owner).collect();
        let sets = self
            .sets
            .iter()
            .filter(|set| ids.contains(&set.id))
            .chain(busy.iter().copied())
            .cloned()
            .chain(ids.iter().filter_map(|id| SetRef::of_plain_stack(id)))
            .collect();
        let accounts: Option<BTreeSet<_>> = again.iter().map(|key| key.account().cloned()).collect();
        // While the target was gone, the OU's other accounts looked out of scope.
        let widens = self.settled.iter().filter_map(|s| s.finding.creation()).any(|c| c.restores_target);
        let accounts =
            accounts.filter(|_| busy.is_empty() && !widens).or_else(|| self.scope.accounts.clone());
        let scope = Scope {
            sets: Some(sets),
            accounts,
            moved_sets_only: false,
            reuse_listings: false,
            // A stored definition that is out of date would have the same action dropped in every round.
            reuse_definitions: self.scope.reuse_definitions
                && self.settled.iter().all(|settled| settled.outcome.succeeded()),
            ..self.scope.clone()
        };
        Some(FollowUp { scope, at, is_retry: Some(at) == retry })
    }

    /// Whether the repair can have changed something that its own verification does not look at.
    fn may_hide_more(&self, repaired: &Finding) -> bool {
        let Some((place, action)) = repaired.key.place.as_ref().zip(repaired.action.as_ref()) else {
            return false;
        };
        action.creation().is_some_and(|creation| creation.restores_target)
            || !(action.repair().removes_instance() || repaired.is_deletion())
                && self.scope.depth_at(place, action.stack()) > repaired.depth
    }
}
