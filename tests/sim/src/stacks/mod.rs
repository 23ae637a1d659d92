//! Member stacks, and the resources that really exist behind them.

mod apply;
mod delete;
mod drift;
mod estate;
mod lifecycle;
mod nested;
mod plan;
mod policies;
mod principals;
mod rollback;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use apply::Applied;
pub use drift::DriftFault;
pub(crate) use drift::{Detection, DriftVerdict, as_text};
pub(crate) use estate::{ChangeSet, DormantStack, Estate, LazyEstate};
pub(crate) use lifecycle::Deployer;
pub(crate) use nested::HostedTemplates;
pub(crate) use plan::{Plan, PropertyChange, ResourceChange, Step, changed_properties};
pub(crate) use rollback::{Blocker, FailedUpdate, ROLLBACK_FAILED};

use crate::resource_types::{Naming, ResourceType};
use crate::{Pairs, ResourceRef, Subject, Template};

/// What a set or a stack is deployed from.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Definition {
    pub template: Arc<Template>,
    /// Unmasked. A set holds only the values it was given; a stack holds the defaults too.
    pub parameters: Pairs,
    pub tags: Pairs,
    pub capabilities: Vec<String>,
}

/// Whether a stack answers StackSets' updates with "No updates are to be performed." even though
/// there are some. Direct updates and change sets work regardless.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Skip {
    Never,
    Once,
    Always,
}

#[derive(Debug, Clone, Serialize)]
pub struct Stack {
    pub id: String,
    pub name: String,
    pub account: String,
    pub region: String,
    /// The set that created the stack, or its root. It stays when the stack is detached.
    pub stack_set: Option<String>,
    /// Only a nested stack has these two.
    pub parent_id: Option<String>,
    pub root_id: Option<String>,
    pub status: &'static str,
    pub status_reason: Option<String>,
    pub template: Arc<Template>,
    /// Unmasked, defaults included.
    pub parameters: Pairs,
    /// What the SSM-typed parameters resolved to at the last deployment.
    pub resolved: Pairs,
    pub tags: Pairs,
    pub capabilities: Vec<String>,
    /// CloudFormation's record, by logical id. It does not notice outside deletions.
    pub resources: BTreeMap<String, Resource>,
    pub outputs: Vec<Output>,
    pub imports: BTreeSet<String>,
    pub termination_protection: bool,
    /// The ARN of the role with which CloudFormation deploys it.
    pub service_role: Option<String>,
    pub created: Timestamp,
    pub updated: Option<Timestamp>,
    pub deleted: Option<Timestamp>,
    pub skip: Skip,
    /// Counts deployments, to salt generated names and to make older change sets obsolete.
    pub(crate) generation: u32,
    /// The last drift detection's results, as the API shows them, by logical id.
    #[serde(skip)]
    pub(crate) drifts: BTreeMap<String, Value>,
    pub(crate) drift_checked: Option<Timestamp>,
    pub(crate) drift_status: &'static str,
    /// By logical id.
    pub drift_faults: BTreeMap<String, DriftFault>,
    pub(crate) rollback_blocker: Option<Blocker>,
    #[serde(skip)]
    pub(crate) failed_update: Option<Box<FailedUpdate>>,
    /// The client request tokens of `ContinueUpdateRollback`.
    pub(crate) rollback_tokens: BTreeSet<String>,
}

impl Stack {
    /// An empty stack, for a plan to be applied to.
    pub(crate) fn new(id: &str, stack_set: Option<&str>, definition: &Definition, now: Timestamp) -> Self {
        let part = |index| id.split(':').nth(index).unwrap_or_default().to_string();
        Self {
            id: id.into(),
            name: id.split('/').nth(1).unwrap_or_default().into(),
            account: part(4),
            region: part(3),
            stack_set: stack_set.map(String::from),
            parent_id: None,
            root_id: None,
            status: "CREATE_IN_PROGRESS",
            status_reason: None,
            template: definition.template.clone(),
            parameters: definition.parameters.clone(),
            resolved: Pairs::new(),
            tags: definition.tags.clone(),
            capabilities: definition.capabilities.clone(),
            resources: BTreeMap::new(),
            outputs: Vec::new(),
            imports: BTreeSet::new(),
            termination_protection: false,
            service_role: None,
            created: now,
            updated: None,
            deleted: None,
            skip: Skip::Never,
            generation: 0,
            drifts: BTreeMap::new(),
            drift_checked: None,
            drift_status: "NOT_CHECKED",
            drift_faults: BTreeMap::new(),
            rollback_blocker: None,
            failed_update: None,
            rollback_tokens: BTreeSet::new(),
        }
    }

    /// False while its creation is under way, and after that has failed.
    pub(crate) fn was_deployed(&self) -> bool {
        self.generation > 0
    }

    #[track_caller]
    pub(crate) fn resource_mut(&mut self, logical_id: &str) -> &mut Resource {
        let Some(resource) = self.resources.get_mut(logical_id) else {
            panic!("{} has no resource {logical_id}", self.name)
        };
        resource
    }

    pub fn definition(&self) -> Definition {
        Definition {
            template: self.template.clone(),
            parameters: self.parameters.clone(),
            tags: self.tags.clone(),
            capabilities: self.capabilities.clone(),
        }
    }

    pub(crate) fn subject(&self) -> Subject {
        Subject {
            stack_set: self.stack_set.clone(),
            account: Some(self.account.clone()),
            region: Some(self.region.clone()),
            stack_id: Some(self.id.clone()),
        }
    }

    pub(crate) fn check_updatable(&self, disable_rollback: bool) -> Result<(), String> {
        match self.status {
            "CREATE_COMPLETE" | "UPDATE_COMPLETE" | "UPDATE_ROLLBACK_COMPLETE" => Ok(()),
            "IMPORT_COMPLETE" | "IMPORT_ROLLBACK_COMPLETE" => Ok(()),
            "CREATE_FAILED" | "UPDATE_FAILED" if disable_rollback => Ok(()),
            status @ ("CREATE_FAILED" | "UPDATE_FAILED") => Err(format!(
                "This stack is currently in a non-terminal [{status}] state. To update the stack from this \
                 state, please use the disable-rollback parameter with update-stack API."
            )),
            status => Err(format!("Stack:{} is in {status} state and can not be updated.", self.id)),
        }
    }

    pub(crate) fn check_unprotected(&self) -> Result<(), String> {
        match self.termination_protection {
            true => {
                Err(format!("Stack [{}] cannot be deleted while TerminationProtection is enabled", self.name))
            }
            false => Ok(()),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Resource {
    pub logical_id: String,
    pub resource_type: String,
    pub physical_id: String,
    pub properties: Value,
    pub retain_on_delete: bool,
    pub retain_on_replace: bool,
    pub status: &'static str,
    pub status_reason: Option<String>,
    /// When it got its status, if that was after the stack's creation.
    pub updated: Option<Timestamp>,
}

impl Resource {
    pub(crate) fn mark(&mut self, status: &'static str, reason: Option<String>, now: Timestamp) {
        (self.status, self.status_reason, self.updated) = (status, reason, Some(now));
    }

    pub(crate) fn is_custom(&self) -> bool {
        self.resource_type.starts_with("Custom::")
            || self.resource_type == "AWS::CloudFormation::CustomResource"
    }

    pub(crate) fn is_nested_stack(&self) -> bool {
        ResourceType::of(&self.resource_type).is_nested_stack()
    }

    /// How StackSets words a failure of this resource.
    pub(crate) fn failure(&self, reason: &str) -> String {
        let Self { logical_id, resource_type, .. } = self;
        format!("ResourceLogicalId:{logical_id}, ResourceType:{resource_type}, ResourceStatusReason:{reason}")
    }

    pub(crate) fn reference(&self) -> ResourceRef {
        ResourceRef {
            logical_id: self.logical_id.clone(),
            resource_type: self.resource_type.clone(),
            physical_id: self.physical_id.clone(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Output {
    pub key: String,
    pub value: String,
    pub export_name: Option<String>,
}

/// A resource as its own service sees it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct LiveResource {
    pub account: String,
    pub region: String,
    /// The stack that created it, which may be gone.
    pub stack_id: Option<String>,
    pub logical_id: String,
    pub resource_type: String,
    pub physical_id: String,
    pub properties: Value,
    pub tags: Pairs,
    /// A bucket that holds data cannot be deleted by CloudFormation.
    pub holds_data: bool,
    /// What stands behind this custom resource or private type is gone.
    pub backing_deleted: bool,
}

impl LiveResource {
    pub(crate) fn naming(&self) -> Naming<'_> {
        Naming {
            account: &self.account,
            region: &self.region,
            id: &self.physical_id,
            properties: &self.properties,
        }
    }

    pub(crate) fn reference(&self) -> ResourceRef {
        ResourceRef {
            logical_id: self.logical_id.clone(),
            resource_type: self.resource_type.clone(),
            physical_id: self.physical_id.clone(),
        }
    }
}
