//! Turns filters into a scope, and reads just enough to show that they mean something.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use stackmend_core::{
    events::{
        filters::{Search, find_ou, find_sets, no_sets},
        input::{BadInput, Filters},
    },
    model::{Account, AccountId, Depth, Region, Scope, SetRef, Tree},
};

use super::{Context, ReadSet};
use crate::{Engine, Error, aws::CallError};

/// With more accounts than this, one listing is fewer calls than a read for each.
const MOST_DIRECT_READS: usize = 20;
/// A search cannot be resumed in another invocation, as the survey can. One that takes longer refuses nothing.
const TIME_TO_SEARCH: SignedDuration = SignedDuration::from_mins(3);

impl Context {
    /// Refuses a set or an OU that does not exist.
    pub async fn scope_of(&self, engine: &Engine, filters: Filters, depth: Depth) -> Result<Scope, Error> {
        Ok(self.resolve(engine, filters, depth).await?.0)
    }

    /// Also refuses an account or a region that does not exist, and filters that together match nothing.
    pub async fn matching_scope(
        &self,
        engine: &Engine,
        filters: Filters,
        depth: Depth,
    ) -> Result<Scope, Error> {
        let (scope, tree) = self.resolve(engine, filters, depth).await?;
        // Only the survey can tell whether a stack exists.
        if scope.stacks.is_none() && (!scope.spans_sets() || scope.ous.is_some()) {
            let sets = match &scope.sets {
                Some(sets) => sets.iter().cloned().collect(),
                None => self.sets_to_work_on(engine).await?,
            };
            Box::pin(self.search(engine, &scope, &tree, &sets)).await?;
        }
        Ok(scope)
    }

    /// Refuses a region with no set, unless findings of sets that have gone are still to be closed.
    pub async fn sets_to_work_on(&self, engine: &Engine) -> Result<Vec<SetRef>, Error> {
        let sets = self.sets(engine).await?;
        if sets.is_empty() && !self.lists_stacks() && engine.store.open_findings().await?.is_empty() {
            let problem = no_sets(&engine.settings.account, &engine.settings.region);
            return Err(BadInput::new("input", problem).into());
        }
        Ok(sets)
    }

    /// Refuses an account that is no member, unless an instance, a finding or the policy's targets have it.
    pub async fn require_known(&self, engine: &Engine, accounts: BTreeSet<AccountId>) -> Result<(), Error> {
        let scope = Scope { accounts: Some(accounts), ..Scope::everything(Depth::Instances) };
        Box::pin(self.search(engine, &scope, &Tree::default(), &self.sets(engine).await?)).await
    }

    /// The tree is empty unless OUs are named.
    async fn resolve(&self, engine: &Engine, filters: Filters, depth: Depth) -> Result<(Scope, Tree), Error> {
        let mut scope =
            Scope { accounts: filters.accounts, regions: filters.regions, ..Scope::everything(depth) };
        if filters.stacks.is_some() {
            (scope.stacks, scope.sets) = (filters.stacks, Some(BTreeSet::new()));
        }
        if let Some(names) = filters.stack_sets {
            let sets = self.sets(engine).await?;
            let found = names.iter().map(|name| find_sets(name, &sets)).collect::<Result<Vec<_>, _>>()?;
            scope.sets = Some(found.into_iter().flatten().collect());
        }
        let mut tree = Tree::default();
        if let Some(typed) = filters.ous {
            tree = engine.aws.tree().await?;
            scope.ous = Some(typed.iter().map(|typed| find_ou(typed, &tree)).collect::<Result<_, _>>()?);
        }
        Ok((scope, tree))
    }

    async fn search(
        &self,
        engine: &Engine,
        scope: &Scope,
        tree: &Tree,
        sets: &[SetRef],
    ) -> Result<(), Error> {
        let accounts = filtered_accounts(engine, scope, tree).await?;
        let mut search = Search::new(scope, tree, &accounts);
        let rules = |set: &SetRef| self.policy().and_then(|policy| policy.stack_sets.get(&set.id));
        sets.iter().filter_map(rules).for_each(|rules| search.see_declared(rules));
        self.policy()
            .filter(|_| scope.sets.is_none())
            .iter()
            .for_each(|policy| search.see_listed_stacks(policy));
        if search.is_satisfied() {
            return Ok(());
        }
        for open in engine.store.open_findings().await? {
            let key = &open.finding.key;
            if scope.sets.is_none() || sets.iter().any(|set| set.id == key.owner) {
                key.place.iter().for_each(|place| search.see_place(place));
                key.target.iter().for_each(|ou| search.see_target_ou(ou));
            }
        }

        // A set that cannot be read matters only if no other has what is looked for.
        let mut unread = None;
        let deadline = engine.now() + TIME_TO_SEARCH;
        let is_over = |search: &Search| search.is_satisfied() || engine.now() >= deadline;
        // A set's definition says nothing of an account that has left.
        let only_accounts = scope.sets.is_none() && scope.ous.is_none() && scope.regions.is_none();
        for set in sets.iter().filter(|_| !only_accounts) {
            if is_over(&search) {
                return Ok(());
            }
            match ReadSet::read_definition(engine, self, set, Vec::new()).await {
                Ok(read) => read.iter().for_each(|read| search.see_set(&read.set, rules(set))),
                Err(error) => unread = Some(error),
            }
        }
        let queries = instance_queries(scope, &search);
        for set in sets {
            for (account, region) in &queries {
                let mut next_page = Some(None);
                while let Some(token) = next_page.take().filter(|_| !is_over(&search)) {
                    match engine.aws.instance_places(set, account.as_ref(), *region, token).await {
                        Ok((places, token)) => {
                            places.iter().for_each(|place| search.see_place(place));
                            next_page = token.map(Some);
                        }
                        Err(error) => unread = Some(error),
                    }
                }
            }
        }
        if is_over(&search) {
            return Ok(());
        }
        if let Some(error) = unread {
            return Err(error.into());
        }
        let members = match search.unknown_account() {
            // Without the listing, the refusal only lacks its suggestion.
            Some(_) => engine.aws.members().await.unwrap_or_default(),
            None => Vec::new(),
        };
        Ok(search.verdict(&members)?)
    }
}

/// The named accounts, or all where only OUs are named. One that cannot be read is left to the survey to report.
async fn filtered_accounts(engine: &Engine, scope: &Scope, tree: &Tree) -> Result<Vec<Account>, CallError> {
    let Some(named) = &scope.accounts else {
        return Ok(match scope.ous {
            Some(_) => engine.aws.accounts_in(tree).await?.into_values().collect(),
            None => Vec::new(),
        });
    };
    let mut listed = match named.len() > MOST_DIRECT_READS {
        true => engine.aws.account_listing().await?.accounts,
        false => Default::default(),
    };
    let mut accounts = Vec::new();
    for id in named {
        accounts.extend(match listed.remove(id) {
            Some(account) => Some(account),
            None => engine.aws.account(id).await.ok(),
        });
    }
    Ok(accounts)
}

/// The narrowest listings that would show any instance of interest.
fn instance_queries<'s>(scope: &'s Scope, search: &Search) -> Vec<(Option<AccountId>, Option<&'s Region>)> {
    match (search.accounts_of_interest(), &scope.regions) {
        (Some(accounts), _) if accounts.len() <= MOST_DIRECT_READS => {
            accounts.into_iter().map(|account| (Some(account), None)).collect()
        }
        (_, Some(regions)) if search.unknown_account().is_none() => {
            regions.iter().map(|region| (None, Some(region))).collect()
        }
        _ => vec![(None, None)],
    }
}
