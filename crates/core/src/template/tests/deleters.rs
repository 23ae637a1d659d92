use super::{HEAD, when_edited};
use crate::template::Effect::{self, Create, Shrink, Update};

const EXISTING: &str = "
  Fleet: {Type: AWS::AutoScaling::AutoScalingGroup, Properties: {DesiredCapacity: 4, MaxSize: 8}}
  Throughput: {Type: AWS::ApplicationAutoScaling::ScalableTarget, Properties: {ServiceNamespace: dynamodb}}
";

fn with(type_name: &str, properties: &str) -> String {
    format!("{HEAD}{EXISTING}  Subject: {{Type: '{type_name}', Properties: {{{properties}}}}}\n")
}

fn when_added(type_name: &str, properties: &str) -> Option<Effect> {
    let new_group = "  New: {Type: AWS::AutoScaling::AutoScalingGroup}\n";
    when_edited(&format!("{HEAD}{EXISTING}"), &(with(type_name, properties) + new_group))
}

#[test]
fn adding_what_deletes_is_a_loss_and_its_harmless_twin_is_not() {
    for (type_name, properties, deleting, harmless) in [
        (
            "OpenSearchServerless::LifecyclePolicy",
            r#"Policy: '{"$": 1}'"#,
            "MinIndexRetention",
            "NoMinIndexRetention",
        ),
        ("DLM::LifecyclePolicy", "State: $", "ENABLED", "DISABLED"),
        ("ImageBuilder::LifecyclePolicy", "Status: $", "!ImportValue status", "DISABLED"),
        ("Glue::TableOptimizer", "Type: $", "retention", "compaction"),
        ("DataSync::Task", "Options: {PreserveDeletedFiles: $}", "REMOVE", "PRESERVE"),
        ("AutoScaling::ScheduledAction", "AutoScalingGroupName: !Ref Fleet, DesiredCapacity: $", "3", "6"),
        ("AutoScaling::ScheduledAction", "AutoScalingGroupName: !Ref Fleet, $: 2", "MaxSize", "MinSize"),
        (
            "AutoScaling::ScheduledAction",
            "AutoScalingGroupName: $, DesiredCapacity: 6",
            "outside",
            "!Ref New",
        ),
        ("AutoScaling::ScalingPolicy", "ScalingAdjustment: $", "-1", "1"),
        ("AutoScaling::ScalingPolicy", "TargetTrackingConfiguration: {DisableScaleIn: $}", "false", "true"),
        ("ApplicationAutoScaling::ScalableTarget", "ServiceNamespace: $", "ecs", "lambda"),
        (
            "ApplicationAutoScaling::ScalingPolicy",
            "ScalingTargetId: $, TargetTrackingScalingPolicyConfiguration: {TargetValue: 5}",
            "outside",
            "!Ref Throughput",
        ),
        (
            "CloudWatch::Alarm",
            "AlarmActions: [!Sub 'arn:aws:automate:${AWS::Region}:ec2:$']",
            "terminate",
            "recover",
        ),
        (
            "Scheduler::Schedule",
            "Target: {Arn: 'arn:aws:scheduler:::aws-sdk:sqs:$'}",
            "purgeQueue",
            "sendMessage",
        ),
        ("SSM::Association", "Name: $", "AWS-DeleteSnapshot", "AWS-UpdateSSMAgent"),
        (
            "SecretsManager::RotationSchedule",
            "SecretId: login, RotateImmediatelyOnUpdate: $",
            "true",
            "false",
        ),
    ] {
        let fill = |value: &str| {
            let (start, end) = properties.rsplit_once('$').unwrap();
            format!("{start}{value}{end}")
        };
        let type_name = &format!("AWS::{type_name}");
        assert_eq!(when_added(type_name, &fill(deleting)), Some(Shrink), "{type_name} {deleting}");
        assert_eq!(when_added(type_name, &fill(harmless)), Some(Create), "{type_name} {harmless}");
    }
    assert_eq!(when_added("AWS::Logs::LogGroup", "RetentionInDays: 1"), Some(Create));
    assert_eq!(when_added("Custom::LogRetention", "LogGroupName: audit"), Some(Shrink));
    assert_eq!(when_added("Custom::LogRetention", "LogGroupName: !Sub '/a/${New}'"), Some(Create));
}

#[test]
fn an_edit_is_a_loss_only_if_it_makes_the_resource_delete_more() {
    for (type_name, before, after, expected) in [
        ("AWS::DLM::LifecyclePolicy", "State: DISABLED", "State: ENABLED", Shrink),
        ("AWS::DLM::LifecyclePolicy", "Description: a", "Description: b", Update),
        (
            "AWS::AutoScaling::ScheduledAction",
            "AutoScalingGroupName: a, MaxSize: 0",
            "AutoScalingGroupName: b, MaxSize: 0",
            Shrink,
        ),
        ("Custom::LogRetention", "RetentionInDays: 30", "RetentionInDays: 7", Shrink),
        ("Custom::LogRetention", "RetentionInDays: 30", "RetentionInDays: 90", Update),
    ] {
        assert_eq!(when_edited(&with(type_name, before), &with(type_name, after)), Some(expected), "{after}");
    }
}
