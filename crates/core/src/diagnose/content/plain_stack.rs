//! What is particular to a stack that no StackSet owns. stackmend never creates or deletes one, so where only
//! that would help, a person gets the steps.

use crate::{
    diagnose::Examination,
    facts::{Probe, Stop},
    finding::{FailureClass, Finding, Hold, HoldCode},
    model::{Instance, Kind, Stack, StackState, UpdateFailure},
    text::list,
};

impl Examination<'_> {
    pub(in crate::diagnose) fn examine_plain_stack(&mut self, instance: &Instance) -> Result<(), Stop> {
        let Some(stack) = self.settled_stack(instance)? else { return Ok(()) };
        match stack.state() {
            StackState::Healthy if stack.status == "UPDATE_ROLLBACK_COMPLETE" => {
                self.examine_failed_update(instance, stack)
            }
            StackState::Healthy => Ok(()),
            StackState::InProgress => self.stack_has_hung(stack),
            StackState::Retryable | StackState::RollbackFailed | StackState::Broken => {
                self.stack_broken(instance, stack)
            }
        }
    }

    /// A stack keeps its name when it is imported into a set, and only the set shows that it has it.
    pub(in crate::diagnose) fn rule_out_import(&mut self, plain: &Instance) -> Result<(), Probe> {
        if self.findings.iter().all(|finding| finding.key.kind == Kind::Unknown) {
            return Ok(());
        }
        match self.facts.instances_in(&self.place.account) {
            Ok(instances) if instances.iter().any(|instance| instance.stack == plain.stack) => {
                self.findings.clear()
            }
            Ok(_) => {}
            Err(Stop::Unknown(error)) => {
                let repairs = self.findings.iter_mut().filter(|finding| finding.action.is_some());
                repairs.for_each(|finding| finding.hold(Hold::Unread(error.clone())));
            }
            Err(Stop::Need(probe)) => return Err(probe),
        }
        Ok(())
    }

    /// An update that fails with a reason is its author's to put right. "Internal Failure" gives them nothing.
    fn examine_failed_update(&mut self, instance: &Instance, stack: &Stack) -> Result<(), Stop> {
        let is_internal =
            |failure: &&UpdateFailure| FailureClass::of(&failure.reason) == FailureClass::Internal;
        let failures: Vec<_> =
            self.facts.update_failures(self.place, &stack.id)?.iter().filter(is_internal).collect();
        if failures.is_empty() {
            return Ok(());
        }
        let named = failures.iter().map(|it| it.resource.as_ref()).collect::<Option<Vec<_>>>();
        let may_have_failed =
            named.map_or_else(|| self.facts.resources(self.place, &stack.id).map(Vec::from_iter), Ok)?;
        if FailureClass::Internal
            .among(may_have_failed.iter().map(|it| it.type_name.as_str()))
            .passes_by_itself()
        {
            return Ok(());
        }
        let resources: Vec<_> = failures.iter().filter_map(|it| it.resource.as_ref()).collect();
        let on = if resources.is_empty() { String::new() } else { format!(" on {}", list(resources)) };
        let summary = format!(
            "The stack's last update ended in \"Internal Failure\"{on}, and was rolled back.{} Another update is \
             likely to fail in the same way until that is back. One that succeeds closes this finding.",
            self.suspects(&[stack])?
        );
        let finding = self.finding(Kind::StackBroken, summary, &(&stack.id, FailureClass::Internal));
        self.report(finding, instance, &[])
    }

    /// Adds the steps, where no repair of stackmend's is left.
    pub(in crate::diagnose) fn leave_to_a_person(&self, finding: &mut Finding, instance: Option<&Instance>) {
        let Some(stack) = instance.and_then(|instance| instance.stack.as_ref()) else { return };
        if finding.action.is_some() && !finding.is_held_by(HoldCode::Exhausted) {
            return;
        }
        if finding.action.is_none() {
            finding.hold(Hold::Blocked("stackmend never creates or deletes a plain stack".into()));
        }
        let (name, region) = (stack.stack_name(), &self.place.region);
        finding.summary += &match finding.key.kind {
            Kind::ResourceModified => " Set those properties back by hand.".into(),
            _ => format!(
                " If it cannot be put right in place, save the stack's data, run `aws cloudformation delete-stack \
                 --region {region} --stack-name {name}` in its account, and deploy it again from its source. If \
                 that deletion fails on a resource, repeat it with `--retain-resources LOGICAL_ID`."
            ),
        };
    }
}
