//! Whether a service control policy would deny the change sets with which resources are restored.

use anyhow::Result;
use stackmend_core::{
    model::{AccountId, denies_change_sets},
    text::{clip, list},
};
use stackmend_engine::Settings;

use super::{Verdict, verdict};
use crate::hub::Hub;

/// Stands for every member account.
const ACCOUNT: &str = "000000000000";

pub async fn check(hub: &Hub, management: &AccountId) -> Result<Verdict> {
    let (aws, settings) = (&hub.engine.aws, &*hub.engine.settings);
    let Settings { partition, region, .. } = settings;
    let role = settings.member_role("repair");
    let role_arn = format!("arn:{partition}:iam::{ACCOUNT}:role/{role}");
    let sets = aws.sets(management).await?.into_iter().filter(|set| !set.id.belongs_to_control_tower());
    let stacks = Vec::from_iter(sets.map(|set| {
        format!("arn:{partition}:cloudformation:{region}:{ACCOUNT}:stack/StackSet-{}-0/0", set.id.name())
    }));
    let denying = aws
        .control_policies(|document| {
            stacks.iter().any(|stack| denies_change_sets(document, &role_arn, stack))
        })
        .await?;
    let attached = denying.iter().filter(|(_, targets)| !targets.is_empty());
    let attached = Vec::from_iter(
        attached.map(|(name, targets)| format!("{} (on {})", clip(name, 128), clip(&list(targets), 300))),
    );
    Ok(verdict(
        attached.is_empty(),
        "No service control policy was found that denies change sets on member stacks.",
        format!(
            "Change sets on member stacks are denied by {}, so no resource can be restored there. Exempt the role {role}, \
             as \"Service control policies\" in docs/install.md shows.",
            list(&attached)
        ),
    ))
}
