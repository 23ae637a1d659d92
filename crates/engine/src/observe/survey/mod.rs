//! One pass over a scope: the organization, then each set, then each account. It can stop at a deadline,
//! be stored, and go on in another invocation.

mod judge_sets;
mod read_sets;
mod set_by_set;
mod shards;
mod visit_accounts;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stackmend_core::{
    diagnose::{notices, placement_matters},
    events::input::BadInput,
    facts::Occasion,
    finding::{Finding, FindingKey, SideEffect, UnreadTally},
    model::{Account, AccountId, Depth, Instance, Owner, Read, ReadError, Scope, SetRef, StackId, Tree},
    text::list,
};

use super::{Context, Listing, ReadSet, Remarks, place_account, unchanged::Unchanged};
use crate::{
    Engine, Error,
    aws::AccountListing,
    store::{OpenFinding, Stored},
};

/// Up to this many accounts are read one by one, and more through the organization's listing.
const MOST_DIRECT_READS: usize = 250;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Purpose {
    Run,
    /// The hub reads what a run would, and writes nothing.
    #[default]
    DryRun,
    /// The same from the command line, whose caller may lack the hub's access to member accounts.
    Preview,
    /// Records what a policy covers.
    Push,
    /// Only lists what there is.
    Inventory,
}

impl Purpose {
    /// Whether it writes coverage, placements and caches.
    pub(super) fn remembers(self) -> bool {
        matches!(self, Self::Run | Self::Push)
    }

    /// A function has less memory than a workstation.
    fn is_in_the_hub(self) -> bool {
        matches!(self, Self::Run | Self::DryRun)
    }

    pub(super) fn occasion(self) -> Occasion {
        match self {
            Self::Run => Occasion::Plan,
            Self::DryRun | Self::Preview => Occasion::Preview,
            Self::Push | Self::Inventory => Occasion::Estimate,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Observed {
    pub read: ReadSet,
    pub listing: Listing,
}

#[derive(Serialize, Deserialize)]
pub struct Survey {
    pub scope: Scope,
    #[serde(skip)]
    pub purpose: Purpose,
    /// Every set that was to be looked at.
    pub sets: Vec<SetRef>,
    pub observed: Vec<Observed>,
    /// Those that were examined.
    #[serde(default)]
    pub plain_stacks: Vec<(Owner, Instance)>,
    /// None where the scope was too narrow to need it, or it could not be read.
    pub tree: Option<Tree>,
    #[serde(default)]
    tree_is_stored: bool,
    pub accounts: BTreeMap<AccountId, Read<Account>>,
    pub findings: Vec<Finding>,
    #[serde(default)]
    unread: UnreadTally,
    /// The findings in `report` mode that the history lacks, as `auto` would have them.
    #[serde(default)]
    pub in_auto_mode: Vec<Finding>,
    /// Open findings that are shown to be gone.
    pub closed: BTreeSet<FindingKey>,
    /// The findings that there may soon be, each with when the deletion was reported.
    #[serde(default)]
    pub slow_deletions: Vec<(FindingKey, Timestamp)>,
    /// The stacks that those are in.
    #[serde(default)]
    pub unsettled_stacks: BTreeSet<StackId>,
    /// Those of the scope's suspect stacks that need no further look.
    #[serde(default)]
    pub settled_stacks: BTreeSet<StackId>,
    /// As the table had them when this invocation first needed them, in the order of their accounts.
    #[serde(skip)]
    open: Option<Vec<Stored<OpenFinding>>>,
    /// Gathered only for a look that remembers nothing, and never stored.
    #[serde(skip)]
    pub remarks: Vec<Remarks>,
    /// In a preview, the findings whose impact is not from the stack itself, since that could not be read.
    #[serde(skip)]
    pub estimated: BTreeSet<FindingKey>,
    /// In a preview, the repairs that the last look before their request would hold, and why.
    #[serde(skip)]
    pub declined: Vec<(Finding, Vec<SideEffect>)>,
    /// In a what-if, the findings that are there without it, and that it brings no nearer to a repair.
    #[serde(skip)]
    pub there_before: BTreeSet<FindingKey>,
    /// The sets whose instances come from the command line's cache.
    #[serde(skip)]
    pub listed_from_disk: BTreeSet<Owner>,
    /// Sets that were changing, and so could not be judged.
    pub busy: Vec<SetRef>,
    pub notices: Option<Vec<String>>,
    #[serde(rename = "roll_gap")]
    account_listing_error: Option<ReadError>,
    sets_read: usize,
    /// None until the sets are read. Last first.
    unvisited: Option<Vec<AccountId>>,
    /// In a shard, how many there are.
    #[serde(default)]
    shards: Option<usize>,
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
        survey.advance(engine, context, Timestamp::MAX, Timestamp::MAX).await?;
        Ok(survey)
    }

    fn new(scope: Scope, purpose: Purpose) -> Self {
        Self {
            scope,
            purpose,
            sets: Vec::new(),
            observed: Vec::new(),
            plain_stacks: Vec::new(),
            tree: None,
            tree_is_stored: false,
            accounts: BTreeMap::new(),
            findings: Vec::new(),
            in_auto_mode: Vec::new(),
            closed: BTreeSet::new(),
            slow_deletions: Vec::new(),
            unsettled_stacks: BTreeSet::new(),
            settled_stacks: BTreeSet::new(),
            open: None,
            remarks: Vec::new(),
            estimated: BTreeSet::new(),
            declined: Vec::new(),
            there_before: BTreeSet::new(),
            listed_from_disk: BTreeSet::new(),
            busy: Vec::new(),
            notices: None,
            account_listing_error: None,
            sets_read: 0,
            unvisited: None,
            shards: None,
            unread: UnreadTally::default(),
        }
    }

    pub async fn begin(
        engine: &Engine,
        context: &Context,
        scope: Scope,
        purpose: Purpose,
    ) -> Result<Self, Error> {
        let mut survey = Self::new(scope, purpose);
        survey.read_organization(engine, context).await?;
        survey.sets = match (&survey.scope.sets, context.policy()) {
            (Some(sets), _) => sets.iter().filter(|set| !set.id.is_plain_stack()).cloned().collect(),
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

    async fn read_organization(&mut self, engine: &Engine, context: &Context) -> Result<(), Error> {
        if self.scope.accounts.as_ref().is_some_and(|accounts| accounts.len() <= MOST_DIRECT_READS) {
            return Ok(());
        }
        let stored = match self.scope.reuse_definitions {
            true => Unchanged::tree(context).recall(engine).await?,
            false => None,
        };
        match engine.aws.account_listing_with(stored).await {
            Ok((AccountListing { tree, accounts }, is_stored)) => {
                self.accounts = accounts.into_iter().map(|(id, account)| (id, Ok(account))).collect();
                match is_stored {
                    true => (self.tree, self.tree_is_stored) = (Some(tree), true),
                    false => self.take_fresh_tree(engine, context, tree).await?,
                }
            }
            Err(error) => self.account_listing_error = Some(error.read_error()),
        }
        Ok(())
    }

    async fn take_fresh_tree(&mut self, engine: &Engine, context: &Context, tree: Tree) -> Result<(), Error> {
        if self.purpose.remembers() {
            Unchanged::tree(context).keep(engine, &tree).await?;
        }
        (self.tree, self.tree_is_stored) = (Some(tree), false);
        Ok(())
    }

    /// The policy's sets whose answer changes for some account of the scope, judged from the records.
    async fn moved_sets(&mut self, engine: &Engine, context: &Context) -> Result<Vec<SetRef>, Error> {
        let Some(policy) = context.policy() else { return Ok(Vec::new()) };
        let mut undecided = Vec::from_iter(policy.stack_sets.values());
        let mut moved = Vec::new();
        let open = self.read_open(engine).await?;
        let open = self.open.insert(open);
        for id in self.scope.accounts.iter().flatten() {
            let file = engine.store.account_file(id).await?;
            if self.account_listing_error.is_none() && self.tree.is_none() {
                let mut placed = file.clone();
                self.accounts
                    .insert(id.clone(), place_account(engine, context, id, None, &mut placed.account).await);
                // Once the move is on record, the visit believes this read. After a conflict it reads again.
                match engine.store.save_account_file(placed).await {
                    Err(error) if error.is_conflict() => {}
                    saved => saved?,
                }
            }
            let open: BTreeSet<_> = open
                .iter()
                .map(|open| &open.finding.key)
                .filter(|key| key.account() == Some(id))
                .map(|key| &key.owner)
                .collect();
            let account = self.accounts.get(id).and_then(|read| read.as_ref().ok());
            moved.extend(undecided.extract_if(.., |rules| {
                let Ok(records) = file.records(&rules.set.id) else { return true };
                let records = records.cloned().unwrap_or_default();
                open.contains(&rules.set.id)
                    || account
                        .is_none_or(|account| placement_matters(rules, &policy.protected, account, &records))
            }));
        }
        Ok(moved.into_iter().map(|rules| rules.set.clone()).collect())
    }

    /// Returns whether the survey is complete. The accounts under way at the deadline are finished, but
    /// begin no drift detection after `last_detection`.
    pub async fn advance(
        &mut self,
        engine: &Engine,
        context: &Context,
        deadline: Timestamp,
        last_detection: Timestamp,
    ) -> Result<bool, Error> {
        if !self.read_sets(engine, context, deadline).await? {
            return Ok(false);
        }
        // With no listing of accounts, nothing else would show that plain stacks were passed over.
        if let Some(error) = self.account_listing_error.clone().filter(|_| self.unvisited.is_none())
            && self.scope.has_plain_stacks()
            && (self.scope.stacks.is_some() || context.lists_stacks())
        {
            self.findings.push(Finding::unknown(Owner::AnyPlainStack, None, Depth::Instances, error));
        }
        let views = self.views(engine, context).await?;
        let all = self.read_open(engine).await?;
        let open = by_account(&all);
        if !Box::pin(self.visit_accounts(engine, context, &views, &open, deadline, last_detection)).await? {
            return Ok(false);
        }
        Box::pin(self.judge_sets(engine, context, &views, open.get(&None).copied().unwrap_or_default()))
            .await?;
        self.judge_unread_instances(context, &all, engine.now());
        self.close_findings_of_gone_sets(&all);
        self.open = Some(all);
        self.discount_changing_sets(engine, &views).await;
        Ok(true)
    }

    /// A name that matches no stack would look like a healthy one.
    pub fn require_named_stacks(&self, engine: &Engine, context: &Context) -> Result<(), BadInput> {
        let was_searched = self.findings.iter().all(|finding| finding.key.owner != Owner::AnyPlainStack);
        let patterns = self.scope.stacks.iter().flatten();
        let unmatched: Vec<_> =
            patterns.filter(|it| !self.plain_stacks.iter().any(|(id, _)| it.matches(id.name()))).collect();
        if unmatched.is_empty() || !was_searched {
            return Ok(());
        }
        let problem = format!(
            "no plain stack in {} matches {}. Check the letter case, the regions and the accounts. A stack that is \
             nested, or that a StackSet or Control Tower owns, never matches",
            list(self.scope.regions.clone().unwrap_or_else(|| context.usual_regions(engine))),
            list(unmatched)
        );
        Err(BadInput::new("stacks", problem))
    }

    async fn read_open(&mut self, engine: &Engine) -> Result<Vec<Stored<OpenFinding>>, Error> {
        if let Some(open) = self.open.take() {
            return Ok(open);
        }
        let mut open = engine.store.open_findings().await?;
        open.sort_unstable_by(|a, b| {
            (a.finding.key.account(), &a.key).cmp(&(b.finding.key.account(), &b.key))
        });
        Ok(open)
    }

    /// The findings that were open when a complete survey read them.
    pub fn open(&self) -> &[Stored<OpenFinding>] {
        self.open.as_deref().unwrap_or_default()
    }

    pub fn take_open(&mut self) -> Vec<Stored<OpenFinding>> {
        self.open.take().unwrap_or_default()
    }

    /// Takes out of `open` what this survey neither found nor closed.
    pub fn take_elsewhere(&self, open: &mut Vec<Stored<OpenFinding>>) -> Vec<OpenFinding> {
        let found: BTreeSet<_> = self.findings.iter().map(|finding| &finding.key).collect();
        let is_elsewhere = |key: &FindingKey| !found.contains(key) && !self.closed.contains(key);
        let elsewhere = open.extract_if(.., |open| is_elsewhere(&open.finding.key));
        let elsewhere = elsewhere.map(|open| open.value).collect();
        open.shrink_to_fit();
        elsewhere
    }

    /// The open findings that this survey neither found nor closed.
    pub fn elsewhere(&self) -> Vec<Finding> {
        self.take_elsewhere(&mut self.open().to_vec()).into_iter().map(|open| open.finding).collect()
    }
}

type ByAccount<'a> = BTreeMap<Option<AccountId>, &'a [Stored<OpenFinding>]>;

/// `open` is in the order of its accounts.
fn by_account(open: &[Stored<OpenFinding>]) -> ByAccount<'_> {
    let of_one_account = open.chunk_by(|a, b| a.finding.key.account() == b.finding.key.account());
    of_one_account.map(|open| (open[0].finding.key.account().cloned(), open)).collect()
}
