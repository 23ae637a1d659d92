//! Judges one instance.

use super::{Basis, ChangedSet, Prediction};
use crate::{
    facts::{Facts, Probe, Stop},
    model::{AccountRegion, AccountState, Instance, InstanceState, Stack, StackState, Values, is_mask},
    template::{
        Deployment, Doubt, Effect, Explanation, ResourceEffect, StackUpdate, Template, effects_of_creation,
        effects_of_update, effects_of_update_with_tags,
    },
    text::list,
};

impl ChangedSet {
    /// Stops with the probe of a fact that it needs. `account` is None for one outside the organization.
    pub fn predict(
        &self,
        facts: &Facts,
        instance: &Instance,
        account: Option<AccountState>,
    ) -> Result<Prediction, Probe> {
        if matches!(account, Some(AccountState::Inactive | AccountState::Closed)) {
            return Ok(Prediction { basis: Basis::InactiveAccount, ..Prediction::default() });
        }
        match self.of_instance(facts, instance) {
            Ok(prediction) => Ok(prediction),
            Err(Stop::Need(probe)) => Err(probe),
            Err(Stop::Unknown(error)) => {
                let mut reason = format!("{error}.");
                if let Some(stack) = &instance.stack {
                    reason = reason.replace(stack.as_str(), "STACK").replace(stack.stack_name(), "STACK");
                }
                let reason = reason.replace(instance.account.as_str(), "ACCOUNT");
                Ok(Prediction { basis: Basis::Unread(reason), ..Prediction::default() })
            }
        }
    }

    fn of_instance(&self, facts: &Facts, instance: &Instance) -> Result<Prediction, Stop> {
        let failing = |reason: &str| Ok(Prediction { fails: vec![reason.into()], ..Prediction::default() });
        if instance.state == InstanceState::Inoperable {
            return failing("The instance is INOPERABLE, so StackSets leaves it out of every update.");
        }
        let place = &instance.place();
        let read_overrides = || facts.overrides(&self.set.set, place);
        // Only the instance shows an override that equals the set's value, or that its stack has not got yet.
        let needs_overrides = !self.changed_keys.is_empty() || instance.state != InstanceState::Current;
        let overrides = needs_overrides.then(read_overrides).transpose()?;
        let stack = match instance.stack.as_ref().map(|id| facts.stack(place, id)).transpose() {
            Err(Stop::Unknown(error)) if error.lacks_the_member_role() => {
                return Ok(self.of_set_template(place, read_overrides()?));
            }
            stack => stack?.flatten(),
        };
        match stack {
            None if instance.stack.is_some() && instance.state == InstanceState::Current => {
                failing("The instance's stack has been deleted.")
            }
            None => Ok(self.of_new_stack(place, read_overrides()?)),
            Some(stack) if stack.in_progress() => {
                let reason =
                    format!("The stack is in status {}. Try again when it has finished.", stack.status);
                Ok(Prediction { basis: Basis::Unread(reason), ..Prediction::default() })
            }
            Some(stack) => {
                let template = &facts.template(place, &stack.id)?.assuming_as(&self.template);
                let overrides = match overrides {
                    None if self.shows_it_has_no_override(stack, template) => &Values::new(),
                    _ => read_overrides()?,
                };
                self.of_stack(facts, place, stack, template, overrides)
            }
        }
    }

    /// Or none that matters. A stack does not take in a new value of a parameter that it has no use for.
    fn shows_it_has_no_override(&self, stack: &Stack, template: &Template) -> bool {
        self.template_before.parameters().iter().all(|(key, parameter)| {
            let values = stack.parameters.get(key).zip(self.values_before.get(key));
            let comes_into_use = || !template.uses_parameter(key) && self.template.uses_parameter(key);
            values.is_some_and(|(own, of_set)| is_mask(own) || parameter.is_same(own, of_set))
                && !comes_into_use()
        })
    }

    fn of_stack(
        &self,
        facts: &Facts,
        place: &AccountRegion,
        stack: &Stack,
        template: &Template,
        overrides: &Values,
    ) -> Result<Prediction, Stop> {
        let values = &self.values_for(overrides, &stack.parameters);
        let (before, after) = (
            Deployment { template, values: &stack.parameters },
            Deployment { template: &self.template, values },
        );
        let (existing, retags) =
            (facts.resources(place, &stack.id)?, self.tags.as_ref().is_none_or(|tags| !stack.has_tags(tags)));
        let update = StackUpdate { at: place, before, existing, after, retags };
        let explanation = update.explain(facts.effects_of_deploying(place, stack, after, retags)?);

        let (mut fails, mut may_fail) = (Vec::new(), Vec::new());
        if matches!(stack.state(), StackState::RollbackFailed | StackState::Broken) {
            fails.push(format!("The stack is in status {}, in which it cannot be updated.", stack.status));
        }
        for (key, is_certain) in &explanation.outputs {
            let Some(export) = stack.exports.get(key) else { continue };
            match (list(facts.importers(place, export)?), is_certain) {
                (importers, _) if importers.is_empty() => {}
                (importers, true) => fails.push(format!(
                    "The export of the output {key} changes or goes, and is in use by {importers}."
                )),
                (importers, false) => may_fail.push(format!(
                    "The export of the output {key} may change, and is in use by {importers}."
                )),
            }
        }
        let mut prediction = self.of_update(
            update,
            explanation,
            overrides,
            Prediction { fails, may_fail, ..Prediction::default() },
        );
        prediction.missed_update = self.missed_by(update, overrides);
        let is_imported = !stack.id.stack_name().starts_with("StackSet-");
        if is_imported && self.changed_keys.len() > prediction.masked.len() {
            prediction.other_changes.push(
                "The stack was imported. AWS documents that such a stack gets new parameter values only through overrides.".into(),
            );
        }
        Ok(prediction)
    }

    fn of_set_template(&self, place: &AccountRegion, overrides: &Values) -> Prediction {
        let template = &self.template_before;
        let present = &Self::overridden(&self.values_before, template, overrides);
        let before = Deployment { template, values: present };
        let after = Deployment { template: &self.template, values: &self.values_for(overrides, present) };
        let existing = &template.named_resources_in(place, present);
        let retags = self.tags.as_ref() != Some(&self.set.tags);
        let update = StackUpdate { at: place, before, existing, after, retags };
        let explanation = update.explain(effects_of_update_with_tags(place, before, existing, after, retags));
        self.of_update(
            update,
            explanation,
            overrides,
            Prediction { basis: Basis::SetTemplate, ..Prediction::default() },
        )
    }

    fn of_new_stack(&self, place: &AccountRegion, overrides: &Values) -> Prediction {
        let after =
            Deployment { template: &self.template, values: &self.values_for(overrides, &Values::new()) };
        let update = StackUpdate { at: place, before: after, existing: &[], after, retags: false };
        let changes = update.explain(effects_of_creation(place, after)).changes;
        let explanation = Explanation { changes, ..Explanation::default() };
        self.of_update(
            update,
            explanation,
            overrides,
            Prediction { basis: Basis::NoStack, ..Prediction::default() },
        )
    }

    /// Where the value stays, it is spelled as in `present`, which has masks for NoEcho values.
    fn values_for(&self, overrides: &Values, present: &Values) -> Values {
        let mut values = Self::overridden(&self.values, &self.template, overrides);
        for (key, value) in &mut values {
            let Some(own) = present.get(key) else { continue };
            let stays = match is_mask(own) {
                true => overrides.contains_key(key) || !self.changed_keys.contains(key),
                false => self.template.parameters()[key].is_same(own, value),
            };
            if stays {
                value.clone_from(own);
            }
        }
        values
    }

    fn of_update(
        &self,
        update: StackUpdate,
        explanation: Explanation,
        overrides: &Values,
        mut prediction: Prediction,
    ) -> Prediction {
        self.check_values(update, overrides, &mut prediction);
        self.check_template(update, &mut prediction);
        prediction.fails.extend(super::failures::of_resources(update, &explanation));
        let Explanation { mut changes, new_policies, outputs, .. } = explanation;
        for change in
            changes.iter_mut().filter(|it| self.is_template_unknown && it.doubt == Some(Doubt::Macro))
        {
            change.doubt = Some(Doubt::TemplateNotKnown);
        }
        // It stands for nothing in the account.
        for change in changes
            .iter_mut()
            .filter(|it| it.effect.resource.type_name == "AWS::CDK::Metadata" && it.is_certain_loss())
        {
            change.effect.effect = Effect::Update;
        }
        let with_new_policy = |stops_retaining: bool| {
            list(
                new_policies
                    .iter()
                    .filter(|(_, stops)| *stops == stops_retaining)
                    .map(|(resource, _)| resource),
            )
        };
        let (exposed, others) = (with_new_policy(true), with_new_policy(false));
        let may_add = self.template.may_hide_resources();
        let sentences = [
            (
                !exposed.is_empty(),
                format!("A later deletion or replacement will no longer retain {exposed}."),
            ),
            (!others.is_empty(), format!("The DeletionPolicy or UpdateReplacePolicy of {others} changes.")),
            (
                update.retags,
                "The stack's tags change or may, and CloudFormation passes them on to its resources.".into(),
            ),
            (may_add, "Resources may be created that are not listed.".into()),
        ];
        prediction
            .other_changes
            .extend(sentences.into_iter().filter_map(|(applies, it)| applies.then_some(it)));
        prediction.no_op = changes.is_empty()
            && [&prediction.other_changes, &prediction.fails, &prediction.may_fail]
                .iter()
                .all(|it| it.is_empty());
        if !outputs.is_empty() {
            let ignored = if prediction.no_op { " By itself, that may not count as an update." } else { "" };
            prediction
                .other_changes
                .push(format!("These outputs change or may: {}.{ignored}", list(outputs.keys())));
        }
        let is_hidden = |key: &&String| {
            let values = overrides.get(*key).zip(self.values.get(*key));
            values.is_some_and(|(own, of_set)| !self.template.parameters()[*key].is_same(own, of_set))
        };
        Prediction {
            changes,
            masked: self.changed_keys.iter().filter(is_hidden).cloned().collect(),
            ..prediction
        }
    }

    /// What differs between the stack and the set as it is now.
    fn missed_by(&self, update: StackUpdate, overrides: &Values) -> Vec<String> {
        let StackUpdate { at, before, existing, .. } = update;
        let mut values = Self::overridden(&self.values_before, &self.template_before, overrides);
        let is_same = |(key, own): &(&String, &String)| {
            let parameter = self.template_before.parameters().get(*key).zip(values.get(*key));
            parameter.is_some_and(|(parameter, value)| is_mask(own) || parameter.is_same(own, value))
        };
        let same: Values =
            before.values.iter().filter(is_same).map(|(key, own)| (key.clone(), own.clone())).collect();
        values.extend(same);
        if values == *before.values && before.template.is_same(&self.template_before) {
            return Vec::new();
        }
        let [own, of_set] =
            [before.template, &self.template_before].map(Template::assuming_hidden_values_stay);
        let before = Deployment { template: &own, ..before };
        let at_any_update = effects_of_update(at, before, existing, before);
        let effects =
            effects_of_update(at, before, existing, Deployment { template: &of_set, values: &values });
        let missed = effects.into_iter().filter(|it| !at_any_update.contains(it));
        missed.map(|ResourceEffect { resource, .. }| resource.logical_id).collect()
    }
}
