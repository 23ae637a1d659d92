//! Where the pipeline is deployed, and the names that follow from it.

use stackmend_engine::Settings;
use stackmend_sim::Sim;

use crate::infra::Template;
use crate::{Machine, Options, Topic};

/// The hub template's default `Name`.
pub const NAME: &str = "stackmend";
const PARTITION: &str = "aws";

#[derive(Debug, Clone)]
pub struct Hub {
    pub account: String,
    pub region: String,
    pub management_account: String,
}

impl Hub {
    pub fn of(sim: &Sim) -> Self {
        Self {
            account: sim.hub_account().into(),
            region: sim.hub_region().into(),
            management_account: sim.management_account().into(),
        }
    }

    pub fn machine_arn(&self, machine: Machine) -> String {
        self.arn("states", &format!("stateMachine:{NAME}-{machine}"))
    }

    pub fn topic_arn(&self, topic: Topic) -> String {
        match topic {
            Topic::Reports => self.arn("sns", NAME),
            Topic::Chat => self.arn("sns", &format!("{NAME}-chat")),
        }
    }

    pub(crate) fn arn(&self, service: &str, resource: &str) -> String {
        format!("arn:{PARTITION}:{service}:{}:{}:{resource}", self.region, self.account)
    }

    pub(crate) fn settings(&self, rate_share_percent: u32, options: &Options) -> Settings {
        Settings {
            name: NAME.into(),
            account: self.account.clone(),
            region: self.region.clone(),
            partition: PARTITION.into(),
            rate_share_percent,
            shard_above: options
                .shard_above
                .unwrap_or_else(|| Template::hub().default_of("ShardAbove") as usize),
            chat: options.chat,
        }
    }
}
