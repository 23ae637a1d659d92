//! From a file's bytes to text that the YAML parser takes.

use std::borrow::Cow;

use regex_lite::{Captures, Regex};
use serde::de::IgnoredAny;

use super::problem::{Position, Problem, Problems};

/// The size of the largest policy file.
pub const MAX_BYTES: usize = 1 << 20;

/// UTF-8, or what a byte-order mark says.
pub fn decode(bytes: &[u8]) -> Result<String, Problems> {
    check_size(bytes.len())?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    match text.split_once(char::REPLACEMENT_CHARACTER).filter(|_| is_malformed) {
        None => Ok(text.into_owned()),
        Some((before, _)) => Err(Position::after(before)
            .problem("the file is not UTF-8 (its encoding may be UTF-16 or a Windows code page). Save it as UTF-8.")
            .into()),
    }
}

/// JSON may escape one character as two, such as `\ud83e\uddf9`, which the YAML parser refuses.
pub(super) fn join_surrogates(text: &str) -> Cow<'_, str> {
    if serde_json::from_str::<IgnoredAny>(text).is_err() {
        return text.into();
    }
    // An escaped backslash is matched too, so that it cannot start a pair.
    let escapes = Regex::new(r"(?i)\\\\|(\\ud[89ab]..\\u....)").expect("the pattern is valid");
    escapes.replace_all(text, |escape: &Captures| {
        let joined =
            escape.get(1).and_then(|pair| serde_json::from_str(&format!("\"{}\"", pair.as_str())).ok());
        joined.unwrap_or_else(|| escape[0].to_owned())
    })
}

pub(super) fn check_size(bytes: usize) -> Result<(), Problem> {
    if bytes <= MAX_BYTES {
        return Ok(());
    }
    Err(Position::START.problem(format!(
        "the file is larger than the limit of {} MiB. Share repeated parts through `defaults` or anchors.",
        MAX_BYTES >> 20
    )))
}
