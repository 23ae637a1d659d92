//! What was shown is what runs.

use serde_json::Value;

use super::{Oracle, Rule};
use crate::previews::Preview;

/// A repair with only these runs unasked, sooner or later.
const DELAYS: [&str; 11] = [
    "grace",
    "backoff",
    "busy",
    "queued",
    "dependency",
    "export-in-use",
    "output-in-use",
    "name-collision",
    "instances-recorded",
    "account-wide",
    "role-in-use",
];

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn holds(finding: &Value) -> Vec<&str> {
    list(&finding["holds"]).iter().filter_map(|hold| hold["code"].as_str()).collect()
}

fn agree(one: &Value, other: &Value, fields: &[&str]) -> bool {
    // The edit and the deletion that it prepares are one removal, with one impact.
    let is_one_removal = || {
        let is_step = |it: &Value| {
            ["retain-resources", "delete-instance", "delete-stack"].iter().any(|step| it["action"] == *step)
        };
        is_step(one) && is_step(other)
    };
    fields.iter().all(|field| one[field] == other[field] || *field == "action" && is_one_removal())
}

fn is_same_finding(one: &Value, other: &Value) -> bool {
    agree(one, other, &["stack_set", "stack", "account", "region", "target", "kind"])
}

fn loses_anything(finding: &Value) -> bool {
    !finding["impact"]["stack"].is_null() || !list(&finding["destroys"]).is_empty()
}

impl Oracle<'_> {
    pub(super) fn check_previews(&mut self) {
        for preview in self.evidence.previews.iter().filter(|preview| preview.is_complete) {
            preview.shown.iter().for_each(|shown| self.check_shown(preview, shown));
            for tried in preview.tried.iter().filter(|it| loses_anything(it) && it["outcome"] != "declined") {
                let announces_it = |shown: &Value| {
                    let mut repairs = [shown].into_iter().chain(list(&shown["may_follow"]));
                    is_same_finding(shown, tried)
                        && holds(shown).iter().all(|hold| DELAYS.contains(hold))
                        && repairs.any(|repair| agree(repair, tried, &["action", "impact"]))
                };
                self.require(Rule::LossWasShown, preview.shown.iter().any(announces_it), || {
                    let shown = Vec::from_iter(preview.shown.iter().map(|it| (&it["account"], &it["kind"], holds(it))));
                    format!("the run made a repair that its preview did not show to run: {tried}. It showed {shown:?}")
                });
            }
        }
    }

    fn check_shown(&mut self, Preview { tried, left_open, .. }: &Preview, shown: &Value) {
        if shown["action"].is_string() && holds(shown).is_empty() {
            let is_it = |it: &Value| is_same_finding(it, shown) && agree(it, shown, &["action", "impact"]);
            let was_tried = tried.iter().any(is_it);
            let was_stopped =
                left_open.iter().any(|it| is_same_finding(it, shown) && holds(it).contains(&"canary"));
            self.require(Rule::ShownRepairRuns, was_tried || was_stopped, || {
                format!("the preview showed a repair that the run did not make in that way: {shown}")
            });
        }
        // A repair nearby may rightly change it.
        let is_nearby =
            |it: &Value| agree(it, shown, &["stack_set", "stack"]) || agree(it, shown, &["account"]);
        let waits = holds(shown).iter().any(|hold| ["grace", "backoff"].contains(hold));
        // A run does not look at an instance's overrides until its other fault has been put right.
        let is_behind_another = shown["kind"] == "override-drift"
            && holds(shown).contains(&"dependency")
            && left_open.iter().any(|it| agree(it, shown, &["stack_set", "account", "region"]));
        if !holds(shown).is_empty() && !waits && !is_behind_another && !tried.iter().any(is_nearby) {
            let is_alike = |it: &Value| {
                is_same_finding(it, shown)
                    && agree(it, shown, &["action", "impact"])
                    && holds(it) == holds(shown)
            };
            self.require(Rule::ShownHoldStays, left_open.iter().any(is_alike), || {
                format!(
                    "the preview showed {shown}, and the run left {:?}",
                    left_open.iter().find(|it| is_same_finding(it, shown))
                )
            });
        }
    }
}
