//! Runs the shipped state machine definition. It refuses every construct that it does not know.

mod definition;
mod expression;
mod run;

pub use definition::Definition;
pub use run::{Progress, Tasks, run};
