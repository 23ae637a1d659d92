//! Which of the differences that drift detection reports are somebody's edit. Diagnosis, the guards, the checker and
//! the inspection of a change set all ask here. The harmless kinds are listed, and any other difference is an edit.

mod auto_scaling;
mod tags;

use serde_json::Value as Json;

pub use self::auto_scaling::can_be_scaled;
use super::{
    Deployment, Template,
    principals::{is_arn_of, is_unique_id},
    resource_types::holds_tags,
    schema::Schema,
    value::Value,
};
use crate::model::{AccountRegion, Modification, PropertyDifference, Resource, Stack};

/// Why a property differs. Of several causes, the last in this order counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// The service has the template's value, in another letter case or with tags beside it.
    Equivalent,
    /// The service does not show the value, so an edit cannot be ruled out.
    NotShown,
    /// A policy shows the unique id of a role or user that the stack has lost. The grant comes back with it.
    DeletedPrincipal,
    /// The template hands the capacity to auto scaling.
    AutoScaling,
    Edit,
}

/// The stack that the differences were found in.
pub struct DriftedStack<'a> {
    pub at: &'a AccountRegion,
    pub stack: &'a Stack,
    /// Needed only for a type that [`can_be_scaled`].
    pub template: Option<&'a Template>,
    /// Its resources that were deleted outside CloudFormation.
    pub deleted: Vec<&'a Resource>,
}

impl DriftedStack<'_> {
    pub fn causes<'m>(
        &self,
        resource: &Resource,
        modification: &'m Modification,
    ) -> Vec<(&'m PropertyDifference, Cause)> {
        let [expected, actual] = [&modification.expected, &modification.actual]
            .map(|it| it.as_deref().map_or(Value::Unseen, value_of));
        let deployed = self.template.map(|template| Deployment { template, values: &self.stack.parameters });
        let cause = |difference: &PropertyDifference| {
            let (property, path) = (difference.property(), difference.path.trim_start_matches('/'));
            if holds_tags(&resource.type_name, property) {
                let unreadable = if difference.is_addition { Cause::Equivalent } else { Cause::Edit };
                return tags::cause(&expected[property], &actual[property], &self.stack.tags)
                    .unwrap_or(unreadable);
            }
            if deployed.is_some_and(|it| auto_scaling::explains(self.at, it, resource, difference, &expected))
            {
                return Cause::AutoScaling;
            }
            let (expected, actual) = (value_of(&difference.expected), value_of(&difference.actual));
            // AWS saw a difference that its values do not show.
            self.cause_at(Schema::of(&resource.type_name), path, &expected, &actual).unwrap_or(Cause::Edit)
        };
        modification.differences.iter().map(|difference| (difference, cause(difference))).collect()
    }

    /// With only the edits. None if there is none. One that AWS does not name counts as an edit.
    pub fn edits(&self, resource: &Resource, modification: &Modification) -> Option<Modification> {
        let edits =
            self.causes(resource, modification).into_iter().filter(|(_, cause)| *cause == Cause::Edit);
        let differences = Vec::from_iter(edits.map(|(difference, _)| difference.clone()));
        (!differences.is_empty() || modification.differences.is_empty())
            .then(|| Modification { differences, ..modification.clone() })
    }

    /// AWS may report a whole object or list for one difference inside it. None if they are equal.
    fn cause_at(&self, schema: Schema, path: &str, expected: &Value, actual: &Value) -> Option<Cause> {
        let is_among = |patterns: Vec<&str>| patterns.iter().any(|pattern| is_at(pattern, path));
        let inside =
            |key: &str, expected, actual| self.cause_at(schema, &format!("{path}/{key}"), expected, actual);
        match (expected, actual) {
            _ if expected == actual => None,
            (_, Value::Absent) if is_among(schema.write_only_paths()) => Some(Cause::NotShown),
            (Value::Map(entries), Value::Absent) if !entries.is_empty() => {
                entries.iter().filter_map(|(key, value)| inside(key, value, actual)).max()
            }
            (Value::Map(left), Value::Map(right)) => left
                .keys()
                .chain(right.keys())
                .filter_map(|key| inside(key, &expected[key], &actual[key]))
                .max(),
            (Value::List(left), Value::List(right)) if left.len() == right.len() => {
                left.iter().zip(right).filter_map(|(left, right)| inside("*", left, right)).max()
            }
            // Nobody can have changed a property that takes a new resource.
            (Value::Text(left), Value::Text(right))
                if left.eq_ignore_ascii_case(right)
                    && (is_among(schema.any_case_paths()) || is_among(schema.replacing_paths())) =>
            {
                Some(Cause::Equivalent)
            }
            (Value::Text(arn), Value::Text(id))
                if is_unique_id(id) && self.deleted.iter().any(|it| is_arn_of(arn, it, self.at)) =>
            {
                Some(Cause::DeletedPrincipal)
            }
            _ => Some(Cause::Edit),
        }
    }
}

/// AWS gives text as it is, and anything else as JSON.
fn value_of(text: &str) -> Value {
    serde_json::from_str::<Json>(text).map_or_else(|_| Value::Text(text.into()), |json| Value::of_json(&json))
}

/// A `*` in the pattern is any item of a list.
fn is_at(pattern: &str, path: &str) -> bool {
    pattern.split('/').count() == path.split('/').count()
        && pattern
            .split('/')
            .zip(path.split('/'))
            .all(|(wanted, step)| wanted == step || wanted.starts_with('*'))
}
