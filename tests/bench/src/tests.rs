//! The call counts that are deterministic, at a size that takes seconds.

use std::collections::BTreeMap;
use std::time::Duration;

use stackmend_beds::deployed::DeployedBed;
use stackmend_beds::fast::FastBed;
use stackmend_beds::{Bed, BedKind, Options};
use stackmend_sim::{Generated, Settings, Sim};

use crate::figures::Figures;
use crate::reference::Reference;
use crate::rows::{self, Row, first_hour::Newcomer};
use crate::tally::Tally;

#[track_caller]
fn at_most(figures: &Figures, name: &str, target: f64) {
    let figure = figures.get(name).expect("it was measured");
    assert!(figure <= target, "{name} is {figure}, over {target}");
}

#[test]
fn a_move_costs_the_same_in_a_larger_organization() {
    let [small, large] = [50, 150].map(|accounts| rows::measure(accounts, &[Row::Move]));
    assert_eq!(small.0["move_calls_by_api"], large.0["move_calls_by_api"]);
    at_most(&large, "move_calls", 60.0);
    at_most(&large, "move_before_a_sweep_calls", 64.0);
    at_most(&large, "move_latency_seconds", 15.0);
}

#[test]
fn a_quiet_sweep_lists_no_instance_and_a_full_one_each_page_once() {
    let figures = rows::measure(50, &[Row::FullSweep, Row::QuietSweep]);
    assert_eq!(figures.0["quiet_sweep_calls_by_api"].get("ListStackInstances"), None);
    assert_eq!(
        figures.0["full_sweep_calls_by_api"]["ListStackInstances"],
        figures.0["full_sweep_instance_pages"]
    );
    // The targets at 500 accounts, less the 23 more pages of accounts there.
    at_most(&figures, "quiet_sweep_calls", 55.0 - 23.0);
    at_most(&figures, "full_sweep_calls", 510.0 - 23.0 - 404.0 + 42.0);
}

#[test]
fn the_first_hour_lists_each_page_of_instances_once() {
    let figures = rows::measure(50, &[Row::FirstHour]);
    let listed = |work: &str| figures.0[&format!("{work}_calls_by_api")].get("ListStackInstances");
    assert_eq!(listed("first_hour"), Some(&42.into()));
    assert_eq!(listed("second_plan"), None);
    // Once for each of the three commands.
    assert_eq!(figures.0["first_hour_calls_by_api"]["ListRoots"], 3);
}

#[test]
fn a_repeat_sweep_of_stacks_reads_only_their_listing() {
    at_most(&rows::measure(10, &[Row::StacksSweep]), "stacks_sweep_member_calls_per_page", 1.2);
}

#[test]
fn a_drift_sweep_of_many_stacks_in_one_account_fits_an_invocation() {
    let figures = rows::measure(10, &[Row::DriftSweep]);
    at_most(&figures, "longest_invocation_seconds", 600.0);
    at_most(&figures, "throttled", 0.0);
}

#[test]
fn a_storm_of_no_ops_is_gathered_and_writes_nothing() {
    let figures = rows::measure(10, &[Row::Storm]);
    at_most(&figures, "storm_executions", 3.0);
    at_most(&figures, "storm_writes", 0.0);
}

#[test]
fn listing_plain_stacks_adds_no_call_to_a_sweep_and_no_run_to_a_flood() {
    let mut figures = Figures::default();
    BedKind::Fast.run(Box::pin(rows::plain_stacks::measure(10, 200, &mut figures)));
    for figure in ["calls_added_to_daily_sweep", "calls_added_to_hourly_sweep", "deletions_executions"] {
        at_most(&figures, &format!("plain_stacks_{figure}"), 0.0);
    }
}

#[test]
fn deletions_outside_stack_sets_start_no_run() {
    let mut figures = Figures::default();
    BedKind::Fast
        .run(async { rows::events::deletions(&Reference::start(10).await, &mut figures, 600).await });
    at_most(&figures, "deletions_executions", 0.0);
    at_most(&figures, "deletions_calls_per_place_and_batch", 1.0);
}

#[test]
fn a_batch_of_deletions_in_places_with_no_index_is_taken_in_at_once() {
    BedKind::Fast.run(async {
        let Reference { bed, org, .. } = Reference::start(30).await;
        // A role may belong to a stack in any region.
        for account in &org.accounts {
            bed.sim().janitor_delete_unmanaged(account, "us-east-1", "AWS::IAM::Role", "scratch");
        }
        let tally = Tally::of(&bed, async || {}).await;
        assert!(tally.count("ListStackResources") >= 30 * org.regions.len() * org.shared_sets.len());
        assert!(bed.usage().longest_invocation < Duration::from_mins(1), "{:?}", bed.usage());
    });
}

#[test]
fn a_deletion_or_a_skipped_update_is_acted_on_within_a_minute() {
    let figures = rows::measure(10, &[Row::Latency]);
    for fault in ["deleted_resource", "deleted_stack", "skipped_update"] {
        at_most(&figures, &format!("{fault}_latency_seconds"), 60.0);
    }
}

#[test]
fn moves_within_a_minute_share_operations() {
    let figures = rows::measure(50, &[Row::Reorganization]);
    at_most(&figures, "reorganization_operations_per_set", 3.0);
    at_most(&figures, "reorganization_without_grace_operations_per_set", 3.0);
}

#[test]
fn at_aws_pace_a_move_is_prompt_in_a_sweep_and_right_in_about_the_least_time() {
    let figures = rows::measure(50, &[Row::PacedStacksSweep, Row::TimeUntilRight]);
    for during in ["listing", "member_reads"] {
        at_most(&figures, &format!("paced_move_during_{during}_latency_seconds"), 15.0);
    }
    at_most(&figures, "until_right_move_times_the_floor", 1.2);
    at_most(&figures, "paced_throttled_table_writes", 0.0);
}

#[test]
fn edits_outside_stacks_start_no_run_and_a_real_one_is_told_within_five_minutes() {
    let mut figures = Figures::default();
    BedKind::Fast.run(async { rows::events::edits(&Reference::start(10).await, &mut figures, 200).await });
    at_most(&figures, "edits_executions", 0.0);
    at_most(&figures, "edit_message_seconds", 300.0);
}

#[test]
fn all_functions_together_stay_within_half_of_each_quota() {
    at_most(&rows::measure(20, &[Row::Contention]), "half_quota_throttled", 0.0);
}

/// Real time passes on the deployed bed at two calls a second, so there are only three sets and two regions.
fn small_organization(now: jiff::Timestamp) -> (Sim, Generated) {
    let mut sim = Sim::new(1, now);
    let ous: Vec<_> = ["First", "Second"].map(|name| sim.add_ou(stackmend_sim::ROOT, name)).into();
    let accounts = (0..10).map(|n| sim.add_account(&ous[n % 2], &format!("account-{n}"))).collect();
    let regions = ["us-east-1", "eu-west-1"];
    for (set, targets) in [("shared", &ous[..]), ("first", &ous[..1]), ("second", &ous[1..])] {
        sim.add_set(stackmend_sim::SetSpec::service_managed(set, stackmend_sim::templates::STATELESS));
        sim.deploy(set, &targets.iter().map(String::as_str).collect::<Vec<_>>(), &regions);
    }
    let (shared_sets, unit_sets) = (vec!["shared".into()], vec!["first".into(), "second".into()]);
    (sim, Generated { ous, accounts, regions: regions.map(Into::into).into(), shared_sets, unit_sets })
}

/// The calls of the storm and of the move, without the polls, whose number follows from the waits.
async fn calls_without_polls(bed: impl Bed, org: Generated) -> [BTreeMap<String, usize>; 2] {
    let mut reference = Reference::on(bed, org).await;
    let (_, storm) = reference.storm("shared").await;
    assert_eq!(storm.writes().count(), 0);
    assert!(storm.executions <= 3, "{} executions", storm.executions);
    let moved = reference.move_accounts(1, Duration::ZERO).await;
    let without = |tally: Tally, polls: &[&str]| {
        eprintln!("{:?}: {} executions, {:?}", reference.bed.kind(), tally.executions, tally.by_api());
        tally
            .by_api()
            .into_iter()
            .filter(|(api, _)| !polls.contains(api))
            .map(|(api, n)| (api.into(), n))
            .collect()
    };
    // Each time it wakes, a run of no-ops looks through the sets for an update that is still running.
    [
        without(storm, &["ListStackSets", "ListStackSetOperations"]),
        without(moved, &["DescribeStackSetOperation"]),
    ]
}

#[test]
fn the_deployed_pipeline_makes_the_calls_that_the_fast_bed_counts() {
    let fast = BedKind::Fast.run(async {
        let (sim, org) = small_organization(jiff::Timestamp::now());
        calls_without_polls(FastBed::start(sim, &Options::default()), org).await
    });
    let deployed = BedKind::Deployed.run(async {
        let (mut sim, org) = small_organization(jiff::Timestamp::now());
        sim.settings = Settings::quick();
        let bed = DeployedBed::start(sim, &Options::default()).await.expect("the local cloud starts");
        calls_without_polls(bed, org).await
    });
    assert_eq!(deployed, fast);
}

/// The benchmark cannot run the binary on a simulated clock, so it takes the same steps through the engine.
#[test]
fn the_command_line_makes_the_calls_that_the_first_hour_counts() {
    let counts =
        |tally: Tally| Vec::from_iter(tally.by_api().into_iter().map(|(api, n)| (api.to_owned(), n)));
    let counted = BedKind::Fast.run(async {
        let (sim, org) = small_organization(jiff::Timestamp::now());
        let (bed, cache) = (FastBed::start(sim, &Options::default()), tempfile::tempdir().unwrap());
        let newcomer = Newcomer { bed: &bed, org: &org, cache: cache.path() };
        newcomer.move_an_account();
        let path = async || {
            newcomer.plan(100).await;
            newcomer.init().await;
            newcomer.push().await;
        };
        counts(Tally::of(&bed, path).await)
    });
    let made = BedKind::Deployed.run(async {
        let (mut sim, org) = small_organization(jiff::Timestamp::now());
        sim.settings = Settings::quick();
        let bed = DeployedBed::start(sim, &Options::default()).await.expect("the local cloud starts");
        let home = tempfile::tempdir().unwrap();
        let newcomer = Newcomer { bed: &bed, org: &org, cache: home.path() };
        newcomer.move_an_account();
        std::fs::write(home.path().join("reviewed.yaml"), newcomer.policy()).unwrap();
        let binary = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("stackmend");
        let path = async || {
            for verb in ["plan", "init", "policy push reviewed.yaml --yes"] {
                let mut command = std::process::Command::new(&binary);
                command.args(verb.split(' ')).current_dir(&home).env_clear().envs(bed.cloud.variables());
                let output = command.env("HOME", home.path()).output().unwrap();
                assert!(output.status.success(), "{output:?}");
            }
        };
        counts(Tally::of(&bed, path).await)
    });
    assert_eq!(made, counted);
}
