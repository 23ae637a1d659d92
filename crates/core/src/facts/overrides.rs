//! An instance's parameter overrides: the declared ones, stackmend's, and other people's.

use std::collections::BTreeSet;

use crate::{
    facts::{InstanceView, Stop},
    model::Values,
    text::question_marks::is_same,
};

impl InstanceView<'_> {
    /// Leaves out keys that the template has lost since the push: AWS would refuse them.
    pub(crate) fn declared_overrides(&self) -> Result<Values, Stop> {
        let mut declared =
            self.view.rules.overrides(&self.place.account, &self.account.ancestry, &self.place.region);
        if !declared.is_empty() {
            let parameters = self.view.outline()?.parameters();
            declared.retain(|key, _| parameters.contains_key(key));
        }
        Ok(declared)
    }

    /// The keys that are Terraform's, and whose values the policy does not hold.
    pub(crate) fn hidden_overrides(&self) -> BTreeSet<String> {
        self.view.rules.hidden_overrides(&self.place.account, &self.account.ancestry, &self.place.region)
    }

    /// The overrides that are neither ours nor declared.
    pub(crate) fn foreign_overrides(&self) -> Result<Values, Stop> {
        let (declared, parameters) = (self.declared_overrides()?, self.view.outline()?.parameters());
        let mut foreign = self.present_overrides()?.clone();
        foreign.retain(|key, value| {
            parameters.contains_key(key) && !declared.contains_key(key) && !self.record.owns(key, value)
        });
        Ok(foreign)
    }

    /// The overrides that stackmend did not send, on any key.
    pub(crate) fn overrides_set_by_others(&self) -> Result<Values, Stop> {
        let mut theirs = self.present_overrides()?.clone();
        theirs.retain(|key, value| !self.record.owns(key, value));
        Ok(theirs)
    }

    /// Other people's overrides, those included that happen to equal the policy's.
    pub(crate) fn overrides_to_keep(&self) -> Result<Values, Stop> {
        let present = self.present_overrides()?;
        let mut kept = self.declared_overrides()?;
        kept.retain(|key, value| {
            present.get(key).is_some_and(|shown| is_same(shown, value)) && !self.record.owns(key, value)
        });
        kept.extend(self.foreign_overrides()?);
        Ok(kept)
    }
}
