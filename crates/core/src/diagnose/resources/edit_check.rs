//! Sorts what drift detection says of a `MODIFIED` resource into edits and what could not be checked.

use std::collections::BTreeSet;

use super::resource_check::{Nesting, ResourceCheck};
use crate::{
    diagnose::Examination,
    facts::{Probe, attempted},
    finding::StackPart,
    model::{Modification, Resource},
    template::{Cause, principals::shows_deleted_principal},
    text::list,
};

impl<'a> Examination<'a> {
    pub(super) fn note_edit(
        &self,
        at: &Nesting<'a>,
        resource: &Resource,
        modification: &Modification,
        check: &mut ResourceCheck<'a>,
    ) -> Result<(), Probe> {
        let causes =
            self.facts.judging(self.place, at.stack(), resource, |it| it.causes(resource, modification));
        let causes = match attempted(causes)? {
            Ok(causes) => causes,
            Err(error) => {
                check.fail(StackPart::Resource(at.name(resource)), error);
                return Ok(());
            }
        };
        let is_unnamed = causes.is_empty();
        let (ignored, causes): (Vec<_>, Vec<_>) = causes.into_iter().partition(|(it, cause)| {
            *cause == Cause::Edit && self.ignores_edit(&at.name(resource).logical_id, &it.path)
        });
        let with = |wanted| causes.iter().filter(move |(_, cause)| *cause == wanted).map(|(it, _)| *it);
        let properties = |cause| BTreeSet::from_iter(with(cause).map(|it| it.property().to_owned()));

        let names = BTreeSet::from_iter(ignored.iter().map(|(it, _)| it.property()));
        let mut reasons = Vec::from_iter(
            (!names.is_empty()).then(|| format!("the policy ignores the edit of {}", list(names))),
        );
        for (cause, words) in [
            (Cause::NotShown, "drift detection does not show all of"),
            (Cause::AutoScaling, "an edit cannot be told from auto scaling in"),
        ] {
            reasons.extend(with(cause).next().map(|_| format!("{words} {}", list(properties(cause)))));
        }
        if !reasons.is_empty() {
            check.skip(StackPart::SomeOf(at.name(resource)), &reasons.join(", and "));
        }

        // An approved repair sets the ignored ones back too.
        for edit in with(Cause::Edit).chain(ignored.iter().map(|(it, _)| *it)) {
            let values = (edit.expected.clone(), edit.actual.clone());
            check.values.push(self.changed_value(at, resource, &edit.path, values)?);
        }
        let mut edited = Vec::from_iter(properties(Cause::Edit));
        edited.extend(is_unnamed.then(|| "a property that AWS does not name".into()));
        check.modified.extend((!edited.is_empty()).then(|| at.fault(resource, true, edited)));
        if with(Cause::Edit).any(|it| shows_deleted_principal(&it.expected, &it.actual)) {
            check.lost_grants.push(at.name(resource).logical_id);
        }
        Ok(())
    }
}
