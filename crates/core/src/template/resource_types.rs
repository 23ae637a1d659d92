//! What deleting a resource of each type would lose. The lists are in `data/`.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use serde::{Deserialize, Serialize};

use crate::model::Resource;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum TypeClass {
    /// The template can make it again.
    Configuration,
    Data,
    /// Custom, private, a module, a nested stack, or not in our list.
    Opaque,
}

/// By service and type.
static CLASSES: LazyLock<BTreeMap<(&str, &str), TypeClass>> = LazyLock::new(|| classed().collect());
static RESTORABLE: LazyLock<BTreeSet<(&str, &str)>> = LazyLock::new(|| {
    let relied_on = labelled().filter(|(_, label)| *label == RELIED_ON).map(|(key, _)| key);
    listed(include_str!("../../data/restorable-types.txt"))
        .filter_map(service_and_noun)
        .chain(relied_on)
        .collect()
});
/// Labels the types that are guarded as data, and restored as configuration.
const RELIED_ON: &str = "relied-on";

/// An account has one of each of their resources, whichever region's stack made it.
const ACCOUNT_WIDE_SERVICES: [&str; 15] = [
    "Budgets",
    "CE",
    "CUR",
    "Chatbot",
    "CloudFront",
    "GlobalAccelerator",
    "IAM",
    "IdentityStore",
    "NetworkManager",
    "Organizations",
    "Route53",
    "SSO",
    "Shield",
    "SupportApp",
    "WAF",
];

fn listed(file: &str) -> impl Iterator<Item = &str> {
    file.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

pub(crate) fn classed() -> impl Iterator<Item = ((&'static str, &'static str), TypeClass)> {
    labelled().map(|(key, label)| match label {
        "configuration" => (key, TypeClass::Configuration),
        "data" | RELIED_ON => (key, TypeClass::Data),
        _ => (key, TypeClass::Opaque),
    })
}

fn labelled() -> impl Iterator<Item = ((&'static str, &'static str), &'static str)> {
    listed(include_str!("../../data/type-classes.txt")).flat_map(|line| {
        let mut words = line.split_whitespace();
        let (label, service) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        words.map(move |noun| ((service, noun), label))
    })
}

fn service_and_noun(type_name: &str) -> Option<(&str, &str)> {
    type_name.strip_prefix("AWS::")?.split_once("::")
}

pub fn class_of(type_name: &str) -> TypeClass {
    service_and_noun(type_name).and_then(|key| CLASSES.get(&key).copied()).unwrap_or(TypeClass::Opaque)
}

/// A deleted resource of this type may be brought back without approval.
pub fn restores_unasked(type_name: &str) -> bool {
    class_of(type_name) == TypeClass::Configuration
        || service_and_noun(type_name).is_some_and(|key| RESTORABLE.contains(&key))
}

/// Whether the top-level property holds the resource's own tags.
pub fn holds_tags(type_name: &str, property: &str) -> bool {
    property == "Tags" || property == super::schema::Schema::of(type_name).tags_property()
}

pub(crate) const NESTED_STACK: &str = "AWS::CloudFormation::Stack";

/// The resource's own type, and that of the nested stack that it is in, if it is named `Nested.Resource`.
pub fn types_of(resource: &Resource) -> impl Iterator<Item = &str> {
    [resource.type_name.as_str()].into_iter().chain(resource.is_nested().then_some(NESTED_STACK))
}

/// It is named like one of AWS's own, and is in none of the schemas that stackmend has.
pub(crate) fn is_unlisted(type_name: &str) -> bool {
    type_name.starts_with("AWS::")
        && !(is_custom(type_name)
            || super::transforms::is_expanded(type_name)
            || super::schema::Schema::of(type_name).exists())
}

pub fn is_custom(type_name: &str) -> bool {
    type_name.starts_with("Custom::") || type_name == "AWS::CloudFormation::CustomResource"
}

/// Someone other than AWS runs its handler, or may do so for a resource inside it.
pub fn has_foreign_handler(type_name: &str) -> bool {
    !type_name.starts_with("AWS::") || is_custom(type_name) || type_name == "AWS::CloudFormation::Stack"
}

/// It exists to guard another resource, or to make it reachable. Model-labelled.
pub(crate) fn is_attachment(type_name: &str) -> bool {
    const ENDINGS: &str = "AccessGrant AccessPoint Addition Alias Association Attachment CidrBlock DNSSEC Egress Entry \
        Ingress MountTarget Permission Permissions Policy Propagation RecordSet RecordSetGroup RotationSchedule Route \
        Rule UserPoolDomain UserPoolIdentityProvider UserPoolResourceServer";
    // These rules act on other resources, and belong to none.
    let starts_work = ["AWS::Config::", "AWS::Events::Rule", "AWS::IoT::TopicRule", "AWS::SSM::Association"];
    let others =
        ["AWS::EC2::VPCEndpoint", "AWS::LakeFormation::Resource", "AWS::RedshiftServerless::Workgroup"];
    others.contains(&type_name)
        || type_name.starts_with("AWS::")
            && ENDINGS.split_whitespace().any(|ending| type_name.ends_with(ending))
            && !starts_work.iter().any(|start| type_name.starts_with(start))
}

/// An attachment of a service in which whatever it is on holds data. Model-labelled.
pub(crate) fn is_attachment_of_data(type_name: &str) -> bool {
    const SERVICES: &str =
        "EFS Kinesis KMS LakeFormation RedshiftServerless S3 S3Express S3Tables SQS SecretsManager";
    is_attachment(type_name)
        && service_and_noun(type_name).is_some_and(|(service, _)| SERVICES.split(' ').any(|it| it == service))
}

/// How the types start that it guards without naming any of them. Model-labelled.
pub(crate) fn guards_whole_service(type_name: &str) -> Option<&'static str> {
    Some(match type_name.strip_prefix("AWS::")? {
        "EC2::SnapshotBlockPublicAccess" => "AWS::EC2::Volume",
        "EC2::VPCBlockPublicAccessOptions" => "AWS::EC2::Subnet",
        "ECR::RegistryPolicy" => "AWS::ECR::",
        "Glue::DataCatalogEncryptionSettings" => "AWS::Glue::",
        "Logs::AccountPolicy" | "Logs::ResourcePolicy" => "AWS::Logs::LogGroup",
        "OpenSearchServerless::AccessPolicy" | "OpenSearchServerless::SecurityPolicy" => {
            "AWS::OpenSearchServerless::Collection"
        }
        _ => return None,
    })
}

/// Its whole job is to say who may do what. Model-labelled.
pub(crate) fn governs_access(type_name: &str) -> bool {
    let is_of_service =
        |(service, _)| ["IAM", "IdentityStore", "RAM", "RolesAnywhere", "SSO"].contains(&service);
    service_and_noun(type_name).is_some_and(is_of_service)
        // These make roles and permissions of their own.
        || type_name.starts_with("AWS::Serverless::")
        || ["BucketPolicy", "EventBusPolicy", "Permission", "Permissions", "ResourcePolicy"]
            .iter()
            .any(|ending| type_name.ends_with(ending))
}

/// AWS charges for it by the hour, or for what it stores. Model-labelled.
pub fn goes_on_costing(type_name: &str) -> bool {
    const SERVICES: &str = "AmazonMQ CloudHSM DAX DMS DirectoryService DocDB DynamoDB EKS EMR ElastiCache ElasticBeanstalk \
        Elasticsearch FSx GuardDuty Kendra Kinesis Lightsail MSK MWAA Macie MemoryDB Neptune OpenSearchServerless \
        OpenSearchService RDS Redshift RedshiftServerless SageMaker SecurityHub SecurityLake Timestream Transfer";
    const TYPES: &str = "ACMPCA::CertificateAuthority AutoScaling::AutoScalingGroup Backup::BackupVault \
        CloudTrail::EventDataStore EC2::EIP EC2::Host EC2::Instance EC2::NatGateway EC2::TransitGatewayAttachment \
        EC2::VPCEndpoint EC2::VPNConnection EC2::Volume ECR::Repository EFS::FileSystem ElasticLoadBalancing::LoadBalancer \
        ElasticLoadBalancingV2::LoadBalancer Events::Archive KMS::Key KMS::ReplicaKey Logs::LogGroup Route53::HostedZone \
        S3::Bucket SecretsManager::Secret";
    service_and_noun(type_name).is_some_and(|(service, _)| {
        SERVICES.split_whitespace().any(|it| it == service) && class_of(type_name) == TypeClass::Data
            || TYPES.split_whitespace().any(|it| Some(it) == type_name.strip_prefix("AWS::"))
    })
}

/// It belongs to the account and to no region, so other regions' stacks may use it.
pub fn is_account_wide(type_name: &str) -> bool {
    service_and_noun(type_name).is_some_and(|(service, _)| ACCOUNT_WIDE_SERVICES.contains(&service))
}

/// Its properties are the inputs of other stacks, whose templates cannot be seen from here.
pub(crate) fn deploys_stacks(type_name: &str) -> bool {
    matches!(
        type_name,
        "AWS::CloudFormation::Stack"
            | "AWS::CloudFormation::StackSet"
            | "AWS::ControlTower::EnabledBaseline"
            | "AWS::ControlTower::LandingZone"
            | "AWS::LaunchWizard::Deployment"
            | "AWS::SSMQuickSetup::ConfigurationManager"
            | "AWS::ServiceCatalog::CloudFormationProvisionedProduct"
    )
}

/// The plain name in a physical id, which may be a name, an ARN, a URL or `parent|name`.
pub(crate) fn name_in(id: &str) -> &str {
    if id.contains("://") {
        return id.trim_end_matches('/').rsplit('/').next().unwrap_or(id);
    }
    let Some(resource) = arn_resource(id) else {
        return id.rsplit('|').next().unwrap_or(id);
    };
    if let Some(secret) = resource.strip_prefix("secret:") {
        // Secrets Manager appends a hyphen and six random characters.
        return secret
            .rsplit_once('-')
            .filter(|(_, random)| random.len() == 6)
            .map_or(secret, |(name, _)| name);
    }
    // These end in a generated id, after the name.
    let skipped = usize::from(resource.starts_with("loadbalancer/") || resource.starts_with("targetgroup/"));
    resource.rsplit(['/', ':']).nth(skipped).unwrap_or(resource)
}

/// What follows the account in an ARN.
pub(crate) fn arn_resource(id: &str) -> Option<&str> {
    id.strip_prefix("arn:")?.splitn(5, ':').nth(4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listed_types_are_deleted_or_restored_unasked() {
        for (type_name, stateless, restores) in [
            ("AWS::IAM::Role", true, true),
            ("AWS::Lambda::Function", true, true),
            ("AWS::SNS::Topic", true, true),
            ("AWS::SQS::Queue", false, true),
            ("AWS::Logs::LogGroup", false, true),
            ("AWS::SSM::Parameter", false, true),
            ("AWS::RAM::ResourceShare", false, true),
            ("AWS::S3::Bucket", false, false),
            ("AWS::DynamoDB::Table", false, false),
            ("AWS::RDS::DBInstance", false, false),
            ("AWS::KMS::Key", false, false),
            ("AWS::SecretsManager::Secret", false, false),
            ("AWS::IAM::User", false, false),
            ("AWS::CloudFormation::Stack", false, false),
            ("Custom::Anything", false, false),
            ("", false, false),
        ] {
            assert_eq!(
                (class_of(type_name) == TypeClass::Configuration, restores_unasked(type_name)),
                (stateless, restores),
                "{type_name}"
            );
        }
    }

    #[test]
    fn a_name_is_found_in_every_form_of_physical_id() {
        for (id, name) in [
            ("/app/audit", "/app/audit"),
            ("orders|audit", "audit"),
            ("https://sqs.eu-west-1.amazonaws.com/222222222222/audit", "audit"),
            ("arn:aws:sns:eu-west-1:222222222222:audit", "audit"),
            ("arn:aws:iam::222222222222:policy/team/audit", "audit"),
            ("arn:aws:secretsmanager:eu-west-1:222222222222:secret:app/audit-Ab12Cd", "app/audit"),
            ("arn:aws:elasticloadbalancing:eu-west-1:222222222222:loadbalancer/app/audit/0123", "audit"),
        ] {
            assert_eq!(name_in(id), name);
        }
    }
}
