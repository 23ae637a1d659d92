//! Works out what deploying a definition to a stack would change.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Definition, Estate, HostedTemplates, Output, Resource, Stack};
use crate::Pairs;
use crate::ids::Ids;
use crate::resource_types::{Naming, ResourceType};
use crate::template::Evaluator;

#[derive(Debug, Clone)]
pub(crate) struct Plan {
    /// With the template's defaults filled in.
    pub definition: Definition,
    pub resolved: Pairs,
    pub resources: BTreeMap<String, Resource>,
    pub outputs: Vec<Output>,
    pub imports: BTreeSet<String>,
    pub changes: Vec<ResourceChange>,
    pub retags: bool,
    /// The logical ids of the resources whose other `DeletionPolicy` counts as an update.
    pub new_deletion_policies: BTreeSet<String>,
}

impl Plan {
    /// Outputs and parameters that no resource uses do not count as an update.
    pub fn is_no_op(&self) -> bool {
        self.changes.is_empty() && !self.retags && self.new_deletion_policies.is_empty()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step {
    Add,
    Modify,
    Replace,
    Remove,
    /// Create again what was deleted outside CloudFormation.
    Restore,
}

#[derive(Debug, Clone)]
pub(crate) struct ResourceChange {
    pub step: Step,
    pub before: Option<Resource>,
    /// The resource as it will be; for a removal, as it was.
    pub resource: Resource,
    pub properties: Vec<PropertyChange>,
    /// For a nested stack, what changes in it.
    pub nested: Option<Box<Plan>>,
}

impl ResourceChange {
    pub fn new(step: Step, before: Option<&Resource>, resource: &Resource) -> Self {
        Self {
            step,
            before: before.cloned(),
            resource: resource.clone(),
            properties: Vec::new(),
            nested: None,
        }
    }

    pub fn is_drifted(&self) -> bool {
        self.properties.iter().any(|property| property.drifted)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct PropertyChange {
    pub name: String,
    pub before: Value,
    pub after: Value,
    /// `before` is a live value that differs from the last deployment.
    pub drifted: bool,
}

pub(crate) fn changed_properties(before: &Value, after: &Value) -> Vec<PropertyChange> {
    let sides = [before, after].into_iter().filter_map(Value::as_object);
    let names: BTreeSet<&String> = sides.flat_map(|side| side.keys()).collect();
    let changed = names.into_iter().filter(|name| before[name] != after[name]);
    let change = |name: &String| PropertyChange {
        name: name.clone(),
        before: before[name].clone(),
        after: after[name].clone(),
        drifted: false,
    };
    changed.map(change).collect()
}

impl Estate {
    /// Compares with the last deployment and, only under `revert_drift`, with the live resources.
    pub fn plan(
        &self,
        stack: &Stack,
        definition: &Definition,
        revert_drift: bool,
        hosted: &HostedTemplates,
    ) -> Result<Plan, String> {
        let template = &*definition.template;
        let parameters = template.with_defaults(&definition.parameters).map_err(|error| error.message)?;
        let resolved: Pairs = (parameters.iter())
            .filter(|(name, _)| template.parameter_type(name).starts_with("AWS::SSM::Parameter::Value"))
            .map(|(name, key)| (name.clone(), self.ssm_value(&stack.region, key)))
            .collect();
        let exports = |name: &str| self.export(&stack.region, name).map(|(_, value)| value.to_string());
        let output_of = |[region, name, key]: [&str; 3]| {
            let producer = self.stacks_in(region, "").find(|stack| stack.name == name)?;
            producer.outputs.iter().find(|output| output.key == key).map(|output| output.value.clone())
        };
        let mut evaluator = Evaluator {
            outputs: &output_of,
            template,
            stack,
            parameters: parameters.clone().into_iter().chain(resolved.clone()).collect(),
            exports: &exports,
            resources: BTreeMap::new(),
            nested_outputs: Pairs::new(),
            imports: BTreeSet::new(),
        };
        let retags = stack.tags != definition.tags;
        let mut changes = Vec::new();
        for logical_id in &template.order {
            let Some(mut resource) = declared_resource(&mut evaluator, logical_id)? else { continue };
            let mut change = self.reconcile(stack, &mut resource, retags, revert_drift)?;
            if resource.is_nested_stack() {
                let nested = self.plan_nested(stack, definition, &resource, hosted)?;
                let outputs = nested.outputs.iter();
                let outputs =
                    outputs.map(|one| (format!("{logical_id}.Outputs.{}", one.key), one.value.clone()));
                evaluator.nested_outputs.extend(outputs);
                if change.is_some() || !nested.is_no_op() {
                    let before = stack.resources.get(logical_id);
                    change
                        .get_or_insert_with(|| ResourceChange::new(Step::Modify, before, &resource))
                        .nested = Some(Box::new(nested));
                }
            }
            changes.extend(change);
            evaluator.resources.insert(logical_id.clone(), resource);
        }
        for gone in stack.resources.values().filter(|old| !evaluator.resources.contains_key(&old.logical_id))
        {
            changes.push(ResourceChange::new(Step::Remove, Some(gone), gone));
        }
        Ok(Plan {
            outputs: outputs(&mut evaluator)?,
            definition: Definition { parameters, ..definition.clone() },
            resolved,
            resources: evaluator.resources,
            imports: evaluator.imports,
            changes,
            retags,
            new_deletion_policies: BTreeSet::new(),
        })
    }

    /// A key that no scenario has set resolves differently in each account, as real ones may.
    fn ssm_value(&self, region: &str, key: &str) -> String {
        let stored = self.ssm.get(&(region.into(), key.into())).cloned();
        stored.unwrap_or_else(|| format!("ssm-{}", Ids::derived(&[&self.account, region, key]).hex(8)))
    }

    /// Gives `resource` its physical id, and says how it differs from the stack's.
    fn reconcile(
        &self,
        stack: &Stack,
        resource: &mut Resource,
        retags: bool,
        revert_drift: bool,
    ) -> Result<Option<ResourceChange>, String> {
        let Some(before) = stack.resources.get(&resource.logical_id) else {
            resource.physical_id = new_physical_id(stack, resource);
            return Ok(Some(ResourceChange::new(Step::Add, None, resource)));
        };
        if before.resource_type != resource.resource_type {
            return Err(format!("Update of resource type is not permitted: [{}]", resource.logical_id));
        }
        let kind = ResourceType::of(&before.resource_type);
        let mut properties = changed_properties(&before.properties, &resource.properties);
        let replaced = properties.iter().any(|change| kind.is_immutable(&change.name));
        let sees_drift = revert_drift && kind.reverts_drift();
        let live = self.live_of(&stack.region, before);
        if let Some(live) = live.filter(|_| sees_drift) {
            let (expected, read) = stack.expected_and_read(before, &live.properties);
            for drift in changed_properties(&read, &expected) {
                if !drift.after.is_null()
                    && !kind.is_immutable(&drift.name)
                    && !stack.leaves_to_auto_scaling(before, &drift.name)
                {
                    properties.retain(|change| change.name != drift.name);
                    let after = resource.properties[&drift.name].clone();
                    properties.push(PropertyChange { after, drifted: true, ..drift });
                }
            }
        }
        let step = if sees_drift && live.is_none() {
            Some(Step::Restore)
        } else if replaced {
            Some(Step::Replace)
        } else {
            (!properties.is_empty() || (retags && kind.takes_tags())).then_some(Step::Modify)
        };
        (resource.status, resource.updated) = (before.status, before.updated);
        resource.physical_id = match step {
            Some(Step::Restore | Step::Replace) => new_physical_id(stack, resource),
            _ => before.physical_id.clone(),
        };
        Ok(step
            .map(|step| ResourceChange { properties, ..ResourceChange::new(step, Some(before), resource) }))
    }
}

/// The resource without its physical id, or None if its condition leaves it out.
fn declared_resource(evaluator: &mut Evaluator, logical_id: &str) -> Result<Option<Resource>, String> {
    let declared = &evaluator.template.document["Resources"][logical_id];
    if !evaluator.includes(declared)? {
        return Ok(None);
    }
    let properties = evaluator.value(&declared["Properties"])?;
    let mut retains = |policy: &str| {
        evaluator.value(&declared[policy]).map(|value| value == "Retain" || value == "RetainExceptOnCreate")
    };
    Ok(Some(Resource {
        logical_id: logical_id.into(),
        resource_type: declared["Type"].as_str().unwrap_or_default().into(),
        physical_id: String::new(),
        properties: if properties.is_object() { properties } else { json!({}) },
        retain_on_delete: retains("DeletionPolicy")?,
        retain_on_replace: retains("UpdateReplacePolicy")?,
        status: "CREATE_COMPLETE",
        status_reason: None,
        updated: None,
    }))
}

fn outputs(evaluator: &mut Evaluator) -> Result<Vec<Output>, String> {
    let mut outputs = Vec::new();
    for (key, declared) in evaluator.template.section("Outputs") {
        if evaluator.includes(declared)? {
            let export_name = declared["Export"].get("Name").map(|name| evaluator.text(name)).transpose()?;
            outputs.push(Output {
                key: key.clone(),
                value: evaluator.text(&declared["Value"])?,
                export_name,
            });
        }
    }
    Ok(outputs)
}

fn new_physical_id(stack: &Stack, resource: &Resource) -> String {
    if resource.is_nested_stack() {
        return stack.nested_stack_id(&resource.logical_id);
    }
    let kind = ResourceType::of(&resource.resource_type);
    let name = kind.fixed_name(&resource.properties).map(String::from).unwrap_or_else(|| {
        let suffix =
            Ids::derived(&[&stack.id, &resource.logical_id, &stack.generation.to_string()]).alphanumeric(12);
        format!("{:.25}-{:.24}-{}", stack.name, resource.logical_id, suffix.to_uppercase())
    });
    kind.physical_id(Naming {
        account: &stack.account,
        region: &stack.region,
        id: &name,
        properties: &resource.properties,
    })
}
