//! Reads executions back from ministack, and holds them to the limits that it ignores.

use anyhow::{Context, Result, anyhow, ensure};
use aws_sdk_sfn::Client;
use aws_sdk_sfn::types::{ExecutionStatus, HistoryEvent};

use crate::limits::{self, HISTORY_EVENTS, PAYLOAD_BYTES};
use crate::{Execution, Failure, Function, Machine, Outcome, Trace};

pub async fn execution(client: &Client, machine: Machine, arn: &str) -> Result<Execution> {
    let described = client.describe_execution().execution_arn(arn).send().await?;
    limits::check_execution_name(described.name().unwrap_or_default()).map_err(|error| anyhow!(error))?;
    let outcome = match described.status() {
        ExecutionStatus::Running => None,
        ExecutionStatus::Succeeded => Some(Ok(payload(described.output())?)),
        _ => Some(failed(described.error(), described.cause())),
    };
    let pages = client.get_execution_history().execution_arn(arn).max_results(1000).into_paginator();
    let events = pages.items().send().try_collect().await?;
    ensure!(events.len() <= HISTORY_EVENTS, "{arn} has {} history events", events.len());
    Ok(Execution {
        arn: arn.into(),
        machine,
        input: payload(described.input())?,
        outcome,
        trace: trace(&events)?,
    })
}

fn trace(events: &[HistoryEvent]) -> Result<Trace> {
    let function = |arn: &str| Function::from_arn(arn).with_context(|| format!("unknown resource {arn}"));
    let mut trace = Trace::default();
    for event in events {
        if let Some(state) = event.state_entered_event_details() {
            payload(state.input())?;
            trace.states.push(state.name().into());
        } else if let Some(task) = event.task_succeeded_event_details() {
            trace.tasks.push((function(task.resource())?, Ok(payload(task.output())?)));
        } else if let Some(task) = event.task_failed_event_details() {
            trace.tasks.push((function(task.resource())?, failed(task.error(), task.cause())));
        }
    }
    Ok(trace)
}

fn payload(text: Option<&str>) -> Result<serde_json::Value> {
    let text = text.unwrap_or("null");
    ensure!(text.len() <= PAYLOAD_BYTES, "Step Functions refuses a payload of {} bytes", text.len());
    Ok(serde_json::from_str(text)?)
}

fn failed(error: Option<&str>, cause: Option<&str>) -> Outcome {
    Err(Failure::new(error.unwrap_or_default(), cause.unwrap_or_default()))
}
