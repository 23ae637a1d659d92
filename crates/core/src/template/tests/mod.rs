mod bounds;
mod deleters;
mod existence;
mod hidden_values;
mod kept;
mod knowledge;
mod names;
mod numbers;
mod parsing;
mod replacement;
mod shrinking;
mod state;

use super::{Deployment, Effect, ResourceEffect, Template, effects_of_update};
use crate::model::{AccountRegion, Values};

fn template(body: &str) -> Template {
    Template::parse(body).unwrap()
}

fn values(pairs: &[(&str, &str)]) -> Values {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

fn ireland() -> AccountRegion {
    AccountRegion { account: "222222222222".parse().unwrap(), region: "eu-west-1".parse().unwrap() }
}

const HEAD: &str = "
Parameters:
  Value: {Type: String, Default: one}
  Token: {Type: String, NoEcho: true, Default: one}
  Lookup: {Type: 'AWS::SSM::Parameter::Value<String>', Default: /key}
  Parts: {Type: CommaDelimitedList, Default: 'first, second'}
Mappings:
  Names: {one: {Name: first, Same: same}, two: {Name: second, Same: same}}
  Regions: {eu-west-1: {Name: irish}, us-east-1: {Name: virginian}}
Conditions:
  IsOne: !Equals [!Ref Value, one]
  IsNotOne: !Not [!Condition IsOne]
  InIreland: !Equals [!Ref 'AWS::Region', eu-west-1]
  Hidden: !Equals [!Ref Token, one]
  Imported: !Equals [!ImportValue shared, one]
  ImportedIsValue: !Equals [!ImportValue shared, !Ref Value]
  HiddenOrIreland: !Or [!Condition Hidden, !Condition InIreland]
  HiddenAndOne: !And [!Condition Hidden, !Condition IsOne]
Resources:
  RenamedRole: {Type: AWS::IAM::Role, Properties: {RoleName: !Ref Value}}
  DescribedRole: {Type: AWS::IAM::Role, Properties: {Description: !Ref Value}}
  Setting: {Type: AWS::SSM::Parameter, Properties: {Value: !Ref Value}}
  Called: {Type: Custom::Thing, Properties: {ServiceToken: provider, Of: !Ref Value}}
  Idle: {Type: Custom::Thing, Properties: {ServiceToken: provider}}
";

/// A template that ends in the resource `Subject`.
fn stack(subject: &str) -> String {
    format!("{HEAD}  Subject: {subject}\n")
}

fn with_properties(type_name: &str, properties: &str) -> String {
    stack(&format!("{{Type: '{type_name}', Properties: {{{properties}}}}}"))
}

fn bucket_named(name: &str) -> String {
    with_properties("AWS::S3::Bucket", &format!("BucketName: {name}"))
}

/// The effects when the template goes from `before` to `after`, and `Value` from "one" to `value`.
fn update(before: &str, after: &str, value: &str) -> Vec<ResourceEffect> {
    let (before, after) = (template(before), template(after));
    let [old, new] = ["one", value].map(|value| values(&[("Value", value), ("Token", "****")]));
    effects_of_update(
        &ireland(),
        Deployment { template: &before, values: &old },
        &before.resources_in(&ireland(), &old),
        Deployment { template: &after, values: &new },
    )
}

fn of_subject(effects: &[ResourceEffect]) -> Option<Effect> {
    effects.iter().find(|found| found.resource.logical_id == "Subject").map(|found| found.effect)
}

fn when_value_changes(body: &str) -> Option<Effect> {
    of_subject(&update(body, body, "two"))
}

fn when_edited(before: &str, after: &str) -> Option<Effect> {
    of_subject(&update(before, after, "one"))
}
