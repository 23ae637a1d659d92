//! Turns a finding and its choice of repairs into one fully specified action.

use jiff::SignedDuration;

use super::{Examination, escalation};
use crate::{
    diagnose::Stop,
    finding::{Action, Finding, Hold, HoldCode, Lift},
    model::{Instance, Kind, Values, has_left, is_mask},
    policy::Targets,
    text::list,
};

/// Where auto-deployment is on, AWS gets this long to start on a move, whatever the policy's grace.
const AUTO_DEPLOYMENT_HEAD_START: SignedDuration = SignedDuration::from_secs(30);

impl Examination<'_> {
    pub(super) fn report(
        &mut self,
        finding: Finding,
        instance: &Instance,
        actions: &[Action],
    ) -> Result<(), Stop> {
        let finding = self.propose(finding, Some(instance), actions)?;
        self.findings.push(finding);
        Ok(())
    }

    pub(super) fn propose(
        &mut self,
        mut finding: Finding,
        instance: Option<&Instance>,
        actions: &[Action],
    ) -> Result<Finding, Stop> {
        let attempts = self.record.attempts.entry(finding.key.kind).or_default();
        let has_left_ou = instance.is_some_and(|instance| has_left(instance.ou.as_ref(), self.account));
        let tries_root = escalation::tries_the_root(attempts, has_left_ou);
        let is_plain_stack = self.view.id().is_plain_stack();
        let possible = actions.iter().filter(|action| !is_plain_stack || action.repair().acts_on_stack());
        escalation::choose_repair(&mut finding, &Vec::from_iter(possible.cloned()), attempts, self.view.now);
        if is_plain_stack {
            self.leave_to_a_person(&mut finding, instance);
        }
        self.view.silence(&mut finding, &self.account.ancestry);
        let covered_under = self.record.coverage.as_ref().map(|coverage| &coverage.ancestry[..]);
        let mode = self.view.rules.mode_of_instance(&self.account.ancestry, covered_under);
        self.view.hold_by_standing(&mut finding, self.view.unless_auto_is_supposed(mode));
        self.hold_for_grace(&mut finding);
        let Some(mut action) = finding.action.take() else { return Ok(finding) };
        finding.under_root =
            self.view.root().filter(|_| tries_root && action.recorded_ou().is_some()).cloned();

        // What cannot run whatever the pre-flight says, or not yet, is not worth a member's calls.
        let idle = finding.is_held_by(HoldCode::Grace)
            || finding.holds.iter().any(|hold| hold.lift() == Lift::Change);
        let read_member = self.options.preflight && !idle;
        finding.definition = action.repair().deploys_definition().then(|| self.view.definition.clone());
        if self.view.set.service_managed && instance.is_some_and(|instance| instance.ou.is_none()) {
            let reason = "StackSets records no OU for the instance, so it cannot be addressed alone";
            finding.hold(Hold::Blocked(reason.into()));
        }
        let prepared = self.specify(&mut action, &mut finding, read_member).and_then(|()| {
            instance.map_or(Ok(()), |instance| self.preflight(&mut action, &mut finding, instance, idle))
        });
        match prepared {
            Ok(()) => {}
            Err(Stop::Unknown(read_error)) => finding.hold(Hold::Unread(read_error)),
            Err(need) => return Err(need),
        }

        finding.impact.stack = action.stack_effect();
        finding.action = Some(action);
        self.guard_by_origins(&mut finding)?;
        self.hold_for_rejected_losses(&mut finding);
        Ok(finding)
    }

    /// An update deploys all that the stack has missed, so one finding's repair can bring another's loss.
    fn hold_for_rejected_losses(&self, finding: &mut Finding) {
        let lost = Vec::from_iter(finding.impact.lost().map(ToString::to_string));
        let mut rejections = self.record.attempts.values().flat_map(|attempts| attempts.rejections.values());
        if let Some(rejection) = rejections.find(|it| it.losses.iter().any(|loss| lost.contains(loss))) {
            finding.hold(Hold::Rejected(rejection.by.clone()));
        }
    }

    fn hold_for_grace(&self, finding: &mut Finding) {
        let (Some(policy), Some(arrival)) = (&self.view.policy, &self.account_record.arrival) else { return };
        let head_start =
            if self.view.set.auto_deployment { AUTO_DEPLOYMENT_HEAD_START } else { SignedDuration::ZERO };
        let until = arrival.at + policy.limits.grace.max(head_start);
        // The view may be older than the arrival that this very pass has noted.
        if finding.key.kind.follows_placement() && self.view.now.max(arrival.at) < until {
            finding.hold(Hold::Grace(until));
        }
    }

    /// Fills in what takes further reads. If one fails, the action stays as it is, and is held.
    fn specify(&mut self, action: &mut Action, finding: &mut Finding, read_member: bool) -> Result<(), Stop> {
        match action {
            Action::CreateInstance(creation) => self.specify_creation(creation, finding, read_member)?,
            Action::UpdateInstance { overrides, .. } if finding.key.kind == Kind::OverrideDrift => {
                *overrides = Some(self.override_change()?);
            }
            Action::ClearOverride { kept, .. } => {
                let (masked, parameters) = (self.masked_keys()?, self.view.outline()?.parameters());
                let present = self.present_overrides()?.keys();
                *kept = present
                    .filter(|key| !masked.contains(key) && parameters.contains_key(*key))
                    .cloned()
                    .collect();
            }
            Action::SyncStack { instance, parameters, .. } => {
                *parameters = self.parameters_to_sync(instance.stack.as_ref())?;
            }
            Action::RebuildInstance { overrides, .. } => {
                *overrides = self.overrides_to_rebuild_with(finding)?
            }
            Action::UpdateInstance { .. }
            | Action::DeleteInstance { .. }
            | Action::DetachInstance { .. }
            | Action::RestoreResource { .. }
            | Action::RevertResource { .. }
            | Action::ContinueRollback { .. }
            | Action::DropTarget { .. }
            | Action::TagSet { .. } => {}
        }
        self.guard_question_marks(action, finding)
    }

    fn overrides_to_rebuild_with(&self, finding: &mut Finding) -> Result<Values, Stop> {
        let wanted = self.view.wanted_regions(&self.place.account, &self.account.ancestry).is_some();
        if !wanted || self.view.rules.targets == Targets::Unstated {
            finding.hold(Hold::Blocked(
                "a rebuild needs targets in the policy, to create the instance again".into(),
            ));
        }
        let place = Some((&self.place.account, self.account.ancestry.as_slice()));
        if self.view.policy.as_ref().is_some_and(|policy| {
            policy.ignoring(self.view.id(), place, Kind::Missing, self.view.now).is_some()
        }) {
            finding.hold(Hold::Blocked(
                "the policy ignores a missing instance here, so it would not be created again".into(),
            ));
        }
        if let Some(hold) = self.hold_for_replacing(&self.overrides_set_by_others()?)? {
            finding.hold(hold);
        }
        let foreign = self.overrides_to_keep()?;
        let secret: Vec<_> = foreign.iter().filter(|(_, value)| is_mask(value)).map(|(key, _)| key).collect();
        if !secret.is_empty() {
            finding.hold(Hold::Blocked(format!(
                "the NoEcho override of {} cannot be read, so a rebuild would lose it",
                list(secret)
            )));
        }
        Ok(foreign.into_iter().filter(|(_, value)| !is_mask(value)).collect())
    }
}
