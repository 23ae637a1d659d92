//! Reads the policies that drift detection does not, through the member read role.

use aws_config::{Region, SdkConfig};
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_sdk_cloudformation::config::IdentityCache;
use aws_sdk_sqs::types::QueueAttributeName;
use percent_encoding::percent_decode_str;
use stackmend_core::model::{AccountRegion, PolicyHolder};

use super::{Aws, CallError};

/// How IAM, SQS (in two protocols) and SNS say that there is no such thing.
const NOT_THERE: [&str; 4] =
    ["NoSuchEntity", "QueueDoesNotExist", "AWS.SimpleQueueService.NonExistentQueue", "NotFound"];

impl Aws {
    pub(super) async fn member_config(&self, place: &AccountRegion) -> Result<SdkConfig, CallError> {
        let credentials = self.session(place, &self.read_role_name()).await?;
        let config = self.sdk.to_builder().region(Region::new(place.region.to_string()));
        let config = config.credentials_provider(SharedCredentialsProvider::new(credentials));
        Ok(config.identity_cache(IdentityCache::no_cache()).build())
    }

    /// None if the holder has no such policy, or is gone itself.
    pub async fn policy(
        &self,
        place: &AccountRegion,
        holder: &PolicyHolder,
    ) -> Result<Option<String>, CallError> {
        let (config, at) = (self.member_config(place).await?, Some(place));
        let iam = || aws_sdk_iam::Client::new(&config);
        let decoded = |document: &str| Some(percent_decode_str(document).decode_utf8_lossy().into_owned());
        let read = match holder {
            PolicyHolder::Role { name, policy } => {
                let request = iam().get_role_policy().role_name(name).policy_name(policy);
                let reply = self.call("iam:GetRolePolicy", at, || request.clone().send()).await;
                reply.map(|reply| decoded(reply.policy_document()))
            }
            PolicyHolder::User { name, policy } => {
                let request = iam().get_user_policy().user_name(name).policy_name(policy);
                let reply = self.call("iam:GetUserPolicy", at, || request.clone().send()).await;
                reply.map(|reply| decoded(reply.policy_document()))
            }
            PolicyHolder::Group { name, policy } => {
                let request = iam().get_group_policy().group_name(name).policy_name(policy);
                let reply = self.call("iam:GetGroupPolicy", at, || request.clone().send()).await;
                reply.map(|reply| decoded(reply.policy_document()))
            }
            PolicyHolder::Queue { url } => {
                let request = aws_sdk_sqs::Client::new(&config).get_queue_attributes().queue_url(url);
                let request = request.attribute_names(QueueAttributeName::Policy);
                let reply = self.call("sqs:GetQueueAttributes", at, || request.clone().send()).await;
                reply.map(|reply| reply.attributes?.remove(&QueueAttributeName::Policy))
            }
            PolicyHolder::Topic { arn } => {
                let request = aws_sdk_sns::Client::new(&config).get_topic_attributes().topic_arn(arn);
                let reply = self.call("sns:GetTopicAttributes", at, || request.clone().send()).await;
                reply.map(|reply| reply.attributes?.remove("Policy"))
            }
        };
        match read {
            Err(error) if NOT_THERE.iter().any(|code| error.is(code)) => Ok(None),
            read => Ok(read?.filter(|document| !document.is_empty())),
        }
    }
}
