//! Whether a planned action still stands, just before its request.

use crate::finding::{Finding, Outcome};

#[derive(Debug, PartialEq)]
pub enum Precondition {
    Holds,
    /// A read failed that may succeed later.
    NotYetKnown,
    Lapsed(Outcome),
}

impl Precondition {
    /// `found` is the fresh diagnosis of the same instance, or of the set.
    pub fn of(planned: &Finding, found: &[Finding]) -> Self {
        if found.iter().any(|found| found.permits(planned)) {
            return Self::Holds;
        }
        let relevant = found.iter().filter(|found| found.key == planned.key || found.read_error.is_some());
        match relevant.filter_map(Finding::unread).max_by_key(|error| error.is_transient()) {
            Some(error) if error.is_transient() => Self::NotYetKnown,
            // Planning may not need this read, and would then hand the action out for ever.
            Some(error) => Self::Lapsed(Outcome::Unfinished(error.to_string())),
            None => Self::Lapsed(Outcome::Dropped),
        }
    }
}
