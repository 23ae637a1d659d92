//! The survey's last part: each set as a whole.

use std::collections::BTreeSet;

use stackmend_core::{
    diagnose::{SetCase, SetView},
    finding::{Finding, FindingKey, Hold},
    model::{Depth, Kind, ReadError, Subject},
};

use super::{Observed, Survey};
use crate::{
    Engine, Error,
    observe::{Context, sets::quiet_since},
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
                let instances = if needs_instances { listing.instances(|_| true)? } else { Vec::new() };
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
                if self.purpose.remembers && !view.busy && assessment.record.attempts != view.record.attempts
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
            found.extend(view.stuck_operation(&read.operations));
            let examined = |known: &&Finding| {
                // The set could be read, whatever else is wrong with it.
                let was_unread = known.read_error.as_ref().is_some_and(ReadError::hides_whole_set);
                known.key.kind == Kind::OperationStuck || !view.busy && (ours(&known.key) || was_unread)
            };
            let known = open
                .iter()
                .map(|open| &open.finding)
                .filter(|known| known.key.set == *view.id())
                .filter(examined);
            self.closed.extend(
                known
                    .filter(|known| found.iter().all(|finding| finding.key != known.key))
                    .map(|known| known.key.clone()),
            );
            self.findings.extend(found);
        }
        Ok(())
    }

    pub(super) fn close_findings_of_gone_sets(&mut self, open: &[Stored<OpenFinding>]) {
        // Sets that the policy does not name drop out of the listing when the hub loses its delegation.
        let may_have_lost_delegation = self.sets.iter().any(|set| set.delegated)
            && !self.observed.iter().any(|observed| observed.read.set.set.delegated);
        let listed_all =
            self.scope.sets.is_none() && !self.scope.moved_sets_only && !may_have_lost_delegation;
        let present: BTreeSet<_> = self
            .observed
            .iter()
            .map(|observed| &observed.read.set.set.id)
            .chain(self.findings.iter().map(|f| &f.key.set))
            .collect();
        let gone = |key: &&FindingKey| {
            !key.set.is_plain_stack()
                && !present.contains(&key.set)
                && (listed_all || self.sets.iter().any(|set| set.id == key.set))
        };
        let was_listed = |key: &&FindingKey| {
            self.tree.is_some() && key.place.is_none() && self.scope.has_plain_stack(&key.set)
        };
        let keys = open.iter().map(|open| &open.finding.key);
        self.closed.extend(keys.filter(|key| gone(key) || was_listed(key)).cloned());
    }

    /// An operation that began during the survey leaves traces that look like faults. What would be
    /// repaired is checked again anyway; this spares people a false alarm about the rest.
    pub(super) async fn discount_changing_sets(&mut self, engine: &Engine) {
        for Observed { read, .. } in &self.observed {
            let set = &read.set.set;
            let alarms =
                self.findings.iter().any(|finding| finding.key.set == set.id && finding.news().is_some());
            let changed = alarms
                && engine
                    .aws
                    .operations(set)
                    .await
                    .is_ok_and(|now| quiet_since(&now) != quiet_since(&read.operations));
            if read.is_busy() || changed {
                let stacks_were_read = read.is_stuck(engine.now()) && !changed;
                let is_in_doubt = |key: &FindingKey, depth: Depth| {
                    key.set == set.id
                        && key.kind != Kind::OperationStuck
                        && !(stacks_were_read && depth > Depth::Instances)
                };
                self.findings
                    .iter_mut()
                    .filter(|finding| is_in_doubt(&finding.key, finding.depth))
                    .for_each(|finding| finding.hold(Hold::Busy));
                self.closed.retain(|key| !is_in_doubt(key, key.kind.depth()));
                self.busy.push(set.clone());
            }
        }
    }
}
