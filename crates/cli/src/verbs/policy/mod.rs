//! `stackmend policy`.

mod changes;
pub mod check;
pub mod diff;
mod markdown;
mod preview;
pub mod push;
pub mod rollback;
mod seen;
pub mod show;
