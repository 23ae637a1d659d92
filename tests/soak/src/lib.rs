//! Deterministic simulation: seeded histories on the fast bed, judged by an oracle.

pub mod approvals;
pub mod calendar;
mod logs;
pub mod oracle;
pub mod policy;
pub mod previews;
mod random;
mod tally;
pub mod templates;
mod trace;
pub mod trial;
pub mod world;

use std::{
    collections::BTreeSet,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Mutex,
};

use jiff::Timestamp;
use stackmend_beds::BedKind;

pub use tally::Tally;
pub use trace::trace;

/// 2026-01-05 09:00 UTC.
pub const START: Timestamp = Timestamp::constant(1_767_603_600, 0);
pub const REGIONS: [&str; 2] = ["eu-west-1", "us-east-1"];

pub fn play(seed: u64) -> trial::Evidence {
    BedKind::Fast.run(Box::pin(random::play(seed)))
}

#[derive(Default)]
pub struct Soak {
    pub tally: Tally,
    /// Each seed that failed, with what it broke.
    pub failures: Vec<(u64, Vec<String>)>,
}

impl Soak {
    pub fn run(seeds: impl Iterator<Item = u64> + Send) -> Self {
        let mut soak = Self::default();
        for (seed, (tally, violations)) in on_all_cores(seeds, |seed| (seed, judge_seed(seed))) {
            soak.tally.add(tally);
            soak.failures.extend((!violations.is_empty()).then_some((seed, violations)));
        }
        soak.failures.sort();
        soak
    }

    pub fn failure_report(&self) -> String {
        let entry = |(seed, violations): &(u64, Vec<String>)| {
            // The text before the colon names the rule.
            let mut rules = BTreeSet::new();
            let first_of_each = violations.iter().filter(|text| rules.insert(text.split(':').next()));
            let shown = first_of_each.map(String::as_str).collect::<Vec<_>>().join("\n  ");
            format!("seed {seed}:\n  {shown}\n  replay: cargo xtask soak --seeds 1 --first {seed} --trace\n")
        };
        self.failures.iter().map(entry).collect()
    }
}

fn judge_seed(seed: u64) -> (Tally, Vec<String>) {
    let judged = catch_unwind(AssertUnwindSafe(|| {
        let evidence = play(seed);
        let violations = oracle::judge(&evidence);
        (Tally::of(&evidence, &violations), violations.iter().map(ToString::to_string).collect())
    }));
    judged.unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        (Tally::default(), vec![format!("panic: {}", message.unwrap_or_default())])
    })
}

/// The results come in no particular order.
pub fn on_all_cores<I, R: Send>(
    inputs: impl Iterator<Item = I> + Send,
    work: impl Fn(I) -> R + Sync,
) -> Vec<R> {
    let (inputs, results) = (Mutex::new(inputs), Mutex::new(Vec::new()));
    let next = || inputs.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            let worker = || {
                while let Some(result) = next().map(&work) {
                    results.lock().unwrap().push(result);
                }
            };
            // Unoptimised futures of the SDK are large.
            let thread = std::thread::Builder::new().stack_size(16 << 20);
            thread.spawn_scoped(scope, worker).expect("a thread starts");
        }
    });
    results.into_inner().unwrap()
}
