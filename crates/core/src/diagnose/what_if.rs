//! Findings as they would stand under another mode or policy.

use crate::{
    facts::SetView,
    finding::{Finding, Hold, HoldCode, Pause},
    model::Account,
};

impl SetView {
    /// For the history of a set in `report` mode. Nothing that is diagnosed with it may be carried out.
    pub fn in_auto_mode(&self) -> Self {
        let mut view = self.clone();
        (view.counts_as_auto, view.pause) = (true, Pause::default());
        view
    }

    /// Gives an open finding, which could not be checked again, the holds that this view's policy puts on it.
    pub fn apply_policy_to(&self, finding: &mut Finding, account: &Account) {
        let of_plain_stack =
            finding.key.place.as_ref().and_then(|place| self.of_plain_stack_in(account, &place.region));
        let view = of_plain_stack.as_ref().unwrap_or(self);
        let is_of_policy = |hold: &Hold| {
            use HoldCode::*;
            [Ignored, ReportMode, ApproveMode, NeedsApproval, Paused, Calendar].contains(&hold.code())
        };
        finding.holds.retain(|hold| !is_of_policy(hold));
        if view.data_at_stake(&finding.impact).is_empty() {
            finding.holds.retain(|hold| hold.code() != HoldCode::DataLoss);
        }
        view.apply_selectors(finding, &account.ancestry);
        view.hold_for_mode(finding, view.rules.mode_under(&account.ancestry));
        let reached = finding.key.place.clone().map(|place| (place, &account.ancestry[..]));
        view.hold_for_calendar(finding, reached.as_slice());
    }
}

impl Finding {
    /// Whether `auto` would take it up now, to repair it or to ask a person.
    pub fn waits_for_auto_mode(&self) -> bool {
        use HoldCode::*;
        self.action.is_some()
            && self.is_held_by(ReportMode)
            && ![Ignored, ControlTower, NoTargets, Grace, Busy].into_iter().any(|code| self.is_held_by(code))
    }
}
