//! `stackmend policy`.

pub mod changes;
pub mod check;
pub mod diff;
mod last_seen;
mod markdown;
mod preview;
pub mod push;
pub mod rollback;
pub mod show;
