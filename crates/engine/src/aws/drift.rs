//! Drift detection on one member stack.

use aws_sdk_cloudformation::types::{self as api, StackDriftDetectionStatus as Detection};
use jiff::SignedDuration;
use stackmend_core::model::{
    AccountRegion, Drift, DriftStatus, Modification, PropertyDifference, Resource, StackId,
};

use super::{Aws, CallError, all_pages, members::resource, timestamp};

const LONGEST_DETECTION: SignedDuration = SignedDuration::from_secs(150);
/// AWS may round the time of a result, or that of its detection.
const ROUNDING: SignedDuration = SignedDuration::from_secs(1);
const NO_REASON: &str = "AWS gives no reason";

/// None for a resource that was not checked.
pub(super) fn result_from(found: api::StackResourceDrift) -> Option<(Resource, DriftStatus)> {
    let resource = resource(found.logical_resource_id(), found.resource_type(), found.physical_resource_id());
    let difference = |it: &api::PropertyDifference| PropertyDifference {
        path: it.property_path().unwrap_or_default().into(),
        expected: it.expected_value().unwrap_or_default().into(),
        actual: it.actual_value().unwrap_or_default().into(),
        is_addition: it.difference_type() == Some(&api::DifferenceType::Add),
    };
    let status = match found.stack_resource_drift_status()?.as_str() {
        "IN_SYNC" => DriftStatus::InSync,
        "DELETED" => DriftStatus::Deleted,
        "MODIFIED" => DriftStatus::Modified(Modification {
            differences: found.property_differences().iter().map(difference).collect(),
            expected: found.expected_properties,
            actual: found.actual_properties,
        }),
        "NOT_CHECKED" | "UNSUPPORTED" => return None,
        other => DriftStatus::Unknown(
            found.drift_status_reason().map_or_else(|| format!("its drift status is {other}"), str::to_owned),
        ),
    };
    Some((resource, status))
}

impl Aws {
    /// Runs a detection and waits for it. The stack's own verdict is not read: it can say IN_SYNC of
    /// resources that are not.
    pub async fn drift(&self, place: &AccountRegion, id: &StackId) -> Result<Drift, CallError> {
        const STATUS: &str = "cloudformation:DescribeStackDriftDetectionStatus";
        let client = self.reader(place).await?;
        let request = client.detect_stack_drift().stack_name(id.as_str());
        let detection = match self
            .call("cloudformation:DetectStackDrift", Some(place), || request.clone().send())
            .await
        {
            Err(error) if error.says("in progress") || error.says("_IN_PROGRESS") => {
                return Err(CallError::transient(error.action, error.message));
            }
            reply => reply?.stack_drift_detection_id,
        };
        let request = client.describe_stack_drift_detection_status().set_stack_drift_detection_id(detection);
        // A sweep's polls share their quota with those of the account's other stacks, and nobody waits for them.
        let (first_pause, longest_pause) = if self.budget.gives_way { (5_000, 30) } else { (500, 8) };
        let (started, mut pause) = (self.host.now(), SignedDuration::from_millis(first_pause));
        let status = loop {
            self.host.sleep_until(self.host.now() + pause).await;
            let status = self.call(STATUS, Some(place), || request.clone().send()).await?;
            if status.detection_status() != Some(&Detection::DetectionInProgress) {
                break status;
            }
            if self.host.now().duration_since(started) > LONGEST_DETECTION {
                return Err(CallError::transient(STATUS, "drift detection is taking too long".into()));
            }
            pause = (pause * 2).min(SignedDuration::from_secs(longest_pause));
        };

        let request = client.describe_stack_resource_drifts().stack_name(id.as_str());
        let mut found = all_pages!(
            self,
            "cloudformation:DescribeStackResourceDrifts",
            Some(place),
            request,
            stack_resource_drifts
        )?;
        // A resource that this detection skipped keeps the result of an earlier one.
        let began = timestamp(status.timestamp) - ROUNDING;
        found.retain(|result| result.timestamp.is_none() || timestamp(result.timestamp) >= began);
        let mut results: Vec<_> = found.into_iter().filter_map(result_from).collect();
        results.sort_by(|(a, _), (b, _)| a.cmp(b));
        let has_failed = status.detection_status() != Some(&Detection::DetectionComplete)
            || status.stack_drift_status().is_some_and(|status| status.as_str() == "UNKNOWN");
        let failure = has_failed.then(|| status.detection_status_reason().unwrap_or(NO_REASON).to_owned());
        Ok(Drift { results, failure })
    }
}
