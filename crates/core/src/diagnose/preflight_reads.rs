//! What planning has just read of the stacks that are to be deleted. A repair that follows within seconds
//! diagnoses them again from these reads, and from its own of the set, the instances and the account.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Facts;
use crate::{
    finding::Finding,
    model::{AccountId, Resource, RoleUser, SetId, Stack},
    template::TemplateOutline,
};

#[derive(Clone, Serialize, Deserialize)]
pub struct PreflightReads {
    pub set: SetId,
    /// Before the first of the reads.
    at: Timestamp,
    stack: Stack,
    template: TemplateOutline,
    resources: Vec<Resource>,
    role_users: Vec<((AccountId, String), Vec<RoleUser>)>,
}

impl PreflightReads {
    /// Far less than a repair's own reads may age while it checks the rest of a batch.
    pub const FRESH_FOR: SignedDuration = SignedDuration::from_secs(15);

    /// None unless the finding's stack is to be deleted with no hold.
    pub fn of(finding: &Finding, facts: &Facts, at: Timestamp) -> Option<Self> {
        let (place, id) = finding.stack().filter(|_| finding.is_runnable() && finding.deletes_stack())?;
        let resources = facts.resources(place, id).ok()?;
        let users = |role: &str| {
            let users = facts.role_users(&place.account, role).ok()?;
            Some(((place.account.clone(), role.to_owned()), users.to_vec()))
        };
        Some(Self {
            set: finding.key.set.clone(),
            at,
            stack: facts.stack(place, id).ok()??.clone(),
            template: facts.outline(place, id).ok()?.clone(),
            resources: resources.to_vec(),
            role_users: resources.iter().filter_map(Resource::role_name).filter_map(users).collect(),
        })
    }

    /// Leaves out the reads that are no longer fresh.
    pub fn as_facts(all: Vec<Self>, now: Timestamp) -> Facts {
        let mut facts = Facts::default();
        for reads in all.into_iter().filter(|reads| now.duration_since(reads.at) <= Self::FRESH_FOR) {
            let id = reads.stack.id.clone();
            facts.templates.insert(id.clone(), Ok(reads.template));
            facts.resources.insert(id.clone(), Ok(reads.resources));
            facts.stacks.insert(id, Ok(Some(reads.stack)));
            facts.role_users.extend(reads.role_users.into_iter().map(|(role, users)| (role, Ok(users))));
        }
        facts
    }
}
