//! The names of findings, repairs and depths. Policies, JSON output and messages all spell them so.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($variants:tt)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, Display, EnumIter, EnumString)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
        pub enum $name { $($variants)* }
    };
}

words! {
    /// How far a run looks. Each depth includes the ones before it.
    Depth { Instances, Stacks, Drift }
}

words! {
    /// Where an instance has several findings, the earliest in this order is repaired first.
    Kind {
        AccountClosed, Inoperable, Orphaned, LeftBehind, Missing, StackDeleted, StackBroken, ResourceDeleted, Failed,
        Outdated, OverrideDrift, Masked, Stale, ResourceModified, StaleTarget, Untagged, UpdateLoop,
        OperationStuck, AutoDeletesData, Unknown,
    }
}

words! {
    Repair {
        CreateInstance, UpdateInstance, DeleteInstance, DetachInstance, RebuildInstance, ClearOverride,
        SyncStack, RestoreResource, RevertResource, ContinueRollback, DropTarget, TagSet, RetainResources,
        DeleteStack,
    }
}

words! {
    /// What a set's `allow` list may hold.
    Allowance {
        SyncStack, RebuildInstance, ClearOverride, TagSet, DeleteData, RecreateRemoved, RevertResource,
        ContinueRollback,
    }
}

words! {
    Mode { Report, Approve, Auto }
}

words! {
    OnRemoval { Delete, Retain, KeepData }
}

impl Kind {
    /// The least depth at which this kind can be seen.
    pub fn depth(self) -> Depth {
        use Kind::*;
        match self {
            ResourceDeleted | ResourceModified => Depth::Drift,
            StackDeleted | StackBroken | Masked | Stale => Depth::Stacks,
            AccountClosed | Inoperable | Orphaned | Missing | Failed | Outdated | OverrideDrift
            | StaleTarget | Untagged | UpdateLoop | OperationStuck | Unknown | LeftBehind
            | AutoDeletesData => Depth::Instances,
        }
    }

    /// A stack that should not be there, with or without its instance.
    pub fn is_out_of_place(self) -> bool {
        matches!(self, Self::Orphaned | Self::LeftBehind)
    }

    /// Whether moving an account can bring it about, and moving it back make it go.
    pub fn follows_placement(self) -> bool {
        use Kind::*;
        match self {
            Missing | Orphaned | LeftBehind | OverrideDrift | AccountClosed => true,
            Inoperable | StackDeleted | ResourceDeleted | Failed | Outdated | Masked | Stale
            | StaleTarget | Untagged | UpdateLoop | Unknown | StackBroken | ResourceModified
            | OperationStuck | AutoDeletesData => false,
        }
    }
}

impl Repair {
    /// The entry of `allow` without which this repair needs approval.
    pub fn allowance(self) -> Option<Allowance> {
        use Repair::*;
        match self {
            SyncStack => Some(Allowance::SyncStack),
            RebuildInstance => Some(Allowance::RebuildInstance),
            ClearOverride => Some(Allowance::ClearOverride),
            TagSet => Some(Allowance::TagSet),
            RevertResource => Some(Allowance::RevertResource),
            ContinueRollback => Some(Allowance::ContinueRollback),
            CreateInstance | UpdateInstance | DeleteInstance | DetachInstance | RestoreResource
            | DropTarget | RetainResources | DeleteStack => None,
        }
    }

    pub fn removes_instance(self) -> bool {
        use Repair::*;
        match self {
            DeleteInstance | DetachInstance | RebuildInstance => true,
            CreateInstance | UpdateInstance | ClearOverride | SyncStack | RestoreResource
            | RevertResource | ContinueRollback | DropTarget | TagSet | RetainResources | DeleteStack => {
                false
            }
        }
    }

    pub fn uses_change_set(self) -> bool {
        use Repair::*;
        match self {
            SyncStack | RestoreResource | RevertResource | RetainResources => true,
            CreateInstance | UpdateInstance | ClearOverride | DeleteInstance | DetachInstance
            | RebuildInstance | ContinueRollback | DropTarget | TagSet | DeleteStack => false,
        }
    }

    /// Whether it is made on the member stack itself, past StackSets.
    pub fn acts_on_stack(self) -> bool {
        self.uses_change_set() || [Self::ContinueRollback, Self::DeleteStack].contains(&self)
    }

    /// Whether it deploys the set's definition, now or in its second half.
    pub fn deploys_definition(self) -> bool {
        use Repair::*;
        match self {
            CreateInstance | UpdateInstance | ClearOverride | RebuildInstance | SyncStack | TagSet => true,
            DeleteInstance | DetachInstance | RestoreResource | RevertResource | ContinueRollback
            | DropTarget | RetainResources | DeleteStack => false,
        }
    }
}
