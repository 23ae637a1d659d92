//! The YAML that a policy may be written in, and what to say of any other.

use super::problem::{Position, Problem};
use crate::text::yaml::{self, Fault, Rules};
pub(super) use crate::text::yaml::{Node, Value};

const MAX_DEPTH: usize = 32;
/// The limit on a node's `weight`.
pub(super) const MAX_EXPANDED_BYTES: usize = 16 << 20;

const ODD_SPACE: &str = "there is a no-break or invisible space here, as in text copied from a web page. \
    Replace it with an ordinary space, or put the value in quotes if it belongs there.";
const SLASH_COMMENT: &str = "`//` does not start a comment in YAML or JSON. Use `#`, or remove the comment.";
const TAG: &str = "YAML tags such as `!Ref` have no meaning in a policy. Write the value itself, in quotes if it \
    starts with `!`.";

/// The file's one document.
pub(super) fn parse(text: &str) -> Result<Node, Problem> {
    let rules =
        Rules { max_depth: MAX_DEPTH, max_weight: MAX_EXPANDED_BYTES, weight_of_node: 8, objection_to };
    match &yaml::documents(text, rules).map_err(|(at, fault)| explain(fault, at, text))?[..] {
        [only] if !only.root.is_null() => Ok(only.root.clone()),
        [_, second, ..] => Err(second
            .start
            .problem("a second document starts here. A policy is one document: remove the `---`.")),
        _ => Err(Position::START
            .problem("the file is empty. A policy starts with `version: 1`; `stackmend init` writes one.")),
    }
}

/// What is valid YAML, and hardly what was meant.
fn objection_to(node: &Node) -> Option<&'static str> {
    match (&node.tag, node.text()) {
        (Some(tag), Some(_)) if tag.is_yaml_core_schema_tag("str") => None,
        (Some(_), _) => Some(TAG),
        (None, Some(text)) if node.is_typed && text.contains(is_odd_space) => Some(ODD_SPACE),
        (None, Some(text)) if node.is_typed && text.starts_with("// ") => Some(SLASH_COMMENT),
        (None, _) => None,
    }
}

fn is_odd_space(c: char) -> bool {
    (c.is_whitespace() && !c.is_ascii()) || matches!(c, '\u{200b}' | '\u{2060}' | '\u{feff}')
}

fn explain(fault: Fault, at: Position, text: &str) -> Problem {
    at.problem(match fault {
        Fault::Syntax(info) => return explain_syntax(&info, at, text),
        Fault::Objection(objection) => objection.into(),
        Fault::AliasInsideItsAnchor => "this alias is inside its own anchor. Move it out.".into(),
        Fault::TooDeep => format!("this is nested deeper than the limit of {MAX_DEPTH} levels. Flatten it."),
        Fault::TooLarge => format!(
            "aliases expand the policy past the limit of {} MiB. Use fewer or smaller aliases.",
            MAX_EXPANDED_BYTES >> 20
        ),
    })
}

/// The parser says where it gave up, which is often a line away from the cause.
fn explain_syntax(info: &str, at: Position, text: &str) -> Problem {
    let nearby = (1..).zip(text.lines()).take(at.line + 1).skip(at.line.saturating_sub(2));
    for (line, content) in nearby {
        if let Some((before, message)) = common_slip(content) {
            return Position { line, ..Position::after(before) }.problem(message);
        }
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
