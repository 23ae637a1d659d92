//! What an `ignore` entry covers is neither repaired nor told. The rest is told to its team.

use jiff::Timestamp;

use crate::{
    facts::{InstanceView, SetView},
    finding::{Finding, Hold},
    model::{Kind, OuId},
    policy::{Candidate, Policy},
};

/// `ancestry` is that of the finding's account, if it has one. `former` is where its stack was last in scope.
pub fn apply_selectors(
    finding: &mut Finding,
    policy: Option<&Policy>,
    (ancestry, former): (&[OuId], &[OuId]),
    now: Timestamp,
) {
    finding.ous = ancestry.iter().chain(former.iter().filter(|ou| !ancestry.contains(ou))).cloned().collect();
    let Some(policy) = policy else { return };
    let key = &finding.key;
    // A team must hear of the removal of its stack from an account that has moved to where nobody looks.
    finding.team = policy.team_of(key.under(ancestry), key.under(former)).cloned();
    if let Some(entry) = policy.ignoring(key.under(ancestry), now) {
        finding.hold(Hold::Ignored(entry.reason.clone()));
    }
}

impl SetView {
    pub(crate) fn apply_selectors(&self, finding: &mut Finding, ancestry: &[OuId]) {
        apply_selectors(finding, self.policy.as_deref(), (ancestry, ancestry), self.now);
    }
}

impl InstanceView<'_> {
    /// Where the stack was last in scope, if a finding of that kind would remove it.
    pub(crate) fn former_ancestry(&self, kind: Kind) -> &[OuId] {
        let (record, ancestry) = (&self.record, &self.account.ancestry[..]);
        let left_behind = record.former_stacks.first().filter(|_| kind == Kind::LeftBehind);
        let former =
            left_behind.map(|it| &it.stack.ancestry).or(record.coverage.as_ref().map(|it| &it.ancestry));
        former.filter(|_| kind.is_out_of_place()).map_or(ancestry, Vec::as_slice)
    }

    pub(crate) fn apply_selectors(&self, finding: &mut Finding) {
        let ancestries = (&self.account.ancestry[..], self.former_ancestry(finding.key.kind));
        apply_selectors(finding, self.view.policy.as_deref(), ancestries, self.view.now);
    }

    fn candidate(&self, kind: Kind) -> Candidate<'_> {
        Candidate { owner: self.view.id(), kind, place: Some((self.place, &self.account.ancestry)) }
    }

    pub(crate) fn ignores(&self, kind: Kind) -> bool {
        self.view.policy.as_ref().is_some_and(|it| it.ignoring(self.candidate(kind), self.view.now).is_some())
    }

    pub(crate) fn ignores_edit(&self, logical_id: &str, path: &str) -> bool {
        let (candidate, now) = (self.candidate(Kind::ResourceModified), self.view.now);
        self.view.policy.as_ref().is_some_and(|policy| policy.ignores_edit(candidate, logical_id, path, now))
    }
}
