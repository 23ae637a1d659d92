//! What the templates and values alone show that CloudFormation will refuse.

use super::{ChangedSet, Prediction};
use crate::{
    model::{Values, is_mask},
    template::{
        Doubt, Effect, Explanation, StackUpdate, Template,
        constraints::Objection,
        resource_types::{NESTED_STACK, is_unlisted},
    },
};

impl ChangedSet {
    /// What the stack's present template has too is no fault, since CloudFormation has accepted that.
    pub(super) fn check_template(&self, update: StackUpdate, prediction: &mut Prediction) {
        let StackUpdate { at, before, after, existing, .. } = update;
        let faults = after.faults_at(at);
        if !faults.is_empty() {
            let accepted = if existing.is_empty() { Default::default() } else { before.faults_at(at) };
            prediction.fails.extend(faults.difference(&accepted).cloned());
        }
        let is_refused = |it: &Template| {
            it.has_transform() || it.resources().iter().any(|it| it.type_name == NESTED_STACK)
        };
        if self.set.service_managed
            && !self.is_template_unknown
            && is_refused(&self.template)
            && !is_refused(&self.template_before)
        {
            prediction.may_fail.push(
                "AWS documents that a service-managed set takes no transform and no nested stack.".into(),
            );
        }
        let present = before.template.resources();
        for new in after.template.resources().iter().filter(|it| is_unlisted(&it.type_name)) {
            let doubt = format!("stackmend does not know the type of {new}. Check its spelling.");
            prediction
                .may_fail
                .extend(present.iter().all(|it| it.type_name != new.type_name).then_some(doubt));
        }
    }

    pub(super) fn check_values(&self, update: StackUpdate, overrides: &Values, prediction: &mut Prediction) {
        for (key, parameter) in self.template.parameters() {
            let Some(of_set) = self.values.get(key) else {
                prediction.fails.push(format!("The parameter {key} has no value, and no default."));
                continue;
            };
            let is_as_constrained = self.template.constrains_like(&self.template_before, key);
            // The set's value must pass even where an override hides it.
            let values = [
                (
                    Some(of_set),
                    "The set's value",
                    !self.changed_keys.contains(key) && self.values_before.contains_key(key),
                ),
                (overrides.get(key), "The override", true),
            ];
            for (value, whose, was_accepted) in values {
                let Some(value) = value.filter(|_| !(was_accepted && is_as_constrained)) else { continue };
                if is_mask(value) || parameter.from_ssm {
                    let is_in_use = update.before.values.contains_key(key) && !is_as_constrained;
                    let doubt = format!("{whose} of {key} cannot be seen, and must meet new constraints.");
                    prediction.may_fail.extend(is_in_use.then_some(doubt));
                } else if let Some(objection) = self.template.objection_to(key, value) {
                    let sentence = format!("{whose} of {key} {}.", objection.unquoted());
                    match objection {
                        Objection::Certain(_) => prediction.fails.push(sentence),
                        Objection::Possible(_) => prediction.may_fail.push(sentence),
                    }
                }
            }
        }
    }
}

pub(super) fn of_resources(update: StackUpdate, explanation: &Explanation) -> Vec<String> {
    let StackUpdate { at, after, existing, .. } = update;
    let mut reasons = Vec::from_iter(explanation.replaced_under_its_name.iter().map(|resource| {
        format!("{resource} must be replaced, and its fixed name stays. CloudFormation cannot create a second one of that name.")
    }));
    let retyped = explanation.changes.iter().filter(|it| it.doubt == Some(Doubt::OtherType));
    reasons.extend(retyped.map(|it| {
        format!("{} gets another type, which CloudFormation does not permit.", it.effect.resource)
    }));

    let created = explanation.changes.iter().map(|it| &it.effect).filter(|it| it.effect == Effect::Create);
    let created = Vec::from_iter(created.map(|it| &it.resource));
    if !created.is_empty() {
        for name in after.template.fixed_names(after.values, &at.account, &at.region) {
            let new = created.iter().find(|it| it.logical_id == name.logical_id);
            let holder = existing.iter().find(|it| name.collides_with(it, true));
            reasons.extend(new.zip(holder).map(|(new, holder)| {
                format!(
                    "{new} needs the name of {}, which is still there when it is created.",
                    holder.logical_id
                )
            }));
        }
    }
    reasons
}
