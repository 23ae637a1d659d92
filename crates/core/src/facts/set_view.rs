//! One set, with the rules and the memory that apply to it.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;

use crate::model::{Operation, OperationProgress};
use crate::{
    facts::Stop,
    finding::{DAY, FailureClass, Pause, SetRecord},
    model::{
        Account, AccountId, Digest, ErrorKind, Instance, InstanceState, OnRemoval, OuId, Owner, Read,
        ReadError, Region, StackSet, Tree, Values,
    },
    policy::{Policy, SetPolicy, Targets},
    template::{Template, TemplateOutline},
};

#[derive(Clone)]
pub struct SetView {
    pub set: StackSet,
    pub rules: SetPolicy,
    pub policy: Option<Arc<Policy>>,
    pub policy_version: u64,
    pub management_account: AccountId,
    pub record: SetRecord,
    /// An operation is queued or running.
    pub busy: bool,
    /// Of that operation, once it has run for long.
    pub progress: Option<OperationProgress>,
    /// See [`crate::model::Operation::last_undone_recreation`].
    pub undone_recreation: Option<Timestamp>,
    pub pause: Pause,
    pub now: Timestamp,
    pub definition: Digest,
    pub(crate) is_all_ascii: bool,
    /// Every place counts as being in `auto` mode.
    pub(crate) counts_as_auto: bool,
    /// In a what-if, the same set as things are now.
    pub before: Option<Arc<SetView>>,
    template: Read<TemplateOutline>,
}

impl SetView {
    pub fn new(
        set: StackSet,
        policy: Option<(Arc<Policy>, u64)>,
        management_account: AccountId,
        now: Timestamp,
    ) -> Self {
        let template = TemplateOutline::of(set.template_body.clone()).map_err(|error| ReadError {
            call: "cloudformation:DescribeStackSet".into(),
            kind: ErrorKind::Refused,
            detail: error.to_string(),
        });
        let unmanaged = Self {
            rules: SetPolicy::unmanaged(set.set.clone()),
            definition: set.definition(),
            is_all_ascii: set.template_body.text().is_ascii()
                && set.parameters.values().all(|value| value.is_ascii()),
            set,
            policy: None,
            policy_version: 0,
            management_account,
            record: SetRecord::default(),
            busy: false,
            progress: None,
            undone_recreation: None,
            counts_as_auto: false,
            before: None,
            pause: Pause::default(),
            now,
            template,
        };
        unmanaged.under(policy)
    }

    /// The same set and moment under another policy.
    pub fn under(self, policy: Option<(Arc<Policy>, u64)>) -> Self {
        let (policy, policy_version) = policy.unzip();
        let rules = policy.as_ref().and_then(|policy| policy.stack_sets.get(self.id())).cloned();
        Self {
            rules: rules.unwrap_or_else(|| SetPolicy::unmanaged(self.set.set.clone())),
            policy,
            policy_version: policy_version.unwrap_or_default(),
            ..self
        }
    }

    pub fn id(&self) -> &Owner {
        &self.set.set.id
    }

    /// The stacks that a stuck operation leaves alone are examined without waiting for it.
    pub fn is_stuck(&self) -> bool {
        self.progress.as_ref().is_some_and(|it| self.now.duration_since(it.since) > Operation::STUCK_AFTER)
    }

    /// Whether the set's operation may be changing the instance's stack.
    pub fn is_in_flux(&self, instance: Option<&Instance>) -> bool {
        self.busy && !(self.is_stuck() && instance.is_some_and(|it| it.state == InstanceState::Current))
    }

    /// Plain stacks of one name can fall under different entries of the policy. None for a set.
    pub(crate) fn of_plain_stack_in(&self, account: &Account, region: &Region) -> Option<Self> {
        let policy = self.policy.as_ref().filter(|_| self.id().is_plain_stack())?;
        let mut view = self.clone();
        view.rules = policy.rules_of_plain_stack(&self.set.set, account, region);
        Some(view)
    }

    /// The regions in which AWS itself keeps an instance in an account so placed.
    pub fn auto_deployed_regions(&self, account: &Account) -> BTreeSet<Region> {
        let applies = self.set.auto_deployment && account.id != self.management_account;
        self.set.targeted_regions(&account.ancestry).filter(|_| applies).cloned().collect()
    }

    pub fn outline(&self) -> Result<&TemplateOutline, Stop> {
        Ok(self.template.as_ref()?)
    }

    pub fn template(&self) -> Result<Arc<Template>, Stop> {
        Ok(self.outline()?.parsed())
    }

    /// Of the reason that StackSets gives for an instance.
    pub fn class_of(&self, reason: &str) -> FailureClass {
        match FailureClass::of(reason) {
            FailureClass::Internal
                if let Ok(template) = self.template()
                    && !template.may_hide_resources() =>
            {
                FailureClass::Internal.among(template.resources().iter().map(|it| it.type_name.as_str()))
            }
            class => class,
        }
    }

    pub fn root(&self) -> Option<&OuId> {
        self.policy.as_ref()?.tree.0.keys().find(|ou| ou.is_root())
    }

    pub fn on_removal(&self) -> OnRemoval {
        self.rules.on_removal.unwrap_or(if self.set.retains_stacks {
            OnRemoval::Retain
        } else {
            OnRemoval::Delete
        })
    }

    /// The declared regions in their order, then those that earlier policies declared.
    pub fn region_order(&self) -> Vec<Region> {
        let declared = &self.rules.region_order;
        declared
            .iter()
            .chain(self.record.region_order.iter().filter(|region| !declared.contains(region)))
            .cloned()
            .collect()
    }

    /// The regions in which an account so placed should have an instance. None where nothing says.
    pub fn wanted_regions(&self, account: &AccountId, ancestry: &[OuId]) -> Option<BTreeSet<Region>> {
        let unreachable = self.set.service_managed && *account == self.management_account;
        if unreachable || self.rules.exclude.selects(account, ancestry) {
            return Some(BTreeSet::new());
        }
        match &self.rules.targets {
            Targets::Declared { .. } => Some(self.rules.declared_regions(account, ancestry)),
            Targets::Live | Targets::Unstated if self.set.service_managed => {
                Some(self.set.targeted_regions(ancestry).cloned().collect())
            }
            Targets::Live | Targets::Unstated => None,
        }
    }

    /// Whether the policy puts the set in this OU.
    pub fn covers_target(&self, ou: &OuId, tree: &Tree) -> bool {
        match &self.rules.targets {
            Targets::Declared { places, .. } => {
                places.ous.contains(ou) || tree.ancestry(ou).iter().any(|above| places.ous.contains(above))
            }
            Targets::Live => self.set.targets.contains_key(ou),
            Targets::Unstated => false,
        }
    }

    /// The record, brought up to date with what this view shows.
    pub fn remembered(&self, tree: &Tree, saw_no_op: bool) -> SetRecord {
        let mut record = self.record.clone();
        let is_declared = |region: &Region| matches!(&self.rules.targets, Targets::Declared { regions, .. } if regions.contains(region));
        if !self.busy {
            record.regions.extend(self.set.regions.iter().cloned());
            record.regions.retain(is_declared);
            for (ou, regions) in self.set.targets.iter().filter(|(ou, _)| self.covers_target(ou, tree)) {
                let known = record.targets.entry(ou.clone()).or_default();
                if !regions.is_empty() {
                    // A region that is declared and gone stays on record: someone else removed it.
                    let ancestry = tree.ancestry(ou);
                    let is_above = |above: &OuId| above == ou || ancestry.contains(above);
                    let declared = self.rules.regions_of(|places| places.ous.iter().any(is_above));
                    known.retain(|region| declared.contains(region));
                    known.extend(regions.iter().cloned());
                }
            }
            // A target that is covered and gone stays on record: someone else removed it.
            record.targets.retain(|ou, _| self.set.targets.contains_key(ou) || self.covers_target(ou, tree));
        }
        record.progress.clone_from(&self.progress);
        record.region_order = self.region_order();
        record.had_no_echo |= self.template.as_ref().is_ok_and(TemplateOutline::has_no_echo);
        record.live_since =
            (self.rules.targets == Targets::Live).then(|| record.live_since.unwrap_or(self.now));
        if record.definition.as_ref().is_none_or(|(definition, _)| *definition != self.definition) {
            record.definition = Some((self.definition.clone(), self.now));
        }
        if saw_no_op && record.last_no_op.is_none_or(|last| self.now.duration_since(last) > DAY / 24) {
            record.last_no_op = Some(self.now);
        }
        record
    }

    /// What the set gives each parameter: its own value, or else the template's default.
    pub fn base_values(&self) -> Result<Values, Stop> {
        let parameters = self.outline()?.parameters().iter();
        let value = |key: &String, default: &Option<String>| {
            self.set.parameters.get(key).or(default.as_ref()).cloned()
        };
        Ok(parameters
            .filter_map(|(key, parameter)| Some((key.clone(), value(key, &parameter.default)?)))
            .collect())
    }

    /// The set's values with the instance's overrides on top.
    pub(crate) fn effective_values(&self, overrides: &Values) -> Result<Values, Stop> {
        let parameters = self.outline()?.parameters();
        let mut values = self.base_values()?;
        values.extend(
            overrides
                .iter()
                .filter(|(key, _)| parameters.contains_key(*key))
                .map(|(k, v)| (k.clone(), v.clone())),
        );
        Ok(values)
    }

    /// Every parameter value that the set or its policy holds.
    pub(crate) fn values(&self) -> impl Iterator<Item = &str> {
        let declared = self.rules.parameters.iter().flat_map(|rule| rule.values.values());
        let defaults = self
            .template
            .iter()
            .flat_map(TemplateOutline::parameters)
            .filter_map(|(_, p)| p.default.as_ref());
        self.set.parameters.values().chain(declared).chain(defaults).map(String::as_str)
    }
}
