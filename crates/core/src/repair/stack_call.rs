//! Follows a call that continues a stack's rollback, or deletes the stack.

use crate::{
    finding::Outcome,
    model::{Repair, Stack, StackState},
};

#[derive(Debug, PartialEq)]
pub enum StackCallStep {
    Wait,
    Verify,
    Decided(Outcome),
}

impl StackCallStep {
    /// `may_yet_arrive` says that the request may still be on its way.
    pub fn of(repair: Repair, stack: Option<&Stack>, was_accepted: bool, may_yet_arrive: bool) -> Self {
        let is_as_before = |stack: &Stack| {
            if repair == Repair::DeleteStack {
                stack.status != "DELETE_FAILED"
            } else {
                stack.state() == StackState::RollbackFailed
            }
        };
        match stack {
            Some(stack) if stack.in_progress() => Self::Wait,
            Some(stack) if !was_accepted && is_as_before(stack) => {
                if may_yet_arrive {
                    Self::Wait
                } else {
                    Self::Decided(Outcome::Dropped)
                }
            }
            Some(_) | None => Self::Verify,
        }
    }
}
