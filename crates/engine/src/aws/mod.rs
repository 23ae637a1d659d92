//! The AWS adapters. Every attempt of every call goes through the rate budget and is counted.

mod budget;

mod control_policies;
mod drift;
mod forwarding;
mod live_properties;
mod members;
mod messaging;
mod operation_progress;
mod operations;
mod organizations;
mod output_consumers;
mod policies;
mod region_order;
mod regions;
mod role_users;
mod set_listing;
mod stack_sets;
mod stack_writes;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use aws_config::{SdkConfig, retry::RetryConfig, timeout::TimeoutConfig};
use aws_smithy_runtime_api::client::{orchestrator::HttpResponse, result::SdkError};
use aws_smithy_types::{DateTime, error::metadata::ProvideErrorMetadata};
pub(crate) use budget::Budget;

use jiff::{SignedDuration, Timestamp};
pub use organizations::AccountListing;
pub use regions::SetsElsewhere;
use stackmend_core::model::AccountRegion;

pub use crate::base::CallError;
use crate::base::{Host, Settings};

/// No request is in flight for longer.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(30);
const ATTEMPTS: u32 = 5;

#[derive(Clone)]
pub struct Aws {
    sdk: SdkConfig,
    settings: Arc<Settings>,
    pub(crate) budget: Budget,
    host: Host,
    cloudformation: aws_sdk_cloudformation::Client,
    organizations: aws_sdk_organizations::Client,
    sts: aws_sdk_sts::Client,
    /// A role other than the member template's to read member accounts with.
    pub read_role: Option<String>,
    /// Only CloudFormation's records of a stack's own region are read, and no resource, role or other region.
    /// For a report where no hub is deployed, so that no repair can follow.
    pub reads_only_stacks: bool,
    read_once: Option<organizations::ReadOnce>,
    sessions: Arc<members::Sessions>,
    self_managed_roles: Arc<role_users::SelfManagedRoles>,
    consuming_sets: Arc<output_consumers::ConsumingSets>,
    calls: Arc<Mutex<BTreeMap<&'static str, u64>>>,
}

impl Aws {
    pub(crate) fn new(sdk: &SdkConfig, settings: Arc<Settings>, budget: Budget, host: Host) -> Self {
        // The SDK's own retries would pass the budget by, and could repeat a write behind our back.
        let timeouts = TimeoutConfig::builder()
            .connect_timeout(Duration::from_secs(5))
            .operation_timeout(CALL_TIMEOUT)
            .build();
        let sdk = sdk.to_builder().retry_config(RetryConfig::disabled()).timeout_config(timeouts).build();
        Self {
            cloudformation: aws_sdk_cloudformation::Client::new(&sdk),
            organizations: aws_sdk_organizations::Client::new(&sdk),
            sts: aws_sdk_sts::Client::new(&sdk),
            sdk,
            settings,
            budget,
            host,
            read_role: None,
            reads_only_stacks: false,
            read_once: None,
            sessions: Arc::default(),
            self_managed_roles: Arc::default(),
            consuming_sets: Arc::default(),
            calls: Arc::default(),
        }
    }

    /// The attempts made so far, by IAM action.
    pub fn calls(&self) -> BTreeMap<&'static str, u64> {
        self.calls.lock().expect("nothing panics under this lock").clone()
    }

    /// `member` is where the quota is counted, if not in the hub.
    async fn admit(&self, action: &'static str, member: Option<&AccountRegion>) -> Result<(), CallError> {
        self.budget.take(action, member).await.map_err(|error| CallError::unsent(action, error))?;
        *self.calls.lock().expect("nothing panics under this lock").entry(action).or_default() += 1;
        Ok(())
    }

    /// For calls that are safe to repeat.
    async fn call<T, E, F>(
        &self,
        action: &'static str,
        member: Option<&AccountRegion>,
        send: impl Fn() -> F,
    ) -> Result<T, CallError>
    where
        F: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
        E: ProvideErrorMetadata + std::error::Error + Send + Sync + 'static,
    {
        let mut attempt = 1;
        loop {
            self.admit(action, member).await?;
            // The SDK's futures are large, and deep chains of them overflow the stack.
            match Box::pin(send()).await.map_err(|error| CallError::new(action, error)) {
                Err(error) if error.is_transient() && attempt < ATTEMPTS => {
                    self.host.sleep_about(SignedDuration::from_millis(250 << attempt)).await;
                    attempt += 1;
                }
                result => return result,
            }
        }
    }
}

/// Reads every page of a listing. A page may be empty and still have a next one.
macro_rules! all_pages {
    ($aws:expr, $action:literal, $member:expr, $request:expr, $items:ident) => {{
        let (request, mut token, mut items) = ($request, None, Vec::new());
        loop {
            match $aws.call($action, $member, || request.clone().set_next_token(token.clone()).send()).await {
                Ok(page) => {
                    items.extend(page.$items.into_iter().flatten());
                    token = page.next_token.filter(|token| !token.is_empty());
                    if token.is_none() {
                        break Ok(items);
                    }
                }
                Err(error) => break Err(error),
            }
        }
    }};
}
use all_pages;

/// An id from a reply. A reply without it is not to be acted on.
fn required<T: std::str::FromStr>(
    action: &'static str,
    field: &str,
    text: Option<&str>,
) -> Result<T, CallError> {
    text.and_then(|text| text.parse().ok())
        .ok_or_else(|| CallError::unusable_reply(action, format!("the reply has no valid {field}")))
}

fn timestamp(time: Option<DateTime>) -> Timestamp {
    time.and_then(|time| Timestamp::from_nanosecond(time.as_nanos()).ok()).unwrap_or_default()
}
