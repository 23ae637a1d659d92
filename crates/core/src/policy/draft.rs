//! A policy as written: well formed, but with OUs and sets still named rather than pinned.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{Limits, Preferences, problem::Position};
use crate::{
    ids::{AccountId, Region},
    vocabulary::{Allowance, Kind, Mode, OnRemoval},
};

/// What [`read`](super::read) returns. [`Draft::pin`] makes a policy of it.
#[derive(Debug, Clone)]
pub struct Draft {
    pub(super) protected: Places,
    pub(super) ignore: Vec<IgnoreDraft>,
    pub(super) limits: Limits,
    pub(super) defaults: SetDraft,
    pub(super) stack_sets: Vec<(At<String>, SetDraft)>,
}

impl Draft {
    /// Every set that `pin` will look for, once each: those under `stack_sets`, `depends_on` and `ignore`.
    pub fn set_names(&self) -> impl Iterator<Item = &str> {
        let bodies = self.stack_sets.iter().map(|(_, body)| body).chain([&self.defaults]);
        let references = (self.stack_sets.iter().map(|(name, _)| name))
            .chain(bodies.flat_map(|body| body.depends_on.iter().flatten()))
            .chain(self.ignore.iter().flat_map(|entry| &entry.stack_sets));
        references.map(|reference| name_of(&reference.value)).collect::<BTreeSet<_>>().into_iter()
    }
}

/// A set is referred to by its name, or by its id, which is `name:uuid`.
fn name_of(reference: &str) -> &str {
    reference.split_once(':').map_or(reference, |(name, _)| name)
}

/// A value, and where the file has it.
#[derive(Debug, Clone)]
pub(super) struct At<T> {
    pub at: Position,
    pub value: T,
}

pub(super) fn values<T: Ord>(list: Vec<At<T>>) -> BTreeSet<T> {
    list.into_iter().map(|item| item.value).collect()
}

#[derive(Debug, Clone, Default)]
pub(super) struct Places {
    pub accounts: Vec<At<AccountId>>,
    pub ous: Vec<At<String>>,
}

impl Places {
    pub fn is_empty(&self) -> bool {
        self.accounts.is_empty() && self.ous.is_empty()
    }
}

#[derive(Debug, Clone)]
pub(super) struct IgnoreDraft {
    pub stack_sets: Vec<At<String>>,
    pub places: Places,
    pub kinds: BTreeSet<Kind>,
    pub reason: Option<String>,
    pub until: Option<Timestamp>,
}

/// The keys of one set, or of `defaults`. None is a key that was left out.
#[derive(Debug, Clone, Default)]
pub(super) struct SetDraft {
    pub mode: Option<At<Mode>>,
    pub targets: Option<At<TargetsDraft>>,
    pub exclude: Option<Places>,
    pub on_removal: Option<OnRemoval>,
    pub parameters: Option<Vec<OverrideDraft>>,
    pub required_tags: Option<BTreeMap<String, String>>,
    pub allow: Option<BTreeSet<Allowance>>,
    pub depends_on: Option<Vec<At<String>>>,
    pub operation: Option<Preferences>,
}

#[derive(Debug, Clone)]
pub(super) enum TargetsDraft {
    Live,
    TearDown,
    Declared { places: Places, regions: BTreeSet<Region> },
}

#[derive(Debug, Clone)]
pub(super) struct OverrideDraft {
    pub places: Places,
    pub regions: BTreeSet<Region>,
    pub values: Vec<(At<String>, String)>,
}
