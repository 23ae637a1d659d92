//! Whose stacks a finding, a lease or a history is about.

use std::{cmp::Ordering, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{InvalidId, SetId, SetName};

/// In the table, a plain stack is spelled `name:stack`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Owner {
    Set(SetId),
    /// The stacks of this name that no StackSet owns. They are handled like the instances of a set.
    PlainStack(SetName),
    /// The plain stacks of an account and region whose stacks could not be listed.
    AnyPlainStack,
}

const STORED_SUFFIX: &str = ":stack";

impl Owner {
    pub fn of_plain_stack(name: &str) -> Result<Self, InvalidId> {
        name.parse().map(Self::PlainStack)
    }

    pub fn is_plain_stack(&self) -> bool {
        !matches!(self, Self::Set(_))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Set(id) => id.name(),
            Self::PlainStack(name) => name.as_str(),
            Self::AnyPlainStack => "*",
        }
    }

    pub fn is_set_with_id(&self, text: &str) -> bool {
        matches!(self, Self::Set(id) if id.as_str() == text)
    }

    pub fn set_name(&self) -> Option<&str> {
        (!self.is_plain_stack()).then(|| self.name())
    }

    pub fn plain_stack_name(&self) -> Option<&str> {
        self.is_plain_stack().then(|| self.name())
    }

    /// `baseline` for a set, and `stack CDKToolkit` for a plain stack.
    pub fn label(&self) -> String {
        match self {
            Self::Set(id) => id.name().into(),
            Self::PlainStack(name) => format!("stack {name}"),
            Self::AnyPlainStack => "plain stacks".into(),
        }
    }

    pub fn belongs_to_control_tower(&self) -> bool {
        ["AWSControlTower", "CustomControlTower-"].iter().any(|start| self.name().starts_with(start))
    }

    fn stored(&self) -> [&str; 2] {
        match self {
            Self::Set(id) => [id.as_str(), ""],
            Self::PlainStack(_) | Self::AnyPlainStack => [self.name(), STORED_SUFFIX],
        }
    }
}

/// By name, whatever the kind, as the table has them.
impl Ord for Owner {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Set(one), Self::Set(other)) => one.cmp(other),
            _ => self
                .stored()
                .into_iter()
                .flat_map(str::bytes)
                .cmp(other.stored().into_iter().flat_map(str::bytes)),
        }
    }
}

impl PartialOrd for Owner {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.stored().concat())
    }
}

impl FromStr for Owner {
    type Err = InvalidId;

    fn from_str(stored: &str) -> Result<Self, InvalidId> {
        match stored.strip_suffix(STORED_SUFFIX) {
            Some("*") => Ok(Self::AnyPlainStack),
            Some(name) => Self::of_plain_stack(name),
            None => stored.parse().map(Self::Set),
        }
    }
}

impl TryFrom<String> for Owner {
    type Error = InvalidId;

    fn try_from(stored: String) -> Result<Self, InvalidId> {
        stored.parse()
    }
}

impl From<Owner> for String {
    fn from(owner: Owner) -> Self {
        owner.stored().concat()
    }
}
