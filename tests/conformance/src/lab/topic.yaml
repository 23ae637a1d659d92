Parameters:
  Release: {Type: String, Default: default}
  Secret: {Type: String, Default: hidden, NoEcho: true}
Resources:
  Topic:
    Type: AWS::SNS::Topic
    Properties:
      DisplayName: !Ref Release
