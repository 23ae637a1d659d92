//! The one interface that scenarios are written against.

use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::Value;
use stackmend_engine::table::Table;
use stackmend_engine::{Engine, push};
use stackmend_sim::Sim;
use tokio::time::{Instant, sleep};

use crate::deployed::DeployedBed;
use crate::fast::FastBed;
use crate::{Execution, Hub, Machine, Message, Outcome, OutcomeEvent, Topic};

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Decides the fast bed's latencies, ids, jitter and event faults.
    pub seed: u64,
    /// By default the template's on the fast bed, and 100 on the deployed one, where time is real.
    pub rate_share_percent: Option<u32>,
    /// By default the template's.
    pub shard_above: Option<usize>,
    pub chat: bool,
    /// The fast bed's table throttles a partition that gets more writes than DynamoDB's takes.
    pub limits_partitions: bool,
    /// Install what `sam build` made, with the `sam` on the path. For the deployed bed.
    pub with_sam: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BedKind {
    Fast,
    Deployed,
}

impl BedKind {
    /// Runs a scenario on the runtime that this bed needs.
    pub fn run<T>(self, scenario: impl Future<Output = T>) -> T {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        match self {
            Self::Fast => builder.enable_time().start_paused(true),
            Self::Deployed => builder.enable_all(),
        };
        builder.build().expect("a runtime").block_on(scenario)
    }

    /// Installs the pipeline in an organization. Events from before that are dropped.
    pub async fn start(self, sim: Sim) -> Box<dyn Bed> {
        self.start_with(sim, &Options::default()).await
    }

    pub async fn start_with(self, sim: Sim, options: &Options) -> Box<dyn Bed> {
        match self {
            Self::Fast => Box::new(FastBed::start(sim, options)),
            Self::Deployed => {
                Box::new(DeployedBed::start(sim, options).await.expect("the local cloud starts"))
            }
        }
    }

    /// How often events are carried from the simulator to the queue.
    fn tick(self) -> Duration {
        match self {
            Self::Fast => Duration::from_secs(1),
            Self::Deployed => Duration::from_millis(250),
        }
    }

    /// How long the pipeline may stay busy before the scenario fails.
    fn patience(self) -> Duration {
        match self {
            Self::Fast => Duration::from_hours(48),
            Self::Deployed => Duration::from_mins(5),
        }
    }
}

/// A pipeline installed in a simulated organization. Methods panic when the bed itself fails.
///
/// The simulator's events wait until a method says that it delivers them, so a scenario can make
/// several changes first, or take the events and lose, reorder or edit them.
#[async_trait(?Send)]
pub trait Bed {
    fn kind(&self) -> BedKind;

    fn hub(&self) -> &Hub;

    fn now(&self) -> Timestamp;

    /// The organization at this moment. The guard must not be held across an `await`.
    fn sim(&self) -> MutexGuard<'_, Sim>;

    /// An engine on the pipeline's table, as the command line would have.
    fn engine(&self) -> Engine;

    fn table(&self) -> Arc<dyn Table>;

    /// Offers an event to the rules of its account and region. True if they pass it to the queue.
    async fn deliver(&self, event: Value) -> bool;

    /// Puts a message on the queue, past the rules.
    async fn enqueue(&self, body: &str);

    /// Starts an execution and gives its ARN, without waiting.
    async fn start(&self, machine: Machine, input: Value) -> String;

    /// As StopExecution does: an invocation that is under way goes on to its end.
    async fn abort(&self, execution: &str);

    /// Whether a message is queued or an execution is running.
    async fn is_busy(&self) -> bool;

    /// Oldest first, like all the lists below.
    async fn executions(&self) -> Vec<Execution>;

    async fn published(&self) -> Vec<(Topic, Message)>;

    async fn outcome_events(&self) -> Vec<OutcomeEvent>;

    async fn dead_letters(&self) -> Vec<String>;

    /// The messages on the reports topic.
    async fn messages(&self) -> Vec<Message> {
        let published = self.published().await.into_iter();
        published.filter(|(topic, _)| *topic == Topic::Reports).map(|(_, message)| message).collect()
    }

    /// Stores a policy that is expected to be valid. It starts no run.
    async fn push(&self, policy: &str) {
        if let Err(error) = push::push(&self.engine(), policy).await {
            panic!("the policy was refused: {error}");
        }
    }

    /// Delivers the simulator's waiting events. True if any went to the queue.
    async fn deliver_pending(&self) -> bool {
        let events = self.sim().take_events();
        let mut any = false;
        for event in events {
            any |= self.deliver(event).await;
        }
        any
    }

    /// Delivers events for this long: simulated time on the fast bed, real time on the deployed one.
    async fn pass_time(&self, duration: Duration) {
        let end = Instant::now() + duration;
        while Instant::now() < end {
            self.deliver_pending().await;
            sleep(self.kind().tick().min(end - Instant::now())).await;
        }
    }

    /// Waits for the simulator's operations to end, and delivers none of their events.
    async fn until_organization_rests(&self) {
        while self.sim().next_due().is_some() {
            sleep(self.kind().tick()).await;
        }
    }

    /// Delivers events until the organization, the queue and all executions are at rest.
    async fn settle(&self) {
        let deadline = Instant::now() + self.kind().patience();
        loop {
            // In this order, because each can leave work for the next as it ends.
            let is_busy = self.is_busy().await || self.sim().next_due().is_some();
            if !self.deliver_pending().await && !is_busy {
                return;
            }
            if Instant::now() > deadline {
                let running = self.executions().await.into_iter().filter(|e| e.outcome.is_none());
                let last_tasks: Vec<_> = running.map(|mut e| (e.input, e.trace.tasks.pop())).collect();
                panic!("the pipeline does not come to rest; running, with their last tasks: {last_tasks:#?}");
            }
            sleep(self.kind().tick()).await;
        }
    }

    /// Starts an execution, settles, and gives the execution.
    async fn execute(&self, machine: Machine, input: Value) -> Execution {
        let arn = self.start(machine, input).await;
        self.settle().await;
        self.executions().await.into_iter().find(|execution| execution.arn == arn).expect("it was started")
    }

    async fn reconcile(&self, input: Value) -> Outcome {
        self.execute(Machine::Reconcile, input).await.outcome.expect("it has ended")
    }

    async fn approve(&self, input: Value) -> Outcome {
        self.execute(Machine::Approve, input).await.outcome.expect("it has ended")
    }
}
