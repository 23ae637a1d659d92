//! A template's content, with the differences between JSON and YAML taken out.

use std::{collections::BTreeMap, ops::Index};

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::text::question_marks::{self, as_returned};

/// Numbers and booleans are text, as CloudFormation takes `5` and `"5"` alike. Intrinsics are in long form.
#[derive(Clone, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub(super) enum Node {
    Null,
    Text(String),
    /// A number or a boolean, as JSON writes it. Only a template that is to be sent again has these.
    Literal(#[serde(serialize_with = "unquoted")] String),
    List(Vec<Node>),
    Map(BTreeMap<String, Node>),
}

fn unquoted<S: Serializer>(json: &str, serializer: S) -> Result<S::Ok, S::Error> {
    match serde_json::from_str::<&RawValue>(json) {
        Ok(json) => json.serialize(serializer),
        // JSON has no infinity.
        Err(_) => serializer.serialize_str(json),
    }
}

impl Node {
    /// Builds a map, giving `Fn::GetAtt` one spelling: a resource and an attribute.
    pub fn map(mut entries: BTreeMap<String, Node>) -> Node {
        if let Some(argument) = entries.get_mut("Fn::GetAtt") {
            let dotted = match &*argument {
                Node::List(parts) => {
                    parts.iter().map(Node::text).collect::<Option<Vec<_>>>().map(|all| all.join("."))
                }
                other => other.text().map(str::to_owned),
            };
            if let Some(dotted) = dotted {
                *argument =
                    Node::List(dotted.splitn(2, '.').map(|part| Node::Text(part.to_owned())).collect());
            }
        }
        Node::Map(entries)
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Node::Text(text) | Node::Literal(text) => Some(text),
            _ => None,
        }
    }

    pub fn items(&self) -> &[Node] {
        match self {
            Node::List(items) => items,
            _ => &[],
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &Node)> {
        let entries = match self {
            Node::Map(entries) => Some(entries),
            _ => None,
        };
        entries.into_iter().flatten().map(|(key, value)| (key.as_str(), value))
    }

    /// The name and argument, if this is a call of an intrinsic function.
    pub fn call(&self) -> Option<(&str, &Node)> {
        let mut entries = self.entries();
        let (name, argument) = entries.next().filter(|_| entries.next().is_none())?;
        // An IAM statement has a `Condition` too, but never a textual one.
        let is_function =
            name == "Ref" || name.starts_with("Fn::") || (name == "Condition" && argument.text().is_some());
        is_function.then_some((name, argument))
    }

    /// The argument of each call of `function`, at any depth.
    pub fn calls_of(&self, function: &str) -> Vec<&Node> {
        let own = self.call().filter(|(name, _)| *name == function).map(|(_, argument)| argument);
        let children = self.items().iter().chain(self.entries().map(|(_, value)| value));
        own.into_iter().chain(children.flat_map(|child| child.calls_of(function))).collect()
    }

    /// Equal, apart from the `?` that AWS may have put in either.
    pub fn is_same(&self, other: &Node) -> bool {
        match (self, other) {
            (Node::Text(left), Node::Text(right)) => question_marks::is_same(left, right),
            (Node::List(left), Node::List(right)) => {
                left.len() == right.len() && left.iter().zip(right).all(|(left, right)| left.is_same(right))
            }
            (Node::Map(left), Node::Map(right)) => {
                let in_order = |node: &'_ Node| -> Vec<String> {
                    let mut keys = Vec::from_iter(node.entries().map(|(key, _)| key.to_owned()));
                    keys.sort_by_cached_key(|key| as_returned(key));
                    keys
                };
                left.len() == right.len()
                    && (in_order(self).iter().zip(&in_order(other)))
                        .all(|(a, b)| question_marks::is_same(a, b) && left[a].is_same(&right[b]))
            }
            _ => self == other,
        }
    }

    pub fn entries_mut(&mut self) -> Option<&mut BTreeMap<String, Node>> {
        if let Node::Map(entries) = self { Some(entries) } else { None }
    }

    pub fn has_key(&self, key: &str) -> bool {
        matches!(self, Node::Map(entries) if entries.contains_key(key))
    }
}

/// Whatever is absent reads as `Null`.
impl Index<&str> for Node {
    type Output = Node;

    fn index(&self, key: &str) -> &Node {
        match self {
            Node::Map(entries) => entries.get(key).unwrap_or(&Node::Null),
            _ => &Node::Null,
        }
    }
}

/// CloudFormation reads YAML 1.1, which has several words for each boolean.
pub(super) fn as_flag(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}
