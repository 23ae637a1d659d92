//! Where the latest sweep, or else the first push, saw each account.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stackmend_core::round::missed_events::Parents;

use super::{Packed, Record, Store, Stored};
use crate::{Error, UnreadableItem, table::Key};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Placements {
    /// With when the sweep began.
    pub seen: Option<(Timestamp, Packed<Parents>)>,
}

impl Record for Placements {
    fn stand_in(_: &UnreadableItem, _: Timestamp) -> Option<Self> {
        Some(Self::default())
    }
}

impl Store {
    pub async fn placements(&self) -> Result<Stored<Placements>, Error> {
        self.load(Key::new("sweep", "placements")).await
    }

    /// If another has saved them since they were loaded, its own stay.
    pub async fn save_placements(
        &self,
        mut placements: Stored<Placements>,
        began: Timestamp,
        parents: &Parents,
    ) -> Result<(), Error> {
        placements.seen = Some((began, Packed::of(parents)));
        match self.save(&mut placements).await {
            Err(by_another) if by_another.is_conflict() => Ok(()),
            other => other,
        }
    }
}
