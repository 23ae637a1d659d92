//! Executing a change set deletes all others of the stack, so someone else's is not run over.

use crate::{
    facts::{InstanceView, Stop},
    finding::{Finding, Hold, SideEffect},
    model::Stack,
};

impl InstanceView<'_> {
    pub(super) fn check_waiting_change_sets(&self, finding: &mut Finding, stack: &Stack) -> Result<(), Stop> {
        let waiting = self.facts.waiting_change_sets(self.place, &stack.id)?;
        if !waiting.is_empty() {
            finding.side_effects.extend(waiting.iter().cloned().map(SideEffect::DeletesChangeSet));
            finding.hold(Hold::WaitingChangeSet(waiting.to_vec()));
        }
        Ok(())
    }
}
