//! Writes to member stacks, through the opt-in repair role. Names and tokens make them safe to repeat.

use aws_sdk_cloudformation::{
    Client,
    types::{self as api, Capability, ChangeSetType, DeploymentMode},
};
use serde_json::json;
use stackmend_core::text::list;
use stackmend_core::{
    finding::Action,
    model::{
        AccountRegion, Change, ChangeAction, ChangeSet, OperationId, Overrides, Stack, StackId, StackSet,
    },
    template::RetainingEdit,
};

use super::all_pages;
use super::{Aws, CallError, members::resource, operations::parameters};

fn change_from(change: &api::ResourceChange) -> Change {
    let drift = change.resource_drift_status().map(|status| status.as_str());
    Change {
        resource: resource(
            change.logical_resource_id(),
            change.resource_type(),
            change.physical_resource_id(),
        ),
        action: match change.action().map(|action| action.as_str()) {
            Some("Add") => ChangeAction::Add,
            Some("Modify") => ChangeAction::Modify,
            Some("Remove") => ChangeAction::Remove,
            Some("SyncWithActual") => ChangeAction::Sync,
            _ => ChangeAction::Other,
        },
        may_replace: change.replacement().is_some_and(|replacement| *replacement != api::Replacement::False),
        was_deleted: drift == Some("DELETED"),
        was_modified: drift == Some("MODIFIED"),
        properties: (!change.details().is_empty())
            .then(|| change.details().iter().filter_map(property_set_by).collect::<Option<_>>())
            .flatten(),
        scope: change.scope().iter().map(|attribute| attribute.as_str().into()).collect(),
    }
}

/// None if it sets nothing, or only follows another resource. Some(None) if it does not say what it sets.
fn property_set_by(detail: &api::ResourceChangeDetail) -> Option<Option<String>> {
    let Some(target) = detail.target() else { return Some(None) };
    let follows = detail.change_source().is_some_and(|source| source.as_str().starts_with("Resource"));
    let only_syncs = target.attribute_change_type().is_some_and(|it| it.as_str() == "SyncWithActual");
    let attribute = target.attribute().map(|it| it.as_str()).filter(|it| *it != "Properties");
    (!only_syncs && (!follows || target.drift().is_some()))
        .then(|| target.name().or(attribute).map(Into::into))
}

impl Aws {
    async fn repairer(&self, place: &AccountRegion) -> Result<Client, CallError> {
        self.member(place, &self.settings.member_role("repair")).await
    }

    /// Sends neither tags nor a role, so that the stack keeps its own.
    pub async fn create_change_set(
        &self,
        set: &StackSet,
        place: &AccountRegion,
        stack: &Stack,
        (action, edit): (&Action, Option<RetainingEdit>),
        name: &OperationId,
    ) -> Result<(), CallError> {
        let as_they_are: Overrides = stack.parameters.keys().map(|key| (key.clone(), None)).collect();
        let (body, values) = match edit {
            Some(edit) => (Some(edit.body), Some(edit.parameters)),
            None => (
                action.sends_template(set).then(|| set.template_body.text().into_owned()),
                action.parameters(),
            ),
        };
        let capabilities: std::collections::BTreeSet<_> =
            stack.capabilities.iter().chain(&set.capabilities).collect();
        let request = (self.repairer(place).await?.create_change_set())
            .stack_name(stack.id.as_str())
            .change_set_name(name.as_str())
            .client_token(name.as_str())
            .change_set_type(ChangeSetType::Update)
            .set_deployment_mode(action.reverts_drift().then_some(DeploymentMode::RevertDrift))
            .set_use_previous_template(body.is_none().then_some(true))
            .set_template_body(body)
            .set_parameters(Some(parameters(&values.unwrap_or(as_they_are))))
            .set_capabilities(Some(
                capabilities.into_iter().map(|name| Capability::from(name.as_str())).collect(),
            ));
        match self.call("cloudformation:CreateChangeSet", Some(place), || request.clone().send()).await {
            Err(error) if error.is("AlreadyExistsException") => Ok(()),
            reply => reply.map(drop),
        }
    }

    pub async fn change_set(
        &self,
        place: &AccountRegion,
        stack: &StackId,
        name: &OperationId,
    ) -> Result<ChangeSet, CallError> {
        let request = self
            .repairer(place)
            .await?
            .describe_change_set()
            .stack_name(stack.as_str())
            .change_set_name(name.as_str());
        let (mut changes, mut token) = (Vec::new(), None);
        let reply = loop {
            let send = || request.clone().set_next_token(token.clone()).send();
            let reply = match self.call("cloudformation:DescribeChangeSet", Some(place), send).await {
                Err(error) if error.is("ChangeSetNotFound") || error.says("does not exist") => {
                    return Ok(ChangeSet::Absent);
                }
                reply => reply?,
            };
            changes.extend(
                reply.changes().iter().filter_map(|change| change.resource_change()).map(change_from),
            );
            token = reply.next_token.clone().filter(|token| !token.is_empty());
            if token.is_none() {
                break reply;
            }
        };
        let mut reason = reply.status_reason().unwrap_or("AWS gives no reason").to_owned();
        if reason.contains("DescribeEvents") {
            let causes = Box::pin(self.failed_validations(place, stack, name)).await;
            reason = match causes {
                Ok(causes) if causes.is_empty() => reason,
                Ok(causes) => list(causes),
                Err(error) if error.is_transient() => return Err(error),
                Err(_) => reason,
            };
        }
        let empty =
            reason.contains("didn't contain changes") || reason.contains("No updates are to be performed");
        Ok(
            match (
                reply.status().map(|status| status.as_str()),
                reply.execution_status().map(|status| status.as_str()),
            ) {
                (Some("FAILED"), _) if empty => ChangeSet::Empty,
                (Some("FAILED"), _) => ChangeSet::Unusable(reason),
                (_, Some("EXECUTE_COMPLETE" | "EXECUTE_FAILED")) => ChangeSet::Executed,
                (_, Some("OBSOLETE")) => {
                    ChangeSet::Unusable("the stack was updated in the meantime; try again".into())
                }
                (Some("CREATE_COMPLETE"), Some("AVAILABLE")) => ChangeSet::Ready(changes),
                (Some("DELETE_COMPLETE"), _) => ChangeSet::Absent,
                _ => ChangeSet::Working,
            },
        )
    }

    /// In the form in which StackSets reports a resource's failure.
    async fn failed_validations(
        &self,
        place: &AccountRegion,
        stack: &StackId,
        name: &OperationId,
    ) -> Result<Vec<String>, CallError> {
        let request = (self.reader(place).await?.describe_events())
            .stack_name(stack.as_str())
            .change_set_name(name.as_str())
            .filters(api::EventFilter::builder().failed_events(true).build());
        let events =
            all_pages!(self, "cloudformation:DescribeEvents", Some(place), request, operation_events)?;
        let cause = |event: api::OperationEvent| {
            let reason = event.validation_status_reason.or(event.hook_status_reason)?;
            let (id, type_name) =
                (event.logical_resource_id.unwrap_or_default(), event.resource_type.unwrap_or_default());
            Some(format!("ResourceLogicalId:{id}, ResourceType:{type_name}, ResourceStatusReason:{reason}"))
        };
        Ok(events.into_iter().filter_map(cause).collect())
    }

    pub async fn execute_change_set(
        &self,
        place: &AccountRegion,
        stack: &StackId,
        name: &OperationId,
    ) -> Result<(), CallError> {
        let request = (self.repairer(place).await?.execute_change_set())
            .stack_name(stack.as_str())
            .change_set_name(name.as_str())
            .client_request_token(name.as_str())
            .disable_rollback(false);
        match self.call("cloudformation:ExecuteChangeSet", Some(place), || request.clone().send()).await {
            // An earlier attempt got through. The next look at the change set shows how it stands.
            Err(error) if error.is("InvalidChangeSetStatus") || error.is("TokenAlreadyExistsException") => {
                Ok(())
            }
            reply => reply.map(drop),
        }
    }

    /// Sends no role, and no resource to skip: a skipped one can leave the stack beyond repair.
    pub async fn continue_rollback(
        &self,
        place: &AccountRegion,
        stack: &StackId,
        token: &OperationId,
    ) -> Result<(), CallError> {
        let request = self.repairer(place).await?.continue_update_rollback();
        let request = request.stack_name(stack.as_str()).client_request_token(token.as_str());
        match self.call("cloudformation:ContinueUpdateRollback", Some(place), || request.clone().send()).await
        {
            // An earlier attempt got through, or the stack has left the status in another way. A read shows which.
            Err(error) if error.is("TokenAlreadyExistsException") || error.says("_IN_PROGRESS") => Ok(()),
            reply => reply.map(drop),
        }
    }

    /// Its session can delete that one stack and no other. It sends no role, and never forces the deletion.
    pub async fn delete_stack(
        &self,
        place: &AccountRegion,
        stack: &StackId,
        token: &OperationId,
    ) -> Result<(), CallError> {
        let through_cloudformation =
            json!({"ForAnyValue:StringEquals": {"aws:CalledVia": ["cloudformation.amazonaws.com"]}});
        let policy = json!({"Version": "2012-10-17", "Statement": [
            {"Effect": "Allow", "Action": "cloudformation:DeleteStack", "Resource": stack},
            {"Effect": "Allow", "Action": "*", "Resource": "*", "Condition": through_cloudformation},
        ]});
        let role = self.role_arn(place, &self.settings.member_role("repair"));
        let client = self.client_with(place, self.assume(&role, Some(policy.to_string())).await?);
        let request = client.delete_stack().stack_name(stack.as_str()).client_request_token(token.as_str());
        match self.call("cloudformation:DeleteStack", Some(place), || request.clone().send()).await {
            Err(error) if error.is("TokenAlreadyExistsException") => Ok(()),
            reply => reply.map(drop),
        }
    }

    pub async fn delete_change_set(
        &self,
        place: &AccountRegion,
        stack: &StackId,
        name: &OperationId,
    ) -> Result<(), CallError> {
        let request = self
            .repairer(place)
            .await?
            .delete_change_set()
            .stack_name(stack.as_str())
            .change_set_name(name.as_str());
        self.call("cloudformation:DeleteChangeSet", Some(place), || request.clone().send()).await.map(drop)
    }
}
