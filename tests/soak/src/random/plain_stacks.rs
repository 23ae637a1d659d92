//! Stacks that no set owns, listed and not, and a janitor's visits to them.

use fastrand::Rng;
use stackmend_sim::{AccountState, Sim, templates::STATELESS};

use super::{organization::Cast, pick};
use crate::{
    REGIONS,
    policy::{LISTED_STACK, Mode, Policy},
};

/// Returns their ids. The name, the region and the OU each keep some of them from being listed.
pub fn add(
    sim: &mut Sim,
    cast: &Cast,
    policy: &mut Policy,
    read_outputs: bool,
    rng: &mut Rng,
) -> Vec<String> {
    let mode = *pick(rng, &[Mode::Auto, Mode::Auto, Mode::Auto, Mode::Approve, Mode::Report]);
    policy.listed_stack = Some((cast.ous[0].clone(), mode));
    let mut stacks = Vec::new();
    for account in &cast.accounts {
        for (region, name) in
            [(REGIONS[0], LISTED_STACK), (REGIONS[0], "scratch"), (REGIONS[1], LISTED_STACK)]
        {
            let producer = sim.stack((&*cast.sets[0].0, &**account, region)).filter(|_| read_outputs);
            let template = producer.map_or(STATELESS.into(), |stack| reader_of(&stack.name));
            stacks.push(sim.add_stack(account, region, name, &template));
        }
    }
    stacks
}

fn reader_of(stack: &str) -> String {
    let output = format!("{{'Fn::GetStackOutput': {{StackName: {stack}, OutputName: Team}}}}");
    STATELESS.replace("Runs the nightly check", &output)
}

pub fn janitor(sim: &mut Sim, stacks: &[String], rng: &mut Rng) -> Option<String> {
    let resource = *pick(rng, &["Role", "Rule"]);
    let is_hit = |id: &&String| {
        let stack = sim.stack_by_id(id).expect("it was created");
        let account = sim.account(&stack.account);
        account.state == AccountState::Active && sim.live_resource(stack, resource).is_some() && rng.bool()
    };
    let hit: Vec<_> = stacks.iter().filter(is_hit).collect();
    hit.iter().for_each(|id| sim.janitor_delete_by_stack_id(id, resource));
    (!hit.is_empty()).then(|| format!("janitor-in-plain-stacks: {resource} of {hit:?}"))
}
