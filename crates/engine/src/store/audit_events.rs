//! What events said about an account or a set.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use stackmend_core::model::{AUDIT_EVENTS_KEPT_FOR, AuditEvent, Subject, merge_audit_events};

use super::{Record, Store};
use crate::{Error, UnreadableItem, table::Key};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct AuditEvents {
    #[serde(rename = "clues")]
    audit_events: Vec<AuditEvent>,
}

impl Record for AuditEvents {
    const KEPT_FOR: Option<SignedDuration> = Some(AUDIT_EVENTS_KEPT_FOR);

    fn stand_in(_: &UnreadableItem, _: Timestamp) -> Option<Self> {
        Some(Self::default())
    }
}

fn key(subject: &Subject) -> Key {
    match subject {
        Subject::Account(account) => Key::new("clues", format!("account#{account}")),
        Subject::Set(name) => Key::new("clues", format!("set#{name}")),
    }
}

impl Store {
    pub async fn audit_events(&self, subject: &Subject) -> Result<Vec<AuditEvent>, Error> {
        let stored = self.load::<AuditEvents>(key(subject)).await?;
        Ok(merge_audit_events(stored.value.audit_events, &[], self.host.now()))
    }

    pub async fn add_audit_events(&self, subject: &Subject, new: &[AuditEvent]) -> Result<(), Error> {
        let now = self.host.now();
        self.update(key(subject), |stored: &mut AuditEvents| {
            stored.audit_events = merge_audit_events(stored.audit_events.clone(), new, now)
        })
        .await
    }
}
