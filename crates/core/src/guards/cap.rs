//! No more accounts lose something unasked in a day than the policy allows.

use std::collections::BTreeSet;

use crate::{
    finding::{Finding, Hold, HoldCode, Removals, Standing},
    model::{AccountId, Kind, ReadError},
};

/// How much of the cap is used.
#[derive(Debug, Clone, Copy, serde::Serialize)]
pub struct Cap {
    pub limit: u32,
    /// Those that have lost something unasked within a day, and those that are waiting to.
    pub accounts: usize,
}

impl Cap {
    /// Past the cap every pending removal is held, so that it is not spent on an arbitrary few.
    pub(crate) fn apply(
        limit: u32,
        findings: &mut [Finding],
        elsewhere: &[&Finding],
        recent: &Removals,
    ) -> Self {
        let pending = findings
            .iter()
            .chain(elsewhere.iter().copied())
            .filter(|it| goes_unasked(it))
            .filter_map(losing_account);
        let accounts = BTreeSet::from_iter(pending.chain(recent.accounts.keys())).len();
        if accounts > limit as usize {
            for finding in findings.iter_mut().filter(|it| goes_unasked(it) && losing_account(it).is_some()) {
                finding.hold(Hold::Cap { accounts, limit });
            }
        }
        // A shard that failed may have had the removals that exceed it.
        let failed_shard =
            findings.iter().filter_map(|it| it.read_error.as_ref()).find(|it| it.call == ReadError::SHARD);
        if let Some(error) = failed_shard.cloned() {
            for finding in findings.iter_mut().filter(|it| goes_unasked(it) && losing_account(it).is_some()) {
                finding.hold(Hold::Unread(error.clone()));
            }
        }
        Self { limit, accounts }
    }
}

/// The account in which something would be deleted or released without anyone's approval. An account
/// that is closed or has left is beyond stackmend's care already.
pub fn losing_account(finding: &Finding) -> Option<&AccountId> {
    let counts = finding.impact.deletes_or_releases() && finding.key.kind != Kind::AccountClosed;
    finding.key.account().filter(|_| counts && finding.approver.is_none())
}

/// Whether it would run sooner or later with nobody asked, if the cap let it.
fn goes_unasked(finding: &Finding) -> bool {
    finding.standing_without(&[HoldCode::Cap, HoldCode::Canary]) < Standing::WaitingForApproval
}
