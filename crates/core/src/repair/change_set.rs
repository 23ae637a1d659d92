//! Reads a change set before it is executed.

use crate::{
    finding::{Action, Finding, Outcome, ResourceChange, SideEffect},
    model::{Change, ChangeAction, ChangeSet, Resource},
    template::{Effect, Template, TypeClass, resource_types::class_of},
};

/// What to do about a change set, as it stands.
#[derive(Debug, PartialEq)]
pub enum ChangeSetStep {
    Wait,
    /// Execute it, unless there are [`objections`].
    Inspect(Vec<Change>),
    Verify,
    /// The repair has failed for this reason of AWS's, and the change set is left to delete.
    Unusable(String),
    Decided {
        outcome: Outcome,
        is_left_over: bool,
    },
}

impl ChangeSetStep {
    /// `may_yet_appear` says that the request to create it may still be on its way.
    pub fn of(change_set: ChangeSet, action: &Action, was_executed: bool, may_yet_appear: bool) -> Self {
        let decided = |outcome, is_left_over| Self::Decided { outcome, is_left_over };
        match change_set {
            ChangeSet::Ready(changes) => Self::Inspect(changes),
            ChangeSet::Working => Self::Wait,
            ChangeSet::Executed => Self::Verify,
            ChangeSet::Absent if was_executed => Self::Verify,
            ChangeSet::Absent if may_yet_appear => Self::Wait,
            ChangeSet::Absent => decided(Outcome::Dropped, false),
            ChangeSet::Empty if !action.reverts_drift() => decided(Outcome::Inert, true),
            // Drift is a real difference: a change set that misses it is no way to undo it.
            ChangeSet::Empty => decided(Outcome::Ineffective, true),
            ChangeSet::Unusable(reason) => Self::Unusable(reason),
        }
    }
}

/// Everything that the change set does beyond the repair, if some of it is not yet part of the plan.
/// `template` is the stack's own.
pub fn objections(finding: &Finding, changes: &[Change], template: &Template) -> Option<Vec<SideEffect>> {
    let mut effects: Vec<_> =
        changes.iter().filter_map(|change| side_effect(finding, change, template)).collect();
    effects.sort();
    effects.iter().any(|effect| !finding.side_effects.contains(effect)).then_some(effects)
}

fn side_effect(finding: &Finding, change: &Change, template: &Template) -> Option<SideEffect> {
    let (resource, action) = (&change.resource, finding.action.as_ref()?);
    let among =
        |resources: &[Resource]| resources.iter().any(|known| known.logical_id == resource.logical_id);
    if among(action.restores()) && change.was_deleted || change.action == ChangeAction::Sync {
        return None;
    }
    let destroys = change.may_replace || change.action == ChangeAction::Remove;
    let foreseen = finding.impact.resources.iter().any(|it| {
        it.resource.logical_id == resource.logical_id && (it.effect.is_loss() || it.effect == Effect::Keep)
    });
    // An edited resource is set back in place, or a person is asked.
    let is_guarded = change.was_modified
        || class_of(&resource.type_name) != TypeClass::Configuration
        || template.may_hold_state(resource)
        || change.action == ChangeAction::Remove
        || finding.asks_before_any_loss;
    if destroys && is_guarded && !foreseen {
        return Some(ResourceChange::MayDestroy.of(resource));
    }
    if !action.reverts_drift() || among(action.reverts()) && change.was_modified {
        return None;
    }
    let re_points = change.action == ChangeAction::Modify
        && action
            .restores()
            .iter()
            .any(|restored| template.refers_to(&resource.logical_id, &restored.logical_id));
    if change.was_deleted {
        Some(ResourceChange::Recreates.of(resource))
    } else if change.was_modified {
        Some(ResourceChange::RevertsEdit.of(resource))
    } else {
        (!re_points).then(|| ResourceChange::Changes.of(resource))
    }
}
