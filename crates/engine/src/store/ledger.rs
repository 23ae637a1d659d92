//! The ledger of the stacks and resources that have outlived their instances and stacks.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stackmend_core::{
    finding::{AccountLedger, Finding, KeptResource, Outcome, StackEffect},
    model::{AccountId, AccountRegion, Digest, Owner, Read, Repair, Resource, StackId},
    template::{Effect, Import, Kept},
};

use super::{Record, Store, Stored, decoding::malformed};
use crate::{Error, table::Key};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Detached {
    pub at: Timestamp,
    pub set: Owner,
    pub place: AccountRegion,
    pub stack: StackId,
    pub reason: String,
}

impl Record for Detached {}

/// A resource that left its stack, and stays in the account by its `DeletionPolicy` or `UpdateReplacePolicy`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Retained {
    pub at: Timestamp,
    pub set: Owner,
    pub place: AccountRegion,
    pub resource: Resource,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub expires: bool,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub imports: BTreeSet<Import>,
}

impl Record for Retained {}

#[derive(PartialEq)]
pub enum LeftBehind {
    Nothing,
    AllThatItMay,
    /// These are still in the stack, or were deleted with it.
    AllBut(Vec<Resource>),
}

/// All that repairs have left behind.
pub struct Ledger {
    pub detached: Vec<Detached>,
    /// Each with the stack that it has left.
    pub retained: Vec<(StackId, Retained)>,
}

impl Store {
    pub async fn ledger(&self) -> Result<Vec<Detached>, Error> {
        Ok(self.list("ledger").await?.into_iter().map(|stored| stored.value).collect())
    }

    pub async fn retained(&self) -> Result<Vec<Retained>, Error> {
        Ok(self.list("retained").await?.into_iter().map(|stored| stored.value).collect())
    }

    /// For a decision, which needs every entry.
    pub async fn whole_ledger(&self) -> Result<Ledger, Error> {
        let (detached, unreadable) = self.list_all::<Detached>("ledger").await?;
        let (retained, more_unreadable) = self.list_all::<Retained>("retained").await?;
        if let Some(item) = unreadable.into_iter().chain(more_unreadable).next() {
            return Err(item.into());
        }
        let with_stack = |Stored { key, value, .. }| match key.sk.split('#').next().map(str::parse) {
            Some(Ok(stack)) => Ok((stack, value)),
            _ => Err(malformed(&key, "its key names no stack")),
        };
        Ok(Ledger {
            detached: detached.into_iter().map(|stored| stored.value).collect(),
            retained: retained.into_iter().map(with_stack).collect::<Result<_, _>>()?,
        })
    }

    /// Each key starts with a stack's id, so an item that cannot be read fails only its own account.
    pub async fn ledger_of(&self, account: &AccountId) -> Result<Read<AccountLedger>, Error> {
        let (detached, unreadable) = self.list_all::<Detached>("ledger").await?;
        let (retained, more_unreadable) = self.list_all::<Retained>("retained").await?;
        if let Some(item) =
            unreadable.iter().chain(&more_unreadable).find(|it| it.sk.contains(account.as_str()))
        {
            return Ok(Err(item.read_error()));
        }
        let stacks = detached.into_iter().map(|it| it.value).filter(|it| it.place.account == *account);
        let resources = retained.into_iter().map(|it| it.value).filter(|it| it.place.account == *account);
        Ok(Ok(AccountLedger {
            stacks: stacks.map(|it| (it.set, it.place, it.stack)).collect(),
            resources: resources
                .map(|Retained { set, place, resource, imports, .. }| KeptResource {
                    set,
                    place,
                    resource,
                    imports,
                })
                .collect(),
        }))
    }

    /// `removal` is what auto-deployment did, as if it were a repair.
    pub async fn note_auto_deployment(&self, removal: Finding, policy_version: u64) -> Result<(), Error> {
        self.update_ledger(&removal, LeftBehind::AllThatItMay, self.host.now()).await?;
        if !removal.impact.resources.iter().any(|it| it.loses_data()) {
            return Ok(());
        }
        let stack = removal.evidence.clone();
        self.enter_in_history(removal, Outcome::ByAutoDeployment, &stack, policy_version).await
    }

    /// With their keys, for `forget`.
    pub async fn ledger_entries(&self) -> Result<(Vec<Stored<Detached>>, Vec<Stored<Retained>>), Error> {
        Ok((self.list("ledger").await?, self.list("retained").await?))
    }

    /// Of a stack that stackmend has deleted. What that kept has entries of its own.
    pub async fn remove_from_ledger(&self, stack: &StackId) -> Result<(), Error> {
        match self.find::<Detached>(&Key::new("ledger", stack)).await {
            Ok(Some(entry)) => self.write_all([entry.deletion()]).await,
            Ok(None) | Err(Error::UnreadableItem(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Makes the ledger say what the action has left behind, or is about to. The entries that were made for the
    /// request of that time, and have not come true, go again.
    pub async fn update_ledger(
        &self,
        planned: &Finding,
        left: LeftBehind,
        at: Timestamp,
    ) -> Result<(), Error> {
        let leaves_anything = planned.repair() != Some(Repair::RetainResources);
        let Some((place, stack)) = planned.stack().filter(|_| leaves_anything) else { return Ok(()) };
        let (set, place) = (|| planned.key.owner.clone(), || place.clone());
        if planned.impact.stack == Some(StackEffect::Release) {
            let reason = planned.key.kind.to_string();
            let entry = Detached { at, set: set(), place: place(), stack: stack.clone(), reason };
            self.update_entry(Key::new("ledger", stack), entry, left != LeftBehind::Nothing).await?;
        }
        // Whether these are retained shows only once the stack is deleted.
        let may_stay =
            |effect| effect == Effect::Keep || effect == Effect::Unknown && planned.deletes_stack();
        for it in planned.impact.resources.iter().filter(|it| may_stay(it.effect)) {
            let (resource, Kept { expires, imports, .. }) =
                (&it.resource, it.kept.as_deref().cloned().unwrap_or_default());
            let is_left = match &left {
                LeftBehind::Nothing => false,
                LeftBehind::AllThatItMay => true,
                LeftBehind::AllBut(resources) => !resources.contains(resource),
            };
            let key = Key::new("retained", format!("{stack}#{}", Digest::of(resource)));
            let entry =
                Retained { at, set: set(), place: place(), resource: resource.clone(), expires, imports };
            self.update_entry(key, entry, is_left).await?;
        }
        Ok(())
    }

    /// An entry that another request made stays as it is.
    async fn update_entry<T: Record + PartialEq>(
        &self,
        key: Key,
        entry: T,
        is_true: bool,
    ) -> Result<(), Error> {
        match self.find::<T>(&key).await {
            Ok(None) if is_true => self.save(&mut Stored::new(key, entry)).await,
            Ok(Some(known)) if !is_true && known.value == entry => self.write_all([known.deletion()]).await,
            Ok(_) | Err(Error::UnreadableItem(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
