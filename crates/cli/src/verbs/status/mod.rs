//! `stackmend status`: what the hub has on record. It looks at no StackSet.

mod report_mode;

use std::{cmp::Reverse, collections::BTreeSet};

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use stackmend_core::{
    finding::{Finding, account_label},
    model::{AccountId, AccountRegion, Digest, OperationId, Owner, PlanId, Region, RunId, StackId},
    report::remarks_on_kept,
    template::resource_types::goes_on_costing,
};
use stackmend_engine::{
    Engine, Error, UnreadableItem,
    store::{Detached, LastSweep, Retained},
};

use self::report_mode::ReportMode;
use crate::{
    hub::HubArgs,
    policy::pushed::Pushed,
    verbs::{approve::stakes, pause::Pauses},
    view::{
        findings::Findings,
        names::{Names, OwnerFields},
        output::{Output, Page, note},
        terminal::Progress,
    },
};

#[derive(Serialize)]
pub struct Status {
    policy_version: Option<u64>,
    #[serde(skip)]
    policy: Option<Pushed>,
    #[serde(skip)]
    policy_is_lost: bool,
    #[serde(flatten)]
    pauses: Pauses,
    last_sweep: Option<Timestamp>,
    findings: Findings,
    /// None if the history could not be read.
    report_mode: Option<ReportMode>,
    plans: Vec<Approvable>,
    operations: Vec<InFlight>,
    detached: Vec<DetachedStack>,
    retained: Vec<RetainedResource>,
    unreadable_items: Vec<Unreadable>,
}

#[derive(Serialize)]
struct Unreadable {
    pk: String,
    sk: String,
    detail: String,
}

#[derive(Serialize)]
pub struct Approvable {
    pub id: PlanId,
    lapses: Timestamp,
    summary: String,
    #[serde(skip)]
    pub fingerprints: BTreeSet<Digest>,
}

#[derive(Serialize)]
struct InFlight {
    #[serde(flatten)]
    owner: OwnerFields,
    operation_id: OperationId,
    run_id: RunId,
    since: Timestamp,
}

#[derive(Serialize)]
struct DetachedStack {
    stack_set: String,
    account: AccountId,
    account_name: Option<String>,
    region: Region,
    stack: StackId,
    at: Timestamp,
    reason: String,
}

#[derive(Serialize)]
struct RetainedResource {
    #[serde(flatten)]
    owner: OwnerFields,
    account: AccountId,
    account_name: Option<String>,
    region: Region,
    logical_id: String,
    r#type: String,
    physical_id: Option<String>,
    goes_on_costing: bool,
    expires: bool,
    at: Timestamp,
}

pub async fn run(hub: &HubArgs) -> Result<Status> {
    let engine = &hub.deployed().await?.engine;
    Progress::new(engine, "Reading the hub's records").during(read(engine)).await
}

async fn read(engine: &Engine) -> Result<Status> {
    let store = &engine.store;
    let all: Vec<_> = store.open_findings().await?.into_iter().map(|open| open.value.finding).collect();
    let (ledger, retained) = (store.ledger().await?, store.retained().await?);
    let has_accounts = !(all.is_empty() && ledger.is_empty() && retained.is_empty());
    let names = if has_accounts { Names::if_readable(engine).await } else { Names::default() };
    let name = |place: &AccountRegion| names.name(&place.account).map(String::from);
    let operations = store.leases().await?.into_iter().filter_map(|lease| {
        let intent = lease.value.intent?;
        let owner = OwnerFields(lease.key.sk.parse::<Owner>().ok()?);
        Some(InFlight { owner, operation_id: intent.operation, run_id: intent.job.run, since: intent.at })
    });
    let detached = ledger.into_iter().map(|Detached { at, set, place, stack, reason }| DetachedStack {
        account_name: name(&place),
        stack_set: set.name().into(),
        account: place.account,
        region: place.region,
        stack,
        at,
        reason,
    });
    let retained =
        retained.into_iter().map(|Retained { at, set, place, resource, expires, .. }| RetainedResource {
            goes_on_costing: goes_on_costing(&resource.type_name),
            expires,
            account_name: name(&place),
            owner: OwnerFields(set),
            account: place.account,
            region: place.region,
            logical_id: resource.logical_id,
            r#type: resource.type_name,
            physical_id: resource.physical_id,
            at,
        });
    let (policy, policy_is_lost) = match store.latest_policy().await {
        Ok(latest) if latest.lost.is_none() => (latest.readable.map(Pushed::from), false),
        Ok(_) | Err(Error::UnreadableItem(_)) => (None, true),
        Err(error) => return Err(error.into()),
    };
    let unreadable = |item: &UnreadableItem| Unreadable {
        pk: item.pk.clone(),
        sk: item.sk.clone(),
        detail: item.sentences(),
    };
    Ok(Status {
        policy_version: policy.as_ref().map(|policy| policy.version),
        policy,
        policy_is_lost,
        pauses: Pauses::read(engine).await?,
        last_sweep: store.load::<LastSweep>(LastSweep::key()).await?.finished,
        plans: approvable(engine, &all).await?,
        operations: operations.collect(),
        detached: detached.collect(),
        retained: retained.collect(),
        findings: Findings { all, names },
        report_mode: (ReportMode::read(engine).await)
            .inspect_err(|error| {
                note(format!("note: what auto mode would have done cannot be read: {error}."))
            })
            .ok(),
        // Last, so that it has what the reads above have met.
        unreadable_items: store.unreadable_items().await?.all().map(unreadable).collect(),
    })
}

/// Newest first. Runs of different scope plan the same repairs, so a plan is listed only if it adds an open one.
pub async fn approvable(engine: &Engine, open: &[Finding]) -> Result<Vec<Approvable>> {
    let mut unlisted: BTreeSet<_> = open.iter().map(Finding::fingerprint).collect();
    let mut plans = engine.store.plans().await?;
    plans.retain(|plan| engine.now() < plan.lapses());
    plans.sort_by_key(|plan| Reverse(plan.lapses()));
    let mut listed = Vec::new();
    for plan in plans {
        let mut findings = match engine.store.unpack_part_of(&plan.key, &plan.findings).await {
            Err(Error::UnreadableItem(_)) => continue,
            other => other?,
        };
        let added = findings.iter().filter(|finding| unlisted.remove(&finding.fingerprint())).count();
        if added == 0 || plan.rejected_by.is_some() {
            continue;
        }
        let mut rejections = engine.store.rejections(&findings).await?.into_iter();
        findings.retain(|_| rejections.next().flatten().is_none());
        if !findings.is_empty() {
            listed.push(Approvable {
                id: plan.id.clone(),
                lapses: plan.lapses(),
                summary: match findings.iter().any(Finding::is_approvable) {
                    true => stakes(&findings),
                    false => format!("only with --now: {}", stakes(&findings)),
                },
                fingerprints: findings.iter().map(Finding::fingerprint).collect(),
            });
        }
    }
    Ok(listed)
}

impl Output for Status {
    fn write(&self, page: &mut Page) {
        let Self {
            policy_version: _,
            policy,
            policy_is_lost,
            pauses,
            last_sweep,
            findings,
            report_mode,
            plans,
            operations,
            detached,
            retained,
            unreadable_items,
        } = self;
        page.line(match policy {
            Some(policy) => format!("Policy {}.", policy.label()),
            None if *policy_is_lost => "The policy cannot be read, so nothing is repaired.".into(),
            None => "No policy has been pushed, so nothing is repaired.".into(),
        });
        page.line(last_sweep.map_or("No sweep has finished yet.".into(), |at| {
            format!("The last sweep finished at {at:.0}.")
        }));
        pauses.write(page);
        unreadable_items.iter().for_each(|item| page.warning(&item.detail));
        findings.write_grouped(page);
        page.heading(format!("{}.", findings.headline()));
        report_mode.iter().for_each(|sums| sums.write(page));
        if !plans.is_empty() {
            page.heading("Waiting for `stackmend approve PLAN`");
            let row = |plan: &Approvable| {
                [plan.id.to_string(), format!("{:.0}", plan.lapses), plan.summary.clone()]
            };
            page.table(["plan", "lapses", "what"], plans.iter().map(row));
        }
        if !operations.is_empty() {
            page.heading("Operations in flight");
            let row = |InFlight { owner, operation_id, run_id, since }: &_| {
                [owner.0.label(), operation_id.to_string(), run_id.to_string(), format!("{since:.0}")]
            };
            page.table(["set", "operation", "run", "since"], operations.iter().map(row));
        }
        if !detached.is_empty() {
            page.heading("Detached stacks, which no set manages any more");
            let row = |DetachedStack { stack_set, account, account_name, region, stack, at, reason }: &_| {
                [
                    stack_set.clone(),
                    format!("{} {region}", account_label(account, account_name.as_deref())),
                    stack.stack_name().into(),
                    format!("{at:.0}"),
                    reason.clone(),
                ]
            };
            page.table(["set", "where", "stack", "since", "why"], detached.iter().map(row));
        }
        if !retained.is_empty() {
            page.heading("Retained resources, which no stack manages any more");
            let row = |it: &RetainedResource| {
                let (place, resource) = (
                    format!("{} {}", account_label(&it.account, it.account_name.as_deref()), it.region),
                    format!("{} ({})", it.logical_id, it.r#type),
                );
                [
                    it.owner.0.label(),
                    place,
                    resource,
                    it.physical_id.clone().unwrap_or_default(),
                    format!("{:.0}", it.at),
                    remarks_on_kept(&it.r#type, it.expires).join("; "),
                ]
            };
            page.table(
                ["set", "where", "resource", "physical id", "since", "note"],
                retained.iter().map(row),
            );
        }
    }
}
