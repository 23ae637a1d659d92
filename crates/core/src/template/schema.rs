//! What AWS's resource schemas say of a type, with our corrections. Each data file explains its format.

use std::{collections::BTreeMap, sync::LazyLock};

/// Only an index is built: a type's lines are read when it is asked about.
type Index = BTreeMap<&'static str, &'static str>;

pub(super) static GENERATED: LazyLock<Index> =
    LazyLock::new(|| index(include_str!("../../data/resource-schemas.txt")));
pub(super) static CORRECTIONS: LazyLock<Index> =
    LazyLock::new(|| index(include_str!("../../data/schema-corrections.txt")));

fn index(file: &'static str) -> Index {
    let starts: Vec<_> = file.match_indices("\nAWS::").map(|(at, _)| at + 1).chain([file.len()]).collect();
    starts.windows(2).filter_map(|bounds| file[bounds[0]..bounds[1]].split_once('\n')).collect()
}

/// The words of one line. None if there is no such line.
pub(super) fn fact(lines: &'static str, wanted: &str) -> Option<Vec<&'static str>> {
    lines.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        (words.next() == Some(wanted)).then(|| words.collect())
    })
}

/// A type with no schema has no facts, so nothing about it is known to be safe.
#[derive(Clone, Copy)]
pub(super) struct Schema {
    generated: &'static str,
    corrections: &'static str,
}

impl Schema {
    pub fn of(type_name: &str) -> Self {
        let lines = |index: &Index| index.get(type_name).copied().unwrap_or_default();
        Self { generated: lines(&GENERATED), corrections: lines(&CORRECTIONS) }
    }

    pub fn exists(self) -> bool {
        !self.generated.is_empty()
    }

    pub fn replacing_paths(self) -> Vec<&'static str> {
        self.both("replace")
    }

    pub fn possibly_replacing_paths(self) -> Vec<&'static str> {
        let overruled = fact(self.corrections, "update").unwrap_or_default();
        self.both("may-replace").into_iter().filter(|path| !overruled.contains(path)).collect()
    }

    /// The service need not return these.
    pub fn write_only_paths(self) -> Vec<&'static str> {
        self.both("write-only")
    }

    /// The service stores these in a letter case of its own.
    pub fn any_case_paths(self) -> Vec<&'static str> {
        self.both("any-case")
    }

    /// Every top-level property that a template can set.
    pub fn properties(self) -> Vec<&'static str> {
        let paths = ["replace", "may-replace", "update"].into_iter().flat_map(|kind| self.both(kind));
        paths.filter(|path| !path.contains('/')).collect()
    }

    /// What the resource belongs to, and last its own name. Empty if it has no name that must be unique.
    pub fn name_paths(self) -> Vec<&'static str> {
        self.corrected("name")
    }

    pub fn tags_property(self) -> &'static str {
        self.corrected("tags").first().copied().unwrap_or("Tags")
    }

    /// An account can have only one in a region, whatever it is called.
    pub fn is_single(self) -> bool {
        let is_named = fact(self.corrections, "name").is_some();
        fact(self.corrections, "single").is_some() || (fact(self.generated, "single").is_some() && !is_named)
    }

    /// A replacement deletes the old resource first, so the new one can have its name.
    pub fn is_deleted_first(self) -> bool {
        fact(self.generated, "delete-first").is_some()
    }

    /// The attribute, or `Ref`, keeps its value for as long as the resource is not replaced.
    pub fn is_stable(self, attribute: &str) -> bool {
        self.identifies(attribute) || self.replacing_paths().contains(&attribute)
    }

    /// The attribute, or `Ref`, is stable and tells the resource from others of its type.
    pub fn identifies(self, attribute: &str) -> bool {
        let is_name =
            self.name_paths().last() == Some(&attribute) && self.replacing_paths().contains(&attribute);
        is_name || self.corrected("stable").contains(&attribute)
    }

    fn both(self, kind: &str) -> Vec<&'static str> {
        [self.generated, self.corrections]
            .into_iter()
            .filter_map(|lines| fact(lines, kind))
            .flatten()
            .collect()
    }

    fn corrected(self, kind: &str) -> Vec<&'static str> {
        fact(self.corrections, kind).or_else(|| fact(self.generated, kind)).unwrap_or_default()
    }
}
