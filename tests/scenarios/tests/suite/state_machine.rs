//! The shipped definition on the fast bed's runner, with scripted functions.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use stackmend_beds::fast::asl::{self, Definition, Progress, Tasks};
use stackmend_beds::infra::Template;
use stackmend_beds::{BedKind, Failure, Function, Machine, Outcome};

/// Answers each invocation with the next outcome, after checking that it goes to the right function.
struct Script(Mutex<VecDeque<(Function, Outcome)>>);

#[async_trait]
impl Tasks for Script {
    async fn invoke(&self, function: Function, _: Value) -> Outcome {
        let (expected, outcome) = self.0.lock().unwrap().pop_front().expect("the script goes on");
        assert_eq!(function, expected);
        outcome
    }
}

/// The outcome, the progress and the simulated time of an execution with these tasks.
pub fn replay(tasks: Vec<(Function, Outcome)>) -> (Outcome, Progress, Duration) {
    BedKind::Fast.run(async {
        let definition = Definition::shipped(&Template::hub(), Machine::Reconcile);
        let (script, progress) = (Script(Mutex::new(tasks.into())), Mutex::default());
        let started = tokio::time::Instant::now();
        let outcome = asl::run(&definition, "execution", json!({}), &script, &progress).await;
        (outcome, progress.into_inner().unwrap(), started.elapsed())
    })
}

fn released() -> (Function, Outcome) {
    (Function::Notify, Ok(json!({"error": "Passed", "cause": "on"})))
}

#[test]
fn throttling_is_retried_with_capped_back_off_and_then_released() {
    let mut tasks = vec![(Function::Plan, Err(Failure::new("Throttled", ""))); 13];
    tasks.push(released());

    let (outcome, progress, elapsed) = replay(tasks);

    assert_eq!(outcome, Err(Failure::new("Passed", "on")));
    assert_eq!(progress.trace.states, ["Plan", "ReleaseAndNotify", "Failed"]);
    assert_eq!(elapsed.as_secs(), 5 + 10 + 20 + 40 + 80 + 160 + 6 * 300);
}

#[test]
fn a_denied_repair_is_not_retried_and_its_wave_is_released() {
    let (_, progress, elapsed) = replay(vec![
        (Function::Plan, Ok(json!({"next": "repair", "jobs": [{"run": "r", "job": 0}]}))),
        (Function::Repair, Err(Failure::new("Denied", ""))),
        released(),
    ]);

    assert_eq!(progress.trace.states, ["Plan", "AfterPlan", "Wave", "ReleaseAndNotify", "Failed"]);
    assert_eq!(elapsed, Duration::ZERO);
}

#[test]
fn an_oversized_payload_ends_the_execution_uncaught() {
    let (outcome, progress, _) = replay(vec![(Function::Plan, Ok(json!({"next": "x".repeat(256 * 1024)})))]);

    assert_eq!(outcome.unwrap_err().error, "States.DataLimitExceeded");
    assert_eq!(progress.trace.states, ["Plan"]);
}

#[test]
fn an_endless_loop_runs_out_of_history() {
    let (outcome, progress, _) = replay(vec![(Function::Plan, Ok(json!({"next": "continue"}))); 4000]);

    assert_eq!(outcome.unwrap_err().error, "States.Runtime");
    assert_eq!(progress.trace.tasks.len(), 25_000 / 7);
}

#[test]
fn the_runner_refuses_what_it_does_not_know() {
    let parse = |state: Value| {
        Definition::parse(
            &json!({"QueryLanguage": "JSONata", "StartAt": "A", "States": {"A": state}}).to_string(),
        )
    };
    assert!(parse(json!({"Type": "Wait", "Seconds": "{% $states.input.seconds %}", "Next": "A"})).is_ok());

    for (state, complaint) in [
        (json!({"Type": "Parallel", "Next": "A"}), "Parallel"),
        (json!({"Type": "Succeed", "Output": 1}), "Output"),
        (json!({"Type": "Wait", "Seconds": "{% $states.input.seconds * 2 %}", "Next": "A"}), "JSONata"),
        (
            json!({"Type": "Wait", "Seconds": "{% $states.context.State.RetryCount %}", "Next": "A"}),
            "JSONata",
        ),
    ] {
        let error = parse(state).unwrap_err();
        assert!(error.contains(complaint), "{error}");
    }
}
