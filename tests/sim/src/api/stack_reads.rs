//! The calls that read stacks in the caller's account and region.

use serde_json::{Value, json};

use super::{Invocation, parameter_list, tag_list, time, without_non_ascii};
use crate::error::{ApiError, ApiResult, require};
use crate::wire::Page;
use crate::{Pairs, Resource, Sim, Stack, Template};

const PAGE_SIZE: usize = 100;

impl Sim {
    pub(super) fn named_stack(&self, call: &Invocation) -> ApiResult<&Stack> {
        self.estate(&call.caller.account).find(call.region, call.input.required("StackName")?)
    }

    pub(super) fn describe_stacks(&self, call: &Invocation) -> ApiResult {
        if call.input.has("StackName") {
            let stack = self.named_stack(call)?;
            let mut shown = self.show_stack(stack);
            // AWS reports this only for a stack that is asked for by name.
            shown["EnableTerminationProtection"] = stack.termination_protection.into();
            return Ok(json!({"Stacks": [shown]}));
        }
        let page = Page::of(call.input, PAGE_SIZE, &self.settings)?;
        let rest = self.estate(&call.caller.account).stacks_in(call.region, page.after);
        let (stacks, token) = page.fill(rest, |stack| stack.name.clone());
        Ok(
            json!({"Stacks": stacks.into_iter().map(|stack| self.show_stack(stack)).collect::<Value>(), "NextToken": token}),
        )
    }

    fn show_stack(&self, stack: &Stack) -> Value {
        let (template, parameters) = self.shown_definition(stack);
        let outputs = stack.outputs.iter().map(|output| {
            json!({"OutputKey": output.key, "OutputValue": output.value, "ExportName": output.export_name})
        });
        // Once the rollback has ended, AWS gives the reason only in the stack's events.
        let reason = stack.status_reason.as_ref().filter(|_| stack.status != "UPDATE_ROLLBACK_COMPLETE");
        without_non_ascii(json!({
            "StackId": stack.id, "StackName": stack.name, "Description": template.document["Description"].as_str(),
            "ParentId": stack.parent_id, "RootId": stack.root_id, "RoleARN": stack.service_role,
            "StackStatus": stack.status, "StackStatusReason": reason,
            "Parameters": parameter_list(template, parameters, &stack.resolved),
            "Tags": tag_list(&stack.tags), "Capabilities": stack.capabilities, "Outputs": outputs.collect::<Value>(),
            "CreationTime": time(stack.created), "LastUpdatedTime": stack.updated.map(time),
            "DeletionTime": stack.deleted.map(time), "DisableRollback": false,
            "DriftInformation": {"StackDriftStatus": stack.drift_status, "LastCheckTimestamp": stack.drift_checked.map(time)},
        }))
    }

    /// Only the events of the stack itself, for its last operation.
    pub(super) fn describe_stack_events(&self, call: &Invocation) -> ApiResult {
        let stack = self.named_stack(call)?;
        let (reason, began) = (stack.status_reason.as_deref(), stack.updated.unwrap_or(stack.created));
        let mut events = match stack.status {
            "UPDATE_ROLLBACK_COMPLETE" => vec![(stack.status, None), ("UPDATE_ROLLBACK_IN_PROGRESS", reason)],
            status => vec![(status, reason)],
        };
        let first = if stack.updated.is_some() { "UPDATE_IN_PROGRESS" } else { "CREATE_IN_PROGRESS" };
        events.push((first, Some("User Initiated")));
        let (events, token) =
            Page::of(call.input, PAGE_SIZE, &self.settings)?.of_list(events, |(status, reason)| {
                Some(json!({
                    "StackId": stack.id, "StackName": stack.name, "EventId": format!("{status}-{began}"),
                    "LogicalResourceId": stack.name, "PhysicalResourceId": stack.id,
                    "ResourceType": "AWS::CloudFormation::Stack", "Timestamp": time(began),
                    "ResourceStatus": status, "ResourceStatusReason": reason,
                }))
            });
        Ok(json!({"StackEvents": events, "NextToken": token}))
    }

    fn shown_definition<'a>(&self, stack: &'a Stack) -> (&'a Template, &'a Pairs) {
        match stack.failed_update.as_ref().filter(|_| self.switches.failed_rollback_shows_new_template) {
            Some(failed) => (&failed.definition.template, &failed.definition.parameters),
            None => (&stack.template, &stack.parameters),
        }
    }

    pub(super) fn get_template(&self, call: &Invocation) -> ApiResult {
        let (template, _) = self.shown_definition(self.named_stack(call)?);
        Ok(without_non_ascii(
            json!({"TemplateBody": template.body, "StagesAvailable": ["Original", "Processed"]}),
        ))
    }

    pub(super) fn list_stack_resources(&self, call: &Invocation) -> ApiResult {
        let stack = self.named_stack(call)?;
        let (summaries, token) = Page::of(call.input, PAGE_SIZE, &self.settings)?
            .of_list(stack.resources.values(), |resource| {
                Some(show_resource(stack, resource, "LastUpdatedTimestamp"))
            });
        Ok(json!({"StackResourceSummaries": summaries, "NextToken": token}))
    }

    pub(super) fn describe_stack_resources(&self, call: &Invocation) -> ApiResult {
        let stack = match call.input.text("PhysicalResourceId") {
            None => self.named_stack(call)?,
            Some(physical_id) => {
                require(
                    !call.input.has("StackName"),
                    "Only one of StackName and PhysicalResourceId can be specified",
                )?;
                let owners = self.estate(&call.caller.account).stacks.values().filter(|stack| {
                    stack.region == call.region
                        && stack.resources.values().any(|one| one.physical_id == physical_id)
                });
                let owner = owners.max_by_key(|stack| (stack.deleted.is_none(), stack.created));
                owner
                    .ok_or_else(|| ApiError::validation(format!("Stack for {physical_id} does not exist")))?
            }
        };
        let wanted = call.input.text("LogicalResourceId");
        let resources =
            stack.resources.values().filter(|resource| wanted.is_none_or(|id| id == resource.logical_id));
        let shown = resources.take(PAGE_SIZE).map(|resource| {
            let mut shown = show_resource(stack, resource, "Timestamp");
            (shown["StackId"], shown["StackName"]) = (json!(stack.id), json!(stack.name));
            shown
        });
        Ok(json!({"StackResources": shown.collect::<Value>()}))
    }

    pub(super) fn list_imports(&self, call: &Invocation) -> ApiResult {
        let export = call.input.required("ExportName")?;
        let importers: Vec<&Stack> =
            self.estate(&call.caller.account).importers(call.region, export).collect();
        require(!importers.is_empty(), format!("Export '{export}' is not imported by any stack."))?;
        let (names, token) =
            Page::of(call.input, PAGE_SIZE, &self.settings)?.of_list(importers, |stack| Some(&stack.name));
        Ok(json!({"Imports": names, "NextToken": token}))
    }
}

fn show_resource(stack: &Stack, resource: &Resource, time_field: &str) -> Value {
    let drift =
        stack.drifts.get(&resource.logical_id).and_then(|drift| drift["StackResourceDriftStatus"].as_str());
    json!({
        "LogicalResourceId": resource.logical_id, "PhysicalResourceId": resource.physical_id,
        "ResourceType": resource.resource_type, "ResourceStatus": resource.status,
        "ResourceStatusReason": resource.status_reason,
        time_field: time(resource.updated.unwrap_or(stack.created)),
        "DriftInformation": {"StackResourceDriftStatus": drift.unwrap_or("NOT_CHECKED")},
    })
}
