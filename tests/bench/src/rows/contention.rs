//! Every function at once, on an AWS that grants only half of each quota.

use std::time::Duration;

use serde_json::json;
use stackmend_beds::{Bed, Machine};
use stackmend_sim::{RateLimits, SetUpdate};

use super::sweeps::scheduled;
use crate::figures::Figures;
use crate::reference::Reference;
use crate::tally::Tally;

pub async fn measure(reference: &mut Reference, figures: &mut Figures) {
    let (moved, robbed) = (reference.take_account(0), reference.take_account(6));
    let Reference { bed, org, .. } = &*reference;
    let at = (org.shared_sets[6].as_str(), robbed.as_str(), org.regions[0].as_str());
    bed.sim().settings.rate_limits = RateLimits::Half;
    let tally = Tally::of(bed, async || {
        bed.start(Machine::Reconcile, json!({})).await;
        bed.start(Machine::Reconcile, scheduled("instances")).await;
        bed.sim().update_set(&org.unit_sets[1], SetUpdate::new());
        bed.pass_time(Duration::from_secs(10)).await;
        bed.sim().move_account(&moved, &org.ous[1]);
        bed.sim().janitor_delete(at, "Rule");
    })
    .await;
    bed.sim().settings.rate_limits = RateLimits::Aws;
    reference.expect_unit_set(&moved, 1);
    assert!(bed.sim().resource(at, "Rule").is_some(), "the rule is restored");
    figures.count("half_quota_calls", tally.calls.len());
    figures.count("half_quota_throttled", tally.throttled());
}
