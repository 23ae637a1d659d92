//! Leaves stacks and instances in states that are not healthy, and makes drift detection go wrong.

use std::sync::Arc;

use super::{At, StackRef, accepted};
use crate::events::Origin;
use crate::stacks::{Applied, Blocker, Deployer};
use crate::{Actor, Definition, DriftFault, Sim, Template};

impl Sim {
    /// From now on each real update of the stack fails, and its rollback fails on this resource.
    #[track_caller]
    pub fn block_rollback<'a>(&mut self, stack: impl Into<StackRef<'a>>, logical_id: &str, reason: &str) {
        let stack = self.stack_mut(stack);
        let logical_id = stack.resource_mut(logical_id).logical_id.clone();
        stack.rollback_blocker = Some(Blocker { logical_id, reason: reason.into() });
    }

    /// Removes the cause. The stack stays as it is until someone continues the rollback.
    #[track_caller]
    pub fn unblock_rollback<'a>(&mut self, stack: impl Into<StackRef<'a>>) {
        self.stack_mut(stack).rollback_blocker = None;
    }

    /// Someone has updated the stack directly, and the rollback has failed on this resource. The
    /// cause remains, and the set notices nothing. A nested stack takes its parents along.
    #[track_caller]
    pub fn fail_rollback<'a>(&mut self, stack: impl Into<StackRef<'a>>, logical_id: &str, reason: &str) {
        let stack = stack.into();
        self.fail_rollback_of(stack, &self.referred_stack(stack).template.body.clone(), logical_id, reason);
    }

    /// The same for an update to `template`. The resources that it adds exist until the rollback ends.
    #[track_caller]
    pub fn fail_rollback_of<'a>(
        &mut self,
        stack: impl Into<StackRef<'a>>,
        template: &str,
        logical_id: &str,
        reason: &str,
    ) {
        let stack = self.referred_stack(stack).clone();
        let (account, by, now) = (&stack.account, Deployer::direct(&Actor::Outsider), self.now);
        let template = Arc::new(accepted(Template::parse_under(template, &self.switches)));
        let mut definition = Definition { template, ..stack.definition() };
        definition.parameters.retain(|key, _| definition.template.declares(key));
        let plan =
            stack.check_updatable(false).and_then(|()| self.plan(account, &stack.id, &definition, false));
        let plan = plan.unwrap_or_else(|reason| panic!("AWS would refuse this update: {reason}"));
        self.block_rollback(&stack.id, logical_id, reason);
        assert!(self.estate(account).meets_blocker(&stack.id, &plan), "the update fails before {logical_id}");

        let origin = Origin { account, region: &stack.region, identity: &by.identity };
        self.emit_stack_call(origin, "UpdateStack", stack.root_id.as_ref().unwrap_or(&stack.id));
        let (estate, mut applied) = (self.estate_mut(account), Applied::default());
        estate.fail_rollback(&stack.id, &plan, now, &mut applied);
        let mut parent = stack.parent_id.clone();
        while let Some(id) = parent {
            let mut within = Applied::default();
            estate.mark_rollback_failed(&id, &[], now, &mut within);
            estate.stack_mut(&id).updated = Some(now);
            parent = estate.stacks[&id].parent_id.clone();
            applied.elsewhere.push((id, within));
        }
        self.publish(account, &stack.id, applied, &by);
    }

    /// Someone deletes the stack while this bucket holds objects, which leaves it `DELETE_FAILED`.
    #[track_caller]
    pub fn fail_stack_deletion<'a>(&mut self, stack: impl Into<StackRef<'a>>, bucket: &str) {
        let id = self.referred_stack(stack).id.clone();
        self.fill_bucket(&id, bucket);
        let result = self.delete_stack_as(&Actor::Outsider, &id);
        assert_eq!(self.referred_stack(&id).status, "DELETE_FAILED", "{bucket} did not stop it: {result:?}");
    }

    /// Any text will do, such as a status that AWS has yet to invent. Nothing else changes.
    #[track_caller]
    pub fn set_stack_status<'a>(
        &mut self,
        stack: impl Into<StackRef<'a>>,
        status: &str,
        reason: Option<&str>,
    ) {
        let stack = self.stack_mut(stack);
        (stack.status, stack.status_reason) = (status.to_owned().leak(), reason.map(String::from));
    }

    /// The instance becomes `INOPERABLE` and `FAILED_IMPORT`. Its stack is untouched.
    #[track_caller]
    pub fn fail_import(&mut self, at @ (set, account, region): At, reason: &str) {
        let set = self.set_index(set);
        let instance = self.sets[set].instances.get_mut(&(account.into(), region.into()));
        let Some(instance) = instance else { panic!("{at:?} is no instance") };
        instance.mark("INOPERABLE", "FAILED_IMPORT", Some(reason.into()));
    }

    /// As an update with `RoleARN` does.
    #[track_caller]
    pub fn set_service_role(&mut self, stack_id: &str, arn: &str) {
        self.stack_mut(stack_id).service_role = Some(arn.into());
    }

    /// Hits every later check of this resource.
    #[track_caller]
    pub fn inject_drift_fault<'a>(
        &mut self,
        stack: impl Into<StackRef<'a>>,
        logical_id: &str,
        fault: DriftFault,
    ) {
        let stack = self.stack_mut(stack);
        let logical_id = stack.resource_mut(logical_id).logical_id.clone();
        stack.drift_faults.insert(logical_id, fault);
    }

    #[track_caller]
    pub fn clear_drift_faults<'a>(&mut self, stack: impl Into<StackRef<'a>>) {
        self.stack_mut(stack).drift_faults.clear();
    }
}
