//! Turns a draft into a policy: names become ids, defaults are merged in, and each set's rules are checked
//! against the set itself.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Freeze, Ignore, OverrideRule, Places, Policy, Selector, SetPolicy, StackRule, TargetGroup, Targets, Team,
    Window,
    directory::{Directory, OuPaths, SetFacts},
    disposable,
    draft::{
        At, Draft, IgnoreDraft, OverrideDraft, PlacesDraft, SelectorDraft, SetDraft, StackDraft,
        TargetsDraft, values,
    },
    ignored_edits,
    problem::{Position, Problem, Problems, closest, did_you_mean, quote},
};
use crate::{
    model::{Mode, OnRemoval, OuId, Owner, is_mask},
    template::{Parameter, Template, constraints::Objection},
};

#[derive(Debug, Clone, PartialEq)]
pub struct Pinned {
    pub policy: Policy,
    /// What deserves a look but does not stop a push, in the order of the file.
    pub warnings: Vec<Problem>,
}

/// For each set, the sets that it needs and where the file says so.
type Dependencies = BTreeMap<Owner, BTreeMap<Owner, Position>>;

impl Draft {
    /// Checks the draft against what exists, and replaces every OU path and set name with an id.
    pub fn pin(&self, directory: &Directory) -> Result<Pinned, Problems> {
        let (expanded, warnings) = self.with_patterns_expanded(directory)?;
        expanded.pin_expanded(directory, warnings)
    }

    fn pin_expanded(&self, directory: &Directory, warnings: Vec<Problem>) -> Result<Pinned, Problems> {
        let mut pinner = Pinner {
            directory,
            ous: OuPaths::new(&directory.tree),
            dependencies: Dependencies::new(),
            problems: Problems::default(),
            warnings: warnings.into_iter().collect(),
        };
        let protected = pinner.pinned_places(&self.protected);
        let ignore = self.ignore.iter().map(|entry| pinner.ignore_entry(entry)).collect();
        pinner.check_names(&self.defaults);
        self.set_patterns.iter().for_each(|(_, body)| pinner.check_names(body));
        let mut stack_sets = BTreeMap::new();
        for (name, own) in &self.stack_sets {
            let Some(facts) = pinner.find_set(name) else {
                pinner.check_names(own);
                continue;
            };
            if stack_sets
                .insert(facts.set.id.clone(), pinner.set(facts, name.at, own, &self.defaults))
                .is_some()
            {
                let message = format!("the StackSet {} is listed twice. Keep one entry.", name_of(facts));
                pinner.problems.add(name.at, message);
            }
        }
        let stacks = self.stacks.iter().map(|entry| pinner.stack_entry(entry)).collect();
        pinner.warnings.extend(disposable::unmatched(self, directory));
        refuse_cycles(std::mem::take(&mut pinner.dependencies), &mut pinner.problems);
        let policy = Policy {
            management_account: directory.management_account.clone(),
            tree: directory.tree.clone(),
            protected,
            ignore,
            limits: self.limits.clone(),
            stack_sets,
            stacks,
            set_patterns: self.set_patterns.iter().map(|(pattern, _)| pattern.value.clone()).collect(),
            windows: (self.windows.iter())
                .map(|(selector, times)| Window { selector: pinner.selector(selector), times: times.clone() })
                .collect(),
            freezes: (self.freezes.iter())
                .map(|it| Freeze {
                    selector: pinner.selector(&it.selector),
                    during: it.during.clone(),
                    reason: it.reason.clone(),
                })
                .collect(),
            teams: (self.teams.iter())
                .map(|(name, selector)| Team { name: name.clone(), selector: pinner.selector(selector) })
                .collect(),
        };
        pinner.problems.or(Pinned { policy, warnings: pinner.warnings.into_iter().collect() })
    }
}

struct Pinner<'d> {
    directory: &'d Directory,
    ous: OuPaths<'d>,
    dependencies: Dependencies,
    problems: Problems,
    warnings: BTreeSet<Problem>,
}

impl<'d> Pinner<'d> {
    fn look_up<T>(&mut self, at: Position, find: impl FnOnce(&Self) -> Result<T, String>) -> Option<T> {
        // A miss costs a search for a suggestion, which nobody would see.
        if self.problems.is_truncated() {
            return None;
        }
        find(self).map_err(|message| self.problems.add(at, message)).ok()
    }

    fn find_set(&mut self, name: &At<String>) -> Option<&'d SetFacts> {
        self.look_up(name.at, |pinner| pinner.directory.find_set(&name.value))
    }

    fn find_sets(&mut self, names: &[At<String>]) -> BTreeMap<Owner, Position> {
        names.iter().filter_map(|name| Some((self.find_set(name)?.set.id.clone(), name.at))).collect()
    }

    fn pinned_places(&mut self, places: &PlacesDraft) -> Places {
        for account in places.accounts.iter().filter(|account| !self.directory.has_account(&account.value)) {
            self.warnings.insert(account.at.problem(format!(
                "account {} is not in the organization. Check the id, unless the account has closed or is \
                 outside on purpose.",
                account.value
            )));
        }
        Places {
            accounts: places.accounts.iter().map(|account| account.value.clone()).collect(),
            ous: places
                .ous
                .iter()
                .filter_map(|ou| self.look_up(ou.at, |pinner| pinner.ous.find(&ou.value)))
                .collect(),
        }
    }

    fn selector(&mut self, draft: &SelectorDraft) -> Selector {
        Selector {
            stack_sets: self.find_sets(&draft.stack_sets).into_keys().collect(),
            stacks: draft.stacks.clone(),
            places: self.pinned_places(&draft.places),
            regions: draft.regions.clone(),
            kinds: draft.kinds.clone(),
        }
    }

    fn ignore_entry(&mut self, entry: &IgnoreDraft) -> Ignore {
        self.warnings.extend(ignored_edits::warnings(entry, self.directory));
        Ignore {
            selector: self.selector(&entry.selector),
            resources: values(entry.resources.clone()),
            properties: values(entry.properties.clone()),
            reason: entry.reason.clone(),
            until: entry.until,
        }
    }

    fn stack_entry(&mut self, entry: &StackDraft) -> StackRule {
        StackRule {
            names: entry.names.iter().map(|name| name.value.clone()).collect(),
            places: self.pinned_places(&entry.places),
            regions: entry.regions.clone(),
            exclude: self.pinned_places(&entry.exclude),
            mode: entry.mode,
            allow: entry.allow.clone(),
        }
    }

    /// For keys that may reach no set: a default that every set replaces, or those of an unknown set.
    fn check_names(&mut self, body: &SetDraft) {
        if let Some(At { value: TargetsDraft::Declared { places, .. }, .. }) = &body.targets {
            self.pinned_places(places);
        }
        for places in body.parameters.iter().flatten().map(|rule| &rule.places).chain(&body.exclude) {
            self.pinned_places(places);
        }
        self.find_sets(body.depends_on.as_deref().unwrap_or_default());
        self.modes(body.modes.as_deref().unwrap_or_default());
    }

    fn modes(&mut self, modes: &[(At<String>, Mode)]) -> BTreeMap<OuId, Mode> {
        let mut by_ou = BTreeMap::new();
        for (ou, mode) in modes {
            if let Some(id) = self.look_up(ou.at, |pinner| pinner.ous.find(&ou.value))
                && by_ou.insert(id, *mode).is_some()
            {
                self.problems.add(ou.at, format!("`modes` has the OU {} twice. Keep one.", quote(&ou.value)));
            }
        }
        by_ou
    }

    fn set(
        &mut self,
        facts: &SetFacts,
        named_at: Position,
        own: &SetDraft,
        defaults: &SetDraft,
    ) -> SetPolicy {
        let mut rules = SetPolicy::unmanaged(facts.set.clone());
        if facts.set.id.belongs_to_control_tower() {
            let of_ous = own.modes.iter().flatten().map(|(ou, mode)| At { at: ou.at, value: *mode });
            if let Some(mode) = own.mode.clone().into_iter().chain(of_ous).find(|it| it.value != Mode::Report)
            {
                let name = name_of(facts);
                let message =
                    format!("{name} belongs to Control Tower and is never written to. Use `mode: report`.");
                self.problems.add(mode.at, message);
            }
        } else {
            rules.mode = either(&own.mode, &defaults.mode).map_or(Mode::Report, |mode| mode.value);
            // A set's own `mode: report` must not be undone by an OU's mode from `defaults`.
            let inherited = defaults.modes.as_ref().filter(|_| own.mode.is_none());
            rules.modes = self.modes(own.modes.as_ref().or(inherited).map_or(&[], Vec::as_slice));
        }
        if let Some(targets) = either(&own.targets, &defaults.targets) {
            rules.targets = self.targets(facts, targets, own.targets.is_none());
            if let TargetsDraft::Declared { regions, groups, .. } = &targets.value {
                rules.region_order = regions.clone();
                for (places, regions) in groups {
                    let (places, regions) = (self.pinned_places(places), regions.iter().cloned().collect());
                    rules.target_groups.push(TargetGroup { places, regions });
                }
            }
        }
        if let Some(exclude) = either(&own.exclude, &defaults.exclude) {
            rules.exclude = self.pinned_places(exclude);
        }
        let stated = either(&own.parameters, &defaults.parameters).map_or(&[][..], Vec::as_slice);
        rules.parameters = self.parameters(facts, stated, &own.parameters_in_terraform);
        if let Some(names) = either(&own.depends_on, &defaults.depends_on) {
            let mut needs = self.find_sets(names);
            if own.depends_on.is_none() {
                // "Every set needs the network" does not mean the network itself.
                needs.remove(&facts.set.id);
            }
            rules.depends_on = needs.keys().cloned().collect();
            self.dependencies.insert(facts.set.id.clone(), needs);
        }
        rules.on_removal = self.on_removal(
            facts,
            either(&own.on_removal, &defaults.on_removal),
            own.on_removal_in_terraform,
        );
        rules.required_tags =
            either(&own.required_tags, &defaults.required_tags).cloned().unwrap_or_default();
        rules.allow = either(&own.allow, &defaults.allow).cloned().unwrap_or_default();
        let disposable = either(&own.disposable, &defaults.disposable).into_iter().flatten();
        rules.disposable = disposable.map(|pattern| pattern.value.clone()).collect();
        rules.operation = either(&own.operation, &defaults.operation).cloned().unwrap_or_default();
        if let Some(loss) = facts.auto_deleting.as_ref().and_then(|set| rules.loss_to_auto_deployment(set)) {
            match either(&own.on_removal, &defaults.on_removal).filter(|it| it.value == OnRemoval::KeepData) {
                Some(stated) => self.problems.add(stated.at, format!("`keep-data` cannot work here. {loss}")),
                None => _ = self.warnings.insert(named_at.problem(loss)),
            }
        }
        rules
    }

    fn on_removal(
        &mut self,
        facts: &SetFacts,
        stated: Option<&At<OnRemoval>>,
        in_terraform: Option<OnRemoval>,
    ) -> Option<OnRemoval> {
        let Some(stated) = stated else { return in_terraform };
        if stated.value != OnRemoval::Retain && in_terraform == Some(OnRemoval::Retain) {
            self.warnings.insert(stated.at.problem(format!(
                "this deletes the stacks of {}, which Terraform retains. Remove `on_removal` to follow Terraform.",
                name_of(facts)
            )));
        }
        Some(stated.value)
    }

    fn targets(&mut self, facts: &SetFacts, targets: &At<TargetsDraft>, inherited: bool) -> Targets {
        let name = name_of(facts);
        match &targets.value {
            TargetsDraft::Unstated => Targets::Unstated,
            TargetsDraft::Live => {
                if !facts.service_managed {
                    let message = format!(
                        "{name} is self-managed, so it has no OUs for `targets: live` to follow. Give it \
                         `targets` with `accounts` or `ous`, and `regions`."
                    );
                    self.problems.add(targets.at, message);
                }
                Targets::Live
            }
            TargetsDraft::TearDown => {
                if inherited {
                    self.warnings.insert(targets.at.problem(format!(
                        "{name} takes `targets: none` from `defaults`, which removes all its instances. Give it \
                         its own `targets` if that is not meant."
                    )));
                }
                Targets::Declared { places: Places::default(), regions: BTreeSet::new() }
            }
            TargetsDraft::Declared { places, regions, .. } => {
                if let Some(first) = places.accounts.first().filter(|_| facts.service_managed) {
                    let message = format!(
                        "{name} is service-managed, so its targets cannot be `accounts`. Target their OUs with \
                         `ous`, and leave other accounts out with `exclude`."
                    );
                    self.problems.add(first.at, message);
                }
                Targets::Declared {
                    places: self.pinned_places(places),
                    regions: regions.iter().cloned().collect(),
                }
            }
        }
    }

    /// Terraform's values are not checked: AWS has taken them, and nobody could correct them in the file.
    fn parameters(
        &mut self,
        facts: &SetFacts,
        stated: &[OverrideDraft],
        in_terraform: &[OverrideDraft],
    ) -> Vec<OverrideRule> {
        let mut theirs = BTreeMap::<_, BTreeSet<_>>::new();
        for (key, value) in in_terraform.iter().flat_map(|rule| &rule.values) {
            theirs.entry(&key.value).or_default().insert(value);
        }
        for (key, value) in stated.iter().flat_map(|rule| &rule.values) {
            if let Some(outline) = &facts.template {
                self.check_value(facts, &outline.parsed(), key, value);
            }
            if theirs
                .get(&key.value)
                .is_some_and(|values| values.iter().any(|other| *other != value && !is_mask(other)))
            {
                self.warnings.insert(key.at.problem(format!(
                    "Terraform has another value for the parameter {} of {}, and this one wins where both apply. \
                     Remove it to follow Terraform.",
                    quote(&key.value),
                    name_of(facts)
                )));
            }
        }
        in_terraform.iter().chain(stated).map(|rule| self.override_rule(rule)).collect()
    }

    fn override_rule(&mut self, rule: &OverrideDraft) -> OverrideRule {
        OverrideRule {
            places: self.pinned_places(&rule.places),
            regions: rule.regions.clone(),
            values: rule.values.iter().map(|(key, value)| (key.value.clone(), value.clone())).collect(),
        }
    }

    fn check_value(&mut self, facts: &SetFacts, template: &Template, key: &At<String>, value: &str) {
        let Some(parameter) = self.look_up(key.at, |_| find_parameter(facts, template, &key.value)) else {
            return;
        };
        let named = format!("the parameter {} of {}", quote(&key.value), name_of(facts));
        if parameter.no_echo {
            self.warnings.insert(key.at.problem(format!(
                "{named} is NoEcho, but this value is kept in clear text, in this file and in the hub's table. If \
                 it is a secret, remove it here and have the template read it from Secrets Manager."
            )));
        }
        match template.objection_to(&key.value, value) {
            Some(Objection::Certain(fault)) => {
                let message =
                    format!("the value for {named} {fault}. Correct it, or change the template first.");
                self.problems.add(key.at, message);
            }
            Some(Objection::Possible(doubt)) => {
                let message =
                    format!("the value for {named} {doubt}. Check it, since CloudFormation may refuse it.");
                self.warnings.insert(key.at.problem(message));
            }
            None => {}
        }
    }
}

fn either<'a, T>(own: &'a Option<T>, default: &'a Option<T>) -> Option<&'a T> {
    own.as_ref().or(default.as_ref())
}

fn name_of(facts: &SetFacts) -> String {
    quote(facts.set.id.name())
}

fn find_parameter<'t>(facts: &SetFacts, template: &'t Template, key: &str) -> Result<&'t Parameter, String> {
    if let Some(parameter) = template.parameters().get(key) {
        return Ok(parameter);
    }
    let advice = closest(key, template.parameters().keys().map(String::as_str))
        .map_or_else(|| "Remove it here, or add it to the template first.".into(), did_you_mean);
    Err(format!("the template of {} has no parameter {}. {advice}", name_of(facts), quote(key)))
}

/// A depth-first walk that uses up each dependency as it follows it, so that each is followed once.
fn refuse_cycles(mut unfollowed: Dependencies, problems: &mut Problems) {
    while let Some(start) = unfollowed.keys().next() {
        let mut attempts = vec![start.clone()];
        while let Some(last) = attempts.last() {
            let Some((next, at)) = unfollowed.get_mut(last).and_then(BTreeMap::pop_first) else {
                unfollowed.remove(last);
                attempts.pop();
                continue;
            };
            match attempts.iter().position(|set| *set == next) {
                Some(first) => {
                    let cycle: Vec<_> = attempts[first..].iter().chain([&next]).map(Owner::name).collect();
                    let cycle = cycle.join(" -> ");
                    problems
                        .add(at, format!("`depends_on` forms a cycle: {cycle}. Remove one of these links."));
                }
                None => attempts.push(next),
            }
        }
    }
}
