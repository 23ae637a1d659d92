//! A person's consent to held actions.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    events::input::{BadInput, PlanFilters},
    finding::{APPROVAL_WAITS_FOR, Finding, Hold, HoldCode, Standing, WaitingApproval},
    model::{Digest, PlanId, Resource, passes},
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    approver: String,
    #[serde(default)]
    pub reason: Option<String>,
    /// It lifts the calendar too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_urgent: bool,
    /// The holds that the approver was shown, by the fingerprint of the action.
    granted: BTreeMap<Digest, BTreeSet<HoldCode>>,
    /// The removals that are approved only with their data kept, each with the most that it may delete.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    keeping_data: BTreeMap<Digest, (BTreeSet<HoldCode>, Vec<Resource>)>,
}

impl PlanFilters {
    /// Keeps the actions that pass. A value that selects none may be a slip for one that would, and is refused.
    pub fn narrow(&self, plan: &PlanId, findings: &mut Vec<Finding>) -> Result<(), BadInput> {
        findings.retain(|Finding { key, .. }| {
            let is_named =
                self.stack_sets.iter().flatten().any(|name| key.owner.set_name() == Some(name.as_str()))
                    || self
                        .stacks
                        .iter()
                        .flatten()
                        .any(|it| key.owner.plain_stack_name().is_some_and(|name| it.matches(name)));
            (is_named || self.stack_sets.is_none() && self.stacks.is_none())
                && key.account().map_or(self.accounts.is_none(), |account| passes(&self.accounts, account))
                && passes(&self.kinds, &key.kind)
        });
        let keys = || findings.iter().map(|finding| &finding.key);
        let refuse = |key, what: String| {
            Err(BadInput::new(key, format!("plan {plan} has no action {what} that passes all the filters")))
        };
        if let Some(id) =
            self.accounts.iter().flatten().find(|id| keys().all(|key| key.account() != Some(id)))
        {
            return refuse("accounts", format!("in {id}"));
        }
        let mut sets = self.stack_sets.iter().flatten();
        if let Some(name) = sets.find(|name| keys().all(|key| key.owner.set_name() != Some(name.as_str()))) {
            return refuse("stack_sets", format!("on the set {name}"));
        }
        let stacks = || keys().filter_map(|key| key.owner.plain_stack_name());
        if let Some(pattern) = self.stacks.iter().flatten().find(|it| !stacks().any(|name| it.matches(name)))
        {
            return refuse("stacks", format!("on a stack named {pattern}"));
        }
        match self.kinds.iter().flatten().find(|kind| keys().all(|key| key.kind != **kind)) {
            Some(kind) => refuse("kinds", format!("for a finding of the kind {kind}")),
            None => Ok(()),
        }
    }
}

/// Whoever asks to keep the data approves no repair that loses some in another way. Returns how many were left out.
pub fn narrow_to_kept_data(plan: &PlanId, findings: &mut Vec<Finding>) -> Result<usize, BadInput> {
    if !findings.iter().any(Finding::can_keep_data) {
        return Err(BadInput::new(
            "keep_data",
            format!("plan {plan} has no removal of a stack that passes all the filters"),
        ));
    }
    let loses_data =
        |it: &mut Finding| !it.can_keep_data() && it.impact.resources.iter().any(|it| it.loses_data());
    Ok(findings.extract_if(.., loses_data).count())
}

fn codes(finding: &Finding) -> BTreeSet<HoldCode> {
    finding.holds.iter().filter(|it| it.standing() == Standing::WaitingForApproval).map(Hold::code).collect()
}

/// The same for as long as an approval would grant the same. An attempt or a rejection changes the fingerprint.
pub fn plan_id<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> PlanId {
    PlanId::of(&BTreeSet::from_iter(findings.into_iter().map(|it| (it.fingerprint(), codes(it)))))
}

impl Approval {
    pub fn new<'a>(approver: String, shown: impl IntoIterator<Item = &'a Finding>) -> Self {
        let granted = shown.into_iter().map(|finding| (finding.fingerprint(), codes(finding))).collect();
        Self { approver, reason: None, is_urgent: false, granted, keeping_data: BTreeMap::new() }
    }

    /// `shown` have been through [`narrow_to_kept_data`].
    pub fn keeping_data(approver: String, shown: &[Finding]) -> Self {
        let (converted, others): (Vec<_>, Vec<_>) =
            shown.iter().partition(|it| it.can_keep_data() && !it.keeps_data);
        let grant = |it: &Finding| {
            let codes = &codes(it) - &[HoldCode::DataLoss].into();
            (it.removal_of_stack(), (codes, it.impact.lost().cloned().collect()))
        };
        Self { keeping_data: converted.into_iter().map(grant).collect(), ..Self::new(approver, others) }
    }

    /// An approved run does nothing else, but for completing a rebuild.
    pub(super) fn apply_to_round(&self, findings: &mut [Finding], now: Timestamp) {
        for finding in findings {
            let earlier =
                finding.waiting_approval.as_ref().filter(|it| it.fingerprint == finding.fingerprint());
            let mut granted = earlier.map(|it| it.granted.clone()).unwrap_or_default();
            granted.extend(self.grant_for(finding).into_iter().flatten());
            if !self.apply(finding) {
                if finding.action.is_some() && !finding.completes_rebuild() {
                    finding.hold(Hold::NotInPlan);
                }
            } else if self.is_urgent {
                finding.lift(HoldCode::Calendar);
                finding.starts_by = None;
            } else {
                finding.waiting_approval = Some(Box::new(WaitingApproval {
                    approver: self.approver.clone(),
                    reason: self.reason.clone(),
                    fingerprint: finding.fingerprint(),
                    granted,
                    lapses: now + APPROVAL_WAITS_FOR,
                }));
            }
        }
    }

    /// For when the repairs that wait behind a closed calendar are known too.
    pub(super) fn wait_only_for_the_calendar(&self, findings: &mut [Finding]) {
        for finding in findings.iter_mut().filter(|it| !it.is_held_by(HoldCode::Calendar)) {
            finding.waiting_approval.take_if(|it| it.approver == self.approver);
        }
    }

    /// None unless the action is unchanged.
    fn grant_for(&self, finding: &Finding) -> Option<&BTreeSet<HoldCode>> {
        self.granted.get(&finding.fingerprint()).or_else(|| {
            let (codes, most) = self.keeping_data.get(&finding.removal_of_stack())?;
            (finding.keeps_data && finding.impact.lost().all(|it| most.contains(it))).then_some(codes)
        })
    }

    /// Lifts the holds that were approved. A hold that is new stays.
    pub fn apply(&self, finding: &mut Finding) -> bool {
        let Some(codes) = self.grant_for(finding) else { return false };
        codes.iter().for_each(|code| finding.lift(*code));
        finding.approver = Some(self.approver.clone());
        finding.approval_reason.clone_from(&self.reason);
        true
    }
}
