//! Reads a policy file in three steps: [`decode`], [`read`] and [`Draft::pin`].

mod directory;
mod disposable;
mod document;
mod draft;
mod ignored_edits;
mod other_tools;
mod pin;
mod problem;
mod regions;
mod repin;
mod scalars;
mod schema;
mod selecting;
mod set_patterns;
mod shape;
mod stacks;
mod targets;
mod text;
mod times;
mod yaml;

pub use self::{
    directory::{Directory, SetFacts},
    document::{LONGEST_PARAMETER_VALUE, read},
    draft::Draft,
    pin::Pinned,
    problem::{Problem, Problems},
    regions::{aws_regions, is_extra_region},
    schema::json_schema,
    text::{MAX_BYTES, decode},
};
use super::{
    Amount, Freeze, Ignore, Limits, OverrideRule, Places, Policy, Preferences, Selector, SetPolicy,
    StackRule, TargetGroup, Targets, Team, WeeklyTimes, Window,
};
