//! Who did what, according to events. Clues name people in messages. They never justify a repair.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::ids::{AccountId, StackId};

pub const KEPT_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Of those that concern a StackSet, and as many again of those that may not.
const MOST_KEPT: usize = 25;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Account(AccountId),
    /// By name, which is all that CloudTrail gives.
    Set(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clue {
    pub at: Timestamp,
    pub actor: Option<String>,
    pub call: String,
    pub deed: Deed,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Deed {
    ChangedMembership,
    UpdatedSet,
    /// The stack's name or id.
    DeletedStack(String),
    /// `stack` is None for a suspect: a resource that no StackSet's stack lists.
    DeletedResource {
        name: String,
        stack: Option<StackId>,
    },
}

impl Clue {
    pub fn describe(&self) -> String {
        let actor = self.actor.as_deref().unwrap_or("an unknown caller");
        format!("{actor} called {} at {:.0}", self.call, self.at)
    }

    pub fn suspect_name(&self) -> Option<&str> {
        match &self.deed {
            Deed::DeletedResource { name, stack: None } => Some(name),
            _ => None,
        }
    }
}

/// Newest first. A flood of suspects does not push out the clues that concern a StackSet.
pub fn merge(mut clues: Vec<Clue>, new: &[Clue], now: Timestamp) -> Vec<Clue> {
    for clue in new {
        if !clues.contains(clue) {
            clues.insert(0, clue.clone());
        }
    }
    clues.sort_by_key(|clue| std::cmp::Reverse(clue.at));
    let mut kept = [0, 0];
    clues.retain(|clue| {
        let count = &mut kept[usize::from(clue.suspect_name().is_some())];
        *count += 1;
        *count <= MOST_KEPT && now.duration_since(clue.at) < KEPT_FOR
    });
    clues
}
