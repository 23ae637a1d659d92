//! `stackmend pause` and `stackmend resume`.

mod selector;
mod view;

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Context as _, Result, bail};
use jiff::Timestamp;
use serde_json::{Value, json};
use stackmend_core::{
    model::{AccountId, AccountState},
    text::list,
};
use stackmend_engine::{
    Engine, Error,
    observe::Context,
    store::{PauseOrder, Stored},
};

pub use self::view::{Pause, Pauses};
use self::{selector::SelectorArgs, view::Resumed};
use crate::{
    accounts,
    filters::as_option,
    hub::{Hub, HubArgs},
    times,
    view::output::{Page, note},
};

/// How long a pause waits for Organizations to say whether its accounts exist.
const PATIENCE: Duration = Duration::from_secs(5);
/// An account id with a slip in it still has this many.
const DIGITS_OF_A_MISTYPED_ID: usize = 10;

#[derive(clap::Args)]
pub struct PauseArgs {
    #[command(flatten)]
    selector: SelectorArgs,
    /// End the pause by itself: after a time such as 4h, after a date in UTC, or at a time such as 2027-01-05T09:00:00Z
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| times::future_end(text, Timestamp::now()))]
    until: Option<Timestamp>,
    /// Also stop stackmend's operations that are running
    #[arg(long)]
    stop: bool,
    /// Shown by `stackmend status`
    #[arg(long)]
    reason: Option<String>,
}

#[derive(clap::Args)]
pub struct ResumeArgs {
    #[command(flatten)]
    selector: SelectorArgs,
    /// Lift every pause
    #[arg(long, conflicts_with = "SelectorArgs")]
    all: bool,
}

pub async fn pause(hub: &HubArgs, PauseArgs { selector, until, stop, reason }: PauseArgs) -> Result<Pauses> {
    let hub = hub.deployed().await?;
    let engine = &hub.engine;
    let accounts = accounts::resolve(engine, &selector.accounts).await?;
    if !accounts.is_empty() {
        refuse_unknown(engine, &accounts).await?;
    }
    let narrow = selector.resolve(engine, &accounts).await.context("nothing was paused")?;
    let keys = match &narrow {
        Some(narrow) => vec![PauseOrder::key_of(narrow)],
        None => accounts
            .iter()
            .map(Some)
            .chain(accounts.is_empty().then_some(None))
            .map(PauseOrder::key)
            .collect(),
    };
    for key in keys {
        // A second pause must not take back the first one's stop, nor end it sooner.
        let renew = |order: &mut PauseOrder| {
            if order.has_ended(engine.now()) {
                *order = PauseOrder::default();
            }
            let earlier_end = if *order == PauseOrder::default() { until } else { order.ends() };
            order.until = until.zip(earlier_end).map(|(new, earlier)| json!(new.max(earlier)));
            order.stop = Some((stop || order.stops()).into());
            order.reason = reason.clone().map(Value::from).or(order.reason.take());
            order.by = Some(hub.caller.clone().into());
            order.selector = narrow.as_ref().map(|it| json!(it));
            order.options = narrow.as_ref().map(|_| selector.as_typed(&accounts).into());
        };
        engine.store.update(key, renew).await?;
    }
    record(&hub).await;
    Pauses::read(engine).await
}

/// The pause holds whatever becomes of this, and the next sweep makes up for it.
async fn record(hub: &Hub) {
    if let Err(error) = hub.engine.store.record_pauses(Some(&hub.caller)).await {
        note(format!("note: the history will have this only after the next sweep: {error}."));
    }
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
    let paused =
        Vec::from_iter(engine.store.pause_orders().await.iter().flatten().filter_map(Stored::account));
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

pub async fn resume(hub: &HubArgs, ResumeArgs { selector, all }: ResumeArgs) -> Result<Resumed> {
    let hub = hub.deployed().await?;
    let engine = &hub.engine;
    let accounts = accounts::resolve(engine, &selector.accounts).await?;
    let orders = engine.store.pause_orders().await?;
    // The set or the OU may have been deleted or renamed since the pause.
    let typed = Value::from(selector.as_typed(&accounts));
    let narrow = match orders.iter().find(|order| order.options.as_ref() == Some(&typed)) {
        Some(order) => Some(order.key.clone()),
        None => selector
            .resolve(engine, &accounts)
            .await
            .context("nothing was resumed")?
            .as_ref()
            .map(PauseOrder::key_of),
    };
    if narrow.is_none() {
        refuse_mistyped(engine, &accounts, &Vec::from_iter(orders.iter().filter_map(Stored::account)))
            .await?;
    }
    let (mut lifted, mut deletions) = (Vec::new(), Vec::new());
    for order in &orders {
        let is_named = match (&narrow, order.account()) {
            _ if all => true,
            (Some(key), _) => order.key == *key,
            (None, Some(id)) => accounts.contains(&id),
            (None, None) => {
                accounts.is_empty()
                    && order.selector.is_none()
                    && is_meant_for_everything(engine, order).await
            }
        };
        if is_named {
            lifted.push(Pause::named(engine, order).await);
            deletions.push(order.deletion());
        }
    }
    if narrow.is_some() && lifted.is_empty() {
        note("note: no pause was made with exactly those filters.");
    }
    // One that was put by hand may not be in the history yet.
    record(&hub).await;
    engine.store.write_all(deletions).await?;
    record(&hub).await;
    Ok(Resumed { lifted, pauses: Pauses::read(engine).await?.pauses })
}
