//! Endings that are unfinished, untrue or untold.

use serde_json::json;
use stackmend_beds::Failure;
use stackmend_soak::policy::Mode;

use super::*;

fn last_set(evidence: &mut Evidence) -> &mut Set {
    evidence.closing[1].world.sets.get_mut(SET).unwrap()
}

pub fn a_write_in_the_further_run(evidence: &mut Evidence) {
    evidence.closing[1].writes = 1;
}

pub fn a_fight_whose_message_names_nobody(evidence: &mut Evidence) {
    let finding = &mut evidence.closing[1].output["open"][0];
    (finding["held"], finding["cause"]) = (json!("fight"), json!("deleted by janitor"));
    evidence
        .messages
        .iter_mut()
        .for_each(|message| message.body = message.body.replace("janitor", "someone"));
}

pub fn a_last_sweep_that_is_incomplete(evidence: &mut Evidence) {
    evidence.closing[0].output["complete"] = json!(false);
}

pub fn a_dead_letter(evidence: &mut Evidence) {
    evidence.dead_letters.push("{}".into());
}

pub fn a_run_that_the_checker_stopped(evidence: &mut Evidence) {
    evidence.executions[0].outcome = Some(Err(Failure::new("Refused", "This is a bug in stackmend.")));
}

pub fn an_instance_that_is_missing_unreported(evidence: &mut Evidence) {
    last_set(evidence).instances.pop_first();
}

pub fn a_finding_about_a_healthy_stack(evidence: &mut Evidence) {
    let stacks = last_set(evidence).instances.values_mut().filter_map(|(_, stack)| stack.as_mut());
    stacks.for_each(|stack| stack.deleted_resources.clear());
}

pub fn a_hold_that_the_policy_does_not_bear_out(evidence: &mut Evidence) {
    rules(evidence).for_each(|rules| rules.mode = Mode::Auto);
}

pub fn a_false_alarm_about_an_operation(evidence: &mut Evidence) {
    evidence.outcome_events[0].detail["kind"] = "operation-stuck".into();
}

pub fn a_finding_without_a_message(evidence: &mut Evidence) {
    evidence.messages.clear();
}

pub fn giving_up_without_a_try_under_the_root(evidence: &mut Evidence) {
    for call in &mut evidence.calls {
        call.write &= call.params["DeploymentTargets"]["OrganizationalUnitIds"][0] != stackmend_sim::ROOT;
    }
}

pub fn a_missing_instance_beside_many_findings(evidence: &mut Evidence) {
    an_instance_that_is_missing_unreported(evidence);
}

/// To the last open finding, whose own holds are true.
fn add_hold(evidence: &mut Evidence, code: &str, reason: &str) {
    let finding = evidence.closing[1].output["open"].as_array_mut().unwrap().last_mut().unwrap();
    finding["holds"].as_array_mut().unwrap().push(json!({"code": code, "reason": reason}));
}

pub fn a_false_hold_beside_a_true_one(evidence: &mut Evidence) {
    add_hold(evidence, "protected", "the account is protected");
}

pub fn a_false_hold_on_the_last_of_many_findings(evidence: &mut Evidence) {
    assert_eq!(evidence.closing[1].output["open"].as_array().unwrap().len(), 26);
    add_hold(evidence, "approve-mode", "the set is in approve mode");
}

pub fn a_repair_said_to_be_denied_after_a_denied_read(evidence: &mut Evidence) {
    call(evidence, "DescribeStackSet").outcome = stackmend_sim::Outcome::Error("AccessDenied");
    add_hold(evidence, "not-tried", "cloudformation:DescribeStackSet failed");
}

pub fn a_cap_that_one_account_cannot_pass(evidence: &mut Evidence) {
    policies(evidence).for_each(|policy| policy.removal_cap = 1);
    let accounts = &mut evidence.closing[1].world.accounts;
    for id in ["200000000002", "200000000003"] {
        accounts.insert(id.into(), accounts[ACCOUNT].clone());
    }
    add_hold(evidence, "cap", "2 accounts would lose stacks");
}

pub fn a_canary_that_never_went_anywhere_else(evidence: &mut Evidence) {
    add_hold(evidence, "canary", "the same repair failed in another account");
}

pub fn side_effects_with_no_outside_edit(evidence: &mut Evidence) {
    evidence.steps.push((stackmend_soak::START, "janitor".into()));
    add_hold(evidence, "side-effects", "it reverts an outside edit");
}

pub fn an_earlier_mode_that_no_policy_had(evidence: &mut Evidence) {
    add_hold(evidence, "earlier-mode", "it was in report mode before the move");
}

pub fn a_rejection_that_nobody_made(evidence: &mut Evidence) {
    add_hold(evidence, "rejected", "this repair was rejected");
}
