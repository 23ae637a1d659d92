//! The properties that say how many members a resource has, where those hold state or work. Model-labelled.

use super::retention::{
    KEEPS_IF_ON, Retention,
    Retention::{Copies, Members, Policy, Size, SizeOption},
    forever_at, period, within,
};
use crate::template::value::Value;

/// In the form of `RETENTION`. A lower minimum ends nothing, and neither does merging a stream's shards.
#[rustfmt::skip]
pub(super) static SCALING: &[(&str, &str, Retention)] = &[
    ("AppStream::Fleet", "ComputeCapacity/DesiredInstances", Size),
    ("AppStream::Fleet", "ComputeCapacity/DesiredSessions", Size),
    ("ApplicationAutoScaling::ScalableTarget", "MaxCapacity", Size),
    ("ApplicationAutoScaling::ScalableTarget", "ScheduledActions/*ScheduledActionName/ScalableTargetAction/MaxCapacity", Size),
    ("AutoScaling::AutoScalingGroup", "AvailabilityZones", Members),
    ("AutoScaling::AutoScalingGroup", "DesiredCapacity", Size),
    ("AutoScaling::AutoScalingGroup", "DesiredCapacityType", Policy),
    ("AutoScaling::AutoScalingGroup", "MaxInstanceLifetime", forever_at("0")),
    ("AutoScaling::AutoScalingGroup", "MaxSize", Size),
    ("AutoScaling::ScheduledAction", "DesiredCapacity", Size),
    ("AutoScaling::ScheduledAction", "MaxSize", Size),
    ("AutoScaling::WarmPool", "MaxGroupPreparedCapacity", forever_at("-1")),
    ("AutoScaling::WarmPool", "MinSize", period(0)),
    ("DAX::Cluster", "ReplicationFactor", Size),
    ("Deadline::Fleet", "MaxWorkerCount", Size),
    ("DocDBElastic::Cluster", "ShardCount", Size),
    ("DocDBElastic::Cluster", "ShardInstanceCount", Size),
    ("EC2::CapacityReservation", "InstanceCount", Size),
    ("EC2::CapacityReservationFleet", "TotalTargetCapacity", Size),
    ("EC2::EC2Fleet", "TargetCapacitySpecification/OnDemandTargetCapacity", period(0)),
    ("EC2::EC2Fleet", "TargetCapacitySpecification/SpotTargetCapacity", period(0)),
    ("EC2::EC2Fleet", "TargetCapacitySpecification/TotalTargetCapacity", Size),
    ("EC2::SpotFleet", "SpotFleetRequestConfigData/OnDemandTargetCapacity", period(0)),
    ("EC2::SpotFleet", "SpotFleetRequestConfigData/TargetCapacity", Size),
    ("ECS::Service", "DesiredCount", Size),
    ("ECS::TaskSet", "Scale/Value", Size),
    ("EKS::Nodegroup", "ScalingConfig/DesiredSize", Size),
    ("EKS::Nodegroup", "ScalingConfig/MaxSize", Size),
    ("EMR::Cluster", "AutoTerminationPolicy/IdleTimeout", forever_at("0")),
    ("EMR::Cluster", "ManagedScalingPolicy/ComputeLimits/MaximumCapacityUnits", Size),
    ("EMR::Cluster", "ManagedScalingPolicy/ComputeLimits/MaximumCoreCapacityUnits", Size),
    ("EMR::InstanceFleetConfig", "TargetOnDemandCapacity", period(0)),
    ("EMR::InstanceFleetConfig", "TargetSpotCapacity", period(0)),
    ("EMR::InstanceGroupConfig", "AutoScalingPolicy/Constraints/MaxCapacity", Size),
    ("EMR::InstanceGroupConfig", "InstanceCount", Size),
    ("ElastiCache::CacheCluster", "NumCacheNodes", period(1)),
    ("ElastiCache::GlobalReplicationGroup", "GlobalNodeGroupCount", Size),
    ("ElastiCache::GlobalReplicationGroup", "Members", Copies("ReplicationGroupId")),
    ("ElastiCache::ReplicationGroup", "NodeGroupConfiguration", Size),
    ("ElastiCache::ReplicationGroup", "NumCacheClusters", period(1)),
    ("ElastiCache::ReplicationGroup", "NumNodeGroups", period(1)),
    ("ElastiCache::ReplicationGroup", "ReplicasPerNodeGroup", within(0..=1)),
    ("ElasticBeanstalk::Environment", "OptionSettings", SizeOption("MaxSize")),
    ("Elasticsearch::Domain", "ElasticsearchClusterConfig/ColdStorageOptions/Enabled", KEEPS_IF_ON),
    ("Elasticsearch::Domain", "ElasticsearchClusterConfig/InstanceCount", period(1)),
    ("Elasticsearch::Domain", "ElasticsearchClusterConfig/WarmCount", period(0)),
    ("Elasticsearch::Domain", "ElasticsearchClusterConfig/WarmEnabled", KEEPS_IF_ON),
    ("GameLift::ContainerFleet", "Locations", Copies("Location")),
    ("GameLift::ContainerFleet", "Locations/*Location/LocationCapacity/DesiredEC2Instances", Size),
    ("GameLift::ContainerFleet", "Locations/*Location/LocationCapacity/MaxSize", Size),
    ("GameLift::Fleet", "DesiredEC2Instances", Size),
    ("GameLift::Fleet", "Locations", Copies("Location")),
    ("GameLift::Fleet", "Locations/*Location/LocationCapacity/DesiredEC2Instances", Size),
    ("GameLift::Fleet", "Locations/*Location/LocationCapacity/MaxSize", Size),
    ("GameLift::Fleet", "MaxSize", Size),
    ("GameLift::GameServerGroup", "MaxSize", Size),
    ("M2::Environment", "HighAvailabilityConfig/DesiredCapacity", Size),
    ("MSK::Cluster", "NumberOfBrokerNodes", Size),
    ("MWAA::Environment", "MaxWorkers", period(10)),
    ("MemoryDB::Cluster", "NumReplicasPerShard", period(1)),
    ("MemoryDB::Cluster", "NumShards", period(1)),
    ("MemoryDB::MultiRegionCluster", "NumShards", period(1)),
    ("OpenSearchService::Domain", "ClusterConfig/ColdStorageOptions/Enabled", KEEPS_IF_ON),
    ("OpenSearchService::Domain", "ClusterConfig/InstanceCount", period(1)),
    ("OpenSearchService::Domain", "ClusterConfig/WarmCount", period(0)),
    ("OpenSearchService::Domain", "ClusterConfig/WarmEnabled", KEEPS_IF_ON),
    ("PCS::ComputeNodeGroup", "ScalingConfiguration/MaxInstanceCount", Size),
    ("Redshift::Cluster", "NumberOfNodes", period(1)),
    ("SageMaker::Cluster", "InstanceGroups", Copies("InstanceGroupName")),
    ("SageMaker::Cluster", "InstanceGroups/*InstanceGroupName/InstanceCount", Size),
    ("SageMaker::Cluster", "RestrictedInstanceGroups", Copies("InstanceGroupName")),
    ("SageMaker::Cluster", "RestrictedInstanceGroups/*InstanceGroupName/InstanceCount", Size),
    ("WorkSpaces::WorkspacesPool", "Capacity/DesiredUserSessions", Size),
];

/// Application Auto Scaling also sets throughput, which has no members to end.
pub(super) fn scales_only_throughput(properties: &Value) -> bool {
    let metric =
        "TargetTrackingScalingPolicyConfiguration/PredefinedMetricSpecification/PredefinedMetricType";
    ["ServiceNamespace", metric].iter().filter_map(|path| properties.at(path).text()).any(|name| {
        let name = name.to_lowercase();
        ["cassandra", "comprehend", "dynamodb", "lambda"].iter().any(|service| name.starts_with(service))
    })
}
