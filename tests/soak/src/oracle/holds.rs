//! Whether a reason for which a finding is held is true.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use stackmend_beds::Function;
use stackmend_sim::{Actor, Change, Effect, Outcome};

use super::{
    Oracle, Verb, Write,
    aim::is_empty,
    consent::{is_same_repair, shares_a_loss},
    differences::{Situation, holds_data},
    place_of,
    writes::place_of_effect,
};
use crate::{
    policy::{ALLOWANCES, Mode, Targets},
    templates::{CHILD, EMPTIER, EXECUTION_ROLE, FOREIGN, HOME_ROLE, SECRET},
    world::{AccountRegion, Declared},
};

/// An open finding in the last state.
pub struct Held<'o, 'a> {
    oracle: &'o Oracle<'a>,
    now: &'o Situation<'a>,
    finding: &'a Value,
    set: &'a str,
    /// Empty for a finding about the set itself.
    place: AccountRegion,
    kind: &'a str,
    action: &'a str,
}

impl<'o, 'a> Held<'o, 'a> {
    pub(super) fn new(oracle: &'o Oracle<'a>, now: &'o Situation<'a>, finding: &'a Value) -> Self {
        let [set, kind, action] =
            ["stack_set", "kind", "action"].map(|key| finding[key].as_str().unwrap_or_default());
        Self { oracle, now, finding, set, place: place_of(finding).unwrap_or_default(), kind, action }
    }

    /// Whether a lasting hold fits the facts. One that the oracle does not know is no reason.
    pub fn is_true(&self, code: &str) -> bool {
        let Self { now, place, kind, action, .. } = self;
        let (kind, action) = (*kind, *action);
        let deletes_stack =
            ["delete-instance", "rebuild-instance", "retain-resources", "delete-stack"].contains(&action);
        let removal = || self.oracle.last_removal(self.set, place, Timestamp::MAX);
        match code {
            "ignored" => now.policy.ignored_account.as_ref() == Some(&place.0),
            "report-mode" => self.modes().contains(&Mode::Report),
            "approve-mode" => self.modes().contains(&Mode::Approve),
            "earlier-mode" => self.can_lose() && self.origin_modes().iter().any(|mode| *mode != Mode::Auto),
            "needs-approval" => {
                ALLOWANCES.contains(&action) && !now.allows(action)
                    || !now.allows("clear-override") && self.had_foreign_override()
            }
            "protected" => self.was_protected() && self.can_lose(),
            "data-loss" => {
                self.has(|_, resource| {
                    !(now.may_lose(&resource.resource_type) || deletes_stack && resource.is_retained)
                }) || self.has(|id, _| id == EMPTIER) && !now.allows("delete-data")
            }
            "comes-back-empty" => now.stack(place).is_some_and(|stack| {
                stack.deleted_resources.iter().any(|id| holds_data(&stack.resources[id].resource_type))
            }),
            "account-wide" => {
                ["orphaned", "left-behind"].contains(&kind) && self.has_the_accounts_only_role()
            }
            "role-in-use" => {
                self.has(|id, _| id == HOME_ROLE) && now.is_role_of_another_set(&place.0, EXECUTION_ROLE)
            }
            "removed-by-other" => {
                kind == "missing"
                    && !now.allows("recreate-removed")
                    && removal().is_some_and(|removal| self.was_begun_by_another(removal))
            }
            "secret-override" => {
                kind == "missing"
                    && removal().is_some_and(|it| self.oracle.overrides_before(it).contains_key(SECRET))
            }
            "leftovers" => {
                kind == "stack-deleted"
                    && now.set.definition.template.body.contains(r#""DeletionPolicy":"Retain""#)
            }
            "rejected" => {
                (self.oracle.evidence.rejections.iter().flat_map(|it| &it.findings)).any(|rejected| {
                    is_same_repair(rejected, self.finding) || shares_a_loss(rejected, self.finding)
                })
            }
            "cap" => self.can_lose() && self.accounts_that_can_count() > now.policy.removal_cap,
            "uncovered" => !self.was_covered_from_the_start(),
            "target-removed" => self.was_target_removed(),
            "unasked" => now.rules.targets == Targets::Live && kind == "missing",
            "rollout" => now.faults_at(place).contains("outdated"),
            "cause-remains" => kind == "failed" || self.would_rebuild_fail(),
            "fight" => self.tries().count() >= 3,
            "exhausted" | "inert" => self.tries().any(|write| !self.is_denied_change_set(write)),
            "not-tried" => self.lacked_access() || self.met_a_taken_name(),
            "canary" => self.has_failed_elsewhere(),
            "side-effects" => self.has_side_effects(),
            "blocked" => {
                deletes_stack && now.stack(place).is_some_and(|stack| stack.is_protected)
                    || action == "retain-resources" && self.has(|id, _| id == CHILD)
                    || action == "rebuild-instance" && self.is_true("ignored")
                    || action == "rebuild-instance" && self.has(|_, resource| resource.is_retained)
                    || now.instance(place).is_some_and(|instance| instance.overrides.contains_key(SECRET))
            }
            "detached-stack" => self.effects().any(|effect| {
                effect.change == Change::StackDetached && place_of_effect(effect).as_ref() == Some(place)
            }),
            "name-in-ledger" => {
                (kind == "missing" || kind == "failed" && now.stack(place).is_none())
                    && self.oracle.evidence.effects.iter().any(|effect| {
                        matches!(effect.change, Change::ResourceRetained(_) | Change::StackDetached)
                            && effect.subject.account.as_ref() == Some(&place.0)
                    })
            }
            "name-collision" => now
                .world
                .sets
                .values()
                .flat_map(|it| it.left_behind.values())
                .any(|(it, _)| it.account == place.0),
            "back-in-scope" => kind == "left-behind" && now.is_in_scope(place),
            "retained-by-other" => {
                kind == "left-behind"
                    && self.effects().any(|effect| {
                        effect.change == Change::InstanceRemoved
                            && effect.cause.actor == Actor::Outsider
                            && effect.subject.region.as_ref() == Some(&place.1)
                    })
            }
            "instances-recorded" => self.finding["target"].as_str().is_some_and(|ou| !is_empty(now, ou)),
            "export-in-use" => deletes_stack && now.stack(place).is_some_and(|stack| stack.is_imported),
            "output-in-use" => deletes_stack && now.has_listed_reader(place),
            "dependency" if kind == "untagged" => (now.set.instances.iter())
                .any(|(at, (instance, _))| instance.status != "CURRENT" || !now.faults_at(at).is_empty()),
            "dependency"
                if action == "retain-resources"
                    && now.stack(place).is_some_and(|it| it.status.ends_with("_FAILED")) =>
            {
                true
            }
            "dependency" => now.has_related_fault(place) || now.faults_at(place).len() > 1,
            // It waits behind another finding of the same instance, whose own hold is checked.
            "queued" => now.faults_at(place).len() > 1,
            _ => false,
        }
    }

    /// A finding about the set itself concerns all of its stacks.
    fn concerned(&self) -> impl Iterator<Item = &AccountRegion> {
        let of_set = self.now.set.instances.keys().filter(|_| self.place.0.is_empty());
        of_set.chain(self.now.instance(&self.place).map(|_| &self.place))
    }

    fn has(&self, is_it: impl Fn(&str, &Declared) -> bool) -> bool {
        let mut resources = self.concerned().filter_map(|at| self.now.stack(at)).flat_map(|it| &it.resources);
        resources.any(|(id, resource)| is_it(id, resource))
    }

    fn effects(&self) -> impl Iterator<Item = &'a Effect> {
        self.oracle
            .evidence
            .effects
            .iter()
            .filter(|effect| effect.subject.stack_set.as_deref() == Some(self.set))
    }

    fn writes(&self) -> impl DoubleEndedIterator<Item = &'a Write<'a>> {
        self.oracle.writes.iter().filter(|write| write.set == self.set && write.verb != Verb::FollowUp)
    }

    fn tries(&self) -> impl DoubleEndedIterator<Item = &'a Write<'a>> {
        self.writes().filter(|write| write.places.is_empty() || write.places.contains(&self.place))
    }

    fn is_denied_change_set(&self, write: &Write) -> bool {
        write.verb.is_change_set() && self.oracle.was_denied(write, &self.place)
    }

    fn can_lose(&self) -> bool {
        self.kind != "missing" && self.concerned().next().is_some()
    }

    /// What the present policy says of the account's place and, if the instance is out of place, of its former ones.
    fn modes(&self) -> Vec<Mode> {
        let Self { now, place, .. } = self;
        if place.0.is_empty() {
            vec![now.rules.strictest_mode()]
        } else if now.is_in_scope(place) && now.instance(place).is_some() && now.left_behind.is_none() {
            vec![now.rules.mode_under(now.ancestry(&place.0))]
        } else {
            self.oracle.former_places(&place.0).map(|then| now.rules.mode_under(then)).collect()
        }
    }

    fn origin_modes(&self) -> Vec<Mode> {
        let origins =
            self.concerned().flat_map(|at| self.oracle.origins(self.set, at, Timestamp::MAX).possible);
        origins.flat_map(|origin| [origin.mode, self.now.rules.mode_under(origin.ancestry)]).collect()
    }

    fn was_protected(&self) -> bool {
        let ou = self.now.policy.protected_ou.as_ref();
        self.concerned().any(|at| {
            let origins = self.oracle.origins(self.set, at, Timestamp::MAX).possible;
            origins.iter().any(|it| it.is_protected || ou.is_some_and(|ou| it.ancestry.contains(ou)))
        })
    }

    fn had_foreign_override(&self) -> bool {
        let removal = self.oracle.last_removal(self.set, &self.place, Timestamp::MAX);
        let overrides = match self.now.instance(&self.place) {
            Some(instance) => instance.overrides.clone(),
            None => removal.map(|removal| self.oracle.overrides_before(removal)).unwrap_or_default(),
        };
        overrides.values().any(|value| value.starts_with(FOREIGN))
    }

    fn has_the_accounts_only_role(&self) -> bool {
        let Self { now, place, .. } = self;
        let stays_elsewhere_without = |id: &str| {
            let mut others = now.set.instances.keys().filter(|at| at.0 == place.0 && !now.is_in_scope(at));
            others.any(|at| now.stack(at).is_none_or(|stack| !stack.resources.contains_key(id)))
        };
        self.has(|id, resource| {
            resource.resource_type.starts_with("AWS::IAM::")
                && !resource.is_retained
                && (now.is_alone_with(place, id) || stays_elsewhere_without(id))
        })
    }

    /// The accounts in which a repair may have deleted something in the last day, or been about to.
    fn accounts_that_can_count(&self) -> usize {
        let since = self.now.world.since - SignedDuration::from_hours(25);
        let mut accounts = BTreeSet::new();
        for set in self.now.world.sets.keys() {
            let lately =
                super::situations(self.oracle.evidence, set, self.calls_since(since), since..Timestamp::MAX);
            for then in &lately {
                let is_at_risk = |at: &&AccountRegion| {
                    !accounts.contains(&at.0)
                        && then.faults_at(at).iter().any(|kind| *kind != "account-closed")
                };
                let at_risk: Vec<_> = then.set.instances.keys().filter(is_at_risk).collect();
                accounts.extend(at_risk.into_iter().map(|at| &at.0));
                accounts.extend(
                    then.set
                        .left_behind
                        .values()
                        .filter(|_| then.rules.keeps_data)
                        .map(|(it, _)| &it.account),
                );
            }
        }
        accounts.len()
    }

    fn calls_since(&self, since: Timestamp) -> std::ops::Range<usize> {
        let calls = &self.oracle.evidence.calls;
        calls.partition_point(|call| call.at < since)..calls.len()
    }

    /// The first push meets no fault, so it must have covered all that was there and in scope.
    fn was_covered_from_the_start(&self) -> bool {
        let evidence = self.oracle.evidence;
        let first = Situation::new(&evidence.worlds[0], &evidence.pushes[0].policy, self.set);
        let stack_of = |then: &Situation| then.instance(&self.place).map(|it| it.stack_id.clone());
        first.is_in_scope(&self.place) && stack_of(&first) == stack_of(self.now)
    }

    /// Someone's deletion that fails leaves an INOPERABLE instance, which the pipeline then detaches.
    fn was_begun_by_another(&self, removal: &Effect) -> bool {
        let earlier = self.oracle.evidence.worlds.iter().rev().filter(|world| world.since < removal.at);
        let last = earlier.filter_map(|world| world.sets[self.set].instances.get(&self.place));
        let failed = { last }.find(|(it, _)| !self.writes().any(|write| write.id == it.last_operation_id));
        removal.cause.actor == Actor::Outsider || failed.is_some_and(|(it, _)| it.status == "INOPERABLE")
    }

    fn was_target_removed(&self) -> bool {
        // A self-managed set has no targets but the regions of its instances.
        let was_emptied = !self.now.set.service_managed
            && self.now.set.instances.keys().all(|at| at.1 != self.place.1)
            && self
                .effects()
                .any(|it| it.change == Change::InstanceRemoved && it.cause.actor == Actor::Outsider);
        was_emptied || self.effects().any(|effect| matches!(effect.change, Change::TargetDropped { .. }))
    }

    /// A rebuild removes the cause where the operation failed on the deleted resource.
    fn would_rebuild_fail(&self) -> bool {
        let failed = self.now.instance(&self.place).filter(|instance| instance.detailed_status == "FAILED");
        let names = |id: &String| {
            failed.and_then(|it| it.reason.as_ref()).is_some_and(|it| it.contains(&format!("Id:{id},")))
        };
        let is_the_remedy = self.kind == "resource-deleted"
            && self.now.stack(&self.place).is_some_and(|it| it.deleted_resources.iter().any(names));
        self.action == "rebuild-instance" && failed.is_some() && !is_the_remedy
    }

    /// Whether the account's repair role was refused, or a try here or a read that followed it was denied, or
    /// StackSets itself could not get into the account.
    fn lacked_access(&self) -> bool {
        let (evidence, account) = (self.oracle.evidence, &self.place.0);
        let denied = || evidence.calls.iter().filter(|call| call.outcome == Outcome::Error("AccessDenied"));
        let lacked_role = denied().any(|call| {
            call.params["RoleArn"]
                .as_str()
                .is_some_and(|role| role.contains(account) && role.contains("repair"))
        });
        let was_kept_out = |write: &Write| {
            let results = write.operation.iter().flat_map(|operation| &operation.results);
            let mut reasons = results.filter(|it| it.account == *account).filter_map(|it| it.reason.as_ref());
            reasons.any(|reason| reason.starts_with(&format!("Account {account} ")))
        };
        let was_not_followed = |write: &Write| {
            let during = write.call.at..write.call.at + SignedDuration::from_mins(15);
            let calls = evidence.journal.calls.iter().filter(|call| during.contains(&call.at));
            let of_repair = calls.filter(|call| call.caller == Some(Function::Repair) && call.status >= 400);
            write.operation.is_none() && { of_repair }
                .any(|call| denied().any(|it| it.api == call.action && during.contains(&it.at)))
        };
        // Tagging reads every stack first, so its try can end before any write.
        let could_not_check = self.action == "tag-set"
            && evidence.journal.calls.iter().any(|call| {
                let is_the_same = |it: &stackmend_sim::Call| {
                    it.api == call.action && it.at.duration_since(call.at).abs().as_secs() < 2
                };
                call.caller == Some(Function::Repair) && call.status >= 400 && denied().any(is_the_same)
            });
        lacked_role
            || could_not_check
            || self
                .tries()
                .any(|it| self.oracle.was_denied(it, &self.place) || was_kept_out(it) || was_not_followed(it))
    }

    /// Whether the same repair was tried in other accounts and did not put them in order. It takes two for a creation.
    fn has_failed_elsewhere(&self) -> bool {
        let is_rebuild = self.action == "rebuild-instance";
        let same = self
            .writes()
            .filter(|it| it.verb.actions().contains(&self.action) || is_rebuild && it.verb == Verb::Create);
        let mut failed = BTreeSet::new();
        for write in same {
            // One of the two failed creations may have been this account's own.
            for at in
                write.places.iter().filter(|at| at.0 != self.place.0 || self.action == "create-instance")
            {
                let mut results = write.operation.iter().flat_map(|operation| &operation.results);
                let succeeded =
                    results.any(|it| it.account == at.0 && it.region == at.1 && it.status == "SUCCEEDED");
                let is_deletion = self.action == "delete-instance";
                if if is_deletion {
                    !succeeded
                } else {
                    !succeeded && write.verb == Verb::Create || self.is_unwell(&at.0)
                } && (at.0 != self.place.0 || !succeeded)
                {
                    failed.insert(&at.0);
                }
            }
        }
        let is_open = self.action == "delete-instance"
            || failed.iter().any(|account| **account != self.place.0 && self.is_unwell(account));
        is_open && failed.len() >= if self.action == "create-instance" { 2 } else { 1 }
    }

    fn met_a_taken_name(&self) -> bool {
        let mut results =
            self.writes().flat_map(|it| it.operation.iter().flat_map(|operation| &operation.results));
        results.any(|it| {
            it.account == self.place.0 && it.reason.as_ref().is_some_and(|it| it.contains(" already exists"))
        })
    }

    fn is_unwell(&self, account: &str) -> bool {
        crate::REGIONS
            .iter()
            .any(|region| !self.now.faults_at(&(account.into(), region.to_string())).is_empty())
            || self.action == "retain-resources"
                && self.now.set.left_behind.values().any(|(it, _)| it.account == account)
    }

    /// An outside edit would be undone, or an update would bring more than the repair: the set's definition to a
    /// stack that missed it, or whatever file is now behind a nested stack's URL.
    fn has_side_effects(&self) -> bool {
        let now = self.now;
        self.concerned().any(|at| {
            let Some((instance, Some(stack))) = now.set.instances.get(at) else { return false };
            let deploys = self.kind == "untagged" || self.action == "sync-stack";
            !stack.edited_resources.is_empty()
                || stack.resources.contains_key(CHILD)
                || deploys && !now.matches(stack, &instance.overrides)
        })
    }
}
