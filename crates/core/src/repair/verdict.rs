//! Judges a repair by what a fresh read shows, whatever AWS said about the operation.

use super::{kept_data, passed_over};
use crate::{
    facts::{Facts, Probe, Stop},
    finding::{Action, FailureClass, Finding, Outcome, Unchecked},
    model::{
        Account, AccountState, ErrorKind, Instance, InstanceState, Kind, Operation, OperationState, Repair,
        Resource, Stack, UpdateFailure,
    },
    template::Effect,
    text::list,
};

const MOST_VERIFICATION_RETRIES: u32 = 8;

/// An action, how it ended, and whether its instance has further findings.
pub type Verdict = (Finding, Outcome, bool);

/// What was read after a request had ended.
pub struct ReadBack<'a> {
    pub planned: &'a Finding,
    /// The fresh diagnosis of the same instance, or of the set.
    pub found: &'a [Finding],
    pub unchecked: &'a [Unchecked],
    /// Those of the batch's accounts, or all for an action on the set.
    pub instances: &'a [Instance],
    pub account: Option<&'a Account>,
    /// None for a change set.
    pub operation: Option<&'a Operation>,
}

impl<'a> ReadBack<'a> {
    fn instance(&self) -> Option<&'a Instance> {
        let place = self.planned.key.place.as_ref()?;
        self.instances.iter().find(|instance| instance.is_at(place))
    }

    /// The instance whose reason the verdict may quote: its own, or else the one that failed the operation.
    pub fn quoted_instance(&self) -> Option<&'a Instance> {
        self.instance().into_iter().chain(self.instances).find(|instance| instance.has_failed())
    }

    /// Fails with the next fact to read. `redact` cleans AWS's reasons.
    pub fn verdict(&self, facts: &Facts, redact: impl Fn(&str) -> String) -> Result<Outcome, Probe> {
        let Some(action) = &self.planned.action else { return Ok(Outcome::Dropped) };
        let mut outcome = match action {
            Action::DeleteInstance { .. } | Action::DetachInstance { .. } => {
                self.of_removal(Outcome::Repaired("the set no longer has the instance".into()), &redact)
            }
            Action::RebuildInstance { .. } => self.of_removal(Outcome::Cleared, &redact),
            Action::CreateInstance(_) | Action::UpdateInstance { .. } | Action::ClearOverride { .. } => {
                self.by_instance_status(self.is_still_found(), &redact).unwrap_or_else(|| self.by_diagnosis())
            }
            // These go past StackSets, so the instance's status says nothing about them.
            Action::RestoreResource { resources, .. } | Action::RevertResource { resources, .. } => {
                let unfinished =
                    self.of_rollback(facts, &redact)?.or_else(|| self.of_what_remains(resources));
                unfinished.unwrap_or_else(|| self.by_diagnosis())
            }
            Action::SyncStack { .. } => {
                self.of_rollback(facts, &redact)?.unwrap_or_else(|| self.by_diagnosis())
            }
            Action::RetainResources { .. } => match self.of_rollback(facts, &redact)? {
                Some(outcome) => return Ok(outcome),
                None => return kept_data::of_edit(self.planned, facts),
            },
            Action::DeleteStack { .. } => Outcome::Repaired("the stack is deleted".into()),
            Action::ContinueRollback { .. } => match self.still_found() {
                Some(broken) => Outcome::Failed {
                    reason: broken.summary.clone(),
                    class: self.class_of_failed_rollback(facts)?,
                },
                None => self.by_diagnosis(),
            },
            Action::DropTarget { .. } | Action::TagSet { .. } => self.by_diagnosis(),
        };
        let is_suspended = self.account.is_some_and(|account| account.state == AccountState::Inactive);
        if outcome.succeeded() && is_suspended && self.instance().is_some() {
            outcome = Outcome::Unverified("the account has been suspended since".into());
        }
        if outcome.succeeded() && action.deletes_stack() {
            outcome = self.doubt_about_the_stack(facts)?.unwrap_or(outcome);
        }
        if self.planned.keeps_data {
            match (kept_data::doubt_about_kept(self.planned, outcome.succeeded(), facts)?, &mut outcome) {
                (Some(doubt), _) => return Ok(doubt),
                (None, Outcome::Repaired(proof))
                    if self.planned.impact.with(Effect::Keep).next().is_some() =>
                {
                    proof.push_str(", and all that is kept is DELETE_SKIPPED")
                }
                (None, _) => {}
            }
        }
        Ok(self.with_operation_status(outcome, &redact))
    }

    fn still_found(&self) -> Option<&Finding> {
        self.found.iter().find(|finding| finding.key == self.planned.key)
    }

    fn is_still_found(&self) -> bool {
        self.still_found().is_some()
    }

    /// A denial or throttling says nothing against continuing, so it must be no step towards a rebuild.
    fn class_of_failed_rollback(&self, facts: &Facts) -> Result<FailureClass, Probe> {
        let states = match self.planned.stack().map(|(place, stack)| facts.resource_states(place, stack)) {
            Some(Ok(states)) => states,
            Some(Err(Stop::Need(probe))) => return Err(probe),
            Some(Err(Stop::Unknown(_))) | None => return Ok(FailureClass::Transient),
        };
        let reasons = states.iter().filter(|state| state.has_failed()).filter_map(|it| it.reason.as_deref());
        Ok(FailureClass::outside_cause(reasons).unwrap_or(FailureClass::RolledBack))
    }

    /// Some if the stack's update was rolled back. Only the stack's events say why.
    fn of_rollback(&self, facts: &Facts, redact: impl Fn(&str) -> String) -> Result<Option<Outcome>, Probe> {
        let Some((place, id)) = self.planned.stack() else { return Ok(None) };
        let has_rolled_back =
            |stack: &Stack| stack.status.starts_with("UPDATE_ROLLBACK") && !stack.in_progress();
        let failures = facts.stack(place, id).and_then(|stack| match stack.is_some_and(has_rolled_back) {
            true => facts.update_failures(place, id).map(Some),
            false => Ok(None),
        });
        let failures = match failures {
            Ok(Some(failures)) => failures,
            Ok(None) => return Ok(None),
            Err(Stop::Need(probe)) => return Err(probe),
            Err(Stop::Unknown(error)) if error.is_transient() || !self.is_still_found() => {
                return Ok(Some(Outcome::Unverified(error.to_string())));
            }
            Err(Stop::Unknown(error)) => {
                let reason =
                    format!("the stack's update was rolled back, and the cause cannot be read: {error}");
                return Ok(Some(Outcome::Failed { reason, class: FailureClass::NotPermitted }));
            }
        };
        let describe = |UpdateFailure { resource, reason }: &UpdateFailure| match resource {
            Some(resource) => format!("{resource}: {}", redact(reason)),
            None => redact(reason),
        };
        // They come newest first, and the first failure is the cause of the others.
        let first = failures.last().map_or("AWS gives no reason".into(), describe);
        let reasons = Vec::from_iter(failures.iter().map(|failure| failure.reason.as_str()));
        Ok(Some(Outcome::Failed {
            reason: format!("the stack's update was rolled back. {}", first.trim_end_matches('.')),
            class: FailureClass::of_rolled_back_update(&reasons),
        }))
    }

    /// Some if the change set put its own resources right, and the finding is still there for others.
    fn of_what_remains(&self, repaired: &[Resource]) -> Option<Outcome> {
        let rest = self.still_found()?;
        let is_in_order = |resource: &Resource| !rest.resources.contains(&resource.logical_id);
        repaired.iter().all(is_in_order).then(|| Outcome::Failed {
            reason: format!("it dealt with {}, and that is not all. {}", list(repaired), rest.summary),
            class: FailureClass::Incomplete,
        })
    }

    fn of_removal(&self, success: Outcome, redact: impl Fn(&str) -> String) -> Outcome {
        match self.instance() {
            None => success,
            Some(_) => self.by_instance_status(true, redact).unwrap_or(Outcome::Ineffective),
        }
    }

    /// None where the instance is CURRENT or gone, which decides nothing yet.
    fn by_instance_status(&self, fault_remains: bool, redact: impl Fn(&str) -> String) -> Option<Outcome> {
        use InstanceState::*;
        let instance = self.instance()?;
        // A status that an earlier operation left, even one of ours, says nothing about this one.
        let ours =
            instance.last_operation.as_ref().zip(self.operation).is_none_or(|(last, this)| *last == this.id);
        Some(match instance.state {
            Current => return None,
            Failed | Inoperable | Skipped if ours => {
                let reason = instance.reason.as_deref();
                let class = FailureClass::of(reason.unwrap_or_default());
                Outcome::Failed { reason: reason.map_or("AWS gives no reason".into(), redact), class }
            }
            Cancelled if ours => Outcome::Cancelled,
            Failed | Inoperable | Skipped | Cancelled | Pending | Running | Unrecognised => {
                match fault_remains {
                    true => Outcome::Ineffective,
                    false => Outcome::Unverified("another operation has reached the instance since".into()),
                }
            }
        })
    }

    fn by_diagnosis(&self) -> Outcome {
        if self.is_still_found() {
            return Outcome::Ineffective;
        }
        // A read that failed for only some resources is among what is unchecked.
        let of_whole_stack = self.found.iter().filter(|finding| finding.resources.is_empty());
        if let Some(error) = of_whole_stack.filter_map(|finding| finding.read_error.as_ref()).next() {
            return Outcome::Unverified(error.to_string());
        }
        if let Some(unchecked) =
            self.unchecked.iter().find(|unchecked| unchecked.may_hide(&self.planned.resources))
        {
            return Outcome::Unverified(unchecked.to_string());
        }
        let (key, instance) = (&self.planned.key, self.instance());
        // A stack's status and resources are read whether or not a rollout has reached it.
        let is_beside_the_point = |other: &Finding| {
            matches!(key.kind, Kind::StackBroken | Kind::ResourceDeleted | Kind::ResourceModified)
                && other.key.kind == Kind::Outdated
                || other.is_of_nested_status()
        };
        let hidden = key.place.is_some()
            && (instance.is_none()
                || self.found.iter().any(|f| hides_others(f.key.kind) && !is_beside_the_point(f)));
        if hidden && !(key.kind == Kind::Missing && instance.is_some()) {
            let what = if key.owner.is_plain_stack() { "stack" } else { "instance" };
            return Outcome::Unverified(format!("the {what} has changed in another way since"));
        }
        let proof = proof(key.kind);
        Outcome::Repaired(match self.unchecked {
            [] => proof.into(),
            unchecked => format!("{proof}. Not checked: {}", list(unchecked.iter().map(|it| &it.part))),
        })
    }

    fn doubt_about_the_stack(&self, facts: &Facts) -> Result<Option<Outcome>, Probe> {
        let Some((place, stack)) = self.planned.stack() else { return Ok(None) };
        let went_well = self.operation.is_some_and(|operation| operation.state == OperationState::Succeeded);
        Ok(match facts.stack(place, stack) {
            Ok(None) => None,
            Ok(Some(left)) if self.planned.repair() == Some(Repair::DeleteStack) => {
                let reason = format!(
                    "the stack is {}, and its events give the cause. It is never deleted by force",
                    left.status
                );
                Some(Outcome::Failed { reason, class: FailureClass::Permanent })
            }
            Ok(Some(_)) => {
                let name = stack.stack_name();
                let reason =
                    format!("the instance is gone, but its stack {name} is still there; delete it by hand");
                Some(Outcome::Failed { reason, class: FailureClass::Permanent })
            }
            // A permanent denial after a success may only mean that the stack held the read role.
            Err(Stop::Unknown(error)) => {
                (error.is_transient() || !went_well).then(|| Outcome::Unverified(error.to_string()))
            }
            Err(Stop::Need(probe)) => return Err(probe),
        })
    }

    fn with_operation_status(&self, outcome: Outcome, redact: impl Fn(&str) -> String) -> Outcome {
        let Some(operation) = self.operation else { return outcome };
        let ineffective = outcome == Outcome::Ineffective;
        let untouched =
            self.instance().is_some_and(|instance| instance.last_operation.as_ref() != Some(&operation.id));
        let left_some_behind = self.planned.repair() == Some(Repair::TagSet)
            && self.instances.iter().any(|instance| instance.state != InstanceState::Current);
        if ineffective && operation.state == OperationState::Stopped {
            Outcome::Cancelled
        } else if let Some(outcome) =
            passed_over(self.planned, self.account, "AWS skipped it").filter(|_| ineffective && untouched)
        {
            outcome
        } else if ineffective && untouched && self.account.is_none() {
            // Only its place in the organization tells whether AWS skipped it for having left its OU.
            Outcome::Unverified(
                "the operation did not reach the instance, and the account could not be read".into(),
            )
        } else if left_some_behind || ineffective && operation.state == OperationState::Failed {
            let first_failed = self.instances.iter().find(|instance| instance.has_failed());
            let reason =
                first_failed.and_then(|instance| instance.reason.as_deref()).or(operation.reason.as_deref());
            Outcome::Failed {
                reason: reason.map_or(
                    "the operation did not reach every instance, and AWS gives no reason".into(),
                    redact,
                ),
                class: FailureClass::of(reason.unwrap_or_default()),
            }
        } else {
            outcome
        }
    }
}

/// Whether the absence of other findings proves nothing beside one of this kind.
fn hides_others(kind: Kind) -> bool {
    use Kind::*;
    match kind {
        Orphaned | AccountClosed | Inoperable | StackDeleted | StackBroken | Outdated => true,
        Missing | ResourceDeleted | Failed | OverrideDrift | Masked | Stale | StaleTarget | Untagged
        | UpdateLoop | ResourceModified | OperationStuck | Unknown | LeftBehind | AutoDeletesData => false,
    }
}

fn proof(kind: Kind) -> &'static str {
    use Kind::*;
    match kind {
        Stale => "the stack's parameters and template match the set",
        Masked => "the override is gone",
        OverrideDrift => "the instance's overrides are as declared",
        ResourceDeleted => "drift detection finds no deleted resource",
        ResourceModified => "drift detection finds no changed property",
        StackBroken => "the stack is in a healthy status",
        StaleTarget => "the set no longer lists the OU",
        Untagged => "the set has the tags",
        AccountClosed | Inoperable | Orphaned | Missing | StackDeleted | Failed | Outdated | UpdateLoop
        | OperationStuck | Unknown | LeftBehind | AutoDeletesData => "the instance is CURRENT",
    }
}

/// The verdicts on a request that AWS refused. Each action comes with its account and the reason to give.
pub fn verdicts_on_refusal(
    batch: Vec<(&Finding, Option<&Account>, String)>,
    kind: ErrorKind,
    message: &str,
    denied_permission: Option<&str>,
) -> Vec<Verdict> {
    if let Some(permission) = denied_permission {
        let denied = |reason| Outcome::Denied { permission: permission.into(), reason };
        return batch
            .into_iter()
            .map(|(planned, _, reason)| (planned.clone(), denied(reason), false))
            .collect();
    }
    let class =
        if kind == ErrorKind::Refused { FailureClass::of(message) } else { FailureClass::NotPermitted };
    let left_ou = |(planned, account, reason): &(&Finding, Option<&Account>, String)| {
        passed_over(planned, *account, reason.trim_end_matches('.')).filter(|_| kind == ErrorKind::Refused)
    };
    // One account that has left the OU is enough to have the whole request refused.
    let some_have_left = batch.iter().any(|it| left_ou(it).is_some());
    let otherwise = |reason: &String| {
        if some_have_left { Outcome::Cancelled } else { Outcome::Failed { reason: reason.clone(), class } }
    };
    batch.iter().map(|it| (it.0.clone(), left_ou(it).unwrap_or_else(|| otherwise(&it.2)), false)).collect()
}

/// Someone deleted the whole set after the request was sent.
pub fn outcome_without_the_set(planned: &Finding) -> Outcome {
    use Repair::*;
    match planned.repair() {
        Some(DeleteInstance | DetachInstance | DropTarget) => {
            Outcome::Repaired("the whole set is gone".into())
        }
        Some(DeleteStack) => Outcome::Unverified("the set has been deleted".into()),
        Some(
            CreateInstance | UpdateInstance | RebuildInstance | ClearOverride | SyncStack | RestoreResource
            | RevertResource | ContinueRollback | TagSet | RetainResources,
        )
        | None => Outcome::Dropped,
    }
}

/// Reads of instances may lag behind the operation, so a bad verdict is looked at again.
pub fn is_worth_verifying_again(outcome: &Outcome, retries: u32) -> bool {
    (*outcome == Outcome::Ineffective || outcome.was_passed_over()) && retries == 0
        || matches!(outcome, Outcome::Unverified(_)) && retries < MOST_VERIFICATION_RETRIES
}
