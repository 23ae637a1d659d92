//! Resources whose job is to expire data or to end what others hold. Adding one is a loss. Model-labelled.

use std::collections::BTreeMap;

use super::scaling::scales_only_throughput;
use crate::template::{
    resource_types::{TypeClass, class_of},
    value::{CONCATENATE, Value},
};

/// In the name of a type that is not classed, such as `Custom::LogRetention`.
const DELETING_NOUNS: [&str; 6] = ["cleanup", "expir", "lifecycle", "prune", "purge", "retention"];
/// In the name of an AWS action or runbook.
const DELETING_VERBS: [&str; 3] = ["delete", "purge", "terminate"];

/// The evaluated properties of the stack's other resources after the update, by logical id.
#[derive(Default)]
pub(super) struct Neighbours<'a> {
    pub staying: BTreeMap<&'a str, &'a Value>,
    pub added: Vec<&'a str>,
}

impl Neighbours<'_> {
    /// What a resource is made for has nothing to lose if the same update makes it.
    fn is_added(&self, target: &Value) -> bool {
        match target {
            Value::Attribute { logical_id, .. } => self.added.contains(&logical_id.as_str()),
            Value::Call(CONCATENATE, parts) => parts.iter().any(|it| self.is_added(it)),
            _ => false,
        }
    }

    fn properties_of(&self, target: &Value) -> &Value {
        let Value::Attribute { logical_id, .. } = target else { return &Value::Unseen };
        self.staying.get(logical_id.as_str()).copied().unwrap_or(&Value::Unseen)
    }
}

pub(super) fn is_named_like_a_deleter(type_name: &str) -> bool {
    let noun = type_name.rsplit("::").next().unwrap_or_default().to_lowercase();
    class_of(type_name) == TypeClass::Opaque && DELETING_NOUNS.iter().any(|word| noun.contains(word))
}

/// Whether the update sets the resource to delete what it did not before. `before` is None if it is new.
pub(super) fn begins_to_delete(
    type_name: &str,
    before: Option<&Value>,
    after: &Value,
    stack: &Neighbours,
) -> bool {
    let target = TARGETS.iter().map(|property| &after[*property]).find(|target| !target.is_absent());
    let had_target = |before: &Value| TARGETS.iter().all(|property| before[*property] == after[*property]);
    let did = before.filter(|before| had_target(before)).map_or(0, |before| ways(type_name, before, stack));
    ways(type_name, after, stack) > did && !target.is_some_and(|target| stack.is_added(target))
}

/// The properties that name what such a resource acts on.
const TARGETS: [&str; 7] = [
    "AutoScalingGroupName",
    "LogGroupName",
    "ResourceId",
    "ScalingTargetId",
    "SecretId",
    "TableName",
    "DestinationLocationArn",
];

/// In how many ways a resource with these properties may delete.
fn ways(type_name: &str, properties: &Value, stack: &Neighbours) -> usize {
    let at = |path: &str| properties.at(path);
    let may_be =
        |path: &str, word: &str| !at(path).is_absent() && at(path).text().is_none_or(|it| it == word);
    let is = |path: &str, word: &str| at(path).text() == Some(word);
    let is_off = |path: &str| at(path).flag() == Some(false);
    let deletes = match type_name.trim_start_matches("AWS::") {
        "ApplicationAutoScaling::ScalableTarget" if scales_only_throughput(properties) => false,
        "ApplicationAutoScaling::ScalableTarget" => {
            let limits =
                |action: &&Value| is_below(action.at("ScalableTargetAction/MaxCapacity"), at("MaxCapacity"));
            return 1 + at("ScheduledActions").items().map_or(1, |all| all.iter().filter(limits).count());
        }
        "ApplicationAutoScaling::ScalingPolicy" => {
            ![properties, stack.properties_of(at("ScalingTargetId"))].into_iter().any(scales_only_throughput)
                && scales_in(
                    at("TargetTrackingScalingPolicyConfiguration"),
                    at("StepScalingPolicyConfiguration"),
                )
        }
        "AutoScaling::ScalingPolicy" => scales_in(at("TargetTrackingConfiguration"), properties),
        "AutoScaling::ScheduledAction" => {
            let group = stack.properties_of(at("AutoScalingGroupName"));
            let size = if group["DesiredCapacity"].is_absent() { "MaxSize" } else { "DesiredCapacity" };
            is_below(at("DesiredCapacity"), &group[size]) || is_below(at("MaxSize"), &group["MaxSize"])
        }
        "AutoScalingPlans::ScalingPlan" => true,
        "CloudWatch::Alarm" => {
            return ["AlarmActions", "InsufficientDataActions", "OKActions"]
                .iter()
                .map(|actions| {
                    count_texts(at(actions), |arn| {
                        arn.contains("ec2:terminate") || arn.contains("InstanceId.Terminate")
                    })
                })
                .sum();
        }
        "Config::RemediationConfiguration" => {
            !at("Automatic").is_absent() && !is_off("Automatic") && deleting_calls(at("TargetId")) > 0
        }
        "DLM::LifecyclePolicy" => !is("State", "DISABLED"),
        "DataSync::Task" => may_be("Options/PreserveDeletedFiles", "REMOVE"),
        "Events::Rule" if !is("State", "DISABLED") => {
            return at("Targets")
                .items()
                .unwrap_or_default()
                .iter()
                .map(|it| deleting_calls(&it["Arn"]))
                .sum();
        }
        "Glue::Crawler" => may_be("SchemaChangePolicy/DeleteBehavior", "DELETE_FROM_DATABASE"),
        "Glue::TableOptimizer" => !is("Type", "compaction") && !is_off("TableOptimizerConfiguration/Enabled"),
        "ImageBuilder::LifecyclePolicy" => !is("Status", "DISABLED"),
        "OpenSearchServerless::LifecyclePolicy" => at("Policy").text().is_none_or(|rules| {
            rules.contains("\"MinIndexRetention\"") || !rules.contains("NoMinIndexRetention")
        }),
        "Redshift::ScheduledAction" => !is_off("Enable") && !at("TargetAction/ResizeCluster").is_absent(),
        "SSM::Association" => deleting_calls(at("Name")) > 0,
        "SSM::MaintenanceWindowTask" => deleting_calls(at("TaskArn")) > 0,
        "Scheduler::Schedule" => !is("State", "DISABLED") && deleting_calls(at("Target/Arn")) > 0,
        // It overwrites the value in use at once.
        "SecretsManager::RotationSchedule" => !is_off("RotateImmediatelyOnUpdate"),
        _ => is_named_like_a_deleter(type_name),
    };
    usize::from(deletes)
}

/// False if no limit is set, or it is known to be no lower than `size`.
fn is_below(limit: &Value, size: &Value) -> bool {
    let number = |value: &Value| value.text()?.parse::<u64>().ok();
    !limit.is_absent() && number(limit).zip(number(size)).is_none_or(|(limit, size)| limit < size)
}

fn scales_in(tracking: &Value, steps: &Value) -> bool {
    let is_exact = steps["AdjustmentType"].text() == Some("ExactCapacity");
    let removes = |step: &Value| {
        let adjustment = &step["ScalingAdjustment"];
        !adjustment.is_absent() && (is_exact || adjustment.text().is_none_or(|it| it.starts_with('-')))
    };
    !tracking.is_absent() && tracking["DisableScaleIn"].flag() != Some(true)
        || removes(steps)
        || steps["StepAdjustments"].items().is_none_or(|all| all.iter().any(removes))
}

/// Counts AWS's own actions and runbooks that delete. The name of someone's function says nothing certain.
fn deleting_calls(target: &Value) -> usize {
    count_texts(target, |text| {
        let is_aws =
            [":aws-sdk:", ":target/", "/AWS"].iter().any(|it| text.contains(it)) || text.starts_with("AWS");
        is_aws && DELETING_VERBS.iter().any(|verb| text.to_lowercase().contains(verb))
    })
}

fn count_texts(value: &Value, counts: impl Fn(&str) -> bool) -> usize {
    let mut found = 0;
    value.walk(&mut |part| found += usize::from(matches!(part, Value::Text(text) if counts(text))));
    found
}
