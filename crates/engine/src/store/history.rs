//! The lasting record of what was done to each instance, and the ledger of detached stacks and retained resources.

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stackmend_core::{
    finding::{Action, Finding, FindingKey, Outcome, StackEffect},
    model::{AccountId, AccountRegion, Digest, OperationId, Owner, Read, Resource, RunId, StackId, Values},
    template::Effect,
};

use super::{Record, Store, Stored, decoding::malformed};
use crate::{Error, table::Key};

const QUERIES_AT_ONCE: usize = 16;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HistoryEntry {
    pub at: Timestamp,
    pub run: RunId,
    pub operation: OperationId,
    pub policy_version: u64,
    /// With its evidence, cause, action and approver.
    pub finding: Finding,
    /// What the instance had before a removal or rebuild. None where that could not be read.
    pub overrides: Option<Values>,
    pub resources: Option<Vec<Resource>>,
    /// None while the operation runs.
    pub outcome: Option<Outcome>,
    /// Nothing was done. The finding is as `auto` would have had it, with the holds that would have stopped it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_report_mode: bool,
}

impl Record for HistoryEntry {}

impl HistoryEntry {
    /// A physical id can be built from a NoEcho value. The ledger has those that are still needed.
    fn without_physical_ids(mut self) -> Self {
        let of_impact = self.finding.impact.resources.iter_mut().map(|it| &mut it.resource);
        let of_action = match &mut self.finding.action {
            Some(Action::RestoreResource { resources, .. } | Action::RevertResource { resources, .. }) => {
                &mut resources[..]
            }
            _ => &mut [],
        };
        of_impact
            .chain(of_action)
            .chain(self.resources.iter_mut().flatten())
            .for_each(|it| it.physical_id = None);
        self
    }

    /// False where the request is known to have changed nothing. One that failed may have done part of its work.
    pub fn may_have_lost_something(&self) -> bool {
        let was_made = |outcome: &Outcome| {
            outcome.succeeded() || outcome.failed() && outcome.denied_permission().is_none()
        };
        !self.in_report_mode
            && self.finding.impact.loses_anything()
            && self.outcome.as_ref().is_none_or(was_made)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Detached {
    pub at: Timestamp,
    pub set: Owner,
    pub place: AccountRegion,
    pub stack: StackId,
    pub reason: String,
}

impl Record for Detached {}

/// A resource that left its stack, and stays in the account by its `DeletionPolicy` or `UpdateReplacePolicy`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Retained {
    pub at: Timestamp,
    pub set: Owner,
    pub place: AccountRegion,
    pub resource: Resource,
}

impl Record for Retained {}

#[derive(PartialEq)]
pub enum LeftBehind {
    Nothing,
    AllThatItMay,
    /// These are still in the stack, or were deleted with it.
    AllBut(Vec<Resource>),
}

/// All that repairs have left behind.
pub struct Ledger {
    pub detached: Vec<Detached>,
    /// Each with the stack that it has left.
    pub retained: Vec<(StackId, Retained)>,
}

/// By the set's name, so that it can be found after the set is gone. A plain stack may have the same name.
fn partition(set: &Owner, account: Option<&AccountId>) -> String {
    format!(
        "history#{}#{}",
        set.set_name().map_or(set.to_string(), String::from),
        account.map_or("set", AccountId::as_str)
    )
}

fn key(finding: &FindingKey, at: Timestamp, operation: &OperationId) -> Key {
    let region = finding.place.as_ref().map_or("", |place| place.region.as_str());
    Key::new(partition(&finding.owner, finding.account()), format!("{at:.3}#{region}#{operation}"))
}

impl Store {
    /// Oldest first. With no account, the set's own.
    pub async fn history(
        &self,
        set: &Owner,
        account: Option<&AccountId>,
    ) -> Result<Vec<HistoryEntry>, Error> {
        Ok(self.list(&partition(set, account)).await?.into_iter().map(|stored| stored.value).collect())
    }

    /// Of every set and stack, oldest first. It reads the table's index, which may be a second behind.
    pub async fn history_since(&self, since: Timestamp) -> Result<Vec<HistoryEntry>, Error> {
        // Stored times differ in their number of decimals, so they sort as text only to the second.
        let second = &since.strftime("%Y-%m-%dT%H:%M:%S").to_string();
        let versions = stream::iter(0..self.latest_policy().await?.next_version);
        let queries = versions.map(|version| self.table.dated_items(version, second));
        let items: Vec<_> = queries.buffered(QUERIES_AT_ONCE).try_concat().await?;
        let items = items.into_iter().filter(|item| item.key.pk.starts_with("history#"));
        let mut entries: Vec<HistoryEntry> =
            items.filter_map(|item| Some(self.open(item).ok()?.value)).collect();
        entries.retain(|entry| entry.at >= since);
        entries.sort_by(|a, b| (a.at, &a.finding.key).cmp(&(b.at, &b.finding.key)));
        Ok(entries)
    }

    pub fn entry_of_report_mode(
        &self,
        finding: Finding,
        run: &RunId,
        policy_version: u64,
    ) -> Stored<HistoryEntry> {
        let (at, operation) = (self.host.now(), OperationId::ours(self.host.random()));
        let entry = HistoryEntry {
            at,
            run: run.clone(),
            operation,
            policy_version,
            finding,
            overrides: None,
            resources: None,
            outcome: None,
            in_report_mode: true,
        };
        Stored::new(key(&entry.finding.key, at, &entry.operation), entry.without_physical_ids())
    }

    /// For a decision, which needs every attempt in the region.
    pub async fn whole_history(
        &self,
        set: &Owner,
        place: &AccountRegion,
    ) -> Result<Read<Vec<HistoryEntry>>, Error> {
        let (entries, unreadable) = self.list_all(&partition(set, Some(&place.account))).await?;
        Ok(match unreadable.iter().find(|item| item.sk.split('#').nth(1) == Some(place.region.as_str())) {
            Some(item) => Err(item.read_error()),
            None => Ok(entries
                .into_iter()
                .map(|stored| stored.value)
                .filter(|it: &HistoryEntry| !it.in_report_mode)
                .collect()),
        })
    }

    pub async fn begin_history(&self, entries: Vec<HistoryEntry>) -> Result<(), Error> {
        let put = |entry: HistoryEntry| {
            self.put(&Stored::new(
                key(&entry.finding.key, entry.at, &entry.operation),
                entry.without_physical_ids(),
            ))
        };
        self.write_all(entries.into_iter().map(put).collect::<Vec<_>>()).await
    }

    /// With no outcome the entry goes: the request was never made.
    pub async fn end_history(
        &self,
        finding: &FindingKey,
        at: Timestamp,
        operation: &OperationId,
        outcome: Option<&Outcome>,
    ) -> Result<(), Error> {
        let mut entry = match self.find::<HistoryEntry>(&key(finding, at, operation)).await {
            Ok(Some(entry)) => entry,
            Ok(None) | Err(Error::UnreadableItem(_)) => return Ok(()),
            Err(error) => return Err(error),
        };
        entry.outcome = outcome.cloned();
        self.write_all([if outcome.is_some() { self.put(&entry) } else { entry.deletion() }]).await
    }

    pub async fn ledger(&self) -> Result<Vec<Detached>, Error> {
        Ok(self.list("ledger").await?.into_iter().map(|stored| stored.value).collect())
    }

    pub async fn retained(&self) -> Result<Vec<Retained>, Error> {
        Ok(self.list("retained").await?.into_iter().map(|stored| stored.value).collect())
    }

    /// For a decision, which needs every entry.
    pub async fn whole_ledger(&self) -> Result<Ledger, Error> {
        let (detached, unreadable) = self.list_all::<Detached>("ledger").await?;
        let (retained, more_unreadable) = self.list_all::<Retained>("retained").await?;
        if let Some(item) = unreadable.into_iter().chain(more_unreadable).next() {
            return Err(item.into());
        }
        let with_stack = |Stored { key, value, .. }| match key.sk.split('#').next().map(str::parse) {
            Some(Ok(stack)) => Ok((stack, value)),
            _ => Err(malformed(&key, "its key names no stack")),
        };
        Ok(Ledger {
            detached: detached.into_iter().map(|stored| stored.value).collect(),
            retained: retained.into_iter().map(with_stack).collect::<Result<_, _>>()?,
        })
    }

    /// Makes the ledger say what the action has left behind, or is about to. The entries that were made for the
    /// request of that time, and have not come true, go again.
    pub async fn update_ledger(
        &self,
        planned: &Finding,
        left: LeftBehind,
        at: Timestamp,
    ) -> Result<(), Error> {
        let Some((place, stack)) = planned.stack() else { return Ok(()) };
        let (set, place) = (|| planned.key.owner.clone(), || place.clone());
        if planned.impact.stack == Some(StackEffect::Release) {
            let reason = planned.key.kind.to_string();
            let entry = Detached { at, set: set(), place: place(), stack: stack.clone(), reason };
            self.update_entry(Key::new("ledger", stack), entry, left != LeftBehind::Nothing).await?;
        }
        // Whether these are retained shows only once the stack is deleted.
        let undecided = planned.impact.with(Effect::Unknown).filter(|_| planned.deletes_stack());
        for resource in planned.impact.with(Effect::Keep).chain(undecided) {
            let is_left = match &left {
                LeftBehind::Nothing => false,
                LeftBehind::AllThatItMay => true,
                LeftBehind::AllBut(resources) => !resources.contains(resource),
            };
            let key = Key::new("retained", format!("{stack}#{}", Digest::of(resource)));
            let entry = Retained { at, set: set(), place: place(), resource: resource.clone() };
            self.update_entry(key, entry, is_left).await?;
        }
        Ok(())
    }

    /// An entry that another request made stays as it is.
    async fn update_entry<T: Record + PartialEq>(
        &self,
        key: Key,
        entry: T,
        is_true: bool,
    ) -> Result<(), Error> {
        match self.find::<T>(&key).await {
            Ok(None) if is_true => self.save(&mut Stored::new(key, entry)).await,
            Ok(Some(known)) if !is_true && known.value == entry => self.write_all([known.deletion()]).await,
            Ok(_) | Err(Error::UnreadableItem(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
