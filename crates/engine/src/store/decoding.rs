//! From an item to its record, and what becomes of an item that cannot be read.

use serde_json::Value;

use super::{FORMAT, Record, Store, Stored};
use crate::{
    base::{Flaw, UnreadableItem},
    table::{Item, Key},
};

/// An item of a later format is never overwritten. Where a record has a stand-in, this version keeps its own
/// item next to that one, with this at the end of the sort key.
pub(super) const OWN_FORMAT_SUFFIX: &str = "#format-1";

pub(super) fn unreadable(key: &Key, flaw: Flaw) -> UnreadableItem {
    UnreadableItem { pk: key.pk.clone(), sk: key.sk.clone(), flaw }
}

pub(super) fn malformed(key: &Key, reason: &str) -> UnreadableItem {
    unreadable(key, Flaw::Malformed(reason.into()))
}

pub(super) fn check_format(item: &Item) -> Result<(), UnreadableItem> {
    let Some(format) = item.body.get("format") else {
        return Err(malformed(&item.key, "it has no attribute `format`, so stackmend did not write it"));
    };
    // Whoever edits an item by hand may turn a number into a string.
    match format.as_u64().or_else(|| format.as_str()?.trim().parse().ok()) {
        Some(FORMAT) => Ok(()),
        Some(0) | None => Err(malformed(&item.key, "its attribute `format` names no format")),
        Some(later) => Err(unreadable(&item.key, Flaw::LaterFormat(later.to_string()))),
    }
}

pub(super) fn decode<T: Record>(item: Item) -> Result<Stored<T>, UnreadableItem> {
    if !T::IS_PUT_BY_HAND {
        check_format(&item)?;
    }
    let Item { key, revision, mut body, .. } = item;
    body.remove("format");
    if let Some(name) = T::REQUIRED.iter().find(|name| !body.contains_key(**name)) {
        return Err(malformed(&key, &format!("it lacks the field `{name}`")));
    }
    match serde_json::from_value(Value::Object(body)) {
        Ok(value) => Ok(Stored { key, revision, value }),
        // serde's other messages quote the value.
        Err(problem) => Err(match problem.to_string().strip_prefix("missing field ") {
            Some(name) => malformed(&key, &format!("it lacks the field {name}")),
            None => malformed(&key, "an attribute has a value that this version does not expect"),
        }),
    }
}

impl Store {
    /// The item's record, or else its stand-in. An item that cannot be read is noted, for people to be told.
    pub(super) fn open<T: Record>(&self, item: Item) -> Result<Stored<T>, UnreadableItem> {
        let (key, revision) = (item.key.clone(), item.revision);
        decode(item).or_else(|item| {
            let item = self.noted(item);
            Ok(match T::stand_in(&item, self.host.now()) {
                None => return Err(item),
                Some(value) if item.is_of_later_format() => {
                    Stored::new(Key::new(key.pk, format!("{}{OWN_FORMAT_SUFFIX}", key.sk)), value)
                }
                Some(value) => Stored { key, revision, value },
            })
        })
    }
}
