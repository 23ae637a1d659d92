//! The order in which a set's owner deploys its regions. AWS keeps it on each operation, and not on the set.

use std::cmp::Reverse;

use aws_sdk_cloudformation::types::{StackSetOperationAction as Action, StackSetOperationSummary};
use stackmend_core::model::{Operation, OperationId, Region, SetRef};

use super::{
    Aws, CallError,
    stack_sets::{ENOUGH_OPERATIONS, call_as},
};

/// Bounds the reading of a set that a pipeline updates every hour.
const MOST_PAGES: usize = 5;
const PAGE: i32 = 100;

impl Aws {
    /// The `RegionOrder` of the latest deployment by someone else that ordered several regions, if any did.
    /// `recent` is what [`Self::operations`] gave.
    pub async fn last_region_order(
        &self,
        set: &SetRef,
        recent: &[Operation],
    ) -> Result<Vec<Region>, CallError> {
        const ACTION: &str = "cloudformation:ListStackSetOperations";
        let order = recent.iter().find_map(|operation| operation.region_order.clone());
        if order.is_some() || recent.len() < ENOUGH_OPERATIONS {
            return Ok(order.unwrap_or_default());
        }
        let request = self.cloudformation.list_stack_set_operations().stack_set_name(set.id.name());
        let request = request.call_as(call_as(set)).max_results(PAGE);
        let (mut operations, mut token) = (Vec::new(), None);
        for _ in 0..MOST_PAGES {
            let page =
                self.call(ACTION, None, || request.clone().set_next_token(token.clone()).send()).await?;
            operations.extend(page.summaries.into_iter().flatten());
            token = page.next_token.filter(|token| !token.is_empty());
            if token.is_none() {
                break;
            }
        }
        operations.sort_by_key(|operation| Reverse(operation.creation_timestamp));
        Ok(operations.iter().find_map(order_of).unwrap_or_default())
    }
}

pub(super) fn order_of(operation: &StackSetOperationSummary) -> Option<Vec<Region>> {
    let deploys = matches!(operation.action(), Some(Action::Create | Action::Update));
    let is_ours = operation.operation_id()?.parse::<OperationId>().is_ok_and(|id| id.is_ours());
    let order = operation.operation_preferences()?.region_order();
    (deploys && !is_ours && order.len() > 1)
        .then(|| order.iter().filter_map(|region| region.parse().ok()).collect())
}
