//! A repair that waits for the calendar, and the approval that waits with it. That type is stored.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Finding, Hold, HoldCode};
use crate::model::{Digest, Kind};

pub const BETWEEN_SWEEPS: SignedDuration = SignedDuration::from_hours(1);
pub const APPROVAL_WAITS_FOR: SignedDuration = SignedDuration::from_hours(14 * 24);

/// It is part of the open finding, so it ends with that.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WaitingApproval {
    pub approver: String,
    pub reason: Option<String>,
    pub fingerprint: Digest,
    pub granted: BTreeSet<HoldCode>,
    pub lapses: Timestamp,
}

impl Finding {
    pub fn waits_only_for_the_calendar(&self) -> bool {
        self.action.is_some() && self.is_held_by(HoldCode::Calendar) && self.holds.iter().all(Hold::is_quiet)
    }

    pub fn may_start_at(&self, now: Timestamp) -> bool {
        self.starts_by.is_none_or(|last| now < last)
    }

    /// None unless the calendar holds it.
    pub fn next_opening(&self) -> Option<Timestamp> {
        self.holds.iter().find_map(|hold| {
            let Hold::Calendar { opens, .. } = hold else { return None };
            Some(opens.unwrap_or(Timestamp::MAX))
        })
    }

    /// Takes over the approval that waits with the same finding as it was stored.
    pub fn inherit_approval(&mut self, stored: &Self, now: Timestamp) {
        let Some(mut approval) = stored.waiting_approval.clone().filter(|it| now < it.lapses) else { return };
        // The fingerprint has the names of the edited properties, and not their values.
        if self.key.kind == Kind::ResourceModified && self.cause.is_some() && self.cause != stored.cause {
            return;
        }
        if self.fingerprint() == approval.fingerprint {
            approval.granted.iter().for_each(|code| self.lift(*code));
            (self.approver, self.approval_reason) =
                (Some(approval.approver.clone()), approval.reason.clone());
        } else if self.is_approvable() {
            // People are asked again.
            return;
        }
        // It serves for one opening.
        approval.lapses = approval.lapses.min(self.starts_by.unwrap_or(Timestamp::MAX));
        self.waiting_approval = Some(approval);
    }
}
