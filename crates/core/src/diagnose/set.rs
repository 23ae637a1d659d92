//! A set's own findings.

use std::collections::BTreeMap;

use super::{SetView, ladder};
use crate::{
    clue::Clue,
    facts::{Gap, Read},
    finding::{Finding, FindingKey},
    hold::Hold,
    ids::{AccountId, OuId},
    memory::{DAY, SetRecord},
    org::{Account, Tree},
    policy::Targets,
    stack_set::{Instance, InstanceState, Operation, Values},
    text::{count, list},
    vocabulary::{Depth, Kind, Repair},
};

/// This many updates in a day that change nothing are a loop.
const IDLE_UPDATES: usize = 3;

pub struct SetCase<'a> {
    pub view: &'a SetView,
    /// All of the set's instances.
    pub instances: &'a [Instance],
    pub operations: &'a [Operation],
    /// Holds at least every account that has an instance.
    pub accounts: &'a BTreeMap<AccountId, Read<Account>>,
    pub tree: &'a Tree,
    /// Why the organization could not be read in full.
    pub gap: Option<&'a Gap>,
    pub clues: &'a [Clue],
}

pub struct SetAssessment {
    pub findings: Vec<Finding>,
    pub record: SetRecord,
}

impl SetView {
    pub fn is_stale_target(&self, ou: &OuId, tree: &Tree) -> bool {
        matches!(self.rules.targets, Targets::Declared { .. }) && !self.covers_target(ou, tree)
    }

    fn absent_tags(&self) -> Values {
        let mut tags = self.rules.required_tags.clone();
        tags.retain(|key, _| !self.set.tags.contains_key(key));
        tags
    }

    /// How often others have updated the set in the last day without changing it.
    fn idle_updates(&self, operations: &[Operation]) -> usize {
        let recent = |time| self.now.duration_since(time) < DAY;
        let Some((_, since)) =
            self.record.definition.as_ref().filter(|_| self.record.last_no_op.is_some_and(recent))
        else {
            return 0;
        };
        operations
            .iter()
            .filter(|op| op.is_update && !op.id.is_ours() && op.created > *since && recent(op.created))
            .count()
    }

    /// Whether the set shows a fault of its own even before its instances are listed.
    pub fn is_suspect(&self, operations: &[Operation]) -> bool {
        !self.absent_tags().is_empty() || self.idle_updates(operations) >= IDLE_UPDATES
    }
}

impl SetCase<'_> {
    pub fn assess(&self) -> SetAssessment {
        let view = self.view;
        let mut record = view.record.clone();
        let mut trails = std::mem::take(&mut record.trails);
        let mut findings = Vec::new();
        let stale_targets = view.set.targets.keys().filter(|ou| view.is_stale_target(ou, self.tree));
        for (mut finding, repair) in (stale_targets.map(|ou| (self.stale_target(ou), Repair::DropTarget)))
            .chain(self.untagged().map(|finding| (finding, Repair::TagSet)))
        {
            let key = finding.key.to_string();
            let mut trail = trails.remove(&key).unwrap_or_default();
            ladder::climb(&mut finding, &[repair], &mut trail, view.now);
            record.trails.insert(key, trail);
            view.hold_by_standing(&mut finding);
            self.specify(&mut finding);
            findings.push(finding);
        }
        trails.values_mut().for_each(|trail| trail.close(view.now));
        record.trails.extend(trails);
        record.trails.retain(|_, trail| !trail.attempts.is_empty());

        findings.extend(self.update_loop());
        findings.extend(
            self.gap.map(|gap| Finding::unknown(view.id().clone(), None, Depth::Instances, gap.clone())),
        );
        findings.iter_mut().for_each(|finding| view.silence(finding, &[]));
        SetAssessment { findings, record }
    }

    fn key(&self, kind: Kind, target: Option<&OuId>) -> FindingKey {
        FindingKey { set: self.view.id().clone(), place: None, kind, target: target.cloned() }
    }

    fn stale_target(&self, ou: &OuId) -> Finding {
        let summary = format!("The set targets {}, and the policy does not.", self.tree.label(ou));
        let mut finding = Finding::new(self.key(Kind::StaleTarget, Some(ou)), summary, &());
        if self.view.record.targets.contains_key(ou) {
            finding.cause = Some("a pushed policy dropped the OU".into());
        } else {
            finding.hold(Hold::Uncovered);
        }
        // AWS may go by the recorded OU or by the live tree, so an instance under either is in reach.
        let mut reached = 0;
        for instance in self.instances {
            match self.accounts.get(&instance.account) {
                Some(Err(gap)) => finding.hold(Hold::Unread(gap.clone())),
                Some(Ok(account)) if instance.ou.as_ref() != Some(ou) && !account.ancestry.contains(ou) => {}
                _ => reached += 1,
            }
        }
        if reached > 0 {
            finding.hold(Hold::InstancesRecorded(reached));
        }
        self.gap.into_iter().for_each(|gap| finding.hold(Hold::Unread(gap.clone())));
        finding
    }

    fn untagged(&self) -> Option<Finding> {
        let absent = Some(self.view.absent_tags()).filter(|absent| !absent.is_empty())?;
        let tags = list(absent.iter().map(|(key, value)| format!("{key}={value}")));
        let summary = format!(
            "The set lacks the tag {tags}, so a janitor may delete its resources. If Terraform or a parent stack owns \
             the set, add it there (`tags` of aws_cloudformation_stack_set, or `Tags` of AWS::CloudFormation::StackSet), \
             or their next run takes it off again."
        );
        let mut finding = Finding::new(self.key(Kind::Untagged, None), summary, &absent);
        let behind =
            self.instances.iter().filter(|instance| instance.state != InstanceState::Current).count();
        if behind > 0 && !self.view.busy {
            finding.hold(Hold::Dependency(format!("the rollout to {}", count(behind, "instance"))));
        }
        Some(finding)
    }

    fn specify(&self, finding: &mut Finding) {
        let Some(action) = &mut finding.action else { return };
        let set = &self.view.set;
        if let Some(ou) = &finding.key.target {
            action.ou = Some(ou.clone());
            // A set with no instance left may show no region at all.
            let shown = Some(&set.targets[ou]).filter(|regions| !regions.is_empty());
            action.regions = shown.or(self.view.record.targets.get(ou)).cloned().unwrap_or_default();
            if action.regions.is_empty() {
                finding.hold(Hold::Blocked(
                    "AWS lists no region for the target; remove it in the console".into(),
                ));
            }
        } else {
            action.definition = Some(self.view.definition.clone());
            action.tags = set.tags.clone().into_iter().chain(self.view.absent_tags()).collect();
        }
    }

    fn update_loop(&self) -> Option<Finding> {
        let updates =
            Some(self.view.idle_updates(self.operations)).filter(|updates| *updates >= IDLE_UPDATES)?;
        let summary = format!(
            "The set was updated {updates} times in a day with no change, and each update runs in every instance. The \
             usual cause is a pipeline that always sees a difference, such as a NoEcho value or the administration role \
             that AWS fills in: have it ignore that field (`ignore_changes` in Terraform)."
        );
        let mut finding = Finding::new(self.key(Kind::UpdateLoop, None), summary, &());
        finding.cause = self.clues.first().map(Clue::describe);
        Some(finding)
    }
}
