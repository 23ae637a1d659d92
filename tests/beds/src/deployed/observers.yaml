Description: Queues that keep what the hub publishes, for the bed to read.
Parameters:
  Name: {Type: String}
  HasChat: {Type: String}
Conditions:
  HasChat: !Equals [!Ref HasChat, "true"]
Resources:
  Inbox:
    Type: AWS::SQS::Queue
    Properties: {QueueName: inbox}
  OutcomeEvents:
    Type: AWS::SQS::Queue
    Properties: {QueueName: outcome-events}
  Senders:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref Inbox, !Ref OutcomeEvents]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: [sns.amazonaws.com, events.amazonaws.com]}
            Action: sqs:SendMessage
            Resource: [!GetAtt Inbox.Arn, !GetAtt OutcomeEvents.Arn]
  Reports:
    Type: AWS::SNS::Subscription
    Properties:
      TopicArn: !Sub arn:aws:sns:${AWS::Region}:${AWS::AccountId}:${Name}
      Protocol: sqs
      Endpoint: !GetAtt Inbox.Arn
  Chat:
    Type: AWS::SNS::Subscription
    Condition: HasChat
    Properties:
      TopicArn: !Sub arn:aws:sns:${AWS::Region}:${AWS::AccountId}:${Name}-chat
      Protocol: sqs
      Endpoint: !GetAtt Inbox.Arn
  Outcomes:
    Type: AWS::Events::Rule
    Properties:
      EventBusName: !Ref Name
      EventPattern: {source: [stackmend]}
      Targets: [{Id: queue, Arn: !GetAtt OutcomeEvents.Arn}]
