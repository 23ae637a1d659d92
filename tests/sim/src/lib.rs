//! A simulated AWS Organization: Organizations, StackSets, member stacks, STS and their events,
//! and the calls of IAM, SQS and SNS that read a policy.
//!
//! It speaks the AWS wire protocols through [`Sim::handle`], takes the time as an argument, and
//! gives the same bytes for the same seed. It shares no code with stackmend, or it would agree with
//! stackmend's mistakes. The scenario methods on [`Sim`] panic when misused, as a test should.
//!
//! ```
//! use stackmend_sim::{ROOT, SetSpec, SetUpdate, Sim, Skip, templates};
//!
//! let mut sim = Sim::new(7, "2026-01-05T09:00:00Z".parse().unwrap());
//! let workloads = sim.add_ou(ROOT, "Workloads");
//! let account = sim.add_account(&workloads, "payments");
//! sim.add_set(SetSpec::service_managed("baseline", templates::STATELESS).parameter("Release", "1"));
//! sim.deploy("baseline", &[&workloads], &["eu-west-1"]);
//!
//! let instance = ("baseline", account.as_str(), "eu-west-1");
//! sim.skip_updates(instance, Skip::Once);
//! sim.update_set("baseline", SetUpdate::new().parameter("Release", "2"));
//! sim.settle();
//!
//! assert_eq!(sim.instance(instance).unwrap().status, "CURRENT");
//! assert_eq!(sim.stack(instance).unwrap().parameters["Release"], "1");
//! ```

mod api;
mod attached_policies;
mod edit_calls;
mod error;
mod events;
mod faults;
mod ids;
mod journal;
mod org;
mod rate_limits;
mod resource_types;
mod scenario;
pub mod server;
mod sets;
mod settings;
mod sim;
mod stacks;
mod template;
pub mod templates;
mod wire;

pub use error::ApiError;
pub use faults::{Fault, FaultKind};
pub use journal::{Actor, Call, Caller, Cause, Change, Effect, Outcome, ResourceRef, Subject};
pub use org::{Account, AccountState, HUB_ACCOUNT, MemberRole, Ou, ROOT};
pub use resource_types::{Spelling, deletable_types};
pub use scenario::{At, Generated, SetSpec, SetUpdate, StackRef};
pub use server::Server;
pub use sets::{AutoDeployment, Instance, InstanceResult, Operation, StackSet};
pub use settings::{
    CreateOnExisting, DepartedAccount, RateLimits, RecreationAction, RevertDrift, Settings, Switches,
};
pub use sim::Sim;
pub use stacks::{Definition, DriftFault, LiveResource, Output, Resource, Skip, Stack};
pub use template::Template;
pub use wire::{Request, Response};

/// Parameters, overrides or tags.
pub type Pairs = std::collections::BTreeMap<String, String>;
