//! What is kept for each set: its record, its lease and the intent under that lease.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stackmend_core::{
    finding::{FailureClass, Finding, Outcome, Removals, SetRecord},
    guards::UnreadGuards,
    model::{AccountRegion, OperationId, Owner, StackId},
};

use super::{Blob, JobId, Record, Store, Stored};
use crate::{Error, table::Key};

impl Record for SetRecord {
    const REQUIRED: &[&str] = &["targets"];
}
impl Record for Removals {}

/// The right to write to one set. The item is never deleted, so its revision only rises, and a worker
/// that has lost the lease can record nothing more.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub holder: Option<(JobId, Timestamp)>,
    /// Outlives its holder: whoever takes the lease next must settle it first.
    pub intent: Option<Intent>,
    /// Ours that will never be executed, until they have been deleted.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unused_change_sets: BTreeSet<(AccountRegion, StackId, OperationId)>,
}

impl Record for Lease {
    const REQUIRED: &[&str] = &["holder", "intent"];
}

impl Lease {
    pub fn has_work_left(&self) -> bool {
        self.intent.is_some() || !self.unused_change_sets.is_empty()
    }

    pub fn is_free(&self, now: Timestamp) -> bool {
        self.holder.as_ref().is_none_or(|(_, until)| *until <= now)
    }
}

/// A request that is about to be made, or has been and is not yet verified.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub operation: OperationId,
    pub at: Timestamp,
    pub job: JobId,
    pub policy_version: u64,
    pub findings: Blob<Vec<Finding>>,
    /// How often verification has been put off.
    #[serde(rename = "doubts")]
    pub verification_retries: u32,
    /// The stacks whose change sets were cleared to be executed.
    pub executed: BTreeSet<StackId>,
    /// The stacks for which AWS refused a change set, with its reason.
    pub refused: BTreeMap<StackId, String>,
    /// Those of them where IAM was the cause, with the permission.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub denied: BTreeMap<StackId, String>,
    /// What each reason said, before anything in it was hidden.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub causes: BTreeMap<StackId, FailureClass>,
}

impl Intent {
    pub fn refusal_for(&self, stack: &StackId) -> Option<Outcome> {
        let reason = self.refused.get(stack)?.clone();
        Some(match self.denied.get(stack) {
            Some(permission) => Outcome::Denied { permission: permission.clone(), reason },
            None => {
                let class = self.causes.get(stack).copied().unwrap_or_else(|| FailureClass::of(&reason));
                Outcome::Failed { reason, class }
            }
        })
    }
}

impl Store {
    pub async fn set_record(&self, set: &Owner) -> Result<SetRecord, Error> {
        Ok(self.load(Key::new("set", set)).await?.value)
    }

    pub async fn update_set_record<R>(
        &self,
        set: &Owner,
        change: impl FnMut(&mut SetRecord) -> R,
    ) -> Result<R, Error> {
        self.update(Key::new("set", set), change).await
    }

    pub async fn lease(&self, set: &Owner) -> Result<Stored<Lease>, Error> {
        self.load(Key::new("lease", set)).await
    }

    pub async fn leases(&self) -> Result<Vec<Stored<Lease>>, Error> {
        self.list("lease").await
    }

    pub async fn release_lease(&self, set: &Owner, job: &JobId) -> Result<(), Error> {
        self.update(Key::new("lease", set), |lease: &mut Lease| {
            drop(lease.holder.take_if(|(holder, _)| holder == job))
        })
        .await
    }

    pub async fn removals(&self) -> Result<Stored<Removals>, Error> {
        self.load(Key::new("cap", "removals")).await
    }

    /// The removals, unless their item cannot be read, and which of the stored guards cannot.
    pub async fn guards(&self) -> Result<(Option<Stored<Removals>>, UnreadGuards), Error> {
        let (_, leases) = self.list_all::<Lease>("lease").await?;
        let leases = leases.iter().filter_map(|item| Some((item.sk.parse().ok()?, item.read_error())));
        let mut unread = UnreadGuards { cap: None, leases: leases.collect() };
        match self.removals().await {
            Err(Error::UnreadableItem(item)) => {
                unread.cap = Some(item.read_error());
                Ok((None, unread))
            }
            removals => Ok((Some(removals?), unread)),
        }
    }

    pub async fn update_removals(&self, change: impl FnMut(&mut Removals)) -> Result<(), Error> {
        self.update(Key::new("cap", "removals"), change).await
    }
}
