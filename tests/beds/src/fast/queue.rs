//! The events queue with its redrive, and the pollers that feed intake.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};

use super::cloud::Cloud;
use super::lambda;
use crate::infra::Template;
use crate::{Function, Outcome};

/// Lambda takes 6 MB in all; this leaves room for the escaping and the envelope.
const BATCH_BODY_BYTES: usize = 4 * 1024 * 1024;

pub(super) struct Queue {
    pub pollers: u64,
    batch_size: usize,
    window: Duration,
    visibility: Duration,
    max_receives: u64,
    contents: Mutex<Contents>,
    arrival: Notify,
}

#[derive(Default)]
struct Contents {
    sent: u64,
    messages: BTreeMap<String, Queued>,
    dead_letters: Vec<String>,
}

struct Queued {
    body: String,
    visible_at: Instant,
    receives: u64,
}

impl Queue {
    pub fn new(hub: &Template) -> Self {
        assert_eq!(
            *hub.property("IntakeSource", "FunctionResponseTypes"),
            json!(["ReportBatchItemFailures"])
        );
        Self {
            pollers: hub.number("IntakeSource", "ScalingConfig/MaximumConcurrency"),
            batch_size: hub.number("IntakeSource", "BatchSize") as usize,
            window: Duration::from_secs(hub.number("IntakeSource", "MaximumBatchingWindowInSeconds")),
            visibility: Duration::from_secs(hub.number("Queue", "VisibilityTimeout")),
            max_receives: hub.number("Queue", "RedrivePolicy/maxReceiveCount"),
            contents: Mutex::default(),
            arrival: Notify::new(),
        }
    }

    pub fn send(&self, body: String, delay: Duration) {
        let mut contents = self.contents.lock().unwrap();
        contents.sent += 1;
        let id = format!("00000000-0000-4000-8000-{:012}", contents.sent);
        contents.messages.insert(id, Queued { body, visible_at: Instant::now() + delay, receives: 0 });
        self.arrival.notify_waiters();
    }

    pub fn is_empty(&self) -> bool {
        self.contents.lock().unwrap().messages.is_empty()
    }

    pub fn dead_letters(&self) -> Vec<String> {
        self.contents.lock().unwrap().dead_letters.clone()
    }

    async fn until_visible(&self) {
        loop {
            let earliest = self.contents.lock().unwrap().messages.values().map(|m| m.visible_at).min();
            match earliest {
                Some(at) if at <= Instant::now() => return,
                Some(at) => drop(timeout_at(at, self.arrival.notified()).await),
                None => self.arrival.notified().await,
            }
        }
    }

    fn receive(&self, cloud: &Cloud) -> Vec<Value> {
        let now = Instant::now();
        let Contents { messages, dead_letters, .. } = &mut *self.contents.lock().unwrap();
        let exhausted =
            messages.extract_if(.., |_, m| m.visible_at <= now && m.receives >= self.max_receives);
        dead_letters.extend(exhausted.map(|(_, message)| message.body));

        let (mut records, mut bytes) = (Vec::new(), 0);
        for (id, message) in messages.iter_mut().filter(|(_, m)| m.visible_at <= now).take(self.batch_size) {
            bytes += message.body.len();
            if bytes > BATCH_BODY_BYTES {
                break;
            }
            message.receives += 1;
            message.visible_at = now + self.visibility;
            records.push(json!({
                "messageId": id,
                "receiptHandle": format!("{id}#{}", message.receives),
                "body": message.body,
                "attributes": {"ApproximateReceiveCount": message.receives.to_string()},
                "messageAttributes": {},
                "eventSource": "aws:sqs",
                "eventSourceARN": cloud.hub.arn("sqs", &format!("{}-events", crate::NAME)),
                "awsRegion": cloud.hub.region,
            }));
        }
        records
    }

    /// An error, or a failed item that was not in the batch, fails the whole batch.
    fn acknowledge(&self, records: &[Value], outcome: Outcome) {
        let Ok(response) = outcome else { return };
        let ids: Vec<_> = records.iter().map(|record| &record["messageId"]).collect();
        let failures = response["batchItemFailures"].as_array().into_iter().flatten();
        let failed: Vec<_> = failures.map(|failure| &failure["itemIdentifier"]).collect();
        if failed.iter().all(|id| ids.contains(id)) {
            let mut contents = self.contents.lock().unwrap();
            for id in ids.into_iter().filter(|id| !failed.contains(id)).filter_map(Value::as_str) {
                contents.messages.remove(id);
            }
        }
    }
}

pub(super) async fn poll(cloud: Arc<Cloud>) {
    let queue = &cloud.queue;
    loop {
        queue.until_visible().await;
        sleep(queue.window).await;
        let records = queue.receive(&cloud);
        if !records.is_empty() {
            let outcome = lambda::invoke(&cloud, Function::Intake, json!({"Records": records})).await;
            queue.acknowledge(&records, outcome);
        }
    }
}
