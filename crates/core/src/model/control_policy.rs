//! Service control policies, as far as they bear on stackmend's change sets.

use serde_json::Value;
use wildmatch::WildMatch;

const ACTIONS: [&str; 2] = ["cloudformation:createchangeset", "cloudformation:executechangeset"];

/// IAM takes one value in place of a list of one.
fn each(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn any_matches(patterns: &Value, text: &str) -> bool {
    each(patterns)
        .iter()
        .filter_map(Value::as_str)
        .any(|pattern| WildMatch::new_case_insensitive(pattern).matches(text))
}

/// Whether a statement of `document` denies `role` a change set on `stack`. Both are ARNs. A condition on anything but
/// the caller's ARN, such as the region, counts as met only in a statement that singles out StackSets' stacks.
pub fn denies_change_sets(document: &Value, role: &str, stack: &str) -> bool {
    each(&document["Statement"]).iter().any(|statement| {
        let covers = |key: &str, text: &str| match &statement[format!("Not{key}")] {
            Value::Null => statement[key].is_null() || any_matches(&statement[key], text),
            excepted => !any_matches(excepted, text),
        };
        let singles_out = statement["Resource"].to_string().contains("StackSet");
        let is_met = |(operator, keys): (&String, &Value)| {
            keys.as_object().into_iter().flatten().all(|(key, values)| {
                match key.eq_ignore_ascii_case("aws:PrincipalArn") {
                    true => any_matches(values, role) != operator.contains("Not"),
                    false => singles_out,
                }
            })
        };
        statement["Effect"] == "Deny"
            && ACTIONS.iter().any(|action| covers("Action", action))
            && covers("Resource", stack)
            && statement["Condition"].as_object().into_iter().flatten().all(is_met)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_statement_that_reaches_the_repair_role_and_a_member_stack_counts() {
        let (role, stack) = (
            "arn:aws:iam::222222222222:role/stackmend-repair-eu-west-1",
            "arn:aws:cloudformation:eu-west-1:222222222222:stack/StackSet-baseline-1/2",
        );
        let unless =
            |role: &str| json!({"ArnNotLike": {"aws:PrincipalARN": [format!("arn:aws:iam::*:role/{role}")]}});
        let regions = json!({"StringNotEquals": {"aws:RequestedRegion": ["eu-west-1"]}});
        let cases = [
            (json!({}), true),
            (json!({"Action": ["cloudformation:*ChangeSet"], "Resource": "*"}), true),
            (json!({"Condition": unless("stacksets-exec-*")}), true),
            (json!({"Condition": {"StringNotEquals": {"aws:PrincipalTag/admin": "yes"}}}), true),
            (json!({"Condition": unless("stackmend-repair-*")}), false),
            (json!({"Condition": {"ArnLike": {"aws:PrincipalArn": "arn:aws:iam::*:root"}}}), false),
            (json!({"Action": ["cloudformation:DeleteStack", "cloudformation:UpdateStack"]}), false),
            (json!({"Resource": "arn:aws:cloudformation:*:*:stack/StackSet-AWSControlTower*"}), false),
            (json!({"Action": null, "NotAction": "iam:*", "Resource": "*", "Condition": regions}), false),
            (json!({"Effect": "Allow"}), false),
        ];
        for (changes, denies) in cases {
            let mut statement = json!({"Effect": "Deny", "Action": "cloudformation:*", "Resource": "arn:*:cloudformation:*:*:stack/StackSet-*"});
            changes.as_object().unwrap().iter().for_each(|(key, value)| statement[key] = value.clone());
            assert_eq!(
                denies_change_sets(&json!({"Statement": statement}), role, stack),
                denies,
                "{changes}"
            );
        }
    }
}
