//! Everything that the fast bed's tasks share, and the starting of executions.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::{Value, json};
use stackmend_engine::table::MemoryTable;
use stackmend_engine::{Clock, Settings};
use stackmend_sim::Sim;
use strum::IntoEnumIterator;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::asl::{self, Definition, Progress, Tasks};
use super::faults::Faults;
use super::journal::{Journal, Usage};
use super::lambda;
use super::queue::Queue;
use super::services::Refusal;
use super::table::Partitions;
use crate::infra::{Routes, Template};
use crate::{Execution, Function, Hub, Machine, Message, Options, Outcome, OutcomeEvent, Topic, limits};

/// Calendar time that follows tokio's paused clock.
#[derive(Debug, Clone, Copy)]
pub(super) struct PausedClock {
    start: Timestamp,
    origin: Instant,
}

impl Clock for PausedClock {
    fn now(&self) -> Timestamp {
        self.start + self.origin.elapsed()
    }
}

pub(super) struct Cloud {
    pub hub: Hub,
    pub settings: Settings,
    pub clock: PausedClock,
    pub table: MemoryTable,
    pub queue: Queue,
    pub timeouts: BTreeMap<Function, Duration>,
    pub tasks: Mutex<JoinSet<()>>,
    routes: Routes,
    definitions: BTreeMap<Machine, Definition>,
    sim: Mutex<Sim>,
    state: Mutex<State>,
}

pub(super) struct State {
    pub rng: fastrand::Rng,
    pub faults: Faults,
    pub journal: Journal,
    pub messages: Vec<(Topic, Message)>,
    pub outcome_events: Vec<OutcomeEvent>,
    pub executions: Vec<Arc<Run>>,
    /// The role behind each access key that STS has issued.
    pub roles: BTreeMap<String, String>,
    pub partitions: Option<Partitions>,
    /// What the calls that the journal has forgotten had used.
    pub forgotten: Usage,
}

pub(super) struct Run {
    arn: String,
    machine: Machine,
    input: Value,
    pub progress: Mutex<Progress>,
    pub outcome: std::sync::OnceLock<Outcome>,
    /// Once it has ended.
    pub status: std::sync::OnceLock<&'static str>,
}

impl Run {
    pub fn execution(&self) -> Execution {
        Execution {
            arn: self.arn.clone(),
            machine: self.machine,
            input: self.input.clone(),
            outcome: self.outcome.get().cloned(),
            trace: self.progress.lock().unwrap().trace.clone(),
        }
    }
}

impl Cloud {
    pub fn new(sim: Sim, options: &Options) -> Self {
        let (hub, template) = (Hub::of(&sim), Template::hub());
        let timeout =
            |function: Function| Duration::from_secs(template.number(&function.logical_id(), "Timeout"));
        let default_share = template.default_of("RateSharePercent");
        Self {
            settings: hub.settings(options.rate_share_percent.unwrap_or(default_share as u32), options),
            routes: Routes::new(hub.clone()),
            hub,
            clock: PausedClock { start: sim.now(), origin: Instant::now() },
            table: MemoryTable::default(),
            queue: Queue::new(&template),
            timeouts: Function::iter().map(|function| (function, timeout(function))).collect(),
            tasks: Mutex::default(),
            definitions: Machine::iter().map(|m| (m, Definition::shipped(&template, m))).collect(),
            sim: Mutex::new(sim),
            state: Mutex::new(State {
                rng: fastrand::Rng::with_seed(options.seed),
                faults: Faults::default(),
                journal: Journal::default(),
                messages: Vec::new(),
                outcome_events: Vec::new(),
                executions: Vec::new(),
                roles: BTreeMap::new(),
                partitions: options.limits_partitions.then(Partitions::default),
                forgotten: Usage::default(),
            }),
        }
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn sim(&self) -> MutexGuard<'_, Sim> {
        // All tasks share one thread, so waiting for the lock would be waiting for ever.
        let mut sim = self.sim.try_lock().expect("the simulator is still borrowed; drop that guard first");
        sim.advance(self.now());
        sim
    }

    pub fn start(
        self: &Arc<Self>,
        machine: Machine,
        name: Option<&str>,
        input: Value,
    ) -> Result<String, Refusal> {
        let mut state = self.state();
        let name = name
            .map_or_else(|| format!("00000000-0000-4000-8000-{:012}", state.executions.len()), Into::into);
        limits::check_execution_name(&name).map_err(|complaint| ("InvalidName", complaint))?;
        let arn = self.hub.arn("states", &format!("execution:{}-{machine}:{name}", crate::NAME));
        if let Some(earlier) = state.executions.iter().find(|run| run.arn == arn) {
            let is_replay = earlier.input == input && earlier.outcome.get().is_none();
            return if is_replay { Ok(arn) } else { Err(("ExecutionAlreadyExists", arn)) };
        }
        let (progress, outcome, status) = Default::default();
        let run = Arc::new(Run { arn: arn.clone(), machine, input, progress, outcome, status });
        state.executions.push(run.clone());
        let cloud = self.clone();
        self.tasks.lock().unwrap().spawn(async move {
            let definition = &cloud.definitions[&machine];
            let tasks = Invoker { cloud: &cloud, run: &run };
            let outcome = asl::run(definition, &run.arn, run.input.clone(), &tasks, &run.progress).await;
            cloud.end(&run, if outcome.is_ok() { "SUCCEEDED" } else { "FAILED" }, outcome);
        });
        Ok(arn)
    }

    pub fn execution(&self, arn: &str) -> Option<Arc<Run>> {
        self.state().executions.iter().find(|run| run.arn == arn).cloned()
    }

    /// Does nothing if it has ended already.
    pub fn end(&self, run: &Run, status: &'static str, outcome: Outcome) {
        if run.status.set(status).is_ok() {
            run.outcome.get_or_init(|| outcome);
            let machine = self.hub.machine_arn(run.machine);
            self.deliver(json!({
                "source": "aws.states",
                "detail-type": "Step Functions Execution Status Change",
                "account": self.hub.account,
                "region": self.hub.region,
                "detail": {"executionArn": run.arn, "stateMachineArn": machine, "status": status},
            }));
        }
    }

    /// True if the rules pass the event to the queue.
    pub fn deliver(&self, event: Value) -> bool {
        let copies = self.routes.copies(&event);
        let State { faults, rng, .. } = &mut *self.state();
        for event in std::iter::repeat_n(event, copies) {
            for (event, delay) in faults.events.apply(event, rng) {
                self.queue.send(event.to_string(), Duration::from_secs(delay));
            }
        }
        copies > 0
    }

    /// Fails the scenario with the panic of any handler.
    pub fn surface_panics(&self) {
        let ended: Vec<_> = std::iter::from_fn(|| self.tasks.lock().unwrap().try_join_next()).collect();
        if let Some(panic) = ended.into_iter().find_map(|result| result.err()?.try_into_panic().ok()) {
            std::panic::resume_unwind(panic);
        }
    }
}

struct Invoker<'a> {
    cloud: &'a Arc<Cloud>,
    run: &'a Run,
}

#[async_trait]
impl Tasks for Invoker<'_> {
    async fn invoke(&self, function: Function, payload: Value) -> Outcome {
        // An aborted execution invokes nothing more.
        if self.run.status.get().is_some() {
            std::future::pending::<()>().await;
        }
        lambda::invoke(self.cloud, function, payload).await
    }
}
