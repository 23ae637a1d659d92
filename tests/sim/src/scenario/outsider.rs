//! What other people do to the organization and its sets. These emit events and take time, unless
//! they are wrapped in [`Sim::silently`]. Those that start an operation return its id.

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::build::needed_capabilities;
use super::specs::{deployment_targets, parameter_list};
use super::{At, SetUpdate, accepted};
use crate::api::tag_list;
use crate::sets::{Action, Reach, Work};
use crate::{AccountState, Actor, Operation, ROOT, Sim, Template};

impl Sim {
    #[track_caller]
    pub fn move_account(&mut self, account: &str, to: &str) {
        let from = self.org.parent(account).unwrap_or_default().to_string();
        accepted(self.org_move(&Actor::Outsider, account, &from, to));
    }

    /// The account is created in the root and then moved, as on AWS.
    #[track_caller]
    pub fn create_account(&mut self, parent: &str, name: &str) -> String {
        let account = self.org_create_account(&Actor::Outsider, name);
        if parent != ROOT {
            self.move_account(&account, parent);
        }
        account
    }

    /// An outside account, or one that left, accepts an invitation and lands in the root.
    #[track_caller]
    pub fn invite_account(&mut self, account: &str, name: &str) {
        assert!(self.org.member(account).is_err(), "{account} is already a member");
        self.org_join(&Actor::Outsider, account, name, "INVITED");
        let handshake = format!("h-{}", self.ids.hex(16));
        let parties = json!([{"type": "ORGANIZATION", "id": self.organization_id()}, {"type": "ACCOUNT", "id": account}]);
        let fields = json!({
            "requestParameters": {"handshakeId": handshake},
            "responseElements": {"handshake": {"id": handshake, "state": "ACCEPTED", "parties": parties}},
        });
        self.emit_organizations_call(&Actor::Outsider, "AcceptHandshake", fields);
    }

    #[track_caller]
    pub fn close_account(&mut self, account: &str) {
        accepted(self.org_close(&Actor::Outsider, account));
    }

    /// AWS suspends an account without any event.
    #[track_caller]
    pub fn suspend_account(&mut self, account: &str) {
        self.set_account_state(account, AccountState::Suspended);
    }

    #[track_caller]
    pub fn set_account_state(&mut self, account: &str, state: AccountState) {
        self.org_set_state(&Actor::Outsider, account, state);
    }

    #[track_caller]
    pub fn remove_account(&mut self, account: &str) {
        accepted(self.org_depart(&Actor::Outsider, account, "REMOVED"));
    }

    /// The account leaves by itself, so the only event is `AccountDepartedOrganization`.
    #[track_caller]
    pub fn leave_organization(&mut self, account: &str) {
        accepted(self.org_depart(&Actor::Outsider, account, "LEFT"));
    }

    #[track_caller]
    pub fn rename_ou(&mut self, ou: &str, name: &str) {
        accepted(self.org_rename_ou(&Actor::Outsider, ou, name));
    }

    #[track_caller]
    pub fn delete_ou(&mut self, ou: &str) {
        accepted(self.org_delete_ou(&Actor::Outsider, ou));
    }

    #[track_caller]
    pub fn update_set(&mut self, name: &str, update: SetUpdate) -> String {
        let set = self.set(name);
        let current = set.latest_definition();
        let body = update.template.as_deref().unwrap_or(&current.template.body);
        let template = accepted(Template::parse(body));
        let (mut parameters, mut tags) = (current.parameters.clone(), current.tags.clone());
        parameters.retain(|key, _| template.declares(key) && !update.dropped_parameters.contains(key));
        parameters.extend(update.parameters);
        tags.extend(update.tags);
        let mut params = json!({
            "TemplateBody": body, "Parameters": parameter_list(&parameters), "Tags": tag_list(&tags),
            "Capabilities": needed_capabilities(body), "Description": set.description,
            "AdministrationRoleARN": (!set.service_managed).then_some(&set.administration_role_arn),
            "OperationPreferences": {"FailureToleranceCount": update.failure_tolerance},
        });
        // A request cannot hold a large template.
        if update.template.is_none() && body.len() > 51_200 {
            (params["TemplateBody"], params["UsePreviousTemplate"]) = (Value::Null, true.into());
        }
        if let Some((targets, regions)) = update.stage {
            (params["DeploymentTargets"], params["Regions"]) = (deployment_targets(&targets), regions.into());
        }
        self.operate(name, "UpdateStackSet", params)
    }

    /// As with AWS's default of one account at a time.
    pub fn update_set_slowly(&mut self, name: &str, update: SetUpdate, each_instance: SignedDuration) {
        let usual = self.settings.operation_duration;
        let duration = each_instance * (self.set(name).instances().count() as i32 + 1);
        self.settings.operation_duration = duration;
        self.update_set(name, update);
        self.settings.operation_duration = usual;
        let set = self.set_index(name);
        self.sets[set].operations.last_mut().expect("it has begun").work.duration = Some(duration);
    }

    /// Adds an override to one instance, keeping those that it has.
    #[track_caller]
    pub fn set_override(&mut self, at @ (set, account, region): At, key: &str, value: &str) -> String {
        let Some(instance) = self.instance(at) else { panic!("{at:?} is no instance") };
        let mut overrides = instance.overrides.clone();
        overrides.retain(|key, _| self.set(set).definition.template.declares(key));
        overrides.insert(key.into(), value.into());
        let params = json!({
            "DeploymentTargets": {"Accounts": [account]}, "Regions": [region],
            "ParameterOverrides": parameter_list(&overrides),
        });
        self.operate(set, "UpdateStackInstances", params)
    }

    /// `CreateStackInstances`, with targets as for [`Sim::deploy`].
    #[track_caller]
    pub fn add_targets(&mut self, set: &str, targets: &[&str], regions: &[&str]) -> String {
        self.operate(
            set,
            "CreateStackInstances",
            json!({"DeploymentTargets": deployment_targets(targets), "Regions": regions}),
        )
    }

    /// Deletes the instances under a target OU in all its regions, which drops the target.
    #[track_caller]
    pub fn remove_target(&mut self, set: &str, ou: &str, retain_stacks: bool) -> String {
        let params = json!({
            "DeploymentTargets": {"OrganizationalUnitIds": [ou]}, "Regions": self.set(set).targets.get(ou),
            "RetainStacks": retain_stacks,
        });
        self.operate(set, "DeleteStackInstances", params)
    }

    #[track_caller]
    pub fn remove_instance(&mut self, at @ (set, account, region): At, retain_stack: bool) -> String {
        let Some(instance) = self.instance(at) else { panic!("{at:?} is no instance") };
        let targets: Vec<&str> =
            [instance.ou.as_str(), account].into_iter().filter(|id| !id.is_empty()).collect();
        let params = json!({"DeploymentTargets": deployment_targets(&targets), "Regions": [region], "RetainStacks": retain_stack});
        self.operate(set, "DeleteStackInstances", params)
    }

    /// `DetectStackSetDrift`, going on past any failure. It gives each instance its `DriftStatus`.
    #[track_caller]
    pub fn detect_set_drift(&mut self, set: &str) -> String {
        self.operate(
            set,
            "DetectStackSetDrift",
            json!({"OperationPreferences": {"FailureTolerancePercentage": 100}}),
        )
    }

    /// Keeps the set busy with an update that touches no instance.
    #[track_caller]
    pub fn occupy(&mut self, set: &str, duration: SignedDuration) -> String {
        let work =
            Work { duration: Some(duration), ..Work::new(Action::Update, Reach::Places(Default::default())) };
        let id = self.ids.uuid();
        self.enqueue(
            self.set_index(set),
            Operation::new(id.clone(), Actor::Outsider, Value::Null, work, self.now),
        );
        id
    }
}
