//! Drives the pipeline on the fast bed, and keeps the evidence that the oracle needs.

use std::{
    cell::RefCell,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use jiff::Timestamp;
use serde_json::{Value, json};
use stackmend_beds::{
    Bed, Execution, Machine, Message, Options, OutcomeEvent,
    fast::{EventFaults, FastBed, Journal},
};
use stackmend_engine::{
    push::push,
    table::{Item, Key, Write},
};
use stackmend_sim::{Call, Effect, Operation, Sim};
use tokio::time::sleep;

use crate::{
    approvals::{Approval, Rejection},
    logs::Logs,
    policy::Policy,
    previews::Preview,
    world::{Timeline, World},
};

/// How often events are carried while something is going on.
const TICK: Duration = Duration::from_secs(15);
const PATIENCE: Duration = Duration::from_hours(24);
/// An execution's output lists no more findings than this.
const MOST_FINDINGS_SHOWN: usize = 25;
/// Each gives the pipeline an hour for back-offs, grace periods and abandoned locks.
const MOST_CLOSING_SWEEPS: usize = 6;

pub struct Trial {
    pub bed: FastBed,
    /// Nothing is to disturb the closing sweeps.
    pub(crate) is_closing: Arc<AtomicBool>,
    timeline: Timeline,
    pushes: Vec<Push>,
    pub(crate) approvals: Vec<Approval>,
    pub(crate) rejections: Vec<Rejection>,
    pub(crate) previews: Vec<Preview>,
    rests: RefCell<Vec<Timestamp>>,
    pauses: Vec<Pause>,
    logs: Logs,
    steps: Vec<(Timestamp, String)>,
}

/// The policy took effect at some moment between the two times.
pub struct Push {
    pub policy: Policy,
    pub began: Timestamp,
    pub ended: Timestamp,
}

pub struct Pause {
    /// None for everything.
    pub account: Option<String>,
    pub began: Timestamp,
    pub ended: Option<Timestamp>,
}

impl Pause {
    fn key(&self) -> Key {
        Key::new("pause", self.account.as_deref().unwrap_or("all"))
    }
}

/// A run after the faults had stopped.
pub struct Sweep {
    pub depth: &'static str,
    pub output: Value,
    pub writes: usize,
    pub world: World,
}

pub struct Evidence {
    pub worlds: Vec<World>,
    pub pushes: Vec<Push>,
    /// Without those that were refused.
    pub approvals: Vec<Approval>,
    pub rejections: Vec<Rejection>,
    pub previews: Vec<Preview>,
    /// When nothing was running, and no event was waiting.
    pub rests: Vec<Timestamp>,
    pub pauses: Vec<Pause>,
    pub logs: String,
    pub steps: Vec<(Timestamp, String)>,
    pub calls: Vec<Call>,
    pub effects: Vec<Effect>,
    pub operations: Vec<Operation>,
    pub journal: Journal,
    pub executions: Vec<Execution>,
    pub messages: Vec<Message>,
    pub outcome_events: Vec<OutcomeEvent>,
    pub dead_letters: Vec<String>,
    /// The table's entries for retained resources and detached stacks, each as JSON text.
    pub ledger: Vec<String>,
    /// The sweep that left nothing to wait for, and the one after it.
    pub closing: [Sweep; 2],
}

impl Evidence {
    /// By then, whatever began at `at` had ended.
    pub fn rest_after(&self, at: Timestamp) -> Option<Timestamp> {
        self.rests.iter().copied().find(|rest| *rest > at)
    }
}

impl Trial {
    pub fn start(mut sim: Sim, seed: u64, shard_above: Option<usize>) -> Self {
        let timeline = Timeline::follow(&mut sim);
        let bed = FastBed::start(sim, &Options { seed, shard_above, ..Options::default() });
        Self {
            bed,
            is_closing: Arc::default(),
            timeline,
            pushes: Vec::new(),
            approvals: Vec::new(),
            rejections: Vec::new(),
            previews: Vec::new(),
            rests: RefCell::default(),
            pauses: Vec::new(),
            logs: Logs::capture(),
            steps: Vec::new(),
        }
    }

    /// Enters a step of the history, and the state that it left.
    pub fn note(&mut self, step: String) {
        self.timeline.note(&self.bed.sim());
        self.steps.push((self.bed.now(), step));
    }

    pub fn has_step(&self, prefix: &str) -> bool {
        self.steps.iter().any(|(_, step)| step.starts_with(prefix))
    }

    pub fn policy(&self) -> &Policy {
        &self.pushes.last().expect("a policy is pushed first").policy
    }

    pub async fn push(&mut self, policy: Policy) {
        let (began, text) = (self.bed.now(), policy.text());
        self.note(format!("push: {text}"));
        if push(&self.bed.engine(), &text).await.is_err() {
            // As an operator would: see to the permission, and push again.
            self.bed.sim().clear_faults();
            self.bed.push(&text).await;
        }
        self.pushes.push(Push { policy, began, ended: self.bed.now() });
    }

    /// A run's output, with the findings that it had no room for taken from the run's stored report.
    pub(crate) async fn with_all_findings(&self, mut output: Value) -> Value {
        if output["open"].as_array().is_some_and(|open| open.len() == MOST_FINDINGS_SHOWN) {
            output["open"] = self.bed.open_findings(output["run_id"].as_str().unwrap_or_default()).await;
        }
        output
    }

    /// Puts the item by hand, in place of any earlier pause.
    pub async fn pause(&mut self, account: Option<String>, stops_operations: bool) {
        self.resume().await;
        self.note(format!("pause: {account:?}, stop {stops_operations}"));
        let mut pause = Pause { account, began: self.bed.now(), ended: None };
        let body = [("stop".to_string(), json!(stops_operations))].into_iter().collect();
        let item = Item { key: pause.key(), revision: 0, expires: None, body };
        self.bed.table().transact(vec![Write::Put(item)]).await.expect("the table answers");
        pause.began = self.bed.now();
        self.pauses.push(pause);
    }

    pub async fn resume(&mut self) {
        let Some(pause) = self.pauses.last_mut().filter(|pause| pause.ended.is_none()) else { return };
        pause.ended = Some(self.bed.now());
        self.bed.table().transact(vec![Write::Delete(pause.key(), 1)]).await.expect("the table answers");
        self.note("resume".into());
    }

    /// Makes every lease look expired while its holder is still at work, as a stalled worker would find it.
    pub async fn expire_leases(&mut self) {
        let table = self.bed.table();
        for mut lease in table.query("lease", None).await.expect("the table answers").items {
            let Some(until) = lease.body.get_mut("holder").and_then(|holder| holder.get_mut(1)) else {
                continue;
            };
            *until = json!(self.bed.now());
            if table.transact(vec![Write::Put(lease)]).await.is_ok() {
                self.note("expire-lease".into());
            }
        }
    }

    /// Lets time pass, or less of it if everything comes to rest first. True if it did.
    pub async fn run_for(&self, duration: Duration) -> bool {
        let mut left = duration;
        loop {
            // In this order, because each can leave work for the next as it ends.
            let is_busy = self.bed.is_busy().await || !self.bed.sim().is_idle();
            if !self.bed.deliver_pending().await && !is_busy {
                self.rests.borrow_mut().push(self.bed.now());
                return true;
            }
            if left.is_zero() {
                return false;
            }
            sleep(TICK.min(left)).await;
            left = left.saturating_sub(TICK);
        }
    }

    pub async fn settle(&self) {
        if !self.run_for(PATIENCE).await {
            let sim = self.bed.sim();
            let last = sim.calls().iter().rev().take(20).map(|call| format!("{} {}", call.at, call.api));
            panic!("the pipeline does not come to rest. Its last calls: {:?}", Vec::from_iter(last));
        }
    }

    pub async fn start_sweep(&self, depth: &str) -> String {
        self.bed.start(Machine::Reconcile, sweep_input(depth)).await
    }

    /// Returns the run's output.
    pub(crate) async fn run_to_rest(&self, input: Value) -> Value {
        let arn = self.bed.start(Machine::Reconcile, input).await;
        self.settle().await;
        let run = self.bed.executions().await.into_iter().find(|run| run.arn == arn);
        let outcome = run.and_then(|run| run.outcome).expect("it has ended");
        let output = outcome.unwrap_or_else(|failure| panic!("a run failed with no fault: {failure:?}"));
        self.with_all_findings(output).await
    }

    async fn sweep(&mut self, depth: &'static str) -> Sweep {
        self.note(format!("closing-sweep: {depth}"));
        let before = self.bed.sim().writes().len();
        let output = self.run_to_rest(sweep_input(depth)).await;
        let sim = self.bed.sim();
        Sweep { depth, output, writes: sim.writes().len() - before, world: World::of(&sim) }
    }

    pub(crate) async fn stop_faults(&mut self) {
        self.bed.disarm();
        self.bed.set_event_faults(EventFaults::default());
        self.bed.sim().clear_faults();
        self.is_closing.store(true, Ordering::Relaxed);
        self.settle().await;
        self.resume().await;
    }

    /// Stops the faults, sweeps until nothing is left that time would cure, and sweeps once more.
    pub async fn close(mut self, depth: &'static str) -> Evidence {
        self.stop_faults().await;
        let mut last = self.sweep(depth).await;
        for _ in 1..MOST_CLOSING_SWEEPS {
            if !promises_more(&last.output) {
                break;
            }
            sleep(Duration::from_hours(1)).await;
            last = self.sweep(depth).await;
        }
        let closing = [last, self.sweep(depth).await];
        let (calls, effects, operations) = {
            let mut sim = self.bed.sim();
            let operations = sim.sets().flat_map(|set| set.operations.clone()).collect();
            (sim.take_calls(), sim.journal().to_vec(), operations)
        };
        let journal = self.bed.journal();
        let mut ledger = Vec::new();
        for partition in ["retained", "ledger"] {
            ledger.extend(self.bed.table().query(partition, None).await.expect("the table answers").items);
        }
        let executions = self.bed.executions().await;
        self.approvals.retain_mut(|approval| {
            let run = executions.iter().find(|run| run.arn == approval.execution);
            match run.and_then(|run| run.outcome.as_ref()).expect("it has ended") {
                Ok(output) => approval.run = output["run_id"].clone(),
                Err(failure) => return failure.error != "InvalidInput",
            }
            true
        });
        Evidence {
            worlds: self.timeline.take(),
            journal,
            ledger: ledger.iter().map(|item| json!(item.body).to_string()).collect(),
            executions,
            messages: self.bed.messages().await,
            outcome_events: self.bed.outcome_events().await,
            dead_letters: self.bed.dead_letters().await,
            pushes: self.pushes,
            approvals: self.approvals,
            rejections: self.rejections,
            previews: self.previews,
            rests: self.rests.into_inner(),
            pauses: self.pauses,
            logs: self.logs.into_text(),
            steps: self.steps,
            calls,
            effects,
            operations,
            closing,
        }
    }
}

/// The scheduled sweep of drift would take a week to reach every account.
fn sweep_input(depth: &str) -> Value {
    if depth == "drift" { json!({"depth": depth}) } else { json!({"trigger": format!("sweep-{depth}")}) }
}

/// Whether a run says itself that it has left work for a later one.
pub fn promises_more(output: &Value) -> bool {
    let is_waiting = |finding: &Value| {
        let mut holds = finding["holds"].as_array().into_iter().flatten();
        let passes = |hold: &Value| ["grace", "backoff", "busy"].iter().any(|code| hold["code"] == *code);
        finding["action"].is_string() && (finding["held"].is_null() || holds.any(passes))
    };
    output["complete"] != true || output["open"].as_array().into_iter().flatten().any(is_waiting)
}
