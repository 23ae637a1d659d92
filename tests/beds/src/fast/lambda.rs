//! One invocation of a real handler, with its timeout and the crash that may end it.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use stackmend_engine::{Engine, handlers};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::cloud::Cloud;
use super::faults::{Moment, Strike};
use super::journal::{Call, Invocation, is_write};
use super::table::WatchedTable;
use super::wire;
use crate::{Failure, Function, Outcome};

/// Who is calling. The table and the HTTP client of one engine share it.
pub(super) struct Caller {
    pub cloud: Arc<Cloud>,
    function: Option<Function>,
    has_crashed: watch::Sender<bool>,
}

impl Caller {
    pub fn new(cloud: &Arc<Cloud>, function: Option<Function>) -> Arc<Self> {
        Arc::new(Self { cloud: cloud.clone(), function, has_crashed: watch::Sender::new(false) })
    }

    pub fn engine(self: &Arc<Self>) -> Engine {
        let cloud = &self.cloud;
        let table = Arc::new(WatchedTable(self.clone()));
        let seed = cloud.state().rng.u64(..);
        Engine::new(&wire::sdk_config(self), cloud.settings.clone(), table, Arc::new(cloud.clock), seed)
    }

    /// Spends a request's latency, and gives the fault that strikes it. Never returns after a crash.
    pub async fn begin(&self, action: &str, is_table: bool) -> Option<Strike> {
        let milliseconds = self.cloud.state().rng.u64(if is_table { 3..10 } else { 20..60 });
        sleep(Duration::from_millis(milliseconds)).await;
        if *self.has_crashed.borrow() {
            pending::<()>().await;
        }
        let is_exposed = self.function.is_some() && is_write(action);
        let strike = if is_exposed { self.cloud.state().faults.on_write(action, is_table) } else { None };
        self.crash_if(strike, Moment::Before).await;
        strike
    }

    pub async fn crash_if(&self, strike: Option<Strike>, moment: Moment) {
        if strike == Some(Strike::Crash(moment)) {
            self.has_crashed.send_replace(true);
            pending::<()>().await;
        }
    }

    /// A successful call with the caller's own credentials in the hub, to be amended and recorded.
    pub fn call(&self, service: &str, action: &str, request: String) -> Call {
        Call {
            at: self.cloud.now(),
            caller: self.function,
            role: None,
            service: service.into(),
            action: action.into(),
            region: self.cloud.hub.region.clone(),
            request,
            status: 200,
            units: 0,
        }
    }

    pub fn record(&self, call: Call) {
        self.cloud.state().journal.calls.push(call);
    }
}

pub(super) async fn invoke(cloud: &Arc<Cloud>, function: Function, payload: Value) -> Outcome {
    let caller = Caller::new(cloud, Some(function));
    let mut has_crashed = caller.has_crashed.subscribe();
    let (engine, started, stopwatch) = (caller.engine(), cloud.now(), Instant::now());
    let hangs = payload.get("shard").is_some_and(|shard| cloud.state().faults.times_out(shard));
    let outcome = tokio::select! {
        // Unbiased selection is random, and not by our seed.
        biased;
        _ = has_crashed.changed() => Err(failure("Runtime.ExitError", "Runtime exited: signal: killed")),
        () = sleep(cloud.timeouts[&function]) => Err(failure("Sandbox.Timedout", "Task timed out")),
        outcome = Box::pin(handle(&engine, function, payload)), if !hangs => outcome,
    };
    let error = outcome.as_ref().err().map(|failure| failure.cause.clone());
    cloud.state().journal.invocations.push(Invocation {
        function,
        started,
        duration: stopwatch.elapsed(),
        error,
    });
    outcome
}

async fn handle(engine: &Engine, function: Function, payload: Value) -> Outcome {
    let result = match function {
        Function::Intake => handlers::intake(engine, payload).await,
        Function::Plan => handlers::plan(engine, payload).await,
        Function::Repair => handlers::repair(engine, payload).await,
        Function::Notify => handlers::notify(engine, payload).await,
    };
    result.map_err(|error| failure(error.category(), &error.to_string()))
}

fn failure(error_type: &str, message: &str) -> Failure {
    Failure::new(error_type, json!({"errorType": error_type, "errorMessage": message}).to_string())
}
