//! Reads JSON or YAML into a [`Node`], within bounds that keep every later walk cheap.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    TemplateError,
    node::{Node, as_flag},
    numbers,
};
use crate::text::yaml::{self, Fault, Rules, Value};

const MAX_DEPTH: usize = 100;
const MAX_KEY_LINES: usize = 20;
/// How far aliases may expand, in bytes of memory, roughly. A template is at most 1 MB of text.
const MAX_EXPANDED_BYTES: usize = 32 << 20;

pub(super) const RULES: Rules = Rules {
    max_depth: MAX_DEPTH,
    max_weight: MAX_EXPANDED_BYTES,
    weight_of_node: size_of::<Node>(),
    objection_to: |_| None,
};

/// Stands for `?` while YAML is parsed. It is a character for private use.
const QUESTION_MARK: &str = "\u{e000}";

/// The content, and for each parameter whose `Default` is an unquoted boolean or number, its other spelling.
pub(super) fn tree(body: &str) -> Result<(Node, BTreeMap<String, String>), TemplateError> {
    read(body, Some(Node::Text))
}

/// With every scalar as it was typed, for a file that is no template.
pub(super) fn untyped_tree(body: &str) -> Result<Node, TemplateError> {
    Ok(read(body, None)?.0)
}

/// With its numbers and booleans kept apart from text, as a policy or a state machine's definition needs them.
pub(super) fn typed_tree(body: &str) -> Result<Node, TemplateError> {
    Ok(read(body, Some(Node::Literal))?.0)
}

/// Makes the node of a number or a boolean.
type Literal = fn(String) -> Node;

fn read(body: &str, literal: Option<Literal>) -> Result<(Node, BTreeMap<String, String>), TemplateError> {
    // AWS returns a byte order mark as `?`.
    let body = body.strip_prefix('?').filter(|rest| !rest.starts_with(' ')).unwrap_or(body);
    let body = body.trim_start_matches('\u{feff}');
    // Not all JSON is YAML: surrogate pairs and some uses of tabs are not.
    if let Ok(json) = serde_json::from_str(body) {
        return Ok((from_json(json, 0, literal.unwrap_or(Node::Text))?, BTreeMap::new()));
    }
    let mut documents =
        yaml::documents(&without_question_marks(body), RULES).map_err(|(at, fault)| match fault {
            Fault::Syntax(_) | Fault::Objection(_) | Fault::AliasInsideItsAnchor => {
                TemplateError::Syntax { line: at.line, column: at.column }
            }
            Fault::TooDeep => TemplateError::TooDeep,
            Fault::TooLarge => TemplateError::TooLarge,
        })?;
    documents.retain(|document| !document.root.is_null());
    let mut reader = YamlReader { keys: Vec::new(), other_defaults: BTreeMap::new(), literal };
    match &documents[..] {
        [] => Ok((Node::Null, BTreeMap::new())),
        [only] => Ok((reader.node(&only.root)?, reader.other_defaults)),
        _ => Err(TemplateError::Shape("holds more than one YAML document")),
    }
}

/// A `?` that AWS put in place of another character must not read as the start of a key. A real one has the
/// `:` of its value beneath it.
fn without_question_marks(yaml: &str) -> String {
    let lines: Vec<_> = yaml.split_inclusive('\n').collect();
    let column = |line: &str| line.len() - line.trim_start_matches([' ', '-']).len();
    let replaced = lines.iter().enumerate().map(|(number, line)| {
        let at = column(line);
        let is_continued = |next: &&&str| next.trim().is_empty() || column(next) > at;
        let has_value = || {
            let next = lines[number + 1..].iter().take(MAX_KEY_LINES).find(|next| !is_continued(next));
            next.is_some_and(|next| column(next) == at && next[at..].starts_with(':'))
        };
        let (kept, rest) =
            line.split_at(if line[at..].starts_with("? ") && has_value() { at + 1 } else { 0 });
        kept.to_owned() + &rest.replace('?', QUESTION_MARK)
    });
    replaced.collect()
}

/// Takes it raw so that each number stays as typed, where the JSON parser would turn `1.10` into `1.1`.
fn from_json(json: &RawValue, depth: usize, literal: Literal) -> Result<Node, TemplateError> {
    fn read<'j, T: Deserialize<'j>>(json: &'j RawValue) -> Result<T, TemplateError> {
        T::deserialize(json).map_err(|_| TemplateError::Shape("has an escape that stands for no character"))
    }
    if depth > MAX_DEPTH {
        return Err(TemplateError::TooDeep);
    }
    let child = |json| from_json(json, depth + 1, literal);
    Ok(match json.get().as_bytes() {
        b"null" => Node::Null,
        [b'"', ..] => Node::Text(read(json)?),
        [b'[', ..] => Node::List(read::<Vec<_>>(json)?.into_iter().map(child).collect::<Result<_, _>>()?),
        [b'{', ..] => {
            let entries =
                read::<BTreeMap<_, _>>(json)?.into_iter().map(|(key, json)| Ok((key, child(json)?)));
            Node::map(entries.collect::<Result<_, _>>()?)
        }
        _ => literal(json.get().into()),
    })
}

/// Gives scalars the meaning that they have to CloudFormation.
struct YamlReader {
    /// Those that lead to the node being read.
    keys: Vec<String>,
    other_defaults: BTreeMap<String, String>,
    /// None leaves every scalar as typed.
    literal: Option<Literal>,
}

impl YamlReader {
    fn node(&mut self, node: &yaml::Node) -> Result<Node, TemplateError> {
        let literal = self.literal.filter(|_| node.is_typed);
        let content = match &*node.value {
            Value::Null(_) => Node::Null,
            Value::Text(text)
                if let Some(literal) = literal
                    && let Some(flag) = boolean(text) =>
            {
                self.boolean(text, flag, literal)
            }
            Value::Text(text)
                if let Some(literal) = literal
                    && let Some(number) = numbers::read(text) =>
            {
                self.number(text, number, literal)
            }
            Value::Text(text) => Node::Text(text.replace(QUESTION_MARK, "?")),
            Value::List(items) => {
                Node::List(items.iter().map(|item| self.node(item)).collect::<Result<_, _>>()?)
            }
            Value::Map(_) => {
                let entries = entries_of(node)?.into_iter().map(|(key, value)| {
                    self.keys.push(key.clone());
                    let value = self.node(&value);
                    self.keys.pop();
                    Ok((key, value?))
                });
                Node::map(entries.collect::<Result<_, _>>()?)
            }
        };
        Ok(match function_of(node) {
            Some(function) => Node::map(BTreeMap::from([(function, content)])),
            None => content,
        })
    }

    /// It is not certain what a parameter makes of one, so there it stays as typed.
    fn boolean(&mut self, text: &str, flag: bool, literal: Literal) -> Node {
        let is_spelled_out = text.eq_ignore_ascii_case(&flag.to_string());
        let as_typed = match &self.keys[..] {
            [section, parameter, key] if section == "Parameters" && key == "Default" => {
                self.other_defaults.insert(parameter.clone(), flag.to_string());
                true
            }
            [section, ..] => section == "Parameters" && !is_spelled_out,
            [] => false,
        };
        if as_typed { Node::Text(text.into()) } else { literal(flag.to_string()) }
    }

    /// A parameter's constraints stay as typed, to be compared with values as people type them.
    fn number(&mut self, text: &str, number: String, literal: Literal) -> Node {
        match &self.keys[..] {
            [section, parameter, key] if section == "Parameters" && key == "Default" && number != text => {
                self.other_defaults.insert(parameter.clone(), text.into());
            }
            [section, ..] if section == "Parameters" => return Node::Text(text.into()),
            _ => {}
        }
        literal(number)
    }
}

/// The last of a mapping's own keys wins, and then the first that `<<` brings in.
fn entries_of(node: &yaml::Node) -> Result<BTreeMap<String, yaml::Node>, TemplateError> {
    let mut entries = BTreeMap::new();
    let Value::Map(pairs) = &*node.value else { return Ok(entries) };
    for (key, value) in pairs {
        let (Value::Text(text) | Value::Null(text)) = &*key.value else {
            return Err(TemplateError::Shape("has a key that is not text"));
        };
        if text == "<<" {
            for (key, value) in brought_in_by(value)? {
                entries.entry(key).or_insert(value);
            }
        } else {
            let number = numbers::read(text).filter(|_| key.is_typed);
            entries.insert(number.unwrap_or_else(|| text.replace(QUESTION_MARK, "?")), value.clone());
        }
    }
    Ok(entries)
}

fn brought_in_by(source: &yaml::Node) -> Result<Vec<(String, yaml::Node)>, TemplateError> {
    Ok(match (function_of(source), &*source.value) {
        (Some(function), _) => vec![(function, yaml::Node { tag: None, ..source.clone() })],
        (None, Value::List(items)) => {
            items.iter().map(brought_in_by).collect::<Result<Vec<_>, _>>()?.concat()
        }
        (None, _) => entries_of(source)?.into_iter().collect(),
    })
}

/// YAML 1.1 takes each word in lower case, in capitals, or with one capital.
fn boolean(text: &str) -> Option<bool> {
    let rest = text.get(1..)?;
    let is_spelling = !rest.contains(char::is_uppercase) || !text.contains(char::is_lowercase);
    as_flag(text).filter(|_| is_spelling)
}

/// The long name of the function that a tag such as `!Sub` calls.
fn function_of(node: &yaml::Node) -> Option<String> {
    match node.tag.as_ref().filter(|tag| tag.handle() == "!")?.suffix() {
        "" => None,
        name @ ("Ref" | "Condition") => Some(name.into()),
        name => Some(format!("Fn::{name}")),
    }
}
