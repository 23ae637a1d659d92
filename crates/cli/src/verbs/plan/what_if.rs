//! `stackmend plan --move`: diagnoses an account as if it had been moved, and the grace period had passed.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use jiff::SignedDuration;
use serde::Serialize;
use stackmend_core::{
    diagnose::{Facts, InstanceCase, ReadOptions, SetView, StackFate},
    events::filters::find_ou,
    finding::{AccountRecord, Arrival, Finding},
    model::{Account, AccountId, AccountRegion, AccountState, Depth, Instance, Region, Scope},
    template::{Effect, ResourceEffect, TypeClass, resource_types::class_of},
    text::count,
};
use stackmend_engine::{
    Engine,
    observe::{assess, fetch},
};

use super::Args;
use crate::{
    basis::{Basis, PolicyUsed},
    examination,
    hub::HubArgs,
    view::{
        findings::{Findings, effects, holds, verdict},
        output::{Output, Page},
        terminal::Progress,
    },
};

/// Longer than the head start that auto-deployment is given.
const AFTER_GRACE: SignedDuration = SignedDuration::from_mins(5);

#[derive(Serialize)]
pub struct Move {
    complete: bool,
    policy: PolicyUsed,
    account: AccountId,
    from: String,
    to: String,
    /// Only those that the move would bring about.
    findings: Findings,
    stacks: Vec<StackChange>,
    notices: Vec<String>,
    api_calls: BTreeMap<&'static str, u64>,
    #[serde(skip)]
    detailed_exitcode: bool,
}

#[derive(Serialize)]
struct StackChange {
    stack_set: String,
    region: Region,
    change: StackFate,
    /// AWS does it by itself, whatever stackmend holds.
    auto_deployment: bool,
    /// `stack` or `template`.
    resources_from: &'static str,
    resources: Vec<Affected>,
}

#[derive(Serialize)]
struct Affected {
    logical_id: String,
    r#type: String,
    may_hold_data: bool,
    /// None where the stack is kept whole.
    effect: Option<Effect>,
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

pub async fn run(hub: &HubArgs, args: Args, (id, to): (AccountId, String)) -> Result<Move> {
    let Basis { hub, context, policy, mut notices } = Basis::load(hub, args.file).await?;
    let engine = &hub.reading_members_as(args.member_role).engine;
    let scope = Scope { accounts: Some([id.clone()].into()), ..Scope::everything(Depth::Instances) };
    let (survey, names) = examination::survey(engine, &context, scope).await?;
    let before = examination::account(&survey, &id)?;
    ensure!(
        before.state == AccountState::Active,
        "account {id} is not an active member, so a move changes nothing"
    );
    let ou = find_ou(&to, &names.tree).map_err(|bad| anyhow!("--to: {}", bad.problem))?;
    let after = Account { ancestry: names.tree.ancestry(&ou), ..before.clone() };

    let file = engine.store.account_file(&id).await?;
    let arrival = Some(Arrival { at: engine.now(), from: before.ancestry.clone() });
    let moved = AccountRecord { ancestry: Some(after.ancestry.clone()), arrival, ..file.account.clone() };
    let records = (file.account.clone(), moved);
    let grace = context.policy().map(|policy| policy.limits.grace).unwrap_or_default();

    let (mut all, mut stacks) = (Vec::new(), Vec::new());
    let progress = Progress::new(engine, "Supposing the move");
    for observed in &survey.observed {
        let mut view = observed.read.view(engine, &context).await?;
        view.record = view.remembered(&names.tree, false);
        view.record.live_since = view.record.live_since.map(|since| since - AFTER_GRACE);
        view.now += grace + AFTER_GRACE;
        let set = Supposition { engine, view, before: &before, after: &after, records: &records };
        let instances = observed.listing.instances(|instance| instance.account == id)?;
        let mut regions = set.view.wanted_regions(&id, &after.ancestry).unwrap_or_default();
        regions.extend(
            set.view
                .auto_deployed_regions(&after)
                .into_iter()
                .chain(instances.iter().map(|i| i.region.clone())),
        );
        for region in regions {
            let instance = instances.iter().find(|instance| instance.region == region);
            let (record, place) = (
                file.record(set.view.id(), &region).map_err(|unread| anyhow!("{unread}"))?,
                AccountRegion { account: id.clone(), region },
            );
            let findings = progress.during(set.new_findings(&place, &instances, record)).await?;
            stacks.extend(progress.during(set.stack_change(&place, instance, &findings)).await);
            all.extend(findings);
        }
    }
    drop(progress);

    let unread: Vec<_> =
        survey.findings.iter().filter(|finding| finding.read_error.is_some()).cloned().collect();
    let complete = unread.is_empty() && survey.busy.is_empty() && all.iter().all(|f| f.unread().is_none());
    all.extend(unread);
    if before.ancestry == after.ancestry {
        notices.push("The account is in that OU already.".into());
    }
    let all = examination::guard(engine, &context, all, &survey.elsewhere()).await?;
    Ok(Move {
        complete,
        policy,
        from: names.ou_path(&id).unwrap_or_default(),
        to: names.tree.label(&ou),
        account: id,
        findings: Findings { all, names },
        stacks,
        notices,
        api_calls: engine.aws.calls(),
        detailed_exitcode: args.detailed_exitcode,
    })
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
        let affected = |ResourceEffect { resource, effect }| Affected {
            logical_id: resource.logical_id,
            may_hold_data: class_of(&resource.type_name) != TypeClass::Configuration,
            r#type: resource.type_name,
            effect: (change != StackFate::Detach).then_some(effect),
        };
        Some(StackChange {
            stack_set: self.view.id().name().into(),
            region: place.region.clone(),
            change,
            auto_deployment,
            resources_from,
            resources: resources.into_iter().map(affected).collect(),
        })
    }
}

impl StackChange {
    fn concerns(&self, finding: &Finding) -> bool {
        finding.key.set.name() == self.stack_set
            && finding.key.place.as_ref().is_some_and(|at| at.region == self.region)
    }

    fn write(&self, page: &mut Page) {
        let fate = match self.change {
            StackFate::Create => "a stack is created",
            StackFate::Delete => "the stack is deleted",
            StackFate::Detach => "the stack is kept, outside the set",
        };
        page.heading(format!("{} in {}: {fate}", self.stack_set, self.region));
        for Affected { logical_id, r#type, may_hold_data, effect } in &self.resources {
            match self.change {
                StackFate::Create => page.line(format!("  + {logical_id} ({type})")),
                StackFate::Delete if *effect == Some(Effect::Keep) => {
                    page.line(format!("    {logical_id} ({type}) is retained"))
                }
                StackFate::Delete if *may_hold_data => {
                    page.warning(format!("  - {logical_id} ({type}), with any DATA in it"))
                }
                StackFate::Delete => page.line(format!("  - {logical_id} ({type})")),
                StackFate::Detach => page.line(format!("    {logical_id} ({type})")),
            }
        }
        if self.change != StackFate::Create {
            page.line(match self.resources_from {
                "stack" => "  Read from the stack.",
                _ => "  Taken from the set's template: the stack could not be read. --member-role names a role for that.",
            });
        }
        if self.auto_deployment {
            page.warning("  Auto-deployment is on: AWS does this itself. No hold stops it.");
        }
    }
}

fn write_verdict(page: &mut Page, finding: &Finding) {
    page.line(format!("  stackmend: {}", verdict(finding)));
    holds(finding).for_each(|hold| page.line(format!("    {hold}")));
}

impl Output for Move {
    fn write(&self, page: &mut Page) {
        let Self { account, to, policy, findings, stacks, .. } = self;
        page.line(format!("If {} moves to {to}, under {policy}:", findings.names.describe(account)));
        for stack in stacks {
            stack.write(page);
            findings
                .all
                .iter()
                .filter(|f| stack.concerns(f))
                .for_each(|finding| write_verdict(page, finding));
        }
        for finding in
            findings.all.iter().filter(|finding| !stacks.iter().any(|stack| stack.concerns(finding)))
        {
            let region =
                finding.key.place.as_ref().map_or(String::new(), |place| format!(" in {}", place.region));
            page.heading(format!("{}{region}: {}", finding.key.set.name(), finding.key.kind));
            page.line(format!("  {}", finding.summary));
            effects(finding).iter().for_each(|(word, resource)| page.line(format!("  {word}: {resource}")));
            write_verdict(page, finding);
        }
        let with = |change| stacks.iter().filter(move |stack| stack.change == change);
        let deleted = with(StackFate::Delete).flat_map(|stack| &stack.resources);
        let data = deleted.filter(|it| it.may_hold_data && it.effect != Some(Effect::Keep)).count();
        let updates = findings.all.iter().filter(|finding| finding.impact.stack.is_none());
        let lost = updates.flat_map(|finding| finding.impact.lost()).count();
        let in_updates = if lost == 0 {
            String::new()
        } else {
            format!(" Updates may delete, replace or shrink {}.", count(lost, "resource"))
        };
        page.heading(format!(
            "{} to create, {} to detach and {} to delete, with {} that may hold data.{in_updates} Nothing was moved.",
            count(with(StackFate::Create).count(), "stack"),
            with(StackFate::Detach).count(),
            with(StackFate::Delete).count(),
            count(data, "resource"),
        ));
        self.notices.iter().for_each(|notice| page.warning(notice));
        if !self.complete {
            page.warning("Incomplete: not every set could be judged, so there may be more.");
        }
    }

    fn exit_code(&self) -> u8 {
        if self.detailed_exitcode && (self.findings.alarms() > 0 || !self.stacks.is_empty()) { 2 } else { 0 }
    }
}
