//! Lists the StackSets that the hub can see.

use aws_sdk_cloudformation::types::{
    CallAs, OrganizationStatus, PermissionModels, StackSetStatus, StackSetSummary,
};
use stackmend_core::model::{AccountId, Instance, SetRef};

use super::{Aws, CallError, all_pages, required};

const PAGE: i32 = 100;

pub struct SetListing {
    pub sets: Vec<SetRef>,
    /// False where the hub is the management account, or Organizations shows that it is no delegate.
    pub includes_delegated: bool,
}

fn set_ref(summary: &StackSetSummary, delegated: bool) -> Result<SetRef, CallError> {
    Ok(SetRef { id: required("cloudformation:ListStackSets", "set id", summary.stack_set_id())?, delegated })
}

impl Aws {
    /// The sets of both namespaces, where the hub is a delegated administrator.
    pub async fn sets(&self, management_account: &AccountId) -> Result<Vec<SetRef>, CallError> {
        Ok(self.set_listing(management_account).await?.sets)
    }

    pub async fn set_listing(&self, management_account: &AccountId) -> Result<SetListing, CallError> {
        let own = self.set_summaries(CallAs::SelfValue).await?;
        let delegated = match management_account.as_str() == self.settings.account {
            true => None,
            false => Box::pin(self.delegated_summaries()).await?,
        };
        let mut sets = (own.iter().map(|summary| set_ref(summary, false)))
            .chain(delegated.iter().flatten().map(|summary| set_ref(summary, true)))
            .collect::<Result<Vec<_>, _>>()?;
        sets.sort();
        Ok(SetListing { sets, includes_delegated: delegated.is_some() })
    }

    /// Those of every set. It takes a call for each set.
    pub async fn instances_in(&self, account: &AccountId) -> Result<Vec<Instance>, CallError> {
        let mut instances = Vec::new();
        for set in self.sets(&self.management_account().await?).await? {
            let mut token = None;
            loop {
                let (page, next) = self.instances_page(&set, Some(account), token.as_deref()).await?;
                instances.extend(page);
                token = next;
                if token.is_none() {
                    break;
                }
            }
        }
        Ok(instances)
    }

    /// Whether StackSets has trusted access. Only the management account and a delegated administrator can ask.
    pub async fn has_trusted_access(&self, management_account: &AccountId) -> Result<bool, CallError> {
        let is_management = management_account.as_str() == self.settings.account;
        let call_as = if is_management { CallAs::SelfValue } else { CallAs::DelegatedAdmin };
        let request = self.cloudformation.describe_organizations_access().call_as(call_as);
        let reply =
            self.call("cloudformation:DescribeOrganizationsAccess", None, || request.clone().send()).await?;
        Ok(reply.status == Some(OrganizationStatus::Enabled))
    }

    pub(super) async fn self_managed_sets(&self) -> Result<Vec<SetRef>, CallError> {
        let summaries = self.set_summaries(CallAs::SelfValue).await?;
        let self_managed =
            summaries.iter().filter(|set| set.permission_model() != Some(&PermissionModels::ServiceManaged));
        self_managed.map(|summary| set_ref(summary, false)).collect()
    }

    /// None where the hub is no delegate. CloudFormation's refusal does not show that: a real delegate gets
    /// the same one when CloudFormation fails to look it up.
    async fn delegated_summaries(&self) -> Result<Option<Vec<StackSetSummary>>, CallError> {
        let mut refusal = match self.set_summaries(CallAs::DelegatedAdmin).await {
            Err(error) if error.is("ValidationError") => error,
            listed => return listed.map(Some),
        };
        match self.is_stack_sets_delegate().await {
            Ok(false) => Ok(None),
            Ok(true) => {
                refusal.message = format!(
                    "{}. Yet Organizations lists this account as a delegated administrator. The usual cause is \
                     that the caller is denied organizations:ListDelegatedAdministrators, or that it is throttled",
                    refusal.message.trim_end_matches('.')
                );
                Err(refusal)
            }
            Err(mut unconfirmed) => {
                unconfirmed.message = format!(
                    "CloudFormation refuses this account as a delegated administrator, and only this call can show \
                     whether it is one: {}",
                    unconfirmed.message
                );
                Err(unconfirmed)
            }
        }
    }

    async fn set_summaries(&self, call_as: CallAs) -> Result<Vec<StackSetSummary>, CallError> {
        let request = self.cloudformation.list_stack_sets().call_as(call_as);
        let request = request.status(StackSetStatus::Active).max_results(PAGE);
        all_pages!(self, "cloudformation:ListStackSets", None, request, summaries)
    }
}
