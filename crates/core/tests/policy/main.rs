//! The policy reader, from a file's bytes to the pinned policy.

mod calendar;
mod constraints;
mod disposable;
mod fixture;
mod inherited;
mod meaning;
mod other_tools;
mod properties;
mod refusals;
mod removed_guards;
mod repin;
mod schema;
mod spelling;
mod stacks;
mod step_by_step;
