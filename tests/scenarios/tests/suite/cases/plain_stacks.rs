//! Stacks that no StackSet owns.

use stackmend_engine::{push::Proposal, store::PauseOrder};
use stackmend_sim::MemberRole;

use super::scene::*;

scenarios! {
    both: a_listed_stack_is_restored_and_an_unlisted_one_is_not;
    fast: without_the_key_no_plain_stack_is_read,
        the_mode_is_that_of_the_first_entry_that_matches,
        a_sweep_of_drift_finds_what_no_event_told,
        a_failure_in_the_first_account_holds_the_others,
        a_pause_and_the_loop_breaker_apply,
        an_edit_and_a_failed_rollback_wait_for_approval,
        an_internal_failure_gets_suspects_and_steps_and_no_retry,
        a_nested_stack_goes_with_its_root,
        an_account_that_cannot_be_read_is_unknown_until_it_can,
        a_finding_closes_when_its_stack_is_deleted_or_no_longer_listed,
        a_stack_deleted_during_its_repair_is_not_called_repaired,
        a_name_that_the_role_does_not_reach_is_reported_with_the_permission,
        a_name_that_matches_nothing_is_a_warning_and_a_refused_filter,
        an_aborted_repair_is_taken_up_again,
        a_restore_waits_for_the_owners_change_set,
        a_change_set_that_appears_during_the_restore_survives_unless_that_is_approved,
        a_stack_that_a_set_has_just_imported_is_not_repaired_as_a_plain_one,
        no_plain_stack_is_repaired_while_the_sets_or_its_change_sets_cannot_be_read,
}

const LISTED: &str = "names: ['audit-*'], ous: [/Workloads], regions: [eu-west-1]";

fn listing(entries: &str) -> String {
    policy_of(&format!("stacks: [{entries}]"), &[("baseline", WORKLOADS)])
}

/// `audit-core` in PROD and DEV, with their ids.
async fn audit(kind: BedKind, template: &str, rules: &str) -> (Scene, [String; 2]) {
    let mut sim = with_baseline(templates::STATELESS);
    sim.register_template(templates::NESTED_URL, templates::STATELESS);
    let stacks = [PROD, DEV].map(|account| sim.add_stack(account, EU, "audit-core", template));
    (Scene::start(kind, sim, &listing(&format!("{{{LISTED}, {rules}}}"))).await, stacks)
}

fn has(scene: &Scene, stack: &str, logical_id: &str) -> bool {
    let sim = scene.sim();
    sim.live_resource(sim.stack_by_id(stack).unwrap(), logical_id).is_some()
}

async fn a_listed_stack_is_restored_and_an_unlisted_one_is_not(kind: BedKind) {
    let mut sim = with_baseline(templates::STATELESS);
    let [listed, other_name, other_ou, other_region] =
        [(PROD, EU, "audit-core"), (PROD, EU, "scratch"), (PLAY, EU, "audit-core"), (PROD, US, "audit-core")]
            .map(|(account, region, name)| sim.add_stack(account, region, name, templates::STATELESS));
    let scene = Scene::start(kind, sim, &listing(&format!("{{{LISTED}, mode: auto}}"))).await;
    let unlisted = [other_name, other_ou, other_region];
    scene.after(|sim| unlisted.iter().for_each(|stack| sim.janitor_delete_by_stack_id(stack, "Role"))).await;
    assert_eq!(scene.executions().await.len(), 0);

    scene.after(|sim| sim.janitor_delete_by_stack_id(&listed, "Role")).await;
    assert!(has(&scene, &listed, "Role"));
    assert_eq!(scene.writes(), ["CreateChangeSet", "ExecuteChangeSet"]);
    let request = &scene.requests("CreateChangeSet")[0];
    assert_eq!((&request["RoleARN"], &request["UsePreviousTemplate"]), (&Value::Null, &json!("true")));
    let message = scene.only_message().await;
    assert_says(&message, &["stack audit-core: resource-deleted", "janitor", "restore-resource", "Verified"]);
    assert_eq!(
        (&*message.attributes["stacks"], &*message.attributes["stack_sets"]),
        (r#"["audit-core"]"#, "[]")
    );
    let event = &scene.outcome_events().await[0].detail;
    assert_eq!((&event["stack"], &event["stack_set"]), (&json!("audit-core"), &Value::Null));
    scene.assert_healthy("drift").await;
    assert!(unlisted.iter().all(|stack| !has(&scene, stack, "Role")));
}

async fn without_the_key_no_plain_stack_is_read(kind: BedKind) {
    let mut sim = with_baseline(templates::STATELESS);
    let stack = sim.add_stack(PLAY, EU, "audit-core", templates::STATELESS);
    sim.silently(|sim| sim.janitor_delete_by_stack_id(&stack, "Role"));
    let scene = Scene::start(kind, sim, &policy(WORKLOADS)).await;
    scene.assert_healthy("drift").await;
    assert!(scene.sim().calls().iter().all(|call| call.caller.account != PLAY));
}

async fn the_mode_is_that_of_the_first_entry_that_matches(kind: BedKind) {
    let (scene, stacks) = audit(kind, templates::STATELESS, "mode: auto").await;
    let in_prod = "{names: audit-core, ous: /Workloads/Prod, regions: eu-west-1, mode: approve}";
    scene.push(&listing(&format!("{in_prod}, {{{LISTED}, mode: auto}}"))).await;
    scene.after(|sim| stacks.iter().for_each(|stack| sim.janitor_delete_by_stack_id(stack, "Role"))).await;
    assert_eq!(stacks.each_ref().map(|stack| has(&scene, stack, "Role")), [false, true]);
    assert_eq!(scene.open().await, [format!("resource-deleted {PROD} approve-mode")]);

    assert_eq!(scene.approve_last().await["repairs"], 1);
    scene.assert_healthy("drift").await;
    let (stack, account) = ("audit-core:stack".parse().unwrap(), PROD.parse().unwrap());
    let history = scene.engine().store.history(&stack, Some(&account)).await.unwrap();
    assert!(history.len() == 1 && history[0].finding.approver.is_some());
}

async fn a_sweep_of_drift_finds_what_no_event_told(kind: BedKind) {
    let (scene, [stack, _]) = audit(kind, templates::STATELESS, "mode: auto").await;
    scene.sim().silently(|sim| sim.janitor_delete_by_stack_id(&stack, "Rule"));
    scene.sim().take_calls();
    scene.run(json!({"trigger": "sweep-instances"})).await;
    assert_eq!(scene.requests("DescribeStacks").len(), 0);
    scene.run(json!({"trigger": "sweep-stacks"})).await;
    assert_eq!(scene.requests("DescribeStacks").len(), 2, "one for each account and region");
    for _ in 0..7 {
        scene.run(json!({"trigger": "sweep-drift"})).await;
        tokio::time::sleep(std::time::Duration::from_hours(24)).await;
    }
    assert!(has(&scene, &stack, "Rule"));
}

async fn a_failure_in_the_first_account_holds_the_others(kind: BedKind) {
    let (scene, stacks) = audit(kind, templates::STATELESS, "mode: auto").await;
    scene.sim().fail_deployments(PROD, "The role's trust policy is invalid");
    scene.after(|sim| stacks.iter().for_each(|stack| sim.janitor_delete_by_stack_id(stack, "Role"))).await;
    assert_eq!(
        scene.open().await,
        [format!("resource-deleted {PROD} exhausted"), format!("resource-deleted {DEV} canary")]
    );
    assert!(scene.writes().iter().all(|api| api.ends_with("ChangeSet")));
    assert_says(&scene.last_message().await, &["delete-stack --region eu-west-1 --stack-name audit-core"]);
}

async fn a_pause_and_the_loop_breaker_apply(kind: BedKind) {
    let (scene, [stack, _]) = audit(kind, templates::STATELESS, "mode: auto").await;
    let store = scene.engine().store;
    store
        .update(PauseOrder::key(None), |order: &mut PauseOrder| order.by = Some("sam".into()))
        .await
        .unwrap();
    scene.after(|sim| sim.janitor_delete_by_stack_id(&stack, "Role")).await;
    assert_eq!(
        (scene.open().await, scene.writes().len()),
        (vec![format!("resource-deleted {PROD} paused")], 0)
    );

    scene.table().transact(vec![store.pause_orders().await.unwrap()[0].deletion()]).await.unwrap();
    scene.run(json!({"trigger": "sweep-instances"})).await;
    for _ in 0..3 {
        scene.after(|sim| sim.janitor_delete_by_stack_id(&stack, "Role")).await;
    }
    assert_eq!(scene.requests("ExecuteChangeSet").len(), 3);
    assert_eq!(scene.open().await, [format!("resource-deleted {PROD} fight")]);
}

async fn an_edit_and_a_failed_rollback_wait_for_approval(kind: BedKind) {
    let (scene, [edited, broken]) = audit(kind, templates::STATELESS, "mode: auto").await;
    scene.sim().hotfix_by_stack_id(&edited, "Rule", "ScheduleExpression", json!("rate(5 minutes)"));
    scene.sim().fail_rollback(&broken, "Rule", "The target is gone");
    scene.sim().unblock_rollback(&broken);
    scene.run(json!({"stacks": ["audit-*"]})).await;
    assert_eq!(
        scene.open().await,
        [format!("resource-modified {PROD} needs-approval"), format!("stack-broken {DEV} needs-approval")]
    );
    assert_eq!(
        (scene.writes().len(), scene.requests("ListStackSets").len()),
        (0, 3),
        "the push lists the sets, and so does each account with a finding"
    );
    assert_eq!(scene.approve_last().await["repairs"], 2);
    scene.assert_healthy("drift").await;
}

async fn an_internal_failure_gets_suspects_and_steps_and_no_retry(kind: BedKind) {
    let (scene, [stack, other]) = audit(kind, templates::CUSTOM, "mode: auto").await;
    scene.after(|sim| sim.janitor_delete_backing(&stack, "Setup")).await;
    scene.sim().fail_deployments(DEV, "The new value is not valid");
    let update = |account, stack: &str| {
        let release = json!([{"ParameterKey": "Release", "ParameterValue": "2"}]);
        let request = json!({"StackName": stack, "UsePreviousTemplate": true, "Parameters": release});
        scene.sim().call_as_outsider(account, EU, "UpdateStack", request).unwrap();
    };
    update(PROD, &stack);
    update(DEV, &other);
    scene.settle().await;
    assert_eq!(scene.run(json!({"trigger": "sweep-stacks"})).await["status"], "held");
    assert_eq!(scene.open().await, [format!("stack-broken {PROD} blocked")]);
    let steps = "aws cloudformation delete-stack --region eu-west-1 --stack-name audit-core";
    assert_says(&scene.only_message().await, &["Internal Failure", "Suspects:", "setup-backing", steps]);
    scene.stays_quiet("drift").await;
    assert_eq!(scene.writes(), [""; 0]);

    scene.after(|sim| sim.delete_stack_by_id(&stack)).await;
    let again = scene.sim().add_stack(PROD, EU, "audit-core", templates::CUSTOM);
    update(PROD, &again);
    scene.settle().await;
    assert_eq!(scene.sim().stack_by_id(&again).unwrap().status, "UPDATE_COMPLETE", "the steps work");
    scene.assert_healthy("drift").await;
}

async fn a_nested_stack_goes_with_its_root(kind: BedKind) {
    let (scene, [root, _]) = audit(kind, templates::PARENT, "mode: auto").await;
    let child = scene.sim().nested_stack(&root, "Child").unwrap().id.clone();
    scene.after(|sim| sim.janitor_delete_by_stack_id(&child, "Role")).await;
    assert_eq!(
        (scene.open().await, scene.writes().len()),
        (vec![format!("resource-deleted {PROD} blocked")], 0)
    );
    assert_says(
        &scene.only_message().await,
        &["stack audit-core: resource-deleted", "Child.Role", "delete-stack"],
    );
}

async fn an_account_that_cannot_be_read_is_unknown_until_it_can(kind: BedKind) {
    let (scene, _) = audit(kind, templates::STATELESS, "mode: auto").await;
    scene.push(&listing("{names: 'audit-*', ous: /, regions: eu-west-1}")).await;
    scene.sim().remove_role(PLAY, MemberRole::Read);
    let output = scene.run(json!({"trigger": "sweep-stacks"})).await;
    assert_eq!((&output["complete"], &output["open"][0]["stack"]), (&json!(false), &json!("*")));
    scene.run(json!({"trigger": "sweep-instances"})).await;
    assert_eq!(scene.open().await, [format!("unknown {PLAY}")]);
    scene.sim().restore_role(PLAY, MemberRole::Read);
    scene.assert_healthy("stacks").await;

    scene.sim().inject(Fault::deny("ListAccounts"));
    assert_eq!(scene.run(json!({"stacks": ["audit-*"]})).await["complete"], false);
    scene.sim().clear_faults();
    scene.assert_healthy("stacks").await;
}

async fn a_finding_closes_when_its_stack_is_deleted_or_no_longer_listed(kind: BedKind) {
    let (scene, stacks) = audit(kind, templates::STATELESS, "mode: report").await;
    scene.after(|sim| stacks.iter().for_each(|stack| sim.janitor_delete_by_stack_id(stack, "Role"))).await;
    scene.after(|sim| sim.delete_stack_by_id(&stacks[0])).await;
    scene.run(json!({"trigger": "sweep-stacks"})).await;
    assert_eq!(scene.open().await, [format!("resource-deleted {DEV} report-mode")]);
    scene.push(&policy(WORKLOADS)).await;
    scene.assert_healthy("instances").await;
    assert_eq!(scene.writes(), [""; 0]);
}

async fn a_stack_deleted_during_its_repair_is_not_called_repaired(kind: BedKind) {
    let (scene, [stack, _]) = audit(kind, templates::STATELESS, "mode: auto").await;
    scene.sim().janitor_delete_by_stack_id(&stack, "Role");
    scene.until_it_sends("ExecuteChangeSet").await;
    scene.after(|sim| sim.delete_stack_by_id(&stack)).await;
    let events = scene.outcome_events().await;
    assert!(
        !events.is_empty() && events.iter().all(|event| event.detail["outcome"] != "repaired"),
        "{events:#?}"
    );
    assert_eq!(scene.requests("CreateChangeSet").len(), 1);
}

async fn a_name_that_the_role_does_not_reach_is_reported_with_the_permission(kind: BedKind) {
    let (scene, [stack, _]) = audit(kind, templates::STATELESS, "mode: auto").await;
    scene.sim().settings.plain_stacks = vec!["CDKToolkit".into()];
    scene.after(|sim| sim.janitor_delete_by_stack_id(&stack, "Role")).await;
    assert_says(&scene.last_message().await, &["cloudformation:CreateChangeSet"]);
    scene.sim().settings.plain_stacks.push("audit-*".into());
    scene.run(json!({"trigger": "sweep-instances"})).await;
    assert!(has(&scene, &stack, "Role"));
}

async fn a_name_that_matches_nothing_is_a_warning_and_a_refused_filter(kind: BedKind) {
    let (scene, _) = audit(kind, templates::STATELESS, "mode: auto").await;
    let source = listing("{names: ['audit-*', 'Audit-*', '*-baseline-*'], ous: /, regions: eu-west-1}");
    let warnings = Proposal::prepare(&scene.engine(), &source).await.unwrap().warnings;
    let named: Vec<_> =
        warnings.iter().map(|it| it.message.split(" matches no plain stack").next().unwrap()).collect();
    assert_eq!(named, [r#""*-baseline-*""#, r#""Audit-*""#]);

    let failure = scene.reconcile(json!({"stacks": ["Audit-*"]})).await.unwrap_err();
    assert!(failure.error == "InvalidInput" && failure.cause.contains("no plain stack"), "{failure:?}");
}

async fn an_aborted_repair_is_taken_up_again(kind: BedKind) {
    let (scene, [stack, _]) = audit(kind, templates::STATELESS, "mode: auto").await;
    scene.sim().janitor_delete_by_stack_id(&stack, "Role");
    scene.until_it_sends("CreateChangeSet").await;
    scene.abort(&scene.executions().await[0].arn).await;
    scene.settle().await;
    assert!(has(&scene, &stack, "Role"));
    assert_says(&scene.last_message().await, &["restore-resource", "Verified"]);
}

fn as_owner(sim: &mut Sim, api: &str) -> Result<Value, stackmend_sim::ApiError> {
    let request = json!({
        "StackName": "audit-core", "ChangeSetName": "release-42", "UsePreviousTemplate": "true",
        "Parameters": [{"ParameterKey": "Release", "ParameterValue": "42"}], "Capabilities": ["CAPABILITY_NAMED_IAM"],
    });
    sim.call_as_outsider(PROD, EU, api, request)
}

async fn a_restore_waits_for_the_owners_change_set(kind: BedKind) {
    let (scene, [stack, _]) = audit(kind, templates::STATELESS, "mode: auto").await;
    as_owner(&mut scene.sim(), "CreateChangeSet").unwrap();
    scene.after(|sim| sim.janitor_delete_by_stack_id(&stack, "Role")).await;
    assert_says(&scene.only_message().await, &["release-42"]);
    assert_eq!(scene.writes(), [""; 0]);

    as_owner(&mut scene.sim(), "DeleteChangeSet").unwrap();
    scene.run(json!({"trigger": "sweep-instances"})).await;
    assert!(has(&scene, &stack, "Role"));
}

async fn a_change_set_that_appears_during_the_restore_survives_unless_that_is_approved(kind: BedKind) {
    let (scene, [stack, _]) = audit(kind, templates::STATELESS, "mode: auto").await;
    scene.sim().after_calls("CreateChangeSet", 1, |sim| drop(as_owner(sim, "CreateChangeSet").unwrap()));
    scene.after(|sim| sim.janitor_delete_by_stack_id(&stack, "Role")).await;
    assert_eq!(as_owner(&mut scene.sim(), "DescribeChangeSet").unwrap()["ExecutionStatus"], "AVAILABLE");
    assert_eq!(scene.open().await, [format!("resource-deleted {PROD} waiting-change-set")]);
    scene.approve_last().await;
    assert!(has(&scene, &stack, "Role"));
}

async fn a_stack_that_a_set_has_just_imported_is_not_repaired_as_a_plain_one(kind: BedKind) {
    let (scene, stacks) = audit(kind, templates::STATELESS, "mode: auto").await;
    scene.sim().add_set(SetSpec::self_managed("adopter", templates::STATELESS));
    scene.sim().import_stack("adopter", &stacks[0]);
    scene.after(|sim| stacks.iter().for_each(|stack| sim.janitor_delete_by_stack_id(stack, "Role"))).await;
    assert_eq!(stacks.each_ref().map(|stack| has(&scene, stack, "Role")), [false, true]);
}

async fn no_plain_stack_is_repaired_while_the_sets_or_its_change_sets_cannot_be_read(kind: BedKind) {
    for api in ["ListStackSets", "ListStackInstances", "ListChangeSets"] {
        let (scene, [stack, _]) = audit(kind, templates::STATELESS, "mode: auto").await;
        scene.sim().inject(Fault::deny(api));
        scene.after(|sim| sim.janitor_delete_by_stack_id(&stack, "Role")).await;
        assert_eq!(
            (scene.open().await, scene.writes()),
            (vec![format!("resource-deleted {PROD} unread")], vec![])
        );
        assert_says(&scene.only_message().await, &[api]);
    }
}
