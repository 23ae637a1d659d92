//! What is needed to clear up after a run whose execution has stopped.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use stackmend_core::{finding::Settled, model::RunId};

use super::{ConflictRetries, Record, Run, Store, Stored};
use crate::{Error, table::Key};

const PARTITION: &str = "repairing";

/// A run that has begun repairs and not yet sent its last message. Step Functions does not promise an
/// event for an execution that stops, so sweeps look here.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RepairingRun {
    pub execution: String,
}

impl Record for RepairingRun {
    const KEPT_FOR: Option<SignedDuration> = Run::KEPT_FOR;
}

impl Store {
    pub async fn repairing_runs(&self) -> Result<Vec<Stored<RepairingRun>>, Error> {
        self.list(PARTITION).await
    }

    pub async fn begin_repairing(&self, execution: &str) -> Result<(), Error> {
        let key = Key::new(PARTITION, RunId::of_execution(execution));
        self.update(key, |run: &mut RepairingRun| execution.clone_into(&mut run.execution)).await
    }

    pub async fn end_repairing(&self, run: &RunId) -> Result<(), Error> {
        let listed = self.find::<RepairingRun>(&Key::new(PARTITION, run)).await?;
        self.write_all(listed.map(|listed| listed.deletion())).await
    }

    /// Ends the run's jobs, frees their leases, and returns their outcomes. Stopping an execution does not
    /// stop its invocations, so both items are written to, and one that is still going can record no more.
    pub async fn stop_jobs(&self, run: &Run) -> Result<Vec<Settled>, Error> {
        let Some(wave) = &run.wave else { return Ok(Vec::new()) };
        let mut settled = Vec::new();
        for (id, set) in self.unpack(wave).await?.jobs {
            let mut tries = ConflictRetries::default();
            let job = loop {
                let mut job = self.job(&id).await?;
                job.done = true;
                let freed = match self.lease(&set.id).await {
                    Ok(mut lease) => {
                        lease.holder.take_if(|(holder, _)| *holder == id);
                        Vec::from_iter(lease.holder.is_none().then(|| self.put(&lease)))
                    }
                    Err(Error::UnreadableItem(_)) => Vec::new(),
                    Err(error) => return Err(error),
                };
                if tries.succeeded(self, self.save_with(&mut job, freed).await).await? {
                    break job;
                }
            };
            settled.extend(self.unpack(&job.settled).await?);
        }
        Ok(settled)
    }
}
