//! What a change of properties does to one resource.

use super::{
    Effect, conditional,
    deleters::is_named_like_a_deleter,
    difference::{Comparison, Difference},
    shrink,
};
use crate::template::{
    resource_types::{deploys_stacks, is_custom},
    schema::Schema,
    value::Value,
};

pub(super) struct Change {
    /// Whether CloudFormation makes a new resource.
    pub replacement: Difference,
    /// If it does not: `Update`, `Shrink` or `Unknown`.
    pub in_place: Effect,
}

/// `before` and `after` are the resource's evaluated attributes. None if the resource is left alone.
pub(super) fn change(
    type_name: &str,
    before: &Value,
    after: &Value,
    comparison: Comparison,
) -> Option<Change> {
    let differs = |attribute: &str| comparison.differs(&before[attribute], &after[attribute]);
    // A custom resource can be given a new `Version` to have it called again.
    let has_new_inputs = differs("Properties") || differs("Version");
    if !has_new_inputs && (!differs("Metadata") || is_custom(type_name)) {
        return None;
    }
    let comparison = Comparison { rereads_secrets: true, ..comparison };
    let (old, new) = (&before["Properties"], &after["Properties"]);
    if is_custom(type_name) {
        let expires = is_named_like_a_deleter(type_name);
        return Some(Change {
            replacement: comparison.at(old, new, "ServiceToken"),
            in_place: if expires { shrink::effect_of_custom(old, new, comparison) } else { Effect::Update },
        });
    }
    if deploys_stacks(type_name) {
        return Some(Change { replacement: Difference::Possible, in_place: Effect::Unknown });
    }

    let schema = Schema::of(type_name);
    let replaces = |path: &&str| !conditional::is_in_place(type_name, path, before, after);
    let certain =
        schema.replacing_paths().into_iter().filter(replaces).map(|path| comparison.at(old, new, path));
    let possible = schema
        .possibly_replacing_paths()
        .into_iter()
        .filter(replaces)
        .map(|path| comparison.at(old, new, path).min(Difference::Possible));
    let replacement = certain.chain(possible).max().unwrap_or(Difference::None);
    let in_place = match conditional::replaces_members(type_name, before, after, comparison) {
        true => Effect::Shrink,
        false => shrink::effect(type_name, old, new, comparison),
    };
    Some(if changes_unlisted_property(&schema.properties(), old, new, comparison) {
        let in_place = shrink::worst([in_place, Effect::Unknown]);
        Change { replacement: replacement.max(Difference::Possible), in_place }
    } else {
        Change { replacement, in_place }
    })
}

/// Whether new tags on the stack, which CloudFormation passes on, make a new resource of this type.
pub(super) fn replacement_by_tags(type_name: &str) -> Difference {
    let schema = Schema::of(type_name);
    let has_tags =
        |paths: Vec<&str>| paths.iter().any(|path| path.split('/').next() == Some(schema.tags_property()));
    if is_custom(type_name) {
        Difference::None
    } else if has_tags(schema.replacing_paths()) {
        Difference::Certain
    } else if has_tags(schema.possibly_replacing_paths()) || deploys_stacks(type_name) || !schema.exists() {
        Difference::Possible
    } else {
        Difference::None
    }
}

/// Any property of a private type, or one that is newer than our schemas.
fn changes_unlisted_property(listed: &[&str], old: &Value, new: &Value, comparison: Comparison) -> bool {
    if let Some(branches) = comparison.same_choice(old, new) {
        return branches.iter().any(|(old, new)| changes_unlisted_property(listed, old, new, comparison));
    }
    [old, new].into_iter().any(|properties| match properties {
        Value::Absent => false,
        Value::Map(entries) => entries
            .keys()
            .any(|key| !listed.contains(&key.as_str()) && comparison.differs(&old[key], &new[key])),
        _ => comparison.differs(old, new),
    })
}
