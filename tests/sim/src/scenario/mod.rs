//! The typed API for tests: build an organization, act on it from outside, and look at it.

mod breakage;
mod build;
mod generate;
mod inspect;
mod janitor;
mod outsider;
mod specs;

use serde_json::Value;

pub use generate::Generated;
pub use specs::{SetSpec, SetUpdate};

use crate::api::{Invocation, Service};
use crate::error::{ApiError, ApiResult};
use crate::events::OUTSIDER_ROLE;
use crate::wire::Input;
use crate::{Actor, Caller, HUB_ACCOUNT, Sim};

/// An instance: the set's name, the account and the region.
pub type At<'a> = (&'a str, &'a str, &'a str);

/// An instance's stack, or any stack by its id. Both convert with `into`.
#[derive(Debug, Clone, Copy)]
pub enum StackRef<'a> {
    Instance(At<'a>),
    Id(&'a str),
}

impl<'a> From<At<'a>> for StackRef<'a> {
    fn from(at: At<'a>) -> Self {
        Self::Instance(at)
    }
}

impl<'a> From<&'a str> for StackRef<'a> {
    fn from(id: &'a str) -> Self {
        Self::Id(id)
    }
}

impl<'a> From<&'a String> for StackRef<'a> {
    fn from(id: &'a String) -> Self {
        Self::Id(id)
    }
}

#[track_caller]
fn accepted<T>(result: ApiResult<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("AWS would refuse this: {error}"),
    }
}

impl Sim {
    /// Makes any CloudFormation call as someone else, with parameters shaped like
    /// [`crate::Call::params`]. It is not logged as a call, and no fault or rate limit hits it.
    pub fn call_as_outsider(
        &mut self,
        account: &str,
        region: &str,
        api: &str,
        params: Value,
    ) -> Result<Value, ApiError> {
        let caller = Caller {
            account: account.into(),
            role: Some(OUTSIDER_ROLE.into()),
            access_key: String::new(),
            session_policy: None,
        };
        let (service, input) = (Service::CloudFormation, Input::new(&params));
        self.invoke(&Invocation { service, api, region, caller: &caller, actor: &Actor::Outsider, input })
    }

    /// Makes a StackSets call on `set` as someone else in the hub, adding the name and `CallAs`.
    pub fn call_on_set(&mut self, set: &str, api: &str, mut params: Value) -> Result<Value, ApiError> {
        let set = self.set(set);
        params["StackSetName"] = set.name.as_str().into();
        params["CallAs"] = self.call_as(set.service_managed).into();
        let region = set.region.clone();
        self.call_as_outsider(HUB_ACCOUNT, &region, api, params)
    }

    /// The `CallAs` that the hub needs for a set of this permission model.
    pub fn call_as(&self, service_managed: bool) -> &'static str {
        if service_managed && self.org.is_delegate(HUB_ACCOUNT) { "DELEGATED_ADMIN" } else { "SELF" }
    }

    /// Starts an operation and returns its id.
    #[track_caller]
    fn operate(&mut self, set: &str, api: &str, params: Value) -> String {
        accepted(self.call_on_set(set, api, params))["OperationId"].as_str().unwrap_or_default().into()
    }
}
