//! Parameter overrides: the declared ones, ours, and other people's.

use super::Examination;
use crate::{
    diagnose::Stop,
    finding::{Action, Hold, OverrideChange, Ownership, digest_of_override, is_digest_of, is_shown_as},
    model::{Allowance, Digest, Instance, InstanceState, Kind, Values, is_mask},
    text::{list, question_marks::is_same},
};

impl Examination<'_> {
    /// Leaves out keys that the template has lost since the push: AWS would refuse them.
    pub(super) fn declared_overrides(&self) -> Result<Values, Stop> {
        let mut declared =
            self.view.rules.overrides(&self.place.account, &self.account.ancestry, &self.place.region);
        if !declared.is_empty() {
            let parameters = self.view.outline()?.parameters();
            declared.retain(|key, _| parameters.contains_key(key));
        }
        Ok(declared)
    }

    pub(super) fn ownership(declared: &Values) -> Ownership {
        declared.iter().map(|(key, value)| (key.clone(), digest_of_override(value))).collect()
    }

    /// The overrides that are neither ours nor declared.
    pub(super) fn foreign_overrides(&self) -> Result<Values, Stop> {
        let (declared, parameters) = (self.declared_overrides()?, self.view.outline()?.parameters());
        let mut foreign = self.present_overrides()?.clone();
        foreign.retain(|key, value| {
            parameters.contains_key(key) && !declared.contains_key(key) && !self.record.owns(key, value)
        });
        Ok(foreign)
    }

    /// The overrides that stackmend did not send, on any key.
    pub(super) fn overrides_set_by_others(&self) -> Result<Values, Stop> {
        let mut theirs = self.present_overrides()?.clone();
        theirs.retain(|key, value| !self.record.owns(key, value));
        Ok(theirs)
    }

    /// Some if the policy declares another value for one of `theirs`, and the set does not allow replacing it.
    pub(super) fn hold_for_replacing(&self, theirs: &Values) -> Result<Option<Hold>, Stop> {
        let declared = self.declared_overrides()?;
        let clashes = |(key, value): (&String, &String)| {
            declared.get(key).is_some_and(|wanted| !is_same(wanted, value))
        };
        let is_held =
            theirs.iter().any(clashes) && !self.view.rules.allow.contains(&Allowance::ClearOverride);
        Ok(is_held.then_some(Hold::NeedsApproval(Allowance::ClearOverride)))
    }

    /// Other people's overrides, those included that happen to equal the policy's.
    pub(super) fn overrides_to_keep(&self) -> Result<Values, Stop> {
        let present = self.present_overrides()?;
        let mut kept = self.declared_overrides()?;
        kept.retain(|key, value| {
            present.get(key).is_some_and(|shown| is_same(shown, value)) && !self.record.owns(key, value)
        });
        kept.extend(self.foreign_overrides()?);
        Ok(kept)
    }

    /// The declared overrides, with other people's kept as they are.
    pub(super) fn override_change(&self) -> Result<OverrideChange, Stop> {
        let (kept, mut ours) = (self.overrides_to_keep()?, self.declared_overrides()?);
        ours.retain(|key, _| !kept.contains_key(key));
        let owned = Self::ownership(&ours);
        let overrides = kept
            .into_keys()
            .map(|key| (key, None))
            .chain(ours.into_iter().map(|(key, value)| (key, Some(value))));
        Ok(OverrideChange { overrides: overrides.collect(), owned })
    }

    /// Keeps only what the history shows that stackmend sent.
    pub(super) fn confirm_ownership(&mut self) -> Result<(), Stop> {
        if !self.record.owned.is_empty() && !self.record.owned_is_confirmed {
            let sent = self.facts.sent_overrides(&self.view.set.set, self.place)?;
            self.record
                .owned
                .retain(|key, digest| sent.iter().any(|request| request.get(key) == Some(digest)));
            self.record.owned_is_confirmed = true;
        }
        Ok(())
    }

    pub(super) fn examine_overrides(&mut self, instance: &Instance) -> Result<(), Stop> {
        let declared = self.declared_overrides()?;
        let nothing_to_keep =
            declared.is_empty() && self.record.owned.is_empty() && self.record.sent.is_empty();
        let managed =
            self.view.policy.as_ref().is_some_and(|policy| policy.stack_sets.contains_key(self.view.id()));
        if !managed || instance.state != InstanceState::Current {
            return Ok(());
        }
        // Overrides change only through operations, so they need no second read until there is one.
        let checked = instance.last_operation.as_ref().map(|operation| Digest::of(&(operation, &declared)));
        if nothing_to_keep
            || !self.options.fresh && checked.is_some() && checked == self.record.overrides_checked
        {
            return Ok(());
        }

        let present = self.present_overrides()?;
        for key in declared.keys().filter(|key| present.get(*key).is_some_and(|shown| is_mask(shown))) {
            self.leave_no_echo_unchecked(key);
        }
        let holds = |key: &String, value: &String| match present.get(key) {
            Some(shown) if is_mask(shown) => {
                self.record.owned.get(key).is_some_and(|ours| is_digest_of(ours, value))
            }
            Some(shown) => {
                let ours = self.record.owned.get(key).filter(|ours| is_shown_as(ours, shown));
                is_same(shown, value) && ours.is_none_or(|ours| is_digest_of(ours, value))
            }
            None => false,
        };
        let (mut right, wrong): (Values, Values) =
            declared.clone().into_iter().partition(|(key, value)| holds(key, value));
        let lapsed: Vec<_> = present
            .iter()
            .filter(|(key, value)| !declared.contains_key(*key) && self.record.owns(key, value))
            .map(|(key, _)| key)
            .collect();
        if wrong.is_empty() && lapsed.is_empty() {
            if !self.view.busy {
                right.retain(|key, value| self.record.owns(key, value));
                (self.record.owned, self.record.sent) = (Self::ownership(&right), Ownership::new());
                self.record.overrides_checked = checked;
            }
            return Ok(());
        }

        self.record.overrides_checked = None;

        let mut faults = Vec::new();
        if !wrong.is_empty() {
            faults.push(format!("The declared override of {} is not in place.", list(wrong.keys())));
        }
        if !lapsed.is_empty() {
            faults.push(format!("stackmend's override of {} no longer applies.", list(&lapsed)));
        }
        let mut finding = self.finding(Kind::OverrideDrift, faults.join(" "), &(&wrong, &lapsed));
        if let Some(hold) = self.hold_for_replacing(&self.overrides_set_by_others()?)? {
            finding.summary.push_str(" Someone else's override stands there.");
            finding.hold(hold);
        }
        self.report(finding, instance, &[Action::update(instance)])
    }
}
