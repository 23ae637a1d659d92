//! What someone did on purpose through StackSets is not undone, and the set's own settings are respected.

use super::scene::*;

scenarios! {
    fast: a_removed_instance_stays_removed_and_the_message_says_who_removed_it,
        a_removed_region_is_not_brought_back_by_a_new_account,
        a_region_that_only_lost_its_last_instance_is_still_a_target,
        what_auto_deployment_removed_is_created_again,
        what_someone_removes_after_a_move_is_not_taken_for_auto_deployment,
        an_override_that_was_there_first_outlives_the_policys,
        an_instance_returns_with_its_owners_override,
        an_instance_that_had_a_secret_override_returns_only_on_approval,
        the_sets_own_retain_setting_and_dependencies_apply,
        regions_are_sent_in_the_order_declared,
}

async fn a_removed_instance_stays_removed_and_the_message_says_who_removed_it(kind: BedKind) {
    let scene = Scene::start(kind, with_baseline(templates::STATELESS), &policy(WORKLOADS)).await;
    scene.after(|sim| sim.remove_instance(IN_PROD, false)).await;
    assert_eq!(
        (scene.open().await, scene.writes()),
        (vec![format!("missing {PROD} removed-by-other")], vec![])
    );
    assert_says(&scene.only_message().await, &["platform-pipeline/session called DeleteStackInstances"]);

    scene.push(&policy(&format!("{WORKLOADS}, allow: [recreate-removed]"))).await;
    scene.run(json!({})).await;
    assert_eq!(scene.accounts_of("baseline"), [PROD, DEV]);
}

async fn a_removed_region_is_not_brought_back_by_a_new_account(kind: BedKind) {
    let mut sim = organization();
    let prod = ou(&sim, "Prod");
    sim.add_set(SetSpec::service_managed("baseline", templates::STATELESS));
    sim.deploy("baseline", &[&prod], &[EU, US]);
    let scene = Scene::start(
        kind,
        sim,
        &policy("targets: {ous: [/Workloads/Prod], regions: [eu-west-1, us-east-1]}"),
    )
    .await;
    let request = json!({"DeploymentTargets": {"OrganizationalUnitIds": [prod]}, "Regions": [US], "RetainStacks": "false"});
    scene.after(|sim| sim.call_on_set("baseline", "DeleteStackInstances", request).unwrap()).await;
    scene.move_to(PLAY, "Prod");
    scene.settle().await;
    assert_eq!(
        scene.open().await,
        [format!("missing {PROD} removed-by-other"), format!("missing {PLAY} target-removed")]
    );
    assert_eq!(Vec::from_iter(scene.sim().set("baseline").instances().map(|it| it.region.clone())), [EU, EU]);
}

async fn a_region_that_only_lost_its_last_instance_is_still_a_target(kind: BedKind) {
    let mut sim = organization();
    let prod = ou(&sim, "Prod");
    sim.add_set(SetSpec::service_managed("baseline", templates::STATELESS));
    sim.deploy("baseline", &[&prod], &[EU, US]);
    let targets = "targets: {ous: [/Workloads/Prod], regions: [eu-west-1, us-east-1]}";
    let scene = Scene::start(kind, sim, &policy(targets)).await;
    scene.after(|sim| sim.remove_instance(("baseline", PROD, US), false)).await;
    scene.move_to(PLAY, "Prod");
    scene.settle().await;
    assert_eq!(scene.open().await, [format!("missing {PROD} removed-by-other")]);
    assert_eq!(scene.status(("baseline", PLAY, US)), "CREATE_COMPLETE");
}

async fn what_auto_deployment_removed_is_created_again(kind: BedKind) {
    let mut sim = organization();
    sim.add_set(SetSpec::service_managed("baseline", templates::STATELESS).auto_deploy());
    sim.deploy("baseline", &[&ou(&sim, "Prod")], &[EU]);
    sim.add_ou(ROOT, "Empty");
    let scene =
        Scene::start(kind, sim, &policy("targets: {ous: [/Workloads/Prod, /Empty], regions: [eu-west-1]}"))
            .await;
    let before = scene.stack_id(IN_PROD);
    scene.move_to(PROD, "Empty");
    scene.settle().await;
    assert!(scene.stack_id(IN_PROD).is_some() && scene.stack_id(IN_PROD) != before);
}

async fn an_override_that_was_there_first_outlives_the_policys(kind: BedKind) {
    let mut sim = with_baseline(templates::STATELESS);
    sim.silently(|sim| sim.set_override(IN_PROD, "Release", "same"));
    let scene = Scene::start(
        kind,
        sim,
        &policy(&format!("{WORKLOADS}, parameters: [{{values: {{Release: same}}}}]")),
    )
    .await;
    scene.run(json!({})).await;
    assert_eq!(scene.release(IN_DEV), "same");
    scene.push(&policy(WORKLOADS)).await;
    scene.run(json!({})).await;
    assert_eq!((scene.release(IN_PROD), scene.release(IN_DEV)), ("same".into(), "1".into()));
}

async fn out_and_back(kind: BedKind, template: &str) -> Scene {
    let mut sim = with_baseline(template);
    sim.silently(|sim| sim.set_override(IN_PROD, "Release", "theirs"));
    let scene = Scene::start(kind, sim, &policy(WORKLOADS)).await;
    for ou in ["Sandbox", "Prod"] {
        scene.move_to(PROD, ou);
        scene.settle().await;
    }
    scene
}

async fn an_instance_returns_with_its_owners_override(kind: BedKind) {
    let scene = out_and_back(kind, templates::STATELESS).await;
    assert_eq!(scene.writes(), ["DeleteStackInstances", "CreateStackInstances"]);
    scene.stays_quiet("instances").await;
    assert_eq!(scene.release(IN_PROD), "theirs");
}

async fn an_instance_that_had_a_secret_override_returns_only_on_approval(kind: BedKind) {
    let scene =
        out_and_back(kind, &templates::STATELESS.replace("Default: '1'", "Default: '1', NoEcho: true")).await;
    assert_eq!(scene.open().await, [format!("missing {PROD} secret-override")]);
    scene.approve_last().await;
    assert_eq!(scene.overrides(IN_PROD), json!({}));
}

async fn the_sets_own_retain_setting_and_dependencies_apply(kind: BedKind) {
    let mut sim = organization();
    let base = sim.add_set(SetSpec::service_managed("base", templates::STATELESS).auto_deploy());
    let arn = format!("arn:aws:cloudformation:{}:{}:stackset/{base}", sim.hub_region(), sim.hub_account());
    sim.add_set(SetSpec::service_managed("top", templates::STATELESS).auto_deploy().auto_deploy_after(&arn));
    sim.add_set(SetSpec::service_managed("kept", templates::STATELESS).auto_deploy_retaining());
    let workloads = ou(&sim, "Workloads");
    let sets = ["base", "top", "kept"];
    sets.iter().for_each(|set| sim.deploy(set, &[&workloads], &[EU]));
    let scene = Scene::start(kind, sim, &policy_of("", &sets.map(|set| (set, WORKLOADS)))).await;
    let excluding = format!("{WORKLOADS}, exclude: {{accounts: ['{PROD}']}}");
    scene.push(&policy_of("", &sets.map(|set| (set, &*excluding)))).await;
    scene.run(json!({})).await;

    let requests = scene.requests("DeleteStackInstances");
    let with = |retain: &str| {
        Vec::from_iter(
            requests.iter().filter(|it| it["RetainStacks"] == retain).map(|it| &it["StackSetName"]),
        )
    };
    assert_eq!(json!([with("false"), with("true")]), json!([["top", "base"], ["kept"]]));
}

async fn regions_are_sent_in_the_order_declared(kind: BedKind) {
    let mut sim = organization();
    sim.add_set(SetSpec::service_managed("baseline", templates::STATELESS));
    let scene = Scene::start(
        kind,
        sim,
        &policy("targets: {ous: [/Workloads/Prod], regions: [us-east-1, ap-south-1, eu-west-1]}"),
    )
    .await;
    scene.run(json!({})).await;
    scene.push(&policy("targets: none")).await;
    scene.run(json!({})).await;
    let order = |api| scene.requests(api)[0]["OperationPreferences"]["RegionOrder"].clone();
    assert_eq!(order("CreateStackInstances"), json!([US, "ap-south-1", EU]));
    assert_eq!(order("DeleteStackInstances"), json!([EU, "ap-south-1", US]));
}

async fn what_someone_removes_after_a_move_is_not_taken_for_auto_deployment(kind: BedKind) {
    // Within one target, and to another, where auto-deployment makes a new stack.
    for to in ["Prod", "Sandbox"] {
        let mut sim = organization();
        sim.add_set(SetSpec::service_managed("baseline", templates::STATELESS).auto_deploy());
        sim.deploy("baseline", &[&ou(&sim, "Workloads"), &ou(&sim, "Sandbox")], &[EU]);
        let rules = policy("targets: {ous: [/Workloads, /Sandbox], regions: [eu-west-1]}");
        let scene = Scene::start(kind, sim, &rules).await;
        scene.move_to(DEV, to);
        scene.until_organization_rests().await;
        scene.sim().remove_instance(IN_DEV, false);
        scene.until_organization_rests().await;
        scene.settle().await;
        assert_eq!(
            (scene.open().await, scene.writes()),
            (vec![format!("missing {DEV} removed-by-other")], vec![])
        );
    }
}
