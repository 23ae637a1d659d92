//! What the pauses that hold now forbid.

use crate::{
    finding::Finding,
    model::{AccountRegion, Owner},
    policy::Selector,
};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Pause(pub Vec<Selector>);

impl Pause {
    /// An action on a whole set can reach any of its accounts and regions.
    pub fn covers(&self, Finding { key, ous, .. }: &Finding) -> bool {
        self.0.iter().any(|selector| match key.place {
            Some(_) => selector.selects(key.under(ous)),
            None => selector.selects_somewhere(&key.owner, key.kind),
        })
    }

    /// For a write that belongs to no finding any more, so that its kind and its account's OUs are not known.
    pub fn may_cover(&self, owner: &Owner, place: &AccountRegion) -> bool {
        self.0.iter().any(|selector| {
            let accounts = &selector.places.accounts;
            selector.has_owner(owner)
                && (accounts.is_empty()
                    || accounts.contains(&place.account)
                    || !selector.places.ous.is_empty())
        })
    }
}
