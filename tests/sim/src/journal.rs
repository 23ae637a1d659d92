//! What was asked of the simulation, and what came of it.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use crate::{AccountState, Definition, Pairs, Sim};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Caller {
    pub account: String,
    /// The assumed role. None for a key that the simulator did not issue.
    pub role: Option<String>,
    /// The key that signed the request or, for an assumed role, the key that assumed it.
    pub access_key: String,
    /// The session policy with which the role was assumed.
    pub session_policy: Option<Value>,
}

pub(crate) fn principal_arn(account: &str, role: Option<&str>) -> String {
    match role {
        Some(role) => format!("arn:aws:sts::{account}:assumed-role/{role}/session"),
        None => format!("arn:aws:iam::{account}:user/hub"),
    }
}

/// One request on the wire.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Call {
    pub at: Timestamp,
    pub caller: Caller,
    pub region: String,
    /// `cloudformation`, `organizations`, `sts`, `iam`, `sqs` or `sns`.
    pub service: &'static str,
    pub api: String,
    /// The request as nested JSON with the API's member names. Query values are all strings.
    pub params: Value,
    pub outcome: Outcome,
    /// Drift detection and `AssumeRole` count as reads; creating a change set is a write.
    pub write: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Ok,
    /// Refused with this error code, by the API or by an injected fault.
    Error(&'static str),
    /// Over a rate limit.
    RateLimited,
    /// Carried out, but the caller got no answer.
    Lost,
}

impl Call {
    pub fn took_effect(&self) -> bool {
        matches!(self.outcome, Outcome::Ok | Outcome::Lost)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Actor {
    /// Someone on the wire.
    Api(Caller),
    /// A scenario method.
    Outsider,
    Janitor,
    AutoDeployment,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Cause {
    pub actor: Actor,
    pub operation_id: Option<String>,
    pub change_set: Option<String>,
}

impl From<Actor> for Cause {
    fn from(actor: Actor) -> Self {
        Self { actor, operation_id: None, change_set: None }
    }
}

/// What an effect happened to, as far as it applies.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Subject {
    pub stack_set: Option<String>,
    pub account: Option<String>,
    pub region: Option<String>,
    pub stack_id: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Effect {
    pub at: Timestamp,
    pub cause: Cause,
    pub subject: Subject,
    pub change: Change,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    AccountJoined {
        parent: String,
    },
    AccountMoved {
        from: String,
        to: String,
    },
    AccountStateChanged {
        state: AccountState,
    },
    AccountLeft,
    SetUpdated {
        before: Arc<Definition>,
        after: Arc<Definition>,
    },
    TargetAdded {
        ou: String,
    },
    TargetDropped {
        ou: String,
    },
    InstanceCreated {
        ou: String,
    },
    InstanceRemoved,
    OverridesChanged {
        before: Pairs,
        after: Pairs,
    },
    StackCreated,
    StackUpdated {
        before: Arc<Definition>,
        after: Arc<Definition>,
    },
    /// The stack reached `UPDATE_ROLLBACK_FAILED`, for the first time or again.
    RollbackFailed,
    /// A continued rollback ended in `UPDATE_ROLLBACK_COMPLETE`. What it deleted has its own effects.
    RollbackCompleted {
        skipped: Vec<String>,
    },
    StackDeleted,
    StackDetached,
    ResourceCreated(ResourceRef),
    ResourceModified(ResourceRef),
    /// An update made the resource keep its data for less long. It follows the update's own effect.
    RetentionShortened(ResourceRef),
    /// A change made outside CloudFormation was undone.
    ResourceReverted(ResourceRef),
    /// A resource deleted outside CloudFormation was created again.
    ResourceRestored(ResourceRef),
    /// Names the old resource, whose destruction or retention follows as its own effect.
    ResourceReplaced(ResourceRef),
    ResourceDestroyed(ResourceRef),
    /// The delete handler of a custom resource has deleted all its objects.
    BucketEmptied(ResourceRef),
    /// The resource left its stack and still exists.
    ResourceRetained(ResourceRef),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ResourceRef {
    pub logical_id: String,
    pub resource_type: String,
    pub physical_id: String,
}

impl Sim {
    pub(crate) fn record(&mut self, cause: &Cause, subject: Subject, change: Change) {
        if !self.setting_up {
            self.journal.push(Effect { at: self.now, cause: cause.clone(), subject, change });
        }
    }
}
