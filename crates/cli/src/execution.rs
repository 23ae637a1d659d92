//! Starts an execution and follows it to its end.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use aws_sdk_sfn::types::ExecutionStatus;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stackmend_core::{
    finding::Settled,
    model::{PlanId, RunId},
    report::{FindingView, Report},
    text::count,
};
use stackmend_engine::{
    aws::CallError,
    store::{Run, TooLate},
};

use crate::{
    hub::Hub,
    view::{
        findings::Findings,
        names::Names,
        output::{Output, Page, note},
        terminal::Progress,
    },
};

const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const MOST_REPAIRS_SHOWN: usize = 20;

/// The part of an execution's output that is passed on.
#[derive(Serialize, Deserialize)]
pub struct Summary {
    run_id: RunId,
    status: String,
    complete: bool,
    dry_run: bool,
    /// To approve, if some findings wait for that.
    plan: Option<PlanId>,
    #[serde(default, skip_serializing)]
    pub too_late: Vec<TooLate>,
}

#[derive(Serialize)]
pub struct Ended {
    execution: String,
    #[serde(flatten)]
    summary: Summary,
    #[serde(serialize_with = "serialize_repairs")]
    repairs: Vec<Settled>,
    /// Those still open.
    findings: Findings,
    /// How many more are open, which this run did not look at.
    open_elsewhere: usize,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    repaired_by_other_runs: BTreeMap<RunId, usize>,
    #[serde(skip)]
    left_to_other_runs: usize,
}

fn serialize_repairs<S: serde::Serializer>(repairs: &[Settled], serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Repair<'a> {
        #[serde(flatten)]
        finding: FindingView<'a>,
        outcome: &'static str,
    }
    serializer.collect_seq(
        repairs.iter().map(|s| Repair { finding: (&s.finding).into(), outcome: s.outcome.name() }),
    )
}

/// Returns the execution's ARN and its output.
pub async fn follow(hub: &Hub, entry: &str, verb: &str, input: &Value) -> Result<(String, Summary)> {
    let execution = hub.start(entry, verb, input).await?;
    note(format!("Started {}", hub.engine.settings.execution_url(&execution)));
    let progress = Progress::new(&hub.engine, "Waiting for the execution, which goes on after Ctrl-C");
    let summary = progress.during(wait(hub, &execution)).await?;
    Ok((execution, summary))
}

async fn wait(hub: &Hub, execution: &str) -> Result<Summary> {
    let request = aws_sdk_sfn::Client::new(&hub.sdk).describe_execution().execution_arn(execution);
    let mut wait = FIRST_WAIT;
    loop {
        tokio::time::sleep(wait).await;
        wait = (wait * 2).min(LONGEST_WAIT);
        let state = (request.clone().send().await)
            .map_err(|error| CallError::new("states:DescribeExecution", error))
            .context("the execution goes on, but cannot be followed")?;
        match state.status {
            ExecutionStatus::Running => {}
            ExecutionStatus::Succeeded => {
                return serde_json::from_str(state.output().unwrap_or_default()).context(
                    "the execution's output cannot be read. Use the version of stackmend that is deployed",
                );
            }
            ref status => {
                let why = state.cause().or(state.error()).unwrap_or("see its page in the console");
                bail!("the execution ended as {status}: {why}");
            }
        }
    }
}

impl Ended {
    pub async fn read(hub: &Hub, (execution, summary): (String, Summary)) -> Result<Self> {
        let store = &hub.engine.store;
        let run = store.find::<Run>(&Run::key(&summary.run_id)).await?;
        let run =
            run.with_context(|| format!("{} ended, but the table has no record of it", summary.run_id))?;
        let Report { open, settled, repaired_by_others, left_to_others, .. } =
            store.unpack(&run.report).await?;
        let seen = BTreeSet::from_iter(open.iter().map(|finding| &finding.key));
        let elsewhere = if summary.dry_run { Vec::new() } else { store.open_findings().await? };
        let open_elsewhere =
            elsewhere.iter().filter(|it| !seen.contains(&it.finding.key) && !it.finding.is_ignored()).count();
        let is_quiet = open.is_empty() && settled.is_empty();
        let names = if is_quiet { Names::default() } else { Names::if_readable(&hub.engine).await };
        Ok(Self {
            execution,
            summary,
            repairs: settled,
            open_elsewhere,
            findings: Findings { all: open, names },
            repaired_by_other_runs: repaired_by_others,
            left_to_other_runs: left_to_others.len(),
        })
    }
}

impl Output for Ended {
    fn write(&self, page: &mut Page) {
        let Summary { run_id, status, complete, dry_run, plan, .. } = &self.summary;
        let mut repairs = Vec::from_iter(&self.repairs);
        repairs.sort_by_key(|settled| settled.outcome.succeeded());
        for Settled { finding, outcome, .. } in repairs.iter().take(MOST_REPAIRS_SHOWN) {
            let repair = finding.repair().map(|repair| repair.to_string()).unwrap_or_default();
            page.line(format!(
                "{}, {}: {repair} {outcome}",
                finding.key.owner.label(),
                self.findings.place_of(finding)
            ));
        }
        if repairs.len() > MOST_REPAIRS_SHOWN {
            page.line(format!(
                "and {} more; `stackmend history --run {run_id}` has them",
                repairs.len() - MOST_REPAIRS_SHOWN
            ));
        }
        self.findings.write_grouped(page);
        let made =
            if *dry_run { "a dry run".into() } else { format!("{} tried", count(repairs.len(), "repair")) };
        let (here, elsewhere) =
            (self.findings.headline().to_lowercase(), count(self.open_elsewhere, "finding"));
        let open = match (self.findings.all.is_empty(), self.open_elsewhere) {
            (_, 0) => here,
            (true, _) => format!("{elsewhere} that this run did not look at, which `stackmend status` lists"),
            (false, _) => format!(
                "{here}; and {elsewhere} that this run did not look at, which `stackmend status` lists"
            ),
        };
        page.heading(format!("{run_id} ended {status}: {made}. Still open: {open}."));
        for (other, repaired) in &self.repaired_by_other_runs {
            page.line(format!(
                "Another run, {other}, got there first and repaired {}.",
                count(*repaired, "finding")
            ));
        }
        if self.left_to_other_runs > 0 {
            page.line(format!(
                "Another run is waiting for a move to settle, and will then take up {}.",
                count(self.left_to_other_runs, "finding")
            ));
        }
        if !complete {
            page.warning("Incomplete: not everything could be judged, so there may be more.");
        }
        plan.iter().for_each(|plan| match self.findings.all.iter().any(|it| it.is_approvable()) {
            true => page.line(format!("To see what waits for approval: stackmend approve {plan}")),
            false => page.line(format!(
                "If it cannot wait for the calendar: stackmend approve {plan} --now --reason 'WHY'"
            )),
        });
    }

    fn exit_code(&self) -> u8 {
        u8::from(self.summary.status == "failed")
    }
}
