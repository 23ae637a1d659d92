//! What a run does not read again, and what makes it read after all.

use super::scene::*;

scenarios! {
    fast: an_hourly_sweep_reads_a_definition_again_only_after_an_operation,
        a_new_ou_is_seen_at_once_and_a_renamed_one_by_the_daily_sweep,
        a_deletion_never_rests_on_the_reads_of_its_plan,
}

async fn sweep(scene: &Scene, what: &str) -> Value {
    scene.sim().take_calls();
    scene.run(json!({"trigger": format!("sweep-{what}")})).await
}

async fn an_hourly_sweep_reads_a_definition_again_only_after_an_operation(kind: BedKind) {
    let mut sim = organization();
    sim.add_set(SetSpec::service_managed("baseline", templates::STATELESS).tag("keep", "yes"));
    sim.deploy("baseline", &[&ou(&sim, "Workloads")], &[EU]);
    let rules = format!("{WORKLOADS}, mode: report, required_tags: {{keep: yes}}");
    let scene = Scene::start(kind, sim, &policy(&rules)).await;
    assert_eq!(sweep(&scene, "instances").await["findings"], 0);
    assert_eq!((scene.requests("DescribeStackSet").len(), scene.requests("ListRoots").len()), (0, 0));

    let untag = json!({"UsePreviousTemplate": true, "Capabilities": ["CAPABILITY_NAMED_IAM"], "Tags": [{"Key": "other", "Value": "tag"}]});
    scene.sim().call_on_set("baseline", "UpdateStackSet", untag).unwrap();
    scene.until_organization_rests().await;
    scene.sim().take_events();
    sweep(&scene, "instances").await;
    assert_eq!(scene.open().await, ["untagged report-mode"]);
}

async fn a_new_ou_is_seen_at_once_and_a_renamed_one_by_the_daily_sweep(kind: BedKind) {
    let scene = baseline(kind, templates::STATELESS, "").await;
    let (workloads, sandbox) = (scene.ou("Workloads"), scene.ou("Sandbox"));
    scene.sim().silently(|sim| {
        let empty = sim.add_ou(&workloads, "Empty");
        sim.deploy("baseline", &[&empty], &[EU]);
    });
    assert_eq!(sweep(&scene, "instances").await["findings"], 0, "a target under /Workloads is covered");

    scene.sim().silently(|sim| {
        let lab = sim.add_ou(&sandbox, "Lab");
        sim.move_account(PLAY, &lab);
    });
    sweep(&scene, "instances").await;
    assert_eq!(scene.requests("ListRoots").len(), 1);

    scene.sim().rename_ou(&workloads, "Apps");
    sweep(&scene, "stacks").await;
    assert_says(&scene.last_message().await, &["was renamed to /Apps"]);
    let told = scene.messages().await.len();
    sweep(&scene, "instances").await;
    sweep(&scene, "stacks").await;
    assert_eq!(scene.messages().await.len(), told);
}

async fn a_deletion_never_rests_on_the_reads_of_its_plan(kind: BedKind) {
    let scene = baseline(kind, templates::STATELESS, "").await;
    scene.sim().after_calls("GetTemplate", 1, |sim| sim.set_termination_protection(IN_DEV, true));
    scene.move_to(DEV, "Sandbox");
    scene.settle().await;
    assert_eq!(scene.requests("DeleteStackInstances"), Vec::<Value>::new());
    assert_eq!(scene.open().await, [format!("orphaned {DEV} blocked")]);
    for api in ["GetTemplate", "ListStackResources"] {
        assert!(scene.requests(api).len() >= 2, "{api} was not called again");
    }
}
