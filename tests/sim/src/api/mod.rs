//! The APIs: who may call them, and which function answers.

mod account;
mod change_set_view;
mod change_sets;
pub(crate) mod control_policies;
mod definition;
mod drift;
mod organizations;
mod policy_reads;
mod repair_role;
mod set_reads;
mod set_requests;
mod set_writes;
mod stack_reads;
mod stack_writes;
mod sts;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::error::{ApiError, ApiResult, require};
use crate::journal::principal_arn;
use crate::org::NOT_SUBSCRIBED;
use crate::wire::Input;
use crate::{Actor, Caller, Pairs, Sim, Template};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Service {
    CloudFormation,
    Organizations,
    Sts,
    Iam,
    Sqs,
    Sns,
    Account,
}

impl Service {
    pub fn name(self) -> &'static str {
        match self {
            Self::CloudFormation => "cloudformation",
            Self::Organizations => "organizations",
            Self::Sts => "sts",
            Self::Iam => "iam",
            Self::Sqs => "sqs",
            Self::Sns => "sns",
            Self::Account => "account",
        }
    }
}

pub(crate) struct Invocation<'a> {
    pub service: Service,
    pub api: &'a str,
    pub region: &'a str,
    pub caller: &'a Caller,
    pub actor: &'a Actor,
    pub input: Input<'a>,
}

impl Invocation<'_> {
    pub fn is_write(&self) -> bool {
        let reads = ["Describe", "List", "Get", "Detect"];
        // Another service's request keeps the prefix of its target.
        let api = self.api.rsplit('.').next().unwrap_or_default();
        self.service != Service::Sts && !reads.iter().any(|verb| api.starts_with(verb))
    }

    pub fn throttled(&self) -> ApiError {
        match self.service {
            Service::Organizations => ApiError::client("TooManyRequestsException", "Rate exceeded"),
            Service::Account => ApiError::new(429, "TooManyRequestsException", "Rate exceeded"),
            Service::Sqs => ApiError::new(403, "RequestThrottled", "Request is throttled."),
            _ => ApiError::client("Throttling", "Rate exceeded"),
        }
    }

    pub fn denied(&self) -> ApiError {
        let user = principal_arn(&self.caller.account, self.caller.role.as_deref());
        let message =
            format!("User: {user} is not authorized to perform: {}:{}", self.service.name(), self.api);
        match self.service {
            Service::Organizations => ApiError::client("AccessDeniedException", message),
            Service::Account => ApiError::new(403, "AccessDeniedException", message),
            Service::Sns => ApiError::new(403, "AuthorizationError", message),
            _ => ApiError::new(403, "AccessDenied", message),
        }
    }

    pub fn server_error(&self) -> ApiError {
        let code = match self.service {
            Service::Organizations => "ServiceException",
            Service::Iam => "ServiceFailure",
            Service::Sns => "InternalError",
            _ => "InternalFailure",
        };
        ApiError::new(500, code, "The request failed because of an internal error")
    }
}

impl Sim {
    pub(crate) fn invoke(&mut self, call: &Invocation) -> ApiResult {
        let account = self.account(&call.caller.account);
        let region_is_off =
            call.service != Service::Organizations && account.disabled_regions.contains(call.region);
        if account.is_suspended() || region_is_off {
            return Err(ApiError::new(
                403,
                "InvalidClientTokenId",
                "The security token included in the request is invalid",
            ));
        }
        if !account.is_subscribed(self.now) && !matches!(call.service, Service::Sts | Service::Organizations)
        {
            return Err(ApiError::new(403, "OptInRequired", NOT_SUBSCRIBED));
        }
        // As a region deny usually does, it spares the global services.
        let is_regional = matches!(call.service, Service::CloudFormation | Service::Sqs | Service::Sns);
        if is_regional && account.denied_regions.contains(call.region)
            || self.is_denied_by_control_policy(call)
        {
            let denied = call.denied();
            let message = format!("{} with an explicit deny in a service control policy", denied.message);
            return Err(ApiError { message, ..denied });
        }
        if call.api.starts_with("DynamoDB_") {
            return Err(ApiError::client("ResourceNotFoundException", "Requested resource not found"));
        }
        let is_reader = call.caller.role.as_ref().is_some_and(|role| role.contains("-read-"));
        if call.is_write() && is_reader || self.is_beyond_the_repair_role(call) {
            return Err(call.denied());
        }
        match call.service {
            Service::Sts => self.sts(call),
            Service::Account => self.list_regions(call),
            Service::Organizations => self.organizations(call),
            Service::CloudFormation => self.cloudformation(call),
            Service::Iam | Service::Sqs | Service::Sns => self.read_policy(call),
        }
    }

    fn cloudformation(&mut self, call: &Invocation) -> ApiResult {
        match call.api {
            "DescribeOrganizationsAccess" => self.describe_organizations_access(call),
            "ListStackSets" => self.list_stack_sets(call),
            "DescribeStackSet" => self.describe_stack_set(call),
            "ListStackInstances" => self.list_stack_instances(call),
            "DescribeStackInstance" => self.describe_stack_instance(call),
            "ListStackSetOperations" => self.list_stack_set_operations(call),
            "DescribeStackSetOperation" => self.describe_stack_set_operation(call),
            "ListStackSetOperationResults" => self.list_stack_set_operation_results(call),
            "ListStackSetAutoDeploymentTargets" => self.list_auto_deployment_targets(call),
            "CreateStackSet" => self.create_stack_set(call),
            "DeleteStackSet" => self.delete_stack_set(call),
            "UpdateStackSet"
            | "CreateStackInstances"
            | "UpdateStackInstances"
            | "DeleteStackInstances"
            | "DetectStackSetDrift" => self.submit_operation(call),
            "StopStackSetOperation" => self.stop_stack_set_operation(call),
            "DescribeStacks" => self.describe_stacks(call),
            "DescribeStackEvents" => self.describe_stack_events(call),
            "GetTemplate" => self.get_template(call),
            "ListStackResources" => self.list_stack_resources(call),
            "DescribeStackResources" => self.describe_stack_resources(call),
            "ListImports" => self.list_imports(call),
            "CreateStack" => self.create_stack(call),
            "UpdateStack" => self.update_stack(call),
            "ContinueUpdateRollback" => self.continue_update_rollback(call),
            "DeleteStack" => self.begin_stack_deletion(call),
            "UpdateTerminationProtection" => self.update_termination_protection(call),
            "DetectStackDrift" => self.detect_stack_drift(call),
            "DetectStackResourceDrift" => self.detect_stack_resource_drift(call),
            "DescribeStackDriftDetectionStatus" => self.describe_drift_detection_status(call),
            "DescribeStackResourceDrifts" => self.describe_stack_resource_drifts(call),
            "CreateChangeSet" => self.create_change_set(call),
            "DescribeChangeSet" => self.describe_change_set(call),
            "DescribeEvents" => self.describe_events(call),
            "ListChangeSets" => self.list_change_sets(call),
            "ExecuteChangeSet" => self.execute_change_set(call),
            "DeleteChangeSet" => self.delete_change_set(call),
            other => Err(ApiError::unknown_action(other)),
        }
    }
}

pub(crate) fn time(at: Timestamp) -> String {
    format!("{at:.3}")
}

/// CloudFormation keeps the real text, and returns a `?` for each character that is not ASCII.
fn without_non_ascii(mut shown: Value) -> Value {
    fn replace(value: &mut Value) {
        match value {
            Value::String(text) if !text.is_ascii() => {
                *text = text.replace(|letter: char| !letter.is_ascii(), "?")
            }
            Value::Array(items) => items.iter_mut().for_each(replace),
            Value::Object(members) => members.values_mut().for_each(replace),
            _ => {}
        }
    }
    replace(&mut shown);
    shown
}

pub(crate) fn tag_list(tags: &Pairs) -> Value {
    tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect()
}

fn parameter_list(template: &Template, parameters: &Pairs, resolved: &Pairs) -> Value {
    let shown = parameters.iter().map(|(key, value)| {
        let resolved = resolved.get(key).map(|resolved| template.shown(key, resolved));
        json!({"ParameterKey": key, "ParameterValue": template.shown(key, value), "ResolvedValue": resolved})
    });
    shown.collect()
}

/// Stack, set and change set names, and operation ids.
fn is_identifier(text: &str) -> bool {
    text.len() <= 128
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-')
}

fn required_name<'a>(input: Input<'a>, field: &str) -> ApiResult<&'a str> {
    let name = input.required(field)?;
    let is_valid = is_identifier(name) && name.starts_with(|first: char| first.is_ascii_alphabetic());
    require(is_valid, format!("{field} must match [a-zA-Z][-a-zA-Z0-9]* in 128 characters"))?;
    Ok(name)
}
