//! Repairs by change set: create, inspect, and only then execute.

use stackmend_core::{
    finding::Finding,
    ids::StackId,
    inspect::objections,
    outcome::{FailureClass, Outcome},
    stack_set::Place,
};

use super::{Progress, Worker, recheck::Recheck, settle::SURELY_SENT, submit::SEND_WITHIN};
use crate::{
    Error,
    aws::{CallError, ChangeSet},
    observe::{Context, ReadSet},
    store::Intent,
};

fn target(finding: &Finding) -> Option<(&Place, &StackId)> {
    finding.key.place.as_ref().zip(finding.action.as_ref()?.stack.as_ref())
}

fn failed(reason: String) -> Outcome {
    Outcome::Failed { class: FailureClass::of(&reason), reason }
}

fn refusal(error: &CallError, redact: impl Fn(&str) -> String) -> String {
    match error.action {
        "sts:AssumeRole" => format!(
            "the member repair role could not be assumed; it is opt-in, in the member template ({})",
            error.message
        ),
        _ => error.reason(redact),
    }
}

enum Stand {
    Working,
    /// To be verified.
    Ended,
    /// With whether a change set is left to clear away.
    Decided(Outcome, bool),
}

impl Worker<'_> {
    async fn amend_intent(&mut self, amend: impl FnOnce(&mut Intent)) -> Result<(), Error> {
        if let Some(intent) = &mut self.lease.intent {
            amend(intent);
        }
        self.engine.store.save(&mut self.lease).await
    }

    pub(super) async fn create_change_sets(
        &mut self,
        intent: &Intent,
        batch: &[Finding],
        recheck: &Recheck,
    ) -> Result<Progress, Error> {
        for finding in batch {
            let (Some((place, id)), Some(action)) = (target(finding), &finding.action) else { continue };
            let Ok(Some(stack)) = recheck.facts.stack(place, id) else { continue };
            if self.engine.now() > intent.at + SEND_WITHIN
                || !self.may_write(std::slice::from_ref(finding), recheck.view.policy_version).await?
            {
                continue;
            }
            let created = self
                .engine
                .aws
                .create_change_set(&recheck.view.set, place, stack, action, &intent.operation)
                .await;
            if let Some(error) = created.err().filter(|error| !error.may_pass()) {
                let reason = refusal(&error, |text| recheck.redact(finding, text));
                self.amend_intent(|intent| drop(intent.refused.insert(id.clone(), reason))).await?;
            }
        }
        Ok(Progress::Working)
    }

    pub(super) async fn follow_change_sets(
        &mut self,
        intent: Intent,
        batch: Vec<Finding>,
    ) -> Result<Progress, Error> {
        let (mut ended, mut decided, mut unused, mut working) = (Vec::new(), Vec::new(), Vec::new(), false);
        for finding in &batch {
            let stand = match self.advance_change_set(&intent, finding).await {
                Err(Error::Aws(error)) if !error.may_pass() => {
                    let message = self.without_values(finding, &error.message).await?;
                    Stand::Decided(failed(refusal(&error, |_| message.clone())), false)
                }
                stand => stand?,
            };
            match stand {
                Stand::Working => working = true,
                Stand::Ended => ended.push(finding.clone()),
                Stand::Decided(outcome, left_over) => {
                    unused.extend(target(finding).filter(|_| left_over));
                    decided.push((finding.clone(), outcome, false));
                }
            }
        }
        if working {
            return Ok(Progress::Working);
        }
        let latest = self.lease.intent.clone().unwrap_or_else(|| intent.clone());
        let progress = Box::pin(self.verify(latest, ended, None, decided)).await?;
        // Only now, because until the outcome is recorded the change set is the evidence for it.
        let pause = self.engine.store.pause().await?;
        for (place, stack) in unused
            .into_iter()
            .filter(|(place, _)| self.lease.intent.is_none() && !pause.covers(Some(&place.account)))
        {
            if let Err(error) = self.engine.aws.delete_change_set(place, stack, &intent.operation).await {
                tracing::warn!(%stack, %error, "an unused change set is left on the stack");
            }
        }
        Ok(progress)
    }

    async fn advance_change_set(&mut self, intent: &Intent, finding: &Finding) -> Result<Stand, Error> {
        let (Some((place, stack)), Some(action)) = (target(finding), &finding.action) else {
            return Ok(Stand::Decided(Outcome::Dropped, false));
        };
        if let Some(reason) = intent.refused.get(stack) {
            return Ok(Stand::Decided(failed(reason.clone()), false));
        }
        let aws = &self.engine.aws;
        let changes = match aws.change_set(place, stack, &intent.operation).await? {
            ChangeSet::Ready(changes) => changes,
            ChangeSet::Working => return Ok(Stand::Working),
            ChangeSet::Executed => return Ok(Stand::Ended),
            ChangeSet::Absent if intent.executed.contains(stack) => return Ok(Stand::Ended),
            ChangeSet::Absent if self.engine.now() < intent.at + SURELY_SENT => return Ok(Stand::Working),
            ChangeSet::Absent => return Ok(Stand::Decided(Outcome::Dropped, false)),
            // A deleted resource is a real difference: a change set that misses it is no way to restore it.
            ChangeSet::Empty if action.restores.is_empty() => {
                return Ok(Stand::Decided(Outcome::Inert, true));
            }
            ChangeSet::Empty => return Ok(Stand::Decided(Outcome::Ineffective, true)),
            ChangeSet::Unusable(reason) => {
                return Ok(Stand::Decided(failed(self.without_values(finding, &reason).await?), true));
            }
            ChangeSet::RolledBack => {
                let reason = "the stack update was rolled back; the stack's events say why".into();
                return Ok(Stand::Decided(Outcome::Failed { reason, class: FailureClass::Passing }, false));
            }
        };
        if let Some(effects) = objections(action, &changes, &aws.template(place, stack).await?) {
            return Ok(Stand::Decided(Outcome::Declined(effects), true));
        }
        if ReadSet::any_unsettled(&aws.operations(&self.job.set).await?) {
            return Ok(Stand::Working);
        }
        // Another run's change set was planned on what was true then.
        if intent.job != self.job.id
            || !self.may_write(std::slice::from_ref(finding), intent.policy_version).await?
        {
            return Ok(Stand::Decided(Outcome::Dropped, true));
        }
        self.amend_intent(|intent| _ = intent.executed.insert(stack.clone())).await?;
        aws.execute_change_set(place, stack, &intent.operation).await?;
        self.job.waits = 0;
        Ok(Stand::Working)
    }

    /// A change set's reasons can quote any of the stack's parameters.
    async fn without_values(&self, finding: &Finding, reason: &str) -> Result<String, Error> {
        let engine = self.engine;
        let Some((place, stack)) = target(finding) else { return Ok(String::new()) };
        let context = Context::load(engine).await?;
        let set = ReadSet::read_definition(engine, &context, &self.job.set, Vec::new()).await?;
        let (Some(set), Ok(Some(stack))) = (set, engine.aws.stack(place, stack).await) else {
            return Ok("the reason is withheld, since the stack's parameters can no longer be read".into());
        };
        let view = set.view(engine, &context).await?;
        let sent = finding
            .action
            .iter()
            .flat_map(|action| action.overrides.iter().flatten())
            .filter_map(|(_, value)| value.as_deref());
        Ok(view.quote(reason, Some(place), stack.parameters.values().map(String::as_str).chain(sent)))
    }
}
