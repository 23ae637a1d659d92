//! One share of a large sweep's accounts, between the invocations that read them.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use stackmend_core::model::RunId;

use super::{Blob, OpenFinding, PausedSurvey, Record, runs::RUNS_KEPT_FOR};
use crate::table::Key;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShardId {
    pub run: RunId,
    pub shard: String,
}

#[derive(Serialize, Deserialize)]
pub struct Shard {
    /// Has what was found so far, and the accounts that are left.
    pub survey: Blob<PausedSurvey>,
    /// Those of its accounts, as they were when it was made.
    pub open: Blob<Vec<OpenFinding>>,
    /// Why its last invocation failed, if that could be written.
    pub error: Option<String>,
}

impl Record for Shard {
    const KEPT_FOR: Option<SignedDuration> = RUNS_KEPT_FOR;
}

impl ShardId {
    pub fn key(&self) -> Key {
        Key::new(format!("run#{}", self.run), format!("shard#{}", self.shard))
    }
}
