//! A person's consent to held actions.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    events::input::{BadInput, PlanFilters},
    finding::{Finding, Hold, HoldCode, Standing},
    model::{Digest, Resource, RunId, passes},
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    approver: String,
    #[serde(default)]
    pub reason: Option<String>,
    /// The holds that the approver was shown, by the fingerprint of the action.
    granted: BTreeMap<Digest, BTreeSet<HoldCode>>,
    /// The removals that are approved only with their data kept, each with the most that it may delete.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    keeping_data: BTreeMap<Digest, (BTreeSet<HoldCode>, Vec<Resource>)>,
}

impl PlanFilters {
    /// Keeps the actions that pass. A value that selects none may be a slip for one that would, and is refused.
    pub fn narrow(&self, plan: &RunId, findings: &mut Vec<Finding>) -> Result<(), BadInput> {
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
pub fn narrow_to_kept_data(plan: &RunId, findings: &mut Vec<Finding>) -> Result<usize, BadInput> {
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

impl Approval {
    pub fn new<'a>(approver: String, shown: impl IntoIterator<Item = &'a Finding>) -> Self {
        let granted = shown.into_iter().map(|finding| (finding.fingerprint(), codes(finding))).collect();
        Self { approver, reason: None, granted, keeping_data: BTreeMap::new() }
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
    pub(super) fn apply_to_round(&self, findings: &mut [Finding]) {
        for finding in findings {
            let unasked =
                finding.action.is_some() && !finding.creation().is_some_and(|it| it.completes_rebuild);
            if !self.apply(finding) && unasked {
                finding.hold(Hold::NotInPlan);
            }
        }
    }

    /// Lifts the holds that were approved, if the action is unchanged. A hold that is new stays.
    pub fn apply(&self, finding: &mut Finding) -> bool {
        let with_data_kept = || {
            let (codes, most) = self.keeping_data.get(&finding.removal_of_stack())?;
            (finding.keeps_data && finding.impact.lost().all(|it| most.contains(it))).then_some(codes)
        };
        let Some(codes) = self.granted.get(&finding.fingerprint()).or_else(with_data_kept) else {
            return false;
        };
        codes.iter().for_each(|code| finding.lift(*code));
        finding.approver = Some(self.approver.clone());
        finding.approval_reason.clone_from(&self.reason);
        true
    }
}
