//! The events that AWS would put on each account's default bus.

use serde_json::{Value, json};

use crate::attached_policies::policy_calls;
use crate::edit_calls::edit_call;
use crate::journal::principal_arn;
use crate::resource_types::{ResourceType, Spelling};
use crate::{Actor, LiveResource, Sim};

const CLOUDFORMATION: &str = "cloudformation.amazonaws.com";
pub(crate) const GLOBAL_REGION: &str = "us-east-1";
pub(crate) const OUTSIDER_ROLE: &str = "platform-pipeline";
pub(crate) const STACK_SETS_ROLE: &str = "stacksets-exec-0123456789abcdef0123456789abcdef";
pub(crate) const NO_UPDATES: &str = "No updates are to be performed.";

/// Who CloudTrail says made a call.
#[derive(Debug, Clone)]
pub(crate) struct Identity {
    role: Option<String>,
    through_cloudformation: bool,
}

impl Identity {
    pub fn role(name: &str) -> Self {
        Self { role: Some(name.into()), through_cloudformation: false }
    }

    pub fn of(actor: &Actor) -> Self {
        match actor {
            Actor::Api(caller) => Self { role: caller.role.clone(), through_cloudformation: false },
            Actor::Outsider => Self::role(OUTSIDER_ROLE),
            Actor::Janitor => Self::role("janitor"),
            Actor::AutoDeployment => Self::role(STACK_SETS_ROLE).through_cloudformation(),
        }
    }

    pub fn through_cloudformation(self) -> Self {
        Self { through_cloudformation: true, ..self }
    }

    fn user_identity(&self, account: &str) -> Value {
        let arn = principal_arn(account, self.role.as_deref());
        let mut identity = match &self.role {
            Some(role) => json!({
                "type": "AssumedRole", "accountId": account, "arn": arn,
                "sessionContext": {"sessionIssuer": {
                    "type": "Role", "userName": role, "accountId": account,
                    "arn": format!("arn:aws:iam::{account}:role/{role}"),
                }},
            }),
            None => json!({"type": "IAMUser", "accountId": account, "arn": arn, "userName": "hub"}),
        };
        if self.through_cloudformation {
            identity["invokedBy"] = CLOUDFORMATION.into();
        }
        identity
    }
}

/// Where a CloudTrail record is made, and by whom.
#[derive(Clone, Copy)]
pub(crate) struct Origin<'a> {
    pub account: &'a str,
    pub region: &'a str,
    pub identity: &'a Identity,
}

impl<'a> Origin<'a> {
    fn of(resource: &'a LiveResource, identity: &'a Identity) -> Self {
        let is_global = ResourceType::of(&resource.resource_type).is_global();
        Self {
            account: &resource.account,
            region: if is_global { GLOBAL_REGION } else { &resource.region },
            identity,
        }
    }
}

impl Sim {
    /// Drains the events emitted so far, oldest first, as whole EventBridge envelopes. An
    /// envelope's `account` and `region` say whose bus it is on.
    pub fn take_events(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.events)
    }

    fn event_time(&self) -> String {
        self.now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
    }

    fn emit(&mut self, (account, region): (&str, &str), service: &str, detail_type: &str, detail: Value) {
        if self.setting_up {
            return;
        }
        let resources: Vec<&Value> = detail.get("stack-set-arn").into_iter().collect();
        let event = json!({
            "version": "0", "id": self.trace_ids.uuid(), "detail-type": detail_type,
            "source": format!("aws.{service}"), "account": account, "time": self.event_time(),
            "region": region, "resources": resources, "detail": detail,
        });
        self.events.push(event);
    }

    /// Emits a CloudTrail record, with `fields` laid over the usual ones.
    pub(crate) fn emit_call(&mut self, origin: Origin, service: &str, name: &str, fields: Value) {
        if self.setting_up {
            return;
        }
        let (address, agent) = match origin.identity.through_cloudformation {
            true => (CLOUDFORMATION, CLOUDFORMATION),
            false => ("192.0.2.10", "aws-cli/2.31.0"),
        };
        let mut detail = json!({
            "eventVersion": "1.08", "userIdentity": origin.identity.user_identity(origin.account),
            "eventTime": self.event_time(), "eventSource": format!("{service}.amazonaws.com"),
            "eventName": name, "awsRegion": origin.region, "sourceIPAddress": address, "userAgent": agent,
            "requestParameters": null, "responseElements": null,
            "requestID": self.trace_ids.uuid(), "eventID": self.trace_ids.uuid(), "readOnly": false,
            "eventType": "AwsApiCall", "managementEvent": true, "recipientAccountId": origin.account,
            "eventCategory": "Management",
        });
        for (key, value) in fields.as_object().into_iter().flatten() {
            detail[key] = value.clone();
        }
        let detail_type = match detail["eventType"] == "AwsServiceEvent" {
            true => "AWS Service Event via CloudTrail",
            false => "AWS API Call via CloudTrail",
        };
        self.emit((origin.account, origin.region), service, detail_type, detail);
    }

    pub(crate) fn emit_no_op_update(&mut self, origin: Origin) {
        let mut fields = json!({"errorCode": "ValidationException", "errorMessage": NO_UPDATES});
        if self.switches.sparse_identity && origin.identity.through_cloudformation {
            fields["userIdentity"] = json!({"invokedBy": CLOUDFORMATION});
        }
        self.emit_call(origin, "cloudformation", "UpdateStack", fields);
    }

    pub(crate) fn emit_stack_call(&mut self, origin: Origin, name: &str, stack: &str) {
        self.emit_call(origin, "cloudformation", name, json!({"requestParameters": {"stackName": stack}}));
    }

    pub(crate) fn emit_organizations_call(&mut self, actor: &Actor, name: &str, fields: Value) {
        let (account, identity) = (self.org.management.clone(), Identity::of(actor));
        let origin = Origin { account: &account, region: GLOBAL_REGION, identity: &identity };
        self.emit_call(origin, "organizations", name, fields);
    }

    pub(crate) fn emit_organizations_service_event(&mut self, name: &str, details: Value) {
        let fields = json!({
            "eventType": "AwsServiceEvent", "serviceEventDetails": details,
            "userIdentity": {"accountId": self.org.management, "invokedBy": "organizations.amazonaws.com"},
        });
        self.emit_organizations_call(&Actor::Outsider, name, fields);
    }

    /// Emits the calls that delete `resource`, if its type has any that are modelled.
    pub(crate) fn emit_deletion(
        &mut self,
        resource: &LiveResource,
        identity: &Identity,
        spelling: Spelling,
        denied: bool,
    ) {
        let own = ResourceType::of(&resource.resource_type).delete_call(resource, spelling);
        let own = own.map(|(service, name, request)| (service, name.to_string(), request));
        for (service, name, request) in own.into_iter().chain(policy_calls(resource, None)) {
            let mut fields = json!({"requestParameters": request});
            if denied {
                fields["errorCode"] = "AccessDenied".into();
                fields["errorMessage"] = format!("Not authorized to perform {service}:{name}").into();
                if spelling == Spelling::Alternative {
                    fields["requestParameters"] = Value::Null;
                }
            }
            self.emit_call(Origin::of(resource, identity), service, &name, fields);
        }
    }

    pub(crate) fn emit_edit(&mut self, resource: &LiveResource, property: &str, identity: &Identity) {
        if let Some((service, name, request)) = edit_call(resource, property) {
            self.emit_call(
                Origin::of(resource, identity),
                service,
                name,
                json!({"requestParameters": request}),
            );
        }
    }

    /// Emits the calls that gave an attached policy its present document.
    pub(crate) fn emit_policy_edit(&mut self, policy: &LiveResource, identity: &Identity) {
        for (service, name, request) in policy_calls(policy, Some(&policy.properties["PolicyDocument"])) {
            self.emit_call(
                Origin::of(policy, identity),
                service,
                &name,
                json!({"requestParameters": request}),
            );
        }
    }

    pub(crate) fn emit_operation_status(&mut self, set: usize, operation: usize) {
        let set = &self.sets[set];
        let operation = &set.operations[operation];
        let detail = json!({
            "stack-set-arn": set.arn(), "stack-set-operation-id": operation.id,
            "status-details": {"status": operation.status},
        });
        let to_delegate = set.service_managed && self.switches.delegate_gets_set_events;
        let account = if to_delegate { crate::HUB_ACCOUNT.into() } else { set.owner.clone() };
        let region = set.region.clone();
        let detail_type = "CloudFormation StackSet Operation Status Change";
        self.emit((&account, &region), "cloudformation", detail_type, detail);
    }
}
