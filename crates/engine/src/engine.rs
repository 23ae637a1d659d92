//! What every handler and command works with.

use std::{path::Path, sync::Arc};

use aws_config::{BehaviorVersion, ConfigLoader, SdkConfig};
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use jiff::Timestamp;

use crate::{
    aws::{Aws, Budget},
    base::{Clock, Host, Settings},
    store::Store,
    table::{MemoryTable, Table},
};

#[derive(Clone)]
pub struct Engine {
    pub aws: Aws,
    pub store: Store,
    pub settings: Arc<Settings>,
    /// Where the command line keeps listings between commands.
    pub cache_folder: Option<Arc<Path>>,
    pub(crate) host: Host,
}

impl Engine {
    pub fn new(
        sdk: &SdkConfig,
        settings: Settings,
        table: Arc<dyn Table>,
        clock: Arc<dyn Clock>,
        seed: u64,
    ) -> Self {
        let host = Host::new(clock, seed);
        let store = Store::new(table, host.clone());
        let budget = Budget::new(store.clone(), settings.rate_share_percent, host.clone());
        let settings = Arc::new(settings);
        Self {
            aws: Aws::new(sdk, settings.clone(), budget, host.clone()),
            store,
            settings,
            cache_folder: None,
            host,
        }
    }

    /// For the command line, which may have no table, or no right to write to it.
    pub fn for_one_command(mut self, rate_share_percent: u32, cache_folder: Option<&Path>) -> Self {
        let store = Store::new(Arc::new(MemoryTable::default()), self.host.clone());
        self.aws.budget = Budget::new(store, rate_share_percent, self.host.clone());
        self.aws.read_organization_once();
        self.cache_folder = cache_folder.map(Arc::from);
        self
    }

    /// Forgets the table, for a look at an organization where nothing is deployed.
    pub fn without_table(mut self) -> Self {
        self.store = Store::new(Arc::new(MemoryTable::default()), self.host.clone());
        self
    }

    /// Its calls give way to everyone else's.
    pub fn in_background(&self) -> Self {
        let mut engine = self.clone();
        engine.aws.budget.gives_way = true;
        engine
    }

    /// Also keeps to one shard's share of the hub's quota for STS.
    pub(crate) fn in_a_shard(&self) -> Self {
        let mut engine = self.in_background();
        engine.aws.budget.pace_sessions();
        engine
    }

    pub fn now(&self) -> Timestamp {
        self.host.now()
    }
}

/// The SDK's usual configuration, on the one TLS stack that is built in.
pub fn sdk_config() -> ConfigLoader {
    let http =
        aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::Ring)).build_https();
    aws_config::defaults(BehaviorVersion::latest()).http_client(http)
}
