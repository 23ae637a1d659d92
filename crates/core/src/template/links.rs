//! Which of a stack's resources refer to which, by a function or by an equal name.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Deployment, Template,
    evaluate::Evaluator,
    node::Node,
    resource_types::{is_attachment, name_in},
    schema::Schema,
    uses::{self, Use},
    value::Value,
};
use crate::model::{AccountRegion, Resource};

/// A shorter one is equal to other text by chance.
const SHORTEST_NAME: usize = 3;

pub(super) struct Links<'a> {
    evaluator: Evaluator<'a>,
    template: &'a Template,
    /// By logical id.
    pub resources: BTreeMap<&'a str, &'a Resource>,
    names: Vec<(String, &'a Resource)>,
}

impl<'a> Links<'a> {
    pub fn of(
        at: &'a AccountRegion,
        deployed: Deployment<'a>,
        existing: impl Iterator<Item = &'a Resource>,
    ) -> Self {
        let resources = BTreeMap::from_iter(existing.map(|it| (it.logical_id.as_str(), it)));
        let mut names = Vec::new();
        for resource in resources.values().copied() {
            let ids = resource.physical_id.iter().flat_map(|id| [id, name_in(id)]);
            names.extend(ids.map(|name| (name.to_owned(), resource)));
        }
        for fixed in deployed.template.fixed_names(deployed.values, &at.account, &at.region) {
            names.extend(resources.get(fixed.logical_id.as_str()).map(|resource| (fixed.name, *resource)));
        }
        names.retain(|(name, _)| name.len() >= SHORTEST_NAME);
        Self { evaluator: Evaluator::new(at, deployed), template: deployed.template, resources, names }
    }

    /// What the resource refers to through those of its properties that `counts`.
    pub fn of_resource(&mut self, resource: &Resource, counts: impl Fn(&str) -> bool) -> BTreeSet<&'a str> {
        let own_name = Schema::of(&resource.type_name)
            .name_paths()
            .pop()
            .filter(|_| !is_attachment(&resource.type_name));
        let properties = &self.template.resource(&resource.logical_id)["Properties"];
        let mut found = BTreeSet::new();
        for (property, node) in properties.entries().filter(|(property, _)| counts(property)) {
            let only_labels = own_name == Some(property) || ["Description", "Tags"].contains(&property);
            found.extend(if only_labels { self.by_function(node) } else { self.in_node(node) });
        }
        found.remove(resource.logical_id.as_str());
        found
    }

    pub fn dependencies(&self, resource: &Resource) -> impl Iterator<Item = &'a str> {
        let declared = &self.template.resource(&resource.logical_id)["DependsOn"];
        let ids = declared.items().iter().chain([declared]).filter_map(Node::text);
        ids.filter(|id| self.resources.contains_key(id))
    }

    pub fn in_node(&mut self, node: &'a Node) -> BTreeSet<&'a str> {
        let mut found = self.by_function(node);
        self.evaluator.value(node).walk(&mut |part| {
            let Value::Text(text) = part else { return };
            let named = self.names.iter().filter(|(name, resource)| mentions(text, name, resource));
            found.extend(named.map(|(_, resource)| resource.logical_id.as_str()));
        });
        found
    }

    /// Also what takes its name from a hidden parameter that `node` uses.
    fn by_function(&self, node: &'a Node) -> BTreeSet<&'a str> {
        let mut found = BTreeSet::new();
        for used @ (Use::Ref(id) | Use::Attribute(id, _)) in uses::of(node) {
            found.extend(self.resources.contains_key(id).then_some(id));
            if self.template.parameters.get(id).is_some_and(|it| it.no_echo || it.from_ssm) {
                let is_named_by_it =
                    |id: &&str| self.template.name_of(id).is_some_and(|it| uses::of(it).contains(&used));
                found.extend(self.resources.keys().copied().filter(is_named_by_it));
            }
        }
        found
    }
}

/// As the whole text, or as a part of an ARN, a URL or a path.
fn mentions(text: &str, name: &str, resource: &Resource) -> bool {
    let is_name_part = |c: char| c.is_alphanumeric() || ['-', '_'].contains(&c);
    let stands_alone =
        |(at, _)| !text[..at].ends_with(is_name_part) && !text[at + name.len()..].starts_with(is_name_part);
    // A role and a bucket often share a name.
    let can_be_an_address = || match resource.type_name.starts_with("AWS::IAM::") {
        true => text.contains(":iam:"),
        false => text.contains("arn:") || text.contains(":/") || !text.contains(char::is_whitespace),
    };
    text == name || text.match_indices(name).any(stands_alone) && can_be_an_address()
}
