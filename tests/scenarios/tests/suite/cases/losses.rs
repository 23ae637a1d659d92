//! Nothing is lost unasked, by any repair, and what loses nothing is not held.

use stackmend_sim::MemberRole;

use super::scene::*;

scenarios! {
    fast: a_move_that_would_shorten_retention_waits_for_approval,
        updates_that_delete_a_resource_count_towards_the_cap,
        detaches_past_the_cap_are_held_whole,
        a_retained_bucket_holds_nothing_up_and_goes_in_the_ledger,
        what_an_unverified_update_retained_goes_in_the_ledger,
        a_role_goes_only_after_the_set_that_deploys_with_it,
        stackmends_own_role_goes_last,
        a_dropped_region_keeps_the_role_that_only_it_has,
        the_region_with_the_role_stays_while_anothers_removal_is_held,
        a_new_region_waits_for_the_name_that_the_old_one_holds,
        words_in_a_resources_error_do_not_excuse_the_canary,
        one_failed_creation_does_not_hold_the_others_and_two_do,
        a_missing_repair_role_is_reported_and_never_leads_to_a_rebuild,
        a_tag_is_not_added_where_a_missed_update_would_then_shorten_retention,
}

const LOGS: &str = "
Parameters: {Release: {Type: Number, Default: 30}}
Resources: {Logs: {Type: 'AWS::Logs::LogGroup', Properties: {RetentionInDays: !Ref Release}}}";

fn role_named(name: &str) -> String {
    format!("Resources: {{Role: {{Type: 'AWS::IAM::Role', Properties: {{RoleName: {name}}}}}}}")
}

fn with_cap(cap: u32, rules: &str) -> String {
    policy_of(&format!("limits: {{grace: 0s, removal_accounts_per_day: {cap}}}"), &[("baseline", rules)])
}

fn sets_deleted_from(scene: &Scene) -> Vec<Value> {
    scene.requests("DeleteStackInstances").iter().map(|request| request["StackSetName"].clone()).collect()
}

async fn a_move_that_would_shorten_retention_waits_for_approval(kind: BedKind) {
    let rules = format!("{WORKLOADS}, parameters: [{{ous: [/Workloads/Prod], values: {{Release: 365}}}}]");
    let scene = Scene::start(kind, with_baseline(LOGS), &policy(&rules)).await;
    scene.run(json!({})).await;
    scene.move_to(PROD, "Workloads");
    scene.settle().await;
    assert_eq!(
        (scene.open().await, scene.release(IN_PROD)),
        (vec![format!("override-drift {PROD} data-loss")], "365".into())
    );
    assert_says(&scene.last_message().await, &["Shrinks:  Logs"]);

    scene.approve_last().await;
    assert_eq!(scene.release(IN_PROD), "30");
    assert_says(&scene.last_message().await, &["Shrunk:   Logs"]);
    let history = scene.engine().store.history(&baseline_id(), Some(&PROD.parse().unwrap())).await.unwrap();
    assert_eq!(Vec::from_iter(history.iter().map(|entry| entry.finding.impact.lost().count())), [0, 1]);
}

async fn updates_that_delete_a_resource_count_towards_the_cap(kind: BedKind) {
    let template = "
Parameters: {Release: {Type: String, Default: '1'}}
Conditions: {First: !Equals [!Ref Release, '1']}
Resources: {Topic: {Type: 'AWS::SNS::Topic'}, Role: {Type: 'AWS::IAM::Role', Condition: First}}";
    let rules = format!("{WORKLOADS}, parameters: [{{values: {{Release: 2}}}}]");
    let scene = Scene::start(kind, with_baseline(template), &with_cap(1, &rules)).await;
    let output = scene.run(json!({})).await;
    assert_eq!(
        (scene.open().await, scene.writes()),
        ([PROD, DEV].map(|id| format!("override-drift {id} cap")).into(), vec![])
    );
    let role =
        json!({"logical_id": "Role", "type": "AWS::IAM::Role", "class": "configuration", "effect": "delete"});
    assert_eq!(output["open"][0]["impact"], json!({"stack": null, "resources": [role]}));

    scene.push(&with_cap(2, &rules)).await;
    scene.run(json!({})).await;
    assert!(scene.sim().resource(IN_DEV, "Role").is_none());
    assert_says(&scene.last_message().await, &["Deleted:  Role"]);
}

async fn detaches_past_the_cap_are_held_whole(kind: BedKind) {
    let scene = Scene::start(kind, with_baseline(templates::ARCHIVE), &policy(WORKLOADS)).await;
    scene
        .push(&with_cap(1, &format!("{WORKLOADS}, on_removal: retain, exclude: {{ous: [/Workloads]}}")))
        .await;
    scene.run(json!({})).await;
    assert_eq!(
        (scene.open().await, scene.writes()),
        ([PROD, DEV].map(|id| format!("orphaned {id} cap")).into(), vec![])
    );
}

async fn a_retained_bucket_holds_nothing_up_and_goes_in_the_ledger(kind: BedKind) {
    let template = "Resources: {Store: {Type: 'AWS::S3::Bucket', DeletionPolicy: Retain}, Topic: {Type: 'AWS::SNS::Topic'}}";
    let scene = Scene::start(kind, with_baseline(template), &policy(WORKLOADS)).await;
    scene.move_to(PROD, "Sandbox");
    scene.settle().await;
    assert_eq!(scene.sim().live_resources(PROD).count(), 1);
    assert_says(
        &scene.only_message().await,
        &["Deleted:  the stack, with Topic (AWS::SNS::Topic)\n", "Retained: Store"],
    );
    let ledger = scene.engine().store.retained().await.unwrap();
    assert_eq!(Vec::from_iter(ledger.iter().map(|entry| &*entry.resource.logical_id)), ["Store"]);
}

async fn what_an_unverified_update_retained_goes_in_the_ledger(kind: BedKind) {
    let template = "
Parameters: {Release: {Type: String, Default: '1'}}
Conditions: {First: !Equals [!Ref Release, '1']}
Resources:
  Topic: {Type: 'AWS::SNS::Topic'}
  Store: {Type: 'AWS::S3::Bucket', Condition: First, DeletionPolicy: Retain}";
    let scene = Scene::start(kind, with_baseline(template), &policy(WORKLOADS)).await;
    scene
        .push(&policy(&format!(
            "{WORKLOADS}, parameters: [{{ous: [/Workloads/Prod], values: {{Release: 2}}}}]"
        )))
        .await;
    scene.move_to(DEV, "Prod");
    scene.until_it_sends("UpdateStackInstances").await;
    scene.push(&policy("mode: report, targets: {ous: [/Sandbox], regions: [eu-west-1]}")).await;
    scene.settle().await;

    let store = &scene.engine().store;
    let history = store.history(&baseline_id(), Some(&DEV.parse().unwrap())).await.unwrap();
    assert_eq!(history[0].outcome.as_ref().unwrap().name(), "unverified");
    let ledger = store.retained().await.unwrap();
    assert_eq!(Vec::from_iter(ledger.iter().map(|entry| &*entry.resource.logical_id)), ["Store"]);
}

async fn a_role_goes_only_after_the_set_that_deploys_with_it(kind: BedKind) {
    let mut sim = with_baseline(&role_named("deployer"));
    let administration =
        format!("arn:aws:iam::{}:role/AWSCloudFormationStackSetAdministrationRole", sim.hub_account());
    sim.add_set(SetSpec::self_managed("other", templates::STATELESS).roles(&administration, "deployer"));
    sim.deploy("other", &[PROD], &[EU]);
    let scene = Scene::start(kind, sim, &policy(WORKLOADS)).await;
    scene.move_to(PROD, "Sandbox");
    scene.move_to(DEV, "Sandbox");
    scene.settle().await;
    assert_eq!(
        (scene.open().await, scene.accounts_of("baseline")),
        (vec![format!("orphaned {PROD} role-in-use")], vec![PROD.into()])
    );
    assert_says(&scene.last_message().await, &["needed by the set other"]);

    scene.after(|sim| sim.remove_instance(("other", PROD, EU), false)).await;
    scene.run(json!({})).await;
    assert_eq!(scene.accounts_of("baseline"), [""; 0]);
}

async fn stackmends_own_role_goes_last(kind: BedKind) {
    let mut sim = with_baseline(templates::STATELESS);
    let repair_role = role_named(&format!("stackmend-repair-{}", sim.hub_region()));
    deploy(&mut sim, "access", &repair_role, &["Workloads"]);
    let scene =
        Scene::start(kind, sim, &policy_of("", &[("access", WORKLOADS), ("baseline", WORKLOADS)])).await;
    scene.move_to(PROD, "Sandbox");
    scene.settle().await;
    assert_eq!(sets_deleted_from(&scene), ["baseline", "access"]);
    let statuses: Vec<_> = scene.messages().await.iter().map(|it| it.attributes["status"].clone()).collect();
    assert_eq!(statuses, ["repaired"; 2], "the first deletion is told before the second has ended");
}

async fn a_dropped_region_keeps_the_role_that_only_it_has(kind: BedKind) {
    let template = "
Conditions: {Home: !Equals [!Ref 'AWS::Region', us-east-1]}
Resources: {Topic: {Type: 'AWS::SNS::Topic'}, Role: {Type: 'AWS::IAM::Role', Condition: Home}}";
    let mut sim = organization();
    sim.add_set(SetSpec::service_managed("baseline", template));
    sim.deploy("baseline", &[&ou(&sim, "Prod")], &[US, EU, "eu-west-2"]);
    let on = |regions: &str| policy(&format!("targets: {{ous: [/Workloads/Prod], regions: [{regions}]}}"));
    let scene = Scene::start(kind, sim, &on("us-east-1, eu-west-1, eu-west-2")).await;
    scene.push(&on("eu-west-1")).await;
    scene.run(json!({})).await;
    assert_eq!(scene.open().await, [format!("orphaned {PROD} account-wide")]);
    assert_eq!(Vec::from_iter(scene.sim().set("baseline").instances().map(|it| it.region.clone())), [EU, US]);
}

async fn the_region_with_the_role_stays_while_anothers_removal_is_held(kind: BedKind) {
    let template = "
Conditions: {Home: !Equals [!Ref 'AWS::Region', us-east-1], Away: !Not [!Condition Home]}
Resources: {Store: {Type: 'AWS::S3::Bucket', Condition: Away}, Role: {Type: 'AWS::IAM::Role', Condition: Home}}";
    let mut sim = organization();
    sim.add_set(SetSpec::service_managed("baseline", template));
    sim.deploy("baseline", &[&ou(&sim, "Prod")], &[US, EU]);
    let scene = Scene::start(
        kind,
        sim,
        &policy("targets: {ous: [/Workloads/Prod], regions: [us-east-1, eu-west-1]}"),
    )
    .await;
    scene.move_to(PROD, "Sandbox");
    scene.settle().await;
    assert_eq!(
        scene.open().await,
        ["data-loss", "account-wide"].map(|hold| format!("orphaned {PROD} {hold}"))
    );

    scene.approve_last().await;
    assert_eq!(scene.accounts_of("baseline"), [""; 0]);
}

async fn a_new_region_waits_for_the_name_that_the_old_one_holds(kind: BedKind) {
    let scene = Scene::start(kind, with_baseline(&role_named("porter")), &policy(WORKLOADS)).await;
    scene.push(&policy(&WORKLOADS.replace(EU, US))).await;
    scene.run(json!({})).await;
    assert!(
        scene.open().await.contains(&format!("missing {PROD} name-collision")) && scene.writes().is_empty()
    );

    scene.approve_last().await;
    scene.run(json!({})).await;
    scene.assert_healthy("instances").await;
}

async fn words_in_a_resources_error_do_not_excuse_the_canary(kind: BedKind) {
    let scene = Scene::start(kind, with_baseline(templates::STATELESS), &policy(WORKLOADS)).await;
    let reason =
        "ResourceLogicalId:Rule, ResourceType:AWS::Events::Rule, ResourceStatusReason:The region is disabled";
    [PROD, DEV].iter().for_each(|account| scene.sim().fail_deployments(account, reason));
    scene.push(&policy("targets: none")).await;
    scene.run(json!({})).await;
    assert!(scene.open().await.contains(&format!("orphaned {DEV} canary")));
    assert!(!json!(scene.requests("DeleteStackInstances")).to_string().contains(DEV));
}

async fn one_failed_creation_does_not_hold_the_others_and_two_do(kind: BedKind) {
    for (failing, created) in [(1, 3), (2, 0)] {
        let scene = Scene::start(kind, with_baseline(templates::STATELESS), &policy(WORKLOADS)).await;
        let prod = scene.ou("Prod");
        let mut new: Vec<_> = (0..4).map(|n| scene.sim().add_account(&prod, &format!("new-{n}"))).collect();
        new.sort();
        new[..failing].iter().for_each(|account| scene.sim().fail_deployments(account, "The name is taken"));
        scene.run(json!({})).await;
        assert_eq!(
            new.iter().filter(|account| scene.stack_id(("baseline", account, EU)).is_some()).count(),
            created
        );
    }
}

async fn a_missing_repair_role_is_reported_and_never_leads_to_a_rebuild(kind: BedKind) {
    let mut sim = with_baseline(templates::STATELESS);
    sim.remove_role(PROD, MemberRole::Repair);
    let scene = Scene::start(kind, sim, &policy(&format!("{WORKLOADS}, allow: [rebuild-instance]"))).await;
    let stack = scene.stack_id(IN_PROD);
    scene.after(|sim| sim.janitor_delete(IN_PROD, "Rule")).await;
    assert_eq!(scene.open().await, [format!("resource-deleted {PROD} not-tried")]);
    assert_says(&scene.only_message().await, &["member template"]);
    scene.stays_quiet("drift").await;

    scene.sim().restore_role(PROD, MemberRole::Repair);
    scene.approve_last().await;
    assert_eq!(scene.stack_id(IN_PROD), stack);
    scene.assert_healthy("drift").await;
}

async fn a_tag_is_not_added_where_a_missed_update_would_then_shorten_retention(kind: BedKind) {
    let mut sim = with_baseline(LOGS);
    miss_update(&mut sim, IN_PROD, Skip::Once, "7");
    sim.settle();
    sim.take_events();
    let rules = format!("{WORKLOADS}, required_tags: {{owner: platform}}, allow: [tag-set]");
    let scene = Scene::start(kind, sim, &policy(&rules)).await;
    let shown = scene.run(json!({"dry_run": true})).await["open"].clone();
    assert_eq!(scene.run(json!({})).await["open"], shown);
    assert_eq!(
        (scene.open().await, scene.release(IN_PROD)),
        (vec!["untagged side-effects".into()], "30".into())
    );
}
