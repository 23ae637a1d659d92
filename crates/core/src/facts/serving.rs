//! What a stack has that serves other regions, the whole account or the organization.

use super::{Facts, Stop};
use crate::{
    model::{AccountRegion, Instance, Resource, Stack},
    template::{Deployment, Effect, Reach, ResourceEffect, resource_types::is_account_wide},
};

impl Facts {
    /// What serves other regions or accounts, and may not once `after` is deployed with these `effects`.
    pub fn stops_serving<'e>(
        &self,
        place: &AccountRegion,
        stack: &Stack,
        after: Deployment,
        effects: &'e [ResourceEffect],
    ) -> Result<Vec<&'e Resource>, Stop> {
        let mut found = Vec::new();
        for ResourceEffect { resource, effect, .. } in effects {
            if *effect == Effect::Create || !Reach::is_possible_for(&resource.type_name) {
                continue;
            }
            let Some(reach) = self.reach(place, stack, resource)? else { continue };
            let declared = after.template.resources_in(place, after.values);
            let goes_on = match declared.iter().any(|it| it.is_declared_like(resource)) {
                true => *effect != Effect::Unknown && reach.is_covered_by(&Reach::of(place, after, resource)),
                false => *effect == Effect::Keep,
            };
            found.extend((reach.may_serve_others() && !goes_on).then_some(resource));
        }
        Ok(found)
    }

    /// Whether the resource of `stack` may serve other regions or accounts, and none of `staying` is known to
    /// do the same.
    pub fn alone_serves_others<'i>(
        &self,
        place: &AccountRegion,
        stack: &Stack,
        resource: &Resource,
        staying: impl Iterator<Item = &'i Instance>,
    ) -> Result<bool, Stop> {
        let reach = match Reach::is_possible_for(&resource.type_name) {
            true => self.reach(place, stack, resource)?.filter(Reach::may_serve_others),
            false => None,
        };
        if reach.is_none() && !is_account_wide(&resource.type_name) {
            return Ok(false);
        }
        for instance in staying.filter(|instance| !instance.has_failed()) {
            let there = &instance.place();
            let Some(other) = instance.stack.as_ref().map_or(Ok(None), |id| self.stack(there, id))? else {
                continue;
            };
            let does_the_same = match &reach {
                Some(reach) => {
                    self.reach(there, other, resource)?.is_some_and(|twin| reach.is_covered_by(&twin))
                }
                None => self.find(there, other, resource)?.is_some(),
            };
            if does_the_same {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// How far a resource reaches, if the stack or one that is nested in it has it.
    fn reach(
        &self,
        place: &AccountRegion,
        stack: &Stack,
        resource: &Resource,
    ) -> Result<Option<Reach>, Stop> {
        let Some((stack, own)) = self.find(place, stack, resource)? else { return Ok(None) };
        let deployment =
            Deployment { template: &*self.template(place, &stack.id)?, values: &stack.parameters };
        Ok(Some(Reach::of(place, deployment, own)))
    }

    /// The resource that is declared like this one, with the stack that has it: `stack`, or a nested one.
    fn find<'a>(
        &'a self,
        place: &AccountRegion,
        stack: &'a Stack,
        resource: &Resource,
    ) -> Result<Option<(&'a Stack, &'a Resource)>, Stop> {
        let resources = self.resources(place, &stack.id)?;
        let Some((outer, inner)) = resource.logical_id.split_once('.') else {
            return Ok(resources.iter().find(|it| it.is_declared_like(resource)).map(|own| (stack, own)));
        };
        let id = resources.iter().find(|it| it.logical_id == outer).and_then(Resource::nested_stack);
        let Some(nested) = id.map_or(Ok(None), |id| self.stack(place, &id))? else { return Ok(None) };
        self.find(place, nested, &Resource { logical_id: inner.into(), ..resource.clone() })
    }
}
