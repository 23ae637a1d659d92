//! IAM denies a repair's request, until someone grants the permission.

use super::scene::*;

scenarios! {
    fast: a_denied_write_is_told_once_and_made_once_it_is_granted,
        a_denial_to_the_hub_is_not_sent_again_for_each_account,
        an_approval_is_used_up_by_a_denied_attempt,
}

type Break = fn(&mut Sim);

async fn sweep(scene: &Scene) {
    scene.run(json!({"trigger": "sweep-instances"})).await;
}

async fn a_denied_write_is_told_once_and_made_once_it_is_granted(kind: BedKind) {
    let move_out: fn(&mut Sim) = |sim| sim.move_account(PROD, &ou(sim, "Sandbox"));
    let delete_role: fn(&mut Sim) = |sim| _ = sim.janitor_delete(IN_PROD, "Role");
    let cases: [(&str, &str, Break); 9] = [
        ("DeleteStackInstances", "", move_out),
        ("DeleteStackInstances", "on_removal: retain", move_out),
        ("DeleteStackInstances", "allow: [rebuild-instance]", |sim| sim.delete_stack(IN_PROD)),
        ("CreateStackInstances", "", |sim| sim.move_account(PLAY, &ou(sim, "Prod"))),
        ("UpdateStackInstances", "parameters: [{values: {Release: ours}}]", |_| {}),
        ("UpdateStackSet", "required_tags: {owner: us}, allow: [tag-set]", |_| {}),
        ("CreateChangeSet", "allow: [rebuild-instance]", delete_role),
        ("ExecuteChangeSet", "allow: [rebuild-instance]", delete_role),
        ("ContinueUpdateRollback", "allow: [continue-rollback, rebuild-instance]", |sim| {
            sim.fail_rollback(IN_PROD, "Rule", "The target is gone");
            sim.unblock_rollback(IN_PROD);
        }),
    ];
    for (api, rules, spoil) in cases {
        let scene = baseline(kind, templates::STATELESS, rules).await;
        scene.sim().silently(spoil);
        scene.sim().inject(Fault::deny(api));
        scene.run(json!({"depth": "drift"})).await;
        // More tries than the loop breaker allows, and than the record of attempts holds.
        for _ in 0..13 {
            sweep(&scene).await;
        }
        let message = scene.only_message().await;
        assert_says(&message, &[&format!("Grant the permission cloudformation:{api}")]);
        assert_eq!(message.attributes["status"], "failed");
        let open = scene.open().await;
        assert!(open.iter().all(|open| open.ends_with(" not-tried")), "{api}: {open:?}");
        assert!(
            scene.engine().store.history(&baseline_id(), PROD.parse().ok().as_ref()).await.unwrap().len()
                <= 1
        );

        scene.sim().clear_faults();
        sweep(&scene).await;
        assert_eq!(scene.last_message().await.attributes["status"], "repaired", "{api}");
        scene.assert_healthy("drift").await;
    }
}

async fn a_denial_to_the_hub_is_not_sent_again_for_each_account(kind: BedKind) {
    let (sim, crowd) = with_crowd(4);
    let scene = Scene::start(kind, sim, &policy(WORKLOADS)).await;
    scene.sim().inject(Fault::deny("DeleteStackInstances"));
    crowd.iter().for_each(|account| scene.move_to(account, "Sandbox"));
    scene.settle().await;
    assert_eq!(scene.writes().len(), 1);
    assert_says(&scene.only_message().await, &["FAILED (4)"]);

    scene.sim().clear_faults();
    sweep(&scene).await;
    assert_eq!(scene.accounts_of("baseline"), [PROD, DEV]);
    let after = &scene.requests("DeleteStackInstances")[1];
    assert_eq!(after["DeploymentTargets"]["Accounts"].as_array().unwrap().len(), 1, "one account goes first");
}

async fn an_approval_is_used_up_by_a_denied_attempt(kind: BedKind) {
    let scene = baseline(kind, templates::STATELESS, "mode: approve").await;
    scene.sim().inject(Fault::deny("DeleteStackInstances"));
    scene.after(|sim| sim.move_account(PROD, &ou(sim, "Sandbox"))).await;
    for _ in 0..2 {
        scene.approve_last().await;
        assert_says(&scene.last_message().await, &["FAILED (1)", "Grant the permission"]);
    }
    scene.sim().clear_faults();
    scene.stays_quiet("instances").await;
    assert_eq!(scene.approve_last().await["repairs"], 1);
}
