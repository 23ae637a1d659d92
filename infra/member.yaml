AWSTemplateFormatVersion: "2010-09-09"
Description: stackmend's roles and event forwarding for one member account and region.

Parameters:
  HubAccountId:
    Type: String
    AllowedPattern: "[0-9]{12}"
  HubRegion:
    Type: String
    AllowedPattern: "[a-z0-9-]+"
  Name:
    Type: String
    Default: stackmend
    Description: The hub's Name parameter.
    AllowedPattern: "[a-z][a-z0-9-]{2,29}"
  RoleRegion:
    Type: String
    Description: Roles are global, so only the stack in this region has them. A change is refused.
    AllowedPattern: "[a-z0-9-]+"
  CreateRepairRole:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Create the role that restore-resource, revert-resource, continue-rollback, sync-stack and keep-data need.
  DeleteStacks:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Let the repair role delete the stacks that auto-deployment leaves behind.
  RepairBoundary:
    Type: String
    Default: ""
    Description: Name of a managed policy in this account to bound the repair role with.
  ImportedStacks:
    Type: String
    Default: ""
    Description: Comma-separated ARNs of stacks imported into StackSets, for the repair role. Wildcards work.
    MaxLength: 4096
    ConstraintDescription: must have at most 4,096 characters. Use * to cover several stacks with one ARN.
  PlainStacks:
    Type: String
    Default: ""
    Description: Comma-separated names of the plain stacks that the repair role may reach, with * for any text.
    # More would not fit the repair role's policy.
    MaxLength: 1400
    AllowedPattern: ([A-Za-z0-9*-]+(,[A-Za-z0-9*-]+){0,69})?
    ConstraintDescription: must be at most 70 names in 1,400 characters, with only commas between. Use * to cover several.
  ReadPolicy:
    Type: String
    Default: ""
    Description: Name of a managed policy in this account, with more rights for drift detection.
  OperatorPrincipals:
    Type: String
    Default: ""
    Description: Comma-separated ARNs of roles in the hub account that may also use the read role. Wildcards work.

Conditions:
  HoldsRoles: !Equals [!Ref AWS::Region, !Ref RoleRegion]
  HoldsRepairRole: !And [!Condition HoldsRoles, !Equals [!Ref CreateRepairRole, "true"]]
  HasBoundary: !Not [!Equals [!Ref RepairBoundary, ""]]
  RepairsImportedStacks: !And [!Condition HoldsRepairRole, !Not [!Equals [!Ref ImportedStacks, ""]]]
  DeletesStacks: !And [!Condition HoldsRepairRole, !Equals [!Ref DeleteStacks, "true"]]
  HasPlainStacks: !Not [!Equals [!Ref PlainStacks, ""]]
  HasReadPolicy: !Not [!Equals [!Ref ReadPolicy, ""]]
  HasOperators: !Not [!Equals [!Ref OperatorPrincipals, ""]]

Resources:
  # A change of RoleRegion would delete the roles. A new description replaces a managed policy, and one with a fixed
  # name cannot be replaced, so such an update fails here and rolls back before its cleanup deletes anything.
  RoleRegionCannotChange:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      ManagedPolicyName: !Sub ["RoleRegionCannotChange-${Id}", {Id: !Select [2, !Split ["/", !Ref AWS::StackId]]}]
      Description: !Sub Attached to nobody. Keeps stackmend's member roles in ${RoleRegion}
      PolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Deny, Action: "*", Resource: "*"}]

  # Both roles name the hub's roles in a condition. As principals they would be stored by internal
  # id, and the trust would break when the hub is deployed anew.

  ReadRole:
    Type: AWS::IAM::Role
    Condition: HoldsRoles
    Properties:
      RoleName: !Sub ${Name}-read-${HubRegion}
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${HubAccountId}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnEquals:
                aws:PrincipalArn:
                  - !Sub arn:${AWS::Partition}:iam::${HubAccountId}:role/${Name}-hub-intake-${HubRegion}
                  - !Sub arn:${AWS::Partition}:iam::${HubAccountId}:role/${Name}-hub-plan-${HubRegion}
                  - !Sub arn:${AWS::Partition}:iam::${HubAccountId}:role/${Name}-hub-repair-${HubRegion}
          - !If
            - HasOperators
            - Effect: Allow
              Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${HubAccountId}:root"}
              Action: sts:AssumeRole
              Condition:
                ArnLike: {aws:PrincipalArn: !Split [",", !Ref OperatorPrincipals]}
            - !Ref AWS::NoValue
      # Drift detection reads each resource with the caller's rights. The Deny below keeps those
      # rights from the hub itself.
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/ReadOnlyAccess
        - !If [HasReadPolicy, !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${ReadPolicy}", !Ref AWS::NoValue]
      Policies:
        - PolicyName: read
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - account:ListRegions
                  - cloudformation:BatchDescribeTypeConfigurations
                  - cloudformation:DescribeEvents
                  - cloudformation:DescribeStackDriftDetectionStatus
                  - cloudformation:DescribeStackEvents
                  - cloudformation:DescribeStackResourceDrifts
                  - cloudformation:DescribeStacks
                  - cloudformation:DetectStackDrift
                  - cloudformation:DetectStackResourceDrift
                  - cloudformation:GetTemplate
                  - cloudformation:ListChangeSets
                  - cloudformation:ListImports
                  - cloudformation:ListStackResources
                  # IAM asks for this when DescribeStacks names no stack.
                  - cloudformation:ListStacks
                  - events:ListRuleNamesByTarget
                  - events:ListRules
                  # Inline, queue and topic policies have no drift detection.
                  - iam:GetGroupPolicy
                  - iam:GetRolePolicy
                  - iam:GetUserPolicy
                  # Which roles can be a stack's service role.
                  - iam:ListRoles
                  - sns:GetTopicAttributes
                  - sqs:GetQueueAttributes
                Resource: "*"
              - Sid: AllElseOnlyThroughCloudFormation
                Effect: Deny
                NotAction:
                  - account:ListRegions
                  - cloudformation:BatchDescribeTypeConfigurations
                  - cloudformation:DescribeEvents
                  - cloudformation:DescribeStackDriftDetectionStatus
                  - cloudformation:DescribeStackEvents
                  - cloudformation:DescribeStackResourceDrifts
                  - cloudformation:DescribeStacks
                  - cloudformation:DetectStackDrift
                  - cloudformation:DetectStackResourceDrift
                  - cloudformation:GetTemplate
                  - cloudformation:ListChangeSets
                  - cloudformation:ListImports
                  - cloudformation:ListStackResources
                  - cloudformation:ListStacks
                  - events:ListRuleNamesByTarget
                  - events:ListRules
                  - iam:GetGroupPolicy
                  - iam:GetRolePolicy
                  - iam:GetUserPolicy
                  - iam:ListRoles
                  - sns:GetTopicAttributes
                  - sqs:GetQueueAttributes
                Resource: "*"
                Condition:
                  ForAllValues:StringNotEquals: {aws:CalledVia: [cloudformation.amazonaws.com]}

  RepairRole:
    Type: AWS::IAM::Role
    Condition: HoldsRepairRole
    Properties:
      RoleName: !Sub ${Name}-repair-${HubRegion}
      PermissionsBoundary: !If
        - HasBoundary
        - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${RepairBoundary}
        - !Ref AWS::NoValue
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${HubAccountId}:root"}
            Action: sts:AssumeRole
            Condition:
              ArnEquals:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${HubAccountId}:role/${Name}-hub-repair-${HubRegion}
      Policies:
        - PolicyName: repair
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: OurChangeSetsOnMemberStacks
                Effect: Allow
                Action:
                  - cloudformation:CreateChangeSet
                  - cloudformation:DeleteChangeSet
                  - cloudformation:DescribeChangeSet
                  - cloudformation:ExecuteChangeSet
                Resource: !Sub arn:${AWS::Partition}:cloudformation:*:${AWS::AccountId}:stack/StackSet-*
                Condition:
                  StringLike: {cloudformation:ChangeSetName: [stackmend-*, "arn:*:changeSet/stackmend-*"]}
              - Sid: FailedRollbacksOfMemberStacks
                Effect: Allow
                Action: cloudformation:ContinueUpdateRollback
                Resource: !Sub arn:${AWS::Partition}:cloudformation:*:${AWS::AccountId}:stack/StackSet-*
              - Effect: Allow
                Action: [cloudformation:TagResource, cloudformation:UntagResource]
                Resource:
                  - !Sub arn:${AWS::Partition}:cloudformation:*:${AWS::AccountId}:stack/StackSet-*
                  - !Sub arn:${AWS::Partition}:cloudformation:*:${AWS::AccountId}:changeSet/stackmend-*
              # Each request narrows this to one stack, with a session policy. `stackmend doctor` looks for the Sid.
              - !If
                - DeletesStacks
                - Sid: DeleteMemberStacks
                  Effect: Allow
                  Action: cloudformation:DeleteStack
                  Resource: arn:*:cloudformation:*:*:stack/StackSet-*
                - !Ref AWS::NoValue
              # A change set can also create a stack. One that does not exist yet has no id, so /*-* leaves it out.
              - !If
                - HasPlainStacks
                - Sid: OurChangeSetsOnPlainStacks
                  Effect: Allow
                  Action:
                    - cloudformation:CreateChangeSet
                    - cloudformation:DeleteChangeSet
                    - cloudformation:DescribeChangeSet
                    - cloudformation:ExecuteChangeSet
                  Resource: !Split
                    - ","
                    - !Sub
                      - arn:*:cloudformation:*:*:stack/${Names}/*-*
                      - Names: !Join ["/*-*,arn:*:cloudformation:*:*:stack/", !Split [",", !Ref PlainStacks]]
                  Condition:
                    StringLike: {cloudformation:ChangeSetName: [stackmend-*, "arn:*:changeSet/stackmend-*"]}
                - !Ref AWS::NoValue
              - !If
                - HasPlainStacks
                - Sid: RollbacksAndTagsOfPlainStacks
                  Effect: Allow
                  Action:
                    - cloudformation:ContinueUpdateRollback
                    - cloudformation:TagResource
                    - cloudformation:UntagResource
                  Resource: !Split
                    - ","
                    - !Sub
                      - arn:*:cloudformation:*:*:stack/${Names}/*-*
                      - Names: !Join ["/*-*,arn:*:cloudformation:*:*:stack/", !Split [",", !Ref PlainStacks]]
                - !Ref AWS::NoValue
              - Sid: TemplatesWithAwsTransforms
                Effect: Allow
                Action: cloudformation:CreateChangeSet
                Resource: !Sub arn:${AWS::Partition}:cloudformation:*:aws:transform/*
              - Sid: NeverControlTower
                Effect: Deny
                Action: cloudformation:*
                Resource:
                  - arn:*:cloudformation:*:*:stack/StackSet-AWSControlTower*
                  - arn:*:cloudformation:*:*:stack/StackSet-CustomControlTower-*
                  - arn:*:cloudformation:*:*:stack/AWSControlTower*
                  - arn:*:cloudformation:*:*:stack/CustomControlTower-*
              # A member stack may hold any type, so only RepairBoundary can narrow this.
              - Sid: ResourcesOnlyThroughCloudFormation
                Effect: Allow
                NotAction: [account:*, organizations:*, sts:*]
                Resource: "*"
                Condition:
                  ForAnyValue:StringEquals: {aws:CalledVia: [cloudformation.amazonaws.com]}

  # A role's inline policies share 10,240 characters. A managed policy has 6,144 of its own, which hold the list once.

  NeverDeleteStackmend:
    Type: AWS::IAM::ManagedPolicy
    Condition: DeletesStacks
    Properties:
      Roles: [!Ref RepairRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Action: cloudformation:DeleteStack
            Resource:
              - !Ref AWS::StackId
              - !Sub arn:*:cloudformation:*:*:stack/StackSet-${Name}-member-*
              - arn:*:cloudformation:*:*:stack/StackSet-stackmend-member-*
              - !Sub arn:*:cloudformation:*:*:stack/${Name}*

  ChangeSetsOnImportedStacks:
    Type: AWS::IAM::ManagedPolicy
    Condition: RepairsImportedStacks
    Properties:
      Roles: [!Ref RepairRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - cloudformation:CreateChangeSet
              - cloudformation:DeleteChangeSet
              - cloudformation:DescribeChangeSet
              - cloudformation:ExecuteChangeSet
            Resource: !Split [",", !Ref ImportedStacks]
            Condition:
              StringLike: {cloudformation:ChangeSetName: [stackmend-*, "arn:*:changeSet/stackmend-*"]}

  RollbacksAndTagsOfImportedStacks:
    Type: AWS::IAM::ManagedPolicy
    Condition: RepairsImportedStacks
    Properties:
      Roles: [!Ref RepairRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - cloudformation:ContinueUpdateRollback
              - !If [DeletesStacks, cloudformation:DeleteStack, !Ref AWS::NoValue]
              - cloudformation:TagResource
              - cloudformation:UntagResource
            Resource: !Split [",", !Ref ImportedStacks]

  ForwardRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: events.amazonaws.com}, Action: sts:AssumeRole}]
      Policies:
        - PolicyName: forward
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: events:PutEvents
                Resource: !Sub arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/${Name}

  NoOpUpdates:
    Type: AWS::Events::Rule
    Properties:
      Description: Tells stackmend of stack updates that changed nothing
      EventPattern:
        source: [aws.cloudformation]
        detail-type: [AWS API Call via CloudTrail]
        detail:
          eventName: [UpdateStack]
          errorMessage: [{prefix: No updates are to be performed}]
      Targets:
        - Id: hub
          Arn: !Sub arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/${Name}
          RoleArn: !GetAtt ForwardRole.Arn

  Deletions:
    Type: AWS::Events::Rule
    Properties:
      Description: Tells stackmend of deletions that CloudFormation did not make
      # Pairing each source with its calls would pass the limit of 2,048 characters. The few stray
      # pairs that this lets through are dropped at intake.
      EventPattern:
        source: [
          aws.cloudformation, aws.cloudtrail, aws.config, aws.dynamodb, aws.ec2, aws.ecr, aws.ecs,
          aws.elasticloadbalancing, aws.events, aws.guardduty, aws.iam, aws.kinesis, aws.kms, aws.lambda,
          aws.logs, aws.monitoring, aws.rds, aws.s3, aws.secretsmanager, aws.sns, aws.sqs, aws.ssm, aws.states]
        detail-type: [AWS API Call via CloudTrail]
        detail:
          errorCode: [{exists: false}]
          userIdentity:
            invokedBy: [{exists: false}, {anything-but: cloudformation.amazonaws.com}]
          eventName: [
            DeleteAlarms, DeleteAlias, DeleteBucket, DeleteBucketPolicy, DeleteCluster, DeleteConfigRule,
            DeleteDBInstance, DeleteDetector, DeleteFlowLogs, DeleteGroup, DeleteGroupPolicy,
            DeleteInstanceProfile, DeleteInternetGateway, DeleteLoadBalancer, DeleteLogGroup, DeleteNatGateway,
            DeleteParameter, DeleteParameters, DeletePolicy, DeleteQueue, DeleteRepository, DeleteRole,
            DeleteRolePolicy, DeleteRouteTable, DeleteRule, DeleteSecret, DeleteSecurityGroup, DeleteStack,
            DeleteStateMachine, DeleteStream, DeleteSubnet, DeleteTable, DeleteTopic, DeleteTrail, DeleteUser,
            DeleteUserPolicy, DeleteVolume, DeleteVpc, ReleaseAddress, RemovePermission, ScheduleKeyDeletion,
            SetQueueAttributes, SetTopicAttributes, TerminateInstances, Unsubscribe,
            {prefix: DeleteFunction20}, {prefix: RemovePermission20}] # Lambda appends its API version
      Targets:
        - Id: hub
          Arn: !Sub arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/${Name}
          RoleArn: !GetAtt ForwardRole.Arn

  Edits:
    Type: AWS::Events::Rule
    Properties:
      Description: Tells stackmend of calls that can weaken a resource, and that CloudFormation did not make
      # SetQueueAttributes comes with the deletions.
      EventPattern:
        source: [
          aws.cloudtrail, aws.config, aws.ec2, aws.ecr, aws.events, aws.guardduty, aws.iam, aws.kinesis, aws.kms,
          aws.logs, aws.monitoring, aws.s3]
        detail-type: [AWS API Call via CloudTrail]
        detail:
          errorCode: [{exists: false}]
          userIdentity:
            invokedBy: [{exists: false}, {anything-but: cloudformation.amazonaws.com}]
          eventName: [
            AttachGroupPolicy, AttachRolePolicy, AttachUserPolicy, AuthorizeSecurityGroupEgress,
            AuthorizeSecurityGroupIngress, CreatePolicyVersion, DecreaseStreamRetentionPeriod, DeleteBucketEncryption,
            DeleteBucketPublicAccessBlock, DeleteBucketReplication, DeleteRolePermissionsBoundary, DetachGroupPolicy,
            DetachRolePolicy, DetachUserPolicy, DisableAlarmActions, DisableKey, DisableKeyRotation, DisableRule,
            ModifySecurityGroupRules, PutBucketAcl, PutBucketEncryption, PutBucketLifecycle, PutBucketLogging,
            PutBucketPolicy, PutBucketPublicAccessBlock, PutBucketVersioning, PutEventSelectors, PutGroupPolicy,
            PutKeyPolicy, PutRetentionPolicy, PutRolePermissionsBoundary, PutRolePolicy, PutRule, PutUserPolicy,
            RemoveTargets, SetDefaultPolicyVersion, SetRepositoryPolicy, StartConfigurationRecorder,
            StopConfigurationRecorder, StopLogging, UpdateAssumeRolePolicy, UpdateDetector, UpdateRole, UpdateTrail]
      Targets:
        - Id: hub
          Arn: !Sub arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/${Name}
          RoleArn: !GetAtt ForwardRole.Arn
