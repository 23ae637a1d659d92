//! Why an instance should exist, and where each of its parameter values comes from.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::{
    facts::SetView,
    model::{Account, AccountState, OuId, Region, Stack, Tree, Values, is_mask},
    policy::Targets,
    text::list,
};

#[derive(Serialize)]
pub struct ParameterSource {
    pub key: String,
    /// None for a NoEcho parameter, and for one that nothing gives a value.
    pub value: Option<String>,
    pub source: String,
    pub unverified: bool,
    /// None where the stack was not read.
    pub in_stack: Option<String>,
    /// The stack has another value, and not just another way of showing it.
    pub differs: bool,
}

impl SetView {
    /// Where the account should have an instance. None where nothing says.
    pub fn regions_for(&self, account: &Account) -> Option<BTreeSet<Region>> {
        match account.state {
            AccountState::Active => self.wanted_regions(&account.id, &account.ancestry),
            AccountState::Inactive => None,
            AccountState::Closed | AccountState::Left => Some(BTreeSet::new()),
        }
    }

    /// Why the account is in scope or not. Follows the order of `wanted_regions`.
    pub fn explain_scope(&self, account: &Account, tree: &Tree) -> String {
        let nearest = |is_named: &dyn Fn(&OuId) -> bool| {
            account.ancestry.iter().rfind(|ou| is_named(ou)).map(|ou| tree.label(ou))
        };
        let (exclude, id) = (&self.rules.exclude, &account.id);
        match account.state {
            AccountState::Closed => return "The account is closed.".into(),
            AccountState::Left => return "The account is not in the organization.".into(),
            AccountState::Inactive => {
                return "The account is suspended or not yet active, so it is left alone.".into();
            }
            AccountState::Active => {}
        }
        if self.set.service_managed && *id == self.management_account {
            return "A service-managed set never deploys to the management account.".into();
        } else if exclude.accounts.contains(id) {
            return "The policy excludes the account by its id.".into();
        } else if let Some(ou) = nearest(&|ou| exclude.ous.contains(ou)) {
            return format!("The account is under {ou}, which the policy excludes.");
        }
        let (targeter, ous): (_, BTreeSet<_>) = match &self.rules.targets {
            Targets::Declared { places, .. } if places.is_empty() => {
                return "The policy says `targets: none`.".into();
            }
            Targets::Declared { places, .. } if places.accounts.contains(id) => {
                return "The policy targets the account by its id.".into();
            }
            Targets::Declared { places, .. } => ("the policy targets", places.ous.iter().collect()),
            Targets::Live => ("the set targets, and the policy follows", self.set.targets.keys().collect()),
            Targets::Unstated if self.set.service_managed => {
                ("the set itself targets", self.set.targets.keys().collect())
            }
            Targets::Unstated => {
                return "The set is self-managed, and no policy says where it belongs.".into();
            }
        };
        match nearest(&|ou| ous.contains(ou)) {
            Some(ou) => format!("The account is under {ou}, which {targeter}."),
            None if ous.is_empty() => format!("The account is not among what {targeter}."),
            None => format!(
                "The account is under none of the OUs that {targeter}: {}.",
                list(ous.iter().map(|ou| tree.label(ou)))
            ),
        }
    }

    /// What the instance should have once it is in order: declared overrides win, then those `present`.
    pub fn explain_parameters(
        &self,
        account: &Account,
        region: &Region,
        present: &Values,
        stack: Option<&Stack>,
    ) -> Vec<ParameterSource> {
        let Ok(template) = self.outline() else { return Vec::new() };
        let declared = self.rules.overrides(&account.id, &account.ancestry, region);
        let of_terraform = self.rules.hidden_overrides(&account.id, &account.ancestry, region);
        let entry_of = |key: &String| {
            self.rules.parameters.iter().rposition(|rule| {
                let here = rule.places.is_empty() || rule.places.selects(&account.id, &account.ancestry);
                here && (rule.regions.is_empty() || rule.regions.contains(region))
                    && rule.values.contains_key(key)
            })
        };
        let explained = template.parameters().iter().map(|(key, parameter)| {
            let sources = [
                (
                    declared.get(key),
                    format!("the policy, `parameters` entry {}", entry_of(key).map_or(0, |at| at + 1)),
                ),
                (present.get(key).filter(|_| of_terraform.contains(key)), "Terraform's override".into()),
                (present.get(key), "an override on the instance, not in the policy".into()),
                (self.set.parameters.get(key), "the set".into()),
                (parameter.default.as_ref(), "the template's default".into()),
            ];
            let (value, source) =
                sources.into_iter().find(|(value, _)| value.is_some()).unwrap_or((None, "nothing".into()));
            let unverified =
                parameter.no_echo || of_terraform.contains(key) || value.is_some_and(|value| is_mask(value));
            let shown = |value: Option<&String>| value.filter(|_| !unverified).cloned();
            let in_stack = shown(stack.and_then(|stack| stack.parameters.get(key)));
            let differs =
                in_stack.as_ref().is_some_and(|shown| value.is_none_or(|it| !parameter.is_same(it, shown)));
            ParameterSource { key: key.clone(), value: shown(value), source, unverified, in_stack, differs }
        });
        explained.collect()
    }
}
