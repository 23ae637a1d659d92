Description: A role for each kind of person, with the hub's managed policies.
Parameters:
  ViewerPolicyArn: {Type: String}
  OperatorPolicyArn: {Type: String}
  ApproverPolicyArn: {Type: String}
Resources:
  Viewer:
    Type: AWS::IAM::Role
    Properties:
      RoleName: Viewer
      ManagedPolicyArns: [!Ref ViewerPolicyArn]
      AssumeRolePolicyDocument: {Statement: [{Effect: Allow, Principal: {AWS: "*"}, Action: sts:AssumeRole}]}
  Operator:
    Type: AWS::IAM::Role
    Properties:
      RoleName: Operator
      ManagedPolicyArns: [!Ref ViewerPolicyArn, !Ref OperatorPolicyArn]
      AssumeRolePolicyDocument: {Statement: [{Effect: Allow, Principal: {AWS: "*"}, Action: sts:AssumeRole}]}
  Approver:
    Type: AWS::IAM::Role
    Properties:
      RoleName: Approver
      ManagedPolicyArns: [!Ref ViewerPolicyArn, !Ref ApproverPolicyArn]
      AssumeRolePolicyDocument: {Statement: [{Effect: Allow, Principal: {AWS: "*"}, Action: sts:AssumeRole}]}
