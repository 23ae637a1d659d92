//! The SDK's HTTP client on the fast bed. No request leaves the process.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_smithy_async::rt::sleep::TokioSleep;
use aws_smithy_async::time::TimeSource;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use stackmend_engine::Clock;
use stackmend_sim::{Request, Response};

use super::cloud::PausedClock;
use super::faults::Moment;
use super::journal::Call;
use super::lambda::Caller;
use super::services;

pub(super) fn sdk_config(caller: &Arc<Caller>) -> SdkConfig {
    let connector = SharedHttpConnector::new(Wire(caller.clone()));
    SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new(caller.cloud.hub.region.clone()))
        .endpoint_url("http://127.0.0.1")
        .credentials_provider(SharedCredentialsProvider::new(Credentials::new(
            "test", "test", None, None, "bed",
        )))
        .http_client(http_client_fn(move |_, _| connector.clone()))
        .sleep_impl(TokioSleep::new())
        .time_source(caller.cloud.clock)
        .build()
}

impl TimeSource for PausedClock {
    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Clock::now(self).as_duration().unsigned_abs()
    }
}

struct Wire(Arc<Caller>);

impl fmt::Debug for Wire {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Wire")
    }
}

impl HttpConnector for Wire {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let caller = self.0.clone();
        HttpConnectorFuture::new(async move { exchange(&caller, &request).await })
    }
}

async fn exchange(caller: &Caller, request: &HttpRequest) -> Result<HttpResponse, ConnectorError> {
    let cloud = &caller.cloud;
    let body =
        str::from_utf8(request.body().bytes().expect("no request streams")).expect("requests are text");
    let [key, region, service] = signing_scope(request);
    let action = match request.headers().get("x-amz-target") {
        Some(target) => target.rsplit('.').next().unwrap_or_default().to_owned(),
        // Its calls differ by their paths, and this is the only one that is made.
        None if service == "account" => "ListRegions".into(),
        None => form_field(body, "Action"),
    };

    let strike = caller.begin(&action, false).await;
    let reply = services::answer(cloud, service, &action, body).map(|(status, body)| Response {
        status,
        headers: Vec::new(),
        body: body.into(),
    });
    let reply = reply.unwrap_or_else(|| {
        let headers = request.headers().iter().map(|(name, value)| (name.into(), value.into())).collect();
        cloud.sim().handle(Request { headers, body: body.into() }, cloud.now())
    });
    if action == "AssumeRole"
        && let Some(issued) = between(&String::from_utf8_lossy(&reply.body), "<AccessKeyId>", "<")
    {
        cloud.state().roles.insert(issued.into(), form_field(body, "RoleArn"));
    }
    // The SDK sends a message's attributes in an order that no seed decides.
    let recorded = if action == "Publish" { form_field(body, "TopicArn") } else { body.into() };
    let role = cloud.state().roles.get(key).cloned();
    caller.record(Call {
        role,
        region: region.into(),
        status: reply.status,
        ..caller.call(service, &action, recorded)
    });
    caller.crash_if(strike, Moment::After).await;
    if reply.is_lost() {
        return Err(ConnectorError::io("the connection was reset".into()));
    }
    let mut response =
        HttpResponse::new(reply.status.try_into().expect("an HTTP status"), SdkBody::from(reply.body));
    for (name, value) in reply.headers {
        response.headers_mut().insert(name, value);
    }
    Ok(response)
}

/// The access key, the region and the service.
fn signing_scope(request: &HttpRequest) -> [&str; 3] {
    let scope = request.headers().get("authorization").and_then(|header| between(header, "Credential=", ","));
    match scope.expect("every request is signed").split('/').collect::<Vec<_>>()[..] {
        [key, _, region, service, _] => [key, region, service],
        _ => panic!("{scope:?} is not a signing scope"),
    }
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

fn form_field(body: &str, name: &str) -> String {
    let field = form_urlencoded::parse(body.as_bytes()).find(|(key, _)| key == name);
    field.unwrap_or_else(|| panic!("the request has no {name}")).1.into_owned()
}
