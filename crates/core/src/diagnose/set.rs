//! A set's own findings.

use std::collections::{BTreeMap, BTreeSet};

use super::proposal::escalation;
use crate::{
    facts::{SetView, Stop},
    finding::{Action, DAY, Finding, FindingKey, Hold, Outcome, SetRecord, StackPart, Unchecked},
    model::{
        Account, AccountId, AccountRegion, AuditEvent, AuditedChange, Depth, Instance, InstanceState, Kind,
        OnRemoval, Operation, OperationAction, OuId, Read, ReadError, Tree, Values,
    },
    policy::Targets,
    template::{Deployment, ResourceEffect, effects_of_update_with_tags},
    text::{count, list, question_marks::may_be_altered},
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
    pub read_error: Option<&'a ReadError>,
    pub audit_events: &'a [AuditEvent],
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
            .filter(|op| op.action == OperationAction::Update && !op.id.is_ours())
            .filter(|op| op.created > *since && recent(op.created))
            .count()
    }

    /// It holds up every repair of the set, so it is told whatever the scope.
    pub fn stuck_operation(&self) -> Option<Finding> {
        let stuck = self.progress.as_ref().filter(|_| self.is_stuck())?;
        let call_as = if self.set.set.delegated { " --call-as DELEGATED_ADMIN" } else { "" };
        let summary = format!(
            "The operation {id} has made no progress since {:.0}. Until it ends, nothing in the set is repaired, \
             and only its CURRENT instances are checked. To stop it: `aws cloudformation stop-stack-set-operation --stack-set-name {} \
             --operation-id {id}{call_as}`",
            stuck.since,
            self.id().name(),
            id = stuck.operation,
        );
        let key = FindingKey {
            owner: self.id().clone(),
            place: None,
            kind: Kind::OperationStuck,
            target: None,
            cause: None,
        };
        let mut finding = Finding::new(key, summary, &stuck.operation);
        self.apply_selectors(&mut finding, &[]);
        Some(finding)
    }

    /// A self-managed set has no targets of its own to compare its instances with.
    pub fn unchecked_placement(&self) -> Option<Unchecked> {
        let reason = match self.id().belongs_to_control_tower() {
            true => "Control Tower decides that, and its console shows the accounts that are not enrolled",
            false => "the set is self-managed, and no policy gives it `targets`",
        };
        let is_unchecked =
            !self.set.service_managed && !matches!(self.rules.targets, Targets::Declared { .. });
        is_unchecked.then(|| Unchecked { part: StackPart::Placement, reason: reason.into() })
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
        let mut earlier = std::mem::take(&mut record.attempts);
        let mut findings = Vec::new();
        let stale_targets = view.set.targets.keys().filter(|ou| view.is_stale_target(ou, self.tree));
        for (mut finding, action) in stale_targets.map(|ou| self.stale_target(ou)).chain(self.untagged()) {
            let key = finding.key.to_string();
            let mut attempts = earlier.remove(&key).unwrap_or_default();
            // An operation since then may have removed or updated the stacks that were at risk.
            let is_outdated = |at| self.operations.iter().any(|operation| operation.created > at);
            attempts
                .list
                .retain(|it| !(matches!(it.outcome, Some(Outcome::Declined(_))) && is_outdated(it.at)));
            escalation::choose_repair(&mut finding, std::slice::from_ref(&action), &mut attempts, view.now);
            record.attempts.insert(key, attempts);
            view.hold_for_mode(&mut finding, view.rules.strictest_mode());
            view.hold_for_calendar(&mut finding, &self.places_reached_by(&action));
            findings.push(finding);
        }
        for attempts in earlier.values_mut() {
            attempts.close(view.now);
            attempts.rejections.clear();
        }
        record.attempts.extend(earlier);
        record.attempts.retain(|_, attempts| !attempts.is_empty());

        findings.extend(self.update_loop());
        findings.extend(self.auto_deletes_data());
        findings.extend(self.read_error.map(|read_error| {
            Finding::unknown(view.id().clone(), None, Depth::Instances, read_error.clone())
        }));
        findings.iter_mut().for_each(|finding| view.apply_selectors(finding, &[]));
        SetAssessment { findings, record }
    }

    fn places_reached_by(&self, action: &Action) -> Vec<(AccountRegion, &[OuId])> {
        let ancestry =
            |id| self.accounts.get(id).and_then(|it| it.as_ref().ok()).map_or(&[][..], |it| &it.ancestry);
        let updated = self.instances.iter().filter(|_| matches!(action, Action::TagSet { .. }));
        updated.map(|instance| (instance.place(), ancestry(&instance.account))).collect()
    }

    fn key(&self, kind: Kind, target: Option<&OuId>) -> FindingKey {
        FindingKey { owner: self.view.id().clone(), place: None, kind, target: target.cloned(), cause: None }
    }

    fn stale_target(&self, ou: &OuId) -> (Finding, Action) {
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
                Some(Err(read_error)) => finding.hold(Hold::Unread(read_error.clone())),
                Some(Ok(account)) if instance.ou.as_ref() != Some(ou) && !account.ancestry.contains(ou) => {}
                _ => reached += 1,
            }
        }
        if reached > 0 {
            finding.hold(Hold::InstancesRecorded(reached));
        }
        self.read_error.into_iter().for_each(|read_error| finding.hold(Hold::Unread(read_error.clone())));
        // A set with no instance left may show no region at all.
        let shown = Some(&self.view.set.targets[ou]).filter(|regions| !regions.is_empty());
        let regions = shown.or(self.view.record.targets.get(ou)).cloned().unwrap_or_default();
        if regions.is_empty() {
            finding
                .hold(Hold::Blocked("AWS lists no region for the target; remove it in the console".into()));
        }
        (finding, Action::DropTarget { ou: ou.clone(), regions })
    }

    fn untagged(&self) -> Option<(Finding, Action)> {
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
        let set = &self.view.set;
        let description = set
            .description
            .iter()
            .filter(|text| may_be_altered(text))
            .map(|_| "the set's description".into());
        let tags = set.tags.iter().filter(|(key, value)| may_be_altered(key) || may_be_altered(value));
        let doubtful: Vec<_> = description.chain(tags.map(|(key, _)| format!("the tag {key}"))).collect();
        if !doubtful.is_empty() {
            finding.hold(Hold::QuestionMarks(doubtful));
        }
        finding.impact.resources = self.estimate_tagging().unwrap_or_default();
        let at_stake =
            Vec::from_iter(self.view.data_at_stake(&finding.impact).iter().map(ToString::to_string));
        if !at_stake.is_empty() {
            finding.hold(Hold::DataLoss(at_stake));
        }
        finding.definition = Some(self.view.definition.clone());
        Some((
            finding,
            Action::TagSet { tags: self.view.set.tags.clone().into_iter().chain(absent).collect() },
        ))
    }

    /// What new tags replace, going by the set's template in one stack of each region. Every stack is read
    /// before the request.
    fn estimate_tagging(&self) -> Result<Vec<ResourceEffect>, Stop> {
        let (template, values) =
            (&self.view.template()?.assuming_hidden_values_stay(), &self.view.base_values()?);
        if !template.may_be_replaced_by_tags() {
            return Ok(Vec::new());
        }
        let deployment = Deployment { template, values };
        let places = BTreeMap::from_iter(self.instances.iter().map(|it| (&it.region, it.place())));
        let effects = places.values().flat_map(|place| {
            effects_of_update_with_tags(
                place,
                deployment,
                &template.resources_in(place, values),
                deployment,
                true,
            )
        });
        Ok(BTreeSet::from_iter(effects).into_iter().collect())
    }

    /// A push refuses this, so the set has been changed since.
    fn auto_deletes_data(&self) -> Option<Finding> {
        let SetView { set, rules, .. } = self.view;
        let summary =
            rules.loss_to_auto_deployment(set).filter(|_| rules.on_removal == Some(OnRemoval::KeepData))?;
        Some(Finding::new(self.key(Kind::AutoDeletesData, None), summary, &()))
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
        finding.cause = self
            .audit_events
            .iter()
            .find(|event| event.change == AuditedChange::UpdatedSet)
            .map(AuditEvent::describe);
        Some(finding)
    }
}
