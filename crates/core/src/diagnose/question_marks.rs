//! Text that AWS may have returned with `?` for other characters is not sent back unasked.

use super::{Examination, Stop};
use crate::{
    finding::{Action, Finding, Hold},
    model::{Overrides, StackId, is_mask},
    text::question_marks::may_be_altered,
};

impl Examination<'_> {
    /// What `sync-stack` sends. A value that may not be what its owner typed is left to CloudFormation where
    /// that comes to the same: as the stack has it, or as the template's default.
    pub(super) fn parameters_to_sync(&self, stack: Option<&StackId>) -> Result<Overrides, Stop> {
        let declared = self.view.outline()?.parameters();
        let stack = stack.map(|id| self.facts.stack(self.place, id)).transpose()?.flatten();
        let mut parameters = Overrides::new();
        for (key, value) in self.view.effective_values(self.present_overrides()?)? {
            let parameter = &declared[&key];
            let is_default = parameter.default.as_ref() == Some(&value);
            let is_doubtful = may_be_altered(&value) || is_default && parameter.default_shown_as.is_some();
            let in_stack = stack.and_then(|stack| stack.parameters.get(&key));
            if is_mask(&value)
                || parameter.no_echo
                || is_doubtful && in_stack.is_some_and(|it| parameter.is_same(it, &value))
            {
                parameters.insert(key, None);
            } else if !(is_doubtful && is_default) {
                parameters.insert(key, Some(value));
            }
        }
        Ok(parameters)
    }

    pub(super) fn guard_question_marks(&self, action: &Action, finding: &mut Finding) -> Result<(), Stop> {
        let (set, declared) = (&self.view.set, self.declared_overrides()?);
        let sent = action.parameters().into_iter().flatten();
        let doubtful = sent.filter(|(key, value)| {
            value.as_ref().is_some_and(|value| may_be_altered(value) && declared.get(key) != Some(value))
        });
        let mut texts: Vec<_> = doubtful.map(|(key, _)| format!("the value of {key}")).collect();
        if action.sends_template(set) && may_be_altered(&set.template_body.text()) {
            texts.push("the set's template".into());
        }
        if !texts.is_empty() {
            finding.hold(Hold::QuestionMarks(texts));
        }
        Ok(())
    }
}
