//! What would make an action fail halfway, or do more than the repair.

use super::{Examination, Probe, Stop, resource_check::edited_properties};
use crate::{
    finding::{Action, FailureClass, Finding, Hold, HoldCode, says_resource_failed},
    model::{Allowance, Instance, InstanceState, Kind, Modification, Resource, Stack, StackState},
    template::{Effect, ResourceEffect, Template, resource_types::restores_unasked},
    text::list,
};

pub(crate) fn reverting(resource: &Resource) -> String {
    format!("reverts an outside edit of {resource}")
}

pub fn deleting_change_set(name: &str) -> String {
    format!("deletes the waiting change set {name}")
}

fn names<'a>(resources: impl IntoIterator<Item = &'a Resource>) -> Vec<String> {
    resources.into_iter().map(Resource::to_string).collect()
}

/// The resources that outlive their stack, and whose names a new stack would want again.
fn leftovers(template: &Template, deletion: &[ResourceEffect]) -> Vec<String> {
    let may_stay = |it: &&ResourceEffect| {
        it.effect == Effect::Keep
            || it.effect == Effect::Unknown && template.is_retained(&it.resource.logical_id)
    };
    let kept = deletion.iter().filter(may_stay).map(|it| &it.resource);
    names(kept.filter(|resource| template.has_fixed_name(&resource.logical_id)))
}

impl Examination<'_> {
    pub(super) fn preflight(
        &self,
        action: &mut Action,
        finding: &mut Finding,
        instance: &Instance,
        is_idle: bool,
    ) -> Result<(), Stop> {
        let read_member = self.options.preflight && !is_idle;
        finding.impact.resources =
            if read_member { self.read_effects(action, instance)? } else { self.estimate_effects(action)? };
        // The stack may lack what the set's template has, so people are warned of data only once it is seen.
        let is_worth_a_read = self.options.preflight && is_idle && !finding.is_held_by(HoldCode::Grace);
        if is_worth_a_read && !self.view.data_at_stake(&finding.impact).is_empty() {
            match self.read_effects(action, instance) {
                Ok(effects) => finding.impact.resources = effects,
                Err(Stop::Unknown(_)) => {}
                Err(need) => return Err(need),
            }
        }
        self.guard_data(action, finding)?;
        if !is_idle {
            self.guard_shared_resources(action, finding)?;
        }
        if !read_member {
            return Ok(());
        }
        match action {
            Action::DeleteInstance { deletes_stack, .. } => match self.settled_stack(instance)? {
                Some(stack) => self.check_deletion(finding, stack)?,
                None => *deletes_stack = false,
            },
            Action::RebuildInstance { deletes_stack, .. } => match self.settled_stack(instance)? {
                Some(stack) => self.check_rebuild(finding, instance, stack)?,
                None => {
                    *deletes_stack = false;
                    let leftovers = leftovers(&*self.view.template()?, &self.estimate_deletion()?);
                    if !leftovers.is_empty() {
                        finding.hold(Hold::Leftovers(leftovers));
                    }
                }
            },
            Action::RestoreResource { resources, .. } => {
                if let Some(stack) = self.updatable_stack(instance, finding)? {
                    *resources = self.check_restore(finding, stack)?;
                }
            }
            Action::RevertResource { resources, .. } => {
                if let Some(stack) = self.updatable_stack(instance, finding)? {
                    *resources = self.check_revert(finding, stack)?;
                }
            }
            Action::UpdateInstance { .. } | Action::ClearOverride { .. } | Action::SyncStack { .. } => {
                self.updatable_stack(instance, finding)?;
            }
            Action::ContinueRollback { .. }
            | Action::CreateInstance(_)
            | Action::DetachInstance { .. }
            | Action::DropTarget { .. }
            | Action::TagSet { .. } => {}
        }
        if action.repair().uses_change_set()
            && let Some(stack) = self.settled_stack(instance)?
        {
            self.check_waiting_change_sets(finding, stack)?;
        }
        Ok(())
    }

    /// Executing a change set deletes all others of the stack.
    fn check_waiting_change_sets(&self, finding: &mut Finding, stack: &Stack) -> Result<(), Stop> {
        let waiting = self.facts.waiting_change_sets(self.place, &stack.id)?;
        if !waiting.is_empty() {
            finding.side_effects.extend(waiting.iter().map(|name| deleting_change_set(name)));
            finding.hold(Hold::WaitingChangeSet(waiting.to_vec()));
        }
        Ok(())
    }

    /// Holds an update that CloudFormation would refuse, so that its failure is no step towards a rebuild.
    fn updatable_stack(&self, instance: &Instance, finding: &mut Finding) -> Result<Option<&Stack>, Stop> {
        let stack = self.settled_stack(instance)?;
        let refuses = |stack: &&Stack| match stack.state() {
            StackState::Healthy => false,
            StackState::Retryable => instance.state != InstanceState::Failed,
            StackState::InProgress | StackState::RollbackFailed | StackState::Broken => true,
        };
        if let Some(stack) = stack.filter(refuses) {
            finding.hold(Hold::Dependency(format!("the stack's status {}", stack.status)));
        }
        Ok(stack)
    }

    fn check_deletion(&self, finding: &mut Finding, stack: &Stack) -> Result<(), Stop> {
        if stack
            .termination_protection
            .ok_or_else(|| Stop::Need(Probe::Stack(self.place.clone(), stack.id.clone())))?
        {
            finding.hold(Hold::Blocked("the stack has termination protection".into()));
        }
        for export in &stack.exports {
            let importers = self.facts.importers(self.place, export)?;
            if !importers.is_empty() {
                finding.hold(Hold::ExportInUse {
                    export: self.export_name(export, stack)?,
                    importers: importers.to_vec(),
                });
            }
        }
        Ok(())
    }

    fn check_rebuild(&self, finding: &mut Finding, instance: &Instance, stack: &Stack) -> Result<(), Stop> {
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
            _ => self.facts.resource_states(self.place, &stack.id)?,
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

    /// Returns the resources to restore.
    fn check_restore(&self, finding: &mut Finding, stack: &Stack) -> Result<Vec<Resource>, Stop> {
        let drift = self.facts.drift(self.place, &stack.id)?;
        finding.side_effects.extend(drift.modified().map(|(resource, _)| reverting(resource)));
        finding.side_effects.sort();
        finding.side_effects.dedup();
        // A change set leaves alone the tags that the template does not have.
        let only_adds_tags = |(resource, modification): (&Resource, &Modification)| {
            edited_properties(resource, modification).is_empty()
                && modification.differences.iter().all(|difference| difference.is_addition)
        };
        if !(self.may_revert() || drift.modified().all(only_adds_tags)) {
            finding.hold(Hold::SideEffects(finding.side_effects.clone()));
        }
        let empty = names(drift.deleted().filter(|resource| !restores_unasked(&resource.type_name)));
        if !empty.is_empty() {
            finding.hold(Hold::ComesBackEmpty(empty));
        }
        Ok(drift.deleted().cloned().collect())
    }

    /// An edit that the policy ignores is one that somebody wants.
    fn may_revert(&self) -> bool {
        let place = Some((&self.place.account, self.account.ancestry.as_slice()));
        let is_ignored = self.view.policy.as_ref().is_some_and(|policy| {
            policy.ignoring(self.view.id(), place, Kind::ResourceModified, self.view.now).is_some()
        });
        self.view.rules.allow.contains(&Allowance::RevertResource) && !is_ignored
    }

    /// Returns the resources to set back.
    fn check_revert(&self, finding: &mut Finding, stack: &Stack) -> Result<Vec<Resource>, Stop> {
        let drift = self.facts.drift(self.place, &stack.id)?;
        // The same change set would re-create them, and that is the restore's to guard.
        if drift.deleted().next().is_some() {
            finding.hold(Hold::Dependency(format!("the deletion of {}", list(drift.deleted()))));
        }
        Ok(drift.modified().map(|(resource, _)| resource.clone()).collect())
    }
}
