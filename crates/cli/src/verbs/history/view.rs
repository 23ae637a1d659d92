//! The history as text, JSON and CSV.

use serde::{Serialize, Serializer};
use serde_json::json;
use stackmend_core::{
    diagnose::ChangedValue,
    finding::{HoldCode, Outcome},
    report::FindingView,
    template::Effect,
    text::{count, list, plain},
};
use stackmend_engine::{
    Engine,
    store::{HistoryEntry, PauseEntry, PauseEvent},
};

use crate::{
    verbs::pause::Pause,
    view::{
        names::Names,
        output::{Output, Page},
    },
};

const COLUMNS: [&str; 19] = [
    "at",
    "outcome",
    "stack_set",
    "stack",
    "account",
    "account_name",
    "region",
    "team",
    "kind",
    "action",
    "summary",
    "cause",
    "detail",
    "destroys",
    "by",
    "by_is_claimed",
    "reason",
    "run_id",
    "overwritten",
];

/// Oldest first.
pub struct History {
    pub history: Vec<HistoryEntry>,
    pub(super) pauses: Vec<PauseEntry>,
    pub(super) shows_values: bool,
}

enum Entry<'a> {
    OfFinding(&'a HistoryEntry),
    OfPause(&'a PauseEntry),
}

/// What came of it, as a word for programs and as the end of a sentence. None while it runs.
fn result(entry: &HistoryEntry) -> Option<(&'static str, String)> {
    if !entry.in_report_mode {
        return entry.outcome.as_ref().map(|outcome| (outcome.name(), outcome.to_string()));
    }
    Some(match entry.finding.holds.iter().map(|hold| hold.code()).collect::<Vec<_>>() {
        holds if holds.is_empty() => {
            ("would-repair", "was not made in report mode, and would have run in auto mode".into())
        }
        holds => (
            "would-hold",
            format!("was not made in report mode, and would have been held in auto mode ({})", list(holds)),
        ),
    })
}

/// Whoever starts an execution can put any name in its input. With no name, only the execution is on record.
fn is_approver_claimed(entry: &HistoryEntry) -> Option<bool> {
    let approver = entry.finding.approver.as_ref()?;
    Some(!approver.starts_with("execution ") || approver.contains('('))
}

fn describe(ChangedValue { logical_id, property, expected, actual }: &ChangedValue) -> String {
    match actual.as_ref().zip(expected.as_ref()) {
        Some((actual, expected)) => {
            format!("{property} of {logical_id} was {actual}, and was set to {expected}")
        }
        None => {
            format!("{property} of {logical_id}, whose value was not kept, since it may hold a NoEcho value")
        }
    }
}

impl History {
    /// An entry of an earlier release has no account name of its own.
    pub async fn named(engine: &Engine, mut history: Vec<HistoryEntry>) -> Self {
        let findings = history.iter_mut().map(|entry| &mut entry.finding);
        let nameless: Vec<_> =
            findings.filter(|it| it.account_name.is_none() && it.key.place.is_some()).collect();
        let names = if nameless.is_empty() { Names::default() } else { Names::if_readable(engine).await };
        for finding in nameless {
            finding.account_name = finding.key.account().and_then(|id| names.name(id)).map(String::from);
        }
        Self { history, pauses: Vec::new(), shows_values: false }
    }

    pub fn is_empty(&self) -> bool {
        self.history.is_empty() && self.pauses.is_empty()
    }

    fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let mut all = Vec::from_iter(self.history.iter().map(|it| (it.at, Entry::OfFinding(it))));
        all.extend(self.pauses.iter().map(|it| (it.at, Entry::OfPause(it))));
        all.sort_by_key(|(at, _)| *at);
        all.into_iter().map(|(_, entry)| entry)
    }

    fn write_entry(&self, page: &mut Page, entry: &HistoryEntry) {
        let HistoryEntry { at, run, operation, policy_version, finding, overrides, resources, .. } = entry;
        let repair = finding.repair().map_or("none, and it".into(), |repair| repair.to_string());
        let outcome = result(entry).map_or("is still running".into(), |(_, words)| words);
        let repair = match entry.outcome {
            Some(Outcome::Ended) => "none; the finding ended without one".into(),
            _ => format!("{repair} {outcome}"),
        };
        let operation =
            if entry.is_an_attempt() { format!(", operation {operation}") } else { String::new() };
        let claimed = match is_approver_claimed(entry) {
            Some(true) => ". The name is only claimed; CloudTrail has the caller",
            _ => "",
        };
        let has_succeeded = entry.outcome.as_ref().is_some_and(Outcome::succeeded);
        page.heading(format!(
            "{at:.0}  {}, {}: {}",
            finding.key.owner.label(),
            finding.place_label(),
            finding.key.kind
        ));
        let mut lines = vec![
            ("Wrong:", Some(finding.summary.clone())),
            ("Cause:", finding.cause.clone()),
            ("Repair:", Some(repair)),
            (
                if entry.outcome == Some(Outcome::Rejected) { "By:" } else { "Approver:" },
                finding.approver.as_ref().map(|approver| format!("{approver}{claimed}")),
            ),
            ("Reason:", finding.approval_reason.clone()),
            (
                "Calendar:",
                finding.lifted.contains(&HoldCode::Calendar).then(|| "overridden with --now".into()),
            ),
            ("Deleted:", (finding.deletes_stack() && has_succeeded).then(|| "the stack".into())),
            ("Had:", resources.as_ref().map(list)),
            ("Overrode:", overrides.as_ref().map(|overrides| list(overrides.keys()))),
            ("Under:", Some(format!("policy version {policy_version}, {run}{operation}"))),
        ];
        let was_planned_only = matches!(entry.outcome, Some(Outcome::Ended | Outcome::Rejected));
        let lost =
            finding.impact.groups().filter(|(_, effect, _)| effect.is_loss() || *effect == Effect::Keep);
        let lost = lost.filter(|_| !was_planned_only);
        lines.extend(
            lost.map(|(_, effect, resources)| ("Impact:", Some(format!("{effect} {}", list(resources))))),
        );
        match entry.overwritten.len() {
            0 => {}
            _ if self.shows_values => {
                lines.extend(entry.overwritten.iter().map(|it| ("Edit:", Some(describe(it)))))
            }
            all => lines.push((
                "Edit:",
                Some(format!("{} on record; --show-values shows more", count(all, "value"))),
            )),
        }
        for (label, text) in lines {
            text.filter(|text| !text.is_empty())
                .iter()
                .for_each(|text| page.line(format!("    {label:<10}{text}")));
        }
    }

    fn row(&self, entry: Entry) -> serde_json::Value {
        match entry {
            Entry::OfPause(entry @ PauseEntry { at, event, .. }) => {
                let mut row = json!(Pause::of(&entry.as_order()));
                (row["at"], row["outcome"], row["summary"]) =
                    (json!(at), json!(event), json!(sentence(entry)));
                row["by_is_claimed"] = json!(row["by"].is_string().then_some(true));
                row
            }
            Entry::OfFinding(entry @ HistoryEntry { at, run, finding, .. }) => {
                let (mut row, (outcome, detail)) = (json!(FindingView::from(finding)), result(entry).unzip());
                let values = entry.overwritten.iter().filter(|_| self.shows_values).map(describe);
                let destroys = finding.impact.lost().filter(|_| entry.may_have_lost_something());
                (row["at"], row["outcome"], row["detail"], row["run_id"]) =
                    (json!(at), json!(outcome), json!(detail), json!(run));
                (row["by"], row["reason"]) = (json!(finding.approver), json!(finding.approval_reason));
                row["by_is_claimed"] = json!(is_approver_claimed(entry));
                row["destroys"] = json!(Vec::from_iter(destroys.map(ToString::to_string)).join("; "));
                row["overwritten"] = json!(Vec::from_iter(values).join("; "));
                row
            }
        }
    }
}

fn sentence(entry: &PauseEntry) -> String {
    let pause = Pause::of(&entry.as_order());
    match entry.event {
        PauseEvent::Paused => pause.sentence("was paused"),
        PauseEvent::Resumed => pause.without_terms().sentence("was resumed"),
        PauseEvent::Expired => format!("{} is no longer paused, since its time ran out.", pause.subject()),
    }
}

impl Serialize for History {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let of_finding = |entry: &HistoryEntry| {
            let (outcome, detail) = result(entry).unzip();
            let mut view = json!({
                "at": entry.at,
                "run_id": entry.run,
                "operation_id": (!entry.in_report_mode).then_some(&entry.operation),
                "policy_version": entry.policy_version,
                "finding": FindingView::from(&entry.finding),
                "approver": entry.finding.approver,
                "approver_is_claimed": is_approver_claimed(entry),
                "reason": entry.finding.approval_reason,
                "outcome": outcome,
                "detail": detail,
            });
            if self.shows_values {
                view["overwritten"] = json!(entry.overwritten);
            }
            view
        };
        let of_pause =
            |it: &PauseEntry| json!({"at": it.at, "event": it.event, "pause": Pause::of(&it.as_order())});
        let (history, pauses) = (self.history.iter().map(of_finding), self.pauses.iter().map(of_pause));
        json!({"history": Vec::from_iter(history), "pauses": Vec::from_iter(pauses)}).serialize(serializer)
    }
}

/// A spreadsheet would run text that starts like a formula.
fn cell(value: &serde_json::Value) -> String {
    let text = match value {
        serde_json::Value::Null => String::new(),
        value => value.as_str().map_or(value.to_string(), plain),
    };
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}

impl Output for History {
    fn write(&self, page: &mut Page) {
        if self.history.is_empty() {
            page.line("No repair is on record.");
        }
        for entry in self.entries() {
            match entry {
                Entry::OfFinding(entry) => self.write_entry(page, entry),
                Entry::OfPause(entry) => page.heading(format!("{:.0}  {}", entry.at, sentence(entry))),
            }
        }
    }

    fn rows(&self) -> Vec<Vec<String>> {
        let rows =
            self.entries().map(|entry| self.row(entry)).map(|row| COLUMNS.map(|it| cell(&row[it])).into());
        [COLUMNS.map(String::from).into()].into_iter().chain(rows).collect()
    }
}
