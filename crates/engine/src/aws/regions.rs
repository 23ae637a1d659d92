//! The regions of a member account, through the member read role, and those of the hub's own account.

use std::collections::BTreeMap;

use aws_config::SdkConfig;
use aws_sdk_account::{Client, types::RegionOptStatus};
use futures::future::join_all;
use stackmend_core::model::{AccountId, AccountRegion, Region, SetRef};

use super::{Aws, CallError, all_pages, required};

const ACTION: &str = "account:ListRegions";

/// For each other region that is enabled, its sets.
pub type SetsElsewhere = Vec<(Region, Result<Vec<SetRef>, CallError>)>;

impl Aws {
    /// Those that are not disabled, each with whether it can be used now. Never empty.
    pub async fn regions(&self, account: &AccountId) -> Result<BTreeMap<Region, bool>, CallError> {
        let region = required(ACTION, "region", Some(&self.settings.region))?;
        let place = AccountRegion { account: account.clone(), region };
        self.list_regions(&self.member_config(&place).await?, Some(&place)).await
    }

    pub async fn sets_elsewhere(&self, management_account: &AccountId) -> Result<SetsElsewhere, CallError> {
        let mut regions = self.list_regions(&self.sdk, None).await?;
        regions.retain(|region, is_enabled| *is_enabled && region.as_str() != self.settings.region);
        let read = async |region: Region| {
            let sdk = self.sdk.to_builder().region(aws_config::Region::new(region.to_string())).build();
            let cloudformation = aws_sdk_cloudformation::Client::new(&sdk);
            let there = Self { cloudformation, budget: self.budget.unshared(), ..self.clone() };
            (region, there.sets(management_account).await)
        };
        Ok(join_all(regions.into_keys().map(read)).await)
    }

    async fn list_regions(
        &self,
        sdk: &SdkConfig,
        member: Option<&AccountRegion>,
    ) -> Result<BTreeMap<Region, bool>, CallError> {
        let request = Client::new(sdk).list_regions().max_results(50);
        let mut regions = BTreeMap::new();
        for listed in all_pages!(self, "account:ListRegions", member, request, regions)? {
            let is_enabled = match listed.region_opt_status() {
                Some(RegionOptStatus::Disabled) => continue,
                Some(RegionOptStatus::Enabled | RegionOptStatus::EnabledByDefault) => true,
                _ => false,
            };
            regions.insert(required(ACTION, "region", listed.region_name())?, is_enabled);
        }
        match regions.is_empty() {
            true => Err(CallError::unusable_reply(ACTION, "the reply has no enabled region".into())),
            false => Ok(regions),
        }
    }
}
