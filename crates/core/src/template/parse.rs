//! Reads JSON or YAML into a [`Node`], within bounds that keep every later walk cheap.

use std::collections::{BTreeMap, HashMap};

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput, Tag};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{
    TemplateError,
    node::{Node, as_flag},
    numbers,
};

const MAX_DEPTH: usize = 100;
const MAX_KEY_LINES: usize = 20;
/// How much anchors and aliases may copy, in bytes of memory, roughly. A template is at most 1 MB of text.
const MAX_COPIED: usize = 32 << 20;

/// Stands for `?` while YAML is parsed. It is a character for private use.
const QUESTION_MARK: &str = "\u{e000}";

/// The content, and for each parameter whose `Default` is an unquoted boolean or number, its other spelling.
pub(super) fn tree(body: &str) -> Result<(Node, BTreeMap<String, String>), TemplateError> {
    // AWS returns a byte order mark as `?`.
    let body = body.strip_prefix('?').filter(|rest| !rest.starts_with(' ')).unwrap_or(body);
    let body = body.trim_start_matches('\u{feff}');
    // Not all JSON is YAML: surrogate pairs and some uses of tabs are not.
    if serde_json::from_str::<IgnoredAny>(body).is_ok() {
        let value = serde_json::from_str(&quote_numbers(body)).map_err(|error| {
            if error.to_string().starts_with("recursion limit") {
                TemplateError::TooDeep
            } else {
                TemplateError::Syntax { line: error.line() }
            }
        })?;
        return Ok((from_json(value, 0)?, BTreeMap::new()));
    }
    let body = without_question_marks(body);
    let mut yaml = Yaml {
        parser: Parser::new_from_str(&body),
        anchors: HashMap::new(),
        copied: 0,
        line: 1,
        keys: Vec::new(),
        other_defaults: BTreeMap::new(),
    };
    Ok((yaml.document()?, yaml.other_defaults))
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

/// Keeps each number as typed, where the JSON parser would turn `1.10` into `1.1`.
fn quote_numbers(json: &str) -> String {
    let mut quoted = String::with_capacity(json.len());
    let (mut in_string, mut escaped, mut in_number) = (false, false, false);
    for c in json.chars() {
        if in_string {
            in_string = escaped || c != '"';
            escaped = !escaped && c == '\\';
        } else {
            let numeric = c.is_ascii_digit() || c == '-' || (in_number && matches!(c, '.' | '+' | 'e' | 'E'));
            if numeric != in_number {
                quoted.push('"');
            }
            (in_number, in_string) = (numeric, c == '"');
        }
        quoted.push(c);
    }
    quoted
}

fn from_json(value: Value, depth: usize) -> Result<Node, TemplateError> {
    if depth > MAX_DEPTH {
        return Err(TemplateError::TooDeep);
    }
    Ok(match value {
        Value::Null => Node::Null,
        Value::String(text) => Node::Text(text),
        Value::Bool(_) | Value::Number(_) => Node::Text(value.to_string()),
        Value::Array(items) => {
            Node::List(items.into_iter().map(|item| from_json(item, depth + 1)).collect::<Result<_, _>>()?)
        }
        Value::Object(entries) => Node::map(
            entries
                .into_iter()
                .map(|(key, value)| Ok((key, from_json(value, depth + 1)?)))
                .collect::<Result<_, TemplateError>>()?,
        ),
    })
}

/// Works on the parser's events, since a loader would resolve scalars and expand aliases without limit.
struct Yaml<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    copied: usize,
    line: usize,
    /// Those that lead to the node being read.
    keys: Vec<String>,
    other_defaults: BTreeMap<String, String>,
}

impl<'a> Yaml<'a> {
    fn document(&mut self) -> Result<Node, TemplateError> {
        let mut root = Node::Null;
        loop {
            match self.next()? {
                Event::StreamEnd => return Ok(root),
                Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd => {}
                event => match self.node(event, 0, false)? {
                    Node::Null => {}
                    node if root == Node::Null => root = node,
                    _ => return Err(TemplateError::Shape("holds more than one YAML document")),
                },
            }
        }
    }

    fn next(&mut self) -> Result<Event<'a>, TemplateError> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                self.line = span.start.line();
                Ok(event)
            }
            Some(Err(error)) => Err(TemplateError::Syntax { line: error.marker().line() }),
            None => Err(TemplateError::Syntax { line: self.line }),
        }
    }

    fn node(&mut self, event: Event<'a>, depth: usize, is_key: bool) -> Result<Node, TemplateError> {
        if depth > MAX_DEPTH {
            return Err(TemplateError::TooDeep);
        }
        let (node, anchor, tag) = match event {
            Event::Alias(anchor) => {
                let node = self.anchors.get(&anchor).ok_or(TemplateError::Syntax { line: self.line })?;
                charge(node, depth, &mut self.copied)?;
                return Ok(node.clone());
            }
            Event::Scalar(text, style, anchor, tag) => {
                let is_typed = is_typed(style, tag.as_deref());
                let node = if is_typed && matches!(&*text, "" | "~" | "null" | "Null" | "NULL") {
                    Node::Null
                } else if is_typed
                    && !is_key
                    && let Some(flag) = boolean(&text)
                {
                    self.boolean(&text, flag)
                } else if is_typed && let Some(number) = numbers::read(&text) {
                    self.number(&text, number)
                } else {
                    Node::Text(text.replace(QUESTION_MARK, "?"))
                };
                (node, anchor, tag)
            }
            Event::SequenceStart(anchor, tag) => (self.list(depth)?, anchor, tag),
            Event::MappingStart(anchor, tag) => (self.map(depth)?, anchor, tag),
            _ => return Err(TemplateError::Syntax { line: self.line }),
        };
        let node = long_form(tag.as_deref(), node);
        if anchor != 0 {
            charge(&node, depth, &mut self.copied)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    /// It is not certain what a parameter makes of one, so there it stays as typed.
    fn boolean(&mut self, text: &str, flag: bool) -> Node {
        let is_spelled_out = text.eq_ignore_ascii_case(&flag.to_string());
        let as_typed = match &self.keys[..] {
            [section, parameter, key] if section == "Parameters" && key == "Default" => {
                self.other_defaults.insert(parameter.clone(), flag.to_string());
                true
            }
            [section, ..] => section == "Parameters" && !is_spelled_out,
            [] => false,
        };
        Node::Text(if as_typed { text.into() } else { flag.to_string() })
    }

    /// A parameter's constraints stay as typed, to be compared with values as people type them.
    fn number(&mut self, text: &str, number: String) -> Node {
        match &self.keys[..] {
            [section, parameter, key] if section == "Parameters" && key == "Default" && number != text => {
                self.other_defaults.insert(parameter.clone(), text.into());
            }
            [section, ..] if section == "Parameters" => return Node::Text(text.into()),
            _ => {}
        }
        Node::Text(number)
    }

    fn list(&mut self, depth: usize) -> Result<Node, TemplateError> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd => return Ok(Node::List(items)),
                event => items.push(self.node(event, depth + 1, false)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Node, TemplateError> {
        let mut entries = BTreeMap::new();
        loop {
            let key = match self.next()? {
                Event::MappingEnd => return Ok(Node::map(entries)),
                Event::Scalar(key, style, 0, tag) => numbers::read(&key)
                    .filter(|_| is_typed(style, tag.as_deref()))
                    .unwrap_or_else(|| key.replace(QUESTION_MARK, "?")),
                event => match self.node(event, depth + 1, true)? {
                    Node::Text(key) => key,
                    _ => return Err(TemplateError::Shape("has a key that is not text")),
                },
            };
            let event = self.next()?;
            self.keys.push(key.clone());
            let value = self.node(event, depth + 1, false)?;
            self.keys.pop();
            if key == "<<" {
                for (key, merged) in value.entries().chain(value.items().iter().flat_map(Node::entries)) {
                    entries.entry(key.to_owned()).or_insert_with(|| merged.clone());
                }
            } else {
                entries.insert(key, value);
            }
        }
    }
}

/// Whether a scalar may be something other than text.
fn is_typed(style: ScalarStyle, tag: Option<&Tag>) -> bool {
    tag.map_or(style == ScalarStyle::Plain, |tag| {
        tag.handle != "!" && ["bool", "float", "int", "null"].contains(&tag.suffix.as_str())
    })
}

/// YAML 1.1 takes each word in lower case, in capitals, or with one capital.
fn boolean(text: &str) -> Option<bool> {
    let rest = text.get(1..)?;
    let is_spelling = !rest.contains(char::is_uppercase) || !text.contains(char::is_lowercase);
    as_flag(text).filter(|_| is_spelling)
}

/// Accounts for a copy of `node` placed at `depth`, before it is made.
fn charge(node: &Node, depth: usize, copied: &mut usize) -> Result<(), TemplateError> {
    *copied += size_of::<Node>() + node.text().map_or(0, str::len);
    if depth > MAX_DEPTH {
        return Err(TemplateError::TooDeep);
    }
    if *copied > MAX_COPIED {
        return Err(TemplateError::TooLarge);
    }
    for (key, value) in node.entries() {
        *copied += size_of::<String>() + key.len();
        charge(value, depth + 1, copied)?;
    }
    node.items().iter().try_for_each(|item| charge(item, depth + 1, copied))
}

fn long_form(tag: Option<&Tag>, argument: Node) -> Node {
    let function = match tag.filter(|tag| tag.handle == "!").map(|tag| tag.suffix.as_str()) {
        None | Some("") => return argument,
        Some(name @ ("Ref" | "Condition")) => name.to_owned(),
        Some(name) => format!("Fn::{name}"),
    };
    Node::map(BTreeMap::from([(function, argument)]))
}
