//! Where an account came from, and under which policy. A move or a push that brings a loss about must not
//! also take away the protection or the mode that would have stopped it.

use jiff::Timestamp;

use crate::{
    facts::{Facts, InstanceView, SetView, Stop},
    finding::{AccountRecord, DAY, Finding, Hold, HoldCode, InstanceRecord, Origin, Origins},
    model::{Account, AccountId, AccountRegion, AccountState, Digest, Mode, OuId, Subject},
};

/// One instance, with what is remembered of it and of its account.
#[derive(Clone, Copy)]
pub struct Whereabouts<'a> {
    pub view: &'a SetView,
    pub place: &'a AccountRegion,
    pub account: &'a Account,
    pub account_record: &'a AccountRecord,
    pub record: &'a InstanceRecord,
}

impl SetView {
    pub fn protects(&self, account: &AccountId, ancestry: &[OuId]) -> bool {
        self.policy.as_ref().is_some_and(|policy| policy.protected.selects(account, ancestry))
    }
}

impl Whereabouts<'_> {
    /// As the present policy has the instance there.
    fn origin_at(&self, ancestry: &[OuId]) -> Origin {
        let Self { view, place: AccountRegion { account, region }, .. } = self;
        let there = Account { ancestry: ancestry.to_vec(), ..self.account.clone() };
        let of_plain_stack = view.of_plain_stack_in(&there, region);
        let rules = &of_plain_stack.as_ref().unwrap_or(view).rules;
        let is_wanted = there.state == AccountState::Active
            && view.wanted_regions(account, ancestry).is_none_or(|wanted| wanted.contains(region));
        Origin {
            intent: Digest::of(&is_wanted.then(|| rules.overrides(account, ancestry, region))),
            policy_version: view.policy_version,
            is_protected: view.protects(account, ancestry),
            mode: rules.mode_under(ancestry),
            ancestry: there.ancestry,
        }
    }

    /// A mode that the new place has too does not follow the account, so a push can lift it for both.
    fn carry(&self, mut left: Origin, present: &Origin, origins: &mut Origins) {
        if left.mode >= present.mode && left.intent == self.origin_at(&left.ancestry).intent {
            left.mode = Mode::Auto;
        }
        origins.add_earlier(left);
    }

    /// Moves that are less than a day apart count as one.
    fn moves_count_since(&self) -> Timestamp {
        let is_covered_elsewhere =
            self.record.coverage.as_ref().is_some_and(|coverage| coverage.ancestry != self.account.ancestry);
        let last_move = self.account_record.arrival.as_ref().filter(|_| is_covered_elsewhere);
        last_move.map_or(self.view.now, |arrival| arrival.at) - DAY
    }

    /// The record's, brought up to date.
    fn origins(&self) -> Origins {
        let mut origins = self.record.origins.clone();
        let is_managed = self.view.policy.as_ref().is_some_and(|policy| {
            self.view.id().is_plain_stack() || policy.stack_sets.contains_key(self.view.id())
        });
        if !is_managed {
            return origins;
        }
        let mut present = self.origin_at(&self.account.ancestry);
        match origins.last.take() {
            Some(last) if (&last.ancestry, &last.intent) != (&present.ancestry, &present.intent) => {
                self.carry(last, &present, &mut origins)
            }
            Some(last) if (last.is_protected, last.mode) == (present.is_protected, present.mode) => {
                present = last
            }
            // An instance that is on its way out keeps its protection.
            Some(last)
                if last.is_protected
                    && !present.is_protected
                    && present.intent == Digest::of(&None::<()>) =>
            {
                self.carry(last, &present, &mut origins)
            }
            // A push that changes only the protection or the mode means just that.
            Some(_) | None => {}
        }
        let covered_at = self.record.coverage.iter().map(|coverage| &coverage.ancestry);
        for left in covered_at.chain(self.account_record.places_left_since(self.moves_count_since())) {
            if *left != present.ancestry {
                self.carry(self.origin_at(left), &present, &mut origins);
            }
        }
        origins.last = Some(present).filter(Origin::guards_losses);
        origins
    }

    /// With the OUs that the account passed through too quickly to be seen there, which only events name.
    pub fn origins_for_a_loss(&self, facts: &Facts) -> Result<Origins, Stop> {
        let mut origins = self.origins();
        let Some(policy) = &self.view.policy else { return Ok(origins) };
        let (since, present) = (self.moves_count_since(), self.origin_at(&self.account.ancestry));
        let seen: Vec<_> = self.account_record.places_left_since(since).chain([&present.ancestry]).collect();
        let events = facts.audit_events(Subject::Account(self.place.account.clone()))?;
        for ou in events.iter().filter(|event| event.at > since).flat_map(|event| &event.ous) {
            if seen.iter().any(|ancestry| ancestry.last() == Some(ou)) {
                continue;
            }
            let origin = match policy.tree.ancestry(ou) {
                // It was made after the push, and may lie under any other.
                unknown if unknown.is_empty() => Origin {
                    is_protected: !policy.protected.ous.is_empty(),
                    mode: self.view.rules.strictest_mode(),
                    ..self.origin_at(std::slice::from_ref(ou))
                },
                ancestry => self.origin_at(&ancestry),
            };
            self.carry(origin, &present, &mut origins);
        }
        Ok(origins)
    }
}

impl InstanceView<'_> {
    fn whereabouts(&self) -> Whereabouts<'_> {
        let Self { view, place, account, account_record, .. } = *self;
        Whereabouts { view, place, account, account_record, record: &self.record }
    }

    pub(crate) fn note_origins(&mut self) {
        self.record.origins = self.whereabouts().origins();
    }

    pub(crate) fn guard_by_origins(&mut self, finding: &mut Finding) -> Result<(), Stop> {
        // A change set can turn out to replace something, so the protection is noted for those too.
        if finding.impact.stack.is_some()
            || !finding.impact.resources.is_empty() && finding.creation().is_none()
        {
            self.record.origins = self.whereabouts().origins_for_a_loss(self.facts)?;
        }
        let origins = &mut self.record.origins;
        let is_protected =
            origins.is_or_was_protected() || self.view.protects(&self.place.account, &self.account.ancestry);
        finding.asks_before_any_loss = is_protected || !origins.earlier.is_empty();
        if !finding.impact.loses_anything() {
            return Ok(());
        }
        if origins.all().next().is_some() {
            origins.waiting_losses.insert(finding.key.kind);
        }
        if is_protected {
            finding.hold(Hold::Protected);
        }
        let mode = self.view.effective_mode(origins.strictest_earlier_mode());
        if mode != Mode::Auto
            && ![HoldCode::ReportMode, HoldCode::ApproveMode].iter().any(|it| finding.is_held_by(*it))
        {
            finding.hold(Hold::EarlierMode(mode));
        }
        Ok(())
    }
}
