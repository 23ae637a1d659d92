//! The policies that name a role which is deleted, and then restored.

use stackmend_sim::DriftFault;

use super::scene::*;

scenarios! {
    fast: a_grant_that_drift_detection_shows_is_restored_with_the_role,
        a_grant_beyond_a_change_set_stays_a_finding,
        a_grant_that_nothing_shows_is_named,
}

async fn after_the_roles_deletion(others: &str, fault: Option<(&str, DriftFault)>) -> Scene {
    let policy = "{Statement: [{Effect: Allow, Action: '*', Principal: {AWS: !GetAtt Role.Arn}}]}";
    let role = "Role: {Type: 'AWS::IAM::Role', Properties: {RoleName: porter}}";
    let template = format!("Resources: {{{role}, {}}}", others.replace("POLICY", policy));
    let scene = baseline(BedKind::Fast, &template, "").await;
    fault.into_iter().for_each(|(resource, fault)| scene.sim().inject_drift_fault(IN_PROD, resource, fault));
    scene.after(|sim| sim.janitor_delete(IN_PROD, "Role")).await;
    assert!(scene.sim().resource(IN_PROD, "Role").is_some(), "{:?}", scene.open().await);
    scene
}

async fn a_grant_that_drift_detection_shows_is_restored_with_the_role(_: BedKind) {
    for (type_name, property) in [
        ("IAM::Role", "AssumeRolePolicyDocument"),
        ("KMS::Key", "KeyPolicy"),
        ("S3::BucketPolicy", "PolicyDocument"),
    ] {
        let other = format!("It: {{Type: 'AWS::{type_name}', Properties: {{{property}: POLICY}}}}");
        let scene = after_the_roles_deletion(&other, None).await;
        assert!(scene.property(IN_PROD, "It", property).to_string().contains("role/porter"));
        scene.assert_healthy("drift").await;
    }
}

async fn a_grant_beyond_a_change_set_stays_a_finding(_: BedKind) {
    let others = "Queue: {Type: 'AWS::SQS::Queue'}, \
        Access: {Type: 'AWS::SQS::QueuePolicy', Properties: {Queues: [!Ref Queue], PolicyDocument: POLICY}}";
    let scene = after_the_roles_deletion(others, None).await;
    let open = scene.open().await;
    assert!(open.len() == 1 && open[0].starts_with("resource-modified"), "{open:?}");
    assert_says(&scene.last_message().await, &["that Access names was deleted", "saved again"]);
}

async fn a_grant_that_nothing_shows_is_named(_: BedKind) {
    let others =
        "Key: {Type: 'AWS::KMS::Key', Properties: {KeyPolicy: POLICY}}, Spare: {Type: 'AWS::KMS::Key'}";
    let scene =
        after_the_roles_deletion(others, Some(("Key", DriftFault::NotCompared("KeyPolicy".into())))).await;
    assert_says(&scene.last_message().await, &["check the policy of Key (AWS::KMS::Key)."]);
}
