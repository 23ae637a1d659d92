//! Collects signs that a scope's filters mean something. The caller shows it the cheapest facts first, and
//! stops reading once it is satisfied.

use std::collections::BTreeSet;

use super::region_hint;
use crate::{
    events::input::BadInput,
    model::{Account, AccountId, AccountRegion, AccountState, OuId, Region, Scope, StackSet, Tree, passes},
    policy::{Policy, SetPolicy, Targets, is_extra_region},
    text::list,
};

pub struct Search<'a> {
    scope: &'a Scope,
    tree: &'a Tree,
    /// Those that pass the account and OU filters. None where there is neither.
    accounts: Option<Vec<&'a Account>>,
    /// Named, outside the organization, and not yet seen anywhere.
    unknown_accounts: BTreeSet<&'a AccountId>,
    regions_in_use: BTreeSet<Region>,
    matched: bool,
}

impl<'a> Search<'a> {
    /// `read` has the named accounts, or all where only OUs are named. One that could not be read is absent,
    /// and may match.
    pub fn new(scope: &'a Scope, tree: &'a Tree, read: &'a [Account]) -> Self {
        let named = || read.iter().filter(|account| passes(&scope.accounts, &account.id));
        let has_left = |account: &&Account| account.state == AccountState::Left;
        let some_unread = scope.accounts.as_ref().is_some_and(|ids| named().count() < ids.len());
        // That an account has nothing and needs nothing is an answer, as for one that was just made.
        let only_accounts = scope.sets.is_none() && scope.ous.is_none() && scope.regions.is_none();
        Self {
            scope,
            tree,
            accounts: (scope.accounts.is_some() || scope.ous.is_some())
                .then(|| named().filter(|account| scope.reaches(&account.ancestry)).collect()),
            unknown_accounts: named().filter(has_left).map(|account| &account.id).collect(),
            regions_in_use: BTreeSet::new(),
            matched: some_unread || only_accounts,
        }
    }

    /// The only accounts whose instances can tell anything. None is all.
    pub fn accounts_of_interest(&self) -> Option<BTreeSet<AccountId>> {
        let passing = self.accounts.as_ref()?.iter().map(|account| &account.id);
        Some(passing.chain(self.unknown_accounts.iter().copied()).cloned().collect())
    }

    pub fn see_declared(&mut self, rules: &SetPolicy) {
        let Targets::Declared { places, regions } = &rules.targets else { return };
        self.unknown_accounts.retain(|id| !places.accounts.contains(id));
        for region in regions {
            self.see_targets(&[region.clone()].into(), |account| {
                rules.declared_regions(&account.id, &account.ancestry).contains(region)
            });
        }
        places.ous.iter().for_each(|ou| self.see_target_ou(ou));
    }

    pub fn see_listed_stacks(&mut self, policy: &Policy) {
        for rule in &policy.stacks {
            self.see_targets(&rule.regions, |account| policy.lists_stacks_in(rule, account));
        }
    }

    /// `rules` are the policy's for this set. Where they declare targets, the set's own reach no account.
    pub fn see_set(&mut self, set: &StackSet, rules: Option<&SetPolicy>) {
        let is_declared = rules.is_some_and(|rules| matches!(rules.targets, Targets::Declared { .. }));
        for (ou, regions) in &set.targets {
            self.see_target_ou(ou);
            self.see_targets(regions, |account| {
                !is_declared
                    && account.ancestry.contains(ou)
                    && rules.is_none_or(|rules| !rules.exclude.selects(&account.id, &account.ancestry))
            });
        }
        self.see_targets(&set.regions, |_| false);
    }

    /// An instance, or an open finding.
    pub fn see_place(&mut self, AccountRegion { account, region }: &AccountRegion) {
        self.unknown_accounts.remove(account);
        self.see_targets(&[region.clone()].into(), |it| it.id == *account);
    }

    /// A target has findings of its own, even with no account in it.
    pub fn see_target_ou(&mut self, ou: &OuId) {
        self.matched |= self.scope.spans_sets() && self.scope.reaches(&self.tree.ancestry(ou));
    }

    fn see_targets(&mut self, regions: &BTreeSet<Region>, selects: impl Fn(&Account) -> bool) {
        self.regions_in_use.extend(regions.iter().cloned());
        self.matched = self.matched
            || regions.iter().any(|region| passes(&self.scope.regions, region))
                && self.accounts.as_ref().is_none_or(|all| all.iter().any(|account| selects(account)));
    }

    pub fn unknown_account(&self) -> Option<&'a AccountId> {
        self.unknown_accounts.first().copied()
    }

    /// A region that is newer than this release exists if it is in use.
    fn unknown_region(&self) -> Option<&Region> {
        let mut named = self.scope.regions.iter().flatten();
        named.find(|region| is_extra_region(region) && !self.regions_in_use.contains(region))
    }

    pub fn is_satisfied(&self) -> bool {
        self.matched && self.unknown_accounts.is_empty() && self.unknown_region().is_none()
    }

    /// Once everything has been seen. `members` are only for a suggestion.
    pub fn verdict(&self, members: &[Account]) -> Result<(), BadInput> {
        if let Some(id) = self.unknown_account() {
            return Err(super::unknown_account(id, members));
        }
        let in_use = match self.regions_in_use.is_empty() {
            true => String::new(),
            false => format!(" The regions in use are {}.", list(&self.regions_in_use)),
        };
        if let Some(region) = self.unknown_region() {
            let hint = region_hint(region, &self.regions_in_use);
            return Err(BadInput::new("regions", format!("there is no region {region}.{hint}{in_use}")));
        }
        if self.matched {
            return Ok(());
        }
        let Scope { regions, accounts, .. } = self.scope;
        let (key, advice) = match &self.accounts {
            Some(passing) if passing.is_empty() && accounts.is_some() => {
                ("ous", " None of those accounts is under those OUs.".into())
            }
            Some(passing) if passing.is_empty() => ("ous", " No account is there.".into()),
            _ if regions.as_ref().is_some_and(|named| named.is_disjoint(&self.regions_in_use)) => {
                ("regions", in_use)
            }
            _ if accounts.is_some() => ("accounts", String::new()),
            _ => ("ous", String::new()),
        };
        Err(BadInput::new(
            key,
            format!(
                "no instance exists or belongs {}.{advice} Correct a filter, or leave one out",
                self.describe()
            ),
        ))
    }

    /// `in 222222222222, under /Sandbox, for baseline`.
    fn describe(&self) -> String {
        let Scope { sets, accounts, ous, regions, .. } = self.scope;
        let parts = [
            accounts.as_ref().map(|ids| format!("in {}", list(ids))),
            ous.as_ref().map(|ous| format!("under {}", list(ous.iter().map(|ou| self.tree.label(ou))))),
            regions.as_ref().map(|regions| format!("in {}", list(regions))),
            sets.as_ref().map(|sets| format!("for {}", list(sets.iter().map(|set| set.id.name())))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}
