//! Everything that one account holds, in all its regions.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::{Definition, Detection, HostedTemplates, LiveResource, Plan, Resource, Stack};
use crate::attached_policies::Holder;
use crate::error::{ApiError, ApiResult};
use crate::resource_types::{ResourceType, WAITING_DAYS};

/// Type, region (empty where names are account-wide) and physical id.
type LiveKey = (String, String, String);

pub(super) fn live_key(region: &str, resource_type: &str, physical_id: &str) -> LiveKey {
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

#[derive(Debug, Default)]
pub(crate) struct Estate {
    pub account: String,
    /// By id, deleted ones included.
    pub stacks: BTreeMap<String, Stack>,
    /// The ids of the stacks that exist, by region and name.
    pub names: BTreeMap<(String, String), String>,
    pub live: BTreeMap<LiveKey, LiveResource>,
    /// The roles, users, groups, queues and topics that have been deleted. Any other that a policy
    /// names is taken to have been made outside CloudFormation.
    pub deleted_holders: BTreeSet<LiveKey>,
    /// The keys and secrets that were deleted outside CloudFormation, each with the end of its waiting period.
    pub pending_deletion: BTreeMap<LiveKey, (LiveResource, Timestamp)>,
    /// By region and key.
    pub ssm: BTreeMap<(String, String), String>,
    pub change_sets: BTreeMap<String, ChangeSet>,
    pub detections: BTreeMap<String, Detection>,
    pub named_queue_deleted: Option<Timestamp>,
}

impl Estate {
    pub fn open_stack(&mut self, stack: Stack) {
        self.names.insert((stack.region.clone(), stack.name.clone()), stack.id.clone());
        self.stacks.insert(stack.id.clone(), stack);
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

    /// AWS promises no time by which a secret is purged, and here it never is.
    pub fn is_pending_deletion(&self, region: &str, resource: &Resource) -> bool {
        self.pending_deletion.contains_key(&live_key(region, &resource.resource_type, &resource.physical_id))
    }

    /// Does nothing for a type that has none.
    pub fn begin_waiting_period(&mut self, live: &LiveResource, now: Timestamp) {
        let waits = ResourceType::of(&live.resource_type).waiting_period_field().is_some();
        let key = live_key(&live.region, &live.resource_type, &live.physical_id);
        self.pending_deletion.extend(
            waits.then(|| (key, (live.clone(), now + SignedDuration::from_hours(24 * WAITING_DAYS)))),
        );
    }

    /// Nothing happens once the waiting period is over.
    pub fn cancel_deletion(&mut self, physical_id: &str, now: Timestamp) {
        let key = self.pending_deletion.keys().find(|(.., id)| id == physical_id).cloned();
        if let Some((live, _)) =
            key.and_then(|key| self.pending_deletion.remove(&key)).filter(|(_, end)| now < *end)
        {
            self.add_live(live);
        }
    }

    pub fn add_live(&mut self, live: LiveResource) {
        let key = live_key(&live.region, &live.resource_type, &live.physical_id);
        self.deleted_holders.remove(&key);
        self.live.insert(key, live);
    }

    pub fn remove_live(&mut self, live: &LiveResource, now: Timestamp) {
        let key = live_key(&live.region, &live.resource_type, &live.physical_id);
        self.live.remove(&key);
        self.forget_principal(live);
        if Holder::of(&live.resource_type).is_some() {
            self.deleted_holders.insert(key);
        }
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
                estate.open_stack(Stack::new(id, Some(stack_set), definition, *created));
                let plan = estate.plan(&estate.stacks[id], definition, false, &HostedTemplates::new());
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

    /// Back to the stacks as they were generated.
    pub fn reset(&mut self) {
        self.changed = false;
        self.estate.take();
    }

    /// Frees stacks that were only read. The next read instantiates the same ones again.
    pub fn forget_if_unchanged(&mut self) {
        if !self.changed {
            self.estate.take();
        }
    }
}
