//! Why an action is not taken yet.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter};

use crate::{
    model::{AccountId, Allowance, ReadError},
    text::list,
};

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
    Protected,
    DataLoss(Vec<String>),
    AccountWide(Vec<String>),
    RoleInUse { role: String, users: Vec<String> },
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
    SideEffects(Vec<String>),
    ComesBackEmpty(Vec<String>),
    Leftovers(Vec<String>),
    Rollout,
    CauseRemains,
    Unasked,
    NeedsApproval(Allowance),
    ApproveMode,
    DetachedStack(DetachedStack),
    ExportInUse { export: String, importers: Vec<String> },
    NameCollision { resource: String, set: String },
    InstancesRecorded(usize),
    Dependency(String),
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

/// What lifts a hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lift {
    /// A change to the policy or the stack. Approval cannot stand in for it.
    Change,
    Approval,
    /// Another repair, or a person's work, going first.
    OtherWork,
    Time,
}

impl Hold {
    /// Unlike `Busy`, it lets people be told of the finding.
    pub fn behind_stuck_operation() -> Self {
        Self::Dependency("the stuck operation".into())
    }

    pub fn code(&self) -> HoldCode {
        self.into()
    }

    pub fn lift(&self) -> Lift {
        use HoldCode::*;
        match self.code() {
            Ignored | ControlTower | NoTargets | ReportMode | Blocked | Inert => Lift::Change,
            Protected | DataLoss | Uncovered | TargetRemoved | Cap | Fight | Exhausted | Canary
            | SideEffects | ComesBackEmpty | Leftovers | Rollout | CauseRemains | Unasked | NeedsApproval
            | ApproveMode | AccountWide | RoleInUse | RemovedByOther | SecretOverride | QuestionMarks
            | NotTried => Lift::Approval,
            Paused | DetachedStack | ExportInUse | NameCollision | InstancesRecorded | Dependency
            | Queued | NotInPlan => Lift::OtherWork,
            Unread | Grace | Backoff | Busy => Lift::Time,
        }
    }

    /// Whether it is routine, and no reason by itself to tell anyone.
    pub fn is_quiet(&self) -> bool {
        use HoldCode::*;
        match self.code() {
            Grace | Busy | Queued | NotInPlan => true,
            Ignored | ControlTower | NoTargets | ReportMode | Paused | Blocked | Inert | Unread
            | Protected | DataLoss | Uncovered | TargetRemoved | Cap | Fight | Exhausted | Canary
            | SideEffects | ComesBackEmpty | Leftovers | Rollout | CauseRemains | Unasked | NeedsApproval
            | ApproveMode | DetachedStack | ExportInUse | NameCollision | InstancesRecorded | Dependency
            | Backoff | AccountWide | RoleInUse | RemovedByOther | SecretOverride | QuestionMarks
            | NotTried => false,
        }
    }

    /// Whether another repair in the same run can lift it.
    pub fn waits_for_a_repair(&self) -> bool {
        use HoldCode::*;
        match self.code() {
            Queued | Dependency | ExportInUse | NameCollision | InstancesRecorded | Canary | AccountWide
            | RoleInUse => true,
            Ignored | ControlTower | NoTargets | ReportMode | Paused | Blocked | Inert | Unread
            | Protected | DataLoss | Uncovered | TargetRemoved | Cap | Fight | Exhausted | SideEffects
            | ComesBackEmpty | Leftovers | Rollout | CauseRemains | Unasked | NeedsApproval | ApproveMode
            | DetachedStack | Grace | Backoff | Busy | NotInPlan | RemovedByOther | SecretOverride
            | QuestionMarks | NotTried => false,
        }
    }

    pub fn due_time(&self) -> Option<Timestamp> {
        if let Self::Grace(at) | Self::Backoff(at) = self { Some(*at) } else { None }
    }

    pub fn read_error(&self) -> Option<&ReadError> {
        if let Self::Unread(error) = self { Some(error) } else { None }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ignored(None) => write!(f, "the policy ignores it"),
            Self::Ignored(Some(reason)) => write!(f, "the policy ignores it: {reason}"),
            Self::ControlTower => write!(f, "Control Tower owns this set; repair it there"),
            Self::NoTargets => {
                write!(f, "the policy gives this set no targets, so its scope is only reported")
            }
            Self::ReportMode => write!(f, "the set is in report mode"),
            Self::Paused => write!(f, "stackmend is paused; `stackmend resume` lifts that"),
            Self::Blocked(reason) => write!(f, "{reason}"),
            Self::Inert => write!(f, "CloudFormation says that the difference changes no resource"),
            Self::Unread(read_error) => write!(f, "the pre-flight is incomplete: {read_error}"),
            Self::Protected => write!(f, "the account is protected"),
            Self::DataLoss(resources) => write!(f, "it could destroy data in {}", list(resources)),
            Self::AccountWide(resources) => write!(
                f,
                "only this region's stack has {}, which the set's stacks in the account's other regions may use",
                list(resources)
            ),
            Self::RoleInUse { role, users } => write!(
                f,
                "it would delete {role}, with which the account is still reached by {}",
                list(users)
            ),
            Self::RemovedByOther => write!(
                f,
                "someone else removed the instance; take it out of the policy, approve, or list recreate-removed under allow"
            ),
            Self::SecretOverride(keys) => write!(
                f,
                "the removed instance had a NoEcho override of {}, which cannot be read; if you approve, set it again afterwards",
                list(keys)
            ),
            Self::QuestionMarks(texts) => write!(
                f,
                "it would send back {}, in which AWS may have put a ? for a character beyond ASCII; approve if every ? there is meant",
                list(texts)
            ),
            Self::DetachedStack(DetachedStack::ImportFailed { to_import, import_command }) => write!(
                f,
                "the import of the stack {to_import} failed. Remove the cause, then import it again with `{import_command}`"
            ),
            Self::NotTried(last) => {
                write!(f, "the repair could not be tried, and is tried again later or on approval; it {last}")
            }
            Self::Uncovered => write!(f, "no pushed policy ever covered it, so someone may want it there"),
            Self::TargetRemoved => write!(f, "someone else removed the target from the set"),
            Self::Cap { accounts, limit } => {
                write!(
                    f,
                    "{accounts} accounts would lose stacks or resources within a day, and the cap is {limit}"
                )
            }
            Self::Fight(None) => write!(f, "three attempts in 24 hours did not last"),
            Self::Fight(Some(who)) => write!(f, "three attempts in 24 hours did not last; last, {who}"),
            Self::Exhausted(last) => write!(f, "every repair has been tried; the last one {last}"),
            Self::Canary(account) => {
                write!(f, "the same change went to {account} first, and has not come through there")
            }
            Self::SideEffects(effects) => write!(f, "the change set also {}", list(effects)),
            Self::ComesBackEmpty(resources) => write!(f, "{} would come back empty", list(resources)),
            Self::Leftovers(resources) => {
                write!(
                    f,
                    "the set's template retains {} under a fixed name; if it outlived the stack, remove it first",
                    list(resources)
                )
            }
            Self::Rollout => write!(f, "it would deploy a rollout that someone may be holding back"),
            Self::CauseRemains => write!(f, "another try is of no use until the cause is removed"),
            Self::Unasked => write!(f, "no move or join was recorded, so an account filter may exclude it"),
            Self::NeedsApproval(allowance) => write!(f, "the set does not list {allowance} under allow"),
            Self::ApproveMode => write!(f, "the set is in approve mode"),
            Self::DetachedStack(DetachedStack::Named(name)) => {
                write!(
                    f,
                    "the detached stack {name} is still there; delete it first, or import it into the set"
                )
            }
            Self::DetachedStack(DetachedStack::Importable { name, import_command }) => write!(
                f,
                "the detached stack {name} is still there. Either delete it, and a new one is created, or take it \
                 back with `{import_command}`. An imported stack's parameters change only through overrides, and \
                 a stack with a NoEcho parameter cannot be imported"
            ),
            Self::ExportInUse { export, importers } => write!(f, "{} imports {export}", list(importers)),
            Self::NameCollision { resource, set } => {
                write!(f, "the name of {resource} is still taken by the stack of {set}")
            }
            Self::InstancesRecorded(count) => {
                write!(f, "the call would reach {count} instance(s) under that OU")
            }
            Self::Dependency(set) => write!(f, "{set} has to be seen to first"),
            Self::Grace(until) => write!(f, "the grace period runs until {until:.0}"),
            Self::Backoff(until) => write!(f, "the next try is due at {until:.0}"),
            Self::Busy => write!(f, "another operation is running"),
            Self::Queued => write!(f, "another repair goes first"),
            Self::NotInPlan => write!(f, "it is not part of the approved plan"),
        }
    }
}
