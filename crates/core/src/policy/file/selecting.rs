//! The keys that choose findings with a selector: `ignore`, `windows`, `freezes` and `teams`.

use std::ops::Range;

use jiff::{Timestamp, tz::TimeZone};

use super::{
    WeeklyTimes,
    document::Reader,
    draft::{FreezeDraft, IgnoreDraft, SelectorDraft, values},
    problem::quote,
    scalars,
    shape::{Entry, Field, Keys, list, optional},
    times,
    yaml::Value,
};
use crate::{
    model::{Kind, TeamName},
    policy::MINUTES_IN_A_DAY,
};

const FILTERS: [&str; 6] = ["stack_sets", "stacks", "accounts", "ous", "regions", "kinds"];

impl Reader {
    /// With the fields of the entry's `own` keys.
    fn selector<'n, const N: usize>(
        &mut self,
        entry: Field<'n>,
        own: [&'static str; N],
    ) -> (SelectorDraft, [Option<Field<'n>>; N]) {
        let fields = entry.fields_among(&[&FILTERS[..], &own].concat(), &mut self.problems);
        let [stack_sets, stacks, accounts, ous, regions, kinds] = std::array::from_fn(|at| fields[at]);
        for filter in [&[stack_sets, stacks][..], &[accounts, ous], &[regions], &[kinds]] {
            self.refuse_empty_filter(filter);
        }
        let selector = SelectorDraft {
            has_filter: fields[..FILTERS.len()].iter().any(Option::is_some),
            stack_sets: list(stack_sets, scalars::set_reference, &mut self.problems),
            stacks: values(list(stacks, scalars::name_pattern, &mut self.problems)),
            places: self.places(accounts, ous),
            regions: self.regions(regions).into_iter().collect(),
            kinds: values(list(kinds, scalars::word, &mut self.problems)),
        };
        (selector, std::array::from_fn(|at| fields[FILTERS.len() + at]))
    }

    pub(super) fn ignore_entry(&mut self, entry: Field) -> IgnoreDraft {
        let before = self.problems.raised();
        let (selector, [resources, properties, reason, until]) =
            self.selector(entry, ["resources", "properties", "reason", "until"]);
        let of_edits = resources.or(properties);
        if self.problems.raised() == before && !selector.has_filter && of_edits.is_none() {
            let message = "this `ignore` entry selects nothing. Add `stack_sets`, `stacks`, `accounts`, `ous`, \
                           `regions`, `kinds` or `properties`.";
            self.problems.add(entry.at(), message);
        }
        if let Some(field) =
            of_edits.filter(|_| selector.kinds.iter().any(|it| *it != Kind::ResourceModified))
        {
            let message = format!(
                "`{}` applies only to findings of the kind `resource-modified`. Remove `kinds`.",
                field.name
            );
            self.problems.add(field.at(), message);
        }
        self.refuse_empty_filter(&[resources]);
        self.refuse_empty_filter(&[properties]);
        IgnoreDraft {
            at: entry.at(),
            selector,
            resources: list(resources, scalars::logical_id, &mut self.problems),
            properties: list(properties, scalars::property_path, &mut self.problems),
            reason: optional(reason, scalars::as_typed, &mut self.problems),
            until: optional(until, times::end_of_day, &mut self.problems),
        }
    }

    pub(super) fn window(&mut self, entry: Field) -> (SelectorDraft, WeeklyTimes) {
        let before = self.problems.raised();
        let (selector, [days, hours, zone]) = self.selector(entry, ["days", "hours", "time_zone"]);
        let problems = &mut self.problems;
        if problems.raised() == before && days.or(hours).is_none() {
            problems
                .add(entry.at(), "this window does not say when it is open. Add `days`, `hours` or both.");
        }
        if let Some(days) = days.filter(|it| matches!(&*it.node.value, Value::List(days) if days.is_empty()))
        {
            let message =
                "a window with no days can never open. List some, or leave `days` out for every day.";
            problems.add(days.at(), message);
        }
        let zone = optional(zone, times::zone, problems);
        let times = WeeklyTimes {
            days: match days {
                Some(_) => list(days, times::days, problems).into_iter().flat_map(|it| it.value).collect(),
                None => (0..7).collect(),
            },
            minutes: optional(hours, times::hours, problems).unwrap_or(0..MINUTES_IN_A_DAY),
            time_zone: zone.as_ref().and_then(TimeZone::iana_name).unwrap_or("UTC").into(),
        };
        (selector, times)
    }

    pub(super) fn freeze(&mut self, entry: Field) -> FreezeDraft {
        let before = self.problems.raised();
        let (selector, [from, until, zone, reason]) =
            self.selector(entry, ["from", "until", "time_zone", "reason"]);
        let problems = &mut self.problems;
        if problems.raised() == before && until.is_none() {
            problems.add(entry.at(), "this freeze has no end. Add `until`, or use `stackmend pause`.");
        }
        let zone = optional(zone, times::zone, problems).unwrap_or(TimeZone::UTC);
        let [from, last] =
            [from, until].map(|it| optional(it, |text| times::day_or_instant(text, &zone), problems));
        let during = Range {
            start: from.map_or(Timestamp::MIN, |from| from.start),
            end: last.map_or(Timestamp::MAX, |last| last.end),
        };
        if let Some(until) = until.filter(|_| during.is_empty()) {
            problems.add(
                until.at(),
                "this freeze ends before it begins. Check `from` and `until`, and their years.",
            );
        }
        FreezeDraft { selector, during, reason: optional(reason, scalars::as_typed, problems) }
    }

    pub(super) fn teams(&mut self, field: Field) -> Vec<(TeamName, SelectorDraft)> {
        let mut teams = Vec::<(TeamName, SelectorDraft)>::new();
        for Entry { key, at, node } in field.entries(Keys::Theirs, &mut self.problems) {
            if let Some((first, _)) = teams.iter().find(|(_, selector)| !selector.has_filter) {
                let message = format!(
                    "the team {} would get no finding, since {} stands before it and selects everything. Move that \
                     team to the end.",
                    quote(key),
                    quote(first.as_str())
                );
                self.problems.add(at, message);
            }
            let (selector, []) = self.selector(Field { node, ..field }, []);
            match key.parse() {
                Ok(name) => teams.push((name, selector)),
                Err(_) => self.problems.add(
                    at,
                    format!("{} is not a team name. Use up to 64 letters, digits, `-` and `_`.", quote(key)),
                ),
            }
        }
        teams
    }
}
