//! Whether the member repair role reaches the plain stacks that the policy has repaired.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use futures::{StreamExt, stream};
use stackmend_core::{
    model::{AccountRegion, Mode, NamePattern, PolicyHolder},
    policy::stacks_granted_by,
    text::{count, list},
};

use super::{Status, Verdict, member_checks::ACCOUNTS_AT_ONCE, verdict};
use crate::{hub::Hub, view::names::Names};

/// None where the policy lists no plain stack.
pub async fn check(hub: &Hub) -> Result<Option<Verdict>> {
    let engine = &hub.engine;
    let latest = engine.store.latest_policy().await?.last_in_force();
    let Some(policy) = latest.map(|current| current.policy).filter(|it| !it.stacks.is_empty()) else {
        return Ok(None);
    };
    let mut to_repair = Vec::new();
    let known = Names::from(engine.aws.account_listing().await?);
    for account in known.accounts.values() {
        let rules =
            policy.stacks.iter().filter(|it| it.mode != Mode::Report && policy.lists_stacks_in(it, account));
        let names: BTreeSet<_> = rules.clone().flat_map(|rule| &rule.names).collect();
        if let Some(region) = rules.flat_map(|rule| &rule.regions).next() {
            to_repair.push((AccountRegion { account: account.id.clone(), region: region.clone() }, names));
        }
    }
    if to_repair.is_empty() {
        return Ok(Some((Status::Skipped, "The policy only reports on its plain stacks.".into())));
    }
    let holder = &PolicyHolder::Role { name: engine.settings.member_role("repair"), policy: "repair".into() };
    let reads = stream::iter(&to_repair).map(|(place, _)| engine.aws.policy(place, holder));
    let documents: Vec<_> = reads.buffered(ACCOUNTS_AT_ONCE).collect().await;

    let (mut beyond, mut unread) = (BTreeMap::<&NamePattern, Vec<_>>::new(), Vec::new());
    for ((place, names), document) in to_repair.iter().zip(documents) {
        let Ok(document) = document else {
            unread.push(known.describe(&place.account));
            continue;
        };
        let granted = stacks_granted_by(&serde_json::from_str(document.as_deref().unwrap_or("{}"))?);
        for name in names.iter().filter(|name| !granted.iter().any(|grant| grant.covers(name))) {
            beyond.entry(name).or_default().push(known.describe(&place.account));
        }
    }
    let mut problems: Vec<_> = (beyond.iter())
        .map(|(name, accounts)| format!("The repair role does not reach {name} in {}.", list(accounts)))
        .collect();
    if !problems.is_empty() {
        problems
            .push("Add those names to the hub's MemberPlainStacks, and set MemberRepairRole to true.".into());
    }
    if !unread.is_empty() {
        problems.push(format!("The role could not be read in {}; see member-roles.", list(unread)));
    }
    let ok = format!("The repair role reaches the listed stacks in {}.", count(to_repair.len(), "account"));
    Ok(Some(verdict(problems.is_empty(), ok, problems.join(" "))))
}
