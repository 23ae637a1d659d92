//! What is wrong with a policy file, and where.

use std::{collections::BTreeSet, fmt};

use serde::Serialize;

pub(super) use crate::text::yaml::Position;

const MOST_PROBLEMS: usize = 50;
const LONGEST_QUOTE: usize = 200;

impl Position {
    pub(super) fn problem(self, message: impl Into<String>) -> Problem {
        Problem { line: self.line, column: self.column, message: message.into() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Problem {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}: {}", self.line, self.column, self.message)
    }
}

/// The reasons why a policy was refused, in the order of the file. Displays one a line.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Problems {
    // A set, because a mistake under an anchor is met once for each alias.
    listed: BTreeSet<Problem>,
    truncated: bool,
    raised: usize,
}

impl Problems {
    pub fn iter(&self) -> impl Iterator<Item = &Problem> {
        self.listed.iter()
    }

    /// Whether there are more problems than those listed.
    pub fn is_truncated(&self) -> bool {
        self.truncated
    }

    pub(super) fn add(&mut self, at: Position, message: impl Into<String>) {
        let problem = at.problem(message);
        self.raised += 1;
        if self.listed.len() < MOST_PROBLEMS {
            self.listed.insert(problem);
        } else if !self.listed.contains(&problem) {
            self.truncated = true;
        }
    }

    /// Grows with every `add`, so that a check can stay quiet when it would only echo an earlier one.
    pub(super) fn raised(&self) -> usize {
        self.raised
    }

    pub(super) fn or<T>(self, value: T) -> Result<T, Self> {
        if self.raised == 0 { Ok(value) } else { Err(self) }
    }
}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self { listed: [problem].into(), truncated: false, raised: 1 }
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines: Vec<_> = self.iter().map(Problem::to_string).collect();
        if self.truncated {
            lines.push("There are more problems. Fix these, then check again.".to_owned());
        }
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Problems {}

/// The user's text, escaped and cut to a length that fits a message.
pub(super) fn quote(text: &str) -> String {
    match text.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

pub(super) fn code_list<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    words.into_iter().map(|word| format!("`{}`", word.escape_debug())).collect::<Vec<_>>().join(", ")
}

pub(super) fn did_you_mean(candidate: &str) -> String {
    format!("Did you mean {}?", code_list([candidate]))
}

/// The candidate that `typed` is most likely a slip for, if any is close.
pub(super) fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let length = typed.chars().count();
    if length > LONGEST_QUOTE {
        return None;
    }
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&typed, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= (length / 3).max(1))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}
