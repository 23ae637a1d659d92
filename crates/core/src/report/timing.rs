//! How long news may wait for the end of its run, which would put it all in one message.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::finding::{Finding, Outcome, Settled};

/// While the run waits for a read to succeed, a set to be free or a grace period to end.
const WHILE_IDLE: SignedDuration = SignedDuration::from_secs(20);
/// Once something has been deleted, replaced or detached.
const AFTER_A_LOSS: SignedDuration = SignedDuration::from_secs(30);
/// While the run's own repairs are under way.
const WHILE_REPAIRING: SignedDuration = SignedDuration::from_mins(3);

/// Since when a run may have had something to say.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct PendingMessage {
    since: Timestamp,
    loss_since: Option<Timestamp>,
}

impl PendingMessage {
    pub fn since(since: Timestamp) -> Self {
        Self { since, loss_since: None }
    }

    /// Nobody knows how long it has waited already.
    pub fn overdue(now: Timestamp) -> Self {
        Self::since(now - WHILE_REPAIRING)
    }

    pub fn of_findings(found: &[Finding], now: Timestamp) -> Option<Self> {
        let is_to_be_told = |finding: &Finding| {
            !finding.unread().is_some_and(|error| error.is_transient()) && finding.notification().is_some()
        };
        found.iter().any(is_to_be_told).then_some(Self::since(now))
    }

    pub fn of_outcomes(settled: &[Settled], now: Timestamp) -> Option<Self> {
        let is_loss = |it: &Settled| {
            matches!(it.outcome, Outcome::Repaired(_) | Outcome::Lost(_))
                && it.finding.impact.loses_anything()
        };
        let pending = Self { since: now, loss_since: settled.iter().any(is_loss).then_some(now) };
        settled.iter().any(Settled::is_reported).then_some(pending)
    }

    pub fn merge(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        one.into_iter().chain(other).reduce(|one, other| Self {
            since: one.since.min(other.since),
            loss_since: one.loss_since.into_iter().chain(other.loss_since).min(),
        })
    }

    pub fn has_loss(self) -> bool {
        self.loss_since.is_some()
    }

    pub fn due(self) -> Timestamp {
        let routine = self.since + WHILE_REPAIRING;
        self.loss_since.map_or(routine, |at| routine.min(at + AFTER_A_LOSS))
    }

    pub fn due_while_idle(self) -> Timestamp {
        self.since + WHILE_IDLE
    }
}
