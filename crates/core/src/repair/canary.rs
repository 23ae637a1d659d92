//! What one request's outcomes mean for the same repair in further accounts.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::Verdict;
use crate::{
    finding::{DAY, FailedCreations, Finding, HoldCode, Outcome, SetRecord, Settled, Standing},
    model::{AccountId, Digest, Owner, Region, Repair},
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
    /// `verdicts` are those of one request, and `failed_creations` has them noted already.
    pub fn of(verdicts: &[Verdict], failed_creations: Option<&FailedCreations>) -> Self {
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
            Some(_) if is_first_failed_creation(verdicts, failed_creations) => Self::Undecided,
            Some(account) => Self::Failed { repair: action.repair(), account: account.clone() },
            None if verdicts
                .iter()
                .any(|(_, outcome, _)| outcome.succeeded() || *outcome == Outcome::Prepared) =>
            {
                Self::Passed(action.proves())
            }
            None => Self::Undecided,
        }
    }

    /// Whether it also stops an open finding that is in no job yet, and would otherwise go in a later round.
    pub fn stops_later(&self, open: &Finding) -> bool {
        matches!(self.stops(open), Some(Outcome::Stopped(_)))
            && open.holds.iter().all(|hold| {
                hold.standing() < Standing::WaitingForApproval
                    || hold.waits_for_a_repair()
                    || hold.code() == HoldCode::Cap
            })
    }

    /// The outcome of a pending action that is not to be tried now.
    pub fn stops(&self, pending: &Finding) -> Option<Outcome> {
        match self {
            Self::Failed { repair, account } => ([pending.repair(), pending.final_repair()]
                .contains(&Some(*repair))
                && pending.key.account() != Some(account))
            .then(|| Outcome::Stopped(account.clone())),
            Self::Denied { repair, regions, outcome } => (pending.repair() == Some(*repair)
                && pending.key.place.as_ref().is_some_and(|place| regions.contains(&place.region)))
            .then(|| outcome.clone()),
            Self::Passed(_) | Self::Undecided => None,
        }
    }
}

fn creations(verdicts: &[Verdict], with: impl Fn(&Outcome) -> bool) -> BTreeSet<&AccountId> {
    let chosen =
        verdicts.iter().filter(|(finding, outcome, _)| finding.creation().is_some() && with(outcome));
    chosen.filter_map(|(finding, ..)| finding.key.account()).collect()
}

fn is_first_failed_creation(verdicts: &[Verdict], failed_creations: Option<&FailedCreations>) -> bool {
    creations(verdicts, Outcome::stops_the_rest).len() == 1
        && failed_creations.and_then(FailedCreations::stopped_at).is_none()
}

impl SetRecord {
    /// Doing so twice changes nothing.
    pub fn note_creations(&mut self, verdicts: &[Verdict], now: Timestamp) {
        let failed = creations(verdicts, Outcome::stops_the_rest);
        if !creations(verdicts, Outcome::succeeded).is_subset(&failed) {
            self.failed_creations = None;
        } else if !failed.is_empty() {
            let definition = verdicts[0].0.definition.clone();
            let still_counts = |earlier: &FailedCreations| {
                earlier.definition == definition
                    && (earlier.stopped_at().is_some() || now.duration_since(earlier.last) < DAY)
            };
            let earlier = self.failed_creations.take().filter(still_counts);
            let mut accounts = earlier.map(|earlier| earlier.accounts).unwrap_or_default();
            accounts.retain(|account| !failed.contains(account));
            accounts.extend(failed.into_iter().cloned());
            accounts.drain(..accounts.len().saturating_sub(2));
            self.failed_creations = Some(FailedCreations { definition, accounts, last: now });
        }
    }
}

/// The account in which a run's deletion of this set's stack has failed. Its later rounds delete in no
/// other, even where the orphan could not be read until then.
pub fn account_of_failed_deletion(settled: &[Settled], set: &Owner) -> Option<AccountId> {
    let is_deletion = |it: &&Settled| {
        it.finding.key.owner == *set
            && matches!(it.finding.repair(), Some(Repair::DeleteInstance | Repair::DeleteStack))
    };
    settled.iter().filter(is_deletion).find(|it| it.outcome.stops_the_rest())?.finding.key.account().cloned()
}
