//! Reads StackSets.

use std::collections::BTreeSet;

use aws_sdk_cloudformation::types::{self as api, CallAs, PermissionModels, StackSetStatus};
use stackmend_core::model::{
    AccountId, AccountRegion, Instance, InstanceState, Operation, OperationAction, OperationId,
    OperationState, Region, SetRef, StackSet, Values,
};

use super::{Aws, CallError, all_pages, region_order::order_of, required, timestamp};

const PAGE: i32 = 100;
/// To tell in which order AWS lists them. With fewer, a listing is read to its end.
pub(super) const ENOUGH_OPERATIONS: usize = 10;

pub(super) fn call_as(set: &SetRef) -> CallAs {
    if set.delegated { CallAs::DelegatedAdmin } else { CallAs::SelfValue }
}

pub(super) fn values_of(parameters: &[api::Parameter]) -> Values {
    let pair = |parameter: &api::Parameter| {
        Some((parameter.parameter_key()?.into(), parameter.parameter_value().unwrap_or_default().into()))
    };
    parameters.iter().filter_map(pair).collect()
}

fn operation_action(action: Option<&api::StackSetOperationAction>) -> OperationAction {
    match action {
        Some(api::StackSetOperationAction::Create) => OperationAction::Create,
        Some(api::StackSetOperationAction::Update) => OperationAction::Update,
        Some(api::StackSetOperationAction::Delete) => OperationAction::Delete,
        _ => OperationAction::Other,
    }
}

fn operation_state(status: Option<&api::StackSetOperationStatus>) -> OperationState {
    match status.map(|status| status.as_str()) {
        Some("SUCCEEDED") => OperationState::Succeeded,
        Some("FAILED") => OperationState::Failed,
        Some("STOPPED") => OperationState::Stopped,
        _ => OperationState::InProgress,
    }
}

fn instance_from(summary: api::StackInstanceSummary) -> Result<Instance, CallError> {
    const ACTION: &str = "cloudformation:ListStackInstances";
    let detail = summary
        .stack_instance_status()
        .and_then(|status| status.detailed_status())
        .map(|detail| detail.as_str());
    let status = summary.status().map(|status| status.as_str());
    let state = match (status, detail) {
        (Some("INOPERABLE"), _) | (_, Some("INOPERABLE" | "FAILED_IMPORT")) => InstanceState::Inoperable,
        (_, Some("FAILED")) => InstanceState::Failed,
        (_, Some("RUNNING")) => InstanceState::Running,
        (
            Some("CURRENT"),
            None | Some("SUCCEEDED" | "PENDING" | "CANCELLED" | "SKIPPED_SUSPENDED_ACCOUNT"),
        ) => InstanceState::Current,
        (Some("OUTDATED"), Some("CANCELLED")) => InstanceState::Cancelled,
        (Some("OUTDATED"), Some("SKIPPED_SUSPENDED_ACCOUNT")) => InstanceState::Skipped,
        (Some("OUTDATED"), None | Some("PENDING" | "SUCCEEDED")) => InstanceState::Pending,
        _ => InstanceState::Unrecognised,
    };
    let reason = match state {
        InstanceState::Current => None,
        InstanceState::Unrecognised => {
            Some(Vec::from_iter(status.into_iter().chain(detail)).join(" / ").into())
        }
        _ => summary.status_reason().map(Into::into),
    };
    let is_drifted = summary.drift_status() == Some(&api::StackDriftStatus::Drifted);
    Ok(Instance {
        account: required(ACTION, "account", summary.account())?,
        region: required(ACTION, "region", summary.region())?,
        ou: summary.organizational_unit_id().and_then(|ou| ou.parse().ok()),
        stack: summary.stack_id().and_then(|stack| stack.parse().ok()),
        state,
        reason,
        failed_import: detail == Some("FAILED_IMPORT"),
        drifted: is_drifted.then(|| timestamp(summary.last_drift_check_timestamp)),
        last_operation: summary.last_operation_id().and_then(|operation| operation.parse().ok()),
    })
}

impl Aws {
    /// None if the set is gone, even if another has taken its name. Each target has all the set's regions
    /// until `read_target_regions` narrows them.
    pub async fn set(&self, set: &SetRef) -> Result<Option<StackSet>, CallError> {
        const ACTION: &str = "cloudformation:DescribeStackSet";
        let request =
            self.cloudformation.describe_stack_set().stack_set_name(set.id.name()).call_as(call_as(set));
        let found = match self.call(ACTION, None, || request.clone().send()).await {
            Err(error) if error.is("StackSetNotFoundException") => return Ok(None),
            reply => reply?
                .stack_set
                .ok_or_else(|| CallError::unusable_reply(ACTION, "the reply has no set".into()))?,
        };
        if !found.stack_set_id().is_some_and(|id| set.id.is_set_with_id(id))
            || found.status() == Some(&StackSetStatus::Deleted)
        {
            return Ok(None);
        }
        let service_managed = found.permission_model() == Some(&PermissionModels::ServiceManaged);
        let regions: BTreeSet<Region> =
            found.regions().iter().filter_map(|region| region.parse().ok()).collect();
        let targets =
            found.organizational_unit_ids().iter().filter_map(|ou| Some((ou.parse().ok()?, regions.clone())));
        Ok(Some(StackSet {
            set: set.clone(),
            service_managed,
            auto_deployment: found.auto_deployment().and_then(|auto| auto.enabled()).unwrap_or_default(),
            retains_stacks: found
                .auto_deployment()
                .and_then(|auto| auto.retain_stacks_on_account_removal())
                .unwrap_or_default(),
            depends_on: (found.auto_deployment().into_iter().flat_map(|auto| auto.depends_on()))
                .filter_map(|arn| arn.rsplit('/').next()?.parse().ok())
                .collect(),
            managed_execution: found
                .managed_execution()
                .and_then(|managed| managed.active())
                .unwrap_or_default(),
            parameters: values_of(found.parameters()),
            tags: found
                .tags()
                .iter()
                .filter_map(|tag| Some((tag.key()?.into(), tag.value().unwrap_or_default().into())))
                .collect(),
            capabilities: found.capabilities().iter().map(|capability| capability.as_str().into()).collect(),
            targets: targets.filter(|_| service_managed).collect(),
            regions: if service_managed { BTreeSet::new() } else { regions.clone() },
            administration_role: found.administration_role_arn.filter(|_| !service_managed),
            execution_role: found.execution_role_name.filter(|_| !service_managed),
            description: found.description,
            template_body: found.template_body.unwrap_or_default().into(),
        }))
    }

    pub async fn read_target_regions(&self, set: &mut StackSet) -> Result<(), CallError> {
        let request =
            self.cloudformation.list_stack_set_auto_deployment_targets().stack_set_name(set.set.id.name());
        let request = request.call_as(call_as(&set.set)).max_results(PAGE);
        let mut narrowed = BTreeSet::new();
        for target in
            all_pages!(self, "cloudformation:ListStackSetAutoDeploymentTargets", None, request, summaries)?
        {
            let Some(ou) = target.organizational_unit_id().and_then(|ou| ou.parse().ok()) else { continue };
            let Some(regions) = set.targets.get_mut(&ou) else { continue };
            if narrowed.insert(ou) {
                regions.clear();
            }
            regions.extend(target.regions().iter().filter_map(|region| region.parse().ok()));
        }
        Ok(())
    }

    /// The most recent ones, newest first. AWS does not promise an order, so the pages are read until
    /// they have shown that they come newest first, or to the end.
    pub async fn operations(&self, set: &SetRef) -> Result<Vec<Operation>, CallError> {
        const ACTION: &str = "cloudformation:ListStackSetOperations";
        let request = self
            .cloudformation
            .list_stack_set_operations()
            .stack_set_name(set.id.name())
            .call_as(call_as(set))
            .max_results(PAGE);
        let (mut operations, mut token) = (Vec::<Operation>::new(), None);
        loop {
            let page =
                self.call(ACTION, None, || request.clone().set_next_token(token.clone()).send()).await?;
            for summary in page.summaries.into_iter().flatten() {
                operations.push(Operation {
                    id: required(ACTION, "operation id", summary.operation_id())?,
                    action: operation_action(summary.action()),
                    state: operation_state(summary.status()),
                    is_queued: summary.status() == Some(&api::StackSetOperationStatus::Queued),
                    region_order: order_of(&summary),
                    created: timestamp(summary.creation_timestamp),
                    ended: summary.end_timestamp.map(|at| timestamp(Some(at))),
                    reason: None,
                });
            }
            token = page.next_token.filter(|token| !token.is_empty());
            let newest_first = operations.len() >= ENOUGH_OPERATIONS
                && operations[0].created > operations[operations.len() - 1].created;
            if token.is_none() || newest_first && operations.is_sorted_by(|a, b| a.created >= b.created) {
                operations.sort_by_key(|operation| std::cmp::Reverse(operation.created));
                operations.truncate(PAGE as usize);
                return Ok(operations);
            }
        }
    }

    /// None if AWS has never seen the id.
    pub async fn operation(&self, set: &SetRef, id: &OperationId) -> Result<Option<Operation>, CallError> {
        const ACTION: &str = "cloudformation:DescribeStackSetOperation";
        let request = self
            .cloudformation
            .describe_stack_set_operation()
            .stack_set_name(set.id.name())
            .call_as(call_as(set));
        let found = match self.call(ACTION, None, || request.clone().operation_id(id.as_str()).send()).await {
            Err(error) if error.is("OperationNotFoundException") => return Ok(None),
            // Whatever became of the operation, it is over.
            Err(error) if error.is("StackSetNotFoundException") => {
                let (id, state, created) = (id.clone(), OperationState::Stopped, self.host.now());
                return Ok(Some(Operation {
                    id,
                    action: OperationAction::Other,
                    state,
                    is_queued: false,
                    region_order: None,
                    created,
                    ended: None,
                    reason: None,
                }));
            }
            reply => reply?
                .stack_set_operation
                .ok_or_else(|| CallError::unusable_reply(ACTION, "the reply has no operation".into()))?,
        };
        Ok(Some(Operation {
            id: id.clone(),
            action: operation_action(found.action()),
            state: operation_state(found.status()),
            is_queued: found.status() == Some(&api::StackSetOperationStatus::Queued),
            region_order: None,
            created: timestamp(found.creation_timestamp),
            ended: found.end_timestamp.map(|at| timestamp(Some(at))),
            reason: found.status_reason,
        }))
    }

    /// One page, and the token of the next.
    pub async fn instances_page(
        &self,
        set: &SetRef,
        account: Option<&AccountId>,
        token: Option<&str>,
    ) -> Result<(Vec<Instance>, Option<String>), CallError> {
        self.instances_page_in(set, account, None, token).await
    }

    /// One page, and the token of the next.
    pub async fn instance_places(
        &self,
        set: &SetRef,
        account: Option<&AccountId>,
        region: Option<&Region>,
        token: Option<String>,
    ) -> Result<(Vec<AccountRegion>, Option<String>), CallError> {
        let (instances, next) = self.instances_page_in(set, account, region, token.as_deref()).await?;
        Ok((instances.iter().map(Instance::place).collect(), next))
    }

    async fn instances_page_in(
        &self,
        set: &SetRef,
        account: Option<&AccountId>,
        region: Option<&Region>,
        token: Option<&str>,
    ) -> Result<(Vec<Instance>, Option<String>), CallError> {
        let request =
            (self.cloudformation.list_stack_instances().stack_set_name(set.id.name()).call_as(call_as(set)))
                .set_stack_instance_account(account.map(AccountId::to_string))
                .set_stack_instance_region(region.map(Region::to_string))
                .set_next_token(token.map(str::to_owned))
                .max_results(PAGE);
        let page = self.call("cloudformation:ListStackInstances", None, || request.clone().send()).await?;
        let instances = page.summaries.into_iter().flatten().map(instance_from).collect::<Result<_, _>>()?;
        Ok((instances, page.next_token.filter(|token| !token.is_empty())))
    }

    pub async fn overrides(&self, set: &SetRef, place: &AccountRegion) -> Result<Values, CallError> {
        const ACTION: &str = "cloudformation:DescribeStackInstance";
        let request = (self
            .cloudformation
            .describe_stack_instance()
            .stack_set_name(set.id.name())
            .call_as(call_as(set)))
        .stack_instance_account(place.account.as_str())
        .stack_instance_region(place.region.as_str());
        match self.call(ACTION, None, || request.clone().send()).await {
            Err(error) if error.is("StackInstanceNotFoundException") => {
                Err(CallError::transient(ACTION, "the instance has just gone".into()))
            }
            reply => {
                let instance = reply?
                    .stack_instance
                    .ok_or_else(|| CallError::unusable_reply(ACTION, "the reply has no instance".into()))?;
                Ok(values_of(instance.parameter_overrides()))
            }
        }
    }
}
