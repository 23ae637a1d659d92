//! Makes AWS's reasons, and names that may be built from a parameter, fit for a message.

use super::{InstanceView, SetView, Stop, attempted};
use crate::{
    finding::FailureClass,
    model::{Stack, is_mask},
    text::redact,
};

/// A nested stack can have a NoEcho parameter that its parent does not show.
const SIGNS_OF_A_NESTED_STACK: [&str; 3] = ["embedded stack", "nested", "aws::cloudformation::stack"];

/// Stands for a NoEcho value that no stack shows.
pub(crate) const UNSEEN_SECRET: &str = "****";

impl SetView {
    /// For a person who asks, a reason is left whole unless it could quote a NoEcho value.
    pub fn quote_in_full(&self, reason: &str) -> String {
        match self.is_near_secrets(reason, &[]) {
            true => self.quote(reason, std::iter::empty()),
            false => reason.into(),
        }
    }

    fn is_near_secrets(&self, reason: &str, values: &[&str]) -> bool {
        let lower = reason.to_lowercase();
        self.may_have_secrets(values) || SIGNS_OF_A_NESTED_STACK.iter().any(|sign| lower.contains(sign))
    }

    fn may_have_secrets(&self, values: &[&str]) -> bool {
        self.record.had_no_echo
            || self.outline().map_or(true, |template| template.has_no_echo())
            || values.iter().any(|value| is_mask(value))
    }

    /// A reason that AWS gave. `values` are those known beside the set's and the policy's.
    pub fn quote<'a>(&'a self, reason: &str, values: impl Iterator<Item = &'a str>) -> String {
        let values = Vec::from_iter(self.values().chain(values));
        if !self.is_near_secrets(reason, &values) {
            return redact::reason(reason, values.into_iter());
        }
        // People and later steps both go by the kind of failure, so that must not be hidden with the rest.
        let quoted = redact::reason_near_secrets(reason, values.into_iter());
        let kind = match FailureClass::of(reason) {
            class if class == FailureClass::of(&quoted) => return quoted,
            FailureClass::NotPermitted => "the caller was not authorized",
            FailureClass::Transient => "a fault that may pass, such as throttling",
            FailureClass::Internal => "AWS reports an InternalFailure",
            _ => return quoted,
        };
        format!("{} ({kind})", quoted.trim_end_matches('.'))
    }
}

impl InstanceView<'_> {
    fn values_with<'s>(&'s self, stacks: &'s [&Stack]) -> impl Iterator<Item = &'s str> {
        let of_stacks = stacks.iter().flat_map(|stack| stack.parameters.values()).map(String::as_str);
        of_stacks.chain(self.override_values().map(|value| value as &str))
    }

    /// A reason that AWS gave about one of the instance's stacks, with no full stop.
    pub(crate) fn quote(&self, reason: &str, stacks: &[&Stack]) -> String {
        self.quote_beside(None, reason, stacks)
    }

    pub(crate) fn quote_beside(&self, value: Option<&str>, reason: &str, stacks: &[&Stack]) -> String {
        self.view.quote(reason, self.values_with(stacks).chain(value)).trim_end_matches('.').to_owned()
    }

    pub(crate) fn export_name(&self, name: &str, stack: &Stack) -> Result<String, Stop> {
        let template = attempted(self.facts.template(self.place, &stack.id)).map_err(Stop::Need)?;
        Ok(match template.is_ok_and(|template| template.spells_out_export(name)) {
            true => redact::name(name, self.view.values().chain(self.values_with(&[stack]))),
            false => self.redact(name, &[stack]),
        })
    }

    /// The name of a resource or an export. Any part of it could be a NoEcho value.
    pub(crate) fn redact(&self, name: &str, stacks: &[&Stack]) -> String {
        let values = Vec::from_iter(self.view.values().chain(self.values_with(stacks)));
        match self.view.may_have_secrets(&values) {
            true => redact::HIDDEN.into(),
            false => redact::name(name, values.into_iter()),
        }
    }
}
