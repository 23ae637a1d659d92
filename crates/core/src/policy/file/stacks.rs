//! The entries under `stacks`.

use super::{
    StackRule,
    document::Reader,
    draft::{Draft, StackDraft, values},
    problem::{Problem, quote},
    scalars,
    shape::{Field, list, optional},
};
use crate::model::{Mode, NamePattern, Owner, ReadError};

fn plain_stack_pattern(text: &str) -> Result<NamePattern, String> {
    let pattern = scalars::name_pattern(text)?;
    let start = pattern.as_str().split('*').next().unwrap_or_default();
    if start.starts_with("StackSet-") {
        Err(format!("{} names the stacks of a StackSet. List the set under `stack_sets`.", quote(text)))
    } else if Owner::of_plain_stack(start).is_ok_and(|id| id.belongs_to_control_tower()) {
        Err(format!(
            "{} names stacks of Control Tower, which stackmend leaves alone. Remove it.",
            quote(text)
        ))
    } else {
        Ok(pattern)
    }
}

impl Reader {
    pub(super) fn stack_entry(&mut self, entry: Field) -> StackDraft {
        let before = self.problems.raised();
        let [names, ous, accounts, regions, exclude, mode, allow] = entry
            .fields(["names", "ous", "accounts", "regions", "exclude", "mode", "allow"], &mut self.problems);
        let allowances = StackRule::ALLOWANCES.map(|allowance| (allowance.to_string(), allowance));
        let draft = StackDraft {
            names: list(names, plain_stack_pattern, &mut self.problems),
            places: self.places(accounts, ous),
            regions: self.regions(regions).into_iter().collect(),
            exclude: exclude.map(|field| self.places_under(field)).unwrap_or_default(),
            mode: optional(mode, scalars::word, &mut self.problems).unwrap_or(Mode::Report),
            allow: values(list(allow, |text| scalars::choice(text, &allowances), &mut self.problems)),
        };
        let parts = [
            (draft.names.is_empty(), "stacks"),
            (draft.places.is_empty(), "OUs or accounts"),
            (draft.regions.is_empty(), "regions"),
        ];
        let lacking = parts.iter().find(|(is_empty, _)| *is_empty);
        if let Some((_, lacking)) = lacking.filter(|_| self.problems.raised() == before) {
            let message = format!(
                "this `stacks` entry names no {lacking}. Write `{{names: [...], ous: [...], regions: [...]}}`, with \
                 `ous: [/]` for every member account."
            );
            self.problems.add(entry.at(), message);
        }
        draft
    }
}

impl Draft {
    /// `entry` counts from 0. `unread` is why some of its places could not be searched.
    pub fn warn_of_unmatched_stack(
        &self,
        entry: usize,
        pattern: &NamePattern,
        unread: Option<&ReadError>,
    ) -> Option<Problem> {
        let at = self.stacks.get(entry)?.names.iter().find(|name| name.value == *pattern)?.at;
        let name = quote(pattern.as_str());
        Some(at.problem(match unread {
            None => format!(
                "{name} matches no plain stack in this entry's accounts and regions. Check its spelling and its \
                 letter case."
            ),
            Some(error) => format!("no stack that could be read matches {name}, and some could not be read: {error}."),
        }))
    }
}
