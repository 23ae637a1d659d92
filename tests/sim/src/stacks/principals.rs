//! What the deletion of a role or a user does to the policies that name it.

use serde_json::Value;

use super::{Estate, LiveResource};
use crate::ids::Ids;
use crate::resource_types::ResourceType;

impl Estate {
    /// Each `Principal` shows the unique id from now on, until the policy is written again.
    pub(super) fn forget_principal(&mut self, deleted: &LiveResource) {
        let prefix = match deleted.resource_type.as_str() {
            "AWS::IAM::Role" => "AROA",
            "AWS::IAM::User" => "AIDA",
            _ => return,
        };
        let arn = ResourceType::of(&deleted.resource_type).arn(deleted.naming());
        let id = format!("{prefix}{}", Ids::derived(&[&arn]).alphanumeric(17).to_uppercase());
        self.live.values_mut().for_each(|live| replace(&mut live.properties, false, &arn, &id));
    }
}

fn replace(value: &mut Value, is_principal: bool, arn: &str, id: &str) {
    match value {
        Value::String(text) if is_principal && text == arn => *text = id.into(),
        Value::Array(items) => items.iter_mut().for_each(|item| replace(item, is_principal, arn, id)),
        Value::Object(members) => {
            for (key, member) in members {
                replace(member, is_principal || key.ends_with("Principal"), arn, id);
            }
        }
        _ => {}
    }
}

/// Whether `live` differs only by unique ids, which are nobody's edit.
pub(super) fn is_only_a_lost_grant(live: &Value, declared: &Value) -> bool {
    match (live, declared) {
        (Value::String(id), Value::String(_)) if id.starts_with("AROA") || id.starts_with("AIDA") => true,
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(l, r)| is_only_a_lost_grant(l, r))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.keys().chain(right.keys()).all(|key| is_only_a_lost_grant(&live[key], &declared[key]))
        }
        _ => live == declared,
    }
}
