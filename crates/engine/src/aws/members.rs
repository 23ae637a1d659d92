//! Reads stacks in member accounts, through the member template's role.

use std::{collections::BTreeMap, sync::Mutex};

use aws_credential_types::Credentials;
use aws_sdk_cloudformation::{
    Client,
    config::{IdentityCache, Region},
    types::{self as api, TemplateStage},
};
use jiff::{SignedDuration, Timestamp};
use stackmend_core::{
    model::{AccountRegion, OperationId, Resource, ResourceState, Stack, StackId, UpdateFailure},
    template::TemplateOutline,
};

use super::{Aws, CallError, all_pages, required, stack_sets::values_of, timestamp};

/// A session lasts an hour, and an invocation up to fifteen minutes.
const SESSION_REUSE: SignedDuration = SignedDuration::from_mins(40);
const MOST_SESSIONS: usize = 256;
const GET_TEMPLATE: &str = "cloudformation:GetTemplate";

/// By role ARN, with the time at which each began.
pub(super) type Sessions = Mutex<BTreeMap<String, (Credentials, Timestamp)>>;

fn stack_from(stack: api::Stack) -> Result<Stack, CallError> {
    let being_deleted_since =
        stack.deletion_time.filter(|_| stack.stack_status == Some(api::StackStatus::DeleteInProgress));
    Ok(Stack {
        id: required("cloudformation:DescribeStacks", "stack id", stack.stack_id())?,
        status: stack.stack_status().map(|status| status.as_str()).unwrap_or_default().into(),
        parameters: values_of(stack.parameters()),
        resolved_values: (stack.parameters().iter())
            .filter_map(|it| Some((it.parameter_key()?.into(), it.resolved_value()?.into())))
            .collect(),
        tags: (stack.tags().iter())
            .filter_map(|tag| Some((tag.key()?.into(), tag.value().unwrap_or_default().into())))
            .collect(),
        capabilities: stack.capabilities().iter().map(|capability| capability.as_str().into()).collect(),
        exports: stack
            .outputs()
            .iter()
            .filter_map(|output| {
                Some((
                    output.output_key().unwrap_or(output.export_name()?).into(),
                    output.export_name()?.into(),
                ))
            })
            .collect(),
        termination_protection: None,
        changed: timestamp(being_deleted_since.or(stack.last_updated_time).or(stack.creation_time)),
        was_updated: stack.last_updated_time.is_some(),
        root: stack.root_id().and_then(|id| id.parse().ok()),
        status_reason: stack.stack_status_reason,
    })
}

pub(super) fn outline_of(body: &str) -> Result<TemplateOutline, CallError> {
    TemplateOutline::of(body).map_err(|error| CallError::unusable_reply(GET_TEMPLATE, error.to_string()))
}

pub(super) fn resource(
    logical_id: Option<&str>,
    type_name: Option<&str>,
    physical_id: Option<&str>,
) -> Resource {
    Resource {
        logical_id: logical_id.unwrap_or_default().into(),
        type_name: type_name.unwrap_or_default().into(),
        physical_id: physical_id.map(str::to_owned),
    }
}

impl Aws {
    pub(super) async fn session(&self, place: &AccountRegion, role: &str) -> Result<Credentials, CallError> {
        let arn = self.role_arn(place, role);
        let sessions = || self.sessions.lock().expect("nothing panics under this lock");
        let now = self.host.now();
        let known =
            sessions().get(&arn).filter(|(_, began)| now.duration_since(*began) < SESSION_REUSE).cloned();
        Ok(match known {
            Some((credentials, _)) => credentials,
            None => {
                let credentials = self.assume(&arn, None).await?;
                let mut sessions = sessions();
                if sessions.len() >= MOST_SESSIONS {
                    sessions.clear();
                }
                sessions.insert(arn, (credentials.clone(), now));
                credentials
            }
        })
    }

    pub(super) fn role_arn(&self, place: &AccountRegion, role: &str) -> String {
        format!("arn:{}:iam::{}:role/{role}", self.settings.partition, place.account)
    }

    pub(super) async fn assume(
        &self,
        arn: &str,
        session_policy: Option<String>,
    ) -> Result<Credentials, CallError> {
        let request =
            self.sts.assume_role().role_arn(arn).role_session_name("stackmend").set_policy(session_policy);
        let reply = self.call("sts:AssumeRole", None, || request.clone().send()).await?;
        let keys = (reply.credentials).ok_or_else(|| {
            CallError::unusable_reply("sts:AssumeRole", "the reply has no credentials".into())
        })?;
        Ok(Credentials::new(
            keys.access_key_id,
            keys.secret_access_key,
            Some(keys.session_token),
            None,
            "member role",
        ))
    }

    pub(super) fn read_role_name(&self) -> String {
        self.read_role.clone().unwrap_or_else(|| self.settings.member_role("read"))
    }

    pub(super) async fn member(&self, place: &AccountRegion, role: &str) -> Result<Client, CallError> {
        Ok(self.client_with(place, self.session(place, role).await?))
    }

    pub(super) fn client_with(&self, place: &AccountRegion, credentials: Credentials) -> Client {
        let config = self.cloudformation.config().to_builder().region(Region::new(place.region.to_string()));
        Client::from_conf(
            config.credentials_provider(credentials).identity_cache(IdentityCache::no_cache()).build(),
        )
    }

    pub(super) async fn reader(&self, place: &AccountRegion) -> Result<Client, CallError> {
        self.member(place, &self.read_role_name()).await
    }

    pub async fn stacks(&self, place: &AccountRegion) -> Result<Vec<Stack>, CallError> {
        let request = self.reader(place).await?.describe_stacks();
        let stacks = all_pages!(self, "cloudformation:DescribeStacks", Some(place), request, stacks)?;
        stacks
            .into_iter()
            .filter(|stack| stack.stack_status() != Some(&api::StackStatus::DeleteComplete))
            .map(stack_from)
            .collect()
    }

    /// The direct read. None if the stack has been deleted.
    pub async fn stack(&self, place: &AccountRegion, id: &StackId) -> Result<Option<Stack>, CallError> {
        const ACTION: &str = "cloudformation:DescribeStacks";
        let request = self.reader(place).await?.describe_stacks().stack_name(id.as_str());
        let stack = match self.call(ACTION, Some(place), || request.clone().send()).await {
            Err(error) if error.says("does not exist") => return Ok(None),
            reply => reply?
                .stacks
                .into_iter()
                .flatten()
                .next()
                .ok_or_else(|| CallError::unusable_reply(ACTION, "the reply has no stack".into()))?,
        };
        let termination_protection = Some(stack.enable_termination_protection.unwrap_or_default());
        Ok(Some(Stack { termination_protection, ..stack_from(stack)? })
            .filter(|stack| stack.status != "DELETE_COMPLETE"))
    }

    pub async fn template(&self, place: &AccountRegion, id: &StackId) -> Result<TemplateOutline, CallError> {
        outline_of(&self.template_body(place, id).await?)
    }

    pub(super) async fn template_body(
        &self,
        place: &AccountRegion,
        id: &StackId,
    ) -> Result<String, CallError> {
        let request = self
            .reader(place)
            .await?
            .get_template()
            .stack_name(id.as_str())
            .template_stage(TemplateStage::Original);
        let reply = self.call(GET_TEMPLATE, Some(place), || request.clone().send()).await?;
        Ok(reply.template_body.unwrap_or_default())
    }

    pub async fn resources(&self, place: &AccountRegion, id: &StackId) -> Result<Vec<Resource>, CallError> {
        Ok(self.resource_states(place, id).await?.into_iter().map(|state| state.resource).collect())
    }

    /// In order, and without those that CloudFormation has deleted.
    pub async fn resource_states(
        &self,
        place: &AccountRegion,
        id: &StackId,
    ) -> Result<Vec<ResourceState>, CallError> {
        let mut states = self.states_with_deleted(place, id).await?;
        states.retain(|it| it.status != "DELETE_COMPLETE");
        Ok(states)
    }

    pub async fn states_with_deleted(
        &self,
        place: &AccountRegion,
        id: &StackId,
    ) -> Result<Vec<ResourceState>, CallError> {
        let request = self.reader(place).await?.list_stack_resources().stack_name(id.as_str());
        let summaries = all_pages!(
            self,
            "cloudformation:ListStackResources",
            Some(place),
            request,
            stack_resource_summaries
        )?;
        let state = |it: api::StackResourceSummary| ResourceState {
            resource: resource(it.logical_resource_id(), it.resource_type(), it.physical_resource_id()),
            status: it.resource_status().map(|status| status.as_str()).unwrap_or_default().into(),
            changed: timestamp(it.last_updated_timestamp),
            reason: it.resource_status_reason,
        };
        let mut states: Vec<_> = summaries.into_iter().map(state).collect();
        states.sort_by(|a, b| a.resource.cmp(&b.resource));
        Ok(states)
    }

    /// Once a rollback has ended, only the stack's events say why the update failed. They come newest first.
    pub async fn update_failures(
        &self,
        place: &AccountRegion,
        id: &StackId,
    ) -> Result<Vec<UpdateFailure>, CallError> {
        let request = self.reader(place).await?.describe_stack_events().stack_name(id.as_str());
        let (mut failures, mut token) = (Vec::new(), None);
        loop {
            let send = || request.clone().set_next_token(token.clone()).send();
            let page = self.call("cloudformation:DescribeStackEvents", Some(place), send).await?;
            for event in page.stack_events() {
                let is_of_stack = event.physical_resource_id() == Some(id.as_str());
                let status = event.resource_status().map(|status| status.as_str()).unwrap_or_default();
                if is_of_stack && status == "UPDATE_IN_PROGRESS" {
                    return Ok(failures);
                }
                let tells_why = status.ends_with("_FAILED") || status == "UPDATE_ROLLBACK_IN_PROGRESS";
                failures.extend(event.resource_status_reason().filter(|_| tells_why).map(|reason| {
                    UpdateFailure {
                        resource: (!is_of_stack)
                            .then(|| resource(event.logical_resource_id(), event.resource_type(), None)),
                        reason: reason.into(),
                    }
                }));
            }
            token = page.next_token.filter(|token| !token.is_empty());
            if token.is_none() {
                return Ok(failures);
            }
        }
    }

    pub async fn waiting_change_sets(
        &self,
        place: &AccountRegion,
        id: &StackId,
    ) -> Result<Vec<String>, CallError> {
        use api::{ChangeSetStatus::*, ExecutionStatus::Available};
        let request = self.reader(place).await?.list_change_sets().stack_name(id.as_str());
        let all = all_pages!(self, "cloudformation:ListChangeSets", Some(place), request, summaries)?;
        let waiting = all.into_iter().filter(|it| {
            it.execution_status == Some(Available)
                || matches!(it.status, Some(CreatePending | CreateInProgress))
        });
        let is_ours = |name: &String| name.parse().is_ok_and(|name: OperationId| name.is_ours());
        let mut names: Vec<_> =
            waiting.filter_map(|it| it.change_set_name).filter(|name| !is_ours(name)).collect();
        names.sort();
        Ok(names)
    }

    pub async fn importers(&self, place: &AccountRegion, export: &str) -> Result<Vec<String>, CallError> {
        let request = self.reader(place).await?.list_imports().export_name(export);
        match all_pages!(self, "cloudformation:ListImports", Some(place), request, imports) {
            Err(error) if error.says("not imported") => Ok(Vec::new()),
            // The error names the export, which may hold a parameter value.
            Err(mut error) => {
                error.message = error.message.replace(export, "<export>");
                Err(error)
            }
            importers => importers,
        }
    }
}
