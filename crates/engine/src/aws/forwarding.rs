//! Counts the enabled rules that forward an account's events to the hub.

use aws_sdk_eventbridge::{
    Client,
    config::{Builder, IdentityCache, Region},
    types::RuleState,
};
use stackmend_core::{ids, stack_set::Place};

use super::{Aws, CallError, all_pages};

impl Aws {
    pub async fn member_forwarding_rules(&self, place: &Place) -> Result<usize, CallError> {
        let credentials = self.session(place, &self.read_role_name()).await?;
        let config = Builder::from(&self.sdk)
            .credentials_provider(credentials)
            .identity_cache(IdentityCache::no_cache());
        self.forwarding_rules(config, &place.region).await
    }

    pub async fn own_forwarding_rules(&self, region: &ids::Region) -> Result<usize, CallError> {
        self.forwarding_rules(Builder::from(&self.sdk), region).await
    }

    async fn forwarding_rules(&self, config: Builder, region: &ids::Region) -> Result<usize, CallError> {
        let client = Client::from_conf(config.region(Region::new(region.to_string())).build());
        let request = client.list_rule_names_by_target().target_arn(self.settings.bus_arn());
        let aimed_at_hub = all_pages!(self, "events:ListRuleNamesByTarget", None, request, rule_names)?;
        let rules = all_pages!(self, "events:ListRules", None, client.list_rules(), rules)?;
        let enabled = rules.into_iter().filter(|rule| rule.state() != Some(&RuleState::Disabled));
        Ok(enabled.filter_map(|rule| rule.name).filter(|name| aimed_at_hub.contains(name)).count())
    }
}
