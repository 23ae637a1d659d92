//! Whether the member stack has the set's parameters and template.

mod instance_state;
mod overrides;
mod plain_stack;
mod stack_state;

pub(super) use self::stack_state::Breakage;
use super::InstanceCase;
use crate::{
    diagnose::Examination,
    facts::{Facts, Stop},
    finding::{Action, StackPart, Unchecked},
    model::{AuditedChange, Digest, Instance, InstanceState, Kind, Stack, StackId, Subject, Values, is_mask},
    template::TemplateOutline,
    text::{list, question_marks::may_be_altered},
};

fn template_check(stack: &Stack, of_the_set: &TemplateOutline) -> Digest {
    Digest::of(&(&stack.id, stack.changed, of_the_set.digest()))
}

impl InstanceCase<'_> {
    /// The set's template, if an earlier run found it in the stack and neither has changed since. A request
    /// never rests on this.
    pub fn known_template(&self, stack: &StackId, facts: &Facts) -> Option<&TemplateOutline> {
        let (stack, template) =
            (facts.stacks.get(stack)?.as_ref().ok()?.as_ref()?, self.view.outline().ok()?);
        let is_unchanged = self.record.template_checked == Some(template_check(stack, template));
        (is_unchanged && !self.occasion.is_fresh()).then_some(template)
    }
}

impl Examination<'_> {
    /// The keys whose values differ. NoEcho values cannot be compared, and are not.
    fn differing(&self, expected: &Values, actual: &Values) -> Result<Vec<String>, Stop> {
        let parameters = self.view.outline()?.parameters();
        let differs = |(key, value): &(&String, &String)| {
            parameters.get(*key).zip(actual.get(*key)).is_some_and(|(parameter, actual)| {
                !parameter.no_echo && !is_mask(value) && !is_mask(actual) && !parameter.is_same(actual, value)
            })
        };
        Ok(expected.iter().filter(differs).map(|(key, _)| key.clone()).collect())
    }

    pub(super) fn leave_no_echo_unchecked(&mut self, key: &str) {
        let reason = "it is NoEcho, so AWS does not show its value".into();
        self.unchecked.push(Unchecked { part: StackPart::Parameter(key.into()), reason });
    }

    pub(super) fn examine_content(&mut self, instance: &Instance) -> Result<(), Stop> {
        let is_current = instance.state == InstanceState::Current;
        let Some(stack) = self.settled_stack(instance)?.filter(|_| is_current) else { return Ok(()) };
        if self.is_reported(Kind::StackBroken) {
            let reason = "a broken stack may show those of the update that failed".into();
            self.unchecked.push(Unchecked { part: StackPart::TemplateAndParameters, reason });
            return Ok(());
        }
        let (id, template) = (&stack.id, self.view.outline()?);
        for (key, _) in template.parameters().iter().filter(|(_, parameter)| parameter.no_echo) {
            self.leave_no_echo_unchecked(key);
        }
        if !(self.view.is_all_ascii && self.declared_overrides()?.values().all(|value| value.is_ascii())) {
            let reason = "AWS returns them as ?, so only their places are compared".into();
            self.unchecked.push(Unchecked { part: StackPart::TextBeyondAscii, reason });
        }

        let wanted_template = template.digest();
        let checked = Some(template_check(stack, template));
        let same_template = !self.occasion.is_fresh() && checked == self.record.template_checked
            || self.facts.outline(self.place, id)?.is_same(template);
        self.known.record.template_checked = checked.filter(|_| same_template);
        self.known.record.edited.take_if(|_| same_template);

        // Reading the overrides is the scarce call, so it is made only where something differs.
        let as_declared = self.view.effective_values(&self.declared_overrides()?)?;
        if !self.occasion.is_fresh()
            && same_template
            && self.differing(&as_declared, &stack.parameters)?.is_empty()
        {
            return Ok(());
        }

        let hidden = self.masked_keys()?;
        if !hidden.is_empty() {
            let summary = format!(
                "Someone else's parameter override keeps the stack from getting the set's value of {}.",
                list(&hidden)
            );
            let values: Vec<_> = hidden.iter().map(|key| (key, as_declared.get(key))).collect();
            let clear = Action::ClearOverride { instance: instance.into(), kept: Default::default() };
            self.report(self.finding(Kind::Masked, summary, &values), instance, &[clear])?;
        }

        let expected = self.view.effective_values(self.present_overrides()?)?;
        let stale = self.differing(&expected, &stack.parameters)?;
        if same_template && stale.is_empty() {
            return Ok(());
        }
        let what = match (same_template, stale.is_empty()) {
            (true, _) => format!("another value of {}", list(&stale)),
            (false, true) => "another template".into(),
            (false, false) => format!("another template, and another value of {}", list(&stale)),
        };
        let summary = format!("The instance is CURRENT, yet its stack has {what}.");
        let mut finding = self.finding(Kind::Stale, summary, &(wanted_template, &expected));
        let update = self
            .facts
            .audit_events(Subject::Set(self.view.id().name().into()))?
            .iter()
            .find(|event| event.change == AuditedChange::UpdatedSet);
        finding.cause = update
            .map(|audit_event| format!("the stack missed an update of the set ({})", audit_event.describe()));
        if self.record.edited.is_some() {
            finding.cause =
                Some("stackmend had edited the stack for a removal, and it is in scope again".into());
        }
        let keeps_template = same_template && may_be_altered(&self.view.set.template_body.text());
        let sync = (same_template || self.view.set.template_fits_a_request()).then(|| Action::SyncStack {
            instance: instance.into(),
            parameters: Default::default(),
            keeps_template,
        });
        let actions = [Some(Action::update(instance)), sync, Some(Action::rebuild(instance))];
        self.report(finding, instance, &Vec::from_iter(actions.into_iter().flatten()))
    }

    pub(super) fn masked_keys(&self) -> Result<Vec<String>, Stop> {
        let (mut foreign, of_terraform) = (self.foreign_overrides()?, self.hidden_overrides());
        foreign.retain(|key, _| !of_terraform.contains(key));
        self.differing(&foreign, &self.view.base_values()?)
    }
}
