//! What listing plain stacks adds to the sweeps and to a flood of deletions.

use stackmend_beds::Bed;
use stackmend_sim::templates;

use super::{events, sweeps::scheduled};
use crate::figures::Figures;
use crate::reference::{Reference, policy};
use crate::tally::Tally;

async fn calls_of_sweeps(reference: &Reference) -> [usize; 2] {
    // The first fills the caches.
    reference.expect_health(scheduled("stacks")).await;
    let mut calls = [0; 2];
    for (calls, sweep) in calls.iter_mut().zip(["stacks", "instances"]) {
        *calls = Tally::of(&reference.bed, async || reference.expect_health(scheduled(sweep)).await)
            .await
            .calls
            .len();
    }
    calls
}

/// Each account and region has one listed stack and one that is not.
pub async fn measure(accounts: usize, deletions: usize, figures: &mut Figures) {
    let reference = Reference::start(accounts).await;
    let Reference { bed, org, .. } = &reference;
    let mut listed = Vec::new();
    for (account, region) in
        org.accounts.iter().flat_map(|account| org.regions.iter().map(move |it| (account, it)))
    {
        listed.push(bed.sim().add_stack(account, region, "CDKToolkit", templates::STATELESS));
        bed.sim().add_stack(account, region, "scratch", templates::STATELESS);
    }
    let without = calls_of_sweeps(&reference).await;
    let entry =
        serde_json::json!({"names": ["CDK*"], "ous": org.ous, "regions": org.regions, "mode": "auto"});
    bed.push(&format!("{}stacks: [{entry}]\n", policy(org, "0"))).await;
    let with = calls_of_sweeps(&reference).await;
    figures.count("plain_stacks_listed", listed.len());
    figures.amount("plain_stacks_calls_added_to_daily_sweep", with[0] as f64 - without[0] as f64);
    figures.amount("plain_stacks_calls_added_to_hourly_sweep", with[1] as f64 - without[1] as f64);

    let tally = Tally::of(bed, async || events::delete_unmanaged(&reference, deletions).await).await;
    figures.count("plain_stacks_deletions_events", deletions);
    figures.count("plain_stacks_deletions_executions", tally.executions);

    let has_rule = |stack: &str| {
        let sim = bed.sim();
        sim.stack_by_id(stack).and_then(|stack| sim.live_resource(stack, "Rule")).is_some()
    };
    let tally = Tally::of(bed, async || bed.sim().janitor_delete_by_stack_id(&listed[0], "Rule")).await;
    assert!(has_rule(&listed[0]), "a deletion in a listed stack is repaired");
    figures.calls("plain_stacks_restore", &tally);
    bed.sim().fail_rollback(&listed[1], "Rule", "The target is gone");
    let output = bed.reconcile(scheduled("stacks")).await.expect("the sweep succeeds");
    assert_eq!(output["open"][0]["stack"], "CDKToolkit", "the daily sweep reads the listed stacks");
}
