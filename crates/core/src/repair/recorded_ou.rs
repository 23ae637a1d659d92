//! AWS may skip or refuse an account that has left the OU under which its instance is recorded.

use crate::{
    finding::{FailureClass, Finding, Outcome},
    model::{Account, has_left},
};

/// The outcome of a request that did not get to the instance, if that can be the reason. `what` says what AWS did.
pub fn passed_over(planned: &Finding, account: Option<&Account>, what: &str) -> Option<Outcome> {
    let ou = planned
        .action
        .as_ref()?
        .recorded_ou()
        .filter(|ou| account.is_some_and(|account| has_left(Some(ou), account)))?;
    Some(match planned.under_root {
        None => Outcome::Failed {
            reason: format!("the account has left {ou}, under which its instance is recorded, and {what}"),
            class: FailureClass::LeftRecordedOu,
        },
        Some(_) => Outcome::Failed {
            reason: format!(
                "the account has left {ou}, under which its instance is recorded, and under the root too {what}. Run \
                 `stackmend pause --account {account}`, move the account back to that OU, update or delete the \
                 instance there with AccountFilterType INTERSECTION, move it out again, and run \
                 `stackmend resume --account {account}`",
                account = account?.id
            ),
            class: FailureClass::OutOfReach,
        },
    })
}
