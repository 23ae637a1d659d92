//! What every handler and command works with.

use std::sync::{Arc, Mutex};

use aws_config::{BehaviorVersion, ConfigLoader, SdkConfig};
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use jiff::{SignedDuration, Timestamp};

use crate::{
    aws::{Aws, Budget},
    store::Store,
    table::{MemoryTable, Table},
};

/// Which hub this is. Every resource's name follows from these.
#[derive(Debug, Clone)]
pub struct Settings {
    pub name: String,
    pub account: String,
    pub region: String,
    pub partition: String,
    /// How much of each AWS rate quota stackmend may use.
    pub rate_share_percent: u32,
    /// Also publish each message in the chat format.
    pub chat: bool,
}

impl Settings {
    pub const DEFAULT_NAME: &str = "stackmend";

    fn arn(&self, service: &str, resource: &str) -> String {
        format!("arn:{}:{service}:{}:{}:{resource}", self.partition, self.region, self.account)
    }

    /// `entry` is `reconcile` or `approve`.
    pub fn state_machine_arn(&self, entry: &str) -> String {
        self.arn("states", &format!("stateMachine:{}-{entry}", self.name))
    }

    pub fn bus_arn(&self) -> String {
        self.arn("events", &format!("event-bus/{}", self.name))
    }

    pub fn topic_arn(&self, suffix: &str) -> String {
        self.arn("sns", &format!("{}{suffix}", self.name))
    }

    /// Holds the hub's region, because IAM roles are global and each hub has its own.
    pub fn member_role(&self, purpose: &str) -> String {
        format!("{}-{purpose}-{}", self.name, self.region)
    }

    pub fn execution_url(&self, execution: &str) -> String {
        let console = match self.partition.as_str() {
            "aws-cn" => "console.amazonaws.cn",
            "aws-us-gov" => "console.amazonaws-us-gov.com",
            _ => "console.aws.amazon.com",
        };
        format!("https://{console}/states/home?region={}#/v2/executions/details/{execution}", self.region)
    }

    /// What points the command line at this hub.
    pub fn cli_options(&self) -> String {
        let name =
            if self.name == Self::DEFAULT_NAME { String::new() } else { format!(" --name {}", self.name) };
        format!("--region {}{name}", self.region)
    }
}

pub trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }
}

/// The clock and the source of ids and jitter.
#[derive(Clone)]
pub struct Ambient {
    clock: Arc<dyn Clock>,
    random: Arc<Mutex<fastrand::Rng>>,
}

impl Ambient {
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub fn random(&self) -> u128 {
        self.random.lock().expect("nothing panics under this lock").u128(..)
    }

    pub async fn sleep_until(&self, time: Timestamp) {
        if let Ok(wait) = time.duration_since(self.now()).try_into() {
            tokio::time::sleep(wait).await;
        }
    }

    /// Sleeps for between half of `longest` and all of it.
    pub async fn sleep_about(&self, longest: SignedDuration) {
        let share = 0.5 + (self.random() % 1000) as f64 / 2000.0;
        tokio::time::sleep(longest.mul_f64(share).unsigned_abs()).await;
    }
}

#[derive(Clone)]
pub struct Engine {
    pub aws: Aws,
    pub store: Store,
    pub settings: Arc<Settings>,
    pub(crate) ambient: Ambient,
}

impl Engine {
    pub fn new(
        sdk: &SdkConfig,
        settings: Settings,
        table: Arc<dyn Table>,
        clock: Arc<dyn Clock>,
        seed: u64,
    ) -> Self {
        let ambient = Ambient { clock, random: Arc::new(Mutex::new(fastrand::Rng::with_seed(seed))) };
        let store = Store::new(table, ambient.clone());
        let budget = Budget::new(store.clone(), settings.rate_share_percent, ambient.clone());
        let settings = Arc::new(settings);
        Self { aws: Aws::new(sdk, settings.clone(), budget, ambient.clone()), store, settings, ambient }
    }

    /// For the command line, which may have no table, or no right to write to it.
    pub fn with_own_budget(mut self) -> Self {
        let store = Store::new(Arc::new(MemoryTable::default()), self.ambient.clone());
        self.aws.budget = Budget::new(store, self.settings.rate_share_percent, self.ambient.clone());
        self
    }

    /// Forgets the table, for a look at an organization where nothing is deployed.
    pub fn without_table(mut self) -> Self {
        self.store = Store::new(Arc::new(MemoryTable::default()), self.ambient.clone());
        self
    }

    /// Its calls give way to everyone else's.
    pub fn in_background(&self) -> Self {
        let mut engine = self.clone();
        engine.aws.budget.gives_way = true;
        engine
    }

    pub fn now(&self) -> Timestamp {
        self.ambient.now()
    }
}

/// The SDK's usual configuration, on the one TLS stack that is built in.
pub fn sdk_config() -> ConfigLoader {
    let http =
        aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::Ring)).build_https();
    aws_config::defaults(BehaviorVersion::latest()).http_client(http)
}
