//! What a change to a set would do to each of its instances, by the code that guards repairs.

mod changed_set;
mod failures;
mod predict;

use serde::Serialize;

pub use self::changed_set::{ChangedSet, Proposed, SetChange, SetChangeError};
use crate::{
    finding::Impact,
    template::{Effect, ResourceChange, TypeClass},
};

/// Holds no account, region, physical id or parameter value, so instances that fare alike have equal ones.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Prediction {
    pub basis: Basis,
    pub changes: Vec<ResourceChange>,
    /// This and the next two are sentences.
    pub fails: Vec<String>,
    pub may_fail: Vec<String>,
    /// Of the stack's tags and outputs, and of resources' deletion policies.
    pub other_changes: Vec<String>,
    /// CloudFormation will answer "No updates are to be performed".
    pub no_op: bool,
    /// The keys whose new value an override hides.
    pub masked: Vec<String>,
    /// The logical ids of what the set would change even as it is.
    pub missed_update: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    #[default]
    Stack,
    /// The member role cannot be assumed, so the set's template and the instance's overrides stand in for the stack.
    SetTemplate,
    /// The instance has no stack yet, and the update creates one.
    NoStack,
    /// StackSets passes over an account that is suspended or closed.
    InactiveAccount,
    /// With the reason.
    Unread(String),
}

/// The gravest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    LosesData,
    LosesResources,
    CannotBeJudged,
    Fails,
    Unread,
    Changes,
    Unchanged,
}

impl ResourceChange {
    pub fn is_certain_loss(&self) -> bool {
        self.effect.effect.is_loss() && self.doubt.is_none()
    }

    /// The template does not show whether those hold data.
    pub fn ends_members(&self) -> bool {
        self.effect.effect == Effect::Shrink
            && self.effect.resource.type_name == "AWS::AutoScaling::AutoScalingGroup"
    }
}

impl Prediction {
    pub fn verdict(&self) -> Verdict {
        let lost = || self.changes.iter().filter(|it| it.is_certain_loss());
        let is_of_data = |it: &ResourceChange| {
            it.effect.loses_data() && it.effect.class() != TypeClass::Opaque && !it.ends_members()
        };
        let verdicts = [
            (lost().any(is_of_data), Verdict::LosesData),
            (lost().next().is_some(), Verdict::LosesResources),
            (self.changes.iter().any(|it| it.doubt.is_some()), Verdict::CannotBeJudged),
            (!self.fails.is_empty(), Verdict::Fails),
            (matches!(self.basis, Basis::Unread(_)), Verdict::Unread),
            (
                !(self.changes.is_empty() && self.other_changes.is_empty() && self.may_fail.is_empty()),
                Verdict::Changes,
            ),
        ];
        verdicts.into_iter().find(|(applies, _)| *applies).map_or(Verdict::Unchanged, |(_, verdict)| verdict)
    }

    pub fn impact(&self) -> Impact {
        Impact { stack: None, resources: self.changes.iter().map(|it| it.effect.clone()).collect() }
    }
}
