//! A deleted key or secret can be saved for some days, and no new one stands in for it.

use crate::{
    diagnose::Examination,
    events::ResourceCall,
    facts::Stop,
    finding::{Action, Finding, Hold, HoldCode},
    model::{AuditEvent, AuditedChange, Instance, Kind, Resource},
    template::{Effect, resource_types::name_in},
    text::list,
};

fn is_key(resource: &Resource) -> bool {
    matches!(resource.type_name.as_str(), "AWS::KMS::Key" | "AWS::KMS::ReplicaKey")
}

fn is_recoverable(resource: &Resource) -> bool {
    is_key(resource) || resource.type_name == "AWS::SecretsManager::Secret"
}

impl<'a> Examination<'a> {
    /// How to save a deleted resource, and by when. None for a type that cannot be saved.
    pub(super) fn advice_on(&self, resource: &Resource, event: Option<&AuditEvent>) -> Option<String> {
        if !is_recoverable(resource) {
            return None;
        }
        let (name, region) = (&resource.logical_id, &self.place.region);
        let deadline = match event.and_then(|it| it.recoverable_until) {
            Some(until) if until <= self.view.now => {
                return Some(format!("According to CloudTrail, {name} could not be saved after {until:.0}."));
            }
            Some(until) => format!("can be saved until {until:.0}"),
            None if is_key(resource) => {
                "can be saved for 7 to 30 days after its deletion was scheduled".into()
            }
            None => "can be saved for 7 to 30 days after its deletion, unless that was forced".into(),
        };
        if !is_key(resource) {
            // A secret's ARN has its name in it, which may be built from a parameter.
            return Some(format!(
                "{name} {deadline}. In the account, find its ARN with `aws secretsmanager list-secrets \
                 --include-planned-deletion --region {region}`, and run `aws secretsmanager restore-secret \
                 --secret-id ARN --region {region}`."
            ));
        }
        let reported = event.and_then(|event| match &event.change {
            AuditedChange::DeletedResource { name, .. } => Some(name_in(name)),
            _ => None,
        });
        let (id, hint) = match resource.physical_id.as_deref().or(reported) {
            Some(id) => (id, ""),
            None => ("ID", " The ID is its physical id among the stack's resources."),
        };
        let key = format!("--key-id {id} --region {region}");
        Some(format!(
            "{name} {deadline}, and no other key can decrypt its data. In the account, run \
             `aws kms cancel-key-deletion {key}`, then `aws kms enable-key {key}`.{hint}"
        ))
    }

    /// The latest event that reports the deletion of a resource that can be saved.
    pub(super) fn deletion_of(&self, resource: &Resource) -> Result<Option<&'a AuditEvent>, Stop> {
        if !is_recoverable(resource) {
            return Ok(None);
        }
        Ok(self.account_audit_events()?.iter().find(|event| match &event.change {
            AuditedChange::DeletedResource { name, .. } => {
                ResourceCall { call: event.call.clone(), name: name.clone(), is_edit: false }.names(resource)
            }
            _ => false,
        }))
    }

    /// Holds a repair that would make a new key or secret in place of a deleted one, whatever the finding is about.
    pub(in crate::diagnose) fn hold_for_recovery(
        &self,
        action: &Action,
        finding: &mut Finding,
        instance: &Instance,
    ) -> Result<(), Stop> {
        let (mut empty, mut waiting) = (Vec::new(), Vec::new());
        for resource in self.deleted_and_made_anew(action, finding, instance)? {
            let event = self.deletion_of(&resource)?;
            let advice = self.advice_on(&resource, event).filter(|it| !finding.summary.contains(it));
            finding.summary.extend(advice.map(|advice| format!(" {advice}")));
            match event.and_then(|it| it.recoverable_until).filter(|until| *until > self.view.now) {
                Some(until) => waiting.push((until, resource.to_string())),
                None => empty.push(resource.to_string()),
            }
        }
        if let Some((until, _)) = waiting.iter().min() {
            // Nobody is asked to approve a new one while the old one can be saved.
            finding.holds.retain(|hold| hold.code() != HoldCode::ComesBackEmpty);
            finding.hold(Hold::Blocked(format!(
                "it would put a new, empty one in place of {}. Cancel that deletion before {until:.0}",
                list(waiting.iter().map(|(_, name)| name))
            )));
        } else if !empty.is_empty() && !finding.is_held_by(HoldCode::ComesBackEmpty) {
            finding.hold(Hold::ComesBackEmpty(empty));
        }
        Ok(())
    }

    fn deleted_and_made_anew(
        &self,
        action: &Action,
        finding: &Finding,
        instance: &Instance,
    ) -> Result<Vec<Resource>, Stop> {
        let recoverable = |it: &&Resource| is_recoverable(it);
        let touched =
            Vec::from_iter(finding.impact.resources.iter().map(|it| &it.resource).filter(recoverable));
        match action {
            Action::RestoreResource { resources, .. } => {
                Ok(resources.iter().filter(recoverable).cloned().collect())
            }
            Action::RebuildInstance { .. } if !touched.is_empty() => {
                let Some(stack) = self.settled_stack(instance)? else { return Ok(Vec::new()) };
                let (check, mut deleted) = (self.check_resources(stack)?, Vec::new());
                if let Some((_, error)) = check.failures.iter().find(|(_, error)| error.is_transient()) {
                    return Err(error.into());
                }
                for resource in touched {
                    let id = std::slice::from_ref(&resource.logical_id);
                    let is_unchecked = check.unchecked.iter().any(|it| it.may_hide(id));
                    if check.deleted.iter().any(|it| it.resource.logical_id == resource.logical_id)
                        || is_unchecked && self.deletion_of(resource)?.is_some()
                    {
                        deleted.push(resource.clone());
                    }
                }
                Ok(deleted)
            }
            // With a stack, CloudFormation schedules its keys for deletion, and deletes its secrets at once.
            Action::RebuildInstance { .. } if finding.key.kind == Kind::StackDeleted => {
                let effects =
                    self.estimate_deletion(false)?.into_iter().filter(|it| it.effect == Effect::Delete);
                Ok(effects.map(|it| it.resource).filter(is_key).collect())
            }
            _ => Ok(Vec::new()),
        }
    }
}
