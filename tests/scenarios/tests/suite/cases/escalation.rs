//! What a failure may lead to: a rebuild, or the same change in further accounts.

use std::time::Duration;

use super::scene::*;

scenarios! {
    fast: tagging_reads_again_after_a_denied_read,
        a_cause_that_is_hidden_near_a_secret_still_leads_to_no_rebuild,
        a_restore_does_not_bring_back_what_deletes_data,
        a_cause_that_a_new_stack_would_meet_leads_to_no_rebuild,
        a_rollback_whose_cause_cannot_be_read_leads_to_no_rebuild,
        a_restore_that_fails_twice_on_the_stack_itself_leads_to_the_rebuild,
        a_creation_that_has_failed_twice_goes_to_no_third_account_in_a_later_run,
}

async fn after_failed_restores(kind: BedKind, reason: &str, fault: Option<Fault>) -> Scene {
    let scene = baseline(kind, templates::STATELESS, "allow: [rebuild-instance]").await;
    scene.sim().fail_deployments(DEV, reason);
    fault.into_iter().for_each(|fault| scene.sim().inject(fault));
    scene.after(|sim| sim.janitor_delete(IN_DEV, "Role")).await;
    for _ in 0..2 {
        scene.pass_time(Duration::from_hours(25)).await;
        scene.run(json!({"depth": "drift", "accounts": [DEV]})).await;
    }
    assert!(!scene.requests("ExecuteChangeSet").is_empty());
    scene
}

async fn a_cause_that_a_new_stack_would_meet_leads_to_no_rebuild(kind: BedKind) {
    for (hold, reason) in [
        ("not-tried", "User: deployer is not authorized to perform: iam:CreateRole with an explicit deny"),
        (
            "exhausted",
            "Cannot exceed quota for RolesPerAccount: 1000 (HandlerErrorCode: ServiceLimitExceeded)",
        ),
        ("exhausted", "Error occurred while GetObject. S3 Error Code: NoSuchKey"),
    ] {
        let scene = after_failed_restores(kind, reason, None).await;
        assert_eq!(scene.requests("DeleteStackInstances").len(), 0, "{reason}");
        assert_eq!(scene.open().await, [format!("resource-deleted {DEV} {hold}")]);
        assert_says(&scene.messages().await[0], &["rolled back", &reason[..25]]);

        // Approval tries the restore again, and not the rebuild.
        scene.sim().allow_deployments(DEV);
        let plan = scene.run(json!({"depth": "drift", "accounts": [DEV]})).await["plan"].clone();
        scene.approve(json!({"plan": plan})).await.unwrap();
        assert_eq!((scene.open().await.len(), scene.requests("DeleteStackInstances").len()), (0, 0));
    }
}

async fn a_rollback_whose_cause_cannot_be_read_leads_to_no_rebuild(kind: BedKind) {
    let scene =
        after_failed_restores(kind, "Invalid parameter", Some(Fault::deny("DescribeStackEvents"))).await;
    assert_eq!(scene.requests("DeleteStackInstances").len(), 0);
    assert_says(&scene.messages().await[0], &["cloudformation:DescribeStackEvents"]);
}

async fn a_restore_that_fails_twice_on_the_stack_itself_leads_to_the_rebuild(kind: BedKind) {
    let scene =
        after_failed_restores(kind, "Invalid parameter (HandlerErrorCode: InvalidRequest)", None).await;
    assert_eq!(scene.requests("DeleteStackInstances")[0]["RetainStacks"], "false");
}

async fn a_creation_that_has_failed_twice_goes_to_no_third_account_in_a_later_run(kind: BedKind) {
    let scene = baseline(kind, templates::STATELESS, "").await;
    let (workloads, mut accounts) = (scene.ou("Workloads"), Vec::new());
    for name in ["first", "second", "third"] {
        let account = scene.sim().create_account(&workloads, name);
        scene.sim().fail_deployments(&account, "The name is taken");
        scene.settle().await;
        accounts.push(account);
    }
    assert_eq!(scene.requests("CreateStackInstances").len(), 2);
    assert!(scene.open().await.contains(&format!("missing {} canary", accounts[2])));

    accounts.iter().for_each(|account| scene.sim().allow_deployments(account));
    let plan = scene.run(json!({})).await["plan"].clone();
    scene.approve(json!({"plan": plan, "kinds": ["failed"]})).await.unwrap();
    scene.run(json!({})).await;
    scene.assert_healthy("stacks").await;
}

async fn a_cause_that_is_hidden_near_a_secret_still_leads_to_no_rebuild(kind: BedKind) {
    let template = templates::STATELESS
        .replace("Resources:", "  Secret: {Type: String, NoEcho: true, Default: x}\nResources:");
    let scene = baseline(kind, &template, "allow: [rebuild-instance]").await;
    scene.sim().fail_deployments(DEV, "Your allotment is at its quota");
    scene.after(|sim| sim.janitor_delete(IN_DEV, "Role")).await;
    assert!(!scene.last_message().await.body.contains("allotment"));
    assert_eq!(scene.open().await, [format!("resource-deleted {DEV} exhausted")]);
}

async fn a_restore_does_not_bring_back_what_deletes_data(kind: BedKind) {
    let nightly = "  Nightly: {Type: 'AWS::AutoScaling::ScheduledAction', Properties: {AutoScalingGroupName: fleet, MaxSize: 0}}\n";
    let scene = baseline(kind, &format!("{}{nightly}", templates::STATELESS), "").await;
    scene.sim().silently(|sim| sim.janitor_delete(IN_DEV, "Nightly"));
    scene.run(json!({"depth": "drift"})).await;
    assert_eq!(
        (scene.open().await, scene.writes()),
        (vec![format!("resource-deleted {DEV} data-loss")], vec![])
    );
}

async fn tagging_reads_again_after_a_denied_read(kind: BedKind) {
    for is_granted in [true, false] {
        let scene =
            baseline(kind, templates::STATELESS, "required_tags: {owner: us}, allow: [tag-set]").await;
        scene.sim().inject(Fault::deny("GetTemplate"));
        let plan = scene.run(json!({})).await["plan"].clone();
        assert_eq!((scene.open().await, scene.writes()), (vec!["untagged not-tried".into()], vec![]));
        assert_says(&scene.last_message().await, &["cloudformation:GetTemplate", "unchecked"]);
        if is_granted {
            scene.sim().clear_faults();
            scene.run(json!({})).await;
        } else {
            scene.approve(json!({"plan": plan})).await.unwrap();
        }
        assert_eq!(scene.writes(), ["UpdateStackSet"]);
    }
}
