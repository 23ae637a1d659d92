//! Moves that sweeps have found and no event has announced, which shows that events have stopped arriving.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::model::{AUDIT_EVENTS_KEPT_FOR, Account, AccountId, AuditEvent, AuditedChange, OuId, Read};

/// CloudTrail can take a quarter of an hour, and the queue then delivers a message five times, twelve minutes apart.
pub const LONGEST_DELIVERY: SignedDuration = SignedDuration::from_mins(70);
/// Organizations may show a move some time after it was made.
const READ_LAG: SignedDuration = SignedDuration::from_mins(5);

/// Each account's parent OU.
pub type Parents = BTreeMap<AccountId, OuId>;

pub fn parents_of(accounts: &BTreeMap<AccountId, Read<Account>>) -> Parents {
    let parent = |account: &Account| Some((account.id.clone(), account.ancestry.last()?.clone()));
    accounts.values().flatten().filter_map(parent).collect()
}

/// The event that a move should have caused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct AwaitedEvent {
    /// The account had not moved yet.
    after: Timestamp,
    noticed: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// Or it was too long ago to tell.
    Arrived,
    MayBeOnItsWay,
    Missed,
}

impl AwaitedEvent {
    /// For the accounts that have moved since the sweep that began at `began` saw them.
    pub fn of_moves(
        (began, before): (Timestamp, &Parents),
        parents: &Parents,
        now: Timestamp,
    ) -> Vec<(AccountId, Self)> {
        let moved = parents.iter().filter(|(id, parent)| before.get(*id).is_some_and(|was| was != *parent));
        moved.map(|(id, _)| (id.clone(), Self { after: began - READ_LAG, noticed: now })).collect()
    }

    /// `audit_events` are those of the account.
    pub fn delivery(&self, audit_events: &[AuditEvent], now: Timestamp) -> Delivery {
        let is_it =
            |event: &AuditEvent| event.change == AuditedChange::ChangedMembership && event.at >= self.after;
        if audit_events.iter().any(is_it) || now.duration_since(self.after) >= AUDIT_EVENTS_KEPT_FOR {
            Delivery::Arrived
        } else if now.duration_since(self.noticed) < LONGEST_DELIVERY {
            Delivery::MayBeOnItsWay
        } else {
            Delivery::Missed
        }
    }
}
