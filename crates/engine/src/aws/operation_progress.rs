//! How far a long operation has got.

use aws_sdk_cloudformation::types::{OperationResultFilter, OperationResultFilterName};
use jiff::SignedDuration;
use stackmend_core::model::{Digest, Operation, OperationProgress, SetRef, StackSet};

use super::{Aws, CallError, stack_sets::call_as};

const ACTION: &str = "cloudformation:ListStackSetOperationResults";
/// A younger operation is not worth the calls.
const WATCHED_AFTER: SignedDuration = SignedDuration::from_hours(1);

impl Aws {
    /// Any later operation is queued behind the oldest, or runs beside it.
    pub async fn progress(
        &self,
        StackSet { set, managed_execution, auto_deployment, .. }: &StackSet,
        operations: &[Operation],
    ) -> Result<Option<OperationProgress>, CallError> {
        let now = self.host.now();
        let long = operations.iter().filter(|it| it.has_run_for(WATCHED_AFTER, now));
        let Some(operation) = long.min_by_key(|it| it.created) else { return Ok(None) };
        let running = self.first_results(set, operation, "RUNNING").await?;
        let has_finished_any = !self.first_results(set, operation, "SUCCEEDED").await?.is_empty()
            || !self.first_results(set, operation, "FAILED").await?.is_empty();
        let may_have_queued = *managed_execution || *auto_deployment;
        let ends = operations.iter().filter(|_| may_have_queued).filter_map(|it| it.ended);
        let began = ends.fold(operation.created, Ord::max);
        let since = if has_finished_any { now } else { began };
        Ok(Some(OperationProgress { operation: operation.id.clone(), running: Digest::of(&running), since }))
    }

    /// The accounts and regions on the first page that has any.
    async fn first_results(
        &self,
        set: &SetRef,
        operation: &Operation,
        status: &str,
    ) -> Result<Vec<[Option<String>; 2]>, CallError> {
        let filter = OperationResultFilter::builder()
            .name(OperationResultFilterName::OperationResultStatus)
            .values(status);
        let request = (self.cloudformation.list_stack_set_operation_results())
            .stack_set_name(set.id.name())
            .call_as(call_as(set))
            .operation_id(operation.id.as_str())
            .filters(filter.build());
        let mut token = None;
        loop {
            let page =
                self.call(ACTION, None, || request.clone().set_next_token(token.clone()).send()).await?;
            let mut places =
                Vec::from_iter(page.summaries.into_iter().flatten().map(|it| [it.account, it.region]));
            token = page.next_token.filter(|token| !token.is_empty());
            if token.is_none() || !places.is_empty() {
                places.sort();
                return Ok(places);
            }
        }
    }
}
