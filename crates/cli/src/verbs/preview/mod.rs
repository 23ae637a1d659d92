//! `stackmend preview`.

mod groups;
mod input;
mod markdown;
mod sentences;

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use stackmend_core::{
    model::{Depth, SetName, SetRef},
    preview::{Basis, ChangedSet, Proposed, SetChange, Verdict},
    text::count,
};
use stackmend_engine::observe::{PreviewStep, ReadSet, SetPreview};

use self::{
    groups::Group,
    input::{ChangeArgs, Planned},
};
use crate::{
    filters::FilterArgs,
    hub::{HubArgs, MemberRole},
    policy::in_use::{PolicyInUse, PolicyUsed},
    view::{
        names::Names,
        output::{Output, Page, note},
        terminal::Progress,
    },
};

/// Of each list that tells of no loss.
const MOST_LINES: usize = 12;

#[derive(clap::Args)]
pub struct Args {
    /// The StackSet. With --terraform, all that the plan changes, unless one is named
    set: Option<SetName>,
    #[command(flatten)]
    change: ChangeArgs,
    /// Mark the accounts that this policy protects, in place of the pushed one
    #[arg(short, long, value_name = "POLICY")]
    file: Option<PathBuf>,
    /// Exit with 3 if something would or might be lost, 1 if an instance would fail or cannot be read, and 2 for other changes
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    filters: FilterArgs,
    #[command(flatten)]
    member_role: MemberRole,
}

#[derive(Serialize)]
pub struct Preview {
    /// Every instance was judged by its own stack.
    complete: bool,
    policy: PolicyUsed,
    /// How many instances have each verdict.
    summary: BTreeMap<Verdict, usize>,
    groups: Vec<Group>,
    /// What a Terraform plan does to sets besides changing their definitions.
    not_judged: Vec<String>,
    notices: Vec<String>,
    api_calls: BTreeMap<&'static str, u64>,
    #[serde(skip)]
    verdicts_besides: Vec<Verdict>,
    #[serde(skip)]
    detailed_exitcode: bool,
}

pub async fn run(hub: &HubArgs, mut args: Args) -> Result<Preview> {
    args.filters.sets.extend(args.set.or_else(|| args.change.take_set()));
    ensure!(
        args.filters.stacks.is_empty(),
        "--stack: only a StackSet can be previewed. A plain stack has change sets"
    );
    let (change, plan) = args.change.read(&args.filters.sets)?;
    let PolicyInUse { hub, context, policy, .. } = PolicyInUse::load(hub, args.file).await?;
    let engine = &hub.reading_members_as(args.member_role).engine;
    let scope = args.filters.scope(engine, &context, Depth::Stacks).await?;
    let progress = Progress::new(engine, "Reading the organization");
    let names = Names::from(progress.during(engine.aws.account_listing()).await?);

    let (mut changes, mut besides) = (Vec::<(SetRef, SetChange)>::new(), Vec::new());
    let is_of_plan = plan.is_some();
    if let Some(plan) = plan {
        let sets = progress.during(context.sets(engine)).await?;
        for planned in plan.into_iter().filter_map(|it| input::of_plan(it, &sets, &scope, &change)) {
            match planned {
                Planned::Update(set, change) => changes.push((set, change)),
                Planned::NotJudged(verdict, sentence) => besides.push((verdict, sentence)),
            }
        }
    }
    // A new file behind the same template_url is in no plan, and the set's next update deploys it.
    if changes.is_empty() && (!is_of_plan || matches!(change.template, Proposed::New(_))) {
        changes.extend(scope.sets.iter().flatten().map(|set| (set.clone(), change.clone())));
    }

    let (mut groups, mut notices) = (Vec::new(), Vec::new());
    for (set, change) in changes {
        let name = set.id.name();
        let Some(read) = progress.during(ReadSet::read(engine, &context, &set)).await? else {
            bail!(
                "AWS listed the StackSet {name}, and then did not find it. It may just have been deleted; try again"
            );
        };
        let changed = &ChangedSet::new(read.set.clone(), &change).with_context(|| name.to_owned())?;
        notices.extend(changed.notices().into_iter().map(|notice| format!("{name}: {notice}")));
        notices.extend(
            read.is_busy()
                .then(|| format!("{name}: An operation is running, so its stacks may still change.")),
        );
        let tell = |step| {
            match step {
            PreviewStep::Judged { accounts, of } => progress.set("Judging accounts", accounts, of),
            PreviewStep::ReadsOverrides { instances, takes } => progress.while_hidden(|| {
                let instances = count(instances, "instance");
                note(format!("note: reading the overrides of {instances} of {name}, with a call for each, takes about {takes:#}."));
            }),
        }
        };
        let (accounts, operations) = (&names.accounts, &read.operations);
        let preview = SetPreview { engine, context: &context, scope: &scope, accounts, changed, operations };
        let judged = progress.during(Box::pin(preview.run(tell))).await?;
        notices.extend(judged.is_empty().then(|| format!("{name}: No instance is in view.")));
        groups.extend(
            judged
                .into_iter()
                .map(|(prediction, places)| Group::new(name, prediction, places, &names, context.policy())),
        );
    }
    groups.sort_by_key(|group| (group.verdict, std::cmp::Reverse(group.instances.len())));

    let mut summary = BTreeMap::new();
    groups.iter().for_each(|group| *summary.entry(group.verdict).or_default() += group.instances.len());
    if engine.aws.reads_only_stacks && summary.keys().any(|verdict| *verdict != Verdict::Unchanged) {
        notices.push("Without a hub, retentions and sizes are taken from the templates. One that was changed by hand is not seen.".into());
    }
    besides.sort();
    let (verdicts_besides, not_judged): (Vec<_>, Vec<_>) = besides.into_iter().unzip();
    let is_whole = |group: &Group| !matches!(group.prediction.basis, Basis::SetTemplate | Basis::Unread(_));
    Ok(Preview {
        complete: groups.iter().all(is_whole) && verdicts_besides.iter().all(|it| *it == Verdict::Changes),
        policy,
        summary,
        groups,
        not_judged,
        notices,
        api_calls: engine.aws.calls(),
        verdicts_besides,
        detailed_exitcode: args.detailed_exitcode,
    })
}

impl Preview {
    /// Has no text from elsewhere.
    fn headline(&self) -> String {
        let parts = Vec::from_iter(
            self.summary.iter().map(|(verdict, n)| format!("{n} {}", sentences::verdict(*verdict))),
        );
        let mut line = match self.summary.values().sum() {
            0 if self.not_judged.is_empty() => "No instance gets a new template, parameter or tag.".into(),
            0 => "No instance could be judged.".into(),
            all => format!("Of {}, {}.", count(all, "instance"), parts.join(", ")),
        };
        let of_basis = |group: &&Group| group.prediction.basis == Basis::SetTemplate;
        let estimated: usize = self.groups.iter().filter(of_basis).map(|group| group.instances.len()).sum();
        if estimated > 0 {
            line += &format!(" For {estimated}, the stack itself could not be read.");
        }
        if !self.not_judged.is_empty() {
            line +=
                &format!(" Not judged here: {} of the plan.", count(self.not_judged.len(), "other change"));
        }
        line
    }
}

impl Output for Preview {
    fn write(&self, page: &mut Page) {
        page.heading(self.headline());
        for group in &self.groups {
            page.heading(format!("{}: {}", group.stack_set, group.headline()));
            for section in sentences::sections(group) {
                let shown = if section.is_folded { MOST_LINES } else { usize::MAX };
                page.line(format!("  {}:", section.title));
                section.lines.iter().take(shown).for_each(|line| page.line(format!("    {line}")));
                if section.lines.len() > shown {
                    page.line(format!(
                        "    And {} more, which --output json lists.",
                        section.lines.len() - shown
                    ));
                }
            }
        }
        if !self.not_judged.is_empty() || !self.notices.is_empty() {
            page.blank_line();
        }
        self.not_judged.iter().chain(&self.notices).for_each(|line| page.warning(line));
    }

    fn markdown(&self) -> Option<String> {
        Some(markdown::comment(self))
    }

    fn exit_code(&self) -> u8 {
        let gravest = self.summary.keys().chain(&self.verdicts_besides).min();
        match gravest.filter(|_| self.detailed_exitcode) {
            Some(Verdict::LosesData | Verdict::LosesResources | Verdict::CannotBeJudged) => 3,
            Some(Verdict::Fails | Verdict::Unread) => 1,
            Some(Verdict::Changes) => 2,
            Some(Verdict::Unchanged) | None => 0,
        }
    }
}
