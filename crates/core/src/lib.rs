//! stackmend's decisions: what is wrong, what to do about it, and what forbids that. Everything here is
//! synchronous and free of I/O.
//!
//! This crate is internal to stackmend. Its API can change in any release.

pub mod approval;
pub mod chat;
pub mod check;
pub mod clue;
pub mod diagnose;
pub mod events;
pub mod facts;
pub mod finding;
pub mod follow_up;
pub mod hold;
pub mod ids;
pub mod input;
pub mod inspect;
pub mod memory;
pub mod message;
pub mod org;
pub mod outcome;
pub mod plan;
pub mod policy;
mod redact;
pub mod report;
pub mod request;
pub mod resource_types;
pub mod scope;
pub mod stack;
pub mod stack_set;
pub mod template;
pub mod text;
pub mod verify;
pub mod vocabulary;
