//! Listed plain stacks that differ from their template although nobody has edited them.

use fastrand::Rng;
use stackmend_sim::{AccountState, DriftFault, Sim, templates::RESTLESS};

use super::{chance, organization::Cast, pick};
use crate::{
    REGIONS,
    policy::{LISTED_STACK, Mode, Policy},
};

/// Returns their ids.
pub fn add(sim: &mut Sim, cast: &Cast, policy: &mut Policy, rng: &mut Rng) -> Vec<String> {
    policy.listed_stack = Some((cast.ous[0].clone(), Mode::Auto));
    let add = |account: &String| {
        let id = sim.add_stack(account, REGIONS[0], LISTED_STACK, RESTLESS);
        for (resource, fault, odds) in [
            ("Trusting", DriftFault::FalseTags, 50),
            ("Function", DriftFault::WriteOnly("Code".into()), 50),
            ("Endpoint", DriftFault::LowerCase("EndpointIdentifier".into()), 50),
            ("Service", DriftFault::ScalingNotRecognized, 25),
        ] {
            if chance(rng, odds) {
                sim.inject_drift_fault(&id, resource, fault);
            }
        }
        sim.auto_scale(&id, "Service", "DesiredCount", rng.u8(2..=5));
        id
    };
    cast.accounts.iter().map(add).collect()
}

pub fn janitor(sim: &mut Sim, stacks: &[String], rng: &mut Rng) -> Option<String> {
    let mut hit = Vec::new();
    for id in stacks {
        let resource = *pick(rng, &["Role", "Role", "Role", "Rule", "Key", "Secret"]);
        let stack = sim.stack_by_id(id).expect("it was created");
        let is_active = sim.account(&stack.account).state == AccountState::Active;
        if is_active && sim.live_resource(stack, resource).is_some() && chance(rng, 70) {
            sim.janitor_delete_by_stack_id(id, resource);
            hit.push(format!("{resource} of {id}"));
        }
    }
    (!hit.is_empty()).then(|| format!("janitor-in-restless-stacks: {hit:?}"))
}
