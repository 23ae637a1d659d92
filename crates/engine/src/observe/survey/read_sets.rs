//! The survey's first part: each set's definition, operations and instances.

use jiff::Timestamp;
use stackmend_core::{
    facts::SetView,
    finding::Finding,
    guards::apply_selectors,
    model::{Depth, ReadError, SetRef, Tree},
};

use super::{Observed, Survey};
use crate::{
    Engine, Error,
    observe::{
        Context, Listing, ReadSet, disk_cache::DiskCache, lists_by_account, sets::quiet_since,
        unchanged::Unchanged,
    },
};

impl Survey {
    /// Returns whether all are read.
    pub async fn read_sets(
        &mut self,
        engine: &Engine,
        context: &Context,
        deadline: Timestamp,
    ) -> Result<bool, Error> {
        while let Some(set) = self.sets.get(self.sets_read).cloned() {
            if engine.now() >= deadline {
                return Ok(false);
            }
            match Box::pin(self.read_set(engine, context, &set, deadline)).await {
                Ok(false) => return Ok(false),
                Ok(true) => {}
                Err(Error::Aws(error)) => self.set_unknown(context, engine.now(), &set, error.read_error()),
                Err(Error::UnreadableItem(item)) => {
                    self.set_unknown(context, engine.now(), &set, item.read_error())
                }
                Err(error) => return Err(error),
            }
            self.sets_read += 1;
        }
        Ok(true)
    }

    /// Returns whether the set is done with.
    async fn read_set(
        &mut self,
        engine: &Engine,
        context: &Context,
        set: &SetRef,
        deadline: Timestamp,
    ) -> Result<bool, Error> {
        let disk = engine.cache_folder.as_deref().map(DiskCache);
        if self.observed.last().is_none_or(|last| last.read.set.set != *set) {
            let Some(read) = self.read_definition(engine, context, set).await? else { return Ok(true) };
            let quiet = quiet_since(&read.operations);
            let mut observed = Observed { read, listing: Listing::of_set() };
            let own_faults = self.scope.from_event
                && self.view(engine, context, &observed).await?.is_suspect(&observed.read.operations);
            if let Some(accounts) = self.scope.accounts.as_ref().filter(|_| !own_faults)
                && lists_by_account(engine, &set.id, accounts.len()).await?
            {
                observed.listing = Listing::of_accounts(accounts.iter());
            } else if let Some(quiet) = quiet.as_ref().filter(|_| self.scope.reuse_listings)
                && let Some(listing) = Listing::recall(engine, &set.id, quiet).await?
            {
                let listing = if self.purpose.is_in_the_hub() {
                    listing
                } else {
                    listing.fetched(&engine.store).await?
                };
                self.observed.push(Observed { listing, ..observed });
                return Ok(true);
            } else if let Some((disk, quiet)) = disk.as_ref().zip(quiet)
                && let Some(listing) = disk.recall(engine, context, &set.id, &quiet)
            {
                observed.listing = listing;
                self.listed_from_disk.insert(set.id.clone());
            }
            self.observed.push(observed);
        }
        let Some(Observed { read, listing }) = self.observed.last_mut() else { return Ok(true) };
        listing.read(engine, set, deadline).await?;
        if !listing.is_complete() {
            return Ok(false);
        }
        if self.purpose.is_in_the_hub() {
            *listing = listing.in_table(&engine.store).await?;
        }
        if let Some(quiet) = quiet_since(&read.operations).filter(|_| listing.whole) {
            if let Some(disk) = disk.filter(|_| !self.listed_from_disk.contains(&set.id)) {
                disk.keep(engine, context, &set.id, quiet.clone(), listing);
            }
            if self.purpose.remembers() {
                listing.in_table(&engine.store).await?.keep(engine, &set.id, quiet).await?;
            }
        }
        Ok(true)
    }

    /// None if the set is gone. Only an operation changes a definition.
    async fn read_definition(
        &mut self,
        engine: &Engine,
        context: &Context,
        set: &SetRef,
    ) -> Result<Option<ReadSet>, Error> {
        let Some(operations) = ReadSet::operations(engine, set).await? else { return Ok(None) };
        let unchanged = Unchanged::definition(context, &set.id, &operations);
        let read = if let Some(unchanged) = unchanged.as_ref().filter(|_| self.scope.reuse_definitions)
            && let Some(set) = unchanged.recall(engine).await?
        {
            ReadSet { set, operations, progress: None }
        } else {
            let Some(read) = ReadSet::read_definition(engine, context, set, operations).await? else {
                return Ok(None);
            };
            if let Some(unchanged) = unchanged.filter(|_| self.purpose.remembers()) {
                unchanged.keep(engine, &read.set).await?;
            }
            read
        };
        // A new OU with no account yet would look like a target that the policy does not cover.
        let lacks_a_target = |tree: &Tree| read.set.targets.keys().any(|ou| !tree.0.contains_key(ou));
        if self.tree_is_stored && self.tree.as_ref().is_some_and(lacks_a_target) {
            self.take_fresh_tree(engine, context, engine.aws.tree().await?).await?;
        }
        Ok(Some(read))
    }

    /// Half a listing is worth nothing: it cannot show what is absent.
    pub(super) fn set_unknown(&mut self, context: &Context, now: Timestamp, set: &SetRef, error: ReadError) {
        self.observed.retain(|observed| observed.read.set.set != *set);
        let mut finding = Finding::unknown(set.id.clone(), None, Depth::Instances, error);
        apply_selectors(&mut finding, context.policy(), (&[], &[]), now);
        self.findings.push(finding);
    }

    /// One for each set that is still observed afterwards.
    pub(super) async fn views(&mut self, engine: &Engine, context: &Context) -> Result<Vec<SetView>, Error> {
        let mut views = Vec::new();
        while let Some(observed) = self.observed.get(views.len()) {
            match self.view(engine, context, observed).await {
                Err(Error::UnreadableItem(item)) => {
                    let set = observed.read.set.set.clone();
                    self.set_unknown(context, engine.now(), &set, item.read_error());
                }
                view => views.push(view?),
            }
        }
        Ok(views)
    }

    async fn view(&self, engine: &Engine, context: &Context, observed: &Observed) -> Result<SetView, Error> {
        let mut view = observed.read.view(engine, context).await?;
        let tree = self.tree.as_ref().unwrap_or(context.pinned_tree());
        if let Some(what_if) = &context.what_if {
            what_if.prepare(&mut view, context, tree);
        }
        let remembered = view.remembered(tree, self.scope.saw_no_op);
        if self.purpose.remembers() && remembered != view.record {
            // If the record has changed since it was read, what this view saw may be out of date.
            let update = |record: &mut _| {
                if *record == view.record {
                    remembered.clone_into(record);
                }
            };
            engine.store.update_set_record(view.id(), update).await?;
        }
        view.record = remembered;
        Ok(view)
    }
}
