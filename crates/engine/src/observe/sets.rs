//! Reads one set's definition and operations.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use stackmend_core::{
    facts::SetView,
    model::{Digest, Operation, OperationProgress, OperationState, OuId, Region, SetRef, StackSet},
    policy::Targets,
};

use super::Context;
use crate::{Engine, Error, aws::CallError};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReadSet {
    pub set: StackSet,
    /// Newest first.
    pub operations: Vec<Operation>,
    #[serde(default)]
    pub progress: Option<OperationProgress>,
}

/// Stays the same while a set has no new operation. None while one is under way.
pub(super) fn quiet_since(operations: &[Operation]) -> Option<Digest> {
    let latest = operations.iter().take(5).map(|operation| (&operation.id, operation.created));
    (!ReadSet::any_in_progress(operations)).then(|| Digest::of(&Vec::from_iter(latest)))
}

impl ReadSet {
    /// None if the set is gone. The operations are read first, so that one which starts during the other
    /// reads shows as a change.
    pub async fn read(engine: &Engine, context: &Context, set: &SetRef) -> Result<Option<Self>, CallError> {
        let Some(operations) = Self::operations(engine, set).await? else { return Ok(None) };
        Self::read_definition(engine, context, set, operations).await
    }

    pub(crate) async fn operations(
        engine: &Engine,
        set: &SetRef,
    ) -> Result<Option<Vec<Operation>>, CallError> {
        if set.id.is_plain_stack() {
            return Ok(Some(Vec::new()));
        }
        match engine.aws.operations(set).await {
            Err(error) if error.is("StackSetNotFoundException") => Ok(None),
            operations => operations.map(Some),
        }
    }

    pub async fn read_definition(
        engine: &Engine,
        context: &Context,
        set: &SetRef,
        operations: Vec<Operation>,
    ) -> Result<Option<Self>, CallError> {
        if set.id.is_plain_stack() {
            return Ok(Some(Self {
                set: StackSet::of_plain_stacks(set.clone()),
                operations,
                progress: None,
            }));
        }
        let Some(mut set) = engine.aws.set(set).await? else { return Ok(None) };
        let rules = context.policy().and_then(|policy| policy.stack_sets.get(&set.set.id));
        // DescribeStackSet shows only the regions that have instances, under any OU, and a target may have more.
        let is_as_declared = |(ou, shown): (&OuId, &BTreeSet<Region>)| match rules
            .filter(|rules| rules.target_groups.is_empty())
            .map(|rules| &rules.targets)
        {
            Some(Targets::Declared { places, regions }) => {
                places.ous.contains(ou) && regions.is_subset(shown)
            }
            Some(Targets::Live | Targets::Unstated) | None => false,
        };
        if !set.targets.iter().all(is_as_declared) {
            engine.aws.read_target_regions(&mut set).await?;
        }
        let progress = Box::pin(engine.aws.progress(&set, &operations)).await?;
        Ok(Some(Self { set, operations, progress }))
    }

    pub fn is_busy(&self) -> bool {
        Self::any_in_progress(&self.operations)
    }

    pub fn any_in_progress(operations: &[Operation]) -> bool {
        operations.iter().any(|operation| operation.state == OperationState::InProgress)
    }

    pub async fn view(&self, engine: &Engine, context: &Context) -> Result<SetView, Error> {
        let mut view = context.view_of(self.set.clone(), engine.now());
        view.record = engine.store.set_record(&self.set.set.id).await?;
        view.busy = self.is_busy();
        view.progress = self.progress.clone().map(|now| now.after(view.record.progress.as_ref(), view.now));
        view.undone_recreation = Operation::last_undone_recreation(&self.operations);
        Ok(view)
    }
}

impl Context {
    /// Without the set's record and operations.
    pub fn view_of(&self, set: StackSet, now: jiff::Timestamp) -> SetView {
        let policy = self.policy.as_ref().map(|current| (current.policy.clone(), current.version));
        let mut view = SetView::new(set, policy, self.management_account.clone(), now);
        view.pause = self.pause.clone();
        view
    }
}
