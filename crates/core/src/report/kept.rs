//! What a removal has left in the account, in words.

use crate::{
    finding::Impact,
    template::{
        Effect, ResourceEffect,
        resource_types::{goes_on_costing, has_foreign_handler},
    },
    text::list,
};

/// More would bury the rest of a message.
const MOST_LINES: usize = 25;

/// `goes on costing, expires`, as far as that is so.
pub fn remarks_on_kept(type_name: &str, expires: bool) -> Vec<&'static str> {
    let all = [(goes_on_costing(type_name), "goes on costing"), (expires, "its content goes on expiring")];
    all.into_iter().filter_map(|(is_so, words)| is_so.then_some(words)).collect()
}

/// Each with its label. Physical ids come only once it `is_done`, since they differ in every account.
pub(super) fn lines(impact: &Impact, is_done: bool) -> Vec<(&'static str, String)> {
    let kept = Vec::from_iter(impact.resources.iter().filter(|it| it.effect == Effect::Keep));
    let describe = |it: &&ResourceEffect| {
        let details = it.kept.as_deref().cloned().unwrap_or_default();
        let remarks = remarks_on_kept(&it.resource.type_name, details.expires).into_iter().map(String::from);
        let words = Vec::from_iter(details.shown_id.into_iter().chain(remarks));
        ("Kept", format!("{}: {}", it.resource, words.join("; ")))
    };
    let mut lines = Vec::from_iter(kept.iter().filter(|_| is_done).take(MOST_LINES).map(describe));
    if is_done && kept.len() > MOST_LINES {
        lines.push(("Kept", format!("{} more, which `stackmend status` lists", kept.len() - MOST_LINES)));
    }
    for (resource, details) in kept.iter().filter_map(|it| Some((&it.resource, it.kept.as_ref()?))) {
        if !details.outside_principals.is_empty() {
            lines.push((
                "Open to",
                format!("{}, by the policy of {resource}", list(&details.outside_principals)),
            ));
        }
    }
    let handlers =
        Vec::from_iter(kept.iter().map(|it| &it.resource).filter(|it| has_foreign_handler(&it.type_name)));
    lines.extend(
        (!handlers.is_empty()).then(|| ("Not run", format!("the delete handler of {}", list(handlers)))),
    );
    lines
}
