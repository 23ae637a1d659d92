//! The guards that need the whole picture: the removal cap, the canary, and the order of work.
//!
//! What is runnable afterwards is one wave. The rest of the run is planned again when that wave is
//! verified, so a later wave never rests on an earlier one that failed.

mod approval;
mod deferral;
mod denials;
mod dependencies;
mod follow_up;
pub mod missed_events;
mod order;
mod unread_guards;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

pub use self::{
    approval::Approval, deferral::PendingMoves, denials::retry_denied, follow_up::*,
    unread_guards::UnreadGuards,
};
use crate::{
    finding::{DAY, Finding, Hold, HoldCode, Lift, Removals},
    model::{AccountId, Kind, Repair},
    policy::Policy,
};

pub struct Planner<'a> {
    pub policy: &'a Policy,
    /// Open findings that this pass did not look at.
    pub elsewhere: &'a [Finding],
    pub approval: Option<&'a Approval>,
    pub now: Timestamp,
}

type ByAccount<'a> = BTreeMap<&'a AccountId, Vec<&'a Finding>>;

impl Planner<'_> {
    /// Adds the holds, and returns `removals` with this wave reserved in it.
    pub fn plan(&self, findings: &mut [Finding], removals: &Removals) -> Removals {
        self.release_canaries(findings);
        if let Some(approval) = self.approval {
            for finding in findings.iter_mut() {
                let unasked = finding.action.is_some()
                    && !finding.creation().is_some_and(|creation| creation.completes_rebuild);
                if !approval.apply(finding) && unasked {
                    finding.hold(Hold::NotInPlan);
                }
            }
        }
        let mut removals = removals.clone();
        removals.accounts.retain(|_, at| self.now.duration_since(*at) < DAY);
        self.apply_cap(findings, &removals);
        self.hold_for_prerequisites(findings);
        self.hold_for_other_regions(findings);
        Self::queue(findings);

        let wave = findings.iter().filter(|finding| finding.is_runnable()).filter_map(losing_account);
        removals.accounts.extend(wave.map(|account| (account.clone(), self.now)));
        removals
    }

    /// Completes what `auto` would have done about findings in `report` mode: those of whole sets among `found`
    /// are added, and the cap judges them together. Only the holds that need a person are left.
    pub fn plan_as_auto(&self, mut supposed: Vec<Finding>, found: &[Finding]) -> Vec<Finding> {
        supposed
            .extend(found.iter().filter(|it| it.key.place.is_none() && it.waits_for_auto_mode()).cloned());
        let passes = [HoldCode::ReportMode, HoldCode::InstancesRecorded];
        for finding in &mut supposed {
            finding.holds.retain(|hold| !hold.is_quiet() && !passes.contains(&hold.code()));
        }
        self.apply_cap(&mut supposed, &Removals::default());
        supposed
    }

    /// How many accounts would have lost something unasked within a day, once `findings` are repaired.
    pub fn accounts_losing(&self, findings: &[Finding], removals: &Removals) -> usize {
        let pending = findings.iter().chain(self.elsewhere).filter(|finding| goes_unasked(finding));
        let recent = removals.accounts.iter().filter(|(_, at)| self.now.duration_since(**at) < DAY);
        pending
            .filter_map(losing_account)
            .chain(recent.map(|(account, _)| account))
            .collect::<BTreeSet<_>>()
            .len()
    }

    fn by_account<'a>(&'a self, findings: &'a [Finding]) -> ByAccount<'a> {
        let mut by_account = ByAccount::new();
        for finding in findings.iter().chain(self.elsewhere).filter(|finding| !finding.is_ignored()) {
            if let Some(account) = finding.key.account() {
                by_account.entry(account).or_default().push(finding);
            }
        }
        by_account
    }

    /// A change that stopped at its first account goes on once that account is in order. A deletion does
    /// not: the account also looks in order when its half-deleted stack has been detached.
    fn release_canaries(&self, findings: &mut [Finding]) {
        let by_account = self.by_account(findings);
        let recovered = |finding: &Finding| {
            let unwell = |other: &&Finding| {
                other.key.set == finding.key.set
                    && (other.repair() == finding.repair()
                        || [finding.key.kind, Kind::Missing, Kind::Failed, Kind::Inoperable, Kind::Unknown]
                            .contains(&other.key.kind))
            };
            let is_well = |account| !by_account.get(account).is_some_and(|open| open.iter().any(unwell));
            finding.repair() != Some(Repair::DeleteInstance)
                && finding.holds.iter().any(|hold| matches!(hold, Hold::Canary(account) if is_well(account)))
        };
        let released: Vec<_> = findings.iter().map(recovered).collect();
        for (finding, _) in findings.iter_mut().zip(released).filter(|(_, released)| *released) {
            finding.lift(HoldCode::Canary);
        }
    }

    /// Past the cap every pending removal is held, so that it is not spent on an arbitrary few.
    fn apply_cap(&self, findings: &mut [Finding], removals: &Removals) {
        let accounts = self.accounts_losing(findings, removals);
        let limit = self.policy.limits.removal_accounts_per_day;
        if accounts > limit as usize {
            for finding in findings
                .iter_mut()
                .filter(|finding| goes_unasked(finding) && losing_account(finding).is_some())
            {
                finding.hold(Hold::Cap { accounts, limit });
            }
        }
    }
}

/// The account in which something would be deleted or released without anyone's approval. An account
/// that is closed or has left is beyond stackmend's care already.
pub fn losing_account(finding: &Finding) -> Option<&AccountId> {
    let counts = finding.impact.deletes_or_releases() && finding.key.kind != Kind::AccountClosed;
    finding.key.account().filter(|_| counts && finding.approver.is_none())
}

/// Whether it would run sooner or later with nobody asked, if the cap let it.
fn goes_unasked(finding: &Finding) -> bool {
    let passes = |hold: &Hold| {
        matches!(hold.lift(), Lift::Time | Lift::OtherWork)
            || matches!(hold, Hold::Cap { .. } | Hold::Canary(_))
    };
    finding.holds.iter().all(passes)
}
