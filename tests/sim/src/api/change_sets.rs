//! Change sets, ordinary and drift-aware.

use serde_json::{Value, json};

use super::change_set_view::View;
use super::definition::{self, Carried};
use super::{Invocation, parameter_list, required_name, tag_list, time};
use crate::error::{ApiError, ApiResult, require};
use crate::stacks::{ChangeSet, Deployer, Plan, Step};
use crate::wire::Page;
use crate::{Pairs, RevertDrift, Settings, Sim};

const NO_CHANGES: &str =
    "The submitted information didn't contain changes. Submit different information to create a change set.";
const FAILED_VALIDATION: &str = "The following hook(s)/validation failed: [AWS::EarlyValidation::ResourceExistenceCheck]. \
    To troubleshoot Early Validation errors, use the DescribeEvents API for detailed failure information.";

impl Sim {
    pub(super) fn create_change_set(&mut self, call: &Invocation) -> ApiResult {
        let (input, account) = (call.input, &call.caller.account);
        let name = required_name(input, "ChangeSetName")?;
        require(
            input.text("ChangeSetType").is_none_or(|kind| kind == "UPDATE"),
            "The simulator has only UPDATE change sets",
        )?;
        let stack = self.named_stack(call)?;
        let client_token = input.text("ClientToken").map(String::from);
        if let Ok(first) = self.find_change_set(call) {
            return match client_token.is_some() && first.client_token == client_token {
                true => Ok(json!({"Id": first.id, "StackId": first.stack_id})),
                false => Err(ApiError::client(
                    "AlreadyExistsException",
                    format!("ChangeSet [{name}] already exists"),
                )),
            };
        }
        stack.check_updatable(true).map_err(ApiError::validation)?;
        let definition = definition::read(input, Some(&stack.definition()), Carried::default(), self)?;
        let reverts_drift = input.text("DeploymentMode") == Some("REVERT_DRIFT");
        let support = if stack.stack_set.is_some() { self.switches.revert_drift } else { RevertDrift::Works };
        require(
            !reverts_drift || support != RevertDrift::Refused,
            "REVERT_DRIFT is not supported for a stack that belongs to a StackSet",
        )?;
        let (stack_id, generation) = (stack.id.clone(), stack.generation);
        let plan = self.plan(account, &stack_id, &definition, reverts_drift && support == RevertDrift::Works);
        let plan = if self.account(account).validation_failure.is_some() {
            Err(FAILED_VALIDATION.into())
        } else {
            plan
        };
        let id =
            format!("arn:aws:cloudformation:{}:{account}:changeSet/{name}/{}", call.region, self.ids.uuid());
        let output = json!({"Id": id, "StackId": stack_id});
        let change_set = ChangeSet {
            id: id.clone(),
            name: name.into(),
            stack_id,
            created: self.now,
            ready: self.now + self.settings.change_set_duration,
            definition,
            reverts_drift,
            generation,
            plan: plan.and_then(|plan| if plan.is_no_op() { Err(NO_CHANGES.into()) } else { Ok(plan) }),
            execution: None,
            client_token,
            execution_token: None,
        };
        self.estate_mut(account).change_sets.insert(id, change_set);
        Ok(output)
    }

    fn find_change_set(&self, call: &Invocation) -> ApiResult<&ChangeSet> {
        let (estate, given) = (self.estate(&call.caller.account), call.input.required("ChangeSetName")?);
        let found = if given.starts_with("arn:") {
            estate.change_sets.get(given).filter(|found| estate.stacks[&found.stack_id].region == call.region)
        } else {
            let stack = self.named_stack(call)?;
            // An executed change set gives up its name, and answers only to its ARN.
            let mut named = estate
                .change_sets
                .values()
                .filter(|one| one.execution.is_none_or(|status| status == "EXECUTE_IN_PROGRESS"));
            named.find(|one| one.stack_id == stack.id && one.name == given)
        };
        found.ok_or_else(|| {
            ApiError::new(404, "ChangeSetNotFound", format!("ChangeSet [{given}] does not exist"))
        })
    }

    /// The status and the execution status.
    fn change_set_status(&self, account: &str, change_set: &ChangeSet) -> (&'static str, &'static str) {
        let is_obsolete =
            self.estate(account).stacks[&change_set.stack_id].generation != change_set.generation;
        match (&change_set.plan, change_set.execution) {
            _ if self.now < change_set.ready => ("CREATE_IN_PROGRESS", "UNAVAILABLE"),
            (Err(_), _) => ("FAILED", "UNAVAILABLE"),
            (Ok(_), Some(execution)) => ("CREATE_COMPLETE", execution),
            (Ok(_), None) => ("CREATE_COMPLETE", if is_obsolete { "OBSOLETE" } else { "AVAILABLE" }),
        }
    }

    pub(super) fn describe_change_set(&self, call: &Invocation) -> ApiResult {
        let (account, change_set) = (&call.caller.account, self.find_change_set(call)?);
        let (status, execution) = self.change_set_status(account, change_set);
        let stack = &self.estate(account).stacks[&change_set.stack_id];
        let plan = change_set.plan.as_ref().ok().filter(|_| status == "CREATE_COMPLETE");
        let changes: Vec<Value> = plan.map_or_else(Vec::new, |plan| {
            let shows_values =
                change_set.reverts_drift || call.input.flag("IncludePropertyValues") == Some(true);
            let recreation = self.switches.recreation_action;
            View {
                stack,
                plan,
                hosted: &self.hosted_templates,
                reverts_drift: change_set.reverts_drift,
                shows_values,
                recreation,
            }
            .changes()
        });
        let never_empty = Settings { empty_pages: false, ..self.settings.clone() };
        let (changes, token) = Page::of(call.input, 100, &never_empty)?.of_list(changes, Some);
        let definition = plan.map_or(&change_set.definition, |plan| &plan.definition);
        let drift = plan
            .filter(|_| change_set.reverts_drift)
            .map(|plan| if has_drift(plan) { "DRIFTED" } else { "IN_SYNC" });
        Ok(json!({
            "ChangeSetId": change_set.id, "ChangeSetName": change_set.name, "StackId": stack.id, "StackName": stack.name,
            "CreationTime": time(change_set.created), "Status": status, "ExecutionStatus": execution,
            "StatusReason": change_set.plan.as_ref().err().filter(|_| status == "FAILED"),
            "Parameters": parameter_list(&definition.template, &definition.parameters, &Pairs::new()),
            "Tags": tag_list(&definition.tags), "Capabilities": definition.capabilities,
            "DeploymentMode": change_set.reverts_drift.then_some("REVERT_DRIFT"), "StackDriftStatus": drift,
            "Changes": changes, "NextToken": token,
        }))
    }

    /// Only a change set's failed validation.
    pub(super) fn describe_events(&self, call: &Invocation) -> ApiResult {
        let (account, change_set) = (&call.caller.account, self.find_change_set(call)?);
        let resources = &self.estate(account).stacks[&change_set.stack_id].resources;
        let failure = self.account(account).validation_failure.iter().filter(|_| change_set.plan.is_err());
        let events = failure.map(|(logical_id, reason)| json!({
            "EventType": "VALIDATION_ERROR", "LogicalResourceId": logical_id, "ValidationStatus": "FAILED", "ValidationStatusReason": reason,
            "ResourceType": resources.get(logical_id).map(|resource| &resource.resource_type),
        }));
        Ok(json!({"OperationEvents": Vec::from_iter(events)}))
    }

    /// One that has been executed is no longer listed.
    pub(super) fn list_change_sets(&self, call: &Invocation) -> ApiResult {
        let (account, stack) = (&call.caller.account, self.named_stack(call)?);
        let (summaries, token) =
            Page::of(call.input, 100, &self.settings)?.of_list(self.estate(account).change_sets.values(), |one| {
                let (status, execution) = self.change_set_status(account, one);
                let is_listed = one.stack_id == stack.id && !["EXECUTE_COMPLETE", "EXECUTE_FAILED"].contains(&execution);
                is_listed.then(|| json!({
                    "StackId": stack.id, "StackName": stack.name, "ChangeSetId": one.id, "ChangeSetName": one.name,
                    "CreationTime": time(one.created), "Status": status, "ExecutionStatus": execution,
                }))
            });
        Ok(json!({"Summaries": summaries, "NextToken": token}))
    }

    pub(super) fn execute_change_set(&mut self, call: &Invocation) -> ApiResult {
        let (account, change_set) = (&call.caller.account, self.find_change_set(call)?);
        let token = call.input.text("ClientRequestToken").map(String::from);
        if token.is_some() && change_set.execution_token == token {
            return match self.switches.replay_succeeds {
                true => Ok(json!({})),
                false => Err(ApiError::client(
                    "TokenAlreadyExistsException",
                    "The client request token is already in use",
                )),
            };
        }
        let (id, stack_id, plan) =
            (change_set.id.clone(), change_set.stack_id.clone(), change_set.plan.clone());
        let (_, execution) = self.change_set_status(account, change_set);
        if execution != "AVAILABLE" {
            let message = format!(
                "ChangeSet [{id}] cannot be executed in its current execution status of [{execution}]"
            );
            return Err(ApiError::client("InvalidChangeSetStatus", message));
        }
        let estate = self.estate(account);
        let disable_rollback = call.input.flag("DisableRollback") == Some(true);
        estate.stacks[&stack_id].check_updatable(disable_rollback).map_err(ApiError::validation)?;
        let restores_queue = (plan.iter().flat_map(|plan| &plan.changes)).any(|change| {
            change.step == Step::Restore && change.resource.properties.get("QueueName").is_some()
        });
        let name_is_free = estate
            .named_queue_deleted
            .filter(|_| restores_queue)
            .map(|at| at + self.settings.queue_name_cooldown);
        let due = self.stack_work_due().max(name_is_free.unwrap_or(self.now));

        let change_sets = &mut self.estate_mut(account).change_sets;
        change_sets
            .retain(|_, other| other.stack_id != stack_id || other.id == id || other.execution.is_some());
        change_sets
            .entry(id.clone())
            .and_modify(|own| (own.execution, own.execution_token) = (Some("EXECUTE_IN_PROGRESS"), token));
        let mut by = Deployer::direct(call.actor);
        by.cause.change_set = Some(id.clone());
        self.work_on_stack(
            (account, &stack_id),
            ("UPDATE_IN_PROGRESS", due),
            move |sim, account, stack_id| {
                let result = sim.deploy_plan(account, stack_id, plan, &by);
                let execution = Some(if result.is_ok() { "EXECUTE_COMPLETE" } else { "EXECUTE_FAILED" });
                sim.estate_mut(account).change_sets.entry(id).and_modify(|own| own.execution = execution);
                result
            },
        );
        Ok(json!({}))
    }

    /// Deleting a change set that does not exist succeeds.
    pub(super) fn delete_change_set(&mut self, call: &Invocation) -> ApiResult {
        let change_set = match self.find_change_set(call) {
            Err(error) if error.code == "ChangeSetNotFound" => return Ok(json!({})),
            found => found?,
        };
        let (id, (status, execution)) =
            (change_set.id.clone(), self.change_set_status(&call.caller.account, change_set));
        if status == "CREATE_IN_PROGRESS" || execution.starts_with("EXECUTE_") {
            let message = format!("ChangeSet [{id}] cannot be deleted in status {status} and {execution}");
            return Err(ApiError::client("InvalidChangeSetStatus", message));
        }
        self.estate_mut(&call.caller.account).change_sets.remove(&id);
        Ok(json!({}))
    }
}

fn has_drift(plan: &Plan) -> bool {
    plan.changes.iter().any(|change| change.step == Step::Restore || change.is_drifted())
}
