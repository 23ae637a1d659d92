//! The memory table as one caller sees it: slow, metered, and open to faults.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use stackmend_engine::aws::CallError;
use stackmend_engine::table::{Item, Key, Page, Table, TableError, Write};

use super::faults::{Moment, Strike};
use super::journal::Call;
use super::lambda::Caller;

const READ_UNIT_BYTES: usize = 4096;
const WRITE_UNIT_BYTES: usize = 1024;
/// The SDK's default.
const ATTEMPTS: u32 = 3;

/// When each partition will have worked off its writes, at DynamoDB's 1,000 units a second.
#[derive(Default)]
pub(super) struct Partitions(BTreeMap<String, Timestamp>);

impl Partitions {
    /// A partition takes any write while it is less than a second behind.
    fn admit(&mut self, units: &BTreeMap<String, usize>, now: Timestamp) -> bool {
        let has_room = |pk| self.0.get(pk).is_none_or(|free| free.duration_since(now).as_secs() < 1);
        if !units.keys().all(has_room) {
            return false;
        }
        for (pk, units) in units {
            let free = self.0.entry(pk.clone()).or_insert(now);
            *free = now.max(*free) + SignedDuration::from_millis(*units as i64);
        }
        true
    }
}

pub(super) struct WatchedTable(pub Arc<Caller>);

impl WatchedTable {
    fn record(&self, action: &str, keys: String, units: usize, is_ok: bool) {
        let status = if is_ok { 200 } else { 400 };
        self.0.record(Call { units, status, ..self.0.call("dynamodb", action, keys) });
    }

    /// Tries again as the SDK does.
    async fn wait_for_partitions(&self, units: &BTreeMap<String, usize>) -> Result<(), TableError> {
        for attempt in 0..ATTEMPTS {
            let pause = {
                let (now, mut state) = (self.0.cloud.now(), self.0.cloud.state());
                if state.partitions.as_mut().is_none_or(|partitions| partitions.admit(units, now)) {
                    return Ok(());
                }
                state.forgotten.throttled_writes += 1;
                state.rng.u64(..1_000 << attempt)
            };
            tokio::time::sleep(Duration::from_millis(pause)).await;
        }
        Err(CallError::transient("dynamodb:TransactWriteItems", "ThrottlingError".into()).into())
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
        let mut units = BTreeMap::new();
        for write in &writes {
            *units.entry(write.expects().0.pk.clone()).or_default() += price * self.write_units(write).await;
        }
        self.wait_for_partitions(&units).await?;
        let result = self.0.cloud.table.transact(writes).await;
        self.record(action, keys.join(", "), units.values().sum(), result.is_ok());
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
