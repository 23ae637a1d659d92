//! The stacks that a list must cover beside those of its StackSets. Any doubt about that is an error.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result};
use futures::{StreamExt, TryStreamExt, stream};
use stackmend_core::{
    finding::account_label,
    model::{AccountId, AccountRegion, AccountState, NamePattern, Region, SetId, passes},
};
use stackmend_engine::{Engine, observe::Survey};

use super::{STACKS_AT_ONCE, stacks::OwningStack};
use crate::{examination, view::output::note};

/// Every top-level stack that one of `names` matches, whoever owns it.
pub async fn to_cover(
    engine: &Engine,
    survey: &Survey,
    management: &AccountId,
    names: &BTreeSet<NamePattern>,
    regions: &BTreeSet<Region>,
) -> Result<Vec<OwningStack>> {
    let (scope, mut places, mut left_out) = (&survey.scope, Vec::new(), Vec::new());
    for id in survey.accounts.keys().filter(|id| passes(&scope.accounts, id)) {
        let account = examination::account(survey, id)?;
        if !scope.reaches(&account.ancestry) {
            continue;
        }
        if scope.accounts.is_none() && (account.state != AccountState::Active || id == management) {
            left_out.push(account_label(id, Some(&account.name)));
            continue;
        }
        places.extend(
            regions.iter().map(|region| AccountRegion { account: id.clone(), region: region.clone() }),
        );
    }
    let list = |place: AccountRegion| async move {
        let listing = engine.aws.stacks(&place).await;
        let listing =
            listing.with_context(|| format!("{} in {} cannot be read", place.account, place.region))?;
        let is_wanted = |name: &str| names.iter().any(|pattern| pattern.matches(name));
        let wanted =
            listing.into_iter().filter(|stack| stack.root.is_none() && is_wanted(stack.id.stack_name()));
        let mut stacks = Vec::new();
        for stack in wanted {
            let owner = SetId::of_plain_stack(stack.id.stack_name())?;
            stacks.push(OwningStack {
                place: place.clone(),
                owner,
                id: stack.id,
                may_be_out_of_reach: false,
            });
        }
        anyhow::Ok(stacks)
    };
    let stacks = stream::iter(places).map(list).buffered(STACKS_AT_ONCE).try_concat().await?;
    if scope.regions.is_none() {
        note(format!(
            "note: plain stacks are listed for {} only. A stack in another region can own global resources, such \
             as roles; name every region that has stacks with --in-region.",
            Vec::from_iter(regions.iter().map(Region::as_str)).join(", ")
        ));
    }
    if !left_out.is_empty() {
        note(format!(
            "note: keep the janitor out of these accounts. Their plain stacks are not listed, since they are the \
             management account or are not active: {}",
            left_out.join(", ")
        ));
    }
    Ok(stacks)
}
