//! Who did what, according to events. They name people in messages. They can hold a repair, and never justify one.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::model::{AccountId, OuId, Region, StackId};

pub const AUDIT_EVENTS_KEPT_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Of those that concern a StackSet, and as many again of those that may not, of moves, and of edits.
const MOST_KEPT: usize = 25;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Account(AccountId),
    /// By name, which is all that CloudTrail gives.
    Set(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AuditEvent {
    pub at: Timestamp,
    pub actor: Option<String>,
    pub call: String,
    #[serde(rename = "deed")]
    pub change: AuditedChange,
    /// Where a move began and ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ous: Vec<OuId>,
    /// When a deleted key or secret goes for good.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recoverable_until: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AuditedChange {
    ChangedMembership,
    UpdatedSet,
    /// In these regions.
    RemovedInstances(Vec<Region>),
    /// The stack's name or id.
    DeletedStack(String),
    /// `stack` is None for a suspect: a resource that no StackSet's stack lists.
    DeletedResource {
        name: String,
        stack: Option<StackId>,
    },
    EditedResource {
        name: String,
        stack: StackId,
    },
}

impl AuditEvent {
    /// Some if so many of `events` concern stacks that earlier ones may have been dropped.
    pub fn kept_since(events: &[Self]) -> Option<Timestamp> {
        events.iter().filter(|it| it.quota() == 0).nth(MOST_KEPT - 1).map(|oldest| oldest.at)
    }

    /// Events push out only those with the same number.
    fn quota(&self) -> usize {
        match self.change {
            AuditedChange::DeletedResource { stack: None, .. } => 1,
            AuditedChange::ChangedMembership => 2,
            AuditedChange::EditedResource { .. } => 3,
            _ => 0,
        }
    }

    pub fn new(at: Timestamp, actor: Option<String>, call: String, change: AuditedChange) -> Self {
        Self { at, actor, call, change, ous: Vec::new(), recoverable_until: None }
    }

    pub fn describe(&self) -> String {
        let actor = self.actor.as_deref().unwrap_or("an unknown caller");
        format!("{actor} called {} at {:.0}", self.call, self.at)
    }

    pub fn suspect_name(&self) -> Option<&str> {
        match &self.change {
            AuditedChange::DeletedResource { name, stack: None } => Some(name),
            _ => None,
        }
    }
}

/// Newest first. A flood of suspects does not push out the events that concern a StackSet.
pub fn merge_audit_events(
    mut audit_events: Vec<AuditEvent>,
    new: &[AuditEvent],
    now: Timestamp,
) -> Vec<AuditEvent> {
    for audit_event in new {
        if !audit_events.contains(audit_event) {
            audit_events.insert(0, audit_event.clone());
        }
    }
    audit_events.sort_by_key(|audit_event| std::cmp::Reverse(audit_event.at));
    let mut kept = [0; 4];
    audit_events.retain(|audit_event| {
        let count = &mut kept[audit_event.quota()];
        *count += 1;
        *count <= MOST_KEPT && now.duration_since(audit_event.at) < AUDIT_EVENTS_KEPT_FOR
    });
    audit_events
}
