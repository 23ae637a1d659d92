//! How results are shown. Nothing here decides anything.

pub mod findings;
pub mod markdown;
pub mod names;
pub mod output;
pub mod terminal;
