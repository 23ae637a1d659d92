//! Examines one account across all the sets of a survey.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use futures::{StreamExt, future::join_all, stream};
use jiff::Timestamp;
use stackmend_core::{
    diagnose::{Assessment, ChangedValue, InstanceCase},
    facts::{Facts, Occasion, SetView},
    finding::{AccountRecord, Finding, FindingKey, HoldCode, Pause, Unchecked},
    model::{
        Account, AccountId, AccountRegion, AccountState, Depth, Instance, Kind, Owner, Read, ReadError,
        Region, Scope, Stack, StackId, passes,
    },
};

use super::{Context, Purpose, assess};
use crate::{
    Engine, Error,
    aws::CallError,
    store::{AccountFile, ConflictRetries, OpenFinding, Stored},
};

/// In one account and region. With more, their polls would only queue for the rate budget.
const DETECTIONS_AT_ONCE: usize = 5;

/// Notes where the account stands. `earlier` is a read from before `record` was loaded, which another run
/// may have overtaken: it is believed only if it shows no move.
pub async fn place_account(
    engine: &Engine,
    context: &Context,
    id: &AccountId,
    earlier: Option<&Read<Account>>,
    record: &mut AccountRecord,
) -> Read<Account> {
    let account = match earlier {
        Some(Ok(account)) if record.ancestry.as_ref().is_none_or(|known| *known == account.ancestry) => {
            account.clone()
        }
        Some(Err(read_error)) => return Err(read_error.clone()),
        _ => engine.aws.account(id).await?,
    };
    Ok(context.note(&account, record, engine.now()))
}

impl Context {
    pub(super) fn note(&self, account: &Account, record: &mut AccountRecord, now: Timestamp) -> Account {
        // An id that never belonged to the organization, as in a forged event, leaves no trace.
        if record.ancestry.is_some() || !account.ancestry.is_empty() {
            record.observe(account, self.accounts_are_recorded, now);
            record.listed_stacks =
                self.policy().map(|policy| policy.listed_stacks(account)).unwrap_or_default();
        }
        account.clone()
    }
}

pub struct Visit<'a> {
    pub engine: &'a Engine,
    pub context: &'a Context,
    pub scope: &'a Scope,
    pub purpose: Purpose,
    pub id: &'a AccountId,
    pub earlier: Option<&'a Read<Account>>,
    /// Each set with its instances in this account.
    pub sets: Vec<(&'a SetView, &'a [Instance])>,
    /// No set that the hub can see is missing from those.
    pub has_every_set: bool,
    pub open: &'a [Stored<OpenFinding>],
    pub open_of_sets: &'a [Stored<OpenFinding>],
    /// No drift detection begins later. The stacks that are left count as unread, for the run's next round.
    pub last_detection: Timestamp,
    /// How many more instances may be diagnosed a second time, as `auto` would. The rest wait for a later run.
    pub room_for_auto_mode: &'a AtomicUsize,
}

pub struct Visited {
    pub account: Read<Account>,
    pub findings: Vec<Finding>,
    pub closed: Vec<FindingKey>,
    pub remarks: Vec<Remarks>,
    pub estimated: Vec<FindingKey>,
    pub slow_deletions: Vec<(FindingKey, Timestamp)>,
    pub unsettled_stacks: Vec<StackId>,
    pub settled_stacks: Vec<StackId>,
    pub there_before: Vec<FindingKey>,
    /// The findings in `report` mode that the history lacks, as `auto` would have them.
    pub in_auto_mode: Vec<Finding>,
    /// Those that were examined.
    pub plain_stacks: Vec<(Owner, Instance)>,
}

/// Every stack of the regions that were searched for plain ones.
pub(super) type Listings = BTreeMap<Region, Read<Vec<Stack>>>;

/// What was seen of one instance beside its findings.
#[derive(Clone)]
pub struct Remarks {
    pub set: Owner,
    pub place: AccountRegion,
    pub unchecked: Vec<Unchecked>,
    pub changed_values: Vec<ChangedValue>,
}

impl Visit<'_> {
    pub async fn run(&self) -> Result<Visited, Error> {
        let (store, mut tries, mut facts) =
            (&self.engine.store, ConflictRetries::default(), Facts::default());
        loop {
            let mut file = store.account_file(self.id).await?;
            let account = match self.earlier {
                // Nothing is recorded from it, so it does no harm if another run has overtaken it.
                Some(Ok(account)) if !self.purpose.remembers() => {
                    Ok(self.context.note(account, &mut file.account, self.engine.now()))
                }
                earlier => {
                    place_account(self.engine, self.context, self.id, earlier, &mut file.account).await
                }
            };
            let mut visited = match &self.context.what_if {
                Some(what_if) => {
                    Box::pin(self.examine_what_if(what_if, account, &mut file, &mut facts)).await?
                }
                None => self.examine(account, &mut file, &mut facts).await?,
            };
            let all = visited.findings.iter_mut().chain(&mut visited.in_auto_mode);
            all.for_each(|finding| finding.account_name.clone_from(&file.account.name));
            if !self.purpose.remembers()
                || tries.succeeded(store, store.save_account_file(file).await).await?
            {
                return Ok(visited);
            }
        }
    }

    pub(super) async fn examine(
        &self,
        account: Read<Account>,
        file: &mut AccountFile,
        facts: &mut Facts,
    ) -> Result<Visited, Error> {
        let ancestry = account
            .as_ref()
            .map(|account| account.ancestry.clone())
            .ok()
            .or(file.account.ancestry.clone())
            .unwrap_or_default();
        let mut visited = Visited {
            account,
            findings: Vec::new(),
            closed: Vec::new(),
            remarks: Vec::new(),
            slow_deletions: Vec::new(),
            unsettled_stacks: Vec::new(),
            settled_stacks: Vec::new(),
            estimated: Vec::new(),
            there_before: Vec::new(),
            in_auto_mode: Vec::new(),
            plain_stacks: Vec::new(),
        };
        if !self.scope.reaches(&ancestry) {
            return Ok(visited);
        }
        self.sets.iter().for_each(|(_, instances)| file.account.note_instances(instances));
        let mut listings = Listings::new();
        for region in self.regions_to_search(&visited.account, &file.account) {
            listings.insert(region.clone(), self.list_stacks(&region).await);
        }
        self.read_stacks_in_bulk(file, &listings, facts).await;
        if let Ok(account) = &visited.account {
            Box::pin(self.detect_drift_in_bulk(account, file, facts)).await;
        }
        for (view, instances) in &self.sets {
            let mut regions = view.wanted_regions(self.id, &ancestry).unwrap_or_default();
            regions.extend(instances.iter().map(|instance| instance.region.clone()));
            regions.extend(
                file.records(view.id())
                    .into_iter()
                    .flatten()
                    .flat_map(|records| records.regions.keys().cloned()),
            );
            let open = self.open.iter().map(|open| &open.finding.key).filter(|key| key.owner == *view.id());
            regions.extend(open.filter_map(|key| Some(key.place.as_ref()?.region.clone())));

            for region in regions.into_iter().filter(|region| passes(&self.scope.regions, region)) {
                let instance = instances.iter().find(|instance| instance.region == region);
                let place = self.place(&region);
                let in_scope =
                    instance.map_or(self.scope.depth_at(&place, None), |it| self.depth_of(view, it, file));
                let depth = in_scope.max(self.depth_due(view.id(), &place));
                self.examine_place(view, instances, (&place, depth), file, facts, &mut visited).await?;
            }
            // No other set needs them, and all of an account's may not fit in memory.
            facts.templates.clear();
        }
        Box::pin(self.examine_plain_stacks(listings, file, facts, &mut visited)).await?;
        Ok(visited)
    }

    /// `instances` are the set's in this account.
    pub(super) async fn examine_place(
        &self,
        view: &SetView,
        instances: &[Instance],
        (place, depth): (&AccountRegion, Depth),
        file: &mut AccountFile,
        facts: &mut Facts,
        visited: &mut Visited,
    ) -> Result<(), Error> {
        // Without its record, an instance is as unknown as one whose account cannot be read.
        let record = file.record(view.id(), &place.region);
        let unread = record.as_ref().err().cloned().map(Err);
        let mut record = record.unwrap_or_default();
        for told in self.open_at(view.id(), place).filter(|open| open.notified.is_some()) {
            record.forget_stack_once_told(&told.finding);
        }
        let case = InstanceCase {
            view,
            place,
            account: unread.as_ref().unwrap_or(&visited.account),
            account_record: &file.account,
            instance: instances.iter().find(|instance| instance.is_at(place)),
            neighbours: instances,
            record: &record,
            depth,
            occasion: self.purpose.occasion(),
        };
        let mut assessment = assess(self.engine, &case, facts).await?;
        if self.purpose == Purpose::Preview {
            visited
                .estimated
                .extend(Box::pin(self.estimate_unread(&case, &mut assessment.findings, facts)).await?);
        }
        visited.in_auto_mode.extend(Box::pin(self.in_auto_mode(&case, &assessment.findings, facts)).await?);

        for mut removal in std::mem::take(&mut assessment.by_auto_deployment) {
            removal.account_name.clone_from(&file.account.name);
            Box::pin(self.engine.store.note_auto_deployment(removal, view.policy_version)).await?;
        }
        let open = self.open_at(view.id(), place).map(|open| &open.finding);
        visited
            .closed
            .extend(open.filter(|known| assessment.shows_gone(known)).map(|known| known.key.clone()));
        let deleted = || FindingKey {
            owner: view.id().clone(),
            place: Some(place.clone()),
            kind: Kind::ResourceDeleted,
            target: None,
            cause: None,
        };
        visited.slow_deletions.extend(assessment.deletion_under_way.map(|at| (deleted(), at)));
        let stack = case.instance.and_then(|it| it.stack.as_ref());
        visited.unsettled_stacks.extend(stack.filter(|_| assessment.deletion_under_way.is_some()).cloned());
        let suspect = stack.filter(|it| self.scope.suspect_stacks.contains(it));
        visited.settled_stacks.extend(suspect.filter(|_| assessment.settles_deletions()).cloned());
        let Assessment { findings, record, unchecked, changed_values, .. } = assessment;
        visited.findings.extend(findings);
        if !(self.purpose.remembers() || unchecked.is_empty() && changed_values.is_empty()) {
            let (set, place) = (view.id().clone(), place.clone());
            visited.remarks.push(Remarks { set, place, unchecked, changed_values });
        }
        file.remember(view.id(), &place.region, record);
        Ok(())
    }

    /// The hub may read a stack that this caller cannot, or that an operation is changing now. So the repair is
    /// shown as it would run, going by the set's template. Returns the findings that are such estimates.
    async fn estimate_unread(
        &self,
        case: &InstanceCase<'_>,
        found: &mut [Finding],
        facts: &mut Facts,
    ) -> Result<Vec<FindingKey>, Error> {
        let of_the_set = self.open_of_sets.iter().filter(|open| open.finding.key.owner == *case.view.id());
        let hub_lacks_role = self
            .open_at(case.view.id(), case.place)
            .chain(of_the_set)
            .any(|open| open.finding.lacks_the_member_role());
        let is_out_of_sight = |it: &&mut Finding| {
            it.is_held_by(HoldCode::Unread) && (case.view.busy || it.lacks_the_member_role())
        };
        let mut estimated = Vec::new();
        for finding in found.iter_mut().filter(is_out_of_sight) {
            let estimates =
                assess(self.engine, &InstanceCase { occasion: Occasion::Estimate, ..*case }, facts).await?;
            if let Some(estimate) = estimates.findings.into_iter().find(|it| it.key == finding.key) {
                estimated.push(estimate.key.clone());
                match hub_lacks_role {
                    true => finding.impact = estimate.impact,
                    false => *finding = estimate,
                }
            }
        }
        Ok(estimated)
    }

    /// `report` mode spares the member account its reads. They are made here, once for each finding.
    async fn in_auto_mode(
        &self,
        case: &InstanceCase<'_>,
        found: &[Finding],
        facts: &mut Facts,
    ) -> Result<Vec<Finding>, Error> {
        let is_due = |finding: &&Finding| {
            let mut open = self.open_at(&finding.key.owner, case.place);
            finding.waits_for_auto_mode() && !open.any(|it| it.finding.key == finding.key && it.is_in_history)
        };
        let due: Vec<_> = found.iter().filter(is_due).map(|finding| &finding.key).collect();
        if due.is_empty()
            || self.room_for_auto_mode.fetch_update(Relaxed, Relaxed, |it| it.checked_sub(1)).is_err()
        {
            return Ok(Vec::new());
        }
        let mut supposed =
            assess(self.engine, &InstanceCase { view: &case.view.in_auto_mode(), ..*case }, facts)
                .await?
                .findings;
        supposed.retain(|it| due.contains(&&it.key) && !it.unread().is_some_and(ReadError::is_transient));
        Ok(supposed)
    }

    pub(super) fn place(&self, region: &Region) -> AccountRegion {
        AccountRegion { account: self.id.clone(), region: region.clone() }
    }

    fn open_at(&self, set: &Owner, place: &AccountRegion) -> impl Iterator<Item = &Stored<OpenFinding>> {
        let is_here = move |key: &FindingKey| key.owner == *set && key.place.as_ref() == Some(place);
        self.open.iter().filter(move |open| is_here(&open.finding.key))
    }

    /// How deep to look for the open findings that are due for another try.
    pub(super) fn depth_due(&self, set: &Owner, place: &AccountRegion) -> Depth {
        let due = self.open_at(set, place).filter(|open| self.is_due(open));
        due.map(|open| open.finding.depth).fold(Depth::Instances, Depth::max)
    }

    async fn list_stacks(&self, region: &Region) -> Read<Vec<Stack>> {
        Ok(self.engine.aws.stacks(&self.place(region)).await?)
    }

    /// The drift sweep does not wait for the day of an instance that StackSets lists as DRIFTED.
    fn depth_of(&self, view: &SetView, instance: &Instance, file: &AccountFile) -> Depth {
        let is_listed = self.scope.drift_day.is_some()
            && instance.drifted.is_some()
            && file.record(view.id(), &instance.region).is_ok_and(|it| it.has_drift_to_follow_up(instance));
        if is_listed { Depth::Drift } else { self.scope.depth_at(&instance.place(), instance.stack.as_ref()) }
    }

    pub(super) fn is_due(&self, open: &OpenFinding) -> bool {
        let now = self.engine.now();
        let is_worth_it = match self.purpose {
            Purpose::Run | Purpose::DryRun => open.finding.is_worth_another_look(&self.context.pause, now),
            // A pause only delays the repair.
            Purpose::Preview => open.finding.is_worth_another_look(&Pause::default(), now),
            Purpose::Push | Purpose::Inventory => return false,
        };
        is_worth_it || open.policy_version != self.context.policy_version()
    }

    /// One listing shows the parameters of all stacks in a region. A stack that it lacks is read directly.
    async fn read_stacks_in_bulk(&self, file: &AccountFile, listings: &Listings, facts: &mut Facts) {
        let mut wanted: BTreeMap<&Region, BTreeSet<_>> = BTreeMap::new();
        let all = self.sets.iter().flat_map(|(view, instances)| instances.iter().map(move |it| (view, it)));
        for (view, instance) in all.filter(|(view, instance)| !view.is_in_flux(Some(instance))) {
            let deep = passes(&self.scope.regions, &instance.region)
                && self.depth_of(view, instance, file) >= Depth::Stacks;
            if let Some(stack) =
                instance.stack.as_ref().filter(|stack| deep && !facts.stacks.contains_key(stack))
            {
                wanted.entry(&instance.region).or_default().insert(stack);
            }
        }
        for (region, ids) in wanted {
            let listing = match listings.get(region) {
                Some(listing) => listing.clone(),
                None if ids.len() > 1 => self.list_stacks(region).await,
                None => continue,
            };
            match listing {
                Ok(stacks) => facts.stacks.extend(
                    stacks.into_iter().filter(|s| ids.contains(&s.id)).map(|s| (s.id.clone(), Ok(Some(s)))),
                ),
                Err(error) => facts.stacks.extend(ids.into_iter().map(|id| (id.clone(), Err(error.clone())))),
            }
        }
    }

    /// A detection takes many seconds, so one at a time an account's stacks would outlast the invocation.
    /// Diagnosis still asks for any that this leaves out.
    async fn detect_drift_in_bulk(&self, account: &Account, file: &AccountFile, facts: &mut Facts) {
        let mut wanted: BTreeMap<AccountRegion, Vec<StackId>> = BTreeMap::new();
        for (view, instances) in self.sets.iter().filter(|_| account.state == AccountState::Active) {
            for instance in *instances {
                let place = AccountRegion { account: self.id.clone(), region: instance.region.clone() };
                let Some(Ok(Some(stack))) = instance.stack.as_ref().and_then(|id| facts.stacks.get(id))
                else {
                    continue;
                };
                if self.depth_of(view, instance, file) == Depth::Drift
                    && stack.can_drift()
                    && !view.is_in_flux(Some(instance))
                    && !facts.drift.contains_key(&stack.id)
                    && view
                        .wanted_regions(self.id, &account.ancestry)
                        .is_none_or(|r| r.contains(&place.region))
                {
                    wanted.entry(place).or_default().push(stack.id.clone());
                }
            }
        }
        self.detect_drift(wanted, facts).await;
    }

    pub(super) async fn detect_drift(
        &self,
        wanted: BTreeMap<AccountRegion, Vec<StackId>>,
        facts: &mut Facts,
    ) {
        let regions = wanted.into_iter().map(|(place, ids)| {
            let detect = move |id: StackId| {
                let place = place.clone();
                async move {
                    let drift = match self.engine.now() < self.last_detection {
                        true => self.engine.aws.drift(&place, &id).await,
                        false => Err(CallError::transient(
                            "cloudformation:DetectStackDrift",
                            "time ran out before this stack's turn".into(),
                        )),
                    };
                    (id, drift.map_err(ReadError::from))
                }
            };
            stream::iter(ids).map(detect).buffer_unordered(DETECTIONS_AT_ONCE).collect::<Vec<_>>()
        });
        facts.drift.extend(join_all(regions).await.into_iter().flatten());
    }
}
