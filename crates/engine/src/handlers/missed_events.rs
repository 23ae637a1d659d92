//! Sweeps compare where accounts stand with the events that have come, to notice when those stop.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stackmend_core::{
    model::{Account, AccountId, Read, Subject},
    round::missed_events::{AwaitedEvent, Delivery, parents_of},
};

use crate::{
    Engine, Error, UnreadableItem,
    store::{Record, Run},
    table::Key,
};

/// A few are proof enough.
const MOST_AWAITED: usize = 200;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct AwaitedEvents {
    accounts: BTreeMap<AccountId, AwaitedEvent>,
}

impl Record for AwaitedEvents {
    fn stand_in(_: &UnreadableItem, _: Timestamp) -> Option<Self> {
        Some(Self::default())
    }
}

fn awaited_key() -> Key {
    Key::new("sweep", "awaited-events")
}

/// Notes the moves since the sweep before, or the first push, whichever run has dealt with them.
pub async fn note_moves(
    engine: &Engine,
    sweep: &Run,
    accounts: &BTreeMap<AccountId, Read<Account>>,
) -> Result<(), Error> {
    let (store, parents) = (&engine.store, parents_of(accounts));
    let placements = store.placements().await?;
    let moves = match placements.seen.as_ref().and_then(|(began, seen)| Some((*began, seen.unpack().ok()?))) {
        Some((began, _)) if began >= sweep.started => return Ok(()),
        Some((began, before)) => AwaitedEvent::of_moves((began, &before), &parents, engine.now()),
        None => Vec::new(),
    };
    if !moves.is_empty() {
        let add = |awaited: &mut AwaitedEvents| {
            for (id, event) in moves.iter().take(MOST_AWAITED.saturating_sub(awaited.accounts.len())) {
                awaited.accounts.entry(id.clone()).or_insert(*event);
            }
        };
        store.update(awaited_key(), add).await?;
    }
    store.save_placements(placements, sweep.started, &parents).await
}

/// The accounts whose events are overdue. They stay so until they are forgotten.
pub async fn overdue(engine: &Engine) -> Result<Vec<AccountId>, Error> {
    let (store, mut arrived, mut missed) = (&engine.store, Vec::new(), Vec::new());
    for (id, event) in store.load::<AwaitedEvents>(awaited_key()).await?.value.accounts {
        match event.delivery(&store.audit_events(&Subject::Account(id.clone())).await?, engine.now()) {
            Delivery::Arrived => arrived.push(id),
            Delivery::Missed => missed.push(id),
            Delivery::MayBeOnItsWay => {}
        }
    }
    forget(engine, &arrived).await?;
    Ok(missed)
}

pub async fn forget(engine: &Engine, accounts: &[AccountId]) -> Result<(), Error> {
    if accounts.is_empty() {
        return Ok(());
    }
    let remove = |awaited: &mut AwaitedEvents| awaited.accounts.retain(|id, _| !accounts.contains(id));
    engine.store.update(awaited_key(), remove).await
}
