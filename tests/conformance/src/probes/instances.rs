//! What requests do to an instance, its overrides and its stack.

use anyhow::Result;
use aws_sdk_cloudformation::types::{Parameter, Tag};

use super::{either, probes};
use crate::lab::{Lab, Set, changes_in, parameter, value_of, word};

probes! {
    member_stack_name: "A member stack is named StackSet-<set>-…, which the member repair role is confined to."
        => ["named after the set"];
    set_update_reaches_stack: "A new value of the set reaches the stack." => ["CURRENT, Release two"];
    direct_change_unnoticed: "A member stack takes a change set, and its instance stays CURRENT."
        => ["CURRENT, Release two"];
    instance_update_syncs: "Updating an instance brings a stale stack back to the set's values."
        => ["Release one", "Release two"];
    override_masks_set: "An override outlives an update of the set, and hides the set's value."
        => ["override mine, stack mine"];
    overrides_omitted: "An update that omits the overrides keeps them." => ["override mine, stack mine"];
    override_previous_value: "UsePreviousValue keeps an override." => ["override mine, stack mine"];
    override_left_out: "An override that a list leaves out returns to the set's value."
        => ["override absent, stack one"];
    overrides_emptied: "An empty list clears every override." => ["override absent, stack one"];
    override_masked: "A NoEcho override reads back as asterisks." => ["masked"];
    tag_set: "Tagging a set with UsePreviousValue keeps its values, and tags its stacks."
        => ["Release one, stack tagged"];
    delete_instance: "Deleting an instance deletes its stack." => ["no instance, stack DELETE_COMPLETE"];
    delete_edited_instance: "Deleting an instance goes by its stack's own template, and not by the set's."
        => ["DELETE_SKIPPED", "the edit is no change"];
    detach_instance: "Deleting with RetainStacks leaves the stack." => ["no instance, stack CREATE_COMPLETE"];
    inoperable_instance: "A delete that fails leaves the instance, and RetainStacks then removes it."
        => ["INOPERABLE, then no instance", "OUTDATED/FAILED, then no instance"];
}

async fn member_stack_name(lab: &Lab) -> Result<String> {
    let set = lab.deployed_set().await?;
    let name = set.stack().await?.describe().await?.stack_name.unwrap_or_default();
    Ok(either(name.starts_with(&format!("StackSet-{}-", set.name)), "named after the set", &name))
}

async fn release_two(set: &Set<'_>) -> Result<()> {
    set.succeeds(set.redefine().parameters(parameter("Release", Some("two"))).send().await?.operation_id)
        .await
}

async fn set_update_reaches_stack(lab: &Lab) -> Result<String> {
    let set = lab.deployed_set().await?;
    release_two(&set).await?;
    Ok(format!("{}, Release {}", set.state().await?, set.stack().await?.release().await?))
}

async fn set_with_stale_stack(lab: &Lab) -> Result<Set<'_>> {
    let set = lab.deployed_set().await?;
    let stack = set.stack().await?;
    stack.change(Some("two")).send().await?;
    stack.execute().await?;
    Ok(set)
}

async fn direct_change_unnoticed(lab: &Lab) -> Result<String> {
    let set = set_with_stale_stack(lab).await?;
    Ok(format!("{}, Release {}", set.state().await?, set.stack().await?.release().await?))
}

async fn instance_update_syncs(lab: &Lab) -> Result<String> {
    let set = set_with_stale_stack(lab).await?;
    set.succeeds(set.update().send().await?.operation_id).await?;
    Ok(format!("Release {}", set.stack().await?.release().await?))
}

async fn set_with_override<'a>(lab: &'a Lab, key: &str) -> Result<Set<'a>> {
    let set = lab.set(lab.ou_with_account().await?).await?;
    let request = set.create().parameter_overrides(parameter(key, Some("mine")));
    set.succeeds(request.send().await?.operation_id).await?;
    Ok(set)
}

async fn releases(set: &Set<'_>) -> Result<String> {
    Ok(format!(
        "override {}, stack {}",
        set.override_of("Release").await?,
        set.stack().await?.release().await?
    ))
}

async fn override_masks_set(lab: &Lab) -> Result<String> {
    let set = set_with_override(lab, "Release").await?;
    release_two(&set).await?;
    releases(&set).await
}

async fn after_sending(lab: &Lab, overrides: Option<Vec<Parameter>>) -> Result<String> {
    let set = set_with_override(lab, "Release").await?;
    set.succeeds(set.update().set_parameter_overrides(overrides).send().await?.operation_id).await?;
    releases(&set).await
}

async fn overrides_omitted(lab: &Lab) -> Result<String> {
    after_sending(lab, None).await
}

async fn override_previous_value(lab: &Lab) -> Result<String> {
    after_sending(lab, Some(vec![parameter("Release", None), parameter("Secret", Some("other"))])).await
}

async fn override_left_out(lab: &Lab) -> Result<String> {
    after_sending(lab, Some(vec![parameter("Secret", Some("other"))])).await
}

async fn overrides_emptied(lab: &Lab) -> Result<String> {
    after_sending(lab, Some(Vec::new())).await
}

async fn override_masked(lab: &Lab) -> Result<String> {
    let shown = set_with_override(lab, "Secret").await?.override_of("Secret").await?;
    Ok(either(!shown.is_empty() && shown.chars().all(|letter| letter == '*'), "masked", &shown))
}

async fn tag_set(lab: &Lab) -> Result<String> {
    let (set, tag) = (lab.deployed_set().await?, Tag::builder().key("owner").value("conformance").build());
    let request = set.redefine().tags(tag.clone()).parameters(parameter("Release", None));
    set.succeeds(request.send().await?.operation_id).await?;
    let stack = set.stack().await?.describe().await?;
    let tagged = either(stack.tags().contains(&tag), "tagged", "untagged");
    Ok(format!("Release {}, stack {tagged}", value_of(stack.parameters(), "Release")))
}

async fn after_removal(lab: &Lab, retain_stacks: bool) -> Result<String> {
    let set = lab.deployed_set().await?;
    let stack = set.stack().await?;
    set.succeeds(set.delete(retain_stacks).send().await?.operation_id).await?;
    Ok(format!("{}, stack {}", set.state().await?, stack.settled_status().await?))
}

async fn delete_instance(lab: &Lab) -> Result<String> {
    after_removal(lab, false).await
}

async fn delete_edited_instance(lab: &Lab) -> Result<String> {
    let set = lab.deployed_set().await?;
    let stack = set.stack().await?;
    stack.retain_topic().send().await?;
    if changes_in(&stack.computed_change_set().await?).is_empty() {
        return Ok("the edit is no change".into());
    }
    stack.execute().await?;
    set.succeeds(set.delete(false).send().await?.operation_id).await?;
    let resources = stack.resources().await?;
    let status = word(resources.first().and_then(|topic| topic.resource_status()));
    if status == "DELETE_SKIPPED" {
        lab.outsider.delete_topic(&stack).await?;
    }
    Ok(status.into())
}

async fn detach_instance(lab: &Lab) -> Result<String> {
    after_removal(lab, true).await
}

async fn inoperable_instance(lab: &Lab) -> Result<String> {
    let set = lab.deployed_set().await?;
    set.stack().await?.protect(true).await?;
    set.ending(set.delete(false).send().await?.operation_id).await?;
    let stuck = set.state().await?;
    set.ending(set.delete(true).send().await?.operation_id).await?;
    Ok(format!("{stuck}, then {}", set.state().await?))
}
