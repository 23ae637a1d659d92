//! The call that CloudTrail records when someone changes a property by hand.

use serde_json::{Value, json};

use crate::LiveResource;
use crate::resource_types::leaf;

/// CloudTrail's service, event name and request parameters. None for a property whose call is not modelled.
pub(crate) fn edit_call(
    resource: &LiveResource,
    property: &str,
) -> Option<(&'static str, &'static str, Value)> {
    let (id, value) = (resource.physical_id.as_str(), &resource.properties[property]);
    let of_bucket = |call| ("s3", call, json!({"bucketName": id, "Host": "s3.amazonaws.com"}));
    Some(match (resource.resource_type.strip_prefix("AWS::")?, property) {
        ("IAM::Role", "AssumeRolePolicyDocument") => {
            ("iam", "UpdateAssumeRolePolicy", json!({"roleName": id, "policyDocument": value.to_string()}))
        }
        ("IAM::Role", "Policies") => ("iam", "PutRolePolicy", json!({"roleName": id, "policyName": "added"})),
        ("IAM::Role", "ManagedPolicyArns") => {
            ("iam", "AttachRolePolicy", json!({"roleName": id, "policyArn": value[0]}))
        }
        ("IAM::Role", "PermissionsBoundary") => {
            ("iam", "PutRolePermissionsBoundary", json!({"roleName": id}))
        }
        ("IAM::Role", "MaxSessionDuration" | "Description") => ("iam", "UpdateRole", json!({"roleName": id})),
        ("IAM::ManagedPolicy", "PolicyDocument") => {
            ("iam", "CreatePolicyVersion", json!({"policyArn": id, "setAsDefault": true}))
        }
        ("S3::BucketPolicy", "PolicyDocument") => of_bucket("PutBucketPolicy"),
        ("S3::Bucket", "PublicAccessBlockConfiguration") => of_bucket("PutBucketPublicAccessBlock"),
        ("S3::Bucket", "AccessControl") => of_bucket("PutBucketAcl"),
        ("S3::Bucket", "BucketEncryption") => of_bucket("PutBucketEncryption"),
        ("S3::Bucket", "LifecycleConfiguration") => of_bucket("PutBucketLifecycle"),
        ("S3::Bucket", "VersioningConfiguration") => of_bucket("PutBucketVersioning"),
        ("KMS::Key", "KeyPolicy") => ("kms", "PutKeyPolicy", json!({"keyId": id, "policyName": "default"})),
        ("KMS::Key", "Enabled") => ("kms", "DisableKey", json!({"keyId": id})),
        ("CloudTrail::Trail", "IsLogging") => ("cloudtrail", "StopLogging", json!({"name": id})),
        ("Events::Rule", "State") => {
            let bus = id.split_once('|').map(|(bus, _)| bus);
            ("events", "DisableRule", json!({"name": leaf(id), "eventBusName": bus}))
        }
        ("EC2::SecurityGroup", "SecurityGroupIngress") => {
            ("ec2", "AuthorizeSecurityGroupIngress", json!({"groupId": id}))
        }
        ("Logs::LogGroup", "RetentionInDays") => {
            ("logs", "PutRetentionPolicy", json!({"logGroupName": id, "retentionInDays": value}))
        }
        ("SQS::Queue", "MessageRetentionPeriod") => {
            ("sqs", "SetQueueAttributes", json!({"queueUrl": id, "attributes": {property: value}}))
        }
        ("Lambda::Function", _) => {
            ("lambda", "UpdateFunctionConfiguration20150331v2", json!({"functionName": id}))
        }
        _ => return None,
    })
}
