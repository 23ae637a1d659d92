//! One seed: a random organization, policy and history, played to its end.

mod calendar;
mod faults;
mod kept_data;
mod organization;
mod outsiders;
mod plain_stacks;
mod policies;
mod restless_stacks;
mod sequences;
mod slow_aws;
mod stories;

use std::time::Duration;

use fastrand::Rng;
use stackmend_beds::Bed;
use stackmend_sim::RevertDrift;
use tokio::time::sleep;

use crate::{
    policy::Mode,
    trial::{Evidence, Trial},
};
use organization::{Cast, organization};
use policies::amended;
use sequences::fight;
use stories::Story;

fn chance(rng: &mut Rng, percent: u8) -> bool {
    rng.u8(..100) < percent
}

fn pick<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}

pub async fn play(seed: u64) -> Evidence {
    // Neighbouring seeds would otherwise begin alike.
    let rng = &mut Rng::with_seed(seed).fork();
    let (mut sim, mut cast, mut policy) = organization(seed, rng);
    // A fight needs several things to go right in a row, which chance seldom arranges.
    let opens_with_fight = seed % 50 == 49;
    if opens_with_fight {
        sim.switches.revert_drift = RevertDrift::Works;
        policy.sets.values_mut().for_each(|rules| rules.mode = Mode::Auto);
    }
    // They have a generator of their own, so that the rest of a history does not depend on them.
    let plain_rng = &mut Rng::with_seed(!seed).fork();
    let slow_rng = &mut Rng::with_seed(seed.rotate_left(32)).fork();
    let plain_stacks = match seed % 5 == 1 {
        true => plain_stacks::add(&mut sim, &cast, &mut policy, seed % 10 == 1, plain_rng),
        false => Vec::new(),
    };
    let restless_rng = &mut Rng::with_seed(seed.rotate_left(16)).fork();
    let restless_stacks = match seed % 10 == 3 {
        true => restless_stacks::add(&mut sim, &cast, &mut policy, restless_rng),
        false => Vec::new(),
    };
    policy.calendar = calendar::draw(seed, &cast);
    let switches = format!("switches: {:?}", sim.switches);
    // Odd seeds split their sweeps, into shards of two or three accounts.
    let mut trial = Trial::start(sim, seed, (seed % 2 == 1).then_some(2 + usize::from(seed % 4 == 1)));
    trial.note(switches);
    trial.push(policy).await;
    if opens_with_fight {
        fight(&mut trial, &cast, rng).await;
    }
    let story = Story::of(seed);
    if let Some(story) = story {
        story.play(&mut trial, &cast, rng).await;
    }
    // Few random steps touch more than one account, and then the others would be there for nothing.
    if cast.accounts.len() > 3 {
        sequences::change_many_accounts(&mut trial, &cast, rng).await;
    }
    let events = faults::event_faults(rng);
    trial.bed.set_event_faults(events);
    for (fault, rate) in [("lose", events.lost), ("double", events.doubled), ("reorder", events.reordered)] {
        if rate > 0.0 {
            trial.note(format!("{fault}-events: {rate}"));
        }
    }

    // One history in thirty is of a healthy organization, and one story in two is the whole history.
    let (odds_of_none, most) = if story.is_some() { (50, 2) } else { (3, 4) };
    let steps = if chance(rng, odds_of_none) { 0 } else { rng.u8(1..=most) };
    for _ in 0..steps {
        if chance(rng, 50) {
            let fault = faults::arm(&trial.bed, rng);
            trial.note(format!("arm-fault: {fault}"));
        }
        let deed = plain_stacks::janitor(&mut trial.bed.sim(), &plain_stacks, plain_rng);
        deed.into_iter().for_each(|deed| trial.note(deed));
        let deed = restless_stacks::janitor(&mut trial.bed.sim(), &restless_stacks, restless_rng);
        deed.into_iter().for_each(|deed| trial.note(deed));
        let hung = if seed % 7 == 3 { slow_aws::meddle(&mut trial, &cast, slow_rng).await } else { None };
        step(&mut trial, &mut cast, rng).await;
        if chance(rng, 8) {
            trial.run_for(Duration::from_secs(rng.u64(..90))).await;
            let account = rng.bool().then(|| pick(rng, &cast.accounts).clone());
            trial.pause(account, rng.bool()).await;
        }
        wait(&mut trial, rng).await;
        if chance(rng, 8) {
            trial.reject().await;
        }
        if chance(rng, 40) {
            let keeps_data = kept_data::is_drawn(seed) && rng.bool();
            trial.approve_with(usize::from(chance(rng, 15)), chance(rng, 25), keeps_data).await;
            if chance(rng, 10) {
                trial.reject().await;
            }
            wait(&mut trial, rng).await;
        }
        if rng.bool() {
            trial.resume().await;
        }
        hung.into_iter().for_each(|stack| stack.release(&mut trial));
    }
    calendar::lift(&mut trial).await;
    let depth = needed_depth(&trial);
    if chance(rng, 50) {
        let policy = chance(rng, 60).then(|| amended(trial.policy(), &cast, rng));
        trial.preview_and_run(policy, depth).await;
    }
    trial.close(depth).await
}

async fn step(trial: &mut Trial, cast: &mut Cast, rng: &mut Rng) {
    if chance(rng, 20) && sequences::drop_a_home_region(trial, cast).await {
        return;
    }
    match rng.u8(..100) {
        ..22 => {
            trial.push(amended(trial.policy(), cast, rng)).await;
            sweep(trial, "instances").await;
        }
        22..24 => fight(trial, cast, rng).await,
        24..29 => sequences::move_away_from_an_override(trial, cast, rng).await,
        29..32 => sequences::move_out_and_back(trial, cast, rng).await,
        32..37 => sequences::push_into_failures(trial, cast, rng).await,
        37..39 => sequences::delete_a_resource_out_of_reach(trial, cast, rng),
        _ => {
            let deed = (0..5).find_map(|_| outsiders::meddle(&mut trial.bed.sim(), cast, rng));
            deed.into_iter().for_each(|deed| trial.note(deed));
            if chance(rng, 15) {
                sweep(trial, if rng.bool() { "instances" } else { "stacks" }).await;
            }
        }
    }
}

async fn sweep(trial: &mut Trial, depth: &str) {
    trial.note(format!("sweep: {depth}"));
    trial.start_sweep(depth).await;
}

/// The next step comes in the middle of the pipeline's work, after it, or much later.
async fn wait(trial: &mut Trial, rng: &mut Rng) {
    match rng.u8(..20) {
        ..=6 => _ = trial.run_for(Duration::from_secs(rng.u64(..150))).await,
        7 | 8 => {
            trial.run_for(Duration::from_secs(rng.u64(5..90))).await;
            trial.expire_leases().await;
            sweep(trial, "stacks").await;
        }
        9 => {
            trial.settle().await;
            sleep(Duration::from_hours(rng.u64(1..30))).await;
        }
        _ => trial.settle().await,
    }
}

/// The shallowest sweep that can see all that was done. Shallow sweeps lean most on the caches.
fn needed_depth(trial: &Trial) -> &'static str {
    let did = |deeds: &[&str]| deeds.iter().any(|deed| trial.has_step(deed));
    if did(&["janitor", "hotfix"]) {
        "drift"
    } else if did(&[
        "missed-update",
        "override",
        "delete-stack",
        "fail-rollback",
        "hang-stack",
        "update-after-the-edit",
        "return-after-the-edit",
    ]) {
        "stacks"
    } else {
        "instances"
    }
}
