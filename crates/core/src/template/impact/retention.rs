//! The properties that say how much a resource keeps, with AWS's defaults. Model-labelled.

use std::ops::RangeInclusive;

use self::Retention::{Copies, ImageExpiry, Members, ObjectExpiry, Period, Policy, Switch, Target};

pub(super) const FOREVER: u64 = u64::MAX;
/// For a default that is not known.
const ANY: RangeInclusive<u64> = 0..=FOREVER;

pub(super) enum Retention {
    /// A length of time or a count, of which less keeps less. `default` is all that it may be when absent.
    Period { default: RangeInclusive<u64>, forever: Option<&'static str> },
    /// Data goes when it changes from `keeping` to anything else.
    Switch { keeping: &'static str, by_default: bool },
    /// A list of places that each hold a copy, told apart by this key.
    Copies(&'static str),
    /// Names where copies are kept. They go if it is changed or removed.
    Target,
    /// S3's lifecycle rules.
    ObjectExpiry,
    /// ECR's lifecycle policy.
    ImageExpiry,
    /// Deletes by rules that are not read here. Only taking it away is known to be safe.
    Policy,
    /// A number of members, or a list of them. With no value the size is left as it is, and may be anything.
    Size,
    /// A `Size` among Elastic Beanstalk's options, by its name.
    SizeOption(&'static str),
    /// A list of which no item may go.
    Members,
    /// A new value takes the place of the one in use. With none, that one stays.
    Overwrite,
    /// An `Overwrite` of a credential that was issued elsewhere, and can be had again. A doubt is no loss.
    ForeignCredential,
    /// Turning it on or off makes a new value.
    Toggle,
    /// A list that is left empty for something else to fill. Every update of the resource writes it again.
    Filled,
}

pub(super) const fn period(default: u64) -> Retention {
    Period { default: default..=default, forever: None }
}

pub(super) const fn within(default: RangeInclusive<u64>) -> Retention {
    Period { default, forever: None }
}

pub(super) const fn forever_at(word: &'static str) -> Retention {
    Period { default: FOREVER..=FOREVER, forever: Some(word) }
}

pub(super) const KEEPS_IF_ON: Retention = Switch { keeping: "true", by_default: false };
const KEEPS_IF_OFF: Retention = Switch { keeping: "false", by_default: true };

/// The type without `AWS::`, a path into its properties, and how to read what is there.
#[rustfmt::skip]
pub(super) static RETENTION: &[(&str, &str, Retention)] = &[
    ("APS::Workspace", "WorkspaceConfiguration/RetentionPeriodInDays", period(150)),
    ("Backup::BackupPlan", "BackupPlan/BackupPlanRule/*RuleName/Lifecycle/DeleteAfterDays", forever_at("-1")),
    ("Backup::BackupPlan", "BackupPlan/BackupPlanRule/*RuleName/CopyActions/*DestinationBackupVaultArn/Lifecycle/DeleteAfterDays", forever_at("-1")),
    ("Cassandra::Keyspace", "ReplicationSpecification/RegionList", Members),
    ("Cassandra::Table", "DefaultTimeToLive", forever_at("0")),
    ("Cassandra::Table", "PointInTimeRecoveryEnabled", KEEPS_IF_ON),
    ("Cassandra::Table", "RegularColumns", Copies("ColumnName")),
    ("CloudHSM::Cluster", "BackupRetentionPolicy/Value", period(90)),
    // The default goes by the billing mode.
    ("CloudTrail::EventDataStore", "RetentionPeriod", within(366..=2557)),
    ("CloudTrail::Trail", "IsOrganizationTrail", KEEPS_IF_ON),
    ("DLM::LifecyclePolicy", "RetainInterval", period(7)),
    ("DLM::LifecyclePolicy", "PolicyDetails/RetainInterval", period(7)),
    ("DLM::LifecyclePolicy", "PolicyDetails/Actions/*Name/CrossRegionCopy/*Target/RetainRule", Policy),
    ("DLM::LifecyclePolicy", "PolicyDetails/Schedules/*Name/RetainRule/Count", within(ANY)),
    ("DLM::LifecyclePolicy", "PolicyDetails/Schedules/*Name/RetainRule/Interval", within(ANY)),
    ("DLM::LifecyclePolicy", "PolicyDetails/Schedules/*Name/RetainRule/IntervalUnit", Policy),
    ("DLM::LifecyclePolicy", "PolicyDetails/Schedules/*Name/ArchiveRule", Policy),
    ("DLM::LifecyclePolicy", "PolicyDetails/Schedules/*Name/CrossRegionCopyRules/*Target/RetainRule", Policy),
    ("DSQL::Cluster", "RecoveryPeriodInDays", within(ANY)),
    ("DocDB::DBCluster", "BackupRetentionPeriod", period(1)),
    ("DocDBElastic::Cluster", "BackupRetentionPeriod", within(1..=35)),
    ("DynamoDB::GlobalTable", "Replicas", Copies("Region")),
    ("DynamoDB::GlobalTable", "Replicas/*Region/PointInTimeRecoverySpecification/PointInTimeRecoveryEnabled", KEEPS_IF_ON),
    ("DynamoDB::GlobalTable", "Replicas/*Region/PointInTimeRecoverySpecification/RecoveryPeriodInDays", period(35)),
    ("DynamoDB::GlobalTable", "TimeToLiveSpecification/AttributeName", Policy),
    ("DynamoDB::GlobalTable", "TimeToLiveSpecification/Enabled", KEEPS_IF_OFF),
    ("DynamoDB::Table", "PointInTimeRecoverySpecification/PointInTimeRecoveryEnabled", KEEPS_IF_ON),
    ("DynamoDB::Table", "PointInTimeRecoverySpecification/RecoveryPeriodInDays", period(35)),
    ("DynamoDB::Table", "TimeToLiveSpecification/AttributeName", Policy),
    ("DynamoDB::Table", "TimeToLiveSpecification/Enabled", KEEPS_IF_OFF),
    ("ECR::Repository", "LifecyclePolicy/LifecyclePolicyText", ImageExpiry),
    ("EFS::FileSystem", "BackupPolicy/Status", Switch { keeping: "ENABLED", by_default: false }),
    ("ElastiCache::CacheCluster", "SnapshotRetentionLimit", period(0)),
    ("ElastiCache::ReplicationGroup", "SnapshotRetentionLimit", period(0)),
    ("ElastiCache::ServerlessCache", "SnapshotRetentionLimit", period(0)),
    ("ElasticBeanstalk::Application", "ResourceLifecycleConfig/VersionLifecycleConfig", Policy),
    ("Events::Archive", "RetentionDays", forever_at("0")),
    ("EventsV2::EventBus", "StorageConfiguration/RetentionPeriodInDays", within(1..=365)),
    ("FSx::FileSystem", "LustreConfiguration/AutomaticBackupRetentionDays", within(0..=30)),
    ("FSx::FileSystem", "OntapConfiguration/AutomaticBackupRetentionDays", within(0..=30)),
    ("FSx::FileSystem", "OpenZFSConfiguration/AutomaticBackupRetentionDays", within(0..=30)),
    ("FSx::FileSystem", "WindowsConfiguration/AutomaticBackupRetentionDays", within(0..=30)),
    ("Glue::TableOptimizer", "TableOptimizerConfiguration", Policy),
    ("ImageBuilder::LifecyclePolicy", "PolicyDetails", Policy),
    ("ImageBuilder::LifecyclePolicy", "ResourceSelection", Policy),
    ("ImageBuilder::LifecyclePolicy", "Status", Switch { keeping: "DISABLED", by_default: false }),
    ("Kinesis::Stream", "RetentionPeriodHours", period(24)),
    ("KinesisVideo::Stream", "DataRetentionInHours", period(0)),
    ("Lambda::EventSourceMapping", "MaximumRecordAgeInSeconds", forever_at("-1")),
    ("Lambda::Function", "DurableConfig/RetentionPeriodInDays", period(14)),
    ("Lightsail::Bucket", "ObjectVersioning", KEEPS_IF_ON),
    ("Lightsail::Database", "BackupRetention", Switch { keeping: "true", by_default: true }),
    ("Logs::LogGroup", "RetentionInDays", period(FOREVER)),
    ("MSK::Topic", "Configs", Policy),
    ("MediaStore::Container", "LifecyclePolicy", Policy),
    ("MemoryDB::Cluster", "SnapshotRetentionLimit", within(0..=35)),
    ("Neptune::DBCluster", "BackupRetentionPeriod", period(1)),
    ("ObservabilityAdmin::OrganizationTelemetryRule", "Rule/DestinationConfiguration/RetentionInDays", within(ANY)),
    ("ObservabilityAdmin::TelemetryRule", "Rule/DestinationConfiguration/RetentionInDays", within(ANY)),
    ("OpenSearchServerless::LifecyclePolicy", "Policy", Policy),
    ("PaymentCryptography::Key", "ReplicationRegions", Members),
    ("RDS::DBCluster", "BacktrackWindow", period(0)),
    ("RDS::DBCluster", "BackupRetentionPeriod", period(1)),
    ("RDS::DBCluster", "PerformanceInsightsEnabled", KEEPS_IF_ON),
    ("RDS::DBCluster", "PerformanceInsightsRetentionPeriod", period(7)),
    ("RDS::DBInstance", "AdditionalStorageVolumes", Copies("VolumeName")),
    ("RDS::DBInstance", "AutomaticBackupReplicationRegion", Target),
    ("RDS::DBInstance", "AutomaticBackupReplicationRetentionPeriod", within(1..=35)),
    ("RDS::DBInstance", "BackupRetentionPeriod", period(1)),
    ("RDS::DBInstance", "EnablePerformanceInsights", KEEPS_IF_ON),
    ("RDS::DBInstance", "PerformanceInsightsRetentionPeriod", period(7)),
    ("Rbin::Rule", "RetentionPeriod/RetentionPeriodValue", within(ANY)),
    ("Redshift::Cluster", "AutomatedSnapshotRetentionPeriod", period(1)),
    ("Redshift::Cluster", "DestinationRegion", Target),
    ("Redshift::Cluster", "ManualSnapshotRetentionPeriod", forever_at("-1")),
    ("Redshift::Cluster", "SnapshotCopyRetentionPeriod", period(7)),
    ("Redshift::Snapshot", "ManualSnapshotRetentionPeriod", forever_at("-1")),
    ("RedshiftServerless::Namespace", "SnapshotCopyConfigurations/*DestinationRegion/SnapshotRetentionPeriod", forever_at("-1")),
    ("S3::Bucket", "LifecycleConfiguration/Rules", ObjectExpiry),
    ("S3::Bucket", "MetadataConfiguration/JournalTableConfiguration/RecordExpiration/Days", period(FOREVER)),
    ("S3::Bucket", "MetadataConfiguration/JournalTableConfiguration/RecordExpiration/Expiration", Switch { keeping: "DISABLED", by_default: true }),
    ("S3::Bucket", "VersioningConfiguration/Status", Switch { keeping: "Enabled", by_default: false }),
    ("S3Express::DirectoryBucket", "LifecycleConfiguration/Rules", ObjectExpiry),
    ("S3Outposts::Bucket", "LifecycleConfiguration/Rules", ObjectExpiry),
    ("S3Tables::Table", "SnapshotManagement", Policy),
    ("S3Tables::TableBucket", "UnreferencedFileRemoval", Policy),
    ("SNS::Topic", "ArchivePolicy/MessageRetentionPeriod", period(0)),
    ("SQS::Queue", "MessageRetentionPeriod", period(345_600)),
    // An expiration policy deletes the parameter.
    ("SSM::Parameter", "Policies", Policy),
    ("SSMIncidents::ReplicationSet", "Regions", Copies("RegionName")),
    ("SecretsManager::Secret", "ReplicaRegions", Copies("Region")),
    ("SecurityLake::DataLake", "LifecycleConfiguration/Expiration/Days", period(FOREVER)),
    ("Synthetics::Canary", "FailureRetentionPeriod", period(31)),
    ("Synthetics::Canary", "SuccessRetentionPeriod", period(31)),
    ("Timestream::Table", "RetentionProperties/MagneticStoreRetentionPeriodInDays", period(73_000)),
    ("Timestream::Table", "RetentionProperties/MemoryStoreRetentionPeriodInHours", period(6)),
];

#[cfg(test)]
mod tests {
    use super::RETENTION;
    use crate::template::{
        TypeClass,
        impact::{overwrites::OVERWRITES, scaling::SCALING, state::STATE},
        resource_types::class_of,
        schema::Schema,
    };

    #[test]
    fn each_path_starts_at_a_property_that_the_schema_has() {
        let rows =
            RETENTION.iter().chain(SCALING).chain(OVERWRITES).map(|(type_name, path, _)| (type_name, path));
        let states =
            STATE.iter().flat_map(|(type_name, paths)| paths.iter().map(move |path| (type_name, path)));
        for (type_name, path) in rows.chain(states) {
            let properties = Schema::of(&format!("AWS::{type_name}")).properties();
            assert!(properties.contains(&path.split('/').next().unwrap()), "{type_name} {path}");
        }
    }

    #[test]
    fn only_configuration_is_data_by_its_properties() {
        for (type_name, _) in STATE {
            assert_eq!(class_of(&format!("AWS::{type_name}")), TypeClass::Configuration, "{type_name}");
        }
    }
}
