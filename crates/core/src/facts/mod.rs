//! Facts that cost a call each, and so are read only when a decision turns on them.
//!
//! Diagnosis asks for a fact with `?`. If it has not been read, diagnosis stops with the probe that
//! reads it, and the caller tries again. If the read failed, diagnosis stops with its error. So no
//! decision can mistake an unread fact for an absent one.

mod edits;
mod effects;
mod instance_view;
mod kept_data;
mod live_effects;
mod overrides;
mod quoting;
mod service_roles;
mod serving;
mod set_view;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

pub(crate) use self::quoting::UNSEEN_SECRET;
pub use self::{
    instance_view::{InstanceView, Occasion},
    set_view::SetView,
};
use crate::{
    finding::{AccountLedger, Ownership},
    model::{
        AccountId, AccountRegion, AuditEvent, Drift, Instance, LiveProperties, PolicyHolder, Read, ReadError,
        Region, Resource, ResourceState, RoleUser, ServiceRoleUser, SetRef, Stack, StackId, Subject,
        UpdateFailure, Values,
    },
    policy::ListedStacks,
    template::{Template, TemplateOutline},
};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Probe {
    Overrides(SetRef, AccountRegion),
    Stack(AccountRegion, StackId),
    Template(AccountRegion, StackId),
    Resources(AccountRegion, StackId),
    ResourceStates(AccountRegion, StackId),
    ResourcesOfDeleted(AccountRegion, StackId),
    Ledger(AccountId),
    UpdateFailures(AccountRegion, StackId),
    Drift(AccountRegion, StackId),
    LiveProperties(AccountRegion, StackId, Resource),
    Policy(AccountRegion, PolicyHolder),
    Importers(AccountRegion, String),
    WaitingChangeSets(AccountRegion, StackId),
    InstancesIn(AccountId),
    OutputConsumers(ConsumerSearch),
    SentOverrides(SetRef, AccountRegion),
    /// With the name of the role.
    RoleUsers(AccountId, String),
    RolesOfOthers(AccountRegion),
    Regions(AccountId),
    StacksWithServiceRole(AccountRegion),
    AuditEvents(Subject),
}

#[derive(Debug)]
pub enum Stop {
    Need(Probe),
    Unknown(ReadError),
}

impl From<&ReadError> for Stop {
    fn from(read_error: &ReadError) -> Self {
        Self::Unknown(read_error.clone())
    }
}

#[derive(Debug, Default)]
pub struct Facts {
    pub overrides: BTreeMap<(SetRef, AccountRegion), Read<Values>>,
    /// None: a direct read showed that the stack is gone.
    pub stacks: BTreeMap<StackId, Read<Option<Stack>>>,
    pub templates: BTreeMap<StackId, Read<TemplateOutline>>,
    pub resources: BTreeMap<StackId, Read<Vec<Resource>>>,
    pub resource_states: BTreeMap<StackId, Read<Vec<ResourceState>>>,
    /// Of a stack that is or was being deleted, with those that have gone.
    pub resources_of_deleted: BTreeMap<StackId, Read<Vec<ResourceState>>>,
    pub ledgers: BTreeMap<AccountId, Read<AccountLedger>>,
    pub update_failures: BTreeMap<StackId, Read<Vec<UpdateFailure>>>,
    pub drift: BTreeMap<StackId, Read<Drift>>,
    /// By stack and logical id.
    pub live_properties: BTreeMap<(StackId, String), Read<LiveProperties>>,
    /// The document. None: the holder has no such policy, or is gone itself.
    pub policies: BTreeMap<(AccountId, PolicyHolder), Read<Option<String>>>,
    pub output_consumers: BTreeMap<AccountId, Read<Vec<OutputConsumer>>>,
    /// The names of the stacks that import an export.
    pub importers: BTreeMap<(AccountRegion, String), Read<Vec<String>>>,
    /// The names of other people's change sets that can be executed, or soon can.
    pub waiting_change_sets: BTreeMap<StackId, Read<Vec<String>>>,
    /// Those of every set.
    pub instances_in: BTreeMap<AccountId, Read<Vec<Instance>>>,
    /// What each of our requests to the instance sent, according to the history.
    pub sent_overrides: BTreeMap<(SetRef, AccountRegion), Read<Vec<Ownership>>>,
    pub role_users: BTreeMap<(AccountId, String), Read<Vec<RoleUser>>>,
    /// The names, in lower case, of the roles that CloudFormation cannot assume.
    pub roles_of_others: BTreeMap<AccountId, Read<BTreeSet<String>>>,
    /// The enabled ones.
    pub regions: BTreeMap<AccountId, Read<Vec<Region>>>,
    pub stacks_with_service_role: BTreeMap<AccountRegion, Read<Vec<ServiceRoleUser>>>,
    pub audit_events: BTreeMap<Subject, Vec<AuditEvent>>,
}

impl Facts {
    /// Takes in what was read in another account.
    pub fn extend(&mut self, other: Self) {
        macro_rules! each {
            ($($field:ident)*) => {
                let Self { $($field),* } = other;
                $(self.$field.extend($field);)*
            };
        }
        each!(
            overrides stacks templates resources resource_states resources_of_deleted ledgers
            update_failures drift live_properties policies output_consumers importers waiting_change_sets
            instances_in sent_overrides role_users roles_of_others regions stacks_with_service_role audit_events
        );
    }
}

/// Lets the caller go on after a read that failed.
pub(crate) fn attempted<T>(result: Result<T, Stop>) -> Result<Read<T>, Probe> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Stop::Unknown(error)) => Ok(Err(error)),
        Err(Stop::Need(probe)) => Err(probe),
    }
}

/// Where in an account to look for the stacks that read other stacks' outputs.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ConsumerSearch {
    pub account: AccountId,
    /// Where it has had instances.
    pub regions: BTreeSet<Region>,
    pub imported: BTreeSet<StackId>,
    pub listed: ListedStacks,
}

/// A template that uses `Fn::GetStackOutput`, and the stacks that have it, each with its parameters.
#[derive(Debug, Clone)]
pub struct OutputConsumer {
    /// Of the set or the stack.
    pub label: String,
    pub template: TemplateOutline,
    pub stacks: Vec<(AccountRegion, StackId, Values)>,
}

fn known<T>(fact: Option<&Read<T>>, probe: impl FnOnce() -> Probe) -> Result<&T, Stop> {
    Ok(fact.ok_or_else(|| Stop::Need(probe()))?.as_ref()?)
}

impl Facts {
    pub fn overrides(&self, set: &SetRef, place: &AccountRegion) -> Result<&Values, Stop> {
        let key = (set.clone(), place.clone());
        known(self.overrides.get(&key), || Probe::Overrides(key.0, key.1))
    }

    pub fn stack(&self, place: &AccountRegion, id: &StackId) -> Result<Option<&Stack>, Stop> {
        known(self.stacks.get(id), || Probe::Stack(place.clone(), id.clone())).map(Option::as_ref)
    }

    pub fn outline(&self, place: &AccountRegion, id: &StackId) -> Result<&TemplateOutline, Stop> {
        known(self.templates.get(id), || Probe::Template(place.clone(), id.clone()))
    }

    pub fn template(&self, place: &AccountRegion, id: &StackId) -> Result<Arc<Template>, Stop> {
        Ok(self.outline(place, id)?.parsed())
    }

    pub fn resources(&self, place: &AccountRegion, id: &StackId) -> Result<&[Resource], Stop> {
        known(self.resources.get(id), || Probe::Resources(place.clone(), id.clone())).map(Vec::as_slice)
    }

    pub fn resource_states(&self, place: &AccountRegion, id: &StackId) -> Result<&[ResourceState], Stop> {
        known(self.resource_states.get(id), || Probe::ResourceStates(place.clone(), id.clone()))
            .map(Vec::as_slice)
    }

    pub fn resources_of_deleted(
        &self,
        place: &AccountRegion,
        id: &StackId,
    ) -> Result<&[ResourceState], Stop> {
        known(self.resources_of_deleted.get(id), || Probe::ResourcesOfDeleted(place.clone(), id.clone()))
            .map(Vec::as_slice)
    }

    pub fn ledger(&self, account: &AccountId) -> Result<&AccountLedger, Stop> {
        known(self.ledgers.get(account), || Probe::Ledger(account.clone()))
    }

    pub fn update_failures(&self, place: &AccountRegion, id: &StackId) -> Result<&[UpdateFailure], Stop> {
        known(self.update_failures.get(id), || Probe::UpdateFailures(place.clone(), id.clone()))
            .map(Vec::as_slice)
    }

    pub fn policy(&self, place: &AccountRegion, holder: &PolicyHolder) -> Result<Option<&str>, Stop> {
        let read = self.policies.get(&(place.account.clone(), holder.clone()));
        known(read, || Probe::Policy(place.clone(), holder.clone())).map(Option::as_deref)
    }

    pub fn drift(&self, place: &AccountRegion, id: &StackId) -> Result<&Drift, Stop> {
        known(self.drift.get(id), || Probe::Drift(place.clone(), id.clone()))
    }

    pub fn live_properties(
        &self,
        place: &AccountRegion,
        id: &StackId,
        resource: &Resource,
    ) -> Result<&LiveProperties, Stop> {
        let read = self.live_properties.get(&(id.clone(), resource.logical_id.clone()));
        known(read, || Probe::LiveProperties(place.clone(), id.clone(), resource.clone()))
    }

    pub fn importers(&self, place: &AccountRegion, export: &str) -> Result<&[String], Stop> {
        let key = (place.clone(), export.to_owned());
        known(self.importers.get(&key), || Probe::Importers(key.0, key.1)).map(Vec::as_slice)
    }

    pub fn waiting_change_sets(&self, place: &AccountRegion, id: &StackId) -> Result<&[String], Stop> {
        known(self.waiting_change_sets.get(id), || Probe::WaitingChangeSets(place.clone(), id.clone()))
            .map(Vec::as_slice)
    }

    pub fn output_consumers(&self, search: ConsumerSearch) -> Result<&[OutputConsumer], Stop> {
        known(self.output_consumers.get(&search.account), || Probe::OutputConsumers(search))
            .map(Vec::as_slice)
    }

    pub fn instances_in(&self, account: &AccountId) -> Result<&[Instance], Stop> {
        known(self.instances_in.get(account), || Probe::InstancesIn(account.clone())).map(Vec::as_slice)
    }

    pub fn sent_overrides(&self, set: &SetRef, place: &AccountRegion) -> Result<&[Ownership], Stop> {
        let key = (set.clone(), place.clone());
        known(self.sent_overrides.get(&key), || Probe::SentOverrides(key.0, key.1)).map(Vec::as_slice)
    }

    pub fn role_users(&self, account: &AccountId, role: &str) -> Result<&[RoleUser], Stop> {
        let key = (account.clone(), role.to_owned());
        known(self.role_users.get(&key), || Probe::RoleUsers(key.0, key.1)).map(Vec::as_slice)
    }

    pub fn roles_of_others(&self, place: &AccountRegion) -> Result<&BTreeSet<String>, Stop> {
        known(self.roles_of_others.get(&place.account), || Probe::RolesOfOthers(place.clone()))
    }

    pub fn regions(&self, account: &AccountId) -> Result<&[Region], Stop> {
        known(self.regions.get(account), || Probe::Regions(account.clone())).map(Vec::as_slice)
    }

    pub fn stacks_with_service_role(&self, place: &AccountRegion) -> Result<&[ServiceRoleUser], Stop> {
        known(self.stacks_with_service_role.get(place), || Probe::StacksWithServiceRole(place.clone()))
            .map(Vec::as_slice)
    }

    /// Newest first.
    pub fn audit_events(&self, subject: Subject) -> Result<&[AuditEvent], Stop> {
        self.audit_events.get(&subject).map(Vec::as_slice).ok_or(Stop::Need(Probe::AuditEvents(subject)))
    }
}
