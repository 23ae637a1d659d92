//! The stacks in which an event has reported a deletion that no look has settled yet. Each sweep looks at them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stackmend_core::model::{AUDIT_EVENTS_KEPT_FOR, StackId};

use super::{Record, Store};
use crate::{Error, UnreadableItem, table::Key};

/// This keeps the item under DynamoDB's limit. The rest wait for the drift sweep.
const MOST: usize = 1_000;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct SuspectStacks {
    since: BTreeMap<StackId, Timestamp>,
}

impl Record for SuspectStacks {
    fn stand_in(_: &UnreadableItem, _: Timestamp) -> Option<Self> {
        Some(Self::default())
    }
}

fn key() -> Key {
    Key::new("sweep", "suspect-stacks")
}

impl Store {
    pub async fn suspect_stacks(&self) -> Result<BTreeSet<StackId>, Error> {
        Ok(self.load::<SuspectStacks>(key()).await?.value.since.into_keys().collect())
    }

    pub async fn update_suspect_stacks(
        &self,
        new: &BTreeSet<StackId>,
        settled: &BTreeSet<StackId>,
    ) -> Result<(), Error> {
        let now = self.host.now();
        self.update(key(), |SuspectStacks { since }: &mut SuspectStacks| {
            since.retain(|stack, at| {
                !settled.contains(stack) && now.duration_since(*at) < AUDIT_EVENTS_KEPT_FOR
            });
            for stack in new.difference(settled).take(MOST.saturating_sub(since.len())) {
                since.entry(stack.clone()).or_insert(now);
            }
        })
        .await
    }
}
