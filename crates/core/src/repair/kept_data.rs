//! The verdicts on a removal that keeps data: on the edit, and on what the deletion has skipped.

use jiff::Timestamp;

use crate::{
    facts::{Facts, Probe, Stop, attempted},
    finding::{Finding, Outcome},
    model::{Operation, OperationState, Resource},
    template::Effect,
};

pub(super) fn of_edit(planned: &Finding, facts: &Facts) -> Result<Outcome, Probe> {
    let Some((place, id)) = planned.stack() else { return Ok(Outcome::Dropped) };
    Ok(match attempted(facts.template(place, id))? {
        Ok(template) if planned.impact.to_retain().iter().all(|it| template.is_retained(&it.logical_id)) => {
            Outcome::Prepared
        }
        Ok(_) => Outcome::Ineffective,
        Err(error) => Outcome::Unverified(error.to_string()),
    })
}

/// Some unless all that was to be kept is seen to be there. A deletion that fails may have deleted some of it too.
pub(super) fn doubt_about_kept(
    planned: &Finding,
    stack_is_gone: bool,
    facts: &Facts,
) -> Result<Option<Outcome>, Probe> {
    let is_made = |it: &&Resource| it.physical_id.is_some() && !it.is_nested();
    let kept = Vec::from_iter(planned.impact.with(Effect::Keep).filter(is_made));
    let Some((place, id)) = planned.stack().filter(|_| !kept.is_empty()) else { return Ok(None) };
    let states = match facts.resources_of_deleted(place, id) {
        Ok(states) => states,
        Err(Stop::Need(probe)) => return Err(probe),
        Err(Stop::Unknown(error)) => {
            let reason =
                format!("the stack is deleted, but whether its data was kept cannot be read: {error}");
            return Ok(stack_is_gone.then_some(Outcome::Unverified(reason)));
        }
    };
    let is_there = |resource: &&Resource| {
        let state = states.iter().find(|it| it.resource.is_declared_like(resource));
        state.is_some_and(|it| it.was_skipped() || !stack_is_gone && it.status != "DELETE_COMPLETE")
    };
    let lost = Vec::from_iter(
        kept.into_iter().filter(|it| !is_there(it)).map(|it| Resource { physical_id: None, ..it.clone() }),
    );
    Ok((!lost.is_empty()).then_some(Outcome::Lost(lost)))
}

/// Whether another operation can have run between the reading of the stacks at `read_at` and our deletion. Any update
/// undoes the edit, so the deletion is then stopped. `operations` are the set's.
pub fn follows_another_operation(ours: &Operation, read_at: Timestamp, operations: &[Operation]) -> bool {
    let was_under_way =
        |it: &Operation| it.state == OperationState::InProgress || it.ended.is_some_and(|at| at > read_at);
    operations.iter().any(|it| it.id != ours.id && it.created <= ours.created && was_under_way(it))
}
