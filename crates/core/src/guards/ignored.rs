//! What an `ignore` entry covers is neither repaired nor told.

use jiff::Timestamp;

use crate::{
    facts::SetView,
    finding::{Finding, Hold},
    model::OuId,
    policy::Policy,
};

/// `ancestry` is that of the finding's account, if it has one.
pub fn hold_if_ignored(finding: &mut Finding, policy: Option<&Policy>, ancestry: &[OuId], now: Timestamp) {
    let (key, place) = (&finding.key, finding.key.account().map(|account| (account, ancestry)));
    if let Some(entry) = policy.and_then(|policy| policy.ignoring(&key.owner, place, key.kind, now)) {
        finding.hold(Hold::Ignored(entry.reason.clone()));
    }
}

impl SetView {
    pub(crate) fn silence(&self, finding: &mut Finding, ancestry: &[OuId]) {
        hold_if_ignored(finding, self.policy.as_deref(), ancestry, self.now);
    }
}
