//! Member stacks, and the resources that really exist behind them.

mod apply;
mod estate;
mod lifecycle;
mod plan;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use estate::{ChangeSet, Detection, DormantStack, Estate, LazyEstate};
pub(crate) use lifecycle::Deployer;
pub(crate) use plan::{Plan, PropertyChange, ResourceChange, Step, changed_properties};

use crate::resource_types::Naming;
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
    /// The set that created the stack. It stays when the stack is detached.
    pub stack_set: Option<String>,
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
}

impl Stack {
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

    pub(crate) fn check_updatable(&self) -> Result<(), String> {
        match self.status {
            "CREATE_COMPLETE" | "UPDATE_COMPLETE" | "UPDATE_ROLLBACK_COMPLETE" => Ok(()),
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
    pub updated: Option<Timestamp>,
}

impl Resource {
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
