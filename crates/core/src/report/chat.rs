//! A run's message as a custom notification of Amazon Q Developer in chat applications.

use serde_json::{Value, json};

use crate::{
    model::RunId,
    report::{Message, RunSummary, Status},
};

/// With its fence and last line, the report fits the 3,000 characters of a text block in Slack.
const LONGEST_REPORT: usize = 2_800;

pub fn notification(summary: &RunSummary, message: &Message) -> Value {
    let RunSummary { run, plan, execution_url, cli_options, .. } = summary;
    let approve = |plan| {
        format!("To see all that waits for approval, and decide: `stackmend approve {plan} {cli_options}`")
    };
    let mut next_steps = Vec::from_iter(plan.filter(|_| message.needs_approval).map(approve));
    next_steps.push(format!("Execution: {execution_url}"));
    of_text(run, &message.subject, &message.body, message.status, next_steps)
}

pub fn of_text(run: &RunId, subject: &str, body: &str, status: Status, next_steps: Vec<String>) -> Value {
    let body = body.trim_end();
    let (report, rest) = match body.char_indices().nth(LONGEST_REPORT) {
        Some((end, _)) => (&body[..end], "\nCut short. `stackmend status` has the rest."),
        None => (body, ""),
    };
    json!({
        "version": "1.0",
        "source": "custom",
        "id": run,
        "content": {
            "textType": "client-markdown",
            "title": inert(subject),
            "description": format!("```\n{}\n```{rest}", inert(report)),
            "nextSteps": next_steps,
            "keywords": [status],
        },
        "metadata": {"summary": inert(subject)},
    })
}

/// Swaps look-alikes for what could end the code block, or make a mention or a link within it. Escapes
/// would not do: Slack and Teams each have their own.
fn inert(text: &str) -> String {
    let look_alike = |c| match c {
        '`' => '\'',
        '<' => '\u{2039}',
        '>' => '\u{203a}',
        '@' => '\u{ff20}',
        '&' => '\u{ff06}',
        other => other,
    };
    text.chars().map(look_alike).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{Announced, Report, Selection};

    fn description(notices: &[String]) -> String {
        let (run, report) = (&"run-1".parse().unwrap(), Report::default());
        let summary = RunSummary {
            run,
            trigger: "a manual execution",
            execution_url: "https://example.com/execution",
            approve_machine_arn: "arn",
            cli_options: "--region eu-west-1",
            selection: &Selection::new(&report, &[], notices, &Announced::default(), false),
            plan: None,
            team: None,
            missed_events: &[],
            breakdown: None,
        };
        let notification = notification(&summary, &summary.message().unwrap());
        assert_eq!((&notification["version"], &notification["source"]), (&json!("1.0"), &json!("custom")));
        notification["content"]["description"].as_str().unwrap().into()
    }

    #[test]
    fn a_name_cannot_leave_the_code_block_or_mention_anyone() {
        let text =
            description(&["The OU ``` <!channel> @here <https://example.com|click> was renamed".into()]);
        assert_eq!(text.matches('`').count(), 6, "{text}");
        assert!(text.starts_with("```\n") && text.ends_with("\n```"), "{text}");
        assert!(!text.contains(['<', '>', '@']) && text.contains("was renamed"), "{text}");
    }

    #[test]
    fn a_long_report_is_cut_to_fit_and_says_so() {
        let text = description(&vec!["é".repeat(800); 12]);
        assert!(text.chars().count() <= 3_000);
        assert!(text.ends_with("```\nCut short. `stackmend status` has the rest."), "{text}");
    }
}
