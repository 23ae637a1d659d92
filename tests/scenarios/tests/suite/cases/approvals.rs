//! Approvals, and the rebuilds that mostly need them.

use stackmend_beds::{
    Options,
    fast::{self, FastBed, Moment},
};

use super::scene::*;

scenarios! {
    both: a_deleted_stack_is_rebuilt_with_all_its_overrides;
    fast: a_rebuild_survives_a_crash_between_its_halves,
        a_rebuild_under_live_targets_brings_its_target_back,
        no_second_stack_is_deleted_until_the_first_is_rebuilt,
        what_would_spoil_a_rebuild_is_found_before_the_delete,
        only_actions_that_are_still_in_the_plan_run,
        a_plan_lapses_and_can_be_rejected,
        a_run_that_has_to_end_says_what_it_left,
        the_history_has_what_a_removal_destroyed_and_who_approved_it,
        what_a_rebuild_uncovers_is_dealt_with_in_the_same_run,
        an_account_that_arrives_while_a_rebuild_has_the_target_away_is_not_forgotten,
}

const REBUILDS: &str = "allow: [rebuild-instance]";

fn with_an_override() -> Sim {
    let mut sim = with_baseline(
        &templates::STATELESS
            .replace("Parameters:\n", "Parameters:\n  Ours: {Type: String, Default: a}\n")
            .replace("Runs the nightly check", "!Ref Ours"),
    );
    sim.silently(|sim| sim.set_override(IN_PROD, "Release", "theirs"));
    sim
}

async fn delete_and_rebuild(scene: &Scene) {
    scene
        .push(&policy(&format!("{WORKLOADS}, parameters: [{{accounts: [{PROD}], values: {{Ours: b}}}}]")))
        .await;
    scene.run(json!({})).await;
    scene.after(|sim| sim.delete_stack(IN_PROD)).await;
    assert!(scene.open().await.contains(&format!("stack-deleted {PROD} needs-approval")));
    assert_says(&scene.last_message().await, &["called DeleteStack"]);

    assert_eq!(scene.approve_last().await["failures"], 0);
    assert_eq!(
        (scene.overrides(IN_PROD), scene.release(IN_PROD)),
        (json!({"Ours": "b", "Release": "theirs"}), "theirs".into())
    );
    assert_eq!(scene.writes()[1..], ["DeleteStackInstances", "CreateStackInstances"]);
}

async fn a_deleted_stack_is_rebuilt_with_all_its_overrides(kind: BedKind) {
    delete_and_rebuild(&Scene(kind.start(with_an_override()).await)).await;
}

async fn a_rebuild_survives_a_crash_between_its_halves(_: BedKind) {
    let bed = FastBed::start(with_an_override(), &Options::default());
    bed.inject(fast::Fault::CrashAt { action: "DeleteStackInstances", moment: Moment::After });
    bed.inject(fast::Fault::CrashAt { action: "CreateStackInstances", moment: Moment::Before });
    delete_and_rebuild(&Scene(Box::new(bed))).await;
}

async fn a_rebuild_under_live_targets_brings_its_target_back(kind: BedKind) {
    let mut sim = organization();
    sim.switches.last_instance_drops_target = true;
    deploy(&mut sim, "baseline", templates::STATELESS, &["Prod"]);
    let scene = Scene::start(kind, sim, &policy(&format!("targets: live, {REBUILDS}"))).await;
    scene.after(|sim| sim.delete_stack(IN_PROD)).await;
    assert!(scene.stack_id(IN_PROD).is_some());
    scene.assert_healthy("stacks").await;
}

async fn no_second_stack_is_deleted_until_the_first_is_rebuilt(kind: BedKind) {
    for first_fails in [false, true] {
        let scene = Scene::start(
            kind,
            with_baseline(templates::STATELESS),
            &policy(&format!("{WORKLOADS}, {REBUILDS}")),
        )
        .await;
        if first_fails {
            scene.sim().after_calls("CreateStackInstances", 1, |sim| {
                sim.fail_deployments(PROD, "The template is wrong")
            });
        }
        scene.after(|sim| [IN_PROD, IN_DEV].map(|at| sim.delete_stack(at))).await;
        assert_eq!(
            scene.writes(),
            ["DeleteStackInstances", "CreateStackInstances"].repeat(if first_fails { 1 } else { 2 })
        );
    }
}

async fn what_would_spoil_a_rebuild_is_found_before_the_delete(kind: BedKind) {
    let secret = "Parameters:\n  Secret: {Type: String, Default: a, NoEcho: true}\n";
    let base = templates::STATELESS.replace("Parameters:\n", secret);
    type Arrange = fn(&mut Sim);
    let cases: [(&str, Arrange, &str); 5] = [
        ("  Table: {Type: 'AWS::DynamoDB::Table'}\n", |_| {}, "could destroy data in Table"),
        (
            "  Kept: {Type: 'AWS::IAM::Role', DeletionPolicy: Retain, Properties: {RoleName: kept}}\n",
            |_| {},
            "retained under a fixed name",
        ),
        (
            "Outputs: {Rule: {Value: !Ref Rule, Export: {Name: rule}}}\n",
            |sim| {
                drop(sim.add_stack(
                    PROD,
                    EU,
                    "app",
                    "Resources: {T: {Type: 'AWS::SNS::Topic', Properties: {DisplayName: !ImportValue rule}}}",
                ))
            },
            "app imports rule",
        ),
        ("", |sim| sim.set_termination_protection(IN_PROD, true), "termination protection"),
        (
            "",
            |sim| drop(sim.silently(|sim| sim.set_override(IN_PROD, "Secret", "hunter2"))),
            "NoEcho override of Secret",
        ),
    ];
    for (more, arrange, reason) in cases {
        let mut sim = with_baseline(&format!("{base}{more}"));
        sim.switches.revert_drift = stackmend_sim::RevertDrift::Refused;
        arrange(&mut sim);
        let scene = Scene::start(kind, sim, &policy(&format!("{WORKLOADS}, {REBUILDS}"))).await;
        scene.after(|sim| sim.janitor_delete(IN_PROD, "Role")).await;
        assert_says(&scene.only_message().await, &["rebuild-instance", reason]);
        assert_eq!(scene.writes(), ["CreateChangeSet"], "{reason}");
    }
}

async fn both_moved_out(kind: BedKind) -> Scene {
    let scene = Scene::start(kind, with_an_override(), &policy(&format!("{WORKLOADS}, mode: approve"))).await;
    [PROD, DEV].into_iter().for_each(|account| scene.move_to(account, "Sandbox"));
    scene.settle().await;
    assert_eq!(scene.writes(), [""; 0]);
    scene
}

async fn only_actions_that_are_still_in_the_plan_run(kind: BedKind) {
    let scene = both_moved_out(kind).await;
    scene.move_to(DEV, "Workloads");
    scene.move_to(PLAY, "Workloads");
    scene.sim().take_events();
    scene.approve_last().await;
    assert_eq!(scene.accounts_of("baseline"), [DEV]);

    // A stack that has gained a resource is no longer the one that was shown.
    let scene = both_moved_out(kind).await;
    let grown = format!("{}  Topic: {{Type: 'AWS::SNS::Topic'}}\n", templates::STATELESS);
    scene.sim().silently(|sim| sim.update_set("baseline", SetUpdate::new().template(&grown)));
    scene.approve_last().await;
    assert_eq!(scene.writes(), [""; 0]);
}

async fn a_plan_lapses_and_can_be_rejected(kind: BedKind) {
    let scene = both_moved_out(kind).await;
    let refusal = async |plan: &Value| scene.approve(json!({ "plan": plan })).await.unwrap_err().cause;
    let old = json!(scene.last_message().await.attributes["plan"]);
    tokio::time::sleep(std::time::Duration::from_hours(24)).await;
    assert!(refusal(&old).await.contains("lapsed"));

    let new = scene.run(json!({})).await["plan"].clone();
    scene.approve(json!({"plan": new, "reject": true, "approver": "dana"})).await.unwrap();
    assert!(refusal(&new).await.contains("rejected by dana"));
    assert!(refusal(&json!("run-0")).await.contains("there is no plan run-0"));
    assert_eq!(scene.writes(), [""; 0]);
}

async fn the_history_has_what_a_removal_destroyed_and_who_approved_it(kind: BedKind) {
    let scene = both_moved_out(kind).await;
    let plan = &scene.last_message().await.attributes["plan"];
    scene.approve(json!({"plan": plan, "accounts": [PROD], "approver": "dana"})).await.unwrap();
    assert_eq!(scene.accounts_of("baseline"), [DEV]);

    let history = scene.engine().store.history(&baseline_id(), Some(&PROD.parse().unwrap())).await.unwrap();
    let [entry] = history.as_slice() else { panic!("{history:#?}") };
    assert_eq!(json!(entry.operation), scene.requests("DeleteStackInstances")[0]["OperationId"]);
    assert_eq!(
        (json!(entry.overrides), entry.resources.as_ref().map(Vec::len)),
        (json!({"Release": "theirs"}), Some(2))
    );
    assert!(entry.finding.approver.as_ref().unwrap().starts_with("dana"));
    assert!(entry.finding.cause.as_ref().unwrap().contains("MoveAccount"));
    assert_eq!(entry.outcome.as_ref().unwrap().name(), "repaired");
}

async fn what_a_rebuild_uncovers_is_dealt_with_in_the_same_run(kind: BedKind) {
    let rules = format!("{WORKLOADS}, allow: [rebuild-instance, clear-override]");
    let scene = Scene::start(kind, with_an_override(), &policy(&rules)).await;
    scene.after(|sim| sim.delete_stack(IN_PROD)).await;
    assert_eq!(scene.writes(), ["DeleteStackInstances", "CreateStackInstances", "UpdateStackInstances"]);
    scene.assert_healthy("stacks").await;
}

async fn an_account_that_arrives_while_a_rebuild_has_the_target_away_is_not_forgotten(kind: BedKind) {
    let mut sim = organization();
    sim.switches.last_instance_drops_target = true;
    deploy(&mut sim, "baseline", templates::STATELESS, &["Prod"]);
    let policy = policy_of("limits: {grace: 5m}", &[("baseline", &format!("targets: live, {REBUILDS}"))]);
    let scene = Scene::start(kind, sim, &policy).await;
    scene.move_to(PLAY, "Prod");
    scene.sim().delete_stack(IN_PROD);
    scene.sim().take_events();
    scene.run(json!({"depth": "stacks"})).await;
    assert_eq!(scene.accounts_of("baseline"), [PROD, PLAY]);
}

async fn a_run_that_has_to_end_says_what_it_left(kind: BedKind) {
    let (mut sim, crowd) = with_crowd(22);
    crowd.iter().for_each(|account| sim.silently(|sim| sim.delete_stack(("baseline", account, EU))));
    let scene = Scene::start(kind, sim, &policy(&format!("{WORKLOADS}, {REBUILDS}"))).await;
    assert_eq!(scene.run(json!({"depth": "stacks"})).await["complete"], false);
    assert_says(&scene.last_message().await, &["UNFINISHED", "as much as one execution can"]);

    scene.run(json!({"trigger": "sweep-stacks"})).await;
    scene.assert_healthy("stacks").await;
}
