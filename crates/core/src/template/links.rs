//! Which of a stack's resources refer to which, by a function or by an equal name.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Deployment, Template,
    evaluate::Evaluator,
    node::Node,
    resource_types::{is_attachment, name_in},
    schema::Schema,
    uses::{self, Use},
    value::{CONCATENATE, Value},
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
    /// Names that cannot be worked out, and are the same wherever they are spelled alike.
    expressions: Vec<(Value, &'a Resource)>,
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
        let mut evaluator = Evaluator::new(at, deployed);
        let named = resources.values().filter(|it| !is_attachment(&it.type_name));
        let mut expressions = Vec::from_iter(
            named.filter_map(|it| Some((evaluator.value(deployed.template.name_of(&it.logical_id)?), *it))),
        );
        expressions.retain(|(name, _)| matches!(name, Value::Call(..)));
        Self { evaluator, template: deployed.template, resources, names, expressions }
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
            let alike = self.expressions.iter().filter(|(name, _)| is_spelled_in(part, name));
            found.extend(alike.map(|(_, resource)| resource.logical_id.as_str()));
            let Value::Text(text) = part else { return };
            let named = self.names.iter().filter(|(name, resource)| mentions(text, name, resource));
            found.extend(named.map(|(_, resource)| resource.logical_id.as_str()));
        });
        found
    }

    pub fn properties(&mut self, resource: &Resource) -> Value {
        self.evaluator.value(&self.template.resource(&resource.logical_id)["Properties"])
    }

    /// What the policy denies access to.
    pub fn denied_by(&mut self, policy: &Resource) -> BTreeSet<&'a str> {
        let statements =
            &self.template.resource(&policy.logical_id)["Properties"]["PolicyDocument"]["Statement"];
        let denials =
            statements.items().iter().chain([statements]).filter(|it| it["Effect"].text() == Some("Deny"));
        denials.flat_map(|it| self.in_node(&it["Resource"])).collect()
    }

    /// The resources with a name that passes `test`.
    pub fn named(&self, test: impl Fn(&str) -> bool) -> impl Iterator<Item = &'a str> {
        self.names
            .iter()
            .filter(move |(name, _)| test(name))
            .map(|(_, resource)| resource.logical_id.as_str())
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

/// As the whole value, or with each of its pieces, as in an ARN that is built around it.
fn is_spelled_in(value: &Value, name: &Value) -> bool {
    let (Value::Call(CONCATENATE, parts), Value::Call(CONCATENATE, pieces)) = (value, name) else {
        return value == name;
    };
    pieces.iter().all(|piece| {
        parts
            .iter()
            .any(|part| part == piece || part.text().zip(piece.text()).is_some_and(|(a, b)| a.contains(b)))
    })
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
