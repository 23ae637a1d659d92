//! What may not be lost unasked. These guards read an action's impact, and never its name.

use std::collections::BTreeSet;

use super::{Examination, SetView, Stop};
use crate::{
    finding::{Action, Finding, Hold, Impact},
    model::{AccountId, Allowance, Instance, Kind, OuId, Resource, RoleUser},
    template::resource_types::is_account_wide,
};

impl SetView {
    pub fn accepts_loss_of(&self, resource: &Resource) -> bool {
        self.rules.allow.contains(&Allowance::DeleteData) || self.rules.is_disposable(&resource.type_name)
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

        let (mut only_here, mut roles) = (Vec::new(), Vec::new());
        for resource in finding.impact.resources.iter().filter(|it| it.may_destroy()).map(|it| &it.resource) {
            if drops_region
                && is_account_wide(&resource.type_name)
                && !self.is_also_in(self.neighbours.iter().filter(stays), resource)?
            {
                only_here.push(resource.to_string());
            }
            let users = self.users_of(resource, leaves_account)?;
            roles.extend((!users.is_empty()).then(|| Hold::RoleInUse { role: resource.to_string(), users }));
        }
        let account_wide = (!only_here.is_empty()).then_some(Hold::AccountWide(only_here));
        account_wide.into_iter().chain(roles).for_each(|hold| finding.hold(hold));
        Ok(())
    }

    fn is_also_in<'i>(
        &self,
        instances: impl Iterator<Item = &'i Instance>,
        resource: &Resource,
    ) -> Result<bool, Stop> {
        for instance in instances.filter(|instance| !instance.has_failed()) {
            let Some(id) = &instance.stack else { continue };
            let (place, has_it) = (instance.place(), |all: &[Resource]| {
                all.iter().any(|other| other.is_declared_like(resource))
            });
            let is_there = if self.options.preflight {
                self.facts.stack(&place, id)?.is_some() && has_it(self.facts.resources(&place, id)?)
            } else {
                let declared =
                    self.view.rules.overrides(&place.account, &self.account.ancestry, &place.region);
                has_it(&self.view.template()?.resources_in(&place, &self.view.effective_values(&declared)?))
            };
            if is_there {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A set that leaves the account with this stack no longer needs the role, and stackmend needs its own
    /// only for the sets that the policy names.
    fn users_of(&self, resource: &Resource, leaves_account: bool) -> Result<Vec<String>, Stop> {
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
        Ok(still.map(name).collect())
    }
}
