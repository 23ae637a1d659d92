//! Which open findings of whole sets a round closes. Those of one instance close by `Assessment::shows_gone`.

use std::collections::BTreeSet;

use crate::{
    facts::SetView,
    finding::{Finding, FindingKey, Hold},
    model::{Depth, Kind, Owner, ReadError, Scope, SetRef},
};

/// Whether the set's own open finding is gone. `is_in_scope` says that the round has looked for it.
pub fn is_gone_from_set(open: &Finding, view: &SetView, is_in_scope: bool, found: &[Finding]) -> bool {
    // The set could be read, whatever else is wrong with it.
    let was_unread = open.read_error.as_ref().is_some_and(ReadError::hides_whole_set);
    let was_examined = open.key.kind == Kind::OperationStuck || !view.busy && (is_in_scope || was_unread);
    open.key.owner == *view.id()
        && was_examined
        && open.key.cause.is_none()
        && found.iter().all(|finding| finding.key != open.key)
}

/// Tells the findings of sets that no longer exist. Of the `listed` sets, those in `read` were there.
pub fn of_deleted_sets<'a>(
    scope: &Scope,
    listed: &'a [SetRef],
    read: &[&'a SetRef],
    found: &'a [Finding],
) -> impl Fn(&FindingKey) -> bool + use<'a> {
    // Sets that the policy does not name drop out of the listing when the hub loses its delegation.
    let may_have_lost_delegation =
        listed.iter().any(|set| set.delegated) && !read.iter().any(|set| set.delegated);
    let listed_all = scope.sets.is_none() && !scope.moved_sets_only && !may_have_lost_delegation;
    let present: BTreeSet<_> =
        read.iter().map(|set| &set.id).chain(found.iter().map(|it| &it.key.owner)).collect();
    move |key| {
        !key.owner.is_plain_stack()
            && !present.contains(&key.owner)
            && (listed_all || listed.iter().any(|set| set.id == key.owner))
    }
}

/// An operation leaves traces that look like faults, so what was seen of its set meanwhile waits, and closes nothing.
/// `stacks_were_read` says that the operation is stuck, and leaves the stacks alone.
pub fn doubt_changing_set(
    set: &Owner,
    stacks_were_read: bool,
    found: &mut [Finding],
    closed: &mut BTreeSet<FindingKey>,
) {
    let is_in_doubt = |key: &FindingKey, depth: Depth| {
        key.owner == *set
            && key.kind != Kind::OperationStuck
            && !(stacks_were_read && depth > Depth::Instances)
    };
    for finding in found.iter_mut().filter(|finding| is_in_doubt(&finding.key, finding.depth)) {
        finding.hold(Hold::Busy);
    }
    closed.retain(|key| !is_in_doubt(key, key.kind.depth()));
}
