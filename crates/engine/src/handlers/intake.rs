//! Turns a batch of events into places to look, and sees to it that a run is on its way there.

use std::collections::{BTreeMap, BTreeSet};

use aws_lambda_events::{
    eventbridge::EventBridgeEvent,
    sqs::{SqsBatchResponse, SqsEvent},
};
use jiff::Timestamp;
use serde_json::{Value, json};
use stackmend_core::{
    clue::{Clue, Deed, Subject},
    events::{self, Cue, Envelope},
    ids::{AccountId, Region, TriggerId},
    memory::AccountRecord,
    stack_set::Place,
};

use super::index::Indexes;
use crate::{
    Engine, Error,
    store::{Cues, Lane, Mailbox},
};

fn read(body: &str) -> Result<Option<(Cue, Option<Timestamp>)>, String> {
    // serde's own message can quote the event, and so a parameter value.
    let event: EventBridgeEvent<Value> = serde_json::from_str(body).map_err(|error| {
        format!("not an EventBridge event, at line {} column {}", error.line(), error.column())
    })?;
    let (account, region) = (event.account.as_deref(), event.region.as_deref());
    let cue = events::read(Envelope {
        source: &event.source,
        detail_type: &event.detail_type,
        account,
        region,
        detail: &event.detail,
    })
    .map_err(|malformed| malformed.to_string())?;
    Ok(cue.map(|cue| (cue, event.time.and_then(|time| Timestamp::from_second(time.timestamp()).ok()))))
}

/// A global resource may belong to a stack in any region where the account has had one.
fn suspect_places(
    account: &AccountId,
    region: &Region,
    global: bool,
    record: &AccountRecord,
) -> BTreeSet<Place> {
    let regions = record.regions.iter().filter(|_| global).chain([region]);
    regions.map(|region| Place { account: account.clone(), region: region.clone() }).collect()
}

/// What is to be stored, and the messages that depend on it.
#[derive(Default)]
struct Share<T> {
    value: T,
    messages: BTreeSet<String>,
}

struct Batch<'a> {
    engine: &'a Engine,
    indexes: Indexes,
    records: BTreeMap<AccountId, AccountRecord>,
    cues: BTreeMap<Lane, Share<Cues>>,
    clues: BTreeMap<Subject, Share<Vec<Clue>>>,
}

/// A message that fails is delivered again, and in the end goes to the dead-letter queue. The others are done.
pub async fn take(engine: &Engine, event: SqsEvent) -> SqsBatchResponse {
    let mut batch = Batch {
        engine,
        indexes: Indexes::default(),
        records: BTreeMap::new(),
        cues: BTreeMap::new(),
        clues: BTreeMap::new(),
    };
    let mut failed = BTreeSet::new();
    let mut fail = |messages: BTreeSet<String>, problem: String| {
        tracing::warn!(?messages, problem, "messages were not taken in");
        failed.extend(messages);
    };
    let messages: Vec<_> = (event.records.into_iter())
        .map(|message| (message.message_id.unwrap_or_default(), read(&message.body.unwrap_or_default())))
        .collect();
    let cues = messages.iter().filter_map(|(_, read)| Some(&read.as_ref().ok()?.as_ref()?.0));
    batch.read_indexes_ahead(cues.collect()).await;
    for (id, read) in messages {
        let added = match read {
            Ok(Some((cue, at))) => batch
                .add(&id, cue, at.unwrap_or(Timestamp::MAX).min(engine.now()))
                .await
                .map_err(|e| e.to_string()),
            other => other.map(drop),
        };
        if let Err(problem) = added {
            fail([id].into(), problem);
        }
    }
    // Clues first, so that the run can name who did it.
    for (subject, share) in batch.clues {
        if let Err(error) = engine.store.add_clues(&subject, &share.value).await {
            fail(share.messages, error.to_string());
        }
    }
    for (lane, share) in batch.cues {
        if let Err(error) = post(engine, lane, &share.value).await {
            fail(share.messages, error.to_string());
        }
    }
    let mut response = SqsBatchResponse::default();
    failed.into_iter().for_each(|id| response.add_failure(id));
    response
}

async fn post(engine: &Engine, lane: Lane, cues: &Cues) -> Result<(), Error> {
    let (now, new_trigger) =
        (engine.now(), TriggerId::new(&lane.to_string(), engine.ambient.random() as u64));
    let merge = |mailbox: &mut Mailbox| {
        mailbox.merges += 1;
        mailbox.cues.merge(cues, mailbox.merges);
        mailbox.trigger = mailbox.live_trigger(now).cloned();
        mailbox.trigger.get_or_insert((new_trigger.clone(), now)).0.clone()
    };
    let trigger = engine.store.update(lane.key(), merge).await?;
    // Starting it again is harmless, and makes up for an intake that died at this point.
    engine.aws.start_execution("reconcile", trigger.as_str(), &json!({ "trigger": trigger })).await?;
    Ok(())
}

impl Batch<'_> {
    fn cues(&mut self, lane: Lane, message: &str) -> &mut Cues {
        let share = self.cues.entry(lane).or_default();
        share.messages.insert(message.into());
        &mut share.value
    }

    fn look_at(&mut self, lane: Lane, message: &str, place: Place) {
        let cues = self.cues(lane, message);
        cues.accounts.insert(place.account.clone(), 0);
        cues.places.insert(place);
    }

    fn note(&mut self, subject: Subject, message: &str, clue: Clue) {
        let share = self.clues.entry(subject).or_default();
        share.messages.insert(message.into());
        share.value.push(clue);
    }

    async fn record(&mut self, account: &AccountId) -> Result<AccountRecord, Error> {
        if !self.records.contains_key(account) {
            self.records.insert(account.clone(), self.engine.store.account_record(account).await?.value);
        }
        Ok(self.records[account].clone())
    }

    async fn read_indexes_ahead(&mut self, cues: Vec<&Cue>) {
        let mut places = BTreeMap::new();
        for cue in cues {
            if let Cue::ResourcesDeleted { account, region, global, .. } = cue
                && let Ok(record) = self.record(account).await
            {
                let suspects = suspect_places(account, region, *global, &record);
                places.extend(suspects.into_iter().map(|place| (place, record.clone())));
            }
        }
        self.indexes.read_ahead(self.engine, places).await;
    }

    async fn add(&mut self, message: &str, cue: Cue, at: Timestamp) -> Result<(), Error> {
        match cue {
            Cue::Organization { account: None, .. } => self.cues(Lane::Move, message).all_accounts = true,
            Cue::Organization { account: Some(account), call, actor } => {
                self.cues(Lane::Move, message).accounts.insert(account.clone(), 0);
                self.note(
                    Subject::Account(account),
                    message,
                    Clue { at, actor, call, deed: Deed::ChangedMembership },
                );
            }
            Cue::NoOp { account, region } => self.look_at(Lane::NoOp, message, Place { account, region }),
            Cue::OperationEnded { set } => drop(self.cues(Lane::Operation, message).sets.insert(set)),
            Cue::SetUpdated { set, actor } => {
                let clue = Clue { at, actor, call: "UpdateStackSet".into(), deed: Deed::UpdatedSet };
                self.note(Subject::Set(set.to_string()), message, clue);
            }
            Cue::StackDeleted { account, region, stack, actor } => {
                if self.record(&account).await?.is_member_stack(&stack) {
                    let clue =
                        Clue { at, actor, call: "DeleteStack".into(), deed: Deed::DeletedStack(stack) };
                    self.note(Subject::Account(account.clone()), message, clue);
                    self.look_at(Lane::Deletion, message, Place { account, region });
                }
            }
            Cue::ResourcesDeleted { account, region, global, deletions, actor } => {
                let record = self.record(&account).await?;
                let mut owners = vec![None; deletions.len()];
                for place in suspect_places(&account, &region, global, &record) {
                    match self.indexes.of(self.engine, &place, &record).await? {
                        Some(index) => {
                            let found = deletions.iter().map(|deletion| index.owner_of(deletion));
                            owners
                                .iter_mut()
                                .zip(found)
                                .for_each(|(owner, found)| *owner = owner.take().or(found));
                        }
                        // The run will say what cannot be read there.
                        None => self.look_at(Lane::Deletion, message, place),
                    }
                }
                for (deletion, stack) in deletions.into_iter().zip(owners) {
                    if let Some(stack) = &stack {
                        let cues = self.cues(Lane::Deletion, message);
                        cues.accounts.insert(account.clone(), 0);
                        cues.stacks.insert(stack.clone());
                    }
                    let deed = Deed::DeletedResource {
                        name: stackmend_core::text::clip(&deletion.name, 300),
                        stack,
                    };
                    self.note(
                        Subject::Account(account.clone()),
                        message,
                        Clue { at, actor: actor.clone(), call: deletion.call, deed },
                    );
                }
            }
        }
        Ok(())
    }
}
