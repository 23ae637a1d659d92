//! What the policy, a pause or a running operation says about any repair here.

use crate::{
    facts::SetView,
    finding::{Finding, Hold},
    model::{Depth, Mode},
};

impl SetView {
    /// The holds that apply to any action on this set.
    pub(crate) fn hold_for_mode(&self, finding: &mut Finding, mode: Mode) {
        let allowance = finding.repair().and_then(|repair| repair.allowance());
        let holds = [
            self.id().belongs_to_control_tower().then_some(Hold::ControlTower),
            (mode == Mode::Report).then_some(Hold::ReportMode),
            (mode == Mode::Approve).then_some(Hold::ApproveMode),
            allowance.filter(|allowance| !self.rules.allow.contains(allowance)).map(Hold::NeedsApproval),
            (mode != Mode::Report && self.pause.covers(finding)).then_some(Hold::Paused),
            self.busy.then(|| match self.is_stuck() && finding.depth > Depth::Instances {
                true => Hold::behind_stuck_operation(),
                false => Hold::Busy,
            }),
        ];
        holds.into_iter().flatten().for_each(|hold| finding.hold(hold));
    }

    pub(crate) fn effective_mode(&self, mode: Mode) -> Mode {
        if self.counts_as_auto { Mode::Auto } else { mode }
    }
}
