//! Connects a handler to the Lambda runtime.

use std::{env, sync::Arc};

use lambda_runtime::{Diagnostic, Error, LambdaEvent, service_fn};
use serde_json::Value;
use stackmend_engine::{Engine, LOG_FILTER, Settings, SystemClock, sdk_config, table::DynamoTable};

fn variable(name: &str) -> Result<String, Error> {
    env::var(name)
        .map_err(|error| format!("{name}: {error}. The hub template sets it; deploy that again").into())
}

pub async fn serve(
    handler: impl AsyncFn(&Engine, Value) -> Result<Value, stackmend_engine::Error>,
) -> Result<(), Error> {
    tracing_subscriber::fmt().json().flatten_event(true).with_env_filter(LOG_FILTER).init();
    let settings = Settings {
        name: variable("STACKMEND_NAME")?,
        account: variable("STACKMEND_ACCOUNT")?,
        region: variable("AWS_REGION")?,
        partition: variable("STACKMEND_PARTITION")?,
        rate_share_percent: variable("STACKMEND_RATE_SHARE")?.parse()?,
        shard_above: variable("STACKMEND_SHARD_ABOVE")?.parse()?,
        chat: variable("STACKMEND_CHAT")?.parse()?,
    };
    let sdk = sdk_config().load().await;
    let table = Arc::new(DynamoTable::new(&sdk, &settings.name));
    let engine = Engine::new(&sdk, settings, table, Arc::new(SystemClock), fastrand::u64(..));
    lambda_runtime::run(service_fn(|event: LambdaEvent<Value>| async {
        let diagnostic = |error: stackmend_engine::Error| Diagnostic {
            error_type: error.category().into(),
            error_message: error.to_string(),
        };
        handler(&engine, event.payload).await.map_err(diagnostic)
    }))
    .await
}
