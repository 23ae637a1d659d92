//! Carries out one set's actions: lease, re-plan, record the intent, act, wait, verify.
//!
//! Any step may die at any point and be run again. The intent under the lease is the one thing that says
//! a request may have been made, and it is settled before anything else is done to the set.

mod change_sets;
mod interim_message;
mod read_back;
mod recheck;
mod settle;
mod stack_calls;
mod submit;

use jiff::SignedDuration;
use stackmend_core::{
    finding::{Finding, Outcome, Settled},
    report::PendingMessage,
    round::{backoff, operation_backoff},
};

use self::interim_message::announce_in_time;
use crate::{
    Engine, Error,
    handlers::Next,
    store::{Intent, Job, JobId, Lease, Stored},
};

/// The longest invocation, the longest wait after it, and a minute.
const LEASE: SignedDuration = SignedDuration::from_mins(21);
/// About an hour for someone else's operation or lease, or for throttling to pass.
const MOST_IDLE_WAITS: u32 = 16;

enum Progress {
    Made,
    /// Our own request is under way.
    Working,
    /// The same, and it is a StackSet operation.
    OperationRunning,
    Waiting,
    /// Our own operation has run for so long that it is a finding, which later runs keep an eye on.
    LeftToLaterRun,
    Finished,
}

struct Worker<'a> {
    engine: &'a Engine,
    job: Stored<Job>,
    lease: Stored<Lease>,
    pending: Vec<Finding>,
    settled: Vec<Settled>,
    /// How many of those the job holds.
    saved: usize,
    /// `pending` and `settled` differ from what the job holds.
    changed: bool,
}

pub(crate) async fn step(engine: &Engine, id: &JobId) -> Result<Next, Error> {
    let store = &engine.store;
    let job = store.job(id).await?;
    if job.done {
        store.release_lease(&job.set.id, id).await?;
        return announce_in_time(engine, &job, 0, Next::Done).await;
    }
    // A step that keeps failing, and is retried, must not keep the news back.
    if job.pending_message.is_some_and(|pending| pending.has_loss() && pending.due() < engine.now()) {
        return Ok(Next::Continue.after_announcing());
    }
    let settled = store.unpack(&job.settled).await?;
    let mut worker = Worker {
        engine: &if job.gives_way { engine.in_background() } else { engine.clone() },
        lease: store.lease(&job.set.id).await?,
        pending: store.unpack(&job.pending).await?,
        saved: settled.len(),
        settled,
        changed: false,
        job,
    };
    worker.job.steps += 1;
    let progress = match worker.work().await {
        Err(Error::Aws(error)) if error.is_transient() => Progress::Waiting,
        // With nothing in flight, one set's unreadable state need not fail the other sets' jobs.
        Err(Error::Aws(error)) if worker.lease.intent.is_none() => {
            worker.give_up(|_| Some(Outcome::Unfinished(error.to_string())));
            Progress::Finished
        }
        progress => progress?,
    };
    let next = worker.pace(progress);
    worker.save(Vec::new()).await?;
    if worker.job.done {
        store.release_lease(&worker.job.set.id, id).await?;
    }
    tracing::info!(run = %id.run, set = worker.job.set.id.name(), pending = worker.pending.len(), ?next, "worked");
    announce_in_time(engine, &worker.job, worker.pending.len(), next).await
}

impl Worker<'_> {
    async fn work(&mut self) -> Result<Progress, Error> {
        let now = self.engine.now();
        let ours = self.lease.holder.as_ref().is_some_and(|(holder, _)| *holder == self.job.id);
        if !ours && !self.lease.is_free(now) {
            return Ok(if self.pending.is_empty() { Progress::Finished } else { Progress::Waiting });
        }
        self.lease.holder = Some((self.job.id.clone(), now + LEASE));
        self.engine.store.save(&mut self.lease).await?;
        let progress = match self.lease.intent.clone() {
            Some(intent) => Box::pin(self.follow(intent)).await?,
            None => Box::pin(self.begin_next()).await?,
        };
        // Until the outcome is recorded, the change set is the evidence for it.
        if self.lease.intent.is_none() && !self.lease.unused_change_sets.is_empty() {
            Box::pin(self.delete_unused_change_sets()).await?;
        }
        Ok(if self.lease.intent.is_none() && self.pending.is_empty() { Progress::Finished } else { progress })
    }

    fn pace(&mut self, progress: Progress) -> Next {
        let out_of_patience = matches!(progress, Progress::Waiting) && self.job.waits >= MOST_IDLE_WAITS;
        if matches!(progress, Progress::Finished | Progress::LeftToLaterRun)
            || out_of_patience
            || self.job.steps >= self.job.most_steps
        {
            let is_anothers = self.lease.holder.as_ref().is_some_and(|(holder, _)| *holder != self.job.id);
            let why = if is_anothers {
                "another run is still repairing the set"
            } else if self.lease.intent.is_some() {
                "an operation is still running, or could not be read"
            } else {
                "the set stayed busy, or AWS kept throttling"
            };
            self.give_up(|_| Some(Outcome::Unfinished(why.into())));
            self.job.done = true;
            return Next::Done;
        }
        if matches!(progress, Progress::Made) {
            self.job.waits = 0;
            return Next::Continue;
        }
        self.job.waits += 1;
        let wait = if matches!(progress, Progress::OperationRunning) { operation_backoff } else { backoff };
        Next::wait(wait(self.job.waits - 1))
    }

    /// Takes out of the job the pending actions for which `why` gives an outcome.
    fn give_up(&mut self, why: impl Fn(&Finding) -> Option<Outcome>) {
        for finding in std::mem::take(&mut self.pending) {
            match why(&finding) {
                Some(outcome) => {
                    self.settled.push(Settled::untried(finding, outcome));
                    self.changed = true;
                }
                None => self.pending.push(finding),
            }
        }
    }

    async fn save(&mut self, with: Vec<crate::table::Write>) -> Result<(), Error> {
        let store = &self.engine.store;
        if std::mem::take(&mut self.changed) {
            self.job.pending = store.pack_for_run(&self.pending).await?;
            self.job.settled = store.pack_for_run(&self.settled).await?;
            let new = &self.settled[std::mem::replace(&mut self.saved, self.settled.len())..];
            let pending = PendingMessage::of_outcomes(new, self.engine.now());
            self.job.pending_message = PendingMessage::merge(self.job.pending_message, pending);
        }
        store.save_with(&mut self.job, with).await
    }

    /// In one transaction with the job's progress, so that an outcome is counted once.
    async fn replace_intent(&mut self, rest: Option<Intent>) -> Result<(), Error> {
        self.lease.intent = rest;
        self.save(vec![self.engine.store.put(&self.lease)]).await?;
        self.lease.revision += 1;
        Ok(())
    }
}
