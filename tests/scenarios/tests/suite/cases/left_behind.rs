//! What leaves a stack and stays in the account is in the ledger, which keeps a janitor from it.

use super::scene::*;

scenarios! {
    fast: a_retained_resource_that_is_added_after_the_plan_is_in_the_ledger,
        what_a_failed_deletion_would_retain_stays_in_the_ledger,
}

const KEPT: &str = "  Kept: {Type: 'AWS::S3::Bucket', DeletionPolicy: Retain}\n";

async fn retained(scene: &Scene) -> Vec<String> {
    let entries = scene.engine().store.retained().await.unwrap();
    entries.into_iter().map(|entry| entry.resource.logical_id).collect()
}

async fn a_retained_resource_that_is_added_after_the_plan_is_in_the_ledger(kind: BedKind) {
    let scene = baseline(kind, templates::STATELESS, "").await;
    let update = json!({
        "StackName": scene.stack_id(IN_DEV), "TemplateBody": format!("{}{KEPT}", templates::STATELESS),
        "Capabilities": ["CAPABILITY_NAMED_IAM"],
    });
    scene.sim().after_calls("ListRoles", 1, |sim| {
        drop(sim.call_as_outsider(DEV, EU, "UpdateStack", update).unwrap())
    });
    scene.move_to(DEV, "Sandbox");
    scene.settle().await;
    assert_eq!(
        (scene.accounts_of("baseline"), retained(&scene).await),
        (vec![PROD.into()], vec!["Kept".into()])
    );
}

async fn what_a_failed_deletion_would_retain_stays_in_the_ledger(kind: BedKind) {
    let scene = baseline(kind, &format!("{}{KEPT}", templates::ARCHIVE), "allow: [delete-data]").await;
    scene.sim().fill_bucket(IN_DEV, "Bucket");
    scene.move_to(DEV, "Sandbox");
    scene.settle().await;
    assert_says(&scene.messages().await[0], &["delete-instance, which failed"]);
    assert_eq!(retained(&scene).await, ["Kept"]);
}
