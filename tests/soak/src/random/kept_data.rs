//! Removals that keep data, and what can come between the edit and the deletion.

use std::sync::atomic::Ordering;

use fastrand::Rng;
use stackmend_beds::{
    Bed,
    fast::{Fault, Moment},
};
use stackmend_sim::{ROOT, SetUpdate, Sim};

use super::{chance, organization::Cast, pick, sequences::move_account};
use crate::{
    policy::Policy,
    templates::{Contents, Extra, Main, RELEASE},
    trial::Trial,
};

pub fn is_drawn(seed: u64) -> bool {
    [5, 6].contains(&(seed % 8))
}

pub fn shape_contents(contents: &mut Contents, rng: &mut Rng) {
    contents.main = *pick(rng, &[Main::Bucket, Main::Bucket, Main::Queue]);
    contents.extras.extend(chance(rng, 40).then_some(Extra::Emptier));
}

/// A push refuses `keep-data` for a set whose stacks AWS deletes by itself.
pub fn choose_for_most_sets(sim: &Sim, policy: &mut Policy, rng: &mut Rng) {
    for (name, rules) in &mut policy.sets {
        let setting = &sim.set(name).auto_deployment;
        rules.keeps_data = (!setting.enabled || setting.retain_stacks) && chance(rng, 80);
    }
}

/// The first account leaves every target. If the policy holds that, someone approves with `keep_data`.
pub async fn remove_with_disturbance(trial: &mut Trial, cast: &Cast, rng: &mut Rng) {
    let ((set, contents), account) = (cast.sets[0].clone(), cast.accounts[0].clone());
    let (home, calls) = (cast.ous[0].clone(), rng.u32(1..45));
    let mut after_the_edit = |deed: &str, act: Box<dyn FnOnce(&mut Sim) + Send>| {
        let is_closing = trial.is_closing.clone();
        let act = move |sim: &mut Sim| _ = (!is_closing.load(Ordering::Relaxed)).then(|| act(sim));
        trial.bed.sim().after_calls("ExecuteChangeSet", 1, move |sim| sim.after_calls("*", calls, act));
        trial.note(format!("{deed}: {calls} calls later"));
    };
    match rng.u8(..10) {
        ..=3 => {
            let update = match rng.bool() {
                true => SetUpdate::new().parameter(RELEASE, "zq-later"),
                false => SetUpdate::new().template(&contents.template(&set, rng.u32(1..5))),
            };
            let act = move |sim: &mut Sim| {
                let is_accepted = !sim.set(&set).is_busy() || sim.set(&set).managed_execution;
                _ = is_accepted.then(|| sim.update_set(&set, update));
            };
            after_the_edit("update-after-the-edit", Box::new(act));
        }
        4 | 5 => {
            let account = account.clone();
            let act = move |sim: &mut Sim| {
                if sim.account(&account).parent.as_deref() == Some(ROOT) {
                    sim.move_account(&account, &home);
                }
            };
            after_the_edit("return-after-the-edit", Box::new(act));
        }
        6..=8 => {
            let crash = Fault::Crash {
                nth: rng.usize(10..150),
                moment: *pick(rng, &[Moment::Before, Moment::After]),
            };
            trial.bed.inject(crash);
            trial.note(format!("arm-fault: {crash:?}"));
        }
        _ => {}
    }
    move_account(trial, &account, ROOT);
    trial.settle().await;
    if chance(rng, 70) {
        trial.approve_with(0, false, true).await;
        trial.settle().await;
    }
}
