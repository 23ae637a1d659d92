//! `stackmend history`.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Serialize, Serializer};
use serde_json::json;
use stackmend_core::{
    events::filters::find_sets,
    model::{AccountId, SetName},
    report::FindingView,
    template::Effect,
    text::list,
};
use stackmend_engine::{Engine, Error, observe::Context, store::HistoryEntry};

use crate::{
    hub::HubArgs,
    subject::{Named, Subject},
    view::{
        output::{Output, Page, note},
        terminal::Progress,
    },
};

const QUERIES_AT_ONCE: usize = 16;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
}

/// Oldest first.
#[derive(Serialize)]
pub struct History {
    #[serde(serialize_with = "serialize_entries")]
    pub history: Vec<HistoryEntry>,
}

fn serialize_entries<S: Serializer>(entries: &[HistoryEntry], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(entries.iter().map(|entry| {
        json!({
            "at": entry.at,
            "run_id": entry.run,
            "operation_id": entry.operation,
            "policy_version": entry.policy_version,
            "finding": FindingView::from(&entry.finding),
            "approver": entry.finding.approver,
            "outcome": entry.outcome.as_ref().map(|outcome| outcome.name()),
            "detail": entry.outcome.as_ref().map(ToString::to_string),
        })
    }))
}

pub async fn run(hub: &HubArgs, Args { subject }: Args) -> Result<History> {
    let (Some(named), account) = subject.read()? else { bail!("name a set, or use --stack NAME") };
    let (id, account) = (named.id(), account.as_deref().map(AccountId::from_typed).transpose()?);
    let engine = &hub.deployed().await?.engine;
    let read = async {
        let places: BTreeSet<_> = match account.clone() {
            Some(account) => [Some(account)].into(),
            None => {
                engine.aws.account_listing().await?.accounts.into_keys().map(Some).chain([None]).collect()
            }
        };
        let queries = stream::iter(&places).map(|account| engine.store.history(&id, account.as_ref()));
        anyhow::Ok(queries.buffered(QUERIES_AT_ONCE).try_concat().await?)
    };
    let mut history = Progress::new(engine, "Reading the history").during(read).await?;
    note_left_out(engine).await?;
    if let Named::Set(set) = named
        && history.is_empty()
    {
        refuse_mistyped(engine, &set, account).await?;
    }
    history.sort_by_key(|entry| entry.at);
    Ok(History { history })
}

pub async fn note_left_out(engine: &Engine) -> Result<()> {
    let items = engine.store.unreadable_items().await?;
    let entries = items.all().filter(|item| item.pk.starts_with("history#"));
    entries.for_each(|item| note(format!("warning: {item}.")));
    Ok(())
}

/// A mistyped name has no history either.
async fn refuse_mistyped(engine: &Engine, set: &SetName, account: Option<AccountId>) -> Result<()> {
    let check = async {
        let context = Context::load(engine).await?;
        let mut sets = context.sets(engine).await?;
        sets.extend(context.policy().iter().flat_map(|it| it.stack_sets.values()).map(|it| it.set.clone()));
        sets.sort();
        sets.dedup();
        find_sets(set, &sets)?;
        match account {
            Some(account) => context.require_known(engine, [account].into()).await,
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

impl Output for History {
    fn write(&self, page: &mut Page) {
        if self.history.is_empty() {
            page.line("No repair is on record.");
        }
        for HistoryEntry { at, run, operation, policy_version, finding, overrides, resources, outcome } in
            &self.history
        {
            let place = finding.key.place.as_ref();
            let place =
                place.map_or("the set itself".into(), |place| format!("{} {}", place.account, place.region));
            let repair = finding.repair().map(|repair| repair.to_string()).unwrap_or_default();
            let outcome = outcome.as_ref().map_or("is still running".into(), ToString::to_string);
            page.heading(format!("{at:.0}  {place}: {}", finding.key.kind));
            let lines = [
                ("Wrong:", Some(finding.summary.clone())),
                ("Cause:", finding.cause.clone()),
                ("Repair:", Some(format!("{repair} {outcome}"))),
                ("Approver:", finding.approver.clone()),
                ("Had:", resources.as_ref().map(list)),
                ("Overrode:", overrides.as_ref().map(|overrides| list(overrides.keys()))),
                ("Under:", Some(format!("policy version {policy_version}, {run}, operation {operation}"))),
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
