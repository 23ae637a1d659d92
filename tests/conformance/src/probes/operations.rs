//! How StackSet operations start, end and are found again.

use anyhow::Result;
use aws_sdk_cloudformation::types::{
    ManagedExecution, OperationResultFilter, OperationResultFilterName, StackSetOperationPreferences,
};

use super::{code, either, probes};
use crate::lab::{Lab, TEMPLATE, parameter};

probes! {
    not_found_codes: "A missing set, operation and instance each have their own error code."
        => ["StackSetNotFoundException, OperationNotFoundException, StackInstanceNotFoundException"];
    operation_visible: "An accepted operation answers to the caller's id at once, and comes to be listed."
        => ["SUCCEEDED"];
    running_results: "While an operation runs, its results can be narrowed to the accounts that it is working on."
        => ["one RUNNING, then none"];
    busy_set: "A set that is running an operation refuses a second." => ["OperationInProgressException"];
    managed_execution: "With managed execution, a conflicting operation waits its turn."
        => ["QUEUED, then SUCCEEDED"];
    stop_after_end: "Stopping an operation that has ended is told by its error code."
        => ["InvalidOperationException", "accepted"];
    tolerated_failure: "Within the failure tolerance an operation succeeds, and only the instance shows the failure."
        => ["SUCCEEDED, with the instance OUTDATED/FAILED", "FAILED, with the instance OUTDATED/FAILED"];
}

async fn not_found_codes(lab: &Lab) -> Result<String> {
    let set = lab.set(lab.empty_ou().await?).await?;
    let operation = lab.hub.describe_stack_set_operation().stack_set_name(&set.name).operation_id("unsent");
    let instance = lab.hub.describe_stack_instance().stack_set_name(&set.name);
    let instance = instance.stack_instance_account(set.account).stack_instance_region(&lab.region);
    let codes = [
        code(lab.hub.describe_stack_set().stack_set_name(lab.new_name()).send().await)?,
        code(operation.send().await)?,
        code(instance.send().await)?,
    ];
    Ok(codes.join(", "))
}

async fn operation_visible(lab: &Lab) -> Result<String> {
    let (set, id) = (lab.set(lab.ou_with_account().await?).await?, lab.new_name());
    set.create().operation_id(&id).send().await?;
    let status = set.ending(Some(id.clone())).await?;
    let look = async || Ok(set.operations().await?.into_iter().find(|(listed, _)| *listed == id));
    lab.pace.until("the operation to be listed", look).await?;
    Ok(status)
}

async fn running_results(lab: &Lab) -> Result<String> {
    let set = lab.set(lab.ou_with_account().await?).await?;
    let running = async |id: Option<String>| {
        let filter = OperationResultFilter::builder().name(OperationResultFilterName::OperationResultStatus);
        let request = lab.hub.list_stack_set_operation_results().stack_set_name(&set.name);
        let request = request.set_operation_id(id).filters(filter.values("RUNNING").build());
        Ok::<_, anyhow::Error>(request.into_paginator().items().send().try_collect().await?.len())
    };
    let watch = async {
        let id = set.create().send().await?.operation_id;
        let one_runs = async || Ok((running(id.clone()).await? == 1).then_some(()));
        lab.pace.until("a result to be RUNNING", one_runs).await?;
        set.succeeds(id.clone()).await?;
        Ok(either(running(id).await? == 0, "one RUNNING, then none", "still RUNNING after the end"))
    };
    lab.outsider.with_lasting_operations(watch).await
}

async fn busy_set(lab: &Lab) -> Result<String> {
    let set = lab.set(lab.ou_with_account().await?).await?;
    let overlap = async {
        set.create().send().await?;
        code(set.create().send().await)
    };
    lab.outsider.with_lasting_operations(overlap).await
}

async fn managed_execution(lab: &Lab) -> Result<String> {
    let managed = ManagedExecution::builder().active(true).build();
    let set =
        lab.set_with(lab.ou_with_account().await?, |request| request.managed_execution(managed)).await?;
    set.deploy().await?;
    let overlap = async {
        set.update().parameter_overrides(parameter("Release", Some("two"))).send().await?;
        let second = set.update().send().await?.operation_id;
        Ok((set.status_of(second.clone()).await?, second))
    };
    let (at_first, second) = lab.outsider.with_lasting_operations(overlap).await?;
    Ok(format!("{at_first}, then {}", set.ending(second).await?))
}

async fn stop_after_end(lab: &Lab) -> Result<String> {
    let set = lab.set(lab.ou_with_account().await?).await?;
    let id = set.create().send().await?.operation_id;
    set.succeeds(id.clone()).await?;
    code(lab.hub.stop_stack_set_operation().stack_set_name(&set.name).set_operation_id(id).send().await)
}

async fn tolerated_failure(lab: &Lab) -> Result<String> {
    let unmet_import = format!("!ImportValue {}", lab.new_name());
    let template = TEMPLATE.replace("!Ref Release", &unmet_import);
    let set = lab.set_with(lab.ou_with_account().await?, |request| request.template_body(template)).await?;
    let tolerant = StackSetOperationPreferences::builder().failure_tolerance_count(1).build();
    let status = set.ending(set.create().operation_preferences(tolerant).send().await?.operation_id).await?;
    Ok(format!("{status}, with the instance {}", set.state().await?))
}
