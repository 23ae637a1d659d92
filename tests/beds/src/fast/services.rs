//! StartExecution, DescribeExecution, Publish and PutEvents on the wire, with AWS's limits.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::cloud::Cloud;
use crate::limits::{self, PAYLOAD_BYTES};
use crate::{Machine, Message, NAME, OutcomeEvent, Topic};

const PUT_EVENTS_ENTRIES: usize = 10;
const PUT_EVENTS_BYTES: usize = 1_000_000;

/// An error code and its message.
pub(super) type Refusal = (&'static str, String);

/// The status and the body, or `None` for a call that these services do not take.
pub(super) fn answer(cloud: &Arc<Cloud>, service: &str, action: &str, body: &str) -> Option<(u16, String)> {
    let as_json = |result: Result<Value, Refusal>| match result {
        Ok(reply) => (200, reply.to_string()),
        Err((code, message)) => (400, json!({"__type": code, "message": message}).to_string()),
    };
    let request = || serde_json::from_str::<Value>(body).expect("the SDK sends JSON");
    Some(match (service, action) {
        ("states", "StartExecution") => as_json(start_execution(cloud, &request())),
        ("states", "DescribeExecution") => as_json(describe_execution(cloud, &request())),
        ("events", "PutEvents") => as_json(put_events(cloud, &request())),
        ("sns", "Publish") => match publish(cloud, body) {
            Ok(id) => (200, nest(&["PublishResponse", "PublishResult", "MessageId"], &id.to_string())),
            Err((code, message)) => {
                let message = message.replace('&', "&amp;").replace('<', "&lt;");
                (
                    400,
                    nest(
                        &["ErrorResponse", "Error"],
                        &(nest(&["Code"], code) + &nest(&["Message"], &message)),
                    ),
                )
            }
        },
        _ => return None,
    })
}

fn nest(elements: &[&str], content: &str) -> String {
    elements.iter().rev().fold(content.into(), |inner, name| format!("<{name}>{inner}</{name}>"))
}

fn start_execution(cloud: &Arc<Cloud>, request: &Value) -> Result<Value, Refusal> {
    let arn = &request["stateMachineArn"];
    let machine = Machine::iter().find(|machine| *arn == cloud.hub.machine_arn(*machine));
    let machine =
        machine.ok_or(("StateMachineDoesNotExist", format!("State Machine Does Not Exist: {arn}")))?;
    let input = request["input"].as_str().unwrap_or("{}");
    if input.len() > PAYLOAD_BYTES {
        return Err(("ValidationException", format!("The input has {} bytes.", input.len())));
    }
    let input = serde_json::from_str(input).map_err(|error| ("InvalidExecutionInput", error.to_string()))?;
    let execution = cloud.start(machine, request["name"].as_str(), input)?;
    Ok(json!({"executionArn": execution, "startDate": cloud.now().as_second()}))
}

fn describe_execution(cloud: &Cloud, request: &Value) -> Result<Value, Refusal> {
    let arn = request["executionArn"].as_str().unwrap_or_default();
    let run =
        cloud.execution(arn).ok_or(("ExecutionDoesNotExist", format!("Execution Does Not Exist: {arn}")))?;
    Ok(json!({"executionArn": arn, "status": run.status.get().unwrap_or(&"RUNNING")}))
}

fn put_events(cloud: &Cloud, request: &Value) -> Result<Value, Refusal> {
    let entries = request["Entries"].as_array().map_or(&[][..], Vec::as_slice);
    let size: usize = entries.iter().map(|entry| entry["Detail"].as_str().map_or(0, str::len)).sum();
    if !(1..=PUT_EVENTS_ENTRIES).contains(&entries.len()) || size >= PUT_EVENTS_BYTES {
        return Err(("ValidationException", format!("{} entries of {size} bytes in all", entries.len())));
    }
    let bus = cloud.hub.arn("events", &format!("event-bus/{NAME}"));
    if !entries.iter().all(|entry| entry["EventBusName"] == NAME || entry["EventBusName"] == bus) {
        return Err(("AccessDeniedException", "Only the hub's bus may be written to.".into()));
    }
    let results: Vec<_> = entries.iter().map(|entry| put_event(cloud, entry)).collect();
    let failed = results.iter().filter(|result| result.get("ErrorCode").is_some()).count();
    Ok(json!({"FailedEntryCount": failed, "Entries": results}))
}

fn put_event(cloud: &Cloud, entry: &Value) -> Value {
    let detail = entry["Detail"].as_str().and_then(|text| serde_json::from_str(text).ok());
    let detail_type = entry["DetailType"].as_str().filter(|text| (1..=128).contains(&text.len()));
    let (Some(detail @ Value::Object(_)), Some(detail_type)) = (detail, detail_type) else {
        return json!({"ErrorCode": "MalformedDetail", "ErrorMessage": "Detail or DetailType is malformed."});
    };
    assert_eq!(entry["Source"], "stackmend", "other automation selects outcome events by this source");
    let mut state = cloud.state();
    state.outcome_events.push(OutcomeEvent { detail_type: detail_type.into(), detail });
    json!({"EventId": state.outcome_events.len().to_string()})
}

fn publish(cloud: &Cloud, body: &str) -> Result<usize, Refusal> {
    let form: BTreeMap<String, String> = form_urlencoded::parse(body.as_bytes()).into_owned().collect();
    let field = |name: &str| form.get(name).cloned().unwrap_or_default();
    let topic = [Some(Topic::Reports), cloud.settings.chat.then_some(Topic::Chat)]
        .into_iter()
        .flatten()
        .find(|topic| field("TopicArn") == cloud.hub.topic_arn(*topic))
        .ok_or(("NotFound", "Topic does not exist".into()))?;
    let attributes = (1..).map_while(|index| {
        let entry = format!("MessageAttributes.entry.{index}");
        Some((form.get(&format!("{entry}.Name"))?.clone(), field(&format!("{entry}.Value.StringValue"))))
    });
    let message =
        Message { subject: field("Subject"), body: field("Message"), attributes: attributes.collect() };
    limits::check_message(&message).map_err(|complaint| ("InvalidParameter", complaint))?;
    let mut state = cloud.state();
    state.messages.push((topic, message));
    Ok(state.messages.len())
}
