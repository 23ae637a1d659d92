//! Steps one execution through a definition.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::definition::{
    Catcher, DATA_LIMIT_ERROR, Definition, Flow, Processor, RUNTIME_ERROR, Retrier, State,
};
use crate::limits::{HISTORY_EVENTS, PAYLOAD_BYTES};
use crate::{Failure, Function, Outcome, Trace};

const MAX_WAIT_SECONDS: u64 = 99_999_999;

#[async_trait]
pub trait Tasks: Send + Sync {
    async fn invoke(&self, function: Function, payload: Value) -> Outcome;
}

/// What an execution has done so far.
#[derive(Debug, Clone, Default)]
pub struct Progress {
    pub trace: Trace,
    /// As billed: each state entered, each retry, and the start and the end.
    pub transitions: usize,
    /// Of the execution or of a child execution, whichever has most.
    pub history_events: usize,
    pub largest_payload: usize,
}

pub async fn run(
    definition: &Definition,
    arn: &str,
    input: Value,
    tasks: &dyn Tasks,
    progress: &Mutex<Progress>,
) -> Outcome {
    let run = Run {
        context: json!({"Execution": {"Id": arn, "Input": input}}),
        tasks,
        progress,
        history: 0.into(),
    };
    run.count(2, 2)?;
    run.flow(&definition.0, input, true).await
}

struct Run<'a> {
    context: Value,
    tasks: &'a dyn Tasks,
    progress: &'a Mutex<Progress>,
    history: AtomicUsize,
}

impl Run<'_> {
    fn flow<'a>(&'a self, flow: &'a Flow, mut input: Value, is_top: bool) -> BoxFuture<'a, Outcome> {
        async move {
            let mut name = flow.start_at.as_str();
            loop {
                let state = flow.states.get(name).unwrap_or_else(|| panic!("no state is named {name}"));
                if is_top {
                    self.progress.lock().unwrap().trace.states.push(name.into());
                }
                self.count(1, 2)?;
                let (output, next) = match self.step(state, input).await {
                    Ok(step) => step,
                    Err(failure) => catch(state, failure)?,
                };
                input = self.within_limit(output)?;
                match next {
                    Some(next) => name = next,
                    None => return Ok(input),
                }
            }
        }
        .boxed()
    }

    /// The state's output, and the state to enter next.
    async fn step<'a>(&self, state: &'a State, input: Value) -> Result<(Value, Option<&'a str>), Failure> {
        let states = json!({"input": input, "context": self.context});
        match state {
            State::Task { resource, arguments, retry, next, .. } => {
                let payload = self.within_limit(arguments.evaluate(&states)?)?;
                Ok((self.task(resource.0, payload, retry).await?, Some(next)))
            }
            State::Choice { choices, default } => {
                for choice in choices {
                    if choice.condition.evaluate_as(&states, Value::as_bool)? {
                        return Ok((input, Some(&choice.next)));
                    }
                }
                Ok((input, Some(default)))
            }
            State::Wait { seconds, next } => {
                let seconds =
                    seconds.evaluate_as(&states, |v| v.as_u64().filter(|s| *s <= MAX_WAIT_SECONDS))?;
                tokio::time::sleep(Duration::from_secs(seconds)).await;
                Ok((input, Some(next)))
            }
            State::Map { items, max_concurrency, item_processor, next, .. } => {
                let items = items.as_ref().map_or(Ok(input), |items| items.evaluate(&states))?;
                let Value::Array(items) = items else {
                    return Err(Failure::new("States.QueryEvaluationError", "A Map's items are no array."));
                };
                self.count(0, 2 + 2 * items.len())?;
                Ok((self.map(item_processor, items, max_concurrency.get()).await?, Some(next)))
            }
            State::Pass { output, next } => Ok((output.evaluate(&states)?, Some(next))),
            State::Succeed {} => Ok((input, None)),
            State::Fail { error, cause } => {
                let text = |value: &Value| value.as_str().map(str::to_owned);
                Err(Failure::new(error.evaluate_as(&states, text)?, cause.evaluate_as(&states, text)?))
            }
        }
    }

    async fn task(&self, function: Function, payload: Value, retriers: &[Retrier]) -> Outcome {
        let mut retries = vec![0; retriers.len()];
        loop {
            self.count(0, 3)?;
            let outcome = self.tasks.invoke(function, payload.clone()).await;
            self.progress.lock().unwrap().trace.tasks.push((function, outcome.clone()));
            let Err(failure) = outcome else { return outcome };
            let Some(index) = retriers.iter().position(|r| r.error_equals.include(&failure.error)) else {
                return Err(failure);
            };
            tokio::time::sleep(retriers[index].delay(retries[index]).ok_or(failure)?).await;
            retries[index] += 1;
            self.count(1, 0)?;
        }
    }

    /// The first failure abandons the other iterations.
    async fn map(&self, processor: &Flow, items: Vec<Value>, concurrency: usize) -> Outcome {
        let iterations: Vec<_> = (items.into_iter().enumerate())
            .map(|(index, item)| async move { Ok((index, self.iteration(processor, item).await?)) }.boxed())
            .collect();
        let mut outputs: Vec<(usize, Value)> =
            stream::iter(iterations).buffer_unordered(concurrency).try_collect::<Vec<_>>().boxed().await?;
        outputs.sort_by_key(|(index, _)| *index);
        Ok(outputs.into_iter().map(|(_, output)| output).collect())
    }

    /// In a Distributed Map it is a child execution, with a context and a history of its own.
    async fn iteration(&self, processor: &Flow, item: Value) -> Outcome {
        if !matches!(processor.processor_config, Some(Processor::Distributed { .. })) {
            return self.flow(processor, item, false).await;
        }
        let context = json!({"Execution": {"Id": "child", "Input": item}});
        let child = Run { context, tasks: self.tasks, progress: self.progress, history: 0.into() };
        child.count(3, 2)?;
        let outcome = child.flow(processor, item, false).await;
        outcome.map_err(|failure| Failure::new("States.ExceedToleratedFailureThreshold", failure.cause))
    }

    fn count(&self, transitions: usize, history_events: usize) -> Result<(), Failure> {
        let mut progress = self.progress.lock().unwrap();
        progress.transitions += transitions;
        let history = self.history.fetch_add(history_events, Ordering::Relaxed) + history_events;
        progress.history_events = progress.history_events.max(history);
        if history > HISTORY_EVENTS {
            return Err(Failure::new(RUNTIME_ERROR, "The execution reached the limit of history events."));
        }
        Ok(())
    }

    fn within_limit(&self, payload: Value) -> Outcome {
        let size = payload.to_string().len();
        let mut progress = self.progress.lock().unwrap();
        progress.largest_payload = progress.largest_payload.max(size);
        if size > PAYLOAD_BYTES {
            return Err(Failure::new(DATA_LIMIT_ERROR, format!("A payload of {size} bytes is too large.")));
        }
        Ok(payload)
    }
}

fn catch(state: &State, failure: Failure) -> Result<(Value, Option<&str>), Failure> {
    let catchers: &[Catcher] = match state {
        State::Task { catch, .. } | State::Map { catch, .. } => catch,
        _ => &[],
    };
    match catchers.iter().find(|catcher| catcher.error_equals.include(&failure.error)) {
        Some(catcher) => Ok((json!({"Error": failure.error, "Cause": failure.cause}), Some(&catcher.next))),
        None => Err(failure),
    }
}
