//! Splits a survey's accounts among shards, which read them side by side, and joins what they found.

use std::collections::BTreeSet;

use jiff::Timestamp;
use stackmend_core::{
    finding::{FindingKey, UnreadInstances, account_label},
    model::{AccountId, Depth, Owner, ReadError, passes},
};

use super::{Observed, Survey, by_account};
use crate::{
    Engine, Error,
    observe::Context,
    store::{OpenFinding, Stored},
};

/// Their ids pass through the state machine.
const MOST_SHARDS: usize = 100;
/// With fewer, a shard would spend more on starting than on reading.
const USUAL_ACCOUNTS: usize = 48;

impl Survey {
    /// Its sets have been read. Only reads in member accounts have a quota each, and so can be spread.
    pub fn needs_shards(&self, engine: &Engine) -> bool {
        let accounts = self.accounts.values().flatten();
        let in_scope =
            accounts.filter(|it| passes(&self.scope.accounts, &it.id) && self.scope.reaches(&it.ancestry));
        self.unvisited.is_none()
            && self.scope.deepest() > Depth::Instances
            && in_scope.count() > engine.settings.shard_above
    }

    /// Gives each shard with the open findings of its accounts. No account is then left to this survey.
    pub async fn split(
        &mut self,
        engine: &Engine,
        context: &Context,
    ) -> Result<impl Iterator<Item = Result<(Self, Vec<OpenFinding>), Error>> + use<'_>, Error> {
        let views = self.views(engine, context).await?;
        let open = self.read_open(engine).await?;
        let all = self.accounts_to_visit(engine, &views, &by_account(&open)).await?;
        let size = all.len().div_ceil(MOST_SHARDS).max(USUAL_ACCOUNTS.min(engine.settings.shard_above));
        let shares = Vec::from_iter(all.rchunks(size).map(<[_]>::to_vec));
        let (count, whole) = (shares.len(), self);
        whole.unvisited = Some(Vec::new());
        Ok(shares.into_iter().map(move |ids| {
            let accounts = BTreeSet::from_iter(ids.iter().cloned());
            let narrow = |it: &Observed| {
                Ok(Observed { read: it.read.clone(), listing: it.listing.narrowed(&accounts)? })
            };
            let shard = Self {
                sets: whole.sets.clone(),
                observed: whole.observed.iter().map(narrow).collect::<Result<_, Error>>()?,
                tree: whole.tree.clone(),
                accounts: ids
                    .iter()
                    .filter_map(|id| Some((id.clone(), whole.accounts.get(id)?.clone())))
                    .collect(),
                unvisited: Some(ids),
                shards: Some(count),
                ..Self::new(whole.scope.clone(), whole.purpose)
            };
            let theirs =
                open.iter().filter(|open| open.finding.key.account().is_some_and(|id| accounts.contains(id)));
            Ok((shard, theirs.map(|open| open.value.clone()).collect()))
        }))
    }

    /// For a shard, which judges no set. Returns whether it is complete.
    pub async fn advance_shard(
        &mut self,
        engine: &Engine,
        context: &Context,
        open: &[Stored<OpenFinding>],
        (deadline, last_detection): (Timestamp, Timestamp),
    ) -> Result<bool, Error> {
        let (views, open) = (self.views(engine, context).await?, by_account(open));
        let is_complete =
            Box::pin(self.visit_accounts(engine, context, &views, &open, deadline, last_detection)).await?;
        if is_complete {
            self.observed.clear();
        }
        Ok(is_complete)
    }

    pub fn unvisited(&self) -> &[AccountId] {
        self.unvisited.as_deref().unwrap_or_default()
    }

    /// A shard that did not finish closes nothing. Any other closes only the findings that are `unchanged` since it was made.
    pub fn join(&mut self, mut shard: Self, unchanged: &BTreeSet<&FindingKey>) {
        if shard.unvisited().is_empty() {
            self.closed.extend(shard.closed.into_iter().filter(|key| unchanged.contains(key)));
        }
        self.unread.merge(shard.unread, &mut shard.findings);
        for finding in shard.findings {
            // A set whose record could not be read is unknown, once.
            if finding.key.place.is_none() {
                self.observed.retain(|observed| observed.read.set.set.id != finding.key.owner);
                self.findings.retain(|known| known.key != finding.key);
            }
            self.findings.push(finding);
        }
        self.accounts.extend(shard.accounts);
        self.in_auto_mode.extend(shard.in_auto_mode);
        self.plain_stacks.extend(shard.plain_stacks);
        self.slow_deletions.extend(shard.slow_deletions);
        self.unsettled_stacks.extend(shard.unsettled_stacks);
        self.settled_stacks.extend(shard.settled_stacks);
    }

    /// Makes every set unknown in the accounts that a shard did not get to.
    pub async fn note_unchecked(
        &mut self,
        engine: &Engine,
        context: &Context,
        accounts: &[AccountId],
        error: &ReadError,
    ) -> Result<(), Error> {
        let accounts = BTreeSet::from_iter(accounts.iter().cloned());
        let name = |id| {
            self.accounts
                .get(id)
                .and_then(|read| Some(read.as_ref().ok()?.name.as_str()).filter(|name| !name.is_empty()))
        };
        let labels = Vec::from_iter(accounts.iter().map(|id| account_label(id, name(id))));
        let (cause, unread) =
            ((error, self.scope.deepest()), |count| UnreadInstances::new(count, &labels, engine.now()));
        for Observed { read, listing } in &self.observed {
            let instances = listing.instances_in(&engine.store, &accounts).await?.len();
            self.unread.count_unvisited(cause, read.set.set.id.clone(), unread(instances));
        }
        if self.scope.has_plain_stacks() && (self.scope.stacks.is_some() || context.lists_stacks()) {
            self.unread.count_unvisited(cause, Owner::AnyPlainStack, unread(0));
        }
        Ok(())
    }
}
