//! StackSets: their instances, targets and operations.

mod auto_deploy;
mod instance_work;
mod operation;
mod reach;
mod run;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub(crate) use operation::{Action, Amount, Preferences, Work};
pub use operation::{InstanceResult, Operation};
pub(crate) use reach::{Filter, Reach};

use crate::{Definition, Pairs, Subject};

/// An account and a region.
pub(crate) type Place = (String, String);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AutoDeployment {
    pub enabled: bool,
    pub retain_stacks: bool,
    /// The ARNs of sets that deploy first.
    pub depends_on: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Instance {
    pub account: String,
    pub region: String,
    /// The OU or root named at deployment. Empty on a self-managed set.
    pub ou: String,
    pub stack_id: Option<String>,
    pub status: &'static str,
    pub detailed_status: &'static str,
    pub reason: Option<String>,
    /// Unmasked.
    pub overrides: Pairs,
    pub last_operation_id: String,
    /// As the set's own last drift detection found it. Nothing else changes these two.
    pub drift_status: &'static str,
    pub drift_checked: Option<Timestamp>,
}

impl Instance {
    pub fn pending(account: &str, region: &str, ou: &str) -> Self {
        Self {
            account: account.into(),
            region: region.into(),
            ou: ou.into(),
            stack_id: None,
            status: "OUTDATED",
            detailed_status: "PENDING",
            reason: None,
            overrides: Pairs::new(),
            last_operation_id: String::new(),
            drift_status: "NOT_CHECKED",
            drift_checked: None,
        }
    }

    pub(crate) fn mark(&mut self, status: &'static str, detailed: &'static str, reason: Option<String>) {
        (self.status, self.detailed_status, self.reason) = (status, detailed, reason);
    }
}

#[derive(Debug)]
pub struct StackSet {
    pub name: String,
    pub id: String,
    /// The management account for a service-managed set, whoever created it.
    pub owner: String,
    pub region: String,
    pub service_managed: bool,
    pub deleted: bool,
    pub description: Option<String>,
    pub definition: Arc<Definition>,
    pub auto_deployment: AutoDeployment,
    pub managed_execution: bool,
    pub administration_role_arn: String,
    pub execution_role_name: String,
    pub drift_checked: Option<Timestamp>,
    /// The regions of each target OU.
    pub targets: BTreeMap<String, BTreeSet<String>>,
    /// Oldest first.
    pub operations: Vec<Operation>,
    pub(crate) instances: BTreeMap<Place, Instance>,
    /// How many instances are recorded under each OU and region; never zero.
    pub(crate) recorded: BTreeMap<String, BTreeMap<String, usize>>,
    pub(crate) operation_ids: BTreeMap<String, usize>,
    /// The running operation, then the queued ones.
    pub(crate) active: VecDeque<usize>,
}

impl StackSet {
    pub fn arn(&self) -> String {
        format!("arn:aws:cloudformation:{}:{}:stackset/{}", self.region, self.owner, self.id)
    }

    /// By account, then region.
    pub fn instances(&self) -> impl ExactSizeIterator<Item = &Instance> {
        self.instances.values()
    }

    pub fn instance(&self, account: &str, region: &str) -> Option<&Instance> {
        self.instances.get(&(account.into(), region.into()))
    }

    pub fn operation(&self, id: &str) -> Option<&Operation> {
        self.operation_ids.get(id).map(|index| &self.operations[*index])
    }

    pub fn is_busy(&self) -> bool {
        !self.active.is_empty()
    }

    /// The set's definition with an instance's overrides laid over it.
    pub fn definition_for(&self, instance: &Instance) -> Definition {
        let mut definition = Definition::clone(&self.definition);
        let declared = instance.overrides.iter().filter(|(key, _)| self.definition.template.declares(key));
        definition.parameters.extend(declared.map(|(key, value)| (key.clone(), value.clone())));
        definition
    }

    /// The definition once every queued update has started.
    pub(crate) fn latest_definition(&self) -> &Arc<Definition> {
        let mut queued = self.active.iter().rev().map(|index| &self.operations[*index].work);
        queued.find_map(|work| work.definition.as_ref()).unwrap_or(&self.definition)
    }

    pub(crate) fn regions(&self) -> BTreeSet<&String> {
        self.recorded.values().flat_map(BTreeMap::keys).collect()
    }

    pub(crate) fn insert(&mut self, instance: Instance) {
        *self.recorded.entry(instance.ou.clone()).or_default().entry(instance.region.clone()).or_default() +=
            1;
        self.instances.insert((instance.account.clone(), instance.region.clone()), instance);
    }

    pub(crate) fn remove(&mut self, place: &Place) -> Option<Instance> {
        let instance = self.instances.remove(place)?;
        let regions = self.recorded.get_mut(&instance.ou)?;
        *regions.get_mut(&instance.region)? -= 1;
        regions.retain(|_, count| *count > 0);
        if regions.is_empty() {
            self.recorded.remove(&instance.ou);
        }
        Some(instance)
    }

    pub(crate) fn subject(&self, place: Option<&Place>) -> Subject {
        Subject {
            stack_set: Some(self.name.clone()),
            account: place.map(|(account, _)| account.clone()),
            region: place.map(|(_, region)| region.clone()),
            stack_id: place.and_then(|place| self.instances.get(place)?.stack_id.clone()),
        }
    }
}
