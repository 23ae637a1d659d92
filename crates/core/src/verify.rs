//! Judges a repair by what a fresh read shows, whatever AWS said about the operation.

use crate::{
    finding::Finding,
    outcome::{FailureClass, Outcome},
    stack_set::{Instance, InstanceState},
    vocabulary::{Kind, Repair},
};

/// `found` is the fresh diagnosis of the same instance, or of the set. `redact` cleans AWS's reasons.
pub fn verify(
    planned: &Finding,
    found: &[Finding],
    instance: Option<&Instance>,
    redact: impl Fn(&str) -> String,
) -> Outcome {
    let Some(action) = &planned.action else { return Outcome::Dropped };
    let removal = action.repair.removes_instance();
    if removal && instance.is_none() {
        return match action.repair {
            Repair::RebuildInstance => Outcome::Cleared,
            _ => Outcome::Repaired("the set no longer has the instance".into()),
        };
    }
    // A change set goes past StackSets, so the instance's status says nothing about it.
    if let Some(instance) = instance.filter(|_| !action.repair.uses_change_set()) {
        let ours = instance.last_operation.as_ref().is_none_or(|operation| operation.is_ours());
        match instance.state {
            InstanceState::Failed | InstanceState::Inoperable | InstanceState::Skipped if ours => {
                let reason = instance.reason.as_deref();
                let class = FailureClass::of(reason.unwrap_or_default());
                return Outcome::Failed {
                    reason: reason.map_or("AWS gives no reason".into(), redact),
                    class,
                };
            }
            InstanceState::Cancelled if ours => return Outcome::Cancelled,
            InstanceState::Current => {}
            _ if removal || found.iter().any(|finding| finding.key == planned.key) => {
                return Outcome::Ineffective;
            }
            _ => return Outcome::Unverified("another operation has reached the instance since".into()),
        }
    }
    if removal || found.iter().any(|finding| finding.key == planned.key) {
        return Outcome::Ineffective;
    }
    if let Some(gap) = found.iter().find_map(|finding| finding.gap.as_ref()) {
        return Outcome::Unverified(gap.to_string());
    }
    let gone_another_way =
        [Kind::Orphaned, Kind::AccountClosed, Kind::Inoperable, Kind::StackDeleted, Kind::Outdated];
    let hidden = planned.key.place.is_some()
        && (instance.is_none() || found.iter().any(|f| gone_another_way.contains(&f.key.kind)));
    if hidden && !(planned.key.kind == Kind::Missing && instance.is_some()) {
        return Outcome::Unverified("the instance has changed in another way since".into());
    }
    Outcome::Repaired(
        match planned.key.kind {
            Kind::Stale => "the stack's parameters and template match the set",
            Kind::Masked => "the override is gone",
            Kind::OverrideDrift => "the instance's overrides are as declared",
            Kind::ResourceDeleted => "drift detection finds no deleted resource",
            Kind::StaleTarget => "the set no longer lists the OU",
            Kind::Untagged => "the set has the tags",
            _ => "the instance is CURRENT",
        }
        .into(),
    )
}
