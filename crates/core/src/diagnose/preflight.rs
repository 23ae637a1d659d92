//! What an action would destroy, and what would make it fail halfway.

use super::{Exam, SetView};
use crate::{
    facts::{Facts, Probe, Stop},
    finding::Action,
    hold::Hold,
    inspect,
    resource_types::{is_stateless, restores_unasked},
    stack::{Resource, Stack},
    stack_set::{Instance, Overrides, Place, Values},
    template::{self, Template},
    text::list,
    vocabulary::{Allowance, Repair},
};

fn names<'a>(resources: impl IntoIterator<Item = &'a Resource>) -> Vec<String> {
    resources.into_iter().map(Resource::to_string).collect()
}

/// The resources that outlive their stack, and whose names a new stack would want again.
fn leftovers(template: &Template) -> Vec<String> {
    let stays = |r: &&Resource| template.is_retained(&r.logical_id) && template.has_fixed_name(&r.logical_id);
    names(template.resources().iter().filter(stays))
}

impl Exam<'_> {
    pub(super) fn preflight(
        &self,
        action: &mut Action,
        instance: &Instance,
        read_member: bool,
        holds: &mut Vec<Hold>,
    ) -> Result<(), Stop> {
        let deletes = matches!(action.repair, Repair::DeleteInstance | Repair::RebuildInstance);
        // Assumed until a read shows otherwise, so that the cap counts it meanwhile.
        action.deletes_stack = deletes && instance.stack.is_some();
        if !read_member {
            if action.deletes_stack {
                action.destroys = self.view.template()?.resources();
            }
        } else if action.repair != Repair::DetachInstance {
            match self.settled_stack(instance)? {
                Some(stack) if deletes => self.check_deletion(action, stack, holds)?,
                Some(stack) if action.repair == Repair::RestoreResource => {
                    self.check_restore(action, stack, holds)?
                }
                Some(stack) => {
                    action.destroys = self.view.at_risk_in_update(
                        self.facts,
                        self.place,
                        stack,
                        action.overrides.as_ref(),
                    )?
                }
                None => {
                    action.deletes_stack = false;
                    let leftovers = if action.repair == Repair::RebuildInstance {
                        leftovers(self.view.template()?)
                    } else {
                        vec![]
                    };
                    holds.extend((!leftovers.is_empty()).then_some(Hold::Leftovers(leftovers)));
                }
            }
        }
        let data = names(action.destroys.iter().filter(|resource| !is_stateless(&resource.type_name)));
        if !data.is_empty() && !self.view.rules.allow.contains(&Allowance::DeleteData) {
            holds.push(Hold::DataLoss(data));
        }
        Ok(())
    }

    fn check_deletion(&self, action: &mut Action, stack: &Stack, holds: &mut Vec<Hold>) -> Result<(), Stop> {
        action.destroys = self.facts.resources(self.place, &stack.id)?.to_vec();
        if stack
            .termination_protection
            .ok_or_else(|| Stop::Need(Probe::Stack(self.place.clone(), stack.id.clone())))?
        {
            holds.push(Hold::Blocked("the stack has termination protection".into()));
        }
        for export in &stack.exports {
            let importers = self.facts.importers(self.place, export)?;
            if !importers.is_empty() {
                holds.push(Hold::ExportInUse { export: self.redact(export), importers: importers.to_vec() });
            }
        }
        if action.repair == Repair::RebuildInstance {
            let leftovers = leftovers(self.facts.template(self.place, &stack.id)?);
            if !leftovers.is_empty() {
                let reason = format!(
                    "{} is retained under a fixed name, which the new stack could not take",
                    list(leftovers)
                );
                holds.push(Hold::Blocked(reason));
            }
        }
        Ok(())
    }

    fn check_restore(&self, action: &mut Action, stack: &Stack, holds: &mut Vec<Hold>) -> Result<(), Stop> {
        let drift = self.facts.drift(self.place, &stack.id)?;
        action.restores.clone_from(&drift.deleted);
        action.side_effects.extend(drift.modified.iter().map(inspect::reverting));
        action.side_effects.sort();
        action.side_effects.dedup();
        if !action.side_effects.is_empty() {
            holds.push(Hold::SideEffects(action.side_effects.clone()));
        }
        let empty = names(drift.deleted.iter().filter(|resource| !restores_unasked(&resource.type_name)));
        holds.extend((!empty.is_empty()).then_some(Hold::ComesBackEmpty(empty)));
        Ok(())
    }
}

impl SetView {
    /// The resources holding data that deploying the set to `stack` might replace or remove.
    pub fn at_risk_in_update(
        &self,
        facts: &Facts,
        place: &Place,
        stack: &Stack,
        sent: Option<&Overrides>,
    ) -> Result<Vec<Resource>, Stop> {
        let resources = facts.resources(place, &stack.id)?;
        if resources.iter().all(|resource| is_stateless(&resource.type_name)) {
            return Ok(Vec::new());
        }
        let present = facts.overrides(&self.set.set, place)?;
        let overrides: Values = match sent {
            None => present.clone(),
            Some(sent) => sent
                .iter()
                .filter_map(|(key, value)| Some((key.clone(), value.as_ref().or(present.get(key))?.clone())))
                .collect(),
        };
        let before = (facts.template(place, &stack.id)?, &stack.parameters);
        Ok(template::at_risk(before, (self.template()?, &self.effective_values(&overrides)?), resources))
    }
}
