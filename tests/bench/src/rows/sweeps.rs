//! Sweeps of a healthy organization, each followed by proof that such a sweep sees a fault.

use serde_json::{Value, json};
use stackmend_beds::Bed;
use stackmend_sim::{SetUpdate, Skip};

use crate::figures::Figures;
use crate::reference::Reference;
use crate::tally::{Consumption, Tally};

pub fn scheduled(sweep: &str) -> Value {
    json!({"trigger": format!("sweep-{sweep}")})
}

async fn measure(reference: &Reference, figures: &mut Figures, work: &str, input: Value) -> Tally {
    let before = reference.bed.usage();
    let tally = Tally::of(&reference.bed, async || reference.expect_health(input).await).await;
    assert_eq!(tally.writes().count(), 0, "a healthy organization gets no write");
    figures.calls(work, &tally);
    figures.consumption(work, Consumption::since(&before, &reference.bed));
    tally
}

pub async fn quiet(reference: &mut Reference, figures: &mut Figures) {
    reference.expect_health(scheduled("instances")).await;
    measure(reference, figures, "quiet_sweep", scheduled("instances")).await;

    // A move that sends no event, and that no operation on any set gives away.
    let account = reference.take_account(0);
    reference.bed.sim().silently(|sim| sim.move_account(&account, &reference.org.ous[1]));
    reference.bed.reconcile(scheduled("instances")).await.expect("the sweep succeeds");
    reference.expect_unit_set(&account, 1);
}

pub async fn full(reference: &Reference, figures: &mut Figures) {
    let tally = measure(reference, figures, "full_sweep", json!({})).await;
    let pages: usize = reference.bed.sim().sets().map(|set| set.instances().count().div_ceil(100)).sum();
    assert!(tally.count("ListStackInstances") >= pages, "a full sweep reads all {pages} pages");
    figures.count("full_sweep_instance_pages", pages);
}

pub async fn stacks(reference: &mut Reference, figures: &mut Figures) {
    measure(reference, figures, "first_stacks_sweep", scheduled("stacks")).await;
    let tally = measure(reference, figures, "stacks_sweep", scheduled("stacks")).await;
    // The stacks of an account and region fit one page.
    let pages = reference.accounts() * reference.org.regions.len();
    assert!(tally.count("DescribeStacks") >= pages, "the sweep reads every account and region");
    figures.amount("stacks_sweep_member_calls_per_page", tally.member_calls().count() as f64 / pages as f64);

    let account = reference.take_account(1);
    let at = (reference.org.unit_sets[1].as_str(), account.as_str(), reference.org.regions[0].as_str());
    reference.bed.sim().silently(|sim| {
        sim.skip_updates(at, Skip::Once);
        sim.update_set(at.0, SetUpdate::new().parameter("Release", "swept"));
    });
    let release = || reference.bed.sim().stack(at).expect("a stack").parameters["Release"].clone();
    assert_ne!(release(), "swept");
    reference.bed.reconcile(scheduled("stacks")).await.expect("the sweep succeeds");
    assert_eq!(release(), "swept", "the sweep finds a stale stack");
}

/// Reads one account in seven.
pub async fn drift(reference: &Reference, figures: &mut Figures) {
    let tally = measure(reference, figures, "drift_sweep", scheduled("drift")).await;
    assert!(tally.count("DetectStackDrift") > 0, "the sweep detects drift");
}
