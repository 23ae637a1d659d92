//! Types that are plain configuration unless their properties give them something to lose. Model-labelled.

use crate::model::Resource;
use crate::template::{Template, evaluate::Evaluator, node::Node, value::Value};

/// The type without `AWS::`, and the properties of which any one, if set and not false, makes it data.
#[rustfmt::skip]
pub(super) static STATE: &[(&str, &[&str])] = &[
    ("CloudTrail::Trail", &["IsOrganizationTrail"]),
    ("Config::ConfigurationAggregator", &["OrganizationAggregationSource"]),
    // Addresses from a pool go back to it.
    ("EC2::VPC", &["Ipv4IpamPoolId"]),
    ("EC2::VPCCidrBlock", &["AmazonProvidedIpv6CidrBlock", "Ipv4IpamPoolId", "Ipv6IpamPoolId", "Ipv6Pool"]),
    ("EC2::VPCPeeringConnection", &["PeerRoleArn"]),
    // A partner's source cannot be matched again, and a policy is there for other accounts.
    ("Events::EventBus", &["EventSourceName", "Policy"]),
    ("Lambda::EventSourceMapping", &["DocumentDBEventSourceConfig", "SelfManagedEventSource", "StartingPosition", "Topics"]),
    ("Lambda::Function", &["DurableConfig"]),
    ("Pipes::Pipe", &[
        "SourceParameters/DynamoDBStreamParameters", "SourceParameters/KinesisStreamParameters",
        "SourceParameters/ManagedStreamingKafkaParameters", "SourceParameters/SelfManagedKafkaParameters",
    ]),
    ("SNS::Topic", &["ArchivePolicy"]),
];

impl Template {
    /// Whether a resource of a configuration type may be data by its properties, in some stack.
    pub fn may_hold_state(&self, resource: &Resource) -> bool {
        let paths = paths_of(&resource.type_name);
        let names = Vec::from_iter(paths.iter().filter_map(|path| path.rsplit('/').next()));
        // AWS's own transforms make such a property only from one of the same name.
        let scope = self.declaration(resource).unwrap_or(&self.root);
        !names.is_empty() && (self.may_be_rewritten() || may_set(scope, &names))
    }
}

/// Whether the deployed resource is data although its type is configuration.
pub(super) fn holds_state(template: &Template, evaluator: &mut Evaluator, resource: &Resource) -> bool {
    if paths_of(&resource.type_name).is_empty() {
        return false;
    }
    if template.may_be_rewritten() {
        return true;
    }
    let Some(body) = template.declaration(resource) else { return template.may_hold_state(resource) };
    let properties = evaluator.value(&body["Properties"]);
    let reads_a_stream = |property: &str| is_stream(template, &properties[property]);
    has_state(&resource.type_name, &properties)
        || match resource.type_name.trim_start_matches("AWS::") {
            "Lambda::EventSourceMapping" => reads_a_stream("EventSourceArn"),
            "Pipes::Pipe" => reads_a_stream("Source"),
            "EC2::VPCCidrBlock" => properties["CidrBlock"].is_absent(),
            _ => false,
        }
}

pub(super) fn has_state(type_name: &str, properties: &Value) -> bool {
    paths_of(type_name).iter().any(|path| may_be_on(properties.at(path)))
}

fn paths_of(type_name: &str) -> &'static [&'static str] {
    let found = STATE.iter().find(|(listed, _)| *listed == type_name.trim_start_matches("AWS::"));
    found.map_or(&[], |(_, paths)| paths)
}

fn may_be_on(value: &Value) -> bool {
    match value {
        Value::Map(entries) => !entries.is_empty(),
        Value::Text(text) if ["", "{}"].contains(&text.trim()) => false,
        _ => !value.is_absent() && value.flag() != Some(false),
    }
}

/// A queue keeps the place of its readers, and a stream does not.
fn is_stream(template: &Template, source: &Value) -> bool {
    let mut found = source.is_absent();
    source.walk(&mut |part| {
        found |= match part {
            Value::Text(arn) => {
                [":dynamodb:", ":kafka:", ":kinesis:", ":rds:", "smk://"].iter().any(|it| arn.contains(it))
            }
            Value::Attribute { logical_id, .. } => {
                let type_name = template.resource(logical_id)["Type"].text().unwrap_or_default();
                ["DocDB", "DynamoDB", "Kinesis", "MSK"]
                    .iter()
                    .any(|it| type_name.starts_with(&format!("AWS::{it}::")))
            }
            _ => false,
        }
    });
    found
}

/// Whether it has one of these keys, or a part that cannot be seen.
fn may_set(node: &Node, keys: &[&str]) -> bool {
    node.text().is_some_and(|text| text.ends_with("::MODULE"))
        || node.items().iter().any(|item| may_set(item, keys))
        || node
            .entries()
            .any(|(key, value)| keys.contains(&key) || key == "Fn::Transform" || may_set(value, keys))
}
