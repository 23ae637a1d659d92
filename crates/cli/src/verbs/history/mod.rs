//! `stackmend history`.

mod view;

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use stackmend_core::{
    events::filters::{find_ou, find_sets, unlisted_stack},
    model::{AccountId, OuId, RunId, SetName, passes},
};
use stackmend_engine::{Engine, Error, observe::Context, store::HistoryEntry};

pub use self::view::History;
use crate::{
    accounts::{self, AccountArg},
    filters::{filter, in_terms_of_options},
    hub::HubArgs,
    subject::{Named, Subject},
    times,
    view::{names::Names, output::note, terminal::Progress},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    /// Only this account, by id or name. Can be repeated
    #[arg(long = "account", value_name = "ACCOUNT")]
    accounts: Vec<AccountArg>,
    /// Only accounts that are or were under this OU, given by path or id. Can be repeated
    #[arg(long = "ou", value_name = "OU")]
    ous: Vec<String>,
    /// Only from then on: an age such as 36h or 7d, a date in UTC, or a time such as 2026-01-05T09:00:00Z
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| times::since(text, Timestamp::now()))]
    since: Option<Timestamp>,
    /// Only up to then, in the same forms. A date includes that day
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| times::until(text, Timestamp::now()))]
    until: Option<Timestamp>,
    /// Only this run
    #[arg(long, value_name = "RUN_ID")]
    run: Option<RunId>,
    /// Only repairs that deleted, replaced, shrank or released something, or may have
    #[arg(long)]
    destructive: bool,
    /// Only what auto mode would have done, where the mode was report
    #[arg(long)]
    reported: bool,
    /// Also show the values that repairs overwrote. They may be secret
    #[arg(long)]
    show_values: bool,
}

pub async fn run(hub: &HubArgs, args: Args) -> Result<History> {
    let (named, account) = args.subject.read()?;
    let engine = &hub.deployed().await?.engine;
    let accounts =
        accounts::resolve(engine, &Vec::from_iter(account.into_iter().chain(args.accounts))).await?;
    let (owner, since) = (named.as_ref().map(Named::id), args.since.unwrap_or(Timestamp::UNIX_EPOCH));
    let times = since..args.until.unwrap_or(Timestamp::MAX);
    ensure!(!times.is_empty(), "--until is not later than --since, so nothing lies between them");
    let under_ous = UnderOus::find(engine, &args.ous).await?;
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
            && times.contains(&entry.at)
            && under_ous.as_ref().is_none_or(|it| it.has(entry))
            && args.run.as_ref().is_none_or(|run| entry.run == *run)
            && (!args.reported || entry.in_report_mode)
            && (!args.destructive || entry.may_have_lost_something() || args.reported && loses)
    });
    let is_about_repairs = args.run.is_some() || args.reported || args.destructive;
    let mut pauses = if is_about_repairs { Vec::new() } else { engine.store.pause_history().await? };
    pauses.retain(|entry| {
        let (account, selector) = (entry.as_order().account(), entry.order.stated_selector());
        times.contains(&entry.at)
            && account.as_ref().is_none_or(|id| {
                passes(&in_accounts, id) && under_ous.as_ref().is_none_or(|it| it.has_now(id))
            })
            && owner.as_ref().zip(selector).is_none_or(|(owner, it)| {
                it.has_owner(owner) || it.stack_sets.iter().any(|set| set.label() == owner.label())
            })
    });
    if history.is_empty() {
        refuse_mistyped(engine, named, accounts).await?;
    }
    let history = History::named(engine, history).await;
    Ok(History { pauses, shows_values: args.show_values, ..history })
}

struct UnderOus {
    ous: BTreeSet<OuId>,
    names: Names,
}

impl UnderOus {
    async fn find(engine: &Engine, typed: &[String]) -> Result<Option<Self>> {
        if typed.is_empty() {
            return Ok(None);
        }
        let names = Names::from(engine.aws.account_listing().await?);
        let ous = typed.iter().map(|typed| find_ou(typed, &names.tree)).collect::<Result<_, _>>();
        Ok(Some(Self { ous: ous.map_err(|bad| in_terms_of_options(bad.into()))?, names }))
    }

    /// An entry of an earlier release does not say where its account was.
    fn has(&self, HistoryEntry { finding, .. }: &HistoryEntry) -> bool {
        finding.ous.iter().chain(&finding.key.target).any(|ou| self.ous.contains(ou))
            || finding.key.account().is_some_and(|id| self.has_now(id))
    }

    fn has_now(&self, id: &AccountId) -> bool {
        self.names.accounts.get(id).is_some_and(|it| it.ancestry.iter().any(|ou| self.ous.contains(ou)))
    }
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
