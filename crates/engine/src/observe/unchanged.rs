//! The tree of OUs and each set's definition, kept in the table for the runs that need not read them again.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use stackmend_core::model::{Digest, Operation, Owner};

use super::{Context, sets::quiet_since};
use crate::{
    Engine, Error, UnreadableItem,
    store::{Blob, Packed, Record, Stored},
    table::Key,
};

/// The daily sweep reads everything again, so an older copy means that something is wrong.
pub(super) const TRUSTED_FOR: SignedDuration = SignedDuration::from_hours(30);
/// A copy that a read has confirmed is written again only when it is this old.
const RENEWED_AFTER: SignedDuration = SignedDuration::from_hours(5);

#[derive(Serialize, Deserialize)]
struct Kept {
    condition: Digest,
    content: Digest,
    read: Timestamp,
    value: Blob<()>,
}

impl Record for Kept {
    const KEPT_FOR: Option<SignedDuration> = Some(SignedDuration::from_hours(3 * 24));

    /// Too old to be used, and so replaced.
    fn stand_in(_: &UnreadableItem, _: Timestamp) -> Option<Self> {
        let (none, value) = (Digest::of(&()), Blob::Inline(Packed::of(&())));
        Some(Self { condition: none.clone(), content: none, read: Timestamp::UNIX_EPOCH, value })
    }
}

/// Something that stays as it was read for as long as the `condition` is the same.
pub(super) struct Unchanged {
    key: Key,
    condition: Digest,
}

impl Unchanged {
    /// A push pins the names of the day, beside which older ones would look like renames.
    pub fn tree(context: &Context) -> Self {
        Self { key: Key::new("listing", "organization"), condition: Digest::of(&context.policy_version()) }
    }

    /// None while an operation is under way. The policy's targets decide how much of a definition is read.
    pub fn definition(context: &Context, set: &Owner, operations: &[Operation]) -> Option<Self> {
        let targets = context.policy().and_then(|policy| Some(&policy.stack_sets.get(set)?.targets));
        let condition = Digest::of(&(quiet_since(operations)?, targets));
        Some(Self { key: Key::new("listing", format!("definition#{set}")), condition })
    }

    pub async fn recall<T: Serialize + DeserializeOwned>(&self, engine: &Engine) -> Result<Option<T>, Error> {
        let kept = engine.store.find::<Kept>(&self.key).await?;
        match kept.filter(|it| it.condition == self.condition && engine.now() < it.read + TRUSTED_FOR) {
            Some(kept) => engine.store.unpack_cache(&kept.value.value.cast()).await,
            None => Ok(None),
        }
    }

    pub async fn keep<T: Serialize + DeserializeOwned>(
        self,
        engine: &Engine,
        value: &T,
    ) -> Result<(), Error> {
        let (Self { key, condition }, content, now) = (self, Digest::of(value), engine.now());
        let earlier = engine.store.find::<Kept>(&key).await?;
        let will_do =
            |it: &Kept| it.condition == condition && it.content == content && now < it.read + RENEWED_AFTER;
        if earlier.as_deref().is_some_and(will_do) {
            return Ok(());
        }
        let value = engine.store.pack(value, Kept::KEPT_FOR).await?.cast();
        let mut kept = Stored::replacing(earlier, key, Kept { condition, content, read: now, value });
        match engine.store.save(&mut kept).await {
            Err(someone_was_quicker) if someone_was_quicker.is_conflict() => Ok(()),
            saved => saved,
        }
    }
}
