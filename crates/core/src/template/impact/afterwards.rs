//! What a resource goes on doing, and needing, once it has outlived its stack.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Deployment;
use crate::{
    model::{AccountRegion, Digest, Resource, Stack},
    template::{GET_STACK_OUTPUT, evaluate::Evaluator, links::Links, node::Node, value::Value},
};

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Kept {
    /// The stack's template does not retain it yet.
    pub needs_edit: bool,
    /// It deletes its own content by age.
    pub expires: bool,
    pub imports: BTreeSet<Import>,
    /// Its physical id, without parameter values.
    pub shown_id: Option<String>,
    /// Those of other accounts that its policy allows, without parameter values.
    pub outside_principals: Vec<String>,
}

/// A value from another stack. Names are digests, since they may be built from parameter values.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Import {
    /// None if its name cannot be worked out.
    Export(Option<Digest>),
    OutputOf(Digest),
}

/// The type without `AWS::`, and the start of a key that makes it expire. With none, it always does. Model-labelled.
const EXPIRING: [(&str, &[&str]); 11] = [
    ("CloudTrail::EventDataStore", &[]),
    ("DynamoDB::GlobalTable", &["TimeToLiveSpecification"]),
    ("DynamoDB::Table", &["TimeToLiveSpecification"]),
    ("ECR::Repository", &["LifecyclePolicy"]),
    ("Events::Archive", &["RetentionDays"]),
    ("Kinesis::Stream", &[]),
    ("Logs::LogGroup", &["RetentionInDays"]),
    ("S3::Bucket", &["Expiration", "NoncurrentVersionExpiration"]),
    ("SNS::Topic", &["ArchivePolicy"]),
    ("SQS::Queue", &[]),
    ("Timestream::Table", &[]),
];

pub(super) fn of(at: &AccountRegion, deployed: Deployment, resource: &Resource) -> Kept {
    let properties = &deployed.template.resource(&resource.logical_id)["Properties"];
    let mut evaluator = Evaluator::new(at, deployed);
    let mut expires = false;
    if let Some((_, starts)) =
        EXPIRING.iter().find(|(name, _)| Some(*name) == resource.type_name.strip_prefix("AWS::"))
    {
        expires = starts.is_empty();
        evaluator.value(properties).walk(&mut |part| {
            if let Value::Map(entries) = part {
                expires |= entries.keys().any(|key| starts.iter().any(|start| key.starts_with(start)));
            }
        });
    }
    let mut name = |node: &Node| evaluator.value(node).text().map(|name| Digest::of(&name));
    let mut imports = BTreeSet::from_iter(
        properties.calls_of("Fn::ImportValue").into_iter().map(|it| Import::Export(name(it))),
    );
    let outputs = properties.calls_of(GET_STACK_OUTPUT).into_iter();
    imports.extend(outputs.filter_map(|it| name(&it["StackName"])).map(Import::OutputOf));
    Kept { expires, imports, ..Kept::default() }
}

impl Import {
    pub fn crosses_regions(&self) -> bool {
        matches!(self, Self::OutputOf(_))
    }

    /// Whether it may come from `stack`, and stand for one of the `destroyed` among its resources.
    pub fn may_be_lost_with(
        &self,
        at: &AccountRegion,
        stack: &Stack,
        deployed: Deployment,
        destroyed: &[&Resource],
    ) -> bool {
        let is_it = |name: &str| match self {
            Self::Export(wanted) => wanted.as_ref().is_none_or(|wanted| *wanted == Digest::of(&name)),
            Self::OutputOf(_) => true,
        };
        let is_from_here = match self {
            Self::Export(_) => stack.exports.values().any(|name| is_it(name)),
            Self::OutputOf(name) => {
                [stack.id.stack_name(), stack.id.as_str()].iter().any(|it| Digest::of(it) == *name)
            }
        };
        if !is_from_here {
            return false;
        }
        let (mut evaluator, mut links) =
            (Evaluator::new(at, deployed), Links::of(at, deployed, destroyed.iter().copied()));
        deployed.template.may_hide_resources()
            || deployed.template.root["Outputs"].entries().any(|(_, output)| {
                let name = evaluator.value(&output["Export"]["Name"]);
                let is_exported = !name.is_absent() || self.crosses_regions();
                is_exported && name.text().is_none_or(is_it) && !links.in_node(&output["Value"]).is_empty()
            })
    }
}
