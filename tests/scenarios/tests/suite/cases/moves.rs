//! Accounts that move, join, close and leave.

use stackmend_sim::DepartedAccount;

use super::scene::*;

scenarios! {
    both: a_moved_account_loses_its_old_instances_and_gets_its_new_ones,
        an_empty_target_is_healthy_and_an_arrival_gets_its_instance,
        closed_and_departed_accounts_are_detached_and_a_suspended_one_is_skipped;
    fast: a_move_out_and_back_within_the_grace_period_deletes_nothing,
        a_removal_waits_out_the_grace_period,
        a_role_name_is_freed_before_it_is_taken_again,
        a_name_that_a_held_stack_keeps_holds_the_creation,
        importers_go_before_exporters_and_come_after_them,
        a_delete_that_aws_skips_is_tried_once_under_the_root_and_the_filter_is_not_widened,
        an_approved_update_that_aws_skips_goes_on_under_the_root,
        a_retained_stack_is_kept_and_holds_the_next_creation,
        live_targets_create_unasked_only_after_a_recorded_move,
        a_forged_event_causes_at_most_a_read,
        a_delegated_administrator_uses_the_right_call_as,
}

const SANDBOX: &str = "targets: {ous: [/Sandbox], regions: [eu-west-1]}";
const NAMED_ROLE: &str =
    "Resources:\n  Role:\n    Type: AWS::IAM::Role\n    Properties: {RoleName: auditor}\n";

async fn a_moved_account_loses_its_old_instances_and_gets_its_new_ones(kind: BedKind) {
    let mut sim = organization();
    sim.add_set(SetSpec::service_managed("baseline", templates::STATELESS));
    sim.deploy("baseline", &[&ou(&sim, "Workloads")], &[EU, US]);
    sim.add_set(SetSpec::self_managed("toys", templates::STATELESS));
    sim.deploy("toys", &[PLAY], &[EU]);
    let sets =
        [("baseline", "targets: {ous: [/Workloads], regions: [eu-west-1, us-east-1]}"), ("toys", SANDBOX)];
    let scene = Scene::start(kind, sim, &policy_of("", &sets)).await;
    let bystander = scene.stack_id(IN_DEV);
    scene.move_to(PROD, "Sandbox");
    scene.settle().await;

    assert_eq!((scene.accounts_of("baseline"), scene.stack_id(IN_DEV)), (vec![DEV.into()], bystander));
    assert_eq!(scene.accounts_of("toys"), [PROD, PLAY]);
    assert_eq!(scene.writes(), ["DeleteStackInstances", "CreateStackInstances"]);
    let targets = &scene.requests("DeleteStackInstances")[0]["DeploymentTargets"];
    assert_eq!(
        (&targets["Accounts"], &targets["AccountFilterType"]),
        (&json!([PROD]), &json!("INTERSECTION"))
    );
    assert_says(
        &scene.messages().await[0],
        &["moved from /Workloads/Prod to /Sandbox", "called MoveAccount", "Role (AWS::IAM::Role)"],
    );
    scene.assert_healthy("instances").await;
}

async fn an_empty_target_is_healthy_and_an_arrival_gets_its_instance(kind: BedKind) {
    let mut sim = with_baseline(templates::STATELESS);
    sim.add_ou(ROOT, "Empty");
    let scene =
        Scene::start(kind, sim, &policy("targets: {ous: [/Workloads, /Empty], regions: [eu-west-1]}")).await;
    scene.assert_healthy("instances").await;

    scene.move_to(PLAY, "Empty");
    scene.settle().await;
    assert_eq!(scene.accounts_of("baseline"), [PROD, DEV, PLAY]);
    assert_eq!(
        scene.requests("CreateStackInstances")[0]["DeploymentTargets"]["OrganizationalUnitIds"],
        json!([scene.ou("Empty")])
    );
}

async fn closed_and_departed_accounts_are_detached_and_a_suspended_one_is_skipped(kind: BedKind) {
    let (sim, crowd) = with_crowd(1);
    let scene = Scene::start(kind, sim, &policy(WORKLOADS)).await;
    let stacks = [IN_PROD, IN_DEV].map(|at| scene.stack_id(at).unwrap());
    scene.sim().suspend_account(&crowd[0]);
    scene.sim().close_account(PROD);
    scene.sim().remove_account(DEV);
    scene.move_to(PLAY, "Workloads");
    scene.settle().await;

    assert_eq!(scene.accounts_of("baseline"), [&crowd[0], PLAY]);
    assert!(stacks.iter().all(|id| scene.sim().stack_by_id(id).unwrap().deleted.is_none()));
    let ledger = scene.engine().store.ledger().await.unwrap();
    assert_eq!(ledger.iter().map(|entry| entry.stack.to_string()).collect::<Vec<_>>(), stacks);
    scene.assert_healthy("instances").await;
}

fn with_grace() -> String {
    policy_of("limits: {grace: 10m}", &[("baseline", WORKLOADS)])
}

async fn a_move_out_and_back_within_the_grace_period_deletes_nothing(kind: BedKind) {
    let scene = Scene::start(kind, with_baseline(templates::STATELESS), &with_grace()).await;
    scene.move_to(PROD, "Sandbox");
    let out = scene.sim().take_events().remove(0);
    scene.deliver(out.clone()).await;
    scene.start(stackmend_beds::Machine::Reconcile, json!({})).await;
    scene.pass_time(std::time::Duration::from_mins(8)).await;
    scene.move_to(PROD, "Prod");
    let back = scene.sim().take_events().remove(0);
    for event in [&back, &back, &out] {
        scene.deliver(event.clone()).await;
    }
    scene.settle().await;

    assert_eq!((scene.writes(), scene.messages().await), (vec![], vec![]));
    scene.assert_healthy("instances").await;
}

async fn a_removal_waits_out_the_grace_period(kind: BedKind) {
    let scene = Scene::start(kind, with_baseline(templates::STATELESS), &with_grace()).await;
    let moved = scene.now();
    scene.move_to(PROD, "Sandbox");
    scene.settle().await;
    let waited = scene.sim().writes()[0].at.duration_since(moved);
    assert!((600..660).contains(&waited.as_secs()), "{waited}");
}

async fn swap(kind: BedKind, leaving: &str, arriving: &str) -> Scene {
    let mut sim = with_baseline(leaving);
    deploy(&mut sim, "arriving", arriving, &["Sandbox"]);
    let scene =
        Scene::start(kind, sim, &policy_of("", &[("baseline", WORKLOADS), ("arriving", SANDBOX)])).await;
    scene.move_to(PROD, "Sandbox");
    scene.settle().await;
    scene
}

async fn a_role_name_is_freed_before_it_is_taken_again(kind: BedKind) {
    let scene = swap(kind, NAMED_ROLE, NAMED_ROLE).await;
    assert_eq!(scene.writes(), ["DeleteStackInstances", "CreateStackInstances"]);
    scene.assert_healthy("instances").await;
}

async fn a_name_that_a_held_stack_keeps_holds_the_creation(kind: BedKind) {
    let scene = swap(kind, &format!("{NAMED_ROLE}  Bucket: {{Type: 'AWS::S3::Bucket'}}\n"), NAMED_ROLE).await;
    assert_eq!(
        scene.open().await,
        [format!("missing {PROD} name-collision"), format!("orphaned {PROD} data-loss")]
    );
    assert_eq!(scene.writes(), [""; 0]);
}

async fn importers_go_before_exporters_and_come_after_them(kind: BedKind) {
    let exporter = "Resources: {Topic: {Type: 'AWS::SNS::Topic'}}\nOutputs: {Topic: {Value: !Ref Topic, Export: {Name: alerts}}}\n";
    let importer =
        "Resources: {Rule: {Type: 'AWS::Events::Rule', Properties: {Description: !ImportValue alerts}}}\n";
    let mut sim = with_baseline(exporter);
    deploy(&mut sim, "watch", importer, &["Workloads"]);
    let sets = [("baseline", WORKLOADS), ("watch", &format!("{WORKLOADS}, depends_on: [baseline]"))];
    let scene = Scene::start(kind, sim, &policy_of("", &sets)).await;
    let order =
        |api| scene.requests(api).iter().map(|request| request["StackSetName"].clone()).collect::<Vec<_>>();

    // While the importing set cannot be listed, it may have work that goes first.
    let until = scene.now() + SignedDuration::from_mins(2);
    scene.sim().inject(Fault::throttle("ListStackInstances").mentioning("watch").until(until));
    scene.move_to(PROD, "Sandbox");
    scene.settle().await;
    assert_eq!(order("DeleteStackInstances"), ["watch", "baseline"]);
    scene.move_to(PROD, "Prod");
    scene.settle().await;
    assert_eq!(order("CreateStackInstances"), ["baseline", "watch"]);
    scene.assert_healthy("instances").await;
}

async fn a_delete_that_aws_skips_is_tried_once_under_the_root_and_the_filter_is_not_widened(kind: BedKind) {
    for (behaviour, root_accepted) in [DepartedAccount::Skipped, DepartedAccount::Rejected]
        .into_iter()
        .flat_map(|it| [(it, true), (it, false)])
    {
        let mut sim = with_baseline(templates::STATELESS);
        (sim.switches.departed_account, sim.switches.root_accepted) = (behaviour, root_accepted);
        let scene = Scene::start(kind, sim, &policy(WORKLOADS)).await;
        scene.move_to(PROD, "Sandbox");
        scene.settle().await;

        let message = scene.only_message().await;
        if root_accepted {
            assert_eq!(
                (scene.accounts_of("baseline"), &*message.attributes["status"]),
                (vec![DEV.into()], "repaired")
            );
        } else {
            assert_eq!(scene.open().await, [format!("orphaned {PROD} exhausted")]);
            assert_eq!(message.attributes["status"], "failed");
            assert_says(&message, &["move the account back"]);
        }
        scene.stays_quiet("instances").await;
        let named = |ou: &str| json!({"OrganizationalUnitIds": [ou], "Accounts": [PROD], "AccountFilterType": "INTERSECTION"});
        let sent = scene
            .requests("DeleteStackInstances")
            .into_iter()
            .map(|request| request["DeploymentTargets"].clone());
        assert_eq!(Vec::from_iter(sent), [named(&scene.ou("Workloads")), named(ROOT)]);
    }
}

async fn an_approved_update_that_aws_skips_goes_on_under_the_root(kind: BedKind) {
    let mut sim = organization();
    deploy(&mut sim, "baseline", templates::STATELESS, &["Prod", "Sandbox"]);
    (sim.switches.departed_account, sim.switches.root_accepted) = (DepartedAccount::Skipped, true);
    let rules = "mode: approve, targets: {ous: [/Workloads/Prod, /Sandbox], regions: [eu-west-1]}, \
                 parameters: [{accounts: ['222222222222'], values: {Release: ours}}]";
    let scene = Scene::start(kind, sim, &policy(rules)).await;
    scene.move_to(PROD, "Sandbox");
    scene.settle().await;
    scene.approve_last().await;
    assert_eq!((scene.release(IN_PROD), scene.release(("baseline", PLAY, EU))), ("ours".into(), "1".into()));
}

async fn a_retained_stack_is_kept_and_holds_the_next_creation(kind: BedKind) {
    let scene = Scene::start(
        kind,
        with_baseline(templates::ARCHIVE),
        &policy(&format!("{WORKLOADS}, on_removal: retain")),
    )
    .await;
    let stack = scene.stack_id(IN_PROD).unwrap();
    for ou in ["Sandbox", "Prod"] {
        scene.move_to(PROD, ou);
        scene.settle().await;
    }
    assert_eq!(scene.open().await, [format!("missing {PROD} detached-stack")]);
    assert_says(
        &scene.last_message().await,
        &["Either delete it", &format!("--stack-ids {stack}"), "only through overrides"],
    );

    scene.after(|sim| sim.delete_stack_by_id(&stack)).await;
    scene.run(json!({})).await;
    assert_eq!(scene.accounts_of("baseline"), [PROD, DEV]);
}

async fn live_targets_create_unasked_only_after_a_recorded_move(kind: BedKind) {
    let mut sim = organization();
    sim.add_set(SetSpec::service_managed("baseline", templates::STATELESS));
    sim.deploy("baseline", &[&ou(&sim, "Workloads"), PROD], &[EU]);
    let scene = Scene::start(kind, sim, &policy("targets: live")).await;
    scene.move_to(PLAY, "Prod");
    scene.settle().await;
    scene.run(json!({})).await;

    assert_eq!(scene.accounts_of("baseline"), [PROD, PLAY]);
    assert_eq!(scene.open().await, [format!("missing {DEV} unasked")]);
}

async fn a_forged_event_causes_at_most_a_read(kind: BedKind) {
    let scene = Scene::start(kind, with_baseline(templates::STATELESS), &policy(WORKLOADS)).await;
    let moved = json!({"accountId": PROD, "sourceParentId": scene.ou("Prod"), "destinationParentId": scene.ou("Sandbox")});
    for (service, name, parameters) in [
        ("organizations", "MoveAccount", moved),
        ("organizations", "CloseAccount", json!({"accountId": PROD})),
        ("cloudformation", "DeleteStack", json!({"stackName": scene.stack_id(IN_PROD)})),
    ] {
        let detail = json!({"eventSource": format!("{service}.amazonaws.com"), "eventName": name, "requestParameters": parameters,
            "recipientAccountId": PROD, "userIdentity": {"accountId": PROD}});
        let event = json!({"source": format!("aws.{service}"), "detail-type": "AWS API Call via CloudTrail", "account": PLAY,
            "region": US, "detail": detail});
        scene.enqueue(&event.to_string()).await;
    }
    scene.settle().await;

    assert!(!scene.executions().await.is_empty(), "the events were taken in");
    assert_eq!((scene.writes(), scene.messages().await), (vec![], vec![]));
}

async fn a_delegated_administrator_uses_the_right_call_as(kind: BedKind) {
    let mut sim = organization();
    sim.delegate_hub();
    deploy(&mut sim, "baseline", templates::STATELESS, &["Workloads"]);
    sim.add_set(SetSpec::self_managed("toys", templates::STATELESS));
    sim.deploy("toys", &[PLAY], &[EU]);
    let scene = Scene::start(kind, sim, &policy_of("", &[("baseline", WORKLOADS), ("toys", SANDBOX)])).await;
    scene.move_to(PROD, "Sandbox");
    scene.settle().await;
    scene.assert_healthy("stacks").await;

    assert_eq!(scene.writes(), ["DeleteStackInstances", "CreateStackInstances"]);
    for call in scene.sim().calls().iter().filter(|call| call.params.get("StackSetName").is_some()) {
        let expected = if call.params["StackSetName"] == "baseline" { "DELEGATED_ADMIN" } else { "SELF" };
        assert_eq!(call.params["CallAs"], expected, "{}", call.api);
    }
}
