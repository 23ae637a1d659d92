//! The checks that the hub's own account can answer.

use anyhow::{Context, Result};
use jiff::SignedDuration;
use stackmend_core::{
    events::filters::no_sets,
    model::{AccountId, ErrorKind},
    text::count,
};
use stackmend_engine::{Error, UnreadableItem, aws::CallError, store::LastSweep};

use super::{Status, Verdict, verdict};
use crate::{hub::Hub, other_regions::OtherRegions, verbs::redrive::Queue};

const STACK_SETS: &str = "member.org.stacksets.cloudformation.amazonaws.com";
/// Three of the hourly sweeps.
const LONGEST_SILENCE: SignedDuration = SignedDuration::from_hours(3);

pub async fn trusted_access(hub: &Hub, management: &AccountId) -> Result<Verdict> {
    Ok(verdict(
        hub.engine.aws.has_trusted_access(management).await?,
        "StackSets may use the organization.",
        "Service-managed sets cannot work. In the management account, run `aws cloudformation activate-organizations-access`.",
    ))
}

pub async fn delegation(hub: &Hub, management: &AccountId) -> Result<Verdict> {
    let account = hub.engine.settings.account.as_str();
    if management.as_str() == account {
        return Ok(verdict(true, "The hub is the management account.", ""));
    }
    let remedy = format!(
        "In the management account, run `aws organizations register-delegated-administrator --account-id \
         {account} --service-principal {STACK_SETS}`."
    );
    Ok(match hub.engine.aws.is_stack_sets_delegate().await {
        // Organizations gives this answer to every account that is no delegated administrator.
        Err(error) if error.kind == ErrorKind::Denied => (
            Status::Failed,
            format!(
                "Account {account} is not a delegated administrator, or you lack {}. {remedy}",
                error.action
            ),
        ),
        is_delegate => verdict(
            is_delegate?,
            "The hub is a delegated administrator for StackSets.",
            format!("The hub cannot see service-managed sets. {remedy}"),
        ),
    })
}

pub async fn stack_sets(hub: &Hub, management: &AccountId) -> Result<Verdict> {
    let (sets, settings) = (hub.engine.aws.sets(management).await?, &hub.engine.settings);
    Ok(verdict(
        !sets.is_empty(),
        format!("The hub sees {}.", count(sets.len(), "StackSet")),
        format!(
            "The hub has nothing to watch: {}. Deploy it where the sets are.",
            no_sets(&settings.account, &settings.region)
        ),
    ))
}

/// It never fails: the sets there may have a hub of their own.
pub async fn other_regions(hub: &Hub, management: &AccountId) -> Verdict {
    let found = OtherRegions::read(&hub.engine, management).await;
    let status = if found.is_complete() { Status::Ok } else { Status::Skipped };
    (status, found.sentences().unwrap_or("No other enabled region has a StackSet.".into()))
}

pub async fn bus(hub: &Hub) -> Result<Verdict> {
    let reply = aws_sdk_organizations::Client::new(&hub.sdk).describe_organization().send().await;
    let reply = reply.map_err(|error| CallError::new("organizations:DescribeOrganization", error))?;
    let id = reply.organization.and_then(|organization| organization.id);
    let id = id.context("organizations:DescribeOrganization named no organization")?;
    Ok(verdict(
        hub.engine.aws.bus_policy().await?.contains(&format!("\"{id}\"")),
        "The bus takes events from this organization.",
        format!("The bus refuses the other accounts' events. Deploy the hub again with OrganizationId={id}."),
    ))
}

pub async fn trail(hub: &Hub) -> Result<Verdict> {
    let client = aws_sdk_cloudtrail::Client::new(&hub.sdk);
    let trails = client.describe_trails().include_shadow_trails(true).send().await;
    let trails = trails.map_err(|error| CallError::new("cloudtrail:DescribeTrails", error))?;
    let mut is_logging = false;
    for trail in trails.trail_list() {
        if [trail.is_organization_trail, trail.is_multi_region_trail, trail.include_global_service_events]
            == [Some(true); 3]
        {
            let status = client.get_trail_status().set_name(trail.trail_arn.clone()).send().await;
            is_logging |=
                status.map_err(|error| CallError::new("cloudtrail:GetTrailStatus", error))?.is_logging
                    == Some(true);
        }
    }
    Ok(verdict(
        is_logging,
        "An organization trail is logging in every region.",
        "No organization trail is logging in every region, so an account without a trail of its own sends no events. \
         Create or start one, with write management events and global services.",
    ))
}

pub async fn subscription(hub: &Hub) -> Result<Verdict> {
    let topic = hub.engine.settings.topic_arn("");
    let request = aws_sdk_sns::Client::new(&hub.sdk).list_subscriptions_by_topic().topic_arn(&topic);
    let subscriptions = request.into_paginator().items().send().try_collect().await;
    let subscriptions =
        subscriptions.map_err(|error| CallError::new("sns:ListSubscriptionsByTopic", error))?;
    // Until it is confirmed, a word stands in place of its ARN.
    let confirmed = subscriptions
        .iter()
        .filter_map(|s| s.subscription_arn())
        .filter(|arn| arn.starts_with("arn:"))
        .count();
    Ok(verdict(
        confirmed > 0,
        format!("The topic has {}.", count(confirmed, "confirmed subscription")),
        format!(
            "Nobody gets messages or alarms. Run `aws sns subscribe --topic-arn {topic} --protocol email \
             --notification-endpoint ADDRESS`, and follow the link in the mail."
        ),
    ))
}

pub async fn dead_letters(hub: &Hub) -> Result<Verdict> {
    let depth = Queue::of(hub, Queue::DEAD_LETTERS).await?.depth().await?;
    let remedy = format!(
        "Intake gave up on {}. Its log says why; then run `stackmend redrive`.",
        count(depth, "event")
    );
    Ok(verdict(depth == 0, "There are none.", remedy))
}

pub async fn sweep(hub: &Hub) -> Result<Verdict> {
    let last = hub.engine.store.load::<LastSweep>(LastSweep::key()).await?.finished;
    let when =
        last.map_or("No sweep has finished yet.".into(), |at| format!("The last sweep finished at {at:.0}."));
    let remedy = format!(
        "{when} One is due each hour: check the hub's Sweeps parameter, and the failed executions of reconcile."
    );
    Ok(verdict(last.is_some_and(|at| hub.engine.now().duration_since(at) < LONGEST_SILENCE), when, remedy))
}

pub async fn table(hub: &Hub) -> Result<Verdict> {
    let store = &hub.engine.store;
    // Reading it is what notes a policy that is lost.
    match store.policy().await {
        Ok(_) | Err(Error::UnreadableItem(_)) => {}
        Err(error) => return Err(error.into()),
    }
    let problems: Vec<_> = store.unreadable_items().await?.all().map(UnreadableItem::sentences).collect();
    Ok(verdict(problems.is_empty(), "No run has met an item that it cannot read.", problems.join(" ")))
}
