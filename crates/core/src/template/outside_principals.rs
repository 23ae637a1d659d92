//! Whom a resource's policy lets in from outside its account.

use std::collections::BTreeSet;

use super::{
    Deployment, Template,
    evaluate::Evaluator,
    resource_types::has_foreign_handler,
    value::{CONCATENATE, IF, Value},
};
use crate::model::{AccountRegion, Resource};

const UNKNOWN: &str = "a principal that the template does not show";
/// These services hand a role to machines outside AWS.
const FOR_OUTSIDERS: [&str; 2] = ["credentials.iot.amazonaws.com", "rolesanywhere.amazonaws.com"];

impl Deployment<'_> {
    /// As the template has them, so with parameter values. AWS's other services are left out.
    pub fn outside_principals(self, at: &AccountRegion, resource: &Resource) -> BTreeSet<String> {
        let properties =
            Evaluator::new(at, self).value(&self.template.resource(&resource.logical_id)["Properties"]);
        let policy = match resource.type_name.as_str() {
            "AWS::IAM::Role" => &properties["AssumeRolePolicyDocument"],
            _ => &properties,
        };
        let mut found = BTreeSet::new();
        collect(policy, (at, self.template), resource.type_name == "AWS::IAM::Role", &mut found);
        found
    }
}

type Stack<'a> = (&'a AccountRegion, &'a Template);

/// `is_policy` says that all of `value` is part of a policy, so that what cannot be seen may be a principal.
fn collect(value: &Value, stack: Stack, is_policy: bool, found: &mut BTreeSet<String>) {
    match value {
        Value::Map(entries) if entries.contains_key("Principal") || entries.contains_key("NotPrincipal") => {
            if value["Effect"].text() != Some("Deny") {
                found.extend(entries.contains_key("NotPrincipal").then(|| "*".into()));
                principals(&value["Principal"], stack, found);
            }
        }
        Value::Map(entries) if is_policy => {
            entries.get("Statement").into_iter().for_each(|it| collect(it, stack, true, found))
        }
        Value::Map(entries) => entries.values().for_each(|it| collect(it, stack, false, found)),
        Value::List(items) => items.iter().for_each(|it| collect(it, stack, is_policy, found)),
        Value::Call(IF, arguments) => {
            arguments[1..].iter().for_each(|it| collect(it, stack, is_policy, found))
        }
        Value::Text(text) if let Ok(json @ serde_json::Value::Object(_)) = serde_json::from_str(text) => {
            collect(&Value::of_json(&json), stack, is_policy, found)
        }
        Value::Absent => {}
        Value::Text(_) | Value::Attribute { .. } | Value::Call(..) | Value::Unseen => {
            found.extend(is_policy.then(|| UNKNOWN.into()))
        }
    }
}

fn principals(value: &Value, stack @ (at, template): Stack, found: &mut BTreeSet<String>) {
    let is_own = |text: &str| text == at.account.as_str() || text.contains(&format!("::{}:", at.account));
    match value {
        Value::Map(kinds) => {
            for (kind, value) in kinds {
                match kind.as_str() {
                    "Service" => value.walk(&mut |service| {
                        found
                            .extend(service.text().filter(|it| FOR_OUTSIDERS.contains(it)).map(String::from));
                    }),
                    // Its provider may be the account's own, and its users are still outside.
                    "Federated" => _ = found.insert(value.text().unwrap_or("an identity provider").into()),
                    _ => principals(value, stack, found),
                }
            }
        }
        Value::List(items) => items.iter().for_each(|it| principals(it, stack, found)),
        Value::Call(IF, arguments) => arguments[1..].iter().for_each(|it| principals(it, stack, found)),
        Value::Call(CONCATENATE, parts) if parts.iter().filter_map(Value::text).any(is_own) => {}
        Value::Text(text) if is_own(text) || text.ends_with(".amazonaws.com") => {}
        Value::Text(text) => _ = found.insert(text.clone()),
        Value::Attribute { logical_id, name }
            if name.ends_with("Arn")
                && template.resource(logical_id)["Type"]
                    .text()
                    .is_some_and(|it| !has_foreign_handler(it)) => {}
        Value::Absent => {}
        Value::Attribute { .. } | Value::Call(..) | Value::Unseen => _ = found.insert(UNKNOWN.into()),
    }
}
