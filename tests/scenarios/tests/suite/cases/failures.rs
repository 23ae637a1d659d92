//! AWS throttles, fails, and answers in part; functions die.

use std::time::Duration;

use stackmend_beds::{
    Machine, Options,
    fast::{self, FastBed, Moment},
};
use stackmend_sim::{MemberRole, RevertDrift};

use super::scene::*;

scenarios! {
    both: a_throttled_repair_completes_later_with_one_operation,
        a_repair_waits_for_a_busy_set;
    fast: a_failure_inside_a_succeeded_operation_is_reported_with_its_cause,
        cancelled_instances_are_counted_apart,
        a_reason_tells_no_value_that_the_set_had_earlier,
        a_failure_that_can_pass_is_retried,
        a_disabled_region_and_a_missing_role_are_reported_once,
        a_failed_or_empty_page_takes_no_account_to_have_left,
        an_account_that_moves_during_the_walk_has_not_left,
        nothing_is_deleted_on_any_denied_read,
        no_role_is_deleted_when_the_sets_that_use_it_cannot_be_read,
        nothing_is_detached_on_any_denied_read,
        no_target_is_dropped_on_any_denied_read,
        a_crash_around_the_request_leaves_one_operation,
        a_failed_run_releases_its_lease_and_the_next_takes_up_its_operation,
        nothing_is_rebuilt_on_any_denied_read,
        news_that_a_dead_run_claimed_is_told_by_the_next,
        a_read_that_only_the_last_check_needs_is_reported_once_in_a_run,
        a_missing_repair_role_is_named_with_its_remedy,
}

const READS_BEFORE_A_DELETE: [&str; 9] = [
    "DescribeAccount",
    "DescribeStackSet",
    "ListStackSetOperations",
    "ListStackInstances",
    "DescribeStackInstance",
    "AssumeRole",
    "DescribeStacks",
    "GetTemplate",
    "ListStackResources",
];

async fn baseline(kind: BedKind) -> Scene {
    Scene::start(kind, with_baseline(templates::STATELESS), &policy(WORKLOADS)).await
}

fn our_operations(scene: &Scene) -> usize {
    scene
        .sim()
        .set("baseline")
        .operations
        .iter()
        .filter(|operation| operation.id.starts_with("stackmend-"))
        .count()
}

async fn a_throttled_repair_completes_later_with_one_operation(kind: BedKind) {
    let scene = baseline(kind).await;
    scene.sim().inject(Fault::throttle("ListStackInstances").times(6));
    scene.sim().inject(Fault::throttle("CreateStackInstances").times(3));
    scene.move_to(PLAY, "Prod");
    scene.settle().await;

    assert_eq!((scene.accounts_of("baseline").len(), our_operations(&scene)), (3, 1));
    assert_eq!(scene.only_message().await.attributes["status"], "repaired");
}

async fn a_repair_waits_for_a_busy_set(kind: BedKind) {
    let scene = baseline(kind).await;
    scene.sim().occupy("baseline", SignedDuration::from_secs(if kind == BedKind::Fast { 900 } else { 6 }));
    scene.move_to(PLAY, "Prod");
    scene.settle().await;

    assert_eq!(scene.writes(), ["CreateStackInstances"], "nothing was sent while it was busy");
    assert_eq!(scene.only_message().await.attributes["status"], "repaired");
}

/// Creates the baseline in accounts that arrive together, of which the second refuses it.
async fn arrivals(kind: BedKind, more_rules: &str) -> (Scene, Value) {
    let scene = Scene::start(
        kind,
        with_baseline(templates::STATELESS),
        &policy(&format!("{WORKLOADS}, {more_rules}")),
    )
    .await;
    let prod = scene.ou("Prod");
    let accounts: Vec<_> = (0..42).map(|n| scene.sim().add_account(&prod, &format!("new-{n}"))).collect();
    scene.sim().fail_deployments(&accounts[1], "An SCP denies iam:CreateRole");
    let output = scene.run(json!({})).await;
    assert_eq!((&output["status"], &output["failures"]), (&json!("failed"), &json!(1)), "{output:#}");
    assert_says(&scene.messages().await[0], &["FAILED (1)", "An SCP denies iam:CreateRole"]);
    (scene, output)
}

async fn a_failure_inside_a_succeeded_operation_is_reported_with_its_cause(kind: BedKind) {
    let (scene, output) =
        arrivals(kind, "operation: {failure_tolerance: 5, max_concurrent: 25%, regions: parallel}").await;
    assert!(scene.sim().set("baseline").operations.iter().all(|operation| operation.status == "SUCCEEDED"));
    assert_eq!(output["repairs"], 41);
}

async fn cancelled_instances_are_counted_apart(kind: BedKind) {
    let (scene, _) = arrivals(kind, "").await;
    let cancelled = |message: &Message| {
        let (_, rest) = message.body.split_once("CANCELLED BEFORE THEY WERE REACHED (")?;
        rest.split(')').next()?.parse::<usize>().ok()
    };
    assert_eq!(scene.messages().await.iter().filter_map(cancelled).sum::<usize>(), 40);
}

async fn a_reason_tells_no_value_that_the_set_had_earlier(kind: BedKind) {
    let scene = baseline(kind).await;
    scene.after(|sim| sim.update_set("baseline", SetUpdate::new().parameter("Release", "kestrel"))).await;
    scene.sim().fail_deployments(PROD, "The release kestrel cannot be replaced");
    scene.after(|sim| sim.update_set("baseline", SetUpdate::new().parameter("Release", "osprey"))).await;

    let output = scene.run(json!({})).await;
    assert_says(&scene.last_message().await, &["The release <hidden> cannot be replaced"]);
    let told = format!("{output} {:?} {:?}", scene.messages().await, scene.outcome_events().await);
    assert!(!told.contains("kestrel"), "{told}");
}

async fn a_failure_that_can_pass_is_retried(kind: BedKind) {
    let scene = baseline(kind).await;
    scene.sim().fail_deployments(PLAY, "Rate exceeded");
    scene.sim().after(SignedDuration::from_secs(170), |sim| sim.allow_deployments(PLAY));
    scene.move_to(PLAY, "Prod");
    scene.settle().await;

    assert_eq!(scene.writes(), ["CreateStackInstances", "UpdateStackInstances", "UpdateStackInstances"]);
    scene.assert_healthy("stacks").await;
}

async fn a_disabled_region_and_a_missing_role_are_reported_once(kind: BedKind) {
    let scene = baseline(kind).await;
    let prod = scene.ou("Prod");
    let [closed, open] = ["no-region", "fine"].map(|name| scene.sim().add_account(&prod, name));
    scene.sim().disable_region(&closed, EU);
    scene.sim().remove_role(DEV, MemberRole::Read);
    assert_eq!(scene.run(json!({"depth": "stacks"})).await["complete"], false);

    assert!(scene.stack_id(("baseline", &open, EU)).is_some());
    assert_eq!(scene.open().await, [format!("failed {closed} cause-remains"), format!("unknown {DEV}")]);
    assert_says(
        &scene.only_message().await,
        &["Enable the region", "sts:AssumeRole", "Deploy the member template"],
    );
    scene.stays_quiet("stacks").await;
}

async fn a_failed_or_empty_page_takes_no_account_to_have_left(kind: BedKind) {
    let scene = Scene::start(kind, with_crowd(45).0, &policy(WORKLOADS)).await;
    scene.sim().settings.empty_pages = true;
    scene.sim().settings.page_limit = Some(7);
    scene.assert_healthy("instances").await;

    for (api, fault) in [
        ("ListAccounts", Fault::server_error as fn(&str) -> Fault),
        ("ListAccounts", Fault::deny),
        ("ListStackInstances", Fault::deny),
    ] {
        scene.sim().inject(fault(api).on_page(4));
        assert_eq!(scene.run(json!({})).await["complete"], false);
        assert!(scene.open().await.iter().all(|open| open.starts_with("unknown")));
        scene.sim().clear_faults();
    }
    assert_eq!(scene.writes(), [""; 0]);
    scene.assert_healthy("instances").await;
}

async fn an_account_that_moves_during_the_walk_has_not_left(kind: BedKind) {
    for calls in 1..=4 {
        for (account, to) in [(PROD, "Workloads"), (DEV, "Prod")] {
            let scene = baseline(kind).await;
            let to = scene.ou(to);
            scene.sim().switches.account_paths = false;
            scene
                .sim()
                .after_calls("ListAccountsForParent", calls, move |sim| sim.move_account(account, &to));
            assert_eq!(scene.run(json!({})).await["findings"], 0);
            assert_eq!(scene.writes(), [""; 0]);
        }
    }
}

/// Denies every call of each API that precedes the request, in the plan and in the re-plan, in turn.
async fn assert_no_write_after_a_denial(
    apis: &[&str],
    start: impl AsyncFn() -> Scene,
    provoke: impl AsyncFn(&Scene),
) {
    for api in apis {
        for passing in 0.. {
            let scene = start().await;
            scene.sim().take_calls();
            scene.sim().inject(Fault::deny(api).skip(passing));
            provoke(&scene).await;
            scene.settle().await;
            let calls = scene.sim().calls().to_vec();
            if let Some(write) = calls.iter().position(|call| call.write) {
                assert!(
                    passing > 0 && calls[..write].iter().all(|call| call.took_effect()),
                    "{api}, after {passing}"
                );
                break;
            }
            assert_says(&scene.last_message().await, &[api]);
        }
    }
}

async fn nothing_is_deleted_on_any_denied_read(kind: BedKind) {
    let move_out = async |scene: &Scene| scene.move_to(PROD, "Sandbox");
    assert_no_write_after_a_denial(&READS_BEFORE_A_DELETE, async || baseline(kind).await, move_out).await;
}

async fn no_role_is_deleted_when_the_sets_that_use_it_cannot_be_read(kind: BedKind) {
    let template = "Resources: {Role: {Type: 'AWS::IAM::Role', Properties: {RoleName: deployer}}}";
    let start = async || Scene::start(kind, with_baseline(template), &policy(WORKLOADS)).await;
    assert_no_write_after_a_denial(&["ListStackSets"], start, async |scene| scene.move_to(PROD, "Sandbox"))
        .await;
}

async fn nothing_is_detached_on_any_denied_read(kind: BedKind) {
    // The stack stays, so its own resources are read for the history only if they can be.
    let in_the_hub = &READS_BEFORE_A_DELETE[..5];
    let policy = policy(&format!("{WORKLOADS}, on_removal: retain"));
    let start = async || Scene::start(kind, with_baseline(templates::STATELESS), &policy).await;
    assert_no_write_after_a_denial(in_the_hub, start, async |scene| scene.move_to(PROD, "Sandbox")).await;
}

async fn no_target_is_dropped_on_any_denied_read(kind: BedKind) {
    let start = async || {
        let mut sim = organization();
        sim.add_ou(ROOT, "Empty");
        deploy(&mut sim, "baseline", templates::STATELESS, &["Workloads", "Empty"]);
        let scene =
            Scene::start(kind, sim, &policy(&WORKLOADS.replace("/Workloads", "/Workloads, /Empty"))).await;
        scene.push(&policy(WORKLOADS)).await;
        scene
    };
    let reads =
        ["ListRoots", "ListAccounts", "DescribeStackSet", "ListStackSetOperations", "ListStackInstances"];
    let run = async |scene: &Scene| drop(scene.start(Machine::Reconcile, json!({})).await);
    assert_no_write_after_a_denial(&reads, start, run).await;
}

async fn a_crash_around_the_request_leaves_one_operation(_: BedKind) {
    for moment in [Moment::Before, Moment::After] {
        let bed = FastBed::start(with_baseline(templates::STATELESS), &Options::default());
        bed.inject(fast::Fault::CrashAt { action: "DeleteStackInstances", moment });
        let scene = Scene(Box::new(bed));
        scene.push(&policy(WORKLOADS)).await;
        scene.move_to(PROD, "Sandbox");
        scene.settle().await;

        assert!(
            scene.executions().await[0].trace.tasks.iter().any(|(_, outcome)| outcome.is_err()),
            "it did crash"
        );
        assert_eq!((our_operations(&scene), scene.accounts_of("baseline")), (1, vec![DEV.into()]));
        assert_eq!(scene.only_message().await.attributes["status"], "repaired");
    }
}

async fn a_failed_run_releases_its_lease_and_the_next_takes_up_its_operation(kind: BedKind) {
    let scene = baseline(kind).await;
    scene.sim().inject(Fault::deny("DescribeStackSetOperation"));
    scene.move_to(PROD, "Sandbox");
    scene.settle().await;
    assert_eq!(scene.executions().await[0].outcome.clone().unwrap().unwrap_err().error, "Denied");
    assert_says(
        &scene.only_message().await,
        &["THE RUN FAILED", "Grant the permission cloudformation:DescribeStackSetOperation"],
    );

    scene.sim().clear_faults();
    let started = scene.now();
    let output = scene.execute(Machine::Reconcile, json!({})).await.outcome.unwrap().unwrap();
    assert_eq!((&output["repairs"], our_operations(&scene)), (&json!(1), 1));
    assert!(scene.now().duration_since(started).as_secs() < 60, "it did not wait for the lease to expire");
}

async fn nothing_is_rebuilt_on_any_denied_read(kind: BedKind) {
    for api in READS_BEFORE_A_DELETE.into_iter().chain(["DetectStackDrift"]) {
        for passing in 0.. {
            let mut sim = with_baseline(templates::STATELESS);
            sim.switches.revert_drift = RevertDrift::Refused;
            sim.silently(|sim| sim.janitor_delete(IN_PROD, "Role"));
            let scene =
                Scene::start(kind, sim, &policy(&format!("{WORKLOADS}, allow: [rebuild-instance]"))).await;
            scene.sim().take_calls();
            scene.sim().inject(Fault::deny(api).skip(passing));
            _ = scene.reconcile(json!({"depth": "drift", "accounts": [PROD]})).await;

            let calls = scene.sim().calls().to_vec();
            if let Some(delete) = calls.iter().position(|call| call.api == "DeleteStackInstances") {
                let was_denied = calls[..delete].iter().any(|call| call.api == api && !call.took_effect());
                assert!(passing > 0 && !was_denied, "{api}, after {passing}");
                break;
            }
            assert_says(&scene.last_message().await, &[api]);
        }
    }
}

async fn news_that_a_dead_run_claimed_is_told_by_the_next(_: BedKind) {
    let bed = FastBed::start(with_baseline(templates::ARCHIVE), &Options::default());
    bed.push(&policy("targets: none")).await;
    bed.start(Machine::Reconcile, json!({})).await;
    while bed.is_busy().await {
        bed.inject(fast::Fault::CrashAt { action: "Publish", moment: Moment::Before });
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    bed.disarm();
    let scene = Scene(Box::new(bed));
    assert_eq!(scene.messages().await, []);

    scene.run(json!({})).await;
    assert_says(&scene.only_message().await, &["orphaned"]);
    scene.pass_time(Duration::from_mins(5)).await;
    scene.stays_quiet("instances").await;
}

async fn a_read_that_only_the_last_check_needs_is_reported_once_in_a_run(kind: BedKind) {
    let scene = baseline(kind).await;
    scene.sim().silently(|sim| sim.move_account(PLAY, &ou(sim, "Prod")));
    scene.sim().inject(Fault::deny("ListStackInstances").skip(1));
    scene.run(json!({"depth": "stacks"})).await;
    assert_says(&scene.only_message().await, &["UNFINISHED (1)", "Grant the permission"]);
}

async fn a_missing_repair_role_is_named_with_its_remedy(kind: BedKind) {
    let scene = baseline(kind).await;
    scene.sim().remove_role(PROD, MemberRole::Repair);
    scene.after(|sim| sim.janitor_delete(IN_PROD, "Role")).await;
    assert_says(&scene.only_message().await, &["the member repair role could not be assumed; it is opt-in"]);
}
