//! Every call and invocation on the fast bed, and what they would cost.

use std::time::Duration;

use jiff::Timestamp;

use crate::Function;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Journal {
    pub calls: Vec<Call>,
    pub invocations: Vec<Invocation>,
}

/// One request to AWS or to the table.
#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub at: Timestamp,
    /// `None` for the scenario's own engine, which stands for the command line.
    pub caller: Option<Function>,
    /// The member role that signed the request, if the caller assumed one.
    pub role: Option<String>,
    /// As IAM names it: `cloudformation`, `states`, `dynamodb`.
    pub service: String,
    pub action: String,
    pub region: String,
    /// The request body. For the table it is the keys, and for SNS the topic.
    pub request: String,
    /// The HTTP status.
    pub status: u16,
    /// Read or write units, for the table.
    pub units: usize,
}

impl Call {
    pub fn is_table(&self) -> bool {
        self.service == "dynamodb"
    }

    pub fn is_write(&self) -> bool {
        is_write(&self.action)
    }
}

/// Judged by what is known to be a read, so that a new call counts as a write.
pub(super) fn is_write(action: &str) -> bool {
    !["AssumeRole", "Describe", "Detect", "Get", "List", "Query"].iter().any(|verb| action.starts_with(verb))
}

#[derive(Debug, Clone, PartialEq)]
pub struct Invocation {
    pub function: Function,
    pub started: Timestamp,
    /// Simulated: latency and pacing, but no computing.
    pub duration: Duration,
    pub error: Option<String>,
}

/// What AWS would bill, and how near the largest execution came to its limits.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Usage {
    pub transitions: usize,
    pub invocations: usize,
    pub lambda_time: Duration,
    pub longest_invocation: Duration,
    pub read_units: usize,
    pub write_units: usize,
    /// Attempts to write that a partition of the table refused.
    pub throttled_writes: usize,
    pub largest_payload: usize,
    pub longest_history: usize,
}

impl Usage {
    pub(super) fn add(&mut self, calls: &[Call]) {
        for call in calls.iter().filter(|call| call.caller.is_some()) {
            *(if call.is_write() { &mut self.write_units } else { &mut self.read_units }) += call.units;
        }
    }
}
