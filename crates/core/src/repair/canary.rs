//! What one request's outcomes mean for the same repair in further accounts.

use std::collections::BTreeSet;

use super::Verdict;
use crate::{
    finding::{Finding, Lift, Outcome, Settled},
    model::{AccountId, Digest, Region, Repair, SetId},
};

#[derive(Debug, PartialEq)]
pub enum Canary {
    /// It may now go to many accounts at once.
    Passed(Digest),
    Failed {
        repair: Repair,
        account: AccountId,
    },
    /// IAM denies the hub this request, whichever account it names. A policy can depend on the region.
    Denied {
        repair: Repair,
        regions: BTreeSet<Region>,
        outcome: Outcome,
    },
    /// The next request goes to one account again.
    Undecided,
}

impl Canary {
    /// `verdicts` are those of one request, and `earlier` what the same job has done before.
    pub fn of(verdicts: &[Verdict], earlier: &[Settled]) -> Self {
        let Some(action) = verdicts.first().and_then(|(finding, ..)| finding.action.as_ref()) else {
            return Self::Undecided;
        };
        let denial = verdicts.iter().find(|(_, outcome, _)| outcome.denied_permission().is_some());
        if let Some((_, outcome, _)) = denial.filter(|_| !action.repair().acts_on_stack()) {
            let places = verdicts.iter().filter_map(|(finding, ..)| finding.key.place.as_ref());
            let regions = places.map(|place| place.region.clone()).collect();
            return Self::Denied { repair: action.repair(), regions, outcome: outcome.clone() };
        }
        let failed = verdicts.iter().find(|(_, outcome, _)| outcome.stops_the_rest());
        match failed.and_then(|(finding, ..)| finding.key.account()) {
            Some(_) if is_first_failed_creation(verdicts, earlier) => Self::Undecided,
            Some(account) => Self::Failed { repair: action.repair(), account: account.clone() },
            None if verdicts.iter().any(|(_, outcome, _)| outcome.succeeded()) => {
                Self::Passed(action.proves())
            }
            None => Self::Undecided,
        }
    }

    /// Whether it also stops an open finding that is in no job yet, and would otherwise go in a later round.
    pub fn stops_later(&self, open: &Finding) -> bool {
        matches!(self.stops(open), Some(Outcome::Stopped(_)))
            && open.holds.iter().all(|hold| [Lift::Time, Lift::OtherWork].contains(&hold.lift()))
    }

    /// The outcome of a pending action that is not to be tried now.
    pub fn stops(&self, pending: &Finding) -> Option<Outcome> {
        match self {
            Self::Failed { repair, account } => (pending.repair() == Some(*repair)
                && pending.key.account() != Some(account))
            .then(|| Outcome::Stopped(account.clone())),
            Self::Denied { repair, regions, outcome } => (pending.repair() == Some(*repair)
                && pending.key.place.as_ref().is_some_and(|place| regions.contains(&place.region)))
            .then(|| outcome.clone()),
            Self::Passed(_) | Self::Undecided => None,
        }
    }
}

/// A failed creation loses nothing, and often has a cause in that account alone, so it takes a second one.
fn is_first_failed_creation(verdicts: &[Verdict], earlier: &[Settled]) -> bool {
    let is_new = |finding: &Finding| finding.creation().is_some_and(|creation| !creation.completes_rebuild);
    let before =
        earlier.iter().rev().filter(|it| is_new(&it.finding)).take_while(|it| !it.outcome.succeeded());
    let all = before
        .map(|it| (&it.finding, &it.outcome))
        .chain(verdicts.iter().map(|(finding, outcome, _)| (finding, outcome)));
    let failed: BTreeSet<_> = all
        .filter(|(_, outcome)| outcome.stops_the_rest())
        .map(|(finding, _)| finding.key.account())
        .collect();
    verdicts.iter().all(|(finding, ..)| is_new(finding)) && failed.len() == 1
}

/// The account in which a run's deletion of this set's stack has failed. Its later rounds delete in no
/// other, even where the orphan could not be read until then.
pub fn account_of_failed_deletion(settled: &[Settled], set: &SetId) -> Option<AccountId> {
    let is_deletion =
        |it: &&Settled| it.finding.key.set == *set && it.finding.repair() == Some(Repair::DeleteInstance);
    settled.iter().filter(is_deletion).find(|it| it.outcome.stops_the_rest())?.finding.key.account().cloned()
}
