//! A look for someone who is waiting, in which each set is judged as soon as it has been listed.

use jiff::Timestamp;
use stackmend_core::model::{Depth, Scope};

use super::Survey;
use crate::{Engine, Error, observe::Context};

impl Survey {
    /// Completes a survey that has only begun, and shows `on_finished` each set's part of it, with how many sets
    /// are done. A deeper look has no parts, because it reads each account once for all sets.
    pub async fn finish_set_by_set(
        &mut self,
        engine: &Engine,
        context: &Context,
        mut on_finished: impl FnMut(&Self, usize),
    ) -> Result<(), Error> {
        let open = self.read_open(engine).await?;
        let revisits = self.open.insert(open).iter().any(|open| open.finding.depth > Depth::Instances);
        let reads_stacks = self.scope.depth > Depth::Instances || self.scope.stacks.is_some() || revisits;
        if reads_stacks || self.sets.len() < 2 {
            return self.advance(engine, context, Timestamp::MAX, Timestamp::MAX).await.map(drop);
        }
        for (done, set) in (1..).zip(self.sets.clone()) {
            let scope = Scope { sets: Some([set.clone()].into()), ..self.scope.clone() };
            let mut part = Self {
                sets: vec![set],
                tree: self.tree.take(),
                open: self.open.take(),
                accounts: std::mem::take(&mut self.accounts),
                account_listing_error: self.account_listing_error.clone(),
                ..Self::new(scope, self.purpose)
            };
            Box::pin(part.advance(engine, context, Timestamp::MAX, Timestamp::MAX)).await?;
            on_finished(&part, done);
            (self.tree, self.accounts, self.open) = (part.tree, part.accounts, part.open);
            self.observed.extend(part.observed);
            self.findings.extend(part.findings);
            self.closed.extend(part.closed);
            self.estimated.extend(part.estimated);
            self.declined.extend(part.declined);
            self.there_before.extend(part.there_before);
            self.remarks.extend(part.remarks);
            self.listed_from_disk.extend(part.listed_from_disk);
            self.busy.extend(part.busy);
        }
        let open = self.take_open();
        self.close_findings_of_gone_sets(&open);
        self.open = Some(open);
        Ok(())
    }
}
