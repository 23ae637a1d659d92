//! The survey's last part: each set as a whole.

use std::collections::BTreeSet;

use jiff::Timestamp;
use stackmend_core::{
    diagnose::{SetCase, notices_of_unfinished_rollout},
    facts::{Occasion, SetView},
    finding::{Finding, FindingKey, Outcome},
    guards::apply_selectors,
    model::{Instance, Repair, Subject},
    round::closing,
};

use super::{Observed, Survey};
use crate::{
    Engine, Error,
    observe::{Context, TIME_TO_CHECK, objection_to_tagging, sets::quiet_since},
    store::{OpenFinding, Stored},
};

impl Survey {
    pub(super) async fn judge_sets(
        &mut self,
        engine: &Engine,
        context: &Context,
        views: &[SetView],
        open: &[Stored<OpenFinding>],
    ) -> Result<(), Error> {
        let tree = self.tree.as_ref().unwrap_or(context.pinned_tree());
        let deadline = engine.now() + TIME_TO_CHECK;
        for (view, Observed { read, listing }) in views.iter().zip(&self.observed) {
            let spanned = self.scope.spans_sets();
            let own_faults = self.scope.from_event && listing.whole && view.is_suspect(&read.operations);
            let ours = |key: &FindingKey| match &key.target {
                Some(ou) => spanned && self.scope.reaches(&tree.ancestry(ou)),
                None => spanned && self.scope.ous.is_none() || own_faults,
            };
            let mut found = Vec::new();
            if spanned || own_faults {
                let needs_instances = view.is_suspect(&read.operations)
                    || view.set.targets.keys().any(|ou| view.is_stale_target(ou, tree));
                let instances = if needs_instances {
                    listing.fetched(&engine.store).await?.instances(|_| true)?
                } else {
                    Vec::new()
                };
                let audit_events = if needs_instances {
                    engine.store.audit_events(&Subject::Set(view.id().name().into())).await?
                } else {
                    Vec::new()
                };
                let (operations, accounts, read_error) =
                    (&read.operations, &self.accounts, self.account_listing_error.as_ref());
                let assessment = SetCase {
                    view,
                    instances: &instances,
                    operations,
                    accounts,
                    tree,
                    read_error,
                    audit_events: &audit_events,
                }
                .assess();
                if self.purpose.remembers()
                    && !view.busy
                    && assessment.record.attempts != view.record.attempts
                {
                    let update = |record: &mut stackmend_core::finding::SetRecord| {
                        if record.attempts == view.record.attempts {
                            record.attempts.clone_from(&assessment.record.attempts);
                        }
                    };
                    engine.store.update_set_record(view.id(), update).await?;
                }
                found = assessment.findings;
                found.retain(|finding| ours(&finding.key));
            }
            let would_tag = |it: &&Finding| it.repair() == Some(Repair::TagSet) && it.is_runnable();
            if self.purpose.occasion() == Occasion::Preview
                && let Some(planned) = found.iter().find(would_tag)
            {
                let instances = listing.fetched(&engine.store).await?.instances(|_| true)?;
                let read = objection_to_tagging(engine, view, &instances, &self.accounts, planned, deadline);
                match Box::pin(read).await? {
                    Some((finding, Outcome::Declined(effects))) if engine.now() < deadline => {
                        self.declined.push((finding, effects))
                    }
                    Some((finding, _)) => _ = self.estimated.insert(finding.key),
                    None => {}
                }
            }
            if let Some(notices) =
                self.notices.as_mut().filter(|_| listing.has_unfinished_rollout && !view.busy)
            {
                let current = listing.fetched(&engine.store).await?.instances(Instance::is_reached)?;
                notices.extend(notices_of_unfinished_rollout(view.id(), &current, &read.operations));
            }
            found.extend(view.stuck_operation());
            let is_gone = |open: &&Finding| closing::is_gone_from_set(open, view, ours(&open.key), &found);
            self.closed
                .extend(open.iter().map(|open| &open.finding).filter(is_gone).map(|it| it.key.clone()));
            self.findings.extend(found);
        }
        Ok(())
    }

    /// Puts one finding for each set in place of those that are too many, open ones included.
    pub(super) fn judge_unread_instances(
        &mut self,
        context: &Context,
        open: &[Stored<OpenFinding>],
        now: Timestamp,
    ) {
        let open = Vec::from_iter(open.iter().map(|open| &open.finding));
        let mut counted =
            std::mem::take(&mut self.unread).into_findings(&mut self.findings, &self.scope, &open);
        counted.iter_mut().for_each(|finding| apply_selectors(finding, context.policy(), (&[], &[]), now));
        let found = BTreeSet::from_iter(self.findings.iter().chain(&counted).map(|finding| &finding.key));
        let was_read = |key: &FindingKey| {
            self.observed.iter().any(|observed| observed.read.set.set.id == key.owner)
                || self.tree.is_some() && self.scope.has_plain_stack(&key.owner)
        };
        let is_gone = |open: &&Finding| {
            counted.iter().any(|all| all.counts(open))
                || open.is_read_again_by(&self.scope, now) && was_read(&open.key)
        };
        let gone =
            open.iter().copied().filter(is_gone).map(|open| &open.key).filter(|key| !found.contains(key));
        let gone = Vec::from_iter(gone.cloned());
        self.closed.extend(gone);
        self.findings.extend(counted);
    }

    pub(super) fn close_findings_of_gone_sets(&mut self, open: &[Stored<OpenFinding>]) {
        let read = Vec::from_iter(self.observed.iter().map(|observed| &observed.read.set.set));
        let gone = closing::of_deleted_sets(&self.scope, &self.sets, &read, &self.findings);
        let was_listed = |Finding { key, .. }: &Finding| {
            self.tree.is_some()
                && key.place.is_none()
                && key.cause.is_none()
                && self.scope.has_plain_stack(&key.owner)
        };
        let closed = open.iter().map(|open| &open.finding).filter(|it| gone(&it.key) || was_listed(it));
        self.closed.extend(closed.map(|finding| finding.key.clone()));
    }

    /// An operation that began during the survey leaves traces that look like faults. What would be
    /// repaired is checked again anyway; this spares people a false alarm about the rest.
    pub(super) async fn discount_changing_sets(&mut self, engine: &Engine, views: &[SetView]) {
        for (view, Observed { read, .. }) in views.iter().zip(&self.observed) {
            let set = &read.set.set;
            let alarms = self
                .findings
                .iter()
                .any(|finding| finding.key.owner == set.id && finding.notification().is_some());
            let changed = alarms
                && engine
                    .aws
                    .operations(set)
                    .await
                    .is_ok_and(|now| quiet_since(&now) != quiet_since(&read.operations));
            if read.is_busy() || changed {
                let stacks_were_read = view.is_stuck() && !changed;
                closing::doubt_changing_set(&set.id, stacks_were_read, &mut self.findings, &mut self.closed);
                self.busy.push(set.clone());
            }
        }
    }
}
