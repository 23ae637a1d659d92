//! A trial as text, for whoever has to understand a failure.

use stackmend_sim::{Change, Outcome};

use crate::trial::Evidence;

/// Steps, requests and their effects in order of time, and then what the pipeline said.
pub fn trace(evidence: &Evidence) -> String {
    let steps = evidence.steps.iter().map(|(at, step)| (*at, format!("STEP {step}")));
    let calls = evidence.calls.iter().map(|call| {
        let kind = if call.write {
            "WRITE"
        } else if call.outcome == Outcome::Ok {
            "  read"
        } else {
            "UNREAD"
        };
        (call.at, format!("{kind} {} {} {:?}", call.api, call.params, call.outcome))
    });
    let effects = evidence.effects.iter().map(|effect| {
        let change = match &effect.change {
            Change::SetUpdated { after, .. } => format!("SetUpdated {:?}", after.parameters),
            Change::StackUpdated { after, .. } => format!("StackUpdated {:?}", after.parameters),
            change => format!("{change:?}"),
        };
        let subject = [&effect.subject.stack_set, &effect.subject.account, &effect.subject.region];
        let subject: Vec<_> = subject.into_iter().flatten().map(String::as_str).collect();
        (effect.at, format!("EFFECT {} {change}", subject.join(" ")))
    });
    let errors = (evidence.journal.invocations.iter()).filter_map(|run| {
        Some((run.started + run.duration, format!("ERROR {} {}", run.function, run.error.as_ref()?)))
    });
    let mut lines: Vec<_> = steps.chain(calls).chain(effects).chain(errors).collect();
    lines.sort_by_key(|(at, _)| *at);

    let timed = lines.into_iter().map(|(at, line)| format!("{} {line}", at.strftime("%d %T%.3f")));
    let runs = evidence.executions.iter().map(|run| match &run.outcome {
        Some(Ok(output)) => format!("RUN {} {output}", run.input),
        outcome => format!("RUN {} {outcome:?}", run.input),
    });
    let messages =
        evidence.messages.iter().map(|message| format!("MESSAGE {}\n{}", message.subject, message.body));
    timed.chain(runs).chain(messages).collect::<Vec<_>>().join("\n")
}
