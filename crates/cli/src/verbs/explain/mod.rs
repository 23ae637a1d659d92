//! `stackmend explain`.

mod plain_stack;
mod selected;

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::{Context as _, Result, bail};
use serde::Serialize;
use stackmend_core::{
    diagnose::{ChangedValue, ParameterSource},
    events::input::Filters,
    facts::SetView,
    finding::{Finding, Hold, Unchecked},
    model::{
        Account, AccountId, AccountRegion, Depth, Instance, InstanceState, Mode, Owner, Read, ReadError,
        Region, Values,
    },
};
use stackmend_engine::{Engine, observe::Survey, round::Decided};

use self::selected::Selected;
use crate::{
    accounts, examination,
    hub::{HubArgs, MemberRole},
    policy::in_use::{PolicyInUse, PolicyUsed},
    subject::{Named, Subject},
    verbs::history::History,
    view::{
        findings::{Findings, write_details},
        names::OwnerFields,
        output::{Output, Page},
        terminal::Progress,
    },
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    /// Use this policy in place of the pushed one
    #[arg(short, long, value_name = "POLICY")]
    file: Option<PathBuf>,
    /// How far to look: stacks (their parameters and templates) or drift (their resources too)
    #[arg(long, default_value = "drift")]
    depth: Depth,
    #[command(flatten)]
    member_role: MemberRole,
}

#[derive(Serialize)]
pub struct Explanation {
    #[serde(flatten)]
    owner: OwnerFields,
    account: AccountId,
    policy: PolicyUsed,
    mode: Mode,
    /// None where nothing says.
    should_exist: Option<bool>,
    reason: String,
    selected_by: Selected,
    depth: Depth,
    regions: Vec<InRegion>,
    /// With the open findings that this look could neither confirm nor rule out.
    findings: Findings,
    #[serde(flatten)]
    history: History,
    notices: Vec<String>,
}

#[derive(Serialize)]
struct InRegion {
    region: Region,
    in_scope: Option<bool>,
    /// None where there is no instance.
    state: Option<InstanceState>,
    /// As AWS gives it, unless it could quote a NoEcho value.
    status_reason: Option<String>,
    parameters: Vec<ParameterSource>,
    changed_values: Vec<ChangedValue>,
    not_checked: Vec<NotChecked>,
}

#[derive(Serialize)]
struct NotChecked {
    what: String,
    reason: String,
}

pub async fn run(hub: &HubArgs, Args { subject, file, depth, member_role }: Args) -> Result<Explanation> {
    let (Some(named), Some(id)) = subject.read()? else {
        bail!(
            "name a set and an account, as in `stackmend explain baseline 222222222222`, or use --stack NAME"
        );
    };
    let PolicyInUse { hub, context, policy, mut notices } = PolicyInUse::load(hub, file).await?;
    notices.extend(hub.no_table.iter().map(|why| format!("The history was not read: {why}.")));
    let engine = &hub.reading_members_as(member_role).engine;
    let id = accounts::resolve_one(engine, id).await?;
    let set = match named {
        Named::Set(set) => set,
        Named::Stack(name) => {
            return Box::pin(plain_stack::explain(engine, &context, (name, id), depth, policy, notices))
                .await;
        }
    };
    let filters = Filters {
        stack_sets: Some([set.clone()].into()),
        accounts: Some([id.clone()].into()),
        ..Filters::default()
    };
    let scope = context.scope_of(engine, filters, depth).await?;
    let (decided, survey, names) = examination::round(engine, &context, scope, |_| {}).await?;
    let account = examination::account(&survey, &id)?;
    let observed = survey.observed.iter().max_by_key(|set| set.listing.accounts.contains(&id));
    let observed = observed.with_context(|| format!("{set} has just been deleted"))?;
    if survey.observed.len() > 1 {
        notices
            .push(format!("{set} exists in both CallAs namespaces. This is {}.", observed.read.set.set.id));
    }
    let view = observed.read.view(engine, &context).await?;
    let instances = observed.listing.instances(|instance| instance.account == id)?;
    let wanted = view.regions_for(&account);

    let progress = Progress::new(engine, "Reading parameters");
    let mut regions = Vec::new();
    for region in wanted.iter().flatten().chain(instances.iter().map(|i| &i.region)).collect::<BTreeSet<_>>()
    {
        let instance = instances.iter().find(|instance| instance.region == *region);
        let place = AccountRegion { account: id.clone(), region: region.clone() };
        let parameters = progress.during(parameters(engine, &view, &account, &place, instance)).await;
        regions.push(InRegion {
            in_scope: wanted.as_ref().map(|wanted| wanted.contains(region)),
            state: instance.map(|instance| instance.state),
            status_reason: instance.and_then(|it| Some(view.quote_in_full(it.reason.as_ref()?))),
            parameters: parameters.unwrap_or_else(|read_error| {
                notices.push(format!("The parameters in {region} cannot be told: {read_error}."));
                Vec::new()
            }),
            ..InRegion::with_remarks(&survey, view.id(), &place)
        });
    }
    let all = findings_of(decided, view.id(), &id, &mut notices);
    if view.is_stuck() {
        notices.push(format!(
            "An operation is stuck on {set}, so only the stacks of CURRENT instances were checked."
        ));
    } else if view.busy {
        notices.push(format!("An operation is running on {set}, so its stacks were not checked."));
    }
    let history = engine.store.history(view.id(), Some(&id)).await?;
    super::history::note_left_out(engine).await?;
    Ok(Explanation {
        selected_by: Selected::by(
            context.policy(),
            (view.id(), &account),
            regions.iter().map(|it| &it.region),
            engine.now(),
        ),
        history: History::named(engine, history).await,
        owner: OwnerFields(view.id().clone()),
        account: id,
        policy,
        mode: mode_that_applies(view.rules.mode_under(&account.ancestry), &all),
        should_exist: wanted.map(|regions| !regions.is_empty()),
        reason: view.explain_scope(&account, &names.tree),
        depth,
        regions,
        findings: Findings { all, names },
        notices,
    })
}

/// A repair can be held for the stricter mode of a place that the account has left.
fn mode_that_applies(of_its_place: Mode, findings: &[Finding]) -> Mode {
    let holds =
        findings.iter().filter(|finding| finding.key.place.is_some()).flat_map(|finding| &finding.holds);
    holds.filter_map(Hold::mode).fold(of_its_place, Mode::min)
}

impl InRegion {
    fn with_remarks(survey: &Survey, set: &Owner, place: &AccountRegion) -> Self {
        let remarks = || survey.remarks.iter().filter(|it| it.set == *set && it.place == *place);
        let not_checked =
            |it: &Unchecked| NotChecked { what: it.part.to_string(), reason: it.reason.clone() };
        Self {
            region: place.region.clone(),
            in_scope: None,
            state: None,
            status_reason: None,
            parameters: Vec::new(),
            changed_values: remarks().flat_map(|it| &it.changed_values).cloned().collect(),
            not_checked: remarks().flat_map(|it| &it.unchecked).map(not_checked).collect(),
        }
    }
}

fn findings_of(decided: Decided, set: &Owner, id: &AccountId, notices: &mut Vec<String>) -> Vec<Finding> {
    let is_here = |Finding { key, .. }: &Finding| {
        (key.owner == *set || set.is_plain_stack() && key.owner == Owner::AnyPlainStack)
            && key.account().is_none_or(|account| account == id)
    };
    let mut all = decided.round.findings;
    all.retain(is_here);
    for open in decided.elsewhere.into_iter().map(|open| open.finding).filter(is_here) {
        let place = open.key.place.as_ref().map_or("the set".into(), |place| place.region.to_string());
        notices.push(format!(
            "The {} finding of {place} is open from an earlier run, and was not checked again.",
            open.key.kind
        ));
        all.push(open);
    }
    all
}

async fn parameters(
    engine: &Engine,
    view: &SetView,
    account: &Account,
    place: &AccountRegion,
    instance: Option<&Instance>,
) -> Read<Vec<ParameterSource>> {
    let present = match instance {
        Some(_) => engine.aws.overrides(&view.set.set, place).await.map_err(ReadError::from)?,
        None => Values::new(),
    };
    // A stack that cannot be read is among the findings already.
    let stack = match instance.and_then(|instance| instance.stack.as_ref()) {
        Some(id) => engine.aws.stack(place, id).await.ok().flatten(),
        None => None,
    };
    Ok(view.explain_parameters(account, &place.region, &present, stack.as_ref()))
}

fn row(parameter: &ParameterSource) -> [String; 4] {
    let hidden = if parameter.unverified { "(NoEcho)" } else { "" };
    let in_stack = match &parameter.in_stack {
        _ if parameter.unverified => "unverified".into(),
        None => "-".into(),
        Some(other) if parameter.differs => format!("DIFFERS: {other}"),
        Some(_) => "the same".into(),
    };
    [
        parameter.key.clone(),
        parameter.value.clone().unwrap_or(hidden.into()),
        parameter.source.clone(),
        in_stack,
    ]
}

fn write_findings(page: &mut Page, findings: &Findings, region: Option<&Region>) {
    for finding in findings.all.iter().filter(|it| it.key.place.as_ref().map(|at| &at.region) == region) {
        page.warning(format!("  {}", finding.key.kind));
        write_details(page, finding);
    }
}

impl Output for Explanation {
    fn write(&self, page: &mut Page) {
        let Self {
            owner: OwnerFields(set),
            account,
            policy,
            mode,
            should_exist,
            reason,
            selected_by,
            depth,
            regions,
            findings,
            history,
            notices,
        } = self;
        page.heading(format!("{} in {}", set.label(), findings.names.describe(account)));
        let verdict = match should_exist {
            Some(true) => "It should exist.",
            Some(false) => "It should not exist.",
            None => "Nothing says whether it should exist.",
        };
        page.line(if set.is_plain_stack() { reason.clone() } else { format!("{verdict} {reason}") });
        page.line(format!("It is in {mode} mode here, under {policy}. It was read to depth {depth}."));
        selected_by.write(page);
        for InRegion { region, in_scope, state, status_reason, parameters, changed_values, not_checked } in
            regions
        {
            let state = match state {
                None if set.is_plain_stack() => "a plain stack".into(),
                None => "no instance".into(),
                Some(state) => format!("instance {state:?}").to_lowercase(),
            };
            page.heading(format!(
                "{region}: {state}{}",
                if *in_scope == Some(false) { ", out of scope" } else { "" }
            ));
            status_reason.iter().for_each(|reason| page.line(format!("  AWS says: {reason}")));
            if !parameters.is_empty() {
                page.table(["parameter", "value", "from", "in the stack"], parameters.iter().map(row));
            }
            write_findings(page, findings, Some(region));
            for ChangedValue { logical_id, property, expected, actual } in changed_values {
                page.line(format!("  Changed: {property} of {logical_id}"));
                match expected.as_ref().zip(actual.as_ref()) {
                    Some((expected, actual)) => {
                        page.line(format!("    Expected: {expected}"));
                        page.line(format!("    Actual:   {actual}"));
                    }
                    None => page.line("    The values are not shown, since they may hold a NoEcho value."),
                }
            }
            not_checked
                .iter()
                .for_each(|it| page.line(format!("  Not checked: {}: {}.", it.what, it.reason)));
        }
        if findings.all.iter().any(|finding| finding.key.place.is_none()) {
            page.heading("The set itself");
            write_findings(page, findings, None);
        }
        if !history.is_empty() {
            page.heading("History");
            history.write(page);
        }
        page.blank_line();
        notices.iter().for_each(|notice| page.warning(notice));
    }
}
