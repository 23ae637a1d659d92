//! Chooses what to probe, and stands between the probes and a real organization.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use aws_config::retry::RetryConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::timeout::TimeoutConfig;
use aws_config::{Region, SdkConfig};
use aws_sdk_organizations::Client as Organizations;
use aws_sdk_sts::config::{Credentials, SharedCredentialsProvider};
use jiff::{SignedDuration, Timestamp};
use stackmend_sim::{Server, Settings, Sim};

use crate::lab::{Lab, Membership, Pace};

#[derive(clap::Args)]
pub struct Choice {
    /// Probe this emulator, with fake credentials
    #[arg(long, value_name = "URL", conflicts_with = "aws")]
    endpoint: Option<String>,
    /// Probe the throwaway organization whose management account your credentials belong to
    #[arg(long, requires = "account")]
    aws: bool,
    /// The spare member account. On an emulator, one is created if this is left out
    #[arg(long, value_name = "ID")]
    account: Option<String>,
    /// The organization's id, in place of typing it
    #[arg(long, value_name = "ORGANIZATION", requires = "aws")]
    confirm: Option<String>,
    /// An administrator role in the spare account that the management account can assume
    #[arg(long, value_name = "NAME", default_value = "OrganizationAccountAccessRole")]
    member_role: String,
    /// Where to create sets and stacks [default: your profile's with --aws, else us-east-1]
    #[arg(long)]
    region: Option<String>,
}

pub struct Target {
    pub lab: Lab,
    /// Only ever on an emulator.
    created_account: Option<String>,
    _simulator: Option<Server>,
}

impl Choice {
    pub async fn open(&self, prefix: String, plain_stacks: bool) -> Result<Target> {
        let simulator = (!self.aws && self.endpoint.is_none()).then(start_simulator).transpose()?;
        let sdk = self.sdk(self.endpoint.as_deref().or(simulator.as_ref().map(Server::url))).await?;
        let pace = if sdk.endpoint_url().is_some() { Pace::EMULATOR } else { Pace::AWS };
        if plain_stacks && self.account.is_none() {
            let lab = Lab::new(prefix, pace, &sdk, &sdk, None);
            return Ok(Target { lab, created_account: None, _simulator: simulator });
        }
        let organizations = Organizations::new(&sdk);
        let reply =
            organizations.describe_organization().send().await.context("cannot read the organization")?;
        let organization = reply.organization.context("the reply has no organization")?;
        let id = organization.id.context("the organization has no id")?;
        let management = organization.master_account_id.context("there is no management account")?;
        let caller = aws_sdk_sts::Client::new(&sdk).get_caller_identity().send().await?;
        ensure!(caller.account() == Some(&management), "run this as the management account, {management}");
        let account = match &self.account {
            Some(account) => account.clone(),
            None => create_account(&organizations, &prefix, pace).await?,
        };
        ensure!(account != management, "the spare account must not be the management account");
        let described = organizations.describe_account().account_id(&account).send().await;
        described.with_context(|| format!("cannot find account {account} in {id}"))?;
        if self.aws {
            self.confirm(&id, &account)?;
        }
        let partition = caller.arn().and_then(|arn| arn.split(':').nth(1)).unwrap_or("aws");
        let member =
            assume(&sdk, &format!("arn:{partition}:iam::{account}:role/{}", self.member_role)).await?;
        let created_account = self.account.is_none().then(|| account.clone());
        let lab = Lab::new(prefix, pace, &sdk, &member, Some(Membership { account, management }));
        Ok(Target { lab, created_account, _simulator: simulator })
    }

    async fn sdk(&self, emulator: Option<&str>) -> Result<SdkConfig> {
        let mut loader = stackmend_engine::sdk_config()
            .retry_config(RetryConfig::standard().with_max_attempts(if self.aws { 8 } else { 3 }))
            .timeout_config(
                TimeoutConfig::builder().operation_attempt_timeout(Duration::from_secs(30)).build(),
            );
        if let Some(region) = self.region.clone().or(emulator.map(|_| "us-east-1".into())) {
            loader = loader.region(Region::new(region));
        }
        if let Some(url) = emulator {
            // Without --aws no real credentials are loaded, so no URL can get round the confirmation.
            loader = loader
                .endpoint_url(url)
                .credentials_provider(Credentials::new("test", "test", None, None, "fake"));
        }
        let sdk = loader.load().await;
        ensure!(sdk.region().is_some(), "no region is configured; give --region");
        Ok(sdk)
    }

    fn confirm(&self, organization: &str, account: &str) -> Result<()> {
        let mut answer = self.confirm.clone().unwrap_or_default();
        if self.confirm.is_none() {
            eprintln!(
                "This creates and removes OUs, StackSets and stacks in {organization}, and moves account \
                 {account} between those OUs.\nUse a throwaway organization. Type its id to go on:"
            );
            std::io::stdin().read_line(&mut answer)?;
        }
        ensure!(answer.trim() == organization, "that is not the organization's id, so nothing was changed");
        Ok(())
    }
}

impl Target {
    pub async fn close(self) -> Result<()> {
        if let Some(account) = &self.created_account {
            self.lab.organizations.remove_account_from_organization().account_id(account).send().await?;
        }
        Ok(())
    }
}

fn start_simulator() -> Result<Server> {
    let mut sim = Sim::new(fastrand::u64(..), Timestamp::now());
    let brief = SignedDuration::from_millis(30);
    sim.settings = Settings {
        operation_duration: brief,
        drift_duration: brief,
        change_set_duration: brief,
        stack_duration: brief,
        ..Settings::default()
    };
    Ok(Server::start(Arc::new(Mutex::new(sim)))?)
}

async fn create_account(organizations: &Organizations, name: &str, pace: Pace) -> Result<String> {
    let request = organizations.create_account().account_name(name).email(format!("{name}@example.com"));
    let id = request.send().await?.create_account_status.and_then(|status| status.id);
    let status = organizations.describe_create_account_status().set_create_account_request_id(id);
    pace.until("the spare account", async || {
        Ok(status.clone().send().await?.create_account_status.and_then(|status| status.account_id))
    })
    .await
}

/// The session renews itself, since a run on AWS can outlast it.
async fn assume(sdk: &SdkConfig, role: &str) -> Result<SdkConfig> {
    let provider = AssumeRoleProvider::builder(role).session_name("conformance").configure(sdk).build().await;
    let member = sdk.to_builder().credentials_provider(SharedCredentialsProvider::new(provider)).build();
    let identity = aws_sdk_sts::Client::new(&member).get_caller_identity().send().await;
    identity.with_context(|| format!("cannot assume {role}; name another with --member-role"))?;
    Ok(member)
}
