//! The little that stackmend asks of a database: get, query, and a transaction conditional on revisions.

mod dynamo;
mod memory;

use std::fmt;

use async_trait::async_trait;
pub use dynamo::DynamoTable;
pub use memory::MemoryTable;
use serde_json::{Map, Value};

pub use crate::base::TableError;

pub const MOST_WRITES: usize = 100;
/// Stands for a `revision` attribute that is no revision, as after an edit by hand. It is higher than any real
/// one, so the item's revision still only rises.
pub const ODD_REVISION: u64 = 1_000_000_000_000;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub pk: String,
    pub sk: String,
}

impl Key {
    pub fn new(pk: impl ToString, sk: impl ToString) -> Self {
        Self { pk: pk.to_string(), sk: sk.to_string() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} / {}", self.pk, self.sk)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Item {
    pub key: Key,
    /// 0 for an item that is absent, or that was put by hand.
    pub revision: u64,
    /// Epoch seconds. DynamoDB removes expired items late, so nothing may rely on their being gone.
    pub expires: Option<i64>,
    pub body: Map<String, Value>,
}

impl Item {
    /// Close to what DynamoDB counts towards its limits and its bill.
    pub fn size(&self) -> usize {
        self.key.pk.len()
            + self.key.sk.len()
            + 40
            + serde_json::to_vec(&self.body).map_or(0, |json| json.len())
    }
}

/// Each holds the revision that it expects to find.
#[derive(Debug, Clone, PartialEq)]
pub enum Write {
    Put(Item),
    Delete(Key, u64),
}

impl Write {
    pub fn expects(&self) -> (&Key, u64) {
        match self {
            Self::Put(item) => (&item.key, item.revision),
            Self::Delete(key, revision) => (key, *revision),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Page {
    pub items: Vec<Item>,
    pub next: Option<String>,
}

/// Reads are strongly consistent.
#[async_trait]
pub trait Table: Send + Sync {
    async fn get(&self, key: &Key) -> Result<Option<Item>, TableError>;

    /// In order of sort key, from the one after `after`.
    async fn query(&self, pk: &str, after: Option<&str>) -> Result<Page, TableError>;

    /// From the index `history`: the items with this `policy_version` whose `at` is no less than `since`. Entries of
    /// the history have had both attributes in every format. It is not strongly consistent.
    async fn dated_items(&self, policy_version: u64, since: &str) -> Result<Vec<Item>, TableError>;

    /// All or nothing. A put raises the revision by one.
    async fn transact(&self, writes: Vec<Write>) -> Result<(), TableError>;
}
