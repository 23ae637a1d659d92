//! Which resources belong to StackSets or listed stacks in an account and region. Most deletions concern
//! none of them, and are dropped at the cost of one call for a whole batch.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use stackmend_core::{
    finding::AccountRecord,
    model::{AccountRegion, Resource, Stack, StackId},
};

use crate::{
    Engine, Error, UnreadableItem,
    store::{Blob, Packed, Record, Stored},
    table::Key,
};

/// Each has its own quota. One at a time, a batch of places with no index yet would outlast the invocation.
const PLACES_AT_ONCE: usize = 32;

/// Each stack's resources, and the update time at which they were listed.
type Resources = BTreeMap<StackId, (Option<Timestamp>, Vec<Resource>)>;

#[derive(Default)]
pub struct Index {
    resources: Resources,
    /// Of the nested stacks.
    roots: BTreeMap<StackId, StackId>,
}

#[derive(Serialize, Deserialize)]
struct KeptIndex {
    index: Blob<Resources>,
}

impl Record for KeptIndex {
    const KEPT_FOR: Option<SignedDuration> = Some(SignedDuration::from_hours(30 * 24));

    fn stand_in(_: &UnreadableItem, _: Timestamp) -> Option<Self> {
        Some(Self { index: Blob::Inline(Packed::of(&Resources::new())) })
    }
}

impl Index {
    /// The top-level stacks that have such a resource, themselves or in a nested stack.
    pub fn owners_of(&self, is_it: impl Fn(&Resource) -> bool) -> impl Iterator<Item = &StackId> {
        let holders = self.resources.iter().filter(move |(_, (_, resources))| resources.iter().any(&is_it));
        holders.map(|(stack, _)| self.roots.get(stack).unwrap_or(stack))
    }

    async fn refresh(engine: &Engine, place: &AccountRegion, record: &AccountRecord) -> Result<Self, Error> {
        let key = Key::new("index", format!("{}#{}", place.account, place.region));
        let kept = engine.store.find::<KeptIndex>(&key).await?;
        let known = match &kept {
            Some(kept) => engine.store.unpack_cache(&kept.index).await?.unwrap_or_default(),
            None => Resources::new(),
        };
        let mut index = Self::default();
        let is_watched = |stack: &Stack| {
            let root = stack.root.as_ref().unwrap_or(&stack.id);
            record.is_member_stack(root.as_str()) || record.lists_stack(&place.region, root.stack_name())
        };
        for stack in engine.aws.stacks(place).await?.into_iter().filter(is_watched) {
            let changed = Some(stack.changed).filter(|_| !stack.in_progress());
            let resources = match known.get(&stack.id) {
                Some((listed_at, resources)) if changed.is_some() && *listed_at == changed => {
                    resources.clone()
                }
                _ => engine.aws.resources(place, &stack.id).await?,
            };
            index.roots.extend(stack.root.map(|root| (stack.id.clone(), root)));
            index.resources.insert(stack.id, (changed, resources));
        }
        if index.resources != known {
            let value = KeptIndex { index: engine.store.pack(&index.resources, KeptIndex::KEPT_FOR).await? };
            match engine.store.save(&mut Stored::replacing(kept, key, value)).await {
                Err(someone_was_quicker) if someone_was_quicker.is_conflict() => {}
                saved => saved?,
            }
        }
        Ok(index)
    }
}

/// The indexes that one batch has refreshed.
#[derive(Default)]
pub struct Indexes(BTreeMap<AccountRegion, Option<Index>>);

impl Indexes {
    async fn read(
        engine: &Engine,
        place: &AccountRegion,
        record: &AccountRecord,
    ) -> Result<Option<Index>, Error> {
        match Box::pin(Index::refresh(engine, place, record)).await {
            Err(Error::Aws(error)) if !error.is_transient() => Ok(None),
            index => index.map(Some),
        }
    }

    /// A place that fails is left to [`Self::of`], so that it fails only the messages that need it.
    pub async fn read_ahead(&mut self, engine: &Engine, places: BTreeMap<AccountRegion, AccountRecord>) {
        let read = |(place, record): (AccountRegion, AccountRecord)| async move {
            Self::read(engine, &place, &record).await.ok().map(|index| (place, index))
        };
        let indexes: Vec<_> = stream::iter(places).map(read).buffer_unordered(PLACES_AT_ONCE).collect().await;
        self.0.extend(indexes.into_iter().flatten());
    }

    /// None where the account cannot be read, and trying again would not help.
    pub async fn of(
        &mut self,
        engine: &Engine,
        place: &AccountRegion,
        record: &AccountRecord,
    ) -> Result<Option<&Index>, Error> {
        if !self.0.contains_key(place) {
            self.0.insert(place.clone(), Self::read(engine, place, record).await?);
        }
        Ok(self.0[place].as_ref())
    }
}
