//! What may not be lost unasked. These guards read an action's impact, and never its name.

use std::collections::BTreeSet;

use super::{Examination, SetView, Stop};
use crate::{
    finding::{Action, Finding, Hold, Impact},
    model::{AccountId, AccountRegion, Allowance, Instance, Kind, OuId, Resource, RoleUser, Stack},
    template::{
        Deployment, Reach,
        resource_types::{is_account_wide, types_of},
    },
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

    pub fn protects(&self, account: &AccountId, ancestry: &[OuId]) -> bool {
        self.policy.as_ref().is_some_and(|policy| policy.protected.selects(account, ancestry))
    }
}

impl Examination<'_> {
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

    /// What other stacks, other sets or stackmend itself still need in the account.
    pub(super) fn guard_shared_resources(&self, action: &Action, finding: &mut Finding) -> Result<(), Stop> {
        let wanted =
            self.view.wanted_regions(&self.place.account, &self.account.ancestry).unwrap_or_default();
        let drops_region =
            action.deletes_stack() && !wanted.is_empty() && !wanted.contains(&self.place.region);
        let stays = |other: &&Instance| other.account == self.place.account && wanted.contains(&other.region);
        let leaves_account = finding.key.kind == Kind::Orphaned && wanted.is_empty();

        let stack = action.stack().filter(|_| self.options.preflight && !finding.impact.resources.is_empty());
        let stack = stack.map_or(Ok(None), |id| self.settled(id))?;

        let (mut only_here, mut roles) = (Vec::new(), Vec::new());
        for resource in finding.impact.resources.iter().filter(|it| it.may_destroy()).map(|it| &it.resource) {
            let staying = self.neighbours.iter().filter(stays);
            let is_missed = drops_region
                && match stack {
                    Some(stack) => self.facts.alone_serves_others(self.place, stack, resource, staying)?,
                    None => self.seems_alone_to_serve_others(resource, staying)?,
                };
            only_here.extend(is_missed.then(|| resource.to_string()));
            let users = self.users_of(resource, leaves_account, stack, action)?;
            roles.extend((!users.is_empty()).then(|| Hold::RoleInUse { role: resource.to_string(), users }));
        }
        if let Some(stack) = stack.filter(|_| !action.deletes_stack()) {
            let ended = self.stops_serving(action, stack, &finding.impact.resources)?;
            only_here.extend(ended.iter().map(ToString::to_string));
        }
        let account_wide = (!only_here.is_empty()).then_some(Hold::AccountWide(only_here));
        account_wide.into_iter().chain(roles).for_each(|hold| finding.hold(hold));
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

    /// A set that leaves the account with this stack no longer needs the role, and stackmend needs its own
    /// only for the sets that the policy names.
    fn users_of(
        &self,
        resource: &Resource,
        leaves_account: bool,
        stack: Option<&Stack>,
        action: &Action,
    ) -> Result<Vec<String>, Stop> {
        let Some(role) = resource.role_name() else { return Ok(Vec::new()) };
        let is_managed =
            |set| self.view.policy.as_ref().is_some_and(|policy| policy.stack_sets.contains_key(set));
        let name = |RoleUser { set, through_stackmend }: &RoleUser| match through_stackmend {
            true => format!("stackmend, for the set {}", set.name()),
            false => format!("the set {}", set.name()),
        };
        let users = self.facts.role_users(&self.place.account, role)?.iter();
        let still = users.filter(|user| {
            !user.through_stackmend
                || is_managed(&user.set) && !(leaves_account && user.set == *self.view.id())
        });
        let mut users = Vec::from_iter(still.map(name));
        if let Some(stack) = stack {
            let going = action.deletes_stack().then_some(&stack.id);
            users.extend(self.facts.stacks_deployed_with(self.place, role, going)?);
        }
        Ok(users)
    }
}
