//! Typed items on top of the table. Each carries the version of its format.

mod accounts;
mod announcements;
mod attempts;
mod audit_events;
mod blob;
mod decoding;
mod findings;
mod history;
mod ledger;
mod mailbox;
mod partitions;
mod pause;
mod placements;
mod plans;
mod policies;
mod runs;
mod sets;
mod shards;
mod stopped_runs;
mod suspect_stacks;
mod unreadable_items;

use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
};

pub use accounts::AccountFile;
pub use announcements::{AnnouncementLog, Announcements};
pub use blob::{Blob, Packed};
pub use findings::{Found, Notified, OpenFinding};
pub use history::HistoryEntry;
use jiff::{SignedDuration, Timestamp};
pub use ledger::{Detached, Ledger, LeftBehind, Retained};
pub use mailbox::{EventKind, Mailbox, PendingScope};
pub use pause::{PauseEntry, PauseEvent, PauseOrder};
pub use placements::Placements;
pub use plans::{APPROVABLE_FOR, Plan};
pub use policies::{CurrentPolicy, LatestPolicy, PolicyVersion, PushedPolicy};
pub use runs::{Gathering, Job, JobId, LastSweep, PausedSurvey, Run, TooLate, Wave};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
pub use sets::{Intent, Lease};
pub use shards::{Shard, ShardId};
pub use stopped_runs::RepairingRun;
pub use unreadable_items::UnreadableItems;

use crate::{
    Error,
    base::{Host, UnreadableItem},
    table::{Item, Key, MOST_WRITES, Table, Write},
};

const FORMAT: u64 = 1;
/// Half of what DynamoDB takes in one transaction.
const BATCH_BYTES: usize = 2 * 1024 * 1024;

/// What can be stored.
pub trait Record: Serialize + DeserializeOwned {
    /// Counted from the last write. None is for ever.
    const KEPT_FOR: Option<SignedDuration> = None;
    /// Attributes that every release has written, and whose absence would otherwise read as "nothing on record".
    const REQUIRED: &[&str] = &[];
    /// It counts whatever its `format` is, or without one.
    const IS_PUT_BY_HAND: bool = false;

    /// What serves in place of an item that cannot be read, for a record that can be made again from AWS. One that
    /// guards something has none, so its item is never taken for an absent one, nor overwritten.
    fn stand_in(_item: &UnreadableItem, _now: Timestamp) -> Option<Self> {
        None
    }
}

/// A value with the revision at which it was read.
#[derive(Debug, Clone)]
pub struct Stored<T> {
    pub key: Key,
    pub revision: u64,
    pub value: T,
}

impl<T> Stored<T> {
    pub fn new(key: Key, value: T) -> Self {
        Self { key, revision: 0, value }
    }

    /// Takes the place of what was found under `key`.
    pub fn replacing(found: Option<Self>, key: Key, value: T) -> Self {
        match found {
            Some(found) => Self { value, ..found },
            None => Self::new(key, value),
        }
    }

    pub fn deletion(&self) -> Write {
        Write::Delete(self.key.clone(), self.revision)
    }
}

impl<T> Deref for Stored<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Stored<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

#[derive(Clone)]
pub struct Store {
    table: Arc<dyn Table>,
    host: Host,
    met: unreadable_items::Met,
    partitions: partitions::Partitions,
}

impl Store {
    pub(crate) fn new(table: Arc<dyn Table>, host: Host) -> Self {
        Self { table, host, met: Default::default(), partitions: Default::default() }
    }

    pub async fn find<T: Record>(&self, key: &Key) -> Result<Option<Stored<T>>, Error> {
        let Some(item) = self.table.get(key).await? else { return Ok(None) };
        let mut stored = self.open::<T>(item)?;
        // A stand-in for an item of a later format has a key of its own, where it may have been saved since.
        if stored.key != *key
            && let Some(item) = self.table.get(&stored.key).await?
        {
            stored = self.open(item)?;
        }
        Ok(Some(stored))
    }

    pub async fn load<T: Record + Default>(&self, key: Key) -> Result<Stored<T>, Error> {
        Ok(self.find(&key).await?.unwrap_or_else(|| Stored::new(key, T::default())))
    }

    async fn each_item(
        &self,
        pk: &str,
        mut after: Option<String>,
        mut take: impl FnMut(Item),
    ) -> Result<(), Error> {
        loop {
            let page = self.table.query(pk, after.as_deref()).await?;
            page.items.into_iter().for_each(&mut take);
            after = page.next;
            if after.is_none() {
                return Ok(());
            }
        }
    }

    /// The records, and the items that cannot be read and have no stand-in.
    async fn list_all<T: Record>(&self, pk: &str) -> Result<(Vec<Stored<T>>, Vec<UnreadableItem>), Error> {
        let (mut all, mut unreadable) = (Vec::<Stored<T>>::new(), Vec::new());
        self.each_item(pk, None, |item| {
            if item.key.sk.ends_with(decoding::OWN_FORMAT_SUFFIX) {
                all.retain(|stand_in| stand_in.key != item.key);
            }
            match self.open(item) {
                Ok(stored) => all.push(stored),
                Err(item) => unreadable.push(item),
            }
        })
        .await?;
        Ok((all, unreadable))
    }

    /// Leaves out the items that cannot be read and have no stand-in, so it serves no guard. People are told of them.
    async fn list<T: Record>(&self, pk: &str) -> Result<Vec<Stored<T>>, Error> {
        Ok(self.list_all(pk).await?.0)
    }

    pub fn put<T: Record>(&self, stored: &Stored<T>) -> Write {
        self.put_for(stored, T::KEPT_FOR)
    }

    fn put_for<T: Record>(&self, stored: &Stored<T>, kept_for: Option<SignedDuration>) -> Write {
        let Ok(Value::Object(mut body)) = serde_json::to_value(&stored.value) else {
            unreachable!("every record is a struct with string keys")
        };
        body.insert("format".into(), FORMAT.into());
        let expires = kept_for.map(|kept_for| (self.host.now() + kept_for).as_second());
        Write::Put(Item { key: stored.key.clone(), revision: stored.revision, expires, body })
    }

    /// Fails with a conflict if the item has changed since it was read.
    pub async fn save<T: Record>(&self, stored: &mut Stored<T>) -> Result<(), Error> {
        self.save_with(stored, Vec::new()).await
    }

    /// In one transaction with `others`.
    pub async fn save_with<T: Record>(
        &self,
        stored: &mut Stored<T>,
        mut others: Vec<Write>,
    ) -> Result<(), Error> {
        others.push(self.put(stored));
        self.table.transact(others).await?;
        stored.revision += 1;
        Ok(())
    }

    /// In as few transactions as the limits allow, so not atomically.
    pub async fn write_all(&self, writes: impl IntoIterator<Item = Write>) -> Result<(), Error> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for write in writes {
            bytes += if let Write::Put(item) = &write { item.size() } else { 0 };
            batch.push(write);
            if batch.len() == MOST_WRITES || bytes > BATCH_BYTES {
                self.write_in_turn(std::mem::take(&mut batch)).await?;
                bytes = 0;
            }
        }
        if !batch.is_empty() {
            self.write_in_turn(batch).await?;
        }
        Ok(())
    }

    async fn write_in_turn(&self, writes: Vec<Write>) -> Result<(), Error> {
        let now = self.host.now();
        let slot = self.partitions.book(&writes, now);
        if slot > now {
            self.host.sleep_until(slot).await;
        }
        Ok(self.table.transact(writes).await?)
    }

    /// Reads, changes and writes one item, again if another writer gets in between. Writes nothing if
    /// nothing changed.
    pub async fn update<T, R>(&self, key: Key, mut change: impl FnMut(&mut T) -> R) -> Result<R, Error>
    where
        T: Record + Default + Clone + PartialEq,
    {
        let mut tries = ConflictRetries::default();
        loop {
            let mut stored = self.load::<T>(key.clone()).await?;
            let before = stored.value.clone();
            let result = change(&mut stored.value);
            if stored.value == before || tries.succeeded(self, self.save(&mut stored).await).await? {
                return Ok(result);
            }
        }
    }
}

/// Counts the conflicts of one read-change-write loop.
#[derive(Default)]
pub struct ConflictRetries(i32);

impl ConflictRetries {
    const MOST: i32 = 12;

    /// False after a conflict, once it has waited a little: read again and start over.
    pub async fn succeeded(&mut self, store: &Store, write: Result<(), Error>) -> Result<bool, Error> {
        match write {
            Err(error) if error.is_conflict() && self.0 < Self::MOST => {
                self.0 += 1;
                store.host.sleep_about(SignedDuration::from_millis(25) * self.0).await;
                Ok(false)
            }
            other => other.map(|()| true),
        }
    }
}
