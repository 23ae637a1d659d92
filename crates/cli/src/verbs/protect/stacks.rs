//! What StackSets and the ledger say that a list must cover. Any doubt about that is an error.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use stackmend_core::{
    events::filters::{Selected, require_a_stack_for_each},
    model::{Account, AccountId, AccountRegion, InstanceState, Owner, Scope, SetRef, StackId, passes},
};
use stackmend_engine::{observe::Survey, store::Ledger};

use super::{Owned, STACK_TYPE, account::Covered};
use crate::{
    examination,
    filters::as_option,
    view::names::{Names, OwnerFields},
};

pub struct OwningStack {
    pub place: AccountRegion,
    pub owner: Owner,
    pub id: StackId,
}

/// The stacks that are known before any member account is read.
#[derive(Default)]
pub struct KnownStacks {
    stacks: BTreeMap<AccountId, Vec<OwningStack>>,
    pub with_self_managed: BTreeSet<AccountId>,
}

impl KnownStacks {
    pub fn of(&self, account: &AccountId) -> &[OwningStack] {
        self.stacks.get(account).map_or(&[], Vec::as_slice)
    }

    /// A detached stack may have been imported into a set again.
    fn add(&mut self, stack: OwningStack) {
        let others = self.stacks.entry(stack.place.account.clone()).or_default();
        if others.iter().all(|other| other.id != stack.id) {
            others.push(stack);
        }
    }

    pub fn of_sets(survey: &Survey) -> Result<Self> {
        if let Some(read_error) = examination::first_read_error(survey) {
            bail!("{read_error}");
        }
        let mut known = Self::default();
        for observed in &survey.observed {
            let set = &observed.read.set;
            for instance in examination::instances_in_scope(survey, observed)? {
                let place = instance.place();
                let Some(id) = instance.stack else {
                    ensure!(
                        instance.state != InstanceState::Current,
                        "AWS names no stack for {} in {}, {}, although it is current. Try again later",
                        set.set.id.name(),
                        place.account,
                        place.region
                    );
                    continue;
                };
                known.with_self_managed.extend((!set.service_managed).then(|| place.account.clone()));
                known.add(OwningStack { place, owner: set.set.id.clone(), id });
            }
        }
        Ok(known)
    }

    /// The stacks that were detached, and the nested ones that were retained.
    pub fn add_released(&mut self, scope: &Scope, ledger: &Ledger) -> Result<()> {
        let detached = ledger.detached.iter().map(|it| (&it.set, &it.place, it.stack.clone()));
        let nested = ledger
            .retained
            .iter()
            .filter_map(|(_, it)| Some((&it.set, &it.place, it.resource.nested_stack()?)));
        for (_, place, id) in detached.chain(nested).filter(|(set, place, _)| selects(scope, set, place)) {
            self.add(OwningStack {
                place: place.clone(),
                owner: Owner::of_plain_stack(id.stack_name())?,
                id,
            });
        }
        Ok(())
    }
}

/// A set goes by its name, since the ledger outlives it.
fn selects(scope: &Scope, owner: &Owner, place: &AccountRegion) -> bool {
    let is_named = |sets: &BTreeSet<SetRef>| match owner.plain_stack_name() {
        Some(name) => scope.stacks.iter().flatten().any(|pattern| pattern.matches(name)),
        None => sets.iter().any(|set| set.id.name() == owner.name()),
    };
    scope.sets.as_ref().is_none_or(is_named) && passes(&scope.regions, &place.region)
}

/// One that has no physical id was never made.
pub fn retained(scope: &Scope, ledger: &Ledger, accounts: &[Covered]) -> Vec<Owned> {
    let accounts: BTreeSet<_> = accounts.iter().map(|it| &it.account).collect();
    let wanted = ledger.retained.iter().filter(|(_, it)| {
        accounts.contains(&it.place.account)
            && selects(scope, &it.set, &it.place)
            && it.resource.type_name != STACK_TYPE
    });
    let owned = wanted.filter_map(|(stack, it)| {
        Some(Owned {
            owner: OwnerFields(it.set.clone()),
            account: it.place.account.clone(),
            region: it.place.region.clone(),
            r#type: it.resource.type_name.clone(),
            physical_id: it.resource.physical_id.clone()?,
            retained_from: Some(stack.stack_name().into()),
        })
    });
    owned.collect()
}

/// The organization's accounts, and those outside it that have an instance.
pub fn accounts_in_scope(survey: &Survey) -> Result<Vec<Account>> {
    let scope = &survey.scope;
    ensure!(
        scope.accounts.is_some() || survey.tree.is_some(),
        "the organization's accounts cannot be listed. Name them with --account"
    );
    let ids = scope.accounts.clone().unwrap_or_else(|| survey.accounts.keys().cloned().collect());
    // Before the OU filter, which an account that could not be read would silently fail.
    let mut accounts = ids.iter().map(|id| examination::account(survey, id)).collect::<Result<Vec<_>>>()?;
    accounts.retain(|account| scope.reaches(&account.ancestry));
    Ok(accounts)
}

pub fn require_each_filter_to_select(scope: &Scope, names: &Names, resources: &[Owned]) -> Result<()> {
    let mut selected = Vec::new();
    for Owned { account, region, owner, .. } in resources {
        let account = names.accounts.get(account).context("the account was not read")?;
        selected.push(Selected { owner: &owner.0, account, region });
    }
    require_a_stack_for_each(scope, &names.tree, &selected).map_err(|bad| anyhow!(as_option(&bad)))
}
