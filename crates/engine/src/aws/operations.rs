//! Writes to StackSets. Each is one attempt: only the caller knows whether another is safe.

use aws_sdk_cloudformation::types::{
    AccountFilterType, Capability, ConcurrencyMode, DeploymentTargets, Parameter, RegionConcurrencyType,
    StackSetOperationPreferences, Tag,
};
use stackmend_core::{
    model::{OperationId, Overrides, Region, SetRef, StackSet},
    policy::{Amount, Preferences},
    repair::{Request, Verb},
};

use super::{Aws, CallError, stack_sets::call_as};

pub(super) fn parameters(overrides: &Overrides) -> Vec<Parameter> {
    let parameter = |(key, value): (&String, &Option<String>)| {
        let builder = Parameter::builder().parameter_key(key).set_parameter_value(value.clone());
        builder.set_use_previous_value(value.is_none().then_some(true)).build()
    };
    overrides.iter().map(parameter).collect()
}

fn strings<T: ToString>(items: impl IntoIterator<Item = T>) -> Option<Vec<String>> {
    Some(items.into_iter().map(|item| item.to_string()).collect())
}

fn preferences_of(
    preferences: &Preferences,
    region_order: &[Region],
) -> Option<StackSetOperationPreferences> {
    let split = |amount| match amount {
        Some(Amount::Count(count)) => (Some(i32::from(count)), None),
        Some(Amount::Percent(percent)) => (None, Some(i32::from(percent))),
        None => (None, None),
    };
    let (concurrent, tolerated) = (split(preferences.max_concurrent), split(preferences.failure_tolerance));
    let regions =
        |parallel| if parallel { RegionConcurrencyType::Parallel } else { RegionConcurrencyType::Sequential };
    let is_ordered = !region_order.is_empty() && preferences.parallel_regions != Some(true);
    let built = StackSetOperationPreferences::builder()
        .set_max_concurrent_count(concurrent.0)
        .set_max_concurrent_percentage(concurrent.1)
        .set_failure_tolerance_count(tolerated.0)
        .set_failure_tolerance_percentage(tolerated.1)
        .set_region_order(strings(region_order).filter(|_| is_ordered))
        .set_region_concurrency_type(preferences.parallel_regions.map(regions))
        // In AWS's default mode the tolerance caps the concurrency, and `max_concurrent` would do nothing.
        .set_concurrency_mode(preferences.max_concurrent.map(|_| ConcurrencyMode::SoftFailureTolerance));
    (is_ordered || *preferences != Preferences::default()).then(|| built.build())
}

impl Aws {
    /// Waits for the request's turn in the rate budget, so that `submit` sends at once.
    pub async fn await_turn(&self, request: &Request) -> Result<(), CallError> {
        self.admit(action_of(request), None).await
    }

    pub async fn submit(
        &self,
        set: &StackSet,
        request: &Request,
        id: &OperationId,
        preferences: &Preferences,
        region_order: &[Region],
    ) -> Result<(), CallError> {
        let client = &self.cloudformation;
        macro_rules! send {
            ($builder:expr) => {{
                let builder = $builder
                    .stack_set_name(set.set.id.name())
                    .call_as(call_as(&set.set))
                    .operation_id(id.as_str());
                let sent = Box::pin(
                    builder.set_operation_preferences(preferences_of(preferences, region_order)).send(),
                )
                .await;
                sent.map(drop).map_err(|error| CallError::new(action_of(request), error))
            }};
        }
        match request {
            Request::Instances { verb, ou, accounts, regions } => {
                let targets = ou.as_ref().map(|ou| {
                    let targets = DeploymentTargets::builder()
                        .organizational_unit_ids(ou.as_str())
                        .set_accounts(strings(accounts));
                    targets.account_filter_type(AccountFilterType::Intersection).build()
                });
                let accounts = strings(accounts).filter(|_| ou.is_none());
                macro_rules! aimed {
                    ($builder:expr) => {
                        send!(
                            $builder
                                .set_deployment_targets(targets)
                                .set_accounts(accounts)
                                .set_regions(strings(regions))
                        )
                    };
                }
                match verb {
                    Verb::Create(overrides) => aimed!(
                        client
                            .create_stack_instances()
                            .set_parameter_overrides(overrides.as_ref().map(parameters))
                    ),
                    Verb::Update(overrides) => aimed!(
                        client
                            .update_stack_instances()
                            .set_parameter_overrides(overrides.as_ref().map(parameters))
                    ),
                    Verb::Delete { retain_stacks } => {
                        aimed!(client.delete_stack_instances().retain_stacks(*retain_stacks))
                    }
                }
            }
            Request::DropTarget { ou, regions } => {
                let targets = DeploymentTargets::builder().organizational_unit_ids(ou.as_str()).build();
                send!(
                    client
                        .delete_stack_instances()
                        .deployment_targets(targets)
                        .set_regions(strings(regions))
                        .retain_stacks(true)
                )
            }
            // What becomes of a field that is left out is not documented, so each one is sent again.
            Request::TagSet { tags } => send!(
                client
                    .update_stack_set()
                    .use_previous_template(true)
                    .set_tags(Some(
                        tags.iter()
                            .map(|(key, value)| Tag::builder().key(key).value(value).build())
                            .collect()
                    ))
                    .set_parameters(Some(parameters(
                        &set.parameters.keys().map(|key| (key.clone(), None)).collect()
                    )))
                    .set_capabilities(Some(
                        set.capabilities.iter().map(|name| Capability::from(name.as_str())).collect()
                    ))
                    .set_description(set.description.clone().filter(|description| !description.is_empty()))
                    .set_administration_role_arn(set.administration_role.clone())
                    .set_execution_role_name(set.execution_role.clone())
            ),
            Request::ChangeSets | Request::ContinueRollbacks | Request::DeleteStacks => {
                Err(CallError::unusable_reply(
                    action_of(request),
                    "a call to a member stack is not a StackSet operation".into(),
                ))
            }
        }
    }

    pub async fn stop_operation(&self, set: &SetRef, id: &OperationId) -> Result<(), CallError> {
        let request = self
            .cloudformation
            .stop_stack_set_operation()
            .stack_set_name(set.id.name())
            .call_as(call_as(set));
        match self
            .call("cloudformation:StopStackSetOperation", None, || {
                request.clone().operation_id(id.as_str()).send()
            })
            .await
        {
            Err(ending_anyway) if ending_anyway.is("InvalidOperationException") => Ok(()),
            reply => reply.map(drop),
        }
    }
}

fn action_of(request: &Request) -> &'static str {
    match request {
        Request::Instances { verb: Verb::Create(_), .. } => "cloudformation:CreateStackInstances",
        Request::Instances { verb: Verb::Update(_), .. } => "cloudformation:UpdateStackInstances",
        Request::Instances { verb: Verb::Delete { .. }, .. } | Request::DropTarget { .. } => {
            "cloudformation:DeleteStackInstances"
        }
        Request::TagSet { .. } => "cloudformation:UpdateStackSet",
        Request::ChangeSets => "cloudformation:CreateChangeSet",
        Request::ContinueRollbacks => "cloudformation:ContinueUpdateRollback",
        Request::DeleteStacks => "cloudformation:DeleteStack",
    }
}
