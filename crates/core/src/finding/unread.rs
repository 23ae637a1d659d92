//! Many instances that cannot be read for one cause make one finding for each set, with a count.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Finding, FindingKey};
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
    pub causes: Vec<UnreadCause>,
    pub seen: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UnreadCause {
    /// That of the first instance.
    pub error: ReadError,
    pub depth: Depth,
    pub instances: usize,
    pub accounts: usize,
    /// The first of those accounts.
    pub named: Vec<String>,
}

impl UnreadCause {
    /// `labels` are those of different accounts.
    pub fn new(error: ReadError, depth: Depth, instances: usize, mut labels: Vec<String>) -> Self {
        let accounts = labels.len();
        labels.truncate(MOST_NAMED);
        Self { depth: depth_to_see(&error, depth), error, instances, accounts, named: labels }
    }

    /// `other` is about other accounts.
    fn add(&mut self, other: Self) {
        self.depth = self.depth.max(other.depth);
        self.instances += other.instances;
        self.accounts += other.accounts;
        self.named.extend(other.named);
        self.named.truncate(MOST_NAMED);
    }

    /// `700 accounts (1, 2, 3, 4, 5 and 695 more)`.
    pub fn describe_accounts(&self) -> String {
        let rest = self.accounts - self.named.len();
        let rest = if rest > 0 { format!(" and {rest} more") } else { String::new() };
        format!("{} ({}{rest})", count(self.accounts, "account"), self.named.join(", "))
    }
}

impl UnreadInstances {
    pub fn count(&self) -> usize {
        self.causes.iter().map(|cause| cause.instances).sum()
    }
}

/// Any read of a stack shows whether the role is there.
fn depth_to_see(error: &ReadError, depth: Depth) -> Depth {
    if error.lacks_the_member_role() { depth.min(Depth::Stacks) } else { depth }
}

impl ReadError {
    /// Leaves out AWS's text, which names the account or the stack.
    pub fn cause(&self) -> String {
        format!("{} {:?}", self.call, self.kind)
    }
}

impl Finding {
    fn error_of_unread_instance(&self) -> Option<&ReadError> {
        self.read_error.as_ref().filter(|_| self.key.place.is_some() && self.action.is_none())
    }

    /// Whether `other` is the finding of one of the instances that this one counts.
    pub fn counts(&self, other: &Self) -> bool {
        let Some((unread, error)) = self.unread_instances.as_ref().zip(other.error_of_unread_instance())
        else {
            return false;
        };
        self.key.owner == other.key.owner
            && depth_to_see(error, other.depth) <= self.depth
            && unread.causes.iter().any(|cause| cause.error.cause() == error.cause())
    }

    /// Whether a look at `scope` has tried all the instances that this finding counts. False if it counts none.
    pub fn is_read_again_by(&self, scope: &Scope, now: Timestamp) -> bool {
        self.unread_instances.as_ref().is_some_and(|unread| {
            let all_have_had_a_turn =
                scope.drift_day.is_some() && now.duration_since(unread.seen) > EVERY_TURN;
            scope.spans_sets() && scope.ous.is_none() && (scope.depth >= self.depth || all_have_had_a_turn)
        })
    }
}

/// Counts the instances that could not be read, so that their findings need not all be kept.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct UnreadTally(BTreeMap<String, OfOneCause>);

#[derive(Debug, Default, Serialize, Deserialize)]
struct OfOneCause {
    /// Ignored ones included.
    findings: usize,
    /// Its instances have no findings of their own, however few they are.
    is_only_counted: bool,
    sets: BTreeMap<Owner, UnreadCause>,
}

impl OfOneCause {
    fn is_only_counted(&self) -> bool {
        self.is_only_counted || self.findings > MOST_UNREAD_FINDINGS
    }

    fn add(&mut self, set: Owner, cause: UnreadCause) {
        match self.sets.get_mut(&set) {
            Some(known) => known.add(cause),
            None => _ = self.sets.insert(set, cause),
        }
    }
}

impl UnreadTally {
    /// Takes out of one account's findings those that are too many by now.
    pub fn count_account(&mut self, findings: &mut Vec<Finding>) {
        let mut seen = BTreeSet::new();
        for finding in findings.iter() {
            let Some(error) = finding.error_of_unread_instance() else { continue };
            let tally = self.0.entry(error.cause()).or_default();
            tally.findings += 1;
            if !finding.is_ignored() {
                let account =
                    finding.account_label().filter(|_| seen.insert((error.cause(), &finding.key.owner)));
                let cause = UnreadCause::new(error.clone(), finding.depth, 1, Vec::from_iter(account));
                tally.add(finding.key.owner.clone(), cause);
            }
        }
        self.drop_counted(findings);
        findings.shrink_to_fit();
    }

    /// For instances that have no findings, since nothing looked at them.
    pub fn count_unvisited(&mut self, set: Owner, cause: UnreadCause) {
        let tally = self.0.entry(cause.error.cause()).or_default();
        tally.is_only_counted = true;
        tally.add(set, cause);
    }

    /// `other` has counted other accounts, and `findings` are those that it has left.
    pub fn merge(&mut self, other: Self, findings: &mut Vec<Finding>) {
        for (cause, theirs) in other.0 {
            let tally = self.0.entry(cause).or_default();
            tally.findings += theirs.findings;
            tally.is_only_counted |= theirs.is_only_counted;
            theirs.sets.into_iter().for_each(|(set, cause)| tally.add(set, cause));
        }
        self.drop_counted(findings);
    }

    fn drop_counted(&self, findings: &mut Vec<Finding>) {
        let is_counted =
            |error: &ReadError| self.0.get(&error.cause()).is_some_and(OfOneCause::is_only_counted);
        findings.retain(|finding| !finding.error_of_unread_instance().is_some_and(is_counted));
    }

    /// Takes the counted findings out of `found`, and gives those that stand for them.
    pub fn into_findings(
        mut self,
        found: &mut Vec<Finding>,
        (scope, open): (&Scope, &[&Finding]),
        now: Timestamp,
    ) -> Vec<Finding> {
        // One day's share of the accounts would otherwise bring single findings back, and a message with them.
        let earlier = open.iter().filter_map(|it| it.unread_instances.as_ref()).flat_map(|it| &it.causes);
        for cause in earlier.filter(|_| scope.drift_day.is_some()) {
            self.0.entry(cause.error.cause()).and_modify(|tally| tally.is_only_counted = true);
        }
        self.drop_counted(found);
        let mut sets = BTreeMap::<_, Vec<_>>::new();
        for (set, cause) in self.0.into_values().filter(OfOneCause::is_only_counted).flat_map(|it| it.sets) {
            sets.entry(set).or_default().push(cause);
        }
        let findings = sets.into_iter().map(|(set, causes)| for_all(set, causes, now));
        // The set may be unknown as a whole.
        let taken: BTreeSet<&FindingKey> =
            found.iter().map(|it| &it.key).filter(|it| it.place.is_none()).collect();
        findings.filter(|finding| !taken.contains(&finding.key)).collect()
    }
}

fn for_all(set: Owner, mut causes: Vec<UnreadCause>, seen: Timestamp) -> Finding {
    let evidence = Digest::of(&Vec::from_iter(causes.iter().map(|cause| cause.error.cause())));
    let depth = causes.iter().map(|cause| cause.depth).fold(Depth::Instances, Depth::max);
    // The run's next round tries again only if this one is transient.
    causes.sort_by_key(|cause| !cause.error.is_transient());
    let sentence = |cause: &UnreadCause| {
        let (instances, accounts) = (count(cause.instances, "instance"), cause.describe_accounts());
        format!("{instances} in {accounts} could not be read: {}.", cause.error)
    };
    Finding {
        summary: Vec::from_iter(causes.iter().map(sentence)).join(" "),
        evidence,
        unread_instances: Some(Box::new(UnreadInstances { causes: causes.clone(), seen })),
        ..Finding::unknown(set, None, depth, causes[0].error.clone())
    }
}
