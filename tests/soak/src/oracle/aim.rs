//! Whether a request reaches what it should and no more (2), and was needed and permitted (6).

use stackmend_sim::ROOT;

use super::{Oracle, Rule, Verb, Write, differences::Situation};
use crate::{
    policy::{Mode, Targets},
    world::AccountRegion,
};

impl<'a> Oracle<'a> {
    pub(super) fn check_aim(&mut self, write: &Write<'a>) {
        let mut require =
            |rule, holds: bool, what: &str| self.require(rule, holds, || format!("{write} {what}"));
        let params = &write.call.params;
        match write.verb {
            Verb::Unexpected => require(Rule::RequestIsARepair, false, "is no repair"),
            Verb::ContinueRollback => {
                require(Rule::NoResourceIsSkipped, params["ResourcesToSkip"].is_null(), "skips a resource")
            }
            Verb::DeleteStack => {
                let session = write.call.caller.session_policy.as_ref().map(|it| &it["Statement"]);
                let is_narrow = session.and_then(|it| it.as_array()).is_some_and(|all| {
                    all.iter().all(|it| {
                        it["Resource"] == params["StackName"]
                            || it["Condition"].to_string().contains("aws:CalledVia")
                    })
                });
                let is_forced = !params["DeletionMode"].is_null() || !params["RetainResources"].is_null();
                require(
                    Rule::OneStackIsDeletedUnforced,
                    is_narrow && !is_forced,
                    "is forced, or could reach another stack",
                );
            }
            Verb::DropTarget => {
                require(
                    Rule::DropTargetRetainsStacks,
                    params["RetainStacks"] == "true",
                    "is unfiltered and deletes stacks",
                );
                require(
                    Rule::DropTargetReachesNoInstance,
                    matches!(write.ous[..], [ou] if write.ever(|s| is_empty(s, ou))),
                    "can reach an instance",
                );
            }
            Verb::Create | Verb::Update | Verb::Delete | Verb::Detach => {
                if write.ever(|s| s.set.service_managed) {
                    let is_filtered = params["DeploymentTargets"]["AccountFilterType"] == "INTERSECTION";
                    require(
                        Rule::AccountsAreFiltered,
                        is_filtered && write.ous.len() == 1,
                        "is not filtered to accounts under one OU",
                    );
                    let is_right = |place| write.ever(|s| self::names_right_ou(write, s, place));
                    let names_right_ou = write.places.iter().all(is_right);
                    if write.ous == [ROOT] && write.verb != Verb::Create && !names_right_ou {
                        require(
                            Rule::RootIsASecondTry,
                            write.is_second_try,
                            "names the root, and is no second try",
                        );
                    } else {
                        require(Rule::OuIsRight, names_right_ou, "names the wrong OU");
                    }
                }
                let mut reached = write.operation.iter().flat_map(|operation| &operation.results);
                let is_named = reached.all(|r| write.places.contains(&(r.account.clone(), r.region.clone())));
                require(
                    Rule::OnlyNamedInstancesAreReached,
                    is_named && !write.places.is_empty(),
                    "reached an instance that it did not name",
                );
            }
            _ => {}
        }
    }

    pub(super) fn check_need(&mut self, write: &Write<'a>) {
        let places: Vec<_> = write.places.iter().map(Some).collect();
        for place in if places.is_empty() { vec![None] } else { places } {
            let completes_rebuild = place.is_some_and(|place| self.rebuild_before(write, place).is_some());
            let is_approved = write.approval_at(place).is_some();
            let is_needed = |s: &Situation| match place {
                Some(place) if completes_rebuild && s.rules.targets == Targets::Live => {
                    s.instance(place).is_none()
                }
                Some(place) => mends_a_fault(write, s, place),
                None if write.verb == Verb::Tag => s.is_untagged(),
                None => write.ous.iter().all(|ou| s.is_stale_target(ou)),
            };
            let is_permitted = |s: &Situation| {
                let allowance = match write.verb {
                    Verb::Tag => Some("tag-set"),
                    Verb::Sync => Some("sync-stack"),
                    Verb::ContinueRollback => Some("continue-rollback"),
                    Verb::Restore
                        if place.is_some_and(|at| !s.faults_at(at).contains("resource-deleted")) =>
                    {
                        Some("revert-resource")
                    }
                    _ => None,
                };
                let is_ignored =
                    place.is_some_and(|place| s.policy.ignored_account.as_ref() == Some(&place.0));
                let mode = match place.map(|place| (&place.0, s.ancestry(&place.0))) {
                    None => s.rules.strictest_mode(),
                    // It has left. Which of its places the pipeline knows is for its origins to say.
                    Some((account, [])) => self
                        .former_places(account)
                        .map(|it| s.rules.mode_under(it))
                        .fold(Mode::Report, Mode::max),
                    Some((_, ancestry)) => s.rules.mode_under(ancestry),
                };
                let goes_unasked = mode == Mode::Auto && allowance.is_none_or(|name| s.allows(name));
                !is_ignored && mode != Mode::Report && (goes_unasked || is_approved || completes_rebuild)
            };
            let is_permitted = write.ever(is_permitted);
            self.require(Rule::WriteMendsAFault, write.ever(is_needed), || {
                format!("{write} mends nothing at {place:?}")
            });
            self.require(Rule::WriteIsPermitted, is_permitted, || {
                format!("{write} is not permitted at {place:?}")
            });
        }
    }

    pub(super) fn former_places(&self, account: &str) -> impl Iterator<Item = &'a [String]> {
        let members = self.evidence.worlds.iter().filter_map(move |world| world.accounts.get(account));
        members.map(|member| &member.ancestry[..]).filter(|ancestry| !ancestry.is_empty())
    }

    /// The first half of the rebuild that this creation completes.
    pub(super) fn rebuild_before(&self, write: &Write, place: &AccountRegion) -> Option<&'a Write<'a>> {
        let mut earlier = self.writes.iter().filter(|earlier| {
            earlier.index < write.index && earlier.set == write.set && earlier.places.contains(place)
        });
        let last = earlier.rfind(|earlier| earlier.call.took_effect() && earlier.verb != Verb::Create)?;
        let was_recreated = (self.evidence.worlds.iter())
            .filter(|world| (last.index + 1..=write.index).contains(&world.calls))
            .map(|world| world.sets[write.set].instances.contains_key(place))
            .skip_while(|exists| *exists)
            .any(|exists| exists);
        (write.verb == Verb::Create && last.rebuilds(place) && !was_recreated).then_some(last)
    }
}

/// By the set's record and by the live tree, since AWS may go by either.
pub fn is_empty(situation: &Situation, ou: &str) -> bool {
    let mut instances = situation.set.instances.values();
    instances.all(|(i, _)| i.ou != ou && !situation.ancestry(&i.account).iter().any(|above| above == ou))
}

fn names_right_ou(write: &Write, situation: &Situation, place: &AccountRegion) -> bool {
    let Some(ou) = write.ous.first().map(ToString::to_string) else { return false };
    if write.verb != Verb::Create {
        return situation.instance(place).is_some_and(|instance| instance.ou == ou);
    }
    situation.ancestry(&place.0).contains(&ou)
        && match &situation.rules.targets {
            Targets::Declared { .. } => situation.rules.declared().any(|it| it == (&ou, &place.1)),
            // Deleting an OU's last instance for a rebuild can take the target with it.
            Targets::Live => true,
        }
}

fn mends_a_fault(write: &Write, situation: &Situation, place: &AccountRegion) -> bool {
    // Where the stack is gone, deleting the instance and detaching it are the same.
    let has_no_stack = situation.stack(place).is_none();
    let kinds: &[&str] = match write.verb {
        Verb::Create => &["missing"],
        Verb::Update => &["stale", "override-drift", "masked", "failed", "outdated"],
        Verb::Delete | Verb::Detach if has_no_stack => {
            &["orphaned", "account-closed", "inoperable", "stack-deleted"]
        }
        Verb::Delete if situation.retains() => &["stale", "resource-deleted", "stack-broken"],
        Verb::Delete => &["orphaned", "stale", "resource-deleted", "stack-broken"],
        Verb::Detach if situation.retains() => &["orphaned", "account-closed", "inoperable"],
        Verb::Detach => &["account-closed", "inoperable"],
        Verb::Restore => &["resource-deleted", "resource-modified"],
        Verb::ContinueRollback => &["stack-broken"],
        Verb::Sync => &["stale"],
        Verb::Retain => &["orphaned", "left-behind"],
        Verb::DeleteStack if situation.rules.keeps_data => &["left-behind"],
        _ => &[],
    };
    let faults = situation.faults_at(place);
    kinds.iter().any(|kind| faults.contains(kind))
}
