//! Service control policies of the usual kind, which keep everyone but some roles away from StackSets' stacks.

use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::Invocation;
use crate::{
    Sim,
    error::{ApiError, ApiResult},
};

const DENIED: [&str; 4] = ["CreateChangeSet", "ExecuteChangeSet", "UpdateStack", "DeleteStack"];

pub(crate) struct ControlPolicy {
    name: String,
    target: String,
    exempt_roles: Vec<String>,
}

impl ControlPolicy {
    fn document(&self) -> Value {
        let exempt =
            Vec::from_iter(self.exempt_roles.iter().map(|role| format!("arn:aws:iam::*:role/{role}")));
        json!({"Version": "2012-10-17", "Statement": [{
            "Effect": "Deny", "Action": DENIED.map(|api| format!("cloudformation:{api}")),
            "Resource": "arn:aws:cloudformation:*:*:stack/StackSet-*",
            "Condition": {"ArnNotLike": {"aws:PrincipalArn": exempt}},
        }]})
    }
}

impl Sim {
    /// Attaches such a policy to an OU or the root, in place of any of that name. StackSets itself is exempt.
    pub fn protect_member_stacks(&mut self, name: &str, target: &str, exempt_roles: &[&str]) {
        let exempt_roles = ["stacksets-exec-*"].iter().chain(exempt_roles).map(ToString::to_string).collect();
        self.detach_control_policy(name);
        self.org.control_policies.push(ControlPolicy {
            name: name.into(),
            target: target.into(),
            exempt_roles,
        });
    }

    pub fn detach_control_policy(&mut self, name: &str) {
        self.org.control_policies.retain(|policy| policy.name != name);
    }

    pub(super) fn is_denied_by_control_policy(&self, call: &Invocation) -> bool {
        let (account, role) = (&call.caller.account, call.caller.role.as_deref().unwrap_or_default());
        let applies = |policy: &ControlPolicy| {
            self.ancestry(account).contains(&&*policy.target)
                && !policy.exempt_roles.iter().any(|it| WildMatch::new(it).matches(role))
        };
        DENIED.contains(&call.api)
            && *account != self.org.management
            && self.org.control_policies.iter().any(applies)
            && self.named_stack(call).is_ok_and(|stack| stack.name.starts_with("StackSet-"))
    }

    pub(super) fn read_control_policies(&self, call: &Invocation) -> ApiResult {
        let policies = || {
            self.org.control_policies.iter().enumerate().map(|(at, policy)| (format!("p-{at:08}"), policy))
        };
        if call.api == "ListPolicies" {
            let summaries = policies()
                .map(|(id, policy)| json!({"Id": id, "Name": policy.name, "Type": "SERVICE_CONTROL_POLICY"}));
            return Ok(json!({"Policies": Vec::from_iter(summaries)}));
        }
        let wanted = call.input.required("PolicyId")?;
        let (_, policy) = policies()
            .find(|(id, _)| id == wanted)
            .ok_or_else(|| ApiError::client("PolicyNotFoundException", format!("No policy {wanted}")))?;
        let name = self.org.ous.get(&policy.target).map_or("Root", |ou| &ou.name);
        Ok(match call.api {
            "DescribePolicy" => json!({"Policy": {"Content": policy.document().to_string()}}),
            _ => json!({"Targets": [{"TargetId": policy.target, "Name": name}]}),
        })
    }
}
