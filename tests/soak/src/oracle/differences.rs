//! What is truly wrong in one state of the organization under one policy.

use std::collections::BTreeSet;

use stackmend_sim::{Instance, Pairs};

use crate::{
    policy::{Policy, REQUIRED_TAG, Rules, Targets},
    templates::{DECLARED, FOREIGN, LABEL, RELEASE, TIER},
    world::{AccountRegion, Deployed, Member, Set, World},
};

/// The parameters that are not NoEcho.
const READABLE: [&str; 3] = [RELEASE, TIER, LABEL];

/// One set at one moment.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub world: &'a World,
    pub policy: &'a Policy,
    pub set: &'a Set,
    pub rules: &'a Rules,
    /// The id of a stack that no instance has. It then stands in the place of the instance.
    pub left_behind: Option<&'a str>,
}

/// Whatever is not known to be mere configuration counts, and so do custom resources.
pub fn holds_data(resource_type: &str) -> bool {
    !["AWS::IAM::Role", "AWS::Events::Rule", "AWS::CloudTrail::Trail"].contains(&resource_type)
}

impl<'a> Situation<'a> {
    pub fn new(world: &'a World, policy: &'a Policy, set: &str) -> Self {
        Self { world, policy, set: &world.sets[set], rules: &policy.sets[set], left_behind: None }
    }

    pub fn member(&self, account: &str) -> Option<&'a Member> {
        self.world.accounts.get(account)
    }

    pub fn ancestry(&self, account: &str) -> &'a [String] {
        self.member(account).map_or(&[], |member| &member.ancestry)
    }

    fn entry(&self, place: &AccountRegion) -> Option<&'a (Instance, Option<Deployed>)> {
        match self.left_behind {
            Some(id) => self.set.left_behind.get(id),
            None => self.set.instances.get(place),
        }
    }

    pub fn instance(&self, place: &AccountRegion) -> Option<&'a Instance> {
        self.entry(place).map(|(instance, _)| instance)
    }

    pub fn stack(&self, place: &AccountRegion) -> Option<&'a Deployed> {
        self.entry(place)?.1.as_ref()
    }

    /// The same moment, as it is for each stack at `place` that no instance has.
    pub fn for_stacks_left_at(self, place: &AccountRegion) -> impl Iterator<Item = Self> {
        let here = self
            .set
            .left_behind
            .iter()
            .filter(|(_, (it, _))| (&it.account, &it.region) == (&place.0, &place.1));
        here.map(move |(id, _)| Self { left_behind: Some(id), ..self })
    }

    pub fn allows(&self, allowance: &str) -> bool {
        self.rules.allow.contains(allowance)
    }

    /// Whether the policy accepts the loss of a resource of this type.
    pub fn may_lose(&self, resource_type: &str) -> bool {
        !self.is_data(resource_type) || self.allows("delete-data")
    }

    /// Whether it may hold data that the policy does not call disposable.
    pub fn is_data(&self, resource_type: &str) -> bool {
        let matches = |entry: &&str| match entry.strip_suffix('*') {
            Some(prefix) => resource_type.starts_with(prefix),
            None => *entry == resource_type,
        };
        holds_data(resource_type) && !self.rules.disposable.iter().any(matches)
    }

    pub fn retains(&self) -> bool {
        !self.rules.keeps_data && self.rules.retains.unwrap_or(self.set.retains_on_removal)
    }

    pub fn is_protected(&self, account: &str) -> bool {
        self.policy.protected_ou.as_ref().is_some_and(|ou| self.ancestry(account).contains(ou))
    }

    pub fn has_left_recorded_ou(&self, place: &AccountRegion) -> bool {
        self.instance(place).is_some_and(|i| !i.ou.is_empty() && !self.ancestry(&place.0).contains(&i.ou))
    }

    /// Whether the set stays in the account's other regions, and has no such resource there.
    pub fn is_alone_with(&self, (account, region): &AccountRegion, logical_id: &str) -> bool {
        let others = crate::REGIONS.iter().filter(|other| *other != region);
        let staying: Vec<_> = others
            .map(|other| (account.clone(), other.to_string()))
            .filter(|place| self.is_in_scope(place))
            .collect();
        let lacks_it =
            |place| self.stack(place).is_none_or(|stack| !stack.resources.contains_key(logical_id));
        !staying.is_empty() && staying.iter().all(lacks_it)
    }

    /// Whether another set has an instance in the account, and deploys there with this role.
    pub fn is_role_of_another_set(&self, account: &str, role: &str) -> bool {
        let mut others = self.world.sets.values().filter(|other| !std::ptr::eq(*other, self.set));
        others
            .any(|other| other.trimmings.2 == role && other.instances.keys().any(|place| place.0 == account))
    }

    pub fn is_active(&self, account: &str) -> bool {
        self.member(account).is_some_and(Member::is_active)
    }

    pub fn is_in_scope(&self, place: &AccountRegion) -> bool {
        self.is_active(&place.0) && self.would_want(place, self.ancestry(&place.0))
    }

    pub fn would_want(&self, (account, region): &AccountRegion, ancestry: &[String]) -> bool {
        let is_management = self.set.service_managed && *account == self.world.management;
        let is_targeted = |ou: &String| match &self.rules.targets {
            Targets::Declared { .. } => self.rules.declared().any(|declared| declared == (ou, region)),
            Targets::Live => self.set.targets.get(ou).is_some_and(|regions| regions.contains(region)),
        };
        !is_management
            && self.rules.excluded_account.as_ref() != Some(account)
            && ancestry.iter().any(is_targeted)
    }

    pub fn declared_tier(&self, place: &AccountRegion) -> Option<String> {
        self.rules.tier_under(self.ancestry(&place.0))
    }

    /// The kinds of finding that are true of a place.
    pub fn faults_at(&self, place: &AccountRegion) -> BTreeSet<&'static str> {
        if self.left_behind.is_some() {
            return self.instance(place).map(|_| "left-behind").into_iter().collect();
        }
        let (Some(member), Some(instance)) = (self.member(&place.0), self.instance(place)) else {
            return self.is_in_scope(place).then_some("missing").into_iter().collect();
        };
        if member.is_gone() {
            return ["account-closed"].into();
        } else if !member.is_active() {
            return [].into();
        } else if instance.status == "INOPERABLE" {
            return ["inoperable"].into();
        } else if !self.is_in_scope(place) {
            return ["orphaned"].into();
        }
        let stack = self.stack(place);
        let failed_or_outdated = if instance.detailed_status == "FAILED" { "failed" } else { "outdated" };
        let mut faults = match (instance.status, instance.detailed_status, stack) {
            ("CURRENT", _, None) => return ["stack-deleted"].into(),
            _ if self.set.deleted_stacks.contains(place) => ["stack-deleted", failed_or_outdated].into(),
            ("CURRENT", _, Some(stack)) => self.faults_of_content(place, instance, stack),
            _ => [failed_or_outdated].into(),
        };
        faults.extend(stack.filter(|stack| !stack.deleted_resources.is_empty()).map(|_| "resource-deleted"));
        faults.extend(stack.filter(|stack| !stack.edited_resources.is_empty()).map(|_| "resource-modified"));
        faults.extend(stack.filter(|stack| stack.status.ends_with("_FAILED")).map(|_| "stack-broken"));
        faults
    }

    fn faults_of_content(
        &self,
        place: &AccountRegion,
        instance: &Instance,
        stack: &Deployed,
    ) -> BTreeSet<&'static str> {
        let (declared, present) = (self.declared_tier(place), instance.overrides.get(TIER));
        let has_drifted = match &declared {
            Some(declared) => present != Some(declared),
            None => present.is_some_and(|value| value.starts_with(DECLARED)),
        };
        let masks = |key: &&str| {
            instance.overrides.get(*key).is_some_and(|value| value.starts_with(FOREIGN))
                && (*key != TIER || declared.is_none())
        };
        let is_stale = !self.matches(stack, &instance.overrides);
        let faults =
            [("override-drift", has_drifted), ("masked", READABLE.iter().any(masks)), ("stale", is_stale)];
        faults.into_iter().filter_map(|(kind, is_so)| is_so.then_some(kind)).collect()
    }

    /// Whether the stack is what the set and these overrides make.
    pub fn matches(&self, stack: &Deployed, overrides: &Pairs) -> bool {
        let definition = &self.set.definition;
        let is_right = |key: &&str| {
            let given = overrides.get(*key).or(definition.parameters.get(*key)).map(String::as_str);
            given.or(definition.template.default_of(key)) == stack.parameters.get(*key).map(String::as_str)
        };
        stack.body == definition.template.body && READABLE.iter().all(is_right)
    }

    pub fn is_untagged(&self) -> bool {
        self.rules.requires_tag && !self.set.definition.tags.contains_key(REQUIRED_TAG)
    }

    pub fn is_stale_target(&self, ou: &str) -> bool {
        let is_declared = || self.rules.declared().any(|(declared, _)| self.world.ous[ou].contains(declared));
        self.rules.targets != Targets::Live && self.set.targets.contains_key(ou) && !is_declared()
    }

    /// Whether a finding, in the form of outputs and events, is true.
    pub fn confirms(&self, finding: &serde_json::Value) -> bool {
        let kind = finding["kind"].as_str().unwrap_or_default();
        match (kind, super::place_of(finding)) {
            ("untagged", _) => self.is_untagged(),
            ("stale-target", _) => self.is_stale_target(finding["target"].as_str().unwrap_or_default()),
            (_, None) => false,
            ("left-behind", Some(place)) => self.for_stacks_left_at(&place).next().is_some(),
            // An instance that our own operation did not reach is reported as failed.
            ("failed", Some(place)) => !self.faults_at(&place).is_disjoint(&["failed", "outdated"].into()),
            (_, Some(place)) => self.faults_at(&place).contains(kind),
        }
    }
}
