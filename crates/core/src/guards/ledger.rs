//! What an earlier removal left in an account keeps its name, and what it needs from other stacks.

use crate::{
    facts::{InstanceView, Stop, attempted},
    finding::{Finding, Hold, KeptResource},
    model::{AccountRegion, Resource, Stack},
    template::FixedName,
};

impl InstanceView<'_> {
    /// `names` are those that the new stack would take. A failed creation loses nothing, so no failed read holds it.
    pub(crate) fn guard_names(&self, names: &[FixedName], finding: &mut Finding) -> Result<(), Stop> {
        if names.is_empty() {
            return Ok(());
        }
        let Ok(ledger) = attempted(self.facts.ledger(&self.place.account)).map_err(Stop::Need)? else {
            return Ok(());
        };
        let taken_by = |held: &Resource, place: &AccountRegion| {
            let name = names.iter().find(|name| name.collides_with(held, place == self.place))?;
            Some(format!("{} ({})", name.logical_id, name.type_name))
        };
        for KeptResource { set, place, resource, .. } in &ledger.resources {
            if let Some(resource) = taken_by(resource, place) {
                finding.hold(Hold::NameInLedger { resource, set: set.name().into() });
            }
        }
        let is_untold = |id| self.occasion.reads_member() && self.record.detached.as_ref() != Some(id);
        for (set, place, id) in ledger.stacks.iter().filter(|(.., id)| is_untold(id)) {
            let read = self
                .facts
                .stack(place, id)
                .and_then(|it| it.map_or(Ok(&[][..]), |_| self.facts.resources(place, id)));
            let held = attempted(read).map_err(Stop::Need)?.unwrap_or_default();
            if let Some(resource) = held.iter().find_map(|it| taken_by(it, place)) {
                finding.hold(Hold::NameCollision { resource, set: set.name().into() });
            }
        }
        Ok(())
    }

    /// CloudFormation protects an export only while a stack imports it.
    pub(super) fn guard_imports_of_kept_data(
        &self,
        finding: &mut Finding,
        stack: &Stack,
    ) -> Result<(), Stop> {
        if stack.exports.is_empty() && self.facts.template(self.place, &stack.id)?.outputs().next().is_none()
        {
            return Ok(());
        }
        let destroyed = Vec::from_iter(finding.impact.destroyed());
        let kept = self.facts.ledger(&self.place.account)?.resources.iter();
        let users = self.facts.as_deployed(self.place, stack, |deployed| {
            let would_lose = |it: &&KeptResource| {
                let mut imports =
                    it.imports.iter().filter(|import| it.place == *self.place || import.crosses_regions());
                imports.any(|import| import.may_be_lost_with(self.place, stack, deployed, &destroyed))
            };
            Vec::from_iter(kept.filter(would_lose).map(|it| format!("{} of {}", it.resource, it.set.name())))
        })?;
        if !users.is_empty() {
            finding.hold(Hold::KeptDataImports(users));
        }
        Ok(())
    }
}
