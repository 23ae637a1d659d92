//! Whether the member stack exists, and is in a healthy status.

use jiff::Timestamp;

use crate::{
    diagnose::Examination,
    facts::{Stop, UNSEEN_SECRET, attempted},
    finding::{Action, Finding, Hold, says_stack_is_gone},
    model::{
        AuditEvent, AuditedChange, Depth, Instance, InstanceState, Kind, ResourceState, Stack, StackId,
        StackState, Values,
    },
    text::list,
};

pub(in crate::diagnose) struct Breakage {
    /// Without a full stop.
    pub why: String,
    /// The logical ids of the resources that failed.
    pub failed: Vec<String>,
}

impl<'a> Examination<'a> {
    /// Even a look at instances says what a pre-flight has seen, and asks why an instance failed: an update
    /// could otherwise rebuild a deleted stack with nobody asked.
    pub(in crate::diagnose) fn examine_stack_state_if_at_hand(
        &mut self,
        instance: &Instance,
    ) -> Result<(), Stop> {
        let is_read = instance.stack.as_ref().is_some_and(|id| self.facts.stacks.contains_key(id));
        let is_wanted = self.occasion.reads_member() && instance.state == InstanceState::Failed
            || is_read && !self.findings.is_empty();
        if self.depth > Depth::Instances || self.view.busy || !is_wanted {
            return Ok(());
        }
        match self.examine_stack_state(instance) {
            // The finding that wanted the stack says so, if it matters to its repair.
            Err(Stop::Unknown(_)) => Ok(()),
            examined => examined,
        }
    }

    pub(in crate::diagnose) fn examine_stack_state(&mut self, instance: &Instance) -> Result<(), Stop> {
        let Some(id) = &instance.stack else { return Ok(()) };
        let Some(stack) = self.settled(id)? else { return self.stack_deleted(instance, id) };
        match stack.state() {
            StackState::Healthy => Ok(()),
            StackState::InProgress => self.stack_has_hung(stack),
            // The `failed` finding is the same fault, and has the gentler repair.
            StackState::Retryable if instance.state == InstanceState::Failed => Ok(()),
            StackState::Retryable | StackState::RollbackFailed | StackState::Broken => {
                self.stack_broken(instance, stack)
            }
        }
    }

    fn stack_deleted(&mut self, instance: &Instance, id: &StackId) -> Result<(), Stop> {
        let deletion = self.who_deleted(id)?;
        // StackSets itself deletes a stack whose creation failed.
        let was_created = instance.state == InstanceState::Current
            || deletion.is_some()
            || self.coverage_of(instance).is_some_and(|coverage| !coverage.never_current)
            || instance.reason.as_deref().is_some_and(says_stack_is_gone);
        if !was_created {
            return Ok(());
        }
        self.findings.clear();
        let mut finding =
            self.finding(Kind::StackDeleted, "The instance's stack has been deleted.".into(), &());
        finding.cause = deletion;
        let rebuild = Action::RebuildInstance {
            instance: instance.into(),
            deletes_stack: false,
            overrides: Values::new(),
        };
        self.report_on_stack(finding, instance, &[rebuild])
    }

    /// CloudFormation takes no update or deletion in that status, so there is no repair.
    pub(super) fn stack_has_hung(&mut self, stack: &Stack) -> Result<(), Stop> {
        let states = self.facts.resource_states(self.place, &stack.id)?;
        let since = states.iter().map(|it| it.changed).fold(stack.changed, Timestamp::max);
        let waiting = Vec::from_iter(
            states.iter().filter(|it| it.status.ends_with("_IN_PROGRESS")).map(|it| &it.resource),
        );
        let waiting =
            if waiting.is_empty() { String::new() } else { format!(" It is waiting for {}.", list(waiting)) };
        let remedy = match stack.status.as_str() {
            "UPDATE_IN_PROGRESS" => format!(
                "To roll the update back, run `aws cloudformation cancel-update-stack --region {} --stack-name {}` in its account.",
                self.place.region,
                stack.id.stack_name()
            ),
            _ => "See its events, and its nested stacks, for what it is waiting for. If that cannot be put right, only AWS Support can end it.".into(),
        };
        let summary = format!(
            "The stack is in status {}, and nothing in it has changed since {since:.0}.{waiting} {remedy}",
            stack.status
        );
        self.findings.push(self.finding(Kind::StackBroken, summary, &stack.status));
        Ok(())
    }

    fn who_deleted(&self, id: &StackId) -> Result<Option<String>, Stop> {
        let names_it = |event: &&AuditEvent| matches!(&event.change, AuditedChange::DeletedStack(name) if name == id.as_str() || name == id.stack_name());
        Ok(self.account_audit_events()?.iter().find(names_it).map(AuditEvent::describe))
    }

    /// `nesting` are the stacks whose parameter values a reason may quote.
    pub(in crate::diagnose) fn breakage(&self, stack: &Stack, nesting: &[&Stack]) -> Result<Breakage, Stop> {
        // The status is the finding. The resources only explain it.
        let states = attempted(self.facts.resource_states(self.place, &stack.id)).map_err(Stop::Need)?;
        let failed: Vec<_> = states.unwrap_or_default().iter().filter(|state| state.has_failed()).collect();
        // A stack that rolled back does not show the override that its reasons quote.
        let can_hide_overrides = attempted(self.present_overrides()).map_err(Stop::Need)?.is_ok();
        let quote = |reason: &str, unseen| match can_hide_overrides {
            true => self.quote_beside(unseen, reason, nesting),
            false => "AWS's reason is left out, since it may quote an override that could not be read".into(),
        };
        // The stack's reason names the resources on which the rollback failed. Any other failed in the update, whose
        // parameters a plain stack no longer shows.
        let is_of_the_update = |state: &ResourceState| {
            self.view.id().is_plain_stack()
                && stack.state() == StackState::RollbackFailed
                && !stack.status_reason.as_ref().is_some_and(|it| it.contains(&state.resource.logical_id))
        };
        let describe = |state: &&ResourceState| {
            let is_nested = state.resource.type_name == "AWS::CloudFormation::Stack";
            let unseen = (is_nested || is_of_the_update(state)).then_some(UNSEEN_SECRET);
            let reason = state.reason.as_ref().map(|reason| format!(": {}", quote(reason, unseen)));
            format!("{} is {}{}", state.resource, state.status, reason.unwrap_or_default())
        };
        let why = match (&stack.status_reason, failed.is_empty()) {
            (_, false) => list(failed.iter().map(describe)),
            (Some(reason), true) => quote(reason, None),
            (None, true) => "AWS gives no reason".into(),
        };
        Ok(Breakage { why, failed: failed.iter().map(|state| state.resource.logical_id.clone()).collect() })
    }

    pub(in crate::diagnose) fn stack_broken(
        &mut self,
        instance: &Instance,
        stack: &Stack,
    ) -> Result<(), Stop> {
        let Breakage { why, failed } = self.breakage(stack, &[stack])?;
        let can_continue = stack.state() == StackState::RollbackFailed;
        let remedy = if can_continue { " Remove that cause before the rollback is continued." } else { "" };
        let summary = format!("The stack is in status {}. {why}.{remedy}", stack.status);

        let mut finding = self.finding(Kind::StackBroken, summary, &(&stack.status, failed));
        finding.cause = self.who_deleted(&stack.id)?;
        let first = can_continue.then(|| Action::ContinueRollback { instance: instance.into() });
        self.report_on_stack(
            finding,
            instance,
            &Vec::from_iter(first.into_iter().chain([Action::rebuild(instance)])),
        )
    }

    fn report_on_stack(
        &mut self,
        finding: Finding,
        instance: &Instance,
        actions: &[Action],
    ) -> Result<(), Stop> {
        let rollout = (!instance.is_reached()).then_some(Hold::Rollout);
        self.report(Self::held(finding, rollout), instance, actions)
    }
}
