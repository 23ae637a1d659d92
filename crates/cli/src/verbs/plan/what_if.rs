//! `stackmend plan --move`: diagnoses accounts as if they had been moved, and the grace period had passed.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use jiff::SignedDuration;
use serde::Serialize;
use stackmend_core::{
    diagnose::{InstanceCase, StackFate},
    events::filters::find_ou,
    facts::{Facts, ReadOptions, SetView},
    finding::{AccountRecord, Arrival, Finding, HoldCode},
    model::{Account, AccountId, AccountRegion, AccountState, Depth, Instance, Region, Scope, Tree},
    round::Round,
    template::{Effect, ResourceEffect, TypeClass},
};
use stackmend_engine::{
    Engine,
    observe::{Context, Survey, assess, fetch},
};

use super::Args;
use crate::{
    accounts, examination,
    hub::HubArgs,
    policy::in_use::{PolicyInUse, PolicyUsed},
    view::{findings::Findings, terminal::Progress},
};

/// Longer than the head start that auto-deployment is given.
const AFTER_GRACE: SignedDuration = SignedDuration::from_mins(5);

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

/// One set's side of the supposed move.
struct Supposition<'a> {
    engine: &'a Engine,
    view: SetView,
    before: &'a Account,
    after: &'a Account,
    /// The account's record now, and once the move has been seen.
    records: &'a (AccountRecord, AccountRecord),
}

pub async fn run(hub: &HubArgs, args: Args, to: String) -> Result<Move> {
    let PolicyInUse { hub, context, policy, mut notices } = PolicyInUse::load(hub, args.file).await?;
    let engine = &hub.reading_members_as(args.member_role).engine;
    let ids = accounts::resolve(engine, &args.moved).await?;
    let scope =
        Scope { accounts: Some(ids.iter().cloned().collect()), ..Scope::everything(Depth::Instances) };
    let (mut survey, names) = examination::survey(engine, &context, scope).await?;
    let ou = find_ou(&to, &names.tree).map_err(|bad| anyhow!("--to: {}", bad.problem))?;

    let (mut all, mut stacks, mut moved) = (Vec::new(), Vec::new(), Vec::new());
    let progress = Progress::new(engine, "Supposing the move");
    for id in &ids {
        let (before, label) = (examination::account(&survey, id)?, names.describe(id));
        ensure!(
            before.state == AccountState::Active,
            "account {label} is not an active member, so a move changes nothing"
        );
        let after = Account { ancestry: names.tree.ancestry(&ou), ..before.clone() };
        notices.extend(
            (before.ancestry == after.ancestry)
                .then(|| format!("The account {label} is in that OU already.")),
        );
        let supposed = suppose(engine, &context, (&survey, &names.tree), &before, &after);
        let (findings, changes) = progress.during(Box::pin(supposed)).await?;
        all.extend(findings);
        stacks.extend(changes);
        moved.push(Moved {
            account: id.clone(),
            account_name: before.name,
            from: names.ou_path(id).unwrap_or_default(),
        });
    }
    drop(progress);

    let unread: Vec<_> =
        survey.findings.iter().filter(|finding| finding.read_error.is_some()).cloned().collect();
    let complete = unread.is_empty() && survey.busy.is_empty() && all.iter().all(|f| f.unread().is_none());
    all.extend(unread);
    survey.findings = all;
    let Round { findings: all, cap, .. } = examination::decide(engine, &context, &mut survey).await?.round;
    let cap = cap.map(|cap| Cap {
        limit: cap.limit,
        accounts: cap.accounts,
        holds: all.iter().any(|finding| finding.is_held_by(HoldCode::Cap)),
    });
    Ok(Move {
        complete,
        policy,
        accounts: moved,
        to: names.tree.label(&ou),
        findings: Findings { all, names },
        stacks,
        cap,
        notices,
        api_calls: engine.aws.calls(),
        detailed_exitcode: args.detailed_exitcode,
    })
}

/// One account's move.
async fn suppose(
    engine: &Engine,
    context: &Context,
    (survey, tree): (&Survey, &Tree),
    before: &Account,
    after: &Account,
) -> Result<(Vec<Finding>, Vec<StackChange>)> {
    let id = &before.id;
    let file = engine.store.account_file(id).await?;
    let arrival = Some(Arrival { at: engine.now(), from: before.ancestry.clone() });
    let moved = AccountRecord { ancestry: Some(after.ancestry.clone()), arrival, ..file.account.clone() };
    let records = (file.account.clone(), moved);
    let grace = context.policy().map(|policy| policy.limits.grace).unwrap_or_default();

    let (mut all, mut stacks) = (Vec::new(), Vec::new());
    for observed in &survey.observed {
        let mut view = observed.read.view(engine, context).await?;
        view.record = view.remembered(tree, false);
        view.record.live_since = view.record.live_since.map(|since| since - AFTER_GRACE);
        view.now += grace + AFTER_GRACE;
        let set = Supposition { engine, view, before, after, records: &records };
        let instances = observed.listing.instances(|instance| instance.account == *id)?;
        let mut regions = set.view.wanted_regions(id, &after.ancestry).unwrap_or_default();
        regions.extend(set.view.auto_deployed_regions(after));
        regions.extend(instances.iter().map(|instance| instance.region.clone()));
        for region in regions {
            let instance = instances.iter().find(|instance| instance.region == region);
            let record = file.record(set.view.id(), &region).map_err(|unread| anyhow!("{unread}"))?;
            let place = AccountRegion { account: id.clone(), region };
            let findings = set.new_findings(&place, &instances, record).await?;
            stacks.extend(set.stack_change(&place, instance, &findings).await);
            all.extend(findings);
        }
    }
    Ok((all, stacks))
}

impl Supposition<'_> {
    async fn new_findings(
        &self,
        place: &AccountRegion,
        neighbours: &[Instance],
        record: stackmend_core::finding::InstanceRecord,
    ) -> Result<Vec<Finding>> {
        let instance = neighbours.iter().find(|instance| instance.is_at(place));
        let options = ReadOptions { depth: Depth::Instances, preflight: false, fresh: false };
        let (account, account_record) = (&Ok(self.before.clone()), &self.records.0);
        let case = InstanceCase {
            view: &self.view,
            place,
            account,
            account_record,
            instance,
            neighbours,
            record: &record,
            options,
        };
        let facts = &mut Facts::default();
        // This also gives the coverage that a run before the move would record.
        let today = assess(self.engine, &case, facts).await?;

        let (account, account_record) = (&Ok(self.after.clone()), &self.records.1);
        let case = InstanceCase { account, account_record, record: &today.record, ..case };
        let thorough = InstanceCase { options: ReadOptions { preflight: true, ..options }, ..case };
        let mut findings = assess(self.engine, &thorough, facts).await?.findings;
        if findings.iter().any(|finding| finding.unread().is_some()) {
            findings = assess(self.engine, &case, facts).await?.findings;
        }
        findings.retain(|new| {
            !today.findings.iter().any(|old| old.key == new.key && old.evidence == new.evidence)
        });
        Ok(findings)
    }

    async fn stack_change(
        &self,
        place: &AccountRegion,
        instance: Option<&Instance>,
        findings: &[Finding],
    ) -> Option<StackChange> {
        let (change, auto_deployment) =
            self.view.fate_in_move([self.before, self.after], &place.region, instance, findings)?;
        let mut facts = Facts::default();
        let (resources, from_stack) = loop {
            match self.view.resources_in_move(change, place, instance, findings, &facts) {
                Ok(resources) => break resources,
                Err(probe) => fetch(self.engine, probe, &mut facts).await.ok()?,
            }
        };
        let resources_from = if from_stack { "stack" } else { "template" };
        let affected = |it: ResourceEffect| Affected {
            may_hold_data: it.class() != TypeClass::Configuration,
            logical_id: it.resource.logical_id,
            r#type: it.resource.type_name,
            effect: (change != StackFate::Detach).then_some(it.effect),
        };
        Some(StackChange {
            stack_set: self.view.id().name().into(),
            account: place.account.clone(),
            region: place.region.clone(),
            change,
            auto_deployment,
            resources_from,
            resources: resources.into_iter().map(affected).collect(),
        })
    }
}
