//! `stackmend explain`.

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::{Context as _, Result};
use serde::Serialize;
use stackmend_core::{
    diagnose::SetView,
    facts::{Gap, Read},
    ids::{AccountId, OuId, Region, SetName},
    input::Filters,
    org::{Account, AccountState, Tree},
    policy::Targets,
    stack_set::{Instance, InstanceState, Place, Values, is_mask},
    text::list,
    vocabulary::{Depth, Mode},
};
use stackmend_engine::Engine;

use crate::{
    examination,
    findings::{Findings, write_details},
    history::History,
    hub::{HubArgs, MemberRole},
    output::{Output, Page},
    policy::basis::{Basis, PolicyUsed},
    terminal::Progress,
};

#[derive(clap::Args)]
pub struct Args {
    set: SetName,
    #[arg(value_parser = AccountId::from_typed)]
    account: AccountId,
    /// Use this policy in place of the pushed one
    #[arg(short, long, value_name = "POLICY")]
    file: Option<PathBuf>,
    #[command(flatten)]
    member_role: MemberRole,
}

#[derive(Serialize)]
pub struct Explanation {
    stack_set: SetName,
    account: AccountId,
    policy: PolicyUsed,
    mode: Mode,
    /// None where nothing says.
    should_exist: Option<bool>,
    reason: String,
    regions: Vec<InRegion>,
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
    /// As AWS gives it. Findings and messages hide whatever in it may be a parameter value.
    status_reason: Option<Box<str>>,
    parameters: Vec<Parameter>,
}

#[derive(Serialize)]
struct Parameter {
    key: String,
    /// None for a NoEcho parameter, and for one that nothing gives a value.
    value: Option<String>,
    source: String,
    unverified: bool,
    /// None where the stack was not read.
    in_stack: Option<String>,
}

pub async fn run(hub: &HubArgs, Args { set, account: id, file, member_role }: Args) -> Result<Explanation> {
    let Basis { hub, context, policy, mut notices } = Basis::load(hub, file).await?;
    notices.extend(hub.no_table.iter().map(|why| format!("The history was not read: {why}.")));
    let engine = &hub.reading_members_as(member_role).engine;
    let filters = Filters {
        stack_sets: Some([set.clone()].into()),
        accounts: Some([id.clone()].into()),
        ..Filters::default()
    };
    let scope = context.scope_of(engine, filters, Depth::Stacks).await?;
    let (survey, names) = examination::survey(engine, &context, scope).await?;
    let account = examination::account(&survey, &id)?;
    let observed = survey.observed.iter().max_by_key(|set| set.listing.accounts.contains(&id));
    let observed = observed.with_context(|| format!("{set} has just been deleted"))?;
    if survey.observed.len() > 1 {
        notices
            .push(format!("{set} exists in both CallAs namespaces. This is {}.", observed.read.set.set.id));
    }
    let view = observed.read.view(engine, &context).await?;
    let instances = observed.listing.instances(|instance| instance.account == id)?;
    let wanted = match account.state {
        AccountState::Active => view.wanted_regions(&id, &account.ancestry),
        AccountState::Dormant => None,
        AccountState::Closed | AccountState::Left => Some(BTreeSet::new()),
    };

    let progress = Progress::new(engine, "Reading parameters");
    let mut regions = Vec::new();
    for region in wanted.iter().flatten().chain(instances.iter().map(|i| &i.region)).collect::<BTreeSet<_>>()
    {
        let instance = instances.iter().find(|instance| instance.region == *region);
        let place = Place { account: id.clone(), region: region.clone() };
        let parameters = progress.during(parameters(engine, &view, &account, &place, instance)).await;
        regions.push(InRegion {
            region: region.clone(),
            in_scope: wanted.as_ref().map(|wanted| wanted.contains(region)),
            state: instance.map(|instance| instance.state),
            status_reason: instance.and_then(|instance| instance.reason.clone()),
            parameters: parameters.unwrap_or_else(|gap| {
                notices.push(format!("The parameters in {region} cannot be told: {gap}."));
                Vec::new()
            }),
        });
    }
    let mut all = examination::planned(engine, &context, &survey).await?;
    all.retain(|finding| finding.key.set == *view.id());
    Ok(Explanation {
        history: History { history: engine.store.history(set.as_str(), Some(&id)).await? },
        stack_set: set,
        account: id,
        policy,
        mode: view.rules.mode,
        should_exist: wanted.map(|regions| !regions.is_empty()),
        reason: reason(&view, &account, &names.tree),
        regions,
        findings: Findings { all, names },
        notices,
    })
}

/// Follows the order of `SetView::wanted_regions`.
fn reason(view: &SetView, account: &Account, tree: &Tree) -> String {
    let nearest = |is_named: &dyn Fn(&OuId) -> bool| {
        account.ancestry.iter().rfind(|ou| is_named(ou)).map(|ou| tree.label(ou))
    };
    let (exclude, id) = (&view.rules.exclude, &account.id);
    match account.state {
        AccountState::Closed => return "The account is closed.".into(),
        AccountState::Left => return "The account is not in the organization.".into(),
        AccountState::Dormant => {
            return "The account is suspended or not yet active, so it is left alone.".into();
        }
        AccountState::Active => {}
    }
    if view.set.service_managed && *id == view.management_account {
        return "A service-managed set never deploys to the management account.".into();
    } else if exclude.accounts.contains(id) {
        return "The policy excludes the account by its id.".into();
    } else if let Some(ou) = nearest(&|ou| exclude.ous.contains(ou)) {
        return format!("The account is under {ou}, which the policy excludes.");
    }
    let (targeter, ous): (_, BTreeSet<_>) = match &view.rules.targets {
        Targets::Declared { places, .. } if places.is_empty() => {
            return "The policy says `targets: none`.".into();
        }
        Targets::Declared { places, .. } if places.accounts.contains(id) => {
            return "The policy targets the account by its id.".into();
        }
        Targets::Declared { places, .. } => ("the policy targets", places.ous.iter().collect()),
        Targets::Live => ("the set targets, and the policy follows", view.set.targets.keys().collect()),
        Targets::Unstated if view.set.service_managed => {
            ("the set itself targets", view.set.targets.keys().collect())
        }
        Targets::Unstated => return "The set is self-managed, and no policy says where it belongs.".into(),
    };
    match nearest(&|ou| ous.contains(ou)) {
        Some(ou) => format!("The account is under {ou}, which {targeter}."),
        None if ous.is_empty() => format!("The account is not among what {targeter}."),
        None => format!(
            "The account is under none of the OUs that {targeter}: {}.",
            list(ous.iter().map(|ou| tree.label(ou)))
        ),
    }
}

/// What the instance should have once it is in order: declared overrides win, then those that are there.
async fn parameters(
    engine: &Engine,
    view: &SetView,
    account: &Account,
    place: &Place,
    instance: Option<&Instance>,
) -> Read<Vec<Parameter>> {
    let Ok(template) = view.template() else { return Ok(Vec::new()) };
    let present = match instance {
        Some(_) => engine.aws.overrides(&view.set.set, place).await.map_err(Gap::from)?,
        None => Values::new(),
    };
    // A stack that cannot be read is among the findings already.
    let stack = match instance.and_then(|instance| instance.stack.as_ref()) {
        Some(id) => engine.aws.stack(place, id).await.ok().flatten(),
        None => None,
    };
    let declared = view.rules.overrides(&account.id, &account.ancestry, &place.region);
    let entry_of = |key: &String| {
        view.rules.parameters.iter().rposition(|rule| {
            let here = rule.places.is_empty() || rule.places.selects(&account.id, &account.ancestry);
            here && (rule.regions.is_empty() || rule.regions.contains(&place.region))
                && rule.values.contains_key(key)
        })
    };
    let explained = template.parameters().iter().map(|(key, parameter)| {
        let sources = [
            (
                declared.get(key),
                format!("the policy, `parameters` entry {}", entry_of(key).map_or(0, |at| at + 1)),
            ),
            (present.get(key), "an override on the instance, not in the policy".into()),
            (view.set.parameters.get(key), "the set".into()),
            (parameter.default.as_ref(), "the template's default".into()),
        ];
        let (value, source) =
            sources.into_iter().find(|(value, _)| value.is_some()).unwrap_or((None, "nothing".into()));
        let unverified = parameter.no_echo || value.is_some_and(|value| is_mask(value));
        let shown = |value: Option<&String>| value.filter(|_| !unverified).cloned();
        let in_stack = shown(stack.as_ref().and_then(|stack| stack.parameters.get(key)));
        Parameter { key: key.clone(), value: shown(value), source, unverified, in_stack }
    });
    Ok(explained.collect())
}

impl Parameter {
    fn row(&self) -> [String; 4] {
        let hidden = if self.unverified { "(NoEcho)" } else { "" };
        let in_stack = match &self.in_stack {
            _ if self.unverified => "unverified".into(),
            None => "-".into(),
            same if *same == self.value => "the same".into(),
            Some(other) => format!("DIFFERS: {other}"),
        };
        [self.key.clone(), self.value.clone().unwrap_or(hidden.into()), self.source.clone(), in_stack]
    }
}

impl Output for Explanation {
    fn write(&self, page: &mut Page) {
        let Self {
            stack_set,
            account,
            policy,
            mode,
            should_exist,
            reason,
            regions,
            findings,
            history,
            notices,
        } = self;
        page.heading(format!("{stack_set} in {}", findings.names.describe(account)));
        let verdict = match should_exist {
            Some(true) => "It should exist.",
            Some(false) => "It should not exist.",
            None => "Nothing says whether it should exist.",
        };
        page.line(format!("{verdict} {reason}"));
        page.line(format!("The set is in {mode} mode, under {policy}."));
        for InRegion { region, in_scope, state, status_reason, parameters } in regions {
            let state =
                state.map_or("no instance".into(), |state| format!("instance {state:?}").to_lowercase());
            page.heading(format!(
                "{region}: {state}{}",
                if *in_scope == Some(false) { ", out of scope" } else { "" }
            ));
            status_reason.iter().for_each(|reason| page.line(format!("  AWS says: {reason}")));
            if !parameters.is_empty() {
                page.table(
                    ["parameter", "value", "from", "in the stack"],
                    parameters.iter().map(Parameter::row),
                );
            }
            for finding in
                findings.all.iter().filter(|f| f.key.place.as_ref().is_some_and(|at| at.region == *region))
            {
                page.warning(format!("  {}", finding.key.kind));
                write_details(page, finding);
            }
        }
        if !history.history.is_empty() {
            page.heading("History");
            history.write(page);
        }
        page.gap();
        notices.iter().for_each(|notice| page.warning(notice));
    }
}
