//! What earlier attempts mean for the next one: escalation, back-off and the loop breaker.

use jiff::{SignedDuration, Timestamp};

use crate::{
    finding::{Action, Attempt, Attempts, DAY, FailureClass, Finding, Hold, Outcome},
    model::Repair,
};

const ATTEMPTS_PER_DAY: usize = 3;
/// Also the time for which SQS refuses the name of a deleted queue.
const FIRST_BACKOFF: SignedDuration = SignedDuration::from_secs(60);

/// Gives `finding` the gentlest of `actions` that has not failed on this evidence.
pub fn choose_repair(finding: &mut Finding, actions: &[Action], attempts: &mut Attempts, now: Timestamp) {
    let evidence = finding.evidence.clone();
    let all: Vec<_> = attempts.list.iter().filter(|attempt| attempt.evidence == evidence).collect();
    let open: Vec<_> = all.iter().copied().filter(|attempt| !attempt.past).collect();
    let last = open.last().and_then(|attempt| Some((*attempt, attempt.outcome.as_ref()?)));

    let unspent = actions.iter().find(|action| !is_spent(action.repair(), &open));
    let Some(action) = unspent.or(actions.first()) else { return };
    let repair = action.repair();
    finding.follows = all.iter().rfind(|it| it.uses_up_approval()).map(|attempt| attempt.operation.clone());
    if let Some(rejection) = attempts.rejections.get(&repair) {
        finding.follows = Some(rejection.id.clone());
        finding.hold(Hold::Rejected(rejection.by.clone()));
    }

    match last {
        Some((_, Outcome::Inert)) => finding.hold(Hold::Inert),
        Some((_, outcome @ Outcome::Denied { permission, .. })) => {
            finding.denied_permission = Some(permission.clone());
            finding.hold(Hold::NotTried(outcome.to_string()));
        }
        Some((_, Outcome::Failed { class: FailureClass::LeftRecordedOu, .. })) => {}
        Some((
            _,
            outcome @ Outcome::Failed {
                class: FailureClass::OutOfReach | FailureClass::OutsideTheStack, ..
            },
        )) => finding.hold(Hold::Exhausted(outcome.to_string())),
        Some((attempt, outcome))
            if was_not_tried(attempt.repair, outcome)
                && !is_too_early(outcome)
                && now.duration_since(attempt.at) < DAY =>
        {
            finding.hold(Hold::NotTried(outcome.to_string()));
        }
        Some((_, outcome)) if unspent.is_none() => finding.hold(Hold::Exhausted(outcome.to_string())),
        Some((attempt, Outcome::Declined(effects))) => {
            finding.impact.add(attempt.losses.iter().cloned());
            finding.side_effects.clone_from(effects);
            finding.hold(Hold::SideEffects(effects.clone()));
        }
        Some((_, Outcome::Stopped(account))) => finding.hold(Hold::Canary(account.clone())),
        Some((attempt, outcome)) if is_part_of(attempt, repair) && !outcome.succeeded() => {
            // No loop breaker ends the tries in a new account, so their pauses go on growing.
            let most_steps = if is_too_early(outcome) { 6 } else { 4 };
            let due = attempt.at + FIRST_BACKOFF * (1 << (2 * (open.len().min(most_steps) - 1)));
            if now < due {
                finding.hold(Hold::Backoff(due));
            }
        }
        _ => {}
    }

    // An approval is a person acting, so the count starts again after it.
    let since_approval = all.iter().enumerate().rev().take_while(|(_, attempt)| !attempt.approved);
    // An edit and the deletion that it prepares are one attempt.
    let leads_on = |index: usize| {
        all[index].outcome == Some(Outcome::Prepared)
            && all.get(index + 1).is_none_or(|next| next.repair != Repair::RetainResources)
    };
    let recent = since_approval
        .filter(|(index, it)| it.was_made() && !leads_on(*index) && now.duration_since(it.at) < DAY)
        .count();
    let running = open.last().is_some_and(|attempt| attempt.outcome.is_none());
    let tripped = recent >= ATTEMPTS_PER_DAY || attempts.tripped.as_ref() == Some(&evidence);
    if tripped {
        finding.hold(Hold::Fight(finding.cause.clone()));
    }
    attempts.tripped = (tripped && !running).then_some(evidence);
    finding.action = Some(action.clone());
}

/// Whether AWS has passed over the account under its recorded OU, for this very finding. That is forgotten once it is back there.
pub fn tries_the_root(attempts: &mut Attempts, has_left_ou: bool) -> bool {
    let passed_over = |attempt: &Attempt| attempt.outcome.as_ref().is_some_and(Outcome::was_passed_over);
    attempts.list.retain(|attempt| has_left_ou || !passed_over(attempt));
    // A try under the root that was cancelled has used up the one that follows the recorded OU.
    let since_cancelled = attempts.list.iter().rev().take_while(|it| it.outcome != Some(Outcome::Cancelled));
    since_cancelled.filter(|attempt| !attempt.past).any(passed_over)
}

/// A missing role or permission, or another cause outside the stack, says nothing against a gentle repair, so it is no step towards a harsher one.
fn was_not_tried(repair: Repair, outcome: &Outcome) -> bool {
    let class = outcome.class();
    class == Some(FailureClass::LeftRecordedOu)
        || !repair.removes_instance() && class.is_some_and(FailureClass::means_it_was_not_tried)
}

/// Only a deletion is ever prepared, and it is then the finding's one repair.
fn is_part_of(attempt: &Attempt, repair: Repair) -> bool {
    [repair, Repair::RetainResources].contains(&attempt.repair)
}

fn is_too_early(outcome: &Outcome) -> bool {
    outcome.class() == Some(FailureClass::NotSubscribed)
}

/// A repair gets a second try only where the first may have met bad luck.
fn is_spent(repair: Repair, attempts: &[&Attempt]) -> bool {
    let made = attempts.iter().filter(|attempt| is_part_of(attempt, repair));
    let outcomes = made.filter_map(|attempt| Some((attempt.repair, attempt.outcome.as_ref()?)));
    let weight = |(repair, outcome): (Repair, &Outcome)| match outcome {
        outcome if was_not_tried(repair, outcome) => 0,
        Outcome::Failed { class: FailureClass::Transient, .. }
            if repair == Repair::UpdateInstance || repair.acts_on_stack() =>
        {
            0
        }
        Outcome::Failed { class: FailureClass::Transient | FailureClass::RolledBack, .. } => 1,
        Outcome::Failed { .. } | Outcome::Ineffective | Outcome::Lost(_) => 2,
        Outcome::Repaired(_)
        | Outcome::Cleared
        | Outcome::Prepared
        | Outcome::ByAutoDeployment
        | Outcome::Forgotten
        | Outcome::Rejected
        | Outcome::Ended
        | Outcome::Denied { .. }
        | Outcome::Inert
        | Outcome::Declined(_)
        | Outcome::Cancelled
        | Outcome::Unverified(_)
        | Outcome::Stopped(_)
        | Outcome::Dropped
        | Outcome::Unfinished(_) => 0,
    };
    outcomes.map(weight).sum::<u32>() >= 2
}
