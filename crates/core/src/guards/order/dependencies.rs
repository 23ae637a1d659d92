//! Which sets must be deployed before which.

use std::collections::{BTreeMap, BTreeSet};

use crate::{finding::Finding, model::Owner, policy::Policy};

/// The policy's `depends_on`, and each set's own `AutoDeployment.DependsOn`.
pub struct Dependencies<'a> {
    policy: &'a Policy,
    needs: BTreeMap<&'a Owner, BTreeSet<&'a Owner>>,
}

impl<'a> Dependencies<'a> {
    pub fn new(policy: &'a Policy, findings: impl Iterator<Item = &'a Finding>) -> Self {
        let declared = policy.stack_sets.iter().map(|(set, rules)| (set, &rules.depends_on));
        let mut needs = BTreeMap::<_, BTreeSet<_>>::new();
        for (set, others) in declared.chain(findings.map(|finding| (&finding.key.owner, &finding.depends_on)))
        {
            needs.entry(set).or_default().extend(others);
        }
        Self { policy, needs }
    }

    /// Where the two sources make a cycle the policy decides, or both sets would wait for ever.
    pub fn needs(&self, set: &Owner, other: &Owner) -> bool {
        self.reaches(set, other) && (!self.reaches(other, set) || self.policy.depends(set, other))
    }

    fn reaches(&self, set: &Owner, other: &Owner) -> bool {
        let (mut seen, mut unvisited) = (BTreeSet::new(), vec![set]);
        while let Some(next) = unvisited.pop() {
            unvisited.extend(self.needs.get(next).into_iter().flatten().filter(|need| seen.insert(**need)));
        }
        seen.contains(other)
    }
}
