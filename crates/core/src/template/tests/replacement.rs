use super::{bucket_named, stack, update, when_edited, when_value_changes, with_properties};
use crate::template::Effect::{Keep, Replace, Unknown, Update};

#[test]
fn a_name_is_compared_as_it_evaluates() {
    for (name, expected) in [
        ("!Ref Value", Some(Replace)),
        ("!Sub 'logs-${Value}'", Some(Replace)),
        ("!Sub '${AWS::StackName}-${Value}'", Some(Replace)),
        ("!Sub ['${A}', {A: !Ref Value}]", Some(Replace)),
        ("!Join ['-', [!ImportValue shared, !Ref Value]]", Some(Replace)),
        ("!If [IsNotOne, a, b]", Some(Replace)),
        ("!If [IsOne, a, !Ref 'AWS::NoValue']", Some(Replace)),
        ("!FindInMap [Names, !Ref Value, Name]", Some(Replace)),
        ("!FindInMap [Regions, nowhere, Name, {DefaultValue: !Ref Value}]", Some(Replace)),
        ("!Select [0, !Split ['-', !Sub '${Value}-x']]", Some(Replace)),
        ("!ImportValue {Fn::Sub: '${Value}-name'}", Some(Unknown)),
        ("!If [Imported, !Ref Value, b]", Some(Unknown)),
        ("!If [ImportedIsValue, a, b]", Some(Unknown)),
        ("!Select [0, [!Ref 'AWS::NoValue', !Ref Value]]", Some(Unknown)),
        ("!If [ImportedIsValue, a, a]", None),
        ("!If [Imported, a, b]", None),
        ("!If [InIreland, a, !Ref Value]", None),
        ("!FindInMap [Names, !Ref Value, Same]", None),
        ("!Select [1, !Split ['-', !Sub '${Value}-x']]", None),
        ("!Select [1, !Ref Parts]", None),
        ("!Sub '${AWS::StackName}-${!Value}'", None),
    ] {
        let body = bucket_named(name);
        assert_eq!(when_value_changes(&body), expected, "{name}");
        assert_eq!(when_edited(&body, &body), None, "{name}");
    }
}

#[test]
fn an_edit_counts_only_if_it_changes_the_result_here() {
    let before =
        bucket_named("!Join ['-', [!FindInMap [Regions, !Ref 'AWS::Region', Name], !Ref 'AWS::AccountId']]");
    for (after, expected) in [
        (before.replace("irish", "celtic"), Some(Replace)),
        (before.replace("virginian", "american"), None),
        (bucket_named("irish-222222222222"), None),
        (stack("{Type: AWS::S3::Bucket}"), Some(Replace)),
        (before.replace("{BucketName", "{Tags: [{Key: a, Value: b}], BucketName"), Some(Update)),
        (before.replace("'AWS::S3::Bucket',", "'AWS::S3::Bucket', Metadata: {a: b},"), Some(Update)),
        (before.replace("AWS::S3::Bucket", "AWS::S3Express::DirectoryBucket"), Some(Unknown)),
    ] {
        assert_eq!(when_edited(&before, &after), expected, "{after}");
    }
}

#[test]
fn text_that_aws_returned_with_question_marks_is_no_change() {
    let described =
        |text: &str| with_properties("AWS::IAM::ManagedPolicy", &format!("Description: '{text}'"));
    assert_eq!(when_edited(&described("caf?"), &described("café")), None);
    assert_eq!(when_edited(&described("caf?"), &described("cafe")), Some(Replace));
}

#[test]
fn a_change_spreads_through_what_a_reference_yields() {
    for (name, expected) in [
        ("!Ref RenamedRole", Some(Replace)),
        ("!Sub 'logs-${RenamedRole.RoleId}'", Some(Replace)),
        ("!Select [0, !Split [':', !GetAtt RenamedRole.Arn]]", Some(Unknown)),
        ("!GetAtt Setting.Value", Some(Unknown)),
        ("!GetAtt Called.Name", Some(Unknown)),
        ("!Ref Called", Some(Unknown)),
        ("!GetAtt Idle.Name", None),
        ("!GetAtt DescribedRole.Arn", None),
        ("!Ref Setting", None),
    ] {
        assert_eq!(when_value_changes(&bucket_named(name)), expected, "{name}");
    }
}

#[test]
fn an_arn_that_holds_a_changeable_path_is_not_stable() {
    let body =
        bucket_named("!GetAtt User.Arn") + "  User: {Type: AWS::IAM::User, Properties: {Path: !Ref Value}}";
    assert_eq!(when_value_changes(&body), Some(Unknown));
}

#[test]
fn replacement_spreads_along_a_chain_in_any_order_and_the_result_is_sorted() {
    let body = "
Parameters: {Value: {Type: String}}
Resources:
  A: {Type: AWS::S3::Bucket, Properties: {BucketName: !Ref C}}
  B: {Type: AWS::IAM::Role, Properties: {RoleName: !Ref Value}}
  C: {Type: AWS::Logs::LogGroup, UpdateReplacePolicy: Retain, Properties: {LogGroupName: !Ref B}}
  D: {Type: AWS::SNS::Topic, Properties: {DisplayName: !Ref A}}
  E: {Type: AWS::SNS::Topic}";
    let effects: Vec<_> = update(body, body, "two")
        .iter()
        .map(|found| format!("{} {}", found.resource.logical_id, found.effect))
        .collect();
    assert_eq!(effects, ["A replace", "B replace", "C keep", "D update"]);
}

#[test]
fn the_schemas_say_what_a_property_does() {
    for (type_name, properties, expected) in [
        ("AWS::SQS::Queue", "VisibilityTimeout: $", Update),
        ("AWS::SQS::Queue", "FifoQueue: $", Replace),
        ("AWS::SQS::Queue", "InventedNextYear: $", Unknown),
        ("AWS::EC2::KeyPair", "Tags: [{Key: a, Value: $}]", Replace),
        ("AWS::DynamoDB::Table", "KeySchema: [{AttributeName: $}]", Unknown),
        ("AWS::DynamoDB::Table", "AttributeDefinitions: [{AttributeName: a, AttributeType: $}]", Unknown),
        (
            "AWS::DynamoDB::Table",
            "AttributeDefinitions: [!If [IsOne, !Ref 'AWS::NoValue', {AttributeName: a}]]",
            Update,
        ),
        ("AWS::Glue::Table", "TableInput: {Name: $}", Replace),
        ("AWS::Glue::Table", "TableInput: {Name: a, Description: $}", Update),
        ("AWS::Glue::Table", "TableInput: !If [Imported, {Name: a, Description: $}, {Name: b}]", Update),
        ("AWS::Glue::Table", "TableInput: !If [Imported, {Name: $}, {Name: b}]", Unknown),
        ("AWS::KMS::Key", "KeySpec: $", Unknown),
        ("AWS::EC2::Volume", "AvailabilityZone: $", Unknown),
        ("AWS::EC2::Instance", "InstanceType: t3.micro, UserData: $", Update),
        ("AWS::EC2::Instance", "InstanceType: !If [IsOne, m7g.large, m7gd.large]", Update),
        ("AWS::EC2::Instance", "InstanceType: !If [IsOne, m7gd.large, m7g.large]", Unknown),
        ("AWS::EC2::Instance", "InstanceType: m3.large, UserData: $", Unknown),
        ("AWS::EC2::Instance", "UserData: $", Unknown),
        ("AWS::ElastiCache::CacheCluster", "NumCacheNodes: !If [IsOne, 2, 3]", Replace),
        (
            "AWS::ElastiCache::CacheCluster",
            "NumCacheNodes: !If [IsOne, 2, 3], PreferredAvailabilityZone: a",
            Update,
        ),
        (
            "AWS::ElastiCache::CacheCluster",
            "NumCacheNodes: !If [IsOne, 1, 2], PreferredAvailabilityZones: !If [IsOne, [a], [a, b]]",
            Update,
        ),
        ("AWS::ElastiCache::CacheCluster", "PreferredAvailabilityZones: [$]", Unknown),
        ("AWS::ElastiCache::CacheCluster", "AZMode: $", Unknown),
        ("AWS::SSM::Document", "Content: $", Unknown),
        ("AWS::SSM::Document", "Content: $, UpdateMethod: NewVersion", Update),
        ("AWS::Lambda::Function", "DurableConfig: {ExecutionTimeout: $}", Update),
        ("AWS::RDS::DBInstance", "MultiAZ: $", Update),
        ("AWS::Lambda::Permission", "Principal: $", Replace),
        ("AWS::QLDB::Ledger", "PermissionsMode: $", Unknown),
        ("AWS::GameLift::Alias", "Description: $", Update),
        ("AWS::Invented::Thing", "Size: $", Unknown),
        ("Example::Private::Thing", "Tags: $", Unknown),
        ("AWS::CloudFormation::Stack", "Parameters: {A: $}", Unknown),
        ("AWS::CloudFormation::StackSet", "StackInstancesGroup: [{Regions: [$]}]", Unknown),
        ("Custom::Thing", "ServiceToken: provider, Size: $", Update),
        ("AWS::CloudFormation::CustomResource", "ServiceToken: provider, Size: $", Update),
        ("Custom::Thing", "ServiceToken: $", Replace),
    ] {
        let body = with_properties(type_name, &properties.replace('$', "!Ref Value "));
        assert_eq!(when_value_changes(&body), Some(expected), "{type_name} {properties}");
        assert_eq!(when_edited(&body, &body), None, "{type_name} {properties}");
    }
}

#[test]
fn an_update_policy_can_settle_a_possible_replacement() {
    for (type_name, property, policy, expected) in [
        ("OpenSearchService::Domain", "EngineVersion", "null", Unknown),
        ("OpenSearchService::Domain", "EngineVersion", "{EnableVersionUpgrade: true}", Update),
        ("AutoScaling::AutoScalingGroup", "LaunchConfigurationName", "null", Update),
        (
            "AutoScaling::AutoScalingGroup",
            "LaunchConfigurationName",
            "{AutoScalingRollingUpdate: {}}",
            crate::template::Effect::Shrink,
        ),
        (
            "AutoScaling::AutoScalingGroup",
            "LaunchTemplate",
            "{AutoScalingReplacingUpdate: {WillReplace: true}}",
            Unknown,
        ),
    ] {
        let body = stack(&format!(
            "{{Type: AWS::{type_name}, UpdatePolicy: {policy}, Properties: {{{property}: !Ref Value}}}}"
        ));
        assert_eq!(when_value_changes(&body), Some(expected), "{type_name} {policy}");
    }
}

#[test]
fn more_shards_replace_a_replication_group_unless_it_is_resharded_online() {
    const AT_ONCE: &str =
        "ReplicasPerNodeGroup: !If [IsOne, 1, 2], NodeGroupConfiguration: !If [IsOne, [a], [a, b]]";
    for (online, more, expected) in [("false", "", Replace), ("true", "", Update), ("true", AT_ONCE, Replace)]
    {
        let body = stack(&format!(
            "{{Type: AWS::ElastiCache::ReplicationGroup, UpdatePolicy: {{UseOnlineResharding: {online}}}, \
             Properties: {{NumNodeGroups: !If [IsOne, 1, 2], {more}}}}}"
        ));
        assert_eq!(when_value_changes(&body), Some(expected), "{online} {more}");
    }
}

#[test]
fn only_the_update_replace_policy_saves_what_is_replaced() {
    let group = |policy: &str, properties: &str| {
        stack(&format!("{{Type: AWS::Logs::LogGroup, {policy}, Properties: {{{properties}}}}}"))
    };
    let (retain, delete) = ("UpdateReplacePolicy: Retain", "UpdateReplacePolicy: Delete");
    for (before, after, expected) in [
        (retain, retain, Keep),
        (retain, delete, Replace),
        (delete, retain, Unknown),
        (delete, "UpdateReplacePolicy: Snapshot", Replace),
        ("DeletionPolicy: Retain", "DeletionPolicy: Retain", Replace),
        (retain, "UpdateReplacePolicy: !If [InIreland, Retain, Delete]", Keep),
        (retain, "UpdateReplacePolicy: !If [Hidden, Retain, Delete]", Unknown),
    ] {
        let effect = when_edited(&group(before, "LogGroupName: a"), &group(after, "LogGroupName: b"));
        assert_eq!(effect, Some(expected), "{before} -> {after}");
    }
    // If it is not replaced after all, the shorter retention applies to it.
    let perhaps_renamed = group(retain, "LogGroupName: !Ref Token, RetentionInDays: 90");
    assert_eq!(when_edited(&perhaps_renamed, &perhaps_renamed), Some(Keep));
    assert_eq!(when_edited(&perhaps_renamed, &perhaps_renamed.replace("90", "30")), Some(Unknown));
}
