//! Reads back what a request did, and says how each of its actions ended.

use std::collections::BTreeSet;

use stackmend_core::{
    facts::{Probe, Stop},
    finding::Finding,
    memory::InstanceRecord,
    org::AccountState,
    outcome::{FailureClass, Outcome},
    stack_set::{Instance, InstanceState, Operation, OperationState},
    verify::verify,
    vocabulary::Repair,
};

use super::{Worker, recheck::Recheck};
use crate::{
    Error,
    observe::{Context, ReadSet, fetch},
};

/// An action, how it ended, and whether its instance has further findings.
pub type Verdict = (Finding, Outcome, bool);

impl Worker<'_> {
    pub(super) async fn judge(
        &self,
        batch: &[Finding],
        operation: Option<&Operation>,
    ) -> Result<Vec<Verdict>, Error> {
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
