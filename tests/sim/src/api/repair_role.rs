//! stackmend's member repair role, which every account has without a stack for it.

use serde_json::{Value, json};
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
        is_unlisted
            || ["CreateStack", "UpdateStack"].contains(&call.api)
            || call.api == "DeleteStack" && !self.repair_role_may_delete(call)
            || call.caller.session_policy.as_ref().is_some_and(|policy| !allows(policy, call))
    }

    fn repair_role_may_delete(&self, call: &Invocation) -> bool {
        let never = ["stackmend-member-", "AWSControlTower", "CustomControlTower-"];
        let set = self.named_stack(call).ok().and_then(|stack| stack.name.strip_prefix("StackSet-"));
        self.settings.repair_role_deletes_stacks
            && set.is_some_and(|set| !never.iter().any(|start| set.starts_with(start)))
    }

    /// Only the statements that the member template's parameters turn on.
    pub(super) fn repair_role_policy(&self, account: &str, role: &str) -> Option<String> {
        let arn = |name| format!("arn:*:cloudformation:*:*:stack/{name}/*-*");
        let arns: Vec<_> = self.settings.plain_stacks.iter().map(arn).collect();
        let exists = !self.account(account).missing_roles.contains(&MemberRole::Repair);
        let mut statements = vec![json!({"Sid": "OurChangeSetsOnPlainStacks", "Resource": arns})];
        statements
            .extend(self.settings.repair_role_deletes_stacks.then(|| json!({"Sid": "DeleteMemberStacks"})));
        (exists && role == self.repair_role_name()).then(|| json!({"Statement": statements}).to_string())
    }
}

/// A statement with a condition is for the calls that CloudFormation makes.
fn allows(session_policy: &Value, call: &Invocation) -> bool {
    let matches =
        |pattern: &Value, text: &str| pattern.as_str().is_some_and(|it| WildMatch::new(it).matches(text));
    session_policy["Statement"].as_array().into_iter().flatten().any(|statement| {
        statement["Effect"] == "Allow"
            && statement["Condition"].is_null()
            && matches(&statement["Action"], &format!("cloudformation:{}", call.api))
            && matches(&statement["Resource"], call.input.text("StackName").unwrap_or_default())
    })
}
