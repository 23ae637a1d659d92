//! Gathers a stack as it is and as it would be, to work out what an action does to its resources.

use super::{Facts, InstanceView, SetView, Stop};
use crate::{
    finding::Action,
    model::{AccountRegion, Instance, Overrides, Resource, Stack, Values, is_mask},
    template::{
        Deployment, Effect, Reach, ResourceEffect, effects_of_deletion, effects_of_revert,
        effects_of_rollback, effects_of_update, resource_types::is_custom,
    },
    text::question_marks,
};

impl Stack {
    /// Whether it has just these tags, apart from AWS's own.
    pub fn has_tags(&self, tags: &Values) -> bool {
        let is_in = |all: &Values, (key, value): (&String, &String)| {
            key.starts_with("aws:")
                || all
                    .iter()
                    .any(|it| question_marks::is_same(it.0, key) && question_marks::is_same(it.1, value))
        };
        self.tags.iter().all(|tag| is_in(tags, tag)) && tags.iter().all(|tag| is_in(&self.tags, tag))
    }
}

impl SetView {
    /// Of deploying the set to `stack`, with the overrides `sent`, or else those that the instance has.
    pub fn effects_of_deploying(
        &self,
        facts: &Facts,
        place: &AccountRegion,
        stack: &Stack,
        sent: Option<&Overrides>,
    ) -> Result<Vec<ResourceEffect>, Stop> {
        self.effects_of_deploying_with_tags(facts, place, stack, sent, !stack.has_tags(&self.set.tags))
    }

    /// `changes_tags` says that the stack also gets other tags than it has.
    pub fn effects_of_deploying_with_tags(
        &self,
        facts: &Facts,
        place: &AccountRegion,
        stack: &Stack,
        sent: Option<&Overrides>,
        changes_tags: bool,
    ) -> Result<Vec<ResourceEffect>, Stop> {
        let values = self.values_after(facts.overrides(&self.set.set, place)?, sent)?;
        let after = Deployment { template: &*self.template()?, values: &values };
        facts.effects_of_deploying(place, stack, after, changes_tags)
    }

    /// What serves other regions or accounts, and may not once the set is deployed with these `effects`.
    pub fn stops_serving<'e>(
        &self,
        facts: &Facts,
        place: &AccountRegion,
        stack: &Stack,
        sent: Option<&Overrides>,
        effects: &'e [ResourceEffect],
    ) -> Result<Vec<&'e Resource>, Stop> {
        let values = self.values_after(facts.overrides(&self.set.set, place)?, sent)?;
        facts.stops_serving(
            place,
            stack,
            Deployment { template: &*self.template()?, values: &values },
            effects,
        )
    }

    fn values_after(&self, present: &Values, sent: Option<&Overrides>) -> Result<Values, Stop> {
        let Some(sent) = sent else { return self.effective_values(present) };
        let value = |(key, value): (&String, &Option<String>)| {
            Some((key.clone(), value.as_ref().or(present.get(key))?.clone()))
        };
        self.effective_values(&sent.iter().filter_map(value).collect())
    }
}

impl InstanceView<'_> {
    /// From the member stack itself. Empty if there is none.
    pub(crate) fn read_effects(
        &self,
        action: &Action,
        instance: &Instance,
    ) -> Result<Vec<ResourceEffect>, Stop> {
        let Self { facts, place, .. } = *self;
        let of_stack = |effects: &dyn Fn(&Stack) -> Result<Vec<ResourceEffect>, Stop>| {
            self.settled_stack(instance)?.map_or(Ok(Vec::new()), effects)
        };
        match action {
            Action::DeleteInstance { .. }
            | Action::RebuildInstance { .. }
            | Action::RetainResources { .. }
            | Action::DeleteStack { .. } => of_stack(&|stack| {
                let mut effects = facts.effects_of_deleting(place, stack)?;
                if self.keeps_data(action) {
                    facts.as_deployed(place, stack, |it| self.view.keep_data(place, it, &mut effects))?;
                }
                Ok(effects)
            }),
            Action::UpdateInstance { .. } | Action::ClearOverride { .. } => of_stack(&|stack| {
                self.view.effects_of_deploying(facts, place, stack, action.parameters().as_ref())
            }),
            // A change set leaves the stack's tags as they are.
            Action::SyncStack { .. } => of_stack(&|stack| {
                self.view.effects_of_deploying_with_tags(
                    facts,
                    place,
                    stack,
                    action.parameters().as_ref(),
                    false,
                )
            }),
            Action::RestoreResource { .. } | Action::RevertResource { .. } => of_stack(&|stack| {
                let drift = facts.drift(place, &stack.id)?;
                let deleters = self.deleters_among(stack, &Vec::from_iter(drift.deleted()))?;
                let create = |resource: &Resource| {
                    let deletes = deleters.iter().any(|it| it.is_declared_like(resource));
                    ResourceEffect::new(
                        resource.clone(),
                        if deletes { Effect::Shrink } else { Effect::Create },
                    )
                };
                let effects =
                    drift.deleted().map(create).chain(effects_of_revert(&facts.edits(place, stack)?));
                facts.with_nested_stacks(place, stack, effects.collect())
            }),
            Action::ContinueRollback { .. } => of_stack(&|stack| {
                let deployed =
                    Deployment { template: &*facts.template(place, &stack.id)?, values: &stack.parameters };
                let began = stack.was_updated.then_some(stack.changed);
                Ok(effects_of_rollback(place, deployed, facts.resource_states(place, &stack.id)?, began))
            }),
            Action::CreateInstance(_)
            | Action::DetachInstance { .. }
            | Action::DropTarget { .. }
            | Action::TagSet { .. } => Ok(Vec::new()),
        }
    }

    /// Those of the `deleted` resources whose job is to delete. Someone may have stopped that on purpose.
    fn deleters_among(&self, stack: &Stack, deleted: &[&Resource]) -> Result<Vec<Resource>, Stop> {
        if deleted.is_empty() {
            return Ok(Vec::new());
        }
        let own =
            Deployment { template: &*self.facts.template(self.place, &stack.id)?, values: &stack.parameters };
        let mut existing = self.facts.resources(self.place, &stack.id)?.to_vec();
        existing.retain(|it| !deleted.iter().any(|gone| gone.is_declared_like(it)));
        let effects = effects_of_update(self.place, own, &existing, own).into_iter();
        Ok(effects.filter(|it| it.effect == Effect::Shrink).map(|it| it.resource).collect())
    }

    /// Of an action that updates the stack.
    pub(crate) fn stops_serving<'e>(
        &self,
        action: &Action,
        stack: &Stack,
        effects: &'e [ResourceEffect],
    ) -> Result<Vec<&'e Resource>, Stop> {
        let Self { facts, place, .. } = *self;
        if action.repair().deploys_definition() {
            return self.view.stops_serving(facts, place, stack, action.parameters().as_ref(), effects);
        }
        if !effects.iter().any(|it| Reach::is_possible_for(&it.resource.type_name)) {
            return Ok(Vec::new());
        }
        let own = Deployment { template: &*facts.template(place, &stack.id)?, values: &stack.parameters };
        facts.stops_serving(place, stack, own, effects)
    }

    /// With the set's template standing in for the stack: good enough for a report, and never for a write.
    pub(crate) fn estimate_effects(&self, action: &Action) -> Result<Vec<ResourceEffect>, Stop> {
        if action.deletes_stack() {
            self.estimate_deletion(self.keeps_data(action))
        } else {
            self.effects_of_overrides(action)
        }
    }

    pub(crate) fn estimate_deletion(&self, keeps_data: bool) -> Result<Vec<ResourceEffect>, Stop> {
        let ancestry =
            self.record.coverage.as_ref().map_or(&self.account.ancestry, |coverage| &coverage.ancestry);
        let overrides = self.view.rules.overrides(&self.place.account, ancestry, &self.place.region);
        let (template, values) = (&*self.view.template()?, &self.view.effective_values(&overrides)?);
        let resources = template.named_resources_in(self.place, values);
        let mut effects = effects_of_deletion(self.place, Deployment { template, values }, &resources);
        if keeps_data {
            self.view.keep_data(self.place, Deployment { template, values }, &mut effects);
        }
        Ok(effects)
    }

    /// What the action's choice of overrides does by itself, apart from any update that the stack has missed.
    fn effects_of_overrides(&self, action: &Action) -> Result<Vec<ResourceEffect>, Stop> {
        let Some(sent) = action.parameters().filter(|_| action.chooses_overrides()) else {
            return Ok(Vec::new());
        };
        let template = &self.view.template()?.assuming_hidden_values_stay();
        // A NoEcho override of ours that is only sent again is no change.
        let mut present = self.present_overrides()?.clone();
        let resent = sent.iter().filter_map(|(key, value)| Some((key, value.as_ref()?)));
        for (key, value) in resent.filter(|(key, value)| self.record.owns(key, value)) {
            present.entry(key.clone()).and_modify(|shown| {
                if is_mask(shown) {
                    shown.clone_from(value);
                }
            });
        }
        let present = &present;
        let (before, after) =
            (self.view.values_after(present, None)?, self.view.values_after(present, Some(&sent))?);
        let resources = template.resources_in(self.place, &before);
        let [before, after] = [&before, &after].map(|values| Deployment { template, values });
        Ok(effects_of_update(self.place, before, &resources, after))
    }

    /// A custom resource may do anything with a new value, and nobody but stackmend has chosen this one.
    pub(crate) fn custom_resources_changed_by(&self, action: &Action) -> Result<Vec<Resource>, Stop> {
        let effects = self.effects_of_overrides(action)?.into_iter();
        let changed = effects.filter(|it| it.effect == Effect::Update && is_custom(&it.resource.type_name));
        Ok(changed.map(|it| it.resource).collect())
    }
}
