//! A table in memory, with DynamoDB's limits. The command line uses it where nothing is deployed.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Mutex, MutexGuard},
};

use async_trait::async_trait;

use super::{Item, Key, MOST_WRITES, Page, Table, TableError, Write};

const LARGEST_ITEM: usize = 400 * 1024;
const LARGEST_PAGE: usize = 1024 * 1024;
const LARGEST_TRANSACTION: usize = 4 * 1024 * 1024;

#[derive(Debug, Default)]
pub struct MemoryTable(Mutex<BTreeMap<Key, Item>>);

impl MemoryTable {
    pub fn items(&self) -> MutexGuard<'_, BTreeMap<Key, Item>> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

#[async_trait]
impl Table for MemoryTable {
    async fn get(&self, key: &Key) -> Result<Option<Item>, TableError> {
        Ok(self.items().get(key).cloned())
    }

    async fn query(&self, pk: &str, after: Option<&str>) -> Result<Page, TableError> {
        let (mut items, mut size) = (Vec::new(), 0);
        for (key, item) in
            self.items().range(Key::new(pk, after.unwrap_or_default())..).take_while(|(key, _)| key.pk == pk)
        {
            if Some(key.sk.as_str()) != after {
                size += item.size();
                items.push(item.clone());
            }
            if size >= LARGEST_PAGE {
                return Ok(Page { items, next: Some(key.sk.clone()) });
            }
        }
        Ok(Page { items, next: None })
    }

    async fn dated_items(&self, policy_version: u64, since: &str) -> Result<Vec<Item>, TableError> {
        let is_wanted = |item: &&Item| {
            item.body.get("policy_version").is_some_and(|version| *version == policy_version)
                && item.body.get("at").and_then(|at| at.as_str()).is_some_and(|at| at >= since)
        };
        Ok(self.items().values().filter(is_wanted).cloned().collect())
    }

    async fn transact(&self, writes: Vec<Write>) -> Result<(), TableError> {
        let size = |write: &Write| if let Write::Put(item) = write { item.size() } else { 0 };
        let sizes: Vec<_> = writes.iter().map(size).collect();
        let keys: BTreeSet<_> = writes.iter().map(|write| write.expects().0).collect();
        if !(1..=MOST_WRITES).contains(&writes.len()) || keys.len() < writes.len() {
            return Err(TableError::Invalid(format!(
                "a transaction of {} writes on {} items",
                writes.len(),
                keys.len()
            )));
        }
        if sizes.iter().any(|size| *size > LARGEST_ITEM) || sizes.iter().sum::<usize>() > LARGEST_TRANSACTION
        {
            return Err(TableError::Invalid("an item or a transaction over the size limit".into()));
        }
        let mut items = self.items();
        if writes
            .iter()
            .map(Write::expects)
            .any(|(key, revision)| items.get(key).map_or(0, |item| item.revision) != revision)
        {
            return Err(TableError::Conflict);
        }
        for write in writes {
            match write {
                Write::Put(item) => {
                    drop(items.insert(item.key.clone(), Item { revision: item.revision + 1, ..item }))
                }
                Write::Delete(key, _) => drop(items.remove(&key)),
            }
        }
        Ok(())
    }
}
