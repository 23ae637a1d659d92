//! The forms of a set's `targets`.

use super::{
    document::Reader,
    draft::{At, PlacesDraft, TargetsDraft, without_repeats},
    problem::quote,
    shape::Field,
    yaml::Value,
};
use crate::model::Region;

const FORMS: &str = "Write `targets: {ous: [...], regions: [...]}`, `targets: live`, or, to remove every instance, \
    `targets: none`.";

impl Reader {
    pub(super) fn targets(&mut self, field: Field) -> Option<At<TargetsDraft>> {
        let at = field.at();
        let found = match &*field.node.value {
            Value::Map(_) => return Some(At { at, value: self.declared(vec![field]) }),
            Value::List(items)
                if !items.is_empty() && items.iter().all(|it| matches!(*it.value, Value::Map(_))) =>
            {
                let entries = field.items(&mut self.problems);
                return Some(At { at, value: self.declared(entries) });
            }
            Value::Text(text) if text.trim().eq_ignore_ascii_case("live") => {
                return Some(At { at, value: TargetsDraft::Live });
            }
            Value::Text(text) if text.trim().eq_ignore_ascii_case("none") => {
                return Some(At { at, value: TargetsDraft::TearDown });
            }
            Value::Text(text) => format!("cannot be {}", quote(text)),
            Value::Null(_) => "has no value".to_owned(),
            Value::List(_) => "cannot be a list, unless each entry has its own regions".to_owned(),
        };
        self.problems.add(at, format!("`targets` {found}. {FORMS}"));
        None
    }

    fn declared(&mut self, entries: Vec<Field>) -> TargetsDraft {
        let mut groups: Vec<_> = entries.into_iter().map(|entry| self.group(entry)).collect();
        let places = PlacesDraft {
            accounts: groups.iter().flat_map(|(places, _)| places.accounts.clone()).collect(),
            ous: groups.iter().flat_map(|(places, _)| places.ous.clone()).collect(),
        };
        let regions = without_repeats(groups.iter().flat_map(|(_, regions)| regions.clone()));
        if groups.len() == 1 {
            groups.clear();
        }
        TargetsDraft::Declared { places, regions, groups }
    }

    fn group(&mut self, entry: Field) -> (PlacesDraft, Vec<Region>) {
        let before = self.problems.raised();
        let [ous, accounts, regions] = entry.fields(["ous", "accounts", "regions"], &mut self.problems);
        let (places, regions) = (self.places(accounts, ous), self.regions(regions));
        if self.problems.raised() == before && (places.is_empty() || regions.is_empty()) {
            let lacking = if places.is_empty() { "OUs or accounts" } else { "regions" };
            self.problems.add(entry.at(), format!("`targets` names no {lacking}. {FORMS}"));
        }
        (places, regions)
    }
}
