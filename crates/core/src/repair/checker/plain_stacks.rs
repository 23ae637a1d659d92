//! A plain stack gets only a change set with its own template, or its rollback continued, and only where the
//! policy lists it.

use super::{Checker, Refusal, Request, require};
use crate::{
    finding::Finding,
    model::{Mode, Repair},
};

impl Checker<'_> {
    pub(super) fn check_plain_stack(&self, request: &Request, finding: &Finding) -> Result<(), Refusal> {
        let keeps_the_stack = matches!(
            (request, finding.repair()),
            (Request::ChangeSets, Some(Repair::RestoreResource | Repair::RevertResource))
                | (Request::ContinueRollbacks, Some(Repair::ContinueRollback))
        );
        require(keeps_the_stack, "it could create, delete or redefine a plain stack")?;
        let (place, id) = finding.stack().ok_or(Refusal("it names no stack"))?;
        let Some(Ok(Some(stack))) = self.facts.stacks.get(id) else {
            return Err(Refusal("the stack was not read"));
        };
        let name = id.stack_name();
        let is_in_no_set = matches!(
            self.facts.instances_in.get(&place.account),
            Some(Ok(instances)) if instances.iter().all(|instance| instance.stack.as_ref() != Some(id))
        );
        require(
            is_in_no_set
                && name == self.set.set.id.name()
                && stack.root.is_none()
                && !name.starts_with("StackSet-"),
            "the stack is nested, or belongs to a StackSet",
        )?;
        let account = self.account(&place.account)?;
        let rules = &self.policy.rules_of_plain_stack(&self.set.set, account, &place.region);
        require(
            rules.mode == Mode::Auto || rules.mode == Mode::Approve && finding.approver.is_some(),
            "the policy does not let it change that stack",
        )?;
        Checker { rules, ..*self }.check_request(request, &[finding])
    }
}
