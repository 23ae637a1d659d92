//! Many instances that cannot be read for one cause make one finding for each set, with a count.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Finding;
use crate::{
    model::{Depth, Digest, Owner, ReadError, Scope},
    text::count,
};

/// Up to this many instances with one cause each keep a finding, and so their team.
pub const MOST_UNREAD_FINDINGS: usize = 5_000;
const MOST_NAMED: usize = 5;
/// By then every account has had its turn in the weekly drift sweep, which starts at the same time each day.
const EVERY_TURN: SignedDuration = SignedDuration::from_hours(7 * 24 - 12);

/// On a set's own `unknown` finding, which then stands for those of its instances.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UnreadInstances {
    pub count: usize,
    pub accounts: usize,
    /// The first of those accounts.
    named: Vec<String>,
    seen: Timestamp,
}

impl UnreadInstances {
    /// `labels` are those of different accounts.
    pub fn new(count: usize, labels: &[String], seen: Timestamp) -> Self {
        Self { count, accounts: labels.len(), named: labels.iter().take(MOST_NAMED).cloned().collect(), seen }
    }

    /// `other` is about other accounts.
    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.accounts += other.accounts;
        self.named.extend(other.named);
        self.named.truncate(MOST_NAMED);
    }

    /// `700 accounts (1, 2, 3, 4, 5 and 695 more)`.
    pub fn describe_accounts(&self) -> String {
        let rest = self.accounts.saturating_sub(self.named.len());
        let rest = if rest > 0 { format!(" and {rest} more") } else { String::new() };
        format!("{} ({}{rest})", count(self.accounts, "account"), self.named.join(", "))
    }
}

/// Any read of a stack shows whether the role is there.
fn depth_to_see(error: &ReadError, depth: Depth) -> Depth {
    if error.lacks_the_member_role() { depth.min(Depth::Stacks) } else { depth }
}

/// Leaves out AWS's text, which names the account or the stack.
fn cause(error: &ReadError, depth: Depth) -> Digest {
    Digest::of(&(&error.call, error.kind, depth_to_see(error, depth)))
}

impl Finding {
    /// None unless it says that one instance could not be read.
    fn cause_of_unread_instance(&self) -> Option<Digest> {
        let error = self.read_error.as_ref().filter(|_| self.key.place.is_some() && self.action.is_none())?;
        Some(cause(error, self.depth))
    }

    /// Whether `other` is the finding of one of the instances that this one counts.
    pub fn counts(&self, other: &Self) -> bool {
        self.key.owner == other.key.owner
            && self.key.cause.is_some()
            && self.key.cause == other.cause_of_unread_instance()
    }

    /// Whether a look at `scope` has tried all the instances that this finding counts. False if it counts none.
    pub fn is_read_again_by(&self, scope: &Scope, now: Timestamp) -> bool {
        let all_have_had_a_turn = |unread: &UnreadInstances| {
            scope.drift_day.is_some() && now.duration_since(unread.seen) > EVERY_TURN
        };
        self.key.cause.is_some()
            && scope.spans_sets()
            && scope.ous.is_none()
            && (scope.depth >= self.depth
                || self.unread_instances.as_deref().is_some_and(all_have_had_a_turn))
    }
}

/// Counts the instances that could not be read, so that their findings need not all be kept.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct UnreadTally(BTreeMap<Digest, OfOneCause>);

#[derive(Debug, Serialize, Deserialize)]
struct OfOneCause {
    /// That of the first instance.
    error: ReadError,
    depth: Depth,
    /// Ignored ones included.
    findings: usize,
    /// Its instances have no findings of their own, however few they are.
    is_only_counted: bool,
    sets: BTreeMap<Owner, UnreadInstances>,
}

impl OfOneCause {
    fn is_only_counted(&self) -> bool {
        self.is_only_counted || self.findings > MOST_UNREAD_FINDINGS
    }

    fn add(&mut self, set: Owner, unread: UnreadInstances) {
        match self.sets.get_mut(&set) {
            Some(known) => known.add(unread),
            None => _ = self.sets.insert(set, unread),
        }
    }
}

impl UnreadTally {
    fn of(&mut self, error: &ReadError, depth: Depth) -> &mut OfOneCause {
        self.0.entry(cause(error, depth)).or_insert_with(|| OfOneCause {
            error: error.clone(),
            depth: depth_to_see(error, depth),
            findings: 0,
            is_only_counted: false,
            sets: BTreeMap::new(),
        })
    }

    /// Takes out of one account's findings those that are too many by now.
    pub fn count_account(&mut self, findings: &mut Vec<Finding>, now: Timestamp) {
        let mut seen = BTreeSet::new();
        for finding in findings.iter() {
            let Some((cause, error)) = finding.cause_of_unread_instance().zip(finding.read_error.as_ref())
            else {
                continue;
            };
            let tally = self.of(error, finding.depth);
            tally.findings += 1;
            if !finding.is_ignored() {
                let account = finding.account_label().filter(|_| seen.insert((cause, &finding.key.owner)));
                tally.add(finding.key.owner.clone(), UnreadInstances::new(1, account.as_slice(), now));
            }
        }
        self.drop_counted(findings);
        findings.shrink_to_fit();
    }

    /// For instances that have no findings, since nothing looked at them.
    pub fn count_unvisited(
        &mut self,
        (error, depth): (&ReadError, Depth),
        set: Owner,
        unread: UnreadInstances,
    ) {
        let tally = self.of(error, depth);
        tally.is_only_counted = true;
        tally.add(set, unread);
    }

    /// `other` has counted other accounts, and `findings` are those that it has left.
    pub fn merge(&mut self, other: Self, findings: &mut Vec<Finding>) {
        for theirs in other.0.into_values() {
            let tally = self.of(&theirs.error, theirs.depth);
            tally.findings += theirs.findings;
            theirs.sets.into_iter().for_each(|(set, unread)| tally.add(set, unread));
        }
        self.drop_counted(findings);
    }

    fn drop_counted(&self, findings: &mut Vec<Finding>) {
        let is_counted = |cause| self.0.get(&cause).is_some_and(OfOneCause::is_only_counted);
        findings.retain(|finding| !finding.cause_of_unread_instance().is_some_and(is_counted));
    }

    /// Takes the counted findings out of `found`, and gives those that stand for them.
    pub fn into_findings(
        mut self,
        found: &mut Vec<Finding>,
        scope: &Scope,
        open: &[&Finding],
    ) -> Vec<Finding> {
        // One day's share of the accounts would bring back what the sweep of stacks counts, and a message with it.
        let earlier = open.iter().filter(|it| scope.drift_day.is_some() && it.depth == Depth::Stacks);
        for cause in earlier.filter_map(|it| it.key.cause.clone()) {
            self.0.entry(cause).and_modify(|tally| tally.is_only_counted = true);
        }
        self.drop_counted(found);
        let mut findings = Vec::new();
        for (cause, OfOneCause { error, depth, sets, .. }) in
            self.0.into_iter().filter(|(_, it)| it.is_only_counted())
        {
            for (set, unread) in sets {
                let mut finding = Finding::unknown(set, None, depth, error.clone());
                let (instances, accounts) = (count(unread.count, "instance"), unread.describe_accounts());
                finding.summary = format!("{instances} in {accounts} could not be read. One cause: {error}.");
                (finding.key.cause, finding.unread_instances) = (Some(cause.clone()), Some(Box::new(unread)));
                findings.push(finding);
            }
        }
        findings
    }
}
