//! Reads the organization's service control policies.

use aws_sdk_organizations::types::PolicyType;
use serde_json::Value;

use super::{Aws, CallError, all_pages};

impl Aws {
    /// The name of each policy whose document `applies`, with the names of what it is attached to.
    pub async fn control_policies(
        &self,
        applies: impl Fn(&Value) -> bool,
    ) -> Result<Vec<(String, Vec<String>)>, CallError> {
        let request = self.organizations.list_policies().filter(PolicyType::ServiceControlPolicy);
        let mut found = Vec::new();
        for policy in all_pages!(self, "organizations:ListPolicies", None, request, policies)? {
            let request = self.organizations.describe_policy().set_policy_id(policy.id.clone());
            let described =
                self.call("organizations:DescribePolicy", None, || request.clone().send()).await?;
            let document = described.policy.and_then(|it| it.content).unwrap_or_default();
            if serde_json::from_str(&document).is_ok_and(|document| applies(&document)) {
                let request = self.organizations.list_targets_for_policy().set_policy_id(policy.id);
                let targets = all_pages!(self, "organizations:ListTargetsForPolicy", None, request, targets)?;
                found.push((
                    policy.name.unwrap_or_default(),
                    targets.into_iter().filter_map(|it| it.name).collect(),
                ));
            }
        }
        Ok(found)
    }
}
