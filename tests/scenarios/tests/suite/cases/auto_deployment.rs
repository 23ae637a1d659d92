//! What auto-deployment leaves behind or deletes when an account leaves a set's targets.

use stackmend_sim::MemberRole;

use super::{
    keep_data::{ALL, ARCHIVE, KEPT},
    scene::*,
};

scenarios! {
    both: a_stack_that_aws_lets_go_is_deleted_and_its_data_kept;
    fast: under_any_policy_such_a_stack_enters_the_ledger_and_is_told_once,
    data_that_auto_deployment_deletes_is_in_the_history,
    the_guards_hold_for_a_stack_that_was_left_behind,
    a_stack_that_someone_retained_on_purpose_is_left_alone,
    a_stack_that_a_set_has_imported_is_not_deleted,
    the_old_stack_of_an_account_that_is_in_scope_again_waits_for_approval,
    a_failed_deletion_is_a_finding_and_is_not_forced,
    a_role_without_the_right_deletes_nothing,
    nothing_is_touched_in_an_account_that_has_left,
    the_first_sweep_enters_the_stack_of_an_account_that_left_with_no_event,
    a_creation_that_failed_on_the_old_stacks_name_is_tried_again_once_that_is_gone,
    a_set_that_begins_to_delete_its_stacks_is_a_finding,
}

const KEEP: &str = "on_removal: keep-data";

fn retaining(template: &str) -> Sim {
    let mut sim = organization();
    sim.add_set(SetSpec::service_managed("baseline", template).auto_deploy_retaining());
    sim.deploy("baseline", &[&ou(&sim, "Workloads")], &[EU]);
    sim
}

async fn keeping(kind: BedKind, top: &str) -> Scene {
    Scene::start(kind, retaining(ARCHIVE), &policy_of(top, &[("baseline", &format!("{WORKLOADS}, {KEEP}"))]))
        .await
}

async fn stacks_in_ledger(scene: &Scene) -> Vec<String> {
    scene.engine().store.ledger().await.unwrap().iter().map(|entry| entry.stack.to_string()).collect()
}

async fn a_stack_that_aws_lets_go_is_deleted_and_its_data_kept(kind: BedKind) {
    let scene = keeping(kind, "").await;
    let stack = scene.stack_id(IN_DEV).unwrap();
    scene.moves_out(DEV).await;
    assert_eq!((scene.left_in(DEV), stacks_in_ledger(&scene).await), (KEPT.map(String::from).into(), vec![]));
    assert_eq!(scene.writes(), ["CreateChangeSet", "ExecuteChangeSet", "DeleteStack"]);
    let session = scene.sim().writes()[2].caller.session_policy.clone().unwrap();
    assert_eq!(session["Statement"][0]["Resource"], stack);
    assert_eq!(scene.engine().store.retained().await.unwrap().len(), KEPT.len());
    scene.assert_healthy("stacks").await;
}

async fn under_any_policy_such_a_stack_enters_the_ledger_and_is_told_once(kind: BedKind) {
    for rules in
        [WORKLOADS, &format!("{WORKLOADS}, on_removal: delete, allow: [delete-data]"), "mode: report"]
    {
        let scene = Scene::start(kind, retaining(ARCHIVE), &policy(rules)).await;
        let stack = scene.stack_id(IN_DEV).unwrap();
        scene.moves_out(DEV).await;
        assert_says(&scene.only_message().await, &["left-behind", "is still there", DEV]);
        scene.assert_healthy("stacks").await;
        assert_eq!((scene.writes(), stacks_in_ledger(&scene).await), (vec![], vec![stack]));
    }
}

async fn data_that_auto_deployment_deletes_is_in_the_history(kind: BedKind) {
    let mut sim = organization();
    let template = ARCHIVE.replace("Key'}", "Key', DeletionPolicy: Retain}");
    sim.add_set(SetSpec::service_managed("baseline", &template).auto_deploy());
    sim.deploy("baseline", &[&ou(&sim, "Workloads")], &[EU]);
    let scene = Scene::start(kind, sim, &policy(WORKLOADS)).await;
    scene.moves_out(DEV).await;
    scene.assert_healthy("instances").await;
    let store = &scene.engine().store;
    let [entry] = &store.history(&baseline_id(), DEV.parse().ok().as_ref()).await.unwrap()[..] else {
        panic!()
    };
    assert_eq!(entry.outcome.as_ref().unwrap().name(), "by-auto-deployment");
    assert_eq!(
        Vec::from_iter(entry.finding.impact.lost().map(|it| &*it.logical_id)),
        ["Porter", "Readers", "Store"]
    );
    assert_eq!(store.retained().await.unwrap()[0].resource.logical_id, "Key");
}

async fn the_guards_hold_for_a_stack_that_was_left_behind(kind: BedKind) {
    for (top, hold) in [
        ("limits: {grace: 0s, removal_accounts_per_day: 0}", "cap"),
        ("protected: {ous: [/Workloads]}", "protected"),
        ("limits: {grace: 2h}", "grace"),
    ] {
        let scene = keeping(kind, top).await;
        scene.move_to(DEV, "Sandbox");
        scene.pass_time(std::time::Duration::from_mins(20)).await;
        scene.0.start(stackmend_beds::Machine::Reconcile, json!({})).await;
        scene.pass_time(std::time::Duration::from_mins(20)).await;
        assert_eq!((scene.open().await, scene.writes()), (vec![format!("left-behind {DEV} {hold}")], vec![]));
    }
}

async fn a_stack_that_someone_retained_on_purpose_is_left_alone(kind: BedKind) {
    let scene = keeping(kind, "").await;
    scene.after(|sim| sim.remove_instance(IN_PROD, true)).await;
    scene.moves_out(PROD).await;
    // This one is removed and moved before any run has looked.
    scene.sim().remove_instance(IN_DEV, true);
    scene.moves_out(DEV).await;
    assert_eq!(
        (scene.open().await, scene.writes()),
        (vec![format!("left-behind {DEV} retained-by-other")], vec![])
    );
}

async fn a_stack_that_a_set_has_imported_is_not_deleted(kind: BedKind) {
    let scene = keeping(kind, "protected: {ous: [/Workloads]}").await;
    let stack = scene.stack_id(IN_DEV).unwrap();
    scene.moves_out(DEV).await;
    scene.sim().add_set(SetSpec::self_managed("adopter", ARCHIVE));
    scene.sim().import_stack("adopter", &stack);
    scene.approve_last().await;
    assert_eq!((scene.open().await, scene.writes()), (vec![], vec![]));
}

async fn the_old_stack_of_an_account_that_is_in_scope_again_waits_for_approval(kind: BedKind) {
    let mut sim = retaining(templates::ARCHIVE);
    sim.deploy("baseline", &[&ou(&sim, "Sandbox")], &[EU]);
    let scene = Scene::start(kind, sim, &policy(&format!("targets: live, {KEEP}"))).await;
    let old = scene.stack_id(IN_DEV).unwrap();
    scene.moves_out(DEV).await;
    assert_eq!(
        (scene.open().await, scene.writes()),
        (vec![format!("left-behind {DEV} back-in-scope")], vec![])
    );
    assert_says(
        &scene.last_message().await,
        &[&format!("import-stacks-to-stack-set --stack-set-name baseline --stack-ids {old}")],
    );
    scene.approve_last().await;
    let stacks = scene.sim().stacks(DEV).count();
    assert_eq!((stacks, scene.sim().live_resources(DEV).count()), (1, 3));
    assert_ne!(scene.stack_id(IN_DEV), Some(old));
}

async fn a_failed_deletion_is_a_finding_and_is_not_forced(kind: BedKind) {
    let rules = format!("{WORKLOADS}, {KEEP}, disposable: ['AWS::S3::Bucket']");
    let scene = Scene::start(kind, retaining(templates::ARCHIVE), &policy(&rules)).await;
    scene.sim().fill_bucket(IN_DEV, "Bucket");
    scene.moves_out(DEV).await;
    assert_eq!(scene.open().await, [format!("left-behind {DEV} exhausted")]);
    assert_says(&scene.last_message().await, &["DELETE_FAILED"]);
    scene.approve_last().await;
    let requests = scene.requests("DeleteStack");
    assert!(
        requests.len() == 2
            && requests.iter().all(|it| it["DeletionMode"].is_null() && it["RetainResources"].is_null())
    );
}

async fn a_role_without_the_right_deletes_nothing(kind: BedKind) {
    let scene = keeping(kind, "").await;
    scene.sim().settings.repair_role_deletes_stacks = false;
    scene.sim().remove_role(PROD, MemberRole::Repair);
    for (account, remedy) in
        [(DEV, "MemberDeleteStacks"), (PROD, "the member repair role could not be assumed")]
    {
        scene.moves_out(account).await;
        assert_eq!(scene.left_in(account), ALL);
        assert_says(&scene.last_message().await, &[remedy]);
    }
}

async fn nothing_is_touched_in_an_account_that_has_left(kind: BedKind) {
    let scene = keeping(kind, "").await;
    let stack = scene.stack_id(IN_DEV).unwrap();
    scene.run(json!({"trigger": "sweep-instances"})).await;
    scene.after(|sim| sim.leave_organization(DEV)).await;
    scene.run(json!({"trigger": "sweep-instances"})).await;
    assert_says(&scene.only_message().await, &["its roles remain"]);
    assert_eq!((scene.writes(), stacks_in_ledger(&scene).await), (vec![], vec![stack]));
    scene.assert_healthy("instances").await;
}

async fn the_first_sweep_enters_the_stack_of_an_account_that_left_with_no_event(kind: BedKind) {
    let scene = keeping(kind, "").await;
    let stack = scene.stack_id(IN_DEV).unwrap();
    scene.sim().leave_organization(DEV);
    scene.sim().take_events();
    tokio::time::sleep(std::time::Duration::from_mins(10)).await;
    scene.sim().take_events();
    assert_eq!(scene.accounts_of("baseline"), [PROD], "auto-deployment has removed the instance");
    scene.run(json!({"trigger": "sweep-instances"})).await;
    assert_eq!((scene.writes(), stacks_in_ledger(&scene).await), (vec![], vec![stack]));
}

async fn a_creation_that_failed_on_the_old_stacks_name_is_tried_again_once_that_is_gone(kind: BedKind) {
    let named = "Resources: {Porter: {Type: 'AWS::IAM::Role', Properties: {RoleName: porter}}}";
    let mut sim = retaining(named);
    sim.add_set(SetSpec::service_managed("sandbox", named).auto_deploy());
    sim.deploy("sandbox", &[&ou(&sim, "Sandbox")], &[EU]);
    let sets = [("baseline", &*format!("{WORKLOADS}, {KEEP}")), ("sandbox", "targets: live")];
    let scene = Scene::start(kind, sim, &policy_of("protected: {ous: [/Workloads]}", &sets)).await;
    scene.moves_out(DEV).await;
    scene.run(json!({})).await;
    assert_eq!(
        scene.open().await,
        [format!("left-behind {DEV} protected"), format!("failed {DEV} name-collision")]
    );
    let plan = scene.run(json!({})).await["plan"].clone();
    scene.approve(json!({"plan": plan})).await.unwrap();
    scene.run(json!({})).await;
    assert_eq!(scene.writes(), ["DeleteStack", "UpdateStackInstances"]);
    scene.assert_healthy("stacks").await;
}

async fn a_set_that_begins_to_delete_its_stacks_is_a_finding(kind: BedKind) {
    let scene = keeping(kind, "").await;
    let update = json!({
        "StackSetName": "baseline", "UsePreviousTemplate": "true", "Capabilities": ["CAPABILITY_IAM"],
        "AutoDeployment": {"Enabled": "true", "RetainStacksOnAccountRemoval": "false"},
    });
    scene.after(|sim| sim.call_as_outsider("111111111111", US, "UpdateStackSet", update).unwrap()).await;
    scene.run(json!({})).await;
    assert_eq!(scene.open().await, ["auto-deletes-data"]);
    assert_says(
        &scene.last_message().await,
        &["--use-previous-template --capabilities CAPABILITY_IAM --auto-deployment Enabled=false"],
    );
}
