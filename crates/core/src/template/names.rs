//! Names that a template fixes, which another stack or a retained resource may already hold.

use std::collections::BTreeSet;

use super::{
    Deployment, Template,
    evaluate::Evaluator,
    node::Node,
    schema::Schema,
    transforms::is_expanded,
    uses::{self, Use},
};
use crate::{
    model::{AccountId, AccountRegion, Region, Resource, Values},
    template::resource_types::{deploys_stacks, is_account_wide, is_custom, name_in},
};

/// A name that creating the stack would take.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FixedName {
    pub logical_id: String,
    pub type_name: String,
    /// Often built from a parameter value, so not for logs or messages. Empty if an account has only one.
    pub name: String,
}

impl FixedName {
    /// `held` is a resource in the same account.
    pub fn collides_with(&self, held: &Resource, same_region: bool) -> bool {
        let is_bucket = self.type_name == "AWS::S3::Bucket";
        let is_global = is_bucket || is_account_wide(&self.type_name);
        if namespace(&self.type_name) != namespace(&held.type_name) || !(same_region || is_global) {
            return false;
        }
        if Schema::of(&self.type_name).is_single() {
            return true;
        }
        let Some(id) = &held.physical_id else { return false };
        let ignores_case = is_global || self.type_name.starts_with("AWS::RDS::");
        // An OIDC provider's ARN ends in its URL, less the scheme.
        let wanted = self.name.trim_start_matches("https://");
        let url = id.split_once(":oidc-provider/").map(|(_, url)| url);
        let mut names = id.split('|').chain([url.unwrap_or(name_in(id))]);
        names.any(|name| {
            name == self.name || name == wanted || (ignores_case && name.eq_ignore_ascii_case(wanted))
        })
    }
}

fn namespace(type_name: &str) -> &str {
    match type_name {
        "AWS::DynamoDB::GlobalTable" => "AWS::DynamoDB::Table",
        "AWS::CloudWatch::CompositeAlarm" => "AWS::CloudWatch::Alarm",
        other => other,
    }
}

/// Types for which `Ref` yields the name, rather than an ARN, URL or id.
const REF_IS_NAME: [&str; 5] = [
    "AWS::DynamoDB::Table",
    "AWS::IAM::Role",
    "AWS::Lambda::Function",
    "AWS::Logs::LogGroup",
    "AWS::S3::Bucket",
];
/// A name that is built on a longer chain of generated names counts as fixed.
const MAX_CHAIN: usize = 16;

impl Template {
    /// Whether an export has this name in so many letters, so that no parameter is part of it.
    pub fn spells_out_export(&self, name: &str) -> bool {
        self.root["Outputs"].entries().any(|(_, output)| output["Export"]["Name"].text() == Some(name))
    }

    /// A second stack from this template might ask for the same name, or for what an account has once.
    pub fn has_fixed_name(&self, resource: &str) -> bool {
        let type_name = self.resource(resource)["Type"].text().unwrap_or_default();
        Schema::of(type_name).is_single()
            || (self.name_of(resource).is_some() && !self.generated().contains(resource))
    }

    /// The fixed names that can be worked out. A resource counts unless its condition is known to be false.
    pub fn fixed_names(&self, values: &Values, account: &AccountId, region: &Region) -> Vec<FixedName> {
        let at = AccountRegion { account: account.clone(), region: region.clone() };
        let referable = self.declared().filter(|(_, type_name, _)| REF_IS_NAME.contains(type_name));
        let names = referable.filter_map(|(id, _, _)| Some((id, self.name_of(id)?))).collect();
        let mut evaluator = Evaluator::new(&at, Deployment { template: self, values }).with_names(names);
        let generated = self.generated();
        self.declared()
            .filter_map(|(id, type_name, body)| {
                if evaluator.condition_of(body).flag() == Some(false) {
                    return None;
                }
                let name = if Schema::of(type_name).is_single() {
                    String::new()
                } else {
                    let path = name_paths(type_name).pop().filter(|_| !generated.contains(id))?;
                    let (node, rest) = reach(&body["Properties"], path);
                    evaluator.value(node).at(rest).text().filter(|name| !name.is_empty())?.to_owned()
                };
                Some(FixedName { logical_id: id.to_owned(), type_name: type_name.to_owned(), name })
            })
            .collect()
    }

    /// As [`Self::resources_in`], with each fixed name as the physical id.
    pub fn named_resources_in(&self, at: &AccountRegion, values: &Values) -> Vec<Resource> {
        let (mut resources, names) =
            (self.resources_in(at, values), self.fixed_names(values, &at.account, &at.region));
        for resource in &mut resources {
            resource.physical_id =
                names.iter().find(|it| it.logical_id == resource.logical_id).map(|it| it.name.clone());
        }
        resources
    }

    /// The resources whose identity is another in each stack. A name built from one is as good as generated.
    fn generated(&self) -> BTreeSet<&str> {
        let mut generated = BTreeSet::new();
        // What a custom resource or a nested stack returns may be the same each time.
        let mut open: Vec<_> = self
            .declared()
            .filter(|(_, type_name, _)| {
                !is_custom(type_name) && !deploys_stacks(type_name) && !is_expanded(type_name)
            })
            .map(|(id, type_name, body)| (id, name_paths(type_name), &body["Properties"]))
            .collect();
        for _ in 0..MAX_CHAIN {
            let known = generated.len();
            open.retain(|(id, paths, properties)| {
                let differs = |node: &Node| self.differs_by_stack(node, &generated);
                let is_generated = paths.split_last().is_none_or(|(name, owners)| {
                    candidates(properties, name).into_iter().all(|name| *name == Node::Null || differs(name))
                        || owners.iter().any(|owner| candidates(properties, owner).into_iter().all(differs))
                });
                generated.extend(is_generated.then_some(*id));
                !is_generated
            });
            if generated.len() == known {
                break;
            }
        }
        generated
    }

    fn differs_by_stack(&self, name: &Node, generated: &BTreeSet<&str>) -> bool {
        uses::of(name).into_iter().any(|used| match used {
            Use::Ref("AWS::StackName" | "AWS::StackId") => true,
            Use::Ref(id) => generated.contains(id),
            Use::Attribute(id, attribute) => {
                let type_name = self.resource(id)["Type"].text().unwrap_or_default();
                generated.contains(id) && Schema::of(type_name).identifies(attribute)
            }
        })
    }

    /// The property that names the resource, or the function that it is inside.
    pub(super) fn name_of(&self, resource: &str) -> Option<&Node> {
        let body = self.resource(resource);
        let (name, _) = reach(&body["Properties"], name_paths(body["Type"].text()?).pop()?);
        (*name != Node::Null).then_some(name)
    }
}

/// A private type has no schema here, and its `Name` is taken to be unique.
fn name_paths(type_name: &str) -> Vec<&'static str> {
    match Schema::of(type_name) {
        _ if is_custom(type_name) || deploys_stacks(type_name) || is_expanded(type_name) => Vec::new(),
        schema if schema.exists() => schema.name_paths(),
        _ => vec!["Name"],
    }
}

/// Follows `path` until a function is in the way, and returns the rest of the path too.
fn reach<'a, 'p>(mut node: &'a Node, mut path: &'p str) -> (&'a Node, &'p str) {
    while !path.is_empty() && node.call().is_none() {
        let (key, rest) = path.split_once('/').unwrap_or((path, ""));
        (node, path) = (&node[key], rest);
    }
    (node, path)
}

/// What may be at `path`, by any branch of each `Fn::If`. `AWS::NoValue` is null.
fn candidates<'a>(node: &'a Node, path: &str) -> Vec<&'a Node> {
    let (node, rest) = reach(node, path);
    match node.call() {
        Some(("Fn::If", argument)) => {
            argument.items().iter().skip(1).flat_map(|branch| candidates(branch, rest)).collect()
        }
        Some(("Ref", target)) if target.text() == Some("AWS::NoValue") => vec![&Node::Null],
        _ => vec![node],
    }
}
