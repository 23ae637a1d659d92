//! Batches a set's actions into requests.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::Digest;
use crate::{
    finding::{Action, Finding},
    model::{AccountId, OuId, Overrides, Region, Values},
    policy::Amount,
};

/// Each instance is read again just before the request, and that must fit in one invocation.
const MOST_INSTANCES: usize = 250;
const MOST_STACKS: usize = 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Request {
    /// Every account in every region. With an OU, the accounts are an INTERSECTION filter on it.
    Instances {
        verb: Verb,
        ou: Option<OuId>,
        accounts: BTreeSet<AccountId>,
        regions: BTreeSet<Region>,
    },
    /// The one unfiltered call. It always retains stacks.
    DropTarget {
        ou: OuId,
        regions: BTreeSet<Region>,
    },
    TagSet {
        tags: Values,
    },
    /// One change set for each action, in its member account.
    ChangeSets,
    /// One call to each stack.
    ContinueRollbacks,
    DeleteStacks,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verb {
    Create(Option<Overrides>),
    Update(Option<Overrides>),
    Delete { retain_stacks: bool },
}

/// The actions that go out together with the first of `pending`. Until a change is `proven` by one
/// verified account, it goes to one account only. In each account the regions keep their order.
pub fn next_batch<'a>(
    pending: &[&'a Finding],
    proven: &BTreeSet<Digest>,
    (region_order, max_concurrent): (&[Region], Option<Amount>),
) -> Vec<&'a Finding> {
    let Some((first, Some(repair))) = pending.first().map(|first| (*first, first.repair())) else {
        return Vec::new();
    };
    let Some(first_account) = first.key.account() else { return vec![first] };
    let mut queues: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for finding in pending.iter().filter(|finding| finding.repair() == Some(repair)) {
        if let Some(place) = &finding.key.place {
            queues.entry(&place.account).or_default().push((&place.region, *finding));
        }
    }
    for queue in queues.values_mut() {
        queue.sort_by_key(|(region, _)| {
            turn(region, region_order, repair.removes_instance() || first.is_deletion())
        });
    }
    let (_, first) = queues[first_account][0];
    let Some(lead) = &first.action else { return Vec::new() };
    let (shape, on_stacks) = (Request::for_nowhere(first), repair.acts_on_stack());
    // With no order to keep, a region that needs another request does not end the row.
    let row_of = |queue: Vec<(_, &'a Finding)>| {
        let alike = |(_, finding): &(_, &Finding)| Request::for_nowhere(finding) == shape;
        let end = queue.iter().position(|it| !alike(it)).filter(|_| !region_order.is_empty());
        queue.into_iter().take(end.unwrap_or(usize::MAX)).filter(alike).collect::<BTreeMap<&Region, _>>()
    };
    let mut by_account: BTreeMap<_, _> =
        queues.into_iter().map(|(account, queue)| (account, row_of(queue))).collect();
    by_account.retain(|_, row| !row.is_empty());
    let row = by_account.remove(first_account).unwrap_or_default();
    let most = if on_stacks { MOST_STACKS } else { MOST_INSTANCES };
    let mut most_rows = most / row.len();
    // StackSets would take as long over the few that are left over as over a full count.
    if let Some(Amount::Count(count)) = max_concurrent.filter(|_| !on_stacks && by_account.len() >= most_rows)
        && most_rows > usize::from(count)
    {
        most_rows -= most_rows % usize::from(count);
    }
    let more_rows = if proven.contains(&lead.proves()) { most_rows.saturating_sub(1) } else { 0 };
    let same_shape = by_account.into_values().filter(|other| on_stacks || other.keys().eq(row.keys()));
    let rows: Vec<_> = same_shape.take(more_rows).collect();
    std::iter::once(row).chain(rows).flat_map(BTreeMap::into_values).take(most).collect()
}

/// Regions go in the order declared, and in reverse for removals. One that was never declared counts as last.
fn turn(region: &Region, order: &[Region], is_removal: bool) -> isize {
    let position = order.iter().position(|known| known == region).unwrap_or(order.len()) as isize;
    if is_removal { -position } else { position }
}

impl Request {
    /// What to send as `RegionOrder`. Empty where there is no order to keep.
    pub fn region_order(&self, order: &[Region]) -> Vec<Region> {
        let Self::Instances { verb, regions, .. } = self else { return Vec::new() };
        let mut ordered =
            Vec::from_iter(regions.iter().filter(|_| regions.len() > 1 && !order.is_empty()).cloned());
        ordered.sort_by_key(|region| turn(region, order, matches!(verb, Verb::Delete { .. })));
        ordered
    }

    /// `batch` comes from [`next_batch`].
    pub fn of(batch: &[&Finding]) -> Option<Self> {
        let mut request = Self::for_nowhere(batch.first()?)?;
        if let Self::Instances { accounts, regions, .. } = &mut request {
            let places = batch.iter().filter_map(|finding| finding.key.place.clone());
            (*accounts, *regions) = places.map(|place| (place.account, place.region)).unzip();
        }
        Some(request)
    }

    /// Without its accounts and regions. Actions can share a request if this is equal for them.
    fn for_nowhere(finding: &Finding) -> Option<Self> {
        let action = finding.action.as_ref()?;
        let (verb, ou) = match action {
            Action::CreateInstance(creation) => (Verb::Create(action.parameters()), &creation.ou),
            Action::UpdateInstance { instance, .. } | Action::ClearOverride { instance, .. } => {
                (Verb::Update(action.parameters()), &instance.ou)
            }
            Action::DeleteInstance { instance, .. }
            | Action::DetachInstance { instance }
            | Action::RebuildInstance { instance, .. } => {
                (Verb::Delete { retain_stacks: !action.deletes_stack() }, &instance.ou)
            }
            Action::SyncStack { .. }
            | Action::RestoreResource { .. }
            | Action::RevertResource { .. }
            | Action::RetainResources { .. } => {
                return Some(Self::ChangeSets);
            }
            Action::ContinueRollback { .. } => return Some(Self::ContinueRollbacks),
            Action::DeleteStack { .. } => return Some(Self::DeleteStacks),
            Action::DropTarget { ou, regions } => {
                return Some(Self::DropTarget { ou: ou.clone(), regions: regions.clone() });
            }
            Action::TagSet { tags } => return Some(Self::TagSet { tags: tags.clone() }),
        };
        let ou = finding.under_root.clone().or(ou.clone());
        Some(Self::Instances { verb, ou, accounts: BTreeSet::new(), regions: BTreeSet::new() })
    }
}
