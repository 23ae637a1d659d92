//! What a drift-aware change set does to the resources that were edited outside CloudFormation.

use std::collections::BTreeMap;

use super::{
    Effect, ResourceEffect,
    difference::{Comparison, Difference},
    properties, sorted, state,
};
use crate::{
    model::{Drift, Modification, Resource},
    template::value::Value,
};

/// `drift` has only the edits. An edit can be what keeps data: setting a longer retention back shrinks it.
pub fn effects_of_revert(drift: &Drift) -> Vec<ResourceEffect> {
    sorted(drift.modified().map(|(resource, modification)| {
        let effect = effect(resource, modification).unwrap_or(Effect::Unknown);
        let shown = [&modification.actual, &modification.expected];
        let holds_state = shown.into_iter().any(|json| {
            let properties = json.as_ref().and_then(|json| serde_json::from_str(json).ok());
            state::has_state(&resource.type_name, &properties.as_ref().map_or(Value::Unseen, Value::of_json))
        });
        ResourceEffect { resource: resource.clone(), effect, holds_state, kept: None }
    }))
}

/// None where AWS does not show the properties.
fn effect(resource: &Resource, modification: &Modification) -> Option<Effect> {
    let properties = |json: &Option<String>| match Value::of_json(&serde_json::from_str(json.as_ref()?).ok()?)
    {
        Value::Map(entries) => Some(entries),
        _ => None,
    };
    let (expected, actual) = (properties(&modification.expected)?, properties(&modification.actual)?);
    // A property that the template does not set is not compared, and is left as it is.
    let mut edited = expected.clone();
    for property in modification.differences.iter().map(|difference| difference.property()) {
        edited.remove(property);
        edited.extend(actual.get(property).map(|value| (property.to_owned(), value.clone())));
    }
    let [before, after] =
        [edited, expected].map(|it| Value::Map([("Properties".into(), Value::Map(it))].into()));
    let comparison = Comparison { fates: &BTreeMap::new(), rereads_secrets: false };
    Some(match properties::change(&resource.type_name, &before, &after, comparison) {
        None => Effect::Update,
        Some(change) if change.replacement == Difference::None || change.in_place == Effect::Shrink => {
            change.in_place
        }
        // AWS says that it leaves such a property alone, and shows the truth only in the change set.
        Some(_) => Effect::Unknown,
    })
}
