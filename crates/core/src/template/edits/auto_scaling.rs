//! The capacities that a template hands to auto scaling. The table is model-labelled.

use super::is_at;
use crate::{
    model::{AccountRegion, PropertyDifference, Resource},
    template::{Deployment, evaluate::Evaluator, resource_types::name_in, value::Value},
};

const TARGET: &str = "AWS::ApplicationAutoScaling::ScalableTarget";
const GROUP: &str = "AWS::AutoScaling::AutoScalingGroup";

/// A type, the path of a capacity, and the `ScalableDimension` that sets it.
#[rustfmt::skip]
const DIMENSIONS: &[(&str, &str, &str)] = &[
    ("AWS::AppStream::Fleet", "ComputeCapacity/DesiredInstances", "appstream:fleet:DesiredCapacity"),
    ("AWS::Cassandra::Table", "BillingMode/ProvisionedThroughput/ReadCapacityUnits", "cassandra:table:ReadCapacityUnits"),
    ("AWS::Cassandra::Table", "BillingMode/ProvisionedThroughput/WriteCapacityUnits", "cassandra:table:WriteCapacityUnits"),
    ("AWS::DynamoDB::Table", "GlobalSecondaryIndexes/*/ProvisionedThroughput/ReadCapacityUnits", "dynamodb:index:ReadCapacityUnits"),
    ("AWS::DynamoDB::Table", "GlobalSecondaryIndexes/*/ProvisionedThroughput/WriteCapacityUnits", "dynamodb:index:WriteCapacityUnits"),
    ("AWS::DynamoDB::Table", "ProvisionedThroughput/ReadCapacityUnits", "dynamodb:table:ReadCapacityUnits"),
    ("AWS::DynamoDB::Table", "ProvisionedThroughput/WriteCapacityUnits", "dynamodb:table:WriteCapacityUnits"),
    ("AWS::EC2::SpotFleet", "SpotFleetRequestConfigData/TargetCapacity", "ec2:spot-fleet-request:TargetCapacity"),
    ("AWS::ECS::Service", "DesiredCount", "ecs:service:DesiredCount"),
    ("AWS::ElastiCache::ReplicationGroup", "NumNodeGroups", "elasticache:replication-group:NodeGroups"),
    ("AWS::ElastiCache::ReplicationGroup", "ReplicasPerNodeGroup", "elasticache:replication-group:Replicas"),
    ("AWS::Lambda::Alias", "ProvisionedConcurrencyConfig/ProvisionedConcurrentExecutions", "lambda:function:ProvisionedConcurrency"),
    ("AWS::Lambda::Version", "ProvisionedConcurrencyConfig/ProvisionedConcurrentExecutions", "lambda:function:ProvisionedConcurrency"),
    ("AWS::MSK::Cluster", "BrokerNodeGroupInfo/StorageInfo/EBSStorageInfo/VolumeSize", "kafka:broker-storage:VolumeSize"),
    ("AWS::WorkSpaces::WorkspacesPool", "Capacity/DesiredUserSessions", "workspaces:workspacespool:DesiredUserSessions"),
];

pub fn can_be_scaled(type_name: &str) -> bool {
    [GROUP, TARGET].contains(&type_name) || DIMENSIONS.iter().any(|(scaled, ..)| *scaled == type_name)
}

/// Whether a resource of the template can have set this value. `expected` are the properties as deployed.
pub(super) fn explains(
    at: &AccountRegion,
    deployed: Deployment,
    resource: &Resource,
    difference: &PropertyDifference,
    expected: &Value,
) -> bool {
    let path = difference.path.trim_start_matches('/');
    let Ok(capacity) = difference.actual.trim_matches('"').parse::<f64>() else { return false };
    let mut evaluator = Evaluator::new(at, deployed);
    let mut scalers = deployed.template.declared().filter(|(_, type_name, _)| {
        type_name.contains("AutoScaling::") || *type_name == "AWS::ECS::CapacityProvider"
    });
    scalers.any(|(id, type_name, body)| {
        let scaler = evaluator.value(&body["Properties"]);
        let is_of_group = resource.type_name == GROUP && names(&scaler["AutoScalingGroupName"], resource);
        let sets_it = match type_name {
            TARGET if id == resource.logical_id => is_scheduled(&scaler, path),
            TARGET => {
                let sets = |(scaled, pattern, dimension): &(&str, &str, &str)| {
                    *scaled == resource.type_name
                        && is_at(pattern, path)
                        && scaler["ScalableDimension"].text() == Some(dimension)
                };
                DIMENSIONS.iter().any(sets)
                    && names(&scaler["ResourceId"], resource)
                    && index_at(path, expected).is_none_or(|index| has_part(&scaler["ResourceId"], index))
                    && is_within_bounds(&scaler, capacity)
            }
            "AWS::AutoScaling::ScalingPolicy" => is_of_group && path == "DesiredCapacity",
            // A new bound takes the desired capacity along.
            "AWS::AutoScaling::ScheduledAction" => {
                let is_bound = ["MinSize", "MaxSize"].contains(&path);
                is_of_group && (path == "DesiredCapacity" || is_bound && !scaler[path].is_absent())
            }
            "AWS::ECS::CapacityProvider" => {
                let provider = &scaler["AutoScalingGroupProvider"];
                (resource.type_name == GROUP && path == "DesiredCapacity")
                    && names(&provider["AutoScalingGroupArn"], resource)
                    && provider.at("ManagedScaling/Status").text() == Some("ENABLED")
            }
            _ => false,
        };
        sets_it && evaluator.condition_of(body).flag() == Some(true)
    })
}

/// By a reference, or by its name.
fn names(id: &Value, resource: &Resource) -> bool {
    let mut refers = false;
    id.walk(&mut |it| {
        refers |= matches!(it, Value::Attribute { logical_id, .. } if *logical_id == resource.logical_id);
    });
    refers || resource.physical_id.as_ref().is_some_and(|own| has_part(id, name_in(own)))
}

fn has_part(id: &Value, name: &str) -> bool {
    let mut has_it = false;
    id.walk(&mut |it| {
        has_it |= it.text().is_some_and(|text| text.split(['/', ':']).any(|part| part == name))
    });
    has_it
}

/// Each of a table's indexes has a target of its own.
fn index_at<'a>(path: &str, expected: &'a Value) -> Option<&'a str> {
    let position: usize = path.strip_prefix("GlobalSecondaryIndexes/")?.split('/').next()?.parse().ok()?;
    expected["GlobalSecondaryIndexes"].items()?.get(position)?["IndexName"].text()
}

/// Whether one of the target's scheduled actions moves this bound.
fn is_scheduled(target: &Value, bound: &str) -> bool {
    let actions = target["ScheduledActions"].items().unwrap_or_default();
    ["MinCapacity", "MaxCapacity"].contains(&bound)
        && actions.iter().any(|action| !action["ScalableTargetAction"][bound].is_absent())
}

/// Beyond the target's bounds, it was a person who set it.
fn is_within_bounds(target: &Value, capacity: f64) -> bool {
    let bound = |name| target[name].text()?.parse::<f64>().ok().filter(|_| !is_scheduled(target, name));
    bound("MinCapacity").is_none_or(|least| capacity >= least)
        && bound("MaxCapacity").is_none_or(|most| capacity <= most)
}
