//! The state of a run between invocations. Step Functions carries only the ids of these items.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use stackmend_core::{
    finding::{Finding, FindingKey, Settled},
    model::{AccountId, Digest, RunId, Scope, SetRef, TriggerId},
    report::{PendingMessage, Report},
    round::Approval,
};

use super::{Blob, EventKind, Record, ShardId, Store, Stored};
use crate::{Error, UnreadableItem, table::Key};

pub(super) const RUNS_KEPT_FOR: Option<SignedDuration> = Some(SignedDuration::from_hours(14 * 24));

#[derive(Serialize, Deserialize)]
pub struct Run {
    pub id: RunId,
    /// What started it, in words.
    pub trigger: String,
    /// The same in one word, for filtering.
    pub trigger_kind: String,
    pub started: Timestamp,
    pub dry_run: bool,
    pub is_sweep: bool,
    #[serde(rename = "lane")]
    pub event_kind: Option<EventKind>,
    /// Until it has claimed its mailbox.
    pub gathering: Option<Gathering>,
    pub approval: Option<Blob<Approval>>,
    /// What the next round looks at, and from when. None once the run is over.
    pub next: Option<(Blob<Scope>, Timestamp)>,
    /// A round's observation, where one invocation was not enough.
    pub survey: Option<Blob<PausedSurvey>>,
    /// While they are out, the survey waits for them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shards: Vec<ShardId>,
    pub wave: Option<Blob<Wave>>,
    pub report: Blob<Report>,
    pub rounds: u32,
    pub retries: u32,
    /// Invocations so far, which is what fills an execution's history.
    pub steps: u32,
    /// Its last message has been sent.
    pub published: bool,
    /// While a wave is out, its jobs have this.
    #[serde(default, rename = "pending_news")]
    pub pending_message: Option<PendingMessage>,
    /// It has failed, and has said so.
    #[serde(default)]
    pub broke_off: bool,
    /// Its execution stopped, and its results are now another run's.
    #[serde(default)]
    pub handed_over: bool,
    /// The stopped runs whose results it has.
    #[serde(default)]
    pub took_over: Vec<RunId>,
    /// Earlier runs had told people of all its findings, so it need not read them again to claim any.
    #[serde(default)]
    pub all_findings_told: bool,
    /// How many findings had been left open when it last read them.
    #[serde(default)]
    pub left_open: Option<usize>,
    /// The first of the actions that its rejection could not stop.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub too_late: Vec<TooLate>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TooLate {
    /// The repair and where, in words.
    pub action: String,
    pub has_ended: bool,
}

/// Marks a blob that only observation can read.
pub struct PausedSurvey;

#[derive(Clone, Serialize, Deserialize)]
pub struct Gathering {
    pub trigger: TriggerId,
    /// The last merge whose accounts have been read.
    pub merges_seen: u64,
    pub grace_ends: Option<Timestamp>,
    /// The set whose update the run is waiting out.
    pub awaited: Option<SetRef>,
}

/// A round whose jobs are out.
#[derive(Serialize, Deserialize)]
pub struct Wave {
    pub jobs: Vec<(JobId, SetRef)>,
    pub scope: Scope,
    pub sets: Vec<SetRef>,
    pub busy: Vec<SetRef>,
    pub findings: Vec<Finding>,
    #[serde(default)]
    pub slow_deletions: Vec<(FindingKey, Timestamp)>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobId {
    pub run: RunId,
    pub job: String,
}

/// One set's share of a wave.
#[derive(Serialize, Deserialize)]
pub struct Job {
    pub id: JobId,
    pub set: SetRef,
    pub pending: Blob<Vec<Finding>>,
    pub settled: Blob<Vec<Settled>>,
    /// The changes that one account has come through. Without them, the next request goes to one account.
    #[serde(default, rename = "proven_changes")]
    pub proven: BTreeSet<Digest>,
    /// The version of the policy whose cap and order let these actions through.
    #[serde(default)]
    pub policy_version: u64,
    /// Where an earlier round of the run failed to delete this set's stack.
    #[serde(default)]
    pub failed_deletion: Option<AccountId>,
    pub gives_way: bool,
    pub steps: u32,
    pub most_steps: u32,
    /// Waits since the last progress.
    pub waits: u32,
    pub done: bool,
    /// The other jobs of its wave.
    #[serde(default)]
    pub siblings: Vec<JobId>,
    #[serde(default, rename = "pending_news")]
    pub pending_message: Option<PendingMessage>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LastSweep {
    pub finished: Option<Timestamp>,
    pub run: Option<RunId>,
}

impl Record for Run {
    const KEPT_FOR: Option<SignedDuration> = RUNS_KEPT_FOR;
}
impl Record for Job {
    const KEPT_FOR: Option<SignedDuration> = RUNS_KEPT_FOR;
}
impl Record for LastSweep {
    fn stand_in(_: &UnreadableItem, _: Timestamp) -> Option<Self> {
        Some(Self::default())
    }
}

impl Run {
    pub fn key(id: &RunId) -> Key {
        Key::new(format!("run#{id}"), "run")
    }

    /// Whether it would leave work or news behind if its execution stopped now.
    pub fn needs_taking_over(&self) -> bool {
        !(self.dry_run || self.broke_off || self.handed_over || self.gathering.is_some())
    }
}

impl JobId {
    pub fn key(&self) -> Key {
        Key::new(format!("run#{}", self.run), format!("job#{}", self.job))
    }
}

impl LastSweep {
    pub fn key() -> Key {
        Key::new("sweep", "last")
    }
}

impl Store {
    pub async fn pack_for_run<T: Serialize + serde::de::DeserializeOwned>(
        &self,
        value: &T,
    ) -> Result<Blob<T>, Error> {
        self.pack(value, RUNS_KEPT_FOR).await
    }

    pub async fn run(&self, id: &RunId) -> Result<Stored<Run>, Error> {
        let key = Run::key(id);
        self.find(&key).await?.ok_or_else(|| Error::unreadable(&key, "there is no such run"))
    }

    pub async fn siblings_are_at_work(&self, job: &Job) -> Result<bool, Error> {
        for sibling in &job.siblings {
            if !self.job(sibling).await?.done {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub async fn job(&self, id: &JobId) -> Result<Stored<Job>, Error> {
        self.find(&id.key()).await?.ok_or_else(|| Error::unreadable(id.key(), "there is no such job"))
    }
}
