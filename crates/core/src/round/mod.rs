//! Decides a round. The hub, every preview and the record of `report` mode all call [`decide`], so what is shown
//! is what runs. A what-if changes the input, and has no logic of its own.
//!
//! What comes out unheld is one wave. The rest of the run is decided again when that wave is verified, so a later
//! wave never rests on an earlier one that failed.

mod approval;
pub mod closing;
mod denials;
mod follow_up;
pub mod missed_events;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

pub use self::{
    approval::{Approval, narrow_to_kept_data, plan_id},
    follow_up::*,
};
use crate::{
    finding::{DAY, Finding, FindingKey, Hold, HoldCode, Removals, Settled, SideEffect},
    guards::{self, Cap, PendingMoves, UnreadGuards, losing_account},
    model::{Kind, Owner},
    policy::{Policy, Targets},
};

/// What the table and the run know, beside what the round has observed.
#[derive(Default)]
pub struct Records<'a> {
    /// The open findings that the round did not look at.
    pub elsewhere: &'a [&'a Finding],
    /// The open findings with which an approval waits for the calendar.
    pub approved: &'a [&'a Finding],
    pub removals: Removals,
    pub unread: UnreadGuards,
    pub pending_moves: PendingMoves,
    /// What the run has tried so far.
    pub settled: &'a [Settled],
}

pub struct Round {
    /// Each with all its holds, in the order of their keys.
    pub findings: Vec<Finding>,
    /// The last day's, with this wave reserved in them.
    pub removals: Removals,
    /// None with no policy.
    pub cap: Option<Cap>,
    /// The findings that fall to the run which is still collecting their accounts' moves.
    pub left_to_other_runs: Vec<FindingKey>,
}

/// `findings` are as diagnosed, each with the holds that concern it alone.
pub fn decide(
    mut findings: Vec<Finding>,
    policy: Option<&Policy>,
    records: &Records,
    approval: Option<&Approval>,
    now: Timestamp,
) -> Round {
    let Records { elsewhere, approved, removals, unread, pending_moves, settled } = records;
    findings.sort_unstable_by(|a, b| a.key.cmp(&b.key));
    let mut removals = removals.clone();
    let Some(policy) = policy else {
        return Round { findings, removals, cap: None, left_to_other_runs: Vec::new() };
    };
    removals.accounts.retain(|_, at| now.duration_since(*at) < DAY);

    denials::retry_denied(&mut findings, settled);
    unread.hold(&mut findings);
    guards::release_canaries(&mut findings, elsewhere, settled);
    for stored in *approved {
        if let Ok(at) = findings.binary_search_by(|finding| finding.key.cmp(&stored.key)) {
            findings[at].inherit_approval(stored, now);
        }
    }
    note_unfinished_rollouts(&mut findings, elsewhere);
    let mut left_to_other_runs = Vec::new();
    match approval {
        Some(approval) => approval.apply_to_round(&mut findings, now),
        None => left_to_other_runs = pending_moves.defer(&mut findings, now),
    }
    let cap = Cap::apply(policy.limits.removal_accounts_per_day, &mut findings, elsewhere, &removals);
    guards::hold_for_prerequisites(policy, &mut findings, elsewhere);
    approval.inspect(|approval| approval.wait_only_for_the_calendar(&mut findings));
    guards::hold_for_other_regions(&mut findings, elsewhere);
    guards::queue(&mut findings);

    let wave = findings.iter().filter(|finding| finding.is_runnable()).filter_map(losing_account);
    removals.accounts.extend(wave.map(|account| (account.clone(), now)));
    Round { findings, removals, cap: Some(cap), left_to_other_runs }
}

/// StackSets creates an instance from the set's latest template, however far that has been rolled out.
fn note_unfinished_rollouts(findings: &mut [Finding], elsewhere: &[&Finding]) {
    let outdated =
        findings.iter().chain(elsewhere.iter().copied()).filter(|it| it.key.kind == Kind::Outdated);
    let sets = BTreeSet::from_iter(outdated.map(|it| it.key.owner.clone()));
    for finding in findings.iter_mut().filter(|it| it.creation().is_some() && sets.contains(&it.key.owner)) {
        finding.summary.push_str(
            " The set's last update is only partly rolled out, and a new instance gets that update at once.",
        );
    }
}

/// Whether everything was judged. `unjudged` counts the sets that were busy, and the findings that are estimates.
pub fn is_complete(findings: &[Finding], unjudged: usize) -> bool {
    unjudged == 0 && findings.iter().all(|finding| finding.is_ignored() || finding.unread().is_none())
}

impl Round {
    /// The wave, as a job for each set or plain stack.
    pub fn jobs(&self, policy: Option<&Policy>) -> BTreeMap<Owner, Vec<Finding>> {
        let mut jobs = BTreeMap::<_, Vec<_>>::new();
        for finding in self.findings.iter().filter(|finding| finding.is_runnable()) {
            jobs.entry(finding.key.owner.clone()).or_default().push(finding.clone());
        }
        // StackSets may drop a target with its last instance, and under `live` the new one would then not be wanted.
        let is_live =
            |set| policy.and_then(|it| it.stack_sets.get(set)).is_some_and(|it| it.targets == Targets::Live);
        for (_, job) in jobs.iter_mut().filter(|(set, _)| is_live(*set)) {
            job.sort_by_key(|finding| finding.creation().is_none());
        }
        jobs
    }

    /// Shows a repair of the wave as the run would leave it, once the last look before its request has held it.
    pub fn decline(&mut self, declined: &Finding, effects: &[SideEffect]) {
        for finding in self.findings.iter_mut().filter(|it| it.key == declined.key && it.is_runnable()) {
            (finding.impact, finding.side_effects) = (declined.impact.clone(), effects.to_vec());
            finding.hold(Hold::SideEffects(effects.to_vec()));
        }
    }

    /// What `auto` would have done about the findings in `report` mode, with only the holds that need a person.
    /// `in_auto_mode` are those of instances, diagnosed in that mode.
    pub fn in_auto_mode(
        &self,
        mut in_auto_mode: Vec<Finding>,
        policy: Option<&Policy>,
        records: &Records,
        now: Timestamp,
    ) -> Vec<Finding> {
        let of_sets = self.findings.iter().filter(|it| it.key.place.is_none() && it.waits_for_auto_mode());
        in_auto_mode.extend(of_sets.cloned());
        if in_auto_mode.is_empty() {
            return in_auto_mode;
        }
        in_auto_mode.iter_mut().for_each(|finding| finding.lift(HoldCode::ReportMode));
        let others = self.findings.iter().chain(records.elsewhere.iter().copied());
        let elsewhere = &Vec::from_iter(others.filter(|it| !it.is_held_by(HoldCode::ReportMode)));
        let records = Records { elsewhere, removals: self.removals.clone(), ..Records::default() };
        let mut findings = decide(in_auto_mode, policy, &records, None, now).findings;

        findings.iter_mut().for_each(|finding| finding.holds.retain(|hold| !hold.is_quiet()));
        // An OU is dropped in a later wave, once the instances under it have gone.
        let held_removals = findings.iter().filter(|it| it.key.kind == Kind::Orphaned && !it.is_runnable());
        let keep_instances: BTreeSet<_> = held_removals.map(|it| it.key.owner.clone()).collect();
        for finding in findings.iter_mut().filter(|it| !keep_instances.contains(&it.key.owner)) {
            finding.holds.retain(|hold| hold.code() != HoldCode::InstancesRecorded);
        }
        findings
    }
}
