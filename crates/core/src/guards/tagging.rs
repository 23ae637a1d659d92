//! Tagging a set updates every stack. That replaces what takes tags only when it is created, and deploys
//! whatever a stack has missed.

use std::collections::BTreeSet;

use super::Whereabouts;
use crate::{
    facts::{Facts, Probe, SetView, Stop},
    finding::{Finding, Impact, Outcome, SideEffect},
    model::{AccountId, AccountState, Digest, ErrorKind, Instance, ReadError, Resource},
    template::ResourceEffect,
    text::list,
};

#[derive(Default)]
pub struct TagGuard {
    accounts_at_risk: BTreeSet<AccountId>,
    /// These need no further consent if an approver has been shown them.
    losses: Vec<(AccountId, ResourceEffect)>,
    checked: usize,
    /// Reads that may succeed later.
    unread: Vec<(AccountId, ReadError)>,
}

impl TagGuard {
    /// Fails with the next fact to read.
    pub fn check(
        &mut self,
        view: &SetView,
        instance: &Instance,
        whereabouts: Option<Whereabouts>,
        facts: &Facts,
    ) -> Result<(), Probe> {
        let place = instance.place();
        // StackSets skips an account that is suspended or closed.
        if whereabouts
            .is_some_and(|it| matches!(it.account.state, AccountState::Inactive | AccountState::Closed))
        {
            self.checked += 1;
            return Ok(());
        }
        let stack = instance.stack.as_ref().map_or(Ok(None), |id| facts.stack(&place, id));
        let effects = stack.and_then(|stack| {
            stack.map_or(Ok((Vec::new(), false)), |stack| {
                let effects = view.effects_of_deploying_with_tags(facts, &place, stack, None, true)?;
                let stops_serving = !view.stops_serving(facts, &place, stack, None, &effects)?.is_empty();
                Ok((effects, stops_serving))
            })
        });
        let is_safe = match effects {
            Ok((_, true)) => false,
            Ok((resources, false)) => {
                let impact = Impact { stack: None, resources };
                let is_guarded = match whereabouts.map(|it| it.origins_for_a_loss(facts)) {
                    Some(Ok(origins)) => origins.is_or_was_protected() || !origins.earlier.is_empty(),
                    Some(Err(Stop::Need(probe))) => return Err(probe),
                    Some(Err(Stop::Unknown(_))) | None => true,
                };
                // One request reaches every account, so it can take no share of the cap, and spare no role.
                let replaces_role = impact.lost().any(|resource| resource.role_name().is_some());
                if is_guarded
                    || replaces_role
                    || impact.deletes_or_releases()
                    || !view.data_at_stake(&impact).is_empty()
                {
                    let lost = impact.resources.iter().filter(|it| it.effect.is_loss());
                    self.losses.extend(lost.map(|it| (place.account.clone(), it.clone())));
                }
                !(replaces_role || is_guarded && impact.loses_anything())
            }
            Err(Stop::Unknown(error)) if error.is_transient() || error.kind == ErrorKind::Denied => {
                self.unread.push((place.account.clone(), error));
                true
            }
            Err(Stop::Unknown(_)) => false,
            Err(Stop::Need(probe)) => return Err(probe),
        };
        self.checked += 1;
        self.accounts_at_risk.extend((!is_safe).then_some(place.account));
        Ok(())
    }

    /// Each run reads again. Only a denial can be approved, since a member role may be missing for good.
    fn failed_read(&self, planned: &Finding) -> Option<Outcome> {
        let (_, error) = self.unread.iter().max_by_key(|(_, error)| error.is_transient())?;
        if error.is_transient() {
            return Some(Outcome::Unfinished(error.to_string()));
        }
        let is_approved =
            planned.approver.is_some() && planned.denied_permission.as_ref() == Some(&error.call);
        let accounts = list(BTreeSet::from_iter(self.unread.iter().map(|(account, _)| account)));
        let reason = format!(
            "it would update stacks that cannot be read, in {accounts}, and approval does so unchecked: {error}"
        );
        (!is_approved).then(|| Outcome::Denied { permission: error.call.clone(), reason })
    }

    /// None if tagging is safe, or a person has approved this very risk. The finding has the losses to show them.
    pub fn objection(&self, planned: &Finding, instances: &[Instance]) -> Option<(Finding, Outcome)> {
        if let Some(outcome) = self.failed_read(planned) {
            return Some((planned.clone(), outcome));
        }
        let was_shown = |loss: &ResourceEffect| {
            let mut shown = planned.impact.resources.iter().filter(|_| planned.approver.is_some());
            shown.any(|it| it.effect == loss.effect && it.resource.is_declared_like(&loss.resource))
        };
        let unasked = Vec::from_iter(self.losses.iter().filter(|(_, loss)| !was_shown(loss)));
        let at_risk =
            BTreeSet::from_iter(self.accounts_at_risk.iter().chain(self.losses.iter().map(|(id, _)| id)));
        let risk = match self.checked < instances.len() {
            true => SideEffect::UpdatesUncheckedStacks,
            false => SideEffect::UpdatesStacksAtRisk { accounts: Digest::of(&at_risk), first: list(at_risk) },
        };
        let needs_consent = self.checked < instances.len() || !self.accounts_at_risk.is_empty();
        if unasked.is_empty() && (!needs_consent || planned.side_effects.contains(&risk)) {
            return None;
        }
        let mut declined = planned.clone();
        declined.impact.add(unasked.into_iter().map(|(_, loss)| ResourceEffect {
            resource: Resource { physical_id: None, ..loss.resource.clone() },
            ..loss.clone()
        }));
        Some((declined, Outcome::Declined(vec![risk])))
    }
}
