//! The templates of the simulated sets. Each parameter value shows by its prefix where it came from.

use serde_json::{Value, json};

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

/// The logical id of the role that is made in one region only.
pub const HOME_ROLE: &str = "HomeRole";
/// What the self-managed sets deploy with.
pub const EXECUTION_ROLE: &str = "deployee";

pub const EMPTIER: &str = "Emptier";
/// The logical id of the nested stack.
pub const CHILD: &str = "Child";
/// In every reason that is a denial.
pub const DENIAL: &str = "service control policy";

/// What a set's template holds beside its rule.
#[derive(Debug, Clone, Default)]
pub struct Contents {
    pub main: Main,
    pub extras: Vec<Extra>,
    /// Whether the Condition `Full` holds for the default tier and no other, or the other way round.
    pub is_full_by_default: bool,
    /// The `DeletionPolicy` of `Main` and the buckets is `Retain`.
    pub retains_on_delete: bool,
    /// Their `UpdateReplacePolicy` is.
    pub retains_on_replace: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Main {
    #[default]
    Role,
    Queue,
    Bucket,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Extra {
    /// Keeps its events for a year where `Full` holds, and for a month elsewhere.
    LogGroup,
    /// This and the next two exist only where `Full` holds.
    ConditionalTrail,
    ConditionalRole,
    ConditionalBucket,
    /// Its name has the tier in it, so that another tier replaces it.
    TierBucket,
    /// It is given the tier and the release.
    CustomResource,
    /// A custom resource that is given `Main`, and empties it on deletion if it is a bucket.
    Emptier,
    /// Its template is [`child_template`].
    Nested {
        passes_release: bool,
    },
    HomeRole {
        region: &'static str,
        name: String,
    },
}

impl Contents {
    /// Its region and its name.
    pub fn home_role(&self) -> Option<(&str, &str)> {
        self.extras.iter().find_map(|extra| match extra {
            Extra::HomeRole { region, name } => Some((*region, name.as_str())),
            _ => None,
        })
    }

    /// A rule that uses the parameters, `Main`, the extras, and an export with the set's name. Each revision
    /// changes the rule, and three in four also drop an extra, cut retention or turn the deletion policy round.
    pub fn template(&self, set: &str, revision: u32) -> String {
        let policy = |retains: bool| if retains { "Retain" } else { "Delete" };
        let with_policies = |mut resource: Value| {
            resource["DeletionPolicy"] = policy(self.retains_on_delete != (revision % 4 == 3)).into();
            resource["UpdateReplacePolicy"] = policy(self.retains_on_replace).into();
            resource
        };
        let bucket = |prefix: &str| {
            let name = json!({"Fn::Sub": format!("{prefix}-${{AWS::AccountId}}-${{AWS::Region}}")});
            json!({"Type": "AWS::S3::Bucket", "Properties": {"BucketName": name}})
        };
        let main = match self.main {
            Main::Role => json!({"Type": "AWS::IAM::Role", "Properties": {"Description": "Runs the check"}}),
            Main::Queue => json!({"Type": "AWS::SQS::Queue", "Properties": {"VisibilityTimeout": 30}}),
            Main::Bucket => bucket("${Label}"),
        };
        let mut resources = json!({
            "Main": with_policies(main),
            "Rule": {"Type": "AWS::Events::Rule", "Properties": {
                "Description": {"Fn::Sub": "${Release} ${Tier} ${Secret} ${Label}"},
                "ScheduleExpression": format!("rate({} days)", revision + 2),
            }},
        });
        let is_default = json!({"Fn::Equals": [{"Ref": TIER}, DEFAULT_TIER]});
        let mut conditions = json!({"Full": if self.is_full_by_default { is_default } else { json!({"Fn::Not": [is_default]}) }});
        for extra in self.extras.iter().skip(usize::from(revision % 4 == 1)) {
            let (logical_id, resource) = match extra {
                Extra::LogGroup => {
                    let (long, short) = if revision % 4 == 2 { (90, 7) } else { (365, 30) };
                    let properties = json!({"RetentionInDays": {"Fn::If": ["Full", long, short]}});
                    ("Logs", json!({"Type": "AWS::Logs::LogGroup", "Properties": properties}))
                }
                Extra::ConditionalTrail => {
                    ("Trail", json!({"Type": "AWS::CloudTrail::Trail", "Condition": "Full"}))
                }
                Extra::ConditionalRole => ("Auditor", json!({"Type": "AWS::IAM::Role", "Condition": "Full"})),
                Extra::ConditionalBucket => {
                    ("Archive", with_policies(json!({"Type": "AWS::S3::Bucket", "Condition": "Full"})))
                }
                Extra::TierBucket => ("Reports", with_policies(bucket(&format!("${{Tier}}-{set}")))),
                Extra::CustomResource => {
                    let properties = json!({
                        "ServiceToken": "arn:aws:sns:eu-west-1:111111111111:enrolment",
                        TIER: {"Ref": TIER}, RELEASE: {"Ref": RELEASE},
                    });
                    ("Enrolment", json!({"Type": "Custom::Enrolment", "Properties": properties}))
                }
                Extra::Emptier => {
                    let token = "arn:aws:sns:eu-west-1:111111111111:emptier";
                    let properties = json!({"ServiceToken": token, "Bucket": {"Ref": "Main"}});
                    (EMPTIER, json!({"Type": "Custom::Emptier", "Properties": properties}))
                }
                Extra::Nested { passes_release } => {
                    let mut properties = json!({"TemplateURL": child_url(set)});
                    if *passes_release {
                        properties["Parameters"] = json!({RELEASE: {"Ref": RELEASE}});
                    }
                    (CHILD, json!({"Type": "AWS::CloudFormation::Stack", "Properties": properties}))
                }
                Extra::HomeRole { region, name } => {
                    conditions["Home"] = json!({"Fn::Equals": [{"Ref": "AWS::Region"}, region]});
                    (
                        HOME_ROLE,
                        json!({"Type": "AWS::IAM::Role", "Condition": "Home", "Properties": {"RoleName": name}}),
                    )
                }
            };
            resources[logical_id] = resource;
        }
        let parameters = json!({
            RELEASE: {"Type": "String"}, TIER: {"Type": "String", "Default": DEFAULT_TIER},
            SECRET: {"Type": "String", "NoEcho": true}, LABEL: {"Type": "String"},
        });
        let outputs = json!({"Team": {"Value": "platform", "Export": {"Name": set}}});
        json!({"Parameters": parameters, "Conditions": conditions, "Resources": resources, "Outputs": outputs})
            .to_string()
    }
}

pub fn child_url(set: &str) -> String {
    format!("https://templates.s3.amazonaws.com/{set}.json")
}

/// Each revision changes the rule. One in three also drops the bucket, and one cuts the retention.
pub fn child_template(revision: u32) -> String {
    let mut resources = json!({
        "Timer": {"Type": "AWS::Events::Rule", "Properties": {
            "Description": {"Ref": RELEASE}, "ScheduleExpression": format!("rate({} days)", revision + 2),
        }},
        "Journal": {"Type": "AWS::Logs::LogGroup", "Properties": {
            "RetentionInDays": if revision % 3 == 2 { 7 } else { 365 },
        }},
    });
    if revision % 3 != 1 {
        resources["Records"] = json!({"Type": "AWS::S3::Bucket"});
    }
    json!({"Parameters": {RELEASE: {"Type": "String", "Default": "none"}}, "Resources": resources})
        .to_string()
}

/// A plain stack that uses the set's export.
pub fn importer(set: &str) -> String {
    format!(
        "Resources: {{Topic: {{Type: 'AWS::SNS::Topic', Properties: {{DisplayName: !ImportValue {set}}}}}}}"
    )
}

/// A set with a value for each parameter, and things of its own that a repair must leave alone.
pub fn set_spec(name: &str, contents: &Contents, service_managed: bool) -> stackmend_sim::SetSpec {
    let body = contents.template(name, 0);
    let spec = match service_managed {
        true => stackmend_sim::SetSpec::service_managed(name, &body),
        false => stackmend_sim::SetSpec::self_managed(name, &body)
            .roles("arn:aws:iam::111111111111:role/deployer", EXECUTION_ROLE),
    };
    spec.parameter(RELEASE, "zq-first")
        .parameter(SECRET, "zq-secret")
        .parameter(LABEL, &format!("{VALUE}{name}"))
        .tag("team", "platform")
        .description("Someone's description")
}
