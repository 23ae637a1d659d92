//! Follows a request to its end, verifies it, and records the outcome.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use stackmend_core::{
    facts::{Probe, Stop},
    finding::{Action, Finding},
    ids::OperationId,
    memory::{InstanceRecord, Trail},
    org::AccountState,
    outcome::{FailureClass, Outcome, Settled},
    stack_set::{Instance, InstanceState, Operation, OperationState},
    verify::verify,
    vocabulary::Repair,
};

use super::{Progress, Worker, recheck::Recheck, submit::SEND_WITHIN};
use crate::{
    Error,
    observe::{Context, ReadSet, fetch},
    store::{Detached, Intent},
};

/// After this no request for an intent can still be on its way: it is more than the time to send and the
/// call's timeout together.
pub const SURELY_SENT: SignedDuration = SignedDuration::from_secs(SEND_WITHIN.as_secs() * 2);
const MOST_DOUBTS: u32 = 8;

/// An action, how it ended, and whether its instance has further findings.
pub type Verdict = (Finding, Outcome, bool);

impl Worker<'_> {
    pub(super) async fn follow(&mut self, intent: Intent) -> Result<Progress, Error> {
        let engine = self.engine;
        let batch = engine.store.unpack_if_kept(&intent.findings).await?.unwrap_or_default();
        if batch.iter().any(|finding| finding.repair().is_some_and(Repair::uses_change_set)) {
            return Box::pin(self.follow_change_sets(intent, batch)).await;
        }
        match engine.aws.operation(&self.job.set, &intent.operation).await? {
            None if engine.now() < intent.at + SURELY_SENT => Ok(Progress::Working),
            None => self.withdraw(&intent, &batch).await.map(|()| Progress::Made),
            Some(operation) if operation.state == OperationState::Unsettled => {
                let orders = engine.store.stop_orders().await?;
                if batch.iter().any(|finding| orders.covers(finding.key.account())) {
                    engine.aws.stop_operation(&self.job.set, &intent.operation).await?;
                }
                Ok(Progress::Working)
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
        let verdicts = if batch.is_empty() { Vec::new() } else { self.judge(&batch, operation).await? };
        // Reads of instances may lag behind the operation, so a bad verdict is looked at twice.
        let doubtful = |(_, outcome, _): &Verdict| match outcome {
            Outcome::Ineffective => intent.doubts == 0,
            Outcome::Unverified(_) => intent.doubts < MOST_DOUBTS,
            _ => false,
        };
        if verdicts.iter().any(doubtful) {
            if intent.doubts == 0 {
                self.job.waits = 0;
            }
            self.lease.intent = Some(Intent { doubts: intent.doubts + 1, ..intent });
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

    async fn judge(&self, batch: &[Finding], operation: Option<&Operation>) -> Result<Vec<Verdict>, Error> {
        let engine = self.engine;
        let context = Context::load(engine).await?;
        let Some(set) = ReadSet::read_definition(engine, &context, &self.job.set, Vec::new()).await? else {
            let outcome = |finding: &Finding| match finding.repair() {
                Some(Repair::DeleteInstance | Repair::DetachInstance | Repair::DropTarget) => {
                    Outcome::Repaired("the whole set is gone".into())
                }
                _ => Outcome::Dropped,
            };
            return Ok(batch.iter().map(|finding| (finding.clone(), outcome(finding), false)).collect());
        };
        // Deleting an OU's last instance may drop the target. That is our doing, not someone's decision.
        let emptied = batch
            .iter()
            .filter_map(|finding| finding.action.as_ref())
            .filter(|action| action.repair.removes_instance());
        let dropped: BTreeSet<_> = emptied
            .filter_map(|action| action.ou.as_ref())
            .filter(|ou| !set.set.targets.contains_key(ou))
            .collect();
        if !dropped.is_empty() {
            engine
                .store
                .update_set_record(&self.job.set.id, |record| {
                    record.targets.retain(|ou, _| !dropped.contains(ou))
                })
                .await?;
        }

        let amend = |planned: &Finding, instance: Option<&Instance>, record: &mut InstanceRecord| {
            note_effects(planned, operation, instance, record)
        };
        let mut recheck = Box::pin(Recheck::read(engine, &context, &set, batch, false, amend)).await?;
        let has_failed = |instance: &&Instance| {
            matches!(instance.state, InstanceState::Failed | InstanceState::Inoperable)
        };
        let first_failed = recheck.instances.iter().find(has_failed).cloned();
        let mut verdicts = Vec::new();
        for planned in batch {
            if !recheck.reached(planned) {
                continue;
            }
            if let Some(quoted) =
                recheck.instance(planned).filter(has_failed).or(first_failed.as_ref()).cloned()
            {
                recheck.prepare_to_quote(engine, &quoted).await?;
            }
            let mut outcome = verify(planned, recheck.found(planned), recheck.instance(planned), |reason| {
                recheck.redact(planned, reason)
            });
            let dormant = planned
                .key
                .account()
                .and_then(|id| recheck.accounts.get(id)?.as_ref().ok())
                .is_some_and(|account| account.state == AccountState::Dormant);
            if dormant && outcome.succeeded() && recheck.instance(planned).is_some() {
                outcome = Outcome::Unverified("the account has been suspended since".into());
            }
            let behind = planned.repair() == Some(Repair::TagSet)
                && recheck.instances.iter().any(|instance| instance.state != InstanceState::Current);
            let gone_stack = planned
                .action
                .as_ref()
                .filter(|action| action.deletes_stack && outcome.succeeded())
                .and_then(|a| a.stack.as_ref());
            if let Some((place, stack)) = planned.key.place.as_ref().zip(gone_stack) {
                fetch(engine, Probe::Stack(place.clone(), stack.clone()), &mut recheck.facts).await?;
                let went_well =
                    operation.is_some_and(|operation| operation.state == OperationState::Succeeded);
                match recheck.facts.stack(place, stack) {
                    Ok(Some(_)) => {
                        let reason = format!(
                            "the instance is gone, but its stack {} is still there; delete it by hand",
                            stack.stack_name()
                        );
                        outcome = Outcome::Failed { reason, class: FailureClass::Lasting };
                    }
                    // A lasting denial after a success may only mean that the stack held the read role.
                    Err(Stop::Unknown(gap)) if gap.may_pass() || !went_well => {
                        outcome = Outcome::Unverified(gap.to_string());
                    }
                    _ => {}
                }
            }
            let outcome = match (outcome, operation) {
                (Outcome::Ineffective, Some(operation)) if operation.state == OperationState::Stopped => {
                    Outcome::Cancelled
                }
                (outcome, Some(operation))
                    if behind
                        || operation.state == OperationState::Failed && outcome == Outcome::Ineffective =>
                {
                    let first_cause = first_failed.as_ref().and_then(|instance| instance.reason.as_deref());
                    let reason = first_cause.or(operation.reason.as_deref());
                    Outcome::Failed {
                        reason: reason.map_or(
                            "the operation did not reach every instance, and AWS gives no reason".into(),
                            |reason| recheck.redact(planned, reason),
                        ),
                        class: FailureClass::of(reason.unwrap_or_default()),
                    }
                }
                (outcome, _) => outcome,
            };
            verdicts.push((planned.clone(), outcome, !recheck.found(planned).is_empty()));
        }
        Ok(verdicts)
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
        let note = |finding: &Finding, trail: &mut Trail| {
            trail.note(finding, operation, Some(outcomes[&finding.key]), now)
        };
        self.update_trails(&batch, note, |finding, record| {
            // After a failed delete the saved overrides are still needed, once a person has cleared the way.
            if matches!(outcomes[&finding.key], Outcome::Ineffective | Outcome::Cancelled | Outcome::Dropped)
            {
                forget_rebuild(finding, record);
            }
        })
        .await?;
        for (finding, outcome, _) in &verdicts {
            store.end_history(&finding.key, at, operation, Some(outcome)).await?;
            // Half a rebuild stays open, or another run would take the account to have come through.
            if matches!(outcome, Outcome::Repaired(_)) {
                store.close_finding(&finding.key).await?;
            }
            let detached = finding
                .action
                .as_ref()
                .filter(|action| action.repair == Repair::DetachInstance && outcome.succeeded());
            if let Some((place, stack)) =
                finding.key.place.clone().zip(detached.and_then(|action| action.stack.clone()))
            {
                let reason = finding.key.kind.to_string();
                store
                    .enter_in_ledger(Detached { at, set: finding.key.set.clone(), place, stack, reason })
                    .await?;
            }
        }

        self.pending.retain(|finding| !outcomes.contains_key(&finding.key));
        if let Some(repair) = batch.first().and_then(Finding::repair) {
            match verdicts
                .iter()
                .find(|(_, outcome, _)| outcome.stops_the_rest())
                .and_then(|(finding, ..)| finding.key.account())
            {
                Some(account) => {
                    let stopped = Outcome::Stopped(account.clone());
                    let is_stopped = |finding: &Finding| {
                        finding.repair() == Some(repair) && finding.key.account() != Some(account)
                    };
                    let untried: Vec<_> =
                        self.pending.iter().filter(|finding| is_stopped(finding)).cloned().collect();
                    self.update_trails(
                        &untried,
                        |finding, trail| trail.note(finding, operation, Some(&stopped), now),
                        |_, _| {},
                    )
                    .await?;
                    self.give_up(|finding| is_stopped(finding).then(|| stopped.clone()));
                }
                None if outcomes.values().any(|outcome| outcome.succeeded()) => {
                    self.job.proven.extend(batch[0].action.as_ref().map(Action::proves));
                }
                None => {}
            }
        }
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

    /// Takes back an intent whose request AWS never acted on. Its actions stay pending.
    pub(super) async fn withdraw(&mut self, intent: &Intent, batch: &[Finding]) -> Result<(), Error> {
        let forget = |_: &Finding, trail: &mut Trail| {
            trail.attempts.retain(|attempt| attempt.operation != intent.operation)
        };
        self.update_trails(batch, forget, forget_rebuild).await?;
        for finding in batch {
            self.engine.store.end_history(&finding.key, intent.at, &intent.operation, None).await?;
        }
        self.replace_intent(None).await
    }

    pub(super) async fn update_trails(
        &self,
        batch: &[Finding],
        change_trail: impl Fn(&Finding, &mut Trail),
        change_record: impl Fn(&Finding, &mut InstanceRecord),
    ) -> Result<(), Error> {
        let (store, set) = (&self.engine.store, &self.job.set.id);
        let mut by_account: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for finding in batch {
            match &finding.key.place {
                Some(place) => by_account.entry(&place.account).or_default().push((finding, &place.region)),
                None => {
                    store
                        .update_set_record(set, |record| {
                            change_trail(finding, record.trails.entry(finding.key.to_string()).or_default())
                        })
                        .await?
                }
            }
        }
        for (account, findings) in by_account {
            store
                .update_account_file(account, |file| {
                    for (finding, region) in &findings {
                        file.change(set, region, |record| {
                            change_trail(finding, record.trails.entry(finding.key.kind).or_default());
                            change_record(finding, record);
                        });
                    }
                })
                .await?;
        }
        Ok(())
    }
}

pub(super) fn forget_rebuild(planned: &Finding, record: &mut InstanceRecord) {
    record.rebuild.take_if(|_| planned.repair() == Some(Repair::RebuildInstance));
}

/// What an operation that has run means for an instance's record.
fn note_effects(
    planned: &Finding,
    operation: Option<&Operation>,
    instance: Option<&Instance>,
    record: &mut InstanceRecord,
) {
    let Some(action) = &planned.action else { return };
    // An operation can pass an instance over, and a NoEcho override would not show that.
    let reached = |instance: &Instance| {
        let by_another =
            instance.last_operation.as_ref().zip(operation).is_some_and(|(last, ours)| *last != ours.id);
        instance.state != InstanceState::Cancelled && !by_another
    };
    match instance {
        Some(instance) if reached(instance) => record.owned.extend(action.owned.clone().unwrap_or_default()),
        None if action.repair == Repair::DetachInstance => record.detached.clone_from(&action.stack),
        _ => {}
    }
}
