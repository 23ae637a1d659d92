//! `stackmend pause` and `stackmend resume`.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Result, bail};
use serde::Serialize;
use serde_json::Value;
use stackmend_core::{
    finding::account_label,
    model::{AccountId, AccountState},
    text::{clip, list},
};
use stackmend_engine::{
    Engine, Error,
    observe::Context,
    store::{PauseOrder, Stored},
};

use crate::{
    accounts::{self, AccountArg},
    filters::as_option,
    hub::HubArgs,
    view::output::{Output, Page, note},
};

/// How long a pause waits for Organizations to say whether its accounts exist.
const PATIENCE: Duration = Duration::from_secs(5);
/// An account id with a slip in it still has this many.
const DIGITS_OF_A_MISTYPED_ID: usize = 10;

#[derive(clap::Args)]
pub struct PauseArgs {
    /// Pause only this account, by id or name. Can be repeated
    #[arg(long = "account", value_name = "ACCOUNT")]
    accounts: Vec<AccountArg>,
    /// Also stop stackmend's operations that are running
    #[arg(long)]
    stop: bool,
    /// Shown by `stackmend status`
    #[arg(long)]
    reason: Option<String>,
}

#[derive(clap::Args)]
pub struct ResumeArgs {
    /// Lift only this account's pause. Can be repeated
    #[arg(long = "account", value_name = "ACCOUNT")]
    accounts: Vec<AccountArg>,
    /// Lift every pause, those of single accounts too
    #[arg(long, conflicts_with = "accounts")]
    all: bool,
}

#[derive(Serialize)]
pub struct Pause {
    /// None is everything.
    account: Option<AccountId>,
    account_name: Option<String>,
    stop: bool,
    reason: Option<String>,
    by: Option<String>,
    /// The sort key of an item that was put by hand, and is neither `all` nor an account id.
    #[serde(skip_serializing_if = "Option::is_none")]
    item: Option<String>,
}

/// The pauses that hold now.
#[derive(Serialize)]
pub struct Pauses {
    pub pauses: Vec<Pause>,
}

#[derive(Serialize)]
pub struct Resumed {
    lifted: Vec<Pause>,
    /// Those that stay.
    pauses: Vec<Pause>,
}

impl Pause {
    async fn of(engine: &Engine, order: &Stored<PauseOrder>) -> Self {
        let text =
            |value: &Option<Value>| value.as_ref().map(|v| v.as_str().map_or(v.to_string(), String::from));
        let account = order.account();
        // From the table, since a pause must not wait for Organizations.
        let account_name = match &account {
            Some(id) => engine.store.account_record(id).await.ok().and_then(|record| record.value.name),
            None => None,
        };
        let item = has_odd_key(order).then(|| order.key.sk.clone());
        Self {
            account,
            account_name,
            stop: order.stops(),
            reason: text(&order.reason),
            by: text(&order.by),
            item,
        }
    }

    fn account_label(&self) -> Option<String> {
        self.account.as_ref().map(|id| account_label(id, self.account_name.as_deref()))
    }

    /// `state` is what follows the subject, such as `is paused`.
    fn sentence(&self, state: &str) -> String {
        let by = self.by.as_ref().map_or(String::new(), |by| format!(" by {by}"));
        let item = self.item.as_ref().map(|item| format!(" through the table's item {:?}", clip(item, 100)));
        let stop = if self.stop { ", and running operations are stopped" } else { "" };
        let reason = self.reason.as_ref().map_or(".".into(), |reason| format!(": {reason}"));
        let what = self.account_label().map_or("Everything".into(), |account| format!("Account {account}"));
        format!("{what} {state}{by}{}{stop}{reason}", item.unwrap_or_default())
    }
}

fn has_odd_key(order: &Stored<PauseOrder>) -> bool {
    order.account().is_none() && order.key != PauseOrder::key(None)
}

impl Pauses {
    pub async fn read(engine: &Engine) -> Result<Self> {
        let mut pauses = Vec::new();
        for order in engine.store.pause_orders().await? {
            pauses.push(Pause::of(engine, &order).await);
        }
        Ok(Self { pauses })
    }
}

pub async fn pause(hub: &HubArgs, PauseArgs { accounts, stop, reason }: PauseArgs) -> Result<Pauses> {
    let hub = hub.deployed().await?;
    let accounts = accounts::resolve(&hub.engine, &accounts).await?;
    if !accounts.is_empty() {
        refuse_unknown(&hub.engine, &accounts).await?;
    }
    let everything = accounts.is_empty().then_some(None);
    for account in accounts.iter().map(Some).chain(everything) {
        // A second pause must not take back the first one's stop.
        let renew = |order: &mut PauseOrder| {
            order.stop = Some((stop || order.stops()).into());
            order.reason = reason.clone().map(Value::from).or(order.reason.take());
            order.by = Some(hub.caller.clone().into());
        };
        hub.engine.store.update(PauseOrder::key(account), renew).await?;
    }
    Pauses::read(&hub.engine).await
}

/// Those of `accounts` that Organizations says are not its members. The error is for a warning.
async fn outsiders(engine: &Engine, accounts: &[&AccountId]) -> Result<BTreeSet<AccountId>, String> {
    let read = futures::future::try_join_all(accounts.iter().map(|id| engine.aws.account(id)));
    let read = tokio::time::timeout(PATIENCE, read).await;
    let read =
        read.map_err(|_| "Organizations did not answer in time")?.map_err(|error| error.to_string())?;
    Ok(read.into_iter().filter(|account| account.state == AccountState::Left).map(|it| it.id).collect())
}

/// A pause of a mistyped account protects nothing. But no failure of this check may keep a pause from holding.
async fn refuse_unknown(engine: &Engine, accounts: &[AccountId]) -> Result<()> {
    let paused = engine.store.pause().await.map(|pause| pause.accounts).unwrap_or_default();
    let new: Vec<_> = accounts.iter().filter(|id| !paused.contains(id)).collect();
    let why = match outsiders(engine, &new).await {
        Ok(outsiders) if outsiders.is_empty() => return Ok(()),
        Ok(outsiders) => {
            match async { Context::load(engine).await?.require_known(engine, outsiders).await }.await {
                Ok(()) => return Ok(()),
                Err(Error::Input(bad)) => bail!("nothing was paused. {}", as_option(&bad)),
                Err(error) => error.to_string(),
            }
        }
        Err(why) => why,
    };
    Page::aside(|page| {
        page.warning(format!(
            "warning: pausing {} without knowing that it exists, so check the id yourself. {why}.",
            list(new)
        ))
    });
    Ok(())
}

/// Lifting a pause twice is harmless. A mistyped account would leave the real one paused.
async fn refuse_mistyped(engine: &Engine, accounts: &[AccountId], paused: &[AccountId]) -> Result<()> {
    let idle: Vec<_> = accounts.iter().filter(|id| !paused.contains(id)).collect();
    if let Some(id) = outsiders(engine, &idle).await.ok().and_then(|outsiders| outsiders.into_iter().next()) {
        let advice = match paused {
            [] => "No account has a pause of its own".into(),
            _ => format!("The paused accounts are {}", list(paused)),
        };
        bail!("nothing was resumed. --account: {id} is not paused, and is not in the organization. {advice}");
    }
    if !idle.is_empty() {
        note(format!("note: there was no pause to lift for {}.", list(idle)));
    }
    Ok(())
}

/// An item with an odd key pauses everything, but whoever put it may have meant one account. The end of a
/// general pause must not lift that.
async fn is_meant_for_everything(engine: &Engine, order: &Stored<PauseOrder>) -> bool {
    let key = order.key.sk.trim().to_lowercase();
    if key == PauseOrder::key(None).sk {
        return true;
    }
    if key.matches(|c: char| c.is_ascii_digit()).count() >= DIGITS_OF_A_MISTYPED_ID {
        return false;
    }
    let members = tokio::time::timeout(PATIENCE, engine.aws.members()).await;
    matches!(members, Ok(Ok(members)) if members.iter().all(|it| !key.contains(&it.name.to_lowercase())))
}

pub async fn resume(hub: &HubArgs, ResumeArgs { accounts, all }: ResumeArgs) -> Result<Resumed> {
    let engine = &hub.deployed().await?.engine;
    let accounts = accounts::resolve(engine, &accounts).await?;
    let orders = engine.store.pause_orders().await?;
    let paused: Vec<_> = orders.iter().filter_map(|order| order.account()).collect();
    refuse_mistyped(engine, &accounts, &paused).await?;
    let (mut lifted, mut deletions) = (Vec::new(), Vec::new());
    for order in &orders {
        let is_named = match order.account() {
            _ if all => true,
            Some(id) => accounts.contains(&id),
            None => accounts.is_empty() && is_meant_for_everything(engine, order).await,
        };
        if is_named {
            lifted.push(Pause::of(engine, order).await);
            deletions.push(order.deletion());
        }
    }
    engine.store.write_all(deletions).await?;
    Ok(Resumed { lifted, pauses: Pauses::read(engine).await?.pauses })
}

impl Output for Pauses {
    fn write(&self, page: &mut Page) {
        if self.pauses.is_empty() {
            page.line("Nothing is paused.");
        }
        self.pauses.iter().for_each(|pause| page.warning(pause.sentence("is paused")));
    }
}

impl Output for Resumed {
    fn write(&self, page: &mut Page) {
        for pause in &self.lifted {
            page.line(pause.account_label().map_or("Lifted the general pause.".into(), |account| {
                format!("Lifted the pause of account {account}.")
            }));
        }
        if self.pauses.is_empty() {
            page.line("Nothing is paused.");
        }
        for pause in &self.pauses {
            page.warning(pause.sentence("stays paused"));
            page.line(match (&pause.account, &pause.item) {
                (Some(id), _) => format!("  To lift that: stackmend resume --account {id}"),
                (None, None) => "  To lift that: stackmend resume".into(),
                (None, Some(_)) => "  That item may be meant for one account. Pause that account with `stackmend \
                                    pause --account` and delete the item, or lift every pause with `stackmend resume --all`."
                    .into(),
            });
        }
    }
}
