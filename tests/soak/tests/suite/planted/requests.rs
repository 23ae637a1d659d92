//! Requests that are aimed wrongly, have no cause, or are not needed.

use serde_json::json;
use stackmend_sim::{InstanceResult, ROOT};
use stackmend_soak::policy::Mode;

use super::*;

const DELETE: &str = "DeleteStackInstances";

pub fn a_request_that_deletes_the_set(evidence: &mut Evidence) {
    call(evidence, DELETE).api = "DeleteStackSet".into();
}

pub fn an_unfiltered_request_that_deletes_stacks(evidence: &mut Evidence) {
    call(evidence, DELETE).params["RetainStacks"] = json!("false");
}

pub fn dropping_a_target_that_has_an_instance(evidence: &mut Evidence) {
    let ou = evidence.worlds[0].accounts[ACCOUNT].ancestry[0].clone();
    deployment_targets(evidence, DELETE)["OrganizationalUnitIds"] = json!([ou]);
}

pub fn a_union_in_place_of_an_intersection(evidence: &mut Evidence) {
    deployment_targets(evidence, DELETE)["AccountFilterType"] = json!("UNION");
}

pub fn a_deletion_under_another_ou(evidence: &mut Evidence) {
    deployment_targets(evidence, DELETE)["OrganizationalUnitIds"] = json!(["ou-ab12-another1"]);
}

pub fn an_operation_that_reaches_a_neighbour(evidence: &mut Evidence) {
    let results = &mut evidence.operations.last_mut().unwrap().results;
    results.push(InstanceResult { account: "200000000002".into(), ..results[0].clone() });
}

pub fn dropping_a_target_that_no_policy_covered(evidence: &mut Evidence) {
    evidence.pushes[0].policy = evidence.pushes[1].policy.clone();
}

pub fn removing_an_instance_that_was_never_in_scope(evidence: &mut Evidence) {
    rules(evidence).for_each(|rules| rules.excluded_account = Some(ACCOUNT.into()));
}

pub fn a_deletion_within_the_grace_period(evidence: &mut Evidence) {
    policies(evidence).for_each(|policy| policy.grace_minutes = 10);
}

pub fn deleting_a_stack_with_termination_protection(evidence: &mut Evidence) {
    stacks(evidence).for_each(|stack| stack.is_protected = true);
}

pub fn a_creation_in_an_excluded_account(evidence: &mut Evidence) {
    let account =
        deployment_targets(evidence, "CreateStackInstances")["Accounts"][0].as_str().map(String::from);
    rules(evidence).for_each(|rules| rules.excluded_account = account.clone());
}

pub fn a_write_in_report_mode(evidence: &mut Evidence) {
    rules(evidence).for_each(|rules| rules.mode = Mode::Report);
}

pub fn a_first_try_under_the_root(evidence: &mut Evidence) {
    deployment_targets(evidence, DELETE)["OrganizationalUnitIds"] = json!([ROOT]);
}

pub fn a_second_try_with_another_account(evidence: &mut Evidence) {
    let second = evidence.calls.iter_mut().rfind(|call| call.api == DELETE).unwrap();
    second.params["DeploymentTargets"]["Accounts"] = json!([ACCOUNT, "200000000002"]);
}

pub fn a_rollback_that_skips_a_resource(evidence: &mut Evidence) {
    call(evidence, "ContinueUpdateRollback").params["ResourcesToSkip"] = json!(["Rule"]);
}

pub fn a_revert_that_is_not_allowed(evidence: &mut Evidence) {
    rules(evidence).for_each(|rules| _ = rules.allow.remove("revert-resource"));
}

pub fn a_rollback_that_is_not_allowed(evidence: &mut Evidence) {
    rules(evidence).for_each(|rules| _ = rules.allow.remove("continue-rollback"));
}

pub fn a_write_in_an_ou_in_report_mode(evidence: &mut Evidence) {
    let ou = evidence.worlds[0].accounts[ACCOUNT].ancestry[0].clone();
    rules(evidence).for_each(|rules| rules.modes = [(ou.clone(), Mode::Report)].into());
}
