//! The pause switch. An item's presence is the order, so that `aws dynamodb put-item` is enough.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stackmend_core::{
    finding::Pause,
    model::{AccountId, Digest},
    policy::{Places, Selector},
};

use super::{ConflictRetries, Record, Store, Stored};
use crate::{Error, UnreadableItem, table::Key};

const PARTITION: &str = "pause";
const HISTORY: &str = "pause-history";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PauseOrder {
    /// Also stop our operations in flight. Any value but `false` counts, however it was typed.
    pub stop: Option<Value>,
    pub reason: Option<Value>,
    pub by: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Value>,
    /// Where it is for more than one account, and less than everything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<Value>,
    /// The options of `stackmend pause` that made the selector.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub options: Option<Value>,
}

/// Every field takes any value, so every item of the partition can be read.
impl Record for PauseOrder {
    const IS_PUT_BY_HAND: bool = true;
}

impl PauseOrder {
    /// None is everything.
    pub fn key(account: Option<&AccountId>) -> Key {
        Key::new(PARTITION, account.map_or("all", AccountId::as_str))
    }

    pub fn key_of(selector: &Selector) -> Key {
        Key::new(PARTITION, format!("selector#{}", Digest::of(selector)))
    }

    pub fn stops(&self) -> bool {
        self.stop.as_ref().is_some_and(|stop| *stop != false && *stop != "false")
    }

    /// One whose time cannot be read has no end.
    pub fn ends(&self) -> Option<Timestamp> {
        self.until.as_ref()?.as_str()?.parse().ok()
    }

    pub fn has_ended(&self, now: Timestamp) -> bool {
        self.ends().is_some_and(|end| end <= now)
    }

    pub fn stated_selector(&self) -> Option<Selector> {
        serde_json::from_value(self.selector.clone()?).ok()
    }
}

impl Stored<PauseOrder> {
    pub fn account(&self) -> Option<AccountId> {
        AccountId::from_typed(&self.key.sk).ok()
    }

    /// Whoever mistypes the key in an emergency still wanted a pause, and gets one of everything.
    fn selects(&self) -> Selector {
        let places = Places { accounts: self.account().into_iter().collect(), ..Places::default() };
        self.stated_selector().unwrap_or(Selector { places, ..Selector::default() })
    }
}

/// The beginning, a change or the end of a pause.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PauseEntry {
    /// For an item that was put or deleted by hand, when a run first saw that.
    pub at: Timestamp,
    pub event: PauseEvent,
    /// The sort key of its item.
    pub item: String,
    pub order: PauseOrder,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum PauseEvent {
    Paused,
    Resumed,
    Expired,
}

impl Record for PauseEntry {}

impl PauseEntry {
    pub fn as_order(&self) -> Stored<PauseOrder> {
        Stored::new(Key::new(PARTITION, &self.item), self.order.clone())
    }
}

/// The pauses that the history has the beginning of, and not the end.
#[derive(Default, Serialize, Deserialize)]
struct RecordedPauses {
    orders: BTreeMap<String, PauseOrder>,
}

impl Record for RecordedPauses {
    fn stand_in(_: &UnreadableItem, _: Timestamp) -> Option<Self> {
        Some(Self::default())
    }
}

impl Store {
    pub async fn pause_orders(&self) -> Result<Vec<Stored<PauseOrder>>, Error> {
        let mut orders = self.list::<PauseOrder>(PARTITION).await?;
        orders.retain(|order| !order.has_ended(self.host.now()));
        Ok(orders)
    }

    pub async fn pause(&self) -> Result<Pause, Error> {
        Ok(Pause(self.pause_orders().await?.iter().map(Stored::selects).collect()))
    }

    /// The part of the pause that also stops operations in flight.
    pub async fn stop_orders(&self) -> Result<Pause, Error> {
        Ok(Pause(
            self.pause_orders().await?.iter().filter(|order| order.stops()).map(Stored::selects).collect(),
        ))
    }

    /// Enters in the history what has changed since the last call. `caller` has just made those changes.
    pub async fn record_pauses(&self, caller: Option<&str>) -> Result<(), Error> {
        let mut tries = ConflictRetries::default();
        loop {
            let mut recorded = self.load::<RecordedPauses>(Key::new("notices", "pauses")).await?;
            let (now, orders) = (self.host.now(), self.pause_orders().await?);
            let orders = BTreeMap::from_iter(orders.into_iter().map(|it| (it.key.sk, it.value)));
            let entry = |at, event, item: &String, order| PauseEntry { at, event, item: item.clone(), order };
            let begun = orders.iter().filter(|(item, order)| recorded.orders.get(*item) != Some(order));
            let begun = begun.map(|(item, order)| entry(now, PauseEvent::Paused, item, order.clone()));
            let ended = recorded.orders.iter().filter(|(item, _)| !orders.contains_key(*item));
            let ended = ended.map(|(item, order)| match order.ends().filter(|end| *end <= now) {
                Some(end) => entry(end, PauseEvent::Expired, item, order.clone()),
                None => {
                    let order = PauseOrder { by: caller.map(Value::from), reason: None, ..order.clone() };
                    entry(now, PauseEvent::Resumed, item, order)
                }
            });
            let entries = Vec::from_iter(begun.chain(ended).take(crate::table::MOST_WRITES - 1));
            if entries.is_empty() {
                return Ok(());
            }
            let mut writes = Vec::new();
            for entry in entries {
                match entry.event {
                    PauseEvent::Paused => recorded.orders.insert(entry.item.clone(), entry.order.clone()),
                    PauseEvent::Resumed | PauseEvent::Expired => recorded.orders.remove(&entry.item),
                };
                let key = Key::new(
                    HISTORY,
                    format!("{:.3}#{}#{}", entry.at, recorded.revision, Digest::of(&entry.item)),
                );
                writes.push(self.put(&Stored::new(key, entry)));
            }
            tries.succeeded(self, self.save_with(&mut recorded, writes).await).await?;
        }
    }

    /// Oldest first.
    pub async fn pause_history(&self) -> Result<Vec<PauseEntry>, Error> {
        Ok(self.list(HISTORY).await?.into_iter().map(|stored| stored.value).collect())
    }
}
