//! A read that failed.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Why something could not be read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReadError {
    /// The IAM action, such as `cloudformation:DescribeStacks`.
    pub call: String,
    #[serde(rename = "trouble")]
    pub kind: ErrorKind,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ErrorKind {
    Denied,
    /// The credentials are missing, wrong or expired. A region that is not enabled looks the same.
    Unauthenticated,
    Throttled,
    Unavailable,
    Refused,
}

impl ReadError {
    /// Stands for CloudFormation's own read of a resource during drift detection.
    pub const RESOURCE_DRIFT: &str = "cloudformation:DetectStackResourceDrift";

    /// Stands for an item of stackmend's own table that was fetched, and cannot be read.
    pub const STORED_ITEM: &str = "dynamodb:GetItem";

    /// Stands for a shard of a sweep that did not get to its accounts.
    pub const SHARD: &str = "lambda:InvokeFunction";

    pub fn is_of_stored_item(&self) -> bool {
        self.call == Self::STORED_ITEM && self.kind == ErrorKind::Refused
    }

    /// Whether, on a set's own finding, it kept the whole set from being examined.
    pub fn hides_whole_set(&self) -> bool {
        self.call.starts_with("cloudformation:") || self.is_of_stored_item()
    }

    pub fn lacks_the_member_role(&self) -> bool {
        self.call == "sts:AssumeRole" && !self.is_transient()
    }

    pub fn is_transient(&self) -> bool {
        matches!(self.kind, ErrorKind::Throttled | ErrorKind::Unavailable)
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { call, kind, detail } = self;
        if self.is_of_stored_item() {
            return f.write_str(detail);
        }
        write!(f, "{call} failed ({detail}). ")?;
        match kind {
            ErrorKind::Denied if call == "sts:AssumeRole" => {
                write!(f, "Deploy the member template to this account, and check whom its roles trust")
            }
            ErrorKind::Denied if call == Self::RESOURCE_DRIFT => write!(
                f,
                "Give the member read role the permission that AWS names (MemberReadPolicy), and check that no SCP denies it"
            ),
            ErrorKind::Denied if call == "account:ListRegions" || call == "iam:ListRoles" => write!(
                f,
                "Deploy this release's member template, which gives the read role this permission, and check that no SCP denies it"
            ),
            ErrorKind::Denied => write!(f, "Grant the permission {call}, and check that no SCP denies it"),
            ErrorKind::Unauthenticated => {
                write!(f, "Renew the credentials, or enable the region if it is an opt-in one")
            }
            ErrorKind::Throttled | ErrorKind::Unavailable => {
                write!(f, "This usually passes; try again later")
            }
            ErrorKind::Refused => write!(f, "Remove that cause, then run again"),
        }
    }
}

pub type Read<T> = Result<T, ReadError>;
