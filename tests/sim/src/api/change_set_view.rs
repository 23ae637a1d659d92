//! A plan as `DescribeChangeSet` shows it.

use serde_json::{Value, json};

use crate::resource_types::ResourceType;
use crate::stacks::{HostedTemplates, Plan, PropertyChange, ResourceChange, Step, as_text};
use crate::template::{MASK, references};
use crate::{RecreationAction, Resource, Stack};

pub(super) struct View<'a> {
    pub stack: &'a Stack,
    pub plan: &'a Plan,
    pub hosted: &'a HostedTemplates,
    pub reverts_drift: bool,
    pub shows_values: bool,
    pub recreation: RecreationAction,
}

impl View<'_> {
    pub fn changes(&self) -> Vec<Value> {
        // CloudFormation does not fetch a nested stack's template here, so it lists the stack in case.
        let unchanged = self.plan.resources.values().filter(|resource| {
            let is_hosted =
                self.hosted.contains_key(resource.properties["TemplateURL"].as_str().unwrap_or_default());
            (is_hosted && resource.is_nested_stack()
                || self.plan.new_deletion_policies.contains(&resource.logical_id))
                && !self.plan.changes.iter().any(|change| change.resource.logical_id == resource.logical_id)
        });
        let in_case: Vec<ResourceChange> =
            unchanged.map(|resource| ResourceChange::new(Step::Modify, Some(resource), resource)).collect();
        let changes = self.plan.changes.iter().chain(&in_case);
        changes.map(|change| json!({"Type": "Resource", "ResourceChange": self.change(change)})).collect()
    }

    fn change(&self, change: &ResourceChange) -> Value {
        let resource = &change.resource;
        let kind = ResourceType::of(&resource.resource_type);
        let (action, replacement, policy) = match change.step {
            Step::Add => (json!("Add"), None, None),
            Step::Restore => (json!(self.recreation), None, None),
            Step::Modify => (json!("Modify"), Some("False"), None),
            Step::Replace if resource.retain_on_replace => {
                (json!("Modify"), Some("True"), Some("ReplaceAndRetain"))
            }
            Step::Replace => (json!("Modify"), Some("True"), Some("ReplaceAndDelete")),
            Step::Remove => {
                (json!("Remove"), None, Some(if resource.retain_on_delete { "Retain" } else { "Delete" }))
            }
        };
        let drift = match change.step {
            Step::Restore => "DELETED",
            Step::Add => "NOT_CHECKED",
            _ if !kind.reverts_drift() => "UNSUPPORTED",
            _ if change.is_drifted() => "MODIFIED",
            _ => "IN_SYNC",
        };
        let retagged = self.plan.retags && kind.takes_tags() && replacement.is_some();
        let automatic =
            resource.is_nested_stack() && change.step == Step::Modify && change.properties.is_empty();
        let has_new_policy = self.plan.new_deletion_policies.contains(&resource.logical_id);
        let scope = [
            (automatic || !change.properties.is_empty()).then_some("Properties"),
            retagged.then_some("Tags"),
            has_new_policy.then_some("DeletionPolicy"),
        ];
        let mut details: Vec<Value> =
            change.properties.iter().map(|property| self.detail(resource, property)).collect();
        if automatic {
            let target = json!({"Attribute": "Properties", "RequiresRecreation": "Never"});
            details.push(json!({"Target": target, "Evaluation": "Dynamic", "ChangeSource": "Automatic"}));
        }
        if has_new_policy {
            let target = json!({"Attribute": "DeletionPolicy", "RequiresRecreation": "Never"});
            details.push(
                json!({"Target": target, "Evaluation": "Static", "ChangeSource": "DirectModification"}),
            );
        }
        if retagged {
            details.push(json!({"Target": {"Attribute": "Tags", "RequiresRecreation": "Never"}, "Evaluation": "Static"}));
        }
        json!({
            "Action": action, "Replacement": replacement, "PolicyAction": policy,
            "LogicalResourceId": resource.logical_id, "ResourceType": resource.resource_type,
            "PhysicalResourceId": change.before.as_ref().map(|before| &before.physical_id),
            "ResourceDriftStatus": self.reverts_drift.then_some(drift),
            "Scope": scope.into_iter().flatten().collect::<Value>(), "Details": details,
        })
    }

    fn detail(&self, resource: &Resource, property: &PropertyChange) -> Value {
        let template = &self.plan.definition.template;
        let inputs =
            references(&template.document["Resources"][&resource.logical_id]["Properties"][&property.name]);
        let (source, entity) = self.source(&inputs, property);
        let is_dynamic = source.starts_with("Resource");
        let is_secret = inputs.iter().any(|(name, _)| template.is_no_echo(name));
        let show = |value: &Value| {
            (self.shows_values && !value.is_null())
                .then(|| if is_secret { MASK.into() } else { as_text(value) })
        };
        let change_type = match (&property.before, &property.after) {
            (Value::Null, _) => "Add",
            (_, Value::Null) => "Remove",
            _ => "Modify",
        };
        let recreates = ResourceType::of(&resource.resource_type).is_immutable(&property.name);
        let deployed =
            self.stack.resources.get(&resource.logical_id).map(|old| &old.properties[&property.name]);
        let before_from = if property.drifted { "ACTUAL_STATE" } else { "PREVIOUS_DEPLOYMENT_STATE" };
        json!({
            "ChangeSource": source, "CausingEntity": entity,
            "Evaluation": if is_dynamic { "Dynamic" } else { "Static" },
            "Target": {
                "Attribute": "Properties", "Name": property.name,
                "RequiresRecreation": if recreates { "Always" } else { "Never" },
                "Path": self.shows_values.then(|| format!("/Properties/{}", property.name)),
                "AttributeChangeType": self.shows_values.then_some(change_type),
                "BeforeValue": show(&property.before),
                "AfterValue": if is_dynamic { show(&"{{changeSet:KNOWN_AFTER_APPLY}}".into()) } else { show(&property.after) },
                "BeforeValueFrom": self.reverts_drift.then_some(before_from),
                "AfterValueFrom": self.reverts_drift.then_some("TEMPLATE"),
                "Drift": property.drifted.then(|| {
                    json!({"PreviousValue": deployed.and_then(show), "ActualValue": show(&property.before)})
                }),
            },
        })
    }

    /// Why a property changes, and the resource or parameter behind that.
    fn source(
        &self,
        inputs: &[(&str, Option<&str>)],
        property: &PropertyChange,
    ) -> (&'static str, Option<String>) {
        let gets_new_id = |name: &str| {
            self.plan.changes.iter().any(|change| {
                change.resource.logical_id == name
                    && change
                        .before
                        .as_ref()
                        .is_some_and(|old| old.physical_id != change.resource.physical_id)
            })
        };
        let gets_new_value = |name: &str| {
            self.stack.parameters.get(name) != self.plan.definition.parameters.get(name)
                || self.stack.resolved.get(name) != self.plan.resolved.get(name)
        };
        match (
            inputs.iter().find(|(name, _)| gets_new_id(name)),
            inputs.iter().find(|(name, _)| gets_new_value(name)),
        ) {
            (Some((name, Some(attribute))), _) => ("ResourceAttribute", Some(format!("{name}.{attribute}"))),
            (Some((name, None)), _) => ("ResourceReference", Some(name.to_string())),
            (None, Some((name, _))) => ("ParameterReference", Some(name.to_string())),
            (None, None) if property.drifted => ("NoModification", None),
            (None, None) => ("DirectModification", None),
        }
    }
}
