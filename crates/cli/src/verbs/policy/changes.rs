//! What differs between two policies, in words that hold no parameter value.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use stackmend_core::{
    model::{Digest, Owner, Region, Tree},
    policy::{Amount, Ignore, Limits, Places, Policy, Preferences, Selector, SetPolicy, StackRule, Targets},
};

use crate::view::output::Page;

#[derive(Serialize)]
pub struct Change {
    /// None for a top-level key.
    stack_set: Option<String>,
    key: &'static str,
    removed: Vec<String>,
    added: Vec<String>,
}

/// A key's value as words, each with a digest of what the words leave out.
type Items = BTreeSet<(String, Option<Digest>)>;
type Keys<'a> = BTreeMap<(Option<&'a Owner>, &'static str), Items>;

fn items<T: ToString>(values: impl IntoIterator<Item = T>) -> Items {
    values.into_iter().map(|value| (value.to_string(), None)).collect()
}

pub fn between(old: Option<&Policy>, new: &Policy) -> Vec<Change> {
    // One name for each OU on both sides, so that a rename is no change and a swap is.
    let tree = Tree(old.into_iter().chain([new]).flat_map(|policy| policy.tree.0.clone()).collect());
    let (before, after) = (old.map(|old| keys(old, &tree)).unwrap_or_default(), keys(new, &tree));
    let none = Items::new();
    let change = |key: &(Option<&Owner>, &'static str)| {
        let (before, after) = (before.get(key).unwrap_or(&none), after.get(key).unwrap_or(&none));
        let only_in = |a: &Items, b| a.difference(b).map(|(words, _)| words.clone()).collect();
        (before != after).then(|| Change {
            stack_set: key.0.map(|set| set.name().into()),
            key: key.1,
            removed: only_in(before, after),
            added: only_in(after, before),
        })
    };
    before.keys().chain(after.keys()).collect::<BTreeSet<_>>().into_iter().filter_map(change).collect()
}

fn places(selector: &Places, tree: &Tree) -> Vec<String> {
    let ous = selector.ous.iter().map(|ou| format!("{} ({ou})", tree.label(ou)));
    ous.chain(selector.accounts.iter().map(ToString::to_string)).collect()
}

fn keys<'a>(policy: &'a Policy, tree: &Tree) -> Keys<'a> {
    let Limits { removal_accounts_per_day, grace } = &policy.limits;
    let top = [
        ("protected", items(places(&policy.protected, tree))),
        ("ignore", items(policy.ignore.iter().map(|entry| ignore_entry(entry, tree)))),
        ("windows", items(policy.windows.iter().map(|it| entry(&it.selector, [it.times.to_string()], tree)))),
        ("freezes", items(policy.freezes.iter().map(|it| entry(&it.selector, [it.to_string()], tree)))),
        // With its number, since the first team that selects a finding gets it.
        (
            "teams",
            items(
                (1..)
                    .zip(&policy.teams)
                    .map(|(n, it)| format!("{n}. {} {}", it.name, entry(&it.selector, [], tree))),
            ),
        ),
        ("stack_sets patterns", items(&policy.set_patterns)),
        ("stacks", items((1..).zip(&policy.stacks).map(|(number, rule)| stack_entry(number, rule, tree)))),
        ("limits.removal_accounts_per_day", items([removal_accounts_per_day])),
        ("limits.grace", items([format!("{grace:#}")])),
    ];
    let mut keys: Keys = top.into_iter().map(|(key, items)| ((None, key), items)).collect();
    for (id, rules) in &policy.stack_sets {
        keys.extend(set_keys(rules, tree).into_iter().map(|(key, items)| ((Some(id), key), items)));
    }
    keys
}

/// With its number, since the first entry that matches applies.
fn stack_entry(number: usize, rule: &StackRule, tree: &Tree) -> String {
    let StackRule { names, places: within, regions, exclude, mode, allow } = rule;
    let mut words: Vec<_> = names.iter().map(ToString::to_string).collect();
    words.extend(places(within, tree).into_iter().chain(regions.iter().map(ToString::to_string)));
    words.extend(places(exclude, tree).iter().map(|place| format!("except {place}")));
    words.push(format!("mode {mode}"));
    words.extend(allow.iter().map(|allowance| format!("allow {allowance}")));
    format!("[entry {number}: {}]", words.join(", "))
}

pub fn entry(selector: &Selector, more: impl IntoIterator<Item = String>, tree: &Tree) -> String {
    let words = Some(selector.words(tree)).filter(|it| !it.is_empty()).unwrap_or(vec!["everything".into()]);
    format!("[{}]", Vec::from_iter(words.into_iter().chain(more)).join(", "))
}

pub fn ignore_entry(
    Ignore { selector, resources, properties, reason, until }: &Ignore,
    tree: &Tree,
) -> String {
    let words = (resources.iter().map(|id| format!("resource {id}")))
        .chain(properties.iter().map(|path| format!("property {path}")))
        .chain(until.map(|until| format!("until {until:.0}")))
        .chain(reason.clone());
    entry(selector, words, tree)
}

fn set_keys(rules: &SetPolicy, tree: &Tree) -> Vec<(&'static str, Items)> {
    let SetPolicy {
        set: _,
        mode,
        modes,
        targets,
        target_groups,
        region_order,
        exclude,
        on_removal,
        parameters,
        required_tags,
        allow,
        disposable,
        depends_on,
        operation,
    } = rules;
    let (targets, regions) = match targets {
        Targets::Unstated => (items(["not stated"]), Items::new()),
        Targets::Live => (items(["live"]), Items::new()),
        Targets::Declared { places, .. } if places.is_empty() => (items(["none"]), Items::new()),
        Targets::Declared { places: within, regions } => (items(places(within, tree)), items(regions)),
    };
    let by_place = target_groups.iter().flat_map(|group| {
        let within = places(&group.places, tree).into_iter();
        within.flat_map(|place| group.regions.iter().map(move |region| format!("{region} in {place}")))
    });
    let order: Vec<_> = region_order.iter().map(Region::as_str).collect();
    let overrides = (1..).zip(parameters).flat_map(|(number, rule)| {
        let mut within = places(&rule.places, tree);
        within.extend(rule.regions.iter().map(ToString::to_string));
        let within = if within.is_empty() { "everywhere".into() } else { within.join(", ") };
        (rule.values.iter()).map(move |(key, value)| {
            (format!("a value of {key} [entry {number}: {within}]"), Some(Digest::of(value)))
        })
    });
    vec![
        ("mode", items([mode])),
        ("modes", items(modes.iter().map(|(ou, mode)| format!("{mode} in {} ({ou})", tree.label(ou))))),
        ("targets", targets),
        ("targets.regions", if target_groups.is_empty() { regions } else { items(by_place) }),
        ("region_order", items((order.len() > 1).then(|| order.join(" then ")))),
        ("exclude", items(places(exclude, tree))),
        ("on_removal", items([on_removal.map_or("not stated".into(), |stated| stated.to_string())])),
        ("parameters", overrides.collect()),
        ("required_tags", items(required_tags.iter().map(|(key, value)| format!("{key}={value}")))),
        ("allow", items(allow)),
        ("disposable", items(disposable)),
        ("depends_on", items(depends_on.iter().map(Owner::name))),
        ("operation", preferences(operation)),
    ]
}

fn preferences(Preferences { max_concurrent, failure_tolerance, parallel_regions }: &Preferences) -> Items {
    let amount = |key, amount| match amount {
        Amount::Count(count) => format!("{key} {count}"),
        Amount::Percent(percent) => format!("{key} {percent}%"),
    };
    let stated = [
        max_concurrent.map(|value| amount("max_concurrent", value)),
        failure_tolerance.map(|value| amount("failure_tolerance", value)),
        parallel_regions
            .map(|parallel| if parallel { "regions parallel" } else { "regions sequential" }.into()),
    ];
    items(stated.into_iter().flatten())
}

impl Change {
    pub fn owner(&self) -> &str {
        self.stack_set.as_deref().unwrap_or("Top-level keys")
    }

    /// What goes and what comes, each with its sign.
    pub fn lines(&self) -> impl Iterator<Item = (char, String)> {
        let sides =
            [('-', &self.removed), ('+', &self.added)].into_iter().filter(|(_, items)| !items.is_empty());
        sides.map(|(sign, items)| (sign, format!("{}: {}", self.key, items.join(", "))))
    }
}

pub fn write(page: &mut Page, changes: &[Change]) {
    for changes in changes.chunk_by(|a, b| a.stack_set == b.stack_set) {
        page.heading(changes[0].owner());
        for (sign, line) in changes.iter().flat_map(Change::lines) {
            match sign {
                '-' => page.warning(format!("  - {line}")),
                _ => page.line(format!("  + {line}")),
            }
        }
    }
}
