//! What must stay with a stack's data when the stack goes: its key, its network, its policies.

use std::collections::{BTreeMap, BTreeSet};

use super::{Deployment, Effect, ResourceEffect, afterwards, handlers::within_reach_of_handler};
use crate::{
    model::{AccountRegion, Resource},
    template::{
        TypeClass,
        links::Links,
        resource_types::{guards_whole_service, has_foreign_handler, is_attachment, is_attachment_of_data},
    },
};

const HANDLER: &str = "ServiceToken";

impl Deployment<'_> {
    /// Turns the `effects` of deleting the stack into those of deleting it once its data is retained.
    pub fn keep_data(
        self,
        at: &AccountRegion,
        effects: &mut Vec<ResourceEffect>,
        is_disposable: impl Fn(&str) -> bool,
    ) {
        effects.retain(|it| it.effect != Effect::Shrink || it.resource.is_nested());
        let own = Vec::from_iter(effects.iter().filter(|it| !it.resource.is_nested()).cloned());
        let is_data = |it: &&ResourceEffect| it.class() != TypeClass::Configuration;
        let mut links = Links::of(at, self, own.iter().map(|it| &it.resource));
        let holders = BTreeMap::from_iter(attachments(&mut links));
        let wanted = own.iter().filter(|it| {
            let Resource { logical_id, type_name, .. } = &it.resource;
            let guards_data_elsewhere = is_attachment_of_data(type_name)
                && holders.get(logical_id.as_str()).is_some_and(BTreeSet::is_empty);
            match it.effect {
                // Another stack's data may be in a subnet that this one retains. A role's policies are access.
                Effect::Keep => is_data(it) || !type_name.starts_with("AWS::IAM::"),
                _ => is_data(it) && !is_disposable(type_name) || guards_data_elsewhere,
            }
        });
        let mut kept =
            with_what_they_need(&mut links, wanted.map(|it| it.resource.logical_id.as_str()).collect());

        let data = own
            .iter()
            .filter(is_data)
            .map(|it| it.resource.logical_id.as_str())
            .filter(|id| kept.contains(id));
        let data = BTreeSet::from_iter(data);
        for resource in own.iter().map(|it| &it.resource).filter(|it| has_foreign_handler(&it.type_name)) {
            if !within_reach_of_handler(&mut links, resource).is_disjoint(&data) {
                kept.insert(&resource.logical_id);
            }
        }

        effects.retain(|it| {
            it.resource.logical_id.split_once('.').is_none_or(|(nested, _)| !kept.contains(nested))
        });
        for it in effects.iter_mut().filter(|it| kept.contains(it.resource.logical_id.as_str())) {
            let needs_edit = it.effect != Effect::Keep;
            it.effect = Effect::Keep;
            it.kept = Some(Box::new(super::Kept { needs_edit, ..afterwards::of(at, self, &it.resource) }));
        }
    }

    /// Those of the `staying` data that the delete handler of one of the `deleted` resources may empty.
    pub(super) fn emptied_by_handlers<'r>(
        self,
        at: &AccountRegion,
        existing: &[Resource],
        deleted: impl Iterator<Item = &'r Resource>,
        mut staying: Vec<&'r Resource>,
    ) -> Vec<&'r Resource> {
        let handlers = Vec::from_iter(deleted.filter(|it| has_foreign_handler(&it.type_name)));
        if staying.is_empty() || handlers.is_empty() {
            return Vec::new();
        }
        let mut links = Links::of(at, self, existing.iter());
        let reached =
            BTreeSet::from_iter(handlers.iter().flat_map(|it| within_reach_of_handler(&mut links, it)));
        staying.retain(|it| reached.contains(it.logical_id.as_str()));
        staying
    }
}

/// Closes `kept` under what each refers to, and what is attached to each.
fn with_what_they_need<'a>(links: &mut Links<'a>, mut kept: BTreeSet<&'a str>) -> BTreeSet<&'a str> {
    let (attachments, mut unfollowed) = (attachments(links), Vec::from_iter(kept.clone()));
    while let Some(id) = unfollowed.pop() {
        let resource = links.resources[id];
        let handler = links.of_resource(resource, |property| property == HANDLER);
        let referred = &links.of_resource(resource, |_| true) - &handler;
        let attached = attachments.iter().filter(|(_, holders)| holders.contains(id)).map(|(id, _)| *id);
        unfollowed.extend(referred.into_iter().chain(attached).filter(|id| kept.insert(id)));
    }
    kept
}

/// Each policy, alias, association or rule, with the resources that it is on.
pub(super) fn attachments<'a>(links: &mut Links<'a>) -> Vec<(&'a str, BTreeSet<&'a str>)> {
    let names_a_holder = |property: &str| {
        !["Destination", "Principal", "Source"].iter().any(|start| property.starts_with(start))
            && !["Policy", "PolicyDocument", "PolicyText"].iter().any(|end| property.ends_with(end))
    };
    let mut found = Vec::new();
    for (id, resource) in links.resources.clone() {
        if let Some(service) = guards_whole_service(&resource.type_name) {
            let guarded = links.resources.iter().filter(|(_, it)| it.type_name.starts_with(service));
            found.push((id, guarded.map(|(id, _)| *id).collect()));
        } else if is_attachment(&resource.type_name) {
            let mut holders = links.of_resource(resource, names_a_holder);
            // It is on a role or a user that outlives the stack.
            if holders.is_empty() && resource.type_name.starts_with("AWS::IAM::") {
                holders = links.denied_by(resource);
            }
            found.push((id, holders));
        }
    }
    found
}
