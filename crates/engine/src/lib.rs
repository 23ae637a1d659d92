//! stackmend's doing: AWS adapters, the store, observation and the Lambda handlers.
//!
//! Each module imports only from those before it: `base`, `table`, `store`, `aws`, `engine`, `observe`,
//! `push`, `handlers`.
//!
//! This crate is internal to stackmend. Its API can change in any release.

pub mod aws;
mod base;
mod engine;
pub mod handlers;
pub mod observe;
pub mod push;
pub mod round;

pub mod store;
pub mod table;

pub use base::{Clock, Error, Settings, SystemClock, UnreadableItem};
pub use engine::{Engine, sdk_config};

/// What the functions log. It is fixed, because the SDK's debug logs hold request bodies, and so parameter values.
pub const LOG_FILTER: &str = "warn,stackmend=info";
