//! A change that has failed in its first account goes no further until that account is in order.

use super::by_account;
use crate::{
    finding::{Finding, Hold, HoldCode, Outcome, Settled},
    model::Kind,
};

/// A change that stopped at its first account goes on once that account is in order. A deletion does
/// not: the account also looks in order when its half-deleted stack has been detached.
pub(crate) fn release_canaries(findings: &mut [Finding], elsewhere: &[&Finding], settled: &[Settled]) {
    let by_account = by_account(findings, elsewhere);
    // The first account may be among those that are only counted.
    let counted = findings.iter().chain(elsewhere.iter().copied()).filter(|it| it.key.cause.is_some());
    let partly_unread = Vec::from_iter(counted.map(|it| &it.key.owner));
    let recovered = |finding: &Finding| {
        let unwell = |other: &&Finding| {
            other.key.owner == finding.key.owner
                && (other.repair() == finding.repair()
                    || [finding.key.kind, Kind::Missing, Kind::Failed, Kind::Inoperable, Kind::Unknown]
                        .contains(&other.key.kind))
        };
        // A rebuild puts the account in order too, and does not show the run that the change works.
        let failed_in_this_run = |account| {
            let is_the_change = |it: &&Settled| {
                (&it.finding.key.owner, it.finding.key.account(), it.finding.repair())
                    == (&finding.key.owner, Some(account), finding.repair())
            };
            settled.iter().rfind(is_the_change).is_some_and(|it| matches!(it.outcome, Outcome::Failed { .. }))
        };
        let is_well = |account| {
            !failed_in_this_run(account)
                && !by_account.get(account).is_some_and(|open| open.iter().any(unwell))
        };
        !finding.is_deletion()
            && !partly_unread.contains(&&finding.key.owner)
            && finding.holds.iter().any(|hold| matches!(hold, Hold::Canary(account) if is_well(account)))
    };
    let released: Vec<_> = findings.iter().map(recovered).collect();
    for (finding, _) in findings.iter_mut().zip(released).filter(|(_, released)| *released) {
        finding.lift(HoldCode::Canary);
    }
}
