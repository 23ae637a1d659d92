//! An event's run leaves its mailbox open until it is time to act, so that a burst of events is one run.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use stackmend_core::model::{
    Depth, Operation, OperationAction, OperationState, Owner, Scope, SetRef, StackId, owners,
};

use crate::{
    Engine, Error,
    observe::{Context, place_account},
    store::{ConflictRetries, EventKind, Gathering, Mailbox, PendingScope, Run, Stored},
};

/// How long a run may keep the next one for its kind of event waiting. What arrives meanwhile is batched.
const TURN: SignedDuration = SignedDuration::from_mins(3);
const LONGEST_NAP: SignedDuration = SignedDuration::from_secs(60);
/// With no grace period, a run acts once no move has come for this long.
const LULL: SignedDuration = SignedDuration::from_secs(4);
/// A stream of events that never ends is acted on after this long, plus the grace period.
const LONGEST_GATHERING: SignedDuration = SignedDuration::from_mins(45);

/// Returns how long to wait, or None once the run has its scope or has been replaced.
pub async fn gather(
    engine: &Engine,
    context: &Context,
    run: &mut Stored<Run>,
    event_kind: EventKind,
    mut gathering: Gathering,
) -> Result<Option<SignedDuration>, Error> {
    let (store, mut tries) = (&engine.store, ConflictRetries::default());
    loop {
        let mut mailbox = store.load::<Mailbox>(event_kind.key()).await?;
        if mailbox.trigger.as_ref().is_none_or(|(trigger, _)| *trigger != gathering.trigger) {
            run.gathering = None;
            return Ok(None);
        }
        let grace = context.policy().map_or(SignedDuration::ZERO, |policy| policy.limits.grace);
        let waited = engine.now().duration_since(run.started);
        let patient = waited < LONGEST_GATHERING + grace;
        let wait = match event_kind {
            EventKind::Move if grace.is_positive() => {
                grace_left(engine, context, &mailbox, &mut gathering, grace).await?
            }
            EventKind::Move => {
                let seen = std::mem::replace(&mut gathering.merges_seen, mailbox.merges);
                (seen != mailbox.merges).then_some(LULL.max(waited / 4))
            }
            EventKind::NoOp => {
                let nap = (waited / 8).clamp(LONGEST_NAP / 12, LONGEST_NAP / 3);
                update_is_running(engine, context, &mut gathering).await?.then_some(nap)
            }
            EventKind::Deletion | EventKind::Edit | EventKind::Operation => None,
        };
        let predecessor =
            mailbox.working.as_ref().filter(|(_, until)| engine.now() < *until).map(|_| LONGEST_NAP / 6);
        if let Some(wait) = wait.filter(|_| patient).or(predecessor) {
            let (now, trigger) = (engine.now(), gathering.trigger.clone());
            let show_life = |mailbox: &mut Mailbox| {
                mailbox
                    .trigger
                    .iter_mut()
                    .filter(|(id, alive)| *id == trigger && now.duration_since(*alive) > LONGEST_NAP)
                    .for_each(|(_, alive)| *alive = now);
            };
            store.update(event_kind.key(), show_life).await?;
            run.gathering = Some(gathering);
            // Long grace periods take longer naps, to stay within the execution's history.
            return Ok(Some(wait.min(LONGEST_NAP.max(grace / 96))));
        }

        let scope = scope_of(engine, context, event_kind, std::mem::take(&mut mailbox.pending)).await?;
        mailbox.trigger = None;
        mailbox.working = Some((run.id.clone(), engine.now() + TURN));
        run.gathering = None;
        run.next = Some((store.pack_for_run(&scope).await?, engine.now()));
        if tries.succeeded(store, store.save_with(run, vec![store.put(&mailbox)]).await).await? {
            return Ok(None);
        }
        run.next = None;
    }
}

/// Reads where the newly named accounts stand, which starts their grace. Waiting for the last of them
/// lets the cap judge a reorganisation whole.
async fn grace_left(
    engine: &Engine,
    context: &Context,
    mailbox: &Mailbox,
    gathering: &mut Gathering,
    grace: SignedDuration,
) -> Result<Option<SignedDuration>, Error> {
    for (id, _) in mailbox.pending.accounts.iter().filter(|(_, merge)| **merge > gathering.merges_seen) {
        let mut record = match engine.store.account_record(id).await {
            // The survey reports it.
            Err(Error::UnreadableItem(_)) => continue,
            record => record?,
        };
        let before = record.value.clone();
        // If this fails, the survey reads it again and reports the error.
        if place_account(engine, context, id, None, &mut record).await.is_ok() && record.value != before {
            engine.store.save(&mut record).await?;
        }
        gathering.grace_ends =
            gathering.grace_ends.max(record.arrival.as_ref().map(|arrival| arrival.at + grace));
    }
    gathering.merges_seen = mailbox.merges;
    Ok(gathering.grace_ends.map(|end| end.duration_since(engine.now())).filter(SignedDuration::is_positive))
}

/// One update of a set makes a no-op event for each instance, for as long as it runs.
async fn update_is_running(
    engine: &Engine,
    context: &Context,
    gathering: &mut Gathering,
) -> Result<bool, Error> {
    let updating = async |set: &SetRef| {
        let operations = engine.aws.operations(set).await.unwrap_or_default();
        operations.iter().any(|operation| {
            operation.action == OperationAction::Update
                && operation.state == OperationState::InProgress
                && !operation.has_run_for(Operation::STUCK_AFTER, engine.now())
        })
    };
    if let Some(set) = &gathering.awaited {
        return Ok(updating(set).await);
    }
    for set in context.sets(engine).await? {
        if updating(&set).await {
            gathering.awaited = Some(set);
            return Ok(true);
        }
    }
    Ok(false)
}

/// A plain stack stands for itself. None if any set could own one of them.
async fn owners_of(
    engine: &Engine,
    context: &Context,
    stacks: &BTreeSet<StackId>,
) -> Result<Option<BTreeSet<SetRef>>, Error> {
    let (mut plain, mut of_sets) = (BTreeSet::new(), BTreeSet::new());
    for stack in stacks {
        let is_plain = match stack.account().filter(|_| context.lists_stacks()) {
            Some(account) => {
                !engine.store.account_file(&account).await?.account.is_member_stack(stack.as_str())
            }
            None => false,
        };
        match Owner::of_plain_stack(stack.stack_name()).ok().filter(|_| is_plain) {
            Some(id) => plain.extend(SetRef::of_plain_stack(&id)),
            None => _ = of_sets.insert(stack.clone()),
        }
    }
    if of_sets.is_empty() {
        return Ok(Some(plain));
    }
    Ok(owners(&of_sets, &context.sets(engine).await?).map(|sets| &sets | &plain))
}

async fn scope_of(
    engine: &Engine,
    context: &Context,
    event_kind: EventKind,
    pending: PendingScope,
) -> Result<Scope, Error> {
    let depth = match event_kind {
        EventKind::NoOp if pending.overflowed => Depth::Stacks,
        EventKind::Deletion | EventKind::Edit if pending.overflowed => Depth::Drift,
        EventKind::Move | EventKind::NoOp | EventKind::Deletion | EventKind::Edit | EventKind::Operation => {
            Depth::Instances
        }
    };
    let mut scope = Scope {
        suspect_places: pending.places,
        suspect_stacks: pending.stacks,
        reuse_listings: true,
        reuse_definitions: event_kind == EventKind::Move,
        from_event: matches!(event_kind, EventKind::NoOp | EventKind::Deletion),
        ..Scope::everything(depth)
    };
    if event_kind == EventKind::Operation {
        scope.sets = Some(
            context.sets(engine).await?.into_iter().filter(|set| pending.sets.contains(&set.id)).collect(),
        );
    } else if !pending.all_accounts {
        scope.accounts = Some(pending.accounts.into_keys().collect());
        scope.moved_sets_only = event_kind == EventKind::Move;
    }
    if matches!(event_kind, EventKind::Deletion | EventKind::Edit)
        && !pending.overflowed
        && scope.suspect_places.is_empty()
    {
        scope.sets = owners_of(engine, context, &scope.suspect_stacks).await?;
    }
    if let Some((sets, policy)) = scope.sets.as_mut().zip(context.policy()) {
        *sets = policy.with_related(sets);
    }
    scope.saw_no_op = event_kind == EventKind::NoOp;
    Ok(scope)
}
