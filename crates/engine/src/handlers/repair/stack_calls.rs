//! Continues failed rollbacks or deletes stacks, and follows that to its end.

use stackmend_core::{
    finding::{Finding, Outcome},
    model::Repair,
    repair::StackCallStep,
};

use super::{Progress, Worker, recheck::Recheck, settle::SURELY_SENT};
use crate::{Error, store::Intent};

impl Worker<'_> {
    pub(super) async fn call_stacks(
        &mut self,
        intent: &Intent,
        batch: &[Finding],
        recheck: &Recheck,
    ) -> Result<Progress, Error> {
        for finding in batch {
            let Some((place, id)) = finding.stack() else { continue };
            if !self.may_still_send(intent, finding).await? {
                continue;
            }
            let sent = match finding.repair() {
                Some(Repair::DeleteStack) => {
                    Box::pin(self.engine.aws.delete_stack(place, id, &intent.operation)).await
                }
                _ => self.engine.aws.continue_rollback(place, id, &intent.operation).await,
            };
            match sent {
                Ok(()) => self.amend_intent(|intent| _ = intent.executed.insert(id.clone())).await?,
                Err(error) if error.is_transient() => {}
                Err(error) => self.note_refusal(id, &error, |text| recheck.redact(finding, text)).await?,
            }
        }
        Ok(Progress::Working)
    }

    pub(super) async fn follow_stack_calls(
        &mut self,
        intent: Intent,
        batch: Vec<Finding>,
    ) -> Result<Progress, Error> {
        let (mut ended, mut decided) = (Vec::new(), Vec::new());
        for finding in batch {
            match self.stack_call_step(&intent, &finding).await? {
                StackCallStep::Wait => return Ok(Progress::Working),
                StackCallStep::Verify => ended.push(finding),
                StackCallStep::Decided(outcome) => decided.push((finding, outcome, false)),
            }
        }
        Box::pin(self.verify(intent, ended, None, decided)).await
    }

    async fn stack_call_step(&self, intent: &Intent, finding: &Finding) -> Result<StackCallStep, Error> {
        let Some(((place, id), repair)) = finding.stack().zip(finding.repair()) else {
            return Ok(StackCallStep::Decided(Outcome::Dropped));
        };
        if let Some(outcome) = intent.refusal_for(id) {
            return Ok(StackCallStep::Decided(outcome));
        }
        let may_yet_arrive = self.engine.now() < intent.at + SURELY_SENT;
        match self.engine.aws.stack(place, id).await {
            Ok(stack) => {
                Ok(StackCallStep::of(repair, stack.as_ref(), intent.executed.contains(id), may_yet_arrive))
            }
            // Verification says what cannot be read.
            Err(error) if !error.is_transient() => Ok(StackCallStep::Verify),
            Err(error) => Err(error.into()),
        }
    }
}
