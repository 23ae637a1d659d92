//! Who made a call that CloudTrail recorded.

use super::Envelope;

const MAX_ACTOR_CHARS: usize = 256;

/// Fit to put in a message: one line, of bounded length.
pub(super) fn actor(event: Envelope) -> Option<String> {
    let actor = event.text("userIdentity.arn").or_else(|| event.text("userIdentity.invokedBy"))?;
    Some(actor.chars().filter(|c| !c.is_control()).take(MAX_ACTOR_CHARS).collect())
}

/// CloudFormation or StackSets made the call. The user agent is no evidence, since the caller chooses it.
pub(super) fn is_cloudformation(event: Envelope) -> bool {
    let is_service = |name: &str| {
        name == "cloudformation.amazonaws.com" || name.ends_with(".cloudformation.amazonaws.com")
    };
    let is_execution_role =
        |role: &str| role.starts_with("stacksets-exec-") || role == "AWSCloudFormationStackSetExecutionRole";
    event.text("userIdentity.invokedBy").is_some_and(is_service)
        || event.text("sourceIPAddress").is_some_and(is_service)
        || event.text("userIdentity.sessionContext.sessionIssuer.userName").is_some_and(is_execution_role)
}
