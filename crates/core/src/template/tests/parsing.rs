use proptest::{prelude::*, test_runner::RngSeed};

use super::template;
use crate::template::{Parameter, Template, TemplateError};

const YAML: &str = r#"
# A comment.
AWSTemplateFormatVersion: 2010-09-09
Description: "A \"quoted\" 7 \\ 😀"
Conditions:
  Both: !And [!Condition Other, !Equals [!Ref Size, -1.5]]
Resources:
  Queue:
    Type: AWS::SQS::Queue
    Properties:
      DelaySeconds: 5
      FifoQueue: True
      Tags: &tags
        - {Key: zone, Value: !Select [0, !GetAZs '']}
  Topic:
    Type: AWS::SNS::Topic
    Properties:
      Tags: *tags
      DisplayName: !GetAtt Child.Outputs.Name
      TopicName: !Sub |-
        ${Queue.QueueName}-topic
      Zones: !GetAZs
"#;

const JSON: &str = r#"{
	"Resources": {
		"Topic": {"Properties": {
			"Zones": {"Fn::GetAZs": ""},
			"TopicName": {"Fn::Sub": "${Queue.QueueName}-topic"},
			"DisplayName": {"Fn::GetAtt": ["Child", "Outputs.Name"]},
			"Tags": [{"Value": {"Fn::Select": ["0", {"Fn::GetAZs": ""}]}, "Key": "zone"}]
		}, "Type": "AWS::SNS::Topic"},
		"Queue": {"Type": "AWS::SQS::Queue", "Properties": {
			"DelaySeconds": "5", "FifoQueue": true,
			"Tags": [{"Key": "zone", "Value": {"Fn::Select": [0, {"Fn::GetAZs": ""}]}}]
		}}
	},
	"Conditions": {"Both": {"Fn::And": [{"Condition": "Other"}, {"Fn::Equals": [{"Ref": "Size"}, -1.5]}]}},
	"Description": "A \"quoted\" 7 \\ \ud83d\ude00",
	"AWSTemplateFormatVersion": "2010-09-09"
}"#;

#[test]
fn the_digest_ignores_how_a_template_is_written() {
    assert_eq!(template(YAML).digest(), template(JSON).digest());
    assert_eq!(
        template(&format!("\u{feff}{}", YAML.replace('\n', "\r\n"))).digest(),
        template(JSON).digest()
    );
}

#[test]
fn the_digest_sees_every_real_change() {
    for (from, to) in
        [("Seconds: 5", "Seconds: 6"), ("!Ref Size", "Size"), ("True", "'True'"), ("Topic:", "Other:")]
    {
        assert_ne!(template(&YAML.replace(from, to)).digest(), template(YAML).digest(), "{to}");
    }
}

#[test]
fn merged_keys_give_way_to_explicit_ones() {
    let merged = "Resources: {A: &a {Type: T, Condition: C}, B: {Type: U, <<: *a}}";
    let plain = "Resources: {A: {Type: T, Condition: C}, B: {Type: U, Condition: C}}";
    assert_eq!(template(merged).digest(), template(plain).digest());
}

#[test]
fn a_merged_function_stays_a_function() {
    let with = |entry: &str| template(&format!("Resources: {{A: {{Type: T, {entry} {{Name: Macro}}}}}}"));
    assert_eq!(with("<<: !Transform").digest(), with("Fn::Transform:").digest());
}

#[test]
fn a_key_is_text_even_where_a_value_would_not_be() {
    let yaml = "Resources: {A: {Type: T, Properties: {Null: {On: ~}}}}";
    let json = r#"{"Resources": {"A": {"Type": "T", "Properties": {"Null": {"On": null}}}}}"#;
    assert_eq!(template(yaml).digest(), template(json).digest());
}

#[test]
fn an_alias_reads_as_if_it_were_written_out() {
    let aliased = "Metadata: [&flag Yes, &size {Default: 010}]
Parameters: {A: {Default: *flag}, B: *size, C: {<<: *size}, D: {<<: *size, Default: 9}}
Resources: {}";
    let written_out =
        aliased.replace("*flag", "Yes").replace("<<: *size, ", "").replace("{<<: *size}", "*size");
    let written_out = written_out.replace("*size", "{Default: 010}");
    assert_eq!(template(aliased).parameters(), template(&written_out).parameters());
}

#[test]
fn quoted_and_json_defaults_stay_as_typed() {
    let yaml = template(
        "
Parameters:
  Version: {Type: Number, Default: '1.10'}
  Account: {Type: String, Default: '012345678910'}
  Flag: {Type: String, Default: True}
  Empty: {Type: String, Default: ''}
  Token: {Type: String, NoEcho: 'true'}
  Image: {Type: 'AWS::SSM::Parameter::Value<String>', Default: /images/latest}
Resources: {}",
    );
    let json =
        template(r#"{"Parameters": {"Version": {"Type": "Number", "Default": 1.10}}, "Resources": {}}"#);
    let default = |key: &str| yaml.parameters()[key].default.as_deref();
    assert_eq!(
        ["Version", "Account", "Flag", "Empty"].map(default),
        ["1.10", "012345678910", "True", ""].map(Some)
    );
    assert_eq!(json.parameters()["Version"], yaml.parameters()["Version"]);
    assert_eq!(
        yaml.parameters()["Token"],
        Parameter { default: None, no_echo: true, from_ssm: false, is_list: false, default_shown_as: None }
    );
    assert!(yaml.parameters()["Image"].from_ssm);
}

#[test]
fn errors_never_quote_the_template() {
    for body in [
        "Resources: [hunter2",
        "Resources: *hunter2",
        "hunter2",
        "Resources: {hunter2: {}}",
        "{[hunter2]: 1}",
        "",
    ] {
        let error = Template::parse(body).unwrap_err();
        assert!(!format!("{error} {error:?}").contains("hunter2"), "{body}");
    }
    assert_eq!(
        Template::parse("Resources:\n  A: b: c\n").unwrap_err(),
        TemplateError::Syntax { line: 2, column: 7 }
    );
}

#[test]
fn depth_and_alias_expansion_are_bounded() {
    let json = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let chained: String = (1..500).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    for body in [json, "- ".repeat(100_000), format!("a0: &a0 x\n{chained}")] {
        assert_eq!(Template::parse(&body).unwrap_err(), TemplateError::TooDeep);
    }
    let doubling: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    assert_eq!(Template::parse(&format!("a0: &a0 x\n{doubling}")).unwrap_err(), TemplateError::TooLarge);
}

#[test]
fn references_are_followed_through_other_resources() {
    let template = template(
        "
Resources:
  Role: {Type: AWS::IAM::Role}
  Function: {Type: AWS::Lambda::Function, Properties: {Role: !GetAtt Role.Arn}}
  Logs: {Type: AWS::Logs::LogGroup, Properties: {LogGroupName: !Sub '/aws/lambda/${Function}'}}
  Alarm: {Type: AWS::CloudWatch::Alarm, Properties: {Namespace: !Ref Logs}}
  Topic:
    Type: AWS::SNS::Topic
    DependsOn: Role
    Properties: {DisplayName: !Sub ['${Role} ${!Function}', {Role: shadowed}]}",
    );
    assert!(template.refers_to("Function", "Role") && template.refers_to("Alarm", "Role"));
    for (resource, other) in
        [("Role", "Function"), ("Role", "Role"), ("Topic", "Role"), ("Topic", "Function")]
    {
        assert!(!template.refers_to(resource, other), "{resource} {other}");
    }
}

#[test]
fn any_policy_that_may_keep_a_resource_counts_as_retaining() {
    for (policy, retained) in [
        ("Retain", true),
        ("RetainExceptOnCreate", true),
        ("!If [Prod, Retain, Delete]", true),
        ("Delete", false),
        ("Snapshot", false),
        ("", false),
    ] {
        let template = template(&format!("Resources:\n  A:\n    Type: T\n    DeletionPolicy: {policy}\n"));
        assert_eq!(template.is_retained("A"), retained, "{policy}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_template_is_refused_or_can_still_be_walked(
        body in prop::sample::select(&[YAML, JSON][..]),
        at in any::<prop::sample::Index>(),
        junk in "[-:,&*!${}\\[\\]'\"\n a1]{0,4}",
    ) {
        let (start, end) = body.split_at(body.floor_char_boundary(at.index(body.len())));
        if let Ok(damaged) = Template::parse(&format!("{start}{junk}{end}")) {
            for resource in damaged.resources() {
                prop_assert!(!damaged.refers_to(&resource.logical_id, "Undeclared"));
            }
        }
    }
}

#[test]
fn brackets_and_quoted_strings_may_stand_as_far_left_as_libyaml_allows() {
    let with =
        |value: &str| template(&format!("Resources:\n  A:\n    Type: T\n    Name: {value}\n    Last: x\n"));
    for (wrapped, in_one_line) in [
        ("!Join [\n      '-',\n      [a, b]\n    ]", "!Join ['-', [a, b]]"),
        ("{\n    \"Ref\": Size\n}", "!Ref Size"),
        ("[\na,\n  {b: 'yes',\nc: yes}\n]", "[a, {b: 'yes', c: true}]"),
        ("!Sub \"one\n    two\n\nthree\\\n  four\"", "!Sub \"one two\\nthreefour\""),
        ("'it''s\nType: U'", "\"it's Type: U\""),
    ] {
        assert_eq!(with(wrapped).digest(), with(in_one_line).digest(), "{wrapped}");
    }
}

#[test]
fn spaces_around_a_comma_count_except_in_a_list() {
    let types = ["String", "AWS::SSM::Parameter::Value<List<String>>", "CommaDelimitedList", "List<Number>"];
    let is_same = |name| {
        let body = format!("Parameters: {{P: {{Type: '{name}'}}}}\nResources: {{A: {{Type: T}}}}");
        Template::parse(&body).unwrap().parameters()["P"].is_same("1, 2", "1,2")
    };
    assert_eq!(types.map(is_same), [false, false, true, true]);
}
