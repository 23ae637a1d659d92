//! What stays with a stack's data, and the edit that retains it.

use std::collections::BTreeSet;

use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};
use serde_json::{Value, json};

use super::*;
use crate::{
    model::{Resource, Stack},
    template::{CannotRetain, StackToEdit, TemplateOutline, effects_of_deletion},
};

fn effects(body: &str, disposable: &str) -> Vec<ResourceEffect> {
    let (template, values) = (template(body), Values::new());
    let deployed = Deployment { template: &template, values: &values };
    let mut effects = effects_of_deletion(&ireland(), deployed, &template.resources_in(&ireland(), &values));
    deployed.keep_data(&ireland(), &mut effects, |type_name| type_name == disposable);
    effects
}

fn kept(body: &str, disposable: &str) -> BTreeSet<String> {
    let kept = effects(body, disposable).into_iter().filter(|it| it.effect == Effect::Keep);
    kept.map(|it| it.resource.logical_id).collect()
}

fn edited(
    body: &str,
    parameters: &[(&str, &str)],
    resolved: &[(&str, &str)],
) -> Result<String, CannotRetain> {
    let stack = Stack {
        id: "arn:aws:cloudformation:eu-west-1:222222222222:stack/StackSet-a-1/1".parse().unwrap(),
        status: "CREATE_COMPLETE".into(),
        parameters: values(parameters),
        resolved_values: values(resolved),
        tags: Values::new(),
        capabilities: Vec::new(),
        exports: Values::new(),
        termination_protection: Some(false),
        changed: jiff::Timestamp::UNIX_EPOCH,
        was_updated: false,
        status_reason: None,
        root: None,
    };
    let effects = effects(body, "");
    let resources = Vec::from_iter(effects.iter().map(|it| it.resource.clone()));
    let to_retain: Vec<&Resource> =
        effects.iter().filter(|it| it.effect == Effect::Keep).map(|it| &it.resource).collect();
    let outline = TemplateOutline::of(body).unwrap();
    let stack = StackToEdit {
        at: &ireland(),
        stack: &stack,
        template: &outline,
        resources: &resources,
        template_of_set: &body.into(),
    };
    stack.retaining(&to_retain).map(|edit| edit.body)
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Part {
    Data,
    Plumbing,
    Guard,
}

const TYPES: [(&str, Part); 9] = [
    ("AWS::S3::Bucket", Part::Data),
    ("AWS::RDS::DBInstance", Part::Data),
    ("AWS::KMS::Key", Part::Data),
    ("AWS::EC2::Subnet", Part::Plumbing),
    ("AWS::EC2::SecurityGroup", Part::Plumbing),
    ("AWS::IAM::Role", Part::Plumbing),
    ("AWS::S3::BucketPolicy", Part::Guard),
    ("AWS::KMS::Alias", Part::Guard),
    ("AWS::EC2::SubnetNetworkAclAssociation", Part::Guard),
];

fn reference(to: usize, type_name: &str, spelling: u8) -> Value {
    let id = format!("R{to}");
    match spelling {
        0 => json!({"Fn::GetAtt": [id, "Arn"]}),
        1 => json!({"Fn::GetAtt": format!("{id}.Arn")}),
        2 => json!({"Fn::Sub": format!("${{{id}.Arn}}/*")}),
        3 => json!({"Fn::Sub": ["${It}", {"It": {"Ref": id}}]}),
        4 => json!({"Fn::If": ["Imported", "none", [{"Ref": id}]]}),
        5 if type_name == "AWS::S3::Bucket" => json!(format!("arn:aws:s3:::store-{to}/*")),
        _ => json!({"Ref": id}),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_kept_data_refers_to_something_deleted_or_loses_its_guard(
        drawn in vec((0..TYPES.len(), vec((any::<Index>(), 0..7u8), 0..3)), 1..12),
        disposable in 0..4usize,
    ) {
        let disposable = TYPES[disposable].0;
        let (mut resources, mut edges) = (json!({}), Vec::new());
        for (from, (kind, references)) in drawn.iter().enumerate() {
            let earlier = references.iter().filter(|_| from > 0).map(|(to, spelling)| (to.index(from), *spelling));
            edges.extend(earlier.clone().map(|(to, _)| (from, to)));
            let uses: Value = earlier.map(|(to, spelling)| reference(to, TYPES[drawn[to].0].0, spelling)).collect();
            let mut properties = json!({"Uses": uses});
            if TYPES[*kind].0 == "AWS::S3::Bucket" {
                properties["BucketName"] = format!("store-{from}").into();
            }
            resources[format!("R{from}")] = json!({"Type": TYPES[*kind].0, "Properties": properties});
        }
        let conditions = json!({"Imported": {"Fn::Equals": [{"Fn::ImportValue": "shared"}, "one"]}});
        let body = json!({"Conditions": conditions, "Resources": resources}).to_string();

        let kept = kept(&body, disposable);
        let is_kept = |n: usize| kept.contains(&format!("R{n}"));
        let part = |n: usize| TYPES[drawn[n].0].1;
        for (n, (kind, _)) in drawn.iter().enumerate() {
            let is_wanted = part(n) == Part::Data && TYPES[*kind].0 != disposable;
            let is_needed = edges.iter().any(|(from, to)| *to == n && is_kept(*from));
            let guards_kept = part(n) == Part::Guard && edges.iter().any(|(from, to)| *from == n && is_kept(*to));
            let is_on_nothing_here = edges.iter().all(|(from, _)| *from != n);
            let guards_data_elsewhere = is_on_nothing_here && ["AWS::S3::BucketPolicy", "AWS::KMS::Alias"].contains(&TYPES[*kind].0);
            prop_assert_eq!(is_kept(n), is_wanted || is_needed || guards_kept || guards_data_elsewhere, "R{} of {}", n, body);
        }

        let mut expected: Value = serde_json::from_str(&body).unwrap();
        self::kept(&body, "").iter().for_each(|id| expected["Resources"][id]["DeletionPolicy"] = "Retain".into());
        prop_assert!(template(&edited(&body, &[], &[]).unwrap()).is_same(&template(&expected.to_string())));
    }
}

#[test]
fn the_edit_of_yaml_with_short_tags_means_the_same() {
    let body = "
AWSTemplateFormatVersion: 2010-09-09
Parameters:
  Image: {Type: 'AWS::SSM::Parameter::Value<List<String>>', Default: /key, AllowedValues: [/key]}
Conditions: {Both: !And [!Condition A, !Not [!Equals ['007', !Ref Image]]]}
Resources:
  Store:
    Type: AWS::RDS::DBInstance
    DeletionPolicy: Snapshot
    Properties:
      EngineVersion: '5.10'
      Port: 5432
      MultiAZ: true
      Key: !GetAtt Key.Outputs.Arn
      Zone: !Select [0, !GetAZs '']
      Script: !Base64
        Fn::Sub: |
          echo \"${!Literal}\"
";
    let edited: Value =
        serde_json::from_str(&edited(body, &[("Image", "/key")], &[("Image", "a,b")]).unwrap()).unwrap();
    let properties = json!({
        "EngineVersion": "5.10", "Port": 5432, "MultiAZ": true, "Key": {"Fn::GetAtt": ["Key", "Outputs.Arn"]},
        "Zone": {"Fn::Select": [0, {"Fn::GetAZs": ""}]}, "Script": {"Fn::Base64": {"Fn::Sub": "echo \"${!Literal}\"\n"}},
    });
    let both =
        json!({"Fn::And": [{"Condition": "A"}, {"Fn::Not": [{"Fn::Equals": ["007", {"Ref": "Image"}]}]}]});
    let expected = json!({
        "AWSTemplateFormatVersion": "2010-09-09",
        "Parameters": {"Image": {"Type": "CommaDelimitedList"}},
        "Conditions": {"Both": both},
        "Resources": {"Store": {"Type": "AWS::RDS::DBInstance", "DeletionPolicy": "Retain", "Properties": properties}},
    });
    assert_eq!(edited, expected);
}

#[test]
fn an_update_that_deletes_a_handler_puts_the_data_within_its_reach_in_doubt() {
    let store = "Resources:\n  Subject: {Type: 'AWS::S3::Bucket'}\n";
    let handler =
        |properties: &str| format!("{store}  Empty: {{Type: 'Custom::Empty', Properties: {{{properties}}}}}");
    assert_eq!(when_edited(&handler("Bucket: !Ref Subject"), store), Some(Effect::Unknown));
    assert_eq!(when_edited(&handler("Bucket: another"), store), None);
}

#[test]
fn what_guards_data_or_makes_it_reachable_stays_however_it_names_that() {
    let zoned = "!Join ['-', [data, !Select [0, !GetAZs '']]]";
    let store = format!("Store: {{Type: 'AWS::S3::Bucket', Properties: {{BucketName: {zoned}}}}}");
    let denial =
        format!("{{Statement: [{{Effect: Deny, Resource: !Join ['', ['arn:aws:s3:::', {zoned}, '/*']]}}]}}");
    for (subject, others) in [
        (format!("'AWS::S3::BucketPolicy', Properties: {{Bucket: {zoned}}}"), ""),
        ("'AWS::S3::BucketPolicy', Properties: {Bucket: !ImportValue other}".into(), ""),
        (
            format!(
                "'AWS::IAM::ManagedPolicy', Properties: {{Roles: [Developer], PolicyDocument: {denial}}}"
            ),
            "",
        ),
        ("'AWS::LakeFormation::Resource', Properties: {ResourceArn: !GetAtt Store.Arn}".into(), ""),
        (
            "'AWS::EC2::VPCEndpoint', Properties: {VpcId: !Ref Vpc}".into(),
            "Vpc: {Type: 'AWS::EC2::VPC', DeletionPolicy: Retain}",
        ),
    ] {
        let body = format!("Resources:\n  {store}\n  Subject: {{Type: {subject}}}\n  {others}");
        assert!(kept(&body, "").contains("Subject"), "{subject}");
    }
    let grant = "Resources: {Subject: {Type: 'AWS::IAM::Policy', Properties: {Roles: [Developer]}}}";
    assert_eq!(kept(grant, ""), BTreeSet::new());
}

#[test]
fn a_disposable_handler_is_run_only_if_it_cannot_reach_the_data() {
    let allow = |action: &str, on: &str| {
        format!(
            "Policies: [{{PolicyDocument: {{Statement: [{{Effect: Allow, Action: '{action}', Resource: {on}}}]}}}}]"
        )
    };
    let letting_in = "Bucket: !Ref Store, PolicyDocument: {Statement: {Principal: {AWS: !GetAtt Role.Arn}}}";
    for (role, code, policy, is_kept) in [
        (allow("s3:*", "'*'"), "pass", "", true),
        (allow("s3:DeleteObject", "'arn:aws:s3:::acme-*/*'"), "pass", "", true),
        (allow("logs:DeleteLogGroup", "!GetAtt Audit.Arn"), "pass", "", true),
        ("ManagedPolicyArns: ['arn:aws:iam::aws:policy/AmazonS3FullAccess']".into(), "pass", "", true),
        (String::new(), "s3.Bucket('acme-data').objects.delete() # all", "", true),
        (String::new(), "pass", letting_in, true),
        (allow("s3:GetObject", "'*'"), "pass", "", false),
        (allow("s3:*", "'arn:aws:s3:::other-*'"), "pass", "", false),
        (allow("logs:PutLogEvents", "!GetAtt Audit.Arn"), "pass", "", false),
    ] {
        let body = format!(
            "Resources:
  Store: {{Type: 'AWS::S3::Bucket', Properties: {{BucketName: acme-data}}}}
  Audit: {{Type: 'AWS::Logs::LogGroup'}}
  Policy: {{Type: 'AWS::S3::BucketPolicy', Properties: {{{policy}}}}}
  Role: {{Type: 'AWS::IAM::Role', Properties: {{{role}}}}}
  Code: {{Type: 'AWS::Lambda::Function', Properties: {{Role: !GetAtt Role.Arn, Code: {{ZipFile: \"{code}\"}}}}}}
  Clean: {{Type: 'Custom::Clean', Properties: {{ServiceToken: !GetAtt Code.Arn}}}}"
        );
        assert_eq!(kept(&body, "Custom::Clean").contains("Clean"), is_kept, "{role} {code} {policy}");
    }
}

#[test]
fn a_role_is_open_to_outsiders_unless_the_template_shows_otherwise() {
    for (principal, is_outside) in [
        ("{AWS: !GetAtt Lookup.VendorArn}", true),
        ("{Service: [rolesanywhere.amazonaws.com]}", true),
        ("{AWS: !GetAtt Other.Arn, Service: lambda.amazonaws.com}", false),
    ] {
        let template = template(&format!(
            "Resources:
  Lookup: {{Type: 'Custom::Lookup'}}
  Other: {{Type: 'AWS::IAM::Role'}}
  Role: {{Type: 'AWS::IAM::Role', Properties: {{AssumeRolePolicyDocument: {{Statement: [{{Principal: {principal}}}]}}}}}}"
        ));
        let deployed = Deployment { template: &template, values: &Values::new() };
        assert_eq!(
            deployed.outside_principals(&ireland(), &template.resources()[2]).len(),
            usize::from(is_outside)
        );
    }
}
