//! CloudFormation templates: what they declare, and what an update would do to a stack's resources.

pub mod constraints;
mod edits;
mod evaluate;
mod functions;
mod impact;
mod links;
mod names;
mod node;
mod numbers;
mod outline;
mod outside_principals;
mod parameter_file;
mod parse;
mod policies;
pub mod principals;
mod pseudo_parameters;
pub mod resource_types;
mod retaining;
mod schema;
mod stack_outputs;
#[cfg(test)]
mod tests;
mod transforms;
mod uses;
mod validation;
mod value;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

pub use edits::{Cause, DriftedStack, can_be_scaled};
pub use impact::{
    Deployment, Doubt, Effect, Explanation, Import, Kept, Reach, ResourceChange, ResourceEffect, StackUpdate,
    effects_of_creation, effects_of_deletion, effects_of_revert, effects_of_rollback, effects_of_update,
    effects_of_update_with_tags,
};
pub use names::FixedName;
pub use outline::TemplateOutline;
pub use parameter_file::{ParameterFileError, read_parameter_file};
pub use policies::{DeclaredPolicy, PolicyState};
pub use resource_types::TypeClass;
pub use retaining::{CannotRetain, RetainingEdit, StackToEdit};
pub use stack_outputs::GET_STACK_OUTPUT;
pub use validation::InvalidTemplate;

use self::{node::Node, uses::Use};
use crate::{
    model::{Digest, Resource, Values, is_mask},
    text::question_marks,
};

/// Never quotes the template, which may hold secrets.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TemplateError {
    #[error("the template is neither JSON nor YAML (line {line}, column {column})")]
    Syntax { line: usize, column: usize },
    #[error("the template is nested too deeply")]
    TooDeep,
    #[error("the template's aliases expand too far")]
    TooLarge,
    #[error("the template {0}")]
    Shape(&'static str),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Parameter {
    /// As typed, but an unquoted number in YAML is as CloudFormation reads it.
    pub default: Option<String>,
    /// How else a stack may show an unquoted default: `true` for `Yes`, or `010` for what is read as 8.
    pub default_shown_as: Option<String>,
    pub no_echo: bool,
    /// The value is a key in Parameter Store, looked up afresh by every update.
    pub from_ssm: bool,
    pub is_list: bool,
}

/// The value of `AWS::SSM::Parameter::Value<List<String>>` is one key, and no list.
fn is_list_type(name: &str) -> bool {
    name == "CommaDelimitedList" || name.starts_with("List<")
}

impl Parameter {
    /// Whether two of its values, as AWS returns them, are the same.
    pub fn is_same(&self, left: &str, right: &str) -> bool {
        let spellings = self.default.as_deref().zip(self.default_shown_as.as_deref());
        let is_default = |value| spellings.is_some_and(|(one, other)| value == one || value == other);
        // CloudFormation trims the items of a list.
        let trimmed = |value: &str| match self.is_list {
            true => value.split(',').map(str::trim).collect::<Vec<_>>().join(","),
            false => value.to_owned(),
        };
        is_default(left) && is_default(right) || question_marks::is_same(&trimmed(left), &trimmed(right))
    }
}

#[derive(Clone)]
pub struct Template {
    root: Arc<Node>,
    digest: Digest,
    parameters: BTreeMap<String, Parameter>,
    unchanging: Unchanging,
}

/// The parameters whose values cannot be seen, and are taken to change only if another value is given.
#[derive(Clone, Copy, PartialEq)]
enum Unchanging {
    None,
    NoEcho,
    NoEchoAndParameterStore,
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Template({})", self.digest)
    }
}

impl Template {
    pub fn parse(body: &str) -> Result<Template, TemplateError> {
        let (root, mut other_defaults) = parse::tree(body)?;
        if !matches!(root["Resources"], Node::Map(_)) {
            return Err(TemplateError::Shape("has no Resources section"));
        }
        // Keys such as `Fn::ForEach::Queues` are a macro's, and declare nothing until it has run.
        if root["Resources"]
            .entries()
            .any(|(id, body)| !id.starts_with("Fn::") && body["Type"].text().is_none())
        {
            return Err(TemplateError::Shape("has a resource with no Type"));
        }
        let parameters = root["Parameters"]
            .entries()
            .map(|(key, body)| (key.to_owned(), parameter(body, other_defaults.remove(key))))
            .collect();
        Ok(Template {
            digest: Digest::of(&root),
            root: root.into(),
            parameters,
            unchanging: Unchanging::None,
        })
    }

    /// Equal for one template however it is written: JSON or YAML, short or long intrinsics, any key order.
    pub fn digest(&self) -> &Digest {
        &self.digest
    }

    /// As [`Self::digest`], and also if AWS has returned either with `?` for its characters beyond ASCII.
    pub fn is_same(&self, other: &Template) -> bool {
        self.digest == other.digest || self.root.is_same(&other.root)
    }

    pub fn has_no_echo(&self) -> bool {
        self.parameters.values().any(|parameter| parameter.no_echo)
    }

    /// Whether a NoEcho value may be among its properties, directly or by way of other resources.
    pub fn may_show_no_echo(&self, resource: &str) -> bool {
        let is_undeclared = *self.resource(resource) == Node::Null;
        let uses_secret = |id: &str| {
            let is_secret = |name| self.parameters.get(name).is_some_and(|parameter| parameter.no_echo);
            uses::of(self.resource(id)).into_iter().any(|it| matches!(it, Use::Ref(name) if is_secret(name)))
        };
        self.has_no_echo()
            && (is_undeclared
                || self.may_be_rewritten()
                || self
                    .declared()
                    .any(|(id, ..)| uses_secret(id) && (id == resource || self.refers_to(resource, id))))
    }

    pub fn parameters(&self) -> &BTreeMap<String, Parameter> {
        &self.parameters
    }

    /// The same template, but a NoEcho or SSM parameter changes only if another value is given for it.
    pub fn assuming_hidden_values_stay(&self) -> Template {
        Template { unchanging: Unchanging::NoEchoAndParameterStore, ..self.clone() }
    }

    /// The same template, but a NoEcho parameter changes only if another value is given for it.
    pub fn assuming_no_echo_values_stay(&self) -> Template {
        Template { unchanging: Unchanging::NoEcho, ..self.clone() }
    }

    /// Both sides of a comparison need the same assumption.
    pub fn assuming_as(&self, other: &Template) -> Template {
        Template { unchanging: other.unchanging, ..self.clone() }
    }

    fn is_unchanging(&self, key: &str) -> bool {
        self.parameters.get(key).is_some_and(|parameter| match self.unchanging {
            Unchanging::None => false,
            Unchanging::NoEcho => parameter.no_echo && !parameter.from_ssm,
            Unchanging::NoEchoAndParameterStore => true,
        })
    }

    /// Whether a resource or a condition refers to the parameter.
    pub fn uses_parameter(&self, key: &str) -> bool {
        ["Conditions", "Resources"]
            .iter()
            .any(|section| uses::of(&self.root[section]).contains(&Use::Ref(key)))
    }

    /// Every declared resource, whatever its condition.
    pub fn resources(&self) -> Vec<Resource> {
        self.declared()
            .map(|(id, type_name, _)| Resource {
                logical_id: id.to_owned(),
                type_name: type_name.to_owned(),
                physical_id: None,
            })
            .collect()
    }

    /// Through `Ref`, `GetAtt` or `Sub`, directly or by way of other resources.
    pub fn refers_to(&self, resource: &str, other: &str) -> bool {
        let mut reached = BTreeSet::new();
        let mut pending = vec![resource];
        while let Some(id) = pending.pop() {
            for Use::Ref(name) | Use::Attribute(name, _) in uses::of(self.resource(id)) {
                if *self.resource(name) != Node::Null && reached.insert(name) {
                    pending.push(name);
                }
            }
        }
        reached.contains(other)
    }

    /// Whether a change of the stack's tags may replace one of its own resources.
    pub fn may_be_replaced_by_tags(&self) -> bool {
        self.declared().any(|(_, type_name, _)| {
            type_name != "AWS::CloudFormation::Stack" && impact::tags_may_replace(type_name)
        })
    }

    /// Its `DeletionPolicy` may keep it when the stack goes.
    pub fn is_retained(&self, resource: &str) -> bool {
        match &self.resource(resource)["DeletionPolicy"] {
            Node::Null => false,
            policy => !matches!(policy.text(), Some("Delete" | "Snapshot")),
        }
    }

    /// What a stack's deletion may destroy that is not mere configuration, under any Condition.
    pub fn unretained_data(&self) -> Vec<Resource> {
        let mut resources = self.resources();
        resources.retain(|it| {
            let is_data = resource_types::class_of(&it.type_name) != TypeClass::Configuration
                || self.may_hold_state(it);
            is_data && !self.is_retained(&it.logical_id)
        });
        resources
    }

    /// The same template with these Parameter Store parameters as plain ones, to be given their values.
    pub fn with_resolved(&self, resolved: &Values) -> Template {
        let mut template = self.clone();
        for (_, parameter) in template.parameters.iter_mut().filter(|(key, _)| resolved.contains_key(*key)) {
            parameter.from_ssm = false;
        }
        template
    }

    fn resource(&self, id: &str) -> &Node {
        &self.root["Resources"][id]
    }

    /// Each resource's logical id, type and body.
    fn declared(&self) -> impl Iterator<Item = (&str, &str, &Node)> {
        self.root["Resources"].entries().filter_map(|(id, body)| Some((id, body["Type"].text()?, body)))
    }

    /// What a `Ref` to the parameter yields, where that can be seen from outside the stack.
    fn visible_value<'a>(&'a self, key: &str, values: &'a Values) -> Option<&'a str> {
        let parameter =
            self.parameters.get(key).filter(|parameter| !parameter.no_echo && !parameter.from_ssm)?;
        let value = values.get(key).or(parameter.default.as_ref())?;
        (!is_mask(value)).then_some(value)
    }
}

fn parameter(body: &Node, default_shown_as: Option<String>) -> Parameter {
    let default = match &body["Default"] {
        Node::List(items) => Some(items.iter().filter_map(Node::text).collect::<Vec<_>>().join(",")),
        other => other.text().map(str::to_owned),
    };
    Parameter {
        default,
        default_shown_as,
        no_echo: body["NoEcho"].text().and_then(node::as_flag).unwrap_or(false),
        is_list: body["Type"].text().is_some_and(is_list_type),
        from_ssm: body["Type"].text().is_some_and(|name| name.starts_with("AWS::SSM::Parameter::Value")),
    }
}
