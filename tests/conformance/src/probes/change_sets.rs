//! Ordinary change sets on a plain stack.

use anyhow::Result;
use aws_sdk_cloudformation::error::SdkError;
use aws_sdk_cloudformation::operation::describe_change_set::DescribeChangeSetError;

use super::{code, either, probes};
use crate::lab::{CHANGE_SET, Lab, TEMPLATE, changes_in, refusal, word};

probes! {
    change_set_by_stack_id: "A change set answers to its name and its stack's id." => ["found"];
    empty_change_set: "A change set with nothing to change fails in known words." => ["FAILED, in known words"];
    missing_change_set: "A change set that was deleted is told by its error code or in known words." => ["not found"];
    change_set_replay: "Creating a change set again, with its name and token, is harmless."
        => ["accepted", "AlreadyExistsException"];
    change_set_keeps_tags: "A change set that sends no tags applies its values and keeps the stack's tags."
        => ["Release two, tags [owner]"];
    executed_change_set: "After its execution, a change set's name does not answer as still available."
        => ["not found", "EXECUTE_COMPLETE"];
    execution_replay: "Executing a change set again, with the same token, is harmless."
        => ["TokenAlreadyExistsException", "accepted", "InvalidChangeSetStatus"];
    deletion_policy_alone: "An edit of DeletionPolicy alone is a change, and the change set says which."
        => ["Modify of [DeletionPolicy]", "no change"];
    replacement_shown: "A change set says when it would replace a resource." => ["Modify, replacement True"];
}

fn presence<T>(reply: Result<T, SdkError<DescribeChangeSetError>>) -> Result<String> {
    Ok(match refusal(reply)? {
        None => "found".into(),
        Some((code, message)) => {
            either(code == "ChangeSetNotFound" || message.contains("does not exist"), "not found", &code)
        }
    })
}

async fn change_set_by_stack_id(lab: &Lab) -> Result<String> {
    let stack = lab.stack().await?;
    stack.change(Some("two")).stack_name(&stack.id).send().await?;
    presence(stack.describe_change_set().stack_name(&stack.id).send().await)
}

async fn empty_change_set(lab: &Lab) -> Result<String> {
    let stack = lab.stack().await?;
    stack.change(None).send().await?;
    let change_set = stack.computed_change_set().await?;
    let reason = change_set.status_reason().unwrap_or("no reason");
    let is_known =
        reason.contains("didn't contain changes") || reason.contains("No updates are to be performed");
    Ok(format!("{}, {}", word(change_set.status()), either(is_known, "in known words", reason)))
}

async fn missing_change_set(lab: &Lab) -> Result<String> {
    let stack = lab.stack().await?;
    stack.change(Some("two")).send().await?;
    stack.computed_change_set().await?;
    lab.member.delete_change_set().stack_name(stack.name()).change_set_name(CHANGE_SET).send().await?;
    let look = async || match stack.describe_change_set().send().await {
        Ok(reply) if word(reply.status()).starts_with("DELETE_") => Ok(None),
        reply => presence(reply).map(Some),
    };
    lab.pace.until("the change set to go", look).await
}

async fn change_set_replay(lab: &Lab) -> Result<String> {
    let stack = lab.stack().await?;
    stack.change(Some("two")).send().await?;
    code(stack.change(Some("two")).send().await)
}

async fn change_set_keeps_tags(lab: &Lab) -> Result<String> {
    let stack = lab.stack().await?;
    stack.change(Some("two")).send().await?;
    stack.execute().await?;
    let described = stack.describe().await?;
    let keys: Vec<_> = described.tags().iter().filter_map(|tag| tag.key()).collect();
    Ok(format!("Release {}, tags [{}]", stack.release().await?, keys.join(", ")))
}

async fn executed_change_set(lab: &Lab) -> Result<String> {
    let stack = lab.stack().await?;
    stack.change(Some("two")).send().await?;
    stack.execute().await?;
    let look = async || match stack.describe_change_set().send().await {
        Ok(reply) => {
            Ok(Some(word(reply.execution_status()).into()).filter(|now| now != "EXECUTE_IN_PROGRESS"))
        }
        refused => presence(refused).map(Some),
    };
    lab.pace.until("the execution to end", look).await
}

async fn execution_replay(lab: &Lab) -> Result<String> {
    let stack = lab.stack().await?;
    stack.change(Some("two")).send().await?;
    stack.computed_change_set().await?;
    let twice = async {
        stack.execution().send().await?;
        code(stack.execution().send().await)
    };
    lab.outsider.with_lasting_operations(twice).await
}

async fn replacement_shown(lab: &Lab) -> Result<String> {
    let stack = lab.stack().await?;
    let renamed = format!("{TEMPLATE}      TopicName: {}\n", lab.new_name());
    stack.change(None).set_use_previous_template(None).template_body(renamed).send().await?;
    let change_set = stack.computed_change_set().await?;
    let shown = changes_in(&change_set)
        .into_iter()
        .map(|change| format!("{}, replacement {}", word(change.action()), word(change.replacement())));
    Ok(shown.collect::<Vec<_>>().join("; "))
}

async fn deletion_policy_alone(lab: &Lab) -> Result<String> {
    let stack = lab.stack().await?;
    stack.retain_topic().send().await?;
    let change_set = stack.computed_change_set().await?;
    let shown = Vec::from_iter(changes_in(&change_set).into_iter().map(|change| {
        let scope = Vec::from_iter(change.scope().iter().map(|it| it.as_str()));
        format!("{} of [{}]", word(change.action()), scope.join(", "))
    }));
    Ok(either(shown.is_empty(), "no change", &shown.join("; ")))
}
