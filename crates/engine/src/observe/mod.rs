//! Observation: reads what diagnosis asks for, over a scope.

mod accounts;
mod disk_cache;
mod filters;
mod listing;
mod plain_stacks;
mod preview;
mod probes;
mod sets;
mod survey;
mod tagging;
mod unchanged;
mod what_if;

pub use accounts::Remarks;
pub(crate) use accounts::place_account;
pub use listing::Listing;
pub(crate) use listing::lists_by_account;
pub(crate) use plain_stacks::unmatched_names;
pub use preview::{Groups, PreviewStep, SetPreview};
pub(crate) use probes::assess;
pub use probes::fetch;
pub use sets::ReadSet;
use stackmend_core::{
    finding::Pause,
    model::{AccountId, SetRef, Tree},
    policy::Policy,
};
pub use survey::{Observed, Purpose, Survey};
pub(crate) use tagging::objection_to_tagging;
pub use what_if::WhatIf;

use crate::{Engine, Error, store::CurrentPolicy};

/// For the reads before a request, which rate limits can make slow. What is not reached is left for the next step.
pub(crate) const TIME_TO_CHECK: jiff::SignedDuration = jiff::SignedDuration::from_mins(3);

/// What holds for all sets during one invocation.
#[derive(Clone)]
pub struct Context {
    pub policy: Option<CurrentPolicy>,
    pub management_account: AccountId,
    pub pause: Pause,
    /// A push has recorded every account, so one with no record is new.
    pub accounts_are_recorded: bool,
    pub what_if: Option<WhatIf>,
}

impl Context {
    pub async fn load(engine: &Engine) -> Result<Self, Error> {
        Self::under(engine, engine.store.policy().await?).await
    }

    pub async fn under(engine: &Engine, policy: Option<CurrentPolicy>) -> Result<Self, Error> {
        let management_account = match &policy {
            Some(current) => current.policy.management_account.clone(),
            None => engine.aws.management_account().await?,
        };
        Ok(Self {
            accounts_are_recorded: policy.is_some(),
            policy,
            management_account,
            what_if: None,
            pause: engine.store.pause().await?,
        })
    }

    pub fn policy(&self) -> Option<&Policy> {
        self.policy.as_ref().map(|current| &*current.policy)
    }

    pub fn lists_stacks(&self) -> bool {
        self.policy().is_some_and(|policy| !policy.stacks.is_empty())
    }

    /// 0 where there is no policy.
    pub fn policy_version(&self) -> u64 {
        self.policy.as_ref().map_or(0, |current| current.version)
    }

    pub fn pinned_tree(&self) -> &Tree {
        static EMPTY: Tree = Tree(std::collections::BTreeMap::new());
        self.policy().map_or(&EMPTY, |policy| &policy.tree)
    }

    /// A hub that has lost its delegation cannot tell whether the policy's delegated sets are gone. They stay
    /// in the list, and so are reported as unreadable.
    pub async fn sets(&self, engine: &Engine) -> Result<Vec<SetRef>, Error> {
        let mut listing = engine.aws.set_listing(&self.management_account).await?;
        if let Some(policy) = self.policy().filter(|_| !listing.includes_delegated) {
            let named = policy.stack_sets.values().map(|rules| &rules.set);
            listing.sets.extend(named.filter(|set| set.delegated).cloned());
            listing.sets.sort();
        }
        Ok(listing.sets)
    }
}
