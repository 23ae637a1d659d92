//! Repairs by change set: create, inspect, and only then execute.

use stackmend_core::{
    finding::{FailureClass, Finding, Outcome, SideEffect},
    model::{AccountRegion, Change, ErrorKind, Repair, StackId},
    repair::{ChangeSetStep, causes_of, in_doubt, objection_to_retaining, objections},
};

use super::{Progress, Worker, recheck::Recheck, settle::SURELY_SENT, submit::SEND_WITHIN};
use crate::{
    Error,
    aws::CallError,
    observe::{Context, ReadSet},
    store::Intent,
};

fn refusal(error: &CallError, redact: impl Fn(&str) -> String) -> String {
    match error.action {
        "sts:AssumeRole" => format!(
            "the member repair role could not be assumed; it is opt-in, in the member template ({})",
            error.message
        ),
        "cloudformation:DeleteStack"
            if error.denied_permission().is_some() && !error.says("service control policy") =>
        {
            "the member repair role may not delete the stack. Set the hub's MemberDeleteStacks to true".into()
        }
        action if error.message.contains("service control policy") => format!(
            "a service control policy denies {action} to the member repair role. Exempt that role as \
             \"Service control policies\" in docs/install.md shows; `stackmend doctor` names the policy"
        ),
        _ => error.reason(redact),
    }
}

/// From AWS's own text, since the one for people may have the cause hidden.
fn cause_of(error: &CallError) -> FailureClass {
    FailureClass::of(&refusal(error, str::to_owned))
}

enum ChangeSetProgress {
    Working,
    /// To be verified.
    Ended,
    /// With whether a change set is left to clear away.
    Decided(Outcome, bool),
}

impl Worker<'_> {
    pub(super) async fn may_still_send(&self, intent: &Intent, finding: &Finding) -> Result<bool, Error> {
        Ok(self.engine.now() <= intent.at + SEND_WITHIN
            && self.may_write(std::slice::from_ref(finding), intent.policy_version).await?)
    }

    pub(super) async fn amend_intent(&mut self, amend: impl FnOnce(&mut Intent)) -> Result<(), Error> {
        if let Some(intent) = &mut self.lease.intent {
            amend(intent);
        }
        self.engine.store.save(&mut self.lease).await
    }

    pub(super) async fn note_refusal(
        &mut self,
        stack: &StackId,
        error: &CallError,
        redact: impl Fn(&str) -> String,
    ) -> Result<(), Error> {
        let reason = refusal(error, redact);
        self.amend_intent(|intent| {
            intent.refused.insert(stack.clone(), reason);
            intent.causes.insert(stack.clone(), cause_of(error));
            intent.denied.extend(error.denied_permission().map(|name| (stack.clone(), name.into())));
        })
        .await
    }

    pub(super) async fn create_change_sets(
        &mut self,
        intent: &Intent,
        batch: &[Finding],
        recheck: &Recheck,
    ) -> Result<Progress, Error> {
        for finding in batch {
            let (Some((place, id)), Some(action)) = (finding.stack(), &finding.action) else { continue };
            let Ok(Some(stack)) = recheck.facts.stack(place, id) else { continue };
            if !self.may_still_send(intent, finding).await? {
                continue;
            }
            let edit = match action.repair() {
                Repair::RetainResources => {
                    match recheck.view.retaining_edit(&recheck.facts, place, stack, &finding.impact) {
                        Ok(Ok(edit)) => Some(edit),
                        // The guards have seen it made from these very reads.
                        Ok(Err(_)) | Err(_) => continue,
                    }
                }
                _ => None,
            };
            let created = self
                .engine
                .aws
                .create_change_set(&recheck.view.set, place, stack, (action, edit), &intent.operation)
                .await;
            if let Some(error) = created.err().filter(|error| !error.is_transient()) {
                self.note_refusal(id, &error, |text| recheck.redact(finding, text)).await?;
            }
        }
        Ok(Progress::Working)
    }

    pub(super) async fn follow_change_sets(
        &mut self,
        intent: Intent,
        batch: Vec<Finding>,
    ) -> Result<Progress, Error> {
        let (mut ended, mut decided, mut working) = (Vec::new(), Vec::new(), false);
        for finding in &batch {
            let progress = match self.advance_change_set(&intent, finding).await {
                Err(Error::Aws(error)) if !error.is_transient() => {
                    let message = self.without_values(finding, &error.message).await?;
                    let reason = refusal(&error, |_| message.clone());
                    // After a denied read, the change set may have been executed.
                    let was_the_write = error.action == "cloudformation:ExecuteChangeSet";
                    match error.denied_permission().filter(|_| was_the_write) {
                        Some(name) => ChangeSetProgress::Decided(
                            Outcome::Denied { permission: name.into(), reason },
                            true,
                        ),
                        None => ChangeSetProgress::Decided(
                            Outcome::Failed { reason, class: cause_of(&error) },
                            true,
                        ),
                    }
                }
                progress => progress?,
            };
            match progress {
                ChangeSetProgress::Working => working = true,
                ChangeSetProgress::Ended => ended.push(finding.clone()),
                ChangeSetProgress::Decided(outcome, left_over) => {
                    if let Some((place, stack)) = finding.stack().filter(|_| left_over) {
                        self.lease.unused_change_sets.insert((
                            place.clone(),
                            stack.clone(),
                            intent.operation.clone(),
                        ));
                    }
                    decided.push((finding.clone(), outcome, false));
                }
            }
        }
        if working {
            return Ok(Progress::Working);
        }
        let latest = self.lease.intent.clone().unwrap_or_else(|| intent.clone());
        Box::pin(self.verify(latest, ended, None, decided)).await
    }

    /// One that a pause, a denial or throttling keeps there is left to a later run.
    pub(super) async fn delete_unused_change_sets(&mut self) -> Result<(), Error> {
        for unused in self.lease.unused_change_sets.clone() {
            let (place, stack, name) = &unused;
            if self.engine.store.pause().await?.may_cover(&self.job.set.id, place) {
                continue;
            }
            match self.engine.aws.delete_change_set(place, stack, name).await {
                Err(error) if error.kind != ErrorKind::Refused || error.says("CREATE_IN_PROGRESS") => {
                    tracing::warn!(%stack, action = error.action, "an unused change set is left for a later run")
                }
                Ok(()) | Err(_) => _ = self.lease.unused_change_sets.remove(&unused),
            }
        }
        self.engine.store.save(&mut self.lease).await
    }

    async fn advance_change_set(
        &mut self,
        intent: &Intent,
        finding: &Finding,
    ) -> Result<ChangeSetProgress, Error> {
        let (Some((place, stack)), Some(action)) = (finding.stack(), &finding.action) else {
            return Ok(ChangeSetProgress::Decided(Outcome::Dropped, false));
        };
        if let Some(outcome) = intent.refusal_for(stack) {
            return Ok(ChangeSetProgress::Decided(outcome, false));
        }
        let aws = &self.engine.aws;
        let change_set = aws.change_set(place, stack, &intent.operation).await?;
        let may_yet_appear = self.engine.now() < intent.at + SURELY_SENT;
        let changes =
            match ChangeSetStep::of(change_set, action, intent.executed.contains(stack), may_yet_appear) {
                ChangeSetStep::Inspect(changes) => changes,
                ChangeSetStep::Wait => return Ok(ChangeSetProgress::Working),
                ChangeSetStep::Verify => return Ok(ChangeSetProgress::Ended),
                ChangeSetStep::Decided { outcome, is_left_over } => {
                    return Ok(ChangeSetProgress::Decided(outcome, is_left_over));
                }
                ChangeSetStep::Unusable(reason) => {
                    let (class, reason) =
                        (FailureClass::of(&reason), self.without_values(finding, &reason).await?);
                    return Ok(ChangeSetProgress::Decided(Outcome::Failed { reason, class }, true));
                }
            };
        let is_edit = action.repair() == Repair::RetainResources;
        let objection = match is_edit {
            true => objection_to_retaining(finding, &changes),
            false => {
                Box::pin(self.side_effects(finding, (place, stack), &changes)).await?.map(Outcome::Declined)
            }
        };
        if let Some(outcome) = objection {
            return Ok(ChangeSetProgress::Decided(outcome, true));
        }
        if ReadSet::any_in_progress(
            &ReadSet::operations(self.engine, &self.job.set).await?.unwrap_or_default(),
        ) {
            return Ok(ChangeSetProgress::Working);
        }
        // Other people's go with the stack in any removal.
        let waiting = if is_edit { Vec::new() } else { aws.waiting_change_sets(place, stack).await? };
        // Another run's change set was planned on what was true then.
        if intent.job != self.job.id
            || waiting
                .into_iter()
                .any(|name| !finding.side_effects.contains(&SideEffect::DeletesChangeSet(name)))
            || !self.may_write(std::slice::from_ref(finding), intent.policy_version).await?
        {
            return Ok(ChangeSetProgress::Decided(Outcome::Dropped, true));
        }
        self.amend_intent(|intent| _ = intent.executed.insert(stack.clone())).await?;
        aws.execute_change_set(place, stack, &intent.operation).await?;
        self.job.waits = 0;
        Ok(ChangeSetProgress::Working)
    }

    /// Some if the change set does more than was planned.
    async fn side_effects(
        &self,
        finding: &Finding,
        (place, stack): (&AccountRegion, &StackId),
        changes: &[Change],
    ) -> Result<Option<Vec<SideEffect>>, Error> {
        let aws = &self.engine.aws;
        let (template, mut read) = (aws.template(place, stack).await?, Vec::new());
        for resource in in_doubt(finding, changes) {
            read.push((resource, aws.live_properties(place, stack, resource).await?));
        }
        let described = if read.is_empty() { None } else { aws.stack(place, stack).await? };
        let causes = described.map(|it| causes_of(finding, (place, &it, &template.parsed()), &read));
        Ok(objections(finding, changes, &template.parsed(), &causes.unwrap_or_default()))
    }

    /// A change set's reasons can quote any of the stack's parameters.
    async fn without_values(&self, finding: &Finding, reason: &str) -> Result<String, Error> {
        let engine = self.engine;
        let Some((place, stack)) = finding.stack() else { return Ok(String::new()) };
        let context = Context::load(engine).await?;
        let set = ReadSet::read_definition(engine, &context, &self.job.set, Vec::new()).await?;
        let (Some(set), Ok(Some(stack))) = (set, engine.aws.stack(place, stack).await) else {
            return Ok("the reason is withheld, since the stack's parameters can no longer be read".into());
        };
        let view = set.view(engine, &context).await?;
        let sent = finding.sent_values();
        Ok(view.quote(reason, stack.parameters.values().chain(&sent).map(String::as_str)))
    }
}
