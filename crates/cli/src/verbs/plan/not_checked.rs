//! What a plan could not check, with the instances that share an item together.

use std::collections::BTreeMap;

use jiff::Timestamp;
use stackmend_core::{
    finding::{StackPart, Unchecked},
    model::{AccountRegion, Owner},
};
use stackmend_engine::observe::{Context, Remarks, Survey};

pub struct NotChecked {
    pub set: Owner,
    pub part: StackPart,
    pub reason: String,
    /// Empty for an item of the whole set.
    pub places: Vec<AccountRegion>,
}

pub fn grouped(survey: &Survey, context: &Context, now: Timestamp) -> Vec<NotChecked> {
    let (remarks, mut groups) = (&survey.remarks, BTreeMap::<_, Vec<_>>::new());
    let sets = survey.observed.iter().map(|observed| &observed.read.set);
    let of_sets = Vec::from_iter(
        sets.filter_map(|set| Some((&set.set.id, context.view_of(set.clone(), now).unchecked_placement()?))),
    );
    groups.extend(of_sets.iter().map(|(set, item)| ((*set, item), Vec::new())));
    for Remarks { set, place, unchecked, .. } in remarks {
        unchecked.iter().for_each(|item| groups.entry((set, item)).or_default().push(place.clone()));
    }
    let group = |((set, item), places): ((&Owner, &Unchecked), _)| NotChecked {
        set: set.clone(),
        part: item.part.clone(),
        reason: item.reason.clone(),
        places,
    };
    groups.into_iter().map(group).collect()
}
