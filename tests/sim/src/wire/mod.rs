//! From an HTTP request to an API call, and from its result to an HTTP response.

mod input;
mod paging;
mod query;

use jiff::Timestamp;
use serde_json::{Value, json};

pub(crate) use input::Input;
pub(crate) use paging::{Page, page_number};

use crate::api::{Invocation, Service};
use crate::error::{ApiError, ApiResult};
use crate::events::GLOBAL_REGION;
use crate::{Actor, Call, Caller, FaultKind, HUB_ACCOUNT, Outcome, Sim};

const LOST: u16 = 504;
/// A generated account's stacks take most of a megabyte, too much to keep for 5,000 accounts.
const ACCOUNTS_KEPT: usize = 512;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Request {
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// The access key, region and service of the signature, which is not itself checked.
    fn credential_scope(&self) -> Option<(&str, &str, &str)> {
        let (_, credential) = self.header("authorization")?.split_once("Credential=")?;
        let mut scope = credential.split('/');
        Some((scope.next()?, scope.nth(1)?, scope.next()?))
    }

    fn decode(&self, signed_service: &str) -> (Service, String, Value) {
        let json_body = || serde_json::from_slice(&self.body).unwrap_or_else(|_| json!({}));
        // Its calls differ by their paths, and this is the only one that is simulated.
        if signed_service == Service::Account.name() {
            return (Service::Account, "ListRegions".into(), json_body());
        }
        if let Some(target) = self.header("x-amz-target") {
            let params = json_body();
            if let Some(api) = target.strip_prefix("AmazonSQS.") {
                return (Service::Sqs, api.into(), params);
            }
            let api = target.strip_prefix("AWSOrganizationsV20161128.").unwrap_or(target);
            return (Service::Organizations, api.into(), params);
        }
        let (api, params) = query::decode(&self.body);
        let service =
            [Service::Sts, Service::Iam, Service::Sns].into_iter().find(|one| one.name() == signed_service);
        (service.unwrap_or(Service::CloudFormation), api, params)
    }
}

impl Response {
    /// Whether this stands for an answer that never arrived; see [`FaultKind::LoseResponse`].
    pub fn is_lost(&self) -> bool {
        self.status == LOST
    }
}

impl Sim {
    /// Advances to `now`, then answers one request to any of the simulated services.
    pub fn handle(&mut self, request: Request, now: Timestamp) -> Response {
        self.advance(now);
        let request_id = self.trace_ids.uuid();
        let scope = request.credential_scope();
        let (service, api, params) = request.decode(scope.map_or("", |(_, _, service)| service));
        let Some((access_key, region, _)) = scope else {
            let error = ApiError::new(403, "MissingAuthenticationToken", "The request is not signed");
            return encode(service, &api, Err(error), &request_id);
        };
        // An SDK signs for us-east-1 at IAM's own endpoint, but for its region at any other, such as this.
        let region = if matches!(service, Service::Iam | Service::Account) { GLOBAL_REGION } else { region };
        let (caller, expiry) = self.sessions.get(access_key).cloned().unwrap_or_else(|| {
            (
                Caller {
                    account: HUB_ACCOUNT.into(),
                    role: None,
                    access_key: access_key.into(),
                    session_policy: None,
                },
                Timestamp::MAX,
            )
        });
        let actor = Actor::Api(caller.clone());
        let call = Invocation {
            service,
            api: &api,
            region,
            caller: &caller,
            actor: &actor,
            input: Input::new(&params),
        };
        let was_instantiated = self.account(&caller.account).estate.is_instantiated();
        let (result, outcome) = self.answer(&call, expiry);
        if !was_instantiated && self.account(&caller.account).estate.is_instantiated() {
            self.keep_in_memory(&caller.account);
        }
        let response = match outcome {
            Outcome::Lost => Response { status: LOST, headers: Vec::new(), body: Vec::new() },
            _ => encode(service, &api, result, &request_id),
        };
        let (write, region, service) = (call.is_write(), region.to_string(), service.name());
        self.calls.push(Call {
            at: self.now,
            caller,
            region,
            service,
            api: api.clone(),
            params,
            outcome,
            write,
        });
        self.run_hooks(&api);
        response
    }

    fn keep_in_memory(&mut self, account: &str) {
        self.accounts_read.push_back(account.into());
        if self.accounts_read.len() > ACCOUNTS_KEPT
            && let Some(oldest) = self.accounts_read.pop_front()
        {
            self.account_mut(&oldest).estate.forget_if_unchanged();
        }
    }

    fn answer(&mut self, call: &Invocation, expiry: Timestamp) -> (ApiResult, Outcome) {
        if !self.buckets.admit(self.settings.rate_limits, call, self.now) {
            return (Err(call.throttled()), Outcome::RateLimited);
        }
        let fault = self.fault_for(call);
        let result = match fault {
            Some(FaultKind::Throttle) => Err(call.throttled()),
            Some(FaultKind::Deny) => Err(call.denied()),
            Some(FaultKind::ServerError) => Err(call.server_error()),
            _ if self.settings.sessions_expire && expiry <= self.now => Err(ApiError::new(
                403,
                "ExpiredToken",
                "The security token included in the request is expired",
            )),
            _ => self.invoke(call),
        };
        let outcome = match &result {
            Err(error) => Outcome::Error(error.code),
            Ok(_) if fault == Some(FaultKind::LoseResponse) => Outcome::Lost,
            Ok(_) => Outcome::Ok,
        };
        (result, outcome)
    }
}

fn encode(service: Service, api: &str, result: ApiResult, request_id: &str) -> Response {
    let status = result.as_ref().map_or_else(|error| error.status, |_| 200);
    let mut headers = vec![("x-amzn-requestid".into(), request_id.into())];
    let (content_type, body) = match (service, result) {
        (Service::Sqs, result) => {
            let mut body = result.unwrap_or_else(|error| {
                headers.push(("x-amzn-query-error".into(), sqs_query_error(&error)));
                json!({"__type": format!("com.amazonaws.sqs#{}", error.code), "message": error.message})
            });
            drop_nulls(&mut body);
            ("application/x-amz-json-1.0", body.to_string())
        }
        (Service::Organizations, result) => {
            let mut body =
                result.unwrap_or_else(|error| json!({"__type": error.code, "Message": error.message}));
            drop_nulls(&mut body);
            ("application/x-amz-json-1.1", body.to_string())
        }
        (Service::Account, result) => {
            let mut body = result.unwrap_or_else(|error| {
                headers.push(("x-amzn-errortype".into(), error.code.into()));
                json!({"message": error.message})
            });
            drop_nulls(&mut body);
            ("application/json", body.to_string())
        }
        (_, Ok(output)) => ("text/xml", query::encode_output(service, api, &output, request_id)),
        (_, Err(error)) => ("text/xml", query::encode_error(service, &error, request_id)),
    };
    headers.insert(0, ("content-type".into(), content_type.into()));
    Response { status, headers, body: body.into_bytes() }
}

/// SQS also sends the code of its older protocol, and that is the one which the SDKs report.
fn sqs_query_error(error: &ApiError) -> String {
    let code = if error.code == "QueueDoesNotExist" {
        "AWS.SimpleQueueService.NonExistentQueue"
    } else {
        error.code
    };
    format!("{code};{}", if error.status < 500 { "Sender" } else { "Receiver" })
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
