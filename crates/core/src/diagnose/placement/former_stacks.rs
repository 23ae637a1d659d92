//! What became of a stack whose instance auto-deployment has removed.

use crate::{
    diagnose::Examination,
    facts::{Occasion, Stop, attempted},
    finding::{
        Action, AutoDeployedStack, DAY, Finding, FormerStack, Hold, Impact, InstanceRecord, StackEffect,
    },
    model::{
        AccountState, AuditEvent, AuditedChange, Digest, Instance, Kind, OnRemoval, Read, Subject, has_left,
    },
    template::{Effect, ResourceEffect},
};

impl Examination<'_> {
    /// Notes that the instance no longer has the stack that it was last seen with.
    pub(super) fn note_former_stack(&mut self, instance: Option<&Instance>) -> Result<(), Stop> {
        // An account can leave and return between two reads.
        let may_have_returned = self.record.auto_deployed.is_some()
            && instance.is_none()
            && self.view.set.retains_stacks
            && self.account_audit_events()?.iter().any(|it| it.change == AuditedChange::ChangedMembership);
        let (present, is_active) =
            (instance.and_then(|it| it.stack.as_ref()), self.account.state == AccountState::Active);
        let (record, view, ancestry) =
            (&mut self.known.record, self.known.view, &self.known.account.ancestry);
        record.former_stacks.retain(|it| Some(&it.stack.id) != present);
        // A listing may pass over an instance while an operation runs.
        let is_certain = present.is_some() || !view.busy || !is_active;
        let Some(stack) = record.auto_deployed.take_if(|it| is_certain && Some(&it.id) != present) else {
            return Ok(());
        };
        let by_us =
            [record.removal.as_ref().map(|it| &it.stack), record.rebuild.as_ref().map(|it| &it.stack)];
        let shared = stack.ancestry.iter().zip(ancestry).take_while(|(a, b)| a == b).count();
        let is_still_targeted =
            view.set.targeted_regions(&ancestry[..shared]).any(|it| *it == self.known.place.region);
        let left_targets = !is_active || stack.ancestry != *ancestry && !is_still_targeted;
        if (left_targets || instance.is_some() || may_have_returned)
            && !by_us.contains(&Some(&Some(stack.id.clone())))
        {
            record.former_stacks.push(FormerStack {
                stack,
                since: view.now,
                left_targets,
                is_in_ledger: false,
            });
        }
        Ok(())
    }

    /// Once the account has moved, AWS may be about to remove the instance, so what was last seen stays.
    pub(super) fn note_auto_deployed_stack(&mut self, instance: &Instance) {
        let Some(id) = &instance.stack else { return };
        if self.account.state == AccountState::Active && !has_left(instance.ou.as_ref(), self.account) {
            self.known.record.auto_deployed = self.view.set.auto_deployment.then(|| AutoDeployedStack {
                id: id.clone(),
                ancestry: self.account.ancestry.clone(),
                is_covered: self.coverage_of(instance).is_some(),
            });
        }
    }

    /// The newest that still exists is the finding.
    pub(in crate::diagnose) fn examine_former_stacks(&mut self) -> Result<(), Stop> {
        let mut remaining = Vec::new();
        for mut former in self.record.former_stacks.clone() {
            let (exists, is_run) = (self.still_exists(&former)?, self.occasion == Occasion::Plan);
            if is_run && !former.is_in_ledger && (exists || former.left_targets) {
                let entry =
                    if exists { self.release_by_aws(&former)? } else { self.deletion_by_aws(&former)? };
                self.by_auto_deployment.push(entry);
                former.is_in_ledger = true;
            }
            if exists || !is_run && !former.is_in_ledger {
                remaining.push((former, exists));
            }
        }
        let newest = remaining.iter().rfind(|(_, exists)| *exists).map(|(former, _)| former.clone());
        self.known.record.former_stacks = remaining.into_iter().map(|(former, _)| former).collect();
        newest.map_or(Ok(()), |former| self.left_behind(&former))
    }

    /// Outside any set. Where the account cannot be read, the set's own setting says.
    fn still_exists(&self, former: &FormerStack) -> Result<bool, Stop> {
        let id = &former.stack.id;
        let Some(Ok(stack)) = self.read_if_open(|| self.facts.stack(self.place, id))? else {
            return Ok(former.is_in_ledger || self.view.set.retains_stacks);
        };
        let is_imported =
            || match attempted(self.facts.instances_in(&self.place.account)).map_err(Stop::Need)? {
                Ok(instances) => Ok(instances.iter().any(|it| it.stack.as_ref() == Some(id))),
                Err(_) => Ok::<_, Stop>(false),
            };
        Ok(stack.is_some() && !(self.occasion == Occasion::BeforeRequest && is_imported()?))
    }

    fn read_if_open<T>(&self, read: impl FnOnce() -> Result<T, Stop>) -> Result<Option<Read<T>>, Stop> {
        let is_open = self.account.state == AccountState::Active && self.occasion != Occasion::Estimate;
        is_open.then(|| attempted(read()).map_err(Stop::Need)).transpose()
    }

    fn former_instance(&self, former: &FormerStack) -> Instance {
        Instance {
            ou: former.stack.ancestry.last().cloned(),
            ..Instance::of_plain_stack(self.place, &former.stack.id)
        }
    }

    fn finding_of(&self, kind: Kind, summary: String, former: &FormerStack) -> Result<Finding, Stop> {
        let mut finding = self.finding(kind, summary, &former.stack.id);
        finding.cause =
            former.left_targets.then(|| self.membership_cause(&former.stack.ancestry)).transpose()?;
        Ok(finding)
    }

    fn release_by_aws(&self, former: &FormerStack) -> Result<Finding, Stop> {
        let impact = Impact { stack: Some(StackEffect::Release), resources: Vec::new() };
        let action = Some(Action::detach(&self.former_instance(former)));
        Ok(Finding { impact, action, ..self.finding_of(Kind::LeftBehind, String::new(), former)? })
    }

    /// The deleted stack says what it had. Where it cannot be read, the set's template stands in.
    fn deletion_by_aws(&self, former: &FormerStack) -> Result<Finding, Stop> {
        let mut resources = attempted(self.estimate_deletion(false)).map_err(Stop::Need)?.unwrap_or_default();
        let mut summary = "Auto-deployment removed the stack instance, and deleted its stack.".to_owned();
        match self.read_if_open(|| self.facts.resources_of_deleted(self.place, &former.stack.id))? {
            Some(Ok(states)) => {
                let as_seen = states.iter().map(|state| {
                    let effect = if state.was_skipped() { Effect::Keep } else { Effect::Delete };
                    let declared = resources.iter().find(|it| it.resource.is_declared_like(&state.resource));
                    let plain = ResourceEffect::new(state.resource.clone(), effect);
                    declared.map_or(plain.clone(), |it| ResourceEffect {
                        holds_state: it.holds_state,
                        kept: it.kept.clone(),
                        ..plain
                    })
                });
                resources = as_seen.collect();
            }
            Some(Err(_)) | None => {
                summary.push_str(" The stack could not be read, so this goes by the set's template.")
            }
        }
        let impact = Impact { stack: Some(StackEffect::Delete), resources };
        let action = Some(Action::delete(&self.former_instance(former)));
        Ok(Finding { impact, action, ..self.finding_of(Kind::Orphaned, summary, former)? })
    }

    fn left_behind(&mut self, former: &FormerStack) -> Result<(), Stop> {
        let (id, is_active) = (&former.stack.id, self.account.state == AccountState::Active);
        let is_removed = is_active && self.view.on_removal() == OnRemoval::KeepData;
        let has_failed =
            matches!(self.facts.stacks.get(id), Some(Ok(Some(stack))) if stack.status == "DELETE_FAILED");
        let state = match () {
            () if !is_active => {
                " The account is out of reach, so its roles remain, and trust whom they trusted."
            }
            () if has_failed => {
                " Its deletion has failed, and it is DELETE_FAILED. Its events give the cause."
            }
            () if is_removed => "",
            () => {
                " No set manages it or its roles any more. `on_removal: keep-data` removes such stacks and keeps their data."
            }
        };
        let summary =
            format!("The stack instance is gone, and its stack {} is still there.{state}", id.stack_name());
        let mut finding = self.finding_of(Kind::LeftBehind, summary, former)?;
        if !is_removed {
            self.findings.push(finding);
            return Ok(());
        }
        if !former.stack.is_covered {
            finding.hold(Hold::Uncovered);
        }
        if self.wanted_at(&self.account.ancestry) == Some(true) {
            finding.hold(Hold::BackInScope {
                import_command: self.import_command(id, self.creation_ou().as_ref()),
            });
        } else if !former.left_targets || self.may_be_retained_by_other(former)? {
            finding.hold(Hold::RetainedByOther);
        }
        // An approval must not run against a failed look for the stack among the instances.
        if self.occasion == Occasion::BeforeRequest
            && let Some(Err(error)) = self.facts.instances_in.get(&self.place.account)
        {
            finding.hold(Hold::Unread(error.clone()));
        }
        let instance = self.former_instance(former);
        self.report(finding, &instance, &[Action::DeleteStack { instance: (&instance).into() }])
    }

    /// CloudTrail does not say which instances someone removed, but only in which regions.
    fn may_be_retained_by_other(&self, former: &FormerStack) -> Result<bool, Stop> {
        let may_be_it = |event: &AuditEvent| {
            matches!(&event.change, AuditedChange::RemovedInstances(regions) if regions.contains(&self.place.region))
                && (former.since - DAY..=former.since).contains(&event.at)
        };
        Ok(self.facts.audit_events(Subject::Set(self.view.id().name().into()))?.iter().any(may_be_it))
    }
}

impl InstanceRecord {
    /// `told` is an open finding that people have had a message about.
    pub fn forget_stack_once_told(&mut self, told: &Finding) {
        if told.key.kind == Kind::LeftBehind && told.action.is_none() {
            self.former_stacks.retain(|it| Digest::of(&it.stack.id) != told.evidence);
        }
    }
}
