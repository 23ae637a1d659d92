//! The true state of the organization, copied whenever it changes, so that a request can be judged later.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use jiff::Timestamp;
use stackmend_sim::{
    Account, AccountState, Definition, Instance, MemberRole, Pairs, Resource, Sim, Stack, StackSet,
};

/// An account and a region.
pub type AccountRegion = (String, String);

#[derive(Debug, Clone)]
pub struct World {
    pub since: Timestamp,
    /// How many requests had been answered when it was copied.
    pub calls: usize,
    pub management: String,
    pub accounts: BTreeMap<String, Member>,
    /// From each OU itself up to the root.
    pub ous: BTreeMap<String, Vec<String>>,
    pub sets: BTreeMap<String, Set>,
    pub takes_deletion_policy_for_an_update: bool,
    /// The ids of the stacks that no set has made, and that lack a resource.
    pub damaged_plain_stacks: BTreeSet<String>,
    /// Those of them that lack a key or a secret.
    pub stacks_with_something_to_save: BTreeSet<String>,
    /// Those in which a drift-aware change set would set a scaled capacity back.
    pub stacks_that_would_be_scaled_in: BTreeSet<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Member {
    /// Empty once the account has left.
    pub ancestry: Vec<String>,
    pub state: AccountState,
    pub has_repair_role: bool,
}

#[derive(Debug, Clone)]
pub struct Set {
    pub service_managed: bool,
    pub definition: Arc<Definition>,
    /// The description and the two roles.
    pub trimmings: (Option<String>, String, String),
    pub targets: BTreeMap<String, BTreeSet<String>>,
    pub retains_on_removal: bool,
    /// The names of the sets in its `AutoDeployment.DependsOn`.
    pub depends_on: Vec<String>,
    pub is_busy: bool,
    pub instances: BTreeMap<AccountRegion, (Instance, Option<Deployed>)>,
    /// The instances whose stack was created, and has since been deleted.
    pub deleted_stacks: BTreeSet<AccountRegion>,
    /// By id, the stacks that the set made and no instance has, each with a stand-in for its instance.
    pub left_behind: BTreeMap<String, (Instance, Option<Deployed>)>,
}

/// A member stack that exists.
#[derive(Debug, Clone)]
pub struct Deployed {
    pub body: String,
    pub parameters: Pairs,
    /// By logical id.
    pub resources: BTreeMap<String, Declared>,
    pub deleted_resources: Vec<String>,
    pub edited_resources: Vec<String>,
    pub status: &'static str,
    pub status_reason: Option<String>,
    pub is_protected: bool,
    pub is_imported: bool,
    /// The ids of the stacks that read its outputs with `Fn::GetStackOutput`.
    pub readers: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Declared {
    pub resource_type: String,
    pub is_retained: bool,
}

pub fn can_be_saved(resource_type: &str) -> bool {
    ["AWS::KMS::Key", "AWS::SecretsManager::Secret"].contains(&resource_type)
}

impl World {
    pub fn of(sim: &Sim) -> Self {
        let ancestry = |id: &str| sim.ancestry(id).into_iter().map(String::from).collect::<Vec<_>>();
        let member = |account: &Account| Member {
            ancestry: ancestry(&account.id),
            state: account.state,
            has_repair_role: !account.missing_roles.contains(&MemberRole::Repair),
        };
        let is_deleted =
            |stack: &Stack, resource: &Resource| sim.live_resource(stack, &resource.logical_id).is_none();
        let plain_stacks_with = |is_so: &dyn Fn(&Stack, &Resource) -> bool| {
            (sim.accounts().flat_map(|account| sim.stacks(&account.id)))
                .filter(|stack| {
                    stack.stack_set.is_none() && stack.resources.values().any(|it| is_so(stack, it))
                })
                .map(|stack| stack.id.clone())
                .collect()
        };
        Self {
            since: sim.now(),
            calls: sim.calls().len(),
            takes_deletion_policy_for_an_update: sim.switches.deletion_policy_is_an_update,
            management: sim.management_account().into(),
            accounts: sim.accounts().map(|a| (a.id.clone(), member(a))).collect(),
            ous: sim
                .ous()
                .map(|ou| (ou.id.clone(), [vec![ou.id.clone()], ancestry(&ou.id)].concat()))
                .collect(),
            sets: sim.sets().map(|set| (set.name.clone(), Set::of(sim, set))).collect(),
            damaged_plain_stacks: plain_stacks_with(&|stack, resource| is_deleted(stack, resource)),
            stacks_with_something_to_save: plain_stacks_with(&|stack, resource| {
                can_be_saved(&resource.resource_type) && is_deleted(stack, resource)
            }),
            stacks_that_would_be_scaled_in: plain_stacks_with(
                &|stack, Resource { logical_id, properties, .. }| {
                    stack.drift_faults.get(logical_id)
                        == Some(&stackmend_sim::DriftFault::ScalingNotRecognized)
                        && sim
                            .live_resource(stack, logical_id)
                            .is_some_and(|live| live.properties != *properties)
                },
            ),
        }
    }
}

impl Member {
    pub fn is_gone(&self) -> bool {
        self.ancestry.is_empty() || self.state == AccountState::Closed
    }

    pub fn is_open_to_repairs(&self) -> bool {
        self.is_active() && self.has_repair_role
    }

    pub fn is_active(&self) -> bool {
        !self.ancestry.is_empty() && self.state == AccountState::Active
    }
}

impl Set {
    fn of(sim: &Sim, set: &StackSet) -> Self {
        let entry = |instance: &Instance| {
            let stack = sim.stack((&set.name, &instance.account, &instance.region));
            let place = (instance.account.clone(), instance.region.clone());
            (place, (instance.clone(), stack.map(|stack| Deployed::of(sim, stack))))
        };
        let has_lost_its_stack = |instance: &&Instance| {
            let stack = instance.stack_id.as_ref().and_then(|id| sim.stack_by_id(id));
            stack.is_some_and(|stack| stack.deleted.is_some() && !stack.resources.is_empty())
        };
        let is_left_behind = |stack: &&Stack| {
            (stack.stack_set.as_ref() == Some(&set.name) && stack.parent_id.is_none())
                && set.instances().all(|it| it.stack_id.as_ref() != Some(&stack.id))
        };
        let without_instance = |stack: &Stack| {
            let instance = Instance::pending(&stack.account, &stack.region, "");
            let instance = Instance { stack_id: Some(stack.id.clone()), ..instance };
            (stack.id.clone(), (instance, Some(Deployed::of(sim, stack))))
        };
        let stacks = sim.accounts().flat_map(|account| sim.stacks(&account.id));
        Self {
            left_behind: stacks.filter(is_left_behind).map(without_instance).collect(),
            service_managed: set.service_managed,
            definition: set.definition.clone(),
            trimmings: (
                set.description.clone(),
                set.administration_role_arn.clone(),
                set.execution_role_name.clone(),
            ),
            targets: set.targets.clone(),
            retains_on_removal: set.auto_deployment.retain_stacks,
            depends_on: (sim.sets().filter(|other| set.auto_deployment.depends_on.contains(&other.arn())))
                .map(|other| other.name.clone())
                .collect(),
            is_busy: set.is_busy(),
            instances: set.instances().map(entry).collect(),
            deleted_stacks: set
                .instances()
                .filter(has_lost_its_stack)
                .map(|it| (it.account.clone(), it.region.clone()))
                .collect(),
        }
    }
}

impl Deployed {
    fn of(sim: &Sim, stack: &Stack) -> Self {
        let deleted = stack.resources.keys().filter(|id| sim.live_resource(stack, id).is_none());
        let edited = stack.resources.values().filter(|resource| {
            sim.live_resource(stack, &resource.logical_id)
                .is_some_and(|live| live.properties != resource.properties)
        });
        let declared = |resource: &Resource| Declared {
            resource_type: resource.resource_type.clone(),
            is_retained: resource.retain_on_delete,
        };
        Self {
            body: stack.template.body.clone(),
            parameters: stack.parameters.clone(),
            resources: stack
                .resources
                .iter()
                .map(|(id, resource)| (id.clone(), declared(resource)))
                .collect(),
            deleted_resources: deleted.cloned().collect(),
            edited_resources: edited.map(|resource| resource.logical_id.clone()).collect(),
            status: stack.status,
            status_reason: stack.status_reason.clone(),
            is_protected: stack.termination_protection,
            is_imported: sim.is_imported(stack),
            readers: (sim.stacks(&stack.account))
                .filter(|other| other.stack_set.is_none() && other.template.body.contains(&stack.name))
                .map(|other| other.id.clone())
                .collect(),
        }
    }
}

/// Every state in which a request found the organization, oldest first.
#[derive(Clone, Default)]
pub struct Timeline(Arc<Mutex<Vec<World>>>);

/// Differs whenever the simulator has done something.
type Progress = (usize, usize, Option<Timestamp>);

impl Timeline {
    pub fn follow(sim: &mut Sim) -> Self {
        let timeline = Self::default();
        timeline.clone().watch(sim, None);
        timeline
    }

    fn watch(self, sim: &mut Sim, before: Option<Progress>) {
        let operations = sim.sets().map(|set| set.operations.len()).sum();
        let progress = Some((sim.journal().len(), operations, sim.next_due()));
        if progress != before {
            self.note(sim);
        }
        sim.after_calls("*", 1, move |sim| self.watch(sim, progress));
    }

    pub fn note(&self, sim: &Sim) {
        self.0.lock().unwrap().push(World::of(sim));
    }

    pub fn take(&self) -> Vec<World> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}
