//! What CloudFormation would refuse, or leave half done, is not tried.

use crate::{
    facts::{InstanceView, Probe, Stop},
    finding::{Finding, Hold},
    model::{Instance, InstanceState, Stack, StackState},
};

impl InstanceView<'_> {
    /// Holds an update that CloudFormation would refuse, so that its failure is no step towards a rebuild.
    pub(super) fn updatable_stack(
        &self,
        instance: &Instance,
        finding: &mut Finding,
    ) -> Result<Option<&Stack>, Stop> {
        let stack = self.settled_stack(instance)?;
        let refuses = |stack: &&Stack| match stack.state() {
            StackState::Healthy => false,
            StackState::Retryable => instance.state != InstanceState::Failed,
            StackState::InProgress | StackState::RollbackFailed | StackState::Broken => true,
        };
        if let Some(stack) = stack.filter(refuses) {
            finding.hold(Hold::Dependency(format!("the stack's status {}", stack.status)));
        }
        Ok(stack)
    }

    pub(super) fn check_deletion(&self, finding: &mut Finding, stack: &Stack) -> Result<(), Stop> {
        if stack
            .termination_protection
            .ok_or_else(|| Stop::Need(Probe::Stack(self.place.clone(), stack.id.clone())))?
        {
            finding.hold(Hold::Blocked("the stack has termination protection".into()));
        }
        if stack.in_progress() {
            finding.hold(Hold::Dependency(format!("the stack's status {}", stack.status)));
        }
        self.guard_outputs(finding, stack)?;
        self.guard_imports_of_kept_data(finding, stack)?;
        if finding.keeps_data {
            self.guard_kept_data(finding, stack)?;
        }
        for export in stack.exports.values() {
            let importers = self.facts.importers(self.place, export)?;
            if !importers.is_empty() {
                finding.hold(Hold::ExportInUse {
                    export: self.export_name(export, stack)?,
                    importers: importers.to_vec(),
                });
            }
        }
        Ok(())
    }
}
