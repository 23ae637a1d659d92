//! Executing a change set deletes all others of the stack, so someone else's is not run over.

use crate::{
    facts::{InstanceView, Stop},
    finding::{Finding, Hold},
    model::Stack,
};

pub fn deleting_change_set(name: &str) -> String {
    format!("deletes the waiting change set {name}")
}

impl InstanceView<'_> {
    pub(super) fn check_waiting_change_sets(&self, finding: &mut Finding, stack: &Stack) -> Result<(), Stop> {
        let waiting = self.facts.waiting_change_sets(self.place, &stack.id)?;
        if !waiting.is_empty() {
            finding.side_effects.extend(waiting.iter().map(|name| deleting_change_set(name)));
            finding.hold(Hold::WaitingChangeSet(waiting.to_vec()));
        }
        Ok(())
    }
}
