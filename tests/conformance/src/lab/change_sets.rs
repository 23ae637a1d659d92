//! Change sets, requested as stackmend requests them, except that these name the stack. Some emulators
//! cannot find one by the stack's id, which has a probe of its own.

use anyhow::Result;
use aws_sdk_cloudformation::operation::create_change_set::builders::CreateChangeSetFluentBuilder;
use aws_sdk_cloudformation::operation::describe_change_set::DescribeChangeSetOutput;
use aws_sdk_cloudformation::operation::describe_change_set::builders::DescribeChangeSetFluentBuilder;
use aws_sdk_cloudformation::operation::execute_change_set::builders::ExecuteChangeSetFluentBuilder;
use aws_sdk_cloudformation::types::{ChangeSetType, DeploymentMode, ResourceChange};

use super::{Stack, parameter, word};

pub const CHANGE_SET: &str = "probe";

impl Stack<'_> {
    /// Without a release, it keeps every parameter.
    pub fn change(&self, release: Option<&str>) -> CreateChangeSetFluentBuilder {
        (self.lab.member.create_change_set().stack_name(self.name()).change_set_name(CHANGE_SET))
            .client_token(self.token())
            .change_set_type(ChangeSetType::Update)
            .use_previous_template(true)
            .parameters(parameter("Release", release))
            .parameters(parameter("Secret", None))
    }

    pub fn retain_topic(&self) -> CreateChangeSetFluentBuilder {
        let kept = super::TEMPLATE
            .replace("    Type: AWS::SNS::Topic", "    Type: AWS::SNS::Topic\n    DeletionPolicy: Retain");
        self.change(None).set_use_previous_template(None).template_body(kept)
    }

    pub fn revert_drift(&self) -> CreateChangeSetFluentBuilder {
        self.change(None).deployment_mode(DeploymentMode::RevertDrift)
    }

    pub fn describe_change_set(&self) -> DescribeChangeSetFluentBuilder {
        self.lab.member.describe_change_set().stack_name(self.name()).change_set_name(CHANGE_SET)
    }

    pub async fn computed_change_set(&self) -> Result<DescribeChangeSetOutput> {
        let look = async || {
            let reply = self.describe_change_set().send().await?;
            Ok((!matches!(word(reply.status()), "CREATE_PENDING" | "CREATE_IN_PROGRESS")).then_some(reply))
        };
        self.lab.pace.until("the change set", look).await
    }

    pub fn execution(&self) -> ExecuteChangeSetFluentBuilder {
        let request =
            self.lab.member.execute_change_set().stack_name(self.name()).change_set_name(CHANGE_SET);
        request.client_request_token(self.token()).disable_rollback(false)
    }

    /// For a stack that has never been updated.
    pub async fn execute(&self) -> Result<()> {
        self.computed_change_set().await?;
        self.execution().send().await?;
        let has_begun =
            async || Ok(word(self.describe().await?.stack_status()).starts_with("UPDATE_").then_some(()));
        self.lab.pace.until("the execution", has_begun).await?;
        self.reaches("UPDATE_COMPLETE").await
    }

    fn token(&self) -> String {
        format!("probe-{}", self.id.rsplit('/').next().unwrap_or_default())
    }
}

pub fn changes_in(change_set: &DescribeChangeSetOutput) -> Vec<&ResourceChange> {
    change_set.changes().iter().filter_map(|change| change.resource_change()).collect()
}
