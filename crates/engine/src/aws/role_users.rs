//! Finds the sets and stacks that still need a role in an account.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use percent_encoding::percent_decode_str;
use stackmend_core::model::{
    AccountId, AccountRegion, Region, RoleUser, ServiceRoleUser, SetRef, StackId, may_trust_cloudformation,
};

use super::{Aws, CallError, all_pages, required};

/// A reorganisation asks for the same list once for each account.
pub(super) const LIST_REUSED_FOR: SignedDuration = SignedDuration::from_secs(30);

/// A self-managed set's execution role by name, and its administration role by ARN.
type Roles = (SetRef, Option<String>, Option<String>);

#[derive(Default)]
pub(super) struct SelfManagedRoles(tokio::sync::Mutex<Option<(Timestamp, Vec<Roles>)>>);

impl Aws {
    pub async fn role_users(&self, account: &AccountId, role: &str) -> Result<Vec<RoleUser>, CallError> {
        let is_it = |name: &str| name.rsplit('/').next().is_some_and(|name| name.eq_ignore_ascii_case(role));
        let (mut users, mut candidates) = (Vec::new(), Vec::new());
        for (set, execution, administration) in self.self_managed_roles().await? {
            if administration
                .is_some_and(|arn| arn.split(':').nth(4) == Some(account.as_str()) && is_it(&arn))
            {
                users.push(RoleUser { set: set.id, through_stackmend: false });
            } else if execution.as_deref().is_some_and(is_it) {
                candidates.push((set, false));
            }
        }
        if ["read", "repair"].iter().any(|purpose| is_it(&self.settings.member_role(purpose))) {
            let sets = self.sets(&self.management_account().await?).await?;
            candidates.extend(sets.into_iter().map(|set| (set, true)));
        }
        for (set, through_stackmend) in candidates {
            if self.has_instance_in(&set, account).await? {
                users.push(RoleUser { set: set.id, through_stackmend });
            }
        }
        Ok(users)
    }

    /// The names, in lower case, of the account's roles that CloudFormation cannot assume.
    pub async fn roles_of_others(&self, place: &AccountRegion) -> Result<BTreeSet<String>, CallError> {
        let (mut names, mut marker) = (BTreeSet::new(), None);
        if self.reads_only_stacks {
            return Ok(names);
        }
        let request =
            aws_sdk_iam::Client::new(&self.member_config(place).await?).list_roles().max_items(1000);
        loop {
            let send = || request.clone().set_marker(marker.clone()).send();
            let page = self.call("iam:ListRoles", Some(place), send).await?;
            let others = page.roles().iter().filter(|role| {
                let trust_policy = percent_decode_str(role.assume_role_policy_document().unwrap_or_default());
                !may_trust_cloudformation(&trust_policy.decode_utf8_lossy())
            });
            names.extend(others.map(|role| role.role_name().to_lowercase()));
            marker = page.marker.filter(|_| page.is_truncated);
            if marker.is_none() {
                return Ok(names);
            }
        }
    }

    pub async fn stacks_with_service_role(
        &self,
        place: &AccountRegion,
    ) -> Result<Vec<ServiceRoleUser>, CallError> {
        let request = self.reader(place).await?.describe_stacks();
        let mut users = Vec::new();
        for found in all_pages!(self, "cloudformation:DescribeStacks", Some(place), request, stacks)? {
            if let Some(role_arn) = found.role_arn().map(str::to_owned) {
                let stack: StackId = required("cloudformation:DescribeStacks", "stack id", found.stack_id())?;
                let root = found.root_id().and_then(|id| id.parse().ok()).unwrap_or_else(|| stack.clone());
                users.push(ServiceRoleUser { stack, root, role_arn });
            }
        }
        Ok(users)
    }

    /// Those in which the account's stacks can be used.
    pub async fn enabled_regions(&self, account: &AccountId) -> Result<Vec<Region>, CallError> {
        if self.reads_only_stacks {
            return Ok(Vec::new());
        }
        let regions = self.regions(account).await?.into_iter();
        Ok(regions.filter_map(|(region, is_enabled)| is_enabled.then_some(region)).collect())
    }

    /// So that a request rests on lists that were read for it.
    pub async fn forget_other_sets(&self) {
        self.consuming_sets.0.lock().await.take();
        self.self_managed_roles.0.lock().await.take();
    }

    async fn self_managed_roles(&self) -> Result<Vec<Roles>, CallError> {
        let (mut known, now) = (self.self_managed_roles.0.lock().await, self.host.now());
        if let Some((_, roles)) = known.as_ref().filter(|(at, _)| now.duration_since(*at) < LIST_REUSED_FOR) {
            return Ok(roles.clone());
        }
        let mut roles = Vec::new();
        for set in self.self_managed_sets().await? {
            roles.extend(
                self.set(&set).await?.map(|found| (set, found.execution_role, found.administration_role)),
            );
        }
        *known = Some((now, roles.clone()));
        Ok(roles)
    }

    async fn has_instance_in(&self, set: &SetRef, account: &AccountId) -> Result<bool, CallError> {
        let mut token = None;
        loop {
            match self.instances_page(set, Some(account), token.as_deref()).await {
                Ok((instances, Some(next))) if instances.is_empty() => token = Some(next),
                Ok((instances, _)) => return Ok(!instances.is_empty()),
                Err(error) if error.is("StackSetNotFoundException") => return Ok(false),
                Err(error) => return Err(error),
            }
        }
    }
}
