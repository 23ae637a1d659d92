//! A removal saves the instance's overrides, which cost a call each at StackSets' slow rate. So they are read while
//! the operation before it runs. Only an operation on the instance can change them.

use std::collections::BTreeSet;

use jiff::Timestamp;
use stackmend_core::{
    finding::Finding,
    model::{Repair, Values},
};

use super::{Worker, recheck::Recheck};
use crate::{Error, store::ReadAhead};

impl Worker<'_> {
    async fn already_read(&self) -> Result<ReadAhead, Error> {
        let Some(read) = &self.job.read_ahead else { return Ok(Vec::new()) };
        Ok(self.engine.store.unpack_cache(read).await?.unwrap_or_default())
    }

    /// `sent` are the actions of the operation that is running.
    pub(super) async fn read_ahead(&mut self, sent: &[Finding], deadline: Timestamp) -> Result<(), Error> {
        let (engine, mut read) = (self.engine, self.already_read().await?);
        let sent = sent.iter().filter_map(|finding| finding.key.place.clone());
        let done: BTreeSet<_> = read.iter().map(|(place, _)| place.clone()).chain(sent).collect();
        let removals = self.pending.iter().filter(|it| it.repair().is_some_and(Repair::removes_instance));
        let before = read.len();
        for place in removals.filter_map(|it| it.key.place.as_ref()).filter(|place| !done.contains(place)) {
            if engine.now() >= deadline {
                break;
            }
            // What fails now is read again before its request.
            let since = engine.aws.without_overrides_since(&self.job.set, place).await;
            read.push((place.clone(), since.unwrap_or_default()));
        }
        if read.len() > before {
            self.job.read_ahead = Some(engine.store.pack_for_run(&read).await?);
        }
        Ok(())
    }

    /// Gives `recheck` those that no operation has touched since.
    pub(super) async fn recall_overrides(&self, recheck: &mut Recheck) -> Result<(), Error> {
        for (place, since) in self.already_read().await? {
            if since.is_some()
                && recheck.instances.iter().any(|it| it.is_at(&place) && it.last_operation == since)
            {
                recheck.facts.overrides.entry((self.job.set.clone(), place)).or_insert(Ok(Values::new()));
            }
        }
        Ok(())
    }
}
