//! What a scenario can see of the pipeline, in the same shape on both beds.

use std::collections::BTreeMap;

use serde_json::Value;
use strum::{Display, EnumIter};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Function {
    Intake,
    Plan,
    Repair,
    Notify,
}

impl Function {
    pub(crate) fn logical_id(self) -> String {
        format!("{self:?}Function")
    }

    pub(crate) fn from_arn(arn: &str) -> Option<Self> {
        <Self as strum::IntoEnumIterator>::iter().find(|function| arn.ends_with(&format!("-{function}")))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Machine {
    Reconcile,
    Approve,
}

/// Why a task or an execution failed, in Step Functions' terms.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub error: String,
    pub cause: String,
}

impl Failure {
    pub fn new(error: impl Into<String>, cause: impl Into<String>) -> Self {
        Self { error: error.into(), cause: cause.into() }
    }
}

pub type Outcome = Result<Value, Failure>;

#[derive(Debug, Clone, PartialEq)]
pub struct Execution {
    pub arn: String,
    pub machine: Machine,
    pub input: Value,
    /// `None` while it runs.
    pub outcome: Option<Outcome>,
    pub trace: Trace,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Trace {
    /// The top-level states entered, in order. Those inside a Map show only through `tasks`.
    pub states: Vec<String>,
    /// Every invocation, retries included, in the order in which they ended.
    pub tasks: Vec<(Function, Outcome)>,
}

/// An SNS message.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message {
    pub subject: String,
    pub body: String,
    pub attributes: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Reports,
    Chat,
}

/// An event that the pipeline put on the hub's bus for other automation.
#[derive(Debug, Clone, PartialEq)]
pub struct OutcomeEvent {
    pub detail_type: String,
    pub detail: Value,
}
