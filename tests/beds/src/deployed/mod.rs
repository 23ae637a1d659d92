//! The deployed bed: the real template and binaries on ministack, with the simulator behind a socket.

mod deploy;
mod history;
mod local_cloud;
mod ministack;
mod people;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;
use async_trait::async_trait;
use aws_sdk_sfn::types::ExecutionStatus;
use jiff::Timestamp;
use serde_json::Value;
use stackmend_engine::table::{DynamoTable, Table};
use stackmend_engine::{Engine, SystemClock};
use stackmend_sim::server::Server;
use stackmend_sim::{Settings, Sim};
use strum::IntoEnumIterator;
use tokio::sync::OnceCell;

use crate::infra::permissions::Person;
use crate::{Bed, BedKind, Execution, Hub, Machine, Message, NAME, Options, OutcomeEvent, Topic, limits};
pub use local_cloud::LocalCloud;
pub use ministack::{Variables, binaries_dir, target_dir};

pub struct DeployedBed {
    pub cloud: LocalCloud,
    sim: Arc<Mutex<Sim>>,
    _server: Server,
    states: aws_sdk_sfn::Client,
    people: OnceCell<BTreeMap<Person, Variables>>,
}

impl DeployedBed {
    /// Events from before the start are dropped, as at an install. The simulator's durations are cut
    /// to a second or less, since they pass in real time here.
    pub async fn start(mut sim: Sim, options: &Options) -> Result<Self> {
        sim.take_events();
        let quick = Settings::quick();
        sim.settings = Settings {
            operation_duration: quick.operation_duration,
            drift_duration: quick.drift_duration,
            change_set_duration: quick.change_set_duration,
            stack_duration: quick.stack_duration,
            queue_name_cooldown: quick.queue_name_cooldown,
            ..sim.settings
        };
        let (hub, organization) = (Hub::of(&sim), sim.organization_id().to_owned());
        let sim = Arc::new(Mutex::new(sim));
        let server = Server::start(sim.clone())?;
        let services = [
            "AWS_ENDPOINT_URL_ACCOUNT",
            "AWS_ENDPOINT_URL_CLOUDFORMATION",
            "AWS_ENDPOINT_URL_ORGANIZATIONS",
            "AWS_ENDPOINT_URL_STS",
        ];
        let endpoints = services.map(|name| (name, server.url().to_owned())).into();
        let cloud = LocalCloud::start(hub, &organization, endpoints, options).await?;
        let observers = [("Name", NAME.into()), ("HasChat", options.chat.to_string())];
        deploy::create_stack(&cloud.ministack, "observers", include_str!("observers.yaml"), &observers)
            .await?;
        let states = aws_sdk_sfn::Client::new(&cloud.ministack.sdk_config());
        Ok(Self { cloud, sim, _server: server, states, people: OnceCell::new() })
    }

    /// The variables that give a client each person's credentials.
    pub async fn people(&self) -> &BTreeMap<Person, Variables> {
        let sign_in = || people::sign_in(&self.cloud.ministack, &self.cloud.hub);
        self.people.get_or_try_init(sign_in).await.expect("ministack makes the roles")
    }

    /// Oldest first, with the machine of each.
    async fn list(&self, status: Option<ExecutionStatus>) -> Vec<(Machine, String)> {
        let mut found = Vec::new();
        for machine in Machine::iter() {
            let request = self.states.list_executions().state_machine_arn(self.hub().machine_arn(machine));
            let pages = request.set_status_filter(status.clone()).into_paginator().items().send();
            found
                .extend(pages.try_collect().await.expect("ListExecutions").into_iter().map(|e| (machine, e)));
        }
        found.sort_by_key(|(_, execution)| execution.start_date);
        found.into_iter().map(|(machine, execution)| (machine, execution.execution_arn)).collect()
    }

    fn peek(&self, queue: &str) -> Vec<String> {
        self.cloud.ministack.peek(queue).expect("the queue can be read")
    }

    fn peek_json(&self, queue: &str) -> impl Iterator<Item = Value> {
        self.peek(queue).into_iter().map(|body| serde_json::from_str(&body).expect("ministack sends JSON"))
    }
}

#[async_trait(?Send)]
impl Bed for DeployedBed {
    fn kind(&self) -> BedKind {
        BedKind::Deployed
    }

    fn hub(&self) -> &Hub {
        &self.cloud.hub
    }

    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn sim(&self) -> MutexGuard<'_, Sim> {
        let mut sim = self.sim.lock().expect("the simulator has not panicked");
        sim.advance(self.now());
        sim
    }

    fn engine(&self) -> Engine {
        let (sdk, settings) = (self.cloud.ministack.client_config(), self.cloud.settings.clone());
        Engine::new(&sdk, settings, self.table(), Arc::new(SystemClock), fastrand::u64(..))
    }

    fn table(&self) -> Arc<dyn Table> {
        Arc::new(DynamoTable::new(&self.cloud.ministack.sdk_config(), NAME))
    }

    async fn deliver(&self, event: Value) -> bool {
        self.cloud.deliver(&event).await.expect("the event can be delivered")
    }

    async fn enqueue(&self, body: &str) {
        // A raw message may well fail, and the shipped timeout would hold its redelivery for minutes.
        self.cloud.hasten_redelivery().await.expect("the queue can be changed");
        self.cloud.enqueue(body).await.expect("the message can be sent");
    }

    async fn start(&self, machine: Machine, input: Value) -> String {
        let request = self.states.start_execution().state_machine_arn(self.hub().machine_arn(machine));
        request.input(input.to_string()).send().await.expect("StartExecution").execution_arn
    }

    async fn abort(&self, execution: &str) {
        self.states.stop_execution().execution_arn(execution).send().await.expect("StopExecution");
    }

    async fn is_busy(&self) -> bool {
        // The queue first: intake starts an execution before its message goes.
        !self.peek(&format!("{NAME}-events")).is_empty()
            || !self.list(Some(ExecutionStatus::Running)).await.is_empty()
    }

    async fn executions(&self) -> Vec<Execution> {
        let mut executions = Vec::new();
        for (machine, arn) in self.list(None).await {
            executions
                .push(history::execution(&self.states, machine, &arn).await.expect("AWS would have run it"));
        }
        executions
    }

    async fn published(&self) -> Vec<(Topic, Message)> {
        let read = |notification: Value| {
            let is_chat = notification["TopicArn"] == self.hub().topic_arn(Topic::Chat);
            let attributes = notification["MessageAttributes"].as_object().into_iter().flatten();
            let message = Message {
                subject: text(&notification["Subject"]),
                body: text(&notification["Message"]),
                attributes: attributes.map(|(name, value)| (name.clone(), text(&value["Value"]))).collect(),
            };
            limits::check_message(&message).expect("AWS would have taken the message");
            (if is_chat { Topic::Chat } else { Topic::Reports }, message)
        };
        self.peek_json("inbox").map(read).collect()
    }

    async fn outcome_events(&self) -> Vec<OutcomeEvent> {
        let read =
            |mut e: Value| OutcomeEvent { detail_type: text(&e["detail-type"]), detail: e["detail"].take() };
        self.peek_json("outcome-events").map(read).collect()
    }

    async fn dead_letters(&self) -> Vec<String> {
        self.peek(&format!("{NAME}-dead-letters"))
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}
