//! What an operation was asked to do, and how far it has come.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::Value;

use super::Reach;
use crate::{Actor, Cause, Definition};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Create,
    Update,
    Delete,
    DetectDrift,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Amount {
    Count(usize),
    Percentage(usize),
}

impl Amount {
    fn of(self, accounts: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percentage(percentage) => accounts * percentage / 100,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Preferences {
    pub tolerance: Option<Amount>,
    pub concurrency: Option<Amount>,
    pub soft_tolerance: bool,
    pub parallel_regions: bool,
    pub region_order: Vec<String>,
}

impl Preferences {
    pub fn region_run(&self, accounts: usize) -> RegionRun {
        let tolerance = self.tolerance.map_or(0, |amount| amount.of(accounts));
        let concurrency = self.concurrency.map_or(1, |amount| amount.of(accounts)).max(1);
        let batch = if self.soft_tolerance { concurrency } else { concurrency.min(tolerance + 1) };
        RegionRun { tolerance, batch, batches: accounts.div_ceil(batch), started: 0, failed: 0 }
    }
}

/// Failure tolerance is counted in each region apart.
#[derive(Debug, Clone)]
pub(crate) struct RegionRun {
    tolerance: usize,
    batch: usize,
    batches: usize,
    pub started: usize,
    pub failed: usize,
}

impl RegionRun {
    pub fn is_over_tolerance(&self) -> bool {
        self.failed > self.tolerance
    }

    /// Accounts that started together all finish, whatever happens to the first.
    pub fn is_between_batches(&self) -> bool {
        self.started.is_multiple_of(self.batch)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Work {
    pub action: Action,
    pub reach: Reach,
    pub regions: Vec<String>,
    /// None leaves overrides alone. A key without a value keeps the one it has.
    pub overrides: Option<BTreeMap<String, Option<String>>>,
    pub retain_stacks: bool,
    /// The set's new definition, for `UpdateStackSet`.
    pub definition: Option<Arc<Definition>>,
    pub outdates_every_instance: bool,
    pub preferences: Preferences,
    /// Takes the place of the usual duration.
    pub duration: Option<SignedDuration>,
}

impl Work {
    pub fn new(action: Action, reach: Reach) -> Self {
        Self {
            action,
            reach,
            regions: Vec::new(),
            overrides: None,
            retain_stacks: false,
            definition: None,
            outdates_every_instance: false,
            preferences: Preferences::default(),
            duration: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct InstanceResult {
    pub account: String,
    pub region: String,
    pub ou: String,
    pub status: &'static str,
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Operation {
    pub id: String,
    /// CREATE, UPDATE, DELETE or DETECT_DRIFT.
    pub action: &'static str,
    pub status: &'static str,
    pub actor: Actor,
    /// The request, shaped like [`crate::Call::params`]. Null where there was none.
    pub request: Value,
    pub created: Timestamp,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    /// One for each instance that the operation reached, in the order of the work.
    pub results: Vec<InstanceResult>,
    #[serde(skip)]
    pub(crate) work: Work,
    #[serde(skip)]
    pub(crate) runs: BTreeMap<String, RegionRun>,
    /// The index of the next result to work on.
    #[serde(skip)]
    pub(crate) next: usize,
}

impl Operation {
    pub(crate) fn new(id: String, actor: Actor, request: Value, work: Work, now: Timestamp) -> Self {
        Self {
            id,
            action: match work.action {
                Action::Create => "CREATE",
                Action::Update => "UPDATE",
                Action::Delete => "DELETE",
                Action::DetectDrift => "DETECT_DRIFT",
            },
            status: "QUEUED",
            actor,
            request,
            created: now,
            started: None,
            ended: None,
            results: Vec::new(),
            work,
            runs: BTreeMap::new(),
            next: 0,
        }
    }

    /// How many batches of accounts follow each other.
    pub(crate) fn batches(&self) -> i32 {
        let regions = self.runs.values().map(|run| run.batches as i32);
        let batches =
            if self.work.preferences.parallel_regions { regions.max() } else { Some(regions.sum()) };
        batches.unwrap_or_default()
    }

    pub fn failed_instances(&self) -> usize {
        self.runs.values().map(|run| run.failed).sum()
    }

    pub(crate) fn cause(&self) -> Cause {
        Cause { actor: self.actor.clone(), operation_id: Some(self.id.clone()), change_set: None }
    }
}
