//! What can be made to go wrong around the pipeline. AWS's own faults belong to the simulator.

use serde_json::Value;

/// Chances between 0 and 1, drawn for each event.
#[derive(Debug, Clone, Copy, Default)]
pub struct EventFaults {
    pub lost: f64,
    pub doubled: f64,
    /// Held back for up to two minutes, so that later events overtake it.
    pub reordered: f64,
}

impl EventFaults {
    /// The copies of an event that arrive, each with its delay in seconds.
    pub(super) fn apply(&self, event: Value, rng: &mut fastrand::Rng) -> Vec<(Value, u64)> {
        let copies = if rng.f64() < self.lost { 0 } else { 1 + usize::from(rng.f64() < self.doubled) };
        let mut delay = || if rng.f64() < self.reordered { rng.u64(1..=120) } else { 0 };
        std::iter::repeat_n(event, copies).map(|event| (event, delay())).collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    /// The write does not happen.
    Before,
    /// The write happens, and its caller never learns so.
    After,
}

/// A fault that strikes one write of the functions, once. `nth` counts from 1, from its injection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// The invocation dies at its write to the table or to AWS.
    Crash { nth: usize, moment: Moment },
    /// The invocation dies at a write to AWS with this action, such as `DeleteStackInstances`.
    CrashAt { action: &'static str, moment: Moment },
    /// A commit to the table answers with an error.
    TableError { nth: usize, moment: Moment },
    /// The `nth` invocation of any shard times out, and so do all later ones of that shard.
    ShardTimesOut { nth: usize },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Strike {
    Crash(Moment),
    TableError(Moment),
}

#[derive(Debug, Default)]
pub(super) struct Faults {
    pub events: EventFaults,
    pub armed: Vec<Fault>,
    failed_shards: Vec<Value>,
}

impl Faults {
    /// Counts one write, and gives what strikes it. A crash wins over an error.
    pub fn on_write(&mut self, action: &str, is_table: bool) -> Option<Strike> {
        let due = self.armed.extract_if(.., |fault| match fault {
            Fault::Crash { nth, .. } => is_due(nth),
            Fault::CrashAt { action: wanted, .. } => *wanted == action,
            Fault::TableError { nth, .. } => is_table && is_due(nth),
            Fault::ShardTimesOut { .. } => false,
        });
        due.filter_map(|fault| match fault {
            Fault::Crash { moment, .. } | Fault::CrashAt { moment, .. } => Some(Strike::Crash(moment)),
            Fault::TableError { moment, .. } => Some(Strike::TableError(moment)),
            Fault::ShardTimesOut { .. } => None,
        })
        .min_by_key(|strike| matches!(strike, Strike::TableError(_)))
    }

    /// Counts one invocation of a shard.
    pub fn times_out(&mut self, shard: &Value) -> bool {
        let due = self.armed.extract_if(.., |fault| match fault {
            Fault::ShardTimesOut { nth } => is_due(nth),
            _ => false,
        });
        self.failed_shards.extend(due.map(|_| shard.clone()));
        self.failed_shards.contains(shard)
    }
}

fn is_due(nth: &mut usize) -> bool {
    *nth = nth.saturating_sub(1);
    *nth == 0
}
