//! `stackmend plan`.

mod grid;
mod html;
mod html_findings;
mod not_checked;
pub mod what_if;
mod what_if_text;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::PathBuf,
};

use anyhow::{Context, Result};
use serde::Serialize;
use stackmend_core::{
    finding::HoldCode,
    model::{Depth, Kind},
    text::{count, list},
};
use stackmend_engine::{observe::Survey, round::Decided};

use self::not_checked::NotChecked;
use crate::{
    accounts::AccountArg,
    examination,
    filters::FilterArgs,
    hub::{HubArgs, MemberRole},
    policy::in_use::{PolicyInUse, PolicyUsed},
    view::{
        findings::Findings,
        output::{Output, Page, note},
    },
};

#[derive(clap::Args)]
pub struct Args {
    /// Use this policy in place of the pushed one
    #[arg(short, long, value_name = "POLICY")]
    file: Option<PathBuf>,
    /// How far to look: instances, stacks (their parameters and templates too) or drift (their resources too)
    /// [default: instances, or drift with --stack]
    #[arg(long)]
    depth: Option<Depth>,
    /// Exit with 2 if there are findings
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    filters: FilterArgs,
    #[command(flatten)]
    member_role: MemberRole,
    /// Also write the findings as one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Show what moving these accounts would create and destroy. Nothing is moved
    #[arg(long = "move", value_name = "ACCOUNT", num_args = 1.., requires = "to")]
    #[arg(conflicts_with_all = ["depth", "html", "FilterArgs"])]
    moved: Vec<AccountArg>,
    /// The OU for --move, by path or id
    #[arg(long, value_name = "OU", requires = "moved")]
    pub to: Option<String>,
}

#[derive(Serialize)]
pub struct Plan {
    complete: bool,
    depth: Depth,
    policy: PolicyUsed,
    /// Why the hub's table was not used.
    no_table: Option<String>,
    stack_sets: usize,
    /// Those whose instances come from the cache on disk.
    cached_stack_sets: usize,
    instances: usize,
    /// The plain stacks that were examined.
    stacks: usize,
    findings: Findings,
    /// Parameters and resources, each counted in every instance.
    not_checked: usize,
    /// The instances that StackSets' own drift detection last found DRIFTED.
    listed_as_drifted: usize,
    notices: Vec<String>,
    api_calls: BTreeMap<&'static str, u64>,
    #[serde(skip)]
    unchecked: Vec<NotChecked>,
    #[serde(skip)]
    detailed_exitcode: bool,
}

pub async fn run(hub: &HubArgs, args: Args) -> Result<Plan> {
    let PolicyInUse { hub, context, policy, mut notices } = PolicyInUse::load(hub, args.file).await?;
    let hub = hub.reading_members_as(args.member_role);
    let engine = &hub.engine;
    let depth = args.depth.unwrap_or(args.filters.default_depth());
    let scope = args.filters.scope(engine, &context, depth).await?;
    if scope.stacks.is_some() && scope.regions.is_none() {
        let regions = list(context.usual_regions(engine));
        notices.push(format!("Plain stacks were looked for in {regions}. --in-region names other regions."));
    } else if scope.sets.is_none() && context.lists_stacks() && depth == Depth::Instances {
        notices.push("The policy's plain stacks were not read. They are from --depth stacks on.".into());
    }
    let show = |part: &Survey| {
        let names = examination::names(part, part.tree.as_ref().unwrap_or(context.pinned_tree()).clone());
        let all = part.findings.iter().filter(|finding| !finding.is_ignored()).cloned().collect();
        let findings = Findings { all, names };
        // A set that was not found, or was busy, is not known to have no findings.
        if !findings.all.is_empty() || !part.observed.is_empty() && part.busy.is_empty() {
            Page::aside(|page| part.sets.iter().for_each(|set| findings.write_so_far(page, &set.id)));
        }
    };
    let (Decided { round, is_complete, .. }, survey, names) =
        examination::round(engine, &context, scope, show).await?;

    notices.extend(survey.notices.iter().flatten().cloned());
    notices.extend(examination::notices(&survey));
    let (mut instances, mut listed_as_drifted) = (0, 0);
    for observed in &survey.observed {
        let in_scope = examination::instances_in_scope(&survey, observed)?;
        let view = context.view_of(observed.read.set.clone(), engine.now());
        let is_a_finding = round
            .findings
            .iter()
            .any(|it| it.key.owner == *view.id() && it.key.kind == Kind::AutoDeletesData);
        notices.extend(view.rules.loss_to_auto_deployment(&view.set).filter(|_| !is_a_finding));
        let drifted: Vec<_> = in_scope.iter().filter(|instance| instance.drifted.is_some()).collect();
        (instances, listed_as_drifted) = (instances + in_scope.len(), listed_as_drifted + drifted.len());
        if depth < Depth::Drift && !drifted.is_empty() {
            let set = observed.read.set.set.id.name();
            notices.push(format!(
                "StackSets lists {} of {set} as DRIFTED: {}. `stackmend plan --depth drift --set {set}` shows what changed.",
                count(drifted.len(), "instance"),
                list(drifted.iter().map(|instance| format!("{} {}", names.describe(&instance.account), instance.region))),
            ));
        }
    }
    let unchecked = not_checked::grouped(&survey, &context, engine.now());
    let unplaced = Vec::from_iter(unchecked.iter().filter(|it| it.places.is_empty()).map(|it| it.set.name()));
    if !unplaced.is_empty() {
        notices.push(format!(
            "Missing instances are not looked for in {}: a self-managed set has no targets unless the policy gives them.",
            list(unplaced)
        ));
    }
    let plan = Plan {
        complete: is_complete && !hub.has_unread_table(),
        depth,
        policy,
        no_table: hub.no_table.clone(),
        stack_sets: survey.sets.len(),
        cached_stack_sets: survey.listed_from_disk.len(),
        instances,
        stacks: survey.plain_stacks.len(),
        findings: Findings { all: round.findings, names },
        not_checked: unchecked.iter().map(|group| group.places.len().max(1)).sum(),
        listed_as_drifted,
        unchecked,
        notices,
        api_calls: engine.aws.calls(),
        detailed_exitcode: args.detailed_exitcode,
    };
    if let Some(path) = &args.html {
        let plans = super::status::approvable(engine, &plan.findings.all).await?;
        let page = html::page(&plan, &grid::Grid::of(&survey, &plan.findings)?, &plans, engine);
        fs::write(path, page.into_string())
            .with_context(|| format!("{} cannot be written", path.display()))?;
        note(format!("Wrote {}.", path.display()));
    }
    Ok(plan)
}

impl Plan {
    fn headline(&self) -> String {
        match self.not_checked {
            0 => self.findings.headline(),
            number => format!("{}; {} not checked", self.findings.headline(), count(number, "item")),
        }
    }

    fn extent(&self) -> String {
        let (sets, instances) = (count(self.stack_sets, "StackSet"), count(self.instances, "instance"));
        let what = match (self.stack_sets, self.stacks) {
            (_, 0) => format!("{sets} and {instances}"),
            (0, stacks) => count(stacks, "plain stack"),
            (_, stacks) => format!("{sets}, {instances} and {}", count(stacks, "plain stack")),
        };
        format!("{what}, read to depth {}, under {}.", self.depth, self.policy)
    }

    /// What a reader needs to know so as not to take the findings for more than they are.
    fn caveats(&self) -> Vec<&'static str> {
        let held_by = |code| self.findings.all.iter().any(|finding| finding.is_held_by(code));
        let caveats = [
            (!self.complete, "Incomplete: not everything could be judged, so there may be more."),
            (
                self.cached_stack_sets > 0,
                "Sets with no operation since an earlier command were not listed again. --no-cache lists them.",
            ),
            (
                self.stack_sets == 0 && self.stacks == 0,
                "This account and region hold no StackSet. Check --profile and --region.",
            ),
            (self.stack_sets > 0 && self.instances == 0, "No instance was in view. Check any filters."),
            (
                self.no_table.is_some() && held_by(HoldCode::Uncovered),
                "Without the hub's table there is no record of coverage, so every removal shows as `uncovered`.",
            ),
            (
                held_by(HoldCode::NoTargets),
                "AWS does not show account filters, so a missing instance may be meant. `stackmend init` starts a policy.",
            ),
        ];
        caveats.into_iter().filter_map(|(applies, caveat)| applies.then_some(caveat)).collect()
    }
}

impl Output for Plan {
    fn write(&self, page: &mut Page) {
        page.line(self.extent());
        self.findings.write_grouped(page);
        page.heading(format!("{}.", self.headline()));
        if !self.unchecked.is_empty() {
            let parts = BTreeSet::from_iter(self.unchecked.iter().map(|group| &group.part));
            page.line(format!(
                "Not checked: {}. `stackmend explain` and --html say where and why.",
                list(parts)
            ));
        }
        self.notices.iter().for_each(|notice| page.warning(notice));
        self.caveats().iter().for_each(|caveat| page.line(caveat));
        match self.depth {
Depth::Instances if self.instances > 0 => page.line("Stale and broken stacks show at --depth stacks, and deleted or changed resources at --depth drift."),
Depth::Stacks if self.instances + self.stacks > 0 => page.line("Deleted or changed resources show at --depth drift."),
Depth::Instances | Depth::Stacks | Depth::Drift => {}
}
    }

    fn exit_code(&self) -> u8 {
        if self.detailed_exitcode && self.findings.alarms() > 0 { 2 } else { 0 }
    }
}
