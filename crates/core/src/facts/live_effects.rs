//! The effects that show only through further reads: of real retentions, and of nested stacks.

use super::{Facts, Stop};
use crate::{
    model::{AccountRegion, Resource, Stack, StackId},
    template::{
        Deployment, Effect, ResourceEffect, StackUpdate, TypeClass, effects_of_deletion,
        effects_of_update_with_tags,
    },
};

impl Facts {
    pub fn effects_of_deleting(
        &self,
        place: &AccountRegion,
        stack: &Stack,
    ) -> Result<Vec<ResourceEffect>, Stop> {
        self.deletion_within(place, stack, &[])
    }

    /// `retags` says that the stack gets other tags.
    pub fn effects_of_deploying(
        &self,
        place: &AccountRegion,
        stack: &Stack,
        after: Deployment,
        retags: bool,
    ) -> Result<Vec<ResourceEffect>, Stop> {
        let template = &self.template(place, &stack.id)?.assuming_as(after.template);
        let before = Deployment { template, values: &stack.parameters };
        let existing = self.resources(place, &stack.id)?;
        let mut effects = StackUpdate { at: place, before, existing, after, retags }.with_live_retention(
            effects_of_update_with_tags(place, before, existing, after, retags),
            |resource| self.live_properties(place, &stack.id, resource),
        )?;
        let declared = after.template.resources();
        let is_dropped = |resource: &Resource| {
            !declared.iter().any(|it| it.logical_id == resource.logical_id)
                && !before.template.is_retained(&resource.logical_id)
        };
        for nested in effects
            .iter_mut()
            .filter(|it| it.effect == Effect::Unknown && it.resource.nested_stack().is_some())
        {
            if is_dropped(&nested.resource) {
                nested.effect = Effect::Delete;
            }
        }
        self.with_nested_stacks(place, stack, effects)
    }

    /// Adds what an update of `stack` may do in its nested stacks. Any update deploys the files that are at
    /// their URLs by then, which cannot be read, so whatever is in them may go.
    pub fn with_nested_stacks(
        &self,
        place: &AccountRegion,
        stack: &Stack,
        mut effects: Vec<ResourceEffect>,
    ) -> Result<Vec<ResourceEffect>, Stop> {
        for (resource, nested) in self.nested_stacks(place, stack, &[])? {
            let own = effects.iter_mut().find(|it| it.resource.is_declared_like(resource));
            let inside = match own {
                Some(ResourceEffect { effect: Effect::Delete, .. }) => {
                    self.deletion_within(place, nested, &[&stack.id])?
                }
                own => {
                    // The doubt is about what is in it, and that is listed.
                    own.into_iter()
                        .filter(|it| it.effect == Effect::Unknown)
                        .for_each(|it| it.effect = Effect::Update);
                    self.at_risk_within(place, nested, &[&stack.id])?
                }
            };
            effects.extend(inside.into_iter().map(|it| named_within(resource, it)));
        }
        effects.sort();
        Ok(effects)
    }

    /// `outer` are the stacks that this one is nested in.
    fn deletion_within(
        &self,
        place: &AccountRegion,
        stack: &Stack,
        outer: &[&StackId],
    ) -> Result<Vec<ResourceEffect>, Stop> {
        let existing = self.resources(place, &stack.id)?;
        let deployed = Deployment { template: &*self.template(place, &stack.id)?, values: &stack.parameters };
        let mut effects = effects_of_deletion(place, deployed, existing);
        for (resource, nested) in self.nested_stacks(place, stack, outer)? {
            if effects.iter().any(|it| it.resource == *resource && it.effect.is_loss()) {
                let inside = self.deletion_within(place, nested, &[outer, &[&stack.id]].concat())?;
                effects.extend(inside.into_iter().map(|it| named_within(resource, it)));
            }
        }
        effects.sort();
        Ok(effects)
    }

    /// A `DeletionPolicy` protects nothing here: another file can still replace the resource, or shrink it.
    fn at_risk_within(
        &self,
        place: &AccountRegion,
        stack: &Stack,
        outer: &[&StackId],
    ) -> Result<Vec<ResourceEffect>, Stop> {
        let existing = self.resources(place, &stack.id)?;
        let deployed = Deployment { template: &*self.template(place, &stack.id)?, values: &stack.parameters };
        let mut effects = effects_of_deletion(place, deployed, existing);
        for it in &mut effects {
            let governs_data =
                it.class() == TypeClass::Configuration && deployed.sets_retention_of(place, &it.resource);
            it.effect = if governs_data { Effect::Shrink } else { Effect::Unknown };
        }
        for (resource, nested) in self.nested_stacks(place, stack, outer)? {
            effects.retain(|it| it.resource != *resource);
            let inside = self.at_risk_within(place, nested, &[outer, &[&stack.id]].concat())?;
            effects.extend(inside.into_iter().map(|it| named_within(resource, it)));
        }
        Ok(effects)
    }

    /// Those that exist. Only a reply that is wrong can nest a stack in itself.
    fn nested_stacks(
        &self,
        place: &AccountRegion,
        stack: &Stack,
        outer: &[&StackId],
    ) -> Result<Vec<(&Resource, &Stack)>, Stop> {
        let mut found = Vec::new();
        for resource in self.resources(place, &stack.id)? {
            if let Some(id) = resource.nested_stack().filter(|id| *id != stack.id && !outer.contains(&id)) {
                found.extend(self.stack(place, &id)?.map(|nested| (resource, nested)));
            }
        }
        Ok(found)
    }
}

fn named_within(nested_stack: &Resource, mut it: ResourceEffect) -> ResourceEffect {
    it.resource.logical_id = format!("{}.{}", nested_stack.logical_id, it.resource.logical_id);
    it
}
