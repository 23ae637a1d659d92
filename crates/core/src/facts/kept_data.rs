//! A deletion that keeps the stack's data, and the edit that it needs.

use super::{Facts, InstanceView, SetView, Stop};
use crate::{
    finding::{Action, DAY, Impact, InstanceRecord},
    model::{AccountRegion, OnRemoval, Stack, StackId},
    template::{CannotRetain, Deployment, ResourceEffect, RetainingEdit, StackToEdit},
};

impl SetView {
    /// By the policy, or by an approver's choice, which lapses as a plan does.
    pub fn keeps_data_of(&self, stack: &StackId, record: &InstanceRecord) -> bool {
        let is_chosen = record
            .keep_data
            .as_ref()
            .is_some_and(|it| it.stack == *stack && self.now.duration_since(it.at) < DAY);
        is_chosen || self.on_removal() == OnRemoval::KeepData
    }

    pub(crate) fn keep_data(
        &self,
        place: &AccountRegion,
        deployed: Deployment,
        effects: &mut Vec<ResourceEffect>,
    ) {
        deployed.keep_data(place, effects, |type_name| self.rules.is_disposable(type_name));
    }

    pub fn retaining_edit(
        &self,
        facts: &Facts,
        place: &AccountRegion,
        stack: &Stack,
        impact: &Impact,
    ) -> Result<Result<RetainingEdit, CannotRetain>, Stop> {
        let (template, resources) = (facts.outline(place, &stack.id)?, facts.resources(place, &stack.id)?);
        let to_edit =
            StackToEdit { at: place, stack, template, resources, template_of_set: &self.set.template_body };
        Ok(to_edit.retaining(&impact.to_retain()))
    }
}

impl Facts {
    /// Calls `judge` with the stack's template and values, those from Parameter Store and its own name and id among them.
    pub(crate) fn as_deployed<T>(
        &self,
        place: &AccountRegion,
        stack: &Stack,
        judge: impl FnOnce(Deployment) -> T,
    ) -> Result<T, Stop> {
        let template = &self.template(place, &stack.id)?.with_resolved(&stack.resolved_values);
        let mut values = stack.parameters.clone();
        values.extend(stack.resolved_values.clone());
        values.insert("AWS::StackName".into(), stack.id.stack_name().into());
        values.insert("AWS::StackId".into(), stack.id.to_string());
        Ok(judge(Deployment { template, values: &values }))
    }
}

impl InstanceView<'_> {
    pub(crate) fn keeps_data(&self, action: &Action) -> bool {
        matches!(action, Action::DeleteInstance { .. } | Action::DeleteStack { .. })
            && action.stack().is_some_and(|stack| self.view.keeps_data_of(stack, &self.record))
    }
}
