//! What an action would do. Guards, previews, approvals, messages and the history all read this one value.

use serde::{Deserialize, Serialize};

use crate::{
    model::Resource,
    template::{Effect, ResourceEffect, TypeClass},
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Impact {
    /// None where the stack stays in its set.
    pub stack: Option<StackEffect>,
    /// Resources that it leaves untouched are not listed.
    pub resources: Vec<ResourceEffect>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StackEffect {
    Delete,
    /// The stack stays in the account, outside the set. That is not easily undone.
    Release,
}

impl Effect {
    pub fn is_loss(self) -> bool {
        match self {
            Self::Shrink | Self::Replace | Self::Delete | Self::Unknown => true,
            Self::Create | Self::Update | Self::Keep => false,
        }
    }
}

impl ResourceEffect {
    pub fn loses_data(&self) -> bool {
        self.effect == Effect::Shrink || self.effect.is_loss() && self.class() != TypeClass::Configuration
    }

    /// Whether the resource that is there now may cease to exist.
    pub fn may_destroy(&self) -> bool {
        self.effect.is_loss() && self.effect != Effect::Shrink
    }
}

impl Impact {
    pub fn is_empty(&self) -> bool {
        self.stack.is_none() && self.resources.is_empty()
    }

    pub fn add(&mut self, effects: impl IntoIterator<Item = ResourceEffect>) {
        self.resources.extend(effects);
        self.resources.sort();
        self.resources.dedup();
    }

    pub fn with(&self, effect: Effect) -> impl Iterator<Item = &Resource> {
        self.resources.iter().filter(move |it| it.effect == effect).map(|it| &it.resource)
    }

    /// What is, or may be, deleted, replaced or shrunk.
    pub fn lost(&self) -> impl Iterator<Item = &Resource> {
        self.resources.iter().filter(|it| it.effect.is_loss()).map(|it| &it.resource)
    }

    /// What is to be kept, and the stack's template does not retain yet.
    pub fn to_retain(&self) -> Vec<&Resource> {
        let needs_edit = |it: &&ResourceEffect| it.kept.as_ref().is_some_and(|kept| kept.needs_edit);
        self.resources.iter().filter(needs_edit).map(|it| &it.resource).collect()
    }

    /// What may cease to exist.
    pub fn destroyed(&self) -> impl Iterator<Item = &Resource> {
        self.resources.iter().filter(|it| it.may_destroy()).map(|it| &it.resource)
    }

    pub fn loses_anything(&self) -> bool {
        self.stack.is_some() || self.lost().next().is_some()
    }

    pub fn deletes_or_releases(&self) -> bool {
        self.stack.is_some() || self.with(Effect::Delete).chain(self.with(Effect::Unknown)).next().is_some()
    }

    /// The resources by effect, the gravest first, each group with a word for before and after the repair.
    pub fn groups(&self) -> impl Iterator<Item = ([&'static str; 2], Effect, Vec<&Resource>)> {
        let order = [
            (["Destroys", "Deleted"], Effect::Delete),
            (["Replaces", "Replaced"], Effect::Replace),
            (["Shrinks", "Shrunk"], Effect::Shrink),
            (["At risk", "At risk"], Effect::Unknown),
            (["Retains", "Retained"], Effect::Keep),
            (["Updates", "Updated"], Effect::Update),
            (["Creates", "Created"], Effect::Create),
        ];
        let groups =
            order.into_iter().map(|(words, effect)| (words, effect, Vec::from_iter(self.with(effect))));
        groups.filter(|(.., resources)| !resources.is_empty())
    }
}
