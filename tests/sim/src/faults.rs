//! Injected failures of single requests, and actions timed by the requests themselves.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::Sim;
use crate::api::Invocation;
use crate::sim::Deferred;
use crate::wire::page_number;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FaultKind {
    Throttle,
    Deny,
    ServerError,
    /// The request is carried out, and the caller gets an empty 504.
    LoseResponse,
}

/// Hits every matching request until `times` or `until` ends it. The API `*` matches all.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    kind: FaultKind,
    api: String,
    account: Option<String>,
    mentioning: Option<String>,
    page: Option<usize>,
    #[serde(default)]
    skip: u32,
    times: Option<u32>,
    until: Option<Timestamp>,
}

impl Fault {
    pub fn new(kind: FaultKind, api: &str) -> Self {
        let api = api.into();
        Self { kind, api, account: None, mentioning: None, page: None, skip: 0, times: None, until: None }
    }

    pub fn throttle(api: &str) -> Self {
        Self::new(FaultKind::Throttle, api)
    }

    pub fn deny(api: &str) -> Self {
        Self::new(FaultKind::Deny, api)
    }

    pub fn server_error(api: &str) -> Self {
        Self::new(FaultKind::ServerError, api)
    }

    /// Loses one response, unless `times` says otherwise.
    pub fn lose_response(api: &str) -> Self {
        Self::new(FaultKind::LoseResponse, api).times(1)
    }

    /// Only requests made in this account, or that name it.
    pub fn in_account(self, account: &str) -> Self {
        Self { account: Some(account.into()), ..self }
    }

    /// Only requests with a parameter that contains this text, such as a set's name or an OU's id.
    pub fn mentioning(self, text: &str) -> Self {
        Self { mentioning: Some(text.into()), ..self }
    }

    /// Only this page of a listing, counted from 1.
    pub fn on_page(self, page: usize) -> Self {
        Self { page: Some(page), ..self }
    }

    /// Lets this many matching requests pass first.
    pub fn skip(self, skip: u32) -> Self {
        Self { skip, ..self }
    }

    pub fn times(self, times: u32) -> Self {
        Self { times: Some(times), ..self }
    }

    pub fn until(self, until: Timestamp) -> Self {
        Self { until: Some(until), ..self }
    }

    fn matches(&self, call: &Invocation) -> bool {
        let params = call.input.raw();
        (self.api == "*" || self.api == call.api)
            && self.account.as_ref().is_none_or(|id| *id == call.caller.account || mentions(params, id))
            && self.mentioning.as_ref().is_none_or(|text| mentions(params, text))
            && self.page.is_none_or(|page| page == page_number(call.input))
    }
}

fn mentions(params: &Value, text: &str) -> bool {
    match params {
        Value::String(value) => value.contains(text),
        Value::Array(items) => items.iter().any(|item| mentions(item, text)),
        Value::Object(members) => {
            members.iter().any(|(key, item)| key != "NextToken" && mentions(item, text))
        }
        _ => false,
    }
}

pub(crate) struct Hook {
    api: String,
    calls_left: u32,
    action: Deferred,
}

impl Sim {
    pub fn inject(&mut self, fault: Fault) {
        self.faults.push(fault);
    }

    pub fn clear_faults(&mut self) {
        self.faults.clear();
    }

    /// Runs `action` right after the answer to the `count`th request for `api` from now, so that
    /// the organization can change in the middle of a read.
    pub fn after_calls(&mut self, api: &str, count: u32, action: impl FnOnce(&mut Sim) + Send + 'static) {
        self.hooks.push(Hook { api: api.into(), calls_left: count, action: Box::new(action) });
    }

    pub(crate) fn fault_for(&mut self, call: &Invocation) -> Option<FaultKind> {
        let now = self.now;
        self.faults.retain(|fault| fault.times != Some(0) && fault.until.is_none_or(|until| now < until));
        for fault in self.faults.iter_mut().filter(|fault| fault.matches(call)) {
            if fault.skip > 0 {
                fault.skip -= 1;
                continue;
            }
            fault.times = fault.times.map(|times| times - 1);
            return Some(fault.kind);
        }
        None
    }

    pub(crate) fn run_hooks(&mut self, api: &str) {
        for hook in self.hooks.iter_mut().filter(|hook| hook.api == api || hook.api == "*") {
            hook.calls_left = hook.calls_left.saturating_sub(1);
        }
        let due: Vec<Hook> = self.hooks.extract_if(.., |hook| hook.calls_left == 0).collect();
        for hook in due {
            (hook.action)(self);
        }
    }
}
