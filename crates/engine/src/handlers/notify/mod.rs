//! Ends a run, however it went: releases what it holds, and tells people and other automation.

mod interim;
mod publish;

use serde::Deserialize;
use serde_json::{Value, json};
use stackmend_core::{model::RunId, report::Report, text::clip};
use strum::IntoEnumIterator;

use self::publish::{Publisher, brief};
use super::{reply, unreadable_items};
use crate::{
    Engine, Error,
    store::{Announcements, EventKind, LastSweep, Mailbox, Run, Stored},
};

/// Keeps an execution's output far below its limit.
const MOST_FINDINGS_SHOWN: usize = 25;

#[derive(Deserialize)]
pub struct Step {
    execution: String,
    failure: Option<Failure>,
    announce: Option<interim::Request>,
}

/// As Step Functions gives it to a Catch.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Failure {
    error: Option<String>,
    cause: Option<String>,
}

pub async fn step(engine: &Engine, Step { execution, failure, announce }: Step) -> Result<Value, Error> {
    match (failure, announce) {
        (Some(failure), _) => break_off(engine, &execution, failure).await,
        (None, Some(request)) => interim::announce(engine, &execution, request).await,
        (None, None) => finish(engine, &execution).await,
    }
}

async fn finish(engine: &Engine, execution: &str) -> Result<Value, Error> {
    let (store, id) = (&engine.store, RunId::of_execution(execution));
    let mut run = store.run(&id).await?;
    let report = store.unpack(&run.report).await?;
    let in_plan = report.open.iter().filter(|finding| !run.dry_run && finding.belongs_in_a_plan());
    let plan = store.save_plan(in_plan.cloned().collect()).await?;
    if !run.dry_run && !run.handed_over {
        release_mailboxes(engine, &id, execution, run.event_kind.into_iter()).await?;
        Publisher { engine, execution }.last(&mut run, &report).await?;
        unreadable_items::report(engine, &id, None).await?;
        store.end_repairing(&id).await?;
        if run.is_sweep {
            let sweep = LastSweep { finished: Some(engine.now()), run: Some(id.clone()) };
            store.update(LastSweep::key(), |last: &mut LastSweep| last.clone_from(&sweep)).await?;
        }
    }

    let mut output = reply(report.counts());
    output["run_id"] = reply(&id);
    output["status"] = reply(report.status());
    output["complete"] = report.is_complete().into();
    output["dry_run"] = run.dry_run.into();
    output["plan"] = reply(plan);
    output["open"] = report.open.iter().take(MOST_FINDINGS_SHOWN).map(brief).collect();
    if !report.repaired_by_others.is_empty() {
        output["repaired_by_other_runs"] = reply(&report.repaired_by_others);
    }
    if !run.too_late.is_empty() {
        output["too_late"] = reply(&run.too_late);
    }
    Ok(output)
}

/// Lets the mailbox's next run go ahead, and the next event start one if this run never claimed its mailbox.
async fn release_mailboxes(
    engine: &Engine,
    id: &RunId,
    execution: &str,
    event_kinds: impl Iterator<Item = EventKind>,
) -> Result<(), Error> {
    for event_kind in event_kinds {
        let release = |mailbox: &mut Mailbox| {
            mailbox.working.take_if(|(run, _)| run == id);
            mailbox.trigger.take_if(|(trigger, _)| execution.rsplit(':').next() == Some(trigger.as_str()));
        };
        engine.store.update(event_kind.key(), release).await?;
    }
    Ok(())
}

async fn break_off(engine: &Engine, execution: &str, failure: Failure) -> Result<Value, Error> {
    let (id, publisher) = (&RunId::of_execution(execution), Publisher { engine, execution });
    let error = failure.error.unwrap_or_else(|| "Unknown".into());
    let cause = failure.cause.unwrap_or_default();
    let lambda_error = serde_json::from_str::<Value>(&cause).ok();
    let cause =
        clip(lambda_error.as_ref().and_then(|error| error["errorMessage"].as_str()).unwrap_or(&cause), 2_000);

    // Whoever gave the input is looking at the execution, and nothing was changed.
    if error != "InvalidInput" {
        // The table may be the very thing that failed, and people must still hear of it.
        let Remains { run, report, told } = clean_up(engine, id, execution).await.unwrap_or_else(|problem| {
            tracing::error!(run = %id, %problem, "the failed run's locks are left to another run");
            Remains::default()
        });
        publisher.breakdown(run.as_deref(), &report, &told.in_messages, &format!("{error}: {cause}")).await?;
        if let Err(problem) = publisher.put_events(&report, &[], &told.in_events).await {
            tracing::error!(run = %id, %problem, "the failed run's outcome events were not sent");
        }
        if let Err(problem) = unreadable_items::report(engine, id, Some(&cause)).await {
            tracing::error!(run = %id, %problem, "the items that cannot be read are left for a later run to tell");
        }
        if let Some(run) = run
            && let Err(problem) = close(engine, run).await
        {
            tracing::error!(run = %id, %problem, "another run may repeat the failed run's news");
        }
    }
    Ok(json!({ "error": error, "cause": cause }))
}

#[derive(Default)]
struct Remains {
    run: Option<Stored<Run>>,
    report: Report,
    told: Announcements,
}

async fn clean_up(engine: &Engine, id: &RunId, execution: &str) -> Result<Remains, Error> {
    let store = &engine.store;
    release_mailboxes(engine, id, execution, EventKind::iter()).await?;
    let Some(run) = store.find::<Run>(&Run::key(id)).await? else { return Ok(Remains::default()) };
    let mut report = store.unpack(&run.report).await?;
    report.settle(&store.stop_jobs(&run).await?);
    let told = store.announcements(&store.announcement_log(id).await?.value).await?;
    Ok(Remains { run: Some(run), report, told })
}

/// People have been told, and another run would most likely fail in the same way.
async fn close(engine: &Engine, mut run: Stored<Run>) -> Result<(), Error> {
    run.broke_off = true;
    engine.store.save(&mut run).await?;
    engine.store.end_repairing(&run.id).await
}
