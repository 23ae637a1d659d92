//! EventBridge patterns, as far as the templates use them.

use serde_json::{Map, Value};

const MAX_CHARACTERS: usize = 2048;

#[derive(Debug, Clone)]
pub struct Pattern(Value);

impl Pattern {
    pub fn new(pattern: Value) -> Self {
        let length = pattern.to_string().len();
        assert!(length <= MAX_CHARACTERS, "EventBridge refuses a pattern of {length} characters: {pattern}");
        Self(pattern)
    }

    pub fn text(&self) -> String {
        self.0.to_string()
    }

    pub fn matches(&self, event: &Value) -> bool {
        matches(&self.0, Some(event))
    }
}

fn matches(pattern: &Value, value: Option<&Value>) -> bool {
    match pattern {
        Value::Object(fields) => fields.iter().all(|(name, inner)| match (name.as_str(), inner) {
            ("$or", Value::Array(branches)) => branches.iter().any(|branch| matches(branch, value)),
            _ => matches(inner, value.and_then(|value| value.get(name))),
        }),
        Value::Array(choices) => choices.iter().any(|choice| match value {
            Some(Value::Array(items)) => items.iter().any(|item| accepts(choice, Some(item))),
            leaf => accepts(choice, leaf),
        }),
        other => panic!("a pattern holds objects and lists, not {other}"),
    }
}

fn accepts(choice: &Value, value: Option<&Value>) -> bool {
    match choice {
        Value::Object(operator) => applies(operator, value),
        literal => value == Some(literal),
    }
}

fn applies(operator: &Map<String, Value>, value: Option<&Value>) -> bool {
    let text = value.and_then(Value::as_str);
    match operator.iter().map(|(name, operand)| (name.as_str(), operand)).collect::<Vec<_>>()[..] {
        [("exists", Value::Bool(wanted))] => value.is_some_and(|value| !value.is_object()) == *wanted,
        [("prefix", Value::String(prefix))] => text.is_some_and(|text| text.starts_with(prefix)),
        [("anything-but", refused @ Value::String(_))] => value.is_some_and(|value| value != refused),
        _ => panic!("the beds do not know the pattern operator {operator:?}"),
    }
}
