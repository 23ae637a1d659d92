//! What a plan could not check, with the instances that share an item together.

use std::collections::BTreeMap;

use stackmend_core::{
    finding::{StackPart, Unchecked},
    model::{AccountRegion, Owner},
};
use stackmend_engine::observe::Remarks;

pub struct NotChecked {
    pub set: Owner,
    pub part: StackPart,
    pub reason: String,
    pub places: Vec<AccountRegion>,
}

pub fn grouped(remarks: &[Remarks]) -> Vec<NotChecked> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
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
