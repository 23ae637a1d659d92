//! What has to wait for what, within an account and within a set.

mod dependencies;

use std::collections::BTreeSet;

use self::dependencies::Dependencies;
use super::by_account;
use crate::{
    finding::{Action, Finding, Hold, HoldCode},
    model::{Depth, Kind, ReadError, Repair},
    policy::Policy,
    template::FixedName,
};

pub(crate) fn hold_for_prerequisites(policy: &Policy, findings: &mut [Finding], elsewhere: &[&Finding]) {
    let by_account = by_account(findings, elsewhere);
    let dependencies = Dependencies::new(policy, findings.iter().chain(elsewhere.iter().copied()));
    // A set that could not be listed may have work to do in any account.
    let is_unlisted = |it: &&Finding| {
        it.key.place.is_none() && it.read_error.as_ref().is_some_and(ReadError::hides_whole_set)
    };
    let counted = findings.iter().chain(elsewhere.iter().copied()).filter(|it| it.key.cause.is_some());
    let unlisted = Vec::from_iter(findings.iter().filter(is_unlisted).chain(counted));
    let holds_of = |finding: &Finding| -> Vec<Hold> {
        // An update that touches a deleted resource fails, and a new tag touches them all.
        if finding.key.kind == Kind::Untagged {
            let is_gone = |other: &&Finding| {
                other.key.owner == finding.key.owner
                    && matches!(
                        other.key.kind,
                        Kind::ResourceDeleted | Kind::StackDeleted | Kind::StackBroken
                    )
            };
            let gone = findings
                .iter()
                .chain(elsewhere.iter().copied())
                .filter(is_gone)
                .filter(|other| !other.is_runnable());
            return gone
                .take(1)
                .map(|_| Hold::Dependency("a stack of the set that is broken or has lost resources".into()))
                .collect();
        }
        let neighbours =
            finding.key.account().and_then(|account| by_account.get(account)).into_iter().flatten();
        neighbours
            .chain(&unlisted)
            .filter(|other| other.read_error.is_none() || other.depth == Depth::Instances)
            .filter_map(|other| waits_for(&dependencies, finding, other))
            .collect()
    };
    let holds: Vec<_> = findings.iter().map(holds_of).collect();
    for (finding, holds) in findings.iter_mut().zip(holds) {
        holds.into_iter().for_each(|hold| finding.hold(hold));
    }
}

fn waits_for(dependencies: &Dependencies, finding: &Finding, other: &Finding) -> Option<Hold> {
    let (action, set) = (finding.action.as_ref()?, other.key.owner.name().to_owned());
    let on_its_way = other.action.is_some() && other.holds.iter().all(Hold::is_quiet);
    let other_is = |kinds: &[Kind]| kinds.contains(&other.key.kind);
    let needs_other = other_is(&[Kind::Missing, Kind::Failed, Kind::Unknown])
        && dependencies.needs(&finding.key.owner, &other.key.owner);
    let hold = match action {
        Action::DeleteInstance { .. } | Action::RetainResources { .. } | Action::DeleteStack { .. } => {
            let is_needed = (other_is(&[Kind::Orphaned, Kind::Inoperable, Kind::Unknown])
                || other.is_deletion())
                && dependencies.needs(&other.key.owner, &finding.key.owner);
            is_needed.then_some(Hold::Dependency(set))?
        }
        Action::CreateInstance(creation) if other.key.kind.is_out_of_place() => {
            let same_region = other.key.place == finding.key.place;
            let is_taken = |name: &&FixedName| {
                other.impact.resources.iter().any(|held| name.collides_with(&held.resource, same_region))
            };
            let name = creation.fixed_names.iter().find(is_taken)?;
            Hold::NameCollision { resource: format!("{} ({})", name.logical_id, name.type_name), set }
        }
        Action::CreateInstance(_) | Action::RebuildInstance { .. } => {
            needs_other.then_some(Hold::Dependency(set))?
        }
        Action::UpdateInstance { .. }
        | Action::ClearOverride { .. }
        | Action::DetachInstance { .. }
        | Action::SyncStack { .. }
        | Action::RestoreResource { .. }
        | Action::RevertResource { .. }
        | Action::ContinueRollback { .. }
        | Action::DropTarget { .. }
        | Action::TagSet { .. } => return None,
    };
    let calendar = other.holds.iter().find(|hold| hold.code() == HoldCode::Calendar);
    // Half a rebuild must be told of, since it would otherwise wait in silence.
    let is_routine = on_its_way && !(calendar.is_some() && finding.completes_rebuild());
    Some(if is_routine { calendar.cloned().unwrap_or(Hold::Queued) } else { hold })
}

/// In each account removals go before all else. An instance gets one repair at a time, and a set
/// is tagged after its instances are repaired.
pub(crate) fn queue(findings: &mut [Finding]) {
    let is_removal =
        |finding: &Finding| finding.is_deletion() || finding.repair() == Some(Repair::DetachInstance);
    let runnable = || findings.iter().filter(|finding| finding.is_runnable());
    let removing: BTreeSet<_> =
        runnable().filter(|f| is_removal(f)).filter_map(|f| f.key.account().cloned()).collect();
    let under_repair: BTreeSet<_> =
        runnable().filter(|f| f.key.place.is_some()).map(|f| f.key.owner.clone()).collect();

    let mut taken = BTreeSet::new();
    for finding in findings.iter_mut().filter(|finding| finding.is_runnable()) {
        let waits = match &finding.key.place {
            Some(place) => {
                removing.contains(&place.account) && !is_removal(finding)
                    || !taken.insert((finding.key.owner.clone(), place.clone()))
            }
            None => finding.key.kind == Kind::Untagged && under_repair.contains(&finding.key.owner),
        };
        if waits {
            finding.hold(Hold::Queued);
        }
    }
}
