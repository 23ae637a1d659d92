//! One pass over a scope: the organization, then each set, then each account. It can stop at a deadline,
//! be stored, and go on in another invocation.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream::FuturesOrdered};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stackmend_core::{
    clue::Subject,
    diagnose::{SetCase, SetView},
    facts::{Gap, Read},
    finding::{Finding, FindingKey},
    hold::Hold,
    ids::AccountId,
    org::{Account, Tree},
    scope::{Scope, passes, placement_matters},
    stack_set::{Instance, SetRef},
    vocabulary::Depth,
};

use super::{
    Context, Listing, ReadSet, accounts::Visit, lists_by_account, notices::notices, sets::quiet_since,
};
use crate::{Engine, Error, aws::CallError, store::OpenFinding};

/// Up to this many accounts are read one by one, and more through the organization's listing.
const MOST_DIRECT_READS: usize = 250;
/// How many accounts' instances are unpacked at a time.
const SLICE: usize = 500;
const ACCOUNTS_AT_ONCE: usize = 16;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Purpose {
    /// Write coverage, placements and caches.
    pub remembers: bool,
    /// Read member accounts for pre-flights, even at depth `instances`.
    pub preflight: bool,
    /// Look deeper than the scope where an open finding is due for another try.
    pub revisits: bool,
}

impl Purpose {
    pub const RUN: Self = Self { remembers: true, preflight: true, revisits: true };
    pub const DRY_RUN: Self = Self { remembers: false, ..Self::RUN };
    pub const SEED: Self = Self { remembers: true, ..Self::LOOK };
    pub const LOOK: Self = Self { remembers: false, preflight: false, revisits: false };
}

#[derive(Serialize, Deserialize)]
pub struct Observed {
    pub read: ReadSet,
    pub listing: Listing,
}

#[derive(Serialize, Deserialize)]
pub struct Survey {
    pub scope: Scope,
    purpose: Purpose,
    /// Every set that was to be looked at.
    pub sets: Vec<SetRef>,
    pub observed: Vec<Observed>,
    /// None where the scope was too narrow to need it, or it could not be read.
    pub tree: Option<Tree>,
    pub accounts: BTreeMap<AccountId, Read<Account>>,
    pub findings: Vec<Finding>,
    /// Open findings that are shown to be gone.
    pub closed: BTreeSet<FindingKey>,
    /// Sets that were changing, and so could not be judged.
    pub busy: Vec<SetRef>,
    pub notices: Option<Vec<String>>,
    roll_gap: Option<Gap>,
    sets_read: usize,
    /// None until the sets are read. Last first.
    unvisited: Option<Vec<AccountId>>,
}

impl Survey {
    /// For callers with no deadline.
    pub async fn complete(
        engine: &Engine,
        context: &Context,
        scope: Scope,
        purpose: Purpose,
    ) -> Result<Self, Error> {
        let mut survey = Self::begin(engine, context, scope, purpose).await?;
        survey.advance(engine, context, Timestamp::MAX).await?;
        Ok(survey)
    }

    pub async fn begin(
        engine: &Engine,
        context: &Context,
        scope: Scope,
        purpose: Purpose,
    ) -> Result<Self, Error> {
        let mut survey = Self {
            scope,
            purpose,
            sets: Vec::new(),
            observed: Vec::new(),
            tree: None,
            accounts: BTreeMap::new(),
            findings: Vec::new(),
            closed: BTreeSet::new(),
            busy: Vec::new(),
            notices: None,
            roll_gap: None,
            sets_read: 0,
            unvisited: None,
        };
        survey.read_organization(engine).await;
        survey.sets = match (&survey.scope.sets, context.policy()) {
            (Some(sets), _) => sets.iter().cloned().collect(),
            (None, Some(_)) if survey.scope.moved_sets_only => survey.moved_sets(engine, context).await?,
            (None, policy) => {
                let sets = context.sets(engine).await?;
                survey.notices =
                    policy.zip(survey.tree.as_ref()).map(|(policy, tree)| notices(policy, tree, &sets));
                sets
            }
        };
        Ok(survey)
    }

    async fn read_organization(&mut self, engine: &Engine) {
        if let Some(accounts) =
            self.scope.accounts.as_ref().filter(|accounts| accounts.len() <= MOST_DIRECT_READS)
        {
            for id in accounts.iter().filter(|_| self.scope.moved_sets_only) {
                self.accounts.insert(id.clone(), engine.aws.account(id).await.map_err(Gap::from));
            }
            return;
        }
        match engine.aws.roll().await {
            Ok(roll) => {
                self.tree = Some(roll.tree);
                self.accounts = roll.accounts.into_iter().map(|(id, account)| (id, Ok(account))).collect();
            }
            Err(error) => self.roll_gap = Some(error.gap()),
        }
    }

    /// The policy's sets whose answer changes for some account of the scope, judged from the records.
    async fn moved_sets(&self, engine: &Engine, context: &Context) -> Result<Vec<SetRef>, Error> {
        let mut undecided: Vec<_> =
            context.policy().into_iter().flat_map(|policy| policy.stack_sets.values()).collect();
        let mut moved = Vec::new();
        let open = engine.store.open_findings().await?;
        for id in self.scope.accounts.iter().flatten() {
            let file = engine.store.account_file(id).await?;
            let open: BTreeSet<_> = open
                .iter()
                .map(|open| &open.finding.key)
                .filter(|key| key.account() == Some(id))
                .map(|key| &key.set)
                .collect();
            let account = self.accounts.get(id).and_then(|read| read.as_ref().ok());
            moved.extend(undecided.extract_if(.., |rules| {
                let records = file.records(&rules.set.id).cloned().unwrap_or_default();
                open.contains(&rules.set.id)
                    || account.is_none_or(|account| placement_matters(rules, account, &records))
            }));
        }
        Ok(moved.into_iter().map(|rules| rules.set.clone()).collect())
    }

    /// Returns whether the survey is complete.
    pub async fn advance(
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
                Err(Error::Aws(error)) => self.set_unknown(context, engine.now(), &set, &error),
                Err(error) => return Err(error),
            }
            self.sets_read += 1;
        }

        let mut views = Vec::new();
        for observed in &self.observed {
            views.push(self.view(engine, context, observed).await?);
        }
        let mut open: BTreeMap<Option<AccountId>, Vec<OpenFinding>> = BTreeMap::new();
        for stored in engine.store.open_findings().await? {
            open.entry(stored.finding.key.account().cloned()).or_default().push(stored.value);
        }
        if !Box::pin(self.visit_accounts(engine, context, &views, &open, deadline)).await? {
            return Ok(false);
        }
        Box::pin(self.judge_sets(engine, context, &views, open.get(&None).map_or(&[], Vec::as_slice)))
            .await?;
        self.close_findings_of_gone_sets(open.values().flatten());
        self.discount_changing_sets(engine).await;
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
        if self.observed.last().is_none_or(|last| last.read.set.set != *set) {
            let Some(read) = ReadSet::read(engine, context, set).await? else { return Ok(true) };
            let mut observed = Observed { read, listing: Listing::of_set() };
            let own_faults = self.scope.from_event
                && self.view(engine, context, &observed).await?.is_suspect(&observed.read.operations);
            if let Some(accounts) = self.scope.accounts.as_ref().filter(|_| !own_faults)
                && lists_by_account(engine, &set.id, accounts.len()).await?
            {
                observed.listing = Listing::of_accounts(accounts.iter());
            } else if let Some(quiet) =
                quiet_since(&observed.read.operations).filter(|_| self.scope.reuse_listings)
                && let Some(listing) = Listing::recall(engine, &set.id, &quiet).await?
            {
                self.observed.push(Observed { listing, ..observed });
                return Ok(true);
            }
            self.observed.push(observed);
        }
        let Some(Observed { read, listing }) = self.observed.last_mut() else { return Ok(true) };
        listing.read(engine, set, deadline).await?;
        if let Some(quiet) = quiet_since(&read.operations)
            .filter(|_| self.purpose.remembers && listing.whole && listing.is_complete())
        {
            listing.keep(engine, &set.id, quiet).await?;
        }
        Ok(listing.is_complete())
    }

    /// Half a listing is worth nothing: it cannot show what is absent.
    fn set_unknown(&mut self, context: &Context, now: Timestamp, set: &SetRef, error: &CallError) {
        self.observed.pop_if(|last| last.read.set.set == *set);
        let mut finding = Finding::unknown(set.id.clone(), None, Depth::Instances, error.gap());
        if let Some(entry) =
            context.policy().and_then(|policy| policy.ignoring(&set.id, None, finding.key.kind, now))
        {
            finding.hold(Hold::Ignored(entry.reason.clone()));
        }
        self.findings.push(finding);
    }

    async fn view(&self, engine: &Engine, context: &Context, observed: &Observed) -> Result<SetView, Error> {
        let mut view = observed.read.view(engine, context).await?;
        let tree = self.tree.as_ref().unwrap_or(context.pinned_tree());
        let remembered = view.remembered(tree, self.scope.saw_no_op);
        if self.purpose.remembers && remembered != view.record {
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

    async fn visit_accounts(
        &mut self,
        engine: &Engine,
        context: &Context,
        views: &[SetView],
        open: &BTreeMap<Option<AccountId>, Vec<OpenFinding>>,
        deadline: Timestamp,
    ) -> Result<bool, Error> {
        let mut unvisited = self.unvisited.take().unwrap_or_else(|| {
            let listed = self.observed.iter().flat_map(|observed| &observed.listing.accounts);
            let all: BTreeSet<_> = self
                .accounts
                .keys()
                .chain(listed)
                .chain(open.keys().flatten())
                .chain(self.scope.accounts.iter().flatten())
                .collect();
            all.into_iter().rev().filter(|id| passes(&self.scope.accounts, id)).cloned().collect()
        });
        // Without the listing, a lasting failure would only repeat itself for every account.
        let hopeless = self.roll_gap.clone().filter(|gap| !gap.may_pass()).map(Err);
        while !unvisited.is_empty() && engine.now() < deadline {
            let slice: BTreeSet<_> = unvisited.iter().rev().take(SLICE).cloned().collect();
            let mut instances = Vec::new();
            for observed in &self.observed {
                let mut by_account: BTreeMap<_, Vec<Instance>> = BTreeMap::new();
                for instance in observed.listing.instances(|instance| slice.contains(&instance.account))? {
                    by_account.entry(instance.account.clone()).or_default().push(instance);
                }
                instances.push(by_account);
            }
            let visit = |id| Visit {
                engine,
                context,
                scope: &self.scope,
                purpose: self.purpose,
                id,
                earlier: self.accounts.get(id).or(hopeless.as_ref()),
                sets: views
                    .iter()
                    .zip(&instances)
                    .map(|(view, all)| (view, all.get(id).map_or(&[][..], Vec::as_slice)))
                    .collect(),
                open: open.get(&Some(id.clone())).map_or(&[], Vec::as_slice),
            };
            let (mut waiting, mut running, mut visited) = (slice.iter(), FuturesOrdered::new(), Vec::new());
            loop {
                while running.len() < ACCOUNTS_AT_ONCE
                    && engine.now() < deadline
                    && let Some(id) = waiting.next()
                {
                    let visit = visit(id);
                    running.push_back(Box::pin(async move { visit.run().await }));
                }
                let Some(done) = running.next().await else { break };
                visited.push(done?);
            }
            drop(running);
            for (id, visited) in slice.iter().zip(visited) {
                unvisited.pop();
                self.accounts.insert(id.clone(), visited.account);
                self.findings.extend(visited.findings);
                self.closed.extend(visited.closed);
            }
        }
        Ok(self.unvisited.insert(unvisited).is_empty())
    }

    async fn judge_sets(
        &mut self,
        engine: &Engine,
        context: &Context,
        views: &[SetView],
        open: &[OpenFinding],
    ) -> Result<(), Error> {
        let tree = self.tree.as_ref().unwrap_or(context.pinned_tree());
        for (view, Observed { read, listing }) in views.iter().zip(&self.observed) {
            let spanned = self.scope.spans_sets();
            let own_faults = self.scope.from_event && listing.whole && view.is_suspect(&read.operations);
            let ours = |key: &FindingKey| match &key.target {
                Some(ou) => spanned && self.scope.reaches(&tree.ancestry(ou)),
                None => spanned && self.scope.ous.is_none() || own_faults,
            };
            let mut found = Vec::new();
            if spanned || own_faults {
                let needs_instances = view.is_suspect(&read.operations)
                    || view.set.targets.keys().any(|ou| view.is_stale_target(ou, tree));
                let instances = if needs_instances { listing.instances(|_| true)? } else { Vec::new() };
                let clues = if needs_instances {
                    engine.store.clues(&Subject::Set(view.id().name().into())).await?
                } else {
                    Vec::new()
                };
                let (operations, accounts, gap) = (&read.operations, &self.accounts, self.roll_gap.as_ref());
                let assessment =
                    SetCase { view, instances: &instances, operations, accounts, tree, gap, clues: &clues }
                        .assess();
                if self.purpose.remembers && !view.busy && assessment.record.trails != view.record.trails {
                    let update = |record: &mut stackmend_core::memory::SetRecord| {
                        if record.trails == view.record.trails {
                            record.trails.clone_from(&assessment.record.trails);
                        }
                    };
                    engine.store.update_set_record(view.id(), update).await?;
                }
                found = assessment.findings;
                found.retain(|finding| ours(&finding.key));
            }
            // The set could be read, whatever else is wrong with it.
            let examined = |known: &&Finding| {
                ours(&known.key)
                    || known.gap.as_ref().is_some_and(|gap| gap.call.starts_with("cloudformation:"))
            };
            let known = open
                .iter()
                .map(|open| &open.finding)
                .filter(|known| known.key.set == *view.id() && !view.busy)
                .filter(examined);
            self.closed.extend(
                known
                    .filter(|known| found.iter().all(|finding| finding.key != known.key))
                    .map(|known| known.key.clone()),
            );
            self.findings.extend(found);
        }
        Ok(())
    }

    fn close_findings_of_gone_sets<'a>(&mut self, open: impl Iterator<Item = &'a OpenFinding>) {
        let listed_all = self.scope.sets.is_none() && !self.scope.moved_sets_only;
        let present: BTreeSet<_> = self
            .observed
            .iter()
            .map(|observed| &observed.read.set.set.id)
            .chain(self.findings.iter().map(|f| &f.key.set))
            .collect();
        let gone = |key: &&FindingKey| {
            !present.contains(&key.set) && (listed_all || self.sets.iter().any(|set| set.id == key.set))
        };
        self.closed.extend(open.map(|open| &open.finding.key).filter(gone).cloned());
    }

    /// An operation that began during the survey leaves traces that look like faults. What would be
    /// repaired is checked again anyway; this spares people a false alarm about the rest.
    async fn discount_changing_sets(&mut self, engine: &Engine) {
        for Observed { read, .. } in &self.observed {
            let set = &read.set.set;
            let alarms =
                self.findings.iter().any(|finding| finding.key.set == set.id && finding.news().is_some());
            let changed = alarms
                && engine
                    .aws
                    .operations(set)
                    .await
                    .is_ok_and(|now| quiet_since(&now) != quiet_since(&read.operations));
            if read.is_busy() || changed {
                self.findings
                    .iter_mut()
                    .filter(|finding| finding.key.set == set.id)
                    .for_each(|finding| finding.hold(Hold::Busy));
                self.closed.retain(|key| key.set != set.id);
                self.busy.push(set.clone());
            }
        }
    }

    /// The open findings that this survey neither found nor closed.
    pub async fn elsewhere(&self, engine: &Engine) -> Result<Vec<Finding>, Error> {
        let found: BTreeSet<_> = self.findings.iter().map(|finding| &finding.key).collect();
        let open = engine.store.open_findings().await?.into_iter().map(|open| open.value.finding);
        Ok(open
            .filter(|finding| !found.contains(&finding.key) && !self.closed.contains(&finding.key))
            .collect())
    }
}
