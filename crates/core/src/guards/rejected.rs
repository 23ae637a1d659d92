//! A loss that someone has refused does not come about by another repair.

use crate::{
    facts::InstanceView,
    finding::{Finding, Hold},
};

impl InstanceView<'_> {
    /// An update deploys all that the stack has missed, so one finding's repair can bring another's loss.
    pub(crate) fn hold_for_rejected_losses(&self, finding: &mut Finding) {
        let lost = Vec::from_iter(finding.impact.lost().map(ToString::to_string));
        let mut rejections = self.record.attempts.values().flat_map(|attempts| attempts.rejections.values());
        if let Some(rejection) = rejections.find(|it| it.losses.iter().any(|loss| lost.contains(loss))) {
            finding.hold(Hold::Rejected(rejection.by.clone()));
        }
    }
}
