//! Tells a tag that someone changed from one that drift detection only fails to read.

use std::collections::BTreeMap;

use super::Cause;
use crate::{model::Values, template::value::Value, text::question_marks::is_same};

/// Tags are compared by key, since AWS pairs them by position. None if they cannot be read.
pub(super) fn cause(expected: &Value, actual: &Value, of_stack: &Values) -> Option<Cause> {
    let (expected, actual) = (by_key(expected)?, by_key(actual)?);
    let is_the_stacks = |key: &str| of_stack.keys().any(|it| is_same(it, key));
    // Some types show no tags at all, and some never get those of their stack.
    let would_show = |key: &str| actual.keys().any(|shown| is_the_stacks(shown) || !is_the_stacks(key));
    let of_tag = |(key, value): (&&str, &&str)| match actual.iter().find(|(found, _)| is_same(found, key)) {
        Some((_, found)) if is_same(found, value) => Cause::Equivalent,
        None if !would_show(key) => Cause::NotShown,
        Some(_) | None => Cause::Edit,
    };
    let expected = expected.iter().filter(|(key, _)| !key.starts_with("aws:"));
    Some(expected.map(of_tag).max().unwrap_or(Cause::Equivalent))
}

fn by_key(tags: &Value) -> Option<BTreeMap<&str, &str>> {
    let pairs: Vec<_> = match tags {
        Value::Map(entries) => entries.iter().map(|(key, value)| Some((key.as_str(), value))).collect(),
        list => list.items()?.iter().map(key_and_value).collect(),
    };
    let texts = pairs.into_iter().map(|pair| match pair? {
        (key, Value::Absent) => Some((key, "")),
        (key, Value::Text(value)) => Some((key, value.as_str())),
        _ => None,
    });
    texts.collect()
}

fn key_and_value(tag: &Value) -> Option<(&str, &Value)> {
    let Value::Map(_) = tag else { return None };
    let spellings = [("Key", "Value"), ("key", "value"), ("TagKey", "TagValue")];
    spellings.into_iter().find_map(|(key, value)| Some((tag[key].text()?, &tag[value])))
}
