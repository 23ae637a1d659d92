//! Builds an organization. Everything here is instant, and leaves no event and no journal entry.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::specs::{deployment_targets, parameter_list};
use super::{At, SetSpec, StackRef, accepted};
use crate::api::tag_list;
use crate::{Actor, HUB_ACCOUNT, LiveResource, MemberRole, ROOT, Sim, Skip, Stack, Template};

const SEPARATE_MANAGEMENT_ACCOUNT: &str = "999999999999";

impl Sim {
    /// Makes the hub a delegated administrator, under a new management account 999999999999.
    pub fn delegate_hub(&mut self) {
        assert!(self.sets.is_empty(), "delegate the hub before adding sets");
        self.add_account_with_id(ROOT, "management", SEPARATE_MANAGEMENT_ACCOUNT);
        self.org.management = SEPARATE_MANAGEMENT_ACCOUNT.into();
    }

    /// The hub stays a delegate of some other service, so it can still read the organization.
    pub fn deregister_hub_for_stack_sets(&mut self) {
        self.org.hub_is_deregistered = true;
    }

    #[track_caller]
    pub fn add_ou(&mut self, parent: &str, name: &str) -> String {
        accepted(self.silently(|sim| sim.org_create_ou(&Actor::Outsider, parent, name)))
    }

    /// Ids count up from 200000000001.
    #[track_caller]
    pub fn add_account(&mut self, parent: &str, name: &str) -> String {
        self.add_account_with_id(parent, name, &self.org.unused_account_id())
    }

    #[track_caller]
    pub fn add_account_with_id(&mut self, parent: &str, name: &str, id: &str) -> String {
        accepted(self.org.children(parent));
        assert!(!self.org.accounts.contains_key(id), "there is already an account {id}");
        self.org.open_account(id, name, self.now);
        self.org.place(id, Some(parent));
        id.into()
    }

    /// Creates a set in the hub region and returns its id.
    #[track_caller]
    pub fn add_set(&mut self, spec: SetSpec) -> String {
        let auto = &spec.auto_deployment;
        let auto_deployment = json!({"Enabled": auto.enabled, "RetainStacksOnAccountRemoval": auto.retain_stacks, "DependsOn": auto.depends_on});
        let (administration, execution) = spec.roles.unzip();
        // A request cannot hold a large template.
        let url = format!("https://templates.s3.amazonaws.com/{}", spec.name);
        let (key, template) = match spec.template.len() > 51_200 {
            true => ("TemplateURL", &url),
            false => ("TemplateBody", &spec.template),
        };
        if key == "TemplateURL" {
            self.register_template(&url, &spec.template);
        }
        let params = json!({
            "StackSetName": spec.name, key: template, "Description": spec.description,
            "Parameters": parameter_list(&spec.parameters), "Tags": tag_list(&spec.tags),
            "Capabilities": needed_capabilities(&spec.template), "CallAs": self.call_as(spec.service_managed),
            "PermissionModel": if spec.service_managed { "SERVICE_MANAGED" } else { "SELF_MANAGED" },
            "AutoDeployment": spec.service_managed.then_some(auto_deployment),
            "ManagedExecution": {"Active": spec.managed_execution},
            "AdministrationRoleARN": administration, "ExecutionRoleName": execution,
        });
        let region = spec.region.unwrap_or_else(|| self.settings.hub_region.clone());
        let created = accepted(self.call_as_outsider(HUB_ACCOUNT, &region, "CreateStackSet", params));
        created["StackSetId"].as_str().unwrap_or_default().into()
    }

    /// Deploys a set to OUs, or a self-managed one to accounts. OU and account ids together mean
    /// only those accounts under those OUs. Panics if an instance fails.
    #[track_caller]
    pub fn deploy(&mut self, set: &str, targets: &[&str], regions: &[&str]) {
        self.deploy_with_overrides(set, targets, regions, &[]);
    }

    #[track_caller]
    pub fn deploy_with_overrides(
        &mut self,
        set: &str,
        targets: &[&str],
        regions: &[&str],
        overrides: &[(&str, &str)],
    ) {
        let params = json!({
            "DeploymentTargets": deployment_targets(targets), "Regions": regions,
            "ParameterOverrides": parameter_list(overrides.iter().copied()),
        });
        let id = self.silently(|sim| sim.operate(set, "CreateStackInstances", params));
        let mut results = self.set(set).operation(&id).into_iter().flat_map(|operation| &operation.results);
        if let Some(failed) = results.find(|result| result.status == "FAILED") {
            panic!("{set} did not deploy: {failed:?}");
        }
    }

    /// Creates a stack that belongs to no set, and returns its id.
    #[track_caller]
    pub fn add_stack(&mut self, account: &str, region: &str, name: &str, template: &str) -> String {
        let params = json!({"StackName": name, "TemplateBody": template, "Capabilities": needed_capabilities(template)});
        let created =
            accepted(self.silently(|sim| sim.call_as_outsider(account, region, "CreateStack", params)));
        let stack = &self.estate(account).stacks[created["StackId"].as_str().unwrap_or_default()];
        assert_eq!(stack.status, "CREATE_COMPLETE", "{name} did not deploy: {:?}", stack.status_reason);
        stack.id.clone()
    }

    /// As ImportStacksToStackSet leaves a stack that a self-managed set has adopted.
    #[track_caller]
    pub fn import_stack(&mut self, set: &str, stack_id: &str) {
        let stack = self.stack_mut(StackRef::Id(stack_id));
        stack.stack_set = Some(set.into());
        let mut instance = crate::sets::Instance::pending(&stack.account, &stack.region, "");
        instance.stack_id = Some(stack_id.into());
        instance.mark("CURRENT", "SUCCEEDED", None);
        let set = self.set_index(set);
        self.sets[set].insert(instance);
    }

    /// Gives nested stacks with this `TemplateURL` a template, from their next deployment on.
    #[track_caller]
    pub fn register_template(&mut self, url: &str, body: &str) {
        let template = accepted(Template::parse_under(body, &self.switches));
        self.hosted_templates.insert(url.into(), Arc::new(template));
    }

    /// Until then, StackSets and the account's own callers get `OptInRequired`, as in a new account.
    pub fn delay_subscription(&mut self, account: &str, until: Timestamp) {
        self.account_mut(account).subscribed_from = Some(until);
    }

    /// Takes effect at each stack's next deployment.
    pub fn put_ssm_parameter(&mut self, account: &str, region: &str, key: &str, value: &str) {
        self.estate_mut(account).ssm.insert((region.into(), key.into()), value.into());
    }

    pub fn remove_role(&mut self, account: &str, role: MemberRole) {
        self.account_mut(account).missing_roles.insert(role);
    }

    pub fn restore_role(&mut self, account: &str, role: MemberRole) {
        self.account_mut(account).missing_roles.remove(&role);
    }

    pub fn disable_region(&mut self, account: &str, region: &str) {
        self.account_mut(account).disabled_regions.insert(region.into());
    }

    pub fn deny_region(&mut self, account: &str, region: &str) {
        self.account_mut(account).denied_regions.insert(region.into());
    }

    pub fn enable_region(&mut self, account: &str, region: &str) {
        self.account_mut(account).disabled_regions.remove(region);
    }

    /// Fails every create, update and change set in the account, and StackSets' deletions there.
    pub fn fail_deployments(&mut self, account: &str, reason: &str) {
        self.account_mut(account).deployment_failure = Some(reason.into());
    }

    pub fn fail_validations(&mut self, account: &str, logical_id: &str, reason: &str) {
        self.account_mut(account).validation_failure = Some((logical_id.into(), reason.into()));
    }

    pub fn allow_deployments(&mut self, account: &str) {
        self.account_mut(account).deployment_failure = None;
    }

    #[track_caller]
    pub fn skip_updates(&mut self, at: At, skip: Skip) {
        self.stack_mut(at).skip = skip;
    }

    #[track_caller]
    pub fn set_termination_protection(&mut self, at: At, enabled: bool) {
        self.stack_mut(at).termination_protection = enabled;
    }

    /// Puts objects in a bucket, so that CloudFormation cannot delete it.
    #[track_caller]
    pub fn fill_bucket<'a>(&mut self, stack: impl Into<StackRef<'a>>, logical_id: &str) {
        self.live_mut(stack, logical_id).holds_data = true;
    }

    #[track_caller]
    pub(super) fn existing_stack(&self, at: At) -> &Stack {
        let Some(stack) = self.stack(at) else { panic!("{at:?} has no stack") };
        stack
    }

    #[track_caller]
    pub(super) fn referred_stack<'a>(&self, stack: impl Into<StackRef<'a>>) -> &Stack {
        match stack.into() {
            StackRef::Instance(at) => self.existing_stack(at),
            StackRef::Id(id) => self.stack_by_id(id).unwrap_or_else(|| panic!("there is no stack {id}")),
        }
    }

    #[track_caller]
    pub(super) fn stack_mut<'a>(&mut self, stack: impl Into<StackRef<'a>>) -> &mut Stack {
        let stack = self.referred_stack(stack);
        let (account, id) = (stack.account.clone(), stack.id.clone());
        self.estate_mut(&account).stack_mut(&id)
    }

    #[track_caller]
    pub(super) fn live_mut<'a>(
        &mut self,
        stack: impl Into<StackRef<'a>>,
        logical_id: &str,
    ) -> &mut LiveResource {
        let Stack { account, region, name, resources, .. } = self.referred_stack(stack).clone();
        let live =
            resources.get(logical_id).and_then(|found| self.estate_mut(&account).live_mut(&region, found));
        let Some(live) = live else { panic!("{name} has no live resource {logical_id}") };
        live
    }
}

#[track_caller]
pub(super) fn needed_capabilities(template: &str) -> Value {
    accepted(Template::parse(template)).needed_capability().into_iter().collect()
}
