//! Takes over from a run whose execution stopped before it could release its locks and tell its news.

use stackmend_core::{
    model::{Depth, RunId, Scope, SetRef},
    report::{PendingMessage, Selection},
};

use super::make_jobs;
use crate::{
    Engine, Error,
    store::{Mailbox, Run, Stored, Wave},
};

/// An event's run is carried on, since nothing else would handle the event. Whoever aborts any other run
/// wants it to end, so only its operations in flight are followed.
pub async fn continue_from(
    engine: &Engine,
    run: &mut Stored<Run>,
    execution: &str,
    stopped: &RunId,
) -> Result<(), Error> {
    let store = &engine.store;
    let Some(stopped) = inherit(engine, run, execution, stopped).await? else { return Ok(()) };
    run.trigger = match stopped.took_over.is_empty() {
        true => format!(
            "{}. The execution of {} was aborted or died, and this run took over",
            stopped.trigger, stopped.id
        ),
        false => stopped.trigger.clone(),
    };
    run.trigger_kind.clone_from(&stopped.trigger_kind);
    run.event_kind = stopped.event_kind;

    let mut scope = match &stopped.next {
        Some((scope, _)) => store.unpack(scope).await?,
        None => Scope::everything(Depth::Instances),
    };
    let mut sets = Vec::new();
    if let Some(wave) = &stopped.wave {
        let wave = store.unpack(wave).await?;
        let plain_stacks =
            wave.findings.iter().filter_map(|finding| SetRef::of_plain_stack(&finding.key.owner));
        let in_wave = plain_stacks.chain(wave.jobs.into_iter().map(|(_, set)| set)).chain(wave.sets.clone());
        sets = wave.sets;
        // A repair that has ended since may have left no trace of why its set was chosen.
        scope = Scope { sets: Some(in_wave.collect()), moved_sets_only: false, ..scope };
    }
    if run.event_kind.is_some() && stopped.next.is_some() {
        run.next = Some((store.pack_for_run(&scope).await?, engine.now()));
    } else {
        let mut wave = Wave {
            jobs: Vec::new(),
            scope,
            sets,
            busy: Vec::new(),
            findings: Vec::new(),
            slow_deletions: Vec::new(),
        };
        wave.jobs = make_jobs(engine, run, &wave, Default::default(), &[], 0).await?;
        run.wave = Some(store.pack_for_run(&wave).await?);
    }
    if let Some(event_kind) = run.event_kind {
        let hand_on = |mailbox: &mut Mailbox| {
            let turn = mailbox.working.iter_mut().filter(|(holder, _)| *holder == stopped.id);
            turn.for_each(|(holder, _)| holder.clone_from(&run.id));
        };
        store.update(event_kind.key(), hand_on).await?;
    }
    commit(engine, run, stopped).await
}

/// For a sweep, which looks everywhere anyway.
pub async fn inherit_unnoticed(
    engine: &Engine,
    sweep: &mut Stored<Run>,
    execution: &str,
) -> Result<(), Error> {
    for listed in engine.store.repairing_runs().await? {
        match engine.aws.execution_is_running(&listed.execution).await {
            Ok(true) => {}
            Ok(false) => {
                let id = RunId::of_execution(&listed.execution);
                match inherit(engine, sweep, execution, &id).await {
                    Ok(Some(stopped)) => commit(engine, sweep, stopped).await?,
                    Ok(None) => {}
                    // Its leases lapse, and its findings are found again.
                    Err(problem @ (Error::UnreadableItem(_) | Error::Unreadable { .. })) => {
                        tracing::warn!(run = %id, %problem, "a stopped run cannot be taken over");
                        engine.store.end_repairing(&id).await?;
                    }
                    Err(error) => return Err(error),
                }
            }
            Err(error) => {
                tracing::warn!(run = %sweep.id, %error, "another run's execution could not be read")
            }
        }
    }
    Ok(())
}

/// Gives `run` the stopped run's results, and what it had told of them. None if those are seen to.
async fn inherit(
    engine: &Engine,
    run: &mut Stored<Run>,
    execution: &str,
    id: &RunId,
) -> Result<Option<Stored<Run>>, Error> {
    let store = &engine.store;
    let Some(stopped) = store.find::<Run>(&Run::key(id)).await?.filter(|it| it.needs_taking_over()) else {
        return store.end_repairing(id).await.map(|()| None);
    };
    let mut theirs = store.unpack(&stopped.report).await?;
    theirs.settle(&store.stop_jobs(&stopped).await?);
    let mut told = store.announcements(&store.announcement_log(id).await?.value).await?;
    if stopped.published {
        let notices = theirs.notices.as_deref().unwrap_or_default();
        let last = Selection::new(&theirs, &Vec::from_iter(&theirs.open), notices, &told.in_messages, false);
        told.in_messages.add_message(&last);
    }
    let mut log = store.announcement_log(&run.id).await?;
    let ours = store.announcements(&log).await?;
    told.in_messages.add(ours.in_messages);
    told.in_events.add(ours.in_events);
    store.save_announcements(&mut log, &told).await?;

    let mut report = store.unpack(&run.report).await?;
    run.pending_message =
        PendingMessage::merge(run.pending_message, Some(PendingMessage::overdue(engine.now())));
    report.inherit(theirs);
    run.all_findings_told = false;
    run.report = store.pack_for_run(&report).await?;
    run.took_over.extend(stopped.took_over.iter().chain([id]).cloned());
    store.begin_repairing(execution).await?;
    Ok(Some(stopped))
}

/// In one transaction, so that the results belong to exactly one run.
async fn commit(engine: &Engine, run: &mut Stored<Run>, mut stopped: Stored<Run>) -> Result<(), Error> {
    stopped.handed_over = true;
    engine.store.save_with(run, vec![engine.store.put(&stopped)]).await?;
    engine.store.end_repairing(&stopped.id).await
}
