//! The hub deployed on ministack, and the delivery of events that ministack leaves out.

use anyhow::{Result, ensure};
use aws_sdk_sqs::types::QueueAttributeName;
use serde_json::Value;
use stackmend_engine::Settings;

use super::deploy::{deploy_hub, deploy_with_sam};
use super::ministack::{Ministack, Variables};
use crate::infra::Routes;
use crate::{Hub, NAME, Options};

pub struct LocalCloud {
    pub(super) hub: Hub,
    pub(super) settings: Settings,
    pub(super) ministack: Ministack,
    routes: Routes,
    events: aws_sdk_eventbridge::Client,
    sqs: aws_sdk_sqs::Client,
}

impl LocalCloud {
    /// `endpoints` are the `AWS_ENDPOINT_URL_*` variables of the services that ministack is not to serve.
    pub async fn start(
        hub: Hub,
        organization: &str,
        endpoints: Variables,
        options: &Options,
    ) -> Result<Self> {
        let settings = hub.settings(options.rate_share_percent.unwrap_or(100), options);
        let ministack = Ministack::start(&hub, endpoints).await?;
        let parameters = [
            ("OrganizationId", organization.into()),
            ("ShardAbove", settings.shard_above.to_string()),
            ("RateSharePercent", settings.rate_share_percent.to_string()),
            ("ChatNotifications", settings.chat.to_string()),
            // A sweep would run by the time of day, and make scenarios depend on it.
            ("Sweeps", "false".into()),
        ];
        if options.with_sam {
            deploy_with_sam(&ministack, &parameters)?;
        } else {
            deploy_hub(&ministack, &parameters).await?;
        }
        let sdk = ministack.sdk_config();
        let (events, sqs) = (aws_sdk_eventbridge::Client::new(&sdk), aws_sdk_sqs::Client::new(&sdk));
        Ok(Self { routes: Routes::new(hub.clone()), hub, settings, ministack, events, sqs })
    }

    /// The environment that points a client at this cloud.
    pub fn variables(&self) -> &Variables {
        self.ministack.variables()
    }

    pub fn logs(&self) -> &std::path::Path {
        self.ministack.folder()
    }

    /// Plays AWS's part: ministack takes no events from `aws.*` sources and forwards none between buses.
    pub(super) async fn deliver(&self, event: &Value) -> Result<bool> {
        let (text, mut is_delivered) = (event.to_string(), false);
        'chains: for chain in self.routes.chains(event) {
            for rule in chain {
                let test = self.events.test_event_pattern().event(&text).event_pattern(rule.text());
                let matches = test.send().await?.result;
                ensure!(
                    matches == rule.matches(event),
                    "the two beds disagree on {} for {text}",
                    rule.text()
                );
                if !matches {
                    continue 'chains;
                }
            }
            self.enqueue(&text).await?;
            is_delivered = true;
        }
        Ok(is_delivered)
    }

    pub(super) async fn enqueue(&self, body: &str) -> Result<()> {
        self.sqs.send_message().queue_url(self.queue_url()).message_body(body).send().await?;
        Ok(())
    }

    pub(super) async fn hasten_redelivery(&self) -> Result<()> {
        let request = self.sqs.set_queue_attributes().queue_url(self.queue_url());
        request.attributes(QueueAttributeName::VisibilityTimeout, "4").send().await?;
        Ok(())
    }

    pub fn queue_url(&self) -> String {
        self.ministack.queue_url(&format!("{NAME}-events"))
    }
}
