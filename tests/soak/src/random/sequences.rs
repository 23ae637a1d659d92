//! Steps that need several things to happen in a row, which chance seldom arranges.

use fastrand::Rng;
use stackmend_beds::Bed;
use stackmend_sim::ROOT;

use super::{chance, organization::Cast, outsiders, pick, policies, sweep};
use crate::{
    policy::Targets,
    templates::{FOREIGN, RELEASE, TIER},
    trial::Trial,
};

/// A janitor deletes the same resource as often as it comes back.
pub async fn fight(trial: &mut Trial, cast: &Cast, rng: &mut Rng) {
    let set = &cast.sets[0].0;
    let Some((account, region)) = outsiders::some_instance(&trial.bed.sim(), set, rng) else { return };
    let at = (set.as_str(), account.as_str(), region.as_str());
    for _ in 0..5 {
        if trial.bed.sim().resource(at, "Rule").is_none() {
            return;
        }
        trial.bed.sim().janitor_delete(at, "Rule");
        trial.note(format!("janitor-again: {at:?}"));
        trial.settle().await;
    }
}

/// The policy declares a tier for an account's OU, and once that is applied the account moves elsewhere.
pub async fn move_away_from_an_override(trial: &mut Trial, cast: &Cast, rng: &mut Rng) {
    let set = &pick(rng, &cast.sets).0;
    let Some((account, _)) = outsiders::some_instance(&trial.bed.sim(), set, rng) else { return };
    let Some(parent) = trial.bed.sim().account(&account).parent.clone().filter(|ou| ou != ROOT) else {
        return;
    };
    let mut policy = trial.policy().clone();
    policy.sets.get_mut(set).expect("every set has rules").tier = Some((parent.clone(), rng.u32(..100)));
    trial.push(policy).await;
    sweep(trial, "instances").await;
    trial.settle().await;
    let others: Vec<_> = cast.ous.iter().filter(|ou| **ou != parent).collect();
    move_account(trial, &account, pick(rng, &others).as_str());
}

/// An account with someone's override leaves every target, and returns when that has been dealt with.
pub async fn move_out_and_back(trial: &mut Trial, cast: &Cast, rng: &mut Rng) {
    trial.settle().await;
    let set = &pick(rng, &cast.sets).0;
    let Some((account, region)) = outsiders::some_instance(&trial.bed.sim(), set, rng) else { return };
    let Some(parent) = trial.bed.sim().account(&account).parent.clone().filter(|ou| ou != ROOT) else {
        return;
    };
    let at = (set.as_str(), account.as_str(), region.as_str());
    trial.bed.sim().set_override(
        at,
        if rng.bool() { RELEASE } else { TIER },
        &format!("{FOREIGN}{}", rng.u32(..1000)),
    );
    trial.note(format!("override: {at:?}"));
    for ou in [ROOT, &parent] {
        trial.settle().await;
        move_account(trial, &account, ou);
    }
}

pub fn move_account(trial: &mut Trial, account: &str, to: &str) {
    trial.bed.sim().move_account(account, to);
    trial.note(format!("move: {account} to {to}"));
}

/// A push changes a set in all its accounts while a resource fails in all of them, or in the first.
pub async fn push_into_failures(trial: &mut Trial, cast: &Cast, rng: &mut Rng) {
    let reason = outsiders::resource_error(rng);
    let failing = if chance(rng, 70) { &cast.accounts[..] } else { &cast.accounts[..1] };
    failing.iter().for_each(|account| trial.bed.sim().fail_deployments(account, &reason));
    trial.note(format!("fail-resources: {failing:?} with {reason}"));

    let mut policy = trial.policy().clone();
    let rules = policy.sets.get_mut(&pick(rng, &cast.sets).0).expect("every set has rules");
    match (rng.u8(..3), &mut rules.targets) {
        (0, Targets::Declared { ous, .. }) => ous.clear(),
        (1, Targets::Declared { regions, .. }) => policies::change_regions(regions, rng),
        _ => rules.tier = Some((cast.ous[0].clone(), rng.u32(..100))),
    }
    trial.push(policy).await;
    for _ in 0..rng.u8(1..=2) {
        sweep(trial, "instances").await;
        trial.settle().await;
    }
    failing.iter().for_each(|account| trial.bed.sim().allow_deployments(account));
}

/// A janitor strikes in an account that lacks the role for the gentle repair.
pub fn delete_a_resource_out_of_reach(trial: &mut Trial, cast: &Cast, rng: &mut Rng) {
    let set = &pick(rng, &cast.sets).0;
    let Some((account, region)) = outsiders::some_instance(&trial.bed.sim(), set, rng) else { return };
    let at = (set.as_str(), account.as_str(), region.as_str());
    trial.bed.sim().remove_role(&account, stackmend_sim::MemberRole::Repair);
    trial.note(format!("remove-repair-role: {at:?}"));
    if trial.bed.sim().resource(at, "Rule").is_some() {
        trial.bed.sim().janitor_delete(at, "Rule");
        trial.note(format!("janitor: {at:?}"));
    }
}

/// A push drops the one of a set's two regions that has the account's role. False if no set has such a region.
pub async fn drop_a_home_region(trial: &mut Trial, cast: &Cast) -> bool {
    let mut policy = trial.policy().clone();
    for (set, contents) in &cast.sets {
        let targets = &mut policy.sets.get_mut(set).expect("every set has rules").targets;
        if let (Some((home, _)), Targets::Declared { regions, .. }) = (contents.home_role(), targets)
            && regions.len() == 2
        {
            regions.retain(|region| region != home);
            trial.push(policy).await;
            sweep(trial, "instances").await;
            return true;
        }
    }
    false
}

/// A reorganisation, a change that fails, or two changes of policy at once.
pub async fn change_many_accounts(trial: &mut Trial, cast: &Cast, rng: &mut Rng) {
    match rng.u8(..3) {
        0 => {
            for account in &cast.accounts[..rng.usize(3..10)] {
                let to = pick(rng, &cast.ous);
                if trial.bed.sim().account(account).parent.as_ref() != Some(to) {
                    move_account(trial, account, to);
                }
            }
        }
        1 => push_into_failures(trial, cast, rng).await,
        _ => {
            let once = policies::amended(trial.policy(), cast, rng);
            trial.push(policies::amended(&once, cast, rng)).await;
            sweep(trial, "instances").await;
        }
    }
}
