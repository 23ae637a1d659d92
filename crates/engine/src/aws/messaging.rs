//! Starts executions, publishes messages and puts events.

use aws_sdk_eventbridge::types::PutEventsRequestEntry;
use aws_sdk_sfn::types::ExecutionStatus;
use aws_sdk_sns::types::MessageAttributeValue;
use futures::future::try_join_all;
use serde_json::Value;

use super::{Aws, CallError};

const EVENTS_IN_A_CALL: usize = 10;
/// One at a time, tens of thousands of events would take most of an invocation.
const CALLS_AT_ONCE: usize = 4;

impl Aws {
    /// Returns the execution's ARN, or None if one of that name has been started before.
    pub async fn start_execution(
        &self,
        entry: &str,
        name: &str,
        input: &Value,
    ) -> Result<Option<String>, CallError> {
        let request = aws_sdk_sfn::Client::new(&self.sdk).start_execution();
        let request = request
            .state_machine_arn(self.settings.state_machine_arn(entry))
            .name(name)
            .input(input.to_string());
        match self.call("states:StartExecution", None, || request.clone().send()).await {
            Err(error) if error.is("ExecutionAlreadyExists") => Ok(None),
            reply => Ok(Some(reply?.execution_arn)),
        }
    }

    pub async fn execution_is_running(&self, execution: &str) -> Result<bool, CallError> {
        let request = aws_sdk_sfn::Client::new(&self.sdk).describe_execution().execution_arn(execution);
        match self.call("states:DescribeExecution", None, || request.clone().send()).await {
            Err(error) if error.is("ExecutionDoesNotExist") => Ok(false),
            reply => Ok(reply?.status == ExecutionStatus::Running),
        }
    }

    /// An attribute is a string, or an array of them.
    pub async fn publish(
        &self,
        topic: &str,
        subject: &str,
        body: &str,
        attributes: &[(&str, Value)],
    ) -> Result<(), CallError> {
        let mut request =
            aws_sdk_sns::Client::new(&self.sdk).publish().topic_arn(topic).subject(subject).message(body);
        for (name, value) in attributes {
            let (data_type, text) =
                value.as_str().map_or(("String.Array", value.to_string()), |text| ("String", text.into()));
            let value = MessageAttributeValue::builder().data_type(data_type).string_value(text).build();
            request = request.message_attributes(*name, value.expect("the data type is set"));
        }
        self.call("sns:Publish", None, || request.clone().send()).await.map(drop)
    }

    /// Each event is a detail type and a detail.
    pub async fn put_events(&self, events: &[(&str, Value)]) -> Result<(), CallError> {
        let client = aws_sdk_eventbridge::Client::new(&self.sdk);
        for batches in events.chunks(EVENTS_IN_A_CALL * CALLS_AT_ONCE) {
            let mut calls = Vec::new();
            for batch in batches.chunks(EVENTS_IN_A_CALL) {
                calls.push(self.put_batch(&client, batch));
            }
            try_join_all(calls).await?;
        }
        Ok(())
    }

    async fn put_batch(
        &self,
        client: &aws_sdk_eventbridge::Client,
        batch: &[(&str, Value)],
    ) -> Result<(), CallError> {
        const ACTION: &str = "events:PutEvents";
        let entry = |(detail_type, detail): &(&str, Value)| {
            let entry =
                PutEventsRequestEntry::builder().event_bus_name(&self.settings.name).source("stackmend");
            entry.detail_type(*detail_type).detail(detail.to_string()).build()
        };
        let request = client.put_events().set_entries(Some(batch.iter().map(entry).collect()));
        let reply = self.call(ACTION, None, || request.clone().send()).await?;
        match reply.entries().iter().find_map(|entry| entry.error_code()) {
            Some(code) => Err(CallError::transient(ACTION, format!("an event was not taken: {code}"))),
            None => Ok(()),
        }
    }
}
