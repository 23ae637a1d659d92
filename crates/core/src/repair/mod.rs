//! One repair from end to end: its request, the last check before it is sent, and the verdict on it.

mod canary;
mod change_set;
mod checker;
mod kept_data;
mod precondition;
mod recorded_ou;
mod recording;
mod request;
mod stack_call;
mod verdict;

pub use self::{
    canary::*, change_set::*, checker::*, kept_data::follows_another_operation, precondition::*,
    recorded_ou::passed_over, request::*, stack_call::StackCallStep, verdict::*,
};
