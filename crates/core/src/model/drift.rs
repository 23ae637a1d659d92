//! A stack's resources as they really are: drift detection's results, and the policies that are read directly.

use crate::model::Resource;

/// What one run of drift detection gave. A resource that it did not check has no result.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Drift {
    pub results: Vec<(Resource, DriftStatus)>,
    /// AWS's reason, if the run failed in whole or in part.
    pub failure: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum DriftStatus {
    InSync,
    Deleted,
    Modified(Modification),
    /// With AWS's reason.
    Unknown(String),
}

/// Holds property values, so it is never stored or put in a message.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Modification {
    pub differences: Vec<PropertyDifference>,
    /// All the properties that were compared, as JSON.
    pub expected: Option<String>,
    pub actual: Option<String>,
}

/// What one resource really has.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LiveProperties {
    /// With no differences if it is in sync.
    Shown(Modification),
    /// AWS cannot check this resource.
    NotShown,
    Deleted,
    /// Nobody asked AWS, and the template stands in: good enough for a report, and never for a write.
    NotRead,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PropertyDifference {
    /// Such as `/Policies/0/PolicyName`.
    pub path: String,
    pub expected: String,
    pub actual: String,
    pub is_addition: bool,
}

impl PropertyDifference {
    /// The top-level property. What lies below it may be named after a parameter's value.
    pub fn property(&self) -> &str {
        self.path.trim_start_matches('/').split('/').next().unwrap_or_default()
    }
}

impl Drift {
    pub fn of(&self, resource: &Resource) -> Option<&DriftStatus> {
        self.results.iter().find(|(it, _)| it.logical_id == resource.logical_id).map(|(_, status)| status)
    }

    pub fn deleted(&self) -> impl Iterator<Item = &Resource> {
        self.results
            .iter()
            .filter(|(_, status)| *status == DriftStatus::Deleted)
            .map(|(resource, _)| resource)
    }

    pub fn modified(&self) -> impl Iterator<Item = (&Resource, &Modification)> {
        self.results.iter().filter_map(|(resource, status)| match status {
            DriftStatus::Modified(modification) => Some((resource, modification)),
            DriftStatus::InSync | DriftStatus::Deleted | DriftStatus::Unknown(_) => None,
        })
    }
}

/// Where a policy resource puts its document.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum PolicyHolder {
    Role { name: String, policy: String },
    User { name: String, policy: String },
    Group { name: String, policy: String },
    Queue { url: String },
    Topic { arn: String },
}

impl PolicyHolder {
    /// The physical id that it has as a stack's resource.
    pub fn id(&self) -> &str {
        match self {
            Self::Role { name, .. } | Self::User { name, .. } | Self::Group { name, .. } => name,
            Self::Queue { url } => url,
            Self::Topic { arn } => arn,
        }
    }
}
