//! What every other folder needs: the clock, the hub's settings and the errors.

mod call_error;
mod clock;
mod error;
mod settings;
mod unreadable_item;

pub use self::{
    call_error::CallError,
    clock::{Clock, Host, SystemClock},
    error::{Error, TableError},
    settings::Settings,
    unreadable_item::{Flaw, UnreadableItem},
};
