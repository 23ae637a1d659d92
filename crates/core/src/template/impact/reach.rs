//! What is made in one region, and serves other regions, the whole account or the organization.

use self::When::{Always, Holds, IsSet, On, StartsWith};
use super::Deployment;
use crate::{
    model::{AccountRegion, Resource},
    template::{evaluate::Evaluator, resource_types::is_account_wide, value::Value},
};

enum When {
    Always,
    On {
        by_default: bool,
    },
    IsSet,
    StartsWith(&'static str),
    /// The list has an item that starts with this.
    Holds(&'static str),
}

const IF_ON: When = On { by_default: false };

/// The type without `AWS::`, a path into its properties, and when that makes it serve more than its own
/// region of its own account. A name that ends in `::` is a whole service. Model-labelled.
#[rustfmt::skip]
static REACH: &[(&str, &str, When)] = &[
    ("AccessAnalyzer::Analyzer", "Type", StartsWith("ORGANIZATION")),
    ("AccessAnalyzer::Analyzer", "Type", StartsWith("ACCOUNT_UNUSED_ACCESS")),
    ("CloudFormation::StackSet", "", Always),
    ("CloudTrail::EventDataStore", "MultiRegionEnabled", On { by_default: true }),
    ("CloudTrail::EventDataStore", "OrganizationEnabled", IF_ON),
    ("CloudTrail::Trail", "IncludeGlobalServiceEvents", IF_ON),
    ("CloudTrail::Trail", "IsMultiRegionTrail", IF_ON),
    ("CloudTrail::Trail", "IsOrganizationTrail", IF_ON),
    ("Config::ConfigurationAggregator", "", Always),
    ("Config::ConfigurationRecorder", "RecordingGroup/IncludeGlobalResourceTypes", IF_ON),
    ("Config::ConfigurationRecorder", "RecordingGroup/ResourceTypes", Holds("AWS::IAM::")),
    ("Config::OrganizationConfigRule", "", Always),
    ("Config::OrganizationConformancePack", "", Always),
    ("Detective::OrganizationAdmin", "", Always),
    ("DynamoDB::GlobalTable", "", Always),
    ("EC2::IPAM", "", Always),
    ("EC2::IPAMPool", "", Always),
    ("EC2::IPAMResourceDiscovery", "", Always),
    ("ECR::PublicRepository", "", Always),
    ("ECR::ReplicationConfiguration", "", Always),
    ("Events::Endpoint", "", Always),
    ("FMS::", "", Always),
    ("KMS::Key", "MultiRegion", IF_ON),
    ("Notifications::", "", Always),
    ("NotificationsContacts::", "", Always),
    ("Oam::Sink", "", Always),
    ("ObservabilityAdmin::OrganizationCentralizationRule", "", Always),
    ("ObservabilityAdmin::OrganizationTelemetryRule", "", Always),
    ("RDS::GlobalCluster", "", Always),
    ("ResourceExplorer2::Index", "Type", StartsWith("AGGREGATOR")),
    ("Route53RecoveryControl::", "", Always),
    ("Route53RecoveryReadiness::", "", Always),
    ("S3::MultiRegionAccessPoint", "", Always),
    ("S3::MultiRegionAccessPointPolicy", "", Always),
    ("S3::StorageLens", "", Always),
    ("SSM::ResourceDataSync", "SyncSource", IsSet),
    ("SSMContacts::", "", Always),
    ("SSMIncidents::", "", Always),
    ("SecretsManager::Secret", "ReplicaRegions", IsSet),
    ("SecurityHub::AggregatorV2", "", Always),
    ("SecurityHub::ConfigurationPolicy", "", Always),
    ("SecurityHub::DelegatedAdmin", "", Always),
    ("SecurityHub::FindingAggregator", "", Always),
    ("SecurityHub::OrganizationConfiguration", "", Always),
    ("SecurityHub::PolicyAssociation", "", Always),
    ("WAFv2::IPSet", "Scope", StartsWith("CLOUDFRONT")),
    ("WAFv2::RegexPatternSet", "Scope", StartsWith("CLOUDFRONT")),
    ("WAFv2::RuleGroup", "Scope", StartsWith("CLOUDFRONT")),
    ("WAFv2::WebACL", "Scope", StartsWith("CLOUDFRONT")),
];

/// With this switched off, a resource serves nobody.
const SWITCHES: [(&str, &str); 2] =
    [("AWS::CloudTrail::Trail", "IsLogging"), ("AWS::CloudTrail::EventDataStore", "IngestionEnabled")];

fn rows(type_name: &str) -> impl Iterator<Item = (&'static str, &'static When)> {
    let name = type_name.strip_prefix("AWS::").unwrap_or_default();
    let is_of_type = move |listed: &str| listed == name || listed.ends_with("::") && name.starts_with(listed);
    REACH.iter().filter(move |(listed, ..)| is_of_type(listed)).map(|(_, path, when)| (*path, when))
}

impl When {
    /// None if it cannot be worked out.
    fn applies(&self, value: &Value) -> Option<bool> {
        match self {
            Always => Some(true),
            On { by_default } if value.is_absent() => Some(*by_default),
            _ if value.is_absent() => Some(false),
            On { .. } => value.flag(),
            IsSet => match value {
                Value::Map(_) => Some(true),
                _ => value.items().map(|items| !items.is_empty()),
            },
            StartsWith(start) => value.text().map(|text| text.starts_with(start)),
            Holds(start) => {
                let found = Vec::from_iter(value.items()?.iter().map(|item| StartsWith(start).applies(item)));
                if found.contains(&Some(true)) {
                    Some(true)
                } else {
                    (!found.contains(&None)).then_some(false)
                }
            }
        }
    }
}

/// For each way in which a resource's type can serve others, whether it does. None where that is not known.
pub struct Reach(Vec<Option<bool>>);

impl Reach {
    /// Whether the template has to be read to tell. A global type, such as a role, is not among these.
    pub fn is_possible_for(type_name: &str) -> bool {
        !is_account_wide(type_name) && rows(type_name).next().is_some()
    }

    /// A resource that the template does not show may serve in every way.
    pub fn of(at: &AccountRegion, deployment: Deployment, resource: &Resource) -> Self {
        let body =
            deployment.template.declaration(resource).filter(|_| !deployment.template.may_be_rewritten());
        let properties =
            body.map_or(Value::Unseen, |body| Evaluator::new(at, deployment).value(&body["Properties"]));
        let switch = SWITCHES.iter().find(|(type_name, _)| *type_name == resource.type_name);
        let is_on = switch.map_or(Some(true), |(_, key)| On { by_default: true }.applies(&properties[key]));
        let serves = |(path, when): (&str, &When)| match (when.applies(properties.at(path)), is_on) {
            (Some(false), _) | (_, Some(false)) => Some(false),
            (applies, is_on) => applies.and(is_on),
        };
        Self(rows(&resource.type_name).map(serves).collect())
    }

    pub fn may_serve_others(&self) -> bool {
        self.0.iter().any(|serves| *serves != Some(false))
    }

    /// Whether `other`, of the same type, is known to do all that this one may.
    pub fn is_covered_by(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(this, other)| *this == Some(false) || *other == Some(true))
    }
}

#[cfg(test)]
mod tests {
    use super::{REACH, SWITCHES};
    use crate::template::schema::Schema;

    #[test]
    fn each_type_and_property_is_in_the_schemas() {
        let rows = REACH.iter().filter(|(name, ..)| !name.ends_with("::"));
        let rows = rows.map(|(name, path, _)| (format!("AWS::{name}"), *path));
        for (type_name, path) in rows.chain(SWITCHES.map(|(name, key)| (name.to_owned(), key))) {
            let (properties, first) = (Schema::of(&type_name).properties(), path.split('/').next().unwrap());
            assert!(properties.iter().any(|it| path.is_empty() || *it == first), "{type_name} {path}");
        }
    }
}
