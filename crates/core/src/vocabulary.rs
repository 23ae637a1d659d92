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
        AccountClosed, Inoperable, Orphaned, Missing, StackDeleted, ResourceDeleted, Failed, Outdated,
        OverrideDrift, Masked, Stale, StaleTarget, Untagged, UpdateLoop, Unknown,
    }
}

words! {
    Repair {
        CreateInstance, UpdateInstance, DeleteInstance, DetachInstance, RebuildInstance, ClearOverride,
        SyncStack, RestoreResource, DropTarget, TagSet,
    }
}

words! {
    /// What a set's `allow` list may hold.
    Allowance { SyncStack, RebuildInstance, ClearOverride, TagSet, DeleteData }
}

words! {
    Mode { Report, Approve, Auto }
}

words! {
    OnRemoval { Delete, Retain }
}

impl Kind {
    /// The least depth at which this kind can be seen.
    pub fn depth(self) -> Depth {
        match self {
            Self::ResourceDeleted => Depth::Drift,
            Self::StackDeleted | Self::Masked | Self::Stale => Depth::Stacks,
            _ => Depth::Instances,
        }
    }
}

impl Repair {
    /// The entry of `allow` without which this repair needs approval.
    pub fn allowance(self) -> Option<Allowance> {
        match self {
            Self::SyncStack => Some(Allowance::SyncStack),
            Self::RebuildInstance => Some(Allowance::RebuildInstance),
            Self::ClearOverride => Some(Allowance::ClearOverride),
            Self::TagSet => Some(Allowance::TagSet),
            _ => None,
        }
    }

    pub fn removes_instance(self) -> bool {
        matches!(self, Self::DeleteInstance | Self::DetachInstance | Self::RebuildInstance)
    }

    pub fn uses_change_set(self) -> bool {
        matches!(self, Self::SyncStack | Self::RestoreResource)
    }
}
