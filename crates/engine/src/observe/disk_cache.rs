//! The command line's copies of listings, a file for each set. Any of them may be deleted at any time, so a
//! file that cannot be read or written is only a listing to make again.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use jiff::{SignedDuration, Timestamp};
use stackmend_core::model::{Digest, Owner};

use super::{Context, Listing};
use crate::{Engine, store::Packed};

/// From a first look to a first push, with the installation in between.
const TRUSTED_FOR: SignedDuration = SignedDuration::from_hours(6);

/// With the operations that the set had when it was listed.
type Content = (Digest, Listing);

pub(super) struct DiskCache<'a>(pub &'a Path);

impl DiskCache<'_> {
    fn path(&self, engine: &Engine, context: &Context, set: &Owner) -> PathBuf {
        let hub = (&engine.settings.account, &engine.settings.region);
        // A version may read an instance's status in another way.
        let name = Digest::of(&(env!("CARGO_PKG_VERSION"), &context.management_account, hub, set));
        self.0.join(name.as_str())
    }

    /// The listing, if the set has had no operation since. It may have accounts still to list.
    pub(super) fn recall(
        &self,
        engine: &Engine,
        context: &Context,
        set: &Owner,
        quiet_since: &Digest,
    ) -> Option<Listing> {
        let file = fs::read(self.path(engine, context, set)).ok()?;
        let (then, listing) = serde_json::from_slice::<Packed<Content>>(&file).ok()?.unpack().ok()?;
        let is_recent = |began: Timestamp| (began..began + TRUSTED_FOR).contains(&engine.now());
        (then == *quiet_since && listing.began.is_some_and(is_recent)).then_some(listing)
    }

    pub(super) fn keep(
        &self,
        engine: &Engine,
        context: &Context,
        set: &Owner,
        quiet_since: Digest,
        listing: &Listing,
    ) {
        if let Ok(Some(listing)) = listing.without_reasons() {
            _ = self.write(self.path(engine, context, set), &(quiet_since, listing));
        }
    }

    /// Only its owner can read the file, and nobody ever sees half of it.
    fn write(&self, path: PathBuf, content: &Content) -> io::Result<()> {
        fs::create_dir_all(self.0)?;
        let mut file = tempfile::NamedTempFile::new_in(self.0)?;
        file.write_all(&serde_json::to_vec(&Packed::of(content))?)?;
        file.persist(path)?;
        Ok(())
    }
}
