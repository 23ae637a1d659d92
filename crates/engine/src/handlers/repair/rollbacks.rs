//! Continues failed rollbacks, and follows them to their end.

use stackmend_core::{
    finding::{Finding, Outcome},
    repair::RollbackStep,
};

use super::{Progress, Worker, recheck::Recheck, settle::SURELY_SENT};
use crate::{Error, store::Intent};

impl Worker<'_> {
    pub(super) async fn continue_rollbacks(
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
            match self.engine.aws.continue_rollback(place, id, &intent.operation).await {
                Ok(()) => self.amend_intent(|intent| _ = intent.executed.insert(id.clone())).await?,
                Err(error) if error.is_transient() => {}
                Err(error) => self.note_refusal(id, &error, |text| recheck.redact(finding, text)).await?,
            }
        }
        Ok(Progress::Working)
    }

    pub(super) async fn follow_rollbacks(
        &mut self,
        intent: Intent,
        batch: Vec<Finding>,
    ) -> Result<Progress, Error> {
        let (mut ended, mut decided) = (Vec::new(), Vec::new());
        for finding in batch {
            match self.rollback_step(&intent, &finding).await? {
                RollbackStep::Wait => return Ok(Progress::Working),
                RollbackStep::Verify => ended.push(finding),
                RollbackStep::Decided(outcome) => decided.push((finding, outcome, false)),
            }
        }
        Box::pin(self.verify(intent, ended, None, decided)).await
    }

    async fn rollback_step(&self, intent: &Intent, finding: &Finding) -> Result<RollbackStep, Error> {
        let Some((place, id)) = finding.stack() else { return Ok(RollbackStep::Decided(Outcome::Dropped)) };
        if let Some(outcome) = intent.refusal_for(id) {
            return Ok(RollbackStep::Decided(outcome));
        }
        let may_yet_arrive = self.engine.now() < intent.at + SURELY_SENT;
        match self.engine.aws.stack(place, id).await {
            Ok(stack) => Ok(RollbackStep::of(stack.as_ref(), intent.executed.contains(id), may_yet_arrive)),
            // Verification says what cannot be read.
            Err(error) if !error.is_transient() => Ok(RollbackStep::Verify),
            Err(error) => Err(error.into()),
        }
    }
}
