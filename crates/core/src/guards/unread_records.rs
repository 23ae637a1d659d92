//! A stored guard that cannot be read holds the actions that it guards, and only those.

use std::collections::BTreeMap;

use super::losing_account;
use crate::{
    finding::{Finding, Hold},
    model::{Owner, ReadError},
};

#[derive(Debug, Default)]
pub struct UnreadGuards {
    /// The last day's removals.
    pub cap: Option<ReadError>,
    pub leases: BTreeMap<Owner, ReadError>,
}

impl UnreadGuards {
    pub fn hold(&self, findings: &mut [Finding]) {
        for finding in findings.iter_mut().filter(|finding| finding.action.is_some()) {
            let cap = self.cap.as_ref().filter(|_| losing_account(finding).is_some());
            if let Some(read_error) = self.leases.get(&finding.key.owner).or(cap) {
                finding.hold(Hold::Unread(read_error.clone()));
            }
        }
    }
}
