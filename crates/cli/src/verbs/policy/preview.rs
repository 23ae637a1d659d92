//! What the run after a push would do. `policy diff`, `policy push` and `policy rollback` all show this.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;
use stackmend_core::{
    finding::{Finding, FindingKey, Hold, HoldCode, Standing},
    model::{Depth, Kind, Mode, Repair, Resource, SetRef, StackSet},
    policy::{Candidate, PolicyChange, RemovedGuard},
    text::count,
};
use stackmend_engine::{
    Engine,
    observe::{Context, Purpose, Survey},
    push::Proposal,
    round::{self, Decided, RunSoFar},
};
use strum::IntoEnumIterator;

use super::changes::{self, Change};
use crate::{
    examination,
    view::{findings::Findings, output::Page},
};

#[derive(Serialize)]
pub struct Preview {
    /// 0 if there is no pushed policy.
    pub replaces_version: u64,
    pub changes: Vec<Change>,
    pub guards_removed: Vec<RemovedGuard>,
    /// Counts `findings`, held or not.
    pub summary: Summary,
    pub findings: Findings,
    /// These are open under the same hold with or without the push.
    pub already_open: Findings,
    /// False if something could not be read, or a set was busy.
    pub complete: bool,
    /// What was not judged could lead to a loss that this does not show.
    #[serde(skip)]
    pub may_hide_a_loss: bool,
    pub notices: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct Summary {
    pub create: usize,
    pub update: usize,
    /// Also what would be replaced, shrunk or released.
    pub destroy: usize,
    /// Those of the updates whose failure would lead to a loss, such as a rebuild.
    pub may_destroy: usize,
    pub held: usize,
}

impl Summary {
    fn of(findings: &[Finding]) -> Self {
        let mut summary = Self::default();
        for finding in findings.iter().filter(|finding| !finding.is_ignored()) {
            *match finding.repair() {
                None => continue,
                Some(_) if finding.impact.loses_anything() => &mut summary.destroy,
                Some(Repair::CreateInstance) => &mut summary.create,
                Some(_) => &mut summary.update,
            } += 1;
            summary.may_destroy +=
                usize::from(!finding.impact.loses_anything() && finding.may_lose_anything());
            summary.held += usize::from(!told_holds(finding).is_empty());
        }
        summary
    }
}

fn told_holds(finding: &Finding) -> Vec<HoldCode> {
    finding.holds.iter().filter(|hold| !hold.is_quiet()).map(Hold::code).collect()
}

fn is_going_to_run(finding: &Finding) -> bool {
    finding.standing_without(&[HoldCode::Paused, HoldCode::Queued]) <= Standing::WaitingForTime
}

/// `running` are the repairs that are going to run, and one of those can clear the way for a loss.
fn is_as_before(finding: &Finding, open: &Finding, running: &[FindingKey]) -> bool {
    let is_nearby = |it: &FindingKey| it.owner == finding.key.owner || it.account() == finding.key.account();
    let may_be_let_go =
        finding.may_lose_anything() && finding.waits_for_a_repair() && running.iter().any(is_nearby);
    let is_known = |lost: &Resource| open.impact.lost().any(|known| known.is_declared_like(lost));
    let loses_more =
        !finding.impact.lost().all(is_known) || finding.impact.stack.is_some() && open.impact.stack.is_none();
    (finding.repair(), told_holds(finding)) == (open.repair(), told_holds(open))
        && !(is_going_to_run(finding) || may_be_let_go)
        && (is_unread_as_before(finding, open) || !loses_more)
}

/// The hub has met the same lasting error in that member account, on the very same fault.
fn is_unread_as_before(finding: &Finding, open: &Finding) -> bool {
    let is_of_member = finding.action.is_some() || finding.depth > Depth::Instances;
    let call =
        |it: &Finding| it.unread().filter(|error| !error.is_transient()).map(|error| error.call.clone());
    is_of_member
        && finding.evidence == open.evidence
        && call(finding).is_some()
        && call(finding) == call(open)
}

/// `open` is the hub's record of it.
fn may_hide_a_loss(
    finding: &Finding,
    open: Option<&Finding>,
    survey: &Survey,
    is_left_alone: impl Fn(&FindingKey) -> bool,
) -> bool {
    (finding.unread().is_some() || survey.estimated.contains(&finding.key))
        && finding.creation().is_none()
        && !open.is_some_and(|open| is_unread_as_before(finding, open))
        && !(finding.is_ignored() && (finding.action.is_some() || is_left_alone(&finding.key)))
}

pub fn removed_guard(RemovedGuard { stack_set, key, change }: &RemovedGuard) -> String {
    format!("{}{key} {change}", stack_set.as_ref().map_or(String::new(), |set| format!("{set}: ")))
}

impl Preview {
    /// `is_new` is false for a policy that is the current one already.
    pub async fn of(
        engine: &Engine,
        proposal: &Proposal,
        is_new: bool,
        mut notices: Vec<String>,
    ) -> Result<Self> {
        let context = if is_new { proposal.what_if(engine).await? } else { Context::load(engine).await? };
        let scope = proposal.scope(&context.sets(engine).await?);
        let (mut survey, names) =
            examination::survey(engine, &context, (scope, Purpose::Preview), |_| {}).await?;
        add_unchecked_open_findings(engine, &context, &mut survey).await?;
        let Decided { mut round, is_complete, known, .. } =
            round::decide(engine, &context, &mut survey, RunSoFar::default()).await?;
        notices.extend(examination::notices(&survey));

        let policy = &proposal.policy;
        round
            .findings
            .retain(|it| it.key.owner.is_plain_stack() || policy.stack_sets.contains_key(&it.key.owner));
        // An entry that ignores only `unknown` silences the failed read, and not what it hides.
        let is_left_alone = |key: &FindingKey| {
            let account = key.account().and_then(|id| names.accounts.get(id));
            let candidate = key.under(account.map_or(&[], |it| &it.ancestry));
            Kind::iter().all(|kind| policy.ignoring(Candidate { kind, ..candidate }, engine.now()).is_some())
        };
        let open: BTreeMap<_, _> = known.iter().map(|open| (&open.finding.key, &open.finding)).collect();
        let is_repaired = |set: &SetRef| {
            proposal
                .policy
                .stack_sets
                .get(&set.id)
                .is_some_and(|rules| rules.least_strict_mode() != Mode::Report)
        };
        let may_hide_a_loss = survey.busy.iter().any(is_repaired)
            || round
                .findings
                .iter()
                .any(|it| may_hide_a_loss(it, open.get(&it.key).copied(), &survey, is_left_alone));
        let running =
            Vec::from_iter(round.findings.iter().filter(|it| is_going_to_run(it)).map(|it| it.key.clone()));
        let (already_open, new): (Vec<_>, Vec<_>) = (round.findings.into_iter()).partition(|finding| {
            open.get(&finding.key).is_some_and(|open| is_as_before(finding, open, &running))
        });
        let (old, sets) = (
            proposal.replaces.as_ref().map(|old| &*old.policy),
            survey.observed.iter().map(|it| &it.read.set),
        );
        let change = PolicyChange {
            old,
            new: &proposal.policy,
            tree: &names.tree,
            accounts: &Vec::from_iter(names.accounts.values()),
            sets_that_delete_stacks: sets.filter(|set| !set.retains_stacks).map(|set| &set.set.id).collect(),
            now: engine.now(),
        };
        Ok(Self {
            replaces_version: proposal.replaced_version(),
            changes: changes::between(old, &proposal.policy),
            guards_removed: change.removed_guards(),
            summary: Summary::of(&new),
            findings: Findings { all: new, names: names.clone() },
            already_open: Findings { all: already_open, names },
            complete: is_complete && !may_hide_a_loss,
            may_hide_a_loss,
            notices,
        })
    }

    pub fn title(&self) -> String {
        match self.replaces_version {
            0 => "The first policy".into(),
            version if self.changes.is_empty() => format!("No key differs from version {version}"),
            version => format!("Changes from version {version}"),
        }
    }

    pub fn headline(&self) -> String {
        let Summary { create, update, destroy, may_destroy, held } = self.summary;
        let mut text = format!(
            "{create} to create, {update} to update, and {destroy} to delete, replace, shrink or release; {held} of them held."
        );
        if may_destroy > 0 {
            text += &format!(" If they fail, {} can lead to a loss.", count(may_destroy, "update"));
        }
        if !self.guards_removed.is_empty() {
            text += &format!(" It takes away {}.", count(self.guards_removed.len(), "guard"));
        }
        text
    }

    pub fn caveats(&self) -> Vec<String> {
        let open = self.already_open.all.len();
        let apart = format!(
            "Not counted: {} open already, under the same hold. `stackmend status` lists them.",
            count(open, "finding")
        );
        let incomplete = "Incomplete: not everything could be judged, so there may be more.".to_owned();
        [(open > 0, apart), (!self.complete, incomplete)]
            .into_iter()
            .filter_map(|(is, text)| is.then_some(text))
            .collect()
    }

    pub fn write(&self, page: &mut Page) {
        page.heading(self.title().to_uppercase());
        changes::write(page, &self.changes);
        if !self.guards_removed.is_empty() {
            page.heading("GUARDS THAT IT TAKES AWAY");
            self.guards_removed.iter().for_each(|guard| page.warning(format!("  {}", removed_guard(guard))));
        }
        page.heading("WHAT A PUSH WOULD DO");
        self.findings.write_every_group(page);
        page.heading(self.headline());
        self.caveats().iter().for_each(|caveat| page.line(caveat));
        self.notices.iter().for_each(|notice| page.warning(notice));
    }
}

/// The hub takes up an open finding that this caller cannot read, or whose set is busy now, so it is shown as it
/// was last seen.
async fn add_unchecked_open_findings(engine: &Engine, context: &Context, survey: &mut Survey) -> Result<()> {
    let unread = survey.findings.iter().filter(|it| it.read_error.is_some());
    let unread: BTreeSet<_> = unread.filter_map(|it| it.key.place.clone()).collect();
    let counted = survey.findings.iter().filter(|it| it.key.cause.is_some());
    let partly_unread: BTreeSet<_> = counted.map(|it| it.key.owner.clone()).collect();
    let is_hidden = |key: &FindingKey| {
        key.place.as_ref().is_some_and(|it| unread.contains(it))
            || partly_unread.contains(&key.owner)
            || survey.busy.iter().any(|set| set.id == key.owner)
    };
    let is_due =
        |open: &Finding| open.depth > Depth::Instances && open.action.is_some() && is_hidden(&open.key);
    for mut open in Vec::from_iter(survey.elsewhere().into_iter().filter(is_due)) {
        let observed = survey.observed.iter().find(|observed| observed.read.set.set.id == open.key.owner);
        let view = match (observed, SetRef::of_plain_stack(&open.key.owner)) {
            (Some(observed), _) => observed.read.view(engine, context).await?,
            (None, Some(stack)) => context.view_of(StackSet::of_plain_stacks(stack), engine.now()),
            (None, None) => continue,
        };
        if let Some(Ok(account)) = open.key.account().and_then(|id| survey.accounts.get(id)) {
            view.apply_policy_to(&mut open, account);
            survey.estimated.insert(open.key.clone());
            survey.findings.push(open);
        }
    }
    Ok(())
}
