//! Turns a finding and its choice of repairs into one fully specified action.

pub(super) mod escalation;

use crate::{
    diagnose::Examination,
    facts::{InstanceView, Occasion, Stop},
    finding::{Action, Finding, Hold, HoldCode, StackPart, Standing, Unchecked},
    model::{Instance, Kind, Overrides, Repair, StackId, has_left, is_mask},
    text::question_marks::may_be_altered,
};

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
        let InstanceView { view, account, record, .. } = &mut self.known;
        let attempts = record.attempts.entry(finding.key.kind).or_default();
        let has_left_ou = instance.is_some_and(|instance| has_left(instance.ou.as_ref(), account));
        let tries_root = escalation::tries_the_root(attempts, has_left_ou);
        let is_plain_stack = view.id().is_plain_stack();
        let possible = actions.iter().filter(|action| !is_plain_stack || action.repair().acts_on_stack());
        let (possible, diagnosed) = (Vec::from_iter(possible.cloned()), finding.clone());
        escalation::choose_repair(&mut finding, &possible, attempts, view.now);
        if is_plain_stack {
            self.leave_to_a_person(&mut finding, instance);
        }
        let mut finding = self.prepare(finding, instance, tries_root)?;
        if finding.deletes_stack() && self.facts.output_consumers.contains_key(&self.place.account) {
            let reason = "Fn::GetStackOutput is looked for only in the hub's sets and this account's listed plain stacks";
            self.unchecked.push(Unchecked { part: StackPart::OutputConsumers, reason: reason.into() });
        }
        if self.occasion == Occasion::Preview && finding.standing() <= Standing::WaitingForApproval {
            for action in self.harsher_actions(&finding, possible, instance) {
                let next = Finding { action: Some(action), ..diagnosed.clone() };
                let next = self.prepare(next, instance, tries_root)?;
                if next.standing() >= Standing::WaitingForApproval {
                    break;
                }
                finding.may_follow.push(next);
            }
        }
        Ok(finding)
    }

    /// Those that the set allows to be tried in turn if the finding's repair fails.
    fn harsher_actions(
        &self,
        finding: &Finding,
        mut actions: Vec<Action>,
        instance: Option<&Instance>,
    ) -> Vec<Action> {
        let allows = |repair: Repair| repair.allowance().is_none_or(|it| self.view.rules.allow.contains(&it));
        // An update can leave a rollback that cannot be continued, and the broken stack is then rebuilt.
        let updates_stack = |repair: Repair| {
            repair.uses_change_set() || [Repair::UpdateInstance, Repair::ClearOverride].contains(&repair)
        };
        let may_break_stack = finding.repair().is_some_and(updates_stack)
            && allows(Repair::ContinueRollback)
            && !self.view.id().is_plain_stack();
        if may_break_stack && actions.iter().all(|action| action.repair() != Repair::RebuildInstance) {
            actions.extend(instance.map(Action::rebuild));
        }
        let later =
            actions.into_iter().skip_while(|action| Some(action.repair()) != finding.repair()).skip(1);
        later.take_while(|action| allows(action.repair())).collect()
    }

    /// Specifies the finding's action, works out its impact, and puts it to the guards.
    fn prepare(
        &mut self,
        mut finding: Finding,
        instance: Option<&Instance>,
        tries_root: bool,
    ) -> Result<Finding, Stop> {
        self.apply_selectors(&mut finding);
        let covered_under = self.record.coverage.as_ref().map(|coverage| &coverage.ancestry[..]);
        let mode = self.view.rules.mode_of_instance(&self.account.ancestry, covered_under);
        self.view.hold_for_mode(&mut finding, self.view.effective_mode(mode));
        // A closing window never leaves a rebuild half done.
        if !(finding.key.kind == Kind::Missing && self.record.rebuild.is_some()) {
            let ancestries = [&self.account.ancestry[..], self.former_ancestry(finding.key.kind)];
            self.view.hold_for_calendar(&mut finding, &ancestries.map(|ous| (self.place.clone(), ous)));
        }
        self.hold_for_grace(&mut finding);
        // What cannot run whatever the pre-flight says, or not yet, is not worth a member's calls.
        // Only the stack shows whether an update counts towards the cap.
        let is_too_early = finding.is_held_by(HoldCode::Grace)
            && self.occasion != Occasion::Preview
            && finding.key.kind != Kind::OverrideDrift;
        let idle = is_too_early || finding.standing() >= Standing::WaitingForChange;
        let Some(mut action) = finding.action.take() else { return Ok(finding) };
        finding.under_root =
            self.view.root().filter(|_| tries_root && action.recorded_ou().is_some()).cloned();

        let read_member = self.occasion.reads_member() && !idle;
        finding.keeps_data = self.keeps_data(&action);
        finding.definition = action.repair().deploys_definition().then(|| self.view.definition.clone());
        if self.view.set.service_managed && instance.is_some_and(|instance| instance.ou.is_none()) {
            let reason = "StackSets records no OU for the instance, so it cannot be addressed alone";
            finding.hold(Hold::Blocked(reason.into()));
        }
        let prepared = self.specify(&mut action, &mut finding, read_member).and_then(|()| {
            let Some(instance) = instance else { return Ok(()) };
            self.preflight(&mut action, &mut finding, instance, idle)?;
            if read_member { self.hold_for_recovery(&action, &mut finding, instance) } else { Ok(()) }
        });
        match prepared {
            Ok(()) => {}
            Err(Stop::Unknown(read_error)) => finding.hold(Hold::Unread(read_error)),
            Err(need) => return Err(need),
        }

        finding.impact.stack = action.stack_effect();
        // The guards have judged the deletion, so nothing is edited for one that may not follow.
        if let Some(instance) = action.instance().filter(|_| !finding.impact.to_retain().is_empty()) {
            (action, finding.under_root) = (Action::RetainResources { instance: instance.clone() }, None);
        }
        finding.action = Some(action);
        self.known.guard_by_origins(&mut finding)?;
        self.hold_for_rejected_losses(&mut finding);
        Ok(finding)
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
            | Action::RetainResources { .. }
            | Action::DeleteStack { .. }
            | Action::DropTarget { .. }
            | Action::TagSet { .. } => {}
        }
        self.guard_question_marks(action, finding)
    }

    /// What `sync-stack` sends. A value that may not be what its owner typed is left to CloudFormation where
    /// that comes to the same: as the stack has it, or as the template's default.
    fn parameters_to_sync(&self, stack: Option<&StackId>) -> Result<Overrides, Stop> {
        let declared = self.view.outline()?.parameters();
        let stack = stack.map(|id| self.facts.stack(self.place, id)).transpose()?.flatten();
        let mut parameters = Overrides::new();
        for (key, value) in self.view.effective_values(self.present_overrides()?)? {
            let parameter = &declared[&key];
            let is_default = parameter.default.as_ref() == Some(&value);
            let is_doubtful = may_be_altered(&value) || is_default && parameter.default_shown_as.is_some();
            let in_stack = stack.and_then(|stack| stack.parameters.get(&key));
            if is_mask(&value)
                || parameter.no_echo
                || is_doubtful && in_stack.is_some_and(|it| parameter.is_same(it, &value))
            {
                parameters.insert(key, None);
            } else if !(is_doubtful && is_default) {
                parameters.insert(key, Some(value));
            }
        }
        Ok(parameters)
    }
}
