//! What the stacks of one account own. A part would pass for the whole, so a failed read fails the account.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use serde::Serialize;
use stackmend_core::model::{AccountId, AccountRegion, ErrorKind, Owner, Region, Scope, StackId, passes};
use stackmend_engine::{Engine, aws::CallError};

use super::{Owned, STACK_TYPE, stacks::OwningStack};
use crate::view::names::OwnerFields;

const REGIONS_AT_ONCE: usize = 6;
const DENIED: &str = "a service control policy denies it";
const NOT_ENABLED: &str = "it may have stacks and is not enabled";

#[derive(Serialize)]
pub struct Covered {
    pub account: AccountId,
    /// Those that were read.
    pub regions: BTreeSet<Region>,
    /// Each with the reason.
    pub unread_regions: BTreeMap<Region, &'static str>,
    /// Every stack of every enabled region was read, so the list has all global resources too.
    pub complete: bool,
}

pub async fn read(
    engine: &Engine,
    scope: &Scope,
    account: &AccountId,
    known: &[OwningStack],
) -> Result<(Covered, Vec<Owned>), CallError> {
    let (mut regions, mut complete) = (BTreeMap::new(), scope.sets.is_none());
    let of_known = known.iter().map(|stack| stack.place.region.clone());
    if scope.sets.is_some() && scope.stacks.is_none() {
        regions.extend(of_known.map(|region| (region, true)));
    } else {
        match (engine.aws.regions(account).await, &scope.regions) {
            (Ok(listed), _) => regions.extend(of_known.map(|region| (region, false)).chain(listed)),
            (Err(_), Some(named)) => {
                regions.extend(named.iter().map(|region| (region.clone(), true)));
                complete = false;
            }
            (Err(error), None) => return Err(error),
        }
    }
    complete &= regions.keys().all(|region| passes(&scope.regions, region));
    regions.retain(|region, _| passes(&scope.regions, region));

    let mut covered = Covered {
        account: account.clone(),
        regions: BTreeSet::new(),
        unread_regions: BTreeMap::new(),
        complete,
    };
    let (enabled, others): (Vec<_>, Vec<_>) = regions.into_iter().partition(|(_, is_enabled)| *is_enabled);
    covered.unread_regions.extend(others.into_iter().map(|(region, _)| (region, NOT_ENABLED)));
    let mut reads = stream::iter(enabled)
        .map(|(region, _)| async move {
            let place = AccountRegion { account: account.clone(), region };
            (Box::pin(read_region(engine, scope, &place, known)).await, place.region)
        })
        .buffered(REGIONS_AT_ONCE);
    let (mut resources, mut denial) = (Vec::new(), None);
    while let Some((read, region)) = reads.next().await {
        match read {
            Ok(owned) => {
                resources.extend(owned);
                covered.regions.insert(region);
            }
            Err(error) if is_denied_by_scp(&error) => {
                covered.unread_regions.insert(region, DENIED);
                denial = Some(error);
            }
            Err(error) => return Err(error),
        }
    }
    if let Some(denial) = denial.filter(|_| covered.regions.is_empty()) {
        return Err(denial);
    }
    covered.complete &= covered.unread_regions.is_empty();
    Ok((covered, resources))
}

fn is_denied_by_scp(error: &CallError) -> bool {
    error.kind == ErrorKind::Denied
        && error.action.starts_with("cloudformation:")
        && error.message.contains("service control policy")
}

async fn read_region(
    engine: &Engine,
    scope: &Scope,
    place: &AccountRegion,
    known: &[OwningStack],
) -> Result<Vec<Owned>, CallError> {
    let here = known.iter().filter(|stack| stack.place == *place);
    let mut stacks: Vec<_> = here.map(|stack| (false, stack.owner.clone(), stack.id.clone())).collect();
    if scope.sets.is_none() || scope.stacks.is_some() {
        for stack in engine.aws.stacks(place).await? {
            let name = stack.id.stack_name();
            let is_wanted = scope.stacks.as_ref().is_none_or(|all| all.iter().any(|it| it.matches(name)));
            if is_wanted && known.iter().all(|it| it.id != stack.id) {
                let owner = Owner::of_plain_stack(name).map_err(|error| {
                    CallError::unusable_reply("cloudformation:DescribeStacks", error.to_string())
                })?;
                stacks.push((stack.root.is_some(), owner, stack.id));
            }
        }
    }
    // Nested stacks go last. One that is left by then has outlived its parent.
    stacks.sort();
    let (mut all, mut seen) = (Vec::new(), BTreeSet::new());
    for (_, owner, id) in stacks {
        all.extend(owned(engine, place, (owner, id), &mut seen).await?);
    }
    Ok(all)
}

/// The stack itself, its resources, and those of the stacks nested in it.
async fn owned(
    engine: &Engine,
    place: &AccountRegion,
    (owner, root): (Owner, StackId),
    seen: &mut BTreeSet<StackId>,
) -> Result<Vec<Owned>, CallError> {
    let owned = |r#type, physical_id| Owned {
        owner: OwnerFields(owner.clone()),
        account: place.account.clone(),
        region: place.region.clone(),
        r#type,
        physical_id,
        retained_from: None,
    };
    let (mut all, mut unread) = (Vec::new(), vec![root]);
    while let Some(stack) = unread.pop() {
        if !seen.insert(stack.clone()) {
            continue;
        }
        let resources = match engine.aws.resources(place, &stack).await {
            Err(error) if error.says("Stack with id") && error.says("does not exist") => continue,
            read => read?,
        };
        all.push(owned(STACK_TYPE.into(), stack.stack_name().into()));
        for resource in resources {
            match resource.physical_id {
                Some(id) if resource.type_name == STACK_TYPE => unread.extend(id.parse()),
                Some(id) => all.push(owned(resource.type_name, id)),
                None => {}
            }
        }
    }
    Ok(all)
}
