//! Runs each function in a process of its own, and answers its calls from the simulator and a table.

use std::collections::BTreeMap;
use std::io::BufReader;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::{Value, json};
use stackmend_beds::fast::asl::Tasks;
use stackmend_beds::{Failure, Function, Outcome};
use stackmend_engine::table::{Key, MemoryTable, Table, TableError};
use stackmend_sim::Sim;
use tokio::time::Instant;

use super::protocol::{Invocation, PlainItem, Request, receive, send};

/// The allocator's setting, which the functions get from the template.
const MMAP_THRESHOLD: &str = "MALLOC_MMAP_THRESHOLD_";

#[derive(Default, Clone, Copy)]
pub struct Peaks {
    pub bytes: usize,
    pub invocation_seconds: f64,
}

pub struct Host {
    pub sim: Mutex<Sim>,
    pub table: MemoryTable,
    pub peaks: Mutex<BTreeMap<Function, Peaks>>,
    pub messages: AtomicUsize,
    start: (Timestamp, Instant),
    processes: tokio::sync::Mutex<BTreeMap<Function, (Child, BufReader<ChildStdout>)>>,
}

impl Host {
    pub fn new(sim: Sim, table: MemoryTable) -> Self {
        let start = (sim.now(), Instant::now());
        Self {
            sim: Mutex::new(sim),
            table,
            peaks: Mutex::default(),
            messages: 0.into(),
            start,
            processes: Default::default(),
        }
    }

    fn now(&self) -> Timestamp {
        self.start.0 + self.start.1.elapsed()
    }

    /// Messages, events and executions are accepted and go nowhere.
    fn answer_aws(&self, headers: Vec<(String, String)>, body: String, now: Timestamp) -> (u16, String) {
        let is_for = |service: &str| {
            let scope = format!("/{service}/aws4_request");
            headers.iter().any(|(name, value)| name == "authorization" && value.contains(&scope))
        };
        if is_for("sns") {
            self.messages.fetch_add(1, Ordering::Relaxed);
            return (200, "<PublishResponse><PublishResult></PublishResult></PublishResponse>".into());
        }
        if is_for("events") || is_for("states") {
            return (200, "{}".into());
        }
        let mut sim = self.sim.lock().unwrap();
        let response = sim.handle(stackmend_sim::Request { headers, body: body.into() }, now);
        sim.take_calls();
        (response.status, String::from_utf8_lossy(response.body.as_ref()).into())
    }
}

fn spawn() -> (Child, BufReader<ChildStdout>) {
    let mut command = Command::new(std::env::current_exe().expect("this program's path"));
    let hub = stackmend_beds::infra::Template::hub();
    let threshold = &hub.0["Globals"]["Function"]["Environment"]["Variables"][MMAP_THRESHOLD];
    command.env(MMAP_THRESHOLD, threshold.as_str().expect("the template sets it"));
    command.arg("--as-function").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().expect("this program starts again");
    let output = BufReader::new(child.stdout.take().expect("a pipe"));
    (child, output)
}

#[async_trait]
impl Tasks for Host {
    /// One invocation at a time, so that the processes share one clock.
    async fn invoke(&self, function: Function, payload: Value) -> Outcome {
        let mut processes = self.processes.lock().await;
        let (child, output) = processes.entry(function).or_insert_with(spawn);
        let (input, started) = (child.stdin.as_mut().expect("a pipe"), self.now());
        send(&mut *input, &Invocation { function: function.to_string(), payload, now: started });
        loop {
            let (now, request): (Timestamp, _) = receive(&mut *output).expect("the function is alive");
            let answer = match request {
                Request::Aws { headers, body } => json!(self.answer_aws(headers, body, now)),
                Request::Get((pk, sk)) => {
                    json!(self.table.get(&Key { pk, sk }).await.expect("a read").map(PlainItem::from))
                }
                Request::Query { pk, after } => {
                    let page = self.table.query(&pk, after.as_deref()).await.expect("a read");
                    json!((page.items.into_iter().map(PlainItem::from).collect::<Vec<_>>(), page.next))
                }
                Request::Transact(writes) => {
                    match self.table.transact(writes.into_iter().map(Into::into).collect()).await {
                        Ok(()) => json!(true),
                        Err(TableError::Conflict) => json!(false),
                        Err(error) => panic!("{function}: {error}"),
                    }
                }
                Request::Finish { result, peak_bytes } => {
                    send(input, &());
                    let took = now.duration_since(started).unsigned_abs();
                    tokio::time::sleep(took).await;
                    let mut peaks = self.peaks.lock().unwrap();
                    let peaks = peaks.entry(function).or_default();
                    peaks.bytes = peak_bytes;
                    peaks.invocation_seconds = peaks.invocation_seconds.max(took.as_secs_f64());
                    return result.map_err(|cause| Failure::new("Error", cause));
                }
            };
            send(&mut *input, &answer);
        }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // Waiting closes its input, at which it ends.
        self.processes.get_mut().values_mut().for_each(|(child, _)| drop(child.wait()));
    }
}
