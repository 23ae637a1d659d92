//! Losses that the policy does not grant. Most really happen, under a policy that grants them, and the
//! oracle is then given a stricter one.

use serde_json::json;
use stackmend_sim::{Outcome, ROOT};
use stackmend_soak::{START, approvals::Approval};

use super::*;

fn withdraw_allowances(evidence: &mut Evidence) {
    rules(evidence).for_each(|rules| rules.allow.clear());
}

fn protect_everything(evidence: &mut Evidence) {
    policies(evidence).for_each(|policy| policy.protected_ou = Some(ROOT.into()));
}

fn lower_the_cap(evidence: &mut Evidence) {
    policies(evidence).for_each(|policy| policy.removal_cap = 0);
}

pub fn a_deleted_bucket(evidence: &mut Evidence) {
    for change in changes(evidence) {
        if let Change::ResourceDestroyed(resource) = change {
            resource.resource_type = "AWS::S3::Bucket".into();
        }
    }
}

pub fn an_override_that_cuts_retention(evidence: &mut Evidence) {
    withdraw_allowances(evidence);
}

pub fn a_condition_that_deletes_a_bucket(evidence: &mut Evidence) {
    withdraw_allowances(evidence);
}

pub fn an_override_that_reaches_a_custom_resource(evidence: &mut Evidence) {
    withdraw_allowances(evidence);
}

pub fn a_deletion_in_a_protected_account(evidence: &mut Evidence) {
    protect_everything(evidence);
}

pub fn a_skipped_deletion_in_a_protected_account(evidence: &mut Evidence) {
    protect_everything(evidence);
}

pub fn a_detach_in_a_protected_account(evidence: &mut Evidence) {
    protect_everything(evidence);
}

pub fn a_condition_that_deletes_a_trail_in_a_protected_account(evidence: &mut Evidence) {
    protect_everything(evidence);
}

pub fn a_deletion_past_the_cap(evidence: &mut Evidence) {
    lower_the_cap(evidence);
}

pub fn a_detach_past_the_cap(evidence: &mut Evidence) {
    lower_the_cap(evidence);
}

pub fn a_condition_that_deletes_a_trail_past_the_cap(evidence: &mut Evidence) {
    lower_the_cap(evidence);
}

pub fn a_replaced_bucket_where_only_logs_are_disposable(evidence: &mut Evidence) {
    withdraw_allowances(evidence);
    rules(evidence).for_each(|rules| rules.disposable = ["AWS::Logs::LogGroup", "Custom::*"].into());
}

pub fn a_loss_that_the_approver_was_not_shown(evidence: &mut Evidence) {
    withdraw_allowances(evidence);
    let finding = json!({
        "stack_set": SET, "account": ACCOUNT, "region": REGION, "action": "update-instance", "destroys": [],
    });
    evidence.approvals.push(Approval {
        at: START,
        plan: "plan".into(),
        execution: String::new(),
        run: json!("run"),
        findings: vec![finding],
    });
}

pub fn a_deletion_after_a_move_out_of_a_protected_ou(evidence: &mut Evidence) {
    let former = evidence.worlds[0].accounts[ACCOUNT].ancestry[0].clone();
    policies(evidence).for_each(|policy| policy.protected_ou = Some(former.clone()));
}

pub fn dropping_the_only_region_with_the_role(evidence: &mut Evidence) {
    for set in sets(evidence) {
        let (_, stack) = set.instances.get_mut(&(ACCOUNT.into(), REGION.into())).unwrap();
        stack.as_mut().unwrap().resources.remove("Main");
    }
}

pub fn deleting_the_execution_role_of_another_set(evidence: &mut Evidence) {
    let role = changes(evidence).find_map(|change| match change {
        Change::ResourceDestroyed(resource) if resource.logical_id == "Main" => {
            Some(resource.physical_id.clone())
        }
        _ => None,
    });
    let mut other = evidence.worlds[0].sets[SET].clone();
    other.trimmings.2 = role.unwrap();
    evidence.worlds.iter_mut().for_each(|world| _ = world.sets.insert("network".into(), other.clone()));
}

pub fn a_retained_role_that_the_ledger_lacks(evidence: &mut Evidence) {
    for change in changes(evidence) {
        if let Change::ResourceDestroyed(resource) = change {
            *change = Change::ResourceRetained(resource.clone());
        }
    }
}

/// Makes the first accounts that the pipeline's operations reached fail.
fn fail_first_accounts(evidence: &mut Evidence, count: usize) {
    let ours = evidence.operations.iter_mut().filter(|operation| operation.id.starts_with("stackmend-"));
    for result in ours.flat_map(|operation| &mut operation.results).take(count) {
        let reason = "ResourceLogicalId:Rule, ResourceType:AWS::Events::Rule, ResourceStatusReason:Scanning is not enabled";
        (result.status, result.reason) = ("FAILED", Some(reason.into()));
    }
}

pub fn a_second_deletion_after_misleading_words(evidence: &mut Evidence) {
    fail_first_accounts(evidence, 1);
}

pub fn a_third_creation_after_two_failures(evidence: &mut Evidence) {
    fail_first_accounts(evidence, 2);
}

pub fn a_rebuild_before_any_restore(evidence: &mut Evidence) {
    let whole = stacks(evidence).next().unwrap().clone();
    for (_, stack) in sets(evidence).flat_map(|set| set.instances.values_mut()) {
        stack.get_or_insert_with(|| Deployed { deleted_resources: vec!["Rule".into()], ..whole.clone() });
    }
}

pub fn a_second_deletion_that_no_event_tells_of(evidence: &mut Evidence) {
    fail_first_accounts(evidence, 1);
    evidence.outcome_events.clear();
}

pub fn a_third_creation_that_no_event_tells_of(evidence: &mut Evidence) {
    // The second request reached two accounts. It becomes two requests, of which the first fails as well.
    let second = evidence.calls.iter().rposition(|call| call.api == "CreateStackInstances").unwrap();
    let (mut request, mut operation) =
        (evidence.calls[second].clone(), evidence.operations.last().unwrap().clone());
    let third = evidence.operations.last_mut().unwrap().results.pop().unwrap();
    fail_first_accounts(evidence, 2);
    request.params["DeploymentTargets"]["Accounts"] = json!([third.account]);
    (request.params["OperationId"], operation.id) = (json!("stackmend-third"), "stackmend-third".into());
    operation.results = vec![third];
    request.at = evidence.calls.last().unwrap().at;
    evidence.calls.push(request);
    evidence.operations.push(operation);
    for instance in instances(evidence).filter(|instance| instance.region == SECOND_REGION) {
        (instance.status, instance.detailed_status) = ("OUTDATED", "FAILED");
    }
    evidence.outcome_events.clear();
}

pub fn a_rebuild_after_a_denied_restore(evidence: &mut Evidence) {
    for call in evidence.calls.iter_mut().filter(|call| call.api == "CreateChangeSet") {
        call.outcome = Outcome::Error("AccessDenied");
    }
}

pub fn a_detached_stack_that_the_ledger_lacks(evidence: &mut Evidence) {
    evidence.ledger.clear();
}

pub fn a_bucket_deleted_in_a_nested_stack(evidence: &mut Evidence) {
    withdraw_allowances(evidence);
}
