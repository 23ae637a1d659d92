//! Ready-made templates for scenarios. Each has a `Release` parameter that changes a resource.

/// A role and an event rule: nothing that holds data.
pub const STATELESS: &str = "\
Parameters:
  Release: {Type: String, Default: '1'}
Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      Description: Runs the nightly check
      MaxSessionDuration: 3600
  Rule:
    Type: AWS::Events::Rule
    Properties:
      Description: !Sub Nightly check, release ${Release}
      ScheduleExpression: rate(1 day)
";

/// A queue, a role, and a function that refers to both.
pub const WORKER: &str = "\
Parameters:
  Release: {Type: String, Default: '1'}
Resources:
  Queue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 30
  Role:
    Type: AWS::IAM::Role
    Properties:
      Description: Runs the worker
  Function:
    Type: AWS::Lambda::Function
    Properties:
      Description: !Sub Release ${Release}
      MemorySize: 128
      Role: !GetAtt Role.Arn
      Environment:
        Variables:
          QUEUE_URL: !Ref Queue
";

/// A bucket and a topic.
pub const ARCHIVE: &str = "\
Parameters:
  Release: {Type: String, Default: '1'}
Resources:
  Bucket:
    Type: AWS::S3::Bucket
  Topic:
    Type: AWS::SNS::Topic
    Properties:
      DisplayName: !Sub Archive ${Release}
";

/// A custom resource, which drift detection cannot see into.
pub const CUSTOM: &str = "\
Parameters:
  Release: {Type: String, Default: '1'}
Resources:
  Setup:
    Type: Custom::Setup
    Properties:
      ServiceToken: !Sub arn:aws:lambda:${AWS::Region}:${AWS::AccountId}:function:setup-handler
      Release: !Ref Release
";

/// A role, a queue and a topic, each with a policy that drift detection does not check.
pub const POLICIES: &str = "\
Parameters:
  Release: {Type: String, Default: '1'}
Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub worker-${AWS::Region}
      Description: !Sub Release ${Release}
  Grant:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: grant
      Roles: [!Ref Role]
      PolicyDocument:
        Statement: [{Effect: Allow, Action: ['sqs:ReceiveMessage'], Resource: '*'}]
  Queue:
    Type: AWS::SQS::Queue
  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref Queue]
      PolicyDocument:
        Statement:
          - {Effect: Allow, Principal: {AWS: [!Ref 'AWS::AccountId']}, Action: ['sqs:SendMessage'], Resource: '*'}
  Topic:
    Type: AWS::SNS::Topic
  TopicPolicy:
    Type: AWS::SNS::TopicPolicy
    Properties:
      Topics: [!Ref Topic]
      PolicyDocument:
        Statement: {Effect: Allow, Principal: {Service: events.amazonaws.com}, Action: 'sns:Publish', Resource: !Ref Topic}
";

/// Where [`PARENT`] looks for its nested stack's template.
pub const NESTED_URL: &str = "https://templates.s3.amazonaws.com/nested.yaml";

/// A nested stack, to which it passes `Release`.
pub const PARENT: &str = "\
Parameters:
  Release: {Type: String, Default: '1'}
Resources:
  Child:
    Type: AWS::CloudFormation::Stack
    Properties:
      TemplateURL: https://templates.s3.amazonaws.com/nested.yaml
      Parameters: {Release: !Ref Release}
";

/// What differs from its template with no edit: a scaled service, a name that is stored in lower case, a write-only
/// property, and a trust policy that names a role. The key and the secret can be saved after their deletion.
pub const RESTLESS: &str = "\
Resources:
  Role:
    Type: AWS::IAM::Role
    Properties: {RoleName: !Sub '${AWS::StackName}-porter'}
  Trusting:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Statement: [{Effect: Allow, Action: 'sts:AssumeRole', Principal: {AWS: !GetAtt Role.Arn}}]
  Rule:
    Type: AWS::Events::Rule
    Properties: {Description: Nightly, ScheduleExpression: rate(1 day), Tags: [{Key: team, Value: core}]}
  Service:
    Type: AWS::ECS::Service
    Properties: {DesiredCount: 2, HealthCheckGracePeriodSeconds: 30}
  Target:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Properties:
      ResourceId: !Sub service/default/${Service.Name}
      ScalableDimension: ecs:service:DesiredCount
      MinCapacity: 2
      MaxCapacity: 20
  Endpoint:
    Type: AWS::DMS::Endpoint
    Properties: {EndpointIdentifier: Orders, Username: Loader}
  Function:
    Type: AWS::Lambda::Function
    Properties: {Code: {ZipFile: pass}}
  Key:
    Type: AWS::KMS::Key
  Secret:
    Type: AWS::SecretsManager::Secret
    Properties: {Name: !Sub '${AWS::StackName}-token'}
";
