//! Reads back what a request did, for the verdict on each of its actions.

use stackmend_core::{
    facts::Occasion,
    finding::{Finding, InstanceRecord},
    model::{Instance, Operation},
    repair::{Verdict, outcome_without_the_set},
};

use super::{Worker, recheck::Recheck};
use crate::{
    Error,
    observe::{Context, ReadSet, fetch},
};

impl Worker<'_> {
    /// Leaves out the actions that there was no time to read.
    pub(super) async fn read_back(
        &self,
        batch: &[Finding],
        operation: Option<&Operation>,
    ) -> Result<Vec<Verdict>, Error> {
        let (engine, id) = (self.engine, &self.job.set.id);
        let context = Context::load(engine).await?;
        let Some(set) = ReadSet::read_definition(engine, &context, &self.job.set, Vec::new()).await? else {
            return Ok(batch
                .iter()
                .map(|planned| (planned.clone(), outcome_without_the_set(planned), false))
                .collect());
        };
        engine
            .store
            .update_set_record(id, |record| record.forget_targets_dropped_by(batch, &set.set))
            .await?;

        let amend = |planned: &Finding, instance: Option<&Instance>, record: &mut InstanceRecord| {
            record.note_operation(planned, operation, instance)
        };
        let mut recheck =
            Box::pin(Recheck::read(engine, &context, &set, batch, Occasion::AfterRequest, amend)).await?;
        let mut verdicts = Vec::new();
        for planned in batch {
            if !recheck.reached(planned) {
                continue;
            }
            if let Some(quoted) = recheck.read_back(planned, operation).quoted_instance().cloned() {
                recheck.prepare_to_quote(engine, &quoted).await?;
            }
            let outcome = loop {
                let redact = |reason: &str| recheck.redact(planned, reason);
                match recheck.read_back(planned, operation).verdict(&recheck.facts, redact) {
                    Ok(outcome) => break outcome,
                    Err(probe) => fetch(engine, probe, &mut recheck.facts).await?,
                }
            };
            verdicts.push((planned.clone(), outcome, !recheck.found(planned).is_empty()));
        }
        Ok(verdicts)
    }
}
