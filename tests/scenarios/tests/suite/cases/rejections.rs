//! A rejection is about actions, whichever plan has them.

use std::time::Duration;

use stackmend_beds::Machine;

use super::scene::*;

scenarios! {
    fast: a_rejected_action_runs_under_no_earlier_plan_and_can_be_approved_anew,
        the_rest_of_an_earlier_plan_can_still_be_approved,
        a_rejection_stops_an_approval_that_waits_for_a_busy_set,
        a_rejection_stops_a_change_set_that_is_not_yet_executed,
        a_rejection_says_when_it_is_too_late,
        a_rejected_removal_does_not_run_unasked_when_its_hold_ends,
        a_second_rejection_undoes_the_plans_made_after_the_first,
        a_rejection_ends_with_its_finding,
        a_rejected_loss_does_not_come_with_another_repair,
        a_rejection_outlasts_its_finding_while_the_same_loss_is_at_stake,
}

async fn new_plan(scene: &Scene) -> Value {
    scene.run(json!({})).await["plan"].clone()
}

async fn after_moving_out(scene: &Scene, account: &str) -> Value {
    scene.move_to(account, "Sandbox");
    scene.settle().await;
    new_plan(scene).await
}

async fn reject(scene: &Scene, plan: &Value) -> Value {
    scene.approve(json!({"plan": plan, "reject": true, "approver": "dana"})).await.unwrap()
}

async fn a_rejected_action_runs_under_no_earlier_plan_and_can_be_approved_anew(kind: BedKind) {
    let scene = baseline(kind, templates::ARCHIVE, "").await;
    let plans = [after_moving_out(&scene, DEV).await, new_plan(&scene).await, new_plan(&scene).await];
    assert_eq!(reject(&scene, &plans[1]).await["too_late"], Value::Null);
    for plan in plans {
        let refusal = scene.approve(json!({"plan": plan})).await.unwrap_err();
        assert!(refusal.cause.contains("rejected by dana"), "{refusal:?}");
    }
    let later = new_plan(&scene).await;
    assert_eq!((scene.open().await, scene.writes()), (vec![format!("orphaned {DEV} rejected")], vec![]));
    scene.approve(json!({"plan": later})).await.unwrap();
    assert_eq!(scene.accounts_of("baseline"), [PROD]);
}

async fn the_rest_of_an_earlier_plan_can_still_be_approved(kind: BedKind) {
    let scene = baseline(kind, templates::ARCHIVE, "").await;
    let of_one = after_moving_out(&scene, DEV).await;
    let of_both = after_moving_out(&scene, PROD).await;
    reject(&scene, &of_one).await;
    scene.approve(json!({"plan": of_both})).await.unwrap();
    assert_eq!(scene.accounts_of("baseline"), [DEV]);
}

async fn a_rejection_stops_an_approval_that_waits_for_a_busy_set(kind: BedKind) {
    let scene = baseline(kind, templates::ARCHIVE, "").await;
    let plan = after_moving_out(&scene, DEV).await;
    scene.sim().occupy("baseline", SignedDuration::from_mins(5));
    scene.start(Machine::Approve, json!({"plan": plan})).await;
    scene.pass_time(Duration::from_secs(60)).await;
    assert_eq!(reject(&scene, &plan).await["too_late"], Value::Null);
    assert_eq!(scene.writes(), [""; 0]);
}

async fn a_rejection_stops_a_change_set_that_is_not_yet_executed(kind: BedKind) {
    let scene = baseline(kind, templates::STATELESS, "mode: approve").await;
    scene.after(|sim| sim.janitor_delete(IN_DEV, "Role")).await;
    let plan = scene.run(json!({"depth": "drift"})).await["plan"].clone();
    scene.start(Machine::Approve, json!({"plan": plan})).await;
    scene.until_it_sends("CreateChangeSet").await;
    reject(&scene, &plan).await;
    assert_eq!(scene.writes(), ["CreateChangeSet", "DeleteChangeSet"]);
}

async fn a_rejection_says_when_it_is_too_late(kind: BedKind) {
    let scene = baseline(kind, templates::ARCHIVE, "").await;
    let plan = after_moving_out(&scene, DEV).await;
    scene.start(Machine::Approve, json!({"plan": plan})).await;
    scene.until_it_sends("DeleteStackInstances").await;
    let action = format!("delete-instance of baseline in {DEV} (dev) {EU}");
    for has_ended in [false, true] {
        assert_eq!(
            reject(&scene, &plan).await["too_late"],
            json!([{"action": action, "has_ended": has_ended}])
        );
    }
}

async fn a_rejected_removal_does_not_run_unasked_when_its_hold_ends(kind: BedKind) {
    let capped = policy_of("limits: {grace: 0s, removal_accounts_per_day: 1}", &[("baseline", WORKLOADS)]);
    let scene = Scene::start(kind, with_baseline(templates::STATELESS), &capped).await;
    scene.move_to(PROD, "Sandbox");
    reject(&scene, &after_moving_out(&scene, DEV).await).await;
    scene.move_to(PROD, "Prod");
    scene.settle().await;
    scene.run(json!({})).await;
    assert_eq!((scene.open().await, scene.writes()), (vec![format!("orphaned {DEV} rejected")], vec![]));
}

async fn a_second_rejection_undoes_the_plans_made_after_the_first(kind: BedKind) {
    let scene = baseline(kind, templates::ARCHIVE, "").await;
    reject(&scene, &after_moving_out(&scene, DEV).await).await;
    let (second, third) = (new_plan(&scene).await, new_plan(&scene).await);
    reject(&scene, &third).await;
    scene.approve(json!({"plan": second})).await.unwrap_err();
    assert_eq!(scene.writes(), [""; 0]);
}

async fn a_rejection_ends_with_its_finding(kind: BedKind) {
    let scene = baseline(kind, templates::STATELESS, "mode: approve").await;
    reject(&scene, &after_moving_out(&scene, DEV).await).await;
    scene.move_to(DEV, "Workloads");
    scene.settle().await;
    scene.push(&policy(WORKLOADS)).await;
    after_moving_out(&scene, DEV).await;
    assert_eq!(scene.accounts_of("baseline"), [PROD]);
}

async fn a_rejected_loss_does_not_come_with_another_repair(kind: BedKind) {
    let with_spare = format!("{}  Spare: {{Type: 'AWS::SNS::Topic'}}\n", templates::STATELESS);
    let scene = baseline(kind, &with_spare, "mode: approve").await;
    scene.sim().skip_updates(IN_DEV, Skip::Once);
    scene.after(|sim| sim.update_set("baseline", SetUpdate::new().template(templates::STATELESS))).await;
    reject(&scene, &scene.run(json!({"depth": "stacks"})).await["plan"]).await;
    scene.push(&policy(WORKLOADS)).await;
    let overrides = format!("parameters: [{{accounts: ['{DEV}'], values: {{Release: ours}}}}]");
    scene.push(&policy(&format!("{WORKLOADS}, {overrides}"))).await;
    scene.run(json!({})).await;
    assert!(scene.open().await.contains(&format!("override-drift {DEV} rejected")));
    assert_eq!(scene.writes(), [""; 0]);
}

async fn a_rejection_outlasts_its_finding_while_the_same_loss_is_at_stake(kind: BedKind) {
    let with_spare = format!("{}  Spare: {{Type: 'AWS::SNS::Topic'}}\n", templates::STATELESS);
    let scene = baseline(kind, &with_spare, "allow: []").await;
    scene.sim().skip_updates(IN_DEV, Skip::Once);
    scene.push(&policy(&format!("{WORKLOADS}, mode: approve"))).await;
    scene.after(|sim| sim.update_set("baseline", SetUpdate::new().template(templates::STATELESS))).await;
    reject(&scene, &scene.run(json!({"depth": "stacks"})).await["plan"]).await;
    scene.push(&policy(WORKLOADS)).await;
    after_moving_out(&scene, DEV).await;
    assert!(scene.open().await.contains(&format!("orphaned {DEV} rejected")));
    assert_eq!(scene.writes(), [""; 0]);
}
