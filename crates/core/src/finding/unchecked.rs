//! What an examination could not check. No finding says nothing about these.

use std::fmt;

use crate::model::Resource;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unchecked {
    pub part: StackPart,
    /// Without a full stop. Never holds a parameter value.
    pub reason: String,
}

/// A resource of a nested stack has the logical id `Nested.Resource`. None has its physical id here.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum StackPart {
    Parameter(String),
    TextBeyondAscii,
    /// Of a whole set.
    Placement,
    OutputConsumers,
    TemplateAndParameters,
    AllResources,
    /// For a nested stack, all that is in it.
    Resource(Resource),
    /// It was looked at, and the answer does not cover all of it.
    SomeOf(Resource),
}

impl Unchecked {
    /// Whether the finding could still be there without being seen.
    pub fn may_hide(&self, resources: &[String]) -> bool {
        match &self.part {
            StackPart::AllResources => true,
            StackPart::Resource(Resource { logical_id, .. }) => resources.iter().any(|subject| {
                subject.strip_prefix(logical_id).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            }),
            StackPart::Parameter(_)
            | StackPart::TextBeyondAscii
            | StackPart::Placement
            | StackPart::OutputConsumers
            | StackPart::TemplateAndParameters
            | StackPart::SomeOf(_) => false,
        }
    }
}

impl fmt::Display for StackPart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Parameter(key) => write!(f, "the parameter {key}"),
            Self::TextBeyondAscii => write!(f, "characters beyond ASCII"),
            Self::Placement => write!(f, "which accounts should have an instance"),
            Self::OutputConsumers => write!(f, "some readers of the stack's outputs"),
            Self::TemplateAndParameters => write!(f, "the stack's template and parameters"),
            Self::AllResources => write!(f, "the stack's resources"),
            Self::Resource(resource) => write!(f, "{resource}"),
            Self::SomeOf(resource) => write!(f, "part of {resource}"),
        }
    }
}

impl fmt::Display for Unchecked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.part, self.reason)
    }
}
