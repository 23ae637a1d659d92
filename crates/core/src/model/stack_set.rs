//! A StackSet and its instances, as read from AWS.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::model::{AccountId, Digest, OperationId, OuId, Owner, Region, StackId, TemplateBody};

/// Parameter values or tags, by key.
pub type Values = BTreeMap<String, String>;

/// Values to send, by key. None keeps the value that is there, which may be unreadable.
pub type Overrides = BTreeMap<String, Option<String>>;

/// How AWS shows a NoEcho value.
pub fn is_mask(value: &str) -> bool {
    value.len() > 1 && value.bytes().all(|b| b == b'*')
}

/// Where an instance is, or should be.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AccountRegion {
    pub account: AccountId,
    pub region: Region,
}

/// What every call about a set needs.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SetRef {
    pub id: Owner,
    /// Reached with `CallAs=DELEGATED_ADMIN`.
    pub delegated: bool,
}

impl SetRef {
    /// None for a set's id.
    pub fn of_plain_stack(id: &Owner) -> Option<Self> {
        id.is_plain_stack().then(|| Self { id: id.clone(), delegated: false })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackSet {
    pub set: SetRef,
    pub service_managed: bool,
    pub auto_deployment: bool,
    /// `AutoDeployment.RetainStacksOnAccountRemoval`.
    #[serde(default)]
    pub retains_stacks: bool,
    /// `AutoDeployment.DependsOn`.
    #[serde(default)]
    pub depends_on: BTreeSet<Owner>,
    /// A request to the busy set is queued, not refused.
    pub managed_execution: bool,
    pub description: Option<String>,
    pub template_body: TemplateBody,
    pub parameters: Values,
    pub tags: Values,
    pub capabilities: Vec<String>,
    /// None on service-managed sets, where AWS fills these in.
    pub administration_role: Option<String>,
    pub execution_role: Option<String>,
    /// Where a self-managed set has instances. Empty on service-managed sets.
    #[serde(default)]
    pub regions: BTreeSet<Region>,
    /// The OUs that the set is aimed at, with their regions.
    pub targets: BTreeMap<OuId, BTreeSet<Region>>,
}

impl StackSet {
    /// It defines nothing, since a plain stack's own template and parameters are its intent.
    pub fn of_plain_stacks(set: SetRef) -> Self {
        Self {
            set,
            service_managed: false,
            auto_deployment: false,
            retains_stacks: false,
            depends_on: BTreeSet::new(),
            managed_execution: false,
            description: None,
            template_body: "Resources: {}".into(),
            parameters: Values::new(),
            tags: Values::new(),
            capabilities: Vec::new(),
            administration_role: None,
            execution_role: None,
            regions: BTreeSet::new(),
            targets: BTreeMap::new(),
        }
    }

    pub fn template_fits_a_request(&self) -> bool {
        self.template_body.bytes() <= TemplateBody::LONGEST_IN_A_REQUEST
    }

    pub fn deletes_stacks_by_itself(&self) -> bool {
        self.auto_deployment && !self.retains_stacks
    }

    /// The regions in which the set's own targets reach an account so placed. A region can come twice.
    pub fn targeted_regions<'a>(&'a self, ancestry: &[OuId]) -> impl Iterator<Item = &'a Region> {
        ancestry.iter().filter_map(|ou| self.targets.get(ou)).flatten()
    }

    /// Changes whenever what the set would deploy changes.
    pub fn definition(&self) -> Digest {
        Digest::of(&(&self.template_body, &self.parameters, &self.tags))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum InstanceState {
    Current,
    Pending,
    Running,
    Failed,
    Cancelled,
    /// An operation passed over it because the account was suspended.
    Skipped,
    Inoperable,
    /// A status that is newer than stackmend. The instance's `reason` names it.
    Unrecognised,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instance {
    pub account: AccountId,
    pub region: Region,
    /// The OU named when it was deployed, which is how StackSets addresses it. None if self-managed.
    pub ou: Option<OuId>,
    pub stack: Option<StackId>,
    pub state: InstanceState,
    pub reason: Option<Box<str>>,
    pub last_operation: Option<OperationId>,
    /// It is `Inoperable` because its import failed, not its deletion.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed_import: bool,
    /// When StackSets' own drift detection last ran, if it found the instance DRIFTED.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drifted: Option<Timestamp>,
}

impl Instance {
    pub fn of_plain_stack(place: &AccountRegion, stack: &StackId) -> Self {
        Self {
            account: place.account.clone(),
            region: place.region.clone(),
            ou: None,
            stack: Some(stack.clone()),
            state: InstanceState::Current,
            reason: None,
            last_operation: None,
            failed_import: false,
            drifted: None,
        }
    }

    pub fn place(&self) -> AccountRegion {
        AccountRegion { account: self.account.clone(), region: self.region.clone() }
    }

    pub fn is_at(&self, place: &AccountRegion) -> bool {
        self.account == place.account && self.region == place.region
    }

    /// Whether the set's last rollout has come to it, so that deploying there pushes no rollout.
    pub fn is_reached(&self) -> bool {
        matches!(self.state, InstanceState::Current | InstanceState::Failed)
    }

    /// Its stack waits for an update of the set that others may have already.
    pub fn awaits_rollout(&self) -> bool {
        self.stack.is_some() && matches!(self.state, InstanceState::Pending | InstanceState::Cancelled)
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.state, InstanceState::Failed | InstanceState::Inoperable)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OperationState {
    /// Queued, running or stopping.
    #[serde(rename = "unsettled")]
    InProgress,
    Succeeded,
    Failed,
    Stopped,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OperationAction {
    Create,
    Update,
    Delete,
    #[default]
    Other,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Operation {
    pub id: OperationId,
    #[serde(default)]
    pub action: OperationAction,
    pub state: OperationState,
    /// It waits for another operation.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_queued: bool,
    /// The `RegionOrder` of a listed deployment by someone else, if it names several regions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region_order: Option<Vec<Region>>,
    pub created: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<Timestamp>,
    pub reason: Option<String>,
}

/// How far a set's oldest unfinished operation has got. AWS gives no times, so only two looks show progress.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OperationProgress {
    pub operation: OperationId,
    /// Of the accounts and regions that it is working on.
    pub running: Digest,
    /// Since when it is known to have been on those.
    pub since: Timestamp,
}

impl OperationProgress {
    /// Takes in what an earlier look saw.
    pub fn after(self, earlier: Option<&Self>, now: Timestamp) -> Self {
        match earlier.filter(|earlier| earlier.operation == self.operation) {
            Some(earlier) if earlier.running == self.running => earlier.clone(),
            Some(_) => Self { since: now, ..self },
            None => self,
        }
    }
}

impl Operation {
    /// With no progress. Age alone says nothing: one account at a time, a healthy rollout takes days.
    pub const STUCK_AFTER: SignedDuration = SignedDuration::from_hours(12);

    pub fn has_run_for(&self, time: SignedDuration, now: Timestamp) -> bool {
        self.state == OperationState::InProgress && now.duration_since(self.created) > time
    }

    /// The last time that others deleted instances, then created some, and have deleted some since.
    /// `operations` come newest first.
    pub fn last_undone_recreation(operations: &[Self]) -> Option<Timestamp> {
        let mut theirs = operations.iter().filter(|operation| !operation.id.is_ours());
        let mut before = |action| theirs.find(|operation| operation.action == action);
        before(OperationAction::Delete)?;
        let creation = before(OperationAction::Create)?;
        before(OperationAction::Delete).map(|_| creation.created)
    }
}

/// A set that has instances in an account, and needs a certain role there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RoleUser {
    pub set: Owner,
    /// The role is one of stackmend's own, with which it reads and repairs the set's stacks.
    pub through_stackmend: bool,
}
