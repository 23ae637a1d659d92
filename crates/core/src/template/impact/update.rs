//! Follows an update through a stack: each resource is judged after those that it refers to.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Deployment, Effect, ResourceEffect, StackUpdate, classed, declared_in,
    deleters::{Neighbours, begins_to_delete},
    difference::{Comparison, Difference, Fate},
    is_expanded_body,
    properties::{self, Change},
    removal, retains, sorted,
};
use crate::{
    model::{AccountRegion, Resource},
    template::{
        Unchanging,
        evaluate::Evaluator,
        node::Node,
        resource_types::{NESTED_STACK, TypeClass, class_of, deploys_stacks},
        schema::Schema,
        transforms::is_expanded,
        value::Value,
    },
};

const ATTRIBUTES: [&str; 5] = ["Metadata", "Properties", "UpdatePolicy", "UpdateReplacePolicy", "Version"];

/// What deploying `after` does to a stack that has `before` and `existing`. Untouched resources are left out.
pub fn effects_of_update(
    at: &AccountRegion,
    before: Deployment,
    existing: &[Resource],
    after: Deployment,
) -> Vec<ResourceEffect> {
    effects_of_update_with_tags(at, before, existing, after, false)
}

/// As [`effects_of_update`]. `changes_tags` says that the stack also gets other tags than it has.
pub fn effects_of_update_with_tags(
    at: &AccountRegion,
    before: Deployment,
    existing: &[Resource],
    after: Deployment,
    changes_tags: bool,
) -> Vec<ResourceEffect> {
    follow(StackUpdate { at, before, existing, after, retags: changes_tags }, |_, _, _| {})
}

/// `inspect` gets the resources that stay, once the fate of each is known.
pub(super) fn follow(
    StackUpdate { at, before, existing, after, retags: changes_tags }: StackUpdate,
    inspect: impl FnOnce(&[Declared], Comparison, &Neighbours),
) -> Vec<ResourceEffect> {
    let is_rewritten = before.template.may_be_rewritten() || after.template.may_be_rewritten();
    let (mut old, mut new) = (Evaluator::new(at, before), Evaluator::new(at, after));
    let mut effects = Vec::new();
    let mut add = |resource: &Resource, effect| effects.push(ResourceEffect::new(resource.clone(), effect));
    let may_generate = after.template.may_hide_resources()
        || after.template.declared().any(|(_, type_name, _)| is_expanded(type_name));
    let mut staying = Vec::new();

    for resource in existing {
        let Some(deployed) = before.template.declaration(resource).filter(|_| !is_rewritten) else {
            add(resource, Effect::Unknown);
            continue;
        };
        let wanted = after.template.resource(&resource.logical_id);
        let (condition, removal) = (new.condition_of(wanted), removal(&mut old, deployed));
        if *wanted == Node::Null {
            // A loop or a module may now make it under the same id, with other properties.
            add(resource, if may_generate { Effect::Unknown } else { removal });
        } else if condition.flag() == Some(false) && !wanted.has_key("Fn::Transform") {
            add(resource, removal);
        } else if after.template.declaration(resource).is_none() {
            add(resource, Effect::Unknown);
        } else {
            let conditions = (old.condition_of(deployed), condition);
            let (before, after) = (attributes(&mut old, deployed), attributes(&mut new, wanted));
            staying.push(Declared { resource, before, after, conditions, removal, changes_tags });
        }
    }

    let present: BTreeSet<_> = existing.iter().map(|resource| resource.logical_id.as_str()).collect();
    let mut absent = declared_in(at, after);
    absent.retain(|resource| !present.contains(resource.logical_id.as_str()));
    let is_new = |id: &&str| {
        *before.template.resource(id) == Node::Null
            || old.condition_of(before.template.resource(id)).flag() == Some(false)
    };
    let neighbours = Neighbours {
        staying: staying
            .iter()
            .map(|it| (it.resource.logical_id.as_str(), &it.after["Properties"]))
            .collect(),
        added: absent.iter().map(|resource| resource.logical_id.as_str()).filter(is_new).collect(),
    };

    let mut fates = BTreeMap::new();
    for declared in in_order_of_reference(&staying) {
        let (effect, fate) =
            declared.judge(Comparison { fates: &fates, rereads_secrets: false }, &neighbours);
        // The file at a nested stack's URL may be new, and give other outputs.
        let rereads_file = declared.resource.type_name == NESTED_STACK
            && after.template.unchanging != Unchanging::NoEchoAndParameterStore;
        let fate = match fate {
            Fate::Untouched if rereads_file => Fate::Updated(Schema::of(NESTED_STACK)),
            fate => fate,
        };
        fates.insert(declared.resource.logical_id.as_str(), fate);
        effect.into_iter().for_each(|effect| add(declared.resource, effect));
    }

    let comparison = Comparison { fates: &fates, rereads_secrets: false };
    inspect(&staying, comparison, &neighbours);
    for resource @ Resource { logical_id, type_name, .. } in &absent {
        let (deployed, wanted) = (before.template.resource(logical_id), after.template.resource(logical_id));
        let (was, is) = (old.condition_of(deployed), new.condition_of(wanted));
        let stays_out = is_expanded_body(deployed) || (is.flag().is_none() && !comparison.differs(&was, &is));
        if *deployed == Node::Null || !stays_out {
            let deletes = begins_to_delete(type_name, None, &new.value(&wanted["Properties"]), &neighbours);
            add(resource, if deletes { Effect::Shrink } else { Effect::Create });
        }
    }
    let deleted = effects.iter().filter(|it| matches!(it.effect, Effect::Delete | Effect::Replace));
    let is_lost =
        |resource: &Resource| effects.iter().any(|it| it.resource == *resource && it.effect.is_loss());
    let data = existing.iter().filter(|it| class_of(&it.type_name) == TypeClass::Data && !is_lost(it));
    let emptied = before.emptied_by_handlers(at, existing, deleted.map(|it| &it.resource), data.collect());
    let emptied =
        Vec::from_iter(emptied.into_iter().map(|it| ResourceEffect::new(it.clone(), Effect::Unknown)));
    effects.retain(|it| {
        it.effect != Effect::Update || emptied.iter().all(|other| other.resource != it.resource)
    });
    classed(at, before, sorted(effects.into_iter().chain(emptied)))
}

pub(super) fn attributes(evaluator: &mut Evaluator, body: &Node) -> Value {
    let evaluated = ATTRIBUTES.iter().map(|key| match evaluator.value(&body[key]) {
        Value::Map(entries) if entries.is_empty() => ((*key).to_owned(), Value::Absent),
        value => ((*key).to_owned(), value),
    });
    Value::Map(evaluated.collect())
}

/// A resource that exists, and that both templates declare.
#[derive(Clone)]
pub(super) struct Declared<'a> {
    pub resource: &'a Resource,
    pub before: Value,
    pub after: Value,
    pub conditions: (Value, Value),
    /// The effect if its Condition turns false.
    removal: Effect,
    pub changes_tags: bool,
}

impl Declared<'_> {
    pub fn change(&self, comparison: Comparison, neighbours: &Neighbours) -> Option<Change> {
        let type_name = &self.resource.type_name;
        let mut change = properties::change(type_name, &self.before, &self.after, comparison);
        let (old, new) = (&self.before["Properties"], &self.after["Properties"]);
        if let Some(change) = &mut change
            && begins_to_delete(type_name, Some(old), new, neighbours)
        {
            change.in_place = Effect::Shrink;
        }
        let by_tags =
            if self.changes_tags { properties::replacement_by_tags(type_name) } else { Difference::None };
        if by_tags != Difference::None {
            // What a stack inside it keeps is not decided by its own policy.
            let in_place = if deploys_stacks(type_name) { Effect::Unknown } else { Effect::Update };
            let change = change.get_or_insert(Change { replacement: by_tags, in_place });
            change.replacement = change.replacement.max(by_tags);
        }
        change
    }

    pub fn judge(&self, comparison: Comparison, neighbours: &Neighbours) -> (Option<Effect>, Fate) {
        let type_name = &self.resource.type_name;
        let change = self.change(comparison, neighbours);
        let shrinks = change.as_ref().is_some_and(|change| change.in_place == Effect::Shrink);
        // Of configuration, what it keeps for others is all that can be lost.
        let doubt = if shrinks && class_of(type_name) == TypeClass::Configuration {
            Effect::Shrink
        } else {
            Effect::Unknown
        };
        let (effect, fate) = match change {
            None => (None, Fate::Untouched),
            Some(Change { replacement: Difference::None, in_place }) => {
                (Some(in_place), Fate::Updated(Schema::of(type_name)))
            }
            Some(Change { replacement: Difference::Possible, in_place }) => {
                let loses_nothing = self.replacement() == Effect::Keep && in_place == Effect::Update;
                (Some(if loses_nothing { Effect::Keep } else { doubt }), Fate::Unknown)
            }
            Some(Change { replacement: Difference::Certain, .. }) => {
                // A new policy expires as much as the old one would have, had it been changed in place.
                let effect = if doubt == Effect::Shrink { doubt } else { self.replacement() };
                (Some(effect), Fate::Replaced(Schema::of(type_name)))
            }
        };

        let (was, is) = &self.conditions;
        if is.flag() == Some(true) || !comparison.differs(was, is) {
            return (effect, fate);
        }
        // If it goes, whatever refers to it must go or change too, so its fate matters only if it stays.
        let loses_nothing =
            self.removal == Effect::Keep && matches!(effect, None | Some(Effect::Update | Effect::Keep));
        (Some(if loses_nothing { Effect::Keep } else { doubt }), fate)
    }

    /// AWS does not say which template's policy applies when it changes in the same update.
    fn replacement(&self) -> Effect {
        match [&self.before, &self.after].map(|side| retains(&side["UpdateReplacePolicy"])) {
            [Some(true), Some(true)] => Effect::Keep,
            [_, Some(false)] => Effect::Replace,
            _ => Effect::Unknown,
        }
    }
}

/// Resources that refer to each other in a circle come last, and see one another's fate as unknown.
fn in_order_of_reference<'a>(resources: &'a [Declared<'a>]) -> Vec<&'a Declared<'a>> {
    let positions: BTreeMap<_, _> =
        (resources.iter().map(|one| one.resource.logical_id.as_str())).zip(0..).collect();
    let (mut waits_for, mut referrers) = (Vec::new(), vec![Vec::new(); resources.len()]);
    for (position, declared) in resources.iter().enumerate() {
        let mut referred = BTreeSet::<usize>::new();
        declared.after.walk(&mut |value| {
            if let Value::Attribute { logical_id, .. } = value {
                referred.extend(positions.get(logical_id.as_str()));
            }
        });
        waits_for.push(referred.len());
        referred.into_iter().for_each(|other| referrers[other].push(position));
    }
    let mut order: Vec<_> = (0..resources.len()).filter(|position| waits_for[*position] == 0).collect();
    let mut next = 0;
    while let Some(&position) = order.get(next) {
        for &referrer in &referrers[position] {
            waits_for[referrer] -= 1;
            order.extend((waits_for[referrer] == 0).then_some(referrer));
        }
        next += 1;
    }
    order.extend((0..resources.len()).filter(|position| waits_for[*position] > 0));
    order.into_iter().map(|position| &resources[position]).collect()
}
