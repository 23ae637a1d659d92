//! What the templates and values alone show that CloudFormation will refuse.

use super::{ChangedSet, Prediction};
use crate::{
    model::{Values, is_mask},
    template::{Doubt, Effect, Explanation, StackUpdate, constraints::Objection},
};

impl ChangedSet {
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
