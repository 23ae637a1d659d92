//! stackmend's decisions: what is wrong, what to do about it, and what forbids that. Everything here is
//! synchronous and free of I/O.
//!
//! This crate is internal to stackmend. Its API can change in any release.

pub mod events;
pub mod ids;
pub mod org;
pub mod policy;
pub mod resource_types;
pub mod stack;
pub mod stack_set;
pub mod template;
pub mod vocabulary;
