//! What events said about an account or a set.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use stackmend_core::clue::{self, Clue, Subject};

use super::{Record, Store};
use crate::{Error, table::Key};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Clues {
    clues: Vec<Clue>,
}

impl Record for Clues {
    const KEPT_FOR: Option<SignedDuration> = Some(clue::KEPT_FOR);
}

fn key(subject: &Subject) -> Key {
    match subject {
        Subject::Account(account) => Key::new("clues", format!("account#{account}")),
        Subject::Set(name) => Key::new("clues", format!("set#{name}")),
    }
}

impl Store {
    pub async fn clues(&self, subject: &Subject) -> Result<Vec<Clue>, Error> {
        let stored = self.load::<Clues>(key(subject)).await?;
        Ok(clue::merge(stored.value.clues, &[], self.ambient.now()))
    }

    pub async fn add_clues(&self, subject: &Subject, new: &[Clue]) -> Result<(), Error> {
        let now = self.ambient.now();
        self.update(key(subject), |stored: &mut Clues| {
            stored.clues = clue::merge(stored.clues.clone(), new, now)
        })
        .await
    }
}
