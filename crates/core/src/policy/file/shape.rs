//! Takes nodes apart as mappings, lists and single values, and reports those of the wrong shape.
//!
//! What is wrong yields nothing and reading goes on, so that one pass finds every problem. Messages about
//! shape never quote a value: a misplaced one may be a parameter's.

use std::{borrow::Cow, collections::BTreeMap};

use super::{
    draft::At,
    problem::{Position, Problems, closest, code_list, did_you_mean, quote},
    yaml::{Node, Value},
};

/// A node, with the key that messages call it by.
#[derive(Clone, Copy)]
pub(super) struct Field<'n> {
    pub name: &'static str,
    pub node: &'n Node,
}

pub(super) struct Entry<'n> {
    pub key: &'n str,
    pub at: Position,
    pub node: &'n Node,
}

/// Our keys match in any letter case. Names that belong to AWS or to the user match exactly.
#[derive(Clone, Copy)]
pub(super) enum Keys {
    Ours,
    Theirs,
}

impl Keys {
    fn identity(self, key: &str) -> Cow<'_, str> {
        match self {
            Self::Ours => key.to_ascii_lowercase().into(),
            Self::Theirs => key.into(),
        }
    }
}

impl<'n> Field<'n> {
    pub fn at(self) -> Position {
        self.node.at
    }

    /// A mapping's entries, with merge keys resolved.
    pub fn entries(self, keys: Keys, problems: &mut Problems) -> Vec<Entry<'n>> {
        let Value::Map(pairs) = &*self.node.value else {
            self.wrong_shape("`key: value` pairs, with a space after each colon", problems);
            return Vec::new();
        };
        let mut lines = BTreeMap::new();
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        for (key_node, node) in pairs {
            let at = key_node.at;
            let Some(key) = key_node.text() else {
                problems.add(at, "a key is missing here, or is not plain text. Write `key: value`.");
                continue;
            };
            if let Some(first) = lines.insert(keys.identity(key), at.line) {
                let key = Entry { key, at, node }.mention();
                problems.add(at, format!("duplicate key{key}: it is on line {first} too. Keep one of them."));
            } else if key == "<<" {
                for source in (Field { name: "<<", node }).items(problems) {
                    merged.extend(source.entries(keys, problems));
                }
            } else {
                entries.push(Entry { key, at, node });
            }
        }
        // A mapping's own keys win over merged ones, and an earlier merge over a later one.
        merged.retain(|entry| lines.insert(keys.identity(entry.key), entry.at.line).is_none());
        entries.extend(merged);
        entries
    }

    /// The fields of a mapping that may hold `names` only, in the order of `names`.
    pub fn fields<const N: usize>(
        self,
        names: [&'static str; N],
        problems: &mut Problems,
    ) -> [Option<Self>; N] {
        pick(self.entries(Keys::Ours, problems), names, problems)
    }

    pub fn fields_among(self, names: &[&'static str], problems: &mut Problems) -> Vec<Option<Self>> {
        pick_among(self.entries(Keys::Ours, problems), names, problems)
    }

    /// A list's items. One value stands for a list of one.
    pub fn items(self, problems: &mut Problems) -> Vec<Self> {
        match &*self.node.value {
            Value::Null(_) => {
                self.wrong_shape("a list", problems);
                Vec::new()
            }
            Value::List(nodes) => {
                for blank in nodes.iter().filter(|node| node.is_null()) {
                    problems.add(
                        blank.at,
                        format!("`{}` has a blank entry. Fill it in, or remove it.", self.name),
                    );
                }
                nodes.iter().filter(|node| !node.is_null()).map(|node| Self { node, ..self }).collect()
            }
            Value::Text(_) | Value::Map(_) => vec![self],
        }
    }

    pub fn one<T>(self, parse: impl Fn(&str) -> Result<T, String>, problems: &mut Problems) -> Option<At<T>> {
        match self.node.text().filter(|text| !text.trim().is_empty()).map(parse) {
            Some(Ok(value)) => return Some(At { at: self.at(), value }),
            Some(Err(message)) => problems.add(self.at(), message),
            None => self.wrong_shape("a single value", problems),
        }
        None
    }

    fn wrong_shape(self, expected: &str, problems: &mut Problems) {
        let name = self.name;
        let found = match &*self.node.value {
            Value::Text(text) if !text.trim().is_empty() => "a single value",
            Value::List(_) => "a list",
            Value::Map(_) => "a mapping",
            Value::Null(_) | Value::Text(_) => {
                return problems
                    .add(self.at(), format!("`{name}` has no value. Give it one, or remove the key."));
            }
        };
        problems.add(self.at(), format!("found {found} in `{name}`. Write {expected} here."));
    }
}

impl Entry<'_> {
    /// A space and the quoted key, unless the key may be a piece of a value: `{Key: a,b}` has the key `b`,
    /// and `{Key:a}` the key `Key:a`.
    pub fn mention(&self) -> String {
        if self.node.is_null() || self.key.contains([':', '=']) {
            String::new()
        } else {
            format!(" {}", quote(self.key))
        }
    }
}

/// Sorts entries by name, and reports those that have none of the names.
pub(super) fn pick<'n, const N: usize>(
    entries: Vec<Entry<'n>>,
    names: [&'static str; N],
    problems: &mut Problems,
) -> [Option<Field<'n>>; N] {
    let fields = pick_among(entries, &names, problems);
    std::array::from_fn(|at| fields[at])
}

fn pick_among<'n>(
    entries: Vec<Entry<'n>>,
    names: &[&'static str],
    problems: &mut Problems,
) -> Vec<Option<Field<'n>>> {
    let mut fields = vec![None; names.len()];
    for entry in entries {
        if let Some(index) = names.iter().position(|name| name.eq_ignore_ascii_case(entry.key)) {
            fields[index] = Some(Field { name: names[index], node: entry.node });
            continue;
        }
        let advice = match closest(entry.key, names.iter().copied()) {
            Some(name) => did_you_mean(name),
            None if entry.key.contains(':') => "Put a space after the colon.".to_owned(),
            None => format!(
                "Check its spelling and indentation. The keys here are {}.",
                code_list(names.iter().copied())
            ),
        };
        problems.add(entry.at, format!("unknown key{}. {advice}", entry.mention()));
    }
    fields
}

/// The value of a key that may be left out.
pub(super) fn optional<T>(
    field: Option<Field>,
    parse: impl Fn(&str) -> Result<T, String>,
    problems: &mut Problems,
) -> Option<T> {
    Some(field?.one(parse, problems)?.value)
}

/// The values of a list that may be left out.
pub(super) fn list<T>(
    field: Option<Field>,
    parse: impl Fn(&str) -> Result<T, String>,
    problems: &mut Problems,
) -> Vec<At<T>> {
    let items = field.map(|field| field.items(problems)).unwrap_or_default();
    items.into_iter().filter_map(|item| item.one(&parse, problems)).collect()
}
