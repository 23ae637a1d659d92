//! stackmend's decisions: what is wrong, what to do about it, and what forbids that. Everything here is
//! synchronous and free of I/O.
//!
//! The folders follow the loop, and each imports only from those before it: `model`, `text`, `template`,
//! `policy`, `events`, `finding`, `facts`, `guards`, `diagnose`, `round`, `repair`, `report`, `preview`.
//!
//! This crate is internal to stackmend. Its API can change in any release.

pub mod diagnose;
pub mod events;
pub mod facts;
#[warn(clippy::wildcard_enum_match_arm)]
pub mod finding;
#[warn(clippy::wildcard_enum_match_arm)]
pub mod guards;
pub mod model;
pub mod policy;
pub mod preview;
#[warn(clippy::wildcard_enum_match_arm)]
pub mod repair;
pub mod report;
#[warn(clippy::wildcard_enum_match_arm)]
pub mod round;
pub mod template;
pub mod text;
