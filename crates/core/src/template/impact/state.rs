//! Types that are plain configuration unless their properties give them something to lose. Model-labelled.

use super::{Effect, ResourceEffect};
use crate::model::Resource;
use crate::template::{
    Template,
    evaluate::Evaluator,
    node::Node,
    uses::{self, Use},
    value::Value,
};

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

const LAYER: &str = "AWS::Lambda::LayerVersion";
/// These are data, unless a new one takes their place and carries on.
const RENEWABLE: [&str; 3] =
    [LAYER, "AWS::Config::OrganizationConfigRule", "AWS::Config::OrganizationConformancePack"];

impl Template {
    /// A layer that is only part of the stack's own functions is renewed as their code is.
    fn keeps_layer_to_itself(&self, layer: &str) -> bool {
        let names_it =
            |node| uses::of(node).iter().any(|(Use::Ref(id) | Use::Attribute(id, _))| *id == layer);
        let users = Vec::from_iter(self.declared().filter(|(.., body)| names_it(body)));
        !users.is_empty()
            && users.iter().all(|(_, type_name, _)| *type_name == "AWS::Lambda::Function")
            && !names_it(&self.root["Outputs"])
    }

    /// Whether a resource of a configuration type may be data by its properties, in some stack.
    pub fn may_hold_state(&self, resource: &Resource) -> bool {
        let paths = paths_of(&resource.type_name);
        let names = Vec::from_iter(paths.iter().filter_map(|path| path.rsplit('/').next()));
        // AWS's own transforms make such a property only from one of the same name.
        let scope = self.declaration(resource).unwrap_or(&self.root);
        RENEWABLE.contains(&&*resource.type_name)
            || !names.is_empty() && (self.may_be_rewritten() || may_set(scope, &names))
    }
}

/// Whether the deployed resource is data although its type is configuration.
pub(super) fn holds_state(template: &Template, evaluator: &mut Evaluator, it: &ResourceEffect) -> bool {
    let resource = &it.resource;
    if RENEWABLE.contains(&&*resource.type_name) {
        let is_handed_out =
            resource.type_name == LAYER && !template.keeps_layer_to_itself(&resource.logical_id);
        return it.effect != Effect::Replace || is_handed_out;
    }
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
