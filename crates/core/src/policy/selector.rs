//! The one way in which `ignore`, `windows`, `freezes`, `teams` and a pause choose findings.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::{AccountId, AccountRegion, Kind, NamePattern, OuId, Owner, Region, TeamName, Tree};

/// Accounts named outright, or by an OU above them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Places {
    pub accounts: BTreeSet<AccountId>,
    pub ous: BTreeSet<OuId>,
}

impl Places {
    pub fn is_empty(&self) -> bool {
        self.accounts.is_empty() && self.ous.is_empty()
    }

    pub fn selects(&self, account: &AccountId, ancestry: &[OuId]) -> bool {
        self.accounts.contains(account) || ancestry.iter().any(|ou| self.ous.contains(ou))
    }
}

/// Selects a finding when each filter that is not empty matches it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selector {
    pub stack_sets: BTreeSet<Owner>,
    /// Plain stacks. With `stack_sets` they make one filter.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub stacks: BTreeSet<NamePattern>,
    pub places: Places,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub regions: BTreeSet<Region>,
    pub kinds: BTreeSet<Kind>,
}

/// What a selector looks at.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub owner: &'a Owner,
    pub kind: Kind,
    /// With the OUs above the account. None for a set's own findings.
    pub place: Option<(&'a AccountRegion, &'a [OuId])>,
}

fn admits<T: Ord>(filter: &BTreeSet<T>, value: &T) -> bool {
    filter.is_empty() || filter.contains(value)
}

impl Selector {
    pub fn selects(&self, Candidate { owner, kind, place }: Candidate) -> bool {
        let is_here = |(place, ancestry): (&AccountRegion, &[OuId])| {
            admits(&self.regions, &place.region)
                && (self.places.is_empty() || self.places.selects(&place.account, ancestry))
        };
        self.selects_somewhere(owner, kind)
            && place.map_or(self.places.is_empty() && self.regions.is_empty(), is_here)
    }

    /// Whatever its accounts, OUs and regions are.
    pub fn selects_somewhere(&self, owner: &Owner, kind: Kind) -> bool {
        self.has_owner(owner) && admits(&self.kinds, &kind)
    }

    pub fn has_owner(&self, owner: &Owner) -> bool {
        self.has_every_owner()
            || self.stack_sets.contains(owner)
            || owner.plain_stack_name().is_some_and(|name| self.stacks.iter().any(|it| it.matches(name)))
    }

    pub(super) fn has_every_owner(&self) -> bool {
        self.stack_sets.is_empty() && self.stacks.is_empty()
    }

    pub fn words(&self, tree: &Tree) -> Vec<String> {
        let Self { stack_sets, stacks, places, regions, kinds } = self;
        let mut words = Vec::from_iter(stack_sets.iter().map(|set| set.name().to_owned()));
        words.extend(stacks.iter().map(|name| format!("stack {name}")));
        words.extend(kinds.iter().map(ToString::to_string));
        words.extend(places.ous.iter().map(|ou| format!("{} ({ou})", tree.label(ou))));
        words.extend(places.accounts.iter().map(ToString::to_string));
        words.extend(regions.iter().map(ToString::to_string));
        words
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Team {
    pub name: TeamName,
    #[serde(flatten)]
    pub selector: Selector,
}
