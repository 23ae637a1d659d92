//! The calls that create, update, roll back and delete one stack directly.

use jiff::Timestamp;
use serde_json::json;

use super::definition::{self, Carried};
use super::{Invocation, required_name};
use crate::error::{ApiError, ApiResult, require};
use crate::events::{NO_UPDATES, Origin};
use crate::stacks::{Applied, Deployer, ROLLBACK_FAILED};
use crate::{Sim, Stack};

impl Sim {
    /// Shows `status` until `due`, then does the work. Its failure shows in the stack's status.
    pub(super) fn work_on_stack(
        &mut self,
        (account, stack_id): (&str, &str),
        (status, due): (&'static str, Timestamp),
        work: impl FnOnce(&mut Sim, &str, &str) -> Result<(), String> + Send + 'static,
    ) {
        self.estate_mut(account).stack_mut(stack_id).status = status;
        let (account, stack_id) = (account.to_string(), stack_id.to_string());
        let finish = move |sim: &mut Sim| drop(work(sim, &account, &stack_id));
        if self.setting_up { finish(self) } else { self.at(due, finish) }
    }

    pub(super) fn stack_work_due(&self) -> Timestamp {
        self.now + self.settings.stack_duration
    }

    pub(super) fn create_stack(&mut self, call: &Invocation) -> ApiResult {
        let (account, name) = (&call.caller.account, required_name(call.input, "StackName")?);
        if self.named_stack(call).is_ok() {
            return Err(ApiError::client("AlreadyExistsException", format!("Stack [{name}] already exists")));
        }
        let definition = definition::read(call.input, None, Carried::default(), self)?;
        let (id, now, by) =
            (self.new_stack_id(account, call.region, name), self.now, Deployer::direct(call.actor));
        let estate = self.estate_mut(account);
        estate.open_stack(Stack::new(&id, None, &definition, now));
        estate.stack_mut(&id).termination_protection =
            call.input.flag("EnableTerminationProtection") == Some(true);
        estate.stack_mut(&id).service_role = call.input.text("RoleARN").map(String::from);
        self.emit_stack_call(origin(call, &by), "CreateStack", name);
        self.work_on_stack(
            (account, &id),
            ("CREATE_IN_PROGRESS", self.stack_work_due()),
            move |sim, account, id| {
                sim.deploy_plan(account, id, sim.plan(account, id, &definition, false), &by)
            },
        );
        Ok(json!({"StackId": id}))
    }

    pub(super) fn update_stack(&mut self, call: &Invocation) -> ApiResult {
        let (account, stack) = (&call.caller.account, self.named_stack(call)?);
        let disable_rollback = call.input.flag("DisableRollback") == Some(true);
        stack.check_updatable(disable_rollback).map_err(ApiError::validation)?;
        let definition = definition::read(call.input, Some(&stack.definition()), Carried::default(), self)?;
        let (id, by) = (stack.id.clone(), Deployer::direct(call.actor));
        let plan = self.plan(account, &id, &definition, false);
        if plan.as_ref().is_ok_and(|plan| plan.is_no_op()) {
            self.emit_no_op_update(origin(call, &by));
            return Err(ApiError::validation(NO_UPDATES));
        }
        if let Some(role) = call.input.text("RoleARN") {
            self.estate_mut(account).stack_mut(&id).service_role = Some(role.into());
        }
        self.emit_stack_call(origin(call, &by), "UpdateStack", call.input.required("StackName")?);
        self.work_on_stack(
            (account, &id),
            ("UPDATE_IN_PROGRESS", self.stack_work_due()),
            move |sim, account, id| sim.deploy_plan(account, id, plan, &by),
        );
        Ok(json!({"StackId": id}))
    }

    pub(super) fn continue_update_rollback(&mut self, call: &Invocation) -> ApiResult {
        let (account, stack) = (&call.caller.account, self.named_stack(call)?);
        let token = call.input.text("ClientRequestToken");
        if token.is_some_and(|token| stack.rollback_tokens.contains(token)) {
            return Err(ApiError::client(
                "TokenAlreadyExistsException",
                "The client request token is already in use",
            ));
        }
        require(stack.parent_id.is_none(), "RollbackUpdatedStack cannot be invoked on child stacks")?;
        require(
            stack.status == ROLLBACK_FAILED,
            "RollbackUpdatedStack cannot be called from current stack status",
        )?;
        let (skip, skippable) = (call.input.texts("ResourcesToSkip"), self.estate(account).skippable(stack));
        require(
            skip.iter().all(|name| skippable.contains(name)),
            "Only resources in the UPDATE_FAILED state because a rollback failed can be skipped",
        )?;
        let (id, by) = (stack.id.clone(), Deployer::direct(call.actor));
        let stack = self.estate_mut(account).stack_mut(&id);
        stack.rollback_tokens.extend(token.map(String::from));
        stack.status_reason = Some("User Initiated".into());
        self.emit_stack_call(origin(call, &by), "ContinueUpdateRollback", call.input.required("StackName")?);
        let progress = ("UPDATE_ROLLBACK_IN_PROGRESS", self.stack_work_due());
        self.work_on_stack((account, &id), progress, move |sim, account, id| {
            let (now, mut applied) = (sim.now, Applied::default());
            if sim.estate(account).stacks[id].deleted.is_none() {
                sim.estate_mut(account).continue_rollback(id, &skip, now, &mut applied);
                sim.publish(account, id, applied, &by);
            }
            Ok(())
        });
        Ok(json!({}))
    }

    /// Deleting a stack that does not exist succeeds.
    pub(super) fn begin_stack_deletion(&mut self, call: &Invocation) -> ApiResult {
        let named = call.input.required("StackName")?;
        let Some(stack) = self.named_stack(call).ok().filter(|stack| stack.deleted.is_none()) else {
            return Ok(json!({}));
        };
        stack.check_unprotected().map_err(ApiError::validation)?;
        let (id, status, by) = (stack.id.clone(), stack.status, Deployer::direct(call.actor));
        require(
            !(status.starts_with("UPDATE_") && status.ends_with("_IN_PROGRESS")),
            format!("Stack [{id}] cannot be deleted while in status {status}"),
        )?;
        self.emit_stack_call(origin(call, &by), "DeleteStack", named);
        let progress = ("DELETE_IN_PROGRESS", self.stack_work_due());
        self.work_on_stack((&call.caller.account, &id), progress, move |sim, account, id| {
            let stack = sim.estate_mut(account).stack_mut(id);
            if stack.deleted.is_none() {
                // An export in use cancels the deletion, and the stack is as it was.
                stack.status = status;
            }
            sim.destroy_stack_directly(account, id, &by)
        });
        Ok(json!({}))
    }

    pub(super) fn update_termination_protection(&mut self, call: &Invocation) -> ApiResult {
        let id = self.named_stack(call)?.id.clone();
        let enabled = call.input.flag("EnableTerminationProtection");
        let enabled =
            enabled.ok_or_else(|| ApiError::validation("EnableTerminationProtection must be specified"))?;
        self.estate_mut(&call.caller.account).stack_mut(&id).termination_protection = enabled;
        Ok(json!({"StackId": id}))
    }
}

fn origin<'a>(call: &Invocation<'a>, by: &'a Deployer) -> Origin<'a> {
    Origin { account: &call.caller.account, region: call.region, identity: &by.identity }
}
