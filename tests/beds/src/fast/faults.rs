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
}

impl Faults {
    /// Counts one write, and gives what strikes it. A crash wins over an error.
    pub fn on_write(&mut self, action: &str, is_table: bool) -> Option<Strike> {
        let is_due = |nth: &mut usize| {
            *nth = nth.saturating_sub(1);
            *nth == 0
        };
        let due = self.armed.extract_if(.., |fault| match fault {
            Fault::Crash { nth, .. } => is_due(nth),
            Fault::CrashAt { action: wanted, .. } => *wanted == action,
            Fault::TableError { nth, .. } => is_table && is_due(nth),
        });
        due.map(|fault| match fault {
            Fault::Crash { moment, .. } | Fault::CrashAt { moment, .. } => Strike::Crash(moment),
            Fault::TableError { moment, .. } => Strike::TableError(moment),
        })
        .min_by_key(|strike| matches!(strike, Strike::TableError(_)))
    }
}
