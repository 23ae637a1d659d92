//! What a request does besides the repair. Approvals hold a digest of these, so they are data and not words.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};
use strum::IntoEnumIterator;

use crate::model::{Digest, Resource};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SideEffect {
    /// The resource has no physical id here, since drift detection and a change set need not agree on it.
    OnResource(ResourceChange, Resource),
    /// Such as `DesiredCapacity of Workers`.
    RevertsIgnoredEdit(String),
    DeletesChangeSet(String),
    UpdatesUncheckedStacks,
    /// `first` lists the first few of the accounts.
    UpdatesStacksAtRisk {
        first: String,
        accounts: Digest,
    },
    /// See [`migrated`].
    #[serde(untagged)]
    Worded(String),
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumIter,
)]
#[serde(rename_all = "kebab-case")]
pub enum ResourceChange {
    #[strum(to_string = "changes")]
    Changes,
    #[strum(to_string = "may replace or remove")]
    MayDestroy,
    #[strum(to_string = "re-creates")]
    Recreates,
    #[strum(to_string = "reverts an outside edit of")]
    RevertsEdit,
    #[strum(to_string = "undoes the auto scaling of")]
    UndoesScaling,
}

impl ResourceChange {
    pub fn of(self, resource: &Resource) -> SideEffect {
        SideEffect::OnResource(self, Resource { physical_id: None, ..resource.clone() })
    }
}

impl fmt::Display for SideEffect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OnResource(change, resource) => write!(f, "{change} {resource}"),
            Self::RevertsIgnoredEdit(edit) => write!(f, "sets back {edit}, which the policy ignores"),
            Self::DeletesChangeSet(name) => write!(f, "deletes the waiting change set {name}"),
            Self::UpdatesUncheckedStacks => f.write_str("updates more stacks than can be checked beforehand"),
            Self::UpdatesStacksAtRisk { first, .. } => write!(
                f,
                "updates stacks that cannot be read, or where that could delete or replace something, in {first}"
            ),
            Self::Worded(words) => f.write_str(words),
        }
    }
}

/// Format 1 first stored side effects in words. Those on a resource are migrated, so that a stored plan can still
/// be approved. Any other equals no typed one, and is shown to an approver again.
pub(super) fn migrated<'de, D: Deserializer<'de>>(stored: D) -> Result<Vec<SideEffect>, D::Error> {
    let on_resource = |words: &str| {
        let (change, resource) =
            ResourceChange::iter().find_map(|it| Some((it, words.strip_prefix(&format!("{it} "))?)))?;
        let (logical_id, type_name) = resource.strip_suffix(')')?.split_once(" (")?;
        Some(change.of(&Resource {
            logical_id: logical_id.into(),
            type_name: type_name.into(),
            physical_id: None,
        }))
    };
    let mut effects = Vec::deserialize(stored)?;
    for effect in &mut effects {
        if let SideEffect::Worded(words) = effect
            && let Some(typed) = on_resource(words)
        {
            *effect = typed;
        }
    }
    Ok(effects)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::finding::{Hold, Outcome};

    #[test]
    fn effects_that_were_stored_in_words_open_whole_and_those_on_resources_equal_new_ones() {
        let role = Resource {
            logical_id: "Role".into(),
            type_name: "AWS::IAM::Role".into(),
            physical_id: Some("r".into()),
        };
        let mut effects = Vec::from_iter(ResourceChange::iter().map(|change| change.of(&role)));
        effects.push(SideEffect::Worded("updates stacks that cannot be read, in 222222222222".into()));
        let words = Vec::from_iter(effects.iter().map(ToString::to_string));
        assert_eq!(words[3], "reverts an outside edit of Role (AWS::IAM::Role)");
        let hold: Hold = serde_json::from_value(json!({"side-effects": words})).unwrap();
        assert_eq!(hold, Hold::SideEffects(effects.clone()));

        effects.extend([SideEffect::UpdatesUncheckedStacks, SideEffect::DeletesChangeSet("changes".into())]);
        let outcome = Outcome::Declined(effects);
        assert_eq!(serde_json::from_value::<Outcome>(json!(outcome)).unwrap(), outcome);
    }
}
