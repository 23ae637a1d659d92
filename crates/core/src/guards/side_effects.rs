//! A change set undoes all of a stack's drift, and not only the part that it is made for.

use super::names;
use crate::{
    facts::{InstanceView, Stop},
    finding::{Finding, Hold, ResourceChange},
    model::{Allowance, Kind, Resource, Stack},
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
        finding.side_effects.sort();
        finding.side_effects.dedup();
        if !(self.may_revert() || edits.results.is_empty()) {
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
    pub(super) fn check_revert(&self, finding: &mut Finding, stack: &Stack) -> Result<Vec<Resource>, Stop> {
        let drift = self.facts.drift(self.place, &stack.id)?;
        // The same change set would re-create them, and that is the restore's to guard.
        if drift.deleted().next().is_some() {
            finding.hold(Hold::Dependency(format!("the deletion of {}", list(drift.deleted()))));
        }
        Ok(self.facts.edits(self.place, stack)?.modified().map(|(resource, _)| resource.clone()).collect())
    }
}
