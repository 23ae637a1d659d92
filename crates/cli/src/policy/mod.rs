//! `stackmend policy`, and the policy that other verbs go by.

pub mod basis;
pub mod file;
pub mod push;
