//! `stackmend history`.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use jiff::{Span, SpanRelativeTo, Timestamp, civil::Date, tz::TimeZone};
use serde::{Serialize, Serializer};
use serde_json::json;
use stackmend_core::{
    events::filters::{find_sets, unlisted_stack},
    model::{AccountId, RunId, SetName, passes},
    report::FindingView,
    template::Effect,
    text::list,
};
use stackmend_engine::{Engine, Error, observe::Context, store::HistoryEntry};

use crate::{
    accounts::{self, AccountArg},
    filters::filter,
    hub::HubArgs,
    subject::{Named, Subject},
    view::{
        names::Names,
        output::{Output, Page, note},
        terminal::Progress,
    },
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    /// Only this account, by id or name. Can be repeated
    #[arg(long = "account", value_name = "ACCOUNT")]
    accounts: Vec<AccountArg>,
    /// Only from then on: an age such as 36h or 7d, a date in UTC, or a time such as 2026-01-05T09:00:00Z
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| since(text, Timestamp::now()))]
    since: Option<Timestamp>,
    /// Only this run
    #[arg(long, value_name = "RUN_ID")]
    run: Option<RunId>,
    /// Only repairs that deleted, replaced, shrank or released something, or may have
    #[arg(long)]
    destructive: bool,
    /// Only what auto mode would have done, where the mode was report
    #[arg(long)]
    reported: bool,
}

fn since(text: &str, now: Timestamp) -> Result<Timestamp, String> {
    let text = text.trim();
    let of_date = || {
        let date = text.parse::<Date>().ok().filter(|date| date.to_string() == text)?;
        Some(date.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp())
    };
    let of_age = || {
        let age = text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        now.checked_sub(age.abs()).ok()
    };
    let found = text.parse().ok().or_else(of_date).or_else(of_age);
    found.map(|at| at.max(Timestamp::UNIX_EPOCH)).ok_or_else(|| {
        "write an age in weeks, days, hours or minutes (7d), a date (2026-01-05), or a time with its zone \
         (2026-01-05T09:00:00Z)"
            .into()
    })
}

/// Oldest first.
#[derive(Serialize)]
pub struct History {
    #[serde(serialize_with = "serialize_entries")]
    pub history: Vec<HistoryEntry>,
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

fn serialize_entries<S: Serializer>(entries: &[HistoryEntry], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(entries.iter().map(|entry| {
        let (outcome, detail) = result(entry).unzip();
        json!({
            "at": entry.at,
            "run_id": entry.run,
            "operation_id": (!entry.in_report_mode).then_some(&entry.operation),
            "policy_version": entry.policy_version,
            "finding": FindingView::from(&entry.finding),
            "approver": entry.finding.approver,
            "reason": entry.finding.approval_reason,
            "outcome": outcome,
            "detail": detail,
        })
    }))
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
        Self { history }
    }
}

pub async fn run(hub: &HubArgs, args: Args) -> Result<History> {
    let (named, account) = args.subject.read()?;
    let engine = &hub.deployed().await?.engine;
    let accounts =
        accounts::resolve(engine, &Vec::from_iter(account.into_iter().chain(args.accounts))).await?;
    let (owner, since) = (named.as_ref().map(Named::id), args.since.unwrap_or(Timestamp::UNIX_EPOCH));
    let read = async {
        match (&owner, &accounts[..]) {
            (Some(owner), [account]) => engine.store.history(owner, Some(account)).await,
            _ => engine.store.history_since(since).await,
        }
    };
    let mut history = Progress::new(engine, "Reading the history").during(read).await?;
    note_left_out(engine).await?;

    let in_accounts = filter(accounts.clone());
    history.retain(|entry| {
        let (key, loses) = (&entry.finding.key, entry.finding.impact.loses_anything());
        owner.as_ref().is_none_or(|owner| owner.label() == key.owner.label())
            && key.account().map_or(accounts.is_empty(), |account| passes(&in_accounts, account))
            && entry.at >= since
            && args.run.as_ref().is_none_or(|run| entry.run == *run)
            && (!args.reported || entry.in_report_mode)
            && (!args.destructive || entry.may_have_lost_something() || args.reported && loses)
    });
    if history.is_empty() {
        refuse_mistyped(engine, named, accounts).await?;
    }
    Ok(History::named(engine, history).await)
}

pub async fn note_left_out(engine: &Engine) -> Result<()> {
    let items = engine.store.unreadable_items().await?;
    let entries = items.all().filter(|item| item.pk.starts_with("history#"));
    entries.for_each(|item| note(format!("warning: {item}.")));
    Ok(())
}

/// A mistyped name has no history either.
async fn refuse_mistyped(engine: &Engine, named: Option<Named>, accounts: Vec<AccountId>) -> Result<()> {
    if named.is_none() && accounts.is_empty() {
        return Ok(());
    }
    let check = async {
        let context = Context::load(engine).await?;
        match &named {
            Some(Named::Set(name)) => require_set(engine, &context, name).await?,
            Some(Named::Stack(name)) => require_stack(engine, &context, name).await?,
            None => {}
        }
        match filter(accounts) {
            Some(accounts) => context.require_known(engine, accounts).await,
            None => Ok(()),
        }
    };
    let checked = Progress::new(engine, "Checking the names").during(Box::pin(check)).await;
    match checked {
        Err(Error::Input(bad)) => bail!("no repair is on record, and {}", bad.problem),
        Err(error) => note(format!("note: the names could not be checked: {error}.")),
        Ok(()) => {}
    }
    Ok(())
}

async fn require_set(engine: &Engine, context: &Context, name: &SetName) -> Result<(), Error> {
    let mut sets = context.sets(engine).await?;
    sets.extend(context.policy().iter().flat_map(|it| it.stack_sets.values()).map(|it| it.set.clone()));
    sets.sort();
    sets.dedup();
    Ok(find_sets(name, &sets).map(drop)?)
}

/// The policy lists it, or it has an open finding, or history that the filters have left out.
async fn require_stack(engine: &Engine, context: &Context, name: &SetName) -> Result<(), Error> {
    let listed: BTreeSet<_> =
        context.policy().into_iter().flat_map(|it| &it.stacks).flat_map(|it| &it.names).collect();
    if listed.iter().any(|pattern| pattern.matches(name.as_str())) {
        return Ok(());
    }
    let history = engine.store.history_since(Timestamp::UNIX_EPOCH).await?;
    let open = engine.store.open_findings().await?;
    let findings = history.iter().map(|it| &it.finding).chain(open.iter().map(|it| &it.finding));
    let on_record: BTreeSet<_> = findings.filter_map(|it| it.key.owner.plain_stack_name()).collect();
    match on_record.contains(name.as_str()) {
        true => Ok(()),
        false => Err(unlisted_stack(name, &listed, &on_record).into()),
    }
}

impl Output for History {
    fn write(&self, page: &mut Page) {
        if self.history.is_empty() {
            page.line("No repair is on record.");
        }
        for entry in &self.history {
            let HistoryEntry { at, run, operation, policy_version, finding, overrides, resources, .. } =
                entry;
            let place = finding.account_label().zip(finding.key.place.as_ref());
            let place = place
                .map_or("the set itself".into(), |(account, place)| format!("{account} {}", place.region));
            let repair = finding.repair().map_or("none, and it".into(), |repair| repair.to_string());
            let outcome = result(entry).map_or("is still running".into(), |(_, words)| words);
            let operation =
                if entry.in_report_mode { String::new() } else { format!(", operation {operation}") };
            page.heading(format!("{at:.0}  {}, {place}: {}", finding.key.owner.label(), finding.key.kind));
            let lines = [
                ("Wrong:", Some(finding.summary.clone())),
                ("Cause:", finding.cause.clone()),
                ("Repair:", Some(format!("{repair} {outcome}"))),
                ("Approver:", finding.approver.clone()),
                ("Reason:", finding.approval_reason.clone()),
                (
                    "Deleted:",
                    (finding.deletes_stack() && entry.outcome.as_ref().is_some_and(|it| it.succeeded()))
                        .then(|| "the stack".into()),
                ),
                ("Had:", resources.as_ref().map(list)),
                ("Overrode:", overrides.as_ref().map(|overrides| list(overrides.keys()))),
                ("Under:", Some(format!("policy version {policy_version}, {run}{operation}"))),
            ];
            let lost =
                finding.impact.groups().filter(|(_, effect, _)| effect.is_loss() || *effect == Effect::Keep);
            let impact =
                lost.map(|(_, effect, resources)| ("Impact:", Some(format!("{effect} {}", list(resources)))));
            for (label, text) in lines.into_iter().chain(impact) {
                text.filter(|text| !text.is_empty())
                    .iter()
                    .for_each(|text| page.line(format!("    {label:<10}{text}")));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_start_is_an_age_a_date_or_a_time_with_its_zone() {
        let now = "2026-01-15T09:00:00Z".parse().unwrap();
        for (text, expected) in [
            ("7d", Some("2026-01-08T09:00:00Z")),
            ("1 week ago", Some("2026-01-08T09:00:00Z")),
            ("90m", Some("2026-01-15T07:30:00Z")),
            ("2026-01-05", Some("2026-01-05T00:00:00Z")),
            ("2026-01-05T10:00:00+01:00", Some("2026-01-05T09:00:00Z")),
            ("2026-01-05T10:00", None),
            ("1 month", None),
            ("05/01/2026", None),
            ("7", None),
        ] {
            assert_eq!(since(text, now).ok().map(|at| at.to_string()).as_deref(), expected, "{text}");
        }
    }
}
