//! Pauses in words.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use stackmend_core::{finding::account_label, model::AccountId, text::clip};
use stackmend_engine::{
    Engine,
    store::{PauseOrder, Stored},
};

use crate::view::output::{Output, Page};

#[derive(Serialize)]
pub struct Pause {
    /// With no `filters` either, None is everything.
    account: Option<AccountId>,
    account_name: Option<String>,
    /// The options that it was made with, unless that was only `--account`.
    #[serde(skip_serializing_if = "Option::is_none")]
    filters: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    until: Option<Timestamp>,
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
    pub(super) lifted: Vec<Pause>,
    /// Those that stay.
    pub(super) pauses: Vec<Pause>,
}

impl Pause {
    pub fn of(order: &Stored<PauseOrder>) -> Self {
        let text =
            |value: &Option<Value>| value.as_ref().map(|v| v.as_str().map_or(v.to_string(), String::from));
        let (account, filters) = (order.account(), order.stated_selector().and(text(&order.options)));
        let has_odd_key = account.is_none() && filters.is_none() && order.key != PauseOrder::key(None);
        Self {
            account,
            account_name: None,
            filters,
            until: order.ends(),
            stop: order.stops(),
            reason: text(&order.reason),
            by: text(&order.by),
            item: has_odd_key.then(|| order.key.sk.clone()),
        }
    }

    /// From the table, since a pause must not wait for Organizations.
    pub(super) async fn named(engine: &Engine, order: &Stored<PauseOrder>) -> Self {
        let account_name = match order.account() {
            Some(id) => engine.store.account_record(&id).await.ok().and_then(|record| record.value.name),
            None => None,
        };
        Self { account_name, ..Self::of(order) }
    }

    pub fn without_terms(self) -> Self {
        Self { until: None, stop: false, ..self }
    }

    fn account_label(&self) -> Option<String> {
        self.account.as_ref().map(|id| account_label(id, self.account_name.as_deref()))
    }

    pub fn subject(&self) -> String {
        let selected = self.filters.as_ref().map(|filters| format!("All that matches {filters}"));
        self.account_label()
            .map(|account| format!("Account {account}"))
            .or(selected)
            .unwrap_or("Everything".into())
    }

    /// `state` is what follows the subject, such as `is paused`.
    pub fn sentence(&self, state: &str) -> String {
        let by = self.by.as_ref().map_or(String::new(), |by| format!(" by {by}"));
        let item = self.item.as_ref().map(|item| format!(" through the table's item {:?}", clip(item, 100)));
        let until = self.until.map_or(String::new(), |until| format!(" until {until:.0}"));
        let stop = if self.stop { ", and running operations are stopped" } else { "" };
        let reason = self.reason.as_ref().map_or(".".into(), |reason| format!(": {reason}"));
        format!("{} {state}{by}{}{until}{stop}{reason}", self.subject(), item.unwrap_or_default())
    }
}

impl Pauses {
    pub async fn read(engine: &Engine) -> Result<Self> {
        let mut pauses = Vec::new();
        for order in engine.store.pause_orders().await? {
            pauses.push(Pause::named(engine, &order).await);
        }
        Ok(Self { pauses })
    }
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
            let what =
                pause.account_label().map(|account| format!("account {account}")).or(pause.filters.clone());
            page.line(
                what.map_or("Lifted the general pause.".into(), |what| {
                    format!("Lifted the pause of {what}.")
                }),
            );
        }
        if self.pauses.is_empty() {
            page.line("Nothing is paused.");
        }
        for pause in &self.pauses {
            page.warning(pause.sentence("stays paused"));
            page.line(match (&pause.account, &pause.filters, &pause.item) {
                (Some(id), ..) => format!("  To lift that: stackmend resume --account {id}"),
                (_, Some(filters), _) => format!("  To lift that: stackmend resume {filters}"),
                (.., None) => "  To lift that: stackmend resume".into(),
                (.., Some(_)) => "  That item may be meant for one account. Pause that account with `stackmend \
                                  pause --account` and delete the item, or lift every pause with `stackmend resume --all`."
                    .into(),
            });
        }
    }
}
