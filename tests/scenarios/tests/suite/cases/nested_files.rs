//! The file at a nested stack's URL may have changed, and any update of the parent deploys it.

use super::scene::*;

scenarios! {
    fast: an_update_waits_if_a_nested_stack_holds_data_at_any_depth,
        an_update_runs_if_nested_stacks_hold_only_configuration,
        what_a_new_file_could_delete_is_guarded_by_protection_and_the_cap,
        a_nested_stack_that_cannot_be_read_holds_the_update,
        a_resource_that_is_named_after_a_nested_output_may_be_replaced,
        a_restore_and_a_tag_wait_for_a_nested_stacks_data_too,
}

const DEEPER_URL: &str = "https://templates.s3.amazonaws.com/deeper.yaml";
const TABLE: &str = "Resources: {Orders: {Type: 'AWS::DynamoDB::Table'}, Bell: {Type: 'AWS::SNS::Topic'}}";
const TOPIC: &str = "Resources: {Bell: {Type: 'AWS::SNS::Topic'}}\nOutputs: {Name: {Value: bell}}";

fn nesting(url: &str) -> String {
    format!("{{Type: 'AWS::CloudFormation::Stack', Properties: {{TemplateURL: '{url}'}}}}")
}

/// `more` are further resources of the parent.
fn with_nested(file: &str, more: &str) -> Sim {
    let mut sim = organization();
    sim.register_template(DEEPER_URL, TABLE);
    sim.register_template(templates::NESTED_URL, file);
    let parent = format!("{}  Child: {}\n{more}", templates::STATELESS, nesting(templates::NESTED_URL));
    deploy(&mut sim, "baseline", &parent, &["Prod"]);
    sim
}

fn rules(more: &str) -> String {
    format!("targets: {{ous: [/Workloads/Prod], regions: [eu-west-1]}}, {more}")
}

async fn after_a_missed_update(kind: BedKind, sim: Sim, policy: &str) -> Scene {
    let scene = Scene::start(kind, sim, policy).await;
    scene.after(|sim| miss_update(sim, IN_PROD, Skip::Once, "2")).await;
    scene
}

async fn an_update_waits_if_a_nested_stack_holds_data_at_any_depth(kind: BedKind) {
    let deep = format!("Resources: {{Deeper: {}}}", nesting(DEEPER_URL));
    for (file, named) in [
        (TABLE, "Child.Orders"),
        (&deep, "Child.Deeper.Orders"),
        ("Resources: {Kept: {Type: 'AWS::S3::Bucket', DeletionPolicy: Retain}}", "Child.Kept"),
        (
            "Resources: {Plan: {Type: 'AWS::Backup::BackupPlan', Properties: {BackupPlan: {BackupPlanName: a}}}}",
            "Child.Plan",
        ),
    ] {
        let mut sim = with_nested(file, "");
        sim.register_template(templates::NESTED_URL, TOPIC);
        let scene = after_a_missed_update(kind, sim, &policy(&rules(""))).await;
        assert_eq!((scene.open().await, scene.writes()), (vec![format!("stale {PROD} data-loss")], vec![]));
        assert_says(&scene.last_message().await, &[&format!("destroy data in {named}")]);

        scene.approve_last().await;
        assert_eq!(scene.release(IN_PROD), "2");
    }
}

async fn an_update_runs_if_nested_stacks_hold_only_configuration(kind: BedKind) {
    for (file, more) in [
        (TOPIC, ""),
        (TABLE, "disposable: ['AWS::DynamoDB::Table']"),
        (TABLE, "disposable: ['AWS::CloudFormation::Stack']"),
    ] {
        let scene = after_a_missed_update(kind, with_nested(file, ""), &policy(&rules(more))).await;
        assert_eq!((scene.open().await, scene.release(IN_PROD)), (vec![], "2".into()), "{more}");
    }
}

async fn what_a_new_file_could_delete_is_guarded_by_protection_and_the_cap(kind: BedKind) {
    for (top, hold) in [
        ("protected: {ous: [/Workloads/Prod]}", "protected"),
        ("limits: {grace: 0s, removal_accounts_per_day: 0}", "cap"),
    ] {
        let scene =
            after_a_missed_update(kind, with_nested(TOPIC, ""), &policy_of(top, &[("baseline", &rules(""))]))
                .await;
        assert_eq!((scene.open().await, scene.writes()), (vec![format!("stale {PROD} {hold}")], vec![]));
    }
}

async fn a_nested_stack_that_cannot_be_read_holds_the_update(kind: BedKind) {
    for api in ["DescribeStacks", "ListStackResources", "GetTemplate"] {
        let mut sim = with_nested(TOPIC, "");
        sim.inject(Fault::deny(api).mentioning("-Child-"));
        let scene = after_a_missed_update(kind, sim, &policy(&rules(""))).await;
        assert_eq!((scene.open().await, scene.writes()), (vec![format!("stale {PROD} unread")], vec![]));
        assert_says(&scene.last_message().await, &[&format!("cloudformation:{api}")]);
    }
}

async fn a_resource_that_is_named_after_a_nested_output_may_be_replaced(kind: BedKind) {
    let bucket = "  Store: {Type: 'AWS::S3::Bucket', Properties: {BucketName: !GetAtt Child.Outputs.Name}}";
    let scene = after_a_missed_update(kind, with_nested(TOPIC, bucket), &policy(&rules(""))).await;
    assert_eq!((scene.open().await, scene.writes()), (vec![format!("stale {PROD} data-loss")], vec![]));
    assert_says(&scene.last_message().await, &["destroy data in Store"]);
}

async fn a_restore_and_a_tag_wait_for_a_nested_stacks_data_too(kind: BedKind) {
    let scene = Scene::start(kind, with_nested(TABLE, ""), &policy(&rules(""))).await;
    scene.after(|sim| sim.janitor_delete(IN_PROD, "Role")).await;
    assert_eq!(
        (scene.open().await, scene.writes()),
        (vec![format!("resource-deleted {PROD} data-loss")], vec![])
    );

    let tagging = rules("required_tags: {owner: platform}, allow: [tag-set]");
    let scene = Scene::start(kind, with_nested(TABLE, ""), &policy(&tagging)).await;
    scene.run(json!({})).await;
    assert_eq!((scene.open().await, scene.writes()), (vec!["untagged side-effects".into()], vec![]));
    assert_says(&scene.last_message().await, &[".Orders (AWS::DynamoDB::Table)"]);
    scene.approve_last().await;
    assert_eq!(scene.writes(), ["UpdateStackSet"]);
}
