//! A change set undoes all of a stack's drift, and not only the part that it is made for.

use super::names;
use crate::{
    facts::{InstanceView, Stop},
    finding::{Finding, Hold, ResourceChange, SideEffect},
    model::{Allowance, Drift, Kind, Modification, Resource, Stack},
    template::resource_types::restores_unasked,
    text::list,
};

impl InstanceView<'_> {
    /// Returns the resources to restore.
    pub(super) fn check_restore(&self, finding: &mut Finding, stack: &Stack) -> Result<Vec<Resource>, Stop> {
        let drift = self.facts.drift(self.place, &stack.id)?;
        let edits = self.facts.edits(self.place, stack)?;
        finding
            .side_effects
            .extend(edits.modified().map(|(resource, _)| ResourceChange::RevertsEdit.of(resource)));
        let reverts_ignored = self.note_ignored_edits(finding, &edits);
        if reverts_ignored || !(self.may_revert() || edits.results.is_empty()) {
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
        self.view.rules.allow.contains(&Allowance::RevertResource) && !self.ignores(Kind::ResourceModified)
    }

    /// Returns whether the change set would set back a property that the policy ignores.
    fn note_ignored_edits(&self, finding: &mut Finding, edits: &Drift) -> bool {
        let mut is_any = false;
        for (resource, modification) in edits.modified() {
            for edit in
                modification.differences.iter().filter(|it| self.ignores_edit(&resource.logical_id, &it.path))
            {
                let edit = SideEffect::RevertsIgnoredEdit(format!("{} of {resource}", edit.property()));
                finding.side_effects.extend([edit, ResourceChange::RevertsEdit.of(resource)]);
                is_any = true;
            }
        }
        finding.side_effects.sort();
        finding.side_effects.dedup();
        is_any
    }

    /// Returns the resources to set back.
    pub(super) fn check_revert(&self, finding: &mut Finding, stack: &Stack) -> Result<Vec<Resource>, Stop> {
        let drift = self.facts.drift(self.place, &stack.id)?;
        // The same change set would re-create them, and that is the restore's to guard.
        if drift.deleted().next().is_some() {
            finding.hold(Hold::Dependency(format!("the deletion of {}", list(drift.deleted()))));
        }
        let edits = self.facts.edits(self.place, stack)?;
        if self.note_ignored_edits(finding, &edits) {
            finding.hold(Hold::SideEffects(finding.side_effects.clone()));
        }
        let is_wrong = |(resource, Modification { differences, .. }): &(&Resource, &Modification)| {
            differences.is_empty()
                || !differences.iter().all(|it| self.ignores_edit(&resource.logical_id, &it.path))
        };
        Ok(edits.modified().filter(is_wrong).map(|(resource, _)| resource.clone()).collect())
    }
}
