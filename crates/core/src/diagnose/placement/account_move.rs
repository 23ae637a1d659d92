//! What moving an account would do to a set's stacks, by stackmend's hand or by auto-deployment.

use serde::Serialize;

use crate::{
    facts::{Facts, Probe, SetView, Stop},
    finding::Finding,
    model::{Account, AccountRegion, Instance, Kind, Region, Repair, Resource},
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
        // Once AWS has let go of the stack, stackmend deletes it.
        let by_aws = by_aws && !(self.set.retains_stacks && placement.is_some_and(|it| it.keeps_data));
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
        let keeps_data = findings.iter().any(|it| it.keeps_data) && !self.set.deletes_stacks_by_itself();
        let of_deletion = |deployed: Deployment, resources: &[Resource]| {
            let mut effects = effects_of_deletion(place, deployed, resources);
            if keeps_data {
                self.keep_data(place, deployed, &mut effects);
            }
            effects
        };
        let from_stack = |id| {
            let Some(stack) = facts.stack(place, id)? else { return Ok(Vec::new()) };
            let resources = facts.resources(place, id)?;
            facts.as_deployed(place, stack, |deployed| of_deletion(deployed, resources))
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
                of_deletion(deployment, &template.resources_in(place, &values))
            }
        };
        Ok((effects, false))
    }
}
