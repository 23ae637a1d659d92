//! Finds an account's plain stacks, and examines them as a set's instances are.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use stackmend_core::{
    facts::Facts,
    finding::{AccountRecord, Finding, FindingKey},
    guards::apply_selectors,
    model::{
        Account, AccountId, AccountRegion, AccountState, Depth, Instance, NamePattern, Owner, Read,
        ReadError, Region, SetRef, StackId, StackSet, passes,
    },
    policy::Policy,
};

use super::{
    Context,
    accounts::{Listings, Visit, Visited},
};
use crate::{
    Engine, Error,
    store::{AccountFile, OpenFinding},
};

const PLACES_AT_ONCE: usize = 16;

impl Context {
    /// Where stacks that are asked for by name are looked for, unless regions are given too.
    pub fn usual_regions(&self, engine: &Engine) -> BTreeSet<Region> {
        let listed =
            self.policy().into_iter().flat_map(|policy| &policy.stacks).flat_map(|rule| &rule.regions);
        listed.cloned().chain(engine.settings.region.parse()).collect()
    }
}

impl Visit<'_> {
    fn open_of_plain_stacks(&self) -> impl Iterator<Item = (&OpenFinding, &AccountRegion)> {
        let open = self.open.iter().filter(|open| self.scope.has_plain_stack(&open.finding.key.owner));
        let placed = open.filter_map(|open| Some((&open.value, open.finding.key.place.as_ref()?)));
        placed.filter(|(_, place)| passes(&self.scope.regions, &place.region))
    }

    fn is_wanted(&self, stack: &Owner, region: &Region, record: &AccountRecord) -> bool {
        let is_listed = match *stack == Owner::AnyPlainStack {
            true => record.listed_stacks.contains_key(region),
            false => record.lists_stack(region, stack.name()),
        };
        self.scope.has_plain_stack(stack) && (is_listed || self.scope.stacks.is_some())
    }

    /// Empty for a look that reads no stack, such as the hourly sweep, unless an open finding is due.
    pub(super) fn regions_to_search(
        &self,
        account: &Read<Account>,
        record: &AccountRecord,
    ) -> BTreeSet<Region> {
        let is_left_alone = account.as_ref().is_ok_and(|account| account.state != AccountState::Active);
        if !self.scope.has_plain_stacks() || is_left_alone {
            return BTreeSet::new();
        }
        let lacks_the_role = *self.id == self.context.management_account && self.scope.accounts.is_none();
        if self.scope.stacks.is_some() && !lacks_the_role {
            return self.scope.regions.clone().unwrap_or_else(|| self.context.usual_regions(self.engine));
        }
        let is_of_interest = |region: &&Region| {
            let is_there = |stack: &StackId| {
                stack.account().as_ref() == Some(self.id)
                    && stack.region().as_ref() == Some(*region)
                    && record.lists_stack(region, stack.stack_name())
            };
            let is_due =
                |(open, place): (&OpenFinding, &AccountRegion)| place.region == **region && self.is_due(open);
            self.scope.depth_at(&self.place(region), None) >= Depth::Stacks
                || self.scope.suspect_stacks.iter().any(is_there)
                || self.open_of_plain_stacks().any(is_due)
        };
        let regions = record.listed_stacks.keys().filter(|region| passes(&self.scope.regions, region));
        regions.filter(is_of_interest).cloned().collect()
    }

    pub(super) async fn examine_plain_stacks(
        &self,
        listings: Listings,
        file: &mut AccountFile,
        facts: &mut Facts,
        visited: &mut Visited,
    ) -> Result<(), Error> {
        let (mut found, mut listed, mut to_detect) =
            (Vec::new(), BTreeSet::new(), BTreeMap::<_, Vec<_>>::new());
        for (region, listing) in listings {
            let place = self.place(&region);
            let stacks = match visited.account.clone().and(listing) {
                Ok(stacks) => stacks,
                Err(error) => {
                    visited.findings.push(self.unlistable(place, error, &file.account));
                    continue;
                }
            };
            for stack in stacks {
                let id = file.account.plain_stack(&stack);
                let Some(id) = id.filter(|id| self.is_wanted(id, &region, &file.account)) else { continue };
                let due = self.depth_due(&id, &place).max(self.depth_due(&Owner::AnyPlainStack, &place));
                let depth = self.scope.depth_at(&place, Some(&stack.id)).max(due);
                if depth == Depth::Drift && stack.can_drift() && !facts.drift.contains_key(&stack.id) {
                    to_detect.entry(place.clone()).or_default().push(stack.id.clone());
                }
                found.push((id, Instance::of_plain_stack(&place, &stack.id), depth.max(Depth::Stacks)));
                facts.stacks.insert(stack.id.clone(), Ok(Some(stack)));
            }
            listed.insert(region);
        }
        self.detect_drift(to_detect, facts).await;

        let is_gone = |(key, place): &(&FindingKey, &AccountRegion)| match listed.contains(&place.region) {
            true => !found.iter().any(|(id, stack, _)| *id == key.owner && stack.is_at(place)),
            false => visited.account.is_ok() && !self.is_wanted(&key.owner, &place.region, &file.account),
        };
        let open = self.open_of_plain_stacks().map(|(open, place)| (&open.finding.key, place));
        let gone: Vec<_> = open.filter(is_gone).map(|(key, _)| key.clone()).collect();
        visited.closed.extend(gone);

        if self.has_every_set && !found.is_empty() {
            let instances = self.sets.iter().flat_map(|(_, instances)| *instances).cloned().collect();
            facts.instances_in.insert(self.id.clone(), Ok(instances));
        }
        for (id, stack, depth) in found {
            let set = StackSet::of_plain_stacks(SetRef { id: id.clone(), delegated: false });
            let (view, place) = (self.context.view_of(set, self.engine.now()), stack.place());
            self.examine_place(&view, std::slice::from_ref(&stack), (&place, depth), file, facts, visited)
                .await?;
            facts.templates.clear();
            visited.plain_stacks.push((id, stack));
        }
        if let Ok(instances) = facts.instances_in(self.id) {
            file.account.note_instances(instances);
            visited.plain_stacks.retain(|(_, plain)| instances.iter().all(|it| it.stack != plain.stack));
        }
        Ok(())
    }

    fn unlistable(&self, place: AccountRegion, error: ReadError, record: &AccountRecord) -> Finding {
        let (any, ancestry) = (Owner::AnyPlainStack, record.ancestry.as_deref().unwrap_or_default());
        // Another try must look as deep as this one would have.
        let is_suspect =
            self.scope.suspect_stacks.iter().any(|stack| stack.account().as_ref() == Some(self.id));
        let depth =
            if is_suspect { Depth::Drift } else { self.scope.depth_at(&place, None).max(Depth::Stacks) };
        let mut finding = Finding::unknown(any.clone(), Some(place), depth, error);
        apply_selectors(&mut finding, self.context.policy(), (ancestry, ancestry), self.engine.now());
        finding
    }
}

/// The names of each entry under `stacks` that match no stack, with a read that failed on the way. It stops
/// reading once all of an entry's have matched.
pub(crate) async fn unmatched_names<'p>(
    engine: &Engine,
    policy: &'p Policy,
    accounts: &BTreeMap<AccountId, Account>,
) -> Vec<(usize, &'p NamePattern, Option<ReadError>)> {
    let mut all = Vec::new();
    for (entry, rule) in policy.stacks.iter().enumerate() {
        let (mut unmatched, mut unread) = (Vec::from_iter(&rule.names), None);
        let mut places = Vec::new();
        for account in accounts.values().filter(|account| policy.lists_stacks_in(rule, account)) {
            let place =
                |region: &Region| AccountRegion { account: account.id.clone(), region: region.clone() };
            places.extend(rule.regions.iter().map(place));
        }
        let list = |place: AccountRegion| async move { engine.aws.stacks(&place).await };
        let mut listings = stream::iter(places).map(list).buffered(PLACES_AT_ONCE);
        while !unmatched.is_empty()
            && let Some(listing) = listings.next().await
        {
            let stacks = listing.map_err(|error| unread = Some(error.read_error())).unwrap_or_default();
            for id in stacks.iter().filter_map(|stack| AccountRecord::default().plain_stack(stack)) {
                unmatched.retain(|pattern| !pattern.matches(id.name()));
            }
        }
        all.extend(unmatched.into_iter().map(|pattern| (entry, pattern, unread.clone())));
    }
    all
}
