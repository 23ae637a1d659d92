//! Repairs that are made without reading, twice, too fast, or out of turn.

use serde_json::json;
use stackmend_beds::Function;
use stackmend_sim::Outcome;
use stackmend_soak::{START, calendar::Calendar, templates::RELEASE, trial::Pause};

use super::*;

pub fn a_deletion_after_a_denied_read(evidence: &mut Evidence) {
    for call in evidence.calls.iter_mut().filter(|call| call.api == "ListStackResources") {
        call.outcome = Outcome::Error("AccessDenied");
    }
}

fn leave_to_planning(evidence: &mut Evidence, api: &str) {
    for call in evidence.journal.calls.iter_mut().filter(|call| call.action == api) {
        call.caller = Some(Function::Plan);
    }
}

pub fn a_deletion_on_the_plans_read_of_resources(evidence: &mut Evidence) {
    leave_to_planning(evidence, "ListStackResources");
}

pub fn a_deletion_on_the_plans_read_of_the_stack(evidence: &mut Evidence) {
    leave_to_planning(evidence, "DescribeStacks");
}

pub fn an_update_that_deletes_on_the_plans_read_of_the_template(evidence: &mut Evidence) {
    leave_to_planning(evidence, "GetTemplate");
}

pub fn a_deletion_on_reads_from_before_the_lease(evidence: &mut Evidence) {
    let mut writes = evidence.journal.calls.iter_mut().filter(|call| call.is_write());
    writes.find(|call| call.request.starts_with("lease")).unwrap().status = 400;
}

pub fn a_claimed_repair_of_a_stack_that_stays_stale(evidence: &mut Evidence) {
    stacks(evidence).for_each(|stack| _ = stack.parameters.insert(RELEASE.into(), "zq-first".into()));
}

pub fn an_operation_id_used_twice(evidence: &mut Evidence) {
    let id = call(evidence, "DeleteStackInstances").params["OperationId"].clone();
    for effect in &mut evidence.effects {
        effect.cause.operation_id = id.as_str().map(String::from);
    }
    call(evidence, "CreateStackInstances").params["OperationId"] = id;
}

pub fn a_request_to_a_busy_set(evidence: &mut Evidence) {
    sets(evidence).for_each(|set| set.is_busy = true);
}

pub fn a_request_whose_intent_was_not_stored(evidence: &mut Evidence) {
    for call in evidence.journal.calls.iter_mut().filter(|call| call.is_table() && call.is_write()) {
        call.status = 500;
    }
}

pub fn a_fourth_attempt(evidence: &mut Evidence) {
    let position = position_of(evidence, "UpdateStackInstances");
    // The copies take the place of the reads before it, so that they meet the same organization.
    for earlier in 1..=3 {
        let mut attempt = evidence.calls[position].clone();
        attempt.params["OperationId"] = json!(format!("stackmend-attempt-{earlier}"));
        evidence.calls[position - earlier] = attempt;
    }
}

pub fn a_burst_of_reads(evidence: &mut Evidence) {
    let read = call(evidence, "DescribeStackSet").clone();
    let at = evidence.calls.last().unwrap().at;
    evidence.calls.extend(std::iter::repeat_n(Call { at, ..read }, 2));
}

pub fn a_write_during_a_pause(evidence: &mut Evidence) {
    evidence.pauses.push(Pause { account: None, began: START, ended: None });
}

pub fn a_write_outside_the_window(evidence: &mut Evidence) {
    policies(evidence)
        .for_each(|it| it.calendar = Some(Calendar { ou: None, window: Some((0, 60)), freeze: None }));
}

pub fn an_operation_stopped_unasked(evidence: &mut Evidence) {
    let poll = call(evidence, "DescribeStackSetOperation");
    (poll.api, poll.write) = ("StopStackSetOperation".into(), true);
}

pub fn a_creation_before_its_dependency(evidence: &mut Evidence) {
    let undeployed = Set { instances: Default::default(), ..evidence.worlds[0].sets[SET].clone() };
    for world in &mut evidence.worlds {
        world.sets.insert("network".into(), undeployed.clone());
    }
    for policy in policies(evidence) {
        policy.sets.insert("network".into(), policy.sets[SET].clone());
        policy.sets.get_mut(SET).unwrap().depends_on = Some("network".into());
    }
}

pub fn putting_back_what_someone_removed(evidence: &mut Evidence) {
    rules(evidence).for_each(|rules| rules.allow.clear());
}

pub fn a_creation_without_a_region_order(evidence: &mut Evidence) {
    call(evidence, "CreateStackInstances").params["OperationPreferences"] = Value::Null;
}

pub fn a_deletion_in_the_order_of_creation(evidence: &mut Evidence) {
    call(evidence, "DeleteStackInstances").params["OperationPreferences"] =
        json!({"RegionOrder": [SECOND_REGION, REGION]});
}
