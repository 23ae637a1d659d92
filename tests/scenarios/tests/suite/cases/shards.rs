//! A sweep whose accounts are read by the child executions of a Distributed Map.

use stackmend_beds::{
    Function, Machine, Options,
    fast::{self, FastBed},
};
use stackmend_engine::handlers;

use super::scene::*;

scenarios! {
    both: shards_find_a_fault_and_the_run_repairs_it;
 fast:
}

fn options(shard_above: usize) -> Options {
    Options { shard_above: Some(shard_above), ..Options::default() }
}

fn sweep_of_stacks() -> Value {
    json!({"trigger": "sweep-stacks"})
}

async fn in_report_mode(sim: Sim, shard_above: usize) -> FastBed {
    let bed = FastBed::start(sim, &options(shard_above));
    bed.push(&policy(&format!("{WORKLOADS}, mode: report"))).await;
    bed
}

async fn open(bed: &FastBed) -> Vec<String> {
    let open = bed.engine().store.open_findings().await.unwrap();
    let line = |key: &stackmend_core::finding::FindingKey| {
        format!("{} {}", key.kind, key.account().map_or("set", |id| id.as_str()))
    };
    open.iter().map(|open| line(&open.finding.key)).collect()
}

async fn shards_find_a_fault_and_the_run_repairs_it(kind: BedKind) {
    let scene = Scene(kind.start_with(with_baseline(templates::STATELESS), &options(2)).await);
    scene.push(&policy(WORKLOADS)).await;
    scene.sim().silently(|sim| miss_update(sim, IN_DEV, Skip::Once, "2"));
    let execution = scene.execute(Machine::Reconcile, sweep_of_stacks()).await;
    assert!(execution.trace.states.contains(&"JoinShards".into()), "{:?}", execution.trace.states);
    let output = execution.outcome.unwrap().unwrap();
    assert_eq!((&output["status"], &output["complete"]), (&json!("repaired"), &json!(true)), "{output}");
    assert_eq!(scene.release(IN_DEV), "2");
}

#[test]
fn a_sweep_finds_the_same_in_any_number_of_shards_and_a_small_one_has_none() {
    let sweep = |shard_above| {
        BedKind::Fast.run(async {
            let (sim, crowd) = with_crowd(9);
            let bed = in_report_mode(sim, shard_above).await;
            bed.sim().silently(|sim| {
                sim.move_account(&crowd[0], ROOT);
                sim.delete_stack(("baseline", &crowd[4], EU));
                sim.janitor_delete(("baseline", &crowd[8], EU), "Role");
                sim.move_account(PLAY, &ou(sim, "Workloads"));
            });
            let execution = bed.execute(Machine::Reconcile, json!({"depth": "drift"})).await;
            (execution.trace.states.contains(&"Shards".into()), open(&bed).await)
        })
    };
    let (has_shards, whole) = sweep(13);
    assert_eq!((has_shards, whole.len()), (false, 4), "{whole:?}");
    for shard_above in [1, 5, 12] {
        assert_eq!(sweep(shard_above), (true, whole.clone()));
    }
}

#[test]
fn the_cap_counts_the_removals_of_all_shards_and_none_runs_while_one_is_missing() {
    for (fails, held) in [(false, "cap"), (true, "unread")] {
        BedKind::Fast.run(async {
            let (sim, crowd) = with_crowd(3);
            let bed = FastBed::start(sim, &options(1));
            let limits = "limits: {grace: 0s, removal_accounts_per_day: 2}";
            bed.push(&policy_of(limits, &[("baseline", WORKLOADS)])).await;
            bed.sim().silently(|sim| crowd.iter().for_each(|account| sim.move_account(account, ROOT)));
            if fails {
                bed.inject(fast::Fault::ShardTimesOut { nth: 2 });
            }
            let output = bed.reconcile(sweep_of_stacks()).await.unwrap();
            let orphaned = output["open"].as_array().unwrap().iter().filter(|it| it["kind"] == "orphaned");
            assert_eq!(Vec::from_iter(orphaned.map(|it| &it["held"])), vec![held; 3 - usize::from(fails)]);
            let output = bed.reconcile(json!({"trigger": "sweep-instances"})).await.unwrap();
            assert_eq!((&output["holds"], bed.sim().writes().len()), (&json!(3), 0));
        });
    }
}

/// The listing has several parts, which the hub keeps in the table.
#[test]
fn a_large_set_is_judged_whole_by_a_dry_run() {
    BedKind::Fast.run(async {
        let (sim, crowd) = with_crowd(4_100);
        let bed = FastBed::start(sim, &Options::default());
        bed.push(&policy(&format!("{WORKLOADS}, required_tags: {{a: b}}, allow: [tag-set]"))).await;
        bed.sim().silently(|sim| [0, 2_000, 4_099].map(|n| sim.move_account(&crowd[n], ROOT)));
        assert_eq!(bed.reconcile(json!({"dry_run": true})).await.unwrap()["findings"], 4);
    });
}

#[test]
fn a_shard_that_times_out_is_named_closes_nothing_and_the_others_count() {
    BedKind::Fast.run(async {
        let bed = in_report_mode(with_baseline(templates::STATELESS), 1).await;
        bed.sim().silently(|sim| miss_update(sim, IN_PROD, Skip::Once, "2"));
        bed.reconcile(sweep_of_stacks()).await.unwrap();
        bed.sim().silently(|sim| {
            sim.update_set("baseline", SetUpdate::new().parameter("Release", "3"));
            sim.delete_stack(IN_DEV);
        });
        // The first shard has the management account.
        bed.inject(fast::Fault::ShardTimesOut { nth: 2 });
        let output = bed.reconcile(sweep_of_stacks()).await.unwrap();
        assert_eq!((&output["status"], &output["complete"]), (&json!("held"), &json!(false)));
        let expected = [format!("stack-deleted {DEV}"), format!("stale {PROD}"), "unknown set".into()];
        assert_eq!(open(&bed).await, expected);
        assert_says(
            &bed.messages().await.pop().unwrap(),
            &["could not be read", PROD, "Map Run", "timed out"],
        );

        bed.sim().inject(Fault::throttle("ListStackSetOperations").times(5));
        bed.reconcile(json!({"trigger": "sweep-instances"})).await.unwrap();
        assert!(open(&bed).await.contains(&"unknown set".into()), "the hourly sweep reads no stack");
        bed.reconcile(sweep_of_stacks()).await.unwrap();
        assert_eq!(open(&bed).await, [format!("stack-deleted {DEV}")]);
    });
}

#[test]
fn a_shard_that_is_redriven_after_its_run_does_nothing() {
    BedKind::Fast.run(async {
        let bed = in_report_mode(with_baseline(templates::STATELESS), 1).await;
        bed.inject(fast::Fault::ShardTimesOut { nth: 2 });
        let tasks = bed.execute(Machine::Reconcile, sweep_of_stacks()).await.trace.tasks;
        let (Function::Plan, Ok(reply)) = &tasks[0] else { panic!("{tasks:?}") };
        let before = (open(&bed).await, bed.journal().calls.len());
        let shards = reply["shards"].as_array().unwrap();
        for shard in shards {
            assert_eq!(handlers::plan(&bed.engine(), shard.clone()).await.unwrap()["next"], "done");
        }
        assert!(bed.journal().calls[before.1..].iter().all(|call| call.is_table() && !call.is_write()));
        assert_eq!((shards.len(), open(&bed).await), (4, before.0));
    });
}

#[test]
fn a_sweep_that_is_aborted_among_its_shards_leaves_the_work_to_the_next() {
    BedKind::Fast.run(async {
        let bed = in_report_mode(with_baseline(templates::STATELESS), 1).await;
        bed.sim().silently(|sim| sim.delete_stack(IN_DEV));
        bed.inject(fast::Fault::ShardTimesOut { nth: 1 });
        let execution = bed.start(Machine::Reconcile, sweep_of_stacks()).await;
        bed.pass_time(std::time::Duration::from_mins(5)).await;
        bed.abort(&execution).await;
        bed.settle().await;
        bed.reconcile(sweep_of_stacks()).await.unwrap();
        assert_eq!(open(&bed).await, [format!("stack-deleted {DEV}")]);
    });
}
