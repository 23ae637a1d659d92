//! A reorganisation that is still being gathered is judged whole by its own run, and by no other in part.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::losing_account;
use crate::{
    finding::{Finding, FindingKey, Hold},
    model::AccountId,
};

const RECORDED_WITHIN: SignedDuration = SignedDuration::from_secs(30);

/// The moves that another run has in hand.
#[derive(Debug, Default)]
pub struct PendingMoves {
    /// A run is waiting to judge these accounts.
    pub accounts: BTreeSet<AccountId>,
    /// A run is judging some now, and may not have recorded what it found.
    pub being_judged: bool,
}

impl PendingMoves {
    /// Returns the findings that are left to the other run.
    pub fn defer(&self, findings: &mut [Finding], now: Timestamp) -> Vec<FindingKey> {
        let mut left = Vec::new();
        for finding in findings {
            match losing_account(finding) {
                Some(account) if self.accounts.contains(account) => {
                    left.push(finding.key.clone());
                    finding.hold(Hold::Queued);
                }
                Some(_) if self.being_judged => finding.hold(Hold::Grace(now + RECORDED_WITHIN)),
                Some(_) | None => {}
            }
        }
        left
    }
}
