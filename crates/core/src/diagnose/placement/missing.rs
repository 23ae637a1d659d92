//! An instance that should exist and does not: whose doing that is, and what to create it with.

use std::collections::BTreeSet;

use crate::{
    diagnose::Examination,
    facts::Stop,
    finding::{
        Action, Arrival, Coverage, Creation, DAY, DetachedStack, FailedCreations, Finding, Hold, HoldCode,
    },
    model::{Allowance, AuditEvent, AuditedChange, Kind, OuId, StackId, Subject, Values, is_mask},
    policy::Targets,
    template::{Deployment, effects_of_creation},
};

impl Examination<'_> {
    pub(in crate::diagnose) fn missing(&mut self) -> Result<(), Stop> {
        let summary = "The set should have a stack instance in this account and region, and has none.".into();
        let mut finding = self.finding(Kind::Missing, summary, &self.view.definition);
        let rebuild = self.record.rebuild.clone();
        let arrival = self.account_record.arrival.as_ref().filter(|arrival| {
            self.record.coverage.is_none()
                && self.wanted_at(&arrival.from) != Some(true)
                && self.view.now.duration_since(arrival.at) < DAY * 7
        });
        let removed_by_other = self.judge_removal()?;
        if rebuild.is_some() {
            finding.cause = Some("a rebuild removed the old instance".into());
        } else if removed_by_other {
            finding.cause = Some(self.who_removed_it()?);
        } else if let Some(arrival) = arrival {
            finding.cause = Some(self.membership_cause(&arrival.from)?);
        }

        let may_recreate = removed_by_other && self.view.rules.allow.contains(&Allowance::RecreateRemoved);
        let hold = match self.view.rules.targets {
            Targets::Unstated => Some(Hold::NoTargets),
            _ if rebuild.is_some() || may_recreate => None,
            Targets::Live => {
                let since = self.view.record.live_since;
                let recorded = arrival.is_some_and(|arrival| since.is_some_and(|since| since <= arrival.at));
                (!recorded).then_some(Hold::Unasked)
            }
            Targets::Declared { .. } => (self.ou_was_removed()
                || !removed_by_other && self.region_was_removed())
            .then_some(Hold::TargetRemoved),
        };
        if removed_by_other && !may_recreate {
            finding.hold(Hold::RemovedByOther);
        }
        let failed = self.view.record.failed_creations.as_ref().filter(|failed| {
            failed.definition.as_ref() == Some(&self.view.definition)
                && !failed.accounts.contains(&self.place.account)
        });
        if let Some(account) = failed.and_then(FailedCreations::stopped_at).filter(|_| rebuild.is_none()) {
            finding.hold(Hold::Canary(account.clone()));
        }
        let create = Action::CreateInstance(Creation::default());
        let mut finding = self.propose(Self::held(finding, hold), None, &[create])?;
        if let Some(rebuild) = rebuild {
            // Whoever let the old instance go has asked for the new one.
            finding.holds.retain(|hold| ![HoldCode::ApproveMode, HoldCode::Fight].contains(&hold.code()));
            (finding.approver, finding.approval_reason) = (rebuild.approver, rebuild.approval_reason);
        }
        self.findings.push(finding);
        Ok(())
    }

    /// Whether it was covered, and neither stackmend nor auto-deployment has had a reason to remove it. The
    /// answer is remembered, since the set's targets change, also by stackmend's own repairs.
    fn judge_removal(&mut self) -> Result<bool, Stop> {
        let Some(coverage) = &self.record.coverage else { return Ok(self.record.deleted_by_other) };
        if self.record.rebuild.is_some() || self.record.removal.is_some() {
            return Ok(false);
        }
        let by_other = self.record.deleted_by_other || !self.auto_deployment_removed(coverage)?;
        if !self.view.busy {
            self.known.record.deleted_by_other = by_other;
            let may_come_back = self.view.auto_deployed_regions(self.account).contains(&self.place.region);
            self.known.record.coverage.take_if(|_| !by_other && !may_come_back);
        }
        Ok(by_other)
    }

    /// Auto-deployment removes an instance only when the account leaves the targets that gave it one. If the
    /// account is under a target afterwards, it creates another, and a removal after that is someone else's.
    fn auto_deployment_removed(&self, coverage: &Coverage) -> Result<bool, Stop> {
        let (view, present, region) = (self.view, &self.account.ancestry, &self.place.region);
        let last_move = self.account_record.arrival.as_ref().filter(|arrival| !arrival.from.is_empty());
        let has_not_outlasted = |arrival: &&Arrival| coverage.outlasted_move != Some(arrival.at);
        let Some(arrival) = last_move.filter(|it| {
            view.set.auto_deployment && (coverage.ancestry != *present || has_not_outlasted(it))
        }) else {
            return Ok(false);
        };
        let is_targeted = |ous: &[OuId]| view.set.targeted_regions(ous).any(|targeted| targeted == region);
        let mut places = self.account_record.places_left_since(arrival.at - DAY).chain([present]);
        let has_left_its_targets = places.any(|place| {
            let shared = coverage.ancestry.iter().zip(place).take_while(|(a, b)| a == b).count();
            !is_targeted(&place[..shared])
        });
        let since = arrival.at - DAY;
        let moves =
            self.account_audit_events()?.iter().filter(|it| it.change == AuditedChange::ChangedMembership);
        let moved = moves.map(|event| event.at).filter(|at| *at > since).min().unwrap_or(since);
        let was_created_again = is_targeted(present) && view.undone_recreation.is_some_and(|at| at >= moved);
        Ok(has_left_its_targets && !was_created_again)
    }

    fn who_removed_it(&self) -> Result<String, Stop> {
        let here = |event: &&AuditEvent| matches!(&event.change, AuditedChange::RemovedInstances(regions) if regions.contains(&self.place.region));
        let events = self.facts.audit_events(Subject::Set(self.view.id().name().into()))?;
        let last = events
            .iter()
            .find(here)
            .map(|event| format!(" (the last removal in this region: {})", event.describe()));
        Ok(format!("someone else's operation removed the instance{}", last.unwrap_or_default()))
    }

    fn ou_was_removed(&self) -> bool {
        let ancestry = || self.account.ancestry.iter();
        ancestry().any(|ou| self.view.record.targets.contains_key(ou))
            && !ancestry().any(|ou| self.view.set.targets.contains_key(ou))
    }

    /// An account that arrives must not bring back a region that someone took out of the set.
    fn region_was_removed(&self) -> bool {
        let (ancestry, region) = (&self.account.ancestry, &self.place.region);
        if !self.view.set.service_managed {
            return self.view.record.regions.contains(region) && !self.view.set.regions.contains(region);
        }
        let was_targeted = ancestry
            .iter()
            .filter_map(|ou| self.view.record.targets.get(ou))
            .any(|regions| regions.contains(region));
        let targeted: Vec<_> = self.view.set.targeted_regions(ancestry).collect();
        was_targeted && !targeted.is_empty() && !targeted.contains(&region)
    }

    /// The OU to create an instance under: a declared one, and one that is a target already if any is.
    pub(super) fn creation_ou(&self) -> Option<OuId> {
        let targets = &self.view.set.targets;
        let eligible = |ou: &&OuId| match &self.view.rules.targets {
            Targets::Declared { .. } => self.view.rules.declares_target(ou, &self.place.region),
            _ => targets.get(ou).is_some_and(|regions| regions.contains(&self.place.region)),
        };
        let nearest_last = self.account.ancestry.iter().filter(|_| self.view.set.service_managed);
        nearest_last.filter(eligible).max_by_key(|ou| targets.contains_key(ou)).or(self.rebuild_ou()).cloned()
    }

    pub(in crate::diagnose) fn specify_creation(
        &mut self,
        creation: &mut Creation,
        finding: &mut Finding,
        read_member: bool,
    ) -> Result<(), Stop> {
        let (template, mut declared) = (&*self.view.template()?, self.declared_overrides()?);
        let saved = self.record.rebuild.as_ref().map(|rebuild| &rebuild.overrides);
        let mut returning = saved
            .or(self.record.removal.as_ref().map(|removal| &removal.overrides))
            .cloned()
            .unwrap_or_default();
        // A rebuild was asked this before it removed the instance.
        if let Some(hold) = self.hold_for_replacing(&returning)?.filter(|_| saved.is_none()) {
            finding.summary.push_str(" A declared override would replace one that someone else had set.");
            finding.hold(hold);
        }
        returning.retain(|key, value| {
            template.parameters().contains_key(key) && declared.get(key).is_none_or(|wanted| wanted == value)
        });
        let (secret, returning): (Values, Values) =
            returning.into_iter().partition(|(_, value)| is_mask(value));
        let mut lacking = if saved.is_some() { BTreeSet::new() } else { self.hidden_overrides() };
        lacking.retain(|key| template.parameters().contains_key(key) && !returning.contains_key(key));
        lacking.extend(secret.into_keys());
        if !lacking.is_empty() {
            finding.hold(Hold::SecretOverride(lacking.into_iter().collect()));
        }
        declared.retain(|key, _| !returning.contains_key(key));

        creation.ou = self.creation_ou();
        creation.completes_rebuild = self.record.rebuild.is_some();
        creation.restores_target =
            self.rebuild_ou().is_some_and(|ou| !self.view.set.targets.contains_key(ou));
        creation.owned = Self::ownership(&declared);
        creation.overrides = returning.into_iter().chain(declared).collect();
        let values = &self.view.effective_values(&creation.overrides)?;
        creation.fixed_names = template.fixed_names(values, &self.place.account, &self.place.region);
        finding.impact.resources = effects_of_creation(self.place, Deployment { template, values });

        // Half a rebuild must not wait for an entry that may be out of date.
        if !creation.completes_rebuild {
            self.guard_names(&creation.fixed_names, finding)?;
        }
        if let Some(detached) = self.record.detached.clone() {
            if !read_member || self.facts.stack(self.place, &detached)?.is_some() {
                finding.hold(self.hold_for_detached(&detached, creation.ou.as_ref()));
            } else {
                self.known.record.detached = None;
            }
        }
        Ok(())
    }

    pub(super) fn import_command(&self, stack: &StackId, ou: Option<&OuId>) -> String {
        let set = &self.view.set.set;
        let ou = ou.map(|ou| format!(" --organizational-unit-ids {ou}")).unwrap_or_default();
        let call_as = if set.delegated { " --call-as DELEGATED_ADMIN" } else { "" };
        format!(
            "aws cloudformation import-stacks-to-stack-set --stack-set-name {} --stack-ids {stack}{ou}{call_as}",
            set.id.name()
        )
    }

    fn hold_for_detached(&self, stack: &StackId, ou: Option<&OuId>) -> Hold {
        let import_command = self.import_command(stack, ou);
        let name = stack.stack_name().into();
        Hold::DetachedStack(match self.record.failed_import {
            true => DetachedStack::ImportFailed { to_import: name, import_command },
            false => DetachedStack::Importable { name, import_command },
        })
    }
}
