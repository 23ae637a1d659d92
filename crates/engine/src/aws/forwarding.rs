//! The way of events to the hub: the patterns of the enabled rules that forward them, and the bus's policy.

use aws_sdk_eventbridge::{
    Client,
    config::{Builder, Region},
    operation::describe_event_bus::DescribeEventBusOutput,
    types::RuleState,
};
use stackmend_core::{model, model::AccountRegion};

use super::{Aws, CallError, all_pages};

impl Aws {
    pub async fn member_forwarding_rules(&self, place: &AccountRegion) -> Result<Vec<String>, CallError> {
        self.forwarding_rules(Builder::from(&self.member_config(place).await?), &place.region).await
    }

    pub async fn own_forwarding_rules(&self, region: &model::Region) -> Result<Vec<String>, CallError> {
        self.forwarding_rules(Builder::from(&self.sdk), region).await
    }

    async fn forwarding_rules(
        &self,
        config: Builder,
        region: &model::Region,
    ) -> Result<Vec<String>, CallError> {
        let client = Client::from_conf(config.region(Region::new(region.to_string())).build());
        let request = client.list_rule_names_by_target().target_arn(self.settings.bus_arn());
        let aimed_at_hub = all_pages!(self, "events:ListRuleNamesByTarget", None, request, rule_names)?;
        let rules = all_pages!(self, "events:ListRules", None, client.list_rules(), rules)?;
        let enabled = rules.into_iter().filter(|rule| rule.state() != Some(&RuleState::Disabled));
        let forwarding =
            enabled.filter(|rule| rule.name.as_ref().is_some_and(|name| aimed_at_hub.contains(name)));
        Ok(forwarding.filter_map(|rule| rule.event_pattern).collect())
    }

    pub async fn bus_policy(&self) -> Result<String, CallError> {
        Ok(self.bus().await?.policy.unwrap_or_default())
    }

    pub async fn bus_description(&self) -> Result<String, CallError> {
        Ok(self.bus().await?.description.unwrap_or_default())
    }

    async fn bus(&self) -> Result<DescribeEventBusOutput, CallError> {
        let request = Client::new(&self.sdk).describe_event_bus().name(&self.settings.name);
        self.call("events:DescribeEventBus", None, || request.clone().send()).await
    }
}
