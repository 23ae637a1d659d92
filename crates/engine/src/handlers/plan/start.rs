//! Makes a run from an execution's input.

use std::collections::BTreeMap;

use serde_json::Value;
use stackmend_core::{
    events::input::{ApproveInput, BadInput, ReconcileInput},
    finding::{APPROVAL_WAITS_FOR, Attempts, Finding, KeepDataChoice, Outcome},
    model::{Depth, Digest, OperationId, RunId, Scope, SetRef, TriggerId},
    report::Report,
    round::{Approval, narrow_to_kept_data},
    text::clip,
};

use super::take_over;
use crate::{
    Engine, Error,
    observe::Context,
    push,
    store::{AccountFile, EventKind, Gathering, Mailbox, Plan, Run, Stored, TooLate},
};

pub async fn start(
    engine: &Engine,
    id: RunId,
    entry: &str,
    execution: &str,
    input: &Value,
) -> Result<Stored<Run>, Error> {
    let mut run = Run {
        id,
        trigger: "a manual execution".into(),
        trigger_kind: "manual".into(),
        started: engine.now(),
        dry_run: false,
        is_sweep: false,
        event_kind: None,
        gathering: None,
        approval: None,
        next: None,
        survey: None,
        shards: Vec::new(),
        wave: None,
        report: engine.store.pack_for_run(&Report::default()).await?,
        rounds: 0,
        retries: 0,
        steps: 0,
        published: false,
        pending_message: None,
        broke_off: false,
        handed_over: false,
        took_over: Vec::new(),
        all_findings_told: true,
        left_open: None,
        too_late: Vec::new(),
    };
    let mut stopped = None;
    let scope = if entry == "approve" {
        approved(engine, &mut run, execution, ApproveInput::read(input)?).await?
    } else {
        let ReconcileInput { filters, depth, dry_run, trigger } = ReconcileInput::read(input)?;
        run.dry_run = dry_run;
        stopped = trigger.as_ref().and_then(TriggerId::run_to_take_over);
        match trigger {
            Some(_) if stopped.is_some() => None,
            Some(trigger) if trigger.as_str() == push::TRIGGER => Some(Scope::what_has_changed()),
            Some(trigger) => triggered(engine, &mut run, trigger).await?,
            None => {
                let depth = depth.unwrap_or(filters.default_depth());
                Some(Context::load(engine).await?.matching_scope(engine, filters, depth).await?)
            }
        }
    };
    if let Some(scope) = scope {
        run.next = Some((engine.store.pack_for_run(&scope).await?, run.started));
    }
    if run.is_sweep || run.trigger_kind == "manual" && !run.dry_run {
        Box::pin(engine.store.record_pauses(None)).await?;
    }
    let mut run = Stored::new(Run::key(&run.id), run);
    if let Some(stopped) = stopped {
        Box::pin(take_over::continue_from(engine, &mut run, execution, &stopped)).await?;
    } else if run.is_sweep {
        Box::pin(take_over::inherit_unnoticed(engine, &mut run, execution)).await?;
    }
    Ok(run)
}

/// An event's run has no scope until it has claimed its mailbox.
async fn triggered(engine: &Engine, run: &mut Run, trigger: TriggerId) -> Result<Option<Scope>, Error> {
    let sweep = match trigger.as_str() {
        "sweep-instances" => Some(Scope::what_has_changed()),
        "sweep-stacks" => Some(Scope::everything(Depth::Stacks)),
        "sweep-drift" => Some(Scope::rolling_drift(engine.now())),
        "sweep-drift-everywhere" => Some(Scope { reuse_listings: true, ..Scope::everything(Depth::Drift) }),
        _ => None,
    };
    if let Some(sweep) = sweep {
        run.trigger = format!(
            "the scheduled sweep of {}",
            trigger.as_str().trim_start_matches("sweep-").replace('-', " ")
        );
        run.trigger_kind = "sweep".into();
        run.is_sweep = true;
        return Ok(Some(Scope { suspect_stacks: engine.store.suspect_stacks().await?, ..sweep }));
    }
    let unknown = || {
        BadInput::new(
            "trigger",
            format!("nothing is pending under {trigger}; leave the key out to start a run by hand"),
        )
    };
    let event_kind = EventKind::of(&trigger).ok_or_else(unknown)?;
    engine
        .store
        .load::<Mailbox>(event_kind.key())
        .await?
        .trigger
        .as_ref()
        .filter(|(pending, _)| *pending == trigger)
        .ok_or_else(unknown)?;
    run.trigger = event_kind.describe().into();
    run.trigger_kind = event_kind.to_string();
    run.event_kind = Some(event_kind);
    run.gathering = Some(Gathering { trigger, merges_seen: 0, grace_ends: None, awaited: None });
    Ok(None)
}

/// A rejection has no scope.
async fn approved(
    engine: &Engine,
    run: &mut Run,
    execution: &str,
    input: ApproveInput,
) -> Result<Option<Scope>, Error> {
    let id = &input.plan;
    let plan = engine.store.plan(id).await?;
    // Step Functions does not say who started an execution. CloudTrail does, under the execution's name.
    let name = execution.rsplit(':').next().unwrap_or_default();
    let approver = input
        .approver
        .map_or(format!("execution {name}"), |approver| format!("{approver} (execution {name})"));
    run.trigger_kind = "approval".into();
    run.trigger = format!("the approval of plan {id} by {approver}");
    if input.reject {
        run.too_late = Box::pin(reject(engine, plan, approver, input.reason)).await?;
        return Ok(None);
    }

    let (mut findings, _) = engine.store.to_approve(&plan, &input.filters, input.now).await?;
    let mut approval = match input.keep_data {
        true => {
            narrow_to_kept_data(id, &mut findings)?;
            Box::pin(choose_to_keep_data(engine, &findings)).await?;
            Approval::keeping_data(approver, &findings)
        }
        false => Approval::new(approver, &findings),
    };
    (approval.reason, approval.is_urgent) = (input.reason, input.now);
    run.approval = Some(engine.store.pack_for_run(&approval).await?);

    let is_approved = |set: &&SetRef| findings.iter().any(|finding| finding.key.owner == set.id);
    let mut sets = plan.sets.iter().filter(is_approved).cloned().collect();
    // Nothing is repaired in the others, but `depends_on` may have the approved actions wait for them.
    if let Some(current) = engine.store.policy().await? {
        sets = current.policy.with_related(&sets);
    }
    let at_least = |depth| findings.iter().filter(move |finding| finding.depth >= depth);
    Ok(Some(Scope {
        sets: Some(sets),
        accounts: findings.iter().map(|finding| finding.key.account().cloned()).collect(),
        suspect_places: at_least(Depth::Stacks).filter_map(|finding| finding.key.place.clone()).collect(),
        suspect_stacks: at_least(Depth::Drift)
            .filter_map(|finding| finding.action.as_ref()?.stack().cloned())
            .collect(),
        ..Scope::everything(Depth::Instances)
    }))
}

/// The choice outlasts this run, so that a later one which takes up the removal keeps the data too.
async fn choose_to_keep_data(engine: &Engine, findings: &[Finding]) -> Result<(), Error> {
    for finding in findings.iter().filter(|finding| finding.can_keep_data()) {
        let Some((place, stack)) = finding.stack() else { continue };
        // It must last for as long as the approval waits.
        let at = finding.next_opening().map_or(engine.now(), |_| engine.now() + APPROVAL_WAITS_FOR);
        let choice = Some(KeepDataChoice { stack: stack.clone(), at });
        let choose = |file: &mut AccountFile| {
            file.change(&finding.key.owner, &place.region, |it| it.keep_data.clone_from(&choice))
        };
        match engine.store.update_account_file(&place.account, choose).await {
            // Nothing is removed there while the record cannot be read.
            Err(Error::UnreadableItem(_)) => {}
            chosen => chosen?,
        }
    }
    Ok(())
}

/// A repair notes its attempt in the same record before it looks there for a rejection. So either it sees this
/// one and sends nothing, or this sees the attempt.
async fn reject(
    engine: &Engine,
    mut plan: Stored<Plan>,
    who: String,
    reason: Option<String>,
) -> Result<Vec<TooLate>, Error> {
    const MOST_NAMED: usize = 25;
    let (store, made) = (&engine.store, plan.made);
    let by = reason.as_ref().map_or(who.clone(), |reason| format!("{who}: {}", clip(reason, 200)));
    plan.rejected_by.get_or_insert(by.clone());
    store.save(&mut plan).await?;

    let (id, mut too_late) = (OperationId::ours(engine.host.random()), BTreeMap::new());
    let mut findings = store.unpack(&plan.findings).await?;
    // Repairs that wait only for the calendar were put to nobody, unless the plan has no others.
    let was_put_to_people = |finding: &Finding| finding.is_approvable() || finding.approver.is_some();
    if findings.iter().any(was_put_to_people) {
        findings.retain(was_put_to_people);
    }
    findings.sort_by(|a, b| a.key.account().cmp(&b.key.account()));
    for findings in findings.chunk_by(|a, b| a.key.account() == b.key.account()) {
        let note = |finding: &Finding, attempts: &mut Attempts| {
            if let Some(attempt) = attempts.reject(finding, made, &id, &by) {
                let action = format!(
                    "{} of {} in {}",
                    attempt.repair,
                    finding.key.owner.label(),
                    finding.place_label()
                );
                too_late.insert(action, attempt.outcome.is_some());
            }
        };
        match store.update_attempts(findings, note, |_, _| {}).await {
            // Nothing is repaired there while the record cannot be read.
            Err(Error::UnreadableItem(_)) => {}
            noted => noted?,
        }
    }
    let policy_version = store.policy_version(None).await?.map_or(0, |it| it.version);
    for finding in findings {
        let subject = Digest::of(&(&who, &finding.key));
        let finding = Finding { approver: Some(who.clone()), approval_reason: reason.clone(), ..finding };
        store.enter_in_history(finding, Outcome::Rejected, &subject, policy_version).await?;
    }
    let mut too_late =
        Vec::from_iter(too_late.into_iter().map(|(action, has_ended)| TooLate { action, has_ended }));
    too_late.sort_by_key(|it| it.has_ended);
    too_late.truncate(MOST_NAMED);
    Ok(too_late)
}
