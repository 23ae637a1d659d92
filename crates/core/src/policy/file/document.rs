//! The keys of a policy file. Whatever is doubtful is refused: read as empty, it could remove stacks.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Limits, Preferences, disposable,
    draft::{At, Draft, OverrideDraft, PlacesDraft, SetDraft, TerraformDraft, values, without_repeats},
    other_tools,
    problem::{Problem, Problems, quote},
    regions::{self, Regions},
    scalars,
    shape::{Entry, Field, Keys, list, optional, pick},
    text,
    yaml::{self, Value},
};
use crate::model::{Mode, Region, is_mask};

// CloudFormation's limits.
pub const LONGEST_PARAMETER_VALUE: usize = 4096;
const LONGEST_TAG_KEY: usize = 128;
const LONGEST_TAG_VALUE: usize = 256;

/// Checks everything that can be checked without AWS.
pub fn read(text: &str) -> Result<Draft, Problems> {
    text::check_size(text.len())?;
    // A stored policy may still have the byte-order mark of its file.
    let text = text.trim_start_matches('\u{feff}');
    read_yaml(text).map_err(|problems| other_tools::recognise(text).map_or(problems, Problems::from))
}

fn read_yaml(text: &str) -> Result<Draft, Problems> {
    let root = yaml::parse(text)?;
    if !matches!(*root.value, Value::Map(_)) {
        return Err(root
            .at
            .problem("this is not a policy. A policy is a mapping that has `version: 1`.")
            .into());
    }
    let mut reader = Reader { problems: Problems::default(), regions: Regions { extra: BTreeSet::new() } };
    let draft = reader.policy(Field { name: "the policy", node: &root })?;
    reader.problems.or(draft)
}

pub(super) struct Reader {
    pub problems: Problems,
    regions: Regions,
}

impl Reader {
    fn policy(&mut self, root: Field) -> Result<Draft, Problem> {
        let mut entries = root.entries(Keys::Ours, &mut self.problems);
        // These are for editors, and for holding anchors.
        entries.retain(|entry| entry.key != "$schema" && !entry.key.to_ascii_lowercase().starts_with("x-"));
        let [
            version,
            extra_regions,
            protected,
            ignore,
            windows,
            freezes,
            teams,
            limits,
            defaults,
            stack_sets,
            stacks,
            terraform,
        ] = pick(
            entries,
            [
                "version",
                "extra_regions",
                "protected",
                "ignore",
                "windows",
                "freezes",
                "teams",
                "limits",
                "defaults",
                "stack_sets",
                "stacks",
                "terraform",
            ],
            &mut self.problems,
        );
        if version.is_none() {
            self.problems.add(root.at(), "`version` is missing. Add `version: 1`.");
        }
        optional(version, scalars::version, &mut self.problems);
        self.regions.extra = values(list(extra_regions, regions::well_formed, &mut self.problems));
        let mut draft = Draft {
            protected: protected.map(|field| self.places_under(field)).unwrap_or_default(),
            ignore: ignore.map(|field| self.each(field, Self::ignore_entry)).unwrap_or_default(),
            windows: windows.map(|field| self.each(field, Self::window)).unwrap_or_default(),
            freezes: freezes.map(|field| self.each(field, Self::freeze)).unwrap_or_default(),
            teams: teams.map(|field| self.teams(field)).unwrap_or_default(),
            limits: limits.map(|field| self.limits(field)).unwrap_or_default(),
            defaults: defaults.map(|field| self.set(field)).unwrap_or_default(),
            stack_sets: Vec::new(),
            set_patterns: Vec::new(),
            stacks: stacks.map(|field| self.each(field, Self::stack_entry)).unwrap_or_default(),
            copied_bytes: 0,
        };
        if let Some(field) = stack_sets {
            self.stack_sets(field, &mut draft)?;
        }
        if let Some(field) = terraform {
            self.terraform(field, &mut draft)?;
        }
        Ok(draft)
    }

    fn each<T>(&mut self, field: Field, read: fn(&mut Self, Field) -> T) -> Vec<T> {
        field.items(&mut self.problems).into_iter().map(|item| read(self, item)).collect()
    }

    pub(super) fn places_under(&mut self, field: Field) -> PlacesDraft {
        let [accounts, ous] = field.fields(["accounts", "ous"], &mut self.problems);
        self.places(accounts, ous)
    }

    pub(super) fn places(&mut self, accounts: Option<Field>, ous: Option<Field>) -> PlacesDraft {
        PlacesDraft {
            accounts: list(accounts, scalars::account, &mut self.problems),
            ous: list(ous, scalars::as_typed, &mut self.problems),
        }
    }

    pub(super) fn regions(&mut self, field: Option<Field>) -> Vec<Region> {
        let listed = list(field, |text| self.regions.known(text), &mut self.problems);
        without_repeats(listed.into_iter().map(|region| region.value))
    }

    /// A filter that is left out matches everything, so an empty one must not pass for it. `lists` are the
    /// keys that make up one filter.
    pub(super) fn refuse_empty_filter(&mut self, lists: &[Option<Field>]) {
        let given = || lists.iter().flatten();
        if let Some(first) = given().next()
            && given().all(|field| matches!(&*field.node.value, Value::List(items) if items.is_empty()))
        {
            let message = format!(
                "`{}` is an empty list, so this entry selects nothing. Fill it in, remove the entry, or remove \
                 the key to select everything.",
                first.name
            );
            self.problems.add(first.at(), message);
        }
    }

    fn limits(&mut self, field: Field) -> Limits {
        let problems = &mut self.problems;
        let [removals, grace] = field.fields(["removal_accounts_per_day", "grace"], problems);
        let default = Limits::default();
        Limits {
            removal_accounts_per_day: optional(removals, scalars::count, problems)
                .unwrap_or(default.removal_accounts_per_day),
            grace: optional(grace, scalars::grace, problems).unwrap_or(default.grace),
        }
    }

    fn stack_sets(&mut self, field: Field, draft: &mut Draft) -> Result<(), Problem> {
        for Entry { key, at, node } in field.entries(Keys::Theirs, &mut self.problems) {
            let body = if node.is_null() { SetDraft::default() } else { self.set(Field { node, ..field }) };
            let added =
                match key.contains('*') {
                    true => scalars::name_pattern(key)
                        .map(|value| draft.set_patterns.push((At { at, value }, body))),
                    false => scalars::set_reference(key)
                        .map(|value| draft.stack_sets.push((At { at, value }, body))),
                };
            added.unwrap_or_else(|message| self.problems.add(at, message));
        }
        (0..draft.stack_sets.len()).try_for_each(|_| draft.count_copies(None))
    }

    fn modes(&mut self, field: Field) -> Vec<(At<String>, Mode)> {
        let entries = field.entries(Keys::Theirs, &mut self.problems).into_iter();
        let read = |Entry { key, at, node }| {
            let mode = Field { node, ..field }.one(scalars::word, &mut self.problems)?;
            Some((At { at, value: key.to_owned() }, mode.value))
        };
        entries.filter_map(read).collect()
    }

    fn terraform(&mut self, field: Field, draft: &mut Draft) -> Result<(), Problem> {
        for Entry { key, at, node } in field.entries(Keys::Theirs, &mut self.problems) {
            let names = ["targets", "region_order", "exclude", "on_removal", "parameters"];
            let [targets, region_order, exclude, on_removal, parameters] =
                Field { node, ..field }.fields(names, &mut self.problems);
            let entry = TerraformDraft {
                targets: targets.and_then(|field| self.targets(field)),
                region_order: self.regions(region_order),
                exclude: exclude.map(|field| self.places_under(field)).unwrap_or_default(),
                on_removal: optional(on_removal, scalars::word, &mut self.problems),
                parameters: parameters
                    .map(|field| self.each(field, |reader, entry| reader.override_rule(entry, true)))
                    .unwrap_or_default(),
            };
            match scalars::set_reference(key) {
                Ok(value) => draft.take_from_terraform(At { at, value }, entry)?,
                Err(message) => self.problems.add(at, message),
            }
        }
        Ok(())
    }

    fn set(&mut self, body: Field) -> SetDraft {
        let names = [
            "mode",
            "modes",
            "targets",
            "exclude",
            "on_removal",
            "parameters",
            "required_tags",
            "allow",
            "disposable",
            "depends_on",
            "operation",
        ];
        let [
            mode,
            modes,
            targets,
            exclude,
            on_removal,
            parameters,
            required_tags,
            allow,
            disposable,
            depends_on,
            operation,
        ] = body.fields(names, &mut self.problems);
        SetDraft {
            weight: Some(At { at: body.at(), value: body.node.weight }),
            mode: mode.and_then(|field| field.one(scalars::word, &mut self.problems)),
            modes: modes.map(|field| self.modes(field)),
            targets: targets.and_then(|field| self.targets(field)),
            exclude: exclude.map(|field| self.places_under(field)),
            on_removal: on_removal.and_then(|field| field.one(scalars::word, &mut self.problems)),
            on_removal_in_terraform: None,
            parameters: parameters
                .map(|field| self.each(field, |reader, entry| reader.override_rule(entry, false))),
            parameters_in_terraform: Vec::new(),
            required_tags: required_tags.map(|field| self.tags(field)),
            allow: allow.map(|_| values(list(allow, scalars::word, &mut self.problems))),
            disposable: disposable.map(|_| list(disposable, disposable::type_pattern, &mut self.problems)),
            depends_on: depends_on.map(|_| list(depends_on, scalars::set_reference, &mut self.problems)),
            operation: operation.map(|field| self.preferences(field)),
        }
    }

    fn override_rule(&mut self, entry: Field, may_hide_values: bool) -> OverrideDraft {
        let before = self.problems.raised();
        let [ous, accounts, regions, values] =
            entry.fields(["ous", "accounts", "regions", "values"], &mut self.problems);
        let entries = values.map(|field| field.entries(Keys::Theirs, &mut self.problems)).unwrap_or_default();
        if self.problems.raised() == before && entries.is_empty() {
            self.problems
                .add(entry.at(), "this `parameters` entry sets nothing. Add `values: {Key: value}`.");
        }
        self.refuse_empty_filter(&[ous, accounts]);
        self.refuse_empty_filter(&[regions]);
        let mut values = Vec::new();
        for entry in entries {
            match parameter_value(&entry, may_hide_values) {
                Ok(value) => {
                    values.push((At { at: entry.at, value: entry.key.to_owned() }, value.to_owned()))
                }
                Err(fault) => {
                    self.problems.add(entry.at, format!("the parameter{} {fault}", entry.mention()))
                }
            }
        }
        let regions = self.regions(regions).into_iter().collect();
        OverrideDraft { places: self.places(accounts, ous), regions, values }
    }

    fn tags(&mut self, field: Field) -> BTreeMap<String, String> {
        let mut tags = BTreeMap::new();
        for entry in field.entries(Keys::Theirs, &mut self.problems) {
            match tag_value(&entry) {
                Ok(value) => _ = tags.insert(entry.key.to_owned(), value.to_owned()),
                Err(fault) => self.problems.add(entry.at, format!("the tag {} {fault}", quote(entry.key))),
            }
        }
        tags
    }

    fn preferences(&mut self, field: Field) -> Preferences {
        let problems = &mut self.problems;
        let [concurrent, tolerance, regions] =
            field.fields(["max_concurrent", "failure_tolerance", "regions"], problems);
        let order = |text: &str| scalars::choice(text, &[("parallel", true), ("sequential", false)]);
        Preferences {
            max_concurrent: optional(concurrent, |text| scalars::amount(text, 1), problems),
            failure_tolerance: optional(tolerance, |text| scalars::amount(text, 0), problems),
            parallel_regions: optional(regions, order, problems),
        }
    }
}

const MASKED: &str =
    "is made of asterisks, which is how AWS hides a NoEcho value. Write the real value, or remove it.";

/// An error completes a sentence that starts with the parameter, and never holds the value.
fn parameter_value<'n>(entry: &Entry<'n>, may_be_hidden: bool) -> Result<&'n str, String> {
    match &*entry.node.value {
        Value::Null(_) => {
            Err("has no value. Write `Key: value`, with quotes around a value that is empty, is the \
            word null or holds a comma."
                .into())
        }
        _ if entry.key.is_empty() || !entry.key.bytes().all(|b| b.is_ascii_alphanumeric()) => {
            Err("has a key that CloudFormation does not allow. Use letters and digits only.".into())
        }
        Value::Text(value) if is_mask(value.trim()) && !(may_be_hidden && is_mask(value)) => {
            Err(MASKED.into())
        }
        Value::Text(value) if value.len() > LONGEST_PARAMETER_VALUE => {
            Err(format!("is longer than CloudFormation's {LONGEST_PARAMETER_VALUE} bytes. Shorten it."))
        }
        Value::Text(value) => Ok(value),
        Value::List(_) | Value::Map(_) => {
            Err("must be a single value. Put it in quotes, with commas between the items of a list.".into())
        }
    }
}

fn tag_value<'n>(entry: &Entry<'n>) -> Result<&'n str, String> {
    let fits = |text: &str, longest| (1..=longest).contains(&text.chars().count());
    match entry.node.text() {
        _ if entry.key.to_ascii_lowercase().starts_with("aws:") => {
            Err("starts with `aws:`, which AWS keeps for itself. Use another key.".into())
        }
        Some(value) if is_mask(value.trim()) => Err(MASKED.into()),
        Some(value) if fits(entry.key, LONGEST_TAG_KEY) && fits(value, LONGEST_TAG_VALUE) => Ok(value),
        _ => Err(format!(
            "cannot be set. Write `key: value`, with a key of 1 to {LONGEST_TAG_KEY} characters and a value of 1 \
             to {LONGEST_TAG_VALUE}."
        )),
    }
}
