//! A fresh diagnosis of the places that some actions name, before a write and after it.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, future::ready, stream};
use jiff::Timestamp;
use stackmend_core::{
    diagnose::{Assessment, ChangedValue, InstanceCase, SetCase},
    facts::{Facts, Occasion, Probe, SetView, Stop},
    finding::{AccountRecord, Finding, InstanceRecord, Unchecked},
    model::{Account, AccountId, AccountRegion, Instance, Operation, Read, ReadError, Stack},
    repair::ReadBack,
    text::clip,
};

use crate::{
    Engine, Error,
    observe::{Context, Listing, ReadSet, TIME_TO_CHECK, assess, fetch, lists_by_account, place_account},
    store::ConflictRetries,
};

const ACCOUNTS_AT_ONCE: usize = 8;

/// What the places of one account showed.
#[derive(Default)]
struct OfAccount {
    facts: Facts,
    assessments: BTreeMap<AccountRegion, Assessment>,
    plain_stacks: Vec<Instance>,
}

pub struct Recheck {
    pub view: SetView,
    pub instances: Vec<Instance>,
    pub accounts: BTreeMap<AccountId, Read<Account>>,
    pub records: BTreeMap<AccountRegion, InstanceRecord>,
    pub facts: Facts,
    found: BTreeMap<Option<AccountRegion>, Vec<Finding>>,
    unchecked: BTreeMap<AccountRegion, Vec<Unchecked>>,
    changed_values: BTreeMap<AccountRegion, Vec<ChangedValue>>,
}

impl OfAccount {
    /// A stack that is gone, or that a set has taken in, is left out. One that cannot be read stays, as unknown.
    async fn read_plain_stack(
        &mut self,
        engine: &Engine,
        planned: &Finding,
        record: &AccountRecord,
    ) -> Result<(), Error> {
        let Some((place, id)) = planned.stack() else { return Ok(()) };
        fetch(engine, Probe::Stack(place.clone(), id.clone()), &mut self.facts).await?;
        self.plain_stacks.retain(|instance| !instance.is_at(place));
        let is_there = |stack: Option<&Stack>| stack.is_some_and(|stack| record.plain_stack(stack).is_some());
        if self.facts.stack(place, id).map_or(true, is_there) {
            self.plain_stacks.push(Instance::of_plain_stack(place, id));
        }
        Ok(())
    }
}

impl Recheck {
    /// `amend` brings an instance's record up to date before the diagnosis.
    pub async fn read(
        engine: &Engine,
        context: &Context,
        set: &ReadSet,
        planned: &[Finding],
        occasion: Occasion,
        amend: impl Fn(&Finding, Option<&Instance>, &mut InstanceRecord) + Sync,
    ) -> Result<Self, Error> {
        let mut by_account: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (finding, place) in
            planned.iter().filter_map(|finding| Some((finding, finding.key.place.as_ref()?)))
        {
            by_account.entry(&place.account).or_default().push((finding, place));
        }
        let whole = by_account.is_empty();
        let is_plain_stack = set.set.set.id.is_plain_stack();
        let narrow =
            !whole && !is_plain_stack && lists_by_account(engine, &set.set.set.id, by_account.len()).await?;
        let mut listing =
            if narrow { Listing::of_accounts(by_account.keys().copied()) } else { Listing::of_set() };
        if !is_plain_stack {
            listing.read(engine, &set.set.set, Timestamp::MAX).await?;
        }
        let mut recheck = Self {
            view: set.view(engine, context).await?,
            instances: listing.instances(|instance| whole || by_account.contains_key(&instance.account))?,
            accounts: BTreeMap::new(),
            records: BTreeMap::new(),
            facts: Facts::default(),
            found: BTreeMap::new(),
            unchecked: BTreeMap::new(),
            changed_values: BTreeMap::new(),
        };
        if whole {
            recheck.examine_set(engine, set, &listing.accounts).await?;
        }

        let deadline = engine.now() + TIME_TO_CHECK;
        let reads = Vec::from_iter(by_account.iter().map(|(id, planned)| {
            Box::pin(recheck.read_account(engine, context, (id, planned), occasion, &amend))
        }));
        let in_time = stream::iter(reads).take_while(|_| ready(engine.now() < deadline));
        let read: Vec<_> = in_time.buffered(ACCOUNTS_AT_ONCE).boxed().try_collect().await?;
        for (id, (account, OfAccount { facts, assessments, plain_stacks })) in
            by_account.into_keys().zip(read)
        {
            recheck.accounts.insert(id.clone(), account);
            recheck.facts.extend(facts);
            recheck.instances.extend(plain_stacks);
            for (place, assessment) in assessments {
                recheck.records.insert(place.clone(), assessment.record);
                recheck.found.insert(Some(place.clone()), assessment.findings);
                recheck.unchecked.insert(place.clone(), assessment.unchecked);
                recheck.changed_values.insert(place, assessment.changed_values);
            }
        }
        Ok(recheck)
    }

    async fn read_account(
        &self,
        engine: &Engine,
        context: &Context,
        (id, planned): (&AccountId, &[(&Finding, &AccountRegion)]),
        occasion: Occasion,
        amend: &impl Fn(&Finding, Option<&Instance>, &mut InstanceRecord),
    ) -> Result<(Read<Account>, OfAccount), Error> {
        let (store, mut tries, mut read) = (&engine.store, ConflictRetries::default(), OfAccount::default());
        let is_plain_stack = self.view.id().is_plain_stack();
        loop {
            let mut file = store.account_file(id).await?;
            let account = place_account(engine, context, id, None, &mut file.account).await;
            for (finding, place) in planned {
                if is_plain_stack {
                    read.read_plain_stack(engine, finding, &file.account).await?;
                }
                let neighbours = if is_plain_stack { &read.plain_stacks } else { &self.instances };
                let instance = neighbours.iter().find(|instance| instance.is_at(place));
                file.account.note_instances(instance.filter(|_| !is_plain_stack).cloned().as_slice());
                let record = file.record(self.view.id(), &place.region);
                let unread = record.as_ref().err().cloned().map(Err);
                let mut record = record.unwrap_or_default();
                amend(finding, instance, &mut record);
                let case = InstanceCase {
                    view: &self.view,
                    place,
                    account: unread.as_ref().unwrap_or(&account),
                    account_record: &file.account,
                    instance,
                    neighbours,
                    record: &record,
                    depth: finding.depth,
                    occasion,
                };
                let assessment = assess(engine, &case, &mut read.facts).await?;
                file.remember(self.view.id(), &place.region, assessment.record.clone());
                read.assessments.insert((*place).clone(), assessment);
            }
            if tries.succeeded(store, store.save_account_file(file).await).await? {
                return Ok((account, read));
            }
        }
    }

    async fn examine_set(
        &mut self,
        engine: &Engine,
        set: &ReadSet,
        with_instances: &BTreeSet<AccountId>,
    ) -> Result<(), Error> {
        let mut account_listing = engine.aws.account_listing().await?;
        for id in with_instances {
            let account = match account_listing.accounts.remove(id) {
                Some(account) => Ok(account),
                None => engine.aws.account(id).await.map_err(ReadError::from),
            };
            self.accounts.insert(id.clone(), account);
        }
        let Self { view, instances, accounts, .. } = &*self;
        let case = SetCase {
            view,
            instances,
            operations: &set.operations,
            accounts,
            tree: &account_listing.tree,
            read_error: None,
            audit_events: &[],
        };
        self.found.insert(None, case.assess().findings);
        Ok(())
    }

    pub fn reached(&self, planned: &Finding) -> bool {
        self.found.contains_key(&planned.key.place)
    }

    /// Everything that was found where `planned` is.
    pub fn found(&self, planned: &Finding) -> &[Finding] {
        self.found.get(&planned.key.place).map_or(&[], Vec::as_slice)
    }

    /// The edits that the action sets back, cut to what an item of the history can hold.
    pub fn overwritten_by(&self, planned: &Finding) -> Vec<ChangedValue> {
        const ROOM_IN_CHARACTERS: usize = 60_000;
        const MOST: usize = 200;
        let reverts = planned.action.as_ref().is_some_and(|action| action.reverts_drift());
        let Some((place, stack)) = planned.stack().filter(|_| reverts) else { return Vec::new() };
        let Ok(drift) = self.facts.drift(place, stack) else { return Vec::new() };
        let is_in_reach =
            |value: &&ChangedValue| drift.modified().any(|(it, _)| it.logical_id == value.logical_id);
        let values = self.changed_values.get(place).into_iter().flatten().filter(is_in_reach);
        let mut values = Vec::from_iter(values.take(MOST).cloned());
        let room = ROOM_IN_CHARACTERS / (2 * values.len()).max(1);
        let texts = values.iter_mut().flat_map(|it| [&mut it.expected, &mut it.actual]).flatten();
        texts.filter(|text| text.len() > room).for_each(|text| *text = clip(text, room));
        values
    }

    pub fn account(&self, id: &AccountId) -> Option<&Account> {
        self.accounts.get(id)?.as_ref().ok()
    }

    pub fn read_back<'a>(&'a self, planned: &'a Finding, operation: Option<&'a Operation>) -> ReadBack<'a> {
        let account = planned.key.account().and_then(|id| self.account(id));
        let unchecked = planned
            .key
            .place
            .as_ref()
            .and_then(|place| self.unchecked.get(place))
            .map_or(&[][..], Vec::as_slice);
        ReadBack {
            planned,
            found: self.found(planned),
            unchecked,
            instances: &self.instances,
            account,
            operation,
        }
    }

    /// Reads the overrides that the reason of a failed instance may quote.
    pub async fn prepare_to_quote(&mut self, engine: &Engine, instance: &Instance) -> Result<(), Error> {
        let place = instance.place();
        if let Err(Stop::Need(probe)) = self.facts.overrides(&self.view.set.set, &place) {
            fetch(engine, probe, &mut self.facts).await?;
        }
        Ok(())
    }

    pub fn redact(&self, planned: &Finding, foreign: &str) -> String {
        if self.facts.overrides.values().any(Result::is_err) {
            return "AWS's reason is withheld, since it may quote an override that could not be read".into();
        }
        let present = self.facts.overrides.values().flatten().flat_map(|overrides| overrides.values());
        let sent = planned.sent_values();
        let stack = planned.stack().and_then(|(place, id)| self.facts.stack(place, id).ok()?);
        let overrides = present.chain(&sent).chain(stack.iter().flat_map(|stack| stack.parameters.values()));
        self.view.quote(foreign, overrides.map(String::as_str))
    }
}
