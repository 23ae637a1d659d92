//! Deletes a stack, or one of its resources.

use jiff::Timestamp;

use super::estate::live_key;
use super::{Applied, Estate, LiveResource, Resource};
use crate::Change;

impl Estate {
    /// Destroys or retains a resource, or says why it could not be deleted.
    pub(super) fn release(
        &mut self,
        region: &str,
        resource: &Resource,
        retain: bool,
        now: Timestamp,
        applied: &mut Applied,
    ) -> Result<(), String> {
        let Some(live) = self.live_of(region, resource).cloned() else { return Ok(()) };
        if retain {
            applied.changes.push(Change::ResourceRetained(resource.reference()));
            return Ok(());
        }
        if resource.is_custom() {
            self.run_delete_handler(&live, applied);
        }
        if live.holds_data && live.resource_type == "AWS::S3::Bucket" {
            return Err("The bucket you tried to delete is not empty".into());
        }
        if resource.is_nested_stack() {
            let (id, mut within) = (&resource.physical_id, Applied::default());
            let result = self.delete(id, now, &mut within);
            applied.elsewhere.push((id.clone(), within));
            result.map_err(|reason| format!("Embedded stack {id} was not successfully deleted: {reason}"))?;
        }
        self.remove_live(&live, now);
        applied.changes.push(Change::ResourceDestroyed(resource.reference()));
        applied.destroyed.push(live);
        Ok(())
    }

    /// The handler empties each bucket of the stack that the resource or its function names.
    fn run_delete_handler(&mut self, custom: &LiveResource, applied: &mut Applied) {
        let beside =
            |live: &LiveResource, kind| live.stack_id == custom.stack_id && live.resource_type == kind;
        let token = custom.properties["ServiceToken"].to_string();
        let functions = (self.live.values())
            .filter(|live| beside(live, "AWS::Lambda::Function") && token.contains(&live.physical_id));
        let known = String::from_iter(functions.chain([custom]).map(|live| live.properties.to_string()));
        for bucket in self.live.values_mut().filter(|live| beside(live, "AWS::S3::Bucket")) {
            if [format!("\"{}\"", bucket.physical_id), format!(":::{}", bucket.physical_id)]
                .iter()
                .any(|it| known.contains(it))
            {
                bucket.holds_data = false;
                applied.changes.push(Change::BucketEmptied(bucket.reference()));
            }
        }
    }

    /// A deletion that fails on one resource has still destroyed the others.
    pub fn delete(&mut self, stack_id: &str, now: Timestamp, applied: &mut Applied) -> Result<(), String> {
        let stack = self.stacks[stack_id].clone();
        let mut exports = stack.outputs.iter().filter_map(|output| output.export_name.as_ref());
        let allowed = stack.check_unprotected().and_then(|()| {
            exports.try_for_each(|export| self.check_not_imported(&stack.region, export, "deleted"))
        });
        self.stack_mut(stack_id).status_reason = allowed.clone().err();
        allowed?;
        let (mut stuck, mut first_cause) = (Vec::new(), None);
        let mut resources =
            Vec::from_iter(stack.resources.values().filter(|it| it.status != "DELETE_COMPLETE"));
        // A handler runs before the bucket that it refers to is deleted.
        resources.sort_by_key(|resource| !resource.is_custom());
        for resource in resources {
            let cause = self.release(&stack.region, resource, resource.retain_on_delete, now, applied).err();
            let status = match cause {
                Some(_) => "DELETE_FAILED",
                None if resource.retain_on_delete => "DELETE_SKIPPED",
                None => "DELETE_COMPLETE",
            };
            self.stack_mut(stack_id).resource_mut(&resource.logical_id).mark(status, cause.clone(), now);
            stuck.extend(cause.is_some().then_some(resource.logical_id.as_str()));
            first_cause = first_cause.or(cause);
        }
        self.detach_policies_of_destroyed(now, applied);
        if let Some(cause) = first_cause {
            // The stack names only the resources. The cause is on each of them.
            let reason = format!("The following resource(s) failed to delete: [{}]. ", stuck.join(", "));
            let stack = self.stack_mut(stack_id);
            (stack.status, stack.status_reason) = ("DELETE_FAILED", Some(reason.clone()));
            return Err(reason + &cause);
        }
        self.close_stack(stack_id, now);
        applied.changes.push(Change::StackDeleted);
        Ok(())
    }

    pub fn close_stack(&mut self, stack_id: &str, now: Timestamp) {
        let stack = self.stack_mut(stack_id);
        stack.status = "DELETE_COMPLETE";
        stack.deleted = Some(now);
        let name = (stack.region.clone(), stack.name.clone());
        // A nested stack is also a resource of its parent.
        self.live.remove(&live_key(&name.0, "AWS::CloudFormation::Stack", stack_id));
        self.names.remove(&name);
        self.change_sets.retain(|_, change_set| change_set.stack_id != stack_id);
    }
}
