//! A policy as written: well formed, but with OUs and sets still named rather than pinned.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use jiff::Timestamp;

use super::{
    Limits, Preferences, WeeklyTimes,
    problem::{Position, Problem},
    yaml::MAX_EXPANDED_BYTES,
};
use crate::model::{
    AccountId, Allowance, Kind, Mode, NamePattern, OnRemoval, Owner, Region, SetName, TeamName,
};

/// What [`read`](super::read) returns. [`Draft::pin`] makes a policy of it.
#[derive(Debug, Clone)]
pub struct Draft {
    pub(super) protected: PlacesDraft,
    pub(super) ignore: Vec<IgnoreDraft>,
    pub(super) windows: Vec<(SelectorDraft, WeeklyTimes)>,
    pub(super) freezes: Vec<FreezeDraft>,
    pub(super) teams: Vec<(TeamName, SelectorDraft)>,
    pub(super) limits: Limits,
    pub(super) defaults: SetDraft,
    pub(super) stack_sets: Vec<(At<String>, SetDraft)>,
    pub(super) set_patterns: Vec<(At<NamePattern>, SetDraft)>,
    pub(super) stacks: Vec<StackDraft>,
    /// What the sets take from `defaults` and from patterns, in all.
    pub(super) copied_bytes: usize,
}

impl Draft {
    /// Every set that `pin` will look for, once each: those under `stack_sets` and `depends_on`, and in selectors.
    pub fn set_names(&self) -> impl Iterator<Item = &str> {
        self.set_references().map(|reference| name_of(&reference.value)).collect::<BTreeSet<_>>().into_iter()
    }

    pub(super) fn set_references(&self) -> impl Iterator<Item = &At<String>> {
        (self.stack_sets.iter().map(|(name, _)| name))
            .chain(self.bodies().flat_map(|body| body.depends_on.iter().flatten()))
            .chain(self.selectors().flat_map(|(_, selector)| &selector.stack_sets))
    }

    /// Each with its top-level key, or its team's name.
    pub(super) fn selectors(&self) -> impl Iterator<Item = (&str, &SelectorDraft)> {
        (self.ignore.iter().map(|entry| ("ignore", &entry.selector)))
            .chain(self.windows.iter().map(|(selector, _)| ("windows", selector)))
            .chain(self.freezes.iter().map(|freeze| ("freezes", &freeze.selector)))
            .chain(self.teams.iter().map(|(name, selector)| (name.as_str(), selector)))
    }

    fn bodies(&self) -> impl Iterator<Item = &SetDraft> {
        let of_patterns = self.set_patterns.iter().map(|(_, body)| body);
        self.stack_sets.iter().map(|(_, body)| body).chain(of_patterns).chain([&self.defaults])
    }

    /// Whether the file says anywhere what becomes of this set's stacks.
    pub fn states_on_removal(&self, set: &Owner) -> bool {
        let own = self
            .stack_sets
            .iter()
            .filter(|(name, _)| set.name() == name.value || set.is_set_with_id(&name.value));
        own.map(|(_, body)| body)
            .chain([&self.defaults])
            .any(|body| body.on_removal.is_some() || body.on_removal_in_terraform.is_some())
    }

    /// Counts one more set's copies of `defaults` and of its pattern's body, with which a small file could
    /// fill the memory.
    pub(super) fn count_copies(&mut self, pattern: Option<&SetDraft>) -> Result<(), Problem> {
        let copies = || [&self.defaults].into_iter().chain(pattern).filter_map(|body| body.weight.as_ref());
        self.copied_bytes += copies().map(|weight| weight.value).sum::<usize>();
        match copies().max_by_key(|weight| weight.value) {
            Some(largest) if self.copied_bytes > MAX_EXPANDED_BYTES => Err(largest.at.problem(format!(
                "copied to each of their sets, `defaults` and the patterns under `stack_sets` pass the limit of \
                 {} MiB. Shorten this, for instance with OUs in place of accounts.",
                MAX_EXPANDED_BYTES >> 20
            ))),
            _ => Ok(()),
        }
    }

    /// Terraform's targets replace the file's, and its exclusions add to the file's. With no targets the
    /// set's scope is only reported, unless the set itself says `targets: none`.
    pub(super) fn take_from_terraform(
        &mut self,
        name: At<String>,
        entry: TerraformDraft,
    ) -> Result<(), Problem> {
        let TerraformDraft { mut targets, region_order, exclude, on_removal, parameters } = entry;
        let same = |listed: &str| listed == name.value || name_of(listed) == name.value;
        let listed = self.stack_sets.iter().position(|(listed, _)| same(&listed.value));
        let index = listed.unwrap_or(self.stack_sets.len());
        if listed.is_none() {
            let id = name_of(&name.value).parse::<SetName>().map(|name| name.as_any_id());
            let of_pattern = id.ok().and_then(|id| self.pattern_for(&id)).map(|(_, body)| body.clone());
            self.count_copies(of_pattern.as_ref())?;
            self.stack_sets.push((name.clone(), of_pattern.unwrap_or_default()));
        }
        let body = &mut self.stack_sets[index].1;
        if let Some(At { value: TargetsDraft::Declared { regions, .. }, .. }) = &mut targets {
            // Terraform keeps regions in no order, so where it states none the file's still holds.
            let in_file = match body.targets.as_ref().or(self.defaults.targets.as_ref()) {
                Some(At { value: TargetsDraft::Declared { regions, .. }, .. }) => &regions[..],
                _ => &[],
            };
            let order: Vec<_> = region_order.iter().chain(in_file).collect();
            regions.sort_by_key(|region| {
                (order.iter().position(|listed| *listed == region).unwrap_or(usize::MAX), region.clone())
            });
        }
        body.on_removal_in_terraform = on_removal;
        body.parameters_in_terraform = parameters;
        let tear_down = body.targets.take().filter(|own| matches!(own.value, TargetsDraft::TearDown));
        body.targets = targets.or(tear_down).or(Some(At { at: name.at, value: TargetsDraft::Unstated }));
        let all = body.exclude.get_or_insert_with(|| self.defaults.exclude.clone().unwrap_or_default());
        all.accounts.extend(exclude.accounts);
        all.ous.extend(exclude.ous);
        Ok(())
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

/// Keeps the first of each.
pub(super) fn without_repeats<T: Ord + Clone>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = BTreeSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}

#[derive(Debug, Clone, Default)]
pub(super) struct PlacesDraft {
    pub accounts: Vec<At<AccountId>>,
    pub ous: Vec<At<String>>,
}

impl PlacesDraft {
    pub fn is_empty(&self) -> bool {
        self.accounts.is_empty() && self.ous.is_empty()
    }
}

#[derive(Debug, Clone)]
pub(super) struct SelectorDraft {
    pub has_filter: bool,
    pub stack_sets: Vec<At<String>>,
    pub stacks: BTreeSet<NamePattern>,
    pub places: PlacesDraft,
    pub regions: BTreeSet<Region>,
    pub kinds: BTreeSet<Kind>,
}

#[derive(Debug, Clone)]
pub(super) struct FreezeDraft {
    pub selector: SelectorDraft,
    pub during: Range<Timestamp>,
    pub reason: Option<String>,
}

#[derive(Debug, Clone)]
pub(super) struct IgnoreDraft {
    pub at: Position,
    pub selector: SelectorDraft,
    pub resources: Vec<At<String>>,
    pub properties: Vec<At<String>>,
    pub reason: Option<String>,
    pub until: Option<Timestamp>,
}

#[derive(Debug, Clone)]
pub(super) struct StackDraft {
    pub names: Vec<At<NamePattern>>,
    pub places: PlacesDraft,
    pub regions: BTreeSet<Region>,
    pub exclude: PlacesDraft,
    pub mode: Mode,
    pub allow: BTreeSet<Allowance>,
}

/// The keys of one set, or of `defaults`. None is a key that was left out.
#[derive(Debug, Clone, Default)]
pub(super) struct SetDraft {
    /// Its size in bytes with every alias written out.
    pub weight: Option<At<usize>>,
    pub mode: Option<At<Mode>>,
    /// By OU.
    pub modes: Option<Vec<(At<String>, Mode)>>,
    pub targets: Option<At<TargetsDraft>>,
    pub exclude: Option<PlacesDraft>,
    pub on_removal: Option<At<OnRemoval>>,
    /// Counts only where neither the set nor `defaults` states one.
    pub on_removal_in_terraform: Option<OnRemoval>,
    pub parameters: Option<Vec<OverrideDraft>>,
    /// They go before `parameters`, so that those win.
    pub parameters_in_terraform: Vec<OverrideDraft>,
    pub required_tags: Option<BTreeMap<String, String>>,
    pub allow: Option<BTreeSet<Allowance>>,
    pub disposable: Option<Vec<At<String>>>,
    pub depends_on: Option<Vec<At<String>>>,
    pub operation: Option<Preferences>,
}

/// One set's entry under `terraform`.
pub(super) struct TerraformDraft {
    pub targets: Option<At<TargetsDraft>>,
    pub region_order: Vec<Region>,
    pub exclude: PlacesDraft,
    pub on_removal: Option<OnRemoval>,
    pub parameters: Vec<OverrideDraft>,
}

#[derive(Debug, Clone)]
pub(super) enum TargetsDraft {
    /// No file can say this outright. Unlike a key that is left out, it does not inherit from `defaults`.
    Unstated,
    Live,
    TearDown,
    Declared {
        places: PlacesDraft,
        /// In the order of the file, once each.
        regions: Vec<Region>,
        /// The entries of a list, whose sum the other two are. Empty if there was only one.
        groups: Vec<(PlacesDraft, Vec<Region>)>,
    },
}

#[derive(Debug, Clone)]
pub(super) struct OverrideDraft {
    pub places: PlacesDraft,
    pub regions: BTreeSet<Region>,
    pub values: Vec<(At<String>, String)>,
}
