//! stackmend's member repair role, which every account has without a stack for it.

use serde_json::json;
use wildmatch::WildMatch;

use super::Invocation;
use crate::{MemberRole, Sim};

impl Sim {
    fn repair_role_name(&self) -> String {
        format!("stackmend-repair-{}", self.settings.hub_region)
    }

    pub(super) fn is_beyond_the_repair_role(&self, call: &Invocation) -> bool {
        if call.caller.role != Some(self.repair_role_name()) {
            return false;
        }
        let is_unlisted = self.named_stack(call).is_ok_and(|stack| {
            stack.stack_set.is_none()
                && !self.settings.plain_stacks.iter().any(|name| WildMatch::new(name).matches(&stack.name))
        });
        is_unlisted || ["CreateStack", "UpdateStack", "DeleteStack"].contains(&call.api)
    }

    /// Only the statement on plain stacks.
    pub(super) fn repair_role_policy(&self, account: &str, role: &str) -> Option<String> {
        let arn = |name| format!("arn:*:cloudformation:*:*:stack/{name}/*-*");
        let arns: Vec<_> = self.settings.plain_stacks.iter().map(arn).collect();
        let exists = !self.account(account).missing_roles.contains(&MemberRole::Repair);
        (exists && role == self.repair_role_name()).then(|| {
            json!({"Statement": [{"Sid": "OurChangeSetsOnPlainStacks", "Resource": arns}]}).to_string()
        })
    }
}
