//! Reads what the preview of a change to a set asks for, an account at a time.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use stackmend_core::{
    facts::{Facts, Probe},
    model::{Account, AccountId, AccountRegion, Instance, Operation, Scope, Values, passes},
    preview::{ChangedSet, Prediction},
};

use super::{Context, Listing, disk_cache::DiskCache, fetch, lists_by_account, sets::quiet_since};
use crate::{Engine, Error};

const SLICE: usize = 500;
const ACCOUNTS_AT_ONCE: usize = 32;

pub type Groups = BTreeMap<Prediction, Vec<AccountRegion>>;

pub enum PreviewStep {
    Judged {
        accounts: usize,
        of: usize,
    },
    /// StackSets shows one instance's overrides in a call, so this is told before they are read.
    ReadsOverrides {
        instances: usize,
        takes: SignedDuration,
    },
}

#[derive(Clone, Copy)]
pub struct SetPreview<'a> {
    pub engine: &'a Engine,
    pub context: &'a Context,
    pub scope: &'a Scope,
    pub accounts: &'a BTreeMap<AccountId, Account>,
    pub changed: &'a ChangedSet,
    /// Read before the set's definition.
    pub operations: &'a [Operation],
}

#[derive(Default)]
struct Judged {
    groups: Groups,
    awaiting_overrides: BTreeSet<AccountRegion>,
    without_overrides: BTreeSet<AccountRegion>,
}

impl SetPreview<'_> {
    pub async fn run(self, tell: impl Fn(PreviewStep)) -> Result<Groups, Error> {
        let Self { engine, context, scope, .. } = self;
        let set = &self.changed.set.set;
        let disk = engine.cache_folder.as_deref().map(DiskCache).zip(quiet_since(self.operations));
        let mut listing =
            match disk.as_ref().and_then(|(disk, quiet)| disk.recall(engine, context, &set.id, quiet)) {
                Some(listing) => listing,
                None => match &scope.accounts {
                    Some(named) if lists_by_account(engine, &set.id, named.len()).await? => {
                        Listing::of_accounts(named.iter())
                    }
                    _ => Listing::of_set(),
                },
            };
        listing.read(engine, set, Timestamp::MAX).await?;

        let is_in_scope = |id: &&AccountId| {
            passes(&scope.accounts, id)
                && scope.reaches(self.accounts.get(*id).map_or(&[], |it| &it.ancestry))
        };
        let mut judged = Judged::default();
        self.judge(&listing, listing.accounts.iter().filter(is_in_scope).collect(), None, &mut judged, &tell)
            .await?;
        let waiting = std::mem::take(&mut judged.awaiting_overrides);
        if !waiting.is_empty() {
            let takes = engine.aws.budget.time_for("cloudformation:DescribeStackInstance", waiting.len());
            tell(PreviewStep::ReadsOverrides { instances: waiting.len(), takes });
            let accounts = waiting.iter().map(|place| &place.account).collect();
            self.judge(&listing, accounts, Some(&waiting), &mut judged, &tell).await?;
        }
        listing.without_overrides.append(&mut judged.without_overrides);
        if let Some((disk, quiet)) = disk.filter(|_| listing.whole) {
            disk.keep(engine, context, &set.id, quiet, &listing);
        }
        judged.groups.values_mut().for_each(|places| places.sort());
        Ok(judged.groups)
    }

    /// Overrides are read only in the second pass, which has just the `waiting` instances.
    async fn judge(
        self,
        listing: &Listing,
        accounts: BTreeSet<&AccountId>,
        waiting: Option<&BTreeSet<AccountRegion>>,
        judged: &mut Judged,
        tell: &impl Fn(PreviewStep),
    ) -> Result<(), Error> {
        let mut done = 0;
        for slice in Vec::from_iter(accounts.iter().copied()).chunks(SLICE) {
            let mut instances =
                listing.instances_in(&self.engine.store, &slice.iter().copied().cloned().collect()).await?;
            instances.retain(|it| {
                passes(&self.scope.regions, &it.region)
                    && waiting.is_none_or(|places| places.contains(&it.place()))
            });
            instances.sort_by(|a, b| a.account.cmp(&b.account));
            let mut visits = stream::iter(instances.chunk_by(|a, b| a.account == b.account))
                .map(|instances| self.visit(listing, instances, waiting.is_some()))
                .buffer_unordered(ACCOUNTS_AT_ONCE);
            while let Some(visit) = visits.try_next().await? {
                for (prediction, places) in visit.groups {
                    judged.groups.entry(prediction).or_default().extend(places);
                }
                judged.awaiting_overrides.extend(visit.awaiting_overrides);
                judged.without_overrides.extend(visit.without_overrides);
                done += 1;
                tell(PreviewStep::Judged { accounts: done, of: accounts.len() });
            }
        }
        Ok(())
    }

    async fn visit(
        self,
        listing: &Listing,
        instances: &[Instance],
        reads_overrides: bool,
    ) -> Result<Judged, Error> {
        // The account's quotas are its own, and their bookings are forgotten with the visit.
        let mut member = self.engine.clone();
        member.aws.budget = member.aws.budget.unshared();
        let mut judged = Judged::default();
        for instance in instances {
            let (place, mut facts) = (instance.place(), Facts::default());
            let state = self.accounts.get(&place.account).map(|account| account.state);
            loop {
                match self.changed.predict(&facts, instance, state) {
                    Ok(prediction) => {
                        let has_none = facts.overrides.values().flatten().any(Values::is_empty);
                        judged.without_overrides.extend(has_none.then(|| place.clone()));
                        break judged.groups.entry(prediction).or_default().push(place);
                    }
                    Err(Probe::Overrides(set, place)) if listing.without_overrides.contains(&place) => {
                        facts.overrides.insert((set, place), Ok(Values::new()));
                    }
                    Err(Probe::Overrides(_, place)) if !reads_overrides => {
                        judged.awaiting_overrides.insert(place);
                        break;
                    }
                    Err(probe @ Probe::Overrides(..)) => {
                        Box::pin(fetch(self.engine, probe, &mut facts)).await?
                    }
                    Err(probe) => Box::pin(fetch(&member, probe, &mut facts)).await?,
                }
            }
        }
        Ok(judged)
    }
}
