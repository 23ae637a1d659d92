//! The calls of IAM, SQS and SNS that read a policy in the caller's account.

use serde_json::{Value, json};

use super::{Invocation, Service};
use crate::Sim;
use crate::attached_policies::{Holder, default_topic_policy, stored_document};
use crate::error::{ApiError, ApiResult};
use crate::resource_types::leaf;

impl Sim {
    pub(super) fn read_policy(&self, call: &Invocation) -> ApiResult {
        match (call.service, call.api) {
            (Service::Iam, "GetRolePolicy") => self.get_inline_policy(call, Holder::Role),
            (Service::Iam, "GetUserPolicy") => self.get_inline_policy(call, Holder::User),
            (Service::Iam, "GetGroupPolicy") => self.get_inline_policy(call, Holder::Group),
            (Service::Sqs, "GetQueueAttributes") => self.get_queue_attributes(call),
            (Service::Sns, "GetTopicAttributes") => self.get_topic_attributes(call),
            (_, other) => Err(ApiError::unknown_action(other)),
        }
    }

    /// The outer None is a holder that does not exist, and the inner one a policy.
    fn stored_policy(
        &self,
        call: &Invocation,
        holder: Holder,
        id: &str,
        name: &Value,
    ) -> Option<Option<String>> {
        let estate = self.estate(&call.caller.account);
        estate.holder_exists(call.region, holder, id).then(|| {
            estate
                .policy_document(call.region, holder, id, name)
                .map(|document| stored_document(holder, document))
        })
    }

    fn get_inline_policy(&self, call: &Invocation, holder: Holder) -> ApiResult {
        let (field, noun) = (format!("{}Name", holder.noun()), holder.noun().to_lowercase());
        let (id, name) = (call.input.required(&field)?, call.input.required("PolicyName")?);
        let missing = |what| ApiError::new(404, "NoSuchEntity", format!("The {what} cannot be found."));
        let document = (self.stored_policy(call, holder, id, &name.into()))
            .or_else(|| self.repair_role_policy(&call.caller.account, id).map(Some))
            .ok_or_else(|| missing(format!("{noun} with name {id}")))?
            .ok_or_else(|| missing(format!("{noun} policy with name {name}")))?;
        Ok(json!({field: id, "PolicyName": name, "PolicyDocument": percent_encoded(&document)}))
    }

    fn get_queue_attributes(&self, call: &Invocation) -> ApiResult {
        let url = call.input.required("QueueUrl")?;
        let missing = || ApiError::client("QueueDoesNotExist", "The specified queue does not exist.");
        let policy = self.stored_policy(call, Holder::Queue, url, &Value::Null).ok_or_else(missing)?;
        let arn = format!("arn:aws:sqs:{}:{}:{}", call.region, call.caller.account, leaf(url));
        let asked = call.input.texts("AttributeNames");
        let attributes: serde_json::Map<String, Value> = [("Policy", policy), ("QueueArn", Some(arn))]
            .into_iter()
            .filter(|(name, _)| asked.iter().any(|one| one == name || one == "All"))
            .filter_map(|(name, value)| Some((name.into(), value?.into())))
            .collect();
        Ok(json!({"Attributes": (!attributes.is_empty()).then_some(attributes)}))
    }

    fn get_topic_attributes(&self, call: &Invocation) -> ApiResult {
        let arn = call.input.required("TopicArn")?;
        if arn.split(':').nth(3) != Some(call.region) {
            return Err(ApiError::client("InvalidParameter", "Invalid parameter: TopicArn"));
        }
        if arn.split(':').nth(4) != Some(&call.caller.account) {
            return Err(call.denied());
        }
        let missing = || ApiError::new(404, "NotFound", "Topic does not exist");
        let policy = self.stored_policy(call, Holder::Topic, arn, &Value::Null).ok_or_else(missing)?;
        let policy = policy.unwrap_or_else(|| default_topic_policy(arn));
        let attributes = [("Policy", policy.as_str()), ("Owner", &call.caller.account), ("TopicArn", arn)];
        Ok(json!({"Attributes": attributes.map(|(key, value)| json!({"key": key, "value": value}))}))
    }
}

/// As RFC 3986 has it: a space is `%20`, never `+`.
fn percent_encoded(text: &str) -> String {
    let encoded = text.bytes().map(|byte| match byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    });
    encoded.collect()
}
