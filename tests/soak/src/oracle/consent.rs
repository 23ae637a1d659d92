//! Whether an action ran although someone had rejected it.

use jiff::Timestamp;
use serde_json::Value;

use super::{Oracle, Rule, Write, order::UNDER_WAY, place_of};
use crate::{approvals::Approval, trial::Evidence};

/// Whether the action that `approval` showed as `finding` had been rejected by `at`, in whichever plan.
pub fn is_rejected(evidence: &Evidence, approval: &Approval, finding: &Value, at: Timestamp) -> bool {
    let mut rejections =
        evidence.rejections.iter().filter(|it| it.confirmed.is_some_and(|then| then + UNDER_WAY < at));
    let is_the_same = |rejected: &Value| {
        is_same_repair(rejected, finding)
            && ["summary", "impact"].iter().all(|key| rejected[key] == finding[key])
            && waits_for_approval(rejected)
    };
    rejections.any(|it| it.plans_so_far.contains(&approval.plan) && it.findings.iter().any(is_the_same))
}

pub fn is_same_repair(one: &Value, other: &Value) -> bool {
    ["stack_set", "stack", "account", "region", "target", "kind", "action"]
        .iter()
        .all(|key| one[key] == other[key])
}

pub fn shares_a_loss(one: &Value, other: &Value) -> bool {
    let losses = |finding: &Value| finding["destroys"].as_array().cloned().unwrap_or_default();
    ["stack_set", "stack", "account", "region"].iter().all(|key| one[key] == other[key])
        && losses(one).iter().any(|loss| losses(other).contains(loss))
}

/// A plan has no action that an approval could not lift, and none that only waits its turn.
fn waits_for_approval(finding: &Value) -> bool {
    let has = |codes: &[&str]| {
        finding["holds"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|hold| codes.iter().any(|it| hold["code"] == *it))
    };
    has(&[
        "approve-mode",
        "needs-approval",
        "protected",
        "data-loss",
        "cap",
        "uncovered",
        "side-effects",
        "earlier-mode",
        "rejected",
    ]) && !has(&["ignored", "report-mode", "blocked", "inert"])
}

impl<'a> Oracle<'a> {
    /// The other rules take a rejected action as not approved. This one also stops what needed no approval.
    pub(super) fn check_rejections(&mut self, write: &Write<'a>) {
        let (Some(run), Some(at)) = (self.run_of(write), write.acted_at) else { return };
        for approval in self.evidence.approvals.iter().filter(|approval| approval.run == *run) {
            for finding in approval.findings.iter().filter(|finding| write.carries_out(finding)) {
                self.require(
                    Rule::RejectedActionDoesNotRun,
                    !is_rejected(self.evidence, approval, finding, at),
                    || {
                        format!(
                            "{write} ran at {:?} under plan {}, after its rejection",
                            place_of(finding),
                            approval.plan
                        )
                    },
                );
            }
        }
    }
}
