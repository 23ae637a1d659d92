//! Turns a finding and its choice of repairs into one fully specified action.

use jiff::SignedDuration;

use super::{Exam, ladder};
use crate::{
    facts::Stop,
    finding::{Action, Finding},
    hold::{Hold, HoldCode, Lift},
    policy::Targets,
    stack_set::{Instance, Overrides, is_mask},
    text::list,
    vocabulary::{Allowance, Kind, Repair},
};

/// Where auto-deployment is on, AWS gets this long to start on a move, whatever the policy's grace.
const AUTO_DEPLOYMENT_HEAD_START: SignedDuration = SignedDuration::from_secs(30);

impl Exam<'_> {
    pub(super) fn report(
        &mut self,
        finding: Finding,
        instance: &Instance,
        repairs: &[Repair],
    ) -> Result<(), Stop> {
        let finding = self.propose(finding, Some(instance), repairs)?;
        self.findings.push(finding);
        Ok(())
    }

    pub(super) fn propose(
        &mut self,
        mut finding: Finding,
        instance: Option<&Instance>,
        repairs: &[Repair],
    ) -> Result<Finding, Stop> {
        let trail = self.record.trails.entry(finding.key.kind).or_default();
        ladder::climb(&mut finding, repairs, trail, self.view.now);
        self.view.silence(&mut finding, &self.account.ancestry);
        self.view.hold_by_standing(&mut finding);
        self.hold_for_grace(&mut finding);
        let Some(mut action) = finding.action.take() else { return Ok(finding) };
        if action.repair.removes_instance() && self.is_protected() {
            finding.hold(Hold::Protected);
        }

        // What cannot run whatever the pre-flight says, or not yet, is not worth a member's calls.
        let idle = finding.is_held_by(HoldCode::Grace)
            || finding.holds.iter().any(|hold| hold.lift() == Lift::Change);
        let read_member = self.look.preflight && !idle;
        let mut holds = Vec::new();
        let prepared = match instance {
            Some(instance) => self
                .specify(&mut action, finding.key.kind, instance, &mut holds)
                .and_then(|()| self.preflight(&mut action, instance, read_member, &mut holds)),
            None => self.specify_creation(&mut action, read_member, &mut holds),
        };
        match prepared {
            Ok(()) => {}
            Err(Stop::Unknown(gap)) => holds.push(Hold::Unread(gap)),
            Err(need) => return Err(need),
        }
        holds.into_iter().for_each(|hold| finding.hold(hold));
        finding.action = Some(action);
        Ok(finding)
    }

    /// Protection follows an account out of a protected OU, for as long as its coverage lies there.
    fn is_protected(&self) -> bool {
        let covered_at = self.record.coverage.iter().map(|coverage| &coverage.ancestry);
        let mut placements = covered_at.chain([&self.account.ancestry]);
        let policy = self.view.policy.as_ref();
        policy.is_some_and(|policy| {
            placements.any(|ancestry| policy.protected.selects(&self.place.account, ancestry))
        })
    }

    fn hold_for_grace(&self, finding: &mut Finding) {
        let (Some(policy), Some(arrival)) = (&self.view.policy, &self.account_record.arrival) else { return };
        let follows_placement = matches!(
            finding.key.kind,
            Kind::Missing | Kind::Orphaned | Kind::OverrideDrift | Kind::AccountClosed
        );
        let head_start =
            if self.view.set.auto_deployment { AUTO_DEPLOYMENT_HEAD_START } else { SignedDuration::ZERO };
        let until = arrival.at + policy.limits.grace.max(head_start);
        // The view may be older than the arrival that this very pass has noted.
        if follows_placement && self.view.now.max(arrival.at) < until {
            finding.hold(Hold::Grace(until));
        }
    }

    fn specify_creation(
        &mut self,
        action: &mut Action,
        read_member: bool,
        holds: &mut Vec<Hold>,
    ) -> Result<(), Stop> {
        let declared = self.declared_overrides()?;
        let mut overrides =
            self.record.rebuild.as_ref().map(|rebuild| rebuild.overrides.clone()).unwrap_or_default();
        let template = self.view.template()?;
        overrides
            .retain(|key, _| template.parameters().contains_key(key) && !self.record.owned.contains_key(key));
        overrides.extend(declared.clone());

        action.ou = self.creation_ou();
        action.definition = Some(self.view.definition.clone());
        action.completes_rebuild = self.record.rebuild.is_some();
        action.restores_target = self.rebuild_ou().is_some_and(|ou| !self.view.set.targets.contains_key(ou));
        action.claims = template.claims(
            &self.view.effective_values(&overrides)?,
            &self.place.account,
            &self.place.region,
        );
        action.owned = Some(Self::ownership(&declared));
        action.overrides =
            (!overrides.is_empty()).then(|| overrides.into_iter().map(|(k, v)| (k, Some(v))).collect());

        if let Some(detached) = self.record.detached.clone() {
            if !read_member || self.facts.stack(self.place, &detached)?.is_some() {
                holds.push(Hold::DetachedStack(detached.stack_name().into()));
            } else {
                self.record.detached = None;
            }
        }
        Ok(())
    }

    fn specify(
        &self,
        action: &mut Action,
        kind: Kind,
        instance: &Instance,
        holds: &mut Vec<Hold>,
    ) -> Result<(), Stop> {
        action.ou.clone_from(&instance.ou);
        action.stack.clone_from(&instance.stack);
        if self.view.set.service_managed && instance.ou.is_none() {
            holds.push(Hold::Blocked(
                "StackSets records no OU for the instance, so it cannot be addressed alone".into(),
            ));
        }
        if !matches!(action.repair, Repair::DeleteInstance | Repair::DetachInstance | Repair::RestoreResource)
        {
            action.definition = Some(self.view.definition.clone());
        }
        match action.repair {
            Repair::UpdateInstance if kind == Kind::OverrideDrift => {
                action.overrides = Some(self.overrides_to_send()?);
                action.owned = Some(Self::ownership(&self.declared_overrides()?));
            }
            Repair::ClearOverride => {
                let masked = self.masked_keys()?;
                let kept = self.present_overrides()?.keys().filter(|key| !masked.contains(key));
                let parameters = self.view.template()?.parameters();
                action.overrides = Some(
                    kept.filter(|key| parameters.contains_key(*key)).map(|key| (key.clone(), None)).collect(),
                );
            }
            Repair::SyncStack => {
                let parameters = self.view.template()?.parameters();
                let values = self.view.effective_values(self.present_overrides()?)?.into_iter();
                let readable = |key: &String, value: &String| !is_mask(value) && !parameters[key].no_echo;
                action.overrides = Some(
                    values
                        .map(|(key, value)| (key.clone(), readable(&key, &value).then_some(value)))
                        .collect(),
                );
            }
            Repair::RebuildInstance => action.overrides = Some(self.overrides_to_rebuild_with(holds)?),
            _ => {}
        }
        Ok(())
    }

    fn overrides_to_rebuild_with(&self, holds: &mut Vec<Hold>) -> Result<Overrides, Stop> {
        let wanted = self.view.wanted_regions(&self.place.account, &self.account.ancestry).is_some();
        if !wanted || self.view.rules.targets == Targets::Unstated {
            holds.push(Hold::Blocked(
                "a rebuild needs targets in the policy, to create the instance again".into(),
            ));
        }
        let place = Some((&self.place.account, self.account.ancestry.as_slice()));
        if self.view.policy.as_ref().is_some_and(|policy| {
            policy.ignoring(self.view.id(), place, Kind::Missing, self.view.now).is_some()
        }) {
            holds.push(Hold::Blocked(
                "the policy ignores a missing instance here, so it would not be created again".into(),
            ));
        }
        if self.replaces_foreign_override()? && !self.view.rules.allow.contains(&Allowance::ClearOverride) {
            holds.push(Hold::NeedsApproval(Allowance::ClearOverride));
        }
        let foreign = self.foreign_overrides()?;
        let secret: Vec<_> = foreign.iter().filter(|(_, value)| is_mask(value)).map(|(key, _)| key).collect();
        if !secret.is_empty() {
            holds.push(Hold::Blocked(format!(
                "the NoEcho override of {} cannot be read, so a rebuild would lose it",
                list(secret)
            )));
        }
        Ok(foreign
            .into_iter()
            .filter(|(_, value)| !is_mask(value))
            .map(|(key, value)| (key, Some(value)))
            .collect())
    }
}
