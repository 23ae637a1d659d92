//! Why an action is not taken yet.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter};

use super::SideEffect;
use crate::model::{AccountId, Allowance, Mode, ReadError};

/// A finding shows the earliest of its holds in this order.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "kebab-case")]
#[strum_discriminants(
    name(HoldCode),
    derive(PartialOrd, Ord, Serialize, Deserialize, strum::Display, EnumIter)
)]
#[strum_discriminants(serde(rename_all = "kebab-case"), strum(serialize_all = "kebab-case"))]
pub enum Hold {
    Ignored(Option<String>),
    ControlTower,
    NoTargets,
    ReportMode,
    Paused,
    Blocked(String),
    Inert,
    Unread(ReadError),
    Rejected(String),
    Protected,
    DataLoss(Vec<String>),
    KeepsAccess(Vec<String>),
    KeptDataImports(Vec<String>),
    BackInScope { import_command: String },
    RetainedByOther,
    NameInLedger { resource: String, set: String },
    AccountWide(Vec<String>),
    RoleInUse { role: String, users: Vec<String> },
    OutputInUse(Vec<String>),
    Uncovered,
    TargetRemoved,
    RemovedByOther,
    SecretOverride(Vec<String>),
    QuestionMarks(Vec<String>),
    Cap { accounts: usize, limit: u32 },
    Fight(Option<String>),
    Exhausted(String),
    NotTried(String),
    Canary(AccountId),
    SideEffects(#[serde(deserialize_with = "super::side_effect::migrated")] Vec<SideEffect>),
    ComesBackEmpty(Vec<String>),
    Leftovers(Vec<String>),
    Rollout,
    CauseRemains,
    Unasked,
    NeedsApproval(Allowance),
    WaitingChangeSet(Vec<String>),
    EarlierMode(Mode),
    ApproveMode,
    DetachedStack(DetachedStack),
    ExportInUse { export: String, importers: Vec<String> },
    NameCollision { resource: String, set: String },
    InstancesRecorded(usize),
    Dependency(String),
    Calendar { opens: Option<Timestamp>, because: String },
    Grace(Timestamp),
    Backoff(Timestamp),
    Busy,
    Queued,
    NotInPlan,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum DetachedStack {
    Importable {
        name: String,
        import_command: String,
    },
    ImportFailed {
        to_import: String,
        import_command: String,
    },
    /// As format 1 first stored it.
    Named(String),
}

/// How far a finding is from being repaired. Of several holds, the one that is hardest to lift decides.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Runnable,
    WaitingForTime,
    /// Another repair, or a person's work, goes first.
    WaitingForOtherWork,
    WaitingForApproval,
    /// To the policy or the stack. Approval cannot stand in for it.
    WaitingForChange,
    Ignored,
}

impl Hold {
    /// Unlike `Busy`, it lets people be told of the finding.
    pub fn behind_stuck_operation() -> Self {
        Self::Dependency("the stuck operation".into())
    }

    pub fn code(&self) -> HoldCode {
        self.into()
    }

    pub fn standing(&self) -> Standing {
        use HoldCode::*;
        match self.code() {
            Unread | Calendar | Grace | Backoff | Busy => Standing::WaitingForTime,
            Paused | DetachedStack | ExportInUse | NameCollision | InstancesRecorded | Dependency
            | Queued | NotInPlan => Standing::WaitingForOtherWork,
            Protected | DataLoss | Uncovered | TargetRemoved | Cap | Fight | Exhausted | Canary
            | SideEffects | ComesBackEmpty | Leftovers | Rollout | CauseRemains | Unasked | NeedsApproval
            | ApproveMode | AccountWide | RoleInUse | RemovedByOther | SecretOverride | QuestionMarks
            | NotTried | Rejected | WaitingChangeSet | EarlierMode | OutputInUse | KeepsAccess
            | KeptDataImports | BackInScope | RetainedByOther | NameInLedger => Standing::WaitingForApproval,
            ControlTower | NoTargets | ReportMode | Blocked | Inert => Standing::WaitingForChange,
            Ignored => Standing::Ignored,
        }
    }

    /// Whether it is routine, and no reason by itself to tell anyone.
    pub fn is_quiet(&self) -> bool {
        use HoldCode::*;
        matches!(self.code(), Calendar | Grace | Busy | Queued | NotInPlan)
    }

    /// Whether another repair in the same run can lift it.
    pub fn waits_for_a_repair(&self) -> bool {
        use HoldCode::*;
        matches!(
            self.code(),
            Queued
                | Dependency
                | ExportInUse
                | NameCollision
                | InstancesRecorded
                | Canary
                | AccountWide
                | RoleInUse
                | OutputInUse
        )
    }

    /// The mode that it is held for.
    pub fn mode(&self) -> Option<Mode> {
        let of_now = [(Self::ReportMode, Mode::Report), (Self::ApproveMode, Mode::Approve)];
        let earlier = if let Self::EarlierMode(mode) = self { Some(*mode) } else { None };
        earlier.or(of_now.into_iter().find(|(hold, _)| hold == self).map(|(_, mode)| mode))
    }

    pub fn due_time(&self) -> Option<Timestamp> {
        if let Self::Grace(at) | Self::Backoff(at) = self { Some(*at) } else { None }
    }

    pub fn read_error(&self) -> Option<&ReadError> {
        if let Self::Unread(error) = self { Some(error) } else { None }
    }
}
