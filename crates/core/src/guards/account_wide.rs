//! What serves other regions or accounts does not go with one region's stack.

use super::{by_account, names};
use crate::{
    facts::{InstanceView, Stop},
    finding::{Action, Finding, Hold, HoldCode},
    model::{AccountRegion, Instance, Resource, Stack},
    template::{Deployment, Reach, resource_types::is_account_wide},
};

impl InstanceView<'_> {
    /// `stack` is None where the set's template stands in for it.
    pub(super) fn guard_account_wide(
        &self,
        action: &Action,
        stack: Option<&Stack>,
        finding: &mut Finding,
    ) -> Result<(), Stop> {
        let wanted =
            self.view.wanted_regions(&self.place.account, &self.account.ancestry).unwrap_or_default();
        let drops_region =
            action.deletes_stack() && !wanted.is_empty() && !wanted.contains(&self.place.region);
        let stays = |other: &&Instance| other.account == self.place.account && wanted.contains(&other.region);

        let mut only_here = Vec::new();
        for resource in finding.impact.destroyed().filter(|_| drops_region) {
            let staying = self.neighbours.iter().filter(stays);
            let is_missed = match stack {
                Some(stack) => self.facts.alone_serves_others(self.place, stack, resource, staying)?,
                None => self.seems_alone_to_serve_others(resource, staying)?,
            };
            only_here.extend(is_missed.then(|| resource.to_string()));
        }
        if let Some(stack) = stack.filter(|_| !action.deletes_stack()) {
            only_here.extend(names(self.stops_serving(action, stack, &finding.impact.resources)?));
        }
        if !only_here.is_empty() {
            finding.hold(Hold::AccountWide(only_here));
        }
        Ok(())
    }

    /// With the set's template standing in for the stacks.
    fn seems_alone_to_serve_others<'i>(
        &self,
        resource: &Resource,
        staying: impl Iterator<Item = &'i Instance>,
    ) -> Result<bool, Stop> {
        let template = &*self.view.template()?;
        let reach_in = |place: &AccountRegion| -> Result<Option<Reach>, Stop> {
            let declared = self.view.rules.overrides(&place.account, &self.account.ancestry, &place.region);
            let values = &self.view.effective_values(&declared)?;
            let has_it = template.resources_in(place, values).iter().any(|it| it.is_declared_like(resource));
            Ok(has_it.then(|| Reach::of(place, Deployment { template, values }, resource)))
        };
        let serves = |reach: &Reach| is_account_wide(&resource.type_name) || reach.may_serve_others();
        let Some(reach) = reach_in(self.place)?.filter(serves) else { return Ok(false) };
        for instance in staying.filter(|instance| !instance.has_failed() && instance.stack.is_some()) {
            if reach_in(&instance.place())?.is_some_and(|twin| reach.is_covered_by(&twin)) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// An account-wide resource stays for as long as the removal of another region's stack is held.
pub(crate) fn hold_for_other_regions(findings: &mut [Finding], elsewhere: &[&Finding]) {
    let by_account = by_account(findings, elsewhere);
    let still_needed = |finding: &Finding| -> Vec<String> {
        let neighbours =
            finding.key.account().and_then(|account| by_account.get(account)).into_iter().flatten();
        let is_held_alone = |other: &&&Finding| {
            let may_last = |hold: &&Hold| !hold.is_quiet() || hold.code() == HoldCode::Calendar;
            other.holds.iter().filter(may_last).any(|hold| !finding.is_held_by(hold.code()))
        };
        let is_removal =
            |other: &&&Finding| other.key.owner == finding.key.owner && other.key.kind.is_out_of_place();
        let staying: Vec<_> = neighbours.filter(is_removal).filter(is_held_alone).collect();
        let lacks = |other: &Finding, resource| {
            !other.impact.resources.iter().any(|it| it.resource.is_declared_like(resource))
        };
        let account_wide = finding
            .impact
            .lost()
            .filter(|it| is_account_wide(&it.type_name) || Reach::is_possible_for(&it.type_name));
        account_wide
            .filter(|resource| staying.iter().any(|other| lacks(other, resource)))
            .map(ToString::to_string)
            .collect()
    };
    let applies = |finding: &Finding| {
        finding.key.kind.is_out_of_place() && !finding.lifted.contains(&HoldCode::AccountWide)
    };
    let needed: Vec<_> = findings
        .iter()
        .map(|finding| if applies(finding) { still_needed(finding) } else { Vec::new() })
        .collect();
    for (finding, resources) in findings.iter_mut().zip(needed).filter(|(_, resources)| !resources.is_empty())
    {
        finding.hold(Hold::AccountWide(resources));
    }
}
