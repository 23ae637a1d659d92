//! Descriptions of a set to create and of an update to make.

use serde_json::{Value, json};

use crate::{AutoDeployment, Pairs};

#[derive(Debug, Clone)]
pub struct SetSpec {
    pub(super) name: String,
    pub(super) template: String,
    pub(super) region: Option<String>,
    pub(super) service_managed: bool,
    pub(super) parameters: Pairs,
    pub(super) tags: Pairs,
    pub(super) description: Option<String>,
    pub(super) auto_deployment: AutoDeployment,
    pub(super) managed_execution: bool,
    pub(super) roles: Option<(String, String)>,
}

impl SetSpec {
    /// Auto-deployment is off, and the set has the capabilities that its template needs.
    pub fn service_managed(name: &str, template: &str) -> Self {
        Self {
            name: name.into(),
            template: template.into(),
            region: None,
            service_managed: true,
            parameters: Pairs::new(),
            tags: Pairs::new(),
            description: None,
            auto_deployment: AutoDeployment::default(),
            managed_execution: false,
            roles: None,
        }
    }

    pub fn self_managed(name: &str, template: &str) -> Self {
        Self { service_managed: false, ..Self::service_managed(name, template) }
    }

    /// The set's own region, in place of the hub's.
    pub fn made_in(self, region: &str) -> Self {
        Self { region: Some(region.into()), ..self }
    }

    pub fn parameter(mut self, key: &str, value: &str) -> Self {
        self.parameters.insert(key.into(), value.into());
        self
    }

    pub fn tag(mut self, key: &str, value: &str) -> Self {
        self.tags.insert(key.into(), value.into());
        self
    }

    pub fn description(self, description: &str) -> Self {
        Self { description: Some(description.into()), ..self }
    }

    pub fn auto_deploy(mut self) -> Self {
        self.auto_deployment.enabled = true;
        self
    }

    /// Auto-deployment keeps the stacks of an account that leaves.
    pub fn auto_deploy_retaining(mut self) -> Self {
        self.auto_deployment.retain_stacks = true;
        self.auto_deploy()
    }

    /// Auto-deployment waits for the set with this ARN.
    pub fn auto_deploy_after(mut self, arn: &str) -> Self {
        self.auto_deployment.depends_on.push(arn.into());
        self.auto_deploy()
    }

    pub fn managed_execution(self) -> Self {
        Self { managed_execution: true, ..self }
    }

    /// Custom roles, for a self-managed set.
    pub fn roles(self, administration_role_arn: &str, execution_role_name: &str) -> Self {
        Self { roles: Some((administration_role_arn.into(), execution_role_name.into())), ..self }
    }
}

/// An `UpdateStackSet` that keeps whatever it does not mention.
#[derive(Debug, Clone, Default)]
pub struct SetUpdate {
    pub(super) template: Option<String>,
    pub(super) parameters: Pairs,
    pub(super) dropped_parameters: Vec<String>,
    pub(super) tags: Pairs,
    pub(super) stage: Option<(Vec<String>, Vec<String>)>,
    pub(super) failure_tolerance: usize,
}

impl SetUpdate {
    /// As it stands, an update that changes nothing, so that every instance no-ops.
    pub fn new() -> Self {
        Self::default()
    }

    pub fn template(self, body: &str) -> Self {
        Self { template: Some(body.into()), ..self }
    }

    pub fn parameter(mut self, key: &str, value: &str) -> Self {
        self.parameters.insert(key.into(), value.into());
        self
    }

    /// Leaves the parameter out, so that the template's default applies.
    pub fn without_parameter(mut self, key: &str) -> Self {
        self.dropped_parameters.push(key.into());
        self
    }

    pub fn tag(mut self, key: &str, value: &str) -> Self {
        self.tags.insert(key.into(), value.into());
        self
    }

    /// A staged rollout to some OUs or some accounts. The other instances stay OUTDATED and PENDING.
    pub fn only(self, targets: &[&str], regions: &[&str]) -> Self {
        let owned = |items: &[&str]| items.iter().map(ToString::to_string).collect();
        Self { stage: Some((owned(targets), owned(regions))), ..self }
    }

    /// How many accounts may fail in each region. The default is none.
    pub fn failure_tolerance(self, accounts: usize) -> Self {
        Self { failure_tolerance: accounts, ..self }
    }
}

pub(super) fn parameter_list<K: AsRef<str>, V: AsRef<str>>(pairs: impl IntoIterator<Item = (K, V)>) -> Value {
    pairs
        .into_iter()
        .map(|(key, value)| json!({"ParameterKey": key.as_ref(), "ParameterValue": value.as_ref()}))
        .collect()
}

/// `DeploymentTargets` for a mixture of OU and account ids; with both, their intersection.
pub(super) fn deployment_targets<T: AsRef<str>>(targets: &[T]) -> Value {
    let (accounts, ous): (Vec<&str>, Vec<&str>) = targets
        .iter()
        .map(AsRef::as_ref)
        .partition(|id| id.starts_with(|first: char| first.is_ascii_digit()));
    match (ous.is_empty(), accounts.is_empty()) {
        (true, _) => json!({"Accounts": accounts}),
        (false, true) => json!({"OrganizationalUnitIds": ous}),
        (false, false) => {
            json!({"OrganizationalUnitIds": ous, "Accounts": accounts, "AccountFilterType": "INTERSECTION"})
        }
    }
}
