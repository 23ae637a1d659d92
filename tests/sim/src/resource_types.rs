//! What differs between resource types: names, physical ids, tags, drift and delete calls.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use crate::LiveResource;
use crate::ids::Ids;

/// Many delete calls can name their resource in more than one way.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Spelling {
    #[default]
    Usual,
    /// An ARN for a name, a name for an id, a legacy host, or a batch with an unrelated resource.
    /// For a denied call, no request parameters at all.
    Alternative,
}

static TABLE: LazyLock<BTreeMap<String, Vec<&'static str>>> = LazyLock::new(|| {
    let rows = include_str!("resource_types.txt").lines().filter(|line| !line.starts_with('#'));
    let cells = rows.filter_map(|row| row.split_once(' '));
    cells.map(|(name, columns)| (format!("AWS::{name}"), columns.split(' ').collect())).collect()
});

/// For which the janitor has a key or a secret wait.
pub(crate) const WAITING_DAYS: i64 = 10;

const UNLISTED: &[&str] = &["-", "{name}", "cloudformation:{region}:{account}:resource/{id}", "none"];
const WITHOUT_DRIFT_DETECTION: &[&str] =
    &["AWS::IAM::Policy", "AWS::SNS::TopicPolicy", "AWS::SQS::QueuePolicy"];
const WITHOUT_DRIFT_REVERT: &[&str] = &[
    "AWS::Detective::Graph",
    "AWS::IAM::OIDCProvider",
    "AWS::MSK::Cluster",
    "AWS::RDS::DBProxy",
    "AWS::SNS::TopicInlinePolicy",
];

/// The types whose deletion emits one CloudTrail event. Attached policies emit one for each holder.
pub fn deletable_types() -> impl Iterator<Item = &'static str> {
    TABLE.iter().filter(|(_, columns)| columns.len() > 4).map(|(name, _)| name.as_str())
}

#[derive(Clone, Copy)]
pub(crate) struct ResourceType<'a> {
    name: &'a str,
    columns: &'static [&'static str],
}

/// What the placeholders of a pattern are filled from.
#[derive(Clone, Copy)]
pub(crate) struct Naming<'a> {
    pub account: &'a str,
    pub region: &'a str,
    /// The resource's name while its physical id is being made, and the physical id after that.
    pub id: &'a str,
    pub properties: &'a Value,
}

impl<'a> ResourceType<'a> {
    pub fn of(name: &'a str) -> Self {
        Self { name, columns: TABLE.get(name).map_or(UNLISTED, Vec::as_slice) }
    }

    pub fn name_property(self) -> Option<&'static str> {
        Some(self.columns[0]).filter(|property| *property != "-")
    }

    pub fn fixed_name(self, properties: &Value) -> Option<&str> {
        properties[self.name_property()?].as_str()
    }

    /// Whether a change to this property needs a new resource.
    pub fn is_immutable(self, property: &str) -> bool {
        self.name_property() == Some(property)
            || matches!(
                (self.name, property),
                ("AWS::DynamoDB::Table", "KeySchema")
                    | ("AWS::SQS::Queue", "FifoQueue")
                    | ("AWS::IAM::Role", "Path")
                    | ("AWS::IAM::ManagedPolicy", "Description" | "Path")
                    | ("AWS::SNS::Subscription" | "AWS::Lambda::Permission", _)
                    | ("AWS::EC2::VPC" | "AWS::EC2::Subnet", "CidrBlock" | "VpcId")
            )
    }

    /// Whether an account can have only one in a region, whatever it is called.
    pub fn is_one_per_region(self) -> bool {
        self.name == "AWS::GuardDuty::Detector"
    }

    /// For how long it keeps its data, in the type's own unit.
    pub fn retention(self, properties: &Value) -> Option<u64> {
        let (property, default) = match self.name {
            "AWS::Logs::LogGroup" => ("RetentionInDays", u64::MAX),
            "AWS::SQS::Queue" => ("MessageRetentionPeriod", 345_600),
            "AWS::Kinesis::Stream" => ("RetentionPeriodHours", 24),
            _ => return None,
        };
        Some(properties[property].as_str().and_then(|value| value.parse().ok()).unwrap_or(default))
    }

    /// The field of its delete call that says for how many days it can be saved.
    pub fn waiting_period_field(self) -> Option<&'static str> {
        match self.name {
            "AWS::KMS::Key" => Some("pendingWindowInDays"),
            "AWS::SecretsManager::Secret" => Some("recoveryWindowInDays"),
            _ => None,
        }
    }

    pub fn needs_iam_capability(self) -> bool {
        self.is_global() && self.name != "AWS::IAM::OIDCProvider"
    }

    pub fn is_global(self) -> bool {
        self.name.starts_with("AWS::IAM::")
    }

    /// Whether a name is taken in every region of the account at once.
    pub fn has_account_wide_names(self) -> bool {
        self.is_global() || self.name.starts_with("AWS::S3::")
    }

    pub fn takes_tags(self) -> bool {
        self.columns[3] != "none"
    }

    pub fn gets_system_tags(self) -> bool {
        self.columns[3] == "system"
    }

    pub fn is_nested_stack(self) -> bool {
        self.name == "AWS::CloudFormation::Stack"
    }

    pub fn is_custom(self) -> bool {
        self.name.starts_with("Custom::") || self.name == "AWS::CloudFormation::CustomResource"
    }

    /// A registry type whose read handler echoes its input, so that it always looks in sync.
    pub fn is_private(self) -> bool {
        !self.is_custom() && !self.name.starts_with("AWS::")
    }

    pub fn detects_drift(self) -> bool {
        self.name.starts_with("AWS::")
            && !self.name.starts_with("AWS::CloudFormation::")
            && !WITHOUT_DRIFT_DETECTION.contains(&self.name)
    }

    pub fn reverts_drift(self) -> bool {
        self.detects_drift() && !WITHOUT_DRIFT_REVERT.contains(&self.name)
    }

    pub fn physical_id(self, naming: Naming) -> String {
        self.fill(self.columns[1], naming)
    }

    pub fn arn(self, naming: Naming) -> String {
        match self.columns[2] {
            "=" => naming.id.into(),
            pattern => format!("arn:aws:{}", self.fill(pattern, naming)),
        }
    }

    /// CloudTrail's service, event name and request parameters.
    pub fn delete_call(
        self,
        resource: &LiveResource,
        spelling: Spelling,
    ) -> Option<(&'static str, &'static str, Value)> {
        let (service, name, request) = match (self.columns.get(4..)?, spelling) {
            ([service, _, _, name, request], Spelling::Alternative) | ([service, name, request, ..], _) => {
                (*service, *name, *request)
            }
            _ => return None,
        };
        let mut request: Value = serde_json::from_str(request).expect("the table holds valid JSON");
        self.fill_strings(&mut request, resource.naming());
        if let Some(field) = self.waiting_period_field() {
            request[field] = WAITING_DAYS.into();
        }
        Some((service, name, request))
    }

    fn fill_strings(self, value: &mut Value, naming: Naming) {
        match value {
            Value::String(text) => *text = self.fill(text, naming),
            Value::Array(items) => items.iter_mut().for_each(|item| self.fill_strings(item, naming)),
            Value::Object(members) => members.values_mut().for_each(|item| self.fill_strings(item, naming)),
            _ => {}
        }
    }

    fn fill(self, pattern: &str, naming: Naming) -> String {
        let mut filled = String::new();
        for piece in pattern.split('{') {
            match piece.split_once('}') {
                Some((key, rest)) => filled.extend([self.placeholder(key, naming).as_str(), rest]),
                None => filled.push_str(piece),
            }
        }
        filled
    }

    fn placeholder(self, key: &str, naming: Naming) -> String {
        let ids = || Ids::derived(&[naming.account, naming.region, naming.id]);
        let bus = naming.properties["EventBusName"].as_str().unwrap_or("default");
        match key {
            "account" => naming.account.into(),
            "region" => naming.region.into(),
            "id" | "name" => naming.id.into(),
            "lowercase" => naming.id.to_lowercase(),
            "schemeless" => naming.id.trim_start_matches("https://").into(),
            "arn" => self.arn(naming),
            "leaf" => leaf(naming.id).into(),
            "unsuffixed" => {
                let name = naming.id.rsplit(':').next().unwrap_or_default();
                name.rsplit_once('-').map_or(name, |(name, _)| name).into()
            }
            "bus" if bus == "default" => String::new(),
            "bus" => format!("{bus}|"),
            "bus-name" => bus.into(),
            "uuid" => ids().uuid(),
            "suffix" => ids().alphanumeric(6),
            "octet" => ids().below(255).to_string(),
            "hex16" => ids().hex(16),
            "hex17" => ids().hex(17),
            "hex32" => ids().hex(32),
            property => naming.properties[property].as_str().unwrap_or("unnamed").into(),
        }
    }
}

/// The name at the end of an ARN, URL or composite id.
pub(crate) fn leaf(id: &str) -> &str {
    id.rsplit(['/', ':', '|']).next().unwrap_or(id)
}
