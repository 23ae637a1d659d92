//! What an EventBridge event says about where to look. Nothing in an event is taken as a fact.

mod caller;
mod cloudformation;
pub mod filters;
pub mod input;
mod matching;
mod organizations;
mod resource_calls;
#[cfg(test)]
mod tests;

use std::str::FromStr;

pub use resource_calls::{ResourceCall, forwarded_calls};
use serde_json::Value;

use crate::model::{AccountId, OuId, Owner, Region, SetName};

#[derive(Debug, Clone, Copy)]
pub struct Envelope<'a> {
    pub source: &'a str,
    pub detail_type: &'a str,
    pub account: Option<&'a str>,
    pub region: Option<&'a str>,
    pub detail: &'a Value,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    Organization {
        /// None: read the whole organization again.
        account: Option<AccountId>,
        /// The event's name, such as `MoveAccount`.
        call: String,
        /// Where a move began and ended.
        ous: Vec<OuId>,
        actor: Option<String>,
    },
    /// An update changed nothing in some stack there. The event does not say which.
    NoOp {
        account: AccountId,
        region: Region,
    },
    StackDeleted {
        account: AccountId,
        region: Region,
        /// A name or an ARN.
        stack: String,
        actor: Option<String>,
    },
    ResourcesChanged {
        account: AccountId,
        region: Region,
        /// The service is global, so the stack may be in any region.
        global: bool,
        /// All are deletions, or all are edits.
        calls: Vec<ResourceCall>,
        /// When a key or a secret goes for good.
        recoverable_until: Option<jiff::Timestamp>,
        actor: Option<String>,
    },
    OperationEnded {
        set: Owner,
    },
    InstancesRemoved {
        set: SetName,
        regions: Vec<Region>,
        actor: Option<String>,
    },
    SetUpdated {
        set: SetName,
        actor: Option<String>,
    },
    /// It was aborted, timed out or failed.
    ExecutionStopped {
        execution: String,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the event has no valid {missing}")]
pub struct Malformed {
    pub missing: String,
}

impl Malformed {
    fn lacking(field: impl Into<String>) -> Self {
        Self { missing: field.into() }
    }
}

/// No name or ARN in AWS is longer.
const MAX_NAME: usize = 2048;

/// `Ok(None)`: the event is well formed and of no concern.
pub fn read(envelope: Envelope) -> Result<Option<Event>, Malformed> {
    // Anyone can copy a detail and its type, but only AWS can send from these sources.
    if !envelope.source.starts_with("aws.") {
        return Ok(None);
    }
    match (envelope.source, envelope.detail_type) {
        ("aws.cloudformation", "CloudFormation StackSet Operation Status Change") => {
            cloudformation::operation_status(envelope)
        }
        ("aws.states", "Step Functions Execution Status Change") => {
            let has_stopped = ["ABORTED", "TIMED_OUT", "FAILED"].contains(&envelope.required("status")?);
            let execution = envelope.required("executionArn")?.into();
            Ok(has_stopped.then_some(Event::ExecutionStopped { execution }))
        }
        (source, "AWS API Call via CloudTrail" | "AWS Service Event via CloudTrail") => {
            let call = envelope.required("eventName")?;
            match source {
                "aws.cloudformation" => cloudformation::call(envelope, call),
                _ if envelope.failed() => Ok(None),
                "aws.organizations" => organizations::call(envelope, call),
                _ => resource_calls::call(envelope, call),
            }
        }
        _ => Ok(None),
    }
}

impl<'a> Envelope<'a> {
    /// The text at a dotted path in the detail.
    fn text(&self, path: &str) -> Option<&'a str> {
        let value = path.split('.').try_fold(self.detail, |value, key| value.get(key))?;
        value.as_str().filter(|text| !text.is_empty())
    }

    fn required(&self, path: &str) -> Result<&'a str, Malformed> {
        self.text(path)
            .filter(|text| text.len() <= MAX_NAME)
            .ok_or_else(|| Malformed::lacking(format!("detail.{path}")))
    }

    fn id<Id: FromStr>(&self, path: &str) -> Result<Id, Malformed> {
        self.required(path)?.parse().map_err(|_| Malformed::lacking(format!("detail.{path}")))
    }

    fn failed(&self) -> bool {
        self.text("errorCode").is_some() || self.text("errorMessage").is_some()
    }

    /// From the envelope, which EventBridge fills in, so that one account cannot speak for another.
    fn origin(&self) -> Result<(AccountId, Region), Malformed> {
        let account =
            self.account.and_then(|text| text.parse().ok()).ok_or_else(|| Malformed::lacking("account"))?;
        let region =
            self.region.and_then(|text| text.parse().ok()).ok_or_else(|| Malformed::lacking("region"))?;
        Ok((account, region))
    }
}
