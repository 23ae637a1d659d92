//! Everything remembered about one account: its placement, and each set's coverage and attempts there.

use std::collections::{BTreeMap, BTreeSet};

use stackmend_core::{
    finding::{AccountRecord, InstanceRecord, InstanceRecords},
    model::{AccountId, Owner, Read, Region},
};

use super::{
    ConflictRetries, Record, Store, Stored,
    decoding::{decode, malformed},
};
use crate::{
    Error, UnreadableItem,
    table::{Item, Key},
};

impl Record for AccountRecord {
    const REQUIRED: &[&str] = &["ancestry"];
}
impl Record for InstanceRecords {}

const PLACEMENT: &str = "placement";
const SET: &str = "set#";

fn partition(account: &AccountId) -> String {
    format!("account#{account}")
}

/// Knows what has changed since it was read, so that only that is written.
#[derive(Clone)]
pub struct AccountFile {
    pub account: AccountRecord,
    as_read: Stored<AccountRecord>,
    sets: BTreeMap<String, Stored<InstanceRecords>>,
    changed: BTreeSet<String>,
    /// By sort key. These are never written.
    unreadable: BTreeMap<String, UnreadableItem>,
    /// The item that kept a `change` from being made, which saving must not pass over.
    lost_change: Option<UnreadableItem>,
}

impl AccountFile {
    fn sort_key(set: &Owner) -> String {
        format!("{SET}{set}")
    }

    pub(super) fn check(item: Item) -> Result<(), UnreadableItem> {
        match item.key.sk.as_str() {
            PLACEMENT => decode::<AccountRecord>(item).map(drop),
            other if other.starts_with(SET) => decode::<InstanceRecords>(item).map(drop),
            _ => Err(malformed(&item.key, "stackmend keeps nothing under that sort key")),
        }
    }

    /// The item without which nothing can be said of the set in this account.
    fn unreadable_for(&self, set: &Owner) -> Option<&UnreadableItem> {
        self.unreadable.get(PLACEMENT).or_else(|| self.unreadable.get(&Self::sort_key(set)))
    }

    pub fn records(&self, set: &Owner) -> Read<Option<&InstanceRecords>> {
        match self.unreadable_for(set) {
            Some(item) => Err(item.read_error()),
            None => Ok(self.sets.get(&Self::sort_key(set)).map(|stored| &stored.value)),
        }
    }

    pub fn record(&self, set: &Owner, region: &Region) -> Read<InstanceRecord> {
        Ok(self.records(set)?.and_then(|records| records.regions.get(region)).cloned().unwrap_or_default())
    }

    /// Does nothing where the set's records cannot be read.
    pub fn remember(&mut self, set: &Owner, region: &Region, record: InstanceRecord) {
        let record = Some(record).filter(|record| *record != InstanceRecord::default());
        let Ok(known) = self.records(set) else { return };
        if known.and_then(|records| records.regions.get(region)) == record.as_ref() {
            return;
        }
        let key = Key::new(&self.as_read.key.pk, Self::sort_key(set));
        self.changed.insert(key.sk.clone());
        let regions = &mut self
            .sets
            .entry(key.sk.clone())
            .or_insert_with(|| Stored::new(key, InstanceRecords::default()))
            .regions;
        match record {
            Some(record) => regions.insert(region.clone(), record),
            None => regions.remove(region),
        };
    }

    pub fn change(&mut self, set: &Owner, region: &Region, change: impl FnOnce(&mut InstanceRecord)) {
        let Ok(mut record) = self.record(set, region) else {
            self.lost_change = self.unreadable_for(set).cloned();
            return;
        };
        change(&mut record);
        self.remember(set, region, record);
    }
}

impl Store {
    pub async fn account_record(&self, account: &AccountId) -> Result<Stored<AccountRecord>, Error> {
        self.load(Key::new(partition(account), PLACEMENT)).await
    }

    pub async fn account_file(&self, account: &AccountId) -> Result<AccountFile, Error> {
        let pk = partition(account);
        let mut as_read = Stored::new(Key::new(&pk, PLACEMENT), AccountRecord::default());
        let (mut sets, mut unreadable) = (BTreeMap::new(), BTreeMap::new());
        self.each_item(&pk, None, |item| {
            let sort_key = item.key.sk.clone();
            let read = match sort_key.as_str() {
                PLACEMENT => self.open(item).map(|stored| as_read = stored),
                set if set.starts_with(SET) => {
                    self.open(item).map(|stored| _ = sets.insert(sort_key.clone(), stored))
                }
                _ => AccountFile::check(item).map_err(|stray| self.noted(stray)),
            };
            unreadable.extend(read.err().map(|item| (sort_key, item)));
        })
        .await?;
        Ok(AccountFile {
            account: as_read.value.clone(),
            as_read,
            sets,
            changed: BTreeSet::new(),
            unreadable,
            lost_change: None,
        })
    }

    pub async fn save_account_file(&self, file: AccountFile) -> Result<(), Error> {
        let AccountFile { account, as_read, sets, changed, unreadable, lost_change } = file;
        if let Some(item) = lost_change {
            return Err(item.into());
        }
        let placement = (account != as_read.value && !unreadable.contains_key(PLACEMENT))
            .then(|| self.put(&Stored { value: account, ..as_read }));
        let records = changed.iter().map(|sort_key| &sets[sort_key]);
        let records = records
            .map(|stored| if stored.regions.is_empty() { stored.deletion() } else { self.put(stored) });
        self.write_all(placement.into_iter().chain(records).collect::<Vec<_>>()).await
    }

    pub async fn update_account_file(
        &self,
        account: &AccountId,
        mut change: impl FnMut(&mut AccountFile),
    ) -> Result<(), Error> {
        let mut tries = ConflictRetries::default();
        loop {
            let mut file = self.account_file(account).await?;
            change(&mut file);
            if tries.succeeded(self, self.save_account_file(file).await).await? {
                return Ok(());
            }
        }
    }
}
