//! Deploys and deletes stacks on someone's behalf, with the journal entries and events that follow.

use std::sync::Arc;

use super::{Applied, Definition, Estate, Plan};
use crate::events::Identity;
use crate::{Actor, Cause, Change, Sim, Spelling};

/// Who is behind a change to a stack, for the journal and for CloudTrail.
#[derive(Clone)]
pub(crate) struct Deployer {
    pub cause: Cause,
    pub identity: Identity,
}

impl Deployer {
    pub fn direct(actor: &Actor) -> Self {
        Self { cause: actor.clone().into(), identity: Identity::of(actor) }
    }
}

impl Sim {
    #[track_caller]
    pub(crate) fn estate(&self, account: &str) -> &Estate {
        self.account(account).estate.get()
    }

    #[track_caller]
    pub(crate) fn estate_mut(&mut self, account: &str) -> &mut Estate {
        self.account_mut(account).estate.get_mut()
    }

    pub(crate) fn new_stack_id(&mut self, account: &str, region: &str, name: &str) -> String {
        format!("arn:aws:cloudformation:{region}:{account}:stack/{name}/{}", self.ids.uuid())
    }

    pub(crate) fn plan(
        &self,
        account: &str,
        stack_id: &str,
        definition: &Definition,
        revert_drift: bool,
    ) -> Result<Plan, String> {
        let estate = self.estate(account);
        let stack = &estate.stacks[stack_id];
        let mut plan = estate.plan(stack, definition, revert_drift, &self.hosted_templates)?;
        let changed = plan.resources.values().filter(|new| {
            self.switches.deletion_policy_is_an_update
                && stack
                    .resources
                    .get(&new.logical_id)
                    .is_some_and(|old| old.retain_on_delete != new.retain_on_delete)
        });
        plan.new_deletion_policies = changed.map(|it| it.logical_id.clone()).collect();
        Ok(plan)
    }

    /// Applies a plan, or rolls the stack back and gives the reason.
    pub(crate) fn deploy_plan(
        &mut self,
        account: &str,
        stack_id: &str,
        plan: Result<Plan, String>,
        by: &Deployer,
    ) -> Result<(), String> {
        let now = self.now;
        let plan = self.account(account).deployment_failure.clone().map_or(plan, Err);
        let estate = self.estate_mut(account);
        let stack = &estate.stacks[stack_id];
        if stack.deleted.is_some() {
            return Err(format!("Stack [{stack_id}] does not exist"));
        }
        let (creating, before) = (!stack.was_deployed(), Arc::new(stack.definition()));
        if let Some(plan) = plan.as_ref().ok().filter(|plan| estate.meets_blocker(stack_id, plan)) {
            let mut applied = Applied::default();
            let reason = estate.fail_rollback(stack_id, plan, now, &mut applied);
            self.publish(account, stack_id, applied, by);
            return Err(reason);
        }
        let result = plan.and_then(|plan| estate.apply(stack_id, plan, now));
        let stack = estate.stack_mut(stack_id);
        match result {
            Ok(mut applied) => {
                let after = Arc::new(stack.definition());
                applied.changes.push(if creating {
                    Change::StackCreated
                } else {
                    Change::StackUpdated { before, after }
                });
                self.publish(account, stack_id, applied, by);
                Ok(())
            }
            Err(reason) => {
                stack.status = if creating { "ROLLBACK_COMPLETE" } else { "UPDATE_ROLLBACK_COMPLETE" };
                stack.status_reason = Some(reason.clone());
                stack.updated = (!creating).then_some(now);
                Err(reason)
            }
        }
    }

    pub(crate) fn destroy_stack(
        &mut self,
        account: &str,
        stack_id: &str,
        by: &Deployer,
    ) -> Result<(), String> {
        let (now, mut applied) = (self.now, Applied::default());
        let estate = self.estate_mut(account);
        if estate.stacks[stack_id].deleted.is_some() {
            return Ok(());
        }
        let result = estate.delete(stack_id, now, &mut applied);
        self.publish(account, stack_id, applied, by);
        result
    }

    /// Deletes a stack behind the back of the set that may own it.
    pub(crate) fn destroy_stack_directly(
        &mut self,
        account: &str,
        stack_id: &str,
        by: &Deployer,
    ) -> Result<(), String> {
        self.destroy_stack(account, stack_id, by)?;
        if self.switches.deleted_stack_outdates_instance {
            let place = (account.to_string(), self.estate(account).stacks[stack_id].region.clone());
            let instances = self.sets.iter_mut().filter_map(|set| set.instances.get_mut(&place));
            for instance in instances.filter(|instance| instance.stack_id.as_deref() == Some(stack_id)) {
                instance.mark("OUTDATED", "FAILED", Some(format!("Stack [{stack_id}] does not exist")));
            }
        }
        Ok(())
    }

    pub(crate) fn publish(&mut self, account: &str, stack_id: &str, applied: Applied, by: &Deployer) {
        let subject = self.estate(account).stacks[stack_id].subject();
        for change in applied.changes {
            self.account_mut(account).track_roles(&change);
            self.record(&by.cause, subject.clone(), change);
        }
        let identity = by.identity.clone().through_cloudformation();
        for resource in &applied.destroyed {
            self.emit_deletion(resource, &identity, Spelling::Usual, false);
        }
        for (other, applied) in applied.elsewhere {
            self.publish(account, &other, applied, by);
        }
    }
}
