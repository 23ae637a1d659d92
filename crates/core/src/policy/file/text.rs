//! From a file's bytes to text that the YAML parser takes.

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

pub(super) fn check_size(bytes: usize) -> Result<(), Problem> {
    if bytes <= MAX_BYTES {
        return Ok(());
    }
    Err(Position::START.problem(format!(
        "the file is larger than the limit of {} MiB. Share repeated parts through `defaults` or anchors.",
        MAX_BYTES >> 20
    )))
}
