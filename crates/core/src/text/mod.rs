//! Text that came from elsewhere: read as YAML, or made fit for messages and terminals.

mod phrases;
pub mod question_marks;
pub(crate) mod redact;
pub(crate) mod yaml;

use std::fmt::Display;

/// `a, b, c and 4 more`.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 8;
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// `1 account`, `2 accounts`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// One line, without the characters that steer a terminal or reorder what it shows.
pub fn plain(text: &str) -> String {
    let steers = |c: char| {
        c.is_control()
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{200e}' | '\u{200f}')
    };
    text.replace(steers, " ")
}

/// One line of at most `longest` characters.
pub fn clip(text: &str, longest: usize) -> String {
    let text = plain(text);
    match text.char_indices().nth(longest.saturating_sub(3)) {
        Some((end, _)) if text.chars().count() > longest => format!("{}...", &text[..end]),
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_add_lines_or_escape_codes() {
        assert_eq!(plain("a\r\nb\u{1b}[2J\u{202e}c"), "a  b [2J c");
    }

    #[test]
    fn clipping_counts_characters() {
        assert_eq!(clip("ééééé", 5), "ééééé");
        assert_eq!(clip("éééééé", 5), "éé...");
    }
}
