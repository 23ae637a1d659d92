//! The time from an event until the organization is right, beside the least that AWS's pace allows.

use std::time::Duration;

use jiff::SignedDuration;
use serde_json::json;
use stackmend_beds::{Bed, Machine};
use stackmend_sim::{ROOT, Settings, Sim};

use super::{note_limits, reference};
use crate::figures::Figures;
use crate::reference::{Reference, policy};

const GRACE: SignedDuration = SignedDuration::from_mins(10);
const MAX_CONCURRENT: usize = 25;
const DROPPED_ACCOUNTS: usize = 200;
/// A guess, within the minute that AWS gives for a queue.
const DELETION: SignedDuration = SignedDuration::from_secs(30);

async fn time(
    reference: &Reference,
    figures: &mut Figures,
    (work, floor): (&str, SignedDuration),
    is_right: impl Fn(&Sim) -> bool,
) {
    let (bed, started) = (&reference.bed, reference.bed.now());
    while !is_right(&bed.sim()) {
        assert!(bed.now().duration_since(started).as_hours() < 12, "{work} is repaired");
        bed.pass_time(Duration::from_secs(1)).await;
    }
    let seconds = bed.now().duration_since(started).as_secs_f64();
    figures.amount(&format!("until_right_{work}_seconds"), seconds);
    figures.amount(&format!("until_right_{work}_floor_seconds"), floor.as_secs_f64());
    figures.amount(&format!("until_right_{work}_times_the_floor"), seconds / floor.as_secs_f64());
    bed.settle().await;
}

pub async fn measure(accounts: usize, figures: &mut Figures) {
    let (mut ou, mut dropped) = (String::new(), Vec::new());
    let mut reference = reference(accounts, |sim, org| {
        ou = sim.add_ou(ROOT, "Dropped");
        dropped
            .extend((0..DROPPED_ACCOUNTS).map(|number| sim.add_account(&ou, &format!("dropped-{number}"))));
        sim.deploy(&org.unit_sets[1], &[&ou], &Vec::from_iter(org.regions.iter().map(String::as_str)));
    })
    .await;
    let (moved, edited) = (reference.take_account(0), reference.take_account(3));
    let Reference { bed, org, .. } = &reference;
    let operation =
        format!("defaults: {{operation: {{max_concurrent: {MAX_CONCURRENT}, regions: parallel}}, ");
    let without_the_ou = policy(org, &format!("{}m", GRACE.as_mins())).replace("defaults: {", &operation);
    let targets = json!([org.ous[1]]).to_string();
    bed.push(&without_the_ou.replace(&targets, &json!([org.ous[1], ou]).to_string())).await;
    // As the daily sweep leaves every account.
    let swept = Vec::from_iter(dropped.iter().chain([&moved, &edited]));
    reference.expect_health(json!({"accounts": swept, "depth": "stacks"})).await;
    let pace = Settings::aws_pace();
    let batch = pace.account_duration.expect("AWS's pace has one");
    let stacks = |sim: &Sim, set: &str, account: &str| {
        org.regions.iter().filter(|region| sim.stack((set, account, region)).is_some()).count()
    };

    // The two sets' operations can run side by side.
    bed.sim().move_account(&moved, &org.ous[1]);
    let has_moved =
        |sim: &Sim| [0, 1].map(|unit| stacks(sim, &org.unit_sets[unit], &moved)) == [0, org.regions.len()];
    time(&reference, figures, ("move", GRACE + batch), has_moved).await;

    // CloudTrail reports the deletion as it begins.
    let at = (org.shared_sets[2].as_str(), edited.as_str(), org.regions[1].as_str());
    let gone = bed.now() + DELETION;
    bed.sim().janitor_delete_slowly(at, "Role", DELETION);
    let floor = pace.drift_duration.max(DELETION) + pace.change_set_duration + pace.stack_duration;
    let is_back = |sim: &Sim| sim.now() > gone && sim.resource(at, "Role").is_some();
    time(&reference, figures, ("restored_role", floor), is_back).await;

    // One account goes first. An edit of the policy has no grace period.
    bed.push(&without_the_ou).await;
    bed.start(Machine::Reconcile, json!({"trigger": stackmend_engine::push::TRIGGER})).await;
    let floor = batch * (1 + (DROPPED_ACCOUNTS - 1).div_ceil(MAX_CONCURRENT)) as i32;
    let are_gone = |sim: &Sim| dropped.iter().all(|account| stacks(sim, &org.unit_sets[1], account) == 0);
    time(&reference, figures, ("dropped_ou", floor), are_gone).await;
    note_limits(bed, figures);
}
