//! What creating, updating or deleting a stack would do to each of its resources.

mod afterwards;
mod causes;
mod conditional;
mod deleters;
mod difference;
mod expiry_rules;
mod explanation;
mod handlers;
mod kept;
mod live;
mod overwrites;
mod properties;
mod reach;
mod retention;
mod revert;
mod rollback;
mod scaling;
mod shrink;
mod state;
mod update;

use serde::{Deserialize, Serialize};

pub use self::{
    afterwards::{Import, Kept},
    explanation::{Doubt, Explanation, ResourceChange},
    live::StackUpdate,
    reach::Reach,
    revert::effects_of_revert,
    rollback::effects_of_rollback,
    update::{effects_of_update, effects_of_update_with_tags},
};
use super::{
    Template, TypeClass,
    evaluate::Evaluator,
    node::Node,
    resource_types::class_of,
    transforms::is_expanded,
    value::{IF, Value},
};
use crate::model::{AccountRegion, Resource, Values};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Effect {
    Create,
    /// Changed in place, or perhaps changed, with nothing lost.
    Update,
    /// Changed in place, or added, so that data is dropped or overwritten or members end. For a type that is
    /// configuration, also if that only may be.
    Shrink,
    /// A new one is made, and the old one deleted.
    Replace,
    Delete,
    /// It leaves the stack, or may, and stays in the account.
    Keep,
    /// It may be shrunk, replaced or deleted.
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ResourceEffect {
    pub resource: Resource,
    pub effect: Effect,
    /// Its type is configuration, but its properties make it data, as an archive does a topic.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub holds_state: bool,
    /// Of what outlives a stack's deletion.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept: Option<Box<Kept>>,
}

impl ResourceEffect {
    pub fn new(resource: Resource, effect: Effect) -> Self {
        Self { resource, effect, holds_state: false, kept: None }
    }

    pub fn class(&self) -> TypeClass {
        if self.holds_state { TypeClass::Data } else { class_of(&self.resource.type_name) }
    }
}

/// Notes which resources are data by the properties that they have in `deployed`.
fn classed(
    at: &AccountRegion,
    deployed: Deployment,
    mut effects: Vec<ResourceEffect>,
) -> Vec<ResourceEffect> {
    let mut evaluator = Evaluator::new(at, deployed);
    for it in effects.iter_mut().filter(|it| it.effect != Effect::Create) {
        it.holds_state = state::holds_state(deployed.template, &mut evaluator, it);
    }
    effects
}

pub(super) fn tags_may_replace(type_name: &str) -> bool {
    properties::replacement_by_tags(type_name) != difference::Difference::None
}

/// A template and its parameters. One with no value takes its default. A NoEcho value is never read.
#[derive(Clone, Copy)]
pub struct Deployment<'a> {
    pub template: &'a Template,
    pub values: &'a Values,
}

/// `Create` for each resource whose Condition is not known to be false.
pub fn effects_of_creation(at: &AccountRegion, after: Deployment) -> Vec<ResourceEffect> {
    let resources = declared_in(at, after).into_iter();
    resources.map(|resource| ResourceEffect::new(resource, Effect::Create)).collect()
}

/// `Delete` or `Keep` for each of `existing`, or `Unknown` where its `DeletionPolicy` cannot be worked out.
/// Retained data that a delete handler may empty is also a `Shrink`.
pub fn effects_of_deletion(
    at: &AccountRegion,
    before: Deployment,
    existing: &[Resource],
) -> Vec<ResourceEffect> {
    let mut evaluator = Evaluator::new(at, before);
    let is_rewritten = before.template.may_be_rewritten();
    let effects = sorted(existing.iter().map(|resource| {
        let body = before.template.declaration(resource).filter(|_| !is_rewritten);
        let effect = body.map_or(Effect::Unknown, |body| removal(&mut evaluator, body));
        ResourceEffect::new(resource.clone(), effect)
    }));
    let mut effects = classed(at, before, effects);
    for it in effects.iter_mut().filter(|it| it.effect == Effect::Keep) {
        it.kept =
            Some(Box::new(afterwards::of(at, before, &it.resource))).filter(|it| **it != Kept::default());
    }
    let deleted = effects.iter().filter(|it| it.effect.is_loss()).map(|it| &it.resource);
    let retained = effects.iter().filter(|it| it.effect == Effect::Keep && it.class() == TypeClass::Data);
    let emptied =
        before.emptied_by_handlers(at, existing, deleted, retained.map(|it| &it.resource).collect());
    let emptied = effects.iter().filter(|it| emptied.contains(&&it.resource));
    let shrunk =
        Vec::from_iter(emptied.map(|it| ResourceEffect { effect: Effect::Shrink, kept: None, ..it.clone() }));
    sorted(shrunk.into_iter().chain(effects))
}

impl Template {
    /// The resources that a stack has or may have. If a macro may add some, an opaque one stands for them.
    pub fn resources_in(&self, at: &AccountRegion, values: &Values) -> Vec<Resource> {
        let mut resources = declared_in(at, Deployment { template: self, values });
        if self.may_hide_resources() {
            resources.push(unmade("Fn::Transform", "AWS::CloudFormation::Transform"));
            resources.sort();
        }
        resources
    }

    /// None if the template does not show how this resource is declared.
    pub(super) fn declaration(&self, resource: &Resource) -> Option<&Node> {
        let body = self.resource(&resource.logical_id);
        (body["Type"].text() == Some(&resource.type_name) && !is_expanded_body(body)).then_some(body)
    }
}

fn is_expanded_body(body: &Node) -> bool {
    body.has_key("Fn::Transform") || body["Type"].text().is_some_and(is_expanded)
}

fn declared_in(at: &AccountRegion, deployment: Deployment) -> Vec<Resource> {
    let mut evaluator = Evaluator::new(at, deployment);
    let is_rewritten = deployment.template.may_be_rewritten();
    let declared = deployment.template.declared();
    declared
        .filter(|(_, _, body)| is_rewritten || evaluator.condition_of(body).flag() != Some(false))
        .map(|(logical_id, type_name, _)| unmade(logical_id, type_name))
        .collect()
}

fn unmade(logical_id: &str, type_name: &str) -> Resource {
    Resource { logical_id: logical_id.to_owned(), type_name: type_name.to_owned(), physical_id: None }
}

fn sorted(effects: impl Iterator<Item = ResourceEffect>) -> Vec<ResourceEffect> {
    let mut effects: Vec<_> = effects.collect();
    effects.sort();
    effects
}

/// What becomes of a resource that leaves its stack.
fn removal(evaluator: &mut Evaluator, body: &Node) -> Effect {
    match retains(&evaluator.value(&body["DeletionPolicy"])) {
        Some(true) => Effect::Keep,
        Some(false) => Effect::Delete,
        None => Effect::Unknown,
    }
}

/// Reads a `DeletionPolicy` or an `UpdateReplacePolicy`. A snapshot is not the resource.
fn retains(policy: &Value) -> Option<bool> {
    match (policy, policy.text()) {
        (Value::Absent, _) | (_, Some("Delete" | "Snapshot")) => Some(false),
        (_, Some("Retain" | "RetainExceptOnCreate")) => Some(true),
        (Value::Call(IF, arguments), _) => {
            let [_, then, otherwise] = &arguments[..] else { return None };
            retains(then).filter(|then| retains(otherwise) == Some(*then))
        }
        _ => None,
    }
}
