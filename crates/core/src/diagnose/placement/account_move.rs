//! What moving an account would do to a set's stacks, by stackmend's hand or by auto-deployment.

use serde::Serialize;

use crate::{
    facts::{Facts, Probe, SetView, Stop},
    finding::Finding,
    model::{Account, AccountRegion, Instance, Kind, Region, Repair},
    template::{Deployment, ResourceEffect, effects_of_creation, effects_of_deletion},
};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum StackFate {
    Create,
    Delete,
    Detach,
}

impl SetView {
    /// With whether auto-deployment does it. `findings` are those that the move would bring about there.
    pub fn fate_in_move(
        &self,
        before_and_after: [&Account; 2],
        region: &Region,
        instance: Option<&Instance>,
        findings: &[Finding],
    ) -> Option<(StackFate, bool)> {
        let [was, is] = before_and_after.map(|account| self.auto_deployed_regions(account).contains(region));
        let by_aws = was != is && instance.is_some() == was;
        let placement =
            findings.iter().find(|finding| [Kind::Missing, Kind::Orphaned].contains(&finding.key.kind));
        let repair = placement.and_then(Finding::repair);
        let is_kept = if by_aws { self.set.retains_stacks } else { repair == Some(Repair::DetachInstance) };
        let fate = if instance.is_none() {
            StackFate::Create
        } else if is_kept {
            StackFate::Detach
        } else {
            StackFate::Delete
        };
        (repair.is_some() || by_aws).then_some((fate, by_aws))
    }

    /// What becomes of each resource, and whether that was read from the stack. Fails with the next fact to read.
    pub fn resources_in_move(
        &self,
        fate: StackFate,
        place: &AccountRegion,
        instance: Option<&Instance>,
        findings: &[Finding],
        facts: &Facts,
    ) -> Result<(Vec<ResourceEffect>, bool), Probe> {
        let from_stack = |id| {
            let Some(stack) = facts.stack(place, id)? else { return Ok(Vec::new()) };
            let before = Deployment { template: &*facts.template(place, id)?, values: &stack.parameters };
            Ok(effects_of_deletion(place, before, facts.resources(place, id)?))
        };
        match instance.and_then(|instance| instance.stack.as_ref()).map(from_stack) {
            Some(Ok(effects)) => return Ok((effects, true)),
            Some(Err(Stop::Need(probe))) => return Err(probe),
            Some(Err(Stop::Unknown(_))) | None => {}
        }
        let overrides =
            findings.iter().find_map(Finding::creation).map(|creation| creation.overrides.clone());
        let (Ok(template), Ok(values)) =
            (self.template(), self.effective_values(&overrides.unwrap_or_default()))
        else {
            return Ok((Vec::new(), false));
        };
        let deployment = Deployment { template: &template, values: &values };
        let effects = match fate {
            StackFate::Create => effects_of_creation(place, deployment),
            StackFate::Delete | StackFate::Detach => {
                effects_of_deletion(place, deployment, &template.resources_in(place, &values))
            }
        };
        Ok((effects, false))
    }
}
