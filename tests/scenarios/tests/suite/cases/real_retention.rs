//! An update is judged by what a resource really keeps.

use stackmend_sim::DriftFault;

use super::scene::*;

scenarios! {
    fast: an_update_is_held_if_it_keeps_less_than_the_resource_does,
        a_retention_that_is_lengthened_after_the_plan_is_not_cut,
        a_retention_that_cannot_be_read_holds_the_update,
        an_update_that_sends_no_retention_reads_none,
        a_tag_is_not_added_where_it_would_send_a_shorter_retention_again,
}

const READ: &str = "DetectStackResourceDrift";
const LOGS: &str = "Type: 'AWS::Logs::LogGroup', Properties: {RetentionInDays: !Ref Release}";
const RESENT: &str = "Type: 'AWS::Logs::LogGroup', Properties: {RetentionInDays: 30, KmsKeyId: !Ref Release}";
const QUEUE: &str = "Type: 'AWS::SQS::Queue', Properties: {MessageRetentionPeriod: !If [First, !Ref 'AWS::NoValue', !Ref Release]}";
const STREAM: &str = "Type: 'AWS::Kinesis::Stream', Properties: {RetentionPeriodHours: !If [First, !Ref 'AWS::NoValue', !Ref Release]}";

fn with(resource: &str) -> Sim {
    with_baseline(&format!(
        "Parameters: {{Release: {{Type: Number, Default: 30}}}}\n\
         Conditions: {{First: !Equals [!Ref Release, 30]}}\nResources: {{It: {{{resource}}}}}"
    ))
}

/// PROD's stack has missed `release`, and no run has seen that yet.
async fn behind(kind: BedKind, mut sim: Sim, release: &str) -> Scene {
    miss_update(&mut sim, IN_PROD, Skip::Once, release);
    sim.settle();
    sim.take_events();
    Scene::start(kind, sim, &policy(WORKLOADS)).await
}

async fn holds(scene: &Scene) -> String {
    scene.run(json!({"depth": "stacks"})).await;
    scene.open().await.join("; ").replace(&format!("stale {PROD} "), "")
}

async fn an_update_is_held_if_it_keeps_less_than_the_resource_does(kind: BedKind) {
    let rules = |days: &str| format!("{{Rules: [{{Status: Enabled, ExpirationInDays: {days}}}]}}");
    let bucket =
        format!("Type: 'AWS::S3::Bucket', Properties: {{LifecycleConfiguration: {}}}", rules("!Ref Release"));
    let expiry = |days: u32| json!({"Rules": [{"Status": "Enabled", "ExpirationInDays": days}]});
    for (expected, resource, property, by_hand, release) in [
        ("data-loss", LOGS, "RetentionInDays", json!(3653), "90"),
        ("data-loss", LOGS, "RetentionInDays", Value::Null, "90"),
        ("", LOGS, "RetentionInDays", json!(60), "90"),
        ("", LOGS, "RetentionInDays", json!(7), "14"),
        ("data-loss", RESENT, "RetentionInDays", json!(365), "2"),
        ("", RESENT, "RetentionInDays", json!(30), "2"),
        ("data-loss", QUEUE, "MessageRetentionPeriod", json!(1_209_600), "604800"),
        ("", QUEUE, "MessageRetentionPeriod", Value::Null, "604800"),
        ("", STREAM, "RetentionPeriodHours", json!(36), "48"),
        // Drift detection does not show a property that the template leaves out.
        ("data-loss", STREAM, "RetentionPeriodHours", Value::Null, "48"),
        ("data-loss", &bucket, "LifecycleConfiguration", expiry(400), "90"),
        ("data-loss", &bucket, "LifecycleConfiguration", Value::Null, "90"),
        ("", &bucket, "LifecycleConfiguration", expiry(60), "90"),
    ] {
        let mut sim = with(resource);
        sim.hotfix(IN_PROD, "It", property, by_hand.clone());
        let scene = behind(kind, sim, release).await;
        let found = (holds(&scene).await, scene.release(IN_PROD) == release);
        assert_eq!(found, (expected.into(), expected.is_empty()), "{resource}, at {by_hand}");
    }
}

async fn a_retention_that_is_lengthened_after_the_plan_is_not_cut(kind: BedKind) {
    let scene = behind(kind, with(LOGS), "90").await;
    scene
        .sim()
        .after_calls(READ, 1, |sim| sim.silently(|sim| sim.hotfix(IN_PROD, "It", "RetentionInDays", 3653)));
    assert_eq!(holds(&scene).await, "data-loss");
    assert_eq!(scene.property(IN_PROD, "It", "RetentionInDays"), "3653");
    assert_says(&scene.last_message().await, &["Shrinks:  It"]);

    scene.approve_last().await;
    assert_eq!(scene.property(IN_PROD, "It", "RetentionInDays"), "90");
}

async fn a_retention_that_cannot_be_read_holds_the_update(kind: BedKind) {
    fn fails(sim: &mut Sim, reason: &str) {
        sim.inject_drift_fault(IN_PROD, "It", DriftFault::Fails(reason.into()));
    }
    let cases: [(_, _, _, fn(&mut Sim)); 4] = [
        (LOGS, "unread", "cloudformation:DetectStackResourceDrift", |sim| sim.inject(Fault::deny(READ))),
        (QUEUE, "unread", "sqs:GetQueueAttributes", |sim| sim.inject(Fault::deny("GetQueueAttributes"))),
        (LOGS, "unread", "logs:DescribeLogGroups", |sim| {
            fails(sim, "User: reader is not authorized to perform: logs:DescribeLogGroups on resource: it")
        }),
        (LOGS, "data-loss", "At risk:  It", |sim| fails(sim, "The handler gave no model")),
    ];
    for (resource, hold, words, spoil) in cases {
        let scene = behind(kind, with(resource), "604800").await;
        spoil(&mut scene.sim());
        assert_eq!((holds(&scene).await, scene.writes()), (hold.into(), vec![]), "{words}");
        assert_says(&scene.last_message().await, &[words]);
    }
}

async fn an_update_that_sends_no_retention_reads_none(kind: BedKind) {
    for resource in [
        "Type: 'AWS::SNS::Topic', Properties: {DisplayName: !Ref Release}}, \
         Logs: {Type: 'AWS::Logs::LogGroup', Properties: {RetentionInDays: 7}",
        "Type: 'AWS::S3::Bucket', \
         Properties: {VersioningConfiguration: {Status: Enabled}, Tags: [{Key: release, Value: !Ref Release}]}",
    ] {
        let scene = behind(kind, with(resource), "90").await;
        assert_eq!((holds(&scene).await, scene.release(IN_PROD)), (String::new(), "90".into()));
        assert_eq!(scene.requests(READ), [Value::Null; 0]);
    }
}

async fn a_tag_is_not_added_where_it_would_send_a_shorter_retention_again(kind: BedKind) {
    for (by_hand, open) in [(365, vec!["untagged side-effects"]), (30, vec![])] {
        let mut sim = with(LOGS);
        sim.hotfix(IN_PROD, "It", "RetentionInDays", by_hand);
        let rules = format!("{WORKLOADS}, required_tags: {{owner: platform}}, allow: [tag-set]");
        let scene = Scene::start(kind, sim, &policy(&rules)).await;
        scene.run(json!({})).await;
        assert_eq!(scene.open().await, open);
        assert_eq!(scene.writes().is_empty(), !open.is_empty());
    }
}
