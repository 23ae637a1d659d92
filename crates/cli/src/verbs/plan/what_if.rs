//! `stackmend plan --move`: diagnoses accounts as if they had been moved, and the grace period had passed.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use serde::Serialize;
use stackmend_core::{
    diagnose::StackFate,
    events::filters::find_ou,
    facts::{Facts, SetView},
    finding::{Finding, HoldCode},
    model::{Account, AccountId, AccountRegion, AccountState, Depth, Instance, Region, Scope},
    template::{Effect, ResourceEffect, TypeClass},
};
use stackmend_engine::{
    Engine,
    observe::{WhatIf, fetch},
    round::Decided,
};

use super::Args;
use crate::{
    accounts, examination,
    hub::HubArgs,
    policy::in_use::{PolicyInUse, PolicyUsed},
    view::{findings::Findings, terminal::Progress},
};

#[derive(Serialize)]
pub struct Move {
    pub(super) complete: bool,
    pub(super) policy: PolicyUsed,
    pub(super) accounts: Vec<Moved>,
    pub(super) to: String,
    /// Only those that the move would bring about.
    pub(super) findings: Findings,
    pub(super) stacks: Vec<StackChange>,
    /// None with no policy.
    pub(super) cap: Option<Cap>,
    pub(super) notices: Vec<String>,
    pub(super) api_calls: BTreeMap<&'static str, u64>,
    #[serde(skip)]
    pub(super) detailed_exitcode: bool,
}

#[derive(Serialize)]
pub(super) struct Moved {
    pub(super) account: AccountId,
    account_name: String,
    from: String,
}

/// The cap's verdict on all the moves together.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Cap {
    pub(super) limit: u32,
    pub(super) accounts: usize,
    pub(super) holds: bool,
}

#[derive(Serialize)]
pub(super) struct StackChange {
    pub(super) stack_set: String,
    pub(super) account: AccountId,
    pub(super) region: Region,
    pub(super) change: StackFate,
    /// AWS does it by itself, whatever stackmend holds.
    pub(super) auto_deployment: bool,
    /// `stack` or `template`.
    pub(super) resources_from: &'static str,
    pub(super) resources: Vec<Affected>,
}

#[derive(Serialize)]
pub(super) struct Affected {
    pub(super) logical_id: String,
    pub(super) r#type: String,
    pub(super) may_hold_data: bool,
    /// None where the stack is kept whole.
    pub(super) effect: Option<Effect>,
}

pub async fn run(hub: &HubArgs, args: Args, to: String) -> Result<Move> {
    let PolicyInUse { hub, mut context, policy, mut notices } = PolicyInUse::load(hub, args.file).await?;
    let hub = hub.reading_members_as(args.member_role);
    let engine = &hub.engine;
    let ids = accounts::resolve(engine, &args.moved).await?;
    let tree = engine.aws.tree().await?;
    let ou = find_ou(&to, &tree).map_err(|bad| anyhow!("--to: {}", bad.problem))?;
    let ancestry = tree.ancestry(&ou);
    let replaces = context.what_if.and_then(|what_if| what_if.replaces);
    context.what_if = Some(WhatIf { replaces, move_to: Some(ancestry.clone()) });
    let scope =
        Scope { accounts: Some(ids.iter().cloned().collect()), ..Scope::everything(Depth::Instances) };
    let (Decided { round, is_complete, .. }, survey, names) =
        examination::round(engine, &context, scope, |_| {}).await?;
    let mut all = round.findings;
    let is_new = |it: &Finding| {
        it.key.place.is_some() && it.depth == Depth::Instances && !survey.there_before.contains(&it.key)
    };
    all.retain(|finding| is_new(finding) || finding.read_error.is_some());

    let (mut stacks, mut moved) = (Vec::new(), Vec::new());
    let progress = Progress::new(engine, "Reading the stacks");
    for id in &ids {
        let (before, label) = (examination::account(&survey, id)?, names.describe(id));
        ensure!(
            before.state == AccountState::Active,
            "account {label} is not an active member, so a move changes nothing"
        );
        notices.extend(
            (before.ancestry == ancestry).then(|| format!("The account {label} is in that OU already.")),
        );
        let after = Account { ancestry: ancestry.clone(), ..before.clone() };
        for observed in &survey.observed {
            let view = context.view_of(observed.read.set.clone(), engine.now());
            let instances = observed.listing.instances(|instance| instance.account == *id)?;
            stacks.extend(
                progress.during(stack_changes(engine, &view, [&before, &after], &instances, &all)).await?,
            );
        }
        moved.push(Moved {
            account: id.clone(),
            account_name: before.name,
            from: names.ou_path(id).unwrap_or_default(),
        });
    }
    drop(progress);

    let holds = all.iter().any(|finding| finding.is_held_by(HoldCode::Cap));
    notices.extend(examination::notices(&survey));
    Ok(Move {
        complete: is_complete && !hub.has_unread_table(),
        policy,
        accounts: moved,
        to: names.tree.label(&ou),
        findings: Findings { all, names },
        stacks,
        cap: round.cap.map(|cap| Cap { limit: cap.limit, accounts: cap.accounts, holds }),
        notices,
        api_calls: engine.aws.calls(),
        detailed_exitcode: args.detailed_exitcode,
    })
}

/// What becomes of one set's stacks in one account, by stackmend's hand or by auto-deployment.
async fn stack_changes(
    engine: &Engine,
    view: &SetView,
    [before, after]: [&Account; 2],
    instances: &[Instance],
    findings: &[Finding],
) -> Result<Vec<StackChange>> {
    let mut regions = view.wanted_regions(&after.id, &after.ancestry).unwrap_or_default();
    regions.extend(view.auto_deployed_regions(after));
    regions.extend(instances.iter().map(|instance| instance.region.clone()));
    let mut changes = Vec::new();
    for region in regions {
        let instance = instances.iter().find(|instance| instance.region == region);
        let place = AccountRegion { account: after.id.clone(), region };
        let is_here = |it: &&Finding| it.key.owner == *view.id() && it.key.place.as_ref() == Some(&place);
        let findings = Vec::from_iter(findings.iter().filter(is_here).cloned());
        let Some((change, auto_deployment)) =
            view.fate_in_move([before, after], &place.region, instance, &findings)
        else {
            continue;
        };
        let mut facts = Facts::default();
        let (resources, from_stack) = loop {
            match view.resources_in_move(change, &place, instance, &findings, &facts) {
                Ok(resources) => break resources,
                Err(probe) => fetch(engine, probe, &mut facts).await?,
            }
        };
        let affected = |it: ResourceEffect| Affected {
            may_hold_data: it.class() != TypeClass::Configuration,
            logical_id: it.resource.logical_id,
            r#type: it.resource.type_name,
            effect: (change != StackFate::Detach).then_some(it.effect),
        };
        changes.push(StackChange {
            stack_set: view.id().name().into(),
            account: place.account,
            region: place.region,
            change,
            auto_deployment,
            resources_from: if from_stack { "stack" } else { "template" },
            resources: resources.into_iter().map(affected).collect(),
        });
    }
    Ok(changes)
}
