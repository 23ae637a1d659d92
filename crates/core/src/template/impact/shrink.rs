//! Whether an update in place drops data.

use std::ops::RangeInclusive;

use super::{
    Effect,
    difference::{Comparison, Difference},
    expiry_rules,
    overwrites::OVERWRITES,
    retention::{self, FOREVER, RETENTION, Retention, forever_at},
    scaling::{SCALING, scales_only_throughput},
};
use crate::template::{
    functions::{may_be_read_alike, may_vanish},
    resource_types::{TypeClass, class_of},
    value::{Value, pairs},
};

/// In a type that the table lacks, a property with one of these in its name may govern what is kept.
const SUSPECT_WORDS: [&str; 5] = ["Expir", "Retain", "Retention", "TimeToLive", "TtlDuration"];

/// `Update`, `Shrink` or `Unknown`, from the properties before and after.
pub(super) fn effect(type_name: &str, before: &Value, after: &Value, comparison: Comparison) -> Effect {
    let short_name = type_name.trim_start_matches("AWS::");
    let rows =
        |table: &'static [(&str, &str, Retention)]| table.iter().filter(move |row| row.0 == short_name);
    let judge = |(_, path, retention): &(&str, &str, Retention), comparison: Comparison| {
        let is_changed = comparison.at(before, after, path) != Difference::None;
        let is_written = |(old, new): &(&Value, &Value)| {
            is_changed && comparison.differs(old, new) || matches!(retention, Retention::Filled)
        };
        let found = pairs(before, after, path).into_iter().filter(is_written);
        worst(found.map(|(old, new)| retention.effect(old, new, comparison)))
    };
    let is_configuration = class_of(type_name) == TypeClass::Configuration;
    let is_suspect = rows(RETENTION).next().is_none()
        && !is_configuration
        && comparison.differs(&suspects(before), &suspects(after));
    let sizes = rows(SCALING).filter(|_| !scales_only_throughput(after));
    // A secret that is read again gives the value that is in use.
    let as_written = Comparison { rereads_secrets: false, ..comparison };
    let effect = worst(
        (rows(RETENTION).chain(sizes).map(|row| judge(row, comparison)))
            .chain(rows(OVERWRITES).map(|row| judge(row, as_written)))
            .chain(is_suspect.then_some(Effect::Unknown)),
    );
    // The guards take `Unknown` on configuration to lose no data, yet a backup plan governs other data.
    if is_configuration && effect == Effect::Unknown { Effect::Shrink } else { effect }
}

/// A loss that is certain says more than one that is possible.
pub(super) fn worst(effects: impl IntoIterator<Item = Effect>) -> Effect {
    let effects: Vec<_> = effects.into_iter().collect();
    [Effect::Shrink, Effect::Unknown]
        .into_iter()
        .find(|loss| effects.contains(loss))
        .unwrap_or(Effect::Update)
}

/// Of a custom resource whose name says that it expires data. A longer period is no loss.
pub(super) fn effect_of_custom(before: &Value, after: &Value, comparison: Comparison) -> Effect {
    let (old, new) = (suspects(before), suspects(after));
    let found = pairs(&old, &new, "*").into_iter().filter(|(old, new)| comparison.differs(old, new));
    worst(found.map(|(old, new)| forever_at("0").effect(old, new, comparison)))
}

pub(super) fn suspects(properties: &Value) -> Value {
    fn collect(value: &Value, found: &mut Vec<Value>) {
        match value {
            Value::Map(entries) => entries.iter().for_each(|(key, value)| {
                if SUSPECT_WORDS.iter().any(|word| key.contains(word)) {
                    found.extend([Value::Text(key.clone()), value.clone()]);
                } else {
                    collect(value, found);
                }
            }),
            Value::List(items) => items.iter().for_each(|item| collect(item, found)),
            Value::Call(_, arguments) => {
                // The other arguments decide whether what was found applies.
                let mut inner = Vec::new();
                arguments.iter().for_each(|argument| collect(argument, &mut inner));
                found.extend((!inner.is_empty()).then(|| value.clone()));
            }
            Value::Absent | Value::Text(_) | Value::Attribute { .. } | Value::Unseen => {}
        }
    }
    let mut found = Vec::new();
    collect(properties, &mut found);
    Value::List(found)
}

impl Retention {
    /// `old` and `new` may differ.
    pub(super) fn effect(&self, old: &Value, new: &Value, comparison: Comparison) -> Effect {
        let drops = match self {
            Retention::Period { default, forever } => {
                let [old, new] = [old, new].map(|value| period(value, default, *forever));
                old.zip(new).and_then(|(old, new)| is_shorter(&new, &old))
            }
            Retention::Switch { keeping, by_default } => {
                let keeps = |value: &Value| match value {
                    Value::Absent => Some(*by_default),
                    _ => value.text().map(|text| text == *keeping || may_be_read_alike(text, keeping)),
                };
                keeps(old).zip(keeps(new)).map(|(kept, keeps)| kept && !keeps)
            }
            Retention::Copies(key) => loses_a_copy(old, new, key, comparison),
            Retention::Target if old.is_absent() => Some(false),
            Retention::Target => (comparison.between(old, new) == Difference::Certain).then_some(true),
            Retention::ObjectExpiry => return expiry_rules::of_objects(old, new, comparison),
            Retention::ImageExpiry => return expiry_rules::of_images(old, new),
            Retention::Policy => new.is_absent().then_some(false),
            Retention::Size | Retention::Overwrite | Retention::ForeignCredential if new.is_absent() => {
                Some(false)
            }
            Retention::Size => size(old).zip(size(new)).map(|(old, new)| new < old),
            Retention::SizeOption(name) => match (option(old, name), option(new, name)) {
                (Some(old), Some(new)) if !comparison.differs(old, new) => Some(false),
                // With none, Elastic Beanstalk goes back to its default.
                (Some(old), Some(new)) => return retention::period(4).effect(old, new, comparison),
                _ => None,
            },
            Retention::Members => loses_a_member(old, new, comparison),
            Retention::Overwrite => (comparison.between(old, new) == Difference::Certain).then_some(true),
            Retention::ForeignCredential => Some(comparison.between(old, new) == Difference::Certain),
            Retention::Toggle => {
                let is_on = |value: &Value| if value.is_absent() { Some(false) } else { value.flag() };
                is_on(old).zip(is_on(new)).map(|(old, new)| old != new)
            }
            Retention::Filled => {
                Some([old, new].iter().any(|list| list.items().is_some_and(<[_]>::is_empty)))
            }
        };
        drops.map_or(Effect::Unknown, |drops| if drops { Effect::Shrink } else { Effect::Update })
    }
}

fn period(
    value: &Value,
    default: &RangeInclusive<u64>,
    forever: Option<&str>,
) -> Option<RangeInclusive<u64>> {
    if value.is_absent() {
        return Some(default.clone());
    }
    let text = value.text()?;
    let length = if Some(text) == forever { FOREVER } else { text.parse().ok()? };
    Some(length..=length)
}

fn is_shorter(new: &RangeInclusive<u64>, old: &RangeInclusive<u64>) -> Option<bool> {
    if new.start() >= old.end() { Some(false) } else { (new.end() < old.start()).then_some(true) }
}

fn size(value: &Value) -> Option<f64> {
    match value {
        Value::List(members) if !members.iter().any(may_vanish) => Some(members.len() as f64),
        _ => value.text()?.parse().ok(),
    }
}

/// None if the options cannot be told apart.
fn option<'a>(options: &'a Value, name: &str) -> Option<&'a Value> {
    let mut found = &Value::Absent;
    for option in options.items()? {
        if option["OptionName"].text()? == name {
            found = &option["Value"];
        }
    }
    Some(found)
}

fn loses_a_copy(old: &Value, new: &Value, key: &str, comparison: Comparison) -> Option<bool> {
    let places =
        |list: &Value| Some(Value::List(list.items()?.iter().map(|item| item[key].clone()).collect()));
    loses_a_member(&places(old)?, &places(new)?, comparison)
}

fn loses_a_member(old: &Value, new: &Value, comparison: Comparison) -> Option<bool> {
    let (old, new) = (old.items()?, new.items()?);
    let nearest = |member| new.iter().map(|other| comparison.between(member, other)).min();
    match old.iter().map(|member| nearest(member).unwrap_or(Difference::Certain)).max() {
        None | Some(Difference::None) => Some(false),
        Some(Difference::Possible) => None,
        Some(Difference::Certain) => Some(true),
    }
}
