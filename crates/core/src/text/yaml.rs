//! YAML as a tree of bounded size, in which scalars stay as typed and keep their positions. A library's loader
//! would resolve scalars, drop duplicate keys and expand aliases without limit. Brackets and quoted strings may be
//! indented less than the specification allows, as in CloudFormation.

use std::{borrow::Cow, collections::HashMap, rc::Rc};

use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, StrInput, Tag};

const CUT_SHORT: &str = "it ends in the middle of a value";

/// Line and column both count from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };

    /// Where the character that follows `text` stands.
    pub fn after(text: &str) -> Self {
        let last_line = text.rsplit('\n').next().unwrap_or_default();
        Self { line: text.matches('\n').count() + 1, column: last_line.chars().count() + 1 }
    }

    fn of(marker: &Marker) -> Self {
        Self { line: marker.line().max(1), column: marker.col() + 1 }
    }
}

/// The limits hold for the tree with every alias written out.
pub struct Rules {
    pub max_depth: usize,
    pub max_weight: usize,
    /// What a node weighs beside its text, so that empty nodes cannot multiply for free.
    pub weight_of_node: usize,
    /// Asked as each node is read, since a slip may break the syntax only some lines on.
    pub objection_to: fn(&Node) -> Option<&'static str>,
}

pub enum Fault {
    /// The parser's own words, which may quote the text.
    Syntax(String),
    Objection(&'static str),
    AliasInsideItsAnchor,
    TooDeep,
    TooLarge,
}

#[derive(Clone)]
pub struct Node {
    pub at: Position,
    pub value: Rc<Value>,
    pub tag: Option<Rc<Tag>>,
    /// A scalar that may be something other than text, as one without quotes may.
    pub is_typed: bool,
    /// The size in bytes with every alias written out.
    pub weight: usize,
    pub height: usize,
}

pub enum Value {
    /// With its spelling, since `Null` is also a key in IAM's conditions.
    Null(String),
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
        matches!(*self.value, Value::Null(_))
    }
}

pub struct Document {
    pub start: Position,
    pub root: Node,
}

pub fn documents(text: &str, rules: Rules) -> Result<Vec<Document>, (Position, Fault)> {
    let mut builder = Builder { text, rules, parser: Parser::new_from_str(text), anchors: HashMap::new() };
    let (mut documents, mut start) = (Vec::new(), Position::START);
    loop {
        match builder.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(documents),
            (Event::StreamStart { .. } | Event::DocumentEnd { .. }, _) => {}
            (Event::DocumentStart { .. }, at) => start = at,
            (event, at) => documents.push(Document { start, root: builder.node(event, at, 0)? }),
        }
    }
}

struct Builder<'t> {
    text: &'t str,
    rules: Rules,
    parser: Parser<'t, StrInput<'t>>,
    anchors: HashMap<usize, Node>,
}

impl<'t> Builder<'t> {
    fn next(&mut self) -> Result<(Event<'t>, Position), (Position, Fault)> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, Position::of(&span.start))),
            Some(Err(error)) => {
                let fault = match error.kind() {
                    ErrorKind::RecursionLimitExceeded => Fault::TooDeep,
                    _ => Fault::Syntax(error.info()),
                };
                Err((Position::of(error.marker()), fault))
            }
            None => Err((Position::after(self.text), Fault::Syntax(CUT_SHORT.into()))),
        }
    }

    fn node(&mut self, event: Event<'t>, at: Position, depth: usize) -> Result<Node, (Position, Fault)> {
        if depth > self.rules.max_depth {
            return Err((at, Fault::TooDeep));
        }
        let (mut node, anchor, tag) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                (self.scalar(&value, style, tag.as_deref(), at), anchor_id, tag)
            }
            Event::SequenceStart { anchor_id, tag, .. } => {
                (self.collection(at, depth, Value::List)?, anchor_id, tag)
            }
            Event::MappingStart { anchor_id, tag, .. } => {
                (self.collection(at, depth, pair_up)?, anchor_id, tag)
            }
            Event::Alias { anchor_id, .. } => {
                return match self.anchors.get(&anchor_id) {
                    None => Err((at, Fault::AliasInsideItsAnchor)),
                    Some(node) if depth + node.height > self.rules.max_depth => Err((at, Fault::TooDeep)),
                    Some(node) => Ok(Node { at, ..node.clone() }),
                };
            }
            _ => return Err((at, Fault::Syntax(CUT_SHORT.into()))),
        };
        // In a template a tag becomes a node, which each alias copies.
        node.weight += tag.as_ref().map_or(0, |tag| self.rules.weight_of_node + tag.suffix().len());
        node.tag = tag.map(Cow::into_owned).map(Rc::new);
        if let Some(objection) = (self.rules.objection_to)(&node) {
            return Err((at, Fault::Objection(objection)));
        }
        self.anchors.insert(anchor, node.clone());
        Ok(node)
    }

    fn scalar(&self, text: &str, style: ScalarStyle, tag: Option<&Tag>, at: Position) -> Node {
        let is_typed = tag.map_or(matches!(style, ScalarStyle::Plain { .. }), |tag| {
            tag.handle() != "!" && ["bool", "float", "int", "null"].contains(&tag.suffix())
        });
        let value = match text {
            "" | "~" | "null" | "Null" | "NULL" if is_typed => Value::Null(text.into()),
            _ => Value::Text(text.into()),
        };
        let weight = self.rules.weight_of_node + text.len();
        Node { at, value: Rc::new(value), tag: None, is_typed, weight, height: 0 }
    }

    fn collection(
        &mut self,
        at: Position,
        depth: usize,
        build: fn(Vec<Node>) -> Value,
    ) -> Result<Node, (Position, Fault)> {
        let (mut children, mut weight, mut height) = (Vec::new(), self.rules.weight_of_node, 0);
        loop {
            let (event, child_at) = self.next()?;
            if matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. }) {
                return Ok(Node {
                    at,
                    value: Rc::new(build(children)),
                    tag: None,
                    is_typed: false,
                    weight,
                    height,
                });
            }
            let child = self.node(event, child_at, depth + 1)?;
            weight += child.weight;
            height = height.max(child.height + 1);
            if weight > self.rules.max_weight {
                return Err((child_at, Fault::TooLarge));
            }
            children.push(child);
        }
    }
}

fn pair_up(children: Vec<Node>) -> Value {
    let mut pairs = Vec::with_capacity(children.len() / 2);
    let mut children = children.into_iter();
    while let Some((key, mut value)) = children.next().zip(children.next()) {
        if value.is_null() {
            // The parser puts an absent value at the next token, which may be lines away.
            value.at = key.at;
        }
        pairs.push((key, value));
    }
    Value::Map(pairs)
}
