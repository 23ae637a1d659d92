//! Drift detection on one stack.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Invocation, time};
use crate::error::{ApiError, ApiResult, require};
use crate::resource_types::ResourceType;
use crate::stacks::{Detection, Estate, changed_properties};
use crate::wire::Page;
use crate::{Resource, Sim, Stack};

impl Sim {
    fn stack_to_check(&self, call: &Invocation) -> ApiResult<&Stack> {
        let stack = self.named_stack(call)?;
        let message =
            format!("Drift detection is not available for stack [{}] in status {}", stack.name, stack.status);
        require(stack.check_updatable().is_ok(), message)?;
        Ok(stack)
    }

    pub(super) fn detect_stack_drift(&mut self, call: &Invocation) -> ApiResult {
        let (account, stack_id) = (call.caller.account.clone(), self.stack_to_check(call)?.id.clone());
        let mut running =
            self.estate(&account).detections.values().filter(|detection| detection.drifted.is_none());
        require(
            !running.any(|detection| detection.stack_id == stack_id),
            "Drift detection is already in progress",
        )?;
        let (id, only) = (self.trace_ids.uuid(), call.input.texts("LogicalResourceIds"));
        let output = json!({"StackDriftDetectionId": id});
        let detection = Detection { stack_id: stack_id.clone(), started: self.now, drifted: None };
        self.estate_mut(&account).detections.insert(id.clone(), detection);
        self.after(self.settings.drift_duration, move |sim| {
            let now = sim.now;
            let estate = sim.estate_mut(&account);
            let stack = &estate.stacks[&stack_id];
            let results: Vec<(String, Value)> = (stack.resources.values())
                .filter(|resource| only.is_empty() || only.contains(&resource.logical_id))
                .filter_map(|resource| {
                    Some((resource.logical_id.clone(), check(estate, stack, resource, now)?))
                })
                .collect();
            let stack = estate.stack_mut(&stack_id);
            stack.drifts.retain(|logical_id, _| stack.resources.contains_key(logical_id));
            stack.drifts.extend(results);
            stack.drift_checked = Some(now);
            let drifted = Some(drifted_count(stack));
            estate.detections.entry(id).and_modify(|detection| detection.drifted = drifted);
        });
        Ok(output)
    }

    pub(super) fn detect_stack_resource_drift(&mut self, call: &Invocation) -> ApiResult {
        let (stack, logical_id) = (self.stack_to_check(call)?, call.input.required("LogicalResourceId")?);
        let resource = stack.resources.get(logical_id);
        let resource =
            resource.ok_or_else(|| ApiError::validation(format!("Resource {logical_id} does not exist")))?;
        let unsupported = || {
            ApiError::validation(format!("Drift detection is not supported for {}", resource.resource_type))
        };
        let drift = check(self.estate(&stack.account), stack, resource, self.now).ok_or_else(unsupported)?;
        let stack_id = stack.id.clone();
        self.estate_mut(&call.caller.account)
            .stack_mut(&stack_id)
            .drifts
            .insert(logical_id.into(), drift.clone());
        Ok(json!({"StackResourceDrift": drift}))
    }

    pub(super) fn describe_drift_detection_status(&self, call: &Invocation) -> ApiResult {
        let (estate, id) = (self.estate(&call.caller.account), call.input.required("StackDriftDetectionId")?);
        let detection =
            estate.detections.get(id).filter(|found| estate.stacks[&found.stack_id].region == call.region);
        let Detection { stack_id, started, drifted } =
            detection.ok_or_else(|| ApiError::validation(format!("Drift detection {id} does not exist")))?;
        Ok(json!({
            "StackId": stack_id, "StackDriftDetectionId": id, "Timestamp": time(*started),
            "DetectionStatus": if drifted.is_some() { "DETECTION_COMPLETE" } else { "DETECTION_IN_PROGRESS" },
            "StackDriftStatus": drifted.map(|count| if count > 0 { "DRIFTED" } else { "IN_SYNC" }),
            "DriftedStackResourceCount": drifted,
        }))
    }

    /// The results of the last detection, however old.
    pub(super) fn describe_stack_resource_drifts(&self, call: &Invocation) -> ApiResult {
        let wanted = call.input.texts("StackResourceDriftStatusFilters");
        let page = Page::of(call.input, 100, &self.settings)?;
        let (drifts, token) = page.of_list(self.named_stack(call)?.drifts.values(), |drift| {
            (wanted.is_empty() || wanted.iter().any(|status| drift["StackResourceDriftStatus"] == *status))
                .then_some(drift)
        });
        Ok(json!({"StackResourceDrifts": drifts, "NextToken": token}))
    }
}

pub(super) fn drifted_count(stack: &Stack) -> usize {
    stack.drifts.values().filter(|drift| drift["StackResourceDriftStatus"] != "IN_SYNC").count()
}

pub(super) fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// None for a type that is not checked. Only the properties that the template sets are compared.
fn check(estate: &Estate, stack: &Stack, resource: &Resource, now: Timestamp) -> Option<Value> {
    let kind = ResourceType::of(&resource.resource_type);
    let actual = match estate.live_of(&stack.region, resource) {
        _ if kind.is_private() => Some(&resource.properties),
        _ if !kind.detects_drift() => return None,
        live => live.map(|live| &live.properties),
    };
    let changes = actual.map(|actual| changed_properties(&resource.properties, actual)).unwrap_or_default();
    let differences: Vec<Value> = (changes.iter().filter(|change| !change.before.is_null()))
        .map(|change| {
            json!({
                "PropertyPath": format!("/{}", change.name),
                "DifferenceType": if change.after.is_null() { "REMOVE" } else { "NOT_EQUAL" },
                "ExpectedValue": as_text(&change.before), "ActualValue": as_text(&change.after),
            })
        })
        .collect();
    let status = match actual {
        None => "DELETED",
        Some(_) if differences.is_empty() => "IN_SYNC",
        Some(_) => "MODIFIED",
    };
    Some(json!({
        "StackId": stack.id, "LogicalResourceId": resource.logical_id, "PhysicalResourceId": resource.physical_id,
        "ResourceType": resource.resource_type, "StackResourceDriftStatus": status, "Timestamp": time(now),
        "ExpectedProperties": resource.properties.to_string(), "ActualProperties": actual.map(Value::to_string),
        "PropertyDifferences": differences,
    }))
}
