//! The pause switch. An item's presence is the order, so that `aws dynamodb put-item` is enough.

use serde::{Deserialize, Serialize};
use stackmend_core::{finding::Pause, model::AccountId};

use super::{Record, Store, Stored};
use crate::{Error, table::Key};

const PARTITION: &str = "pause";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PauseOrder {
    /// Also stop our operations in flight. Any value but `false` counts, however it was typed.
    pub stop: Option<serde_json::Value>,
    pub reason: Option<serde_json::Value>,
    pub by: Option<serde_json::Value>,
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

    pub fn stops(&self) -> bool {
        self.stop.as_ref().is_some_and(|stop| *stop != false && *stop != "false")
    }
}

impl Stored<PauseOrder> {
    /// None is everything: whoever mistypes the key in an emergency still wanted a pause.
    pub fn account(&self) -> Option<AccountId> {
        AccountId::from_typed(&self.key.sk).ok()
    }
}

fn sum<'a>(orders: impl Iterator<Item = &'a Stored<PauseOrder>>) -> Pause {
    let mut pause = Pause::default();
    for order in orders {
        match order.account() {
            Some(account) => drop(pause.accounts.insert(account)),
            None => pause.everything = true,
        }
    }
    pause
}

impl Store {
    pub async fn pause_orders(&self) -> Result<Vec<Stored<PauseOrder>>, Error> {
        self.list(PARTITION).await
    }

    pub async fn pause(&self) -> Result<Pause, Error> {
        Ok(sum(self.pause_orders().await?.iter()))
    }

    /// The part of the pause that also stops operations in flight.
    pub async fn stop_orders(&self) -> Result<Pause, Error> {
        Ok(sum(self.pause_orders().await?.iter().filter(|order| order.stops())))
    }
}
