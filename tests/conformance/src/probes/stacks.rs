//! Reading and updating a plain stack.

use anyhow::{Context, Result};
use aws_sdk_cloudformation::types::TemplateStage;

use super::{code, either, probes, wording};
use crate::lab::{Lab, TEMPLATE, value_of};

probes! {
    no_op_update: "An update that changes nothing is refused in known words."
        => ["refused with 'No updates are to be performed'"];
    missing_stack: "Describing a stack that never existed is refused in known words."
        => ["refused with 'does not exist'"];
    deleted_stack: "A deleted stack still answers to its id, and is no longer listed."
        => ["DELETE_COMPLETE, not listed", "DELETE_COMPLETE, listed"];
    original_template: "The original stage gives the template as it was sent." => ["the same text"];
    stack_parameters: "A stack shows its parameters, defaults included, and masks NoEcho values."
        => ["Release one, Secret masked"];
    physical_id: "A resource's physical id is what its delete call names." => ["AWS::SNS::Topic, by ARN"];
    unused_export: "An export shows in the outputs, and having no importer is told in known words."
        => ["refused with 'not imported'", "an empty list"];
    imported_export: "ListImports names the stack that imports an export." => ["the importer"];
    output_reference_is_weak: "A stack whose output another reads with Fn::GetStackOutput can be deleted."
        => ["deleted", "refused"];
    termination_protection: "A direct read shows termination protection, and it stops a deletion."
        => ["shown, ValidationError"];
}

async fn no_op_update(lab: &Lab) -> Result<String> {
    wording(lab.stack().await?.update("one").send().await, "No updates are to be performed")
}

async fn missing_stack(lab: &Lab) -> Result<String> {
    wording(lab.member.describe_stacks().stack_name(lab.new_name()).send().await, "does not exist")
}

async fn deleted_stack(lab: &Lab) -> Result<String> {
    let stack = lab.stack().await?;
    lab.member.delete_stack().stack_name(&stack.id).send().await?;
    let status = stack.settled_status().await?;
    let listed = lab.member.describe_stacks().into_paginator().items().send().try_collect().await?;
    let is_listed = listed.iter().any(|one| one.stack_id() == Some(&stack.id));
    Ok(format!("{status}, {}", either(is_listed, "listed", "not listed")))
}

async fn original_template(lab: &Lab) -> Result<String> {
    let request = lab.member.get_template().stack_name(lab.stack().await?.id);
    let body =
        request.template_stage(TemplateStage::Original).send().await?.template_body.unwrap_or_default();
    Ok(either(body.trim() == TEMPLATE.trim(), "the same text", &body))
}

async fn stack_parameters(lab: &Lab) -> Result<String> {
    let stack = lab.stack().await?.describe().await?;
    let (release, secret) = (value_of(stack.parameters(), "Release"), value_of(stack.parameters(), "Secret"));
    let is_mask = !secret.is_empty() && secret.chars().all(|letter| letter == '*');
    Ok(format!("Release {release}, Secret {}", either(is_mask, "masked", secret)))
}

async fn physical_id(lab: &Lab) -> Result<String> {
    let resources = lab.stack().await?.resources().await?;
    let shown = resources.iter().map(|resource| {
        let id = resource.physical_resource_id().unwrap_or_default();
        let is_arn = id.starts_with("arn:") && id.split(':').nth(2) == Some("sns");
        format!("{}, by {}", resource.resource_type().unwrap_or_default(), either(is_arn, "ARN", id))
    });
    Ok(shown.collect::<Vec<_>>().join("; "))
}

/// Makes a stack with one export, and reads the export's name back from it.
async fn export(lab: &Lab) -> Result<String> {
    let outputs = format!("Outputs:\n  Shared: {{Value: shared, Export: {{Name: {}}}}}\n", lab.new_name());
    let stack = lab.stack_from(&format!("{TEMPLATE}{outputs}")).await?.describe().await?;
    let name = stack.outputs().iter().find_map(|output| output.export_name());
    name.map(Into::into).context("the stack's outputs show no export name")
}

async fn unused_export(lab: &Lab) -> Result<String> {
    let request = lab.member.list_imports().export_name(export(lab).await?);
    match request.into_paginator().items().send().try_collect().await {
        Ok(importers) => Ok(either(importers.is_empty(), "an empty list", &importers.join(", "))),
        refused => wording(refused, "not imported"),
    }
}

async fn imported_export(lab: &Lab) -> Result<String> {
    let export = export(lab).await?;
    let template = TEMPLATE.replace("!Ref Release", &format!("!ImportValue {export}"));
    let importer = lab.stack_from(&template).await?.describe().await?.stack_name.unwrap_or_default();
    let request = lab.member.list_imports().export_name(export);
    let listed = request.into_paginator().items().send().try_collect().await?;
    Ok(either(listed == [importer], "the importer", &format!("{listed:?}")))
}

async fn output_reference_is_weak(lab: &Lab) -> Result<String> {
    let producer = lab.stack_from(&format!("{TEMPLATE}Outputs:\n  Shared: {{Value: shared}}\n")).await?;
    let reference = format!("!GetStackOutput {{StackName: {}, OutputName: Shared}}", producer.name());
    lab.stack_from(&TEMPLATE.replace("!Ref Release", &reference)).await?;
    lab.member.delete_stack().stack_name(&producer.id).send().await?;
    Ok(either(producer.settled_status().await? == "DELETE_COMPLETE", "deleted", "refused"))
}

async fn termination_protection(lab: &Lab) -> Result<String> {
    let stack = lab.stack().await?;
    stack.protect(true).await?;
    let shown =
        either(stack.describe().await?.enable_termination_protection == Some(true), "shown", "hidden");
    Ok(format!("{shown}, {}", code(lab.member.delete_stack().stack_name(&stack.id).send().await)?))
}
