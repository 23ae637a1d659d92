//! The fast bed: the real handlers in one process, on a paused clock, from one seed.

pub mod asl;
mod cloud;
mod faults;
mod journal;
mod lambda;
mod queue;
mod services;
mod table;
mod wire;

use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::Value;
use stackmend_core::{model::Scope, report::FindingView};
use stackmend_engine::{
    Engine,
    observe::{Context, Purpose, Survey},
    round::{self, RunSoFar},
    table::Table,
};
use stackmend_sim::Sim;

use crate::{
    Bed, BedKind, Execution, Failure, Hub, Machine, Message, Options, OutcomeEvent, Topic, infra::permissions,
};
use cloud::Cloud;
pub use faults::{EventFaults, Fault, Moment};
pub use journal::{Call, Invocation, Journal, Usage};
use lambda::Caller;

pub struct FastBed {
    cloud: Arc<Cloud>,
}

impl FastBed {
    /// Call it inside [`BedKind::run`]. Events from before the start are dropped, as at an install.
    pub fn start(mut sim: Sim, options: &Options) -> Self {
        // The SDK draws its retry jitter and its tokens from the thread's generator.
        fastrand::seed(options.seed);
        sim.take_events();
        let cloud = Arc::new(Cloud::new(sim, options));
        for _ in 0..cloud.queue.pollers {
            cloud.tasks.lock().unwrap().spawn(queue::poll(cloud.clone()));
        }
        Self { cloud }
    }

    pub fn inject(&self, fault: Fault) {
        self.cloud.state().faults.armed.push(fault);
    }

    /// Removes and gives the injected faults that have not struck.
    pub fn disarm(&self) -> Vec<Fault> {
        std::mem::take(&mut self.cloud.state().faults.armed)
    }

    pub fn set_event_faults(&self, faults: EventFaults) {
        self.cloud.state().faults.events = faults;
    }

    pub fn journal(&self) -> Journal {
        self.cloud.state().journal.clone()
    }

    /// For work whose calls would not fit in memory. They still count in the usage.
    pub fn forget_calls(&self) {
        let state = &mut *self.cloud.state();
        let calls = std::mem::take(&mut state.journal.calls);
        expect_granted(&calls);
        state.forgotten.add(&calls);
    }

    /// All of a run's open findings, in the form in which its output has the first few.
    pub async fn open_findings(&self, run_id: &str) -> Value {
        let store = self.engine().store;
        let run = store.run(&run_id.parse().expect("a run id")).await.expect("the run is stored");
        let report = store.unpack(&run.report).await.expect("its report is stored");
        report.open.iter().map(|finding| serde_json::json!(FindingView::from(finding))).collect()
    }

    /// The findings that the command line would show, and whether it judged everything.
    pub async fn preview(&self, context: &Context, scope: Scope) -> (Vec<Value>, bool) {
        let engine = &self.engine();
        let mut survey = Survey::complete(engine, context, scope, Purpose::Preview).await.expect("a survey");
        let decided =
            round::decide(engine, context, &mut survey, RunSoFar::default()).await.expect("a round");
        let view = |finding| serde_json::json!(FindingView::from(finding));
        (decided.round.findings.iter().map(view).collect(), decided.is_complete)
    }

    /// Of the functions and state machines, since the start.
    pub fn usage(&self) -> Usage {
        let state = self.cloud.state();
        let mut usage = Usage { invocations: state.journal.invocations.len(), ..state.forgotten.clone() };
        for invocation in &state.journal.invocations {
            usage.lambda_time += invocation.duration;
            usage.longest_invocation = usage.longest_invocation.max(invocation.duration);
        }
        usage.add(&state.journal.calls);
        for run in &state.executions {
            let progress = run.progress.lock().unwrap();
            usage.transitions += progress.transitions;
            usage.largest_payload = usage.largest_payload.max(progress.largest_payload);
            usage.longest_history = usage.longest_history.max(progress.history_events);
        }
        usage
    }
}

#[async_trait(?Send)]
impl Bed for FastBed {
    fn kind(&self) -> BedKind {
        BedKind::Fast
    }

    fn hub(&self) -> &Hub {
        &self.cloud.hub
    }

    fn now(&self) -> Timestamp {
        self.cloud.now()
    }

    fn sim(&self) -> MutexGuard<'_, Sim> {
        self.cloud.sim()
    }

    fn engine(&self) -> Engine {
        Caller::new(&self.cloud, None).engine()
    }

    fn table(&self) -> Arc<dyn Table> {
        Arc::new(table::WatchedTable(Caller::new(&self.cloud, None)))
    }

    async fn deliver(&self, event: Value) -> bool {
        self.cloud.deliver(event)
    }

    async fn enqueue(&self, body: &str) {
        self.cloud.queue.send(body.into(), Duration::ZERO);
    }

    async fn start(&self, machine: Machine, input: Value) -> String {
        self.cloud.start(machine, None, input).expect("a generated name is free")
    }

    async fn abort(&self, execution: &str) {
        let run = self.cloud.execution(execution).expect("it was started");
        self.cloud.end(&run, "ABORTED", Err(Failure::new("Aborted", "")));
    }

    async fn is_busy(&self) -> bool {
        self.cloud.surface_panics();
        !self.cloud.queue.is_empty()
            || self.cloud.state().executions.iter().any(|run| run.outcome.get().is_none())
    }

    async fn executions(&self) -> Vec<Execution> {
        self.cloud.state().executions.iter().map(|run| run.execution()).collect()
    }

    async fn published(&self) -> Vec<(Topic, Message)> {
        self.cloud.state().messages.clone()
    }

    async fn outcome_events(&self) -> Vec<OutcomeEvent> {
        self.cloud.state().outcome_events.clone()
    }

    async fn dead_letters(&self) -> Vec<String> {
        self.cloud.queue.dead_letters()
    }
}

impl Drop for FastBed {
    fn drop(&mut self) {
        // The tasks hold the cloud, and the cloud the tasks.
        if let Ok(mut tasks) = self.cloud.tasks.lock() {
            *tasks = tokio::task::JoinSet::new();
        }
        if !std::thread::panicking() {
            expect_granted(&self.cloud.state().journal.calls);
        }
    }
}

fn expect_granted(calls: &[Call]) {
    let beyond = permissions::beyond(&permissions::needed(calls), &permissions::GRANTS);
    assert_eq!(beyond, [""; 0], "the templates do not grant these");
}
