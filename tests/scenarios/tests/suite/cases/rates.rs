//! Sharing AWS's rate quotas.

use std::time::Duration;

use stackmend_beds::Machine;
use stackmend_core::model::{AccountRegion, Depth, Scope};
use stackmend_sim::{Outcome, RateLimits};

use super::scene::*;

scenarios! {
    fast: an_event_goes_before_sweeps,
        sets_that_write_at_once_stay_within_half_of_the_quota,
        sweeps_and_an_event_share_a_members_quota,
}

fn names(count: usize) -> Vec<String> {
    (0..count).map(|n| format!("set-{n}")).collect()
}

/// From a move to its first write, while six executions with this input read many sets.
async fn seconds_to_repair_beside(kind: BedKind, input: Value) -> i64 {
    let mut sim = with_baseline(templates::STATELESS);
    names(30).iter().for_each(|name| deploy(&mut sim, name, templates::STATELESS, &["Prod"]));
    let scene = Scene::start(kind, sim, &policy(WORKLOADS)).await;
    for _ in 0..6 {
        scene.start(Machine::Reconcile, input.clone()).await;
    }
    scene.pass_time(Duration::from_secs(10)).await;
    let moved = scene.now();
    scene.move_to(DEV, "Sandbox");
    scene.settle().await;
    scene.sim().writes()[0].at.duration_since(moved).as_secs()
}

async fn an_event_goes_before_sweeps(kind: BedKind) {
    let beside_sweeps = seconds_to_repair_beside(kind, json!({"trigger": "sweep-instances"})).await;
    let beside_people = seconds_to_repair_beside(kind, json!({})).await;
    assert!(beside_sweeps < 10 && beside_people > 15, "{beside_sweeps} s and {beside_people} s");
}

/// With managed execution a paced read comes between the checks and the write.
async fn sets_that_write_at_once_stay_within_half_of_the_quota(kind: BedKind) {
    let (mut sim, names) = (organization(), names(6));
    for (n, name) in names.iter().enumerate() {
        let spec = SetSpec::service_managed(name, templates::STATELESS);
        sim.add_set(if n % 2 == 0 { spec.managed_execution() } else { spec });
        sim.deploy(name, &[&ou(&sim, "Workloads")], &[EU]);
    }
    sim.settings.rate_limits = RateLimits::Half;
    let sets: Vec<_> = names.iter().map(|name| (name.as_str(), WORKLOADS)).collect();
    let scene = Scene::start(kind, sim, &policy_of("", &sets)).await;
    scene.move_to(PLAY, "Prod");
    scene.settle().await;

    assert_eq!(scene.writes(), ["CreateStackInstances"; 6]);
    assert!(scene.sim().calls().iter().all(|call| call.outcome != Outcome::RateLimited));
}

/// A sweep books a member's quota for seconds at a time.
async fn sweeps_and_an_event_share_a_members_quota(kind: BedKind) {
    let (mut sim, names) = (organization(), names(25));
    names.iter().for_each(|name| deploy(&mut sim, name, templates::STATELESS, &["Prod"]));
    sim.settings.rate_limits = RateLimits::Half;
    let sets: Vec<_> = names
        .iter()
        .map(|name| (name.as_str(), "targets: {ous: [/Workloads/Prod], regions: [eu-west-1]}"))
        .collect();
    let scene = Scene::start(kind, sim, &policy_of("", &sets)).await;
    while Scope::rolling_drift(scene.now()).depth_at(&place(), None) < Depth::Drift {
        tokio::time::sleep(Duration::from_hours(24)).await;
    }
    scene.start(Machine::Reconcile, json!({"trigger": "sweep-drift"})).await;
    scene.until_it_sends("DetectStackDrift").await;
    scene.start(Machine::Reconcile, json!({"trigger": "sweep-drift"})).await;
    scene.pass_time(Duration::from_secs(10)).await;
    let deleted = scene.now();
    scene.after(|sim| sim.janitor_delete(("set-0", PROD, EU), "Rule")).await;

    let sim = scene.sim();
    assert!(sim.writes()[0].at.duration_since(deleted).as_secs() < 90);
    assert!(sim.calls().iter().filter(|call| call.api == "DetectStackDrift").count() > 50);
    assert!(sim.calls().iter().all(|call| call.outcome != Outcome::RateLimited));
}

fn place() -> AccountRegion {
    AccountRegion { account: PROD.parse().unwrap(), region: EU.parse().unwrap() }
}
