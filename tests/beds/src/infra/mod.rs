//! What the beds read from the shipped templates, so that no test holds its own copy.

mod pattern;
pub mod permissions;
mod routes;
mod template;

pub use pattern::Pattern;
pub use routes::Routes;
pub use template::{Template, repository_root};
