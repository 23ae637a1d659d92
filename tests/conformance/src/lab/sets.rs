//! One service-managed set, with at most one instance: the spare account's.

use anyhow::{Context, Result, ensure};
use aws_sdk_cloudformation::operation::create_stack_instances::builders::CreateStackInstancesFluentBuilder;
use aws_sdk_cloudformation::operation::create_stack_set::builders::CreateStackSetFluentBuilder;
use aws_sdk_cloudformation::operation::delete_stack_instances::builders::DeleteStackInstancesFluentBuilder;
use aws_sdk_cloudformation::operation::update_stack_instances::builders::UpdateStackInstancesFluentBuilder;
use aws_sdk_cloudformation::operation::update_stack_set::builders::UpdateStackSetFluentBuilder;
use aws_sdk_cloudformation::types::{
    AccountFilterType, AutoDeployment, DeploymentTargets, PermissionModels, StackInstanceSummary, StackSet,
};

use super::{Lab, Stack, TEMPLATE, parameter, value_of, word};

pub struct Set<'a> {
    pub(super) lab: &'a Lab,
    pub name: String,
    /// The OU that its requests name.
    pub ou: String,
    /// The account that its requests name.
    pub account: &'a str,
}

impl Lab {
    /// From [`TEMPLATE`], with `Release` at `one`, no auto-deployment and as yet no target.
    pub async fn set_with(
        &self,
        ou: String,
        adjust: impl FnOnce(CreateStackSetFluentBuilder) -> CreateStackSetFluentBuilder,
    ) -> Result<Set<'_>> {
        let name = self.new_name();
        let request = (self.hub.create_stack_set().stack_set_name(&name).template_body(TEMPLATE))
            .permission_model(PermissionModels::ServiceManaged)
            .auto_deployment(AutoDeployment::builder().enabled(false).build())
            .description("conformance probe")
            .parameters(parameter("Release", Some("one")));
        adjust(request).send().await?;
        Ok(Set { lab: self, name, ou, account: self.account()? })
    }

    pub async fn set(&self, ou: String) -> Result<Set<'_>> {
        self.set_with(ou, |request| request).await
    }

    pub async fn deployed_set(&self) -> Result<Set<'_>> {
        let set = self.set(self.ou_with_account().await?).await?;
        set.deploy().await?;
        Ok(set)
    }
}

impl<'a> Set<'a> {
    fn exact_targets(&self) -> DeploymentTargets {
        let targets = DeploymentTargets::builder().organizational_unit_ids(&self.ou).accounts(self.account);
        targets.account_filter_type(AccountFilterType::Intersection).build()
    }

    /// The same set, for requests that name another OU.
    pub fn under(&self, ou: &str) -> Self {
        Self { name: self.name.clone(), ou: ou.into(), ..*self }
    }

    pub fn create(&self) -> CreateStackInstancesFluentBuilder {
        let request = self.lab.hub.create_stack_instances().stack_set_name(&self.name);
        request.deployment_targets(self.exact_targets()).regions(&self.lab.region)
    }

    pub fn update(&self) -> UpdateStackInstancesFluentBuilder {
        let request = self.lab.hub.update_stack_instances().stack_set_name(&self.name);
        request.deployment_targets(self.exact_targets()).regions(&self.lab.region)
    }

    pub fn delete(&self, retain_stacks: bool) -> DeleteStackInstancesFluentBuilder {
        let request = self.lab.hub.delete_stack_instances().stack_set_name(&self.name);
        request
            .deployment_targets(self.exact_targets())
            .regions(&self.lab.region)
            .retain_stacks(retain_stacks)
    }

    pub fn redefine(&self) -> UpdateStackSetFluentBuilder {
        self.lab.hub.update_stack_set().stack_set_name(&self.name).use_previous_template(true)
    }

    pub async fn deploy(&self) -> Result<()> {
        self.succeeds(self.create().send().await?.operation_id).await
    }

    pub async fn status_of(&self, operation: Option<String>) -> Result<String> {
        let request = self.lab.hub.describe_stack_set_operation().stack_set_name(&self.name);
        let found = request.set_operation_id(operation).send().await?.stack_set_operation;
        Ok(word(found.context("the reply has no operation")?.status()).into())
    }

    /// Waits for the operation, and returns its last status.
    pub async fn ending(&self, operation: Option<String>) -> Result<String> {
        let look = async || Ok(Some(self.status_of(operation.clone()).await?).filter(|now| has_ended(now)));
        self.lab.pace.until("the operation", look).await
    }

    pub async fn succeeds(&self, operation: Option<String>) -> Result<()> {
        let status = self.ending(operation).await?;
        if status != "SUCCEEDED" {
            let reason = self.instance().await?.and_then(|instance| instance.status_reason);
            anyhow::bail!(
                "an operation ended {status}: {}",
                reason.as_deref().unwrap_or("no reason is given")
            );
        }
        Ok(())
    }

    /// The id of each operation, and whether it has ended.
    pub async fn operations(&self) -> Result<Vec<(String, bool)>> {
        let request = self.lab.hub.list_stack_set_operations().stack_set_name(&self.name);
        let listed = request.into_paginator().items().send().try_collect().await?;
        let ids = listed.iter().filter_map(|one| Some((one.operation_id()?, word(one.status()))));
        Ok(ids.map(|(id, status)| (id.into(), has_ended(status))).collect())
    }

    pub async fn becomes_idle(&self) -> Result<()> {
        let look = async || Ok(self.operations().await?.iter().all(|(_, ended)| *ended).then_some(()));
        self.lab.pace.until("the set to be idle", look).await
    }

    pub async fn describe(&self) -> Result<StackSet> {
        let reply = self.lab.hub.describe_stack_set().stack_set_name(&self.name).send().await?;
        reply.stack_set.context("the reply has no set")
    }

    pub async fn is_target(&self) -> Result<bool> {
        Ok(self.describe().await?.organizational_unit_ids().contains(&self.ou))
    }

    pub async fn instance(&self) -> Result<Option<StackInstanceSummary>> {
        let request = self.lab.hub.list_stack_instances().stack_set_name(&self.name);
        let mut instances = request.into_paginator().items().send().try_collect().await?;
        ensure!(instances.len() <= 1, "{} has {} instances", self.name, instances.len());
        Ok(instances.pop())
    }

    pub async fn state(&self) -> Result<String> {
        Ok(self.instance().await?.as_ref().map_or("no instance".into(), state_of))
    }

    pub async fn stack(&self) -> Result<Stack<'a>> {
        let id = self.instance().await?.and_then(|instance| instance.stack_id);
        Ok(Stack { lab: self.lab, id: id.context("the set has no stack in the account")? })
    }

    pub async fn override_of(&self, key: &str) -> Result<String> {
        let request = self.lab.hub.describe_stack_instance().stack_set_name(&self.name);
        let request = request.stack_instance_account(self.account).stack_instance_region(&self.lab.region);
        let instance = request.send().await?.stack_instance.context("the reply has no instance")?;
        Ok(value_of(instance.parameter_overrides(), key).into())
    }
}

fn has_ended(status: &str) -> bool {
    matches!(status, "SUCCEEDED" | "FAILED" | "STOPPED")
}

/// The detailed status counts only where stackmend reads it.
pub fn state_of(instance: &StackInstanceSummary) -> String {
    let detail = word(instance.stack_instance_status().and_then(|status| status.detailed_status()));
    match (word(instance.status()), detail) {
        ("INOPERABLE", _) | (_, "INOPERABLE") => "INOPERABLE".into(),
        ("CURRENT", "SUCCEEDED") => "CURRENT".into(),
        (status, detail) => format!("{status}/{detail}"),
    }
}
