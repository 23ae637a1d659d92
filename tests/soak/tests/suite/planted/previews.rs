//! A preview that disagrees with its run.

use serde_json::json;
use stackmend_soak::trial::Evidence;

pub fn a_shown_repair_that_is_not_made(evidence: &mut Evidence) {
    evidence.previews[0].tried.clear();
}

pub fn a_repair_with_another_impact_than_was_shown(evidence: &mut Evidence) {
    evidence.previews[0].shown[0]["impact"]["resources"] = json!([]);
}

pub fn a_hold_that_only_the_preview_has(evidence: &mut Evidence) {
    evidence.previews[0].shown[0]["holds"] = json!([{"code": "uncovered"}, {"code": "approve-mode"}]);
}

pub fn a_deletion_that_the_preview_left_out(evidence: &mut Evidence) {
    evidence.previews[0].shown.clear();
}

pub fn a_deletion_that_the_preview_showed_as_held(evidence: &mut Evidence) {
    evidence.previews[0].shown[0]["holds"] = json!([{"code": "uncovered"}]);
}
