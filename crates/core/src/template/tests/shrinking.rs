use super::{when_edited, with_properties};
use crate::template::Effect::{self, Shrink, Unknown, Update};

/// `$` in `properties` stands for `before` and then `after`. An empty one is `AWS::NoValue`.
fn change(type_name: &str, properties: &str, before: &str, after: &str) -> Option<Effect> {
    let [before, after] = [before, after].map(|value| {
        let value = if value.is_empty() { "{Ref: 'AWS::NoValue'}" } else { value };
        with_properties(&format!("AWS::{type_name}"), &properties.replace('$', value))
    });
    when_edited(&before, &after)
}

#[test]
fn keeping_less_shrinks_and_keeping_more_does_not() {
    const PLAN: &str = "BackupPlan: {BackupPlanRule: [{RuleName: a, Lifecycle: {DeleteAfterDays: $}}]}";
    const COPY: &str = "BackupPlan: {BackupPlanRule: [{CopyActions: [{Lifecycle: {DeleteAfterDays: $}}]}]}";
    const PITR: &str = "PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: $}";
    for (type_name, properties, more, less) in [
        ("Logs::LogGroup", "RetentionInDays: $", "365", "90"),
        ("Logs::LogGroup", "RetentionInDays: $", "", "3653"),
        ("SQS::Queue", "MessageRetentionPeriod: $", "", "60"),
        ("SQS::Queue", "MessageRetentionPeriod: $", "1209600", ""),
        ("Kinesis::Stream", "RetentionPeriodHours: $", "168", ""),
        ("Events::Archive", "RetentionDays: $", "0", "30"),
        ("CloudTrail::EventDataStore", "RetentionPeriod: $", "", "90"),
        ("RDS::DBInstance", "BackupRetentionPeriod: $", "7", ""),
        ("RDS::DBInstance", "AutomaticBackupReplicationRegion: $", "us-east-1", ""),
        ("RDS::DBCluster", "BackupRetentionPeriod: $", "35", "7"),
        ("Redshift::Cluster", "AutomatedSnapshotRetentionPeriod: $", "", "0"),
        ("Redshift::Cluster", "ManualSnapshotRetentionPeriod: $", "-1", "365"),
        ("ElastiCache::ReplicationGroup", "SnapshotRetentionLimit: $", "5", ""),
        ("Backup::BackupPlan", PLAN, "", "35"),
        ("Backup::BackupPlan", COPY, "90", "35"),
        ("DynamoDB::Table", PITR, "true", ""),
        ("DynamoDB::Table", PITR, "yes", "false"),
        ("DynamoDB::Table", "TimeToLiveSpecification: $", "", "{AttributeName: a, Enabled: true}"),
        ("DynamoDB::GlobalTable", "Replicas: [$, {Region: b}]", "{Region: a}", ""),
        ("SecretsManager::Secret", "ReplicaRegions: $", "[{Region: a}]", ""),
        ("SNS::Topic", "ArchivePolicy: $", "{MessageRetentionPeriod: 30}", ""),
        ("S3::Bucket", "VersioningConfiguration: {Status: $}", "Enabled", "Suspended"),
        ("Timestream::Table", "RetentionProperties: {MagneticStoreRetentionPeriodInDays: $}", "", "365"),
    ] {
        assert_eq!(change(type_name, properties, more, less), Some(Shrink), "{type_name} {more} -> {less}");
        assert_eq!(change(type_name, properties, less, more), Some(Update), "{type_name} {less} -> {more}");
    }
}

#[test]
fn a_retention_that_cannot_be_compared_is_unknown() {
    for (type_name, properties, before, after, expected) in [
        ("Logs::LogGroup", "RetentionInDays: $", "30", "!ImportValue days", Unknown),
        ("Logs::LogGroup", "RetentionInDays: $", "!ImportValue days", "30", Unknown),
        ("Logs::LogGroup", "RetentionInDays: !ImportValue days, KmsKeyId: $", "a", "b", Update),
        ("CloudTrail::EventDataStore", "RetentionPeriod: $", "", "400", Unknown),
        ("DynamoDB::Table", "TimeToLiveSpecification: {Enabled: true, AttributeName: $}", "a", "b", Unknown),
        ("SSM::Parameter", "Policies: $", "", "'[{\"Type\": \"Expiration\"}]'", Unknown),
        ("SES::MailManagerArchive", "Retention: {RetentionPeriod: $}", "TEN_YEARS", "ONE_YEAR", Unknown),
        ("SES::MailManagerArchive", "Retention: {RetentionPeriod: ONE_YEAR}, Tags: [$]", "a", "b", Update),
        ("SSM::Parameter", "Value: $", "a", "b", Update),
    ] {
        assert_eq!(change(type_name, properties, before, after), Some(expected), "{properties} {after}");
    }
}

#[test]
fn scaling_in_shrinks_and_scaling_out_does_not() {
    const OPTIONS: &str =
        "OptionSettings: [{OptionName: MinSize, Value: 1}, {OptionName: MaxSize, Value: $}]";
    const GROUPS: &str = "InstanceGroups: [{InstanceGroupName: a, InstanceCount: 2}, $]";
    for (type_name, properties, more, less) in [
        ("AutoScaling::AutoScalingGroup", "DesiredCapacity: $", "4", "0"),
        ("AutoScaling::AutoScalingGroup", "MaxSize: $", "10", "9"),
        ("AutoScaling::AutoScalingGroup", "AvailabilityZones: $", "[b, a]", "[a]"),
        ("AutoScaling::AutoScalingGroup", "MaxInstanceLifetime: $", "", "86400"),
        ("AutoScaling::ScheduledAction", "DesiredCapacity: $", "4", "1"),
        ("ApplicationAutoScaling::ScalableTarget", "ServiceNamespace: ecs, MaxCapacity: $", "4", "1"),
        ("EKS::Nodegroup", "ScalingConfig: {DesiredSize: $}", "3", "2"),
        ("ECS::Service", "DesiredCount: $", "3", "0"),
        ("EMR::InstanceGroupConfig", "InstanceCount: $", "3", "2"),
        ("ElastiCache::ReplicationGroup", "ReplicasPerNodeGroup: $", "2", "1"),
        ("ElasticBeanstalk::Environment", OPTIONS, "8", "2"),
        ("OpenSearchService::Domain", "ClusterConfig: {InstanceCount: $}", "3", ""),
        ("SageMaker::Cluster", GROUPS, "{InstanceGroupName: b, InstanceCount: 1}", ""),
    ] {
        assert_eq!(change(type_name, properties, more, less), Some(Shrink), "{type_name} {properties}");
        assert_eq!(change(type_name, properties, less, more), Some(Update), "{type_name} {properties}");
    }
    for (type_name, properties, before, after, expected) in [
        ("AutoScaling::AutoScalingGroup", "MinSize: $", "4", "0", Update),
        ("AutoScaling::AutoScalingGroup", "DesiredCapacity: $", "4", "", Update),
        ("AutoScaling::AutoScalingGroup", "DesiredCapacity: $", "", "4", Unknown),
        ("AutoScaling::AutoScalingGroup", "MaxSize: $", "4", "!ImportValue size", Unknown),
        (
            "ApplicationAutoScaling::ScalableTarget",
            "ServiceNamespace: dynamodb, MaxCapacity: $",
            "9",
            "5",
            Update,
        ),
        ("Kinesis::Stream", "ShardCount: $", "4", "2", Update),
    ] {
        assert_eq!(change(type_name, properties, before, after), Some(expected), "{properties} {after}");
    }
}

#[test]
fn overwriting_a_value_in_use_shrinks() {
    const FROM_SECRET: &str = "MasterUserPassword: '{{resolve:secretsmanager:login}}', Iops: $";
    for (type_name, properties, before, after, expected) in [
        ("SecretsManager::Secret", "SecretString: $", "a", "b", Shrink),
        ("SecretsManager::Secret", "SecretString: $", "", "b", Shrink),
        ("SecretsManager::Secret", "SecretString: $", "a", "", Update),
        ("SecretsManager::Secret", "SecretString: !Ref Token, Description: $", "a", "b", Unknown),
        ("SecretsManager::Secret", "GenerateSecretString: {PasswordLength: $}", "24", "32", Shrink),
        (
            "SecretsManager::Secret",
            "GenerateSecretString: {PasswordLength: 9}, Description: $",
            "a",
            "b",
            Update,
        ),
        ("CodeBuild::SourceCredential", "Token: $", "a", "b", Shrink),
        ("CodeBuild::SourceCredential", "Token: !Ref Token, Username: $", "a", "b", Update),
        ("RDS::DBInstance", "MasterUserPassword: $", "a", "b", Shrink),
        ("RDS::DBInstance", "ManageMasterUserPassword: $", "true", "", Shrink),
        ("RDS::DBInstance", "ManageMasterUserPassword: $", "", "false", Update),
        ("RDS::DBInstance", FROM_SECRET, "1000", "2000", Update),
        ("IAM::User", "LoginProfile: $", "{Password: a}", "{Password: b}", Shrink),
        ("IAM::User", "LoginProfile: $", "", "{Password: b}", Update),
        ("ElastiCache::User", "Passwords: $", "[a]", "[b]", Shrink),
        ("ElastiCache::User", "Passwords: $", "[a]", "[a, b]", Update),
        ("WAFv2::IPSet", "Addresses: [], Description: $", "a", "b", Shrink),
        ("WAFv2::IPSet", "Addresses: [$]", "10.0.0.0/8", "10.0.0.0/9", Update),
    ] {
        assert_eq!(change(type_name, properties, before, after), Some(expected), "{properties} {after}");
    }
}

#[test]
fn a_policy_that_is_replaced_by_a_stricter_one_shrinks() {
    let properties = "Type: retention, Policy: $, Name: $";
    assert_eq!(change("OpenSearchServerless::LifecyclePolicy", properties, "a", "b"), Some(Shrink));
}

#[test]
fn backup_rules_are_paired_by_name_and_then_as_if_renamed() {
    let rule =
        |name: &str, days: u32| format!("{{RuleName: {name}, Lifecycle: {{DeleteAfterDays: {days}}}}}");
    let (daily, yearly) = (rule("daily", 35), rule("yearly", 3650));
    for (after, expected) in [
        (format!("{yearly}, {daily}"), Update),
        (format!("{}, {daily}, {yearly}", rule("hourly", 2)), Update),
        (format!("{daily}, {}", rule("annual", 365)), Shrink),
    ] {
        let effect = change(
            "Backup::BackupPlan",
            "BackupPlan: {BackupPlanRule: [$]}",
            &format!("{daily}, {yearly}"),
            &after,
        );
        assert_eq!(effect, Some(expected), "{after}");
    }
}

#[test]
fn a_bucket_shrinks_if_a_rule_expires_what_no_old_rule_did_as_soon() {
    const SPARING: &str = "NoncurrentVersionExpiration: {NoncurrentDays: 30, NewerNoncurrentVersions: 3}";
    const YEAR: &str = "ExpirationInDays: 365";
    for (before, after, expected) in [
        ("", YEAR, Shrink),
        (YEAR, "ExpirationInDays: 30", Shrink),
        (YEAR, "ExpirationInDays: 400", Update),
        (YEAR, "", Update),
        (YEAR, "ExpirationInDays: 365, Id: renamed", Update),
        (YEAR, "ExpirationInDays: 365, Prefix: logs/", Update),
        ("ExpirationInDays: 365, Prefix: logs/", YEAR, Shrink),
        ("ExpirationInDays: 365, Prefix: logs/", "ExpirationInDays: 365, Prefix: data/", Shrink),
        ("ExpirationInDays: 365, TagFilters: [{Key: a}]", YEAR, Shrink),
        (
            "ExpirationInDays: 365, TagFilters: [{Key: a}]",
            "ExpirationInDays: 365, TagFilters: [{Key: b}]",
            Unknown,
        ),
        ("ExpirationInDays: 365, Status: Disabled", YEAR, Shrink),
        (YEAR, "ExpirationInDays: 1, Status: Disabled", Update),
        (YEAR, "ExpirationInDays: 365, NoncurrentVersionExpirationInDays: 400", Shrink),
        ("NoncurrentVersionExpirationInDays: 30", SPARING, Update),
        (SPARING, "NoncurrentVersionExpirationInDays: 30", Shrink),
        ("ExpirationDate: '2031-01-01T00:00:00Z'", "ExpirationDate: '2030-01-01T00:00:00Z'", Shrink),
        ("ExpirationDate: '2031-01-01T00:00:00Z'", "ExpirationDate: '2032-01-01T00:00:00Z'", Update),
        ("", "Transitions: [{StorageClass: GLACIER, TransitionInDays: 1}]", Update),
        ("", "AbortIncompleteMultipartUpload: {DaysAfterInitiation: 1}", Update),
        (YEAR, "ExpirationInDays: !Ref Lookup", Unknown),
        ("ExpirationInDays: !ImportValue days", "ExpirationInDays: !ImportValue days, Id: named", Update),
    ] {
        let [old, new] = [before, after].map(|rule| match rule {
            "" => String::new(),
            _ if rule.contains("Status") => format!("{{Rules: [{{{rule}}}]}}"),
            _ => format!("{{Rules: [{{Status: Enabled, {rule}}}]}}"),
        });
        assert_eq!(
            change("S3::Bucket", "LifecycleConfiguration: $", &old, &new),
            Some(expected),
            "{before} -> {after}"
        );
    }
}

#[test]
fn a_repository_shrinks_if_its_policy_keeps_fewer_images() {
    let policy = |status: &str, count: u32| {
        let selection = format!(r#"{{"tagStatus": "{status}", "countNumber": {count}}}"#);
        format!(
            r#"'{{"rules": [{{"rulePriority": 1, "selection": {selection}, "action": {{"type": "expire"}}}}]}}'"#
        )
    };
    for (before, after, expected) in [
        (String::new(), policy("any", 10), Shrink),
        (policy("any", 10), policy("any", 5), Shrink),
        (policy("any", 10), policy("any", 50), Update),
        (policy("any", 10), String::new(), Update),
        (policy("untagged", 10), policy("any", 10), Unknown),
        (policy("any", 10), "not a policy".into(), Unknown),
    ] {
        let effect = change("ECR::Repository", "LifecyclePolicy: {LifecyclePolicyText: $}", &before, &after);
        assert_eq!(effect, Some(expected), "{before} -> {after}");
    }
}

#[test]
fn configuration_that_may_drop_data_shrinks() {
    const PLAN: &str = "BackupPlan: {BackupPlanRule: [{Lifecycle: {DeleteAfterDays: $}}]}";
    assert_eq!(change("Backup::BackupPlan", PLAN, "35", "!Ref Lookup"), Some(Shrink));
    let topic = "TopicName: !Ref Token, ArchivePolicy: {MessageRetentionPeriod: $}";
    assert_eq!(change("SNS::Topic", topic, "30", "7"), Some(Shrink));
    assert_eq!(change("SNS::Topic", topic, "7", "30"), Some(Unknown));
}
