//! The ways from an account's default bus to the hub's queue.

use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::{Pattern, Template};
use crate::{Hub, Machine};

const ORGANIZATIONS_REGION: &str = "us-east-1";

/// The rules of an organization in which every template is deployed where its description says.
#[derive(Debug)]
pub struct Routes {
    hub: Hub,
    member: Vec<Pattern>,
    management: Vec<Pattern>,
    management_for_delegate: Vec<Pattern>,
    hub_bus: Vec<Pattern>,
    hub_default_bus: Vec<Pattern>,
}

impl Routes {
    pub fn new(hub: Hub) -> Self {
        let (hub_template, management) = (Template::hub(), Template::management());
        let patterns = |template: &Template, target: &Value, wanted: &dyn Fn(&Value) -> bool| {
            patterns(&hub, template, target, wanted)
        };
        let on_hub_bus = |rule: &Value| rule["Properties"]["EventBusName"] == json!({"Ref": "Bus"});
        let on_default_bus = |rule: &Value| rule["Properties"]["EventBusName"].is_null();
        let queue = json!({"Fn::GetAtt": "Queue.Arn"});
        let bus =
            json!({"Fn::Sub": "arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/${Name}"});
        Self {
            member: patterns(&Template::member(), &bus, &on_default_bus),
            management: patterns(&management, &bus, &|rule| rule["Condition"].is_null()),
            management_for_delegate: patterns(&management, &bus, &|r| r["Condition"] == "OwnsDelegatedSets"),
            hub_bus: patterns(&hub_template, &queue, &on_hub_bus),
            hub_default_bus: patterns(&hub_template, &queue, &on_default_bus),
            hub,
        }
    }

    /// Each chain of rules that the event meets. The queue gets a copy for each that matches throughout.
    pub fn chains(&self, event: &Value) -> Vec<Vec<&Pattern>> {
        let in_hub_region = event["region"] == self.hub.region;
        let mut forwarders = Vec::new();
        if event["account"] != self.hub.management_account {
            forwarders.extend(&self.member);
        } else {
            let for_delegate = in_hub_region && self.hub.account != self.hub.management_account;
            if for_delegate || event["region"] == ORGANIZATIONS_REGION {
                forwarders.extend(&self.management);
            }
            if for_delegate {
                forwarders.extend(&self.management_for_delegate);
            }
        }
        let mut chains: Vec<_> = forwarders
            .into_iter()
            .flat_map(|forwarder| self.hub_bus.iter().map(move |rule| vec![forwarder, rule]))
            .collect();
        if in_hub_region && event["account"] == self.hub.account {
            chains.extend(self.hub_default_bus.iter().map(|rule| vec![rule]));
        }
        chains
    }

    /// How many copies of the event reach the queue.
    pub fn copies(&self, event: &Value) -> usize {
        self.chains(event).iter().filter(|chain| chain.iter().all(|rule| rule.matches(event))).count()
    }
}

fn patterns(hub: &Hub, template: &Template, target: &Value, wanted: impl Fn(&Value) -> bool) -> Vec<Pattern> {
    template
        .resources_of_type("AWS::Events::Rule")
        .filter(|(_, rule)| rule["Properties"]["Targets"][0]["Arn"] == *target && wanted(rule))
        .map(|(_, rule)| Pattern::new(with_machine_arns(hub, &rule["Properties"]["EventPattern"])))
        .collect()
}

fn with_machine_arns(hub: &Hub, pattern: &Value) -> Value {
    let text = Machine::iter().fold(pattern.to_string(), |text, machine| {
        let reference = json!({"Ref": format!("{machine:?}")});
        text.replace(&reference.to_string(), &json!(hub.machine_arn(machine)).to_string())
    });
    serde_json::from_str(&text).expect("one value took the place of another")
}
