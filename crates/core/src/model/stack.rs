//! A stack in a member account, as read from AWS.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{StackId, Values};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stack {
    pub id: StackId,
    pub status: String,
    pub parameters: Values,
    /// What its Parameter Store parameters stood for at its last deployment.
    #[serde(default, skip_serializing_if = "Values::is_empty")]
    pub resolved_values: Values,
    #[serde(default)]
    pub tags: Values,
    pub capabilities: Vec<String>,
    /// The names, by the key of their output.
    pub exports: Values,
    /// None in a listing, which does not show it.
    pub termination_protection: Option<bool>,
    /// When its deletion began if that is under way, or else its last update or its creation.
    pub changed: Timestamp,
    pub was_updated: bool,
    pub status_reason: Option<String>,
    /// The top-level stack, if this one is nested.
    pub root: Option<StackId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StackState {
    Healthy,
    InProgress,
    /// Only continuing the rollback, or deleting the stack, gets it out.
    RollbackFailed,
    /// A creation or an update failed, and StackSets can try it again.
    Retryable,
    /// Any other status, known or not.
    Broken,
}

impl Stack {
    pub fn state(&self) -> StackState {
        match self.status.as_str() {
            "CREATE_COMPLETE"
            | "UPDATE_COMPLETE"
            | "IMPORT_COMPLETE"
            | "UPDATE_ROLLBACK_COMPLETE"
            | "IMPORT_ROLLBACK_COMPLETE" => StackState::Healthy,
            "UPDATE_ROLLBACK_FAILED" => StackState::RollbackFailed,
            "CREATE_FAILED" | "UPDATE_FAILED" | "ROLLBACK_COMPLETE" => StackState::Retryable,
            // An empty stack that waits for a change set, and stays so by itself.
            "REVIEW_IN_PROGRESS" => StackState::Broken,
            status if status.ends_with("_IN_PROGRESS") => StackState::InProgress,
            _ => StackState::Broken,
        }
    }

    pub fn in_progress(&self) -> bool {
        self.state() == StackState::InProgress
    }

    /// Whether CloudFormation runs drift detection in this status.
    pub fn can_drift(&self) -> bool {
        matches!(self.state(), StackState::Healthy | StackState::RollbackFailed)
    }
}

/// Something that failed in a stack's last update, according to the stack's events.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UpdateFailure {
    /// None where the event is about the stack itself.
    pub resource: Option<Resource>,
    pub reason: String,
}

/// A resource with what CloudFormation last did to it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ResourceState {
    pub resource: Resource,
    pub status: String,
    pub reason: Option<String>,
    pub changed: Timestamp,
}

impl ResourceState {
    /// Its stack's deletion has left it in the account.
    pub fn was_skipped(&self) -> bool {
        self.status == "DELETE_SKIPPED"
    }

    pub fn has_failed(&self) -> bool {
        self.status.ends_with("_FAILED")
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Resource {
    pub logical_id: String,
    pub type_name: String,
    pub physical_id: Option<String>,
}

impl Resource {
    pub fn role_name(&self) -> Option<&str> {
        self.physical_id.as_deref().filter(|_| self.type_name == "AWS::IAM::Role")
    }

    pub fn nested_stack(&self) -> Option<StackId> {
        self.physical_id.as_deref().filter(|_| self.type_name == "AWS::CloudFormation::Stack")?.parse().ok()
    }

    /// It is named `Nested.Resource`.
    pub fn is_nested(&self) -> bool {
        self.logical_id.contains('.')
    }

    /// Whether both are the same declaration of a template, in whichever stacks.
    pub fn is_declared_like(&self, other: &Self) -> bool {
        self.logical_id == other.logical_id && self.type_name == other.type_name
    }
}

/// Leaves out the physical id, which is often built from a parameter value.
impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.logical_id, self.type_name)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeAction {
    Add,
    Modify,
    Remove,
    /// Only CloudFormation's record changes, not the resource.
    Sync,
    Other,
}

/// One line of a change set.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub resource: Resource,
    pub action: ChangeAction,
    /// Replacement is certain or possible.
    pub may_replace: bool,
    pub was_deleted: bool,
    pub was_modified: bool,
    /// The top-level properties that it sets, but not those that only follow another resource. None if AWS does not say.
    pub properties: Option<Vec<String>>,
    /// The attributes that change, such as `Properties` or `DeletionPolicy`.
    pub scope: Vec<String>,
}

#[derive(Debug)]
pub enum ChangeSet {
    Absent,
    /// Being created or executed.
    Working,
    Ready(Vec<Change>),
    /// It would change nothing.
    Empty,
    /// It could not be created, or the stack has changed under it.
    Unusable(String),
    /// Whether or not the update was rolled back.
    Executed,
}
