//! Text from elsewhere in Markdown. It stands in code, where it can neither format the page nor mention anyone.

use stackmend_core::text::{clip, count};

/// With these, a few blocks stay under GitHub's 65,536 characters for a comment.
const LONGEST_CODE: usize = 200;
const MOST_LINES: usize = 40;
const LONGEST_LINE: usize = 300;

fn in_code(text: &str, longest: usize) -> String {
    clip(text, longest).replace('`', "'")
}

/// Also fit for a table's cell.
pub fn code(text: &str) -> String {
    // A backslash before it would take away the escape of a bar.
    let text = in_code(text, LONGEST_CODE).replace('\\', "\u{2216}").replace('|', "\\|");
    if text.is_empty() { text } else { format!("`{text}`") }
}

pub fn block(language: &str, lines: &[String]) -> String {
    let shown: String =
        lines.iter().take(MOST_LINES).map(|line| in_code(line, LONGEST_LINE) + "\n").collect();
    match lines.len() {
        0 => String::new(),
        1..=MOST_LINES => format!("\n```{language}\n{shown}```\n"),
        all => {
            format!("\n```{language}\n{shown}```\n\nNot shown: {}.\n", count(all - MOST_LINES, "more line"))
        }
    }
}
