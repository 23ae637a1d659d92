//! Intrinsic functions and conditions.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use crate::resource_types::{Naming, ResourceType, leaf};
use crate::{Pairs, Resource, Stack, Template};

type Evaluated<T = Value> = Result<T, String>;

pub(crate) struct Evaluator<'a> {
    pub template: &'a Template,
    pub stack: &'a Stack,
    /// Parameter values, with SSM keys already looked up.
    pub parameters: Pairs,
    pub exports: &'a dyn Fn(&str) -> Option<String>,
    /// An output of a stack of this account, by region, stack name and key.
    pub outputs: &'a dyn Fn([&str; 3]) -> Option<String>,
    /// The resources evaluated so far.
    pub resources: BTreeMap<String, Resource>,
    /// The outputs of the nested stacks among them, by `LogicalId.Outputs.Key`.
    pub nested_outputs: Pairs,
    pub imports: BTreeSet<String>,
}

fn function(value: &Value) -> Option<(&str, &Value)> {
    let (name, argument) = value.as_object().filter(|members| members.len() == 1)?.iter().next()?;
    (name == "Ref" || name.starts_with("Fn::")).then_some((name, argument))
}

fn attribute_path(argument: &Value) -> Option<(&str, &str)> {
    match argument.as_str() {
        Some(dotted) => dotted.split_once('.'),
        None => argument[0].as_str().zip(argument[1].as_str()),
    }
}

fn sub_pattern(argument: &Value) -> &str {
    argument.as_str().or(argument[0].as_str()).unwrap_or_default()
}

/// The parameters and resources that an expression names, each with the attribute asked for.
pub(crate) fn references(value: &Value) -> Vec<(&str, Option<&str>)> {
    match (function(value), value) {
        (Some(("Ref", name)), _) => name.as_str().map(|name| (name, None)).into_iter().collect(),
        (Some(("Fn::GetAtt", path)), _) => {
            attribute_path(path).map(|(name, attribute)| (name, Some(attribute))).into_iter().collect()
        }
        (Some(("Fn::Sub", argument)), _) => (sub_pattern(argument).split("${").skip(1))
            .filter_map(|piece| piece.split_once('}').map(|(variable, _)| variable))
            .filter(|variable| !variable.starts_with('!') && argument[1].get(variable).is_none())
            .map(|variable| {
                variable.split_once('.').map_or((variable, None), |(name, rest)| (name, Some(rest)))
            })
            .chain(references(&argument[1]))
            .collect(),
        (_, Value::Array(items)) => items.iter().flat_map(references).collect(),
        (_, Value::Object(members)) => members.values().flat_map(references).collect(),
        _ => Vec::new(),
    }
}

impl Evaluator<'_> {
    /// Null stands for `AWS::NoValue`, and is dropped from lists and maps.
    pub fn value(&mut self, value: &Value) -> Evaluated {
        if let Some((name, argument)) = function(value) {
            return self.call(name, argument);
        }
        match value {
            Value::Array(items) => {
                let items = items.iter().map(|item| self.value(item));
                items.filter(|item| !matches!(item, Ok(Value::Null))).collect()
            }
            Value::Object(members) => {
                let mut evaluated = Map::new();
                for (key, member) in members {
                    let member = self.value(member)?;
                    if !member.is_null() {
                        evaluated.insert(key.clone(), member);
                    }
                }
                Ok(evaluated.into())
            }
            scalar => Ok(scalar.clone()),
        }
    }

    pub fn text(&mut self, value: &Value) -> Evaluated<String> {
        match self.value(value)? {
            Value::String(text) => Ok(text),
            _ => Err(format!("Template error: {value} is not a string")),
        }
    }

    /// Whether a resource or output passes its `Condition`.
    pub fn includes(&mut self, entry: &Value) -> Evaluated<bool> {
        entry.get("Condition").map_or(Ok(true), |name| self.condition(name, 0))
    }

    fn condition(&mut self, name: &Value, depth: usize) -> Evaluated<bool> {
        let conditions = &self.template.document["Conditions"];
        match name.as_str().and_then(|name| conditions.get(name)) {
            // Only a cycle could go this deep.
            Some(expression) if depth < 50 => self.truth(expression, depth + 1),
            _ => Err(format!("Template error: unresolved condition dependency {name}")),
        }
    }

    fn truth(&mut self, expression: &Value, depth: usize) -> Evaluated<bool> {
        if let Some(name) = expression.get("Condition") {
            return self.condition(name, depth);
        }
        match function(expression) {
            Some(("Fn::Equals", pair)) => Ok(self.value(&pair[0])? == self.value(&pair[1])?),
            Some(("Fn::Not", operands)) => Ok(!self.truth(&operands[0], depth)?),
            Some((name @ ("Fn::And" | "Fn::Or"), Value::Array(operands))) => {
                let truths: Vec<bool> =
                    operands.iter().map(|o| self.truth(o, depth)).collect::<Evaluated<_>>()?;
                Ok(if name == "Fn::And" { !truths.contains(&false) } else { truths.contains(&true) })
            }
            _ => Ok(self.value(expression)? == "true"),
        }
    }

    fn call(&mut self, name: &str, argument: &Value) -> Evaluated {
        let malformed = || format!("Template error: {name} cannot be evaluated with {argument}");
        Ok(match name {
            "Ref" => self.reference(argument.as_str().ok_or_else(malformed)?)?,
            "Fn::GetAtt" => {
                let (resource, attribute) = attribute_path(argument).ok_or_else(malformed)?;
                self.attribute(resource, attribute)?.into()
            }
            "Fn::Sub" => self.substitute(argument)?.into(),
            "Fn::If" => {
                let branch = if self.condition(&argument[0], 0)? { 1 } else { 2 };
                self.value(&argument[branch])?
            }
            "Fn::ImportValue" => {
                let export = self.text(argument)?;
                let value =
                    (self.exports)(&export).ok_or_else(|| format!("No export named {export} found"))?;
                self.imports.insert(export);
                value.into()
            }
            "Fn::GetStackOutput" => {
                let region =
                    argument.get("Region").map_or(Ok(self.stack.region.clone()), |it| self.text(it))?;
                let (stack, key) = (self.text(&argument["StackName"])?, self.text(&argument["OutputName"])?);
                (self.outputs)([&region, &stack, &key])
                    .ok_or_else(|| format!("No output {key} found in stack {stack}"))?
                    .into()
            }
            "Fn::Join" => {
                let items = self.value(&argument[1])?;
                let items = items.as_array().ok_or_else(malformed)?.iter().filter_map(Value::as_str);
                items.collect::<Vec<_>>().join(&self.text(&argument[0])?).into()
            }
            "Fn::Split" => self.text(&argument[1])?.split(&self.text(&argument[0])?).collect(),
            "Fn::Select" => {
                let index: usize = self.text(&argument[0])?.parse().map_err(|_| malformed())?;
                self.value(&argument[1])?.get(index).cloned().ok_or_else(malformed)?
            }
            "Fn::FindInMap" => {
                let mut found = &self.template.document["Mappings"];
                for level in 0..3 {
                    found = found.get(self.text(&argument[level])?).ok_or_else(malformed)?;
                }
                found.clone()
            }
            "Fn::GetAZs" => {
                ["a", "b", "c"].iter().map(|zone| format!("{}{zone}", self.stack.region)).collect()
            }
            // Nothing reads the encoding, and the plain text changes whenever it would.
            "Fn::Base64" => self.value(argument)?,
            _ => return Err(malformed()),
        })
    }

    fn reference(&self, name: &str) -> Evaluated {
        Ok(match (name, self.parameters.get(name)) {
            ("AWS::AccountId", _) => self.stack.account.as_str().into(),
            ("AWS::Region", _) => self.stack.region.as_str().into(),
            ("AWS::StackName", _) => self.stack.name.as_str().into(),
            ("AWS::StackId", _) => self.stack.id.as_str().into(),
            ("AWS::Partition", _) => "aws".into(),
            ("AWS::URLSuffix", _) => "amazonaws.com".into(),
            ("AWS::NoValue", _) => Value::Null,
            (_, Some(list)) if self.template.parameter_type(name).contains("List") => {
                list.split(',').map(str::trim).collect()
            }
            (_, Some(value)) => value.as_str().into(),
            (_, None) => self.resource(name)?.physical_id.as_str().into(),
        })
    }

    fn resource(&self, name: &str) -> Evaluated<&Resource> {
        self.resources
            .get(name)
            .ok_or_else(|| format!("Template error: unresolved resource dependency {name}"))
    }

    fn attribute(&self, name: &str, attribute: &str) -> Evaluated<String> {
        if let Some(output) = self.nested_outputs.get(&format!("{name}.{attribute}")) {
            return Ok(output.clone());
        }
        let Resource { resource_type, physical_id, properties, .. } = self.resource(name)?;
        let naming =
            Naming { account: &self.stack.account, region: &self.stack.region, id: physical_id, properties };
        Ok(match properties[attribute].as_str() {
            Some(property) => property.into(),
            None if attribute.ends_with("Arn") => ResourceType::of(resource_type).arn(naming),
            None if attribute.ends_with("Name") => leaf(physical_id).into(),
            None if attribute.ends_with("Id") || attribute.ends_with("Url") => physical_id.clone(),
            None => format!("{physical_id}.{attribute}"),
        })
    }

    fn substitute(&mut self, argument: &Value) -> Evaluated<String> {
        let mut pieces = sub_pattern(argument).split("${");
        let mut text = pieces.next().unwrap_or_default().to_string();
        for piece in pieces {
            let (variable, rest) =
                piece.split_once('}').ok_or("Template error: Fn::Sub has an unclosed variable")?;
            text += &match (variable.strip_prefix('!'), argument[1].get(variable), variable.split_once('.')) {
                (Some(literal), ..) => format!("${{{literal}}}"),
                (_, Some(local), _) => self.text(local)?,
                (_, _, Some((resource, attribute))) => self.attribute(resource, attribute)?,
                _ => self.text(&json!({"Ref": variable}))?,
            };
            text += rest;
        }
        Ok(text)
    }
}
