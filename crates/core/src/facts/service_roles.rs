//! Which stacks CloudFormation deploys with a role. Without it they can be neither updated nor deleted.

use std::collections::BTreeSet;

use super::{Facts, Stop};
use crate::model::{AccountRegion, ErrorKind, ReadError, StackId};

fn is_denied_by_scp(error: &ReadError) -> bool {
    error.kind == ErrorKind::Denied && error.detail.contains("service control policy")
}

impl Facts {
    /// Each as `the stack NAME in REGION`. `going` is a stack that is deleted along with the role.
    pub fn stacks_deployed_with(
        &self,
        place: &AccountRegion,
        role: &str,
        going: Option<&StackId>,
    ) -> Result<Vec<String>, Stop> {
        // One call spares nearly every role the search of each region.
        if self.roles_of_others(place)?.contains(&role.to_lowercase()) {
            return Ok(Vec::new());
        }
        let mut users = Vec::new();
        for region in BTreeSet::from_iter(self.regions(&place.account)?.iter().chain([&place.region])) {
            let there = AccountRegion { account: place.account.clone(), region: region.clone() };
            let stacks = match self.stacks_with_service_role(&there) {
                // The organization has closed that region.
                Err(Stop::Unknown(error)) if there != *place && is_denied_by_scp(&error) => continue,
                stacks => stacks?,
            };
            let using = stacks.iter().filter(|user| {
                let name = user.role_arn.rsplit('/').next().unwrap_or_default();
                name.eq_ignore_ascii_case(role) && going != Some(&user.root)
            });
            users.extend(using.map(|user| format!("the stack {} in {region}", user.stack.stack_name())));
        }
        Ok(users)
    }
}
