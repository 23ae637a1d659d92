//! A large sweep's accounts are read by the child executions of a Distributed Map. Deciding stays with the run.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use serde::Serialize;
use stackmend_core::{
    model::{ErrorKind, ReadError},
    text::clip,
};

use super::purpose_of;
use crate::{
    Engine, Error,
    handlers::Next,
    observe::{Context, Survey},
    store::{Run, Shard, ShardId, Stored},
};

/// An account's drift detections take some minutes, and must end within Lambda's fifteen.
const TIME_TO_BEGIN_ACCOUNTS: SignedDuration = SignedDuration::from_mins(3);
const TIME_TO_BEGIN_DETECTIONS: SignedDuration = SignedDuration::from_mins(11);

#[derive(Serialize)]
pub struct Reply {
    #[serde(flatten)]
    pub id: ShardId,
    #[serde(flatten)]
    pub next: Next,
}

pub async fn hand_out(
    engine: &Engine,
    context: &Context,
    run: &mut Run,
    mut survey: Survey,
) -> Result<Next, Error> {
    let store = &engine.store;
    for shard in Box::pin(survey.split(engine, context)).await? {
        let (survey, open) = shard?;
        let id = ShardId { run: run.id.clone(), shard: format!("{:016x}", engine.host.random() as u64) };
        let (survey, open) = (store.pack_for_run(&survey).await?.cast(), store.pack_for_run(&open).await?);
        store.save(&mut Stored::new(id.key(), Shard { survey, open, error: None })).await?;
        run.shards.push(id);
    }
    run.survey = Some(store.pack_for_run(&survey).await?.cast());
    Ok(Next::Shards { shards: run.shards.clone() })
}

async fn load(engine: &Engine, id: &ShardId) -> Result<Stored<Shard>, Error> {
    engine.store.find(&id.key()).await?.ok_or_else(|| Error::unreadable(id.key(), "there is no such shard"))
}

/// One invocation of a child execution.
pub async fn step(engine: &Engine, id: ShardId) -> Result<Reply, Error> {
    let run = engine.store.run(&id.run).await?;
    // It was redriven, or has outlived its run.
    if run.handed_over || run.broke_off || !run.shards.contains(&id) {
        return Ok(Reply { id, next: Next::Done });
    }
    let mut shard = load(engine, &id).await?;
    let next = Box::pin(visit(&engine.in_a_shard(), &run, &mut shard)).await;
    shard.error = next.as_ref().err().map(|error| clip(&error.to_string(), 300));
    let saved = engine.store.save(&mut shard).await;
    Ok(Reply { id, next: next.and_then(|next| saved.map(|()| next))? })
}

async fn visit(engine: &Engine, run: &Run, shard: &mut Stored<Shard>) -> Result<Next, Error> {
    let (store, now) = (&engine.store, engine.now());
    let mut survey: Survey = store.unpack(&shard.survey.cast()).await?;
    survey.purpose = purpose_of(run);
    let open = store.unpack(&shard.open).await?;
    let open = Vec::from_iter(open.into_iter().map(|open| Stored::new(shard.key.clone(), open)));
    let deadlines = (now + TIME_TO_BEGIN_ACCOUNTS, now + TIME_TO_BEGIN_DETECTIONS);
    let is_complete = survey.advance_shard(engine, &Context::load(engine).await?, &open, deadlines).await?;
    shard.survey = store.pack_for_run(&survey).await?.cast();
    Ok(if is_complete { Next::Done } else { Next::Continue })
}

/// The Map has ended, so a shard with accounts left has failed. It does nothing else, since a step that is run
/// again must not take later shards for ended ones.
pub async fn join(engine: &Engine, run: &mut Run) -> Result<Next, Error> {
    let store = &engine.store;
    let Some(survey) = run.survey.as_ref().filter(|_| !run.shards.is_empty()) else {
        return Ok(Next::Continue);
    };
    let mut survey: Survey = store.unpack(&survey.cast()).await?;
    let (context, open) = (Context::load(engine).await?, store.open_findings().await?);
    let open = BTreeMap::from_iter(open.iter().map(|open| (&open.finding.key, open)));
    for id in std::mem::take(&mut run.shards) {
        let shard = load(engine, &id).await?;
        let part: Survey = store.unpack(&shard.survey.cast()).await?;
        if !part.unvisited().is_empty() {
            let why = shard.error.as_deref().unwrap_or("it timed out, crashed or was not started");
            tracing::warn!(run = %run.id, shard = id.shard, accounts = ?part.unvisited(), why, "a shard failed");
            let detail = format!("shard {} of {}, in the execution's Map Run: {why}", id.shard, run.id);
            let error = ReadError { call: ReadError::SHARD.into(), kind: ErrorKind::Refused, detail };
            survey.note_unchecked(engine, &context, part.unvisited(), &error).await?;
        }
        let then = store.unpack(&shard.open).await?;
        let unchanged = then
            .iter()
            .filter(|then| open.get(&then.finding.key).is_none_or(|now| now.finding == then.finding));
        survey.join(part, &unchanged.map(|open| &open.finding.key).collect());
    }
    run.survey = Some(store.pack_for_run(&survey).await?.cast());
    Ok(Next::Continue)
}
