//! The survey's second part: the accounts, a slice at a time.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::atomic::AtomicUsize,
};

use futures::{StreamExt, stream::FuturesUnordered};
use jiff::Timestamp;
use stackmend_core::{
    facts::SetView,
    model::{AccountId, Instance, passes},
};

use super::{ByAccount, Survey};
use crate::{
    Engine, Error,
    observe::{Context, Purpose, accounts::Visit},
};

/// How many accounts' instances are unpacked at a time.
const SLICE: usize = 500;
const ACCOUNTS_AT_ONCE: usize = 16;
/// Bounds the memory and the member calls of a first day in `report` mode.
const MOST_IN_AUTO_MODE: usize = 1_000;

impl Survey {
    /// Last first.
    pub(super) async fn accounts_to_visit(
        &self,
        engine: &Engine,
        views: &[SetView],
        open: &ByAccount<'_>,
    ) -> Result<Vec<AccountId>, Error> {
        // An account that has left is in no listing once auto-deployment has let go of its stacks.
        let may_leave_stacks = views.iter().any(|view| view.set.auto_deployment);
        let seen = match self.tree.is_some() && may_leave_stacks {
            true => engine.store.placements().await?.value.seen.and_then(|(_, seen)| seen.unpack().ok()),
            false => None,
        };
        let listed = self.observed.iter().flat_map(|observed| &observed.listing.accounts);
        let all: BTreeSet<_> = self
            .accounts
            .keys()
            .chain(listed)
            .chain(seen.iter().flat_map(|seen| seen.keys()))
            .chain(open.keys().flatten())
            .chain(self.scope.accounts.iter().flatten())
            .collect();
        let mut last_first: Vec<_> =
            all.into_iter().rev().filter(|id| passes(&self.scope.accounts, id)).cloned().collect();
        if self.scope.drift_day.is_some() {
            last_first
                .sort_by_cached_key(|id| self.observed.iter().any(|set| set.listing.drifted.contains(id)));
        }
        Ok(last_first)
    }

    pub(super) async fn visit_accounts(
        &mut self,
        engine: &Engine,
        context: &Context,
        views: &[SetView],
        open: &ByAccount<'_>,
        deadline: Timestamp,
        last_detection: Timestamp,
    ) -> Result<bool, Error> {
        let mut unvisited = match self.unvisited.take() {
            Some(unvisited) => unvisited,
            None => self.accounts_to_visit(engine, views, open).await?,
        };
        // Without the listing, a lasting failure would only repeat itself for every account.
        let hopeless =
            self.account_listing_error.clone().filter(|read_error| !read_error.is_transient()).map(Err);
        let is_a_run = self.purpose == Purpose::Run && context.policy.is_some();
        let most = MOST_IN_AUTO_MODE / self.shards.unwrap_or(1);
        let room = if is_a_run { most.saturating_sub(self.in_auto_mode.len()) } else { 0 };
        let room_for_auto_mode = &AtomicUsize::new(room);
        while !unvisited.is_empty() && engine.now() < deadline {
            let slice: Vec<_> = unvisited.iter().rev().take(SLICE).cloned().collect();
            let accounts = BTreeSet::from_iter(slice.iter().cloned());
            let mut instances = Vec::new();
            for observed in &self.observed {
                let mut by_account: BTreeMap<_, Vec<Instance>> = BTreeMap::new();
                for instance in observed.listing.instances_in(&engine.store, &accounts).await? {
                    by_account.entry(instance.account.clone()).or_default().push(instance);
                }
                instances.push(by_account);
            }
            let visit = |id| Visit {
                engine,
                context,
                scope: &self.scope,
                purpose: self.purpose,
                id,
                earlier: self.accounts.get(id).or(hopeless.as_ref()),
                sets: views
                    .iter()
                    .zip(&instances)
                    .map(|(view, all)| (view, all.get(id).map_or(&[][..], Vec::as_slice)))
                    .collect(),
                has_every_set: self.scope.sets.is_none()
                    && !self.scope.moved_sets_only
                    && views.len() == self.sets.len(),
                open: open.get(&Some(id.clone())).copied().unwrap_or_default(),
                open_of_sets: open.get(&None).copied().unwrap_or_default(),
                last_detection,
                room_for_auto_mode,
            };
            let (mut waiting, mut running, mut visited) =
                (slice.iter(), FuturesUnordered::new(), BTreeMap::new());
            loop {
                while running.len() < ACCOUNTS_AT_ONCE
                    && engine.now() < deadline
                    && let Some(id) = waiting.next()
                {
                    let visit = visit(id);
                    running.push(Box::pin(async move { (id, visit.run().await) }));
                }
                let Some((id, done)) = running.next().await else { break };
                let mut done = done?;
                self.unread.count_account(&mut done.findings, engine.now());
                visited.insert(id, done);
            }
            drop(running);
            for (id, visited) in slice.iter().map_while(|id| visited.remove_entry(id)) {
                unvisited.pop();
                self.accounts.insert(id.clone(), visited.account);
                self.findings.extend(visited.findings);
                self.in_auto_mode.extend(visited.in_auto_mode);
                self.closed.extend(visited.closed);
                self.estimated.extend(visited.estimated);
                self.there_before.extend(visited.there_before);
                self.slow_deletions.extend(visited.slow_deletions);
                self.unsettled_stacks.extend(visited.unsettled_stacks);
                self.settled_stacks.extend(visited.settled_stacks);
                self.remarks.extend(visited.remarks);
                // A sweep has no use for them.
                if !self.purpose.remembers() || self.scope.stacks.is_some() {
                    self.plain_stacks.extend(visited.plain_stacks);
                }
            }
        }
        Ok(self.unvisited.insert(unvisited).is_empty())
    }
}
