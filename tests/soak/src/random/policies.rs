//! Random parts of a policy, and random changes to one.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::{chance, organization::Cast, pick};
use crate::{
    REGIONS,
    policy::{ALLOWANCES, Mode, Policy, Targets},
};

pub fn mode(rng: &mut Rng) -> Mode {
    match rng.u8(..20) {
        0 => Mode::Report,
        1 | 2 => Mode::Approve,
        _ => Mode::Auto,
    }
}

pub fn modes(ous: &[String], rng: &mut Rng) -> BTreeMap<String, Mode> {
    let mut modes = BTreeMap::new();
    for ou in ous {
        modes
            .extend(rng.bool().then(|| (ou.clone(), *pick(rng, &[Mode::Report, Mode::Approve, Mode::Auto]))));
    }
    modes
}

pub fn allowances(rng: &mut Rng) -> BTreeSet<&'static str> {
    let odds = |allowance| if ["delete-data", "recreate-removed"].contains(&allowance) { 25 } else { 60 };
    ALLOWANCES.into_iter().filter(|allowance| chance(rng, odds(*allowance))).collect()
}

pub fn disposable(rng: &mut Rng) -> BTreeSet<&'static str> {
    let types = ["AWS::Logs::LogGroup", "AWS::SQS::Queue", "Custom::*"];
    types.into_iter().filter(|_| chance(rng, 20)).collect()
}

/// The same policy with one thing changed.
pub fn amended(policy: &Policy, cast: &Cast, rng: &mut Rng) -> Policy {
    let mut policy = policy.clone();
    let rules = policy.sets.get_mut(&pick(rng, &cast.sets).0).expect("every set has rules");
    match (rng.u8(..23), &mut rules.targets) {
        (0..=3, Targets::Declared { ous, .. }) => {
            let ou = pick(rng, &cast.ous);
            if !ous.remove(ou) {
                ous.insert(ou.clone());
            }
        }
        (4..=7, Targets::Declared { regions, .. }) => change_regions(regions, rng),
        (0..=3, Targets::Live) => {
            let ous = [pick(rng, &cast.ous).clone()].into();
            rules.targets = Targets::Declared { ous, regions: vec![REGIONS[0].into()] };
        }
        (..=8, _) if rules.excluded_account.is_some() => rules.excluded_account = None,
        (..=8, _) => rules.excluded_account = Some(pick(rng, &cast.accounts).clone()),
        (9..=11, _) if rules.tier.is_some() => rules.tier = None,
        (9..=13, _) => rules.tier = Some((pick(rng, &cast.ous).clone(), rng.u32(..100))),
        (14..=15, _) => rules.requires_tag = true,
        (16, _) => {
            (rules.mode, rules.allow, rules.disposable) = (mode(rng), allowances(rng), disposable(rng))
        }
        (17 | 18, _) => rules.modes = modes(&cast.ous, rng),
        (19 | 20, _) if rules.further_target.is_some() => rules.further_target = None,
        (19 | 20, _) => {
            rules.further_target =
                Some((pick(rng, &cast.ous).clone(), vec![pick(rng, &REGIONS).to_string()]));
        }
        (21, _) if policy.protected_ou.is_some() => policy.protected_ou = None,
        _ => policy.protected_ou = Some(pick(rng, &cast.ous).clone()),
    }
    policy
}

/// Drops one of two regions, adds a second, or mistypes the only one.
pub fn change_regions(regions: &mut Vec<String>, rng: &mut Rng) {
    match REGIONS.iter().find(|region| !regions.iter().any(|listed| listed == *region)) {
        None => _ = regions.remove(rng.usize(..regions.len())),
        Some(other) if rng.bool() => regions.insert(rng.usize(..=regions.len()), other.to_string()),
        Some(other) => *regions = vec![other.to_string()],
    }
}
