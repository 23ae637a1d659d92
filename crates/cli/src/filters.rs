//! The options that narrow a verb to some instances.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use stackmend_core::{
    events::input::{BadInput, Filters},
    model::{AccountId, Depth, NamePattern, Region, Scope, SetName},
};
use stackmend_engine::{Engine, Error, observe::Context};

use crate::view::terminal::Progress;

pub const POINT_ELSEWHERE: &str = "Pass the right --region or --profile";

#[derive(Clone, clap::Args)]
pub struct FilterArgs {
    /// Only this StackSet. Each filter can be repeated
    #[arg(long = "set", value_name = "NAME", value_delimiter = ',')]
    sets: Vec<SetName>,
    /// Only plain stacks of this name, with * for any text. No StackSet is read unless --set is given too
    #[arg(long = "stack", value_name = "PATTERN", value_delimiter = ',')]
    stacks: Vec<NamePattern>,
    /// Only this account
    #[arg(long = "account", value_name = "ID", value_delimiter = ',', value_parser = AccountId::from_typed)]
    accounts: Vec<AccountId>,
    /// Only accounts under this OU, given by path or id
    #[arg(long = "ou", value_name = "OU")]
    ous: Vec<String>,
    /// Only instances and stacks in this region
    #[arg(long = "in-region", value_name = "REGION", value_delimiter = ',')]
    regions: Vec<Region>,
}

impl FilterArgs {
    pub fn default_depth(&self) -> Depth {
        Filters::from(self.clone()).default_depth()
    }

    /// Refuses filters that name what does not exist, or match nothing.
    pub async fn scope(self, engine: &Engine, context: &Context, depth: Depth) -> Result<Scope> {
        let scope = Box::pin(context.matching_scope(engine, self.into(), depth));
        Progress::new(engine, "Checking the filters").during(scope).await.map_err(in_terms_of_options)
    }
}

pub fn in_terms_of_options(error: Error) -> anyhow::Error {
    match error {
        Error::Input(bad) => anyhow!(as_option(&bad)),
        other => other.into(),
    }
}

/// The problem, under the option that stands for the key of an execution's input.
pub fn as_option(BadInput { key, problem }: &BadInput) -> String {
    match key.as_str() {
        "stack_sets" => format!("--set: {problem}"),
        "stacks" => format!("--stack: {problem}"),
        "accounts" => format!("--account: {problem}"),
        "ous" => format!("--ou: {problem}"),
        "regions" => format!("--in-region: {problem}"),
        _ => format!("{problem}. {POINT_ELSEWHERE}"),
    }
}

impl From<FilterArgs> for Filters {
    fn from(FilterArgs { sets, stacks, accounts, ous, regions }: FilterArgs) -> Self {
        Self {
            stack_sets: filter(sets),
            stacks: filter(stacks),
            accounts: filter(accounts),
            ous: filter(ous),
            regions: filter(regions),
        }
    }
}

/// An option that was not given lets everything through.
pub fn filter<T: Ord>(given: Vec<T>) -> Option<BTreeSet<T>> {
    (!given.is_empty()).then(|| given.into_iter().collect())
}
