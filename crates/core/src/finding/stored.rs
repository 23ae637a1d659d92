//! A finding as format 1 stores it. The model may change freely; these types may only gain optional fields.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Action, Creation, Finding, FindingKey, Hold, HoldCode, Impact, InstanceAddress, OverrideChange,
    Ownership, SideEffect, UnreadInstances, WaitingApproval,
};
use crate::{
    model::{
        Depth, Digest, OperationId, OuId, Overrides, Owner, ReadError, Region, Repair, Resource, StackId,
        TeamName, Values,
    },
    template::{Effect, ResourceEffect},
};

#[derive(Serialize, Deserialize)]
pub(super) struct StoredFinding {
    key: FindingKey,
    summary: String,
    cause: Option<String>,
    evidence: Digest,
    depth: Depth,
    #[serde(rename = "gap")]
    read_error: Option<ReadError>,
    action: Option<StoredAction>,
    holds: Vec<Hold>,
    lifted: BTreeSet<HoldCode>,
    approver: Option<String>,
    /// Where it is absent, the action's `destroys` is all that is known.
    #[serde(default, skip_serializing_if = "Impact::is_empty")]
    impact: Impact,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    under_root: Option<OuId>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    in_protected_account: bool,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    depends_on: BTreeSet<Owner>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    resources: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    denied_permission: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    account_name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    approval_reason: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    may_follow: Vec<Finding>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    ous: Vec<OuId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    team: Option<TeamName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    starts_by: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    waiting_approval: Option<Box<WaitingApproval>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    unread_instances: Option<Box<UnreadInstances>>,
}

/// Approvals hold a digest of this, so the order of the fields is part of the format.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredAction {
    repair: Repair,
    ou: Option<OuId>,
    stack: Option<StackId>,
    definition: Option<Digest>,
    overrides: Option<Overrides>,
    owned: Option<Ownership>,
    deletes_stack: bool,
    destroys: BTreeSet<Resource>,
    restores: Vec<Resource>,
    #[serde(deserialize_with = "super::side_effect::migrated")]
    side_effects: Vec<SideEffect>,
    regions: BTreeSet<Region>,
    tags: Values,
    completes_rebuild: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    restores_target: bool,
    follows: Option<OperationId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    reverts: Vec<Resource>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    keeps_template: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    keeps_data: bool,
}

impl StoredAction {
    pub(super) fn of(finding: &Finding) -> Option<Self> {
        let action = finding.action.as_ref()?;
        let mut stored = Self {
            repair: action.repair(),
            ou: action.instance().and_then(|instance| instance.ou.clone()),
            stack: action.stack().cloned(),
            definition: finding.definition.clone(),
            overrides: action.parameters(),
            owned: action.owned().cloned(),
            deletes_stack: action.deletes_stack(),
            destroys: BTreeSet::from_iter(finding.impact.lost().cloned()),
            restores: action.restores().to_vec(),
            side_effects: finding.side_effects.clone(),
            regions: BTreeSet::new(),
            tags: Values::new(),
            completes_rebuild: false,
            restores_target: false,
            follows: finding.follows.clone(),
            reverts: action.reverts().to_vec(),
            keeps_template: false,
            keeps_data: finding.keeps_data,
        };
        match action {
            Action::CreateInstance(Creation { ou, completes_rebuild, restores_target, .. }) => {
                stored.ou.clone_from(ou);
                (stored.completes_rebuild, stored.restores_target) = (*completes_rebuild, *restores_target);
            }
            Action::DropTarget { ou, regions } => {
                (stored.ou, stored.regions) = (Some(ou.clone()), regions.clone())
            }
            Action::TagSet { tags } => stored.tags.clone_from(tags),
            Action::SyncStack { keeps_template, .. } => stored.keeps_template = *keeps_template,
            Action::UpdateInstance { .. }
            | Action::ClearOverride { .. }
            | Action::DeleteInstance { .. }
            | Action::DetachInstance { .. }
            | Action::RebuildInstance { .. }
            | Action::RestoreResource { .. }
            | Action::RevertResource { .. }
            | Action::RetainResources { .. }
            | Action::DeleteStack { .. }
            | Action::ContinueRollback { .. } => {}
        }
        Some(stored)
    }

    fn restore(self, finding: &mut Finding) -> Result<(), &'static str> {
        let Self { ou, overrides, deletes_stack, completes_rebuild, restores_target, .. } = self;
        let instance = InstanceAddress { ou: ou.clone(), stack: self.stack };
        let owned = self.owned.unwrap_or_default();
        let values =
            overrides.iter().flatten().filter_map(|(key, value)| Some((key.clone(), value.clone()?)));
        finding.action = Some(match self.repair {
            Repair::CreateInstance => Action::CreateInstance(Creation {
                ou,
                overrides: values.collect(),
                owned,
                completes_rebuild,
                restores_target,
                fixed_names: Vec::new(),
            }),
            Repair::UpdateInstance => Action::UpdateInstance {
                instance,
                overrides: overrides.map(|overrides| OverrideChange { overrides, owned }),
            },
            Repair::ClearOverride => {
                Action::ClearOverride { instance, kept: overrides.unwrap_or_default().into_keys().collect() }
            }
            Repair::DeleteInstance => Action::DeleteInstance { instance, deletes_stack },
            Repair::DetachInstance => Action::DetachInstance { instance },
            Repair::RebuildInstance => {
                Action::RebuildInstance { instance, deletes_stack, overrides: values.collect() }
            }
            Repair::SyncStack => Action::SyncStack {
                instance,
                parameters: overrides.unwrap_or_default(),
                keeps_template: self.keeps_template,
            },
            Repair::RestoreResource => Action::RestoreResource { instance, resources: self.restores },
            Repair::RevertResource => Action::RevertResource { instance, resources: self.reverts },
            Repair::ContinueRollback => Action::ContinueRollback { instance },
            Repair::RetainResources => Action::RetainResources { instance },
            Repair::DeleteStack => Action::DeleteStack { instance },
            Repair::DropTarget => {
                Action::DropTarget { ou: ou.ok_or("a drop-target names no OU")?, regions: self.regions }
            }
            Repair::TagSet => Action::TagSet { tags: self.tags },
        });
        (finding.definition, finding.follows) = (self.definition, self.follows);
        (finding.side_effects, finding.keeps_data) = (self.side_effects, self.keeps_data);
        if finding.impact.is_empty() {
            let effect = if deletes_stack { Effect::Delete } else { Effect::Unknown };
            finding.impact = Impact {
                stack: finding.action.as_ref().and_then(Action::stack_effect),
                resources: self
                    .destroys
                    .into_iter()
                    .map(|resource| ResourceEffect::new(resource, effect))
                    .collect(),
            };
        }
        Ok(())
    }
}

impl From<Finding> for StoredFinding {
    fn from(finding: Finding) -> Self {
        Self {
            action: StoredAction::of(&finding),
            key: finding.key,
            summary: finding.summary,
            cause: finding.cause,
            evidence: finding.evidence,
            depth: finding.depth,
            read_error: finding.read_error,
            holds: finding.holds,
            lifted: finding.lifted,
            approver: finding.approver,
            impact: finding.impact,
            under_root: finding.under_root,
            in_protected_account: finding.asks_before_any_loss,
            depends_on: finding.depends_on,
            resources: finding.resources,
            denied_permission: finding.denied_permission,
            account_name: finding.account_name,
            approval_reason: finding.approval_reason,
            may_follow: finding.may_follow,
            ous: finding.ous,
            team: finding.team,
            starts_by: finding.starts_by,
            waiting_approval: finding.waiting_approval,
            unread_instances: finding.unread_instances,
        }
    }
}

impl TryFrom<StoredFinding> for Finding {
    type Error = &'static str;

    fn try_from(stored: StoredFinding) -> Result<Self, Self::Error> {
        let mut finding = Self {
            cause: stored.cause,
            evidence: stored.evidence,
            depth: stored.depth,
            read_error: stored.read_error,
            holds: stored.holds,
            lifted: stored.lifted,
            approver: stored.approver,
            impact: stored.impact,
            under_root: stored.under_root,
            asks_before_any_loss: stored.in_protected_account,
            depends_on: stored.depends_on,
            resources: stored.resources,
            denied_permission: stored.denied_permission,
            account_name: stored.account_name,
            approval_reason: stored.approval_reason,
            may_follow: stored.may_follow,
            ous: stored.ous,
            team: stored.team,
            starts_by: stored.starts_by,
            waiting_approval: stored.waiting_approval,
            unread_instances: stored.unread_instances,
            ..Self::new(stored.key, stored.summary, &())
        };
        stored.action.map(|action| action.restore(&mut finding)).transpose()?;
        Ok(finding)
    }
}
