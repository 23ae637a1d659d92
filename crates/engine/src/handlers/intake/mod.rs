//! Turns a batch of events into places to look, and sees to it that a run is on its way there.

mod executions;
mod index;

use std::collections::{BTreeMap, BTreeSet};

use aws_lambda_events::{
    eventbridge::EventBridgeEvent,
    sqs::{SqsBatchResponse, SqsEvent},
};
use jiff::Timestamp;
use serde_json::Value;
use stackmend_core::{
    events,
    events::{Envelope, Event},
    finding::AccountRecord,
    model::{AccountId, AccountRegion, AuditEvent, AuditedChange, Region, Resource, Subject},
    text::clip,
};

use self::index::Indexes;
use crate::{
    Engine, Error,
    store::{EventKind, PendingScope},
};

fn read(body: &str) -> Result<Option<(Event, Option<Timestamp>)>, String> {
    // serde's own message can quote the event, and so a parameter value.
    let event: EventBridgeEvent<Value> = serde_json::from_str(body).map_err(|error| {
        format!("not an EventBridge event, at line {} column {}", error.line(), error.column())
    })?;
    let (account, region) = (event.account.as_deref(), event.region.as_deref());
    let understood = events::read(Envelope {
        source: &event.source,
        detail_type: &event.detail_type,
        account,
        region,
        detail: &event.detail,
    })
    .map_err(|malformed| malformed.to_string())?;
    Ok(understood.map(|understood| {
        (understood, event.time.and_then(|time| Timestamp::from_second(time.timestamp()).ok()))
    }))
}

/// A global resource may belong to a stack in any region where the account has had one.
fn suspect_places(
    account: &AccountId,
    region: &Region,
    global: bool,
    record: &AccountRecord,
) -> BTreeSet<AccountRegion> {
    let regions = record.watched_regions().into_iter().filter(|_| global).chain([region.clone()]);
    regions.map(|region| AccountRegion { account: account.clone(), region }).collect()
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
    pending: BTreeMap<EventKind, Share<PendingScope>>,
    audit_events: BTreeMap<Subject, Share<Vec<AuditEvent>>>,
}

/// A message that fails is delivered again, and in the end goes to the dead-letter queue. The others are done.
pub async fn take(engine: &Engine, event: SqsEvent) -> SqsBatchResponse {
    let mut batch = Batch {
        engine,
        indexes: Indexes::default(),
        records: BTreeMap::new(),
        pending: BTreeMap::new(),
        audit_events: BTreeMap::new(),
    };
    let mut failed = BTreeSet::new();
    let mut fail = |messages: BTreeSet<String>, problem: String| {
        tracing::warn!(?messages, problem, "messages were not taken in");
        failed.extend(messages);
    };
    let messages: Vec<_> = (event.records.into_iter())
        .map(|message| (message.message_id.unwrap_or_default(), read(&message.body.unwrap_or_default())))
        .collect();
    let pending = messages.iter().filter_map(|(_, read)| Some(&read.as_ref().ok()?.as_ref()?.0));
    batch.read_indexes_ahead(pending.collect()).await;
    for (id, read) in messages {
        let added = match read {
            Ok(Some((event, at))) => batch
                .add(&id, event, at.unwrap_or(Timestamp::MAX).min(engine.now()))
                .await
                .map_err(|e| e.to_string()),
            other => other.map(drop),
        };
        if let Err(problem) = added {
            fail([id].into(), problem);
        }
    }
    // Audit events first, so that the run can name who did it.
    for (subject, share) in batch.audit_events {
        if let Err(error) = engine.store.add_audit_events(&subject, &share.value).await {
            fail(share.messages, error.to_string());
        }
    }
    for (event_kind, share) in batch.pending {
        if let Err(error) = executions::post(engine, event_kind, &share.value).await {
            fail(share.messages, error.to_string());
        }
    }
    let mut response = SqsBatchResponse::default();
    failed.into_iter().for_each(|id| response.add_failure(id));
    response
}

impl Batch<'_> {
    fn pending(&mut self, event_kind: EventKind, message: &str) -> &mut PendingScope {
        let share = self.pending.entry(event_kind).or_default();
        share.messages.insert(message.into());
        &mut share.value
    }

    fn look_at(&mut self, event_kind: EventKind, message: &str, place: AccountRegion) {
        let pending = self.pending(event_kind, message);
        pending.accounts.insert(place.account.clone(), 0);
        pending.places.insert(place);
    }

    fn note(&mut self, subject: Subject, message: &str, audit_event: AuditEvent) {
        let share = self.audit_events.entry(subject).or_default();
        share.messages.insert(message.into());
        share.value.push(audit_event);
    }

    async fn record(&mut self, account: &AccountId) -> Result<AccountRecord, Error> {
        if !self.records.contains_key(account) {
            let record = match self.engine.store.account_record(account).await {
                // The run that the event starts reports it.
                Err(Error::UnreadableItem(_)) => AccountRecord::default(),
                record => record?.value,
            };
            self.records.insert(account.clone(), record);
        }
        Ok(self.records[account].clone())
    }

    async fn read_indexes_ahead(&mut self, pending: Vec<&Event>) {
        let mut places = BTreeMap::new();
        for event in pending {
            if let Event::ResourcesChanged { account, region, global, .. } = event
                && let Ok(record) = self.record(account).await
            {
                let suspects = suspect_places(account, region, *global, &record);
                places.extend(suspects.into_iter().map(|place| (place, record.clone())));
            }
        }
        self.indexes.read_ahead(self.engine, places).await;
    }

    async fn add(&mut self, message: &str, event: Event, at: Timestamp) -> Result<(), Error> {
        match event {
            Event::Organization { account: None, .. } => {
                self.pending(EventKind::Move, message).all_accounts = true
            }
            Event::Organization { account: Some(account), call, ous, actor } => {
                self.pending(EventKind::Move, message).accounts.insert(account.clone(), 0);
                self.note(
                    Subject::Account(account),
                    message,
                    AuditEvent { ous, ..AuditEvent::new(at, actor, call, AuditedChange::ChangedMembership) },
                );
            }
            Event::ExecutionStopped { execution } => executions::after_stop(self.engine, &execution).await?,
            Event::NoOp { account, region } => {
                self.look_at(EventKind::NoOp, message, AccountRegion { account, region })
            }
            Event::OperationEnded { set } => {
                self.pending(EventKind::Operation, message).sets.insert(set);
            }
            Event::SetUpdated { set, actor } => {
                let audit_event =
                    AuditEvent::new(at, actor, "UpdateStackSet".into(), AuditedChange::UpdatedSet);
                self.note(Subject::Set(set.to_string()), message, audit_event);
            }
            Event::InstancesRemoved { set, regions, actor } => {
                let (call, change) =
                    ("DeleteStackInstances".into(), AuditedChange::RemovedInstances(regions));
                self.note(Subject::Set(set.to_string()), message, AuditEvent::new(at, actor, call, change));
            }
            Event::StackDeleted { account, region, stack, actor } => {
                let record = self.record(&account).await?;
                let is_of_a_set = record.is_member_stack(&stack);
                if is_of_a_set || record.listed_stacks.contains_key(&region) {
                    let place = AccountRegion { account, region };
                    // A nested stack's deletion shows only among its root's resources.
                    let is_it = |resource: &Resource| {
                        resource
                            .nested_stack()
                            .is_some_and(|id| id.as_str() == stack || id.stack_name() == stack)
                    };
                    let index = self.indexes.of(self.engine, &place, &record).await?;
                    let roots: Vec<_> =
                        index.iter().flat_map(|index| index.owners_of(is_it)).cloned().collect();
                    // Whoever deletes a whole plain stack is taken to mean it.
                    if !is_of_a_set && roots.is_empty() {
                        return Ok(());
                    }
                    self.pending(EventKind::Deletion, message).stacks.extend(roots);
                    let (call, change) = ("DeleteStack".into(), AuditedChange::DeletedStack(stack));
                    self.note(
                        Subject::Account(place.account.clone()),
                        message,
                        AuditEvent::new(at, actor, call, change),
                    );
                    self.look_at(EventKind::Deletion, message, place);
                }
            }
            Event::ResourcesChanged { account, region, global, calls, recoverable_until, actor } => {
                let is_edit = calls.iter().any(|call| call.is_edit);
                let event_kind = if is_edit { EventKind::Edit } else { EventKind::Deletion };
                let record = self.record(&account).await?;
                let mut owners = vec![BTreeSet::new(); calls.len()];
                for place in suspect_places(&account, &region, global, &record) {
                    match self.indexes.of(self.engine, &place, &record).await? {
                        Some(index) => {
                            for (owners, call) in owners.iter_mut().zip(&calls) {
                                owners.extend(index.owners_of(|resource| call.matches(resource)).cloned());
                            }
                        }
                        // The run will say what cannot be read there. Edits are too many for that.
                        None if !is_edit => self.look_at(event_kind, message, place),
                        None => {}
                    }
                }
                for (call, stacks) in calls.into_iter().zip(owners) {
                    if !stacks.is_empty() {
                        let pending = self.pending(event_kind, message);
                        pending.accounts.insert(account.clone(), 0);
                        pending.stacks.extend(stacks.iter().cloned());
                    }
                    let unowned = (stacks.is_empty() && !is_edit).then_some(None);
                    for stack in stacks.into_iter().map(Some).chain(unowned) {
                        let name = clip(&call.name, 300);
                        let change = match stack {
                            Some(stack) if is_edit => AuditedChange::EditedResource { name, stack },
                            stack => AuditedChange::DeletedResource { name, stack },
                        };
                        let event = AuditEvent::new(at, actor.clone(), call.call.clone(), change);
                        let event = AuditEvent { recoverable_until, ..event };
                        self.note(Subject::Account(account.clone()), message, event);
                    }
                }
            }
        }
        Ok(())
    }
}
