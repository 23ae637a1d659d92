//! Goes through a stack's resources one by one, and through those of its nested stacks.

use serde::{Deserialize, Serialize};

use crate::{
    diagnose::Examination,
    events::ResourceCall,
    facts::{Probe, Stop, attempted},
    finding::{FailureClass, StackPart, Unchecked},
    model::{
        AuditEvent, Drift, DriftStatus, ErrorKind, ReadError, Resource, Stack, StackId, StackState, is_mask,
    },
    template::{DeclaredPolicy, resource_types::is_custom},
};

/// A property that was edited outside CloudFormation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangedValue {
    pub logical_id: String,
    pub property: String,
    /// Both are None where they may hold a NoEcho value.
    pub expected: Option<String>,
    pub actual: Option<String>,
}

pub(super) struct Fault {
    /// With the logical id `Nested.Resource` if it is in a nested stack.
    pub resource: Resource,
    /// Kept apart, since it may be built from a parameter.
    pub physical_id: Option<String>,
    /// A drift-aware change set on the instance's stack can put it right.
    pub is_in_reach: bool,
    /// The edited ones.
    pub properties: Vec<String>,
}

#[derive(Default)]
pub(super) struct ResourceCheck<'a> {
    pub deleted: Vec<Fault>,
    pub modified: Vec<Fault>,
    /// Those of the modified whose policy names a deleted role or user.
    pub lost_grants: Vec<String>,
    /// Deleted policies whose role, queue or topic the stack does not create. That may be gone itself.
    pub on_outside_holders: Vec<String>,
    /// Nested stacks in no healthy status, each with the stacks from the instance's down to itself.
    pub broken: Vec<(Resource, Vec<&'a Stack>)>,
    /// They cannot be checked, and CloudTrail has reported their deletion.
    pub suspected: Vec<(Resource, AuditEvent)>,
    /// The same for an edit.
    pub suspected_edits: Vec<Resource>,
    /// The calls on the resources that are edited, or suspected to be.
    pub edit_events: Vec<AuditEvent>,
    /// When the last deletion was reported of a resource that is still there.
    pub deletion_under_way: Option<jiff::Timestamp>,
    pub unchecked: Vec<Unchecked>,
    /// What is unchecked because a read failed.
    pub failures: Vec<(StackPart, ReadError)>,
    pub values: Vec<ChangedValue>,
}

impl ResourceCheck<'_> {
    pub(super) fn skip(&mut self, part: StackPart, reason: &str) {
        self.unchecked.push(Unchecked { part, reason: reason.into() });
    }

    pub(super) fn fail(&mut self, part: StackPart, error: ReadError) {
        self.skip(part.clone(), &error.to_string());
        self.failures.push((part, error));
    }
}

/// One stack, and those that it is nested in.
pub(super) struct Nesting<'a> {
    /// The instance's stack first.
    pub stacks: Vec<&'a Stack>,
    prefix: String,
}

impl<'a> Nesting<'a> {
    pub(super) fn stack(&self) -> &'a Stack {
        self.stacks[self.stacks.len() - 1]
    }

    pub(super) fn name(&self, resource: &Resource) -> Resource {
        let logical_id = format!("{}{}", self.prefix, resource.logical_id);
        Resource { logical_id, type_name: resource.type_name.clone(), physical_id: None }
    }

    pub(super) fn fault(&self, resource: &Resource, is_drift: bool, properties: Vec<String>) -> Fault {
        Fault {
            resource: self.name(resource),
            physical_id: resource.physical_id.clone(),
            is_in_reach: is_drift && self.stacks.len() == 1,
            properties,
        }
    }
}

impl<'a> Examination<'a> {
    pub(super) fn check_resources(&self, stack: &'a Stack) -> Result<ResourceCheck<'a>, Stop> {
        let mut check = ResourceCheck::default();
        self.check_stack(
            &Nesting { stacks: vec![stack], prefix: String::new() },
            StackPart::AllResources,
            &mut check,
        )
        .map_err(Stop::Need)?;
        Ok(check)
    }

    /// `whole` stands for all of this stack's resources.
    fn check_stack(
        &self,
        at: &Nesting<'a>,
        whole: StackPart,
        check: &mut ResourceCheck<'a>,
    ) -> Result<(), Probe> {
        let stack = at.stack();
        if !stack.can_drift() {
            let reason = format!("CloudFormation runs no drift detection in status {}", stack.status);
            check.skip(whole, &reason);
            return Ok(());
        }
        let drift = match attempted(self.facts.drift(self.place, &stack.id))? {
            Ok(drift) => drift,
            Err(error) => {
                check.fail(whole, error);
                return Ok(());
            }
        };
        let failures = check.failures.len();
        let resources = attempted(self.facts.resources(self.place, &stack.id))?.unwrap_or_else(|error| {
            check.fail(whole.clone(), error);
            &[]
        });
        let unlisted = drift.results.iter().map(|(resource, _)| resource);
        let unlisted =
            unlisted.filter(|it| !resources.iter().any(|listed| listed.logical_id == it.logical_id));
        for resource in resources.iter().chain(unlisted) {
            self.check_resource(at, resource, drift, resources, check)?;
            let is_compared = drift.of(resource).is_some() || DeclaredPolicy::is_policy(&resource.type_name);
            self.note_editors(at, resource, is_compared, check)?;
        }
        let is_explained = check.failures.len() > failures
            || drift
                .failure
                .as_ref()
                .is_none_or(|reason| resources.iter().any(|it| failure_of(it, reason).is_some()));
        if let Some(reason) = drift.failure.as_ref().filter(|_| !is_explained) {
            check.fail(whole, self.detection_error(reason, at));
        }
        Ok(())
    }

    fn check_resource(
        &self,
        at: &Nesting<'a>,
        resource: &Resource,
        drift: &Drift,
        all: &[Resource],
        check: &mut ResourceCheck<'a>,
    ) -> Result<(), Probe> {
        let (status, name) = (drift.of(resource), at.name(resource));
        let failure = match status {
            Some(DriftStatus::Unknown(reason)) => Some(reason.clone()),
            _ => drift.failure.as_ref().and_then(|reason| failure_of(resource, reason)),
        };
        if matches!(status, Some(DriftStatus::InSync | DriftStatus::Modified(_))) {
            self.note_slow_deletion(at, resource, check)?;
        }
        match (status, resource.nested_stack()) {
            (Some(DriftStatus::Deleted), _) => check.deleted.push(at.fault(resource, true, Vec::new())),
            (Some(DriftStatus::Modified(modification)), nested) => {
                self.note_edit(at, resource, modification, check)?;
                nested.map_or(Ok(()), |id| self.check_nested(at, resource, &id, check))?;
            }
            (_, Some(id)) => self.check_nested(at, resource, &id, check)?,
            (Some(DriftStatus::InSync), _) if failure.is_none() => {
                if !resource.type_name.starts_with("AWS::") {
                    let reason = "a private type's own handler answers for it, and may not look";
                    check.skip(StackPart::SomeOf(name), reason);
                    self.note_suspicion(at, resource, check)?;
                }
            }
            _ if DeclaredPolicy::is_policy(&resource.type_name) => {
                self.check_policy(at, resource, all, check)?
            }
            _ => {
                match failure {
                    Some(reason) => check.fail(StackPart::Resource(name), self.detection_error(&reason, at)),
                    None if is_custom(&resource.type_name) => {
                        check.skip(StackPart::Resource(name), "a custom resource has no drift detection")
                    }
                    None => check.skip(
                        StackPart::Resource(name),
                        "drift detection gave no result for it, as for any type that it does not support",
                    ),
                }
                self.note_suspicion(at, resource, check)?;
            }
        }
        Ok(())
    }

    fn check_nested(
        &self,
        at: &Nesting<'a>,
        resource: &Resource,
        id: &StackId,
        check: &mut ResourceCheck<'a>,
    ) -> Result<(), Probe> {
        let name = at.name(resource);
        match attempted(self.settled(id))? {
            // Only a reply that is wrong can nest a stack in itself.
            Ok(Some(_)) if at.stacks.iter().any(|outer| outer.id == *id) => {}
            Ok(Some(stack)) => {
                let stacks = at.stacks.iter().copied().chain([stack]).collect();
                let nested = Nesting { stacks, prefix: format!("{}.", name.logical_id) };
                if stack.state() != StackState::Healthy {
                    check.broken.push((name.clone(), nested.stacks.clone()));
                }
                self.check_stack(&nested, StackPart::Resource(name), check)?;
            }
            Ok(None) => check.deleted.push(at.fault(resource, false, Vec::new())),
            Err(error) => check.fail(StackPart::Resource(name), error),
        }
        Ok(())
    }

    pub(super) fn changed_value(
        &self,
        at: &Nesting<'a>,
        resource: &Resource,
        path: &str,
        values: (String, String),
    ) -> Result<ChangedValue, Probe> {
        let has_no_echo = at.stacks.iter().any(|stack| stack.parameters.values().any(|value| is_mask(value)));
        // A parent can hand a NoEcho value to a parameter that is not.
        let is_secret = has_no_echo
            && (at.stacks.len() > 1
                || attempted(self.facts.template(self.place, &at.stack().id))?
                    .map_or(true, |template| template.may_show_no_echo(&resource.logical_id)));
        let (expected, actual) = Some(values).filter(|_| !is_secret).unzip();
        let property = path.trim_start_matches('/');
        let property = if is_secret { property.split('/').next().unwrap_or_default() } else { property };
        Ok(ChangedValue {
            logical_id: at.name(resource).logical_id,
            property: property.into(),
            expected,
            actual,
        })
    }

    fn note_suspicion(
        &self,
        at: &Nesting<'a>,
        resource: &Resource,
        check: &mut ResourceCheck<'a>,
    ) -> Result<(), Probe> {
        self.suspect_if(at, resource, check, |deletion| deletion.names(resource))
    }

    pub(super) fn suspect_if(
        &self,
        at: &Nesting<'a>,
        resource: &Resource,
        check: &mut ResourceCheck<'a>,
        is_of_it: impl Fn(&ResourceCall) -> bool,
    ) -> Result<(), Probe> {
        let deleted_it = |event: &&AuditEvent| {
            let call = ResourceCall::of(event, &at.stacks[0].id);
            event.at >= at.stack().changed && call.is_some_and(|call| !call.is_edit && is_of_it(&call))
        };
        let event = attempted(self.account_audit_events())?.unwrap_or_default().iter().find(deleted_it);
        check.suspected.extend(event.map(|event| (at.name(resource), event.clone())));
        Ok(())
    }

    fn detection_error(&self, reason: &str, at: &Nesting<'a>) -> ReadError {
        let kind = match FailureClass::of(reason) {
            FailureClass::NotPermitted => ErrorKind::Denied,
            class if class.passes_by_itself() => ErrorKind::Throttled,
            _ => ErrorKind::Refused,
        };
        ReadError { call: ReadError::RESOURCE_DRIFT.into(), kind, detail: self.quote(reason, &at.stacks) }
    }
}

/// What a failed detection's reason says of one resource. AWS promises no shape, so that of its usual JSON
/// is not relied on.
fn failure_of(resource: &Resource, reason: &str) -> Option<String> {
    let json: serde_json::Value = serde_json::from_str(reason).unwrap_or_default();
    let id = resource.logical_id.as_str();
    let listed = json["Failures"].as_array().into_iter().flatten().find(|failure| failure["Resource"] == id);
    let summary = json["Summary"].as_str().unwrap_or(reason);
    let is_named = || summary.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| word == id);
    listed
        .and_then(|failure| failure["FailureReason"].as_str())
        .or(is_named().then_some(reason))
        .map(str::to_owned)
}
