//! Leads a run through its rounds: observe, plan, hand out one wave of jobs, and see what is left.

mod ended;
mod gather;
mod other_runs;
pub mod shards;
mod start;
mod take_over;

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;
use stackmend_core::{
    finding::{Finding, Outcome, Settled},
    model::{OperationId, Owner, RunId, SetRef},
    repair::account_of_failed_deletion,
    report::{PendingMessage, Report},
    round::EndedRound,
};

use self::{gather::gather, start::start};
use super::{Next, missed_events};
use crate::{
    Engine, Error,
    observe::{Context, Purpose, Survey},
    round::{self, Decided, RunSoFar},
    store::{EventKind, Found, HistoryEntry, Job, JobId, Mailbox, Run, Stored, Wave},
};

/// Leaves room, within Lambda's fifteen minutes, for the accounts under way and for storing the survey.
const TIME_TO_OBSERVE: SignedDuration = SignedDuration::from_mins(7);
/// How long past that the accounts under way may go on beginning drift detections.
const OVERTIME: SignedDuration = SignedDuration::from_mins(3);
/// A step adds about ten events to an execution's history, which holds 25,000.
const MOST_STEPS: u32 = 2_000;
const MOST_ROUNDS: u32 = 40;
const MOST_JOBS: usize = 25;
const MOST_ACTIONS_IN_A_JOB: usize = 1_000;

#[derive(Deserialize)]
pub struct Step {
    entry: String,
    execution: String,
    input: Value,
    #[serde(default)]
    shards_have_ended: bool,
}

pub async fn step(engine: &Engine, step: Step) -> Result<Next, Error> {
    let id = RunId::of_execution(&step.execution);
    let mut run = match engine.store.find::<Run>(&Run::key(&id)).await? {
        Some(run) => run,
        None => start(engine, id, &step.entry, &step.execution, &step.input).await?,
    };
    let engine = &if run.is_sweep { engine.in_background() } else { engine.clone() };
    if run.handed_over {
        return Ok(Next::Done);
    }
    run.steps += 1;
    let stop_by = run.pending_message.map_or(Timestamp::MAX, PendingMessage::due);
    let mut next = if step.shards_have_ended {
        Box::pin(shards::join(engine, &mut run)).await?
    } else if run.wave.is_none() && run.next.is_some() && stop_by <= engine.now() {
        Next::Continue
    } else {
        advance(engine, &mut run, stop_by).await?
    };
    let due = run.pending_message.and_then(|pending| match next {
        Next::Continue => Some(pending.due()),
        Next::Wait { .. } => Some(pending.due_while_idle()),
        Next::Shards { .. } => Some(engine.now()),
        Next::Repair { .. } | Next::Announce { .. } | Next::Done => None,
    });
    if due.is_some_and(|due| due <= engine.now() + next.delay()) {
        run.steps += 1;
        next = next.after_announcing();
    } else if let Next::Repair { .. } = next {
        run.pending_message = None;
        engine.store.begin_repairing(&step.execution).await?;
    }
    engine.store.save(&mut run).await?;
    tracing::info!(run = %run.id, round = run.rounds, ?next, "planned");
    Ok(next)
}

/// A survey pauses at `stop_by`, so that a slow one does not delay the news of earlier rounds.
async fn advance(engine: &Engine, run: &mut Stored<Run>, stop_by: Timestamp) -> Result<Next, Error> {
    let (store, deadline) = (&engine.store, engine.now() + TIME_TO_OBSERVE);
    if let Some((event_kind, gathering)) = run.event_kind.zip(run.gathering.clone())
        && let Some(wait) =
            Box::pin(gather(engine, &Context::load(engine).await?, run, event_kind, gathering)).await?
    {
        return Ok(Next::wait(wait));
    }
    // The reply that handed them out was lost.
    if !run.shards.is_empty() {
        return Ok(Next::Shards { shards: run.shards.clone() });
    }
    if let Some(wave) = &run.wave {
        let wave = store.unpack(wave).await?;
        let mut settled = Vec::new();
        for (id, _) in &wave.jobs {
            let job = store.job(id).await?;
            // The reply that handed the wave out was lost.
            if !job.done {
                return Ok(hand_out(&wave));
            }
            run.steps += job.steps;
            run.pending_message = PendingMessage::merge(run.pending_message, job.pending_message);
            settled.extend(store.unpack(&job.settled).await?);
        }
        let mut report = store.unpack(&run.report).await?;
        report.settle(&settled);
        return end_round(engine, run, report, &wave, &settled).await;
    }

    let Some((scope, at)) = &run.next else { return Ok(Next::Done) };
    if engine.now() < *at {
        return Ok(Next::wait(at.duration_since(engine.now())));
    }
    let context = Context::load(engine).await?;
    let purpose = purpose_of(run);
    let mut survey = match &run.survey {
        Some(survey) => store.unpack(&survey.cast()).await?,
        None => Box::pin(Survey::begin(engine, &context, store.unpack(scope).await?, purpose)).await?,
    };
    survey.purpose = purpose;
    if Box::pin(survey.read_sets(engine, &context, deadline.min(stop_by))).await?
        && survey.needs_shards(engine)
    {
        return Box::pin(shards::hand_out(engine, &context, run, survey)).await;
    }
    if !Box::pin(survey.advance(engine, &context, deadline.min(stop_by), deadline + OVERTIME)).await? {
        run.survey = Some(store.pack_for_run(&survey).await?.cast());
        return Ok(Next::Continue);
    }
    run.survey = None;
    Box::pin(plan_round(engine, &context, run, survey)).await
}

fn purpose_of(run: &Run) -> Purpose {
    if run.dry_run { Purpose::DryRun } else { Purpose::Run }
}

async fn plan_round(
    engine: &Engine,
    context: &Context,
    run: &mut Stored<Run>,
    mut survey: Survey,
) -> Result<Next, Error> {
    let store = &engine.store;
    if run.rounds == 0 {
        survey.require_named_stacks(engine, context)?;
    }
    survey.observed.clear();
    let mut report = store.unpack(&run.report).await?;
    other_runs::drop_closed_findings(engine, run, &survey, &mut report).await?;
    if run.is_sweep && run.rounds == 0 && survey.tree.is_some() {
        missed_events::note_moves(engine, run, &survey.accounts).await?;
    }
    let is_about_resources = matches!(run.event_kind, Some(EventKind::Deletion | EventKind::Edit));
    let reported = survey.scope.suspect_stacks.iter().filter(|_| is_about_resources && run.rounds == 0);
    let unsettled = BTreeSet::from_iter(reported.chain(&survey.unsettled_stacks).cloned());
    if !(run.dry_run || unsettled.is_empty() && survey.settled_stacks.is_empty()) {
        store.update_suspect_stacks(&unsettled, &survey.settled_stacks).await?;
    }
    let approval = match &run.approval {
        Some(approval) => Some(store.unpack(approval).await?),
        None => None,
    };
    let so_far = RunSoFar {
        approval,
        settled: &report.settled,
        handles_moves: run.event_kind == Some(EventKind::Move),
    };
    let Decided { round, in_auto_mode, mut known, elsewhere, .. } =
        round::decide(engine, context, &mut survey, so_far).await?;
    let left_open_elsewhere = elsewhere.into_iter().filter(|open| open.is_left_open(engine.now())).count();
    let (work, findings) = (round.jobs(context.policy()), &round.findings);
    if !run.dry_run {
        let id = run.id.clone();
        let entry = |finding: Finding, outcome: Option<Outcome>| {
            let (key, operation) = (finding.key.clone(), OperationId::ours(engine.host.random()));
            let entry =
                HistoryEntry::new(engine.now(), id.clone(), operation, context.policy_version(), finding);
            (key, HistoryEntry { in_report_mode: outcome.is_none(), outcome, ..entry }.into_item())
        };
        let ended =
            ended::without_a_repair(engine, &mut known, (&survey.closed, findings), &report.settled).await?;
        let told =
            Vec::from_iter(ended.iter().filter(|it| it.notified.is_some()).map(|it| it.finding.clone()));
        // Once the findings have gone, a step that is run again could not tell of their end.
        if !told.is_empty() {
            report.ended.retain(|it| !survey.closed.contains(&it.key));
            report.ended.extend(told);
            run.report = store.pack_for_run(&report).await?;
            run.pending_message =
                PendingMessage::merge(run.pending_message, Some(PendingMessage::since(engine.now())));
            store.save(run).await?;
        }
        let found = Found {
            findings,
            closed: &survey.closed,
            for_history: in_auto_mode.into_iter().map(|finding| entry(finding, None)).collect(),
            ended: ended.into_iter().map(|it| entry(it.finding.clone(), Some(Outcome::Ended))).collect(),
        };
        let recorded = store.record_findings(&found, context.policy_version(), known).await?;
        run.all_findings_told &= recorded.all_told;
        run.left_open = Some(recorded.left_open + left_open_elsewhere);
        let pending = PendingMessage::of_findings(findings, engine.now());
        let has_notices = survey.notices.iter().any(|notices| !notices.is_empty());
        let pending = pending.or(has_notices.then(|| PendingMessage::since(engine.now())));
        run.pending_message = PendingMessage::merge(run.pending_message, pending);
    }
    let in_wave = findings.iter().filter(|finding| EndedRound::depends_on(finding)).cloned().collect();
    report.observe(round.findings, &survey.closed);
    report.left_to_others.extend(round.left_to_other_runs);
    report.busy = survey.busy.len();
    report.notices = survey.notices.or(report.notices);

    let mut wave = Wave {
        jobs: Vec::new(),
        scope: survey.scope,
        sets: survey.sets,
        busy: survey.busy,
        findings: in_wave,
        slow_deletions: if is_about_resources { survey.slow_deletions } else { Vec::new() },
    };
    if !run.dry_run {
        wave.jobs = make_jobs(engine, run, &wave, work, &report.settled, context.policy_version()).await?;
    }
    if wave.jobs.is_empty() {
        return end_round(engine, run, report, &wave, &[]).await;
    }
    run.report = store.pack_for_run(&report).await?;
    run.wave = Some(store.pack_for_run(&wave).await?);
    Ok(hand_out(&wave))
}

fn hand_out(wave: &Wave) -> Next {
    Next::Repair { jobs: wave.jobs.iter().map(|(id, _)| id.clone()).collect() }
}

async fn make_jobs(
    engine: &Engine,
    run: &Run,
    wave: &Wave,
    work: BTreeMap<Owner, Vec<Finding>>,
    earlier: &[Settled],
    policy_version: u64,
) -> Result<Vec<(JobId, SetRef)>, Error> {
    let store = &engine.store;
    let set_of = |owner: &Owner| {
        let stack = || SetRef::of_plain_stack(owner).filter(|_| wave.scope.has_plain_stack(owner));
        wave.sets.iter().find(|set| set.id == *owner).cloned().or_else(stack)
    };
    let mut work: BTreeMap<_, _> =
        work.into_iter().filter_map(|(id, job)| Some((set_of(&id)?, job))).collect();
    // An operation that a dead run left behind still has to be verified and recorded.
    if run.rounds == 0 {
        let abandoned = store
            .leases()
            .await?
            .into_iter()
            .filter(|lease| lease.has_work_left() && lease.is_free(engine.now()));
        abandoned
            .filter_map(|lease| set_of(&lease.key.sk.parse().ok()?))
            .for_each(|set| _ = work.entry(set).or_default());
    }

    let count = work.len().min(MOST_JOBS);
    let mut jobs = Vec::new();
    let new_id = |_| JobId { run: run.id.clone(), job: format!("{:016x}", engine.host.random() as u64) };
    let ids = Vec::from_iter((0..count).map(new_id));
    // The first job sees to the news of earlier rounds, and each to that of jobs which end before it.
    let mut earlier_message = run.pending_message;
    let siblings_message = (count > 1).then(|| PendingMessage::since(engine.now()));
    for ((set, mut pending), id) in work.into_iter().zip(ids.iter().cloned()) {
        pending.truncate(MOST_ACTIONS_IN_A_JOB);
        let job = Job {
            id: id.clone(),
            set: set.clone(),
            pending: store.pack_for_run(&pending).await?,
            settled: store.pack_for_run(&Vec::new()).await?,
            proven: Default::default(),
            policy_version,
            failed_deletion: account_of_failed_deletion(earlier, &set.id),
            gives_way: run.is_sweep,
            steps: 0,
            most_steps: MOST_STEPS.saturating_sub(run.steps) / count as u32,
            waits: 0,
            done: false,
            siblings: ids.iter().filter(|other| **other != id).cloned().collect(),
            pending_message: PendingMessage::merge(earlier_message.take(), siblings_message),
        };
        store.save(&mut Stored::new(id.key(), job)).await?;
        jobs.push((id, set.clone()));
    }
    Ok(jobs)
}

async fn end_round(
    engine: &Engine,
    run: &mut Stored<Run>,
    mut report: Report,
    wave: &Wave,
    settled: &[Settled],
) -> Result<Next, Error> {
    let (store, now) = (&engine.store, engine.now());
    run.wave = None;
    run.rounds += 1;
    let round = EndedRound {
        scope: &wave.scope,
        sets: &wave.sets,
        busy: &wave.busy,
        findings: &wave.findings,
        settled,
        slow_deletions: &wave.slow_deletions,
        retries: run.retries,
        is_unattended: run.is_sweep || run.event_kind.is_some(),
        now,
    };
    let has_room = run.rounds < MOST_ROUNDS && run.steps < MOST_STEPS * 3 / 4;
    let follow_up = round.follow_up().filter(|_| !run.dry_run);
    if follow_up.is_some() && !has_room {
        report.cut_short();
    }
    run.report = store.pack_for_run(&report).await?;
    if let Some(follow_up) = follow_up.filter(|_| has_room) {
        // The next deletion must not wait for a run that is itself only waiting.
        if follow_up.at > now && !wave.slow_deletions.is_empty() {
            let give_way =
                |mailbox: &mut Mailbox| _ = mailbox.working.take_if(|(holder, _)| *holder == run.id);
            store.update(run.event_kind.unwrap_or(EventKind::Deletion).key(), give_way).await?;
        }
        run.retries += u32::from(follow_up.is_retry);
        run.next = Some((store.pack_for_run(&follow_up.scope).await?, follow_up.at));
        return Ok(if follow_up.at > now {
            Next::wait(follow_up.at.duration_since(now))
        } else {
            Next::Continue
        });
    }
    run.next = None;
    Ok(Next::Done)
}
