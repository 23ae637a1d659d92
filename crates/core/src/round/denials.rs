//! Only a request shows whether a permission has been granted, so each run tries a denied repair once.

use std::collections::BTreeSet;

use crate::finding::{Finding, HoldCode, Settled};

/// `settled` is what the run has tried so far.
pub(super) fn retry_denied(findings: &mut [Finding], settled: &[Settled]) {
    let denied = settled.iter().filter(|it| it.outcome.denied_permission().is_some());
    let denied: BTreeSet<_> = denied.map(|it| &it.finding.key).collect();
    for finding in findings {
        if finding.waits_only_for_a_permission() && !denied.contains(&finding.key) {
            finding.lift(HoldCode::NotTried);
        }
    }
}
