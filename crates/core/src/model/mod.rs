//! What AWS has: ids, the organization, sets and stacks, and the words that stackmend uses for them.

mod audit_event;
mod control_policy;
mod drift;
mod ids;
mod organization;
mod owner;
mod read_error;
mod scope;
mod service_role;
mod stack;
mod stack_set;
mod template_body;
mod vocabulary;

pub use self::{
    audit_event::*, control_policy::denies_change_sets, drift::*, ids::*, organization::*, owner::Owner,
    read_error::*, scope::*, service_role::*, stack::*, stack_set::*, template_body::*, vocabulary::*,
};
