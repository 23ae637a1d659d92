//! Identifiers. Each kind is its own type, checked once where it enters the program.

use std::{fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use wildmatch::WildMatch;

use super::Owner;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct InvalidId {
    pub text: String,
    pub expected: &'static str,
}

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $expected:literal, $valid:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = InvalidId;

            fn from_str(text: &str) -> Result<Self, InvalidId> {
                let valid: fn(&str) -> bool = $valid;
                if valid(text) {
                    Ok(Self(text.into()))
                } else {
                    Err(InvalidId { text: text.to_owned(), expected: $expected })
                }
            }
        }

        impl TryFrom<String> for $name {
            type Error = InvalidId;

            fn try_from(text: String) -> Result<Self, InvalidId> {
                text.parse()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

fn is_name(text: &str, longest: usize) -> bool {
    (1..=longest).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-')
}

id!(AccountId, "an account id (12 digits)", |text| text.len() == 12
    && text.bytes().all(|b| b.is_ascii_digit()));
id!(
    /// An organizational unit, or the root.
    OuId,
    "an OU or root id (such as ou-ab12-11111111 or r-ab12)",
    |text| (text.starts_with("ou-") || text.starts_with("r-")) && is_name(text, 68)
);
id!(Region, "a region (such as eu-west-1)", |text| {
    is_name(text, 32)
        && text.split('-').count() >= 3
        && text.ends_with(|c: char| c.is_ascii_digit())
        && !text.contains(|c: char| c.is_ascii_uppercase())
});
id!(SetName, "a StackSet name (letters, digits and hyphens)", |text| is_name(text, 128));
id!(
    /// `name:uuid`. A set that is deleted and made again keeps its name and gets a new id.
    SetId,
    "a StackSet id (name:uuid)",
    |text| text.split_once(':').is_some_and(|(name, _)| is_name(name, 128))
);
id!(
    /// Matches whole names of stacks or sets, in exact letter case.
    NamePattern,
    "a name or a pattern (letters, digits, hyphens, and * for any text)",
    |text| is_name(&text.replace('*', "-"), 128)
);
id!(StackId, "a stack id", |text| !text.is_empty());
id!(
    /// Names a StackSet operation or a change set.
    OperationId,
    "an operation id",
    |text| !text.is_empty()
);
id!(RunId, "a run id", |text| is_name(text, 80));
id!(PlanId, "a plan id", |text| is_name(text, 96));
id!(TeamName, "a team name (up to 64 letters, digits, hyphens and underscores)", |text| is_name(
    &text.replace('_', "-"),
    64
));
id!(TriggerId, "a trigger id", |text| is_name(text, 80));
id!(
    /// A hash that stands for a value in comparisons.
    Digest,
    "a digest",
    |text| is_name(text, 64)
);

impl AccountId {
    /// Accepts the console's `1234-5678-9012` too.
    pub fn from_typed(text: &str) -> Result<Self, InvalidId> {
        let groups: Vec<_> = text.trim().split('-').collect();
        if groups.len() == 3 && groups.iter().all(|group| group.len() == 4) {
            groups.concat().parse()
        } else {
            text.trim().parse()
        }
    }
}

impl OuId {
    pub fn is_root(&self) -> bool {
        self.0.starts_with("r-")
    }
}

impl SetId {
    pub fn name(&self) -> &str {
        self.0.split(':').next().unwrap_or_default()
    }
}

impl SetName {
    /// For what is kept by a set's name, whichever set has had it.
    pub fn as_any_id(&self) -> Owner {
        Owner::Set(SetId(format!("{self}:").into()))
    }
}

impl StackId {
    pub fn stack_name(&self) -> &str {
        self.0.split('/').nth(1).unwrap_or(&self.0)
    }

    pub fn is_named_by_stack_sets(&self) -> bool {
        self.stack_name().starts_with("StackSet-")
    }

    pub fn account(&self) -> Option<AccountId> {
        self.0.split(':').nth(4)?.parse().ok()
    }

    pub fn region(&self) -> Option<Region> {
        self.0.split(':').nth(3)?.parse().ok()
    }
}

impl NamePattern {
    pub fn matches(&self, name: &str) -> bool {
        WildMatch::new(&self.0).matches(name)
    }

    /// Whether it matches every name that `other` does. A `*` in `other` can be matched only by a `*`.
    pub fn covers(&self, other: &Self) -> bool {
        self.matches(&other.0)
    }

    pub fn has_wildcard(&self) -> bool {
        self.0.contains('*')
    }
}

impl OperationId {
    const OURS: &str = "stackmend-";

    pub fn ours(random: u128) -> Self {
        Self(format!("{}{random:032x}", Self::OURS).into())
    }

    pub fn is_ours(&self) -> bool {
        self.0.starts_with(Self::OURS)
    }
}

impl RunId {
    /// Derived from the execution, so that a retried first step finds its own run.
    pub fn of_execution(arn: &str) -> Self {
        Self(format!("run-{}", &Digest::of(&arn).0[..16]).into())
    }
}

impl PlanId {
    /// Other `actions` get another id, so that an approval never covers more than its message showed.
    pub fn of(actions: &impl Serialize) -> Self {
        Self(format!("plan-{}", &Digest::of(actions).0[..16]).into())
    }
}

impl TriggerId {
    pub fn new(event_kind: &str, random: u64) -> Self {
        Self(format!("{event_kind}-{random:016x}").into())
    }

    /// The same each time, so that a doubled event starts one execution.
    pub fn in_place_of(&self, event_kind: &str) -> Self {
        Self(format!("{event_kind}-{}", &Digest::of(self).0[..16]).into())
    }

    pub fn to_take_over(run: &RunId) -> Self {
        Self(format!("take-over-{run}").into())
    }

    pub fn run_to_take_over(&self) -> Option<RunId> {
        self.0.strip_prefix("take-over-")?.parse().ok()
    }
}

impl Digest {
    pub fn of(value: &impl Serialize) -> Self {
        let json = serde_json::to_vec(value).expect("digested values have string keys only");
        Self(hex::encode(&Sha256::digest(json)[..12]).into())
    }

    pub fn followed_by(&self, other: &Self) -> Self {
        Self(format!("{}{}", self.0, other.0).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_account_id_is_twelve_digits_with_or_without_the_consoles_dashes() {
        assert_eq!(AccountId::from_typed("0123-4567-8910").unwrap().as_str(), "012345678910");
        for wrong in ["12345678910", "0123-45678-910", "01234567891x", ""] {
            assert!(AccountId::from_typed(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn stored_ids_are_checked_when_read() {
        assert!(serde_json::from_str::<Region>("\"us-gov-west-1\"").is_ok());
        assert!(serde_json::from_str::<Region>("\"ireland\"").is_err());
    }
}
