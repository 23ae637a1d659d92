//! YAML or JSON text as a tree of bounded size, in which scalars stay as typed and keep their positions.

use std::{collections::HashMap, rc::Rc};

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, ScanError, StrInput, Tag};

use super::problem::{Position, Problem};

const MAX_DEPTH: usize = 32;
/// The limit on a node's `weight`.
pub(super) const MAX_EXPANDED_BYTES: usize = 16 << 20;
/// What a node weighs beside its text, so that empty nodes cannot multiply for free.
const NODE_BYTES: usize = 8;

const ODD_SPACE: &str = "there is a no-break or invisible space here, as in text copied from a web page. \
    Replace it with an ordinary space, or put the value in quotes if it belongs there.";
const SLASH_COMMENT: &str = "`//` does not start a comment in YAML or JSON. Use `#`, or remove the comment.";

#[derive(Clone)]
pub(super) struct Node {
    pub at: Position,
    pub value: Rc<Value>,
    /// The size in bytes with every alias written out.
    pub weight: usize,
    height: usize,
}

pub(super) enum Value {
    Null,
    Text(String),
    List(Vec<Node>),
    /// Duplicates and merge keys are still there: which keys are equal depends on the place.
    Map(Vec<(Node, Node)>),
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        match &*self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(*self.value, Value::Null)
    }
}

/// The file's one document.
pub(super) fn parse(text: &str) -> Result<Node, Problem> {
    let mut builder = Builder { text, parser: Parser::new_from_str(text), anchors: HashMap::new() };
    let mut root = None;
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => break,
            (Event::DocumentStart(_), at) if root.is_some() => {
                return Err(
                    at.problem("a second document starts here. A policy is one document: remove the `---`.")
                );
            }
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (event, at) => root = Some(builder.node(event, at, 0)?),
        }
    }
    root.filter(|root| !root.is_null()).ok_or_else(|| {
        Position::START
            .problem("the file is empty. A policy starts with `version: 1`; `stackmend init` writes one.")
    })
}

struct Builder<'t> {
    text: &'t str,
    parser: Parser<'t, StrInput<'t>>,
    anchors: HashMap<usize, Node>,
}

impl<'t> Builder<'t> {
    fn next(&mut self) -> Result<(Event<'t>, Position), Problem> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, position(&span.start))),
            Some(Err(error)) => Err(explain(&error, self.text)),
            None => Ok((Event::StreamEnd, Position::after(self.text))),
        }
    }

    fn node(&mut self, event: Event<'t>, at: Position, depth: usize) -> Result<Node, Problem> {
        check_depth(depth, at)?;
        let (node, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => (scalar(&text, style, tag.as_deref(), at)?, anchor),
            Event::SequenceStart(anchor, None) => (self.collection(at, depth, Value::List)?, anchor),
            Event::MappingStart(anchor, None) => (self.collection(at, depth, pair_up)?, anchor),
            Event::SequenceStart(..) | Event::MappingStart(..) => return Err(tag_refused(at)),
            Event::Alias(anchor) => {
                let node = self.anchors.get(&anchor).cloned();
                let node =
                    node.ok_or_else(|| at.problem("this alias is inside its own anchor. Move it out."))?;
                check_depth(depth + node.height, at)?;
                return Ok(Node { at, ..node });
            }
            _ => return Err(at.problem("the file ends in the middle of a value. Check that it is complete.")),
        };
        self.anchors.insert(anchor, node.clone());
        Ok(node)
    }

    fn collection(
        &mut self,
        at: Position,
        depth: usize,
        build: fn(Vec<Node>) -> Value,
    ) -> Result<Node, Problem> {
        let (mut children, mut weight, mut height) = (Vec::new(), NODE_BYTES, 0);
        loop {
            let (event, child_at) = self.next()?;
            if matches!(event, Event::SequenceEnd | Event::MappingEnd) {
                return Ok(Node { at, value: Rc::new(build(children)), weight, height });
            }
            let child = self.node(event, child_at, depth + 1)?;
            weight += child.weight;
            height = height.max(child.height + 1);
            if weight > MAX_EXPANDED_BYTES {
                return Err(child_at.problem(format!(
                    "aliases expand the policy past the limit of {} MiB. Use fewer or smaller aliases.",
                    MAX_EXPANDED_BYTES >> 20
                )));
            }
            children.push(child);
        }
    }
}

fn pair_up(children: Vec<Node>) -> Value {
    let mut children = children.into_iter();
    let pairs = std::iter::from_fn(|| {
        let (key, mut value) = (children.next()?, children.next()?);
        if value.is_null() {
            // The parser puts an absent value at the next token, which may be lines away.
            value.at = key.at;
        }
        Some((key, value))
    });
    Value::Map(pairs.collect())
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>, at: Position) -> Result<Node, Problem> {
    if tag.is_some_and(|tag| !(tag.is_yaml_core_schema() && tag.suffix == "str")) {
        return Err(tag_refused(at));
    }
    let plain = style == ScalarStyle::Plain && tag.is_none();
    let value = match text {
        "" | "~" | "null" | "Null" | "NULL" if plain => Value::Null,
        _ if plain && text.contains(is_odd_space) => return Err(at.problem(ODD_SPACE)),
        _ if plain && text.starts_with("// ") => return Err(at.problem(SLASH_COMMENT)),
        _ => Value::Text(text.to_owned()),
    };
    Ok(Node { at, value: Rc::new(value), weight: NODE_BYTES + text.len(), height: 0 })
}

fn tag_refused(at: Position) -> Problem {
    at.problem("YAML tags such as `!Ref` have no meaning in a policy. Write the value itself, in quotes if it starts with `!`.")
}

fn check_depth(depth: usize, at: Position) -> Result<(), Problem> {
    if depth <= MAX_DEPTH { Ok(()) } else { Err(too_deep(at)) }
}

fn too_deep(at: Position) -> Problem {
    at.problem(format!("this is nested deeper than the limit of {MAX_DEPTH} levels. Flatten it."))
}

fn is_odd_space(c: char) -> bool {
    (c.is_whitespace() && !c.is_ascii()) || matches!(c, '\u{200b}' | '\u{2060}' | '\u{feff}')
}

fn position(marker: &Marker) -> Position {
    Position { line: marker.line().max(1), column: marker.col() + 1 }
}

/// The parser says where it gave up, which is often a line away from the cause.
fn explain(error: &ScanError, text: &str) -> Problem {
    let at = position(error.marker());
    let nearby = (1..).zip(text.lines()).take(at.line + 1).skip(at.line.saturating_sub(2));
    for (line, content) in nearby {
        if let Some((before, message)) = common_slip(content) {
            return Position { line, ..Position::after(before) }.problem(message);
        }
    }
    let info = error.info();
    if info.contains("recursion limit") {
        return too_deep(at);
    }
    let advice = if info.contains("anchor") {
        "Define an anchor above its aliases, and put a value that starts with `*` or `&` in quotes."
    } else {
        "Check the indentation, brackets and quotes here and on the line above."
    };
    // The parser quotes an unexpected character, which may belong to a parameter value.
    let info = info.split(": `").next().unwrap_or_default();
    at.problem(format!("this is not valid YAML or JSON ({info}). {advice}"))
}

/// A mistake that is easy to overlook, and the part of the line before it.
fn common_slip(line: &str) -> Option<(&str, &'static str)> {
    let code = line.split('#').next().unwrap_or_default();
    let content = code.trim_start_matches([' ', '\t']);
    let indent = &code[..code.len() - content.len()];
    if let Some((before, _)) = line.split_once('\0') {
        Some((before, "the file holds a NUL byte, as UTF-16 and binary files do. Save it as UTF-8 text."))
    } else if content.starts_with("```") {
        Some((indent, "this line is a Markdown code fence. Remove it."))
    } else if content.starts_with("//") {
        Some((indent, SLASH_COMMENT))
    } else if let Some((before, _)) = code.split_once(is_odd_space) {
        Some((before, ODD_SPACE))
    } else if indent.contains('\t') && !content.is_empty() && !content.starts_with(['"', '{', '}', '[', ']'])
    {
        Some(("", "this line is indented with a tab, which YAML forbids. Indent it with spaces."))
    } else {
        None
    }
}
