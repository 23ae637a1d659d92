//! An instance is not removed for a rebuild unless it can be created again as it was.

use super::names;
use crate::{
    facts::{InstanceView, Stop},
    finding::{FailureClass, Finding, Hold, says_resource_failed},
    model::{Instance, InstanceState, Kind, Stack, StackState, Values, is_mask},
    policy::Targets,
    template::{Effect, ResourceEffect, Template},
    text::list,
};

/// The resources that outlive their stack, and whose names a new stack would want again.
fn leftovers(template: &Template, deletion: &[ResourceEffect]) -> Vec<String> {
    let may_stay = |it: &&ResourceEffect| {
        it.effect == Effect::Keep
            || it.effect == Effect::Unknown && template.is_retained(&it.resource.logical_id)
    };
    let kept = deletion.iter().filter(may_stay).map(|it| &it.resource);
    names(kept.filter(|resource| template.has_fixed_name(&resource.logical_id)))
}

impl InstanceView<'_> {
    pub(crate) fn overrides_to_rebuild_with(&self, finding: &mut Finding) -> Result<Values, Stop> {
        let wanted = self.view.wanted_regions(&self.place.account, &self.account.ancestry).is_some();
        if !wanted || self.view.rules.targets == Targets::Unstated {
            finding.hold(Hold::Blocked(
                "a rebuild needs targets in the policy, to create the instance again".into(),
            ));
        }
        if self.ignores(Kind::Missing) {
            finding.hold(Hold::Blocked(
                "the policy ignores a missing instance here, so it would not be created again".into(),
            ));
        }
        let mut creation = finding.clone();
        creation.key.kind = Kind::Missing;
        if self.view.pause.covers(&creation) {
            finding.hold(Hold::Paused);
        }
        if let Some(hold) = self.hold_for_replacing(&self.overrides_set_by_others()?)? {
            finding.hold(hold);
        }
        let foreign = self.overrides_to_keep()?;
        let secret: Vec<_> = foreign.iter().filter(|(_, value)| is_mask(value)).map(|(key, _)| key).collect();
        if !secret.is_empty() {
            finding.hold(Hold::Blocked(format!(
                "the NoEcho override of {} cannot be read, so a rebuild would lose it",
                list(secret)
            )));
        }
        Ok(foreign.into_iter().filter(|(_, value)| !is_mask(value)).collect())
    }

    pub(super) fn check_rebuild(
        &self,
        finding: &mut Finding,
        instance: &Instance,
        stack: &Stack,
    ) -> Result<(), Stop> {
        self.check_deletion(finding, stack)?;
        // The new stack would get the definition that has just failed here. On a half-deleted stack, or on a
        // deleted resource, any would have.
        let reason = instance.reason.as_deref().unwrap_or_default();
        let class = FailureClass::of(reason);
        let failed_on_deleted_resource = finding.key.kind == Kind::ResourceDeleted
            && finding.resources.iter().any(|id| says_resource_failed(reason, id));
        let says_nothing =
            stack.status == "DELETE_FAILED" || failed_on_deleted_resource || class.passes_by_itself();
        let states = match stack.state() {
            StackState::Healthy => &[],
            StackState::InProgress
            | StackState::RollbackFailed
            | StackState::Retryable
            | StackState::Broken => self.facts.resource_states(self.place, &stack.id)?,
        };
        let reasons = states.iter().filter(|state| state.has_failed()).filter_map(|it| it.reason.as_deref());
        let will_fail_again = instance.state == InstanceState::Failed
            && (!says_nothing || class.means_it_was_not_tried())
            || FailureClass::outside_cause(reasons).is_some_and(FailureClass::means_it_was_not_tried);
        if will_fail_again {
            finding.hold(Hold::CauseRemains);
        }
        let leftovers = leftovers(&*self.facts.template(self.place, &stack.id)?, &finding.impact.resources);
        if !leftovers.is_empty() {
            let reason = format!(
                "{} is retained under a fixed name, which the new stack could not take",
                list(leftovers)
            );
            finding.hold(Hold::Blocked(reason));
        }
        Ok(())
    }

    /// Where the stack is gone already.
    pub(super) fn check_leftovers(&self, finding: &mut Finding) -> Result<(), Stop> {
        let leftovers = leftovers(&*self.view.template()?, &self.estimate_deletion(false)?);
        if !leftovers.is_empty() {
            finding.hold(Hold::Leftovers(leftovers));
        }
        Ok(())
    }
}
