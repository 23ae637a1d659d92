//! Follows a request to its end, and records the outcome.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use stackmend_core::{
    finding::{Attempts, Finding, Outcome, SetRecord, Settled, StackEffect},
    model::{Operation, OperationId, OperationState, Repair, Resource},
    repair::{Canary, Verdict, follows_another_operation, is_worth_verifying_again},
    template::Effect,
};

use super::{Progress, Worker, submit::SEND_WITHIN};
use crate::{
    Error,
    store::{Intent, LeftBehind},
};

/// After this no request for an intent can still be on its way: it is more than the time to send and the
/// call's timeout together.
pub const SURELY_SENT: SignedDuration = SignedDuration::from_secs(SEND_WITHIN.as_secs() * 2);

impl Worker<'_> {
    pub(super) async fn follow(&mut self, intent: Intent) -> Result<Progress, Error> {
        let engine = self.engine;
        let batch = engine.store.unpack_if_kept(&intent.findings).await?.unwrap_or_default();
        let has_lasted_too_long = engine.now().duration_since(intent.at) > Operation::STUCK_AFTER;
        let unless_hung = |progress| match progress {
            Progress::Working if has_lasted_too_long => Progress::LeftToLaterRun,
            progress => progress,
        };
        if batch.iter().any(|finding| finding.repair().is_some_and(Repair::uses_change_set)) {
            return Box::pin(self.follow_change_sets(intent, batch)).await.map(unless_hung);
        }
        if batch.iter().any(|finding| finding.repair().is_some_and(Repair::acts_on_stack)) {
            return Box::pin(self.follow_stack_calls(intent, batch)).await.map(unless_hung);
        }
        match engine.aws.operation(&self.job.set, &intent.operation).await? {
            None if engine.now() < intent.at + SURELY_SENT => Ok(Progress::Working),
            None => self.withdraw(&intent, &batch).await.map(|()| Progress::Made),
            Some(operation) if operation.state == OperationState::InProgress => {
                let orders = engine.store.stop_orders().await?;
                let may_lose_kept_data = batch.iter().any(|finding| finding.keeps_data)
                    && (operation.is_queued
                        || follows_another_operation(
                            &operation,
                            intent.at,
                            &engine.aws.operations(&self.job.set).await?,
                        ));
                if may_lose_kept_data || batch.iter().any(|finding| orders.covers(finding)) {
                    engine.aws.stop_operation(&self.job.set, &intent.operation).await?;
                }
                Ok(if operation.has_run_for(Operation::STUCK_AFTER, engine.now()) {
                    Progress::LeftToLaterRun
                } else {
                    Progress::OperationRunning
                })
            }
            Some(operation) => Box::pin(self.verify(intent, batch, Some(&operation), Vec::new())).await,
        }
    }

    /// `decided` are actions of the same intent that need no verification.
    pub(super) async fn verify(
        &mut self,
        intent: Intent,
        batch: Vec<Finding>,
        operation: Option<&Operation>,
        mut decided: Vec<Verdict>,
    ) -> Result<Progress, Error> {
        let verdicts = if batch.is_empty() { Vec::new() } else { self.read_back(&batch, operation).await? };
        if verdicts
            .iter()
            .any(|(_, outcome, _)| is_worth_verifying_again(outcome, intent.verification_retries))
        {
            if intent.verification_retries == 0 {
                self.job.waits = 0;
            }
            self.lease.intent =
                Some(Intent { verification_retries: intent.verification_retries + 1, ..intent });
            self.engine.store.save(&mut self.lease).await?;
            return Ok(Progress::Working);
        }
        let unjudged: Vec<_> = batch
            .into_iter()
            .filter(|finding| verdicts.iter().all(|(judged, ..)| judged.key != finding.key))
            .collect();
        // They have been sent, so nothing may give them up as untried.
        self.pending.retain(|finding| unjudged.iter().all(|sent| sent.key != finding.key));
        let rest = match unjudged.is_empty() {
            true => None,
            false => {
                Some(Intent { findings: self.engine.store.pack_for_run(&unjudged).await?, ..intent.clone() })
            }
        };
        decided.extend(verdicts);
        self.conclude(&intent.operation, intent.at, decided, rest).await?;
        Ok(Progress::Made)
    }

    /// Every write here can be repeated. The last one, which leaves only the `rest` of the intent, makes
    /// them count.
    pub(super) async fn conclude(
        &mut self,
        operation: &OperationId,
        at: Timestamp,
        verdicts: Vec<Verdict>,
        rest: Option<Intent>,
    ) -> Result<(), Error> {
        let (store, now) = (&self.engine.store, self.engine.now());
        let outcomes: BTreeMap<_, _> =
            verdicts.iter().map(|(finding, outcome, _)| (&finding.key, outcome)).collect();
        let batch: Vec<_> = verdicts.iter().map(|(finding, ..)| finding.clone()).collect();
        let note = |finding: &Finding, attempts: &mut Attempts| {
            attempts.note(finding, operation, Some(outcomes[&finding.key]), now)
        };
        self.engine
            .store
            .update_attempts(&batch, note, |finding, record| {
                record.note_outcome(finding, outcomes[&finding.key])
            })
            .await?;
        for (finding, outcome, _) in &verdicts {
            // Each run tries a denied repair again, and the history is kept for ever.
            let for_history = Some(outcome).filter(|outcome| !finding.is_denied_again(outcome));
            store.end_history(&finding.key, at, operation, for_history).await?;
            // Half a rebuild stays open, or another run would take the account to have come through.
            if matches!(outcome, Outcome::Repaired(_)) {
                store.close_finding(&finding.key).await?;
            }
            store.update_ledger(finding, self.left_behind(finding, outcome).await, at).await?;
            if let Some((_, stack)) = finding
                .stack()
                .filter(|_| finding.repair() == Some(Repair::DeleteStack) && outcome.succeeded())
            {
                store.remove_from_ledger(stack).await?;
            }
        }

        self.pending.retain(|finding| !outcomes.contains_key(&finding.key));
        let note_creations = |record: &mut SetRecord| {
            record.note_creations(&verdicts, now);
            record.failed_creations.clone()
        };
        let failed_creations = match batch.iter().any(|finding| finding.creation().is_some()) {
            true => store.update_set_record(&self.job.set.id, note_creations).await?,
            false => None,
        };
        let canary = Canary::of(&verdicts, failed_creations.as_ref());
        if let Canary::Passed(change) = &canary {
            self.job.proven.insert(change.clone());
        }
        let mut later = Vec::new();
        if let Canary::Failed { .. } = canary {
            let in_job =
                self.pending.iter().chain(&batch).chain(self.settled.iter().map(|settled| &settled.finding));
            let in_job: BTreeSet<_> = in_job.map(|finding| &finding.key).collect();
            let open = store.open_findings().await?.into_iter().map(|open| open.value.finding);
            let others = open.filter(|it| it.key.owner == self.job.set.id && !in_job.contains(&it.key));
            later.extend(others.filter(|finding| canary.stops_later(finding)));
        }
        self.stop_after(&canary, operation, later).await?;
        let settled = |(finding, outcome, leaves_more)| Settled {
            finding,
            operation: Some(operation.clone()),
            outcome,
            leaves_more,
        };
        self.settled.extend(verdicts.into_iter().map(settled));
        self.changed = true;
        self.replace_intent(rest).await
    }

    /// Gives up the pending actions that the canary stops, and records that for them and for the `later` ones.
    pub(super) async fn stop_after(
        &mut self,
        canary: &Canary,
        operation: &OperationId,
        mut later: Vec<Finding>,
    ) -> Result<(), Error> {
        let now = self.engine.now();
        later.extend(self.pending.iter().filter(|finding| canary.stops(finding).is_some()).cloned());
        let note = |finding: &Finding, attempts: &mut Attempts| {
            attempts.note(finding, operation, canary.stops(finding).as_ref(), now)
        };
        self.engine.store.update_attempts(&later, note, |_, _| {}).await?;
        self.give_up(|finding| canary.stops(finding));
        Ok(())
    }

    /// Where that is not known, the ledger errs towards listing.
    async fn left_behind(&self, finding: &Finding, outcome: &Outcome) -> LeftBehind {
        let (impact, is_unverified) = (&finding.impact, matches!(outcome, Outcome::Unverified(_)));
        let has_failed = outcome.class().is_some() && !outcome.was_passed_over();
        let read = async |effect| {
            let (place, stack) = finding.stack().filter(|_| impact.with(effect).next().is_some())?;
            self.engine.aws.resources(place, stack).await.ok()
        };
        if let Outcome::Lost(lost) = outcome {
            let is_lost = |it: &&Resource| lost.iter().any(|lost| lost.is_declared_like(it));
            return LeftBehind::AllBut(impact.with(Effect::Keep).filter(is_lost).cloned().collect());
        }
        match impact.stack {
            Some(StackEffect::Release) if outcome.succeeded() || is_unverified => LeftBehind::AllThatItMay,
            // A deleted stack still lists what it has skipped. It lists nothing of its nested stacks.
            Some(StackEffect::Delete) if outcome.succeeded() => match read(Effect::Unknown).await {
                Some(skipped) => {
                    let is_deleted = |it: &&Resource| !skipped.contains(it) && !it.logical_id.contains('.');
                    LeftBehind::AllBut(impact.with(Effect::Unknown).filter(is_deleted).cloned().collect())
                }
                None => LeftBehind::AllThatItMay,
            },
            // Whoever finishes a failed deletion by hand leaves the same behind.
            Some(StackEffect::Delete) if has_failed || is_unverified => LeftBehind::AllThatItMay,
            // An update may have let resources go whatever its verdict.
            None if outcome.succeeded() || outcome.failed() && outcome.denied_permission().is_none() => {
                read(Effect::Keep).await.map_or(LeftBehind::AllThatItMay, LeftBehind::AllBut)
            }
            Some(_) | None => LeftBehind::Nothing,
        }
    }

    /// Takes back an intent whose request AWS never acted on. Its actions stay pending.
    pub(super) async fn withdraw(&mut self, intent: &Intent, batch: &[Finding]) -> Result<(), Error> {
        let forget = |_: &Finding, attempts: &mut Attempts| {
            attempts.list.retain(|attempt| attempt.operation != intent.operation)
        };
        self.engine
            .store
            .update_attempts(batch, forget, |finding, record| record.withdraw_intent(finding))
            .await?;
        for finding in batch {
            self.engine.store.end_history(&finding.key, intent.at, &intent.operation, None).await?;
            self.engine.store.update_ledger(finding, LeftBehind::Nothing, intent.at).await?;
        }
        self.replace_intent(None).await
    }
}
