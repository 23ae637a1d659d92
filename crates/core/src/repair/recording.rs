//! What each stage of a request means for the records.

use jiff::Timestamp;

use crate::{
    finding::{Action, Finding, InstanceRecord, Outcome, Rebuild, Removal, SetRecord},
    model::{Instance, InstanceState, Operation, Repair, StackSet, Values},
};

impl InstanceRecord {
    /// Before the request is sent. `overrides` are those that the instance has.
    pub fn note_intent(&mut self, planned: &Finding, overrides: Option<&Values>, now: Timestamp) {
        let Some(action) = &planned.action else { return };
        self.note_edit(action);
        self.sent.extend(action.owned().cloned().unwrap_or_default());
        if let Action::RebuildInstance { instance, overrides, .. } = action {
            self.rebuild = Some(Rebuild {
                stack: instance.stack.clone(),
                ou: instance.ou.clone(),
                overrides: overrides.clone(),
                approver: planned.approver.clone(),
                approval_reason: planned.approval_reason.clone(),
            });
        } else if action.repair().removes_instance() {
            let mut overrides = overrides.cloned().unwrap_or_default();
            overrides.retain(|key, value| !self.owns(key, value));
            self.removal = Some(Removal { at: now, stack: action.stack().cloned(), overrides });
        }
    }

    fn note_edit(&mut self, action: &Action) {
        if let Action::RetainResources { instance } = action {
            self.edited.clone_from(&instance.stack);
        }
    }

    /// AWS never acted on the request.
    pub fn withdraw_intent(&mut self, planned: &Finding) {
        let Some(action) = &planned.action else { return };
        self.sent.retain(|key, _| action.owned().is_none_or(|sent| !sent.contains_key(key)));
        self.rebuild.take_if(|_| action.repair() == Repair::RebuildInstance);
        self.removal.take_if(|_| action.repair().removes_instance());
    }

    /// The operation has ended, and `instance` is as it left it.
    pub fn note_operation(
        &mut self,
        planned: &Finding,
        operation: Option<&Operation>,
        instance: Option<&Instance>,
    ) {
        let Some(action) = &planned.action else { return };
        self.note_edit(action);
        // An operation can pass an instance over, and a NoEcho override would not show that.
        let reached = |instance: &Instance| {
            let by_another =
                instance.last_operation.as_ref().zip(operation).is_some_and(|(last, ours)| *last != ours.id);
            instance.state != InstanceState::Cancelled && !by_another
        };
        match instance {
            Some(instance) if reached(instance) => {
                self.owned.extend(action.owned().cloned().unwrap_or_default());
                self.removal.take_if(|_| action.creation().is_some());
            }
            None if action.repair().removes_instance() => {
                (self.owned, self.sent, self.coverage) = Default::default();
                if action.repair() == Repair::DetachInstance {
                    self.detached = action.stack().cloned();
                }
            }
            Some(_) | None => {}
        }
    }

    pub fn note_outcome(&mut self, planned: &Finding, outcome: &Outcome) {
        // After a failed delete the saved overrides are still needed, once a person has cleared the way.
        let removes = planned.repair().is_some_and(Repair::removes_instance);
        if removes
            && (outcome.was_passed_over()
                || matches!(outcome, Outcome::Ineffective | Outcome::Cancelled | Outcome::Dropped))
        {
            self.withdraw_intent(planned);
        }
    }
}

impl SetRecord {
    /// Deleting the last instance of an OU or region may drop the target. That is our doing, not someone's decision.
    pub fn forget_targets_dropped_by(&mut self, batch: &[Finding], set: &StackSet) {
        for finding in batch.iter().filter(|finding| finding.repair().is_some_and(Repair::removes_instance)) {
            let ou = finding.action.as_ref().and_then(Action::recorded_ou);
            self.targets.retain(|known, _| Some(known) != ou || set.targets.contains_key(known));
            let region = finding.key.place.as_ref().map(|place| &place.region);
            self.regions.retain(|it| Some(it) != region || set.regions.contains(it));
            for (ou, known) in &mut self.targets {
                // A target that shows no region keeps those on record, by which alone it can be dropped.
                let shown = set.targets.get(ou).filter(|shown| !shown.is_empty());
                known.retain(|it| Some(it) != region || shown.is_none_or(|shown| shown.contains(it)));
            }
        }
    }
}
