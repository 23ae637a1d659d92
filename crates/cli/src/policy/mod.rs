//! The two places that a policy comes from.

pub mod file;
pub mod in_use;
pub mod pushed;
