//! The list of items that could not be read. Any function adds to it, and `notify` and `status` report it.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stackmend_core::finding::{Removals, SetRecord};

use super::{
    AccountFile, Detached, HistoryEntry, Lease, Mailbox, OpenFinding, Plan, Record, Retained, Store,
    audit_events::AuditEvents,
    decoding::{check_format, decode},
};
use crate::{
    Error, UnreadableItem,
    table::{Item, Key},
};

/// Keeps the list within one item. Further ones are listed when these have been seen to.
const MOST_LISTED: usize = 50;

/// What this process has met, and not yet added to the list.
#[derive(Clone, Default)]
pub(super) struct Met(Arc<Mutex<BTreeSet<Key>>>);

impl Met {
    fn keys(&self) -> MutexGuard<'_, BTreeSet<Key>> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct List {
    items: Vec<Entry>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Entry {
    item_pk: String,
    item_sk: String,
    reported: bool,
}

impl Record for List {
    fn stand_in(_: &UnreadableItem, _: Timestamp) -> Option<Self> {
        Some(Self::default())
    }
}

impl List {
    fn key() -> Key {
        Key::new("notices", "unreadable")
    }

    fn add(&mut self, keys: &BTreeSet<Key>) {
        for key in keys {
            if self.items.len() < MOST_LISTED && self.items.iter().all(|entry| entry.key() != *key) {
                self.items.push(Entry { item_pk: key.pk.clone(), item_sk: key.sk.clone(), reported: false });
            }
        }
    }
}

impl Entry {
    fn key(&self) -> Key {
        Key::new(&self.item_pk, &self.item_sk)
    }
}

/// The listed items, each read once more.
#[derive(Default)]
pub struct UnreadableItems {
    pub reported: Vec<UnreadableItem>,
    pub unreported: Vec<UnreadableItem>,
    mended: BTreeSet<Key>,
}

impl UnreadableItems {
    pub fn all(&self) -> impl Iterator<Item = &UnreadableItem> {
        self.reported.iter().chain(&self.unreported)
    }
}

impl Store {
    pub(super) fn noted(&self, item: UnreadableItem) -> UnreadableItem {
        let mut keys = self.met.keys();
        if keys.len() < MOST_LISTED {
            keys.insert(Key::new(&item.pk, &item.sk));
        }
        item
    }

    /// Adds what this process has met to the list. Reads and writes nothing if it has met nothing.
    pub async fn list_unreadable_items_met(&self) -> Result<(), Error> {
        let keys = std::mem::take(&mut *self.met.keys());
        if keys.is_empty() {
            return Ok(());
        }
        self.update(List::key(), |list: &mut List| list.add(&keys)).await
    }

    /// Only reads. Includes what this process has met.
    pub async fn unreadable_items(&self) -> Result<UnreadableItems, Error> {
        let mut list = self.load::<List>(List::key()).await?.value;
        let met = self.met.keys().clone();
        list.add(&met);
        let mut all = UnreadableItems::default();
        for entry in list.items {
            match self.read_again(&entry.key()).await {
                Ok(()) => _ = all.mended.insert(entry.key()),
                Err(Error::UnreadableItem(item)) if entry.reported => all.reported.push(item),
                Err(Error::UnreadableItem(item)) => all.unreported.push(item),
                Err(error) => return Err(error),
            }
        }
        Ok(all)
    }

    /// Also takes the mended ones off the list, so that they are reported anew if they break again.
    pub async fn mark_reported(&self, items: &UnreadableItems) -> Result<(), Error> {
        self.met.keys().clear();
        if items.unreported.is_empty() && items.mended.is_empty() {
            return Ok(());
        }
        let reported: BTreeSet<_> = items.unreported.iter().map(|it| Key::new(&it.pk, &it.sk)).collect();
        self.update(List::key(), |list: &mut List| {
            list.items.retain(|entry| !items.mended.contains(&entry.key()));
            list.add(&reported);
            list.items.iter_mut().for_each(|entry| entry.reported |= reported.contains(&entry.key()));
        })
        .await
    }

    async fn read_again(&self, key: &Key) -> Result<(), Error> {
        fn read_as<T: Record>(item: Item) -> Result<(), Error> {
            decode::<T>(item)?;
            Ok(())
        }
        if key.pk == "policy" {
            return Box::pin(self.check_policy(key)).await;
        }
        let Some(item) = self.table.get(key).await? else { return Ok(()) };
        match key.pk.split('#').next().unwrap_or_default() {
            "account" => Ok(AccountFile::check(item)?),
            "set" => read_as::<SetRecord>(item),
            "cap" => read_as::<Removals>(item),
            "finding" => read_as::<OpenFinding>(item),
            "mailbox" => read_as::<Mailbox>(item),
            "clues" => read_as::<AuditEvents>(item),
            "history" => read_as::<HistoryEntry>(item),
            "ledger" => read_as::<Detached>(item),
            "retained" => read_as::<Retained>(item),
            "plan" => self.unpack_part_of(key, &decode::<Plan>(item)?.findings).await.map(drop),
            "lease" => match &decode::<Lease>(item)?.intent {
                Some(intent) => self.unpack_part_if_kept(key, &intent.findings).await.map(drop),
                None => Ok(()),
            },
            // A malformed cache is replaced, and a run that cannot go on says so itself.
            _ => match check_format(&item) {
                Err(item) if item.is_of_later_format() => Err(item.into()),
                _ => Ok(()),
            },
        }
    }
}
