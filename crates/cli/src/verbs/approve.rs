//! `stackmend approve` and `stackmend reject`.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;
use stackmend_core::{
    events::input::{PlanFilters, approval_reason, finding_kind},
    finding::{Finding, Hold, HoldCode},
    model::{Kind, NamePattern, PlanId, SetName},
    round::narrow_to_kept_data,
    template::Effect,
    text::count,
};
use stackmend_engine::{Engine, Error, store::TooLate};

use crate::{
    accounts::{self, AccountArg},
    execution,
    execution::Ended,
    filters::{as_option, filter},
    hub::HubArgs,
    verbs::run::without_nulls,
    view::{
        findings::Findings,
        names::Names,
        output::{Output, Page, note},
        terminal::Consent,
    },
};

#[derive(clap::Args)]
pub struct ApproveArgs {
    /// The plan's id, from the message or from `stackmend status`
    plan: PlanId,
    /// Approve only the repairs in this account, by id or name. Each filter can be repeated
    #[arg(long = "account", value_name = "ACCOUNT")]
    accounts: Vec<AccountArg>,
    /// Approve only the repairs of this StackSet
    #[arg(long = "set", value_name = "NAME", value_delimiter = ',')]
    sets: Vec<SetName>,
    /// Approve only the repairs of plain stacks with this name, with * for any text
    #[arg(long = "stack", value_name = "PATTERN", value_delimiter = ',')]
    stacks: Vec<NamePattern>,
    /// Approve only the repairs of this kind of finding, such as orphaned
    #[arg(long = "kind", value_name = "KIND", value_delimiter = ',', value_parser = finding_kind)]
    kinds: Vec<Kind>,
    /// Remove the stacks and keep their data. Repairs that would lose data in another way are left out
    #[arg(long)]
    keep_data: bool,
    /// Run them at once, whatever the policy's windows and freezes say. Needs --reason
    #[arg(long, requires = "reason")]
    now: bool,
    /// Why, for the history
    #[arg(long, value_parser = approval_reason)]
    reason: Option<String>,
    /// Show the repairs and approve nothing. The viewer's rights are enough
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    consent: Consent,
}

#[derive(clap::Args)]
pub struct RejectArgs {
    /// The plan's id, from the message or from `stackmend status`
    plan: PlanId,
    /// Why, for the history and for whoever is asked next
    #[arg(long, value_parser = approval_reason)]
    reason: Option<String>,
}

#[derive(Serialize)]
pub struct Rejected {
    rejected: PlanId,
    execution: String,
    too_late: Vec<TooLate>,
}

/// The part of a plan that the filters let through.
#[derive(Serialize)]
pub struct Selected {
    plan: PlanId,
    lapses: Timestamp,
    findings: Findings,
    #[serde(skip)]
    filters: PlanFilters,
}

fn refusal(error: Error, plan: &PlanId) -> anyhow::Error {
    match error {
        Error::Input(bad) if bad.key == "plan" => anyhow!(bad.problem),
        Error::Input(bad) => {
            anyhow!("{}. `stackmend approve {plan} --dry-run` shows what it has", as_option(&bad))
        }
        other => other.into(),
    }
}

async fn select(engine: &Engine, args: &ApproveArgs) -> Result<Selected> {
    let (id, plan) =
        (&args.plan, engine.store.plan(&args.plan).await.map_err(|error| refusal(error, &args.plan))?);
    let filters = PlanFilters {
        accounts: filter(accounts::resolve(engine, &args.accounts).await?),
        stack_sets: filter(args.sets.clone()),
        stacks: filter(args.stacks.clone()),
        kinds: filter(args.kinds.clone()),
    };
    let (mut all, rejected) =
        engine.store.to_approve(&plan, &filters, args.now).await.map_err(|error| refusal(error, id))?;
    if rejected > 0 {
        note(format!("This leaves out {} that someone has rejected since.", count(rejected, "repair")));
    }
    if args.keep_data {
        let left_out = narrow_to_kept_data(id, &mut all).map_err(|bad| refusal(bad.into(), id))?;
        if left_out > 0 {
            note(format!(
                "This leaves out {} that would lose data in another way.",
                count(left_out, "repair")
            ));
        }
        all.iter_mut().filter(|it| it.can_keep_data()).for_each(show_as_kept);
        note(
            "What the data needs is kept too, such as its key, network and policies. So less may be deleted than is shown.",
        );
    }
    if args.now {
        all.iter_mut().for_each(|finding| finding.lift(HoldCode::Calendar));
    } else if all.iter().any(|finding| finding.next_opening().is_some()) {
        note(
            "Where the calendar holds a repair, the approval waits for the next opening, and for at most 14 days.",
        );
    }
    let findings = Findings { all, names: Names::if_readable(engine).await };
    Ok(Selected { plan: id.clone(), lapses: plan.lapses(), findings, filters })
}

fn show_as_kept(finding: &mut Finding) {
    let holds = Vec::from_iter(finding.holds.extract_if(.., |hold| matches!(hold, Hold::DataLoss(_))));
    let is_at_stake =
        |name: String| holds.iter().any(|it| matches!(it, Hold::DataLoss(names) if names.contains(&name)));
    for it in finding.impact.resources.iter_mut().filter(|it| is_at_stake(it.resource.to_string())) {
        it.effect = Effect::Keep;
    }
}

pub async fn show(hub: &HubArgs, args: ApproveArgs) -> Result<Selected> {
    let selected = select(&hub.deployed().await?.engine, &args).await?;
    note("This is a dry run, so nothing is approved.");
    Ok(selected)
}

pub async fn approve(hub: &HubArgs, args: ApproveArgs) -> Result<Ended> {
    let hub = hub.deployed().await?;
    let selected = select(&hub.engine, &args).await?;
    Page::aside(|page| selected.write(page));
    args.consent.ask("Approve all of this?")?;
    let mut input = json!(selected.filters);
    (input["plan"], input["approver"], input["reason"]) =
        (json!(args.plan), json!(hub.caller), json!(args.reason));
    (input["keep_data"], input["now"]) =
        (json!(args.keep_data.then_some(true)), json!(args.now.then_some(true)));
    Ended::read(&hub, execution::follow(&hub, "approve", "approve", &without_nulls(input)).await?).await
}

impl Output for Selected {
    fn write(&self, page: &mut Page) {
        self.findings.write_in_full(page);
        page.heading(format!("{}: {}.", self.plan, stakes(&self.findings.all)));
        page.line("Each repair is planned again, and runs only if it is unchanged.");
    }
}

/// `3 repairs in 2 accounts, deleting 1 stack; 1 resource that may hold data would be lost`.
pub fn stakes(findings: &[Finding]) -> String {
    let actions = || findings.iter().filter_map(|finding| finding.action.as_ref());
    let accounts: BTreeSet<_> = findings.iter().filter_map(|finding| finding.key.account()).collect();
    let data =
        findings.iter().flat_map(|finding| &finding.impact.resources).filter(|it| it.loses_data()).count();
    format!(
        "{} in {}, deleting {}, with {} at stake that may hold data",
        count(findings.len(), "repair"),
        count(accounts.len(), "account"),
        count(actions().filter(|action| action.deletes_stack()).count(), "stack"),
        count(data, "resource"),
    )
}

pub async fn reject(hub: &HubArgs, RejectArgs { plan, reason }: RejectArgs) -> Result<Rejected> {
    let hub = hub.deployed().await?;
    hub.engine.store.plan(&plan).await.map_err(|error| refusal(error, &plan))?;
    let input =
        without_nulls(json!({"plan": plan, "reject": true, "approver": hub.caller, "reason": reason}));
    let (execution, summary) = execution::follow(&hub, "approve", "reject", &input).await?;
    Ok(Rejected { rejected: plan, execution, too_late: summary.too_late })
}

impl Output for Rejected {
    fn write(&self, page: &mut Page) {
        page.line(format!("Rejected {}.", self.rejected));
        for TooLate { action, has_ended } in &self.too_late {
            let state = if *has_ended { "has already run" } else { "has begun, and may run to its end" };
            page.warning(format!("It is too late for {action}, which {state}."));
        }
        if self.exit_code() != 0 {
            page.line("`stackmend pause --stop` stops a StackSet operation that is still running.");
        }
        page.line(
            "The findings stay open. Their repairs run only if a plan that is made from now on is approved.",
        );
    }

    fn exit_code(&self) -> u8 {
        self.too_late.iter().any(|it| !it.has_ended).into()
    }
}
