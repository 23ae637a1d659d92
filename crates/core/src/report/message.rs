//! The message that people read after a run.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    finding::{Action, Finding, HoldCode, Outcome, Settled, StackEffect},
    model::{AccountId, Kind, PlanId, RunId, TeamName},
    report::{Selection, Status, kept, losses, read_failures},
    template::Effect,
    text::{clip, count, list, plain},
};

/// These keep a message readable, and under SNS's 256 KiB.
const MOST_GROUPS: usize = 12;
const MOST_VARIANTS: usize = 4;
const LONGEST_LINE: usize = 3_000;
const LONGEST_BODY_BYTES: usize = 200_000;
const DELETED: &str = "DELETED";

pub struct RunSummary<'a> {
    pub run: &'a RunId,
    /// What started the run, in words.
    pub trigger: &'a str,
    pub execution_url: &'a str,
    pub approve_machine_arn: &'a str,
    /// The options that point the command line at this hub.
    pub cli_options: &'a str,
    pub selection: &'a Selection<'a>,
    /// What to approve the selection's actions by.
    pub plan: Option<&'a PlanId>,
    pub team: Option<&'a TeamName>,
    /// The accounts that have moved with no event to announce it.
    pub missed_events: &'a [String],
    /// Why the run broke off.
    pub breakdown: Option<&'a str>,
}

#[derive(Debug)]
pub struct Message {
    pub subject: String,
    pub body: String,
    pub status: Status,
    pub needs_approval: bool,
    /// It tells of something that was deleted, replaced or shrunk.
    pub destroyed: bool,
    pub kinds: BTreeSet<String>,
    pub stack_sets: BTreeSet<String>,
    pub stacks: BTreeSet<String>,
}

type Entry<'a> = (&'a Finding, Option<&'a Outcome>);

impl<'a> RunSummary<'a> {
    /// None for a run that has nothing new to say.
    pub fn message(&self) -> Option<Message> {
        let selection = self.selection;
        if selection.is_empty() && self.missed_events.is_empty() && self.breakdown.is_none() {
            return None;
        }
        let with = |wanted: fn(&Outcome) -> bool| {
            entries(selection.outcomes.iter().copied().filter(|settled| wanted(&settled.outcome)))
        };
        let repaired = |effect| {
            let mut all = with(|outcome| matches!(outcome, Outcome::Repaired(_)));
            all.retain(|(finding, _)| finding.impact.stack == effect);
            all
        };
        let in_plan = |findings: &[&'a Finding]| -> Vec<Entry<'a>> {
            findings.iter().filter(|_| self.plan.is_some()).map(|finding| (*finding, None)).collect()
        };
        let approvable = in_plan(&selection.approvable);
        let others = selection.new_findings.iter().filter(|finding| !finding.belongs_in_a_plan());
        let others: Vec<Entry> = others.map(|finding| (*finding, None)).collect();
        let sections = [
            ("FAILED", "failed", entries(selection.failures.iter().copied())),
            (
                "CANCELLED BEFORE THEY WERE REACHED",
                "cancelled",
                with(|outcome| *outcome == Outcome::Cancelled),
            ),
            ("WAITING FOR APPROVAL", "to approve", approvable),
            ("NOT REPAIRED", "not repaired", others),
            (
                "WAITING FOR A WINDOW OR THE END OF A FREEZE",
                "waiting",
                in_plan(&selection.waiting_for_calendar),
            ),
            ("UNFINISHED", "unfinished", with(Outcome::is_unfinished)),
            ("REMOVED, TO BE CREATED AGAIN", "being rebuilt", entries(selection.rebuilding.iter().copied())),
            (DELETED, "deleted", repaired(Some(StackEffect::Delete))),
            ("DETACHED FROM THEIR SETS", "detached", repaired(Some(StackEffect::Release))),
            ("REPAIRED", "repaired", repaired(None)),
            (
                "ENDED WITH NO REPAIR",
                "ended",
                selection.ended.iter().map(|it| (*it, Some(&Outcome::Ended))).collect(),
            ),
        ];
        let needs_approval = !sections[2].2.is_empty();
        let shown = || sections.iter().filter(|(_, _, entries)| !entries.is_empty());
        let findings = || shown().flat_map(|(_, _, entries)| entries).map(|(finding, _)| *finding);
        let ids: BTreeSet<_> = findings().map(|finding| &finding.key.owner).collect();
        let labels: BTreeSet<_> = ids.iter().map(|id| id.label()).collect();

        let mut headline: Vec<_> = self.breakdown.iter().map(|_| "run failed".to_owned()).collect();
        // Early, so that a subject which is cut short still has it.
        let destroyed = losses::destroyed(&selection.losses);
        headline.extend(destroyed.iter().cloned());
        headline.extend((!self.missed_events.is_empty()).then(|| "events are not arriving".to_owned()));
        headline.extend(
            shown()
                .filter(|(title, ..)| *title != DELETED)
                .map(|(_, word, entries)| format!("{} {word}", entries.len())),
        );
        headline.extend((!selection.notices.is_empty()).then(|| count(selection.notices.len(), "notice")));
        if headline.is_empty() {
            return None;
        }
        let headline = headline.join(", ");
        let sets = if labels.is_empty() { String::new() } else { format!(" ({})", list(&labels)) };

        let of_team = self.team.map_or(String::new(), |team| format!(" for {team}"));
        let mut lines =
            vec![format!("stackmend{of_team}: {headline}."), format!("Started by {}.", self.trigger)];
        if let Some(cause) = self.breakdown {
            lines.extend(["".into(), "THE RUN FAILED".into(), cause.into()]);
            lines.push("Its locks are released. The next sweep looks again, and takes up any operation that it left running.".into());
        }
        if !self.missed_events.is_empty() {
            lines.extend([String::new(), "EVENTS ARE NOT ARRIVING".into(), self.about_missed_events()]);
        }
        for (title, _, entries) in shown() {
            lines.extend([String::new(), format!("{title} ({})", entries.len())]);
            let (open, mut entries): (Vec<_>, Vec<_>) = entries.iter().partition(|(_, done)| done.is_none());
            let mut open = open.into_iter().map(|(finding, _): Entry| finding).collect();
            for line in read_failures::take_shared(&mut open).into_iter().take(MOST_GROUPS) {
                lines.extend([String::new(), line]);
            }
            entries.extend(open.into_iter().map(|finding| (finding, None)));
            self.describe(&entries, &mut lines);
        }
        if !selection.notices.is_empty() {
            lines.extend([String::new(), "NOTICES".into()]);
            lines.extend(selection.notices.iter().take(MOST_GROUPS).copied().cloned());
        }
        let mut body = lines.iter().map(|line| clip(line, LONGEST_LINE)).collect::<Vec<_>>().join("\n");
        body.truncate(body.floor_char_boundary(LONGEST_BODY_BYTES));
        if let Some(plan) = self.plan {
            body.extend(needs_approval.then(|| self.how_to_approve(plan)));
            body.extend(selection.plan().any(|it| it.next_opening().is_some()).then(|| {
                format!(
                    "\n\nTo approve all that is waiting and run it at once, whatever the windows and freezes say:\n  \
                     stackmend approve {plan} --now --reason 'WHY' {}",
                    self.cli_options
                )
            }));
        }
        if selection.is_interim {
            body.push_str("\n\nThe run is still going. It sends another message if it has more to say.");
        }
        body.push_str(&format!("\n\nExecution: {}\nRun: {}\n", self.execution_url, self.run));

        Some(Message {
            subject: clip(&format!("stackmend: {headline}{sets}"), 99),
            body,
            status: match selection.status {
                _ if self.breakdown.is_some() => Status::Failed,
                status if status != Status::Failed && !self.missed_events.is_empty() => Status::Held,
                Status::Healthy => Status::Reported,
                status => status,
            },
            needs_approval,
            destroyed: !destroyed.is_empty(),
            kinds: findings().map(|finding| finding.key.kind.to_string()).collect(),
            stack_sets: ids.iter().filter_map(|id| id.set_name()).map(String::from).collect(),
            stacks: ids.iter().filter_map(|id| id.plain_stack_name()).map(String::from).collect(),
        })
    }

    fn about_missed_events(&self) -> String {
        format!(
            "A sweep found that {} had moved to another OU ({}), and no event has announced that. Until events \
             arrive again, only sweeps notice a move. Run `stackmend doctor {}`, and check that the management \
             account has a CloudTrail trail that is logging and the stack from management.yaml.",
            count(self.missed_events.len(), "account"),
            list(self.missed_events),
            self.cli_options
        )
    }

    fn how_to_approve(&self, plan: &PlanId) -> String {
        let Self { approve_machine_arn, cli_options, .. } = self;
        let keeping = self.selection.approvable.iter().any(|it| can_be_approved_with_its_data_kept(it)).then(|| {
            format!(
                "\n\nTo remove those stacks and keep their data, with its keys, network and policies:\n  stackmend approve \
                 {plan} --keep-data {cli_options}\nor add \"keep_data\":true to the input below."
            )
        });
        let keeping = keeping.unwrap_or_default();
        format!(
            "{keeping}\n\nTo approve everything under WAITING FOR APPROVAL, within 24 hours (the first command lists it in full \
             and asks):\n  stackmend approve {plan} {cli_options}\nor\n  aws stepfunctions start-execution --state-machine-arn \
             {approve_machine_arn} --input '{{\"plan\":\"{plan}\"}}'\nTo approve only a part, add --account, --set or --kind to the first command, or \
             \"accounts\", \"stack_sets\" or \"kinds\" to the input."
        )
    }

    /// One paragraph for each set, kind and repair, with the places that share their details together.
    fn describe(&self, entries: &[Entry], lines: &mut Vec<String>) {
        let mut groups: BTreeMap<_, BTreeMap<Vec<String>, Vec<&Finding>>> = BTreeMap::new();
        let mut earlier: BTreeMap<_, Vec<&Settled>> = BTreeMap::new();
        for settled in &self.selection.report.settled {
            earlier
                .entry((&settled.finding.key.owner, &settled.finding.key.place))
                .or_default()
                .push(settled);
        }
        let report = self.selection.report;
        let label = |id: &AccountId| {
            let mut all = report.settled.iter().map(|settled| &settled.finding).chain(&report.open);
            all.find(|it| it.key.account() == Some(id)).and_then(Finding::account_label).unwrap_or_else(
                || if self.team.is_some() { "another account".into() } else { id.to_string() },
            )
        };
        for (finding, outcome) in entries {
            let key = &finding.key;
            let before = earlier.get(&(&key.owner, &key.place)).into_iter().flatten().filter(|settled| {
                let repaired = matches!(outcome, Some(Outcome::Repaired(_)));
                repaired && !matches!(settled.outcome, Outcome::Repaired(_))
            });
            let variants = groups.entry((key.owner.label(), key.kind, finding.repair())).or_default();
            variants.entry(details(finding, *outcome, before.copied(), label)).or_default().push(*finding);
        }
        for ((set, kind, _), variants) in groups.iter().take(MOST_GROUPS) {
            lines.extend([String::new(), format!("{set}: {kind}")]);
            for (details, findings) in variants.iter().take(MOST_VARIANTS) {
                lines.push(format!(
                    "  Where:    {}",
                    list(findings.iter().copied().map(Finding::place_label))
                ));
                lines.extend(details.iter().map(|detail| format!("  {detail}")));
            }
            let more: Vec<_> =
                variants.values().skip(MOST_VARIANTS).flatten().copied().map(Finding::place_label).collect();
            lines.extend((!more.is_empty()).then(|| format!("  Also in:  {} (details differ)", list(more))));
            let needs_a_look = entries.iter().any(|(_, outcome)| outcome.is_none_or(Outcome::failed));
            let first = variants.values().flatten().next().filter(|_| needs_a_look);
            lines.extend(
                first.map(|finding| format!("  To look:  {}", finding.key.command_to_look(self.cli_options))),
            );
        }
        let more = groups.keys().skip(MOST_GROUPS).map(|(set, kind, _)| format!("{set}: {kind}"));
        lines.extend(
            (groups.len() > MOST_GROUPS)
                .then(|| format!("Not shown: {}. `stackmend status` has them all.", list(more))),
        );
    }
}

fn entries<'a>(settled: impl Iterator<Item = &'a Settled>) -> Vec<Entry<'a>> {
    settled.map(|settled| (&settled.finding, Some(&settled.outcome))).collect()
}

fn details<'a>(
    finding: &Finding,
    outcome: Option<&Outcome>,
    before: impl Iterator<Item = &'a Settled>,
    label: impl Fn(&AccountId) -> String,
) -> Vec<String> {
    if outcome == Some(&Outcome::Ended) {
        let was_only_suspected = finding.resources.is_empty()
            && matches!(finding.key.kind, Kind::ResourceDeleted | Kind::ResourceModified);
        let now = match was_only_suspected {
            true => {
                "It was undone, or CloudTrail's report of it has grown too old. Check the resource in the account"
            }
            false => "stackmend no longer finds it, and has nothing to approve or repair",
        };
        return vec![format!("Was:      {}", finding.summary), format!("Now:      {now}")];
    }
    let mut details = vec![format!("Wrong:    {}", finding.summary)];
    details.extend(finding.cause.iter().map(|cause| format!("Cause:    {cause}")));
    let Some(action) = &finding.action else { return details };
    details.extend(
        before.filter_map(|settled| {
            Some(format!("Before:   {} {}", settled.finding.repair()?, settled.outcome))
        }),
    );
    let approved = finding
        .approver
        .as_ref()
        .map_or(String::new(), |approver| format!(", approved by {}", plain(approver)));
    details.extend(finding.approval_reason.iter().map(|reason| format!("Reason:   {reason}")));
    let repair = action.repair();
    match outcome {
        Some(Outcome::Repaired(proof)) => {
            details.push(format!("Done:     {repair}{approved}"));
            details.extend(fate_of_the_stack(action, finding.key.kind));
            details.extend(effects(finding, true));
            details.push(format!("Verified: a fresh read shows that {proof}"));
        }
        Some(Outcome::Cleared) => {
            details.push(format!("Tried:    {repair}{approved}, which {}", Outcome::Cleared));
            details.extend(effects(finding, true));
        }
        Some(outcome) => details.push(format!("Tried:    {repair}{approved}, which {outcome}")),
        None => {
            details.push(format!("Repair:   {repair}"));
            details.extend(effects(finding, false));
            if can_be_approved_with_its_data_kept(finding) {
                details.push(
                    "Or:       approve with --keep-data, which removes the stack and keeps its data".into(),
                );
            }
            details.extend(
                finding
                    .holds
                    .iter()
                    .filter(|hold| !hold.is_quiet() || hold.code() == HoldCode::Calendar)
                    .map(|hold| format!("Held:     {}", hold.describe(&label))),
            );
        }
    }
    details
}

/// A line for each effect by which something is lost or left behind.
fn effects(finding: &Finding, is_done: bool) -> Vec<String> {
    let impact = &finding.impact;
    let lists_kept = !(finding.keeps_data && is_done);
    let deletes_stack = impact.stack == Some(StackEffect::Delete);
    let line = |word: &str, what: String| format!("{:<10}{what}", format!("{word}:"));
    let mut lines = Vec::new();
    if deletes_stack && impact.with(Effect::Delete).next().is_none() {
        lines.push(line(if is_done { "Deleted" } else { "Destroys" }, "the stack".into()));
    }
    for (words, effect, resources) in
        impact.groups().filter(|(_, effect, _)| effect.is_loss() || *effect == Effect::Keep && lists_kept)
    {
        let with = if deletes_stack && effect == Effect::Delete { "the stack, with " } else { "" };
        lines.push(line(words[usize::from(is_done)], format!("{with}{}", list(resources))));
    }
    if finding.keeps_data {
        lines.extend(kept::lines(impact, is_done).into_iter().map(|(word, what)| line(word, what)));
    }
    lines
}

fn can_be_approved_with_its_data_kept(finding: &Finding) -> bool {
    finding.can_keep_data() && finding.is_held_by(HoldCode::DataLoss) && finding.is_approvable()
}

fn fate_of_the_stack(action: &Action, kind: Kind) -> Option<String> {
    let Action::DetachInstance { instance } = action else { return None };
    let roles =
        if kind == Kind::AccountClosed { ". Its roles remain, and trust whom they trusted" } else { "" };
    Some(format!("Kept:     the stack {}, now outside the set{roles}", instance.stack.as_ref()?.stack_name()))
}
