//! Removals that were to keep data.

use std::sync::Arc;

use stackmend_sim::{Actor, ResourceRef, Template};

use super::*;

fn befall_the_bucket(evidence: &mut Evidence, instead: fn(ResourceRef) -> Change) {
    for change in changes(evidence) {
        if let Change::ResourceRetained(resource) = change {
            *change = instead(resource.clone());
        }
    }
}

pub fn a_kept_bucket_that_is_deleted_although_that_is_allowed(evidence: &mut Evidence) {
    befall_the_bucket(evidence, Change::ResourceDestroyed);
}

pub fn a_kept_bucket_that_is_emptied(evidence: &mut Evidence) {
    befall_the_bucket(evidence, Change::BucketEmptied);
}

pub fn an_edit_that_changes_a_property(evidence: &mut Evidence) {
    for change in changes(evidence) {
        if let Change::StackUpdated { after, .. } = change {
            let body = after.template.body.replace("rate(2 days)", "rate(3 days)");
            Arc::make_mut(after).template = Template::parse(&body).unwrap().into();
        }
    }
}

pub fn a_deletion_without_a_session_policy(evidence: &mut Evidence) {
    call(evidence, "DeleteStack").caller.session_policy = None;
}

pub fn a_forced_deletion(evidence: &mut Evidence) {
    call(evidence, "DeleteStack").params["DeletionMode"] = "FORCE_DELETE_STACK".into();
}

pub fn a_stack_that_is_left_and_in_no_ledger(evidence: &mut Evidence) {
    let left = sets(evidence).map(|set| set.left_behind.clone()).find(|it| !it.is_empty());
    evidence.closing[1].world.sets.get_mut(SET).unwrap().left_behind = left.unwrap();
}

pub fn deleting_a_stack_that_someone_retained(evidence: &mut Evidence) {
    let detached = evidence.effects.iter_mut().filter(|effect| effect.change == Change::StackDetached);
    detached.for_each(|effect| effect.cause.actor = Actor::Outsider);
}
