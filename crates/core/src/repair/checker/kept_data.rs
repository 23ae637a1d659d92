//! A stack whose data is to be kept is deleted only if the template that was just read retains that data. No allowance
//! and no approval lifts this.

use super::{Checker, Refusal, losses::Change, require};
use crate::{
    finding::Finding,
    model::{AccountState, Instance, OnRemoval, Repair},
    template::{Effect, ResourceEffect, resource_types::types_of},
};

impl Checker<'_> {
    /// `lost` is what deleting the stack would lose as it stands.
    pub(super) fn check_data_is_retained(
        &self,
        finding: &Finding,
        lost: &[ResourceEffect],
    ) -> Result<(), Refusal> {
        let is_removal = finding.repair() != Some(Repair::RebuildInstance);
        if !(finding.keeps_data || is_removal && self.rules.on_removal == Some(OnRemoval::KeepData)) {
            return Ok(());
        }
        let is_disposable =
            |it: &ResourceEffect| types_of(&it.resource).any(|name| self.rules.is_disposable(name));
        let is_to_stay = |it: &ResourceEffect| {
            finding.impact.with(Effect::Keep).any(|kept| kept.is_declared_like(&it.resource))
        };
        require(
            lost.iter().all(|it| !is_to_stay(it) && (!it.loses_data() || is_disposable(it))),
            "the stack's template does not retain all that is to be kept",
        )
    }

    /// The edit loses nothing, but only a stack that may then be deleted gets it.
    pub(super) fn check_retaining(&self, finding: &Finding) -> Result<(), Refusal> {
        if finding.final_repair() == Some(Repair::DeleteStack) {
            return self.former_instance(finding).map(drop);
        }
        let (place, id) = finding.stack().ok_or(Refusal("it names no stack"))?;
        let instance = self.instances.iter().find(|it| it.is_at(place) && it.stack.as_ref() == Some(id));
        let (instance, account) =
            (instance.ok_or(Refusal("the stack is not the instance's"))?, self.account(&place.account)?);
        require(
            finding.approver.is_some() || self.has_cause(finding, place, account, instance),
            "the removal has no recorded cause",
        )
    }

    pub(super) fn check_stack_deletion(&self, finding: &Finding) -> Result<(), Refusal> {
        self.check_losses(finding, &self.former_instance(finding)?, Change::Delete)
    }

    /// The stack must have been an instance's, and be no instance's now.
    fn former_instance(&self, finding: &Finding) -> Result<Instance, Refusal> {
        let (place, id) = finding.stack().ok_or(Refusal("it names no stack"))?;
        let account = self.account(&place.account)?;
        require(
            self.rules.on_removal == Some(OnRemoval::KeepData) && account.state == AccountState::Active,
            "the policy does not let it delete a stack there",
        )?;
        let mut former = self.records.get(place).into_iter().flat_map(|record| &record.former_stacks);
        let former = former
            .find(|it| it.stack.id == *id)
            .ok_or(Refusal("the stack is not known to have been an instance's"))?;
        let is_declared = self.rules.declared_regions(&account.id, &account.ancestry).contains(&place.region)
            && !self.rules.exclude.selects(&account.id, &account.ancestry);
        require(
            finding.approver.is_some() || former.stack.is_covered && former.left_targets && !is_declared,
            "the removal has no recorded cause",
        )?;
        let instances = self.facts.instances_in.get(&place.account);
        require(
            matches!(instances, Some(Ok(all)) if all.iter().all(|it| it.stack.as_ref() != Some(id))),
            "a stack instance may have the stack",
        )?;
        Ok(Instance::of_plain_stack(place, id))
    }
}
