//! Deletions, rollouts and stack updates that take as long as they do on AWS.

use std::time::Duration;

use super::scene::*;

scenarios! {
    fast: a_queue_that_takes_a_minute_to_go_is_restored,
        a_deletion_that_outlasts_the_run_is_found_by_the_next_sweep,
        a_slow_deletion_is_not_forgotten_when_another_resource_is_restored,
        a_failed_detection_does_not_settle_a_slow_deletion,
        a_run_that_waits_for_a_slow_deletion_delays_no_other,
        an_event_whose_resource_stays_leads_to_no_repair_and_is_settled,
        a_deletion_during_a_long_rollout_is_found_when_that_ends,
        a_rollout_is_stuck_only_once_it_stops_making_progress,
        the_time_in_the_queue_does_not_make_an_operation_stuck,
        a_stack_that_hangs_is_a_finding_and_is_not_deleted,
}

fn minutes(number: i64) -> SignedDuration {
    SignedDuration::from_mins(number)
}

fn hourly_sweep() -> Value {
    json!({"trigger": "sweep-instances"})
}

fn has(scene: &Scene, logical_id: &str) -> bool {
    scene.sim().resource(IN_PROD, logical_id).is_some()
}

fn detections(scene: &Scene) -> usize {
    scene.sim().calls().iter().filter(|call| call.api == "DetectStackDrift").count()
}

async fn a_queue_that_takes_a_minute_to_go_is_restored(kind: BedKind) {
    let scene = baseline(kind, templates::WORKER, "").await;
    scene.sim().janitor_delete_slowly(IN_PROD, "Queue", SignedDuration::from_secs(55));
    scene.pass_time(Duration::from_mins(4)).await;
    assert_eq!(scene.writes(), ["CreateChangeSet", "ExecuteChangeSet"]);
    scene.settle().await;
    assert_says(&scene.only_message().await, &["Queue", "janitor"]);
    scene.assert_healthy("drift").await;
}

async fn a_deletion_that_outlasts_the_run_is_found_by_the_next_sweep(kind: BedKind) {
    let scene = baseline(kind, templates::WORKER, "").await;
    scene.after(|sim| sim.janitor_delete_slowly(IN_PROD, "Queue", minutes(40))).await;
    assert_eq!((detections(&scene), has(&scene, "Queue")), (4, false));
    scene.run(hourly_sweep()).await;
    assert!(has(&scene, "Queue"));
}

async fn a_slow_deletion_is_not_forgotten_when_another_resource_is_restored(kind: BedKind) {
    let scene = baseline(kind, templates::WORKER, "").await;
    scene.sim().janitor_delete_slowly(IN_PROD, "Queue", minutes(10));
    scene.after(|sim| sim.janitor_delete(IN_PROD, "Role")).await;
    assert!(has(&scene, "Role") && has(&scene, "Queue"));
}

async fn a_run_that_waits_for_a_slow_deletion_delays_no_other(kind: BedKind) {
    let scene = baseline(kind, templates::WORKER, "").await;
    scene.sim().janitor_delete_slowly(IN_PROD, "Queue", minutes(10));
    scene.pass_time(Duration::from_secs(30)).await;
    scene.sim().janitor_delete(IN_DEV, "Role");
    scene.pass_time(Duration::from_mins(1)).await;
    assert_eq!(scene.requests("CreateChangeSet").len(), 1);
}

async fn an_event_whose_resource_stays_leads_to_no_repair_and_is_settled(kind: BedKind) {
    let scene = baseline(kind, templates::WORKER, "allow: [rebuild-instance, delete-data]").await;
    let queue = scene.sim().resource(IN_PROD, "Queue").unwrap().physical_id.clone();
    let name = queue.rsplit('/').next().unwrap();
    scene.after(|sim| sim.janitor_delete_unmanaged(PROD, EU, "AWS::SQS::Queue", name)).await;
    tokio::time::sleep(Duration::from_hours(3)).await;
    for _ in 0..2 {
        assert_eq!(scene.run(hourly_sweep()).await["status"], "healthy");
        assert_eq!(detections(&scene), 5);
    }
    assert_eq!((scene.writes().len(), scene.messages().await.len()), (0, 0));
}

async fn a_deletion_during_a_long_rollout_is_found_when_that_ends(kind: BedKind) {
    let scene = baseline(kind, templates::WORKER, "").await;
    scene.sim().occupy("baseline", SignedDuration::from_hours(2));
    scene.after(|sim| sim.janitor_delete(IN_PROD, "Role")).await;
    scene.run(hourly_sweep()).await;
    assert!(has(&scene, "Role"));
}

async fn a_rollout_is_stuck_only_once_it_stops_making_progress(kind: BedKind) {
    let scene = Scene::start(kind, with_crowd(8).0, &policy(WORKLOADS)).await;
    let is_stuck_after = async |hours| {
        tokio::time::sleep(Duration::from_hours(hours)).await;
        scene.start(stackmend_beds::Machine::Reconcile, hourly_sweep()).await;
        tokio::time::sleep(Duration::from_hours(1)).await;
        scene.open().await.iter().any(|finding| finding.starts_with("operation-stuck"))
    };
    // Each of the ten accounts takes 30 hours.
    scene.sim().settings.operation_duration = SignedDuration::from_hours(10 * 30);
    scene.sim().update_set("baseline", SetUpdate::new().parameter("Release", "2"));
    let mut verdicts = Vec::new();
    for hours in [31, 7, 7, 14] {
        verdicts.push(is_stuck_after(hours).await);
    }
    assert_eq!(verdicts, [false, false, true, false]);
}

async fn a_stack_that_hangs_is_a_finding_and_is_not_deleted(kind: BedKind) {
    let scene = baseline(kind, templates::STATELESS, "allow: [rebuild-instance]").await;
    scene.sim().set_stack_status(IN_PROD, "UPDATE_IN_PROGRESS", None);
    tokio::time::sleep(Duration::from_hours(14)).await;
    scene.run(json!({"depth": "drift"})).await;
    assert_eq!(scene.open().await, [format!("stack-broken {PROD}")]);
    assert_says(&scene.only_message().await, &["UPDATE_IN_PROGRESS", "cancel-update-stack"]);

    scene.move_to(PROD, "Sandbox");
    scene.settle().await;
    assert!(scene.open().await.contains(&format!("orphaned {PROD} dependency")));
    assert_eq!(scene.writes(), [""; 0]);
}

async fn a_failed_detection_does_not_settle_a_slow_deletion(kind: BedKind) {
    let scene = baseline(kind, templates::WORKER, "").await;
    scene.sim().janitor_delete_slowly(IN_PROD, "Queue", minutes(40));
    scene.pass_time(Duration::from_secs(45)).await;
    let until = scene.sim().now() + minutes(3);
    scene.sim().inject(Fault::throttle("DetectStackDrift").until(until));
    scene.pass_time(Duration::from_mins(20)).await;
    scene.run(hourly_sweep()).await;
    scene.run(hourly_sweep()).await;
    assert!(has(&scene, "Queue"));
}

async fn the_time_in_the_queue_does_not_make_an_operation_stuck(kind: BedKind) {
    let mut sim = organization();
    sim.add_set(SetSpec::service_managed("baseline", templates::STATELESS).managed_execution());
    sim.deploy("baseline", &[&ou(&sim, "Workloads")], &[EU]);
    let scene = Scene::start(kind, sim, &policy(WORKLOADS)).await;
    for (release, hours) in [("2", 8), ("3", 10)] {
        let update = SetUpdate::new().parameter("Release", release);
        scene.sim().update_set_slowly("baseline", update, SignedDuration::from_hours(hours));
    }
    tokio::time::sleep(Duration::from_hours(25)).await;
    scene.start(stackmend_beds::Machine::Reconcile, hourly_sweep()).await;
    tokio::time::sleep(Duration::from_hours(1)).await;
    assert!(scene.sim().set("baseline").is_busy());
    assert!(!scene.open().await.iter().any(|finding| finding.starts_with("operation-stuck")));
}
