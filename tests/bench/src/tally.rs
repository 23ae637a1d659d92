//! What the pipeline did and used during one piece of work.

use std::collections::BTreeMap;

use jiff::Timestamp;
use stackmend_beds::Bed;
use stackmend_beds::fast::{FastBed, Usage};
use stackmend_sim::{Call, HUB_ACCOUNT, Outcome};

pub struct Tally {
    /// CloudFormation and Organizations requests, polls and retries included.
    pub calls: Vec<Call>,
    pub executions: usize,
    pub started: Timestamp,
    pub ended: Timestamp,
}

impl Tally {
    /// Does the work, lets the pipeline come to rest, and checks that nothing in it failed.
    pub async fn of(bed: &impl Bed, work: impl AsyncFnOnce()) -> Self {
        bed.sim().take_calls();
        let (earlier, started) = (bed.executions().await.len(), bed.now());
        work().await;
        bed.settle().await;
        let executions = bed.executions().await.split_off(earlier);
        for execution in &executions {
            assert!(matches!(execution.outcome, Some(Ok(_))), "{}: {:?}", execution.input, execution.outcome);
        }
        assert_eq!(bed.dead_letters().await, Vec::<String>::new());
        let mut calls = bed.sim().take_calls();
        calls.retain(|call| call.service != "sts");
        Self { calls, executions: executions.len(), started, ended: bed.now() }
    }

    pub fn seconds(&self) -> f64 {
        self.ended.duration_since(self.started).as_secs_f64()
    }

    pub fn by_api(&self) -> BTreeMap<&str, usize> {
        let mut counts = BTreeMap::new();
        self.calls.iter().for_each(|call| *counts.entry(call.api.as_str()).or_default() += 1);
        counts
    }

    pub fn count(&self, api: &str) -> usize {
        self.calls.iter().filter(|call| call.api == api).count()
    }

    pub fn writes(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(|call| call.write)
    }

    pub fn member_calls(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(|call| call.caller.account != HUB_ACCOUNT)
    }

    pub fn throttled(&self) -> usize {
        self.calls.iter().filter(|call| call.outcome == Outcome::RateLimited).count()
    }

    pub fn seconds_to_first_write(&self, from: Timestamp) -> f64 {
        self.writes().next().expect("a repair was requested").at.duration_since(from).as_secs_f64()
    }
}

/// What AWS bills for.
#[derive(Debug, Clone, Copy)]
pub struct Consumption {
    pub transitions: usize,
    pub invocations: usize,
    pub lambda_seconds: f64,
    pub read_units: usize,
    pub write_units: usize,
}

impl Consumption {
    pub fn since(before: &Usage, bed: &FastBed) -> Self {
        let after = bed.usage();
        Self {
            transitions: after.transitions - before.transitions,
            invocations: after.invocations - before.invocations,
            lambda_seconds: (after.lambda_time - before.lambda_time).as_secs_f64(),
            read_units: after.read_units - before.read_units,
            write_units: after.write_units - before.write_units,
        }
    }
}
