//! Text that AWS may have returned with `?` for other characters is not sent back unasked.

use crate::{
    facts::{InstanceView, Stop},
    finding::{Action, Finding, Hold},
    text::question_marks::may_be_altered,
};

impl InstanceView<'_> {
    pub(crate) fn guard_question_marks(&self, action: &Action, finding: &mut Finding) -> Result<(), Stop> {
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
