use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{JANITOR, account, read_call, region, resource};
use crate::{
    events::{Event, ResourceCall, forwarded_calls},
    model::Resource,
};

/// The call, its request, the type, an id that matches, and one that does not (`-` if all do).
/// `@` stands for the start of an ARN.
const CASES: &str = r#"
s3:DeleteBucket {"bucketName":"a"} S3::Bucket a b
s3:DeleteBucketPolicy {"bucketName":"a"} S3::BucketPolicy a b
s3:DeleteBucketPolicy {"bucketName":"a"} S3::BucketPolicy StackSet-x-Policy-1AB2 b
iam:DeleteRole {"roleName":"audit"} IAM::Role Audit audit2
iam:DeletePolicy {"policyArn":"@policy/a"} IAM::ManagedPolicy @policy/a @policy/b
iam:DeleteUser {"userName":"a"} IAM::User a b
iam:DeleteGroup {"groupName":"a"} IAM::Group a b
iam:DeleteInstanceProfile {"instanceProfileName":"a"} IAM::InstanceProfile a b
iam:DeleteRolePolicy {"roleName":"a","policyName":"p"} IAM::Role a p
iam:DeleteRolePolicy {"roleName":"a","policyName":"p"} IAM::RolePolicy p|a p|b
iam:DeleteRolePolicy {"roleName":"a","policyName":"p"} IAM::RolePolicy opaque p|b
iam:DeleteRolePolicy {"roleName":"a","policyName":"p"} IAM::Policy Stack-Poli-1AB2 -
iam:DeleteUserPolicy {"userName":"a","policyName":"p"} IAM::UserPolicy p|a p|b
iam:DeleteGroupPolicy {"groupName":"a","policyName":"p"} IAM::Policy Stack-Poli-1AB2 -
sqs:SetQueueAttributes {"queueUrl":"https://sqs.example/2/a","attributes":{"Policy":""}} SQS::QueuePolicy Stack-Poli-1AB2 -
sqs:RemovePermission {"queueUrl":"https://sqs.example/2/a"} SQS::QueueInlinePolicy https://sqs.example/2/a https://sqs.example/2/b
sns:SetTopicAttributes {"topicArn":"@a","attributeName":"Policy"} SNS::TopicInlinePolicy @a @b
sns:RemovePermission {"topicArn":"@a"} SNS::TopicPolicy Stack-Poli-1AB2 -
lambda:DeleteFunction20150331 {"functionName":"a"} Lambda::Function a b
lambda:DeleteFunction20150331 {"functionName":"@function:a"} Lambda::Function a function
lambda:DeleteFunction20150331v2 {"functionName":"222222222222:function:a"} Lambda::Function a b
lambda:RemovePermission20150331v2 {"functionName":"f","statementId":"s"} Lambda::Permission s f
lambda:RemovePermission20150331 {"functionName":"f","statementId":"s"} Lambda::Permission f|s f|t
logs:DeleteLogGroup {"logGroupName":"/a/x"} Logs::LogGroup /a/x /b/x
sns:DeleteTopic {"topicArn":"@a"} SNS::Topic @a @b
sns:Unsubscribe {"subscriptionArn":"@a:1"} SNS::Subscription @a:1 @a:2
sqs:DeleteQueue {"queueUrl":"https://old.example/2/a"} SQS::Queue https://new.example/2/a https://old.example/2/b
sqs:DeleteQueue {"queueUrl":"http://old.example/2/a/"} SQS::Queue https://new.example/2/a http://old.example/3/a
dynamodb:DeleteTable {"tableName":"a"} DynamoDB::Table a b
dynamodb:DeleteTable {"tableName":"@table/a"} DynamoDB::GlobalTable a b
events:DeleteRule {"name":"a"} Events::Rule a bus|a
events:DeleteRule {"name":"a","eventBusName":"default"} Events::Rule @rule/a @rule/bus/a
events:DeleteRule {"name":"a","eventBusName":"bus"} Events::Rule bus|a other|a
events:DeleteRule {"name":"a","eventBusName":"bus"} Events::Rule a b
events:DeleteRule {"name":"a","eventBusName":"@event-bus/bus"} Events::Rule @rule/bus/a @rule/a
kms:ScheduleKeyDeletion {"keyId":"@key/1234"} KMS::Key 1234 5678
kms:ScheduleKeyDeletion {"keyId":"mrk-12"} KMS::ReplicaKey mrk-12 mrk-56
kms:DeleteAlias {"aliasName":"alias/a"} KMS::Alias alias/a alias/b
ssm:DeleteParameter {"name":"/a/x"} SSM::Parameter /a/x /b/x
ssm:DeleteParameters {"names":["/a","/b"]} SSM::Parameter /b /c
secretsmanager:DeleteSecret {"secretId":"x/a"} SecretsManager::Secret @secret:x/a-Ab12Cd @secret:x/a-b-Ab12Cd
secretsmanager:DeleteSecret {"secretId":"@secret:a"} SecretsManager::Secret @secret:a-Ab12Cd @secret:b-Ab12Cd
secretsmanager:DeleteSecret {"secretId":"@secret:a-Ab12Cd"} SecretsManager::Secret @secret:a-Ab12Cd @secret:a-Zz99Zz
monitoring:DeleteAlarms {"alarmNames":["a","b"]} CloudWatch::Alarm b c
cloudtrail:DeleteTrail {"name":"@trail/a"} CloudTrail::Trail a b
config:DeleteConfigRule {"configRuleName":"a"} Config::ConfigRule a b
states:DeleteStateMachine {"stateMachineArn":"@stateMachine:a"} StepFunctions::StateMachine @stateMachine:a @stateMachine:b
ecr:DeleteRepository {"repositoryName":"x/a"} ECR::Repository x/a y/a
ecs:DeleteCluster {"cluster":"@cluster/a"} ECS::Cluster a b
kinesis:DeleteStream {"streamName":"a"} Kinesis::Stream a b
kinesis:DeleteStream {"streamARN":"@stream/a"} Kinesis::Stream a b
rds:DeleteDBInstance {"dBInstanceIdentifier":"Main"} RDS::DBInstance main other
elasticloadbalancing:DeleteLoadBalancer {"loadBalancerArn":"@a/1"} ElasticLoadBalancingV2::LoadBalancer @a/1 @a/2
elasticloadbalancing:DeleteLoadBalancer {"loadBalancerName":"a"} ElasticLoadBalancing::LoadBalancer a b
guardduty:DeleteDetector {"detectorId":"12ab"} GuardDuty::Detector 12ab 34cd
ec2:TerminateInstances {"instancesSet":{"items":[{"instanceId":"i-1"},{"instanceId":"i-2"}]}} EC2::Instance i-2 i-3
ec2:DeleteSecurityGroup {"groupId":"sg-1"} EC2::SecurityGroup sg-1 sg-2
ec2:DeleteSecurityGroup {"groupName":"web"} EC2::SecurityGroup sg-1 -
ec2:DeleteVpc {"vpcId":"vpc-1"} EC2::VPC vpc-1 vpc-2
ec2:DeleteSubnet {"subnetId":"subnet-1"} EC2::Subnet subnet-1 subnet-2
ec2:DeleteVolume {"volumeId":"vol-1"} EC2::Volume vol-1 vol-2
ec2:DeleteInternetGateway {"internetGatewayId":"igw-1"} EC2::InternetGateway igw-1 igw-2
ec2:DeleteRouteTable {"routeTableId":"rtb-1"} EC2::RouteTable rtb-1 rtb-2
ec2:DeleteNatGateway {"DeleteNatGatewayRequest":{"NatGatewayId":"nat-1"}} EC2::NatGateway nat-1 nat-2
ec2:DeleteFlowLogs {"DeleteFlowLogsRequest":{"FlowLogId":{"tag":1,"content":"fl-1"}}} EC2::FlowLog fl-1 fl-2
ec2:DeleteFlowLogs {"DeleteFlowLogsRequest":{"FlowLogId":[{"content":"fl-1"},{"content":"fl-2"}]}} EC2::FlowLog fl-2 fl-3
ec2:ReleaseAddress {"allocationId":"eipalloc-1"} EC2::EIP 192.0.2.1 -
iam:UpdateAssumeRolePolicy {"roleName":"a"} IAM::Role A b
iam:UpdateRole {"roleName":"a"} IAM::Role A b
iam:PutRolePermissionsBoundary {"roleName":"a"} IAM::Role A b
iam:DeleteRolePermissionsBoundary {"roleName":"a"} IAM::Role A b
iam:AttachRolePolicy {"roleName":"a"} IAM::Role A b
iam:DetachRolePolicy {"roleName":"a"} IAM::Role A b
iam:AttachUserPolicy {"userName":"a"} IAM::User a b
iam:DetachUserPolicy {"userName":"a"} IAM::User a b
iam:AttachGroupPolicy {"groupName":"a"} IAM::Group a b
iam:DetachGroupPolicy {"groupName":"a"} IAM::Group a b
iam:PutRolePolicy {"roleName":"a","policyName":"p"} IAM::Role a p
iam:PutUserPolicy {"userName":"a","policyName":"p"} IAM::User a p
iam:PutGroupPolicy {"groupName":"a","policyName":"p"} IAM::Group a p
iam:PutRolePolicy {"roleName":"a","policyName":"p"} IAM::RolePolicy p|a q|a
iam:CreatePolicyVersion {"policyArn":"@policy/a"} IAM::ManagedPolicy @policy/a @policy/b
iam:SetDefaultPolicyVersion {"policyArn":"@policy/a"} IAM::ManagedPolicy @policy/a @policy/b
s3:PutBucketPolicy {"bucketName":"a"} S3::BucketPolicy a b
s3:PutBucketPublicAccessBlock {"bucketName":"a"} S3::Bucket a b
s3:DeleteBucketPublicAccessBlock {"bucketName":"a"} S3::Bucket a b
s3:PutBucketAcl {"bucketName":"a"} S3::Bucket a b
s3:PutBucketEncryption {"bucketName":"a"} S3::Bucket a b
s3:DeleteBucketEncryption {"bucketName":"a"} S3::Bucket a b
s3:PutBucketLifecycle {"bucketName":"a"} S3::Bucket a b
s3:PutBucketLogging {"bucketName":"a"} S3::Bucket a b
s3:PutBucketVersioning {"bucketName":"a"} S3::Bucket a b
s3:DeleteBucketReplication {"bucketName":"a"} S3::Bucket a b
kms:PutKeyPolicy {"keyId":"@key/1234"} KMS::Key 1234 5678
kms:DisableKey {"keyId":"@key/1234"} KMS::Key 1234 5678
kms:DisableKeyRotation {"keyId":"@key/1234"} KMS::Key 1234 5678
cloudtrail:StopLogging {"name":"@trail/a"} CloudTrail::Trail a b
cloudtrail:UpdateTrail {"name":"@trail/a"} CloudTrail::Trail a b
cloudtrail:PutEventSelectors {"trailName":"a"} CloudTrail::Trail a b
config:StopConfigurationRecorder {"configurationRecorderName":"a"} Config::ConfigurationRecorder a b
config:StartConfigurationRecorder {"configurationRecorderName":"a"} Config::ConfigurationRecorder a b
events:DisableRule {"name":"a"} Events::Rule a b
events:PutRule {"name":"a"} Events::Rule a b
events:RemoveTargets {"rule":"a","eventBusName":"bus"} Events::Rule bus|a other|a
ec2:AuthorizeSecurityGroupIngress {"groupId":"sg-1"} EC2::SecurityGroup sg-1 sg-2
ec2:AuthorizeSecurityGroupEgress {"groupId":"sg-1"} EC2::SecurityGroup sg-1 sg-2
ec2:ModifySecurityGroupRules {"ModifySecurityGroupRulesRequest":{"GroupId":"sg-1"}} EC2::SecurityGroup sg-1 sg-2
logs:PutRetentionPolicy {"logGroupName":"a"} Logs::LogGroup a b
sqs:SetQueueAttributes {"queueUrl":"https://h/2/a"} SQS::Queue https://g/2/a https://h/2/b
kinesis:DecreaseStreamRetentionPeriod {"streamARN":"@stream/a"} Kinesis::Stream a b
guardduty:UpdateDetector {"detectorId":"a"} GuardDuty::Detector a b
monitoring:DisableAlarmActions {"alarmNames":["c","a"]} CloudWatch::Alarm a b
ecr:SetRepositoryPolicy {"repositoryName":"a"} ECR::Repository a b
"#;

fn delete(call: &str, request: Value) -> Option<Event> {
    let (service, name) = call.split_once(':').unwrap();
    read_call(service, name, json!({"requestParameters": request})).unwrap()
}

#[test]
fn every_call_matches_its_resource_and_no_other() {
    let mut untested: BTreeSet<_> = forwarded_calls().collect();
    for case in CASES.trim().replace('@', "arn:aws:service:eu-west-1:222222222222:").lines() {
        let [call, request, type_name, id, other_id] = case.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{case}")
        };
        let Some(Event::ResourcesChanged { global, calls, .. }) = delete(call, request.parse().unwrap())
        else {
            panic!("{case}")
        };
        let matches = |held: Resource| calls.iter().any(|call| call.matches(&held));
        assert!(matches(resource(type_name, id)), "{case}");
        assert_eq!(matches(resource(type_name, other_id)), other_id == "-", "{case}");
        assert!(!matches(resource("Other::Type", id)), "{case}");
        assert!(!matches(Resource { physical_id: None, ..resource(type_name, id) }), "{case}");
        assert_eq!(global, call.starts_with("iam:"), "{case}");

        let (service, name) = call.split_once(':').unwrap();
        untested.retain(|(source, event)| {
            *source != format!("{service}.amazonaws.com") || *event != name.trim_end_matches("v2")
        });
    }
    assert_eq!(untested, BTreeSet::new());
}

#[test]
fn setting_another_attribute_than_the_policy_is_no_deletion() {
    let queue = json!({"queueUrl": "https://sqs.example/2/a", "attributes": {"DelaySeconds": "1"}});
    let event = delete("sqs:SetQueueAttributes", queue);
    assert!(matches!(event, Some(Event::ResourcesChanged { calls, .. }) if calls[0].is_edit));
    assert_eq!(
        delete("sns:SetTopicAttributes", json!({"topicArn": "a", "attributeName": "DisplayName"})),
        None
    );
}

#[test]
fn a_deletion_carries_the_envelopes_origin_and_the_call_without_its_version() {
    let event = Event::ResourcesChanged {
        account: account(),
        region: region(),
        global: false,
        calls: vec![ResourceCall { call: "lambda:DeleteFunction".into(), name: "a".into(), is_edit: false }],
        recoverable_until: None,
        actor: Some(JANITOR.into()),
    };
    assert_eq!(delete("lambda:DeleteFunction20150331", json!({"functionName": "a"})), Some(event));
}

#[test]
fn deleting_one_version_leaves_the_function() {
    for request in [
        json!({"functionName": "a", "qualifier": "3"}),
        json!({"functionName": "a:3"}),
        json!({"functionName": "222222222222:function:a:3"}),
        json!({"functionName": "arn:aws:lambda:eu-west-1:222222222222:function:a:3"}),
    ] {
        assert_eq!(delete("lambda:DeleteFunction20150331", request.clone()), None, "{request}");
    }
}

#[test]
fn calls_with_similar_names_are_of_no_concern() {
    let request = json!({"queueUrl": "a", "functionName": "a", "bucketName": "a", "roleName": "a"});
    for call in [
        "mediaconvert:DeleteQueue",
        "lambda:DeleteFunctionConcurrency20171031",
        "s3:DeleteBucketTagging",
        "iam:DeleteRoleAlias",
    ] {
        assert_eq!(delete(call, request.clone()), None, "{call}");
    }
}
