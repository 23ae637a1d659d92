//! The policy as it is stored: every OU path and set name already pinned to an id.

mod auto_deployment;
mod calendar;
mod features;
mod file;
mod ignore;
mod removed_guards;
mod selector;
mod stacks;

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

pub use self::{calendar::*, features::*, file::*, ignore::*, removed_guards::*, selector::*, stacks::*};
use crate::model::{
    AccountId, Allowance, Mode, NamePattern, OnRemoval, OuId, Owner, Region, SetRef, TeamName, Tree, Values,
    is_mask,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    pub management_account: AccountId,
    /// The OUs as they were named at the push, for messages and to notice renames.
    pub tree: Tree,
    pub protected: Places,
    pub ignore: Vec<Ignore>,
    pub limits: Limits,
    pub stack_sets: BTreeMap<Owner, SetPolicy>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stacks: Vec<StackRule>,
    /// The patterns under `stack_sets`. The sets that they matched at the push are there by id, and no other is.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub set_patterns: Vec<NamePattern>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub windows: Vec<Window>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub freezes: Vec<Freeze>,
    /// In the order of the file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub teams: Vec<Team>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub removal_accounts_per_day: u32,
    pub grace: SignedDuration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { removal_accounts_per_day: 5, grace: SignedDuration::from_mins(10) }
    }
}

/// One set's rules, with `defaults` merged in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SetPolicy {
    pub set: SetRef,
    pub mode: Mode,
    /// In place of `mode`, for the accounts under an OU.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub modes: BTreeMap<OuId, Mode>,
    pub targets: Targets,
    /// Where places have regions of their own. `targets` then has all their places and all their regions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub target_groups: Vec<TargetGroup>,
    /// The regions of `targets` as they were listed. Empty where there are none, or no order was stored.
    #[serde(default)]
    pub region_order: Vec<Region>,
    pub exclude: Places,
    /// None leaves it to the set's own `RetainStacksOnAccountRemoval`.
    pub on_removal: Option<OnRemoval>,
    pub parameters: Vec<OverrideRule>,
    pub required_tags: BTreeMap<String, String>,
    pub allow: BTreeSet<Allowance>,
    /// Resource types whose loss the set accepts. A `*` at the end stands for any text.
    #[serde(default)]
    pub disposable: BTreeSet<String>,
    pub depends_on: BTreeSet<Owner>,
    pub operation: Preferences,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Targets {
    /// The policy does not say where the set belongs, so scope findings are only reported.
    Unstated,
    /// Wherever the set itself is aimed.
    Live,
    /// `targets: none` is this with no places.
    Declared { places: Places, regions: BTreeSet<Region> },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TargetGroup {
    pub places: Places,
    pub regions: BTreeSet<Region>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OverrideRule {
    /// Empty means every account.
    pub places: Places,
    /// Empty means every region.
    pub regions: BTreeSet<Region>,
    /// Asterisks stand for a value that only Terraform knows.
    pub values: BTreeMap<String, String>,
}

/// Passed to StackSets with each operation. What is None keeps AWS's default.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preferences {
    pub max_concurrent: Option<Amount>,
    pub failure_tolerance: Option<Amount>,
    pub parallel_regions: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Amount {
    Count(u16),
    Percent(u8),
}

impl SetPolicy {
    /// How a set that the policy does not name is treated: observed, never written to.
    pub fn unmanaged(set: SetRef) -> Self {
        Self {
            set,
            mode: Mode::Report,
            modes: BTreeMap::new(),
            targets: Targets::Unstated,
            target_groups: Vec::new(),
            region_order: Vec::new(),
            exclude: Places::default(),
            on_removal: None,
            parameters: Vec::new(),
            required_tags: BTreeMap::new(),
            allow: BTreeSet::new(),
            disposable: BTreeSet::new(),
            depends_on: BTreeSet::new(),
            operation: Preferences::default(),
        }
    }

    /// That of the nearest OU which has one.
    pub fn mode_under(&self, ancestry: &[OuId]) -> Mode {
        ancestry.iter().rev().find_map(|ou| self.modes.get(ou)).copied().unwrap_or(self.mode)
    }

    /// A move out of a cautious OU must not make the removal there automatic, so the stricter mode applies.
    pub fn mode_of_instance(&self, ancestry: &[OuId], covered_under: Option<&[OuId]>) -> Mode {
        match covered_under {
            Some(covered) if ancestry.is_empty() => self.mode_under(covered),
            Some(covered) => self.mode_under(covered).min(self.mode_under(ancestry)),
            None => self.mode_under(ancestry),
        }
    }

    /// For an action on the whole set.
    pub fn strictest_mode(&self) -> Mode {
        self.modes.values().copied().fold(self.mode, Mode::min)
    }

    /// The most that is done unasked anywhere in the set.
    pub fn least_strict_mode(&self) -> Mode {
        self.modes.values().copied().fold(self.mode, Mode::max)
    }

    /// The regions that are declared for the places that `is_meant` accepts. Empty unless targets are declared.
    pub fn regions_of(&self, is_meant: impl Fn(&Places) -> bool) -> BTreeSet<Region> {
        match &self.targets {
            Targets::Declared { places, regions } if self.target_groups.is_empty() && is_meant(places) => {
                regions.clone()
            }
            _ => {
                let groups = self.target_groups.iter().filter(|group| is_meant(&group.places));
                groups.flat_map(|group| &group.regions).cloned().collect()
            }
        }
    }

    /// Empty for an account that is excluded.
    pub fn declared_regions(&self, account: &AccountId, ancestry: &[OuId]) -> BTreeSet<Region> {
        self.regions_of(|places| {
            places.selects(account, ancestry) && !self.exclude.selects(account, ancestry)
        })
    }

    /// Creating under an OU makes the region a target of that whole OU, so it must be declared for that very one.
    pub fn declares_target(&self, ou: &OuId, region: &Region) -> bool {
        self.regions_of(|places| places.ous.contains(ou)).contains(region)
    }

    pub fn is_disposable(&self, type_name: &str) -> bool {
        self.disposable.iter().any(|pattern| type_matches(pattern, type_name))
    }

    /// The overrides declared for one instance.
    pub fn overrides(&self, account: &AccountId, ancestry: &[OuId], region: &Region) -> Values {
        let mut declared = self.stated_overrides(account, ancestry, region);
        declared.retain(|_, value| !is_mask(value));
        declared
    }

    /// The keys that Terraform overrides for one instance, with values that the policy does not hold.
    pub fn hidden_overrides(
        &self,
        account: &AccountId,
        ancestry: &[OuId],
        region: &Region,
    ) -> BTreeSet<String> {
        let stated = self.stated_overrides(account, ancestry, region).into_iter();
        stated.filter(|(_, value)| is_mask(value)).map(|(key, _)| key).collect()
    }

    /// Later rules win.
    fn stated_overrides(&self, account: &AccountId, ancestry: &[OuId], region: &Region) -> Values {
        self.parameters
            .iter()
            .filter(|rule| rule.places.is_empty() || rule.places.selects(account, ancestry))
            .filter(|rule| rule.regions.is_empty() || rule.regions.contains(region))
            .flat_map(|rule| rule.values.clone())
            .collect()
    }
}

fn type_matches(pattern: &str, type_name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == type_name, |start| type_name.starts_with(start))
}

impl Policy {
    pub fn selectors(&self) -> impl Iterator<Item = &Selector> {
        (self.ignore.iter().map(|it| &it.selector))
            .chain(self.windows.iter().map(|it| &it.selector))
            .chain(self.freezes.iter().map(|it| &it.selector))
            .chain(self.teams.iter().map(|it| &it.selector))
    }

    /// The team of `former` goes before one that only takes the rest.
    pub fn team_of(&self, candidate: Candidate, former: Candidate) -> Option<&TeamName> {
        let first = |candidate| self.teams.iter().find(|team| team.selector.selects(candidate));
        first(candidate)
            .filter(|team| team.selector != Selector::default())
            .or(first(former))
            .map(|team| &team.name)
    }

    /// Whether `next` changes the protection or a mode, and with it where the set belongs or its overrides.
    pub fn changes_guards_and_intent(&self, next: &Self, set: &Owner) -> bool {
        self.stack_sets.get(set).zip(next.stack_sets.get(set)).is_some_and(|(old, new)| {
            let was_guarded = !self.protected.is_empty() || old.strictest_mode() != Mode::Auto;
            was_guarded
                && (&self.protected, old.mode, &old.modes) != (&next.protected, new.mode, &new.modes)
                && (&old.targets, &old.target_groups, &old.exclude, &old.parameters)
                    != (&new.targets, &new.target_groups, &new.exclude, &new.parameters)
        })
    }

    /// Whether `set` needs `other`, directly or through further sets. A push refuses cycles.
    pub fn depends(&self, set: &Owner, other: &Owner) -> bool {
        let mut seen = BTreeSet::new();
        let mut unvisited = vec![set];
        while let Some(next) = unvisited.pop() {
            let needs = self.stack_sets.get(next).into_iter().flat_map(|rules| &rules.depends_on);
            unvisited.extend(needs.filter(|need| seen.insert(*need)));
        }
        seen.contains(other)
    }

    /// `sets`, with those that must go before or after any of them.
    pub fn with_related(&self, sets: &BTreeSet<SetRef>) -> BTreeSet<SetRef> {
        let is_related = |other: &&SetRef| {
            sets.iter().any(|set| self.depends(&set.id, &other.id) || self.depends(&other.id, &set.id))
        };
        self.stack_sets.values().map(|rules| &rules.set).filter(is_related).chain(sets).cloned().collect()
    }
}
