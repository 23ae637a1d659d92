//! Losses that an account's origin forbids, and actions that were rejected or no longer approved.

use jiff::SignedDuration;
use stackmend_soak::{approvals::Rejection, policy::Mode};

use super::*;

/// The OU in which the account was after its first move.
fn second_place(evidence: &Evidence) -> String {
    let mut places = evidence.worlds.iter().map(|world| &world.accounts[ACCOUNT].ancestry[0]);
    let first = places.next();
    places.find(|place| Some(*place) != first).unwrap().clone()
}

fn first_place(evidence: &Evidence) -> String {
    evidence.worlds[0].accounts[ACCOUNT].ancestry[0].clone()
}

pub fn a_deletion_after_passing_through_a_protected_ou(evidence: &mut Evidence) {
    let ou = second_place(evidence);
    policies(evidence).for_each(|policy| policy.protected_ou = Some(ou.clone()));
}

pub fn a_deletion_after_passing_through_an_ou_in_approve_mode(evidence: &mut Evidence) {
    let ou = second_place(evidence);
    rules(evidence).for_each(|rules| rules.modes = [(ou.clone(), Mode::Approve)].into());
}

pub fn a_deletion_by_a_push_that_also_drops_the_protection(evidence: &mut Evidence) {
    evidence.pushes[0].policy.protected_ou = Some(first_place(evidence));
}

pub fn an_update_that_deletes_by_a_push_that_also_drops_the_protection(evidence: &mut Evidence) {
    a_deletion_by_a_push_that_also_drops_the_protection(evidence);
}

pub fn a_deletion_by_a_push_that_also_ends_report_mode(evidence: &mut Evidence) {
    rules(evidence).next().unwrap().mode = Mode::Report;
}

pub fn a_deletion_that_was_rejected_in_a_later_plan(evidence: &mut Evidence) {
    let approval = &evidence.approvals[0];
    evidence.rejections.push(Rejection {
        confirmed: Some(approval.at - SignedDuration::from_secs(5)),
        plans_so_far: vec![approval.plan.clone(), "later".into()],
        findings: approval.findings.clone(),
    });
}

pub fn a_deletion_after_its_approval_has_ended(evidence: &mut Evidence) {
    evidence.rests.push(evidence.approvals[0].at + SignedDuration::from_millis(1));
    evidence.rests.sort();
}
