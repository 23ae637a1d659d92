//! Judges an update by what its resources really keep, which someone may have changed by hand.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Deployment, Effect, ResourceEffect, classed,
    difference::{Comparison, Difference},
    properties::{self, Change},
    retention::{FOREVER, RETENTION, Retention},
    scaling::{SCALING, scales_only_throughput},
    shrink, sorted,
    update::attributes,
};
use crate::{
    model::{AccountRegion, LiveProperties, Modification, Resource},
    template::{
        evaluate::Evaluator,
        resource_types::{TypeClass, class_of, deploys_stacks, is_custom},
        value::{Value, pairs},
    },
};

const COMPARISON: Comparison = Comparison { fates: &BTreeMap::new(), rereads_secrets: false };

#[derive(Clone, Copy)]
pub struct StackUpdate<'a> {
    pub at: &'a AccountRegion,
    pub before: Deployment<'a>,
    pub existing: &'a [Resource],
    pub after: Deployment<'a>,
    /// The stack gets other tags, which updates even the resources whose properties stay.
    pub retags: bool,
}

impl StackUpdate<'_> {
    /// Corrects the `effects` that the templates show. Updating a resource sends all of its properties
    /// again, so `read` is asked about each one that is updated and is sent a limit on what it keeps.
    pub fn with_live_retention<'l, E>(
        self,
        mut effects: Vec<ResourceEffect>,
        mut read: impl FnMut(&Resource) -> Result<&'l LiveProperties, E>,
    ) -> Result<Vec<ResourceEffect>, E> {
        let (mut old, mut new) = (Evaluator::new(self.at, self.before), Evaluator::new(self.at, self.after));
        for resource in self.existing {
            let (type_name, listed) =
                (&resource.type_name, effects.iter().position(|it| it.resource == *resource));
            let effect = listed.map(|index| effects[index].effect);
            let is_configuration = class_of(type_name) == TypeClass::Configuration;
            let is_open = match effect {
                None => self.retags,
                Some(Effect::Update | Effect::Shrink | Effect::Keep) => true,
                // On data it is guarded already, whatever the resource keeps.
                Some(Effect::Unknown) => is_configuration,
                Some(Effect::Create | Effect::Replace | Effect::Delete) => false,
            };
            let bodies =
                self.before.template.declaration(resource).zip(self.after.template.declaration(resource));
            let Some((deployed, wanted)) = bodies.filter(|_| is_open) else { continue };
            let stays = new.condition_of(wanted).flag();
            let (before, after) = (attributes(&mut old, deployed), attributes(&mut new, wanted));
            let Change { replacement, in_place: by_templates } = change(type_name, &before, &after);
            let limits = limits(type_name, &before["Properties"], &after["Properties"]);
            if limits.is_empty() || stays == Some(false) || replacement == Difference::Certain {
                continue;
            }

            let Some((live, is_whole)) = as_it_is(&before, &limits, read(resource)?) else { continue };
            let in_place = change(type_name, &live, &after).in_place;
            let has_no_other_cause = by_templates == Effect::Shrink
                && !is_configuration
                && stays == Some(true)
                && replacement == Difference::None;
            let judged = match in_place {
                Effect::Update if is_whole && has_no_other_cause => Effect::Update,
                Effect::Update if is_whole => continue,
                // The guards take `Unknown` on configuration to lose no data.
                _ if is_configuration || in_place == Effect::Shrink => Effect::Shrink,
                _ => shrink::worst(effect.into_iter().chain([Effect::Unknown])),
            };
            match listed {
                Some(index) => effects[index].effect = judged,
                None => effects.push(ResourceEffect::new(resource.clone(), judged)),
            }
        }
        Ok(classed(self.at, self.before, sorted(effects.into_iter())))
    }
}

impl Deployment<'_> {
    /// Whether the template says how much the resource keeps, so that another template could cut that.
    pub fn sets_retention_of(self, at: &AccountRegion, resource: &Resource) -> bool {
        let body = self.template.declaration(resource);
        let properties =
            body.map_or(Value::Unseen, |body| Evaluator::new(at, self).value(&body["Properties"]));
        rows(&resource.type_name).any(|(path, _)| !properties[top_level(path)].is_absent())
    }
}

fn change(type_name: &str, before: &Value, after: &Value) -> Change {
    let untouched = Change { replacement: Difference::None, in_place: Effect::Update };
    properties::change(type_name, before, after, COMPARISON).unwrap_or(untouched)
}

fn rows(type_name: &str) -> impl Iterator<Item = (&'static str, &'static Retention)> {
    let of_type =
        RETENTION.iter().filter(move |(listed, ..)| Some(*listed) == type_name.strip_prefix("AWS::"));
    of_type.map(|(_, path, retention)| (*path, retention))
}

/// Whether the type has a retention or a size that an update can cut.
pub(super) fn can_shrink(type_name: &str) -> bool {
    RETENTION.iter().chain(SCALING).any(|(listed, ..)| Some(*listed) == type_name.strip_prefix("AWS::"))
}

fn top_level(path: &str) -> &str {
    path.split('/').next().unwrap_or(path)
}

/// The top-level properties with which the update would cut a resource that keeps all it can. What
/// neither template sets is not sent.
fn limits(type_name: &str, before: &Value, after: &Value) -> BTreeSet<String> {
    // A size is sent only when it changes, since scaling is expected to move it.
    let sizes = SCALING.iter().filter(|(listed, path, _)| {
        Some(*listed) == type_name.strip_prefix("AWS::")
            && !scales_only_throughput(after)
            && pairs(before, after, path).iter().any(|(old, new)| old != new && !new.is_absent())
    });
    let mut limits = BTreeSet::from_iter(sizes.map(|(_, path, _)| top_level(path).to_owned()));
    if let Value::Map(entries) = after
        && rows(type_name).next().is_none()
        && class_of(type_name) != TypeClass::Configuration
        && !is_custom(type_name)
        && !deploys_stacks(type_name)
    {
        let is_suspect = |key: &&String| {
            let alone = Value::Map([((*key).clone(), after[key].clone())].into());
            shrink::suspects(&alone).items().is_none_or(|found| !found.is_empty())
        };
        limits.extend(entries.keys().filter(is_suspect).cloned());
    }
    let may_cut = |(path, retention): &(&str, &Retention)| {
        let most = match retention {
            Retention::Period { .. } => Some(Value::Text(FOREVER.to_string())),
            Retention::Switch { keeping, .. } => Some(Value::Text((*keeping).into())),
            Retention::ObjectExpiry | Retention::ImageExpiry | Retention::Policy => Some(Value::Absent),
            _ => None,
        };
        let sent = pairs(before, after, path).into_iter().chain(pairs(after, after, path));
        sent.filter(|(old, new)| !old.is_absent() || !new.is_absent()).any(|(_, new)| {
            most.as_ref().is_none_or(|most| retention.effect(most, new, COMPARISON) != Effect::Update)
        })
    };
    limits.extend(rows(type_name).filter(may_cut).map(|(path, _)| top_level(path).to_owned()));
    limits
}

/// `deployed` with the real values of `limits`, and whether AWS showed them all. None if they are as deployed.
fn as_it_is(deployed: &Value, limits: &BTreeSet<String>, live: &LiveProperties) -> Option<(Value, bool)> {
    let Modification { differences, expected, actual } = match live {
        LiveProperties::Shown(shown) => shown,
        LiveProperties::NotShown => return Some((deployed.clone(), false)),
        LiveProperties::Deleted | LiveProperties::NotRead => return None,
    };
    let [expected, actual] = [expected, actual].map(|json| {
        let parsed = json.as_ref().and_then(|json| serde_json::from_str(json).ok());
        parsed.map_or(Value::Absent, |json| Value::of_json(&json))
    });
    let mut properties = match &deployed["Properties"] {
        Value::Map(entries) => entries.clone(),
        Value::Absent => BTreeMap::new(),
        _ => return Some((deployed.clone(), false)),
    };
    let (mut is_edited, mut is_whole) = (false, true);
    for key in limits {
        let is_reported = differences.iter().any(|difference| difference.property() == key);
        let was_removed = is_reported && matches!(actual, Value::Map(_));
        match &actual[key] {
            // Drift detection passes over what the template does not set, and what is write-only.
            Value::Absent if !was_removed => is_whole = false,
            value if !is_reported && *value == expected[key] && properties.contains_key(key) => {}
            value => {
                properties.insert(key.clone(), value.clone());
                is_edited = true;
            }
        }
    }
    let Value::Map(mut live) = deployed.clone() else { return None };
    live.insert("Properties".into(), Value::Map(properties));
    (is_edited || !is_whole).then_some((Value::Map(live), is_whole))
}
