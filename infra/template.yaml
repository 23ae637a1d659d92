AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: stackmend hub. Deploy it in the account and region that hold your StackSets.

Parameters:
  OrganizationId:
    Type: String
    Description: Only accounts of this organization may send events to the bus.
    AllowedPattern: o-[a-z0-9]{10,32}
  Name:
    Type: String
    Default: stackmend
    Description: The start of every resource name.
    AllowedPattern: "[a-z][a-z0-9-]{2,29}"
  MemberTargets:
    Type: String
    Default: ""
    Description: >-
      Comma-separated root or OU ids to roll member.yaml out to. Give the root, since an account that is moved
      out of them loses its roles. Leave empty to deploy it yourself.
    AllowedPattern: ((r|ou)-[a-z0-9-]+(,(r|ou)-[a-z0-9-]+)*)?
  MemberRegions:
    Type: String
    Default: ""
    Description: >-
      Comma-separated regions whose events are forwarded; by default this one. The region of IAM's
      events, us-east-1 in the commercial partition, is added unless MemberIamEvents leaves it out.
    AllowedPattern: ([a-z0-9-]+(,[a-z0-9-]+)*)?
  MemberRoleRegion:
    Type: String
    Default: ""
    Description: >-
      The region whose member stack holds the roles; by default IAM's. It is always rolled out to. A change
      would delete the roles, so it is refused.
    AllowedPattern: "[a-z0-9-]*"
  MemberIamEvents:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: >-
      Roll member.yaml out to IAM's region. Set it to false where an SCP denies that region. It has no effect
      unless MemberRoleRegion names another.
  DelegatedAdministrator:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Whether this is a delegated administrator for StackSets. Only the rollout of member.yaml needs it.
  MemberRepairRole:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Give member accounts the role that restore-resource, sync-stack and keep-data need.
  MemberDeleteStacks:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Let that role delete the stacks that auto-deployment leaves behind, for on_removal keep-data.
  MemberRepairBoundary:
    Type: String
    Default: ""
    Description: Name of a managed policy, present in each member account, to bound the repair role with.
  MemberImportedStacks:
    Type: String
    Default: ""
    Description: Comma-separated ARNs of stacks imported into StackSets, for the repair role. Wildcards work.
    MaxLength: 4096
    ConstraintDescription: must have at most 4,096 characters. Use * to cover several stacks with one ARN.
  MemberPlainStacks:
    Type: String
    Default: ""
    Description: >-
      Comma-separated names of the plain stacks that the repair role may reach, with * for any text. The policy
      lists them under stacks.
    # More would not fit the repair role's policy.
    MaxLength: 1400
    AllowedPattern: ([A-Za-z0-9*-]+(,[A-Za-z0-9*-]+){0,69})?
    ConstraintDescription: must be at most 70 names in 1,400 characters, with only commas between. Use * to cover several.
  MemberReadPolicy:
    Type: String
    Default: ""
    Description: Name of a managed policy, present in each member account, with more rights for drift detection.
  OperatorPrincipals:
    Type: String
    Default: ""
    Description: Comma-separated ARNs of roles in this account that may also use the member read role. Wildcards work.
  RateSharePercent:
    Type: Number
    Default: 50
    MinValue: 1
    MaxValue: 100
    Description: How much of each AWS rate quota all functions together may use.
  Sweeps:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Run the hourly and daily sweeps, which make up for lost events.
  DriftSweep:
    Type: String
    Default: weekly
    AllowedValues: [weekly, daily]
    Description: How often each stack is checked for drift. With weekly, a seventh of the accounts is each day.
  ShardAbove:
    Type: Number
    Default: 600
    MinValue: 1
    Description: A sweep of stacks or of drift over more accounts than this runs in up to 50 functions at once.
  CreateDashboard:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Create a CloudWatch dashboard, which costs $3 a month beyond an account's first three.
  ChatNotifications:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Also publish to a second topic, in the format of Amazon Q Developer in chat applications.

Mappings:
  Partitions:
    aws: {IamRegion: us-east-1}
    aws-cn: {IamRegion: cn-north-1}
    aws-us-gov: {IamRegion: us-gov-west-1}

Conditions:
  RollsOut: !Not [!Equals [!Ref MemberTargets, ""]]
  HasMemberRegions: !Not [!Equals [!Ref MemberRegions, ""]]
  HasRoleRegion: !Not [!Equals [!Ref MemberRoleRegion, ""]]
  HasRolesOutsideIamRegion: !And
    - !Condition HasRoleRegion
    - !Not [!Equals [!Ref MemberRoleRegion, !FindInMap [Partitions, !Ref AWS::Partition, IamRegion]]]
  HasIamRegionLast: !And [!Condition HasRolesOutsideIamRegion, !Equals [!Ref MemberIamEvents, "true"]]
  # Conditions cannot search a list. Beyond the tenth place the region would be named twice, which CloudFormation refuses.
  # The outer Join changes nothing, and is for the local emulator, which fails on a bare Select of a Split.
  ListsRoleRegion: !Or
    - !Equals [!Ref MemberRoleRegion, !Join ["", [!Select [0, !Split [",", !Join ["", [!Ref MemberRegions, ",,,,,,,,,"]]]]]]]
    - !Equals [!Ref MemberRoleRegion, !Join ["", [!Select [1, !Split [",", !Join ["", [!Ref MemberRegions, ",,,,,,,,,"]]]]]]]
    - !Equals [!Ref MemberRoleRegion, !Join ["", [!Select [2, !Split [",", !Join ["", [!Ref MemberRegions, ",,,,,,,,,"]]]]]]]
    - !Equals [!Ref MemberRoleRegion, !Join ["", [!Select [3, !Split [",", !Join ["", [!Ref MemberRegions, ",,,,,,,,,"]]]]]]]
    - !Equals [!Ref MemberRoleRegion, !Join ["", [!Select [4, !Split [",", !Join ["", [!Ref MemberRegions, ",,,,,,,,,"]]]]]]]
    - !Equals [!Ref MemberRoleRegion, !Join ["", [!Select [5, !Split [",", !Join ["", [!Ref MemberRegions, ",,,,,,,,,"]]]]]]]
    - !Equals [!Ref MemberRoleRegion, !Join ["", [!Select [6, !Split [",", !Join ["", [!Ref MemberRegions, ",,,,,,,,,"]]]]]]]
    - !Equals [!Ref MemberRoleRegion, !Join ["", [!Select [7, !Split [",", !Join ["", [!Ref MemberRegions, ",,,,,,,,,"]]]]]]]
    - !Equals [!Ref MemberRoleRegion, !Join ["", [!Select [8, !Split [",", !Join ["", [!Ref MemberRegions, ",,,,,,,,,"]]]]]]]
    - !Equals [!Ref MemberRoleRegion, !Join ["", [!Select [9, !Split [",", !Join ["", [!Ref MemberRegions, ",,,,,,,,,"]]]]]]]
  DefaultsToRoleRegion: !And [!Not [!Condition HasMemberRegions], !Equals [!Ref MemberRoleRegion, !Ref AWS::Region]]
  HasRoleRegionAmongChosen: !Or [!Condition ListsRoleRegion, !Condition DefaultsToRoleRegion]
  IsDelegated: !Equals [!Ref DelegatedAdministrator, "true"]
  HasSweeps: !Equals [!Ref Sweeps, "true"]
  SweepsDriftDaily: !Equals [!Ref DriftSweep, daily]
  HasDashboard: !Equals [!Ref CreateDashboard, "true"]
  HasChat: !Equals [!Ref ChatNotifications, "true"]

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    MemorySize: 256
    Environment:
      Variables:
        STACKMEND_NAME: !Ref Name
        STACKMEND_ACCOUNT: !Ref AWS::AccountId
        STACKMEND_PARTITION: !Ref AWS::Partition
        STACKMEND_RATE_SHARE: !Ref RateSharePercent
        STACKMEND_SHARD_ABOVE: !Ref ShardAbove
        STACKMEND_CHAT: !Ref ChatNotifications
        # Left to itself glibc raises this, and then copies long lists as they grow.
        MALLOC_MMAP_THRESHOLD_: "131072"

Resources:
  # State and messages

  Table:
    Type: AWS::DynamoDB::Table
    # Coverage and history cannot be read back from AWS, so they outlive the stack.
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      TableName: !Ref Name
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: policy_version, AttributeType: "N"}
        - {AttributeName: at, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      # Only entries of the history have both attributes, those of earlier releases too.
      GlobalSecondaryIndexes:
        - IndexName: history
          KeySchema:
            - {AttributeName: policy_version, KeyType: HASH}
            - {AttributeName: at, KeyType: RANGE}
          Projection: {ProjectionType: ALL}
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}

  Topic:
    Type: AWS::SNS::Topic
    Properties:
      TopicName: !Ref Name

  ChatTopic:
    Type: AWS::SNS::Topic
    Condition: HasChat
    Properties:
      TopicName: !Sub ${Name}-chat

  # Events

  Bus:
    Type: AWS::Events::EventBus
    Properties:
      Name: !Ref Name
      # The command line refuses to push a policy that uses any other.
      Description: >-
        Events for stackmend. Policy features: allow:continue-rollback allow:recreate-removed allow:revert-resource
        calendar disposable hidden-overrides kind:auto-deletes-data kind:left-behind kind:operation-stuck
        kind:resource-modified kind:stack-broken modes narrow-ignore on-removal:keep-data region-order set-patterns stacks
        target-lists teams unstated-on-removal
      Policy:
        Version: "2012-10-17"
        Statement:
          - Sid: OrganizationOnly
            Effect: Allow
            Principal: "*"
            Action: events:PutEvents
            Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/${Name}
            Condition:
              StringEquals: {aws:PrincipalOrgID: !Ref OrganizationId}

  ForwardedEvents:
    Type: AWS::Events::Rule
    Properties:
      Description: What the member and management accounts forward
      EventBusName: !Ref Bus
      EventPattern:
        # PutEvents refuses these sources, so nobody can make such an event up.
        source: [{prefix: aws.}]
        detail-type:
          - AWS API Call via CloudTrail
          - AWS Service Event via CloudTrail
          - CloudFormation StackSet Operation Status Change
      Targets:
        - {Id: queue, Arn: !GetAtt Queue.Arn}

  StackSetEvents:
    Type: AWS::Events::Rule
    Properties:
      Description: Updates and finished operations of this account's StackSets
      EventPattern:
        source: [aws.cloudformation]
        detail-type: [AWS API Call via CloudTrail, CloudFormation StackSet Operation Status Change]
        detail:
          $or:
            - {eventName: [UpdateStackSet, DeleteStackInstances], errorCode: [{exists: false}]}
            - {status-details: {status: [SUCCEEDED, FAILED, STOPPED]}}
      Targets:
        - {Id: queue, Arn: !GetAtt Queue.Arn}

  StoppedExecutions:
    Type: AWS::Events::Rule
    Properties:
      Description: Executions that may have left events, leases or news behind
      EventPattern:
        source: [aws.states]
        detail-type: [Step Functions Execution Status Change]
        detail:
          status: [ABORTED, TIMED_OUT, FAILED]
          stateMachineArn: [!Ref Reconcile, !Ref Approve]
      Targets:
        - {Id: queue, Arn: !GetAtt Queue.Arn}

  Queue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${Name}-events
      SqsManagedSseEnabled: true
      # As Lambda advises: six times intake's timeout plus its batching window, and five receives.
      VisibilityTimeout: 722
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 5}

  DeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${Name}-dead-letters
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref Queue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt Queue.Arn
            Condition:
              ArnEquals:
                aws:SourceArn: [!GetAtt ForwardedEvents.Arn, !GetAtt StackSetEvents.Arn, !GetAtt StoppedExecutions.Arn]

  # Functions

  IntakeFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: rust-cargolambda, BuildProperties: {Binary: intake}}
    Properties:
      FunctionName: !Sub ${Name}-intake
      CodeUri: ..
      Timeout: 120
      Role: !GetAtt IntakeRole.Arn
      LoggingConfig: {LogGroup: !Ref Logs}

  IntakeSource:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      EventSourceArn: !GetAtt Queue.Arn
      FunctionName: !Ref IntakeFunction
      BatchSize: 200
      MaximumBatchingWindowInSeconds: 2
      FunctionResponseTypes: [ReportBatchItemFailures]
      # Batches merge into the same pending items, so more pollers would only collide.
      ScalingConfig: {MaximumConcurrency: 2}

  PlanFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: rust-cargolambda, BuildProperties: {Binary: plan}}
    Properties:
      FunctionName: !Sub ${Name}-plan
      CodeUri: ..
      Timeout: 900
      Role: !GetAtt PlanRole.Arn
      LoggingConfig: {LogGroup: !Ref Logs}

  RepairFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: rust-cargolambda, BuildProperties: {Binary: repair}}
    Properties:
      FunctionName: !Sub ${Name}-repair
      CodeUri: ..
      Timeout: 900
      Role: !GetAtt RepairRole.Arn
      LoggingConfig: {LogGroup: !Ref Logs}

  NotifyFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: rust-cargolambda, BuildProperties: {Binary: notify}}
    Properties:
      FunctionName: !Sub ${Name}-notify
      CodeUri: ..
      Timeout: 300
      Role: !GetAtt NotifyRole.Arn
      LoggingConfig: {LogGroup: !Ref Logs}

  # One group for all four, so that one query follows a run.
  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${Name}
      RetentionInDays: 90

  # Permissions. Role names end in the region so that two hubs can share an account, and
  # member.yaml trusts these roles by name.

  CommonPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: The table and the log group
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - dynamodb:GetItem
              - dynamodb:Query
              - dynamodb:PutItem
              - dynamodb:DeleteItem
            Resource: !GetAtt Table.Arn
          - Effect: Allow
            Action: [logs:CreateLogStream, logs:PutLogEvents]
            Resource: !GetAtt Logs.Arn

  ObservePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Reads the organization, its StackSets and their member stacks
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - organizations:DescribeAccount
              - organizations:DescribeOrganization
              - organizations:ListAccounts
              - organizations:ListAccountsForParent
              - organizations:ListDelegatedAdministrators
              - organizations:ListOrganizationalUnitsForParent
              - organizations:ListParents
              - organizations:ListRoots
              - cloudformation:ListStackSets
            Resource: "*"
          - Effect: Allow
            Action:
              - cloudformation:DescribeStackInstance
              - cloudformation:DescribeStackSet
              - cloudformation:ListStackInstances
              - cloudformation:ListStackSetAutoDeploymentTargets
              - cloudformation:ListStackSetOperationResults
              - cloudformation:ListStackSetOperations
            # Any account: a delegated administrator's sets belong to the management account.
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:*:stackset/*
          - Effect: Allow
            Action: sts:AssumeRole
            Resource: !Sub arn:${AWS::Partition}:iam::*:role/${Name}-read-${AWS::Region}

  IntakeRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Name}-hub-intake-${AWS::Region}
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: [!Ref CommonPolicy]
      Policies:
        - PolicyName: intake
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt Queue.Arn
              - Effect: Allow
                Action: states:StartExecution
                Resource: !Ref Reconcile
              - Effect: Allow
                Action: states:DescribeExecution
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${Name}-reconcile:*
              - Effect: Allow
                Action: sts:AssumeRole
                Resource: !Sub arn:${AWS::Partition}:iam::*:role/${Name}-read-${AWS::Region}

  PlanRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Name}-hub-plan-${AWS::Region}
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: [!Ref CommonPolicy, !Ref ObservePolicy]
      Policies:
        - PolicyName: plan
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: states:DescribeExecution
                Resource:
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${Name}-reconcile:*
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${Name}-approve:*

  RepairRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Name}-hub-repair-${AWS::Region}
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: [!Ref CommonPolicy, !Ref ObservePolicy]
      Policies:
        - PolicyName: repair
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - cloudformation:CreateStackInstances
                  - cloudformation:DeleteStackInstances
                  - cloudformation:DescribeStackSetOperation
                  - cloudformation:StopStackSetOperation
                  - cloudformation:TagResource
                  - cloudformation:UntagResource
                  - cloudformation:UpdateStackInstances
                  - cloudformation:UpdateStackSet
                Resource:
                  - !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:*:stackset/*
                  - !Sub arn:${AWS::Partition}:cloudformation:*:*:stackset-target/*
                  - !Sub arn:${AWS::Partition}:cloudformation:*:*:type/resource/*
              - Sid: NeverControlTower
                Effect: Deny
                Action: [cloudformation:Create*, cloudformation:Delete*, cloudformation:Stop*, cloudformation:Update*]
                Resource:
                  - !Sub arn:${AWS::Partition}:cloudformation:*:*:stackset/AWSControlTower*
                  - !Sub arn:${AWS::Partition}:cloudformation:*:*:stackset/CustomControlTower-*
              # UpdateStackSet must send a self-managed set's administration role again.
              - Effect: Allow
                Action: iam:PassRole
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/*
                Condition:
                  StringEquals: {iam:PassedToService: cloudformation.amazonaws.com}
              - Effect: Allow
                Action: sts:AssumeRole
                Resource: !Sub arn:${AWS::Partition}:iam::*:role/${Name}-repair-${AWS::Region}

  NotifyRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Name}-hub-notify-${AWS::Region}
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: [!Ref CommonPolicy]
      Policies:
        - PolicyName: notify
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: sns:Publish
                Resource: !If [HasChat, [!Ref Topic, !Ref ChatTopic], [!Ref Topic]]
              - Effect: Allow
                Action: events:PutEvents
                Resource: !GetAtt Bus.Arn

  StateMachineRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: states.amazonaws.com}, Action: sts:AssumeRole}]
      Policies:
        - PolicyName: invoke
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: [!GetAtt PlanFunction.Arn, !GetAtt RepairFunction.Arn, !GetAtt NotifyFunction.Arn]
              # For the Distributed Map's child executions. An approval has none.
              - Effect: Allow
                Action: states:StartExecution
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Name}-reconcile
              - Effect: Allow
                Action: [states:DescribeExecution, states:RedriveExecution, states:StopExecution]
                Resource:
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${Name}-reconcile/*
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${Name}-reconcile:*

  SweepRole:
    Type: AWS::IAM::Role
    Condition: HasSweeps
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: events.amazonaws.com}, Action: sts:AssumeRole}]
      Policies:
        - PolicyName: start
          PolicyDocument:
            Version: "2012-10-17"
            Statement: [{Effect: Allow, Action: states:StartExecution, Resource: !Ref Reconcile}]

  # State machines. Approving has its own, so that it is its own IAM permission.

  Reconcile:
    Type: AWS::Serverless::StateMachine
    Properties:
      Name: !Sub ${Name}-reconcile
      DefinitionUri: ../statemachines/reconcile.asl.json
      Role: !GetAtt StateMachineRole.Arn
      DefinitionSubstitutions:
        Entry: reconcile
        PlanFunctionArn: !GetAtt PlanFunction.Arn
        RepairFunctionArn: !GetAtt RepairFunction.Arn
        NotifyFunctionArn: !GetAtt NotifyFunction.Arn

  Approve:
    Type: AWS::Serverless::StateMachine
    Properties:
      Name: !Sub ${Name}-approve
      DefinitionUri: ../statemachines/reconcile.asl.json
      Role: !GetAtt StateMachineRole.Arn
      DefinitionSubstitutions:
        Entry: approve
        PlanFunctionArn: !GetAtt PlanFunction.Arn
        RepairFunctionArn: !GetAtt RepairFunction.Arn
        NotifyFunctionArn: !GetAtt NotifyFunction.Arn

  # Sweeps, in UTC, at minutes that keep them apart

  SweepInstances:
    Type: AWS::Events::Rule
    Condition: HasSweeps
    Properties:
      ScheduleExpression: cron(7 * * * ? *)
      Targets:
        - {Id: sweep, Arn: !Ref Reconcile, RoleArn: !GetAtt SweepRole.Arn, Input: '{"trigger":"sweep-instances"}'}

  SweepStacks:
    Type: AWS::Events::Rule
    Condition: HasSweeps
    Properties:
      ScheduleExpression: cron(22 2 * * ? *)
      Targets:
        - {Id: sweep, Arn: !Ref Reconcile, RoleArn: !GetAtt SweepRole.Arn, Input: '{"trigger":"sweep-stacks"}'}

  SweepDrift:
    Type: AWS::Events::Rule
    Condition: HasSweeps
    Properties:
      ScheduleExpression: cron(22 4 * * ? *)
      Targets:
        - Id: sweep
          Arn: !Ref Reconcile
          RoleArn: !GetAtt SweepRole.Arn
          Input: !If [SweepsDriftDaily, '{"trigger":"sweep-drift-everywhere"}', '{"trigger":"sweep-drift"}']

  # Monitoring

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Intake gave up on an event. Read its log, then run `stackmend redrive`.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]

  QueueAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Events are waiting and intake is not taking them. Check its event source mapping, throttles and log.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt Queue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      # Past a message's third receive, after which the metric passes over it and the other alarm takes over.
      Threshold: 1800
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]

  ReconcileFailedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A run broke off. Its execution's cause says why.
      Namespace: AWS/States
      MetricName: ExecutionsFailed
      Dimensions: [{Name: StateMachineArn, Value: !Ref Reconcile}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]

  ApproveFailedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An approval broke off. Its execution's cause says why.
      Namespace: AWS/States
      MetricName: ExecutionsFailed
      Dimensions: [{Name: StateMachineArn, Value: !Ref Approve}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]

  FindingsLeftOpenAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasSweeps
    Properties:
      AlarmDescription: A finding has been open for more than a day. See `stackmend status`.
      Namespace: stackmend
      MetricName: FindingsLeftOpen
      Dimensions: [{Name: Hub, Value: !Ref Name}]
      Statistic: Maximum
      Period: 3600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: ignore
      AlarmActions: [!Ref Topic]

  SilenceAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasSweeps
    Properties:
      AlarmDescription: No sweep has finished for three hours. Run `stackmend doctor`.
      Namespace: stackmend
      MetricName: SweepsFinished
      Dimensions: [{Name: Hub, Value: !Ref Name}]
      Statistic: Sum
      Period: 3600
      EvaluationPeriods: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref Topic]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Condition: HasDashboard
    Properties:
      DashboardName: !Sub ${Name}-${AWS::Region}
      DashboardBody: !Sub |
        {"start": "-P7D", "widgets": [
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Repairs", "region": "${AWS::Region}", "stat": "Sum", "period": 3600, "metrics": [
              ["stackmend", "Repairs", "Hub", "${Name}"], ["stackmend", "FailedRepairs", "Hub", "${Name}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Waiting for a person", "region": "${AWS::Region}", "stat": "Maximum", "period": 3600, "metrics": [
              ["stackmend", "FindingsLeftOpen", "Hub", "${Name}"],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${DeadLetters.QueueName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Runs", "region": "${AWS::Region}", "stat": "Sum", "period": 3600, "metrics": [
              ["stackmend", "SweepsFinished", "Hub", "${Name}"],
              ["AWS/States", "ExecutionsSucceeded", "StateMachineArn", "${Reconcile}"],
              ["AWS/States", "ExecutionsFailed", "StateMachineArn", "${Reconcile}"]]}}]}

  # Policies to attach to people's roles. An operator or an approver needs the viewer's too.

  ViewerPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: stackmend plan, explain, init, status, history, protect-list, doctor, policy check and show
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - account:ListRegions
              - cloudformation:DescribeOrganizationsAccess
              - cloudformation:ListStackSets
              - cloudtrail:DescribeTrails
              - cloudtrail:GetTrailStatus
              - events:ListRuleNamesByTarget
              - events:ListRules
              - organizations:DescribeAccount
              - organizations:DescribeOrganization
              - organizations:DescribePolicy
              - organizations:ListAccounts
              - organizations:ListAccountsForParent
              - organizations:ListDelegatedAdministrators
              - organizations:ListOrganizationalUnitsForParent
              - organizations:ListParents
              - organizations:ListPolicies
              - organizations:ListRoots
              - organizations:ListTargetsForPolicy
            Resource: "*"
          - Effect: Allow
            Action:
              - cloudformation:DescribeStackInstance
              - cloudformation:DescribeStackSet
              - cloudformation:ListStackInstances
              - cloudformation:ListStackSetAutoDeploymentTargets
              - cloudformation:ListStackSetOperationResults
              - cloudformation:ListStackSetOperations
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:*:stackset/*
          - {Effect: Allow, Action: [dynamodb:GetItem, dynamodb:Query], Resource: !GetAtt Table.Arn}
          - {Effect: Allow, Action: dynamodb:Query, Resource: !Sub "${Table.Arn}/index/history"}
          - {Effect: Allow, Action: events:DescribeEventBus, Resource: !GetAtt Bus.Arn}
          - {Effect: Allow, Action: sns:ListSubscriptionsByTopic, Resource: !Ref Topic}
          - {Effect: Allow, Action: [sqs:GetQueueAttributes, sqs:GetQueueUrl], Resource: !GetAtt DeadLetters.Arn}
          - Effect: Allow
            Action: states:DescribeExecution
            Resource:
              - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${Name}-reconcile:*
              - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${Name}-approve:*
          - Effect: Allow
            Action: sts:AssumeRole
            Resource: !Sub arn:${AWS::Partition}:iam::*:role/${Name}-read-${AWS::Region}

  OperatorPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: stackmend policy push, policy rollback, run, pause, resume, forget and redrive
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: [dynamodb:PutItem, dynamodb:DeleteItem], Resource: !GetAtt Table.Arn}
          - {Effect: Allow, Action: states:StartExecution, Resource: !Ref Reconcile}
          - {Effect: Allow, Action: [sqs:ReceiveMessage, sqs:DeleteMessage], Resource: !GetAtt DeadLetters.Arn}
          - {Effect: Allow, Action: [sqs:GetQueueUrl, sqs:SendMessage], Resource: !GetAtt Queue.Arn}

  ApproverPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: stackmend approve and reject
      PolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: states:StartExecution, Resource: !Ref Approve}]

  # Member accounts

  # A change of either parameter would delete the member roles. A new description replaces a managed policy, and one
  # with a fixed name cannot be replaced, so such a deploy fails here and rolls back before Members is touched.
  NameAndMemberRoleRegionCannotChange:
    Type: AWS::IAM::ManagedPolicy
    Condition: RollsOut
    Properties:
      ManagedPolicyName: !Sub ["NameAndMemberRoleRegionCannotChange-${Id}", {Id: !Select [2, !Split ["/", !Ref AWS::StackId]]}]
      Description: !Sub
        - Attached to nobody. Keeps the hub ${Name} and its member roles in ${Region}
        - Region: !If [HasRoleRegion, !Ref MemberRoleRegion, !FindInMap [Partitions, !Ref AWS::Partition, IamRegion]]
      PolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Deny, Action: "*", Resource: "*"}]

  Members:
    Type: AWS::CloudFormation::StackSet
    Condition: RollsOut
    DependsOn: [Bus, NameAndMemberRoleRegionCannotChange]
    Properties:
      StackSetName: !Sub ${Name}-member-${AWS::Region}
      Description: stackmend's roles and event forwarding
      TemplateURL: member.yaml
      PermissionModel: SERVICE_MANAGED
      CallAs: !If [IsDelegated, DELEGATED_ADMIN, SELF]
      Capabilities: [CAPABILITY_NAMED_IAM]
      AutoDeployment: {Enabled: true, RetainStacksOnAccountRemoval: false}
      ManagedExecution: {Active: true}
      # All regions start at once and no number of failures stops one, so the roles wait for no other region,
      # and an account that refuses the stack does not roll the hub back. There is no RegionOrder: it would also
      # be sent when one region is added or dropped, and AWS does not say that it may name other regions.
      # Auto-deployment ignores these preferences, which is why MemberIamEvents exists.
      OperationPreferences:
        RegionConcurrencyType: PARALLEL
        ConcurrencyMode: SOFT_FAILURE_TOLERANCE
        MaxConcurrentPercentage: 100
        FailureTolerancePercentage: 100
      Parameters:
        - {ParameterKey: Name, ParameterValue: !Ref Name}
        - {ParameterKey: HubAccountId, ParameterValue: !Ref AWS::AccountId}
        - {ParameterKey: HubRegion, ParameterValue: !Ref AWS::Region}
        - ParameterKey: RoleRegion
          ParameterValue: !If [HasRoleRegion, !Ref MemberRoleRegion, !FindInMap [Partitions, !Ref AWS::Partition, IamRegion]]
        - {ParameterKey: CreateRepairRole, ParameterValue: !Ref MemberRepairRole}
        - {ParameterKey: DeleteStacks, ParameterValue: !Ref MemberDeleteStacks}
        - {ParameterKey: RepairBoundary, ParameterValue: !Ref MemberRepairBoundary}
        - {ParameterKey: ImportedStacks, ParameterValue: !Ref MemberImportedStacks}
        - {ParameterKey: PlainStacks, ParameterValue: !Ref MemberPlainStacks}
        - {ParameterKey: ReadPolicy, ParameterValue: !Ref MemberReadPolicy}
        - {ParameterKey: OperatorPrincipals, ParameterValue: !Ref OperatorPrincipals}
      StackInstancesGroup:
        - DeploymentTargets:
            OrganizationalUnitIds: !Split [",", !Ref MemberTargets]
          # A region may be named only once, so IAM's is cut out of the chosen ones. It comes back first if it
          # holds the roles, and otherwise last or not at all. Another role region is added if it is not
          # chosen, since dropping it would delete the roles. The ^ marks the leading comma, to remove it.
          Regions: !Split
            - ","
            - !Join
              - ""
              - !Split
                - "^,"
                - !Sub
                  - ^${First}${Chosen}${Last}
                  - First: !If
                      - HasRolesOutsideIamRegion
                      - !If [HasRoleRegionAmongChosen, "", !Sub ",${MemberRoleRegion}"]
                      - !Sub [",${Iam}", {Iam: !FindInMap [Partitions, !Ref AWS::Partition, IamRegion]}]
                    Chosen:
                      !Join ["", !Split [",us-east-1",
                      !Join ["", !Split [",cn-north-1",
                      !Join ["", !Split [",us-gov-west-1",
                      !If [HasMemberRegions, !Sub ",${MemberRegions}", !Sub ",${AWS::Region}"]]]]]]]
                    Last: !If
                      - HasIamRegionLast
                      - !Sub [",${Iam}", {Iam: !FindInMap [Partitions, !Ref AWS::Partition, IamRegion]}]
                      - ""

Outputs:
  TopicArn:
    Description: Subscribe to this for reports.
    Value: !Ref Topic
  ChatTopicArn:
    Condition: HasChat
    Description: Connect this to a chat channel.
    Value: !Ref ChatTopic
  BusArn:
    Description: Outcome events appear here, with source stackmend.
    Value: !GetAtt Bus.Arn
  ReconcileArn:
    Description: Start this with {} to reconcile everything.
    Value: !Ref Reconcile
  ApproveArn:
    Description: Whoever may start this may approve held repairs.
    Value: !Ref Approve
  ViewerPolicyArn:
    Description: Attach this to everyone who uses the command line.
    Value: !Ref ViewerPolicy
  OperatorPolicyArn:
    Description: Attach this as well to those who push policies, start runs and pause.
    Value: !Ref OperatorPolicy
  ApproverPolicyArn:
    Description: Attach this as well to those who approve held repairs.
    Value: !Ref ApproverPolicy
