//! What a request would lose, worked out from the request and the raw reads. The plan's impact serves only
//! to show what an approver saw.

use std::collections::BTreeSet;

use super::{Checker, Refusal, require};
use crate::{
    finding::{Finding, Origin},
    model::{
        AccountState, Allowance, Instance, LiveProperties, OuId, Overrides, Owner, Repair, Resource, StackId,
        Values,
    },
    template::{
        Deployment, Effect, ResourceEffect, Template, TemplateOutline, effects_of_revert,
        effects_of_rollback, resource_types::types_of,
    },
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change<'a> {
    Delete,
    /// The instance goes, and its stack is retained.
    Release,
    /// With the overrides that are sent, if any are.
    Deploy(Option<&'a Overrides>),
    /// Of the stack's drift.
    Revert,
    Rollback,
}

const UNREAD: Refusal = Refusal("the stack was not read in full");

impl Checker<'_> {
    pub(super) fn check_losses(
        &self,
        finding: &Finding,
        instance: &Instance,
        change: Change,
    ) -> Result<(), Refusal> {
        let account = self.account(&instance.account)?;
        let stack =
            instance.stack.as_ref().filter(|id| !matches!(self.facts.stacks.get(*id), Some(Ok(None))));
        let Some(stack) = stack else { return Ok(()) };
        let lost = if change == Change::Release {
            Vec::new()
        } else {
            self.losses(finding, instance, stack, change)?
        };
        if change == Change::Delete {
            self.check_data_is_retained(finding, &lost)?;
        }
        if finding.approver.is_some() {
            let shown = lost.iter().all(|it| finding.impact.lost().any(|shown| *shown == it.resource));
            return require(shown, "it would lose something that the approver was not shown");
        }

        let accepted = |resource: &Resource| {
            self.rules.allow.contains(&Allowance::DeleteData)
                || types_of(resource).any(|it| self.rules.is_disposable(it))
        };
        require(lost.iter().all(|it| !it.loses_data() || accepted(&it.resource)), "it would destroy data")?;

        let stack_goes = matches!(change, Change::Delete | Change::Release);
        let record = self.records.get(&instance.place());
        let covered_at = record.into_iter().flat_map(|it| &it.coverage).map(|coverage| &coverage.ancestry);
        let mut places = covered_at.chain([&account.ancestry]);
        let is_guarded = places.any(|ancestry| self.policy.protected.selects(&account.id, ancestry))
            || record.is_some_and(|it| it.origins.earlier.iter().any(Origin::guards_losses));
        require(
            !is_guarded || !stack_goes && lost.is_empty(),
            "it would lose something in an account that is or was protected, or had a stricter mode",
        )?;

        let deletes =
            stack_goes || lost.iter().any(|it| matches!(it.effect, Effect::Delete | Effect::Unknown));
        let is_gone = matches!(account.state, AccountState::Closed | AccountState::Left);
        require(
            !deletes || is_gone || self.removals.accounts.contains_key(&account.id),
            "the removal cap was not reserved for it",
        )?;

        let mut destroyed = lost.iter().filter(|it| it.effect != Effect::Shrink).map(|it| &it.resource);
        destroyed
            .try_for_each(|resource| self.check_shared(resource, instance, stack, &account.ancestry, change))
    }

    fn check_shared(
        &self,
        resource: &Resource,
        instance: &Instance,
        id: &StackId,
        ancestry: &[OuId],
        change: Change,
    ) -> Result<(), Refusal> {
        let place = &instance.place();
        if let Some(role) = resource.role_name() {
            let users = self.facts.role_users.get(&(instance.account.clone(), role.to_owned()));
            let is_other_managed =
                |set: &Owner| *set != self.set.set.id && self.policy.stack_sets.contains_key(set);
            let unused = matches!(users, Some(Ok(users)) if users.iter().all(|user| user.through_stackmend && !is_other_managed(&user.set)));
            require(unused, "it would delete a role that may still be in use")?;
            let stacks =
                self.facts.stacks_deployed_with(place, role, (change == Change::Delete).then_some(id));
            require(
                stacks.is_ok_and(|stacks| stacks.is_empty()),
                "it would delete what may be a stack's service role",
            )?;
        }
        let regions = self.rules.declared_regions(&instance.account, ancestry);
        let drops_region =
            change == Change::Delete && !regions.is_empty() && !regions.contains(&instance.region);
        let staying = self
            .instances
            .iter()
            .filter(|other| other.account == instance.account && regions.contains(&other.region));
        let Some(Ok(Some(stack))) = self.facts.stacks.get(id) else { return Err(UNREAD) };
        require(
            !drops_region
                || matches!(self.facts.alone_serves_others(place, stack, resource, staying), Ok(false)),
            "it would delete an account-wide resource that only this region has",
        )
    }

    fn losses(
        &self,
        finding: &Finding,
        instance: &Instance,
        id: &StackId,
        change: Change,
    ) -> Result<Vec<ResourceEffect>, Refusal> {
        let is_loss = |it: &ResourceEffect| it.effect.is_loss();
        if change == Change::Revert {
            let Some(Ok(Some(stack))) = self.facts.stacks.get(id) else { return Err(UNREAD) };
            let edits = self.facts.edits(&instance.place(), stack).map_err(|_| UNREAD)?;
            let effects = self.facts.with_nested_stacks(&instance.place(), stack, effects_of_revert(&edits));
            return Ok(effects.map_err(|_| UNREAD)?.into_iter().filter(is_loss).collect());
        }
        let (Some(Ok(Some(stack))), Some(Ok(template))) =
            (self.facts.stacks.get(id), self.facts.templates.get(id))
        else {
            return Err(UNREAD);
        };
        let template = &*template.parsed();
        let (place, before) = (instance.place(), Deployment { template, values: &stack.parameters });
        if change == Change::Rollback {
            let Some(Ok(states)) = self.facts.resource_states.get(id) else { return Err(UNREAD) };
            let effects =
                effects_of_rollback(&place, before, states, stack.was_updated.then_some(stack.changed));
            return Ok(effects.into_iter().filter(is_loss).collect());
        }
        let Some(Ok(resources)) = self.facts.resources.get(id) else { return Err(UNREAD) };
        let declared = |template: &Template| {
            BTreeSet::from_iter(template.resources().into_iter().map(|it| it.logical_id))
        };
        let (effects, dropped) = match change {
            Change::Delete | Change::Release | Change::Revert | Change::Rollback => {
                (self.facts.effects_of_deleting(&place, stack).map_err(|_| UNREAD)?, declared(template))
            }
            Change::Deploy(sent) => {
                let next = TemplateOutline::of(self.set.template_body.clone()).map_err(|_| UNREAD)?.parsed();
                let after = Deployment { template: &next, values: &self.values_sent(instance, sent)? };
                let changes_tags =
                    finding.repair() != Some(Repair::SyncStack) && !stack.has_tags(&self.set.tags);
                let effects = self
                    .facts
                    .effects_of_deploying(&place, stack, after, changes_tags)
                    .map_err(|_| UNREAD)?;
                let is_assumed =
                    self.facts.live_properties.values().any(|it| *it == Ok(LiveProperties::NotRead));
                require(!is_assumed, "a resource's real retention was not read")?;
                let ended = self.facts.stops_serving(&place, stack, after, &effects).map_err(|_| UNREAD)?;
                require(
                    ended.is_empty() || finding.approver.is_some(),
                    "it would end what serves other regions or accounts",
                )?;
                (effects, &declared(template) - &declared(&next))
            }
        };
        let mut lost: Vec<_> = effects.into_iter().filter(is_loss).collect();
        // The plainest losses are also read off the templates' text, in case their evaluation is what is wrong.
        for resource in resources
            .iter()
            .filter(|it| dropped.contains(&it.logical_id) && !template.is_retained(&it.logical_id))
        {
            if lost.iter().all(|known| known.resource != *resource) {
                lost.push(ResourceEffect::new(resource.clone(), Effect::Delete));
            }
        }
        Ok(lost)
    }

    fn values_sent(&self, instance: &Instance, sent: Option<&Overrides>) -> Result<Values, Refusal> {
        let Some(Ok(present)) = self.facts.overrides.get(&(self.set.set.clone(), instance.place())) else {
            return Err(UNREAD);
        };
        let mut values = self.set.parameters.clone();
        let kept = present.iter().filter(|(key, _)| sent.is_none_or(|sent| sent.contains_key(*key)));
        let new = sent.into_iter().flatten().filter_map(|(key, value)| Some((key, value.as_ref()?)));
        values.extend(kept.chain(new).map(|(key, value)| (key.clone(), value.clone())));
        Ok(values)
    }
}
