//! A set's instances: listed page by page, held compressed, and kept for the next quiet sweep.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use stackmend_core::{
    ids::{AccountId, Digest, SetId},
    stack_set::{Instance, SetRef},
};

use crate::{
    Engine, Error,
    aws::CallError,
    store::{Blob, Packed, Record, Stored},
    table::Key,
};

const PART: usize = 2_000;
/// The daily sweep lists everything again, so an older listing means that something is wrong.
const TRUSTED_FOR: SignedDuration = SignedDuration::from_hours(30);

/// Can be stored halfway, and taken up again.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Listing {
    parts: Vec<Packed<Vec<Instance>>>,
    tail: Vec<Instance>,
    pub accounts: BTreeSet<AccountId>,
    /// The filters still to list by, last first. None lists the whole set.
    queries: Vec<Option<AccountId>>,
    token: Option<String>,
    /// It has all of the set's instances, or will have.
    pub whole: bool,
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
}

fn key(set: &SetId) -> Key {
    Key::new("listing", set)
}

/// Whether a call for each account is fewer than the pages of the whole set.
pub async fn lists_by_account(engine: &Engine, set: &SetId, accounts: usize) -> Result<bool, Error> {
    if accounts <= 1 {
        return Ok(true);
    }
    let kept = engine.store.find::<KeptListing>(&key(set)).await?;
    Ok(accounts <= kept.map_or(8, |kept| kept.instances.div_ceil(100)))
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
    pub async fn read(
        &mut self,
        engine: &Engine,
        set: &SetRef,
        deadline: Timestamp,
    ) -> Result<(), CallError> {
        while let Some(account) = self.queries.last().filter(|_| engine.now() < deadline) {
            let (page, token) =
                engine.aws.instances_page(set, account.as_ref(), self.token.as_deref()).await?;
            self.accounts.extend(page.iter().map(|instance| instance.account.clone()));
            self.tail.extend(page);
            self.token = token;
            if self.token.is_none() {
                self.queries.pop();
            }
            if self.tail.len() >= PART {
                self.parts.push(Packed::of(&std::mem::take(&mut self.tail)));
            }
        }
        Ok(())
    }

    pub fn instances(&self, wanted: impl Fn(&Instance) -> bool) -> Result<Vec<Instance>, Error> {
        let mut instances = Vec::new();
        for part in &self.parts {
            instances.extend(part.unpack()?.into_iter().filter(&wanted));
        }
        instances.extend(self.tail.iter().filter(|instance| wanted(instance)).cloned());
        Ok(instances)
    }

    /// The stored listing, if the set has had no operation since it was made.
    pub(super) async fn recall(
        engine: &Engine,
        set: &SetId,
        quiet_since: &Digest,
    ) -> Result<Option<Self>, Error> {
        let kept = engine.store.find::<KeptListing>(&key(set)).await?;
        match kept.filter(|kept| {
            kept.quiet_since == *quiet_since && engine.now().duration_since(kept.listed) < TRUSTED_FOR
        }) {
            Some(kept) => engine.store.unpack_if_kept(&kept.listing).await,
            None => Ok(None),
        }
    }

    pub(super) async fn keep(&self, engine: &Engine, set: &SetId, quiet_since: Digest) -> Result<(), Error> {
        let listing = engine.store.pack(self, KeptListing::KEPT_FOR).await?;
        let value = KeptListing {
            quiet_since,
            listed: engine.now(),
            instances: self.parts.len() * PART + self.tail.len(),
            listing,
        };
        let revision = engine.store.find::<KeptListing>(&key(set)).await?.map_or(0, |kept| kept.revision);
        match engine.store.save(&mut Stored { key: key(set), revision, value }).await {
            Err(someone_was_quicker) if someone_was_quicker.is_conflict() => Ok(()),
            saved => saved,
        }
    }
}
