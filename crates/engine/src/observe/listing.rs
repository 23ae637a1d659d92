//! A set's instances: listed page by page, held compressed, and kept for the next quiet sweep.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use stackmend_core::model::{AccountId, AccountRegion, Digest, Instance, Owner, SetRef};

use super::unchanged::TRUSTED_FOR;
use crate::{
    Engine, Error, UnreadableItem,
    store::{Blob, Packed, Record, Store, Stored},
    table::Key,
};

const PART: usize = 2_000;
const PAGE: usize = 100;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
enum Part {
    InMemory(Packed<Vec<Instance>>),
    /// So that a function need not hold all the instances of a large organization.
    InTable(Blob<Vec<Instance>>),
}

impl Part {
    fn of(instances: &Vec<Instance>) -> Self {
        Self::InMemory(Packed::of(instances))
    }

    fn unpack(&self) -> Result<Vec<Instance>, Error> {
        match self {
            Self::InMemory(packed) => packed.unpack(),
            Self::InTable(_) => Err(Error::unreadable("listing", "a part of it has not been fetched")),
        }
    }

    async fn fetched(&self, store: &Store) -> Result<Self, Error> {
        let Self::InTable(blob) = self else { return Ok(self.clone()) };
        let packed = store.packed_if_kept(blob).await?;
        packed.map(Self::InMemory).ok_or_else(|| Error::unreadable("listing", "a part of it is gone"))
    }
}

/// Can be stored halfway, and taken up again.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Listing {
    parts: Vec<Part>,
    /// The first and the last account of each part, once they are sorted.
    #[serde(default)]
    spans: Vec<(AccountId, AccountId)>,
    tail: Vec<Instance>,
    pub accounts: BTreeSet<AccountId>,
    /// Those with an instance that StackSets lists as DRIFTED.
    #[serde(default)]
    pub drifted: BTreeSet<AccountId>,
    /// Some stack waits for an update that the set has had.
    #[serde(default)]
    pub has_unfinished_rollout: bool,
    /// Where a preview has found no parameter override.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) without_overrides: BTreeSet<AccountRegion>,
    /// The filters still to list by, last first. None lists the whole set.
    queries: Vec<Option<AccountId>>,
    token: Option<String>,
    /// It has all of the set's instances, or will have.
    pub whole: bool,
    /// When its first page was read.
    #[serde(default)]
    pub(super) began: Option<Timestamp>,
}

#[derive(Serialize, Deserialize)]
struct KeptListing {
    quiet_since: Digest,
    listed: Timestamp,
    instances: usize,
    listing: Blob<Listing>,
}

impl Record for KeptListing {
    const KEPT_FOR: Option<SignedDuration> = Some(SignedDuration::from_hours(3 * 24));

    /// Too old to be used, and so replaced.
    fn stand_in(_: &UnreadableItem, _: Timestamp) -> Option<Self> {
        let listing = Blob::Inline(Packed::of(&Listing::default()));
        Some(Self { quiet_since: Digest::of(&()), listed: Timestamp::UNIX_EPOCH, instances: 0, listing })
    }
}

fn key(set: &Owner) -> Key {
    Key::new("listing", set)
}

/// Whether a call for each account is fewer than the pages of the whole set.
pub async fn lists_by_account(engine: &Engine, set: &Owner, accounts: usize) -> Result<bool, Error> {
    if accounts <= 1 {
        return Ok(true);
    }
    let kept = engine.store.find::<KeptListing>(&key(set)).await?;
    Ok(accounts <= kept.map_or(8, |kept| kept.instances.div_ceil(PAGE)))
}

impl Listing {
    pub fn of_set() -> Self {
        Self { queries: vec![None], whole: true, ..Self::default() }
    }

    pub fn of_accounts<'a>(accounts: impl DoubleEndedIterator<Item = &'a AccountId>) -> Self {
        Self { queries: accounts.rev().cloned().map(Some).collect(), ..Self::default() }
    }

    pub fn is_complete(&self) -> bool {
        self.queries.is_empty()
    }

    /// Goes on until it is complete, or the deadline has passed.
    pub async fn read(&mut self, engine: &Engine, set: &SetRef, deadline: Timestamp) -> Result<(), Error> {
        self.began.get_or_insert(engine.now());
        while let Some(account) = self.queries.last().filter(|_| engine.now() < deadline) {
            let (page, token) =
                engine.aws.instances_page(set, account.as_ref(), self.token.as_deref()).await?;
            self.accounts.extend(page.iter().map(|instance| instance.account.clone()));
            self.drifted.extend(page.iter().filter(|it| it.drifted.is_some()).map(|it| it.account.clone()));
            self.has_unfinished_rollout |= page.iter().any(Instance::awaits_rollout);
            self.tail.extend(page);
            self.token = token;
            if self.token.is_none() {
                self.queries.pop();
            }
            if self.tail.len() >= PART {
                self.parts.push(Part::of(&std::mem::take(&mut self.tail)));
            }
        }
        if self.is_complete() && self.spans.len() < self.parts.len() { self.sort() } else { Ok(()) }
    }

    /// AWS promises no order. In the order of accounts, a slice of them needs only a few parts unpacked.
    fn sort(&mut self) -> Result<(), Error> {
        let mut instances = self.instances(|_| true)?;
        instances.sort_by(|a, b| a.account.cmp(&b.account));
        self.tail = instances.split_off(instances.len() - instances.len() % PART);
        let pack = |part: &[Instance]| {
            (Part::of(&part.to_vec()), (part[0].account.clone(), part[PART - 1].account.clone()))
        };
        (self.parts, self.spans) = instances.chunks(PART).map(pack).unzip();
        Ok(())
    }

    /// A reason can quote a parameter value, so the accounts that have one are left to be listed again.
    /// None if that is more calls than the whole set.
    pub(super) fn without_reasons(&self) -> Result<Option<Self>, Error> {
        let mut instances = self.instances(|_| true)?;
        let pages = instances.len().div_ceil(PAGE);
        let with_reason = instances.iter().filter(|instance| instance.reason.is_some());
        let again: BTreeSet<_> = with_reason.map(|instance| instance.account.clone()).collect();
        instances.retain(|instance| !again.contains(&instance.account));
        let mut listing = Self {
            accounts: &self.accounts - &again,
            drifted: &self.drifted - &again,
            without_overrides: self.without_overrides.clone(),
            tail: instances,
            whole: self.whole,
            has_unfinished_rollout: self.has_unfinished_rollout,
            began: self.began,
            ..Self::of_accounts(again.iter())
        };
        if again.is_empty() {
            listing.sort()?;
        }
        Ok((again.is_empty() || again.len() < pages).then_some(listing))
    }

    /// Only what is needed to examine these accounts.
    pub(super) fn narrowed(&self, accounts: &BTreeSet<AccountId>) -> Result<Self, Error> {
        let (mut narrow, is_wanted) = (Self::default(), |it: &Instance| accounts.contains(&it.account));
        for (number, part) in self.parts.iter().enumerate() {
            if self
                .spans
                .get(number)
                .is_none_or(|(first, last)| accounts.range(first..=last).next().is_some())
            {
                match part {
                    Part::InMemory(packed) => {
                        narrow.tail.extend(packed.unpack()?.into_iter().filter(is_wanted))
                    }
                    Part::InTable(_) => narrow.parts.push(part.clone()),
                }
            }
        }
        narrow.tail.extend(self.tail.iter().filter(|it| is_wanted(it)).cloned());
        Ok(narrow)
    }

    pub async fn instances_in(
        &self,
        store: &Store,
        accounts: &BTreeSet<AccountId>,
    ) -> Result<Vec<Instance>, Error> {
        let Self { parts, tail: mut instances, .. } = self.narrowed(accounts)?;
        for part in parts {
            instances.extend(
                part.fetched(store).await?.unpack()?.into_iter().filter(|it| accounts.contains(&it.account)),
            );
        }
        Ok(instances)
    }

    /// The hub's listings have to be `fetched` first.
    pub fn instances(&self, wanted: impl Fn(&Instance) -> bool) -> Result<Vec<Instance>, Error> {
        let mut instances = Vec::new();
        for part in &self.parts {
            instances.extend(part.unpack()?.into_iter().filter(&wanted));
        }
        instances.extend(self.tail.iter().filter(|instance| wanted(instance)).cloned());
        Ok(instances)
    }

    /// With every part in memory.
    pub(super) async fn fetched(&self, store: &Store) -> Result<Self, Error> {
        let mut fetched = self.clone();
        for part in &mut fetched.parts {
            *part = part.fetched(store).await?;
        }
        Ok(fetched)
    }

    /// With every part in the table, unless it is small. It must be complete.
    pub(super) async fn in_table(&self, store: &Store) -> Result<Self, Error> {
        let mut listing = self.clone();
        if listing.parts.len() < 2 {
            return Ok(listing);
        }
        let tail = std::mem::take(&mut listing.tail);
        if let Some((first, last)) = tail.first().zip(tail.last()) {
            listing.spans.push((first.account.clone(), last.account.clone()));
            listing.parts.push(Part::of(&tail));
        }
        for part in &mut listing.parts {
            if let Part::InMemory(packed) = part {
                *part = Part::InTable(store.save_packed(packed.clone(), KeptListing::KEPT_FOR).await?);
            }
        }
        Ok(listing)
    }

    /// The stored listing, if the set has had no operation since it was made.
    pub(super) async fn recall(
        engine: &Engine,
        set: &Owner,
        quiet_since: &Digest,
    ) -> Result<Option<Self>, Error> {
        let kept = engine.store.find::<KeptListing>(&key(set)).await?;
        let is_good = |kept: &Stored<KeptListing>| {
            kept.quiet_since == *quiet_since && engine.now().duration_since(kept.listed) < TRUSTED_FOR
        };
        let Some(kept) = kept.filter(is_good) else { return Ok(None) };
        let listing = engine.store.unpack_cache(&kept.listing).await?;
        for part in listing.iter().flat_map(|listing| &listing.parts) {
            if let Part::InTable(blob) = part
                && engine.store.unpack_cache(blob).await?.is_none()
            {
                return Ok(None);
            }
        }
        Ok(listing)
    }

    pub(super) async fn keep(&self, engine: &Engine, set: &Owner, quiet_since: Digest) -> Result<(), Error> {
        let listing = engine.store.pack(self, KeptListing::KEPT_FOR).await?;
        let value = KeptListing {
            quiet_since,
            listed: self.began.unwrap_or(engine.now()),
            instances: self.parts.len() * PART + self.tail.len(),
            listing,
        };
        let earlier = engine.store.find::<KeptListing>(&key(set)).await?;
        match engine.store.save(&mut Stored::replacing(earlier, key(set), value)).await {
            Err(someone_was_quicker) if someone_was_quicker.is_conflict() => Ok(()),
            saved => saved,
        }
    }
}

#[cfg(test)]
mod tests {
    use stackmend_core::model::InstanceState;

    use super::*;

    #[test]
    fn a_slice_of_accounts_gets_all_its_instances_in_whatever_order_aws_listed_them() {
        let account = |n: usize| format!("{n:012}").parse::<AccountId>().unwrap();
        let instance = |n: usize| Instance {
            account: account(n * 7 % 1_500),
            region: format!("eu-west-{}", n / 1_500).parse().unwrap(),
            ou: None,
            stack: None,
            state: InstanceState::Current,
            reason: None,
            last_operation: None,
            failed_import: false,
            drifted: None,
        };
        let parts = [0..PART, PART..2 * PART].map(|part| Part::of(&part.map(instance).collect())).into();
        let mut listing =
            Listing { parts, tail: (2 * PART..4_500).map(instance).collect(), ..Listing::default() };
        for _unsorted_then_sorted in 0..2 {
            // Accounts 666 and 1,333 lie across the ends of the sorted parts.
            for slice in [0..1, 666..667, 667..1_333, 1_333..1_334, 1_499..1_500] {
                let accounts: BTreeSet<_> = slice.map(account).collect();
                let found = listing.narrowed(&accounts).unwrap().instances(|_| true);
                assert_eq!(found.unwrap().len(), 3 * accounts.len());
            }
            listing.sort().unwrap();
        }
    }
}
