//! `stackmend plan`.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Result, bail};
use serde::Serialize;
use stackmend_core::{
    hold::HoldCode, org::AccountState, report::Report, scope::passes, stack_set::Instance, text::count,
    vocabulary::Depth,
};
use stackmend_engine::observe::{Observed, Survey};

use crate::{
    examination,
    filters::FilterArgs,
    findings::Findings,
    hub::{HubArgs, MemberRole},
    output::{Output, Page},
    policy::basis::{Basis, PolicyUsed},
};

#[derive(clap::Args)]
pub struct Args {
    /// Use this policy in place of the pushed one
    #[arg(short, long, value_name = "POLICY")]
    file: Option<PathBuf>,
    /// How far to look: instances, stacks (their parameters and templates too) or drift (their resources too)
    #[arg(long, default_value = "instances")]
    depth: Depth,
    /// Exit with 2 if there are findings
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    filters: FilterArgs,
    #[command(flatten)]
    member_role: MemberRole,
}

#[derive(Serialize)]
pub struct Plan {
    complete: bool,
    depth: Depth,
    policy: PolicyUsed,
    /// Why the hub's table was not used.
    no_table: Option<String>,
    stack_sets: usize,
    instances: usize,
    findings: Findings,
    notices: Vec<String>,
    api_calls: BTreeMap<&'static str, u64>,
    #[serde(skip)]
    detailed_exitcode: bool,
}

pub async fn run(hub: &HubArgs, args: Args) -> Result<Plan> {
    let Basis { hub, context, policy, mut notices } = Basis::load(hub, args.file).await?;
    let hub = hub.reading_members_as(args.member_role);
    let engine = &hub.engine;
    let scope = context.scope_of(engine, args.filters.into(), args.depth).await?;
    let (survey, names) = examination::survey(engine, &context, scope).await?;
    refuse_strangers(&survey)?;
    let all = examination::planned(engine, &context, &survey).await?;

    notices.extend(survey.notices.iter().flatten().cloned());
    let busy = survey.busy.iter().map(|set| set.id.name());
    notices
        .extend(busy.map(|set| format!("An operation is running on {set}, so its findings may not last.")));
    let mut instances = 0;
    for observed in &survey.observed {
        instances += instances_in_scope(&survey, observed)?.len();
    }
    let report = Report { open: all, busy: survey.busy.len(), ..Report::default() };
    Ok(Plan {
        complete: report.is_complete(),
        depth: args.depth,
        policy,
        no_table: hub.no_table.clone(),
        stack_sets: survey.sets.len(),
        instances,
        findings: Findings { all: report.open, names },
        notices,
        api_calls: engine.aws.calls(),
        detailed_exitcode: args.detailed_exitcode,
    })
}

/// A mistyped account must not be reported as healthy.
pub fn refuse_strangers(survey: &Survey) -> Result<()> {
    for id in survey.scope.accounts.iter().flatten() {
        let has_left =
            matches!(survey.accounts.get(id), Some(Ok(account)) if account.state == AccountState::Left);
        if has_left && survey.observed.iter().all(|set| !set.listing.accounts.contains(id)) {
            bail!("account {id} is not in the organization and has no instance. Check the id");
        }
    }
    Ok(())
}

pub fn instances_in_scope(survey: &Survey, set: &Observed) -> Result<Vec<Instance>> {
    let scope = &survey.scope;
    Ok(set.listing.instances(|instance| {
        let account = survey.accounts.get(&instance.account).and_then(|read| read.as_ref().ok());
        passes(&scope.accounts, &instance.account)
            && passes(&scope.regions, &instance.region)
            && scope.reaches(account.map_or(&[], |account| &account.ancestry))
    })?)
}

impl Plan {
    fn extent(&self) -> String {
        let (sets, instances) = (count(self.stack_sets, "StackSet"), count(self.instances, "instance"));
        format!("{sets} and {instances}, read to depth {}, under {}.", self.depth, self.policy)
    }

    /// What a reader needs to know so as not to take the findings for more than they are.
    fn caveats(&self) -> Vec<&'static str> {
        let held_by = |code| self.findings.all.iter().any(|finding| finding.is_held_by(code));
        let caveats = [
            (!self.complete, "Incomplete: not everything could be judged, so there may be more."),
            (self.stack_sets == 0, "This account and region hold no StackSet. Check --profile and --region."),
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
        page.heading(format!("{}.", self.findings.headline()));
        self.notices.iter().for_each(|notice| page.warning(notice));
        self.caveats().iter().for_each(|caveat| page.line(caveat));
        if self.depth == Depth::Instances && self.instances > 0 {
            page.line("Stale stacks show at --depth stacks, and deleted resources at --depth drift.");
        }
    }

    fn exit_code(&self) -> u8 {
        if self.detailed_exitcode && self.findings.alarms() > 0 { 2 } else { 0 }
    }
}
