//! Reads a change set before it is executed.

use crate::{
    finding::Action,
    resource_types::is_stateless,
    stack::{Change, ChangeAction, Resource},
    template::Template,
    vocabulary::Repair,
};

pub fn reverting(resource: &Resource) -> String {
    format!("reverts an outside edit of {resource}")
}

/// Everything that the change set does beyond the repair, if some of it is not yet part of `action`.
/// `template` is the stack's own.
pub fn objections(action: &Action, changes: &[Change], template: &Template) -> Option<Vec<String>> {
    let mut effects: Vec<_> =
        changes.iter().filter_map(|change| side_effect(action, change, template)).collect();
    effects.sort();
    effects.iter().any(|effect| !action.side_effects.contains(effect)).then_some(effects)
}

fn side_effect(action: &Action, change: &Change, template: &Template) -> Option<String> {
    let resource = &change.resource;
    let among =
        |resources: &[Resource]| resources.iter().any(|known| known.logical_id == resource.logical_id);
    if among(&action.restores) && change.was_deleted || change.action == ChangeAction::Sync {
        return None;
    }
    let destroys = change.may_replace || change.action == ChangeAction::Remove;
    if destroys && !is_stateless(&resource.type_name) && !among(&action.destroys) {
        return Some(format!("may replace or remove {resource}"));
    }
    if action.repair != Repair::RestoreResource {
        return None;
    }
    let re_points = change.action == ChangeAction::Modify
        && action
            .restores
            .iter()
            .any(|restored| template.refers_to(&resource.logical_id, &restored.logical_id));
    match change {
        Change { was_deleted: true, .. } => Some(format!("re-creates {resource}")),
        Change { was_modified: true, .. } => Some(reverting(resource)),
        _ => (!re_points).then(|| format!("changes {resource}")),
    }
}
