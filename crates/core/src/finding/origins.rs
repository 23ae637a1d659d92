//! The protection and the mode that an instance has had, which count for a loss even after a move or a push.
//! These types are stored.

use std::collections::BTreeSet;

use serde::{Deserialize, Deserializer, Serialize};

use super::records::is_default;
use crate::model::{Ancestry, Digest, Kind, Mode};

/// One place of the account under one policy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub ancestry: Ancestry,
    /// Whether the policy wanted the instance there, and with which overrides.
    pub intent: Digest,
    /// The first version that said so.
    pub policy_version: u64,
    pub is_protected: bool,
    pub mode: Mode,
}

impl Origin {
    pub fn guards_losses(&self) -> bool {
        self.is_protected || self.mode != Mode::Auto
    }
}

/// Only those that guard losses are kept, so it is empty for most instances.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origins {
    /// As the instance was last seen.
    #[serde(skip_serializing_if = "is_default")]
    pub last: Option<Origin>,
    /// Kept until the instance is as its present place and policy want it, and no loss is waiting.
    #[serde(skip_serializing_if = "is_default")]
    pub earlier: Vec<Origin>,
    /// The kinds of the findings whose repair would lose something.
    #[serde(skip_serializing_if = "is_default")]
    pub waiting_losses: BTreeSet<Kind>,
}

impl Origins {
    pub fn all(&self) -> impl Iterator<Item = &Origin> {
        self.earlier.iter().chain(&self.last)
    }

    pub fn is_or_was_protected(&self) -> bool {
        self.all().any(|origin| origin.is_protected)
    }

    pub fn strictest_earlier_mode(&self) -> Mode {
        self.earlier.iter().map(|origin| origin.mode).fold(Mode::Auto, Mode::min)
    }

    pub fn add_earlier(&mut self, origin: Origin) {
        match self.earlier.iter_mut().find(|known| known.ancestry == origin.ancestry) {
            Some(known) => {
                known.is_protected |= origin.is_protected;
                known.mode = known.mode.min(origin.mode);
            }
            None if origin.guards_losses() => self.earlier.push(origin),
            None => {}
        }
    }

    /// Format 1 first stored only a protected place that the account had left.
    pub(super) fn migrating<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Stored {
            ProtectedPlace(Ancestry),
            Whole(Origins),
        }
        Ok(match Option::<Stored>::deserialize(deserializer)? {
            Some(Stored::Whole(origins)) => origins,
            Some(Stored::ProtectedPlace(ancestry)) => {
                let intent = Digest::of(&());
                let place =
                    Origin { ancestry, intent, policy_version: 0, is_protected: true, mode: Mode::Auto };
                Self { earlier: vec![place], ..Self::default() }
            }
            None => Self::default(),
        })
    }
}
