//! What happens to stacks and resources behind CloudFormation's back. All of it is instant.

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::{At, StackRef};
use crate::attached_policies::is_attached_policy;
use crate::events::{GLOBAL_REGION, Identity, Origin};
use crate::resource_types::{Naming, ResourceType};
use crate::stacks::{Applied, Deployer};
use crate::template::with_string_scalars;
use crate::{Actor, Change, LiveResource, Pairs, ResourceRef, Sim, Spelling, Subject};

impl Sim {
    /// The role `janitor` deletes one resource of a member stack. Returns its physical id.
    #[track_caller]
    pub fn janitor_delete(&mut self, at: At, logical_id: &str) -> String {
        self.janitor_delete_spelled(at, logical_id, Spelling::Usual)
    }

    #[track_caller]
    pub fn janitor_delete_spelled(&mut self, at: At, logical_id: &str, spelling: Spelling) -> String {
        self.janitor_delete_in(at.into(), logical_id, spelling)
    }

    /// CloudTrail reports the call at once, and the resource is there until `takes` has passed.
    #[track_caller]
    pub fn janitor_delete_slowly(&mut self, at: At, logical_id: &str, takes: SignedDuration) {
        let live = self.live_mut(at, logical_id).clone();
        self.emit_deletion(&live, &Identity::of(&Actor::Janitor), Spelling::Usual, false);
        self.after(takes, move |sim| {
            if sim.live_resources(&live.account).any(|it| it.reference() == live.reference()) {
                let reported = sim.events.len();
                sim.destroy_as_janitor(&live, Spelling::Usual);
                sim.events.truncate(reported);
            }
        });
    }

    /// Deletes every taggable resource of the account that lacks `required_tag`, or, with None,
    /// that has no tag at all, not even CloudFormation's own.
    #[track_caller]
    pub fn janitor_sweep(&mut self, account: &str, required_tag: Option<&str>) -> Vec<ResourceRef> {
        let untagged: Vec<LiveResource> = (self.live_resources(account))
            .filter(|live| ResourceType::of(&live.resource_type).takes_tags())
            .filter(|live| required_tag.map_or(live.tags.is_empty(), |key| !live.tags.contains_key(key)))
            .cloned()
            .collect();
        for live in &untagged {
            self.destroy_as_janitor(live, Spelling::Usual);
        }
        untagged.iter().map(LiveResource::reference).collect()
    }

    /// The janitor tries to delete a resource and is denied.
    #[track_caller]
    pub fn janitor_denied(&mut self, at: At, logical_id: &str, spelling: Spelling) {
        let live = self.live_mut(at, logical_id).clone();
        self.emit_deletion(&live, &Identity::of(&Actor::Janitor), spelling, true);
    }

    /// The janitor deletes a resource that belongs to no stack. Returns its physical id.
    pub fn janitor_delete_unmanaged(
        &mut self,
        account: &str,
        region: &str,
        resource_type: &str,
        name: &str,
    ) -> String {
        let properties = json!({});
        let physical_id = ResourceType::of(resource_type).physical_id(Naming {
            account,
            region,
            id: name,
            properties: &properties,
        });
        let live = LiveResource {
            account: account.into(),
            region: region.into(),
            stack_id: None,
            logical_id: String::new(),
            resource_type: resource_type.into(),
            physical_id,
            properties,
            tags: Pairs::new(),
            holds_data: false,
            backing_deleted: false,
        };
        self.emit_deletion(&live, &Identity::of(&Actor::Janitor), Spelling::Usual, false);
        live.physical_id
    }

    /// The janitor deletes a role that a custom resource or private type made for itself. Drift
    /// shows nothing, and each real update fails until the stack is rebuilt. Returns the role's name.
    #[track_caller]
    pub fn janitor_delete_backing<'a>(&mut self, stack: impl Into<StackRef<'a>>, logical_id: &str) -> String {
        let stack = stack.into();
        let found = self.referred_stack(stack);
        let (account, region) = (&found.account.clone(), &found.region.clone());
        let live = self.live_mut(stack, logical_id);
        let kind = ResourceType::of(&live.resource_type);
        assert!(kind.is_custom() || kind.is_private(), "{logical_id} is no custom resource or private type");
        live.backing_deleted = true;
        self.janitor_delete_unmanaged(
            account,
            region,
            "AWS::IAM::Role",
            &format!("{}-backing", logical_id.to_lowercase()),
        )
    }

    /// Someone cancels the deletion of a key and enables it, or restores a secret.
    pub fn cancel_deletion(&mut self, account: &str, physical_id: &str) {
        let now = self.now;
        self.estate_mut(account).cancel_deletion(physical_id, now);
    }

    /// Auto scaling changes a top-level property. That is nobody's edit, so the journal does not have it.
    #[track_caller]
    pub fn auto_scale<'a>(
        &mut self,
        stack: impl Into<StackRef<'a>>,
        logical_id: &str,
        property: &str,
        value: impl Into<Value>,
    ) {
        self.live_mut(stack.into(), logical_id).properties[property] = with_string_scalars(value.into());
    }

    /// Someone changes a top-level property by hand. Drift sees it only if the template sets it.
    #[track_caller]
    pub fn hotfix(&mut self, at: At, logical_id: &str, property: &str, value: impl Into<Value>) {
        self.hotfix_by_stack_id(&self.existing_stack(at).id.clone(), logical_id, property, value.into());
    }

    /// The janitor deletes a resource of any stack, such as a plain or a nested one.
    #[track_caller]
    pub fn janitor_delete_by_stack_id(&mut self, stack_id: &str, logical_id: &str) {
        self.janitor_delete_in(stack_id.into(), logical_id, Spelling::Usual);
    }

    /// Someone changes the trust policy of a role that no stack has.
    pub fn edit_unmanaged_role(&mut self, account: &str, name: &str) {
        let origin = Origin { account, region: GLOBAL_REGION, identity: &Identity::of(&Actor::Outsider) };
        self.emit_call(
            origin,
            "iam",
            "UpdateAssumeRolePolicy",
            serde_json::json!({"requestParameters": {"roleName": name}}),
        );
    }

    /// Someone stops or starts an AWS Config recorder. That changes none of its properties.
    #[track_caller]
    pub fn set_recording(&mut self, at @ (_, account, region): At, logical_id: &str, is_on: bool) {
        let name = self.resource(at, logical_id).expect("the recorder exists").physical_id.clone();
        let origin = Origin { account, region, identity: &Identity::of(&Actor::Outsider) };
        let call = if is_on { "StartConfigurationRecorder" } else { "StopConfigurationRecorder" };
        self.emit_call(
            origin,
            "config",
            call,
            serde_json::json!({"requestParameters": {"configurationRecorderName": name}}),
        );
    }

    /// [`Self::hotfix`] for any stack.
    #[track_caller]
    pub fn hotfix_by_stack_id(&mut self, stack_id: &str, logical_id: &str, property: &str, value: Value) {
        let live = self.live_mut(stack_id, logical_id);
        live.properties[property] = with_string_scalars(value);
        let live = live.clone();
        let change = Change::ResourceModified(live.reference());
        self.record(&Actor::Outsider.into(), self.referred_stack(stack_id).subject(), change);
        self.emit_edit(&live, property, &Identity::of(&Actor::Outsider));
        if property == "PolicyDocument" {
            self.emit_policy_edit(&live, &Identity::of(&Actor::Outsider));
        }
    }

    #[track_caller]
    fn janitor_delete_in(&mut self, stack: StackRef, logical_id: &str, spelling: Spelling) -> String {
        let found = self.referred_stack(stack);
        // A policy may have gone with its holder, and the order of two deletions should not matter.
        if let Some(policy) =
            found.resources.get(logical_id).filter(|one| is_attached_policy(&one.resource_type))
            && self.live_resource(found, logical_id).is_none()
        {
            return policy.physical_id.clone();
        }
        let live = self.live_mut(stack, logical_id).clone();
        self.destroy_as_janitor(&live, spelling);
        live.physical_id
    }

    /// Someone deletes a member stack directly.
    #[track_caller]
    pub fn delete_stack(&mut self, at: At) {
        self.delete_stack_by_id(&self.existing_stack(at).id.clone());
    }

    /// The same for any stack, such as a plain or a detached one.
    #[track_caller]
    pub fn delete_stack_by_id(&mut self, id: &str) {
        if let Err(reason) = self.delete_stack_as(&Actor::Outsider, id) {
            panic!("{id} could not be deleted: {reason}");
        }
    }

    #[track_caller]
    pub(super) fn delete_stack_as(&mut self, actor: &Actor, id: &str) -> Result<(), String> {
        let (stack, by) = (self.referred_stack(id).clone(), Deployer::direct(actor));
        let origin = Origin { account: &stack.account, region: &stack.region, identity: &by.identity };
        self.emit_stack_call(origin, "DeleteStack", &stack.name);
        self.destroy_stack_directly(&stack.account, id, &by)
    }

    fn destroy_as_janitor(&mut self, live: &LiveResource, spelling: Spelling) {
        if ResourceType::of(&live.resource_type).is_nested_stack() {
            // A failure shows in the nested stack's status.
            return drop(self.delete_stack_as(&Actor::Janitor, &live.physical_id));
        }
        let (now, by, mut applied) = (self.now, Deployer::direct(&Actor::Janitor), Applied::default());
        let estate = self.estate_mut(&live.account);
        estate.remove_live(live, now);
        estate.begin_waiting_period(live, now);
        let policies = estate.detach_policies(live, now, &mut applied);
        let subject = live.stack_id.as_ref().map_or_else(Subject::default, |id| estate.stacks[id].subject());
        let change = Change::ResourceDestroyed(live.reference());
        self.account_mut(&live.account).track_roles(&change);
        self.record(&by.cause, subject, change);
        for (stack_id, applied) in applied.elsewhere {
            self.publish(&live.account, &stack_id, applied, &by);
        }
        // IAM deletes nothing that still has inline policies, so the janitor takes them off first.
        let needs_a_call = |policy: &&LiveResource| ResourceType::of(&policy.resource_type).is_global();
        for resource in policies.iter().filter(needs_a_call).chain([live]) {
            self.emit_deletion(resource, &by.identity, spelling, false);
        }
    }
}
