//! Warns of `ignore` entries that silence more edits than is likely meant, or none.

use std::collections::BTreeSet;

use super::{
    directory::Directory,
    draft::{At, IgnoreDraft},
    problem::{Problem, closest, did_you_mean, quote},
};
use crate::model::Kind;

pub(super) fn warnings(entry: &IgnoreDraft, directory: &Directory) -> Vec<Problem> {
    let selector = &entry.selector;
    if entry.resources.is_empty() && entry.properties.is_empty() {
        let is_everywhere = selector.places.is_empty() && selector.regions.is_empty();
        let silences_edits =
            selector.kinds.contains(&Kind::ResourceModified) || selector.kinds.is_empty() && is_everywhere;
        let message = "this entry silences every edit in the stacks that it selects, even a trust policy that is opened \
                       to everyone. To silence one property, add `resources: [LogicalId], properties: [PropertyName]`.";
        return Vec::from_iter(silences_edits.then(|| entry.at.problem(message)));
    }
    let template_of = |name: &At<String>| directory.find_set(&name.value).ok()?.template.as_ref();
    let templates: Option<Vec<_>> = selector.stack_sets.iter().map(template_of).collect();
    let Some(templates) = templates.filter(|it| !it.is_empty() && selector.stacks.is_empty()) else {
        return Vec::new();
    };
    let resources = templates.iter().flat_map(|template| template.parsed().resources());
    let ids = BTreeSet::from_iter(resources.map(|resource| resource.logical_id));
    let is_unknown = |id: &&At<String>| !ids.contains(id.value.split('.').next().unwrap_or_default());
    let warning = |At { at, value }: &At<String>| {
        let advice = closest(value, ids.iter().map(String::as_str)).map(did_you_mean);
        let advice = advice.unwrap_or("Check its spelling and letter case.".into());
        at.problem(format!("the resource {} is in no template of this entry's sets. {advice}", quote(value)))
    };
    entry.resources.iter().filter(is_unknown).map(warning).collect()
}
