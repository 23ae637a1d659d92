//! Sweeps whose calls are too many to keep, each of which has to find a planted fault.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use stackmend_beds::{Bed, Machine};
use stackmend_sim::{Call, HUB_ACCOUNT, Outcome};

use super::{note_limits, reference};
use crate::figures::Figures;
use crate::reference::Reference;
use crate::rows::sweeps::scheduled;
use crate::tally::Consumption;

/// What is kept of a sweep's calls.
#[derive(Default)]
struct Calls {
    by_api: BTreeMap<String, usize>,
    throttled: usize,
    /// From the first page of instances to the last one that comes before any read in a member account.
    listing: Option<(Timestamp, Timestamp)>,
    members_were_read: bool,
    first_write: Option<Timestamp>,
    /// When each account that is still being checked for drift was last asked about it.
    detecting: BTreeMap<String, Timestamp>,
}

impl Calls {
    fn add(&mut self, call: Call) {
        self.throttled += usize::from(call.outcome == Outcome::RateLimited);
        self.members_were_read |= call.caller.account != HUB_ACCOUNT;
        if call.api == "ListStackInstances" && !self.members_were_read {
            self.listing.get_or_insert((call.at, call.at)).1 = call.at;
        }
        self.first_write = self.first_write.or(call.write.then_some(call.at));
        if call.api.contains("Drift") {
            self.detecting.insert(call.caller.account, call.at);
        }
        if call.service != "sts" {
            *self.by_api.entry(call.api).or_default() += 1;
        }
    }

    fn count(&self, api: &str) -> usize {
        self.by_api.get(api).copied().unwrap_or_default()
    }
}

/// Lets time pass until `is_far_enough`, or until the pipeline is at rest.
async fn follow(reference: &Reference, calls: &mut Calls, is_far_enough: impl Fn(&Calls) -> bool) {
    let bed = &reference.bed;
    while !is_far_enough(calls) && (bed.deliver_pending().await || bed.is_busy().await) {
        bed.pass_time(Duration::from_secs(2)).await;
        bed.sim().take_calls().into_iter().for_each(|call| calls.add(call));
        bed.forget_calls();
        // The drift results of every stack would not fit in memory. The last account has the planted edit.
        let is_done = |account: &String, at: &mut Timestamp| {
            bed.now().duration_since(*at).as_mins() >= 2 && Some(account) != reference.org.accounts.last()
        };
        calls
            .detecting
            .extract_if(.., is_done)
            .for_each(|(account, _)| bed.sim().reset_generated_account(&account));
    }
}

/// Gives the sweep's calls and its output.
async fn sweep(reference: &Reference, figures: &mut Figures, work: &str, input: Value) -> (Calls, Value) {
    let (bed, mut calls) = (&reference.bed, Calls::default());
    bed.sim().take_calls();
    let (before, started) = (bed.usage(), bed.now());
    let arn = bed.start(Machine::Reconcile, input).await;
    follow(reference, &mut calls, |_| false).await;

    let seconds = bed.now().duration_since(started).as_secs_f64();
    let listing = calls.listing.map_or(0.0, |(first, last)| last.duration_since(first).as_secs_f64());
    figures.amount(&format!("{work}_seconds"), seconds);
    figures.amount(&format!("{work}_seconds_besides_listing"), seconds - listing);
    figures.count(&format!("{work}_calls"), calls.by_api.values().sum());
    figures.count(&format!("{work}_throttled"), calls.throttled);
    figures.consumption(work, Consumption::since(&before, bed));
    let execution = bed.executions().await.into_iter().find(|it| it.arn == arn).expect("it was started");
    (calls, execution.outcome.expect("it has ended").expect("the sweep succeeds"))
}

pub async fn stacks(accounts: usize, figures: &mut Figures) {
    let mut reference = reference(accounts, |_, _| {}).await;
    let places = accounts * reference.org.regions.len();
    for work in ["paced_first_stacks_sweep", "paced_stacks_sweep"] {
        let (calls, output) = sweep(&reference, figures, work, scheduled("stacks")).await;
        assert_eq!(output["status"], "healthy", "{output}");
        assert!(calls.count("DescribeStacks") >= places, "the sweep reads every account and region");
    }
    sweep(&reference, figures, "paced_quiet_sweep", scheduled("instances")).await;

    for (during, api, begun) in
        [("listing", "ListStackInstances", accounts / 10), ("member_reads", "DescribeStacks", places / 10)]
    {
        let (account, mut calls) = (reference.take_account(0), Calls::default());
        let Reference { bed, org, .. } = &reference;
        bed.start(Machine::Reconcile, scheduled("stacks")).await;
        follow(&reference, &mut calls, |calls| calls.count(api) > begun).await;
        assert!(bed.is_busy().await, "the sweep is still running");
        bed.sim().move_account(&account, &org.ous[1]);
        let moved = bed.now();
        follow(&reference, &mut calls, |_| false).await;
        reference.expect_unit_set(&account, 1);
        let latency = calls.first_write.expect("a repair was requested").duration_since(moved);
        figures.amount(&format!("paced_move_during_{during}_latency_seconds"), latency.as_secs_f64());
        figures.count(&format!("paced_move_during_{during}_throttled"), calls.throttled);
    }
    let tally = reference.move_accounts(1, Duration::ZERO).await;
    figures.calls("paced_move", &tally);
    note_limits(&reference.bed, figures);
}

/// Of every stack, with the instances listed afresh.
pub async fn drift(accounts: usize, figures: &mut Figures) {
    let reference = reference(accounts, |_, _| {}).await;
    let Reference { bed, org, .. } = &reference;
    let at = (org.shared_sets[0].as_str(), org.accounts[accounts - 1].as_str(), org.regions[0].as_str());
    bed.sim().silently(|sim| sim.hotfix(at, "Role", "MaxSessionDuration", 43_200));
    let (calls, output) = sweep(&reference, figures, "paced_full_drift", json!({"depth": "drift"})).await;
    let stacks: usize = bed.sim().sets().map(|set| set.instances().count()).sum();
    assert!(calls.count("DetectStackDrift") >= stacks, "each of {stacks} stacks is checked: {output}");
    assert_eq!(output["findings"], 1, "the edit is found, and nothing else: {output}");
    note_limits(bed, figures);
}
