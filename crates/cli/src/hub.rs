//! Finds the hub: whose credentials these are, and whether stackmend is deployed there.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use aws_config::{
    SdkConfig, profile::ProfileFileCredentialsProvider, provider_config::ProviderConfig, retry::RetryConfig,
    timeout::TimeoutConfig,
};
use aws_sdk_sts::config::SharedCredentialsProvider;
use serde_json::Value;
use stackmend_core::{
    events::filters::region_hint,
    model::{ErrorKind, Region},
};
use stackmend_engine::{
    Engine, Settings, SystemClock,
    aws::{CALL_TIMEOUT, CallError},
    sdk_config,
    table::{DynamoTable, Key, Table, TableError},
};

use crate::{folders, view::output::note};

const TABLE_PROBE_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct HubArgs {
    /// The AWS profile of the account that holds the StackSets
    #[arg(long, global = true)]
    profile: Option<String>,
    /// The region that holds the StackSets
    #[arg(long, global = true)]
    region: Option<Region>,
    /// The Name that the hub was deployed with
    #[arg(long, global = true, default_value = Settings::DEFAULT_NAME)]
    name: String,
    /// How much of each AWS rate quota to use. A deployed hub and other tools need the rest
    #[arg(long, global = true, value_name = "PERCENT", default_value_t = 50)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=100))]
    rate_share: u32,
    /// Neither read nor write the listings of instances that are kept on this computer
    #[arg(long, global = true)]
    no_cache: bool,
}

#[derive(clap::Args)]
pub struct MemberRole {
    /// Read member accounts through this role, in place of the member template's
    #[arg(long, value_name = "NAME")]
    member_role: Option<String>,
}

pub struct Hub {
    pub engine: Engine,
    pub sdk: SdkConfig,
    /// The ARN of whoever runs the command.
    pub caller: String,
    /// Why the table is not used, where it is not.
    pub no_table: Option<String>,
}

impl HubArgs {
    /// For what needs no table.
    pub async fn organization(&self) -> Result<Hub> {
        let mut hub = self.connect().await?;
        hub.engine = hub.engine.without_table();
        Ok(hub)
    }

    /// For what is better with the table, and works without.
    pub async fn deployed_or_not(&self) -> Result<Hub> {
        let mut hub = self.connect().await?;
        let once = hub.sdk.to_builder().retry_config(RetryConfig::disabled());
        let once =
            once.timeout_config(TimeoutConfig::builder().operation_timeout(TABLE_PROBE_TIMEOUT).build());
        if let Err(error) = self.probe_table(&once.build()).await {
            let why = match error.kind {
                _ if is_absent(&error) => hub.not_deployed(),
                ErrorKind::Denied => format!("{} is denied on the table {}", error.action, self.name),
                _ => format!("the table {} cannot be reached ({})", self.name, error.read_error().detail),
            };
            hub.engine.aws.reads_only_stacks = is_absent(&error);
            let unread = match hub.engine.aws.reads_only_stacks {
                true => {
                    " Real retentions, and service roles in other regions, are not read, so a hub may hold more."
                }
                false => "",
            };
            note(format!("note: {why}; going on without a pushed policy or history.{unread}"));
            hub.no_table = Some(why);
            hub.engine = hub.engine.without_table();
        }
        Ok(hub)
    }

    /// For what needs no hub, and must not take a table that cannot be read for an absent one.
    pub async fn deployed_or_absent(&self, lacking: &str) -> Result<Hub> {
        let mut hub = self.connect().await?;
        match self.probe_table(&hub.sdk).await {
            Err(error) if is_absent(&error) => {
                let why = hub.not_deployed();
                note(format!("note: {why}; going on without {lacking}."));
                hub.no_table = Some(why);
                hub.engine = hub.engine.without_table();
            }
            probed => probed?,
        }
        Ok(hub)
    }

    pub async fn deployed(&self) -> Result<Hub> {
        let hub = self.connect().await?;
        match self.probe_table(&hub.sdk).await {
            Err(error) if is_absent(&error) => {
                bail!(
                    "{}. Deploy the hub, or point at it with --profile, --region and --name",
                    hub.not_deployed()
                )
            }
            Err(error) => Err(error.into()),
            Ok(()) => Ok(hub),
        }
    }

    async fn probe_table(&self, sdk: &SdkConfig) -> Result<(), CallError> {
        match DynamoTable::new(sdk, &self.name).get(&Key::new("policy", "current")).await {
            Err(TableError::Call(error)) => Err(error),
            _ => Ok(()),
        }
    }

    async fn sdk(&self) -> SdkConfig {
        let mut loader =
            sdk_config().timeout_config(TimeoutConfig::builder().operation_timeout(CALL_TIMEOUT).build());
        if let Some(profile) = &self.profile {
            loader = loader.profile_name(profile);
        }
        if let Some(region) = &self.region {
            loader = loader.region(aws_config::Region::new(region.to_string()));
        }
        let sdk = loader.load().await;
        let Some((profile, http)) = self.profile.as_ref().zip(sdk.http_client()) else { return sdk };
        // The SDK prefers keys in the environment, which may be another account's. The AWS CLI does not.
        let config =
            ProviderConfig::without_region().with_region(sdk.region().cloned()).with_http_client(http);
        let provider =
            ProfileFileCredentialsProvider::builder().configure(&config).profile_name(profile).build();
        sdk.into_builder().credentials_provider(SharedCredentialsProvider::new(provider)).build()
    }

    async fn connect(&self) -> Result<Hub> {
        let sdk = self.sdk().await;
        let region = sdk.region().context(
            "no region is set. Pass --region with the region that holds the StackSets, or check the profile",
        )?;
        let identity = aws_sdk_sts::Client::new(&sdk).get_caller_identity().send().await;
        let identity = identity
            .map_err(|error| unidentified(CallError::new("sts:GetCallerIdentity", error), region.as_ref()))?;
        let (account, caller) = (identity.account.zip(identity.arn))
            .context("sts:GetCallerIdentity named no account. Check AWS_ENDPOINT_URL")?;
        let settings = Settings {
            name: self.name.clone(),
            account,
            region: region.to_string(),
            partition: caller.split(':').nth(1).unwrap_or("aws").into(),
            rate_share_percent: self.rate_share,
            shard_above: usize::MAX,
            chat: false,
        };
        let table = Arc::new(DynamoTable::new(&sdk, &self.name));
        let engine = Engine::new(&sdk, settings, table, Arc::new(SystemClock), fastrand::u64(..));
        let cache = folders::cache().filter(|_| !self.no_cache);
        Ok(Hub {
            engine: engine.for_one_command(self.rate_share, cache.as_deref()),
            sdk,
            caller,
            no_table: None,
        })
    }
}

fn is_absent(error: &CallError) -> bool {
    error.is("ResourceNotFoundException")
}

/// This call needs no permission, so a refusal is always about the credentials.
fn unidentified(error: CallError, region: &str) -> anyhow::Error {
    let detail = error.read_error().detail;
    match error.kind {
        ErrorKind::Unauthenticated | ErrorKind::Denied => anyhow!(
            "the AWS credentials are missing, expired or wrong ({detail}). Renew them, for example with `aws sso \
             login`, or choose others with --profile"
        ),
        ErrorKind::Unavailable => {
            let hint = region.parse().map(|region| region_hint(&region, [])).unwrap_or_default();
            anyhow!(
                "AWS cannot be reached ({detail}).{hint} Check the network, the region and AWS_ENDPOINT_URL"
            )
        }
        ErrorKind::Throttled | ErrorKind::Refused => error.into(),
    }
}

impl Hub {
    pub fn reading_members_as(mut self, role: MemberRole) -> Self {
        self.engine.aws.read_role = role.member_role;
        self
    }

    /// Whether there may be a policy and records that the verb has gone without.
    pub fn has_unread_table(&self) -> bool {
        self.no_table.is_some() && !self.engine.aws.reads_only_stacks
    }

    fn not_deployed(&self) -> String {
        let Settings { name, account, region, .. } = &*self.engine.settings;
        format!("no hub named {name} is deployed in account {account}, {region}")
    }

    /// Returns the execution's ARN. `entry` is `reconcile` or `approve`.
    pub async fn start(&self, entry: &str, verb: &str, input: &Value) -> Result<String> {
        let name = format!("{verb}-{:016x}", fastrand::u64(..));
        let started = self.engine.aws.start_execution(entry, &name, input).await?;
        // The name is new, so it can only be taken by an attempt of ours whose reply was lost.
        let machine = self.engine.settings.state_machine_arn(entry);
        Ok(started.unwrap_or_else(|| format!("{}:{name}", machine.replace(":stateMachine:", ":execution:"))))
    }
}
