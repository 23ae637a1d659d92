//! The calls of IAM, SQS and SNS that read a policy, or a queue's retention, in the caller's account.

use serde_json::{Value, json};

use super::{Invocation, Service, time};
use crate::attached_policies::{Holder, default_topic_policy, stored_document};
use crate::error::{ApiError, ApiResult};
use crate::resource_types::{ResourceType, leaf};
use crate::{LiveResource, Sim};

impl Sim {
    pub(super) fn read_policy(&self, call: &Invocation) -> ApiResult {
        match (call.service, call.api) {
            (Service::Iam, "GetRolePolicy") => self.get_inline_policy(call, Holder::Role),
            (Service::Iam, "GetUserPolicy") => self.get_inline_policy(call, Holder::User),
            (Service::Iam, "GetGroupPolicy") => self.get_inline_policy(call, Holder::Group),
            (Service::Iam, "ListRoles") => self.list_roles(call),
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

    /// A role that a scenario declares with no trust policy, which IAM would refuse, trusts its own account.
    fn list_roles(&self, call: &Invocation) -> ApiResult {
        let account = &call.caller.account;
        let own = json!({"Statement": [{"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"AWS": account}}]});
        let roles = self.estate(account).live.values().filter(|live| live.resource_type == "AWS::IAM::Role");
        let shown = roles.map(|LiveResource { physical_id: name, properties, .. }| {
            let (path, trust) = (properties["Path"].as_str().unwrap_or("/"), properties.get("AssumeRolePolicyDocument"));
            json!({
                "RoleName": name, "RoleId": name, "Path": path, "CreateDate": time(self.now),
                "Arn": format!("arn:aws:iam::{account}:role{path}{name}"),
                "AssumeRolePolicyDocument": percent_encoded(&stored_document(Holder::Role, trust.unwrap_or(&own))),
            })
        });
        let number = |field| call.input.text(field).and_then(|text| text.parse::<usize>().ok());
        let (start, size) = (number("Marker").unwrap_or(0), number("MaxItems").unwrap_or(100));
        let mut rest = shown.skip(start);
        let page: Value = rest.by_ref().take(size).collect();
        let marker = rest.next().map(|_| (start + size).to_string());
        Ok(json!({"Roles": page, "IsTruncated": marker.is_some(), "Marker": marker}))
    }

    fn get_queue_attributes(&self, call: &Invocation) -> ApiResult {
        let url = call.input.required("QueueUrl")?;
        let missing = || ApiError::client("QueueDoesNotExist", "The specified queue does not exist.");
        let policy = self.stored_policy(call, Holder::Queue, url, &Value::Null).ok_or_else(missing)?;
        let arn = format!("arn:aws:sqs:{}:{}:{}", call.region, call.caller.account, leaf(url));
        let asked = call.input.texts("AttributeNames");
        let queue = self.estate(&call.caller.account).live.values().find(|live| live.physical_id == url);
        let retention =
            queue.and_then(|queue| ResourceType::of(&queue.resource_type).retention(&queue.properties));
        let retention = ("MessageRetentionPeriod", retention.map(|seconds| seconds.to_string()));
        let attributes: serde_json::Map<String, Value> =
            [("Policy", policy), ("QueueArn", Some(arn)), retention]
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
