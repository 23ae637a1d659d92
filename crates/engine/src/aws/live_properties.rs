//! Reads what one resource of a member stack really has.

use aws_sdk_sqs::types::QueueAttributeName;
use serde_json::Value;
use stackmend_core::{
    finding::FailureClass,
    model::{AccountRegion, DriftStatus, ErrorKind, LiveProperties, Modification, Resource, StackId},
};

use super::{Aws, CallError, drift::result_from};

const ACTION: &str = "cloudformation:DetectStackResourceDrift";
const QUEUE_RETENTION: &str = "MessageRetentionPeriod";

impl Aws {
    pub async fn live_properties(
        &self,
        place: &AccountRegion,
        stack: &StackId,
        resource: &Resource,
    ) -> Result<LiveProperties, CallError> {
        if self.reads_only_stacks {
            return Ok(LiveProperties::NotRead);
        }
        let request = self.reader(place).await?.detect_stack_resource_drift();
        let request = request.stack_name(stack.as_str()).logical_resource_id(&resource.logical_id);
        let found = match self.call(ACTION, Some(place), || request.clone().send()).await {
            // The type has no drift detection, or the stack's status allows none.
            Err(error) if error.kind == ErrorKind::Refused => return not_shown(&error.message),
            reply => reply?.stack_resource_drift,
        };
        let Some(found) = found else { return Ok(LiveProperties::NotShown) };
        let (expected, actual) = (found.expected_properties.clone(), found.actual_properties.clone());
        let mut shown = match result_from(found).map(|(_, status)| status) {
            None => return Ok(LiveProperties::NotShown),
            Some(DriftStatus::Unknown(reason)) => return not_shown(&reason),
            Some(DriftStatus::Deleted) => return Ok(LiveProperties::Deleted),
            Some(DriftStatus::InSync) => Modification { differences: Vec::new(), expected, actual },
            Some(DriftStatus::Modified(modification)) => modification,
        };
        if let Some(url) = resource.physical_id.as_ref().filter(|_| resource.type_name == "AWS::SQS::Queue") {
            self.add_queue_retention(place, url, &mut shown).await?;
        }
        Ok(LiveProperties::Shown(shown))
    }

    /// Drift detection need not show what the template does not set. SQS itself does.
    async fn add_queue_retention(
        &self,
        place: &AccountRegion,
        url: &str,
        shown: &mut Modification,
    ) -> Result<(), CallError> {
        let actual = shown.actual.as_ref().and_then(|json| serde_json::from_str(json).ok());
        let Some(Value::Object(mut actual)) = actual else { return Ok(()) };
        if actual.get(QUEUE_RETENTION).is_none_or(Value::is_null) {
            let name = QueueAttributeName::MessageRetentionPeriod;
            let request = aws_sdk_sqs::Client::new(&self.member_config(place).await?).get_queue_attributes();
            let request = request.queue_url(url).attribute_names(name.clone());
            let reply = self.call("sqs:GetQueueAttributes", Some(place), || request.clone().send()).await;
            // AWS's text names the queue, whose name can be built from a NoEcho value.
            let reply = reply.map_err(|mut error| {
                error.message = match error.message.contains("service control policy") {
                    true => "a service control policy denies it".into(),
                    false => "the queue cannot be read".into(),
                };
                error
            })?;
            let seconds = reply.attributes.and_then(|mut attributes| attributes.remove(&name));
            actual.extend(seconds.map(|seconds| (QUEUE_RETENTION.into(), seconds.into())));
            shown.actual = Some(Value::Object(actual).to_string());
        }
        Ok(())
    }
}

/// An error if the cause can pass or be put right. The reason is not repeated, since it may quote a value.
fn not_shown(reason: &str) -> Result<LiveProperties, CallError> {
    let class = FailureClass::of(reason);
    if class == FailureClass::NotPermitted {
        let refusal = CallError::unusable_reply(ACTION, reason.into());
        let permission = refusal.denied_permission().unwrap_or("a permission to read the resource");
        let mut error = CallError::unusable_reply(ACTION, format!("CloudFormation was denied {permission}"));
        error.kind = ErrorKind::Denied;
        return Err(error);
    }
    match class.passes_by_itself() || reason.contains("in progress") || reason.contains("_IN_PROGRESS") {
        true => Err(CallError::transient(ACTION, "the resource cannot be checked just now".into())),
        false => Ok(LiveProperties::NotShown),
    }
}
