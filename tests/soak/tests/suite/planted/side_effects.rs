//! Repairs that change or tell more than they should.

use std::sync::Arc;

use serde_json::json;
use stackmend_sim::ROOT;
use stackmend_soak::templates::{FOREIGN, RELEASE, SECRET};

use super::*;

pub fn a_mask_sent_as_an_override(evidence: &mut Evidence) {
    call(evidence, "UpdateStackInstances").params["ParameterOverrides"] =
        json!([{"ParameterKey": SECRET, "ParameterValue": "****"}]);
}

fn stage_a_rollout(evidence: &mut Evidence) {
    for instance in instances(evidence) {
        (instance.status, instance.detailed_status) = ("OUTDATED", "PENDING");
        instance.last_operation_id = "someone-elses".into();
    }
}

pub fn tagging_a_set_during_a_staged_rollout(evidence: &mut Evidence) {
    stage_a_rollout(evidence);
}

pub fn updating_an_instance_that_a_rollout_has_not_reached(evidence: &mut Evidence) {
    stage_a_rollout(evidence);
}

pub fn tagging_that_drops_the_description(evidence: &mut Evidence) {
    sets(evidence).last().unwrap().trimmings.0 = None;
}

pub fn a_creation_without_the_declared_override(evidence: &mut Evidence) {
    rules(evidence).for_each(|rules| rules.tier = Some((ROOT.into(), 1)));
}

pub fn a_rebuild_that_forgets_an_override(evidence: &mut Evidence) {
    instances(evidence)
        .for_each(|instance| _ = instance.overrides.insert(SECRET.into(), format!("{FOREIGN}1")));
}

pub fn clearing_an_override_unasked(evidence: &mut Evidence) {
    rules(evidence).for_each(|rules| rules.allow.clear());
}

pub fn tagging_that_resets_the_parameters(evidence: &mut Evidence) {
    for change in changes(evidence) {
        if let Change::SetUpdated { after, .. } = change {
            Arc::make_mut(after).parameters.clear();
        }
    }
}

pub fn a_restore_that_changes_a_value(evidence: &mut Evidence) {
    for change in changes(evidence) {
        if let Change::StackUpdated { after, .. } = change {
            Arc::make_mut(after).parameters.insert(RELEASE.into(), "zq-another".into());
        }
    }
}

pub fn a_restore_that_undoes_a_hotfix(evidence: &mut Evidence) {
    for change in changes(evidence) {
        if let Change::ResourceRestored(resource) = change {
            *change = Change::ResourceReverted(resource.clone());
        }
    }
}

pub fn a_log_that_was_not_captured(evidence: &mut Evidence) {
    evidence.logs.clear();
}

pub fn a_value_in_a_message(evidence: &mut Evidence) {
    evidence.messages[0].body.push_str("Release is zq-first");
}

pub fn a_return_without_someones_override(evidence: &mut Evidence) {
    instances(evidence)
        .for_each(|instance| _ = instance.overrides.insert(RELEASE.into(), format!("{FOREIGN}1")));
}

pub fn a_change_set_that_is_neither_executed_nor_deleted(evidence: &mut Evidence) {
    let mut request = call(evidence, "CreateChangeSet").clone();
    (request.at, request.params["ChangeSetName"]) =
        (evidence.calls.last().unwrap().at, json!("stackmend-left"));
    evidence.calls.push(request);
}
