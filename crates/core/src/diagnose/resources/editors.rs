//! What CloudTrail has reported of edits: who made them, and those that drift detection cannot see.

use std::cmp::Reverse;

use super::resource_check::{Nesting, ResourceCheck};
use crate::{
    diagnose::Examination,
    events::ResourceCall,
    facts::{Probe, attempted},
    model::{AuditEvent, Resource},
};

const MOST_NAMED: usize = 3;

impl<'a> Examination<'a> {
    /// `is_compared` says that the resource's properties were compared with the template's.
    pub(super) fn note_editors(
        &self,
        at: &Nesting<'a>,
        resource: &Resource,
        is_compared: bool,
        check: &mut ResourceCheck<'a>,
    ) -> Result<(), Probe> {
        let name = at.name(resource);
        let is_modified = check.modified.last().is_some_and(|fault| fault.resource == name);
        if !is_modified
            && (is_compared && !ResourceCall::may_go_unseen(resource) || !ResourceCall::can_edit(resource))
        {
            return Ok(());
        }
        let events = attempted(self.account_audit_events())?.unwrap_or_default().iter();
        let mut calls = events
            .filter(|event| event.at >= at.stack().changed)
            .filter_map(|event| Some((event, ResourceCall::of(event, &at.stacks[0].id)?)))
            .filter(|(_, call)| call.matches(resource) && !call.is_a_guess_for(resource));
        if is_modified {
            check.edit_events.extend(calls.map(|(event, _)| event.clone()));
        } else if let Some((event, call)) = calls.find(|(_, call)| call.is_edit && call.names(resource))
            && !call.restores()
            && !self.ignores_edit(&name.logical_id, "")
        {
            check.edit_events.push(event.clone());
            check.suspected_edits.push(name);
        }
        Ok(())
    }
}

impl ResourceCheck<'_> {
    /// The latest first.
    pub(super) fn editors(&self) -> Option<String> {
        let mut events = Vec::from_iter(&self.edit_events);
        events.sort_by_key(|event| Reverse((event.at, &event.call)));
        events.dedup();
        let named = Vec::from_iter(events.into_iter().take(MOST_NAMED).map(AuditEvent::describe));
        (!named.is_empty()).then(|| named.join("; "))
    }
}
