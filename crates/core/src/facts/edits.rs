//! Gathers what it takes to tell the edits in a stack from the differences that nobody made.

use super::{Facts, Stop};
use crate::{
    model::{AccountRegion, Drift, DriftStatus, Resource, Stack},
    template::{DriftedStack, can_be_scaled},
};

impl Facts {
    /// Calls `judge` with what is needed to judge the differences of `resource`.
    pub(crate) fn judging<T>(
        &self,
        place: &AccountRegion,
        stack: &Stack,
        resource: &Resource,
        judge: impl FnOnce(&DriftedStack) -> T,
    ) -> Result<T, Stop> {
        let template =
            can_be_scaled(&resource.type_name).then(|| self.template(place, &stack.id)).transpose()?;
        let deleted = self.drift(place, &stack.id)?.deleted().collect();
        Ok(judge(&DriftedStack { at: place, stack, template: template.as_deref(), deleted }))
    }

    /// The resources that someone has edited, each with only its edits.
    pub(crate) fn edits(&self, place: &AccountRegion, stack: &Stack) -> Result<Drift, Stop> {
        let mut results = Vec::new();
        for (resource, modification) in self.drift(place, &stack.id)?.modified() {
            let edits = self.judging(place, stack, resource, |it| it.edits(resource, modification))?;
            results.extend(edits.map(|edits| (resource.clone(), DriftStatus::Modified(edits))));
        }
        Ok(Drift { results, failure: None })
    }
}
