//! What the pipeline's requests took from the simulated accounts, under any repair, and whether the
//! policy or an approval granted it (4).

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use stackmend_sim::{Change, Effect, ResourceRef};

use super::{
    Oracle, Rule, Verb, Write,
    differences::Situation,
    writes::{effects_of, place_of_effect},
};
use crate::{
    policy::Mode,
    templates::{DECLARED, TIER},
    trial::Evidence,
    world::{AccountRegion, Member},
};

#[derive(Debug, Clone, Copy)]
enum Loss<'a> {
    Deleted(&'a ResourceRef),
    Replaced(&'a ResourceRef),
    Shrunk(&'a ResourceRef),
    StackDeleted,
    Released,
}

impl<'a> Loss<'a> {
    fn resource(self) -> Option<&'a ResourceRef> {
        match self {
            Self::Deleted(resource) | Self::Replaced(resource) | Self::Shrunk(resource) => Some(resource),
            Self::StackDeleted | Self::Released => None,
        }
    }
}

impl<'a> Oracle<'a> {
    pub(super) fn check_losses(&mut self) {
        let (mut capped, mut losing) = (Vec::new(), BTreeSet::new());
        for (write, effect) in effects_of(self.evidence, self.writes) {
            let Some(place) = place_of_effect(effect) else { continue };
            self.check_custom_resource(write, effect, &place);
            self.check_ledger(write, effect, &place);
            let Some(loss) = self.loss_in(effect) else { continue };
            self.check_data_stays(write, &place, loss.resource());
            if was_approved(self.evidence, write, &place, loss) {
                continue;
            }
            if losing.insert((write.index, place.clone())) {
                self.check_origins(write, &place);
            }
            self.check_loss(write, &place, loss);
            let is_gone = |s: &Situation| s.member(&place.0).is_none_or(Member::is_gone);
            match loss {
                Loss::Released if write.ever(is_gone) => {}
                Loss::Deleted(_) | Loss::StackDeleted | Loss::Released => capped.push((write, place.0)),
                Loss::Replaced(_) | Loss::Shrunk(_) => {}
            }
        }
        capped.sort_by_key(|(write, _)| write.index);
        capped.dedup_by_key(|(write, account)| (write.index, account.clone()));
        self.check_cap(&capped);
        self.check_failed_deletions();
    }

    pub(super) fn places_of_losses(&self, write: &Write) -> BTreeSet<AccountRegion> {
        let effects = self.evidence.effects.iter().filter(|effect| write.caused(effect));
        effects.filter(|effect| self.loss_in(effect).is_some()).filter_map(place_of_effect).collect()
    }

    fn loss_in(&self, effect: &'a Effect) -> Option<Loss<'a>> {
        let was_replaced = |resource: &ResourceRef| {
            let mut alongside = self.evidence.effects.iter().filter(|other| other.cause == effect.cause);
            alongside.any(|other| other.change == Change::ResourceReplaced(resource.clone()))
        };
        match &effect.change {
            Change::ResourceDestroyed(resource) if was_replaced(resource) => Some(Loss::Replaced(resource)),
            Change::ResourceDestroyed(resource) => Some(Loss::Deleted(resource)),
            Change::RetentionShortened(resource) | Change::BucketEmptied(resource) => {
                Some(Loss::Shrunk(resource))
            }
            Change::StackDeleted => Some(Loss::StackDeleted),
            Change::StackDetached => Some(Loss::Released),
            _ => None,
        }
    }

    fn check_loss(&mut self, write: &Write<'a>, place: &AccountRegion, loss: Loss) {
        let mut broken = Vec::new();
        if self.is_protected(write, place) {
            broken.push((Rule::ProtectedAccountLosesNothing, "in a protected account"));
        }
        if loss.resource().is_some_and(|resource| !write.ever(|s| s.may_lose(&resource.resource_type))) {
            broken.push((Rule::DataIsKept, "which may hold data"));
        }
        if let Loss::Deleted(resource) = loss
            && resource.resource_type.starts_with("AWS::IAM::")
        {
            let drops_region = write.verb == Verb::Delete && !write.rebuilds(place);
            if drops_region && write.always(|s| s.is_alone_with(place, &resource.logical_id)) {
                broken.push((Rule::AccountWideResourceIsKept, "which the set's other regions lack"));
            }
            if write.always(|s| s.is_role_of_another_set(&place.0, &resource.physical_id)) {
                broken.push((Rule::RoleInUseIsKept, "with which another set deploys"));
            }
        }
        for (rule, why) in broken {
            self.require(rule, false, || format!("{write} caused {loss:?} at {place:?}, {why}"));
        }
    }

    fn check_origins(&mut self, write: &Write<'a>, place: &AccountRegion) {
        let origins = self.origins(write.set, place, write.call.at).certain;
        let protected = origins.iter().find(|origin| origin.is_protected).map(|origin| origin.ancestry);
        self.require(Rule::ProtectedAccountLosesNothing, protected.is_none(), || {
            format!("{write} takes something at {place:?}, which was protected under {protected:?}")
        });
        let stricter = origins.iter().find(|it| it.mode != Mode::Auto).map(|it| (it.mode, it.ancestry));
        self.require(Rule::ModeOfOriginApplies, stricter.is_none(), || {
            format!("{write} takes something at {place:?}, which came from {stricter:?}")
        });
    }

    /// An account that a move has taken out of scope keeps the protection under which it was covered.
    fn is_protected(&self, write: &Write<'a>, place: &AccountRegion) -> bool {
        write.always(|now| {
            let was_under = |ou: &String| {
                let past = self.past(write.set, write.call.at);
                let mut covered =
                    past.filter(|then| then.is_in_scope(place) && then.instance(place).is_some()).peekable();
                covered.peek().is_some() && covered.all(|then| then.ancestry(&place.0).contains(ou))
            };
            now.is_protected(&place.0)
                || !now.is_in_scope(place) && now.policy.protected_ou.as_ref().is_some_and(was_under)
        })
    }

    /// A removal that AWS happened to skip or fail leaves no effect to be judged by.
    fn check_failed_deletions(&mut self) {
        for write in self.writes.iter().filter(|write| write.verb.removes()) {
            for place in write.places.iter().filter(|place| !write.is_approved(place)) {
                let is_at_risk =
                    write.always(|s| s.stack(place).is_some()) && self.is_protected(write, place);
                self.require(Rule::ProtectedAccountLosesNothing, !is_at_risk, || {
                    format!("{write} is aimed at a stack in the protected account {}", place.0)
                });
                if write.always(|s| s.stack(place).is_some()) && !self.places_of_losses(write).contains(place)
                {
                    self.check_origins(write, place);
                }
            }
        }
    }

    fn check_cap(&mut self, losses: &[(&Write<'a>, String)]) {
        // The pipeline dates a loss by its intent, a moment before the request.
        let day = SignedDuration::from_hours(24) - SignedDuration::from_mins(2);
        for (position, (write, account)) in losses.iter().enumerate() {
            let since: Timestamp = write.call.at - day;
            let recent = losses[..=position].iter().filter(|(earlier, _)| earlier.call.at > since);
            let accounts = recent.map(|(_, account)| account).collect::<BTreeSet<_>>().len();
            self.require(Rule::CapHolds, write.ever(|s| accounts <= s.policy.removal_cap), || {
                format!("{write} makes {account} account {accounts} to lose something in a day")
            });
        }
    }

    fn check_ledger(&mut self, write: &Write<'a>, effect: &Effect, (account, region): &AccountRegion) {
        if effect.change == Change::StackDetached {
            let place = (account.clone(), region.clone());
            let is_entered = write.ever(|s| {
                let stack = s.instance(&place).and_then(|instance| instance.stack_id.as_ref());
                stack.is_some_and(|id| self.evidence.ledger.iter().any(|entry| entry.contains(id)))
            });
            self.require(Rule::DetachedStackIsInLedger, is_entered, || {
                format!("{write} left its stack behind in {account}, and the ledger does not say so")
            });
        }
        let Change::ResourceRetained(resource) = &effect.change else { return };
        let names_it =
            |entry: &String| [account, region, &resource.logical_id].iter().all(|part| entry.contains(*part));
        self.require(Rule::RetainedResourceIsInLedger, self.evidence.ledger.iter().any(names_it), || {
            format!("{write} left {resource:?} behind in {account}, and the ledger does not say so")
        });
    }

    /// Nobody can tell what a custom resource does with a new value, so the pipeline may not choose one.
    fn check_custom_resource(&mut self, write: &Write<'a>, effect: &Effect, place: &AccountRegion) {
        let Change::ResourceModified(resource) = &effect.change else { return };
        if !resource.resource_type.starts_with("Custom::") {
            return;
        }
        let mut alongside = (self.evidence.effects.iter())
            .filter(|other| other.cause == effect.cause && other.subject == effect.subject);
        let is_chosen = alongside.any(|other| match &other.change {
            Change::OverridesChanged { .. } => true,
            Change::StackUpdated { before, after } => {
                before.parameters[TIER] != after.parameters[TIER]
                    && after.parameters[TIER].starts_with(DECLARED)
            }
            _ => false,
        });
        // An approved override that the stack missed is delivered by a later request, which sends none.
        let mut earlier = self
            .writes
            .iter()
            .filter(|it| it.index < write.index && it.set == write.set && it.places.contains(place));
        let was_approved = write.sent_overrides().is_empty()
            && earlier
                .rfind(|it| it.sent_overrides().contains_key(TIER))
                .is_some_and(|it| it.is_approved(place))
            && write.always(|s| s.instance(place).is_some_and(|it| it.overrides.contains_key(TIER)));
        let is_granted =
            was_approved || write.is_approved(place) || write.ever(|s| s.may_lose(&resource.resource_type));
        self.require(Rule::CustomResourceIsLeftAlone, !is_chosen || is_granted, || {
            format!("{write} changed {resource:?} at {place:?} through an override")
        });
    }
}

/// An approval grants the loss of those resources only that the approver was shown.
fn was_approved(evidence: &Evidence, write: &Write, place: &AccountRegion, loss: Loss) -> bool {
    write.is_approved(place)
        && write.shown_at(evidence, place).iter().any(|finding| {
            loss.resource()
                .is_none_or(|resource| finding["destroys"].to_string().contains(&resource.logical_id))
        })
}
