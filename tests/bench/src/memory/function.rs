//! A process that holds one function and nothing else. AWS and the table are at the other end of its pipes.

use std::io::{stdin, stdout};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_smithy_async::rt::sleep::TokioSleep;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use stackmend_beds::infra::Template;
use stackmend_beds::{BedKind, NAME};
use stackmend_engine::table::{Item, Key, Page, Table, TableError, Write};
use stackmend_engine::{Clock, Engine, Settings, handlers};
use stackmend_sim::HUB_ACCOUNT;
use tokio::time::Instant;

use super::protocol::{Invocation, PlainItem, Request, receive, send};

const REGION: &str = "us-east-1";

/// Holds the start of the invocation, by the calendar and by tokio's paused clock.
#[derive(Debug, Clone)]
struct Pipes(Arc<Mutex<(Timestamp, Instant)>>);

impl Pipes {
    /// Blocks, so that the paused clock stands still meanwhile.
    fn ask<T: DeserializeOwned>(&self, request: Request) -> T {
        send(stdout().lock(), &(self.now(), request));
        receive(stdin().lock()).expect("the benchmark answers")
    }
}

impl Clock for Pipes {
    fn now(&self) -> Timestamp {
        let (start, origin) = *self.0.lock().unwrap();
        start + origin.elapsed()
    }
}

impl HttpConnector for Pipes {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let headers = request.headers().iter().map(|(name, value)| (name.into(), value.into())).collect();
        let body = String::from_utf8_lossy(request.body().bytes().expect("no request streams")).into();
        let (status, body): (u16, String) = self.ask(Request::Aws { headers, body });
        // The latency lets concurrent replies pile up, as they would on a network.
        HttpConnectorFuture::new(async move {
            tokio::time::sleep(std::time::Duration::from_millis(40)).await;
            Ok(HttpResponse::new(status.try_into().expect("an HTTP status"), body.into()))
        })
    }
}

#[async_trait]
impl Table for Pipes {
    async fn get(&self, key: &Key) -> Result<Option<Item>, TableError> {
        Ok(self.ask::<Option<PlainItem>>(Request::Get((key.pk.clone(), key.sk.clone()))).map(Item::from))
    }

    async fn query(&self, pk: &str, after: Option<&str>) -> Result<Page, TableError> {
        let (items, next): (Vec<PlainItem>, _) =
            self.ask(Request::Query { pk: pk.into(), after: after.map(Into::into) });
        Ok(Page { items: items.into_iter().map(Item::from).collect(), next })
    }

    async fn dated_items(&self, _: u64, _: &str) -> Result<Vec<Item>, TableError> {
        Err(TableError::Invalid("no function is granted the index".into()))
    }

    async fn transact(&self, writes: Vec<Write>) -> Result<(), TableError> {
        let landed: bool = self.ask(Request::Transact(writes.into_iter().map(Into::into).collect()));
        if landed { Ok(()) } else { Err(TableError::Conflict) }
    }
}

fn engine(pipes: &Pipes) -> Engine {
    let connector = SharedHttpConnector::new(pipes.clone());
    let sdk = SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new(REGION))
        .endpoint_url("http://127.0.0.1")
        .credentials_provider(SharedCredentialsProvider::new(Credentials::new(
            "test", "test", None, None, "bench",
        )))
        .http_client(http_client_fn(move |_, _| connector.clone()))
        .sleep_impl(TokioSleep::new())
        .time_source(aws_smithy_async::time::SystemTimeSource::new())
        .build();
    let settings = Settings {
        name: NAME.into(),
        account: HUB_ACCOUNT.into(),
        region: REGION.into(),
        partition: "aws".into(),
        rate_share_percent: 50,
        shard_above: Template::hub().default_of("ShardAbove") as usize,
        chat: false,
    };
    Engine::new(&sdk, settings, Arc::new(pipes.clone()), Arc::new(pipes.clone()), std::process::id().into())
}

/// The most that this process has had resident, code included. Linux only.
fn peak_bytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").expect("memory is measured through /proc");
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    kilobytes.and_then(|number| number.trim().parse::<usize>().ok()).expect("a high-water mark") * 1024
}

/// Takes one invocation after another, as a warm Lambda does.
pub fn serve() {
    BedKind::Fast.run(async {
        let pipes = Pipes(Arc::new(Mutex::new((Timestamp::UNIX_EPOCH, Instant::now()))));
        let engine = engine(&pipes);
        loop {
            let Some(Invocation { function, payload, now }) = receive(stdin().lock()) else { return };
            *pipes.0.lock().unwrap() = (now, Instant::now());
            let result = match function.as_str() {
                _ if let Some(input) = payload.get("preview") => {
                    Ok(super::preview::run(&engine, input).await)
                }
                _ if payload.get("command").is_some() => super::plan_command::run(&engine).await,
                "intake" => handlers::intake(&engine, payload).await,
                "plan" => handlers::plan(&engine, payload).await,
                "repair" => handlers::repair(&engine, payload).await,
                "notify" => handlers::notify(&engine, payload).await,
                other => panic!("there is no function {other}"),
            };
            if let Some(output) = result.as_ref().ok().filter(|_| function == "notify") {
                handlers::metrics(&engine, output).await.expect("the metrics can be read");
            }
            let result = result.map_err(|error| error.to_string());
            pipes.ask::<()>(Request::Finish { result, peak_bytes: peak_bytes() });
        }
    });
}
