//! Reads a change set before it is executed.

use std::collections::BTreeMap;

use crate::{
    finding::{Action, FailureClass, Finding, Outcome, ResourceChange, SideEffect},
    model::{AccountRegion, Change, ChangeAction, ChangeSet, LiveProperties, Repair, Resource, Stack},
    template::{
        Cause, DriftedStack, Effect, Template, TypeClass, can_be_scaled,
        resource_types::{class_of, holds_tags},
    },
    text::list,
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
            ChangeSet::Empty if action.repair() == Repair::RetainResources => {
                let reason =
                    "CloudFormation takes the edit of DeletionPolicy for no change, so nothing is deleted";
                decided(Outcome::Failed { reason: reason.into(), class: FailureClass::Permanent }, true)
            }
            ChangeSet::Empty if !action.reverts_drift() => decided(Outcome::Inert, true),
            // Drift is a real difference: a change set that misses it is no way to undo it.
            ChangeSet::Empty => decided(Outcome::Ineffective, true),
            ChangeSet::Unusable(reason) => Self::Unusable(reason),
        }
    }
}

/// Some if the edit that retains data would do anything else. No approval lets that run.
pub fn objection_to_retaining(finding: &Finding, changes: &[Change]) -> Option<Outcome> {
    let to_retain = finding.impact.to_retain();
    let only_retains = |change: &&Change| {
        change.action == ChangeAction::Modify
            && !change.may_replace
            && change.scope == ["DeletionPolicy"]
            && change.properties.iter().flatten().all(|it| it == "DeletionPolicy")
            && to_retain.iter().any(|it| it.is_declared_like(&change.resource))
    };
    let others = Vec::from_iter(changes.iter().filter(|it| !only_retains(it)).map(|it| &it.resource));
    let reason = format!(
        "the change set would change more than DeletionPolicy in {}, so it was not executed and nothing is deleted",
        list(&others)
    );
    (!others.is_empty()).then_some(Outcome::Failed { reason, class: FailureClass::Permanent })
}

/// The resources to read again before [`objections`]: a change set does not say why a resource differs.
pub fn in_doubt<'a>(finding: &Finding, changes: &'a [Change]) -> Vec<&'a Resource> {
    let Some(action) = finding.action.as_ref().filter(|it| it.reverts_drift()) else { return Vec::new() };
    let is_planned = |resource: &Resource| {
        action.reverts().iter().any(|it| it.is_declared_like(resource))
            || finding.side_effects.contains(&ResourceChange::RevertsEdit.of(resource))
    };
    let modified = changes.iter().filter(|it| it.was_modified && it.action != ChangeAction::Sync);
    modified.map(|it| &it.resource).filter(|it| !is_planned(it) || can_be_scaled(&it.type_name)).collect()
}

/// Why each top-level property differs, by logical id. Of the resources [`in_doubt`], as far as AWS showed them.
pub type Causes = BTreeMap<String, Vec<(String, Cause)>>;

pub fn causes_of(
    finding: &Finding,
    (at, stack, template): (&AccountRegion, &Stack, &Template),
    read: &[(&Resource, LiveProperties)],
) -> Causes {
    let deleted = finding.action.iter().flat_map(Action::restores).collect();
    let drifted = DriftedStack { at, stack, template: Some(template), deleted };
    let of_one = |(resource, live): &(&Resource, LiveProperties)| {
        let LiveProperties::Shown(modification) = live else { return None };
        let causes = drifted.causes(resource, modification).into_iter();
        Some((resource.logical_id.clone(), causes.map(|(it, cause)| (it.property().into(), cause)).collect()))
    };
    read.iter().filter_map(of_one).collect()
}

/// Everything that the change set does beyond the repair, if some of it is not yet part of the plan.
/// `template` is the stack's own.
pub fn objections(
    finding: &Finding,
    changes: &[Change],
    template: &Template,
    causes: &Causes,
) -> Option<Vec<SideEffect>> {
    let (mut effects, in_doubt) = (Vec::new(), in_doubt(finding, changes));
    for change in changes {
        let causes = causes.get(&change.resource.logical_id).map(Vec::as_slice);
        effects.extend(side_effect(finding, change, template, causes.unwrap_or_default()));
        if in_doubt.contains(&&change.resource) && may_undo_scaling(change, causes) {
            effects.push(ResourceChange::UndoesScaling.of(&change.resource));
        }
    }
    effects.sort();
    effects.iter().any(|effect| !finding.side_effects.contains(effect)).then_some(effects)
}

/// AWS says that it leaves a scaled capacity alone. Only the change set shows whether it has recognized this one.
fn may_undo_scaling(change: &Change, causes: Option<&[(String, Cause)]>) -> bool {
    let is_set = |property| change.properties.as_ref().is_none_or(|set| set.contains(property));
    causes.map_or(can_be_scaled(&change.resource.type_name), |causes| {
        causes.iter().any(|(property, cause)| *cause == Cause::AutoScaling && is_set(property))
    })
}

/// Whether all that it sets back are differences that nobody made.
fn reverts_no_edit(change: &Change, causes: &[(String, Cause)]) -> bool {
    let is_tags = |property: &str| holds_tags(&change.resource.type_name, property);
    let is_explained = |set: &String| causes.iter().any(|(it, _)| it == set || is_tags(it) && is_tags(set));
    causes.iter().map(|(_, cause)| *cause).max().is_some_and(|worst| worst != Cause::Edit)
        && change.properties.iter().flatten().all(is_explained)
}

fn side_effect(
    finding: &Finding,
    change: &Change,
    template: &Template,
    causes: &[(String, Cause)],
) -> Option<SideEffect> {
    let (resource, action) = (&change.resource, finding.action.as_ref()?);
    let among =
        |resources: &[Resource]| resources.iter().any(|known| known.logical_id == resource.logical_id);
    // AWS may show a re-creation as `SyncWithActual`.
    let is_harmless =
        if change.was_deleted { among(action.restores()) } else { change.action == ChangeAction::Sync };
    if is_harmless {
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
        (!reverts_no_edit(change, causes)).then(|| ResourceChange::RevertsEdit.of(resource))
    } else {
        (!re_points).then(|| ResourceChange::Changes.of(resource))
    }
}
