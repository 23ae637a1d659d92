//! The properties that overwrite a value in use, which may have been rotated or filled since. Model-labelled.

use super::retention::{
    Retention,
    Retention::{Filled, ForeignCredential, Members, Overwrite, Target, Toggle},
};

/// In the form of `RETENTION`. An SSM parameter is not here, since it keeps its earlier values.
#[rustfmt::skip]
pub(super) static OVERWRITES: &[(&str, &str, Retention)] = &[
    ("AmazonMQ::Broker", "Users/*Username/Password", Overwrite),
    ("AppFlow::ConnectorProfile", "ConnectorProfileConfig/ConnectorProfileCredentials", ForeignCredential),
    ("CloudFront::KeyValueStore", "ImportSource", Overwrite),
    ("CodeBuild::SourceCredential", "Token", ForeignCredential),
    ("Connect::User", "Password", Overwrite),
    ("DMS::ReplicationTask", "CdcStartPosition", Overwrite),
    ("DMS::ReplicationTask", "CdcStartTime", Overwrite),
    ("DocDB::DBCluster", "ManageMasterUserPassword", Toggle),
    ("DocDB::DBCluster", "MasterUserPassword", Overwrite),
    ("DocDB::DBCluster", "RotateMasterUserPassword", Toggle),
    ("DocDBElastic::Cluster", "AdminUserPassword", Overwrite),
    // Another view type makes a new stream, and readers lose what they had not read.
    ("DynamoDB::GlobalTable", "StreamSpecification/StreamViewType", Target),
    ("DynamoDB::Table", "StreamSpecification/StreamViewType", Target),
    ("EC2::PrefixList", "Entries", Filled),
    ("EC2::VPNConnection", "VpnTunnelOptionsSpecifications/*/PreSharedKey", Overwrite),
    ("ElastiCache::User", "AuthenticationMode/Passwords", Members),
    ("ElastiCache::User", "Passwords", Members),
    ("Elasticsearch::Domain", "AdvancedSecurityOptions/MasterUserOptions/MasterUserPassword", Overwrite),
    ("Events::Connection", "AuthParameters/ApiKeyAuthParameters/ApiKeyValue", ForeignCredential),
    ("Events::Connection", "AuthParameters/BasicAuthParameters/Password", ForeignCredential),
    ("Events::Connection", "AuthParameters/OAuthParameters/ClientParameters/ClientSecret", ForeignCredential),
    ("FSx::StorageVirtualMachine", "SvmAdminPassword", Overwrite),
    ("Glue::Connection", "ConnectionInput/ConnectionProperties/PASSWORD", ForeignCredential),
    ("IAM::User", "LoginProfile/Password", Target),
    ("Lightsail::Database", "MasterUserPassword", Overwrite),
    ("Lightsail::Database", "RotateMasterUserPassword", Toggle),
    ("MemoryDB::User", "AuthenticationMode/Passwords", Members),
    ("OpenSearchService::Domain", "AdvancedSecurityOptions/MasterUserOptions/MasterUserPassword", Overwrite),
    // Other accounts lose what they had been given.
    ("Organizations::Policy", "TargetIds", Members),
    ("RAM::ResourceShare", "Principals", Members),
    ("RAM::ResourceShare", "ResourceArns", Members),
    ("RDS::DBCluster", "ManageMasterUserPassword", Toggle),
    ("RDS::DBCluster", "MasterUserPassword", Overwrite),
    ("RDS::DBInstance", "ManageMasterUserPassword", Toggle),
    ("RDS::DBInstance", "MasterUserPassword", Overwrite),
    ("RDS::DBInstance", "TdeCredentialPassword", Overwrite),
    ("Redshift::Cluster", "ManageMasterPassword", Toggle),
    ("Redshift::Cluster", "MasterUserPassword", Overwrite),
    ("RedshiftServerless::Namespace", "AdminUserPassword", Overwrite),
    ("RedshiftServerless::Namespace", "ManageAdminPassword", Toggle),
    ("Route53Resolver::FirewallDomainList", "Domains", Filled),
    ("SES::EmailIdentity", "DkimSigningAttributes/DomainSigningPrivateKey", Overwrite),
    ("SecretsManager::Secret", "GenerateSecretString", Overwrite),
    ("SecretsManager::Secret", "SecretString", Overwrite),
    ("WAFv2::IPSet", "Addresses", Filled),
    ("WAFv2::RegexPatternSet", "RegularExpressionList", Filled),
];
