//! Findings, and single properties, that the policy leaves alone.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Candidate, Policy, Selector};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ignore {
    #[serde(flatten)]
    pub selector: Selector,
    /// Logical ids. With these or `properties`, the entry is about single edits, and silences no whole finding.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub resources: BTreeSet<String>,
    /// Paths such as `Environment/Variables/DEBUG`.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub properties: BTreeSet<String>,
    pub reason: Option<String>,
    /// The first instant at which the entry no longer applies.
    pub until: Option<Timestamp>,
}

impl Ignore {
    pub fn is_about_edits(&self) -> bool {
        !(self.resources.is_empty() && self.properties.is_empty())
    }

    pub fn is_in_force(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|until| now < until)
    }

    /// `path` is as drift detection gives it, such as `/Policies/0/PolicyName`.
    fn has_edit(&self, logical_id: &str, path: &str) -> bool {
        let contains_it = |property: &String| {
            let rest = path.trim_start_matches('/').strip_prefix(property.as_str());
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        self.is_about_edits()
            && (self.resources.is_empty() || self.resources.contains(logical_id))
            && (self.properties.is_empty() || self.properties.iter().any(contains_it))
    }
}

impl Policy {
    fn ignore_entries(&self, candidate: Candidate, now: Timestamp) -> impl Iterator<Item = &Ignore> {
        self.ignore.iter().filter(move |entry| entry.is_in_force(now) && entry.selector.selects(candidate))
    }

    /// The entry that silences a whole finding.
    pub fn ignoring(&self, candidate: Candidate, now: Timestamp) -> Option<&Ignore> {
        self.ignore_entries(candidate, now).find(|entry| !entry.is_about_edits())
    }

    pub fn ignores_edit(&self, candidate: Candidate, logical_id: &str, path: &str, now: Timestamp) -> bool {
        self.ignore_entries(candidate, now).any(|entry| entry.has_edit(logical_id, path))
    }
}
