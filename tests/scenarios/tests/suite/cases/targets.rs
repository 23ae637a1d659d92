//! Targets that the policy drops, and that other people change.

use super::scene::*;

scenarios! {
    both: a_dropped_ou_loses_every_instance_and_then_its_target,
        tearing_down_leaves_a_set_that_can_be_deleted;
    fast: a_target_that_someone_adds_is_left_alone,
        a_target_that_someone_removes_is_not_put_back,
        a_target_that_our_own_delete_drops_is_put_back,
        renamed_ous_keep_their_rules_and_are_reported,
        an_instance_recorded_under_a_dropped_ou_survives,
        deletions_stay_on_record_when_the_set_goes_before_they_are_verified,
}

const BOTH: &str = "targets: {ous: [/Workloads, /Sandbox], regions: [eu-west-1]}";
const SANDBOX: &str = "targets: {ous: [/Sandbox], regions: [eu-west-1]}";
const IN_PLAY: At = ("baseline", PLAY, EU);

async fn on_both_ous(kind: BedKind) -> Scene {
    let mut sim = organization();
    let prod = ou(&sim, "Prod");
    sim.add_account(&prod, "more");
    deploy(&mut sim, "baseline", templates::STATELESS, &["Workloads", "Sandbox"]);
    Scene::start(kind, sim, &policy(BOTH)).await
}

fn targets(scene: &Scene) -> Vec<String> {
    scene.sim().set("baseline").targets.keys().cloned().collect()
}

async fn a_dropped_ou_loses_every_instance_and_then_its_target(kind: BedKind) {
    let scene = on_both_ous(kind).await;
    let bystander = scene.stack_id(IN_PLAY);
    scene.push(&policy(SANDBOX)).await;
    assert_eq!(scene.run(json!({})).await["repairs"], 4);

    assert_eq!((scene.accounts_of("baseline"), scene.stack_id(IN_PLAY)), (vec![PLAY.into()], bystander));
    assert_eq!(targets(&scene), [scene.ou("Sandbox")]);
    let shape = |request: &Value| {
        (request["DeploymentTargets"]["Accounts"].as_array().map(Vec::len), request["RetainStacks"] == "true")
    };
    let shapes: Vec<_> = scene.requests("DeleteStackInstances").iter().map(shape).collect();
    assert_eq!(
        shapes,
        [(Some(1), false), (Some(2), false), (None, true)],
        "one account first, and no filter only at the end"
    );
    assert_says(&scene.messages().await[0], &["policy version 1 covered it, and version 2 does not"]);
    scene.assert_healthy("instances").await;
}

async fn tearing_down_leaves_a_set_that_can_be_deleted(kind: BedKind) {
    let scene = on_both_ous(kind).await;
    scene.push(&policy("targets: none")).await;
    let execution = scene.start(stackmend_beds::Machine::Reconcile, json!({})).await;
    while scene.executions().await.iter().any(|running| running.arn == execution && running.outcome.is_none())
    {
        scene.pass_time(std::time::Duration::from_secs(1)).await;
    }
    assert_eq!(targets(&scene), [""; 0]);
    scene
        .sim()
        .call_on_set("baseline", "DeleteStackSet", json!({}))
        .expect("nothing is left, and nothing is running");
}

async fn deletions_stay_on_record_when_the_set_goes_before_they_are_verified(kind: BedKind) {
    let mut sim = organization();
    deploy(&mut sim, "baseline", templates::STATELESS, &["Sandbox"]);
    sim.settings.operation_duration = SignedDuration::from_secs(40);
    let scene = Scene::start(kind, sim, &policy(SANDBOX)).await;
    scene.push(&policy("targets: none")).await;
    scene.sim().after_calls("DeleteStackInstances", 1, |sim| {
        sim.after(SignedDuration::from_secs(45), |sim| {
            drop(sim.call_on_set("baseline", "DeleteStackSet", json!({})).unwrap())
        });
    });
    assert_eq!(scene.run(json!({})).await["repairs"], 1);
    let history = scene.engine().store.history(&baseline_id(), Some(&PLAY.parse().unwrap())).await.unwrap();
    assert_eq!(history[0].resources.as_ref().map(Vec::len), Some(2));
}

async fn a_target_that_someone_adds_is_left_alone(kind: BedKind) {
    let scene = Scene::start(kind, with_baseline(templates::STATELESS), &policy(WORKLOADS)).await;
    let sandbox = scene.ou("Sandbox");
    scene.after(|sim| sim.add_targets("baseline", &[&sandbox], &[EU])).await;

    assert_eq!(scene.open().await, [format!("orphaned {PLAY} uncovered"), "stale-target uncovered".into()]);
    scene.stays_quiet("instances").await;
    assert_eq!(scene.writes(), [""; 0]);
}

async fn a_target_that_someone_removes_is_not_put_back(kind: BedKind) {
    let scene = on_both_ous(kind).await;
    let sandbox = scene.ou("Sandbox");
    scene.after(|sim| sim.remove_target("baseline", &sandbox, false)).await;
    scene.push(&policy(BOTH)).await;
    scene.stays_quiet("instances").await;

    assert_eq!(scene.open().await, [format!("missing {PLAY} target-removed")]);
    assert_eq!(scene.writes(), [""; 0]);
}

async fn a_target_that_our_own_delete_drops_is_put_back(kind: BedKind) {
    let mut sim = organization();
    sim.switches.last_instance_drops_target = true;
    deploy(&mut sim, "baseline", templates::STATELESS, &["Sandbox"]);
    let scene = Scene::start(kind, sim, &policy(SANDBOX)).await;
    for (ou, targets_then) in [("Prod", 0), ("Sandbox", 1)] {
        scene.move_to(PLAY, ou);
        scene.settle().await;
        assert_eq!(targets(&scene).len(), targets_then);
    }
    scene.assert_healthy("instances").await;
}

async fn renamed_ous_keep_their_rules_and_are_reported(kind: BedKind) {
    let policy = policy_of("protected: {ous: [/Workloads]}", &[("baseline", WORKLOADS)]);
    let scene = Scene::start(kind, with_baseline(templates::STATELESS), &policy).await;
    let (workloads, sandbox) = (scene.ou("Workloads"), scene.ou("Sandbox"));
    for (ou, name) in [(&workloads, "Spare"), (&sandbox, "Workloads"), (&workloads, "Sandbox")] {
        scene.sim().rename_ou(ou, name);
    }
    assert_eq!(scene.run(json!({})).await["findings"], 0);
    assert_says(&scene.only_message().await, &[&format!("/Workloads ({workloads}) was renamed to /Sandbox")]);
    scene.stays_quiet("instances").await;

    scene.after(|sim| sim.move_account(DEV, &sandbox)).await;
    assert_eq!(scene.open().await, [format!("orphaned {DEV} protected")]);
}

async fn an_instance_recorded_under_a_dropped_ou_survives(kind: BedKind) {
    let scene = on_both_ous(kind).await;
    let stack = scene.stack_id(IN_PLAY);
    scene.move_to(PLAY, "Prod");
    scene.settle().await;
    scene.push(&policy(WORKLOADS)).await;
    scene.run(json!({})).await;

    assert_eq!((scene.stack_id(IN_PLAY), scene.writes()), (stack, vec![]));
    assert_eq!(scene.open().await, ["stale-target instances-recorded"]);
}
