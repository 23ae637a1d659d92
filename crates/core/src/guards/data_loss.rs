//! Data is not deleted, replaced or shrunk unless the set accepts that.

use std::collections::BTreeSet;

use crate::{
    facts::{InstanceView, SetView, Stop},
    finding::{Action, Finding, Hold, Impact},
    model::{Allowance, Resource},
    template::resource_types::types_of,
};

impl SetView {
    pub fn accepts_loss_of(&self, resource: &Resource) -> bool {
        self.rules.allow.contains(&Allowance::DeleteData)
            || types_of(resource).any(|it| self.rules.is_disposable(it))
    }

    /// The resources whose data would be lost although the set does not accept that.
    pub fn data_at_stake<'a>(&self, impact: &'a Impact) -> Vec<&'a Resource> {
        let lost = impact.resources.iter().filter(|it| it.loses_data()).map(|it| &it.resource);
        lost.filter(|resource| !self.accepts_loss_of(resource)).collect()
    }
}

impl InstanceView<'_> {
    pub(super) fn guard_data(&self, action: &Action, finding: &mut Finding) -> Result<(), Stop> {
        let changed = self.custom_resources_changed_by(action)?;
        let is_there =
            |it: &&Resource| finding.impact.resources.iter().any(|known| known.resource.is_declared_like(it));
        let changed = changed.iter().filter(is_there).filter(|resource| !self.view.accepts_loss_of(resource));
        let names = BTreeSet::from_iter(
            self.view.data_at_stake(&finding.impact).into_iter().chain(changed).map(Resource::to_string),
        );
        if !names.is_empty() {
            finding.hold(Hold::DataLoss(names.into_iter().collect()));
        }
        Ok(())
    }
}
