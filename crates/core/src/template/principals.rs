//! When a role or a user is deleted, the policies that name it show its unique id, and a new one of the same name
//! gets nothing from them.

use serde_json::Value as Json;

use super::{
    Template,
    node::Node,
    resource_types::name_in,
    uses::{self, Use},
};
use crate::model::{AccountRegion, Resource};

/// Of a role or a user.
pub(super) fn is_unique_id(text: &str) -> bool {
    (text.starts_with("AROA") || text.starts_with("AIDA"))
        && text.len() >= 16
        && text.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
}

/// Whether a policy, or a part of one, shows a unique id that the `expected` text does not have.
pub fn shows_deleted_principal(expected: &str, actual: &str) -> bool {
    fn shows(json: &Json, is_it: &dyn Fn(&str) -> bool) -> bool {
        match json {
            Json::String(text) => is_it(text),
            Json::Array(items) => items.iter().any(|it| shows(it, is_it)),
            // AWS leaves a condition as it was written.
            Json::Object(entries) => entries.iter().any(|(key, it)| key != "Condition" && shows(it, is_it)),
            Json::Null | Json::Bool(_) | Json::Number(_) => false,
        }
    }
    let json = serde_json::from_str(actual).unwrap_or_else(|_| actual.into());
    shows(&json, &|text| is_unique_id(text) && !expected.contains(text))
}

pub fn is_principal(type_name: &str) -> bool {
    matches!(type_name, "AWS::IAM::Role" | "AWS::IAM::User")
}

pub(super) fn is_arn_of(arn: &str, principal: &Resource, at: &AccountRegion) -> bool {
    let kind = if principal.type_name.ends_with("Role") { "role" } else { "user" };
    is_principal(&principal.type_name)
        && arn.contains(&format!(":iam::{}:{kind}/", at.account))
        && principal.physical_id.as_deref() == Some(name_in(arn))
}

impl Template {
    /// Whether a policy of the resource has the other as a `Principal`, by a reference or by its name.
    pub fn grants_to(&self, resource: &str, principal: &Resource) -> bool {
        let ending = principal.physical_id.as_ref().map(|name| format!("/{name}"));
        let is_it = |node: &Node| {
            let refers = |(Use::Ref(id) | Use::Attribute(id, _))| id == principal.logical_id;
            node.text().zip(ending.as_ref()).is_some_and(|(text, ending)| text.ends_with(ending))
                || node.call().is_some() && uses::of(node).into_iter().any(refers)
        };
        has(self.resource(resource), &|node| has(&node["Principal"], &is_it))
    }
}

fn has(node: &Node, is_it: &dyn Fn(&Node) -> bool) -> bool {
    is_it(node) || node.items().iter().chain(node.entries().map(|(_, value)| value)).any(|it| has(it, is_it))
}
