//! An item of the table that cannot be read, and what people are told about it.

use std::fmt;

use stackmend_core::{
    model::{ErrorKind, ReadError},
    text::clip,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UnreadableItem {
    pub pk: String,
    pub sk: String,
    pub flaw: Flaw,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Flaw {
    /// With the reason, which quotes no value: an item may hold parameter values.
    Malformed(String),
    LaterFormat(String),
    /// What a policy has and this version does not know.
    NotUnderstood(String),
    Missing,
}

impl UnreadableItem {
    pub fn is_of_later_format(&self) -> bool {
        matches!(self.flaw, Flaw::LaterFormat(_) | Flaw::NotUnderstood(_))
    }

    /// Whether deleting it is one of the remedies.
    pub fn may_be_deleted(&self) -> bool {
        !self.is_of_later_format() && self.pk != "policy"
    }

    pub fn name(&self) -> String {
        clip(&format!("{} / {}", self.pk, self.sk), 300)
    }

    pub fn read_error(&self) -> ReadError {
        ReadError { call: ReadError::STORED_ITEM.into(), kind: ErrorKind::Refused, detail: self.to_string() }
    }

    /// For a paragraph of its own.
    pub fn sentences(&self) -> String {
        format!("{}.", self.to_string().replacen("the", "The", 1))
    }

    /// What stops, and what to do unless a newer stackmend wrote it.
    fn consequence_and_remedy(&self) -> (&'static str, &'static str) {
        let [partition, kind] = [&self.pk, &self.sk].map(|key| key.split('#').next().unwrap_or_default());
        match (partition, kind) {
            ("policy", "current") => (
                "No run can go on without the policy",
                "`stackmend policy show` prints the last version that can be read. Check it, then run \
                 `stackmend policy push`",
            ),
            ("policy", _) => ("That version cannot be shown", "Restore it from a backup of the table"),
            ("account", "placement") => (
                "Nothing is checked or repaired in that account",
                "Restore it from a backup of the table, or delete it, and the account counts as one that has \
                 just joined",
            ),
            ("account", "set") => (
                "That StackSet is not checked or repaired in that account",
                "Restore it from a backup of the table, or delete it, and stackmend forgets which of those \
                 instances were in scope, which of them someone else removed, and the overrides that it saved",
            ),
            ("set", _) => (
                "That StackSet is not checked or repaired",
                "Restore it from a backup of the table, or delete it, and stackmend forgets which targets and \
                 regions someone else removed from the set",
            ),
            ("lease", _) => (
                "No StackSet of that id is repaired, since the item may record a request that is under way",
                "Delete it once no operation is running on the set",
            ),
            ("cap", _) => (
                "No repair that deletes or detaches anything is made",
                "Restore it from a backup of the table, or delete it, and the day's count of removals starts \
                 again from zero",
            ),
            ("finding", _) => (
                "If it stands for a finding, that counts as open until a run has looked there again",
                "Delete it: the sweeps find every fault again",
            ),
            ("mailbox", _) => (
                "The events that waited in it are left to the next sweep",
                "Delete it, or leave it for the next event to replace",
            ),
            ("plan", _) => ("It cannot be approved", "Delete it, and make a new plan with `stackmend run`"),
            ("run", _) => ("That run cannot go on", "Delete it. The next sweep takes up the run's work"),
            ("history", _) => (
                "It is left out of `stackmend history` and `stackmend status`",
                "Restore it from a backup of the table, or delete it",
            ),
            ("ledger" | "retained", _) => (
                "It is left out of `stackmend status`, and `stackmend protect-list` gives no list",
                "Restore it from a backup of the table, or delete it, and janitors are no longer told to keep what \
                 it names",
            ),
            _ => ("The runs go on without it", "Delete it"),
        }
    }
}

impl fmt::Display for UnreadableItem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (consequence, remedy) = self.consequence_and_remedy();
        write!(f, "the item \"{}\" in stackmend's DynamoDB table ", self.name())?;
        match &self.flaw {
            Flaw::Malformed(reason) => write!(f, "cannot be read: {reason}. {consequence}. {remedy}"),
            Flaw::Missing => write!(f, "is missing. {consequence}. {remedy}"),
            Flaw::NotUnderstood(parts) => write!(
                f,
                "has {parts}, which this version does not understand. {consequence}. If a newer stackmend wrote \
                 it, leave it as it is and upgrade this one"
            ),
            Flaw::LaterFormat(format) => write!(
                f,
                "has format {format}, which this version cannot read. {consequence}. A newer stackmend wrote \
                 it, so leave it as it is and upgrade this one"
            ),
        }
    }
}

impl std::error::Error for UnreadableItem {}
