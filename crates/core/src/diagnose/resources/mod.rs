//! The findings about a stack's resources.

mod edit_check;
mod editors;
mod grants;
mod policy_check;
mod recovery;
mod resource_check;
mod slow_deletions;

use self::resource_check::{Fault, ResourceCheck};
pub use self::{resource_check::ChangedValue, slow_deletions::next_look};
use super::content::Breakage;
use crate::{
    diagnose::Examination,
    facts::Stop,
    finding::{Action, Finding, Hold, StackPart, Unchecked},
    model::{
        AuditEvent, AuditedChange, Depth, Instance, Kind, ReadError, Repair, Resource, Stack, StackState,
    },
    text::list,
};

fn logical_ids(faults: &[Fault]) -> Vec<String> {
    faults.iter().map(|fault| fault.resource.logical_id.clone()).collect()
}

/// A sentence on the faults that no change set of stackmend's can put right.
fn out_of_reach(faults: &[Fault], verb: &str) -> String {
    let beyond: Vec<_> =
        faults.iter().filter(|fault| !fault.is_in_reach).map(|it| &it.resource.logical_id).collect();
    match beyond.is_empty() {
        true => String::new(),
        false => format!(
            " A change set on this stack cannot {verb} {}: it reaches neither nested stacks nor types without drift detection.",
            list(beyond)
        ),
    }
}

impl Examination<'_> {
    pub(super) fn examine_resources(&mut self, instance: &Instance) -> Result<(), Stop> {
        let Some(stack) = self.settled_stack(instance)? else { return Ok(()) };
        let check = self.check_resources(stack)?;
        self.report_deleted(&check, instance, stack)?;
        self.report_modified(&check, instance)?;
        self.report_broken_nested_stacks(&check.broken, stack)?;
        self.report_failures(&check.failures);
        if !check.failures.iter().any(|(_, error)| error.is_transient()) {
            self.known.record.drift_followed_up = instance.drifted;
        }
        let suspected = |Unchecked { part, reason }| {
            let is_suspect = matches!(&part, StackPart::Resource(it) | StackPart::SomeOf(it) if check.suspected.iter().any(|(suspect, _)| suspect == it));
            let suspicion = if is_suspect { ". CloudTrail has reported its deletion" } else { "" };
            Unchecked { part, reason: format!("{reason}{suspicion}") }
        };
        self.unchecked.extend(check.unchecked.iter().cloned().map(suspected));
        self.changed_values = check.values;
        self.deletion_under_way = check.deletion_under_way;
        Ok(())
    }

    fn report_deleted(
        &mut self,
        check: &ResourceCheck,
        instance: &Instance,
        stack: &Stack,
    ) -> Result<(), Stop> {
        let ResourceCheck { deleted, suspected, .. } = check;
        let mut sentences = Vec::new();
        if !deleted.is_empty() {
            let names = list(deleted.iter().map(|fault| &fault.resource));
            sentences.push(format!(
                "Deleted outside CloudFormation: {names}.{}",
                out_of_reach(deleted, "bring back")
            ));
        }
        if !suspected.is_empty() {
            sentences.push(format!(
                "Suspected to be deleted: {}. CloudTrail has reported it, and drift detection cannot confirm it.",
                list(suspected.iter().map(|(resource, _)| resource))
            ));
        }
        if sentences.is_empty() {
            return Ok(());
        }
        for fault in deleted {
            let resource = Resource { physical_id: fault.physical_id.clone(), ..fault.resource.clone() };
            sentences.extend(self.advice_on(&resource, self.deletion_of(&resource)?));
        }
        sentences
            .extend(suspected.iter().filter_map(|(resource, event)| self.advice_on(resource, Some(event))));
        sentences.extend(self.warning_of_unseen_grants(stack)?);
        // The tags are evidence: once the set has more of them, the janitor may leave the resource alone.
        let mut names = logical_ids(deleted);
        names.extend(suspected.iter().map(|(resource, _)| resource.logical_id.clone()));
        let mut finding =
            self.finding(Kind::ResourceDeleted, sentences.join(" "), &(names, &self.view.set.tags));
        finding.resources = logical_ids(deleted);
        let hit_it = |event: &&AuditEvent| matches!(&event.change, AuditedChange::DeletedResource { stack: Some(id), .. } if *id == stack.id);
        finding.cause = self.account_audit_events()?.iter().find(hit_it).map(AuditEvent::describe);

        // A suspicion is no ground for any repair.
        let restore = Action::RestoreResource { instance: instance.into(), resources: Vec::new() };
        let actions = [
            deleted.iter().any(|fault| fault.is_in_reach).then_some(restore),
            (!deleted.is_empty()).then(|| Action::rebuild(instance)),
        ];
        let mut finding =
            self.with_repair(finding, instance, Vec::from_iter(actions.into_iter().flatten()))?;
        // The new stack would fail on it, after the working resources had been deleted.
        if finding.repair() == Some(Repair::RebuildInstance) && !check.on_outside_holders.is_empty() {
            finding.summary += &format!(
                " What {} is attached to is not the stack's own. Check that it still exists before a rebuild.",
                list(&check.on_outside_holders)
            );
            finding.hold(Hold::CauseRemains);
        }
        self.findings.push(finding);
        Ok(())
    }

    fn report_modified(&mut self, check: &ResourceCheck, instance: &Instance) -> Result<(), Stop> {
        let (modified, suspected) = (&check.modified, &check.suspected_edits);
        if modified.is_empty() && suspected.is_empty() {
            return Ok(());
        }
        let mut edits: Vec<_> = modified
            .iter()
            .map(|fault| format!("{} of {}", fault.properties.join(" and "), fault.resource))
            .collect();
        let mut sentences = Vec::new();
        if !modified.is_empty() {
            sentences.push(format!(
                "Changed outside CloudFormation: {}.{}{}",
                list(&edits),
                grants::explanation(&check.lost_grants),
                out_of_reach(modified, "set back")
            ));
        }
        if !suspected.is_empty() {
            sentences.push(format!(
                "Suspected to be changed: {}. CloudTrail has reported it, and drift detection cannot confirm it.",
                list(suspected)
            ));
        }
        edits.extend(suspected.iter().map(ToString::to_string));
        let mut finding = self.finding(Kind::ResourceModified, sentences.join(" "), &edits);
        finding.resources = logical_ids(modified);
        finding.cause = check.editors();
        let revert = Action::RevertResource { instance: instance.into(), resources: Vec::new() };
        let can_revert = modified.iter().any(|fault| fault.is_in_reach);
        let finding = self.with_repair(finding, instance, Vec::from_iter(can_revert.then_some(revert)))?;
        self.findings.push(finding);
        Ok(())
    }

    fn with_repair(
        &mut self,
        finding: Finding,
        instance: &Instance,
        actions: Vec<Action>,
    ) -> Result<Finding, Stop> {
        if actions.is_empty() {
            return Ok(finding);
        }
        // A rebuild must not get past the gentler repair of a broken stack.
        let broken = self.is_reported(Kind::StackBroken).then(|| Hold::Dependency("the broken stack".into()));
        // A change set keeps the stack's own template. A rebuild would bring the set's.
        let is_possible = |action: &Action| instance.is_reached() || action.repair().uses_change_set();
        let possible = Vec::from_iter(actions.iter().filter(|it| is_possible(it)).cloned());
        match possible.is_empty() {
            true => {
                self.propose(Self::held(finding, broken.or(Some(Hold::Rollout))), Some(instance), &actions)
            }
            false => self.propose(Self::held(finding, broken), Some(instance), &possible),
        }
    }

    fn report_broken_nested_stacks(
        &mut self,
        broken: &[(Resource, Vec<&Stack>)],
        root: &Stack,
    ) -> Result<(), Stop> {
        // A root that is broken has its own finding, whose repair takes the nested stacks along.
        if broken.is_empty() || root.state() != StackState::Healthy {
            return Ok(());
        }
        let (mut sentences, mut evidence) = (Vec::new(), Vec::new());
        for (resource, nesting) in broken {
            let Some(stack) = nesting.last() else { continue };
            let Breakage { why, failed } = self.breakage(stack, nesting)?;
            sentences.push(format!(
                "The nested stack {} is in status {}. {why}.",
                resource.logical_id, stack.status
            ));
            evidence.push((&resource.logical_id, &stack.status, failed));
        }
        sentences.push("stackmend repairs no nested stack. Put it right in the account.".into());
        let mut finding = self.finding(Kind::StackBroken, sentences.join(" "), &evidence);
        finding.depth = Depth::Drift;
        finding.resources = broken.iter().map(|(resource, _)| resource.logical_id.clone()).collect();
        self.findings.push(finding);
        Ok(())
    }

    fn report_failures(&mut self, failures: &[(StackPart, ReadError)]) {
        // One that may pass is what decides whether the run looks again.
        let Some((_, error)) = failures.iter().max_by_key(|(_, error)| error.is_transient()) else { return };
        if self.is_reported(Kind::Unknown) {
            return;
        }
        let mut finding =
            Finding::unknown(self.view.id().clone(), Some(self.place.clone()), Depth::Drift, error.clone());
        let resource = |(part, _): &(StackPart, ReadError)| match part {
            StackPart::Resource(resource) => Some(resource.logical_id.clone()),
            _ => None,
        };
        if let Some(resources) = failures.iter().map(resource).collect() {
            finding.resources = resources;
            let alike = failures.chunk_by(|(_, a), (_, b)| a == b);
            let sentences = alike.take(3).map(|alike| {
                format!("{} could not be checked: {}.", list(alike.iter().map(|(part, _)| part)), alike[0].1)
            });
            finding.summary = sentences.collect::<Vec<_>>().join(" ");
        }
        self.findings.push(finding);
    }
}
