//! stackmend's doing: AWS adapters, the store, observation and the Lambda handlers.
//!
//! This crate is internal to stackmend. Its API can change in any release.

pub mod aws;
mod engine;
mod error;
pub mod handlers;
pub mod observe;
pub mod push;
mod repair;
pub mod store;
pub mod table;

pub use engine::{Clock, Engine, Settings, SystemClock, sdk_config};
pub use error::Error;

/// What the functions log. It is fixed, because the SDK's debug logs hold request bodies, and so parameter values.
pub const LOG_FILTER: &str = "warn,stackmend=info";
