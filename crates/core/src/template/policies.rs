//! Policy resources that drift detection does not read: where each puts its document, and whether what is
//! there is that document.

use std::collections::BTreeMap;

use super::{
    Deployment,
    evaluate::Evaluator,
    functions::{concatenate, may_vanish},
    principals::shows_deleted_principal,
    value::{CONCATENATE, IF, REF, Value},
};
use crate::{
    model::{AccountRegion, PolicyHolder, Resource},
    text::question_marks,
};

/// SNS shows a policy with this id on a topic that has none of its own.
const DEFAULT_TOPIC_POLICY: &str = "__default_policy_ID";

pub struct DeclaredPolicy {
    pub holders: Vec<PolicyHolder>,
    /// False where the template alone does not show every holder.
    pub has_all_holders: bool,
    /// Empty for a queue or a topic, which has only one policy.
    pub name: Option<String>,
    document: Value,
}

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PolicyState {
    InSync,
    /// It is there, and differs in nothing that the template alone shows.
    PartlyCompared,
    Modified,
    Deleted,
}

type Holder = fn(String, String) -> PolicyHolder;

/// The properties that name a type's holders. Empty for a type that is no such policy.
fn holder_properties(type_name: &str) -> Vec<(&'static str, Holder)> {
    let role: Holder = |name, policy| PolicyHolder::Role { name, policy };
    let user: Holder = |name, policy| PolicyHolder::User { name, policy };
    let group: Holder = |name, policy| PolicyHolder::Group { name, policy };
    let queue: Holder = |url, _| PolicyHolder::Queue { url };
    let topic: Holder = |arn, _| PolicyHolder::Topic { arn };
    match type_name {
        "AWS::IAM::Policy" => vec![("Roles", role), ("Users", user), ("Groups", group)],
        "AWS::IAM::RolePolicy" => vec![("RoleName", role)],
        "AWS::IAM::UserPolicy" => vec![("UserName", user)],
        "AWS::IAM::GroupPolicy" => vec![("GroupName", group)],
        "AWS::SQS::QueuePolicy" => vec![("Queues", queue)],
        "AWS::SQS::QueueInlinePolicy" => vec![("Queue", queue)],
        "AWS::SNS::TopicPolicy" => vec![("Topics", topic)],
        "AWS::SNS::TopicInlinePolicy" => vec![("TopicArn", topic)],
        _ => Vec::new(),
    }
}

impl DeclaredPolicy {
    pub fn is_policy(type_name: &str) -> bool {
        !holder_properties(type_name).is_empty()
    }

    /// `resources` are all of the stack's.
    pub fn of(policy: &Resource, at: &AccountRegion, stack: Deployment, resources: &[Resource]) -> Self {
        let body = stack.template.resource(&policy.logical_id);
        let is_shown = body["Type"].text() == Some(&policy.type_name) && !stack.template.may_be_rewritten();
        let properties = match is_shown {
            true => with_ids(Evaluator::new(at, stack).value(&body["Properties"]), resources),
            false => Value::Unseen,
        };
        let name = if policy.type_name.starts_with("AWS::IAM::") {
            properties["PolicyName"].text()
        } else {
            Some("")
        };
        let mut holders = Vec::new();
        for (property, holder) in holder_properties(&policy.type_name) {
            let named = one_or_many(&properties[property]).iter();
            holders.extend(named.map(|it| Some(holder(it.text()?.into(), name?.into()))));
        }
        let document = match &properties["PolicyDocument"] {
            Value::Text(json) => {
                serde_json::from_str(json).map_or(Value::Unseen, |json| Value::of_json(&json))
            }
            document => document.clone(),
        };
        Self {
            has_all_holders: !holders.is_empty() && holders.iter().all(Option::is_some),
            holders: holders.into_iter().flatten().collect(),
            name: name.map(str::to_owned),
            document,
        }
    }

    /// `actual` is the document on one holder. None if it has none, or is gone itself.
    pub fn compare(&self, actual: Option<&str>) -> PolicyState {
        let Some(actual) = actual else { return PolicyState::Deleted };
        // That is no grant, whatever the template's expression stands for.
        if shows_deleted_principal(&self.document(), actual) {
            return PolicyState::Modified;
        }
        let Ok(actual) = serde_json::from_str(actual).map(|json| Value::of_json(&json)) else {
            return PolicyState::PartlyCompared;
        };
        let is_default = |document: &Value| document["Id"].text() == Some(DEFAULT_TOPIC_POLICY);
        match compare_sets(&self.document["Statement"], &actual["Statement"], "Statement") {
            PolicyState::Modified if is_default(&actual) && !is_default(&self.document) => {
                PolicyState::Deleted
            }
            state => state,
        }
    }

    /// The document as JSON, with `(not known)` for what the template alone does not show.
    pub fn document(&self) -> String {
        fn json(value: &Value) -> serde_json::Value {
            match value {
                Value::Text(text) => text.as_str().into(),
                Value::List(items) => items.iter().map(json).collect(),
                Value::Map(entries) => {
                    entries.iter().map(|(key, value)| (key.clone(), json(value))).collect()
                }
                Value::Absent | Value::Attribute { .. } | Value::Call(..) | Value::Unseen => {
                    "(not known)".into()
                }
            }
        }
        json(&self.document).to_string()
    }
}

/// Fills in what a resource's physical id is known to be: the `Ref` of these types, and two attributes.
fn with_ids(value: Value, resources: &[Resource]) -> Value {
    let each = |items: Vec<Value>| items.into_iter().map(|item| with_ids(item, resources));
    match value {
        Value::Attribute { ref logical_id, ref name } => {
            let is_id = |resource: &&Resource| match (
                resource.type_name.trim_start_matches("AWS::"),
                name.as_str(),
            ) {
                (
                    "IAM::Role" | "IAM::User" | "IAM::Group" | "SQS::Queue" | "SNS::Topic" | "S3::Bucket",
                    REF,
                )
                | ("SQS::Queue", "QueueUrl")
                | ("SNS::Topic", "TopicArn") => resource.logical_id == *logical_id,
                _ => false,
            };
            resources.iter().find(is_id).and_then(|it| it.physical_id.clone()).map_or(value, Value::Text)
        }
        Value::List(items) => Value::List(each(items).collect()),
        Value::Call(CONCATENATE, parts) => concatenate(each(parts)),
        Value::Map(entries) => {
            Value::Map(entries.into_iter().map(|(key, value)| (key, with_ids(value, resources))).collect())
        }
        other => other,
    }
}

/// The policy language takes a single value for a list of one.
fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Absent => &[],
        Value::List(items) => items,
        one => std::slice::from_ref(one),
    }
}

/// The order of a list means nothing in a policy. `key` is the element that holds the values.
fn compare_sets(expected: &Value, actual: &Value, key: &str) -> PolicyState {
    let (expected, actual) = (one_or_many(expected), one_or_many(actual));
    let states: Vec<Vec<_>> = expected
        .iter()
        .map(|wanted| actual.iter().map(|found| compare(wanted, found, key)).collect())
        .collect();
    let of_expected = expected.iter().zip(&states).map(|(wanted, row)| {
        let if_absent =
            if may_be_empty(wanted) { PolicyState::PartlyCompared } else { PolicyState::Modified };
        row.iter().copied().min().unwrap_or(if_absent).min(if_absent)
    });
    let of_actual =
        (0..actual.len()).map(|at| states.iter().map(|row| row[at]).min().unwrap_or(PolicyState::Modified));
    let distinct = (0..actual.len()).filter(|at| !actual[..*at].contains(&actual[*at])).count();
    match of_expected.chain(of_actual).max().unwrap_or(PolicyState::InSync) {
        // A value that is not known still stands for only one.
        PolicyState::PartlyCompared if distinct > expected.len() && expected.iter().all(is_single) => {
            PolicyState::Modified
        }
        state => state,
    }
}

/// Whether it cannot turn out to be a list.
fn is_single(value: &Value) -> bool {
    match value {
        Value::Text(_) | Value::Map(_) | Value::Call(CONCATENATE, _) => true,
        Value::Attribute { name, .. } => name == REF || name.ends_with("Arn"),
        Value::Call(IF, arguments) => {
            arguments.iter().skip(1).all(|it| *it == Value::Absent || is_single(it))
        }
        Value::Absent | Value::List(_) | Value::Call(..) | Value::Unseen => false,
    }
}

/// Whether the text can be these parts joined, judged by how they start and end.
fn may_be_joined_from(parts: &[Value], found: &str) -> bool {
    let is_plain = |text: &&str| text.is_ascii() && !text.contains(['?', '{', '}']);
    let known =
        |part: Option<&Value>| part.and_then(Value::text).filter(is_plain).unwrap_or_default().to_lowercase();
    let found = found.to_lowercase();
    found != "*" && found.starts_with(&known(parts.first())) && found.ends_with(&known(parts.last()))
}

fn may_be_empty(value: &Value) -> bool {
    may_vanish(value) || *value == Value::Unseen
}

fn compare(expected: &Value, actual: &Value, key: &str) -> PolicyState {
    match (expected, expected.text(), actual) {
        (_, Some(wanted), Value::Text(found)) if is_same_text(wanted, found, key) => PolicyState::InSync,
        (_, Some("*"), Value::Map(_)) => compare(&everyone(), actual, key),
        (Value::Map(_), _, Value::Text(found)) if found == "*" => compare(expected, &everyone(), key),
        (Value::Map(wanted), _, Value::Map(found)) => {
            let (wanted, found) = (elements(wanted), elements(found));
            let of = |key: &String| {
                let [wanted, found] =
                    [&wanted, &found].map(|it| it.get(key).copied().unwrap_or(&Value::Absent));
                compare_sets(wanted, found, key)
            };
            wanted.keys().chain(found.keys()).map(of).max().unwrap_or(PolicyState::InSync)
        }
        (_, Some(_), _) | (Value::Map(_), ..) => PolicyState::Modified,
        // Whatever an attribute is, it is not the wildcard.
        (Value::Attribute { .. }, _, Value::Text(found)) if found == "*" => PolicyState::Modified,
        (Value::Call(CONCATENATE, parts), _, Value::Text(found)) if !may_be_joined_from(parts, found) => {
            PolicyState::Modified
        }
        _ => PolicyState::PartlyCompared,
    }
}

fn everyone() -> Value {
    Value::Map([("AWS".into(), Value::Text("*".into()))].into())
}

/// Condition keys ignore case, and a `Sid` grants nothing.
fn elements(entries: &BTreeMap<String, Value>) -> BTreeMap<String, &Value> {
    entries.iter().filter(|(key, _)| *key != "Sid").map(|(key, value)| (key.to_lowercase(), value)).collect()
}

/// SQS and SNS store an account as its root user, and change the case of actions.
fn is_same_text(wanted: &str, found: &str, key: &str) -> bool {
    question_marks::is_same(wanted, found)
        || matches!(key, "action" | "notaction") && wanted.eq_ignore_ascii_case(found)
        || key == "aws" && found.ends_with(&format!(":iam::{wanted}:root"))
}
