//! A preview of something that has not happened. Each account is first examined as things are, which brings its
//! records up to date in memory as a run or a push would, and then as they would be.

use std::sync::Arc;

use jiff::SignedDuration;
use stackmend_core::{
    facts::{Facts, SetView},
    finding::Finding,
    model::{Account, AccountState, Ancestry, Depth, Read, Scope, Tree},
};

use super::{
    Context, Purpose,
    accounts::{Visit, Visited},
};
use crate::{
    Error,
    store::{AccountFile, CurrentPolicy},
};

/// Longer than the head start that auto-deployment is given.
const AFTER_GRACE: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone)]
pub struct WhatIf {
    /// The policy that is in force, where the context has one that is yet to be pushed.
    pub replaces: Option<CurrentPolicy>,
    /// The accounts of the scope move there, and their grace period passes.
    pub move_to: Option<Ancestry>,
}

impl WhatIf {
    pub(super) fn prepare(&self, view: &mut SetView, context: &Context, tree: &Tree) {
        let policy = self.replaces.as_ref().or(context.policy.as_ref());
        let mut before = view.clone().under(policy.map(|current| (current.policy.clone(), current.version)));
        before.record = before.remembered(tree, false);
        view.record = before.record.clone();
        view.before = Some(Arc::new(before));
        if self.move_to.is_some() {
            view.now += context.policy().map(|policy| policy.limits.grace).unwrap_or_default() + AFTER_GRACE;
        }
    }
}

impl Visit<'_> {
    pub(super) async fn examine_what_if(
        &self,
        what_if: &WhatIf,
        account: Read<Account>,
        file: &mut AccountFile,
        facts: &mut Facts,
    ) -> Result<Visited, Error> {
        let Scope { ous, regions, .. } = self.scope.clone();
        let as_it_is = Visit {
            scope: &Scope { sets: Some([].into()), ous, regions, ..Scope::everything(Depth::Instances) },
            purpose: Purpose::Inventory,
            sets: self
                .sets
                .iter()
                .filter_map(|(view, instances)| Some((view.before.as_deref()?, *instances)))
                .collect(),
            ..*self
        };
        let before = as_it_is.examine(account.clone(), file, facts).await?;

        let moved = match (account, &what_if.move_to) {
            (Ok(account), Some(to)) if account.state == AccountState::Active => {
                let moved = Account { ancestry: to.clone(), ..account };
                Ok(self.context.note(&moved, &mut file.account, self.engine.now()))
            }
            (account, _) => account,
        };
        let after = self.examine(moved, file, facts).await?;
        let is_old = |new: &&Finding| {
            before.findings.iter().any(|old| {
                (&old.key, &old.evidence) == (&new.key, &new.evidence) && old.standing() <= new.standing()
            })
        };
        let there_before = after.findings.iter().filter(is_old).map(|it| it.key.clone()).collect();
        Ok(Visited { account: before.account, there_before, ..after })
    }
}
