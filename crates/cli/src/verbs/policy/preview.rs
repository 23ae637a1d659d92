//! What the run after a push would do. `policy diff`, `policy push` and `policy rollback` all show this.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use stackmend_core::{
    finding::{Finding, HoldCode},
    model::{Depth, Repair, SetRef, StackSet},
    round::is_complete,
    text::count,
};
use stackmend_engine::{
    Engine,
    observe::{Context, Purpose, Survey},
    push::Proposal,
    round::Decided,
};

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
    /// Counts `findings`, held or not.
    pub summary: Summary,
    pub findings: Findings,
    /// These are open under the same hold with or without the push.
    pub already_open: Findings,
    /// False if something could not be read, or a set was busy.
    pub complete: bool,
    pub notices: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct Summary {
    pub create: usize,
    pub update: usize,
    /// Also what would be replaced, shrunk or released.
    pub destroy: usize,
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
            summary.held += usize::from(first_hold(finding).is_some());
        }
        summary
    }
}

fn first_hold(finding: &Finding) -> Option<HoldCode> {
    finding.holds.iter().find(|hold| !hold.is_quiet()).map(|hold| hold.code())
}

/// A repair that nothing holds is about to run, however long it has been open.
fn is_as_before(finding: &Finding, open: &Finding) -> bool {
    (finding.repair(), first_hold(finding)) == (open.repair(), first_hold(open))
        && (finding.action.is_none() || first_hold(finding).is_some())
        && (open.impact.loses_anything() || !finding.impact.loses_anything())
}

fn lacks_the_member_role(finding: &Finding) -> bool {
    finding.unread().is_some_and(|error| error.call == "sts:AssumeRole")
}

impl Preview {
    /// `is_new` is false for a policy that is the current one already.
    pub async fn of(
        engine: &Engine,
        proposal: &Proposal,
        is_new: bool,
        mut notices: Vec<String>,
    ) -> Result<Self> {
        let context = if is_new { proposal.context(engine).await? } else { Context::load(engine).await? };
        let scope = proposal.scope(&context.sets(engine).await?);
        let (mut survey, names) =
            examination::survey_showing(engine, &context, (scope.clone(), Purpose::Preview), |_| {}).await?;
        if survey.findings.iter().any(lacks_the_member_role) {
            let (estimated, _) = examination::survey(engine, &context, scope).await?;
            use_records_and_estimates(engine, &context, &mut survey, estimated).await?;
            notices.push(
                "Some accounts could not be read through the member read role. There, what a repair would do is taken \
                 from the set's template and from the open findings, and the hub may hold it for further reasons."
                    .into(),
            );
        }
        let busy = survey.busy.iter().map(|set| set.id.name());
        notices.extend(
            busy.map(|set| format!("An operation is running on {set}, so its findings may not last.")),
        );

        let Decided { round, known, .. } = examination::decide(engine, &context, &mut survey).await?;
        let (complete, all) = (is_complete(&round.findings, survey.busy.len()), round.findings);
        let open: BTreeMap<_, _> = known.iter().map(|open| (&open.finding.key, &open.finding)).collect();
        let (already_open, new): (Vec<_>, Vec<_>) = all
            .into_iter()
            .partition(|finding| open.get(&finding.key).is_some_and(|open| is_as_before(finding, open)));
        Ok(Self {
            replaces_version: proposal.replaced_version(),
            changes: changes::between(proposal.replaces.as_ref().map(|old| &*old.policy), &proposal.policy),
            summary: Summary::of(&new),
            findings: Findings { all: new, names: names.clone() },
            already_open: Findings { all: already_open, names },
            complete,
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
        let Summary { create, update, destroy, held } = self.summary;
        format!(
            "{create} to create, {update} to update, and {destroy} to delete, replace, shrink or release; {held} of them held."
        )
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
        page.heading("WHAT A PUSH WOULD DO");
        self.findings.write_every_group(page);
        page.heading(self.headline());
        self.caveats().iter().for_each(|caveat| page.line(caveat));
        self.notices.iter().for_each(|notice| page.warning(notice));
    }
}

/// The hub reads member accounts with its own roles, so what this caller cannot read must still be shown.
async fn use_records_and_estimates(
    engine: &Engine,
    context: &Context,
    survey: &mut Survey,
    estimated: Survey,
) -> Result<()> {
    let unread: Vec<_> =
        survey.findings.extract_if(.., |it| lacks_the_member_role(it)).map(|it| it.key).collect();
    survey.findings.extend(estimated.findings.into_iter().filter(|finding| unread.contains(&finding.key)));
    let is_due = |open: &Finding| open.depth > Depth::Instances && open.action.is_some();
    for mut open in survey.elsewhere().into_iter().filter(is_due) {
        let observed = survey.observed.iter().find(|observed| observed.read.set.set.id == open.key.owner);
        let view = match (observed, SetRef::of_plain_stack(&open.key.owner)) {
            (Some(observed), _) => observed.read.view(engine, context).await?,
            (None, Some(stack)) => context.view_of(StackSet::of_plain_stacks(stack), engine.now()),
            (None, None) => continue,
        };
        if let Some(Ok(account)) = open.key.account().and_then(|id| survey.accounts.get(id)) {
            view.apply_policy_to(&mut open, account);
            survey.findings.push(open);
        }
    }
    Ok(())
}
