//! What stands between a move and a deletion.

use std::time::Duration;

use stackmend_beds::Machine;
use stackmend_engine::table::{Item, Key, Write};

use super::scene::*;

scenarios! {
    both: a_stack_with_a_bucket_is_held,
        a_protected_account_is_held,
        more_accounts_than_the_cap_are_all_held;
    fast: data_goes_where_the_set_allows_it,
        a_slow_reorganisation_is_held_whole_with_one_message,
        a_burst_of_moves_is_held_whole_even_with_no_grace,
        concurrent_runs_cannot_share_the_last_of_the_cap,
        a_creation_stops_once_it_has_failed_in_two_accounts,
        a_failed_delete_is_not_reported_as_a_success,
        a_pause_put_by_hand_stops_a_running_execution,
        a_paused_account_does_not_hold_up_the_others,
        a_pause_can_stop_an_operation_in_flight,
        report_mode_no_policy_and_dry_runs_write_nothing,
        control_towers_sets_are_never_written_to,
}

async fn a_stack_with_a_bucket_is_held(kind: BedKind) {
    let scene = Scene::start(kind, with_baseline(templates::ARCHIVE), &policy(WORKLOADS)).await;
    scene.move_to(PROD, "Sandbox");
    scene.settle().await;
    assert_eq!((scene.open().await, scene.writes()), (vec![format!("orphaned {PROD} data-loss")], vec![]));
    assert_says(
        &scene.only_message().await,
        &["could destroy data in Bucket (AWS::S3::Bucket)", "stackmend approve plan-"],
    );
}

async fn data_goes_where_the_set_allows_it(kind: BedKind) {
    let scene = Scene::start(
        kind,
        with_baseline(templates::ARCHIVE),
        &policy(&format!("{WORKLOADS}, allow: [delete-data]")),
    )
    .await;
    scene.move_to(PROD, "Sandbox");
    scene.settle().await;
    assert_eq!(scene.accounts_of("baseline"), [DEV]);
}

async fn a_protected_account_is_held(kind: BedKind) {
    let policy = policy_of(
        &format!("protected: {{ous: [/Workloads/Prod], accounts: [{DEV}]}}"),
        &[("baseline", WORKLOADS)],
    );
    let scene = Scene::start(kind, with_baseline(templates::STATELESS), &policy).await;
    [PROD, DEV].into_iter().for_each(|account| scene.move_to(account, "Sandbox"));
    scene.settle().await;
    assert_eq!(scene.open().await, [PROD, DEV].map(|account| format!("orphaned {account} protected")));
    assert_eq!(scene.writes(), [""; 0]);
}

async fn assert_all_capped(scene: &Scene, accounts: usize) {
    let open = scene.open().await;
    assert!(open.len() == accounts && open.iter().all(|open| open.ends_with(" cap")), "{open:?}");
    assert_eq!(scene.writes(), [""; 0]);
}

async fn more_accounts_than_the_cap_are_all_held(kind: BedKind) {
    let (sim, crowd) = with_crowd(6);
    let scene = Scene::start(kind, sim, &policy_of("limits: {grace: 4s}", &[("baseline", WORKLOADS)])).await;
    crowd.iter().for_each(|account| scene.move_to(account, "Sandbox"));
    scene.settle().await;
    assert_all_capped(&scene, 6).await;
    assert_says(
        &scene.last_message().await,
        &["6 accounts would lose stacks or resources within a day, and the cap is 5"],
    );
}

async fn a_slow_reorganisation_is_held_whole_with_one_message(kind: BedKind) {
    let (sim, crowd) = with_crowd(200);
    let scene = Scene::start(kind, sim, &policy_of("limits: {grace: 10m}", &[("baseline", WORKLOADS)])).await;
    for (moved, account) in crowd.iter().enumerate() {
        scene.move_to(account, "Sandbox");
        // A sweep that sees only the first few must not spend the cap on them.
        if moved == 1 {
            scene.start(Machine::Reconcile, json!({"trigger": "sweep-instances"})).await;
        }
        scene.pass_time(Duration::from_secs(5)).await;
    }
    scene.settle().await;
    assert_all_capped(&scene, 200).await;
    assert_says(&scene.only_message().await, &["WAITING FOR APPROVAL (200)"]);

    let plan = &scene.last_message().await.attributes["plan"];
    assert_eq!(scene.approve(json!({"plan": plan, "accounts": crowd[..20]})).await.unwrap()["repairs"], 20);
    assert_eq!(scene.accounts_of("baseline").len(), 182);
}

async fn a_burst_of_moves_is_held_whole_even_with_no_grace(kind: BedKind) {
    let (sim, crowd) = with_crowd(20);
    let scene = Scene::start(kind, sim, &policy(WORKLOADS)).await;
    for account in &crowd {
        scene.move_to(account, "Sandbox");
        scene.pass_time(Duration::from_secs(2)).await;
    }
    scene.settle().await;
    assert_all_capped(&scene, 20).await;
}

async fn concurrent_runs_cannot_share_the_last_of_the_cap(kind: BedKind) {
    let (sim, crowd) = with_crowd(6);
    let scene = Scene::start(
        kind,
        sim,
        &policy_of("limits: {grace: 0s, removal_accounts_per_day: 1}", &[("baseline", WORKLOADS)]),
    )
    .await;
    crowd.iter().for_each(|account| scene.move_to(account, "Sandbox"));
    scene.sim().take_events();
    for account in &crowd {
        scene.start(Machine::Reconcile, json!({"accounts": [account]})).await;
    }
    scene.settle().await;
    assert_eq!(scene.writes(), ["DeleteStackInstances"]);
    assert_eq!(scene.accounts_of("baseline").len(), 7);
}

async fn a_creation_stops_once_it_has_failed_in_two_accounts(kind: BedKind) {
    let (sim, crowd) = with_crowd(2);
    let scene =
        Scene::start(kind, sim, &policy("targets: {ous: [/Workloads], regions: [eu-west-1, us-east-1]}"))
            .await;
    crowd.iter().for_each(|account| scene.sim().fail_deployments(account, "The template is wrong"));
    scene.run(json!({})).await;
    assert_eq!(scene.writes(), ["CreateStackInstances"; 2]);
    assert_eq!(scene.open().await.iter().filter(|open| open.ends_with(" canary")).count(), 2);
    let plan = scene.stays_quiet("instances").await["plan"].clone();

    crowd.iter().for_each(|account| scene.sim().allow_deployments(account));
    scene.approve(json!({"plan": plan, "accounts": crowd})).await.unwrap();
    scene.run(json!({})).await;
    scene.assert_healthy("instances").await;
}

async fn a_failed_delete_is_not_reported_as_a_success(kind: BedKind) {
    let scene = Scene::start(kind, with_baseline(templates::ARCHIVE), &policy(WORKLOADS)).await;
    scene.sim().fill_bucket(IN_PROD, "Bucket");
    scene.push(&policy("targets: none, allow: [delete-data]")).await;
    assert_eq!(scene.run(json!({})).await["status"], "failed");

    assert_says(&scene.only_message().await, &["FAILED (1)", "inoperable", "is left for you to remove"]);
    assert_eq!(scene.accounts_of("baseline"), [DEV], "the first is detached, and the second was never tried");
    scene.stays_quiet("instances").await;
}

/// As `aws dynamodb put-item` would: no revision, and no format.
async fn pause(scene: &Scene, what: &str, body: Value) {
    let item = Item {
        key: Key::new("pause", what),
        revision: 0,
        expires: None,
        body: body.as_object().unwrap().clone(),
    };
    scene.table().transact(vec![Write::Put(item)]).await.unwrap();
}

async fn in_a_second_region(kind: BedKind) -> Scene {
    let policy = policy("targets: {ous: [/Workloads], regions: [eu-west-1, us-east-1]}");
    Scene::start(kind, with_baseline(templates::STATELESS), &policy).await
}

async fn until_the_first_write(scene: &Scene) {
    scene.start(Machine::Reconcile, json!({})).await;
    scene.until_it_sends("CreateStackInstances").await;
}

async fn a_pause_put_by_hand_stops_a_running_execution(kind: BedKind) {
    let scene = in_a_second_region(kind).await;
    until_the_first_write(&scene).await;
    pause(&scene, "all", json!({})).await;
    scene.settle().await;
    assert_eq!((scene.open().await, scene.writes().len()), (vec![format!("missing {DEV} paused")], 1));

    scene.table().transact(vec![Write::Delete(Key::new("pause", "all"), 1)]).await.unwrap();
    scene.run(json!({"trigger": "sweep-instances"})).await;
    scene.assert_healthy("instances").await;
}

async fn a_paused_account_does_not_hold_up_the_others(kind: BedKind) {
    let scene = in_a_second_region(kind).await;
    pause(&scene, PROD, json!({})).await;
    assert_eq!(scene.run(json!({})).await["repairs"], 1);
    assert_eq!(scene.open().await, [format!("missing {PROD} paused")]);
}

async fn a_pause_can_stop_an_operation_in_flight(kind: BedKind) {
    let scene = in_a_second_region(kind).await;
    scene.sim().settings.operation_duration = SignedDuration::from_mins(30);
    until_the_first_write(&scene).await;
    pause(&scene, "all", json!({"stop": true})).await;
    scene.settle().await;
    assert_eq!(scene.sim().set("baseline").operations.last().unwrap().status, "STOPPED");
    assert_eq!(scene.requests("CreateStackInstances").len(), 1);
}

async fn report_mode_no_policy_and_dry_runs_write_nothing(kind: BedKind) {
    let scene = Scene(kind.start(with_baseline(templates::STATELESS)).await);
    scene.move_to(PLAY, "Prod");
    scene.settle().await;
    assert_eq!(scene.open().await, [format!("missing {PLAY} no-targets")]);

    scene.push(&policy(&format!("{WORKLOADS}, mode: report"))).await;
    assert_eq!(scene.run(json!({})).await["status"], "reported");

    scene.push(&policy(WORKLOADS)).await;
    scene.sim().silently(|sim| sim.move_account(DEV, ROOT));
    let remembered = async || scene.table().query(&format!("account#{DEV}"), None).await.unwrap();
    let before = (remembered().await, scene.messages().await);
    let output = scene.run(json!({"dry_run": true})).await;
    assert_eq!((&output["findings"], &output["repairs"]), (&json!(2), &json!(0)));
    assert_eq!((remembered().await, scene.messages().await), before);
    assert_eq!(scene.writes(), [""; 0]);
}

async fn control_towers_sets_are_never_written_to(kind: BedKind) {
    let mut sim = organization();
    deploy(&mut sim, "AWSControlTowerBP-ROLES", templates::STATELESS, &["Workloads"]);
    let scene = Scene::start(kind, sim, &policy_of("", &[("AWSControlTowerBP-ROLES", WORKLOADS)])).await;
    scene.move_to(PROD, "Sandbox");
    scene.settle().await;
    assert_eq!(
        (scene.open().await, scene.writes()),
        (vec![format!("orphaned {PROD} control-tower")], vec![])
    );
}
