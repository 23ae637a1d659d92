//! Someone else's parameter override is not replaced unasked.

use crate::{
    facts::{InstanceView, Stop},
    finding::Hold,
    model::{Allowance, Values},
    text::question_marks::is_same,
};

impl InstanceView<'_> {
    /// Some if the policy declares another value for one of `theirs`, and the set does not allow replacing it.
    pub(crate) fn hold_for_replacing(&self, theirs: &Values) -> Result<Option<Hold>, Stop> {
        let declared = self.declared_overrides()?;
        let clashes = |(key, value): (&String, &String)| {
            declared.get(key).is_some_and(|wanted| !is_same(wanted, value))
        };
        let is_held =
            theirs.iter().any(clashes) && !self.view.rules.allow.contains(&Allowance::ClearOverride);
        Ok(is_held.then_some(Hold::NeedsApproval(Allowance::ClearOverride)))
    }
}
