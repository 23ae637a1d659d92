//! Which of a resource's properties bring its effect about. Each is judged as if it alone had changed.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Effect,
    deleters::Neighbours,
    difference::{Comparison, Difference},
    update::Declared,
};
use crate::template::{functions::may_vanish, schema::Schema, value::Value};

const PROPERTIES: &str = "Properties";

pub(super) struct Cause {
    pub property: String,
    pub difference: Difference,
    pub effect: Effect,
}

impl Declared<'_> {
    /// The top-level ones. `Properties` stands for all where a function makes them.
    pub fn changed_properties(&self, comparison: Comparison) -> BTreeMap<String, Difference> {
        let (old, new) = (&self.before[PROPERTIES], &self.after[PROPERTIES]);
        let mut keys = BTreeSet::new();
        for side in [old, new] {
            match side {
                Value::Map(entries) => keys.extend(entries.keys().map(String::as_str)),
                Value::Absent => {}
                _ if comparison.differs(old, new) => {
                    return [(PROPERTIES.into(), Difference::Possible)].into();
                }
                _ => {}
            }
        }
        let differences =
            keys.into_iter().map(|key| (key.to_owned(), comparison.between(&old[key], &new[key])));
        differences.filter(|(_, difference)| *difference != Difference::None).collect()
    }

    /// Of anything more than an update in place.
    pub fn causes(&self, comparison: Comparison, neighbours: &Neighbours) -> Vec<Cause> {
        let changed = self.changed_properties(Comparison { rereads_secrets: true, ..comparison });
        let alone = |property: &str| {
            let mut alone = self.clone();
            for other in changed.keys().filter(|other| *other != property) {
                let old = &self.before[PROPERTIES][other];
                let stays = !Comparison { rereads_secrets: true, ..comparison }.differs(old, old);
                for side in [&mut alone.before, &mut alone.after] {
                    set_property(side, other, if stays { old.clone() } else { Value::Absent });
                }
            }
            // A secret is read again only when its resource is updated.
            if let Value::Map(attributes) = &mut alone.after {
                attributes.insert("Metadata".into(), Value::Unseen);
            }
            alone.changes_tags &= property == Schema::of(&self.resource.type_name).tags_property();
            if property != "Condition" {
                alone.conditions.1 = Value::of_flag(true);
            }
            alone.judge(comparison, neighbours).0.filter(|effect| *effect != Effect::Update)
        };
        let mut candidates = changed.clone();
        if self.changes_tags {
            candidates
                .insert(Schema::of(&self.resource.type_name).tags_property().into(), Difference::Certain);
        }
        if self.conditions.1.flag() != Some(true)
            && comparison.differs(&self.conditions.0, &self.conditions.1)
        {
            candidates.insert("Condition".into(), Difference::Possible);
        }
        let cause = |(property, difference): (String, _)| {
            Some(Cause { effect: alone(&property)?, property, difference })
        };
        candidates.into_iter().filter_map(cause).collect()
    }

    /// CloudFormation creates the new resource before it deletes the old one, and so finds the name taken.
    pub fn is_replaced_under_its_name(&self, comparison: Comparison, neighbours: &Neighbours) -> bool {
        let schema = Schema::of(&self.resource.type_name);
        let (old, new, paths) = (&self.before[PROPERTIES], &self.after[PROPERTIES], schema.name_paths());
        self.change(comparison, neighbours).is_some_and(|it| it.replacement == Difference::Certain)
            && !schema.is_deleted_first()
            && paths.last().is_some_and(|name| !may_vanish(new.at(name)) && !new.at(name).is_absent())
            && paths.iter().all(|path| comparison.at(old, new, path) == Difference::None)
    }
}

fn set_property(attributes: &mut Value, key: &str, value: Value) {
    if let Value::Map(attributes) = attributes
        && let Some(Value::Map(properties)) = attributes.get_mut(PROPERTIES)
    {
        properties.insert(key.into(), value);
    }
}
