//! One account and region of one set, with all that is known of it. Diagnosis and the guards both read this.

use jiff::{SignedDuration, Timestamp};

use crate::{
    facts::{Facts, SetView, Stop},
    finding::{AccountRecord, InstanceRecord},
    model::{
        Account, AccountRegion, AuditEvent, Depth, ErrorKind, Instance, ReadError, Stack, StackId, Subject,
        Values,
    },
};

/// Why an instance is examined, which decides what is read for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    /// The set's template stands in for the stack, which is good enough for a report and never for a write.
    Estimate,
    Plan,
    /// As for a plan, and also what will follow once a wait is over, or if a repair fails.
    Preview,
    BeforeRequest,
    AfterRequest,
}

impl Occasion {
    /// Whether the guards read the member account.
    pub fn reads_member(self) -> bool {
        matches!(self, Self::Plan | Self::Preview | Self::BeforeRequest)
    }

    /// Whether what earlier runs found in order is read again.
    pub fn is_fresh(self) -> bool {
        matches!(self, Self::BeforeRequest | Self::AfterRequest)
    }
}

pub struct InstanceView<'a> {
    pub view: &'a SetView,
    pub place: &'a AccountRegion,
    pub account: &'a Account,
    pub account_record: &'a AccountRecord,
    /// The set's instances in this account. Those of other accounts may be among them.
    pub neighbours: &'a [Instance],
    pub facts: &'a Facts,
    pub depth: Depth,
    pub occasion: Occasion,
    pub record: InstanceRecord,
}

impl<'a> InstanceView<'a> {
    /// None if there is no stack. One that is changing cannot be judged yet, unless it has hung.
    pub(crate) fn settled_stack(&self, instance: &Instance) -> Result<Option<&'a Stack>, Stop> {
        instance.stack.as_ref().map_or(Ok(None), |id| self.settled(id))
    }

    pub(crate) fn settled(&self, id: &StackId) -> Result<Option<&'a Stack>, Stop> {
        match self.facts.stack(self.place, id)? {
            Some(stack) if stack.in_progress() && !self.has_hung(stack)? => Err(Stop::Unknown(ReadError {
                call: "cloudformation:DescribeStacks".into(),
                kind: ErrorKind::Unavailable,
                detail: format!("the stack is {}", stack.status),
            })),
            stack => Ok(stack),
        }
    }

    /// The longest that CloudFormation itself waits is twelve hours, for a wait condition.
    fn has_hung(&self, stack: &Stack) -> Result<bool, Stop> {
        Ok(self.is_long_ago(stack.changed) && self.stands_still(&stack.id)?)
    }

    fn is_long_ago(&self, at: Timestamp) -> bool {
        self.view.now.duration_since(at) > SignedDuration::from_hours(13)
    }

    fn stands_still(&self, id: &StackId) -> Result<bool, Stop> {
        for state in self.facts.resource_states(self.place, id)? {
            let busy = state.resource.nested_stack().filter(|_| state.status.ends_with("_IN_PROGRESS"));
            if !self.is_long_ago(state.changed)
                || !busy.map_or(Ok(true), |nested| self.stands_still(&nested))?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(crate) fn account_audit_events(&self) -> Result<&'a [AuditEvent], Stop> {
        self.facts.audit_events(Subject::Account(self.place.account.clone()))
    }

    pub(crate) fn present_overrides(&self) -> Result<&'a Values, Stop> {
        static NONE: Values = Values::new();
        match self.view.id().is_plain_stack() {
            true => Ok(&NONE),
            false => self.facts.overrides(&self.view.set.set, self.place),
        }
    }

    pub(crate) fn override_values(&self) -> impl Iterator<Item = &'a str> {
        self.present_overrides().into_iter().flat_map(Values::values).map(String::as_str)
    }
}
