//! Carries out a plan on an account's resources.

use jiff::Timestamp;

use super::principals::is_only_a_lost_grant;
use super::{Estate, LiveResource, Plan, Resource, ResourceChange, Stack, Step};
use crate::attached_policies::is_attached_policy;
use crate::resource_types::ResourceType;
use crate::{Change, Pairs};

#[derive(Default)]
pub(crate) struct Applied {
    pub changes: Vec<Change>,
    pub destroyed: Vec<LiveResource>,
    /// What followed in other stacks, such as nested ones, by stack id.
    pub elsewhere: Vec<(String, Applied)>,
}

impl Estate {
    /// All or nothing: a plan that would fail part-way is taken to have rolled back.
    pub fn apply(&mut self, stack_id: &str, plan: Plan, now: Timestamp) -> Result<Applied, String> {
        self.check(&self.stacks[stack_id], &plan)?;
        Ok(self.apply_checked(stack_id, plan, now))
    }

    pub(super) fn check(&self, stack: &Stack, plan: &Plan) -> Result<(), String> {
        self.check_resources(stack, plan)?;
        self.check_exports(stack, plan)?;
        self.check_nested(stack, plan)
    }

    pub(super) fn apply_checked(&mut self, stack_id: &str, plan: Plan, now: Timestamp) -> Applied {
        let stack = self.stack_mut(stack_id);
        let creating = !stack.was_deployed();
        stack.template = plan.definition.template;
        stack.parameters = plan.definition.parameters;
        stack.tags = plan.definition.tags;
        stack.capabilities = plan.definition.capabilities;
        stack.resolved = plan.resolved;
        stack.resources = plan.resources;
        stack.outputs = plan.outputs;
        stack.imports = plan.imports;
        stack.status = if creating { "CREATE_COMPLETE" } else { "UPDATE_COMPLETE" };
        stack.status_reason = None;
        stack.updated = (!creating).then_some(now);
        stack.generation += 1;
        let mut applied = Applied::default();
        for change in &plan.changes {
            let stack = self.stack_mut(stack_id);
            if let Some(resource) = stack.resources.get_mut(&change.resource.logical_id).filter(|_| !creating)
            {
                resource.mark(
                    if change.step == Step::Add { "CREATE_COMPLETE" } else { "UPDATE_COMPLETE" },
                    None,
                    now,
                );
            }
            self.apply_change(stack_id, change, now, &mut applied);
        }
        self.detach_policies_of_destroyed(now, &mut applied);
        applied
    }

    fn check_resources(&self, stack: &Stack, plan: &Plan) -> Result<(), String> {
        let mut existing =
            stack.resources.values().filter_map(|resource| self.live_of(&stack.region, resource));
        if existing.any(|live| live.backing_deleted) {
            return Err("Internal Failure".into());
        }
        for ResourceChange { step, resource, .. } in &plan.changes {
            let Resource { resource_type, physical_id, .. } = resource;
            let is_twin =
                |live: &&LiveResource| live.resource_type == *resource_type && live.region == stack.region;
            let existing = match *step == Step::Add && ResourceType::of(resource_type).is_one_per_region() {
                true => self.live.values().find(is_twin),
                false => self.live_of(&stack.region, resource),
            };
            let reason = match (step, existing) {
                (Step::Add | Step::Replace | Step::Restore, None) if self.is_pending_deletion(&stack.region, resource) => {
                    "You can't create this secret because a secret with this name is already scheduled for deletion.".into()
                }
                (Step::Add | Step::Replace | Step::Restore, Some(taken)) => {
                    match taken.stack_id.as_ref().filter(|owner| self.stacks[*owner].deleted.is_none()) {
                        Some(owner) => format!("{physical_id} already exists in stack {owner}"),
                        None => format!("{physical_id} already exists"),
                    }
                }
                // A policy is written whole to each holder, whether or not it was still there.
                (Step::Modify, None) if !is_attached_policy(resource_type) => {
                    format!(
                        "Resource of type '{resource_type}' with identifier '{physical_id}' was not found."
                    )
                }
                (Step::Remove, _) => continue,
                _ => {
                    self.check_holders(&stack.region, resource, plan)?;
                    continue;
                }
            };
            return Err(resource.failure(&reason));
        }
        Ok(())
    }

    fn check_exports(&self, stack: &Stack, plan: &Plan) -> Result<(), String> {
        for name in plan.outputs.iter().filter_map(|output| output.export_name.as_ref()) {
            if let Some((owner, _)) =
                self.export(&stack.region, name).filter(|(owner, _)| owner.id != stack.id)
            {
                return Err(format!("Export with name {name} is already exported by stack {}", owner.name));
            }
        }
        for old in &stack.outputs {
            let kept =
                plan.outputs.iter().any(|new| new.export_name == old.export_name && new.value == old.value);
            if let Some(name) = old.export_name.as_ref().filter(|_| !kept) {
                self.check_not_imported(&stack.region, name, "updated")?;
            }
        }
        Ok(())
    }

    pub(super) fn check_not_imported(&self, region: &str, export: &str, verb: &str) -> Result<(), String> {
        match self.importers(region, export).next() {
            Some(user) => Err(format!("Export {export} cannot be {verb} as it is in use by {}", user.name)),
            None => Ok(()),
        }
    }

    pub(super) fn apply_change(
        &mut self,
        stack_id: &str,
        change: &ResourceChange,
        now: Timestamp,
        applied: &mut Applied,
    ) {
        let ResourceChange { step, before, resource, nested, .. } = change;
        if let Some(plan) = nested {
            self.apply_nested(stack_id, resource, plan, now, applied);
        }
        let fresh = instantiate(&self.stacks[stack_id], resource);
        let region = fresh.region.clone();
        match (step, before) {
            (Step::Remove, _) => {
                // What an update cannot delete in its clean-up is left behind, and the update succeeds.
                drop(self.release(&region, resource, resource.retain_on_delete, now, applied));
            }
            (Step::Modify, _) => {
                self.modify(&region, change, applied);
                match self.live_mut(&region, resource) {
                    Some(live) if is_attached_policy(&resource.resource_type) => *live = fresh,
                    Some(live) => live.tags = fresh.tags,
                    None => {
                        self.add_live(fresh);
                        applied.changes.push(Change::ResourceRestored(resource.reference()));
                    }
                }
            }
            (Step::Replace, Some(before)) => {
                self.add_live(fresh);
                applied.changes.push(Change::ResourceReplaced(before.reference()));
                drop(self.release(&region, before, resource.retain_on_replace, now, applied));
            }
            (Step::Restore, _) => {
                self.add_live(fresh);
                applied.changes.push(Change::ResourceRestored(resource.reference()));
            }
            (Step::Add | Step::Replace, _) => {
                self.add_live(fresh);
                applied.changes.push(Change::ResourceCreated(resource.reference()));
            }
        }
    }

    /// Sends only what changed, so that a hotfix to another property survives.
    pub(super) fn modify(&mut self, region: &str, change: &ResourceChange, applied: &mut Applied) {
        let resource = &change.resource;
        let Some(live) = self.live_mut(region, resource) else { return };
        let kind = ResourceType::of(&resource.resource_type);
        let retention = kind.retention(&live.properties);
        // Setting back a difference that was only reported changes nothing.
        let differing =
            Vec::from_iter(change.properties.iter().filter(|it| live.properties[&it.name] != it.after));
        for property in &differing {
            live.properties[&property.name] = property.after.clone();
        }
        let reverts = differing.iter().any(|it| it.drifted && !is_only_a_lost_grant(&it.before, &it.after));
        applied.changes.push(match reverts {
            true => Change::ResourceReverted(resource.reference()),
            false => Change::ResourceModified(resource.reference()),
        });
        if kind.retention(&live.properties) < retention {
            applied.changes.push(Change::RetentionShortened(resource.reference()));
        }
    }
}

fn instantiate(stack: &Stack, resource: &Resource) -> LiveResource {
    LiveResource {
        account: stack.account.clone(),
        region: stack.region.clone(),
        stack_id: Some(stack.id.clone()),
        logical_id: resource.logical_id.clone(),
        resource_type: resource.resource_type.clone(),
        physical_id: resource.physical_id.clone(),
        properties: resource.properties.clone(),
        tags: tags_of(stack, resource),
        holds_data: false,
        backing_deleted: false,
    }
}

fn tags_of(stack: &Stack, resource: &Resource) -> Pairs {
    let kind = ResourceType::of(&resource.resource_type);
    if !kind.takes_tags() {
        return Pairs::new();
    }
    let declared = &resource.properties["Tags"];
    let listed = declared.as_array().into_iter().flatten();
    let listed = listed.filter_map(|tag| tag["Key"].as_str().zip(tag["Value"].as_str()));
    let mapped = declared.as_object().into_iter().flatten();
    let mapped = mapped.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)));
    let mut tags = stack.tags.clone();
    tags.extend(listed.chain(mapped).map(|(key, value)| (key.into(), value.into())));
    if kind.gets_system_tags() {
        let system =
            [("stack-name", &stack.name), ("stack-id", &stack.id), ("logical-id", &resource.logical_id)];
        tags.extend(system.map(|(key, value)| (format!("aws:cloudformation:{key}"), value.clone())));
    }
    tags
}
