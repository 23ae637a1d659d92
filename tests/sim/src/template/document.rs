//! Reads YAML or JSON into one shape: long-form functions, and every scalar as a string.

use granit_parser::{Event, Parser, ScalarStyle, Tag};
use serde_json::{Value, json};

pub(super) fn read(body: &str, boolean_defaults: bool) -> Result<Value, String> {
    if let Ok(document) = serde_json::from_str(body) {
        return Ok(with_string_scalars(document));
    }
    let mut document = read_yaml(body, true)?;
    if !boolean_defaults {
        let mut as_written = read_yaml(body, false)?;
        // Conditions compare with the parameters' values, so they are read alike.
        for name in ["Parameters", "Conditions"] {
            if let Some(section) = document.get_mut(name) {
                *section = as_written[name].take();
            }
        }
    }
    Ok(document)
}

fn read_yaml(body: &str, booleans: bool) -> Result<Value, String> {
    let events: Result<Vec<Event>, _> =
        Parser::new_from_str(body).map(|next| next.map(|(event, _)| event)).collect();
    let events = events.map_err(|error| format!("YAML not well-formed. ({error})"))?;
    let mut events = events
        .into_iter()
        .skip_while(|e| matches!(e, Event::StreamStart { .. } | Event::DocumentStart { .. }));
    Ok(node(&mut events, booleans)?.unwrap_or_default())
}

/// Templates are YAML 1.1, which has more words for true and false than 1.2.
fn as_boolean(word: &str) -> &str {
    match word {
        "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "True" | "TRUE" => "true",
        "no" | "No" | "NO" | "off" | "Off" | "OFF" | "False" | "FALSE" => "false",
        other => other,
    }
}

/// CloudFormation does not tell `30` from `"30"`.
pub(crate) fn with_string_scalars(value: Value) -> Value {
    match value {
        Value::Bool(_) | Value::Number(_) => value.to_string().into(),
        Value::Array(items) => items.into_iter().map(with_string_scalars).collect(),
        Value::Object(members) => members.into_iter().map(|(key, v)| (key, with_string_scalars(v))).collect(),
        other => other,
    }
}

/// The next node, or None at the end of the enclosing collection.
fn node<'a>(events: &mut impl Iterator<Item = Event<'a>>, booleans: bool) -> Result<Option<Value>, String> {
    let (value, tag) = match events.next() {
        Some(Event::Scalar { value: text, style: ScalarStyle::Plain { .. }, tag: None, .. })
            if matches!(&*text, "" | "~" | "null") =>
        {
            (Value::Null, None)
        }
        Some(Event::Scalar { value: text, style: ScalarStyle::Plain { .. }, tag: None, .. }) if booleans => {
            (as_boolean(&text).into(), None)
        }
        Some(Event::Scalar { value: text, tag, .. }) => (text.into_owned().into(), tag),
        Some(Event::SequenceStart { tag, .. }) => {
            let mut items = Vec::new();
            while let Some(item) = node(events, booleans)? {
                items.push(item);
            }
            (items.into(), tag)
        }
        Some(Event::MappingStart { tag, .. }) => {
            let mut members = serde_json::Map::new();
            while let Some(key) = node(events, false)? {
                let key = key.as_str().ok_or("map keys must be strings")?;
                members.insert(key.into(), node(events, booleans)?.unwrap_or_default());
            }
            (members.into(), tag)
        }
        Some(Event::Alias { .. }) => {
            return Err("YAML aliases are not allowed in CloudFormation templates".into());
        }
        _ => return Ok(None),
    };
    Ok(Some(long_form(value, tag.as_deref())))
}

fn long_form(value: Value, tag: Option<&Tag>) -> Value {
    match tag.filter(|tag| tag.handle() == "!").map(Tag::suffix) {
        None => value,
        Some(name @ ("Ref" | "Condition")) => json!({name: value}),
        Some(name) => json!({format!("Fn::{name}"): value}),
    }
}
