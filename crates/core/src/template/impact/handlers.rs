//! What the delete handler of a custom resource can reach, and so may empty.

use std::collections::BTreeSet;

use wildmatch::WildMatch;

use super::kept::attachments;
use crate::{
    model::Resource,
    template::{
        TypeClass,
        links::Links,
        resource_types::{class_of, is_attachment},
        value::Value,
    },
};

/// How the actions start that take data away, in lower case.
const DESTRUCTIVE: [&str; 4] = ["batchdelete", "batchwrite", "delete", "purge"];

/// What the resource or its function names, what the function's role may delete from, and what lets that role in.
pub(super) fn within_reach_of_handler<'a>(links: &mut Links<'a>, resource: &Resource) -> BTreeSet<&'a str> {
    let mut named = links.of_resource(resource, |_| true);
    named.extend(links.dependencies(resource));
    let (attachments, all) = (attachments(links), links.resources.clone());
    let (mut reached, mut unfollowed) = (named.clone(), Vec::from_iter(named.clone()));
    let mut grants = Vec::new();
    while let Some(id) = unfollowed.pop() {
        let (resource, mut further) = (all[id], links.of_resource(all[id], |_| true));
        further.extend(attachments.iter().filter(|(_, holders)| holders.contains(id)).map(|(id, _)| *id));
        let properties = links.properties(resource);
        properties["Code"].walk(&mut |part| {
            further.extend(part.text().into_iter().flat_map(|code| links.named(|name| code.contains(name))));
        });
        if resource.type_name.starts_with("AWS::IAM::") {
            grants.extend(grants_in(&properties));
        }
        if resource.type_name == "AWS::IAM::Role" {
            let can_let_in =
                |it: &Resource| is_attachment(&it.type_name) || class_of(&it.type_name) == TypeClass::Data;
            let referrers =
                all.iter().filter(|(_, it)| can_let_in(it) && links.of_resource(it, |_| true).contains(id));
            further.extend(referrers.map(|(id, _)| *id));
        }
        unfollowed.extend(further.into_iter().filter(|id| reached.insert(id)));
    }

    let granted_on = |id: &str| {
        let service = all[id].type_name.split("::").nth(1).unwrap_or_default().to_lowercase();
        grants.iter().filter(move |grant| grant.deletes_in(&service))
    };
    // Any function writes to a log group.
    reached.retain(|id| {
        named.contains(id) || all[id].type_name != "AWS::Logs::LogGroup" || granted_on(id).next().is_some()
    });
    for id in all.keys() {
        let mut patterns = granted_on(id).flat_map(|grant| &grant.patterns);
        if patterns.any(|it| {
            it == "*" || links.named(|name| WildMatch::new(it).matches(name)).any(|other| other == *id)
        }) {
            reached.insert(id);
        }
    }
    reached
}

struct Grant {
    /// In lower case.
    actions: Vec<String>,
    /// For the names of the resources, where a wildcard is in them.
    patterns: Vec<String>,
}

impl Grant {
    fn deletes_in(&self, service: &str) -> bool {
        let deletes =
            |verb: &str| verb.starts_with('*') || DESTRUCTIVE.iter().any(|start| verb.starts_with(start));
        self.actions.iter().any(|it| {
            it == "*" || it.split_once(':').is_some_and(|(own, verb)| own == service && deletes(verb))
        })
    }
}

fn grants_in(properties: &Value) -> Vec<Grant> {
    let texts = |value: &Value| {
        let mut texts = Vec::new();
        value.walk(&mut |part| texts.extend(part.text().map(String::from)));
        texts
    };
    let mut grants = Vec::new();
    properties.walk(&mut |statement| {
        if matches!(statement, Value::Map(_)) && statement["Effect"].text() == Some("Allow") {
            let actions = texts(&statement["Action"]).iter().map(|it| it.to_lowercase()).collect();
            let patterns =
                texts(&statement["Resource"]).into_iter().filter_map(|it| name_pattern(&it)).collect();
            grants.push(Grant { actions, patterns });
        }
    });
    for policy in texts(&properties["ManagedPolicyArns"]) {
        let name = policy.rsplit('/').next().unwrap_or_default().to_lowercase();
        let action = match name.strip_suffix("fullaccess") {
            Some(service) => {
                service.trim_start_matches("amazon").trim_start_matches("cloudwatch").to_owned() + ":*"
            }
            None if ["administratoraccess", "poweruseraccess"].contains(&name.as_str()) => "*".into(),
            None => continue,
        };
        grants.push(Grant { actions: vec![action], patterns: vec!["*".into()] });
    }
    grants
}

/// `acme-*` for `arn:aws:s3:::acme-*/*`, and `*` for `arn:aws:dynamodb:*:*:table/*`.
fn name_pattern(resource: &str) -> Option<String> {
    let name = match resource.splitn(6, ':').collect::<Vec<_>>()[..] {
        ["*"] => "*",
        [_, _, "s3", _, _, path] => path.split('/').next()?,
        [_, _, _, _, _, path] => {
            path.split_once(['/', ':']).map_or(path, |(_, name)| name.trim_end_matches(":*"))
        }
        _ => return None,
    };
    name.contains('*').then(|| name.into())
}
