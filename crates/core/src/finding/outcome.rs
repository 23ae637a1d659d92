//! How a planned action ended.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{FailureClass, SideEffect};
use crate::{
    finding::Finding,
    model::{AccountId, OperationId, Resource},
    text::list,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    /// Says what the fresh read showed.
    Repaired(String),
    /// The first half of a rebuild is verified.
    Cleared,
    /// The stack's template is seen to retain what its deletion is to keep.
    Prepared,
    /// The stack's deletion has not skipped these, which were to be kept.
    #[strum(serialize = "failed")]
    Lost(Vec<Resource>),
    /// Only the history has this and the next three.
    ByAutoDeployment,
    Forgotten,
    Rejected,
    /// The finding is gone, and no repair did that.
    Ended,
    Failed {
        reason: String,
        class: FailureClass,
    },
    /// IAM refused the request, so nothing was changed. To programs it is a failure like any other.
    #[strum(serialize = "failed")]
    Denied {
        permission: String,
        reason: String,
    },
    /// AWS reported no failure, and the finding is still there.
    Ineffective,
    /// CloudFormation found that the change set changes no resource.
    Inert,
    /// The change set would have done these things too, so it was not executed.
    Declined(#[serde(deserialize_with = "super::side_effect::migrated")] Vec<SideEffect>),
    /// The operation ended before it reached the instance.
    Cancelled,
    Unverified(String),
    /// Not tried, because the change failed in the account that went first.
    Stopped(AccountId),
    /// Not tried, because the fresh plan no longer had it.
    Dropped,
    /// The run had to leave it, for this reason. A later one takes it up.
    Unfinished(String),
}

impl Outcome {
    /// `reason` is fit for a message.
    pub fn failure(reason: String) -> Self {
        Self::Failed { class: FailureClass::of(&reason), reason }
    }

    pub fn name(&self) -> &'static str {
        self.into()
    }

    pub fn class(&self) -> Option<FailureClass> {
        if let Self::Failed { class, .. } = self { Some(*class) } else { None }
    }

    pub fn denied_permission(&self) -> Option<&str> {
        if let Self::Denied { permission, .. } = self { Some(permission) } else { None }
    }

    /// Whether AWS skipped or refused an account that has left its instance's recorded OU.
    pub fn was_passed_over(&self) -> bool {
        matches!(self.class(), Some(FailureClass::LeftRecordedOu | FailureClass::OutOfReach))
    }

    /// Whether it tells of something that no request of stackmend's has done.
    pub fn is_no_attempt(&self) -> bool {
        matches!(self, Self::ByAutoDeployment | Self::Forgotten | Self::Rejected | Self::Ended)
    }

    pub fn is_unfinished(&self) -> bool {
        matches!(self, Self::Unfinished(_))
    }

    pub fn succeeded(&self) -> bool {
        matches!(self, Self::Repaired(_) | Self::Cleared)
    }

    /// Whether a repair was made and cannot be shown to have worked.
    pub fn failed(&self) -> bool {
        matches!(
            self,
            Self::Failed { .. }
                | Self::Denied { .. }
                | Self::Ineffective
                | Self::Unverified(_)
                | Self::Lost(_)
        )
    }

    /// Whether the same change must not yet go to further accounts. Half a rebuild proves nothing, so
    /// rebuilds go one account at a time.
    pub fn stops_the_rest(&self) -> bool {
        let is_excused =
            |class: FailureClass| class.concerns_the_account() || class == FailureClass::Incomplete;
        let was_tried = self.denied_permission().is_none();
        self.failed() && was_tried && !self.class().is_some_and(is_excused) || *self == Self::Cleared
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Repaired(proof) => write!(f, "was verified: {proof}"),
            Self::Cleared => write!(f, "removed the old instance, so that it can be created again"),
            Self::Prepared => write!(f, "set DeletionPolicy: Retain on what is kept"),
            Self::Lost(resources) => write!(
                f,
                "LOST what was to be kept: CloudFormation does not show {} as DELETE_SKIPPED. Recover it now if you can",
                list(resources)
            ),
            Self::ByAutoDeployment => {
                write!(f, "was done by auto-deployment, which no guard of stackmend's can stop")
            }
            Self::Rejected => write!(f, "was rejected"),
            Self::Ended => write!(f, "was not made: the finding ended without it"),
            Self::Forgotten => write!(f, "was taken out of the ledger"),
            Self::Failed { reason, .. } | Self::Denied { reason, .. } => write!(f, "failed: {reason}"),
            Self::Ineffective => write!(f, "ended without an error, but a fresh read still shows the fault"),
            Self::Inert => write!(f, "was not needed: CloudFormation says that it changes no resource"),
            Self::Declined(effects) => write!(f, "was not executed, because it also {}", list(effects)),
            Self::Cancelled => write!(f, "was cancelled before it reached the instance"),
            Self::Unverified(reason) => write!(f, "could not be verified: {reason}"),
            Self::Stopped(account) => write!(f, "was not tried, because it failed in {account}"),
            Self::Dropped => write!(f, "was not tried, because things had changed since the plan"),
            Self::Unfinished(why) => write!(f, "is left to a later run: {why}"),
        }
    }
}

/// An action that a run took up, and how it ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Settled {
    pub finding: Finding,
    pub operation: Option<OperationId>,
    pub outcome: Outcome,
    /// Verification showed further findings on the same instance.
    pub leaves_more: bool,
}

impl Settled {
    pub fn untried(finding: Finding, outcome: Outcome) -> Self {
        Self { finding, operation: None, outcome, leaves_more: false }
    }

    pub fn is_reported(&self) -> bool {
        !matches!(self.outcome, Outcome::Dropped | Outcome::Stopped(_))
    }
}
