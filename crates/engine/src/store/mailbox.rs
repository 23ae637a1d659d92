//! Where intake leaves scopes for a run to claim. Events that arrive meanwhile merge into the same item.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use stackmend_core::{
    guards::PendingMoves,
    model::{AccountId, AccountRegion, Owner, RunId, StackId, TriggerId},
};
use strum::IntoEnumIterator;

use super::Record;
use crate::{UnreadableItem, table::Key};

/// Kinds of event wait for different things, so each has its own mailbox and none delays another.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumIter,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum EventKind {
    Move,
    NoOp,
    Deletion,
    Edit,
    Operation,
}

impl EventKind {
    pub fn of(trigger: &TriggerId) -> Option<Self> {
        Self::iter().find(|event_kind| trigger.as_str().starts_with(&format!("{event_kind}-")))
    }

    pub fn key(self) -> Key {
        Key::new("mailbox", self)
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Move => "a change in the organization",
            Self::NoOp => "an UpdateStack call that changed nothing",
            Self::Deletion => "a deletion in a member account",
            Self::Edit => "an edit in a member account",
            Self::Operation => "the end of someone's StackSet operation",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PendingScope {
    /// Each with the number of the merge that last named it.
    pub accounts: BTreeMap<AccountId, u64>,
    /// Some event named no account.
    pub all_accounts: bool,
    pub places: BTreeSet<AccountRegion>,
    pub stacks: BTreeSet<StackId>,
    pub sets: BTreeSet<Owner>,
    /// There were too many places or stacks to keep, so the run looks deep everywhere.
    pub overflowed: bool,
}

impl PendingScope {
    /// These keep the item under DynamoDB's limit.
    const MOST_ACCOUNTS: usize = 2_000;
    const MOST_PLACES: usize = 2_500;
    const MOST_STACKS: usize = 500;

    pub fn merge(&mut self, new: &Self, number: u64) {
        self.accounts.extend(new.accounts.keys().map(|account| (account.clone(), number)));
        self.places.extend(new.places.iter().cloned());
        self.stacks.extend(new.stacks.iter().cloned());
        self.sets.extend(new.sets.iter().cloned());
        self.all_accounts |= new.all_accounts || self.accounts.len() > Self::MOST_ACCOUNTS;
        self.overflowed |=
            new.overflowed || self.places.len() > Self::MOST_PLACES || self.stacks.len() > Self::MOST_STACKS;
        if self.accounts.len() > Self::MOST_ACCOUNTS {
            self.accounts.clear();
        }
        if self.overflowed {
            self.places.clear();
            self.stacks.clear();
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Mailbox {
    /// The execution that is to claim the pending scope, and when it was last known to be alive.
    pub trigger: Option<(TriggerId, Timestamp)>,
    #[serde(rename = "cues")]
    pub pending: PendingScope,
    pub merges: u64,
    /// The run that claimed last, and until when the next one waits for it.
    pub working: Option<(RunId, Timestamp)>,
    /// How many executions have stopped before they claimed, since the last event.
    #[serde(default)]
    pub restarts: u32,
}

impl Record for Mailbox {
    fn stand_in(_: &UnreadableItem, _: Timestamp) -> Option<Self> {
        Some(Self::default())
    }
}

impl Mailbox {
    /// A run that waits to claim shows a sign of life every few minutes, unless it is being retried.
    const PRESUMED_DEAD: SignedDuration = SignedDuration::from_mins(20);

    pub fn live_trigger(&self, now: Timestamp) -> Option<&(TriggerId, Timestamp)> {
        self.trigger.as_ref().filter(|(_, alive)| now.duration_since(*alive) <= Self::PRESUMED_DEAD)
    }

    pub fn pending_moves(&self, now: Timestamp) -> PendingMoves {
        PendingMoves {
            accounts: self
                .pending
                .accounts
                .keys()
                .filter(|_| self.live_trigger(now).is_some())
                .cloned()
                .collect(),
            being_judged: self.working.as_ref().is_some_and(|(_, until)| now < *until),
        }
    }
}
