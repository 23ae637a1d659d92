//! Whether an instance should exist here at all.

mod account_move;
mod former_stacks;
mod missing;

pub use self::account_move::StackFate;
use crate::{
    diagnose::Examination,
    facts::Stop,
    finding::{
        Action, Coverage, Finding, Hold, InstanceRecord, InstanceRecords, Removal, digest_of_override,
    },
    model::{
        Account, AccountState, AuditedChange, Digest, Instance, InstanceState, Kind, OnRemoval, OuId,
        has_left,
    },
    policy::{Places, SetPolicy, Targets},
};

impl Examination<'_> {
    /// Returns whether there is an instance in scope, to examine further.
    pub(super) fn examine_placement(&mut self, instance: Option<&Instance>) -> Result<bool, Stop> {
        let active = self.account.state == AccountState::Active;
        let wanted = self.wanted_at(&self.account.ancestry).map(|wanted| wanted && active);
        self.note_former_stack(instance)?;
        let stack = instance.and_then(|it| it.stack.as_ref());
        // A listing may pass over an instance while an operation runs.
        let is_certain = instance.is_some() || !self.view.busy;
        self.known.record.edited.take_if(|it| is_certain && Some(&*it) != stack);
        self.known
            .record
            .keep_data
            .take_if(|it| wanted == Some(true) || is_certain && Some(&it.stack) != stack);
        self.known.record.removal.take_if(|removal| {
            self.known.view.now.duration_since(removal.at) > Removal::KEPT_FOR
                || instance.is_some_and(|instance| instance.stack != removal.stack)
        });
        let Some(instance) = instance else {
            if wanted == Some(true) || active && self.rebuild_ou().is_some() {
                self.missing()?;
            } else if !self.view.busy && self.record.former_stacks.is_empty() {
                let InstanceRecord { attempts, detached, removal, .. } =
                    std::mem::take(&mut self.known.record);
                self.known.record =
                    InstanceRecord { attempts, detached, removal, ..InstanceRecord::default() };
            }
            return Ok(false);
        };
        self.confirm_ownership()?;
        self.known.record.failed_import = instance.failed_import;
        self.known.record.rebuild.take_if(|rebuild| rebuild.stack != instance.stack);
        if active && wanted == Some(true) && self.view.rules.targets != Targets::Unstated {
            self.cover(instance);
            let by_other = instance.last_operation.as_ref().is_some_and(|operation| !operation.is_ours());
            self.known.record.deleted_by_other = instance.state == InstanceState::Inoperable
                && !instance.failed_import
                && (by_other || self.record.deleted_by_other);
        }
        self.note_auto_deployed_stack(instance);

        if !active {
            self.account_closed(instance)?;
        } else if instance.state == InstanceState::Inoperable {
            self.inoperable(instance)?;
        } else if wanted == Some(false) {
            self.orphaned(instance)?;
        } else {
            return Ok(true);
        }
        Ok(false)
    }

    pub(super) fn wanted_at(&self, ancestry: &[OuId]) -> Option<bool> {
        Some(self.view.wanted_regions(&self.place.account, ancestry)?.contains(&self.place.region))
    }

    /// Under `live`, a rebuild of an OU's last instance may take the target with it, and must bring it back.
    pub(super) fn rebuild_ou(&self) -> Option<&OuId> {
        let (rules, ancestry) = (&self.view.rules, &self.account.ancestry);
        let follows_the_set =
            rules.targets == Targets::Live && !rules.exclude.selects(&self.place.account, ancestry);
        self.record.rebuild.as_ref()?.ou.as_ref().filter(|ou| follows_the_set && ancestry.contains(ou))
    }

    fn cover(&mut self, instance: &Instance) {
        let stack = instance.stack.as_ref().map(Digest::of);
        let (ancestry, arrival) = (self.account.ancestry.clone(), self.account_record.arrival.as_ref());
        let known =
            self.record.coverage.as_ref().filter(|known| known.ancestry == ancestry && known.stack == stack);
        let policy_version = known.map_or(self.view.policy_version, |known| known.policy_version);
        let outlasts = self.view.set.auto_deployment && !has_left(instance.ou.as_ref(), self.account);
        let outlasted_move = arrival.filter(|_| outlasts).map(|arrival| arrival.at);
        let never_current = instance.state != InstanceState::Current
            && self.coverage_of(instance).is_none_or(|coverage| coverage.never_current);
        self.known.record.coverage =
            Some(Coverage { ancestry, policy_version, stack, outlasted_move, never_current });
    }

    pub(super) fn coverage_of(&self, instance: &Instance) -> Option<&Coverage> {
        let stack = instance.stack.as_ref().map(Digest::of);
        self.record.coverage.as_ref().filter(|coverage| coverage.stack == stack)
    }

    fn ou_label(&self, ancestry: &[OuId]) -> String {
        match (ancestry.last(), &self.view.policy) {
            (Some(ou), Some(policy)) => policy.tree.label(ou),
            (Some(ou), None) => ou.to_string(),
            (None, _) => "outside the organization".into(),
        }
    }

    /// Describes the account's last move, with who made it if an event said.
    pub(super) fn membership_cause(&self, from: &[OuId]) -> Result<String, Stop> {
        let what = match self.account.state {
            AccountState::Left => "the account left the organization".into(),
            AccountState::Closed => "the account was closed".into(),
            _ if from.is_empty() => "the account joined the organization".into(),
            _ => format!(
                "the account moved from {} to {}",
                self.ou_label(from),
                self.ou_label(&self.account.ancestry)
            ),
        };
        let audit_event = self
            .account_audit_events()?
            .iter()
            .find(|audit_event| audit_event.change == AuditedChange::ChangedMembership);
        Ok(audit_event.map_or(what.clone(), |audit_event| format!("{what} ({})", audit_event.describe())))
    }

    fn orphaned(&mut self, instance: &Instance) -> Result<(), Stop> {
        let summary = "The set has a stack instance in this account and region, and should have none.".into();
        let mut finding = self.finding(Kind::Orphaned, summary, &instance.stack);
        let rules = &self.view.rules;
        match self.coverage_of(instance) {
            _ if rules.targets == Targets::Unstated => finding.hold(Hold::NoTargets),
            None => finding.hold(Hold::Uncovered),
            Some(coverage) if self.wanted_at(&coverage.ancestry) == Some(true) => {
                finding.cause = Some(self.membership_cause(&coverage.ancestry)?);
            }
            Some(coverage)
                if rules.targets == Targets::Live
                    && !rules.exclude.selects(&self.place.account, &coverage.ancestry) =>
            {
                finding.hold(Hold::TargetRemoved);
            }
            Some(coverage) => {
                let (was, is) = (coverage.policy_version, self.view.policy_version);
                finding.cause = Some(format!("policy version {was} covered it, and version {is} does not"));
            }
        }
        let action = match self.view.on_removal() {
            OnRemoval::Delete | OnRemoval::KeepData => Action::delete(instance),
            OnRemoval::Retain => Action::detach(instance),
        };
        self.report(finding, instance, &[action])
    }

    fn account_closed(&mut self, instance: &Instance) -> Result<(), Stop> {
        let summary = match self.account.state {
            AccountState::Left => {
                "The account is not in the organization, and the set still has an instance there."
            }
            _ => "The account is closed, and the set still has an instance there.",
        };
        let mut finding = self.finding(Kind::AccountClosed, summary.into(), &instance.stack);
        finding.cause = Some(self.membership_cause(&[])?);
        self.detach(finding, instance)
    }

    fn inoperable(&mut self, instance: &Instance) -> Result<(), Stop> {
        let reason = self.status_reason(instance)?;
        if instance.failed_import {
            let summary = format!(
                "The import of the stack into the set failed: {reason} Detach the instance, which keeps the stack, \
                 then remove that cause and import the stack again."
            );
            return self.detach(self.finding(Kind::Inoperable, summary, &instance.stack), instance);
        }
        let left = instance.stack.as_ref().map_or(String::new(), |stack| {
            format!(" Once it is detached, the stack {} is left for you to remove.", stack.stack_name())
        });
        let summary =
            format!("The stack instance is INOPERABLE, so StackSets no longer updates it: {reason}{left}");
        self.detach(self.finding(Kind::Inoperable, summary, &instance.stack), instance)
    }

    fn detach(&mut self, finding: Finding, instance: &Instance) -> Result<(), Stop> {
        let uncovered = self.coverage_of(instance).is_none().then_some(Hold::Uncovered);
        self.report(Self::held(finding, uncovered), instance, &[Action::detach(instance)])
    }
}

/// Whether the set may need work in this account, judged from the records alone.
pub fn placement_matters(
    rules: &SetPolicy,
    protected: &Places,
    account: &Account,
    records: &InstanceRecords,
) -> bool {
    let Targets::Declared { .. } = &rules.targets else { return true };
    let may_be_removed_by_aws =
        |it: &InstanceRecord| it.auto_deployed.as_ref().is_some_and(|it| it.ancestry != account.ancestry);
    if records
        .regions
        .values()
        .any(|it| it.edited.is_some() || !it.former_stacks.is_empty() || may_be_removed_by_aws(it))
    {
        return true;
    }
    let (id, ancestry) = (&account.id, &account.ancestry);
    let (regions, wanted) = (rules.declared_regions(id, ancestry), account.state == AccountState::Active);
    // A later loss is guarded by where the instance has been seen.
    let guards_at = |ancestry: &[OuId]| (rules.mode_under(ancestry), protected.selects(id, ancestry));
    let mut covered_at = records.regions.values().filter_map(|record| record.coverage.as_ref());
    if covered_at.any(|coverage| guards_at(&coverage.ancestry) != guards_at(ancestry)) {
        return true;
    }
    let covered = || records.regions.iter().filter(|(_, record)| record.coverage.is_some());
    let same_regions = covered().map(|(region, _)| region).eq(regions.iter().filter(|_| wanted));
    let same_overrides = covered().all(|(region, record)| {
        let declared = rules.overrides(id, ancestry, region);
        declared.into_iter().map(|(key, value)| (key, digest_of_override(&value))).eq(record.owned.clone())
    });
    !(same_regions && same_overrides)
}
