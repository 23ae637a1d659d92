//! Keeps a long series of writes within what one partition of the table takes.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use jiff::{SignedDuration, Timestamp};

use crate::table::Write;

/// Half of DynamoDB's 1,000 write units a second, which leaves room for another run.
const TIME_FOR_A_UNIT: SignedDuration = SignedDuration::from_millis(2);
const UNIT_BYTES: usize = 1024;
const BURST: SignedDuration = SignedDuration::from_millis(500);

/// When each partition that this process has lately written to will have caught up.
#[derive(Clone, Default)]
pub(super) struct Partitions(Arc<Mutex<BTreeMap<String, Timestamp>>>);

impl Partitions {
    /// Returns when the writes may be sent.
    pub fn book(&self, writes: &[Write], now: Timestamp) -> Timestamp {
        let mut caught_up = self.0.lock().expect("nothing panics under this lock");
        caught_up.retain(|_, at| *at > now);
        let behind = writes.iter().filter_map(|write| caught_up.get(&write.expects().0.pk));
        let slot = behind.map(|at| *at - BURST).fold(now, Timestamp::max);
        let price = if writes.len() > 1 { 2 } else { 1 };
        for write in writes {
            // A deletion costs what its item did, and a finding has a little over one unit.
            let units = if let Write::Put(item) = write { item.size().div_ceil(UNIT_BYTES) } else { 2 };
            let at = caught_up.entry(write.expects().0.pk.clone()).or_insert(slot);
            *at = slot.max(*at) + TIME_FOR_A_UNIT * (price * units) as i32;
        }
        slot
    }
}
