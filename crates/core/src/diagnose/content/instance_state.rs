//! What StackSets itself says about an instance.

use crate::{
    diagnose::Examination,
    facts::{Occasion, Stop, attempted},
    finding::{Action, FailureClass, Hold, stack_with_the_name},
    model::{AccountRegion, Depth, ErrorKind, Instance, InstanceState, Kind, ReadError, Stack, StackId},
    text::list,
};

impl Examination<'_> {
    pub(in crate::diagnose) fn examine_state(&mut self, instance: &Instance) -> Result<(), Stop> {
        let ours = instance.last_operation.as_ref().is_some_and(|operation| operation.is_ours());
        match instance.state {
            InstanceState::Current | InstanceState::Inoperable => Ok(()),
            InstanceState::Failed => self.failed(instance),
            InstanceState::Unrecognised => Err(Stop::Unknown(ReadError {
                call: "cloudformation:ListStackInstances".into(),
                kind: ErrorKind::Refused,
                detail: format!(
                    "this version of stackmend does not know the status {}",
                    instance.reason.as_deref().unwrap_or_default()
                ),
            })),
            _ if self.view.busy => Ok(()),
            // We meant to reach it, so trying again pushes nobody else's rollout.
            InstanceState::Cancelled if ours => {
                let summary = "stackmend's last operation ended before it reached the instance.".into();
                let finding = self.finding(Kind::Failed, summary, &self.view.definition);
                self.report(finding, instance, &[Action::update(instance)])
            }
            state => {
                let summary = match state {
                    InstanceState::Cancelled => "A rollout was cancelled before it reached the instance.",
                    InstanceState::Skipped => {
                        "A rollout skipped the instance while the account was suspended."
                    }
                    _ => "A rollout has not reached the instance, and nothing is running.",
                };
                let finding = self.finding(Kind::Outdated, summary.into(), &self.view.definition);
                self.report(Self::held(finding, Some(Hold::Rollout)), instance, &[Action::update(instance)])
            }
        }
    }

    /// The reason that StackSets gives, as a sentence without parameter values.
    pub(in crate::diagnose) fn status_reason(&self, instance: &Instance) -> Result<String, Stop> {
        let Some(reason) = &instance.reason else { return Ok("AWS gives no reason.".into()) };
        // The reason may quote an override that looks like one of AWS's own words.
        self.present_overrides()?;
        // After a failed update, only the stack still knows the set's earlier values.
        let may_read_stack = self.occasion.reads_member() || self.depth > Depth::Instances;
        let stack = match instance
            .stack
            .as_ref()
            .filter(|_| may_read_stack)
            .map(|id| self.facts.stack(self.place, id))
        {
            Some(Err(need @ Stop::Need(_))) => return Err(need),
            read => read.and_then(Result::ok).flatten(),
        };
        let earlier = stack.into_iter().flat_map(|stack| stack.parameters.values()).map(String::as_str);
        let quoted = self.view.quote(reason, self.override_values().chain(earlier));
        Ok(format!("{}.", quoted.trim_end_matches('.')))
    }

    fn failed(&mut self, instance: &Instance) -> Result<(), Stop> {
        let class = self.view.class_of(instance.reason.as_deref().unwrap_or_default());
        let remedy = match class {
            FailureClass::Transient
            | FailureClass::Permanent
            | FailureClass::NotPermitted
            | FailureClass::OutsideTheStack
            | FailureClass::LeftRecordedOu
            | FailureClass::OutOfReach
            | FailureClass::Incomplete
            | FailureClass::RolledBack => String::new(),
            FailureClass::NameTaken => {
                " Another stack had the name, as one that auto-deployment left behind does.".into()
            }
            FailureClass::NotSubscribed => " A new account can take up to a day to be activated.".into(),
            FailureClass::RegionDisabled => {
                " Enable the region in the account, or exclude the account.".into()
            }
            FailureClass::AccountUnreachable => {
                " Check the account's execution role and account gate.".into()
            }
            FailureClass::Internal => self.suspects(&[])?,
        };
        let summary = format!("The last operation failed: {}{remedy}", self.status_reason(instance)?);
        // These are the same evidence as any other permanent cause, as they are in stored plans.
        let evidence = match class {
            FailureClass::NotPermitted | FailureClass::OutsideTheStack | FailureClass::NameTaken => {
                FailureClass::Permanent
            }
            other => other,
        };
        let mut finding = self.finding(Kind::Failed, summary, &(&self.view.definition, evidence));
        let reason = instance.reason.as_deref().unwrap_or_default();
        let is_name_free =
            stack_with_the_name(reason).map_or(Ok(false), |id| self.is_seen_to_be_gone(&id))?;
        if reason.contains("already exists")
            && self.record.coverage.as_ref().is_none_or(|it| it.never_current)
        {
            let values = &self.view.effective_values(self.present_overrides()?)?;
            let names = self.view.template()?.fixed_names(values, &self.place.account, &self.place.region);
            self.guard_names(&names, &mut finding)?;
        }
        let is_explained = is_name_free || !finding.holds.is_empty();
        let hold = (!class.passes_by_itself() && !is_explained).then_some(Hold::CauseRemains);
        let rebuilds = class == FailureClass::Internal && instance.stack.is_some();
        let action = if rebuilds { Action::rebuild(instance) } else { Action::update(instance) };
        self.report(Self::held(finding, hold), instance, &[action])
    }

    fn is_seen_to_be_gone(&self, stack: &StackId) -> Result<bool, Stop> {
        let is_here =
            stack.account().as_ref() == Some(&self.place.account) && self.occasion != Occasion::Estimate;
        let Some(region) = stack.region().filter(|_| is_here) else { return Ok(false) };
        let place = AccountRegion { account: self.place.account.clone(), region };
        Ok(matches!(attempted(self.facts.stack(&place, stack)).map_err(Stop::Need)?, Ok(None)))
    }

    pub(in crate::diagnose) fn suspects(&self, stacks: &[&Stack]) -> Result<String, Stop> {
        let suspects: Vec<_> = (self.account_audit_events()?.iter())
            .filter_map(|audit_event| {
                Some(format!(
                    "{} on {}",
                    audit_event.describe(),
                    self.redact(audit_event.suspect_name()?, stacks)
                ))
            })
            .collect();
        let lead = " Something behind a custom resource or private type may be gone, which drift detection cannot see.";
        Ok(match suspects.is_empty() {
            true => format!("{lead} No outside deletion is on record in this account."),
            false => format!("{lead} Suspects: {}.", list(suspects)),
        })
    }
}
