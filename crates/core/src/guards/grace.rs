//! An account that has just moved may be on its way somewhere else.

use jiff::SignedDuration;

use crate::{
    facts::InstanceView,
    finding::{Finding, Hold},
};

/// Where auto-deployment is on, AWS gets this long to start on a move, whatever the policy's grace.
const AUTO_DEPLOYMENT_HEAD_START: SignedDuration = SignedDuration::from_secs(30);

impl InstanceView<'_> {
    pub(crate) fn hold_for_grace(&self, finding: &mut Finding) {
        let (Some(policy), Some(arrival)) = (&self.view.policy, &self.account_record.arrival) else { return };
        let head_start =
            if self.view.set.auto_deployment { AUTO_DEPLOYMENT_HEAD_START } else { SignedDuration::ZERO };
        let until = arrival.at + policy.limits.grace.max(head_start);
        // The view may be older than the arrival that this very pass has noted.
        if finding.key.kind.follows_placement() && self.view.now.max(arrival.at) < until {
            finding.hold(Hold::Grace(until));
        }
    }
}
