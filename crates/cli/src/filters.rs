//! The options that narrow a verb to some instances.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use stackmend_core::{
    events::input::{BadInput, Filters},
    model::{Depth, NamePattern, Region, Scope, SetName},
};
use stackmend_engine::{Engine, Error, observe::Context};

use crate::{
    accounts::{self, AccountArg},
    view::terminal::Progress,
};

pub const POINT_ELSEWHERE: &str = "Pass the right --region or --profile";

#[derive(Clone, clap::Args)]
pub struct FilterArgs {
    /// Only this StackSet. Each filter can be repeated
    #[arg(long = "set", value_name = "NAME", value_delimiter = ',')]
    pub sets: Vec<SetName>,
    /// Only plain stacks of this name, with * for any text. No StackSet is read unless --set is given too
    #[arg(long = "stack", value_name = "PATTERN", value_delimiter = ',')]
    pub stacks: Vec<NamePattern>,
    /// Only this account, by id or name
    #[arg(long = "account", value_name = "ACCOUNT")]
    accounts: Vec<AccountArg>,
    /// Only accounts under this OU, given by path or id
    #[arg(long = "ou", value_name = "OU")]
    ous: Vec<String>,
    /// Only instances and stacks in this region
    #[arg(long = "in-region", value_name = "REGION", value_delimiter = ',')]
    regions: Vec<Region>,
}

impl FilterArgs {
    pub fn default_depth(&self) -> Depth {
        Filters { stacks: filter(self.stacks.clone()), ..Filters::default() }.default_depth()
    }

    pub async fn resolve(self, engine: &Engine) -> Result<Filters> {
        Ok(Filters {
            stack_sets: filter(self.sets),
            stacks: filter(self.stacks),
            accounts: filter(accounts::resolve(engine, &self.accounts).await?),
            ous: filter(self.ous),
            regions: filter(self.regions),
        })
    }

    /// Refuses filters that name what does not exist, or match nothing.
    pub async fn scope(self, engine: &Engine, context: &Context, depth: Depth) -> Result<Scope> {
        let scope = Box::pin(context.matching_scope(engine, self.resolve(engine).await?, depth));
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
        "kinds" => format!("--kind: {problem}"),
        "ous" => format!("--ou: {problem}"),
        "regions" => format!("--in-region: {problem}"),
        _ => format!("{problem}. {POINT_ELSEWHERE}"),
    }
}

/// An option that was not given lets everything through.
pub fn filter<T: Ord>(given: Vec<T>) -> Option<BTreeSet<T>> {
    (!given.is_empty()).then(|| given.into_iter().collect())
}
