//! Cases in which a property that may replace a resource is known not to.

use super::difference::Comparison;
use crate::template::{functions::may_vanish, value::Value};

const GROUP: &str = "AWS::AutoScaling::AutoScalingGroup";
const LAUNCH_SETTINGS: [&str; 3] = ["LaunchConfigurationName", "LaunchTemplate", "PlacementGroup"];

/// Whether an Auto Scaling group's update policy may replace its instances.
pub(super) fn replaces_members(
    type_name: &str,
    before: &Value,
    after: &Value,
    comparison: Comparison,
) -> bool {
    let only_schedules = match &after["UpdatePolicy"] {
        Value::Map(kinds) => kinds.keys().all(|kind| kind == "AutoScalingScheduledAction"),
        other => other.is_absent(),
    };
    let differs = |key: &&str| comparison.differs(&before["Properties"][key], &after["Properties"][key]);
    type_name == GROUP && !only_schedules && LAUNCH_SETTINGS.iter().any(differs)
}

/// `before` and `after` are the resource's evaluated attributes.
pub(super) fn is_in_place(type_name: &str, property: &str, before: &Value, after: &Value) -> bool {
    let (old, new, policy) = (&before["Properties"], &after["Properties"], &after["UpdatePolicy"]);
    match (type_name, property) {
        ("AWS::OpenSearchService::Domain", "EngineVersion")
        | ("AWS::Elasticsearch::Domain", "ElasticsearchVersion") => {
            policy["EnableVersionUpgrade"].flag() == Some(true)
        }
        ("AWS::ElastiCache::ReplicationGroup", "NodeGroupConfiguration" | "NumNodeGroups") => {
            let keeps = |property: &str| old[property] == new[property];
            policy["UseOnlineResharding"].flag() == Some(true)
                && (keeps("ReplicasPerNodeGroup") || keeps("NodeGroupConfiguration"))
        }
        ("AWS::ElastiCache::CacheCluster", "NumCacheNodes") => [old, new].iter().any(|properties| {
            let zones = [&properties["PreferredAvailabilityZone"], &properties["PreferredAvailabilityZones"]];
            zones.iter().any(|zone| **zone != Value::Unseen && !may_vanish(zone))
        }),
        // A zone is listed for each node, so new nodes lengthen the list.
        ("AWS::ElastiCache::CacheCluster", "PreferredAvailabilityZones") => {
            let zones = old[property].items().zip(new[property].items());
            zones.is_some_and(|(old, new)| {
                !old.is_empty() && new.starts_with(old) && old.iter().all(|it| it.text().is_some())
            })
        }
        (
            "AWS::SSM::Document",
            "Attachments" | "Content" | "DocumentFormat" | "Requires" | "TargetType" | "VersionName",
        ) => new["UpdateMethod"].text() == Some("NewVersion"),
        // Only turning durable execution on or off makes a new function.
        ("AWS::Lambda::Function", "DurableConfig") => {
            matches!((&old[property], &new[property]), (Value::Map(_), Value::Map(_)))
        }
        // The group itself stays, unless its policy is to replace it.
        (GROUP, property) if LAUNCH_SETTINGS.contains(&property) => {
            let replaces = &policy["AutoScalingReplacingUpdate"]["WillReplace"];
            replaces.is_absent() || replaces.flag() == Some(false)
        }
        // These stop and start an instance, and replace it only if its root volume is an instance store.
        ("AWS::EC2::Instance", "EbsOptimized" | "InstanceType" | "UserData") => {
            old["InstanceType"].text().is_some_and(has_only_ebs)
        }
        _ => false,
    }
}

/// In the T, and since their fourth generation the C, M and R families, a `d` marks instance store.
fn has_only_ebs(instance_type: &str) -> bool {
    let family = instance_type.split('.').next().unwrap_or_default();
    match family.as_bytes() {
        [b't', b'1'..=b'9', options @ ..] | [b'c' | b'm' | b'r', b'4'..=b'9', options @ ..] => {
            !options.contains(&b'd')
        }
        _ => false,
    }
}
