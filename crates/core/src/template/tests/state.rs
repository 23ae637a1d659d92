use super::{ireland, template, update, values, with_properties};
use crate::{
    model::Resource,
    template::{Deployment, Effect, effects_of_deletion},
};

fn deletion_loses_data(body: &str, type_name: &str) -> bool {
    let subject = Resource { logical_id: "Subject".into(), type_name: type_name.into(), physical_id: None };
    let deployed = Deployment { template: &template(body), values: &values(&[]) };
    effects_of_deletion(&ireland(), deployed, &[subject])[0].loses_data()
}

#[test]
fn some_configuration_is_data_by_its_properties() {
    for (type_name, with_state, plain) in [
        ("SNS::Topic", "ArchivePolicy: {MessageRetentionPeriod: 30}", "FifoTopic: true, ArchivePolicy: {}"),
        (
            "SNS::Topic",
            "ArchivePolicy: !If [Hidden, {a: b}, {}]",
            "ArchivePolicy: !If [InIreland, {}, {a: b}]",
        ),
        ("Lambda::Function", "DurableConfig: {ExecutionTimeout: 60}", "Timeout: 60"),
        (
            "Lambda::EventSourceMapping",
            "EventSourceArn: !ImportValue a, StartingPosition: LATEST",
            "EventSourceArn: !ImportValue a",
        ),
        (
            "Pipes::Pipe",
            "Source: 'arn:aws:kinesis:eu-west-1:1:stream/a'",
            "Source: 'arn:aws:sqs:eu-west-1:1:a'",
        ),
        ("EC2::VPCCidrBlock", "AmazonProvidedIpv6CidrBlock: true", "CidrBlock: 10.1.0.0/16"),
        ("CloudTrail::Trail", "IsOrganizationTrail: true", "IsOrganizationTrail: false"),
    ] {
        let type_name = &format!("AWS::{type_name}");
        let found =
            [with_state, plain].map(|it| deletion_loses_data(&with_properties(type_name, it), type_name));
        assert_eq!(found, [true, false], "{type_name} {with_state}");
    }
}

#[test]
fn a_layer_may_be_replaced_only_if_it_is_not_handed_out() {
    const LAYER: &str = "AWS::Lambda::LayerVersion";
    const USER: &str = "  Own: {Type: AWS::Lambda::Function, Properties: {Layers: [!Ref Subject]}}\n";
    const GRANT: &str =
        "  Grant: {Type: AWS::Lambda::LayerVersionPermission, Properties: {LayerVersionArn: !Ref Subject}}";
    for (rest, is_lost) in [
        (String::new(), true),
        (USER.into(), false),
        (format!("{USER}{GRANT}"), true),
        (format!("{USER}Outputs: {{Layer: {{Value: !Ref Subject}}}}"), true),
    ] {
        let body = with_properties(LAYER, "Content: {S3Key: !Ref Value}") + &rest;
        let layer =
            update(&body, &body, "two").into_iter().find(|it| it.resource.type_name == LAYER).unwrap();
        assert_eq!((layer.effect, layer.loses_data()), (Effect::Replace, is_lost), "{rest}");
        assert!(deletion_loses_data(&body, LAYER), "{rest}");
    }
}

#[test]
fn what_a_macro_makes_may_have_state_unless_the_macro_is_known() {
    let function = |transform: &str, properties: &str| {
        let body = with_properties("AWS::Serverless::Function", properties);
        deletion_loses_data(&format!("Transform: {transform}{body}"), "AWS::Lambda::Function")
    };
    assert!(!function("AWS::Serverless-2016-10-31", "Timeout: 60"));
    assert!(function("AWS::Serverless-2016-10-31", "DurableConfig: {ExecutionTimeout: 60}"));
    assert!(function("Ours", "Timeout: 60"));
}
