//! The protection and the mode of an account's old place, and of the old policy, count for every loss.

use std::time::Duration;

use super::scene::*;

scenarios! {
    fast: an_account_that_passes_through_a_protected_ou_keeps_its_stack,
        a_protected_ou_counts_even_if_only_an_event_names_it,
        a_protected_ou_counts_even_if_the_events_are_lost,
        protection_ends_a_day_after_a_move_that_lost_nothing,
        a_stricter_mode_follows_an_account_through_several_moves,
        a_stricter_mode_holds_an_update_that_deletes_after_a_move,
        a_push_cannot_drop_an_ou_and_its_guard_at_once,
        a_push_cannot_drop_an_override_and_its_guard_at_once,
        a_push_that_only_lifts_a_guard_takes_effect,
        a_removal_that_report_mode_showed_runs_once_the_mode_is_auto,
        a_loss_that_waits_stays_held_after_a_move,
        a_push_that_drops_an_ou_with_its_guard_is_refused_while_the_set_cannot_be_read,
}

const PROTECTED: &str = "protected: {ous: [/Workloads/Prod]}";
const BOTH_OUS: &str = "targets: {ous: [/Workloads, /Sandbox], regions: [eu-west-1]}";
const RESCUE_IN_PROD: &str = "parameters: [{ous: [/Workloads/Prod], values: {Release: rescue}}]";
const RESCUE: &str = "
Parameters: {Release: {Type: String, Default: '1'}}
Conditions: {Rescues: !Equals [!Ref Release, rescue]}
Resources:
  Topic: {Type: 'AWS::SNS::Topic', Properties: {DisplayName: !Ref Release}}
  Rescue: {Type: 'AWS::IAM::Role', Condition: Rescues, Properties: {AssumeRolePolicyDocument: {}}}
";

async fn with_protected_prod(kind: BedKind) -> Scene {
    let policy = policy_of(PROTECTED, &[("baseline", WORKLOADS)]);
    Scene::start(kind, with_baseline(templates::STATELESS), &policy).await
}

async fn move_and_run(scene: &Scene, account: &str, ou: &str) {
    scene.move_to(account, ou);
    scene.settle().await;
    scene.run(json!({})).await;
}

/// The hold outlasts any number of days, and approval lifts it.
async fn assert_held(scene: &Scene, finding: String) {
    let writes = scene.writes().len();
    scene.run(json!({})).await;
    scene.pass_time(Duration::from_hours(25)).await;
    let plan = scene.run(json!({"depth": "stacks"})).await["plan"].clone();
    assert_eq!((scene.open().await, scene.writes().len()), (vec![finding], writes));
    scene.approve(json!({"plan": plan})).await.unwrap();
    scene.assert_healthy("stacks").await;
}

async fn an_account_that_passes_through_a_protected_ou_keeps_its_stack(kind: BedKind) {
    let scene = with_protected_prod(kind).await;
    for ou in ["Prod", "Workloads", "Sandbox"] {
        move_and_run(&scene, DEV, ou).await;
    }
    assert_held(&scene, format!("orphaned {DEV} protected")).await;
}

async fn a_protected_ou_counts_even_if_only_an_event_names_it(kind: BedKind) {
    let scene = with_protected_prod(kind).await;
    scene.move_to(DEV, "Prod");
    move_and_run(&scene, DEV, "Sandbox").await;
    assert_held(&scene, format!("orphaned {DEV} protected")).await;
}

async fn a_protected_ou_counts_even_if_the_events_are_lost(kind: BedKind) {
    let scene = with_protected_prod(kind).await;
    for name in ["Prod", "Workloads", "Sandbox"] {
        scene.sim().silently(|sim| sim.move_account(DEV, &ou(sim, name)));
        scene.run(json!({})).await;
    }
    assert_held(&scene, format!("orphaned {DEV} protected")).await;
}

async fn protection_ends_a_day_after_a_move_that_lost_nothing(kind: BedKind) {
    let scene = with_protected_prod(kind).await;
    move_and_run(&scene, PROD, "Workloads").await;
    scene.pass_time(Duration::from_hours(25)).await;
    move_and_run(&scene, PROD, "Sandbox").await;
    assert_eq!(scene.accounts_of("baseline"), [DEV]);
}

async fn a_stricter_mode_follows_an_account_through_several_moves(kind: BedKind) {
    let scene = baseline(kind, templates::STATELESS, "modes: {/Workloads/Prod: report}").await;
    move_and_run(&scene, PROD, "Workloads").await;
    move_and_run(&scene, PROD, "Sandbox").await;
    assert_held(&scene, format!("orphaned {PROD} earlier-mode")).await;
}

async fn with_rescue_role(kind: BedKind) -> Scene {
    let scene = baseline(kind, RESCUE, RESCUE_IN_PROD).await;
    scene.run(json!({})).await;
    assert_eq!(scene.release(IN_PROD), "rescue");
    scene
}

async fn a_stricter_mode_holds_an_update_that_deletes_after_a_move(kind: BedKind) {
    let scene = with_rescue_role(kind).await;
    scene.push(&policy(&format!("{WORKLOADS}, {RESCUE_IN_PROD}, modes: {{/Workloads/Prod: approve}}"))).await;
    move_and_run(&scene, PROD, "Workloads").await;
    assert_held(&scene, format!("override-drift {PROD} earlier-mode")).await;
}

async fn a_push_cannot_drop_an_ou_and_its_guard_at_once(kind: BedKind) {
    for (top, rules, hold) in [
        ("", "modes: {/Sandbox: report}", "earlier-mode"),
        ("", "mode: approve", "earlier-mode"),
        ("protected: {ous: [/Sandbox]}", "", "protected"),
        (&format!("protected: {{accounts: ['{PLAY}']}}"), "", "protected"),
    ] {
        let mut sim = organization();
        deploy(&mut sim, "baseline", templates::STATELESS, &["Workloads", "Sandbox"]);
        let scene =
            Scene::start(kind, sim, &policy_of(top, &[("baseline", &format!("{BOTH_OUS}, {rules}"))])).await;
        // A second push does not wear the guard off.
        for _ in 0..2 {
            scene.push(&policy(WORKLOADS)).await;
            scene.run(json!({})).await;
        }
        assert_eq!(scene.writes(), [""; 0]);
        assert!(scene.open().await.contains(&format!("orphaned {PLAY} {hold}")), "{top}{rules}");
    }
}

async fn a_push_cannot_drop_an_override_and_its_guard_at_once(kind: BedKind) {
    let scene = with_rescue_role(kind).await;
    scene.push(&policy_of(PROTECTED, &[("baseline", &format!("{WORKLOADS}, {RESCUE_IN_PROD}"))])).await;
    scene.push(&policy(WORKLOADS)).await;
    assert_held(&scene, format!("override-drift {PROD} protected")).await;
}

async fn a_push_that_only_lifts_a_guard_takes_effect(kind: BedKind) {
    let guarded = policy_of(PROTECTED, &[("baseline", &format!("{WORKLOADS}, mode: report"))]);
    let scene = Scene::start(kind, with_baseline(templates::STATELESS), &guarded).await;
    scene.push(&policy(WORKLOADS)).await;
    move_and_run(&scene, PROD, "Sandbox").await;
    assert_eq!(scene.accounts_of("baseline"), [DEV]);
}

async fn a_removal_that_report_mode_showed_runs_once_the_mode_is_auto(kind: BedKind) {
    let scene = baseline(kind, templates::STATELESS, "mode: report").await;
    move_and_run(&scene, DEV, "Sandbox").await;
    scene.push(&policy(WORKLOADS)).await;
    scene.run(json!({})).await;
    assert_eq!(scene.accounts_of("baseline"), [PROD]);
}

async fn a_loss_that_waits_stays_held_after_a_move(kind: BedKind) {
    let mut sim = with_baseline(RESCUE);
    sim.update_set("baseline", SetUpdate::new().parameter("Release", "rescue"));
    let scene = Scene::start(kind, sim, &policy_of(PROTECTED, &[("baseline", WORKLOADS)])).await;
    scene.settle().await;
    scene.after(|sim| miss_update(sim, IN_PROD, Skip::Once, "2")).await;
    move_and_run(&scene, PROD, "Workloads").await;
    assert_held(&scene, format!("stale {PROD} protected")).await;
}

async fn a_push_that_drops_an_ou_with_its_guard_is_refused_while_the_set_cannot_be_read(kind: BedKind) {
    let scene = with_protected_prod(kind).await;
    scene.sim().inject(Fault::deny("ListStackSetOperations"));
    let refusal =
        stackmend_engine::push::push(&scene.engine(), &policy("targets: none")).await.err().unwrap();
    assert!(refusal.to_string().contains("ListStackSetOperations"), "{refusal}");
    scene.push(&policy(WORKLOADS)).await;
}
