//! Where a run looks, and how deep.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{AccountId, AccountRegion, Depth, NamePattern, OuId, Owner, Region, SetRef, StackId};

/// A filter that is None lets everything through. An instance must pass all four.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    /// None is every set, and every plain stack that the policy lists.
    pub sets: Option<BTreeSet<SetRef>>,
    /// Plain stacks that are asked for by name, listed or not. No others are then looked at.
    #[serde(default)]
    pub stacks: Option<BTreeSet<NamePattern>>,
    pub accounts: Option<BTreeSet<AccountId>>,
    pub ous: Option<BTreeSet<OuId>>,
    pub regions: Option<BTreeSet<Region>>,
    pub depth: Depth,
    /// Looked at to depth `stacks` at least.
    pub suspect_places: BTreeSet<AccountRegion>,
    /// Looked at to depth `drift`.
    pub suspect_stacks: BTreeSet<StackId>,
    /// The one account in seven whose turn it is in the rolling drift sweep.
    pub drift_day: Option<u64>,
    /// Skip the sets for which the accounts' placement changes nothing.
    pub moved_sets_only: bool,
    /// A set's stored listing may stand in while it has had no operation since.
    pub reuse_listings: bool,
    /// So may its stored definition, and the stored tree of OUs while it has every OU that matters.
    #[serde(default)]
    pub reuse_definitions: bool,
    /// A set's own faults may lie behind the event, so they are of interest although the accounts are few.
    pub from_event: bool,
    pub saw_no_op: bool,
}

pub fn passes<T: Ord>(filter: &Option<BTreeSet<T>>, value: &T) -> bool {
    filter.as_ref().is_none_or(|filter| filter.contains(value))
}

impl Scope {
    pub fn everything(depth: Depth) -> Self {
        Self {
            sets: None,
            stacks: None,
            accounts: None,
            ous: None,
            regions: None,
            depth,
            suspect_places: BTreeSet::new(),
            suspect_stacks: BTreeSet::new(),
            drift_day: None,
            moved_sets_only: false,
            reuse_listings: false,
            reuse_definitions: false,
            from_event: false,
            saw_no_op: false,
        }
    }

    /// Reads the accounts, and the sets that have had an operation since they were last read.
    pub fn what_has_changed() -> Self {
        Self { reuse_listings: true, reuse_definitions: true, ..Self::everything(Depth::Instances) }
    }

    pub fn rolling_drift(now: Timestamp) -> Self {
        let day = now.as_second().unsigned_abs() / 86_400;
        Self { drift_day: Some(day % 7), reuse_listings: true, ..Self::everything(Depth::Instances) }
    }

    /// How deep it looks in the accounts whose turn it is.
    pub fn deepest(&self) -> Depth {
        if self.drift_day.is_some() { Depth::Drift } else { self.depth }
    }

    /// Whether a set's own findings belong to it.
    pub fn spans_sets(&self) -> bool {
        self.accounts.is_none() && self.regions.is_none()
    }

    pub fn has_plain_stacks(&self) -> bool {
        let is_named = |sets: &BTreeSet<SetRef>| sets.iter().any(|set| set.id.is_plain_stack());
        self.stacks.is_some() || self.sets.as_ref().map_or(!self.moved_sets_only, is_named)
    }

    pub fn has_plain_stack(&self, id: &Owner) -> bool {
        let any = Owner::AnyPlainStack;
        let is_among = |sets: &BTreeSet<SetRef>| sets.iter().any(|set| set.id == *id || set.id == any);
        let passes = match &self.stacks {
            Some(patterns) => patterns.iter().any(|pattern| pattern.matches(id.name())),
            None => self.sets.as_ref().is_none_or(is_among),
        };
        id.is_plain_stack() && self.has_plain_stacks() && (passes || *id == any)
    }

    pub fn reaches(&self, ancestry: &[OuId]) -> bool {
        self.ous.as_ref().is_none_or(|ous| ancestry.iter().any(|ou| ous.contains(ou)))
    }

    pub fn depth_at(&self, place: &AccountRegion, stack: Option<&StackId>) -> Depth {
        let its_day = |day| place.account.as_str().bytes().map(u64::from).sum::<u64>() % 7 == day;
        if stack.is_some_and(|stack| self.suspect_stacks.contains(stack))
            || self.drift_day.is_some_and(its_day)
        {
            Depth::Drift
        } else if self.suspect_places.contains(place) {
            self.depth.max(Depth::Stacks)
        } else {
            self.depth
        }
    }
}

/// The sets that these stacks can belong to. None if some name does not tell, as an imported stack's does not.
pub fn owners(stacks: &BTreeSet<StackId>, sets: &[SetRef]) -> Option<BTreeSet<SetRef>> {
    let mut owners = BTreeSet::new();
    for stack in stacks {
        let named = |set: &&SetRef| stack.stack_name().starts_with(&format!("StackSet-{}-", set.id.name()));
        sets.iter().find(named)?;
        owners.extend(sets.iter().filter(named).cloned());
    }
    Some(owners)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stack_narrows_the_sets_only_if_its_name_tells() {
        let sets =
            ["log:1", "log-sink:2", "roles:3"].map(|id| SetRef { id: id.parse().unwrap(), delegated: false });
        let of = |names: &[&str]| {
            let stacks =
                names.iter().map(|name| format!("arn:aws:stack/{name}/1").parse().unwrap()).collect();
            owners(&stacks, &sets).map(|owners| owners.len())
        };
        assert_eq!(of(&["StackSet-roles-ab"]), Some(1));
        assert_eq!(of(&["StackSet-log-sink-ab"]), Some(2));
        assert_eq!(of(&["StackSet-roles-ab", "imported"]), None);
    }
}
