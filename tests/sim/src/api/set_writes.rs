//! The StackSets calls that write.

use std::sync::Arc;

use serde_json::{Value, json};

use super::definition::{self, Carried};
use super::set_reads::instance_not_found;
use super::set_requests::{has_targets, preferences, targeted_work};
use super::{Invocation, is_identifier, required_name};
use crate::error::{ApiError, ApiResult, require};
use crate::events::{Identity, Origin, STACK_SETS_ROLE};
use crate::sets::{Action, Filter, Reach, Work};
use crate::wire::Input;
use crate::{AutoDeployment, Operation, Sim, StackSet};

const SERVICE_LINKED_ROLE: &str = "aws-service-role/stacksets.cloudformation.amazonaws.com/AWSServiceRoleForCloudFormationStackSetsOrgAdmin";
const DEFAULT_ADMINISTRATION_ROLE: &str = "AWSCloudFormationStackSetAdministrationRole";
const DEFAULT_EXECUTION_ROLE: &str = "AWSCloudFormationStackSetExecutionRole";

impl Sim {
    pub(super) fn create_stack_set(&mut self, call: &Invocation) -> ApiResult {
        let (input, as_delegate) = (call.input, self.calls_as_delegate(call)?);
        let name = required_name(input, "StackSetName")?;
        let service_managed = input.text("PermissionModel") == Some("SERVICE_MANAGED");
        if service_managed {
            let allowed = as_delegate || call.caller.account == self.org.management;
            require(allowed, "You must be the management or a delegated administrator account")?;
            require(self.settings.trusted_access, "You must enable organizations access")?;
            require(input.has("AutoDeployment"), "AutoDeployment is required")?;
        } else {
            require(!as_delegate, "A delegated administrator can only manage SERVICE_MANAGED StackSets")?;
        }
        check_fields_suit_model(input, service_managed)?;
        if self.find_set(call).is_ok() {
            return Err(ApiError::new(
                409,
                "NameAlreadyExistsException",
                format!("StackSet {name} already exists"),
            ));
        }
        let owner = if service_managed { self.org.management.clone() } else { call.caller.account.clone() };
        let (administration, execution) = match service_managed {
            true => (SERVICE_LINKED_ROLE, STACK_SETS_ROLE),
            false => (DEFAULT_ADMINISTRATION_ROLE, DEFAULT_EXECUTION_ROLE),
        };
        let mut set = StackSet {
            definition: Arc::new(definition::read(input, None, Carried::default(), self)?),
            name: name.into(),
            id: format!("{name}:{}", self.ids.uuid()),
            administration_role_arn: format!("arn:aws:iam::{owner}:role/{administration}"),
            execution_role_name: execution.into(),
            owner,
            region: call.region.into(),
            service_managed,
            deleted: false,
            description: None,
            auto_deployment: AutoDeployment::default(),
            managed_execution: false,
            drift_checked: None,
            targets: Default::default(),
            operations: Vec::new(),
            instances: Default::default(),
            recorded: Default::default(),
            operation_ids: Default::default(),
            active: Default::default(),
        };
        configure(&mut set, input);
        let output = json!({"StackSetId": set.id});
        self.sets_by_name.entry(name.into()).or_default().push(self.sets.len());
        self.sets.push(set);
        Ok(output)
    }

    pub(super) fn delete_stack_set(&mut self, call: &Invocation) -> ApiResult {
        let index = self.find_set(call)?;
        let set = &mut self.sets[index];
        check_idle(set)?;
        if !set.instances.is_empty() {
            return Err(ApiError::new(409, "StackSetNotEmptyException", "StackSet is not empty"));
        }
        set.deleted = true;
        Ok(json!({}))
    }

    pub(super) fn submit_operation(&mut self, call: &Invocation) -> ApiResult {
        let (input, index) = (call.input, self.find_set(call)?);
        let id = input.text("OperationId").map_or_else(|| self.ids.uuid(), String::from);
        require(is_identifier(&id), "OperationId must match [a-zA-Z0-9][-a-zA-Z0-9]* in 128 characters")?;
        let (set, output) = (&self.sets[index], json!({"OperationId": id}));
        match set.operation(&id) {
            Some(first) if self.switches.replay_succeeds && first.request == *input.raw() => {
                return Ok(output);
            }
            Some(_) => {
                return Err(ApiError::new(
                    409,
                    "OperationIdAlreadyExistsException",
                    format!("Operation {id} already exists"),
                ));
            }
            None => {}
        }
        let switches_queueing = input.nested("ManagedExecution").flag("Active") == Some(false);
        if !set.managed_execution || switches_queueing {
            check_idle(set)?;
        }
        require(
            self.settings.trusted_access || !set.service_managed,
            "You must enable organizations access",
        )?;
        let work = Work { preferences: preferences(input)?, ..self.requested_work(set, call)? };
        self.check_reach(set, &work)?;
        if call.api == "UpdateStackInstances" {
            Self::check_instances_exist(set, &work)?;
        }
        if call.api == "UpdateStackSet" {
            if !self.switches.omitted_description_kept {
                self.sets[index].description = None;
            }
            configure(&mut self.sets[index], input);
        }
        self.emit_set_call(call, &id);
        self.enqueue(index, Operation::new(id, call.actor.clone(), input.raw().clone(), work, self.now));
        Ok(output)
    }

    fn requested_work(&self, set: &StackSet, call: &Invocation) -> ApiResult<Work> {
        let input = call.input;
        match call.api {
            "UpdateStackSet" => self.set_update_work(set, input),
            "DetectStackSetDrift" => Ok(Work::new(Action::DetectDrift, Reach::EveryInstance)),
            "DeleteStackInstances" => {
                let retain_stacks = input
                    .flag("RetainStacks")
                    .ok_or_else(|| ApiError::validation("RetainStacks must be specified"))?;
                Ok(Work { retain_stacks, ..targeted_work(set, Action::Delete, input)? })
            }
            api => {
                let overrides = input.parameters("ParameterOverrides")?;
                set.latest_definition()
                    .template
                    .check_declared(overrides.iter().flat_map(|overrides| overrides.keys()))?;
                let action = if api == "CreateStackInstances" { Action::Create } else { Action::Update };
                Ok(Work { overrides, ..targeted_work(set, action, input)? })
            }
        }
    }

    fn set_update_work(&self, set: &StackSet, input: Input) -> ApiResult<Work> {
        check_fields_suit_model(input, set.service_managed)?;
        let same_model = input
            .text("PermissionModel")
            .is_none_or(|model| (model == "SERVICE_MANAGED") == set.service_managed);
        require(same_model, "The PermissionModel of a StackSet cannot be changed")?;
        let has_custom_role =
            !set.service_managed && !set.administration_role_arn.ends_with(DEFAULT_ADMINISTRATION_ROLE);
        require(
            !has_custom_role || input.has("AdministrationRoleARN"),
            "This StackSet's AdministrationRoleARN must be specified",
        )?;
        require(
            !(input.has("AutoDeployment") && has_targets(input)),
            "AutoDeployment cannot be combined with targets or Regions",
        )?;
        let carried = Carried {
            parameters: self.switches.omitted_parameters_kept,
            capabilities: self.switches.omitted_capabilities_kept,
        };
        let work = match has_targets(input) {
            true => targeted_work(set, Action::Update, input)?,
            false => Work::new(Action::Update, Reach::EveryInstance),
        };
        Ok(Work {
            definition: Some(Arc::new(definition::read(
                input,
                Some(set.latest_definition()),
                carried,
                self,
            )?)),
            outdates_every_instance: input.has("TemplateBody") || input.has("Parameters"),
            ..work
        })
    }

    fn check_instances_exist(set: &StackSet, work: &Work) -> ApiResult<()> {
        let named = match &work.reach {
            Reach::Accounts(accounts) | Reach::Ous { accounts, filter: Filter::Intersection, .. } => accounts,
            _ => return Ok(()),
        };
        let complete = named
            .iter()
            .all(|account| work.regions.iter().all(|region| set.instance(account, region).is_some()));
        if complete { Ok(()) } else { Err(instance_not_found()) }
    }

    /// CloudTrail logs parameter keys, never their values.
    fn emit_set_call(&mut self, call: &Invocation, operation_id: &str) {
        let keys: Value = call
            .input
            .items("Parameters")
            .map(|one| json!({"parameterKey": one.text("ParameterKey")}))
            .collect();
        let mut request =
            json!({"stackSetName": call.input.text("StackSetName"), "operationId": operation_id});
        if call.input.has("Parameters") {
            request["parameters"] = keys;
        }
        if call.input.has("Regions") {
            request["regions"] = call.input.raw()["Regions"].clone();
        }
        let identity = Identity::of(call.actor);
        let origin = Origin { account: &call.caller.account, region: call.region, identity: &identity };
        let fields = json!({"requestParameters": request, "responseElements": {"operationId": operation_id}});
        self.emit_call(origin, "cloudformation", call.api, fields);
    }

    pub(super) fn stop_stack_set_operation(&mut self, call: &Invocation) -> ApiResult {
        let (set, index) = self.find_operation(call)?;
        let status = self.sets[set].operations[index].status;
        if !matches!(status, "RUNNING" | "QUEUED") {
            return Err(ApiError::client(
                "InvalidOperationException",
                format!("A {status} operation cannot be stopped"),
            ));
        }
        self.stop(set, index);
        Ok(json!({}))
    }
}

fn check_idle(set: &StackSet) -> ApiResult<()> {
    let Some(running) = set.active.front() else { return Ok(()) };
    let message = format!(
        "Another Operation on StackSet {} is in progress: {}",
        set.arn(),
        set.operations[*running].id
    );
    Err(ApiError::new(409, "OperationInProgressException", message))
}

fn check_fields_suit_model(input: Input, service_managed: bool) -> ApiResult<()> {
    let foreign: &[&str] =
        if service_managed { &["AdministrationRoleARN", "ExecutionRoleName"] } else { &["AutoDeployment"] };
    foreign.iter().try_for_each(|field| {
        require(!input.has(field), format!("{field} is not valid with this PermissionModel"))
    })
}

/// Applies the settings that a create or update supplies.
fn configure(set: &mut StackSet, input: Input) {
    if let Some(description) = input.text("Description") {
        set.description = Some(description.into());
    }
    if let Some(arn) = input.text("AdministrationRoleARN") {
        set.administration_role_arn = arn.into();
    }
    if let Some(name) = input.text("ExecutionRoleName") {
        set.execution_role_name = name.into();
    }
    if let Some(active) = input.nested("ManagedExecution").flag("Active") {
        set.managed_execution = active;
    }
    if input.has("AutoDeployment") {
        let auto = input.nested("AutoDeployment");
        set.auto_deployment = AutoDeployment {
            enabled: auto.flag("Enabled") == Some(true),
            retain_stacks: auto.flag("RetainStacksOnAccountRemoval") == Some(true),
            depends_on: auto.texts("DependsOn"),
        };
    }
}
