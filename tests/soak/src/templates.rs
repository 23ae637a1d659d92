//! The templates of the simulated sets. Each parameter value shows by its prefix where it came from.

/// Starts every parameter value, so that one can be spotted in any text.
pub const VALUE: &str = "zq-";
pub const DECLARED: &str = "zq-declared-";
pub const FOREIGN: &str = "zq-foreign-";
pub const DEFAULT_TIER: &str = "zq-basic";

pub const RELEASE: &str = "Release";
/// The one parameter that policies override.
pub const TIER: &str = "Tier";
pub const SECRET: &str = "Secret";
/// Part of the bucket's name, so that a new value replaces the bucket.
pub const LABEL: &str = "Label";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    Role,
    Queue,
    Bucket,
}

/// A rule that uses the parameters, `Main`, and an export with the set's name. Revisions differ in a property of the rule.
pub fn template(set: &str, contents: Contents, revision: u32) -> String {
    let main = match contents {
        Contents::Role => r#"{"Type": "AWS::IAM::Role", "Properties": {"Description": "Runs the check"}}"#,
        Contents::Queue => r#"{"Type": "AWS::SQS::Queue", "Properties": {"VisibilityTimeout": 30}}"#,
        Contents::Bucket => {
            r#"{"Type": "AWS::S3::Bucket",
                "Properties": {"BucketName": {"Fn::Sub": "${Label}-${AWS::AccountId}-${AWS::Region}"}}}"#
        }
    };
    format!(
        r#"{{"Parameters": {{
  "Release": {{"Type": "String"}}, "Tier": {{"Type": "String", "Default": "{DEFAULT_TIER}"}},
  "Secret": {{"Type": "String", "NoEcho": true}}, "Label": {{"Type": "String"}}}},
"Resources": {{"Main": {main}, "Rule": {{"Type": "AWS::Events::Rule", "Properties": {{
  "Description": {{"Fn::Sub": "${{Release}} ${{Tier}} ${{Secret}} ${{Label}}"}},
  "ScheduleExpression": "rate({} days)"}}}}}},
"Outputs": {{"Team": {{"Value": "platform", "Export": {{"Name": "{set}"}}}}}}}}"#,
        revision + 2
    )
}

/// A plain stack that uses the set's export.
pub fn importer(set: &str) -> String {
    format!(
        "Resources: {{Topic: {{Type: 'AWS::SNS::Topic', Properties: {{DisplayName: !ImportValue {set}}}}}}}"
    )
}

/// A set with a value for each parameter, and things of its own that a repair must leave alone.
pub fn set_spec(name: &str, contents: Contents, service_managed: bool) -> stackmend_sim::SetSpec {
    let body = template(name, contents, 0);
    let spec = match service_managed {
        true => stackmend_sim::SetSpec::service_managed(name, &body),
        false => stackmend_sim::SetSpec::self_managed(name, &body)
            .roles("arn:aws:iam::111111111111:role/deployer", "deployee"),
    };
    spec.parameter(RELEASE, "zq-first")
        .parameter(SECRET, "zq-secret")
        .parameter(LABEL, &format!("{VALUE}{name}"))
        .tag("team", "platform")
        .description("Someone's description")
}
