//! A role stays while another stack, another set or stackmend itself needs it.

use crate::{
    facts::{InstanceView, Stop},
    finding::{Action, Finding, Hold},
    model::{Resource, RoleUser, Stack},
};

impl InstanceView<'_> {
    pub(super) fn guard_roles(
        &self,
        action: &Action,
        stack: Option<&Stack>,
        finding: &mut Finding,
    ) -> Result<(), Stop> {
        let wanted =
            self.view.wanted_regions(&self.place.account, &self.account.ancestry).unwrap_or_default();
        let leaves_account = finding.key.kind.is_out_of_place() && wanted.is_empty();
        let mut first = None;
        for role in finding.impact.destroyed() {
            let users = self.users_of(role, leaves_account, stack, action)?;
            first = first.or((!users.is_empty()).then(|| Hold::RoleInUse { role: role.to_string(), users }));
        }
        first.into_iter().for_each(|hold| finding.hold(hold));
        Ok(())
    }

    /// A set that leaves the account with this stack no longer needs the role, and stackmend needs its own
    /// only for the sets that the policy names.
    fn users_of(
        &self,
        resource: &Resource,
        leaves_account: bool,
        stack: Option<&Stack>,
        action: &Action,
    ) -> Result<Vec<String>, Stop> {
        let Some(role) = resource.role_name() else { return Ok(Vec::new()) };
        let is_managed =
            |set| self.view.policy.as_ref().is_some_and(|policy| policy.stack_sets.contains_key(set));
        let name = |RoleUser { set, through_stackmend }: &RoleUser| match through_stackmend {
            true => format!("stackmend, for the set {}", set.name()),
            false => format!("the set {}", set.name()),
        };
        let users = self.facts.role_users(&self.place.account, role)?.iter();
        let still = users.filter(|user| {
            !user.through_stackmend
                || is_managed(&user.set) && !(leaves_account && user.set == *self.view.id())
        });
        let mut users = Vec::from_iter(still.map(name));
        if let Some(stack) = stack {
            let going = action.deletes_stack().then_some(&stack.id);
            users.extend(self.facts.stacks_deployed_with(self.place, role, going)?);
        }
        Ok(users)
    }
}
