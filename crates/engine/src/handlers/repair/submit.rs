//! From pending actions to one request: plan again, check, record the intent, send.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use stackmend_core::{
    facts::{Occasion, Probe, SetView},
    finding::{Finding, Outcome},
    guards::losing_account,
    model::{Operation, OperationId, Repair},
    repair::{Canary, Checker, Precondition, Request, Verdict, next_batch, passed_over, verdicts_on_refusal},
};

use super::{Progress, Worker, recheck::Recheck};
use crate::{
    Error,
    observe::{Context, ReadSet, TIME_TO_CHECK, fetch, objection_to_tagging},
    store::{HistoryEntry, Intent, LeftBehind},
};

/// No request is sent later than this after its intent, so that "AWS never saw it" becomes final.
pub const SEND_WITHIN: SignedDuration = SignedDuration::from_secs(90);
/// How long a set with managed execution is taken to be idle after a read that showed it so.
const STILL_IDLE_FOR: SignedDuration = SignedDuration::from_secs(2);

impl Worker<'_> {
    fn batch_of(&self, candidates: &[Finding], view: &SetView) -> Vec<Finding> {
        let preferences = (&view.region_order()[..], view.rules.operation.max_concurrent);
        next_batch(&candidates.iter().collect::<Vec<_>>(), &self.job.proven, preferences)
            .into_iter()
            .cloned()
            .collect()
    }

    pub(super) async fn begin_next(&mut self) -> Result<Progress, Error> {
        let engine = self.engine;
        if let Some(account) = self.job.failed_deletion.clone() {
            for repair in [Repair::DeleteInstance, Repair::DeleteStack] {
                let canary = Canary::Failed { repair, account: account.clone() };
                self.stop_after(&canary, &OperationId::ours(engine.host.random()), Vec::new()).await?;
            }
        }
        let context = Context::load(engine).await?;
        let is_overtaken = context.policy_version() != self.job.policy_version;
        self.give_up(|finding| {
            (is_overtaken || context.pause.covers(finding) || !finding.may_start_at(engine.now()))
                .then_some(Outcome::Dropped)
        });
        let Some(policy) = context.policy().filter(|_| !self.pending.is_empty()) else {
            return Ok(Progress::Finished);
        };
        let Some(set) = ReadSet::read(engine, &context, &self.job.set).await? else {
            self.give_up(|_| Some(Outcome::Dropped));
            return Ok(Progress::Finished);
        };
        if set.is_busy() {
            return Ok(Progress::Waiting);
        }

        let mut candidates = self.batch_of(&self.pending, &set.view(engine, &context).await?);
        engine.aws.forget_other_sets().await;
        let mut recheck = Box::pin(Recheck::read(
            engine,
            &context,
            &set,
            &candidates,
            Occasion::BeforeRequest,
            |_, _, _| {},
        ))
        .await?;
        let (mut lapsed, mut doubtful) = (BTreeMap::new(), BTreeSet::new());
        let deadline = engine.now() + TIME_TO_CHECK;
        for planned in &candidates {
            let in_time = recheck.reached(planned) && engine.now() <= deadline;
            match in_time.then(|| Precondition::of(planned, recheck.found(planned))) {
                Some(Precondition::Lapsed(outcome)) => drop(lapsed.insert(planned.key.clone(), outcome)),
                Some(Precondition::Holds) if self.read_for_history(&mut recheck, planned).await? => {}
                Some(Precondition::Holds | Precondition::NotYetKnown) | None => {
                    _ = doubtful.insert(planned.key.clone());
                }
            }
        }
        self.give_up(|finding| lapsed.get(&finding.key).cloned());
        // What cannot be read yet goes to the back, so that it holds up nothing else.
        self.pending.sort_by_key(|finding| doubtful.contains(&finding.key));
        self.changed |= !doubtful.is_empty();
        candidates.retain(|finding| !lapsed.contains_key(&finding.key) && !doubtful.contains(&finding.key));
        let batch = self.batch_of(&candidates, &recheck.view);
        let Some(request) = Request::of(&batch.iter().collect::<Vec<_>>()) else {
            return Ok(if doubtful.is_empty() { Progress::Made } else { Progress::Waiting });
        };

        let Recheck { view, instances, accounts, records, facts, .. } = &recheck;
        // With none, the checker refuses what the cap covers, and nothing else.
        let removals = match engine.store.removals().await {
            Err(Error::UnreadableItem(_)) => Default::default(),
            removals => removals?.value,
        };
        let checker = Checker {
            set: &view.set,
            rules: &view.rules,
            policy,
            removals: &removals,
            policy_version: view.policy_version,
            instances,
            accounts,
            records,
            facts,
            now: engine.now(),
        };
        checker.check(&request, &batch.iter().collect::<Vec<_>>())?;
        if let Request::TagSet { .. } = request
            && let Some(declined) = Box::pin(self.guard_tagging(&recheck, &batch[0])).await?
        {
            self.conclude(&OperationId::ours(engine.host.random()), engine.now(), vec![declined], None)
                .await?;
            return Ok(Progress::Made);
        }
        let intent = self.record_intent(&batch, &recheck).await?;
        self.job.waits = 0;
        match request {
            Request::ChangeSets => Box::pin(self.create_change_sets(&intent, &batch, &recheck)).await,
            Request::ContinueRollbacks | Request::DeleteStacks => {
                Box::pin(self.call_stacks(&intent, &batch, &recheck)).await
            }
            Request::Instances { .. } | Request::DropTarget { .. } | Request::TagSet { .. } => {
                Box::pin(self.send(&intent, &batch, &request, (&recheck, &set.operations))).await
            }
        }
    }

    /// A removal waits until the overrides that it loses can be saved. A detached stack may be out of
    /// reach, so its resources are saved only if they can be read.
    async fn read_for_history(&self, recheck: &mut Recheck, planned: &Finding) -> Result<bool, Error> {
        let (Some(place), Some(action)) =
            (&planned.key.place, planned.action.as_ref().filter(|a| a.repair().removes_instance()))
        else {
            return Ok(true);
        };
        let (set, facts) = (&self.job.set, &mut recheck.facts);
        if facts.overrides(set, place).is_err() {
            match self.engine.aws.overrides(set, place).await {
                Err(error) if error.is_transient() => return Ok(false),
                overrides => facts.overrides.insert((set.clone(), place.clone()), Ok(overrides?)),
            };
        }
        if let Some(stack) = action.stack().filter(|_| action.repair() == Repair::DetachInstance) {
            fetch(self.engine, Probe::Resources(place.clone(), stack.clone()), facts).await?;
        }
        Ok(true)
    }

    async fn guard_tagging(&self, recheck: &Recheck, planned: &Finding) -> Result<Option<Verdict>, Error> {
        let (Recheck { view, instances, accounts, .. }, deadline) =
            (recheck, self.engine.now() + TIME_TO_CHECK);
        let objection =
            objection_to_tagging(self.engine, view, instances, accounts, planned, deadline).await?;
        Ok(objection.map(|(finding, outcome)| (finding, outcome, false)))
    }

    /// The intent goes first and is conditional on the lease. What follows is undone if nothing is sent.
    async fn record_intent(&mut self, batch: &Vec<Finding>, recheck: &Recheck) -> Result<Intent, Error> {
        let (store, now) = (&self.engine.store, self.engine.now());
        let operation = OperationId::ours(self.engine.host.random());
        let findings = store.pack_for_run(batch).await?;
        let intent = Intent {
            operation,
            at: now,
            job: self.job.id.clone(),
            policy_version: recheck.view.policy_version,
            findings,
            verification_retries: 0,
            executed: Default::default(),
            refused: Default::default(),
            denied: Default::default(),
            causes: Default::default(),
        };
        self.lease.intent = Some(intent.clone());
        store.save(&mut self.lease).await?;

        let entry = |finding: &Finding| {
            let removed = finding.key.place.as_ref().filter(|_| {
                finding.repair().is_some_and(|it| it.removes_instance() || it == Repair::DeleteStack)
            });
            let stack = finding.action.as_ref().and_then(|action| action.stack());
            let (run, operation) = (self.job.id.run.clone(), intent.operation.clone());
            HistoryEntry {
                overrides: removed
                    .and_then(|place| recheck.facts.overrides(&self.job.set, place).ok())
                    .cloned(),
                resources: removed
                    .zip(stack)
                    .and_then(|(place, stack)| recheck.facts.resources(place, stack).ok())
                    .map(<[_]>::to_vec),
                overwritten: recheck.overwritten_by(finding),
                ..HistoryEntry::new(now, run, operation, recheck.view.policy_version, finding.clone())
            }
        };
        store.begin_history(batch.iter().map(entry).collect()).await?;
        // A janitor must never find what is kept outside both its stack and the ledger.
        for finding in batch {
            store.update_ledger(finding, LeftBehind::AllThatItMay, now).await?;
        }
        self.engine
            .store
            .update_attempts(
                batch,
                |finding, attempts| attempts.note(finding, &intent.operation, None, now),
                |finding, record| {
                    let overrides = finding
                        .key
                        .place
                        .as_ref()
                        .and_then(|place| recheck.facts.overrides(&self.job.set, place).ok());
                    record.note_intent(finding, overrides, now)
                },
            )
            .await?;
        // The cap's day runs from the removal itself, which may be well after it was planned.
        let losing: Vec<_> =
            batch.iter().filter_map(losing_account).map(|account| (account.clone(), now)).collect();
        if !losing.is_empty() {
            store.update_removals(|removals| removals.accounts.extend(losing.iter().cloned())).await?;
        }
        Ok(intent)
    }

    /// The last look before a write: the policy, its calendar, the pause switch and rejections.
    pub(super) async fn may_write(&self, batch: &[Finding], policy_version: u64) -> Result<bool, Error> {
        let store = &self.engine.store;
        let same_policy =
            store.policy_version(None).await?.is_some_and(|current| current.version == policy_version);
        let pause = store.pause().await?;
        let is_rejected = store.rejections(batch).await?.iter().any(Option::is_some);
        let may_start = |finding: &Finding| !pause.covers(finding) && finding.may_start_at(self.engine.now());
        Ok(same_policy && !is_rejected && batch.iter().all(may_start))
    }

    async fn send(
        &mut self,
        intent: &Intent,
        batch: &[Finding],
        request: &Request,
        (recheck, operations_before): (&Recheck, &[Operation]),
    ) -> Result<Progress, Error> {
        let (aws, view) = (&self.engine.aws, &recheck.view);
        // A set with managed execution would queue the request, and run it long after it was checked.
        // And any operation since the stacks were read may have undone the edit that retains their data.
        let keeps_data = batch.iter().any(|finding| finding.keeps_data);
        let is_unchanged =
            |now: &[Operation]| now.iter().all(|it| operations_before.iter().any(|known| known.id == it.id));
        let idle = !(view.set.managed_execution || keeps_data)
            || aws.operations(&self.job.set).await.is_ok_and(|operations| {
                !ReadSet::any_in_progress(&operations) && (!keeps_data || is_unchanged(&operations))
            });
        // After the last paced read: a turn that is used late runs into the next caller's.
        let looked = self.engine.now();
        aws.await_turn(request).await?;
        if !idle
            || (view.set.managed_execution || keeps_data) && self.engine.now() > looked + STILL_IDLE_FOR
            || !self.may_write(batch, view.policy_version).await?
            || self.engine.now() > intent.at + SEND_WITHIN
        {
            self.withdraw(intent, batch).await?;
            return Ok(Progress::Waiting);
        }
        let Err(error) = aws
            .submit(
                &view.set,
                request,
                &intent.operation,
                &view.rules.operation,
                &request.region_order(&view.region_order()),
            )
            .await
        else {
            // A deletion that AWS has queued is stopped before its turn can come.
            return Ok(if keeps_data && view.set.managed_execution {
                Progress::Made
            } else {
                Progress::OperationRunning
            });
        };
        if !error.without_effect || error.is("OperationIdAlreadyExistsException") {
            return Ok(Progress::Working);
        }
        let account = |finding: &Finding| finding.key.account().and_then(|id| recheck.account(id));
        // An instance that is not found has just gone, unless its account is not under the OU that was named.
        let has_gone = error.is("StackInstanceNotFoundException")
            && batch.iter().all(|finding| passed_over(finding, account(finding), "").is_none());
        if error.is_transient()
            || has_gone
            || error.is("OperationInProgressException")
            || error.is("StaleRequestException")
        {
            self.withdraw(intent, batch).await?;
            return Ok(Progress::Waiting);
        }
        self.engine
            .store
            .update_attempts(batch, |_, _| {}, |finding, record| record.withdraw_intent(finding))
            .await?;
        let refused = batch
            .iter()
            .map(|finding| (finding, account(finding), error.reason(|text| recheck.redact(finding, text))));
        let verdicts =
            verdicts_on_refusal(refused.collect(), error.kind, &error.message, error.denied_permission());
        self.conclude(&intent.operation, intent.at, verdicts, None).await?;
        for refused in batch {
            self.engine.store.update_ledger(refused, LeftBehind::Nothing, intent.at).await?;
        }
        Ok(Progress::Made)
    }
}
