//! Which differences are edits.

use super::world::*;

/// `edit`, `unchecked` or nothing, for a difference at `path` of the resource `It`.
fn judged(resources: &str, path: &str, expected: &str, actual: &str) -> &'static str {
    let mut world = World::new();
    world.deploy(&format!("Conditions: {{Never: !Equals [a, b]}}\nResources: {{{resources}}}"));
    world.edit("It", path, expected, actual).stack().tags = values(&[("owner", "us"), ("site", "x")]);
    world.set.tags = values(&[("owner", "us"), ("site", "x")]);
    let assessment = world.assess();
    match (
        assessment.findings.is_empty(),
        assessment.unchecked.iter().any(|it| it.part.to_string().contains("It (")),
    ) {
        (false, _) => "edit",
        (true, true) => "unchecked",
        (true, false) => "",
    }
}

#[test]
fn only_listed_kinds_of_difference_are_passed_over() {
    let tags = r#"[{"Key": "a", "Value": "1"}, {"Key": "b", "Value": "2"}]"#;
    for (verdict, type_name, path, expected, actual) in [
        ("", "RDS::DBInstance", "DBInstanceIdentifier", "Orders", "orders"),
        ("", "Batch::ComputeEnvironment", "Type", "managed", "MANAGED"),
        (
            "",
            "DMS::Endpoint",
            "S3Settings",
            r#"{"CompressionType": "GZIP"}"#,
            r#"{"CompressionType": "gzip"}"#,
        ),
        ("edit", "RDS::DBInstance", "DBInstanceIdentifier", "Orders", "others"),
        ("edit", "SSM::Parameter", "Value", "Orders", "orders"),
        ("unchecked", "Lambda::Function", "Code/ZipFile", "pass", "null"),
        ("unchecked", "Lambda::Function", "Code", r#"{"ZipFile": "pass"}"#, "null"),
        (
            "unchecked",
            "S3::Bucket",
            "LifecycleConfiguration/Rules/0/ExpiredObjectDeleteMarker",
            "true",
            "null",
        ),
        (
            "edit",
            "S3::Bucket",
            "LifecycleConfiguration/Rules/0",
            r#"{"Transition": {}, "Status": "on"}"#,
            "null",
        ),
        ("edit", "SSM::Parameter", "Description", "ours", "theirs"),
        ("edit", "Lambda::Function", "Description", "ours", "null"),
        ("", "SNS::Topic", "Tags", tags, r#"{"c": "3", "b": "2", "a": "1"}"#),
        ("unchecked", "SNS::Topic", "Tags", tags, "[]"),
        ("edit", "SNS::Topic", "Tags", tags, r#"{"aws:cloudformation:logical-id": "It"}"#),
        ("edit", "SNS::Topic", "Tags", r#"{"owner": "us", "site": "x"}"#, r#"{"site": "x"}"#),
        ("unchecked", "SNS::Topic", "Tags", r#"{"a": "1", "owner": "us"}"#, r#"{"a": "1"}"#),
        ("edit", "SNS::Topic", "Tags", tags, r#"{"a": "1"}"#),
        ("edit", "SNS::Topic", "Tags", tags, r#"{"a": "1", "b": "3"}"#),
        ("edit", "IAM::Role", "Trust", "arn:aws:iam::222222222222:role/gone", "AROA0123456789ABCDEFG"),
    ] {
        let found = judged(&format!("It: {{Type: 'AWS::{type_name}'}}"), path, expected, actual);
        assert_eq!(found, verdict, "{type_name} {path} {actual}");
    }
}

#[test]
fn a_capacity_is_passed_over_only_where_the_template_hands_it_to_auto_scaling() {
    let table = |id: &str, more: &str| {
        format!(
            "It: {{Type: 'AWS::DynamoDB::Table'}}, Target: {{Type: 'AWS::ApplicationAutoScaling::ScalableTarget', {more}
             Properties: {{ResourceId: {id}, ScalableDimension: 'dynamodb:table:ReadCapacityUnits', MaxCapacity: 50}}}}"
        )
    };
    let group = |type_name: &str| {
        format!(
            "It: {{Type: 'AWS::AutoScaling::AutoScalingGroup'}},
             By: {{Type: 'AWS::AutoScaling::{type_name}', Properties: {{AutoScalingGroupName: !Ref It, MinSize: 9}}}}"
        )
    };
    let (own, reads) = ("!Sub 'table/${It}'", "ProvisionedThroughput/ReadCapacityUnits");
    for (verdict, resources, path, actual) in [
        ("unchecked", table(own, ""), reads, "9"),
        ("unchecked", table("table/shared", ""), reads, "9"),
        ("edit", table(own, ""), reads, "51"),
        ("edit", table(own, ""), "ProvisionedThroughput/WriteCapacityUnits", "9"),
        ("edit", table("table/other", ""), reads, "9"),
        ("edit", table(own, "Condition: Never,"), reads, "9"),
        ("unchecked", group("ScalingPolicy"), "DesiredCapacity", "9"),
        ("edit", group("ScalingPolicy"), "MinSize", "9"),
        ("unchecked", group("ScheduledAction"), "MinSize", "9"),
        ("edit", group("ScheduledAction"), "MaxSize", "9"),
        ("edit", group("LifecycleHook"), "DesiredCapacity", "9"),
    ] {
        assert_eq!(judged(&resources, path, "5", actual), verdict, "{resources} {path} {actual}");
    }
}
