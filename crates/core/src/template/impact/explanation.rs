//! An update's effects with their reasons, and what else it changes in the stack, for someone who reviews it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{
    Deployment, Effect, ResourceEffect, StackUpdate,
    causes::Cause,
    difference::{Comparison, Difference},
    retains,
    update::follow,
};
use crate::{
    model::Resource,
    template::{
        evaluate::Evaluator,
        node::Node,
        resource_types::{deploys_stacks, governs_access},
        value::Value,
    },
};

/// Why it cannot be told whether a resource is lost.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Doubt {
    Macro,
    TemplateNotKnown,
    NestedStack,
    OtherType,
    /// Any update may lose it, with this change or without.
    FetchedAfresh,
    ValueNotKnown,
    /// The property changes for sure, and its effect depends on more than the template shows.
    EffectNotKnown,
    /// It is new, and its job is to delete.
    Deleter,
    DeleteHandler,
    RealRetention,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ResourceChange {
    /// Without the physical id.
    pub effect: ResourceEffect,
    /// The top-level ones that change, or may.
    pub properties: Vec<String>,
    /// The properties that make it more than an update in place.
    pub causes: Vec<String>,
    pub doubt: Option<Doubt>,
    /// It is an IAM resource, or its resource policy changes.
    pub changes_access: bool,
}

#[derive(Default)]
pub struct Explanation {
    pub changes: Vec<ResourceChange>,
    pub replaced_under_its_name: Vec<Resource>,
    /// Those whose `DeletionPolicy` or `UpdateReplacePolicy` changes, each with whether it stops retaining.
    pub new_policies: Vec<(Resource, bool)>,
    /// The keys of the outputs that change, come or go, each with whether its export is sure to change or go.
    pub outputs: BTreeMap<String, bool>,
}

struct Reasons {
    properties: Vec<String>,
    causes: Vec<Cause>,
}

impl StackUpdate<'_> {
    /// `effects` are this update's, with whatever further reads have added.
    pub fn explain(self, effects: Vec<ResourceEffect>) -> Explanation {
        let (mut explanation, mut reasons) = (Explanation::default(), BTreeMap::new());
        let by_templates = follow(self, |staying, comparison, neighbours| {
            for declared in staying {
                let (resource, effect) = (declared.resource, declared.judge(comparison, neighbours).0);
                let is_in_place = effect.is_none_or(|effect| effect == Effect::Update);
                let causes = if is_in_place { Vec::new() } else { declared.causes(comparison, neighbours) };
                let properties = declared.changed_properties(comparison).into_keys().collect();
                reasons.insert(resource.logical_id.clone(), Reasons { properties, causes });
                if !is_in_place && declared.is_replaced_under_its_name(comparison, neighbours) {
                    explanation.replaced_under_its_name.push(resource.clone());
                }
            }
            if !self.has_macro() {
                explanation.outputs = self.changed_outputs(comparison);
            }
        });
        explanation.new_policies = self.new_policies(|id| reasons.contains_key(id));

        let is_any_in_doubt = effects.iter().any(|it| matches!(it.effect, Effect::Unknown | Effect::Shrink));
        let at_any_update = match is_any_in_doubt {
            true => follow(Self { after: self.before, retags: false, ..self }, |_, _, _| {}),
            false => Vec::new(),
        };
        for mut effect in effects {
            let resource = &effect.resource;
            let reasons = reasons.remove(&resource.logical_id);
            let is_lost_in =
                |all: &[ResourceEffect]| all.iter().any(|it| it.resource == *resource && it.effect.is_loss());
            let doubt = match (effect.effect, &reasons) {
                (Effect::Create | Effect::Update | Effect::Replace | Effect::Delete | Effect::Keep, _) => {
                    None
                }
                _ if resource.is_nested() || deploys_stacks(&resource.type_name) => Some(Doubt::NestedStack),
                (Effect::Shrink, None) => Some(Doubt::Deleter),
                (Effect::Unknown, None) => Some(self.doubt_about_declaration(resource)),
                (Effect::Shrink, Some(Reasons { causes, .. }))
                    if causes.is_empty()
                        || causes.iter().any(|it| {
                            it.difference == Difference::Certain && it.effect != Effect::Unknown
                        }) =>
                {
                    None
                }
                (_, Some(Reasons { causes, .. })) => {
                    Some(match causes.iter().map(|it| it.difference).max() {
                        None if is_lost_in(&by_templates) => Doubt::DeleteHandler,
                        None => Doubt::RealRetention,
                        Some(Difference::Certain) => Doubt::EffectNotKnown,
                        Some(_) if is_lost_in(&at_any_update) => Doubt::FetchedAfresh,
                        Some(_) => Doubt::ValueNotKnown,
                    })
                }
            };
            let changed = reasons.as_ref().map(|it| &it.properties[..]);
            let changes_access = self.changes_access(resource, changed);
            let (properties, causes) = reasons.map_or_else(Default::default, |it| {
                (it.properties, it.causes.into_iter().map(|it| it.property).collect())
            });
            effect.resource.physical_id = None;
            explanation.changes.push(ResourceChange { effect, properties, causes, doubt, changes_access });
        }
        explanation
    }

    fn has_macro(self) -> bool {
        self.before.template.may_be_rewritten() || self.after.template.may_be_rewritten()
    }

    /// Of a resource that the two templates do not both declare plainly.
    fn doubt_about_declaration(self, resource: &Resource) -> Doubt {
        let wanted = self.after.template.resource(&resource.logical_id);
        if self.has_macro() || self.before.template.declaration(resource).is_none() {
            Doubt::Macro
        } else if wanted["Type"].text().is_some_and(|name| name != resource.type_name) {
            Doubt::OtherType
        } else if self.before.template.resource(&resource.logical_id)["DeletionPolicy"].call().is_some() {
            Doubt::ValueNotKnown
        } else {
            Doubt::Macro
        }
    }

    /// `changed` is None for a resource that comes or goes, with all of its properties.
    fn changes_access(self, resource: &Resource, changed: Option<&[String]>) -> bool {
        let is_changed = |key: &str| {
            resource.type_name.ends_with("Policy")
                || changed.is_none_or(|keys| keys.iter().any(|it| it == key))
        };
        let declared =
            [self.before, self.after].map(|it| &it.template.resource(&resource.logical_id)["Properties"]);
        governs_access(&resource.type_name)
            || declared
                .iter()
                .flat_map(|it| it.entries())
                .any(|(key, value)| is_changed(key) && is_policy(key, value))
    }

    fn new_policies(self, stays: impl Fn(&str) -> bool) -> Vec<(Resource, bool)> {
        let (mut old, mut new) = (Evaluator::new(self.at, self.before), Evaluator::new(self.at, self.after));
        let mut changed = Vec::new();
        for resource in self.existing.iter().filter(|it| stays(&it.logical_id)) {
            let [deployed, wanted] =
                [self.before, self.after].map(|it| it.template.resource(&resource.logical_id));
            let policies = ["DeletionPolicy", "UpdateReplacePolicy"]
                .map(|key| (old.value(&deployed[key]), new.value(&wanted[key])));
            if policies.iter().any(|(was, is)| was != is) {
                let stops =
                    |(was, is): &(Value, Value)| retains(was) == Some(true) && retains(is) != Some(true);
                changed.push((resource.clone(), policies.iter().any(stops)));
            }
        }
        changed
    }

    fn changed_outputs(self, comparison: Comparison) -> BTreeMap<String, bool> {
        let outputs = |deployment: Deployment| {
            let mut evaluator = Evaluator::new(self.at, deployment);
            let mut outputs = BTreeMap::new();
            for (key, body) in deployment.template.root["Outputs"].entries() {
                let condition = evaluator.condition_of(body);
                if condition.flag() != Some(false) {
                    let [name, value] =
                        [&body["Export"]["Name"], &body["Value"]].map(|it| evaluator.value(it));
                    outputs.insert(key.to_owned(), (condition, name, value));
                }
            }
            outputs
        };
        let (old, new) = (outputs(self.before), outputs(self.after));
        let mut changed = BTreeMap::new();
        for key in BTreeSet::from_iter(old.keys().chain(new.keys())) {
            let Some((was, name, value)) = old.get(key) else {
                changed.insert(key.clone(), false);
                continue;
            };
            // An export can move to another key.
            let successor = new.values().find(|it| !name.is_absent() && it.1 == *name).or(new.get(key));
            let difference = successor.map_or(Difference::Certain, |(is, new_name, new_value)| {
                let by_condition = comparison.between(was, is).min(Difference::Possible);
                by_condition.max(comparison.between(name, new_name)).max(comparison.between(value, new_value))
            });
            if difference != Difference::None {
                changed.insert(key.clone(), difference == Difference::Certain);
            }
        }
        changed
    }
}

/// By its name, or by having statements, also in JSON that is given as text.
fn is_policy(key: &str, value: &Node) -> bool {
    const ENDINGS: [&str; 5] =
        ["AccessPolicies", "AccessPolicy", "KeyPolicy", "PolicyDocument", "ResourcePolicy"];
    fn has_statements(node: &Node) -> bool {
        node.has_key("Statement")
            || node.text().is_some_and(|text| text.contains("\"Statement\""))
            || node.items().iter().chain(node.entries().map(|(_, value)| value)).any(has_statements)
    }
    ENDINGS.iter().any(|ending| key.ends_with(ending)) || key.contains("Polic") && has_statements(value)
}
