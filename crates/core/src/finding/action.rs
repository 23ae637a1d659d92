//! The repairs, each with what its request will say.

use std::collections::{BTreeMap, BTreeSet};

use super::StackEffect;
use crate::{
    model::{Digest, Instance, OuId, Overrides, Region, Repair, Resource, StackId, StackSet, Values},
    template::FixedName,
};

/// The overrides that are stackmend's, each with a digest of its value.
pub type Ownership = BTreeMap<String, Digest>;

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    CreateInstance(Creation),
    /// With no `overrides`, they are left as they are.
    UpdateInstance {
        instance: InstanceAddress,
        overrides: Option<OverrideChange>,
    },
    /// Drops every override but those `kept`.
    ClearOverride {
        instance: InstanceAddress,
        kept: BTreeSet<String>,
    },
    /// `deletes_stack` is false where the instance has no stack left.
    DeleteInstance {
        instance: InstanceAddress,
        deletes_stack: bool,
    },
    DetachInstance {
        instance: InstanceAddress,
    },
    /// Removes the instance. The creation that follows gets `overrides`.
    RebuildInstance {
        instance: InstanceAddress,
        deletes_stack: bool,
        overrides: Values,
    },
    SyncStack {
        instance: InstanceAddress,
        parameters: Overrides,
        /// The stack has the set's template already, and the set's copy is not fit to send.
        keeps_template: bool,
    },
    RestoreResource {
        instance: InstanceAddress,
        resources: Vec<Resource>,
    },
    RevertResource {
        instance: InstanceAddress,
        resources: Vec<Resource>,
    },
    /// It never skips a resource.
    ContinueRollback {
        instance: InstanceAddress,
    },
    /// Sets `DeletionPolicy: Retain` on what the deletion that follows is to keep.
    RetainResources {
        instance: InstanceAddress,
    },
    /// Of a stack that auto-deployment has left behind. `instance` is the one that had it.
    DeleteStack {
        instance: InstanceAddress,
    },
    DropTarget {
        ou: OuId,
        regions: BTreeSet<Region>,
    },
    /// All of the set's tags afterwards.
    TagSet {
        tags: Values,
    },
}

/// An existing instance, as StackSets records it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct InstanceAddress {
    /// None on self-managed sets.
    pub ou: Option<OuId>,
    pub stack: Option<StackId>,
}

impl From<&Instance> for InstanceAddress {
    fn from(instance: &Instance) -> Self {
        Self { ou: instance.ou.clone(), stack: instance.stack.clone() }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Creation {
    /// None on self-managed sets.
    pub ou: Option<OuId>,
    pub overrides: Values,
    pub owned: Ownership,
    pub completes_rebuild: bool,
    /// The rebuild's first half took the OU out of a set that the policy follows, and this puts it back.
    pub restores_target: bool,
    /// The names that the new stack would take. They hold parameter values, so they are not stored.
    pub fixed_names: Vec<FixedName>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct OverrideChange {
    pub overrides: Overrides,
    pub owned: Ownership,
}

impl Action {
    pub fn update(instance: impl Into<InstanceAddress>) -> Self {
        Self::UpdateInstance { instance: instance.into(), overrides: None }
    }

    /// The stack is assumed to exist until a read shows otherwise, so that the cap counts it meanwhile.
    pub fn delete(instance: impl Into<InstanceAddress>) -> Self {
        let instance = instance.into();
        Self::DeleteInstance { deletes_stack: instance.stack.is_some(), instance }
    }

    pub fn detach(instance: impl Into<InstanceAddress>) -> Self {
        Self::DetachInstance { instance: instance.into() }
    }

    pub fn rebuild(instance: impl Into<InstanceAddress>) -> Self {
        let instance = instance.into();
        Self::RebuildInstance { deletes_stack: instance.stack.is_some(), instance, overrides: Values::new() }
    }

    pub fn repair(&self) -> Repair {
        match self {
            Self::CreateInstance(_) => Repair::CreateInstance,
            Self::UpdateInstance { .. } => Repair::UpdateInstance,
            Self::ClearOverride { .. } => Repair::ClearOverride,
            Self::DeleteInstance { .. } => Repair::DeleteInstance,
            Self::DetachInstance { .. } => Repair::DetachInstance,
            Self::RebuildInstance { .. } => Repair::RebuildInstance,
            Self::SyncStack { .. } => Repair::SyncStack,
            Self::RestoreResource { .. } => Repair::RestoreResource,
            Self::RevertResource { .. } => Repair::RevertResource,
            Self::ContinueRollback { .. } => Repair::ContinueRollback,
            Self::RetainResources { .. } => Repair::RetainResources,
            Self::DeleteStack { .. } => Repair::DeleteStack,
            Self::DropTarget { .. } => Repair::DropTarget,
            Self::TagSet { .. } => Repair::TagSet,
        }
    }

    pub fn instance(&self) -> Option<&InstanceAddress> {
        match self {
            Self::UpdateInstance { instance, .. }
            | Self::ClearOverride { instance, .. }
            | Self::DeleteInstance { instance, .. }
            | Self::DetachInstance { instance }
            | Self::RebuildInstance { instance, .. }
            | Self::SyncStack { instance, .. }
            | Self::RestoreResource { instance, .. }
            | Self::RevertResource { instance, .. }
            | Self::RetainResources { instance }
            | Self::DeleteStack { instance }
            | Self::ContinueRollback { instance } => Some(instance),
            Self::CreateInstance(_) | Self::DropTarget { .. } | Self::TagSet { .. } => None,
        }
    }

    pub fn stack(&self) -> Option<&StackId> {
        self.instance()?.stack.as_ref()
    }

    pub fn creation(&self) -> Option<&Creation> {
        if let Self::CreateInstance(creation) = self { Some(creation) } else { None }
    }

    /// For `retain-resources`, that of the deletion which it prepares.
    pub fn stack_effect(&self) -> Option<StackEffect> {
        match self {
            Self::DeleteInstance { deletes_stack, .. } | Self::RebuildInstance { deletes_stack, .. } => {
                deletes_stack.then_some(StackEffect::Delete)
            }
            Self::RetainResources { .. } | Self::DeleteStack { .. } => Some(StackEffect::Delete),
            Self::DetachInstance { instance } => instance.stack.as_ref().map(|_| StackEffect::Release),
            Self::CreateInstance(_)
            | Self::UpdateInstance { .. }
            | Self::ClearOverride { .. }
            | Self::SyncStack { .. }
            | Self::RestoreResource { .. }
            | Self::RevertResource { .. }
            | Self::ContinueRollback { .. }
            | Self::DropTarget { .. }
            | Self::TagSet { .. } => None,
        }
    }

    pub fn deletes_stack(&self) -> bool {
        self.stack_effect() == Some(StackEffect::Delete)
    }

    /// The instance's recorded OU, where a StackSets request addresses it by that.
    pub fn recorded_ou(&self) -> Option<&OuId> {
        self.instance().filter(|_| !self.repair().acts_on_stack())?.ou.as_ref()
    }

    /// The parameter values that it carries. None where it leaves them as they are.
    pub fn parameters(&self) -> Option<Overrides> {
        let all_set = |values: &Values| values.iter().map(|(k, v)| (k.clone(), Some(v.clone()))).collect();
        match self {
            Self::CreateInstance(Creation { overrides, .. }) => {
                (!overrides.is_empty()).then(|| all_set(overrides))
            }
            Self::UpdateInstance { overrides, .. } => {
                overrides.as_ref().map(|change| change.overrides.clone())
            }
            Self::ClearOverride { kept, .. } => Some(kept.iter().map(|key| (key.clone(), None)).collect()),
            Self::RebuildInstance { overrides, .. } => Some(all_set(overrides)),
            Self::SyncStack { parameters, .. } => Some(parameters.clone()),
            Self::DeleteInstance { .. }
            | Self::RetainResources { .. }
            | Self::DeleteStack { .. }
            | Self::DetachInstance { .. }
            | Self::RestoreResource { .. }
            | Self::RevertResource { .. }
            | Self::ContinueRollback { .. }
            | Self::DropTarget { .. }
            | Self::TagSet { .. } => None,
        }
    }

    /// Whether it changes an existing instance's overrides.
    pub fn chooses_overrides(&self) -> bool {
        matches!(self, Self::UpdateInstance { overrides: Some(_), .. } | Self::ClearOverride { .. })
    }

    /// The overrides that it makes stackmend's, where it sets any.
    pub fn owned(&self) -> Option<&Ownership> {
        match self {
            Self::CreateInstance(creation) => Some(&creation.owned),
            Self::UpdateInstance { overrides, .. } => overrides.as_ref().map(|change| &change.owned),
            Self::ClearOverride { .. }
            | Self::RetainResources { .. }
            | Self::DeleteStack { .. }
            | Self::DeleteInstance { .. }
            | Self::DetachInstance { .. }
            | Self::RebuildInstance { .. }
            | Self::SyncStack { .. }
            | Self::RestoreResource { .. }
            | Self::RevertResource { .. }
            | Self::ContinueRollback { .. }
            | Self::DropTarget { .. }
            | Self::TagSet { .. } => None,
        }
    }

    /// The deleted resources that it brings back.
    pub fn restores(&self) -> &[Resource] {
        if let Self::RestoreResource { resources, .. } = self { resources } else { &[] }
    }

    /// The edited resources that it sets back.
    pub fn reverts(&self) -> &[Resource] {
        if let Self::RevertResource { resources, .. } = self { resources } else { &[] }
    }

    /// Whether it is a drift-aware change set, which undoes all of the stack's drift.
    pub fn reverts_drift(&self) -> bool {
        matches!(self, Self::RestoreResource { .. } | Self::RevertResource { .. })
    }

    /// Whether it carries the set's template, as AWS returned it.
    pub fn sends_template(&self, set: &StackSet) -> bool {
        matches!(self, Self::SyncStack { keeps_template: false, .. }) && set.template_fits_a_request()
    }

    /// Equal for two actions if the success of one speaks for the other. Removing an instance that has no
    /// stack says nothing about deleting one, nor one choice of overrides about another.
    pub fn proves(&self) -> Digest {
        Digest::of(&(
            self.repair(),
            self.deletes_stack(),
            self.parameters().filter(|_| self.chooses_overrides()),
        ))
    }
}
