//! What has outlived its instance or its stack. The records among these types are stored.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    model::{AccountRegion, Ancestry, Owner, Resource, StackId},
    template::Import,
};

/// The stack of an instance that auto-deployment may remove, as it was last seen in its place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AutoDeployedStack {
    pub id: StackId,
    pub ancestry: Ancestry,
    pub is_covered: bool,
}

/// A stack whose instance has gone, and not by stackmend's hand.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FormerStack {
    #[serde(flatten)]
    pub stack: AutoDeployedStack,
    /// When the instance was first seen to be gone.
    pub since: Timestamp,
    /// Its account has left the target that gave it the instance, which is when auto-deployment removes one.
    pub left_targets: bool,
    /// It was seen to have outlived its instance.
    pub is_in_ledger: bool,
}

/// An approver's choice of `--keep-data`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KeepDataChoice {
    pub stack: StackId,
    pub at: Timestamp,
}

/// The ledger's entries for one account.
#[derive(Debug, Clone, Default)]
pub struct AccountLedger {
    pub stacks: Vec<(Owner, AccountRegion, StackId)>,
    pub resources: Vec<KeptResource>,
}

#[derive(Debug, Clone)]
pub struct KeptResource {
    pub set: Owner,
    pub place: AccountRegion,
    pub resource: Resource,
    pub imports: BTreeSet<Import>,
}
