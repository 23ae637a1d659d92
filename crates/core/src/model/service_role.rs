//! The role with which CloudFormation deploys a stack.

use serde_json::Value;

use crate::model::StackId;

/// A stack that has a service role.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ServiceRoleUser {
    pub stack: StackId,
    /// The top-level stack, which is the same one unless it is nested.
    pub root: StackId,
    pub role_arn: String,
}

/// False only where the trust policy is understood, and lets CloudFormation in nowhere.
pub fn may_trust_cloudformation(trust_policy: &str) -> bool {
    fn each(value: &Value) -> &[Value] {
        value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
    }
    let is_other = |service: &Value| {
        service
            .as_str()
            .is_some_and(|name| !name.contains('*') && !name.to_lowercase().starts_with("cloudformation."))
    };
    let keeps_it_out = |statement: &Value| {
        let Some(principals) = statement["Principal"].as_object() else {
            return statement["Effect"] == "Deny";
        };
        principals.iter().all(|(kind, names)| match kind.as_str() {
            "Service" => each(names).iter().all(is_other),
            _ => each(names).iter().all(|name| name != "*"),
        })
    };
    let policy: Value = serde_json::from_str(trust_policy).unwrap_or_default();
    !each(&policy["Statement"]).iter().all(keeps_it_out)
}

#[cfg(test)]
mod tests {
    use super::may_trust_cloudformation;

    #[test]
    fn only_a_trust_policy_that_is_understood_rules_a_role_out() {
        for (expected, statement) in [
            (false, r#"[{"Effect": "Allow", "Principal": {"Service": "lambda.amazonaws.com"}}]"#),
            (false, r#"{"Effect": "Allow", "Principal": {"AWS": ["arn:aws:iam::111111111111:root"]}}"#),
            (false, r#"[{"Effect": "Deny", "Principal": "*"}]"#),
            (true, r#"{"Effect": "Allow", "Principal": {"Service": "cloudformation.amazonaws.com"}}"#),
            (
                true,
                r#"[{"Principal": {"Service": ["ec2.amazonaws.com", "cloudformation.af-south-1.amazonaws.com"]}}]"#,
            ),
            (true, r#"[{"Effect": "Allow", "Principal": {"AWS": "*"}}]"#),
            (true, r#"[{"Effect": "Allow", "Principal": "*"}]"#),
            (true, r#"[{"Effect": "Allow", "NotPrincipal": {"Service": "ec2.amazonaws.com"}}]"#),
            (true, "null"),
            (true, "not JSON"),
        ] {
            assert_eq!(
                may_trust_cloudformation(&format!(r#"{{"Statement": {statement}}}"#)),
                expected,
                "{statement}"
            );
        }
    }
}
