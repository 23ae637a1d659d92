//! Compares a stack's resources with the live ones, as drift detection does.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Estate, Resource, Stack, changed_properties};
use crate::Switches;
use crate::api::time;
use crate::resource_types::{ResourceType, leaf};

/// What goes wrong whenever one resource is checked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DriftFault {
    /// The check fails with this reason, and so does the detection as a whole.
    Fails(String),
    /// The resource is passed over without a word, and keeps any earlier result.
    Skipped,
    /// A tag is reported as removed although nobody touched it.
    FalseTags,
    /// This top-level property is reported as removed, since the service does not return it.
    WriteOnly(String),
    /// The service stores this top-level property in lower case.
    LowerCase(String),
    /// A drift-aware change set does not see that auto scaling sets the capacity, and sets it back.
    ScalingNotRecognized,
    /// This top-level property is reported as the template has it, whatever it is, as key policies have been.
    NotCompared(String),
}

#[derive(Debug)]
pub(crate) struct Detection {
    pub stack_id: String,
    pub started: Timestamp,
    /// Once it has finished.
    pub verdict: Option<DriftVerdict>,
}

#[derive(Debug)]
pub(crate) struct DriftVerdict {
    pub status: &'static str,
    pub drifted: usize,
    /// The `DetectionStatusReason` of a detection that failed.
    pub failure: Option<String>,
}

impl Stack {
    /// The properties that are expected of a resource and those that are read. Drift detection and drift-aware
    /// change sets see the same.
    pub(super) fn expected_and_read(&self, resource: &Resource, live: &Value) -> (Value, Value) {
        let (mut expected, mut read) = (resource.properties.clone(), live.clone());
        match self.drift_faults.get(&resource.logical_id) {
            Some(DriftFault::FalseTags) => {
                let (key, value) = self.tags.first_key_value().map_or(("owner", "platform"), |(k, v)| (k, v));
                if expected["Tags"].is_null() {
                    expected["Tags"] = json!([{"Key": key, "Value": value}]);
                }
                read["Tags"] = json!([]);
            }
            Some(DriftFault::WriteOnly(property)) => read[property] = Value::Null,
            Some(DriftFault::LowerCase(property)) => {
                read[property] = live[property].as_str().map(str::to_lowercase).into();
            }
            Some(DriftFault::NotCompared(property)) => read[property] = expected[property].clone(),
            Some(DriftFault::Fails(_) | DriftFault::Skipped | DriftFault::ScalingNotRecognized) | None => {}
        }
        (expected, read)
    }

    /// Whether a drift-aware change set leaves the property alone, as one that AWS manages.
    pub(super) fn leaves_to_auto_scaling(&self, resource: &Resource, property: &str) -> bool {
        let scales_it = |other: &Resource| {
            let target =
                ["ResourceId", "AutoScalingGroupName"].iter().find_map(|it| other.properties[it].as_str());
            target.is_some_and(|target| leaf(target) == leaf(&resource.physical_id))
        };
        ["DesiredCount", "DesiredCapacity", "ProvisionedThroughput"].contains(&property)
            && self.resources.values().any(scales_it)
            && self.drift_faults.get(&resource.logical_id) != Some(&DriftFault::ScalingNotRecognized)
    }

    pub(crate) fn check_detectable(&self) -> Result<(), String> {
        match self.status {
            "CREATE_COMPLETE" | "UPDATE_COMPLETE" | "UPDATE_ROLLBACK_COMPLETE" | "UPDATE_ROLLBACK_FAILED" => {
                Ok(())
            }
            status => {
                Err(format!("Drift detection is not available for stack [{}] in status {status}", self.name))
            }
        }
    }
}

impl Estate {
    /// Checks the resources in `only`, or all if it is empty, and stores the results.
    pub fn detect_drift(
        &mut self,
        stack_id: &str,
        only: &[String],
        switches: &Switches,
        now: Timestamp,
    ) -> DriftVerdict {
        let stack = &self.stacks[stack_id];
        let (mut results, mut failures) = (Vec::new(), Vec::new());
        for (id, resource) in stack.resources.iter().filter(|(id, _)| only.is_empty() || only.contains(id)) {
            let Some(result) = self.resource_drift(stack, resource, switches, now) else { continue };
            match stack.drift_faults.get(id) {
                Some(DriftFault::Skipped) => {}
                Some(DriftFault::Fails(reason)) => {
                    failures.push((id.as_str(), reason));
                    results.extend(switches.failed_drift_check_is_unknown.then(|| (id.clone(), result)));
                }
                _ => results.push((id.clone(), result)),
            }
        }
        let failure = (!failures.is_empty()).then(|| failure_reason(&failures));
        let stack = self.stack_mut(stack_id);
        stack.drifts.retain(|logical_id, _| stack.resources.contains_key(logical_id));
        stack.drifts.extend(results);
        let is_drifted = |drift: &&Value| {
            matches!(drift["StackResourceDriftStatus"].as_str(), Some("MODIFIED" | "DELETED"))
        };
        let (status, drifted) = match stack.drifts.values().filter(is_drifted).count() {
            _ if switches.stack_drift_always_in_sync => ("IN_SYNC", 0),
            0 if failure.is_some() => ("UNKNOWN", 0),
            0 => ("IN_SYNC", 0),
            count => ("DRIFTED", count),
        };
        (stack.drift_status, stack.drift_checked) = (status, Some(now));
        DriftVerdict { status, drifted, failure }
    }

    /// None for a type that is not checked. Only the properties that the template sets are compared.
    pub fn resource_drift(
        &self,
        stack: &Stack,
        resource: &Resource,
        switches: &Switches,
        now: Timestamp,
    ) -> Option<Value> {
        let kind = ResourceType::of(&resource.resource_type);
        let echoes = kind.is_private() || (kind.is_nested_stack() && switches.nested_stack_listed_in_sync);
        let actual = match self.live_of(&stack.region, resource) {
            _ if echoes => Some(&resource.properties),
            _ if !kind.detects_drift() => return None,
            live => live.map(|live| &live.properties),
        };
        let mut result = json!({
            "StackId": stack.id, "LogicalResourceId": resource.logical_id, "PhysicalResourceId": resource.physical_id,
            "ResourceType": resource.resource_type, "Timestamp": time(now),
        });
        let fault = stack.drift_faults.get(&resource.logical_id);
        if let Some(DriftFault::Fails(reason)) = fault {
            (result["StackResourceDriftStatus"], result["DriftStatusReason"]) =
                (json!("UNKNOWN"), json!(reason));
            return Some(result);
        }
        let mut differences = Vec::new();
        let (expected, actual) = actual.map(|live| stack.expected_and_read(resource, live)).unzip();
        let expected = expected.unwrap_or_else(|| resource.properties.clone());
        let changes = actual.as_ref().map(|actual| changed_properties(&expected, actual)).unwrap_or_default();
        for change in changes.iter().filter(|change| !change.before.is_null()) {
            compare(format!("/{}", change.name), &change.before, &change.after, &mut differences);
        }
        result["StackResourceDriftStatus"] = json!(match actual {
            None => "DELETED",
            Some(_) if differences.is_empty() => "IN_SYNC",
            Some(_) => "MODIFIED",
        });
        result["ExpectedProperties"] = expected.to_string().into();
        result["ActualProperties"] = actual.as_ref().map(Value::to_string).into();
        result["PropertyDifferences"] = differences.into();
        Some(result)
    }
}

/// A difference is reported at its deepest path, such as `/PolicyDocument/Statement/0/Effect`.
fn compare(path: String, expected: &Value, actual: &Value, differences: &mut Vec<Value>) {
    match (expected, actual) {
        _ if expected == actual => {}
        (Value::Object(left), Value::Object(right)) => {
            for key in left.keys().chain(right.keys()).collect::<BTreeSet<_>>() {
                compare(format!("{path}/{key}"), &expected[key], &actual[key], differences);
            }
        }
        (Value::Array(left), Value::Array(right)) => {
            for index in 0..left.len().max(right.len()) {
                compare(format!("{path}/{index}"), &expected[index], &actual[index], differences);
            }
        }
        _ => {
            let kind = match (expected, actual) {
                (Value::Null, _) => "ADD",
                (_, Value::Null) => "REMOVE",
                _ => "NOT_EQUAL",
            };
            differences.push(json!({
                "PropertyPath": path, "DifferenceType": kind,
                "ExpectedValue": as_text(expected), "ActualValue": as_text(actual),
            }));
        }
    }
}

fn failure_reason(failures: &[(&str, &String)]) -> String {
    let names = failures.iter().map(|(id, _)| *id).collect::<Vec<_>>().join(",");
    let each = failures
        .iter()
        .map(|(id, reason)| format!(r#"{{"Resource":{},"FailureReason":{}}}"#, json!(id), json!(reason)));
    let each = each.collect::<Vec<_>>().join(",");
    format!(r#"{{"Summary":"Failed to detect drift on resources [{names}]","Failures":[{each}]}}"#)
}

pub(crate) fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}
