//! The regions of a member account, through the member read role.

use std::collections::BTreeMap;

use aws_sdk_account::{Client, types::RegionOptStatus};
use stackmend_core::model::{AccountId, AccountRegion, Region};

use super::{Aws, CallError, all_pages, required};

const ACTION: &str = "account:ListRegions";

impl Aws {
    /// Those that are not disabled, each with whether it can be used now. Never empty.
    pub async fn regions(&self, account: &AccountId) -> Result<BTreeMap<Region, bool>, CallError> {
        let region = required(ACTION, "region", Some(&self.settings.region))?;
        let place = AccountRegion { account: account.clone(), region };
        let config = self.member_config(&place).await?;
        let request = Client::new(&config).list_regions().max_results(50);
        let mut regions = BTreeMap::new();
        for listed in all_pages!(self, "account:ListRegions", Some(&place), request, regions)? {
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
