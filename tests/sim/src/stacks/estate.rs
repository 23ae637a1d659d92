//! Everything that one account holds, in all its regions.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use jiff::Timestamp;

use super::{Definition, LiveResource, Plan, Resource, Skip, Stack};
use crate::Pairs;
use crate::error::{ApiError, ApiResult};
use crate::resource_types::ResourceType;

/// Type, region (empty where names are account-wide) and physical id.
type LiveKey = (String, String, String);

fn live_key(region: &str, resource_type: &str, physical_id: &str) -> LiveKey {
    let scope = if ResourceType::of(resource_type).has_account_wide_names() { "" } else { region };
    (resource_type.into(), scope.into(), physical_id.into())
}

#[derive(Debug)]
pub(crate) struct ChangeSet {
    pub id: String,
    pub name: String,
    pub stack_id: String,
    pub created: Timestamp,
    pub ready: Timestamp,
    pub definition: Definition,
    pub reverts_drift: bool,
    /// The stack's generation when the plan was made.
    pub generation: u32,
    pub plan: Result<Plan, String>,
    /// The execution status, once it has been executed.
    pub execution: Option<&'static str>,
    pub client_token: Option<String>,
    pub execution_token: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Detection {
    pub stack_id: String,
    pub started: Timestamp,
    /// The number of drifted resources, once it has finished.
    pub drifted: Option<usize>,
}

#[derive(Debug, Default)]
pub(crate) struct Estate {
    pub account: String,
    /// By id, deleted ones included.
    pub stacks: BTreeMap<String, Stack>,
    /// The ids of the stacks that exist, by region and name.
    pub names: BTreeMap<(String, String), String>,
    pub live: BTreeMap<LiveKey, LiveResource>,
    /// By region and key.
    pub ssm: BTreeMap<(String, String), String>,
    pub change_sets: BTreeMap<String, ChangeSet>,
    pub detections: BTreeMap<String, Detection>,
    pub named_queue_deleted: Option<Timestamp>,
}

impl Estate {
    /// Adds an empty stack, for a plan to be applied to.
    pub fn open_stack(&mut self, id: &str, stack_set: Option<&str>, definition: &Definition, now: Timestamp) {
        let region = id.split(':').nth(3).unwrap_or_default();
        let name = id.split('/').nth(1).unwrap_or_default();
        let stack = Stack {
            id: id.into(),
            name: name.into(),
            account: self.account.clone(),
            region: region.into(),
            stack_set: stack_set.map(String::from),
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
            created: now,
            updated: None,
            deleted: None,
            skip: Skip::Never,
            generation: 0,
            drifts: BTreeMap::new(),
            drift_checked: None,
        };
        self.names.insert((region.into(), name.into()), id.into());
        self.stacks.insert(id.into(), stack);
    }

    pub fn stack_mut(&mut self, id: &str) -> &mut Stack {
        self.stacks.get_mut(id).expect("stacks are never forgotten")
    }

    /// A stack that exists by name, or any stack by id.
    pub fn find(&self, region: &str, name_or_id: &str) -> ApiResult<&Stack> {
        let id = self.names.get(&(region.into(), name_or_id.into())).map_or(name_or_id, String::as_str);
        let stack = self.stacks.get(id).filter(|stack| stack.region == region);
        stack.ok_or_else(|| ApiError::validation(format!("Stack with id {name_or_id} does not exist")))
    }

    /// The stacks that exist in a region, in name order, starting after the name `after`.
    pub fn stacks_in<'a>(&'a self, region: &str, after: &str) -> impl Iterator<Item = &'a Stack> + use<'a> {
        let region = region.to_string();
        let names = self.names.range((Excluded((region.clone(), after.to_string())), Unbounded));
        names.take_while(move |((of, _), _)| *of == region).map(|(_, id)| &self.stacks[id])
    }

    /// The stack that exports `name`, and the value.
    pub fn export(&self, region: &str, name: &str) -> Option<(&Stack, &str)> {
        self.stacks_in(region, "").find_map(|stack| {
            let output = stack.outputs.iter().find(|output| output.export_name.as_deref() == Some(name))?;
            Some((stack, output.value.as_str()))
        })
    }

    pub fn importers(&self, region: &str, export: &str) -> impl Iterator<Item = &Stack> {
        self.stacks_in(region, "").filter(move |stack| stack.imports.contains(export))
    }

    pub fn live_of(&self, region: &str, resource: &Resource) -> Option<&LiveResource> {
        self.live.get(&live_key(region, &resource.resource_type, &resource.physical_id))
    }

    pub fn live_mut(&mut self, region: &str, resource: &Resource) -> Option<&mut LiveResource> {
        self.live.get_mut(&live_key(region, &resource.resource_type, &resource.physical_id))
    }

    pub fn add_live(&mut self, live: LiveResource) {
        self.live.insert(live_key(&live.region, &live.resource_type, &live.physical_id), live);
    }

    pub fn remove_live(&mut self, live: &LiveResource, now: Timestamp) {
        self.live.remove(&live_key(&live.region, &live.resource_type, &live.physical_id));
        if live.resource_type == "AWS::SQS::Queue" && live.properties.get("QueueName").is_some() {
            self.named_queue_deleted = Some(now);
        }
    }
}

/// A generated stack that is instantiated only when someone first looks into its account.
#[derive(Debug)]
pub(crate) struct DormantStack {
    pub id: String,
    pub stack_set: Arc<str>,
    pub definition: Arc<Definition>,
    pub created: Timestamp,
}

#[derive(Debug)]
pub(crate) struct LazyEstate {
    account: String,
    pub dormant: Vec<DormantStack>,
    estate: OnceCell<Estate>,
    changed: bool,
}

impl LazyEstate {
    pub fn new(account: &str) -> Self {
        Self { account: account.into(), dormant: Vec::new(), estate: OnceCell::new(), changed: false }
    }

    pub fn get(&self) -> &Estate {
        self.estate.get_or_init(|| {
            let mut estate = Estate { account: self.account.clone(), ..Estate::default() };
            for DormantStack { id, stack_set, definition, created } in &self.dormant {
                estate.open_stack(id, Some(stack_set), definition, *created);
                let plan = estate.plan(id, definition, false);
                plan.and_then(|plan| estate.apply(id, plan, *created)).expect("generated stacks deploy");
            }
            estate
        })
    }

    pub fn get_mut(&mut self) -> &mut Estate {
        self.get();
        self.changed = true;
        self.estate.get_mut().expect("it was just instantiated")
    }

    pub fn is_instantiated(&self) -> bool {
        self.estate.get().is_some()
    }

    /// Frees stacks that were only read. The next read instantiates the same ones again.
    pub fn forget_if_unchanged(&mut self) {
        if !self.changed {
            self.estate.take();
        }
    }
}
