//! The plain stacks that a policy lists: those that no StackSet owns.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Places, Policy, SetPolicy};
use crate::model::{Account, AccountState, Allowance, Mode, NamePattern, Region, SetRef};

/// One entry under `stacks`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackRule {
    pub names: BTreeSet<NamePattern>,
    pub places: Places,
    pub regions: BTreeSet<Region>,
    pub exclude: Places,
    pub mode: Mode,
    pub allow: BTreeSet<Allowance>,
}

/// The names that are listed in one account.
pub type ListedStacks = BTreeMap<Region, BTreeSet<NamePattern>>;

impl StackRule {
    /// The others allow repairs that only a StackSet can make.
    pub const ALLOWANCES: [Allowance; 3] =
        [Allowance::RevertResource, Allowance::ContinueRollback, Allowance::DeleteData];
}

impl Policy {
    /// The member template is not rolled out to the management account, so an OU does not select it.
    pub fn lists_stacks_in(&self, rule: &StackRule, account: &Account) -> bool {
        let ancestry = if account.id == self.management_account { &[] } else { &account.ancestry[..] };
        account.state == AccountState::Active
            && rule.places.selects(&account.id, ancestry)
            && !rule.exclude.selects(&account.id, &account.ancestry)
    }

    pub fn listed_stacks(&self, account: &Account) -> ListedStacks {
        let mut listed = ListedStacks::new();
        for rule in self.stacks.iter().filter(|rule| self.lists_stacks_in(rule, account)) {
            for region in &rule.regions {
                listed.entry(region.clone()).or_default().extend(rule.names.iter().cloned());
            }
        }
        listed
    }

    /// The first entry that matches, with its number from 1.
    pub fn stack_rule(&self, name: &str, account: &Account, region: &Region) -> Option<(usize, &StackRule)> {
        (1..).zip(&self.stacks).find(|(_, rule)| {
            rule.regions.contains(region)
                && self.lists_stacks_in(rule, account)
                && rule.names.iter().any(|pattern| pattern.matches(name))
        })
    }

    /// A stack that no entry matches is only observed.
    pub fn rules_of_plain_stack(&self, stack: &SetRef, account: &Account, region: &Region) -> SetPolicy {
        let unlisted = SetPolicy::unmanaged(stack.clone());
        match self.stack_rule(stack.id.name(), account, region) {
            Some((_, rule)) => SetPolicy { mode: rule.mode, allow: rule.allow.clone(), ..unlisted },
            None => unlisted,
        }
    }
}

/// The names that the member repair role reaches, read from its IAM policy as infra/member.yaml writes it.
pub fn stacks_granted_by(role_policy: &Value) -> Vec<NamePattern> {
    let statements = role_policy["Statement"].as_array().into_iter().flatten();
    let resources =
        statements.filter(|it| it["Sid"] == "OurChangeSetsOnPlainStacks").map(|it| &it["Resource"]);
    // IAM may return a list of one as a single value.
    let arns = resources.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
    arns.filter_map(|arn| arn.as_str()?.split('/').nth(1)?.parse().ok()).collect()
}
