//! What a change of the policy lets happen unasked that the earlier one did not, whether or not it would happen today.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use super::{Freeze, Ignore, Limits, Places, Policy, Selector, SetPolicy, StackRule, Targets, Window};
use crate::{
    model::{Account, AccountId, AccountState, Allowance, Mode, OnRemoval, OuId, Owner, Tree},
    text::list,
};

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct RemovedGuard {
    /// None for a top-level key.
    pub stack_set: Option<String>,
    pub key: &'static str,
    pub change: String,
}

pub struct PolicyChange<'a> {
    /// None before the first push, when nothing is ever changed.
    pub old: Option<&'a Policy>,
    pub new: &'a Policy,
    pub tree: &'a Tree,
    pub accounts: &'a [&'a Account],
    /// The sets that are known to have `RetainStacksOnAccountRemoval` off.
    pub sets_that_delete_stacks: BTreeSet<&'a Owner>,
    pub now: Timestamp,
}

type Removed = Vec<(&'static str, String)>;

/// An empty filter matches everything.
fn is_as_wide<T: Ord>(new: &BTreeSet<T>, old: &BTreeSet<T>) -> bool {
    new.is_empty() || !old.is_empty() && new.is_superset(old)
}

fn may_share<T: Ord>(one: &BTreeSet<T>, other: &BTreeSet<T>) -> bool {
    one.is_empty() || other.is_empty() || !one.is_disjoint(other)
}

impl PolicyChange<'_> {
    pub fn removed_guards(&self) -> Vec<RemovedGuard> {
        let mut top = self.of_plain_stacks();
        top.extend(self.of_limits());
        top.extend(
            self.old.into_iter().flat_map(|old| {
                [self.of_protection(old), self.of_ignores(old), self.of_calendar(old)].concat()
            }),
        );
        let of_sets = self.new.stack_sets.iter().map(|(id, new)| (Some(id.name()), self.of_set(id, new)));
        // A set that the policy lets go of no longer keeps the stacks that it needs from being removed.
        let let_go = self
            .old
            .iter()
            .flat_map(|old| &old.stack_sets)
            .filter(|(id, _)| !self.new.stack_sets.contains_key(id));
        let of_sets = of_sets.chain(let_go.map(|(id, old)| {
            let needs = old.depends_on.iter().filter(|it| self.new.stack_sets.contains_key(it));
            (
                Some(id.name()),
                needs.map(|it| ("depends_on", format!("no longer has {}", it.name()))).collect(),
            )
        }));
        let mut all = Vec::new();
        for (set, removed) in [(None, top)].into_iter().chain(of_sets) {
            all.extend(removed.into_iter().map(|(key, change)| RemovedGuard {
                stack_set: set.map(String::from),
                key,
                change,
            }));
        }
        all
    }

    fn of_limits(&self) -> Removed {
        let Limits { removal_accounts_per_day: cap, grace } =
            self.old.map(|old| old.limits.clone()).unwrap_or_default();
        let Limits { removal_accounts_per_day: new_cap, grace: new_grace } = self.new.limits;
        let raised = format!("rises from {cap} to {new_cap}");
        let shortened = format!("is cut from {grace:#} to {new_grace:#}");
        let cap = (new_cap > cap).then_some(("limits.removal_accounts_per_day", raised));
        cap.into_iter().chain((new_grace < grace).then_some(("limits.grace", shortened))).collect()
    }

    /// The places of `old` that `new` does not select, by itself or through an OU above.
    fn places_dropped(&self, old: &Places, new: &Places) -> Vec<String> {
        let is_selected = |ou: &OuId| {
            new.ous.contains(ou) || self.tree.ancestry(ou).iter().any(|above| new.ous.contains(above))
        };
        let ancestry =
            |id: &AccountId| self.accounts.iter().find(|it| it.id == *id).map_or(&[][..], |it| &it.ancestry);
        let accounts = old.accounts.difference(&new.accounts).filter(|id| !new.selects(id, ancestry(id)));
        let ous = old.ous.iter().filter(|ou| !is_selected(ou)).map(|ou| self.tree.label(ou));
        ous.chain(accounts.map(ToString::to_string)).collect()
    }

    fn of_protection(&self, old: &Policy) -> Removed {
        let dropped = self.places_dropped(&old.protected, &self.new.protected);
        Vec::from_iter(
            (!dropped.is_empty()).then(|| ("protected", format!("no longer has {}", list(dropped)))),
        )
    }

    /// Whether `new` selects all that `old` does.
    fn covers(&self, new: &Selector, old: &Selector) -> bool {
        let has_stacks = old.stacks.iter().all(|name| new.stacks.iter().any(|it| it.covers(name)));
        (new.has_every_owner()
            || !old.has_every_owner() && new.stack_sets.is_superset(&old.stack_sets) && has_stacks)
            && is_as_wide(&new.kinds, &old.kinds)
            && is_as_wide(&new.regions, &old.regions)
            && (new.places.is_empty()
                || !old.places.is_empty() && self.places_dropped(&old.places, &new.places).is_empty())
    }

    fn may_overlap(&self, one: &Selector, other: &Selector) -> bool {
        let has_some_of = |one: &Places, other: &Places| {
            one.is_empty() || self.places_dropped(one, other).len() < one.ous.len() + one.accounts.len()
        };
        (one.has_every_owner()
            || other.has_every_owner()
            || !one.stack_sets.is_disjoint(&other.stack_sets)
            || !(one.stacks.is_empty() || other.stacks.is_empty()))
            && may_share(&one.kinds, &other.kinds)
            && may_share(&one.regions, &other.regions)
            && (has_some_of(&one.places, &other.places) || has_some_of(&other.places, &one.places))
    }

    /// A repair may start in any window that selects it, so a further window can take a guard away too.
    fn of_calendar(&self, old: &Policy) -> Removed {
        let is_kept = |old: &Freeze| {
            let from = old.during.start.max(self.now);
            old.during.end <= self.now
                || self.new.freezes.iter().any(|new| {
                    new.during.start <= from
                        && old.during.end <= new.during.end
                        && self.covers(&new.selector, &old.selector)
                })
        };
        let is_bound =
            |old: &Window| self.new.windows.iter().any(|new| self.covers(&new.selector, &old.selector));
        let adds_time = |new: &Window| {
            let had_it =
                |old: &Window| new.times.is_within(&old.times) && self.covers(&old.selector, &new.selector);
            let widens = |old: &Window| {
                !new.times.is_within(&old.times) && self.may_overlap(&old.selector, &new.selector)
            };
            !old.windows.iter().any(had_it) && old.windows.iter().any(widens)
        };
        let freezes = (1..).zip(&old.freezes).filter(|(_, it)| !is_kept(it));
        let dropped = (1..).zip(&old.windows).filter(|(_, it)| !is_bound(it));
        let added = (1..).zip(&self.new.windows).filter(|(_, it)| adds_time(it));
        (freezes.map(|(number, _)| ("freezes", format!("drops or narrows what was entry {number}"))))
            .chain(
                dropped
                    .map(|(number, _)| ("windows", format!("no longer binds all that entry {number} did"))),
            )
            .chain(added.map(|(number, _)| ("windows", format!("allows further times with entry {number}"))))
            .collect()
    }

    /// An `ignore` entry also keeps repairs and removals away.
    fn of_ignores(&self, old: &Policy) -> Removed {
        let covers = |new: &Ignore, old: &Ignore| {
            self.covers(&new.selector, &old.selector)
                && is_as_wide(&new.resources, &old.resources)
                && is_as_wide(&new.properties, &old.properties)
                && new.until.unwrap_or(Timestamp::MAX) >= old.until.unwrap_or(Timestamp::MAX)
        };
        let in_force = (1..).zip(&old.ignore).filter(|(_, entry)| entry.is_in_force(self.now));
        let dropped = in_force.filter(|(_, old)| !self.new.ignore.iter().any(|new| covers(new, old)));
        dropped.map(|(number, _)| ("ignore", format!("drops or narrows what was entry {number}"))).collect()
    }

    /// The first entry that matches applies, so both policies are asked about each name, place and region.
    fn of_plain_stacks(&self) -> Removed {
        let earlier = self.old.map_or(&[][..], |old| &old.stacks);
        let entries =
            Vec::from_iter(self.new.stacks.iter().chain(earlier).filter(|_| earlier != self.new.stacks));
        let regions: BTreeSet<_> = entries.iter().flat_map(|rule| &rule.regions).collect();
        let accounts = self.accounts_that_differ(&entries);
        let gains_of = |name: &str| {
            let mut gains = BTreeSet::new();
            for (account, region) in
                accounts.iter().flat_map(|it| regions.iter().map(move |region| (it, region)))
            {
                let rule_of = |policy| Policy::stack_rule(policy, name, account, region).map(|it| it.1);
                let (old, Some(new)) = (self.old.and_then(rule_of), rule_of(self.new)) else { continue };
                let turns_auto = new.mode == Mode::Auto && old.is_none_or(|old| old.mode != Mode::Auto);
                let allowed = new.allow.iter().filter(|it| old.is_none_or(|old| !old.allow.contains(it)));
                gains.extend(turns_auto.then_some(None).into_iter().chain(allowed.copied().map(Some)));
            }
            gains
        };
        let names = entries.iter().flat_map(|rule| &rule.names).map(|name| name.as_str());
        let named: BTreeMap<_, _> = names.map(|name| (name, gains_of(name))).collect();
        let mut all =
            BTreeMap::from_iter(named.iter().map(|(name, gains)| (name.to_string(), gains.clone())));
        // Two patterns can share names that neither spells out, as `app-*` and `*-prod` do.
        let patterns = named.iter().filter(|(name, _)| name.contains('*'));
        for ((one, its), (other, others)) in
            patterns.clone().flat_map(|one| patterns.clone().map(move |other| (one, other)))
        {
            let shared = one.replacen('*', other, 1);
            all.entry(shared.clone()).or_insert_with(|| &(&gains_of(&shared) - its) - others);
        }
        let words = |(name, gain): (&String, &Option<Allowance>)| match gain {
            None => ("stacks", format!("puts {name} in auto mode")),
            Some(allowance) => ("stacks", format!("allows {allowance} for {name}")),
        };
        all.iter().flat_map(|(name, gains)| gains.iter().map(move |gain| (name, gain))).map(words).collect()
    }

    /// One for each way in which `entries` select accounts, counting one that may yet join each OU.
    fn accounts_that_differ(&self, entries: &[&StackRule]) -> Vec<Account> {
        let newcomer = |ou| Account {
            id: "000000000000".parse().expect("it has twelve digits"),
            name: String::new(),
            state: AccountState::Active,
            ancestry: self.tree.ancestry(ou),
        };
        let all = self.accounts.iter().copied().cloned().chain(self.tree.0.keys().map(newcomer));
        let selection = |account: &Account| {
            Vec::from_iter(entries.iter().map(|rule| self.new.lists_stacks_in(rule, account)))
        };
        BTreeMap::from_iter(all.map(|account| (selection(&account), account))).into_values().collect()
    }

    fn of_set(&self, id: &Owner, new: &SetPolicy) -> Removed {
        let earlier = self.old.and_then(|old| old.stack_sets.get(id));
        let unmanaged = SetPolicy::unmanaged(new.set.clone());
        let old = earlier.unwrap_or(&unmanaged);
        let mut removed = Removed::new();
        let mut note = |key, verb: &str, what: Vec<String>| {
            removed.extend((!what.is_empty()).then(|| (key, format!("{verb} {}", list(what)))));
        };

        let turns_auto = |ancestry: &[OuId]| {
            new.mode_under(ancestry) == Mode::Auto && old.mode_under(ancestry) != Mode::Auto
        };
        let ous = BTreeSet::from_iter(old.modes.keys().chain(new.modes.keys())).into_iter();
        let with_ancestry = |ou: &OuId| [self.tree.ancestry(ou), vec![ou.clone()]].concat();
        note("mode", "becomes", Vec::from_iter(turns_auto(&[]).then(|| Mode::Auto.to_string())));
        note(
            "modes",
            "becomes auto in",
            ous.filter(|ou| turns_auto(&with_ancestry(ou))).map(|ou| self.tree.label(ou)).collect(),
        );
        note("allow", "gains", new.allow.difference(&old.allow).map(ToString::to_string).collect());
        note(
            "disposable",
            "gains",
            new.disposable.iter().filter(|it| !old.is_disposable(it)).cloned().collect(),
        );
        note(
            "depends_on",
            "no longer has",
            old.depends_on.difference(&new.depends_on).map(Owner::label).collect(),
        );

        let leaves_it_to_delete = self.sets_that_delete_stacks.contains(id);
        let unstated = if leaves_it_to_delete { OnRemoval::Delete } else { OnRemoval::Retain };
        let kept_by = |it| {
            [OnRemoval::Delete, OnRemoval::KeepData, OnRemoval::Retain].iter().position(|known| *known == it)
        };
        let [was, is] = [old, new].map(|rules| rules.on_removal.unwrap_or(unstated));
        note("on_removal", "becomes", Vec::from_iter((kept_by(is) < kept_by(was)).then(|| is.to_string())));
        let has_auto = new.least_strict_mode() == Mode::Auto;
        if earlier.is_some()
            && has_auto
            && old.targets == Targets::Unstated
            && new.targets != Targets::Unstated
        {
            removed.push(("targets", "are stated, so instances can now be removed".into()));
        }
        removed
    }
}
