//! The policy's selector, as options.

use anyhow::Result;
use stackmend_core::{
    events::input::{Filters, finding_kind},
    model::{AccountId, Depth, Kind, NamePattern, Region, SetName},
    policy::{Places, Selector, is_extra_region},
};
use stackmend_engine::{Engine, observe::Context};

use crate::{
    accounts::AccountArg,
    filters::{filter, in_terms_of_options},
    view::output::note,
};

#[derive(clap::Args)]
pub struct SelectorArgs {
    /// Only this account, by id or name. Each filter can be repeated
    #[arg(long = "account", value_name = "ACCOUNT")]
    pub accounts: Vec<AccountArg>,
    /// Only accounts under this OU, given by path or id. With --account, both count
    #[arg(long = "ou", value_name = "OU")]
    ous: Vec<String>,
    /// Only this StackSet
    #[arg(long = "set", value_name = "NAME", value_delimiter = ',')]
    sets: Vec<SetName>,
    /// Only plain stacks of this name, with * for any text. With --set, both count
    #[arg(long = "stack", value_name = "PATTERN", value_delimiter = ',')]
    stacks: Vec<NamePattern>,
    /// Only instances and stacks in this region
    #[arg(long = "in-region", value_name = "REGION", value_delimiter = ',')]
    regions: Vec<Region>,
    /// Only the repairs of this kind of finding, such as orphaned
    #[arg(long = "kind", value_name = "KIND", value_delimiter = ',', value_parser = finding_kind)]
    kinds: Vec<Kind>,
}

impl SelectorArgs {
    /// None unless there is more than `accounts`, each of which is a pause of its own.
    pub async fn resolve(&self, engine: &Engine, accounts: &[AccountId]) -> Result<Option<Selector>> {
        let mut selector = Selector {
            stacks: self.stacks.iter().cloned().collect(),
            regions: self.regions.iter().cloned().collect(),
            kinds: self.kinds.iter().copied().collect(),
            ..Selector::default()
        };
        for region in self.regions.iter().filter(|region| is_extra_region(region)) {
            note(format!("warning: this release knows no region {region}, so check its spelling."));
        }
        if !(self.sets.is_empty() && self.ous.is_empty()) {
            let filters = Filters {
                stack_sets: filter(self.sets.clone()),
                ous: filter(self.ous.clone()),
                ..Filters::default()
            };
            let scope =
                async { Context::load(engine).await?.scope_of(engine, filters, Depth::Instances).await };
            let scope = scope.await.map_err(in_terms_of_options)?;
            selector.stack_sets = scope.sets.into_iter().flatten().map(|set| set.id).collect();
            selector.places.ous = scope.ous.unwrap_or_default();
        }
        let places = Places { accounts: accounts.iter().cloned().collect(), ..selector.places.clone() };
        Ok((selector != Selector::default()).then_some(Selector { places, ..selector }))
    }

    /// Fit to paste into a shell.
    pub fn as_typed(&self, accounts: &[AccountId]) -> String {
        fn option<T: ToString>(name: &str, values: &[T]) -> Vec<String> {
            let quoted = |value: &T| shlex::try_quote(&value.to_string()).unwrap_or_default().into_owned();
            values.iter().map(|value| format!("--{name} {}", quoted(value))).collect()
        }
        let Self { accounts: _, ous, sets, stacks, regions, kinds } = self;
        let all = [
            option("account", accounts),
            option("ou", ous),
            option("set", sets),
            option("stack", stacks),
            option("in-region", regions),
            option("kind", kinds),
        ];
        all.concat().join(" ")
    }
}
