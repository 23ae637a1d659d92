//! Drift on a plain stack, and reverting it.

use anyhow::Result;

use super::{probes, unless_invalid};
use crate::lab::{Lab, Stack, changes_in, word};

probes! {
    drift_in_sync: "An untouched stack shows no drift." => ["IN_SYNC"];
    drift_deleted: "Drift detection shows a resource that was deleted out of band." => ["DRIFTED, Topic DELETED"];
    drift_modified: "Drift detection shows an outside edit." => ["DRIFTED, Topic MODIFIED"];
    update_restores_nothing: "An ordinary update does not bring a deleted resource back."
        => ["DRIFTED, Topic DELETED"];
    revert_restores: "A REVERT_DRIFT change set marks a deleted resource, and re-creates it."
        => ["Add DELETED, then IN_SYNC", "Modify DELETED, then IN_SYNC", "SyncWithActual DELETED, then IN_SYNC"];
    revert_shows_edits: "A REVERT_DRIFT change set shows each outside edit that it would undo."
        => ["Modify MODIFIED"];
    revert_names_properties: "A REVERT_DRIFT change set names the properties that it sets back." => ["DisplayName"];
    drift_beside_change_set: "A resource's drift can be read while a REVERT_DRIFT change set waits, which then still works."
        => ["MODIFIED, then IN_SYNC"];
}

async fn drift_in_sync(lab: &Lab) -> Result<String> {
    lab.stack().await?.drift().await
}

async fn drift_deleted(lab: &Lab) -> Result<String> {
    let stack = lab.stack().await?;
    lab.outsider.delete_topic(&stack).await?;
    stack.drift().await
}

async fn drift_modified(lab: &Lab) -> Result<String> {
    let stack = lab.stack().await?;
    lab.outsider.edit_topic(&stack).await?;
    stack.drift().await
}

async fn update_restores_nothing(lab: &Lab) -> Result<String> {
    let stack = lab.stack().await?;
    lab.outsider.delete_topic(&stack).await?;
    unless_invalid(stack.update("one").send().await)?;
    stack.settled_status().await?;
    stack.drift().await
}

async fn revert_restores(lab: &Lab) -> Result<String> {
    delete_and_restore(lab, &lab.stack().await?).await
}

async fn revert_shows_edits(lab: &Lab) -> Result<String> {
    let stack = lab.stack().await?;
    lab.outsider.edit_topic(&stack).await?;
    stack.revert_drift().send().await?;
    Ok(planned_changes(&stack).await?.unwrap_or("no changes".into()))
}

async fn revert_names_properties(lab: &Lab) -> Result<String> {
    let stack = lab.stack().await?;
    lab.outsider.edit_topic(&stack).await?;
    stack.revert_drift().send().await?;
    let change_set = stack.computed_change_set().await?;
    let details = changes_in(&change_set).into_iter().flat_map(|change| change.details());
    Ok(Vec::from_iter(details.filter_map(|detail| detail.target()?.name())).join(", "))
}

async fn drift_beside_change_set(lab: &Lab) -> Result<String> {
    let stack = lab.stack().await?;
    lab.outsider.edit_topic(&stack).await?;
    stack.revert_drift().send().await?;
    stack.computed_change_set().await?;
    let read = lab.member.detect_stack_resource_drift().stack_name(&stack.id).logical_resource_id("Topic");
    let read = read.send().await?;
    let status = word(read.stack_resource_drift().and_then(|it| it.stack_resource_drift_status()));
    stack.execute().await?;
    Ok(format!("{status}, then {}", stack.drift().await?))
}

pub(super) async fn delete_and_restore(lab: &Lab, stack: &Stack<'_>) -> Result<String> {
    lab.outsider.delete_topic(stack).await?;
    if unless_invalid(stack.revert_drift().send().await)?.is_none() {
        return Ok("refused".into());
    }
    let Some(changes) = planned_changes(stack).await? else { return Ok("no changes".into()) };
    stack.execute().await?;
    Ok(format!("{changes}, then {}", stack.drift().await?))
}

async fn planned_changes(stack: &Stack<'_>) -> Result<Option<String>> {
    let change_set = stack.computed_change_set().await?;
    let shown: Vec<_> = (changes_in(&change_set).into_iter())
        .map(|change| format!("{} {}", word(change.action()), word(change.resource_drift_status())))
        .collect();
    Ok((!shown.is_empty()).then(|| shown.join("; ")))
}
