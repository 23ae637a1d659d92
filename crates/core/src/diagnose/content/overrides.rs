//! Parameter overrides: the declared ones, ours, and other people's.

use crate::{
    diagnose::Examination,
    facts::{Occasion, Stop},
    finding::{Action, Hold, OverrideChange, Ownership, digest_of_override, is_digest_of, is_shown_as},
    model::{Digest, Instance, InstanceState, Kind, Values, is_mask},
    text::{list, question_marks::is_same},
};

impl Examination<'_> {
    pub(in crate::diagnose) fn ownership(declared: &Values) -> Ownership {
        declared.iter().map(|(key, value)| (key.clone(), digest_of_override(value))).collect()
    }

    /// The declared overrides, with other people's kept as they are.
    pub(in crate::diagnose) fn override_change(&self) -> Result<OverrideChange, Stop> {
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
    pub(in crate::diagnose) fn confirm_ownership(&mut self) -> Result<(), Stop> {
        if !self.record.owned.is_empty() && !self.record.owned_is_confirmed {
            let sent = self.facts.sent_overrides(&self.view.set.set, self.place)?;
            self.known
                .record
                .owned
                .retain(|key, digest| sent.iter().any(|request| request.get(key) == Some(digest)));
            self.known.record.owned_is_confirmed = true;
        }
        Ok(())
    }

    pub(in crate::diagnose) fn examine_overrides(&mut self, instance: &Instance) -> Result<(), Stop> {
        let declared = self.declared_overrides()?;
        let nothing_to_keep =
            declared.is_empty() && self.record.owned.is_empty() && self.record.sent.is_empty();
        let managed =
            self.view.policy.as_ref().is_some_and(|policy| policy.stack_sets.contains_key(self.view.id()));
        // The repair follows once the instance is CURRENT again.
        let is_delayed = self.occasion == Occasion::Preview
            && (self.view.busy || self.view.before.is_some())
            && Self::ownership(&declared) != self.record.owned;
        if !managed || instance.state != InstanceState::Current && !is_delayed {
            return Ok(());
        }
        // Overrides change only through operations, so they need no second read until there is one.
        let checked = instance.last_operation.as_ref().map(|operation| Digest::of(&(operation, &declared)));
        if nothing_to_keep
            || !self.occasion.is_fresh() && checked.is_some() && checked == self.record.overrides_checked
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
                (self.known.record.owned, self.known.record.sent) =
                    (Self::ownership(&right), Ownership::new());
                self.known.record.overrides_checked = checked;
            }
            return Ok(());
        }

        self.known.record.overrides_checked = None;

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
        if instance.state != InstanceState::Current && !self.view.busy {
            finding.hold(Hold::Dependency("the set's unfinished update".into()));
        }
        self.report(finding, instance, &[Action::update(instance)])
    }
}
