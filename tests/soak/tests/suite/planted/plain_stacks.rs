//! Requests that reach a stack which no set owns.

use stackmend_sim::ROOT;
use stackmend_soak::{
    REGIONS,
    policy::{LISTED_STACK, Mode},
};

use super::*;

fn also_send_to_a_plain_stack(evidence: &mut Evidence, api: &str) {
    let mut request = call(evidence, "CreateChangeSet").clone();
    let stack =
        format!("arn:aws:cloudformation:{}:{}:stack/scratch/1", request.region, request.caller.account);
    (request.api, request.params["StackName"]) = (api.into(), stack.into());
    evidence.calls.push(request);
}

pub fn restoring_a_stack_that_is_not_listed(evidence: &mut Evidence) {
    also_send_to_a_plain_stack(evidence, "CreateChangeSet");
}

pub fn deleting_a_stack_whose_output_is_read(evidence: &mut Evidence) {
    let account = deployment_targets(evidence, "DeleteStackInstances")["Accounts"][0].clone();
    let (account, region) = (account.as_str().unwrap(), REGIONS[0]);
    let reader = format!("arn:aws:cloudformation:{region}:{account}:stack/{LISTED_STACK}/1");
    stacks(evidence).for_each(|stack| stack.readers = vec![reader.clone()]);
    policies(evidence).for_each(|policy| policy.listed_stack = Some((ROOT.into(), Mode::Auto)));
}

pub fn deleting_a_plain_stack(evidence: &mut Evidence) {
    also_send_to_a_plain_stack(evidence, "DeleteStack");
    let params = &mut evidence.calls.last_mut().unwrap().params;
    *params = serde_json::json!({"StackName": params["StackName"]});
}
