//! Finds the paths and names that stood for one thing in the pushed policy, and would now stand for another.

use std::collections::BTreeSet;

use super::{
    Policy, Targets,
    directory::{Directory, OuPaths, as_ou_id, tidied},
    document::read,
    draft::{At, Draft, TargetsDraft},
    problem::{Problems, quote},
};
use crate::model::{Digest, Kind, Mode, OuId, Owner};

impl Draft {
    /// Refuses each name that would change its meaning unseen, under whichever key it stands or stood.
    pub fn keeps_pins(
        &self,
        directory: &Directory,
        pushed: &Policy,
        pushed_source: &str,
    ) -> Result<(), Problems> {
        let mut problems = Problems::default();
        self.compare_ous(directory, pushed, read(pushed_source).ok().as_ref(), &mut problems);
        self.with_patterns_expanded(directory)?.0.compare_sets(directory, pushed, &mut problems);
        problems.or(())
    }

    fn compare_ous(
        &self,
        directory: &Directory,
        pushed: &Policy,
        earlier: Option<&Draft>,
        problems: &mut Problems,
    ) {
        let (then, now) = (OuPaths::new(&pushed.tree), OuPaths::new(&directory.tree));
        let (mentions, earlier) = (ou_mentions(self), earlier.map(ou_mentions).unwrap_or_default());
        let earlier_paths: BTreeSet<_> =
            earlier.iter().map(|(role, ou)| (role, then.spelling(&ou.value))).collect();
        let earlier_ids: BTreeSet<_> =
            earlier.iter().filter_map(|(role, ou)| Some((role, then.find(&ou.value).ok()?))).collect();
        let is_path = |ou: &At<String>| as_ou_id(&ou.value).is_none();

        // An id that gives way to its OU's path is the same line respelt, and may never have been stored.
        let by_id: BTreeSet<_> = mentions.iter().filter_map(|(_, ou)| as_ou_id(&ou.value)).collect();
        let mut named: BTreeSet<_> = pinned_ous(pushed).filter(|id| !by_id.contains(id)).cloned().collect();
        named.extend(
            earlier.iter().filter(|(_, ou)| is_path(ou)).filter_map(|(_, ou)| then.find(&ou.value).ok()),
        );
        let named: Vec<_> = named.iter().map(|id| (id, pushed.tree.label(id))).collect();

        for (role, path) in mentions.iter().filter(|(_, ou)| is_path(ou)) {
            let Ok(is) = now.find(&path.value) else { continue };
            let spelling = then.spelling(&path.value);
            let follows_a_rename =
                earlier_ids.contains(&(role, is.clone())) && !earlier_paths.contains(&(role, spelling));
            if follows_a_rename {
                continue;
            }
            // `/dev` beside `/DEV` is an OU of its own. `/dev` in place of `/DEV` may be an accident.
            let was = match named.iter().find(|(_, label)| label == spelling) {
                None if then.has(spelling) => None,
                None => named.iter().find(|(id, label)| {
                    tidied(label) == tidied(&path.value) && directory.tree.label(id) != *label
                }),
                exact => exact,
            };
            let Some((was, _)) = was.filter(|(was, _)| **was != is) else { continue };
            let (fate, keep) = match directory.tree.path(was) {
                Some(moved) => {
                    (format!("is now {}", quote(&moved)), "To keep the first, write its new path or its id. ")
                }
                None => ("no longer exists".into(), ""),
            };
            let message = format!(
                "in the pushed policy {} is the OU {was}, which {fate}. That path now leads to {is}. {keep}To take \
                 the second, write its id, or push with `--repin`.",
                quote(&path.value)
            );
            problems.add(path.at, message);
        }
    }

    fn compare_sets(&self, directory: &Directory, pushed: &Policy, problems: &mut Problems) {
        let pinned: BTreeSet<_> = pinned_sets(pushed).collect();
        for name in self.set_references() {
            let Ok(is) = directory.find_set(&name.value).map(|facts| &facts.set.id) else { continue };
            let was = pinned.iter().find(|was| was.name() == name.value).filter(|_| !pinned.contains(is));
            if let Some(was) = was {
                let message = format!(
                    "in the pushed policy {} is the StackSet {was}, which no longer exists. That name now belongs to \
                     {is}. If these rules are meant for it, write its id, or push with `--repin`.",
                    quote(&name.value)
                );
                problems.add(name.at, message);
            }
        }
    }
}

/// What a list of OUs is for, in terms that hold when its lines are moved.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Role<'d> {
    Protected,
    Selector(&'d str, Vec<&'d str>, &'d BTreeSet<Kind>),
    /// These have the set's name, or None for `defaults`.
    Targets(Option<&'d str>),
    Exclude(Option<&'d str>),
    Mode(Option<&'d str>, Mode),
    Parameters(Option<&'d str>, Digest),
    /// These have the entry's names.
    Stacks(BTreeSet<&'d str>),
    StacksExclude(BTreeSet<&'d str>),
}

fn ou_mentions(draft: &Draft) -> Vec<(Role<'_>, &At<String>)> {
    let Draft {
        protected,
        ignore: _,
        windows: _,
        freezes: _,
        teams: _,
        limits: _,
        defaults,
        stack_sets,
        set_patterns,
        stacks,
        copied_bytes: _,
    } = draft;
    let (mut lists, mut with_modes) = (vec![(Role::Protected, protected)], Vec::new());
    for entry in stacks {
        let names = || entry.names.iter().map(|name| name.value.as_str()).collect();
        lists
            .extend([(Role::Stacks(names()), &entry.places), (Role::StacksExclude(names()), &entry.exclude)]);
    }
    for (key, entry) in draft.selectors() {
        let sets = entry.stack_sets.iter().map(|name| &*name.value);
        let sets = sets.chain(entry.stacks.iter().map(|name| name.as_str())).collect();
        lists.push((Role::Selector(key, sets, &entry.kinds), &entry.places));
    }
    let named = stack_sets.iter().map(|(name, body)| (Some(&*name.value), body));
    let of_patterns = set_patterns.iter().map(|(pattern, body)| (Some(pattern.value.as_str()), body));
    for (set, body) in named.chain(of_patterns).chain([(None, defaults)]) {
        with_modes.extend(body.modes.iter().flatten().map(|(ou, mode)| (Role::Mode(set, *mode), ou)));
        if let Some(At { value: TargetsDraft::Declared { places, .. }, .. }) = &body.targets {
            lists.push((Role::Targets(set), places));
        }
        lists.extend(body.exclude.iter().map(|places| (Role::Exclude(set), places)));
        for rule in body.parameters.iter().flatten().chain(&body.parameters_in_terraform) {
            let values: BTreeSet<_> = rule.values.iter().map(|(key, value)| (&key.value, value)).collect();
            lists.push((Role::Parameters(set, Digest::of(&(values, &rule.regions))), &rule.places));
        }
    }
    let in_lists =
        lists.into_iter().flat_map(|(role, places)| places.ous.iter().map(move |ou| (role.clone(), ou)));
    in_lists.chain(with_modes).collect()
}

fn pinned_ous(policy: &Policy) -> impl Iterator<Item = &OuId> {
    let of_sets = policy.stack_sets.values().flat_map(|rules| {
        let targets = match &rules.targets {
            Targets::Declared { places, .. } => Some(places),
            Targets::Unstated | Targets::Live => None,
        };
        rules.parameters.iter().map(|rule| &rule.places).chain(targets).chain([&rules.exclude])
    });
    let of_stacks = policy.stacks.iter().flat_map(|rule| [&rule.places, &rule.exclude]);
    let selectors = of_sets
        .chain(of_stacks)
        .chain(policy.selectors().map(|entry| &entry.places))
        .chain([&policy.protected]);
    selectors
        .flat_map(|selector| &selector.ous)
        .chain(policy.stack_sets.values().flat_map(|rules| rules.modes.keys()))
}

fn pinned_sets(policy: &Policy) -> impl Iterator<Item = &Owner> {
    (policy.stack_sets.keys())
        .chain(policy.stack_sets.values().flat_map(|rules| &rules.depends_on))
        .chain(policy.selectors().flat_map(|entry| &entry.stack_sets))
}
