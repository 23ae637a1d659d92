//! What stackmend remembers between runs. These types are stored, so a change to them needs a migration.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Attempts, AutoDeployedStack, FailedCreations, FormerStack, KeepDataChoice, Origins, Ownership};
use crate::model::OperationProgress;
use crate::{
    model::{
        Account, AccountId, Ancestry, Digest, Instance, Kind, OuId, Owner, Region, Stack, StackId, Values,
        is_mask,
    },
    policy::ListedStacks,
    text::question_marks,
};

pub const DAY: SignedDuration = SignedDuration::from_hours(24);

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AccountRecord {
    /// None until the account is first seen.
    pub ancestry: Option<Ancestry>,
    /// It stays after the account has left, when Organizations no longer tells it.
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<String>,
    pub arrival: Option<Arrival>,
    /// The moves of the day before the last one.
    #[serde(skip_serializing_if = "is_default")]
    pub earlier_arrivals: Vec<Arrival>,
    /// Where it has had instances: an IAM deletion may concern any of these regions.
    pub regions: BTreeSet<Region>,
    /// Member stacks that cannot be told by their names.
    pub imported_stacks: BTreeSet<StackId>,
    /// What the policy lists under `stacks` for this account, so that intake need not read the policy.
    #[serde(skip_serializing_if = "is_default")]
    pub listed_stacks: ListedStacks,
}

/// When a move or a new account was first seen.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Arrival {
    pub at: Timestamp,
    /// Empty for a new account.
    pub from: Ancestry,
}

impl AccountRecord {
    pub fn note_instances(&mut self, instances: &[Instance]) {
        self.regions.extend(instances.iter().map(|instance| instance.region.clone()));
        let stacks = instances.iter().filter_map(|instance| instance.stack.as_ref());
        self.imported_stacks.extend(stacks.filter(|stack| !stack.is_named_by_stack_sets()).cloned());
    }

    /// Whether the stack of that name or id may belong to a StackSet.
    pub fn is_member_stack(&self, stack: &str) -> bool {
        stack.parse().is_ok_and(|stack: StackId| {
            stack.is_named_by_stack_sets()
                || self.imported_stacks.iter().any(|imported| imported.stack_name() == stack.stack_name())
        })
    }

    /// None for a stack that is nested, or that a StackSet or Control Tower owns.
    pub fn plain_stack(&self, stack: &Stack) -> Option<Owner> {
        let is_plain = stack.root.is_none() && !self.is_member_stack(stack.id.as_str());
        Owner::of_plain_stack(stack.id.stack_name())
            .ok()
            .filter(|id| is_plain && !id.belongs_to_control_tower())
    }

    pub fn lists_stack(&self, region: &Region, name: &str) -> bool {
        self.listed_stacks.get(region).is_some_and(|patterns| patterns.iter().any(|it| it.matches(name)))
    }

    /// Where it has stacks that stackmend looks after.
    pub fn watched_regions(&self) -> BTreeSet<Region> {
        self.regions.iter().chain(self.listed_stacks.keys()).cloned().collect()
    }

    /// `accounts_are_recorded` says that all accounts have been seen before, so that an unseen one is new.
    pub fn observe(&mut self, account: &Account, accounts_are_recorded: bool, now: Timestamp) {
        if !account.name.is_empty() {
            self.name = Some(account.name.clone());
        }
        let from = self.ancestry.replace(account.ancestry.clone());
        if from.as_ref().map_or(accounts_are_recorded, |from| *from != account.ancestry) {
            let from = from.unwrap_or_default();
            self.earlier_arrivals.extend(self.arrival.take());
            self.earlier_arrivals.retain(|it| it.from != from && now.duration_since(it.at) < DAY);
            self.arrival = Some(Arrival { at: now, from });
        }
    }

    /// The places that the account has been seen to leave since then.
    pub fn places_left_since(&self, since: Timestamp) -> impl Iterator<Item = &Ancestry> {
        let moves = self.earlier_arrivals.iter().chain(&self.arrival);
        moves.filter(move |it| it.at > since && !it.from.is_empty()).map(|it| &it.from)
    }
}

/// One set's records in one account.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct InstanceRecords {
    pub regions: BTreeMap<Region, InstanceRecord>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct InstanceRecord {
    #[serde(skip_serializing_if = "is_default")]
    pub coverage: Option<Coverage>,
    /// The overrides that are ours, each with a digest of the value that we sent.
    #[serde(skip_serializing_if = "is_default")]
    pub owned: Ownership,
    /// Until this is set, `owned` may hold overrides that only equalled the policy, as format 1 first had it.
    #[serde(skip_serializing_if = "is_default")]
    pub owned_is_confirmed: bool,
    /// Someone else's deletion left it INOPERABLE, so a detach only finishes their removal.
    #[serde(skip_serializing_if = "is_default")]
    pub deleted_by_other: bool,
    #[serde(alias = "moved_from_protected", deserialize_with = "Origins::migrating")]
    #[serde(skip_serializing_if = "is_default")]
    pub origins: Origins,
    /// The overrides of a request that has not been verified yet.
    #[serde(skip_serializing_if = "is_default")]
    pub sent: Ownership,
    #[serde(skip_serializing_if = "is_default")]
    pub removal: Option<Removal>,
    #[serde(rename = "trails", skip_serializing_if = "is_default")]
    pub attempts: BTreeMap<Kind, Attempts>,
    #[serde(skip_serializing_if = "is_default")]
    pub rebuild: Option<Rebuild>,
    #[serde(skip_serializing_if = "is_default")]
    pub detached: Option<StackId>,
    #[serde(skip_serializing_if = "is_default")]
    pub auto_deployed: Option<AutoDeployedStack>,
    /// Oldest first. Each stays until it is gone, or people have been told and nothing is to be done.
    #[serde(skip_serializing_if = "is_default")]
    pub former_stacks: Vec<FormerStack>,
    #[serde(skip_serializing_if = "is_default")]
    pub keep_data: Option<KeepDataChoice>,
    /// stackmend may have set `DeletionPolicy` in this stack, for a removal.
    #[serde(skip_serializing_if = "is_default")]
    pub edited: Option<StackId>,
    /// Its import failed, so the stack was never the set's to delete.
    #[serde(skip_serializing_if = "is_default")]
    pub failed_import: bool,
    /// The time of StackSets' own DRIFTED result that has been followed up.
    #[serde(skip_serializing_if = "is_default")]
    pub drift_followed_up: Option<Timestamp>,
    /// A cache: the declared overrides and the last operation when the overrides were found in order.
    #[serde(skip_serializing_if = "is_default")]
    pub overrides_checked: Option<Digest>,
    /// A cache: the stack, its update time and the set's template when the two templates were equal.
    #[serde(skip_serializing_if = "is_default")]
    pub template_checked: Option<Digest>,
}

/// AWS may return text beyond ASCII as `?`. So such a value gets two digests: one to know it for ours by what AWS
/// shows, and one to tell it from another that AWS would show alike.
pub fn digest_of_override(value: &str) -> Digest {
    let shown = Digest::of(&question_marks::as_returned(value));
    if value.is_ascii() { shown } else { shown.followed_by(&Digest::of(&value)) }
}

/// Format 1 first took only the digest of the value as it was sent.
pub fn is_digest_of(digest: &Digest, value: &str) -> bool {
    *digest == Digest::of(&value) || *digest == digest_of_override(value)
}

/// Whether the value that was sent is the one that AWS shows so.
pub fn is_shown_as(digest: &Digest, shown: &str) -> bool {
    is_digest_of(digest, shown) || digest.as_str().starts_with(Digest::of(&shown).as_str())
}

impl InstanceRecord {
    /// Whether StackSets lists the instance as DRIFTED, and its resources have not been looked at since.
    pub fn has_drift_to_follow_up(&self, instance: &Instance) -> bool {
        instance.drifted.is_some() && instance.drifted != self.drift_followed_up
    }

    /// An override is ours only if we sent it, and stops being ours when someone changes its value.
    pub fn owns(&self, key: &str, value: &str) -> bool {
        let matches = |ours: &Ownership| ours.get(key).is_some_and(|digest| is_shown_as(digest, value));
        if is_mask(value) {
            self.owned.contains_key(key)
        } else {
            matches(&self.owned) || matches(&self.sent)
        }
    }
}

/// Stored before stackmend removes an instance, so that one which returns gets its overrides back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Removal {
    pub at: Timestamp,
    pub stack: Option<StackId>,
    /// Other people's. A NoEcho one is its mask.
    pub overrides: Values,
}

impl Removal {
    pub const KEPT_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);
}

/// The proof that an instance was in scope.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    pub ancestry: Ancestry,
    /// The first version that covered it at this placement.
    pub policy_version: u64,
    /// A stack that someone puts there later is not covered by this.
    pub stack: Option<Digest>,
    /// The account's last move, if the instance is known to have outlasted what auto-deployment does about it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outlasted_move: Option<Timestamp>,
    /// The instance has not been seen CURRENT with this stack, which may never have been created in full.
    #[serde(default, skip_serializing_if = "is_default")]
    pub never_current: bool,
}

/// Stored before a rebuild deletes the instance, and kept until the new one exists.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rebuild {
    /// The stack that is being replaced.
    pub stack: Option<StackId>,
    pub ou: Option<OuId>,
    pub overrides: Values,
    pub approver: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub approval_reason: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SetRecord {
    /// The OUs that the set was aimed at while a pushed policy covered them, with their regions then.
    pub targets: BTreeMap<OuId, BTreeSet<Region>>,
    /// The declared regions in which a self-managed set has had instances.
    #[serde(skip_serializing_if = "is_default")]
    pub regions: BTreeSet<Region>,
    /// Since when the policy has said `targets: live`.
    pub live_since: Option<Timestamp>,
    /// The definition, and since when it has been the same.
    pub definition: Option<(Digest, Timestamp)>,
    pub last_no_op: Option<Timestamp>,
    /// The set has had a NoEcho parameter, whose value AWS's reasons may quote for as long as a stack has it.
    #[serde(skip_serializing_if = "is_default")]
    pub had_no_echo: bool,
    /// The declared regions in their order, then those that earlier policies declared.
    #[serde(skip_serializing_if = "is_default")]
    pub region_order: Vec<Region>,
    #[serde(skip_serializing_if = "is_default")]
    pub failed_creations: Option<FailedCreations>,
    #[serde(skip_serializing_if = "is_default")]
    pub progress: Option<OperationProgress>,
    /// By the finding's key.
    #[serde(rename = "trails")]
    pub attempts: BTreeMap<String, Attempts>,
}

/// When each account last lost a stack or a resource, or was cleared to, without approval.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Removals {
    pub accounts: BTreeMap<AccountId, Timestamp>,
}
