//! The memory table as one caller sees it: slow, metered, and open to faults.

use std::sync::Arc;

use async_trait::async_trait;
use stackmend_engine::aws::CallError;
use stackmend_engine::table::{Item, Key, Page, Table, TableError, Write};

use super::faults::{Moment, Strike};
use super::journal::Call;
use super::lambda::Caller;

const READ_UNIT_BYTES: usize = 4096;
const WRITE_UNIT_BYTES: usize = 1024;

pub(super) struct WatchedTable(pub Arc<Caller>);

impl WatchedTable {
    fn record(&self, action: &str, keys: String, units: usize, is_ok: bool) {
        let status = if is_ok { 200 } else { 400 };
        self.0.record(Call { units, status, ..self.0.call("dynamodb", action, keys) });
    }

    /// A write is billed by the larger of the item before and after it.
    async fn write_units(&self, write: &Write) -> usize {
        let before =
            self.0.cloud.table.get(write.expects().0).await.ok().flatten().as_ref().map_or(0, Item::size);
        let after = if let Write::Put(item) = write { item.size() } else { 0 };
        units(before.max(after), WRITE_UNIT_BYTES)
    }
}

#[async_trait]
impl Table for WatchedTable {
    async fn get(&self, key: &Key) -> Result<Option<Item>, TableError> {
        self.0.begin("GetItem", true).await;
        let result = self.0.cloud.table.get(key).await;
        let bytes = result.iter().flatten().map(Item::size).sum();
        self.record("GetItem", key.to_string(), units(bytes, READ_UNIT_BYTES), result.is_ok());
        result
    }

    async fn query(&self, pk: &str, after: Option<&str>) -> Result<Page, TableError> {
        self.0.begin("Query", true).await;
        let result = self.0.cloud.table.query(pk, after).await;
        let bytes = result.iter().flat_map(|page| &page.items).map(Item::size).sum();
        self.record("Query", pk.into(), units(bytes, READ_UNIT_BYTES), result.is_ok());
        result
    }

    async fn dated_items(&self, policy_version: u64, since: &str) -> Result<Vec<Item>, TableError> {
        self.0.begin("Query", true).await;
        let result = self.0.cloud.table.dated_items(policy_version, since).await;
        let bytes = result.iter().flatten().map(Item::size).sum();
        self.record("Query", "history".into(), units(bytes, READ_UNIT_BYTES), result.is_ok());
        result
    }

    async fn transact(&self, writes: Vec<Write>) -> Result<(), TableError> {
        let (action, price) = match writes[..] {
            [Write::Put(_)] => ("PutItem", 1),
            _ => ("TransactWriteItems", 2),
        };
        let strike = self.0.begin(action, true).await;
        fail_if(strike, Moment::Before)?;
        let keys: Vec<_> = writes.iter().map(|write| write.expects().0.to_string()).collect();
        let mut units = 0;
        for write in &writes {
            units += price * self.write_units(write).await;
        }
        let result = self.0.cloud.table.transact(writes).await;
        self.record(action, keys.join(", "), units, result.is_ok());
        self.0.crash_if(strike, Moment::After).await;
        fail_if(strike, Moment::After)?;
        result
    }
}

fn fail_if(strike: Option<Strike>, moment: Moment) -> Result<(), TableError> {
    if strike == Some(Strike::TableError(moment)) {
        return Err(CallError::transient("dynamodb:TransactWriteItems", "no reply came".into()).into());
    }
    Ok(())
}

fn units(bytes: usize, unit: usize) -> usize {
    bytes.div_ceil(unit).max(1)
}
