//! The last word before a write. It judges the request from what was read, and uses none of the
//! planner's reasoning, so that one mistake there is not enough to do harm.

mod kept_data;
mod losses;
mod plain_stacks;

use std::collections::{BTreeMap, BTreeSet};

use self::losses::Change;
use super::{Request, Verb};
use crate::{
    facts::Facts,
    finding::{Action, Finding, InstanceRecord, Outcome, Removals},
    model::{
        Account, AccountId, AccountRegion, AccountState, Allowance, Digest, Instance, InstanceState, Kind,
        Mode, Modification, OuId, Overrides, Read, Repair, Resource, StackSet, is_mask,
    },
    policy::{Candidate, Policy, SetPolicy, Targets},
    template::TemplateOutline,
    text::question_marks::may_be_altered,
};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("stackmend refused its own request, because {0}. Nothing was sent. This is a bug; please report it")]
pub struct Refusal(pub &'static str);

/// What was read just before the request.
pub struct Checker<'a> {
    pub set: &'a StackSet,
    pub rules: &'a SetPolicy,
    pub policy: &'a Policy,
    pub policy_version: u64,
    /// The accounts for which the cap has been reserved.
    pub removals: &'a Removals,
    pub instances: &'a [Instance],
    pub accounts: &'a BTreeMap<AccountId, Read<Account>>,
    pub records: &'a BTreeMap<AccountRegion, InstanceRecord>,
    pub facts: &'a Facts,
    pub now: jiff::Timestamp,
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(Refusal(otherwise)) }
}

impl Checker<'_> {
    pub fn check(&self, request: &Request, batch: &[&Finding]) -> Result<(), Refusal> {
        match self.set.set.id.is_plain_stack() {
            true => batch.iter().try_for_each(|finding| self.check_plain_stack(request, finding)),
            false => self.check_request(request, batch),
        }
    }

    fn check_request(&self, request: &Request, batch: &[&Finding]) -> Result<(), Refusal> {
        batch.iter().try_for_each(|finding| self.check_mode(finding))?;
        require(!self.set.set.id.belongs_to_control_tower(), "Control Tower owns the set")?;
        let asks_for_it =
            |finding: &&Finding| finding.action.as_ref().is_some_and(|action| carries_out(request, action));
        require(batch.iter().all(asks_for_it), "it is not the call that the planned repair makes")?;
        batch.iter().try_for_each(|finding| self.check_question_marks(finding))?;
        match request {
            Request::Instances { verb, ou, accounts, regions } => {
                let named: BTreeSet<_> =
                    accounts.iter().flat_map(|a| regions.iter().map(move |r| Some((a, r)))).collect();
                let planned =
                    batch.iter().map(|finding| finding.key.place.as_ref().map(|p| (&p.account, &p.region)));
                require(
                    !named.is_empty() && named == planned.collect(),
                    "it names other places than the plan",
                )?;
                require(
                    ou.is_some() == self.set.service_managed,
                    "its OU does not fit the permission model",
                )?;
                let mut placed =
                    batch.iter().filter_map(|finding| Some((finding, finding.key.place.as_ref()?)));
                placed.try_for_each(|(finding, place)| self.check_instance(verb, ou.as_ref(), finding, place))
            }
            Request::DropTarget { ou, .. } => {
                let outside = |instance: &Instance| {
                    let elsewhere = matches!(self.accounts.get(&instance.account), Some(Ok(a)) if !a.ancestry.contains(ou));
                    elsewhere && instance.ou.as_ref() != Some(ou)
                };
                require(self.instances.iter().all(outside), "dropping the target could reach an instance")
            }
            Request::TagSet { tags } => {
                require(
                    self.set.tags.iter().all(|(key, value)| tags.get(key) == Some(value)),
                    "it would change a tag",
                )?;
                let current = self.instances.iter().all(|instance| instance.state == InstanceState::Current);
                require(current, "it would push a rollout")
            }
            Request::ChangeSets => batch.iter().try_for_each(|finding| self.check_change_set(finding)),
            Request::DeleteStacks => batch.iter().try_for_each(|finding| self.check_stack_deletion(finding)),
            Request::ContinueRollbacks => batch.iter().try_for_each(|finding| self.check_rollback(finding)),
        }
    }

    fn check_mode(&self, finding: &Finding) -> Result<(), Refusal> {
        let mode = match finding.key.place.as_ref().filter(|_| !self.rules.modes.is_empty()) {
            Some(place) => {
                let coverage = self.records.get(place).and_then(|record| record.coverage.as_ref());
                let ancestry = &self.account(&place.account)?.ancestry;
                self.rules.mode_of_instance(ancestry, coverage.map(|coverage| &coverage.ancestry[..]))
            }
            None => self.rules.strictest_mode(),
        };
        require(mode != Mode::Report, "the set is in report mode")?;
        let is_asked_for = finding.approver.is_some() || finding.completes_rebuild();
        require(mode == Mode::Auto || is_asked_for, "the set is in approve mode, and nobody has approved it")
    }

    fn account(&self, id: &AccountId) -> Result<&Account, Refusal> {
        self.accounts.get(id).and_then(|read| read.as_ref().ok()).ok_or(Refusal("an account was not read"))
    }

    fn check_change_set(&self, finding: &Finding) -> Result<(), Refusal> {
        if finding.repair() == Some(Repair::RetainResources) {
            return self.check_retaining(finding);
        }
        let stack = finding.stack().map(|(_, stack)| stack);
        let instance = self.instances.iter().find(|it| stack.is_some() && it.stack.as_ref() == stack);
        let instance = instance.ok_or(Refusal("the stack is not that of an instance"))?;
        // A change set with no parameters of its own deploys the stack as it is, and undoes its drift.
        let Some(parameters) = finding.action.as_ref().and_then(Action::parameters) else {
            let stack = stack.and_then(|id| self.facts.stacks.get(id)?.as_ref().ok()?.as_ref());
            let edits = stack.and_then(|stack| self.facts.edits(&instance.place(), stack).ok());
            let edits = edits.ok_or(Refusal("the stack's drift was not read"))?;
            let candidate = Candidate {
                kind: Kind::ResourceModified,
                ..finding.key.under(&self.account(&instance.account)?.ancestry)
            };
            let is_ignored = |(resource, modification): (&Resource, &Modification)| {
                let mut paths = modification.differences.iter().map(|it| &it.path);
                paths.any(|path| self.policy.ignores_edit(candidate, &resource.logical_id, path, self.now))
            };
            require(
                finding.approver.is_some() || !edits.modified().any(is_ignored),
                "it would revert an edit that the policy ignores",
            )?;
            require(
                self.is_allowed(finding, Allowance::RevertResource) || edits.results.is_empty(),
                "it would revert someone's edit",
            )?;
            return self.check_losses(finding, instance, Change::Revert);
        };
        require(instance.is_reached(), "it would push a rollout")?;
        no_masks(Some(&parameters))?;
        self.check_losses(finding, instance, Change::Deploy(Some(&parameters)))
    }

    fn is_allowed(&self, finding: &Finding, allowance: Allowance) -> bool {
        finding.approver.is_some() || self.rules.allow.contains(&allowance)
    }

    fn check_rollback(&self, finding: &Finding) -> Result<(), Refusal> {
        require(
            self.is_allowed(finding, Allowance::ContinueRollback),
            "nobody has allowed it to continue a rollback",
        )?;
        let id = finding.stack().map(|(_, id)| id);
        let has_failed = matches!(id.and_then(|id| self.facts.stacks.get(id)), Some(Ok(Some(stack))) if stack.status == "UPDATE_ROLLBACK_FAILED");
        let instance = self.instances.iter().find(|it| has_failed && it.stack.as_ref() == id);
        let instance =
            instance.ok_or(Refusal("the stack is not that of an instance whose rollback has failed"))?;
        self.check_losses(finding, instance, Change::Rollback)
    }

    fn check_question_marks(&self, finding: &Finding) -> Result<(), Refusal> {
        let Some(action) = finding.action.as_ref().filter(|_| finding.approver.is_none()) else {
            return Ok(());
        };
        let is_declared = |value: &String| {
            self.rules.parameters.iter().any(|rule| rule.values.values().any(|it| it == value))
        };
        let mut texts = finding.sent_values();
        texts.retain(|value| !is_declared(value));
        texts.extend(action.sends_template(self.set).then(|| self.set.template_body.text().into_owned()));
        if let Action::TagSet { .. } = action {
            texts.extend(
                self.set
                    .description
                    .iter()
                    .chain(self.set.tags.keys())
                    .chain(self.set.tags.values())
                    .cloned(),
            );
        }
        require(
            !texts.iter().any(|text| may_be_altered(text)),
            "it would send back a ? that may stand for another character",
        )
    }

    /// Only after AWS has passed over this account, which has left the instance's recorded OU.
    fn may_name_the_root(&self, ou: Option<&OuId>, account: &Account, instance: &Instance) -> bool {
        let attempts =
            self.records.get(&instance.place()).into_iter().flat_map(|record| record.attempts.values());
        let mut outcomes =
            attempts.flat_map(|attempts| &attempts.list).filter_map(|attempt| attempt.outcome.as_ref());
        ou.is_some_and(OuId::is_root)
            && instance.ou.as_ref().is_some_and(|recorded| !account.ancestry.contains(recorded))
            && outcomes.any(Outcome::was_passed_over)
    }

    fn check_instance(
        &self,
        verb: &Verb,
        ou: Option<&OuId>,
        finding: &Finding,
        place: &AccountRegion,
    ) -> Result<(), Refusal> {
        let account = self.account(&place.account)?;
        let instance = self.instances.iter().find(|instance| instance.is_at(place));
        match (verb, instance) {
            (Verb::Create(overrides), None) => {
                let declared = |ou: &OuId| match &self.rules.targets {
                    Targets::Declared { .. } => self.rules.declares_target(ou, &place.region),
                    Targets::Live => {
                        let rebuild = self.records.get(place).and_then(|record| record.rebuild.as_ref());
                        self.set.targets.contains_key(ou)
                            || rebuild.is_some_and(|rebuild| rebuild.ou.as_ref() == Some(ou))
                    }
                    Targets::Unstated => false,
                };
                require(
                    ou.is_none_or(|ou| declared(ou) && account.ancestry.contains(ou)),
                    "it creates under an undeclared OU",
                )?;
                no_masks(overrides.as_ref())
            }
            (Verb::Create(_), Some(_)) => Err(Refusal("the instance exists already")),
            (_, None) => Err(Refusal("the instance does not exist")),
            (_, Some(instance))
                if instance.ou.as_ref() != ou && !self.may_name_the_root(ou, account, instance) =>
            {
                Err(Refusal("it does not name the instance's recorded OU"))
            }
            (Verb::Update(overrides), Some(instance)) => {
                self.check_update(overrides.as_ref(), finding, place, instance)?;
                self.check_losses(finding, instance, Change::Deploy(overrides.as_ref()))
            }
            (Verb::Delete { retain_stacks }, Some(instance)) => {
                let rebuilds = finding.repair() == Some(Repair::RebuildInstance);
                require(
                    !rebuilds || finding.approver.is_some() || instance.is_reached(),
                    "it would push a rollout",
                )?;
                require(
                    finding.approver.is_some() || self.has_cause(finding, place, account, instance),
                    "the removal has no recorded cause",
                )?;
                self.check_losses(
                    finding,
                    instance,
                    if *retain_stacks { Change::Release } else { Change::Delete },
                )
            }
        }
    }

    /// This very stack was in scope, and since then its account has moved, left or closed, or a pushed
    /// policy has dropped it.
    fn has_cause(
        &self,
        finding: &Finding,
        place: &AccountRegion,
        account: &Account,
        instance: &Instance,
    ) -> bool {
        let coverage = self.records.get(place).and_then(|record| record.coverage.as_ref());
        let Some(coverage) = coverage.filter(|it| it.stack == instance.stack.as_ref().map(Digest::of)) else {
            return false;
        };
        if finding.repair() == Some(Repair::RebuildInstance) {
            return self.rules.allow.contains(&Allowance::RebuildInstance);
        }
        if matches!(account.state, AccountState::Closed | AccountState::Left)
            || instance.state == InstanceState::Inoperable
        {
            return !finding.deletes_stack();
        }
        let policy_drops = |ancestry: &[OuId]| {
            let undeclared = matches!(self.rules.targets, Targets::Declared { .. })
                && !self.rules.declared_regions(&account.id, ancestry).contains(&place.region);
            undeclared || self.rules.exclude.selects(&account.id, ancestry)
        };
        let set_reaches =
            |ancestry: &[OuId]| self.set.targeted_regions(ancestry).any(|region| *region == place.region);
        let (was, is) = (&coverage.ancestry, &account.ancestry);
        let left_live_targets = self.rules.targets == Targets::Live && set_reaches(was) && !set_reaches(is);
        let is_out_of_scope = policy_drops(is) || left_live_targets;
        is_out_of_scope && (was != is || coverage.policy_version < self.policy_version)
    }

    fn check_update(
        &self,
        sent: Option<&Overrides>,
        finding: &Finding,
        place: &AccountRegion,
        instance: &Instance,
    ) -> Result<(), Refusal> {
        let approved = finding.approver.is_some();
        let ours_cancelled = instance.state == InstanceState::Cancelled
            && instance.last_operation.as_ref().is_some_and(|op| op.is_ours());
        require(approved || instance.is_reached() || ours_cancelled, "it would push a rollout")?;
        no_masks(sent)?;

        let Some(sent) = sent else { return Ok(()) };
        let Some(Ok(present)) = self.facts.overrides.get(&(self.set.set.clone(), place.clone())) else {
            return Err(Refusal("the instance's overrides were not read"));
        };

        let template = TemplateOutline::of(self.set.template_body.clone());
        let is_parameter =
            |key: &str| template.as_ref().map_or(true, |template| template.parameters().contains_key(key));
        let survives = |(key, value): (&String, &String)| {
            let ours = self.records.get(place).is_some_and(|record| record.owns(key, value));
            let kept = sent.get(key).is_some_and(|new| new.as_ref().is_none_or(|new| new == value));
            ours || kept || !is_parameter(key)
        };
        let may_clear = self.is_allowed(finding, Allowance::ClearOverride);
        require(may_clear || present.iter().all(survives), "it would drop someone else's override")
    }
}

fn carries_out(request: &Request, action: &Action) -> bool {
    let verb = if let Request::Instances { verb, .. } = request { Some(verb) } else { None };
    match action {
        Action::CreateInstance(_) => matches!(verb, Some(Verb::Create(_))),
        Action::UpdateInstance { .. } | Action::ClearOverride { .. } => matches!(verb, Some(Verb::Update(_))),
        Action::DeleteInstance { deletes_stack, .. } | Action::RebuildInstance { deletes_stack, .. } => {
            verb == Some(&Verb::Delete { retain_stacks: !deletes_stack })
        }
        Action::DetachInstance { .. } => verb == Some(&Verb::Delete { retain_stacks: true }),
        Action::SyncStack { .. }
        | Action::RestoreResource { .. }
        | Action::RevertResource { .. }
        | Action::RetainResources { .. } => *request == Request::ChangeSets,
        Action::ContinueRollback { .. } => *request == Request::ContinueRollbacks,
        Action::DeleteStack { .. } => *request == Request::DeleteStacks,
        Action::DropTarget { .. } => matches!(request, Request::DropTarget { .. }),
        Action::TagSet { .. } => matches!(request, Request::TagSet { .. }),
    }
}

fn no_masks(overrides: Option<&Overrides>) -> Result<(), Refusal> {
    require(
        !overrides.into_iter().flat_map(Overrides::values).flatten().any(|value| is_mask(value)),
        "it would write a NoEcho mask",
    )
}
