//! Whether the member repair role can do what `on_removal: keep-data` needs.

use anyhow::Result;
use futures::{StreamExt, stream};
use stackmend_core::{
    model::{AccountRegion, AccountState, OnRemoval, PolicyHolder},
    policy::Policy,
    text::{count, list},
};
use stackmend_engine::Engine;

use super::{Status, Verdict, member_checks::ACCOUNTS_AT_ONCE, verdict};
use crate::view::names::Names;

/// The statement that the member template's `DeleteStacks` adds.
const DELETES_STACKS: &str = "DeleteMemberStacks";

/// None where no set has it. Only the first `most` accounts that those sets reach are read.
pub async fn check(engine: &Engine, policy: &Policy, most: usize) -> Result<Option<Verdict>> {
    let mut sets = Vec::new();
    for rules in policy.stack_sets.values().filter(|it| it.on_removal == Some(OnRemoval::KeepData)) {
        sets.extend(engine.aws.set(&rules.set).await?.map(|set| (rules, set)));
    }
    if sets.is_empty() {
        return Ok(None);
    }
    let (known, mut places) = (Names::from(engine.aws.account_listing().await?), Vec::new());
    for account in known.accounts.values().filter(|it| it.state == AccountState::Active) {
        let reached = sets.iter().filter_map(|(rules, set)| {
            let region = rules.declared_regions(&account.id, &account.ancestry).pop_first();
            let region = region.or(set.targeted_regions(&account.ancestry).next().cloned())?;
            let is_reached = !set.service_managed || account.id != policy.management_account;
            is_reached.then_some((set.auto_deployment && set.retains_stacks, region))
        });
        places.extend(
            reached
                .max()
                .map(|(deletes, region)| (AccountRegion { account: account.id.clone(), region }, deletes)),
        );
    }
    places.truncate(most);
    let holder = &PolicyHolder::Role { name: engine.settings.member_role("repair"), policy: "repair".into() };
    let reads = stream::iter(&places).map(|(place, _)| engine.aws.policy(place, holder));
    let documents: Vec<_> = reads.buffered(ACCOUNTS_AT_ONCE).collect().await;

    let (mut roleless, mut cannot_delete, mut unread) = (Vec::new(), Vec::new(), Vec::new());
    for ((place, deletes), document) in places.iter().zip(documents) {
        let account = known.describe(&place.account);
        match document {
            Ok(Some(document)) if *deletes && !document.contains(DELETES_STACKS) => {
                cannot_delete.push(account)
            }
            Ok(Some(_)) => {}
            Ok(None) => roleless.push(account),
            Err(_) => unread.push(account),
        }
    }
    let problems = [
        (
            roleless,
            "needs the member repair role, which is missing",
            "Set the hub's MemberRepairRole to true.",
        ),
        (
            cannot_delete,
            "must delete the stacks that auto-deployment leaves, which the repair role may not",
            "Set the hub's MemberDeleteStacks to true.",
        ),
    ];
    let problems = problems.iter().filter(|(accounts, ..)| !accounts.is_empty());
    let problems = Vec::from_iter(problems.map(|(accounts, lack, remedy)| {
        format!("`on_removal: keep-data` {lack} in {}. {remedy}", list(accounts))
    }));
    if problems.is_empty() && !unread.is_empty() {
        return Ok(Some((
            Status::Skipped,
            format!("The repair role could not be read in {}; see member-roles.", list(unread)),
        )));
    }
    let ok = format!("The repair role has the rights to keep data in {}.", count(places.len(), "account"));
    Ok(Some(verdict(problems.is_empty(), ok, problems.join(" "))))
}

/// For `policy check`. The hub gives all accounts the same rights, so a few stand for the rest.
pub async fn lacking_rights(engine: &Engine, policy: &Policy) -> Result<Option<String>> {
    Ok(check(engine, policy, 3).await?.filter(|(status, _)| *status == Status::Failed).map(|(_, text)| text))
}
