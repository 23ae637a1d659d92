//! Which member stacks a list must cover. Any doubt about that is an error.

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use stackmend_core::{
    events::filters::{Selected, require_a_stack_for_each},
    model::{AccountRegion, AccountState, InstanceState, Scope, SetId, StackId, passes},
};
use stackmend_engine::observe::Survey;

use crate::{examination, filters::as_option, view::names::Names};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct OwningStack {
    pub place: AccountRegion,
    pub owner: SetId,
    pub id: StackId,
    /// Its account is closed or suspended, or has left with its service-managed instances, and was not named.
    pub may_be_out_of_reach: bool,
}

pub fn of_sets(survey: &Survey) -> Result<Vec<OwningStack>> {
    if let Some(read_error) = examination::first_read_error(survey) {
        bail!("{read_error}");
    }
    let scope = &survey.scope;
    let mut found = Vec::new();
    for observed in &survey.observed {
        let set = &observed.read.set;
        let instances = observed.listing.instances(|instance| {
            passes(&scope.accounts, &instance.account) && passes(&scope.regions, &instance.region)
        })?;
        for instance in instances {
            // Before the OU filter, which an account that could not be read would silently fail.
            let account = examination::account(survey, &instance.account)?;
            if !scope.reaches(&account.ancestry) {
                continue;
            }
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
            let may_be_out_of_reach = scope.accounts.is_none()
                && match account.state {
                    AccountState::Active => false,
                    AccountState::Inactive | AccountState::Closed => true,
                    AccountState::Left => set.service_managed,
                };
            found.push(OwningStack { place, owner: set.set.id.clone(), id, may_be_out_of_reach });
        }
    }
    Ok(found)
}

pub fn require_each_filter_to_select(scope: &Scope, names: &Names, stacks: &[OwningStack]) -> Result<()> {
    let mut selected = Vec::new();
    for OwningStack { place, owner, .. } in stacks {
        let account = names.accounts.get(&place.account).context("the account was not read")?;
        selected.push(Selected { owner, account, region: &place.region });
    }
    require_a_stack_for_each(scope, &names.tree, &selected).map_err(|bad| anyhow!(as_option(&bad)))
}
