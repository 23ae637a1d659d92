//! `stackmend policy`, and the policy that other verbs go by.

pub mod basis;
mod changes;
pub mod check;
pub mod file;
pub mod push;
mod seen;
pub mod show;
