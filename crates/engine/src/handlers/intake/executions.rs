//! Starts the execution that a mailbox needs, and another for one that has stopped.

use serde_json::json;
use stackmend_core::model::{RunId, TriggerId};

use crate::{
    Engine, Error,
    store::{EventKind, Mailbox, PendingScope, Run},
};

/// A fault that stops every execution must not start them for ever. After this many it is left to sweeps.
const MOST_RESTARTS: u32 = 3;

/// Returns whether the execution is known to be running. Starting one again is harmless.
async fn start(engine: &Engine, trigger: &TriggerId) -> Result<bool, Error> {
    let input = json!({ "trigger": trigger });
    Ok(engine.aws.start_execution("reconcile", trigger.as_str(), &input).await?.is_some())
}

pub async fn post(engine: &Engine, event_kind: EventKind, pending: &PendingScope) -> Result<(), Error> {
    let (now, new_trigger) =
        (engine.now(), TriggerId::new(&event_kind.to_string(), engine.host.random() as u64));
    let merge = |mailbox: &mut Mailbox| {
        mailbox.merges += 1;
        mailbox.restarts = 0;
        mailbox.pending.merge(pending, mailbox.merges);
        mailbox.trigger = mailbox.live_trigger(now).cloned();
        mailbox.trigger.get_or_insert((new_trigger.clone(), now)).0.clone()
    };
    let trigger = engine.store.update(event_kind.key(), merge).await?;
    // Each time, to make up for an intake that died at this point, or a stop that no event reported.
    let execution = engine.settings.execution_arn("reconcile", trigger.as_str());
    if !start(engine, &trigger).await? && !engine.aws.execution_is_running(&execution).await? {
        restart(engine, event_kind, &trigger).await?;
    }
    Ok(())
}

/// Does nothing if the `stopped` execution had claimed the mailbox already.
async fn restart(engine: &Engine, event_kind: EventKind, stopped: &TriggerId) -> Result<(), Error> {
    let (now, next) = (engine.now(), stopped.in_place_of(&event_kind.to_string()));
    let replace = |mailbox: &mut Mailbox| {
        if mailbox.trigger.take_if(|(trigger, _)| trigger == stopped).is_some() {
            mailbox.restarts += 1;
            mailbox.trigger = (mailbox.restarts <= MOST_RESTARTS).then(|| (next.clone(), now));
        }
        mailbox.trigger.as_ref().is_some_and(|(trigger, _)| *trigger == next)
    };
    if engine.store.update(event_kind.key(), replace).await? {
        start(engine, &next).await?;
    }
    Ok(())
}

/// The mailbox comes first: after that the stopped run can no longer claim it, so its item is final.
pub async fn after_stop(engine: &Engine, execution: &str) -> Result<(), Error> {
    let name_under = |entry| execution.strip_prefix(&engine.settings.execution_arn(entry, ""));
    let Some(name) = ["reconcile", "approve"].into_iter().find_map(name_under) else { return Ok(()) };
    if let Ok(trigger) = name.parse()
        && let Some(event_kind) = EventKind::of(&trigger)
    {
        restart(engine, event_kind, &trigger).await?;
    }
    let id = RunId::of_execution(execution);
    let run = engine.store.find::<Run>(&Run::key(&id)).await?;
    if run.is_some_and(|run| run.needs_taking_over() && run.took_over.len() < MOST_RESTARTS as usize) {
        tracing::warn!(run = %id, execution, "the execution has stopped, and another takes over");
        start(engine, &TriggerId::to_take_over(&id)).await?;
    }
    Ok(())
}
