//! A failure's true cause is named.

use super::scene::*;

scenarios! {
    both: a_failed_validation_is_told_with_its_cause;
    fast: a_service_control_policy_is_named_and_the_restore_runs_once_it_exempts_the_role,
        an_internal_failure_with_no_custom_resource_is_tried_again,
}

async fn a_failed_validation_is_told_with_its_cause(kind: BedKind) {
    let scene = baseline(kind, templates::WORKER, "allow: [rebuild-instance, delete-data]").await;
    scene.sim().fail_validations(
        PROD,
        "Role",
        "Resource of type 'AWS::IAM::Role' with identifier 'worker' already exists.",
    );
    scene.after(|sim| sim.janitor_delete(IN_PROD, "Role")).await;
    assert_says(&scene.last_message().await, &["ResourceLogicalId:Role", "already exists"]);
    assert_eq!(scene.writes(), ["CreateChangeSet", "DeleteChangeSet"]);
}

async fn a_service_control_policy_is_named_and_the_restore_runs_once_it_exempts_the_role(kind: BedKind) {
    let scene = baseline(kind, templates::WORKER, "allow: [rebuild-instance, delete-data]").await;
    scene.sim().protect_member_stacks("ProtectBaseline", ROOT, &[]);
    scene.after(|sim| sim.janitor_delete(IN_PROD, "Role")).await;
    assert_eq!(scene.open().await, [format!("resource-deleted {PROD} not-tried")]);
    assert_says(
        &scene.last_message().await,
        &["a service control policy denies cloudformation:CreateChangeSet", "docs/install.md"],
    );

    scene.sim().protect_member_stacks("ProtectBaseline", ROOT, &["stackmend-repair-*"]);
    scene.run(json!({})).await;
    assert_eq!(scene.requests("DeleteStackInstances").len(), 0);
    scene.assert_healthy("drift").await;
}

async fn an_internal_failure_with_no_custom_resource_is_tried_again(kind: BedKind) {
    for reason in [
        "Internal Failure",
        "ResourceLogicalId:Role, ResourceType:AWS::IAM::Role, ResourceStatusReason:InternalFailure",
    ] {
        let scene = baseline(kind, templates::STATELESS, "allow: [rebuild-instance]").await;
        scene.sim().silently(|sim| {
            sim.fail_deployments(PROD, reason);
            sim.update_set("baseline", SetUpdate::new().parameter("Release", "2").failure_tolerance(9));
            sim.allow_deployments(PROD);
        });
        scene.run(json!({})).await;
        assert_eq!(
            (scene.writes(), scene.release(IN_PROD)),
            (vec!["UpdateStackInstances".into()], "2".into())
        );
        assert!(!scene.only_message().await.body.contains("custom resource"));
    }
}
