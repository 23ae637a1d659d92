//! What to say of the grants that go with a deleted role or user.

use crate::{
    diagnose::Examination,
    facts::{Stop, attempted},
    model::{DriftStatus, Resource, Stack},
    template::principals::is_principal,
    text::list,
};

/// Drift detection is reported to pass over their policies, and stackmend does not read them.
const OFTEN_UNSEEN: [&str; 3] = ["AWS::KMS::Key", "AWS::KMS::ReplicaKey", "AWS::S3::BucketPolicy"];

/// A sentence on the `policies` that show a deleted principal.
pub(super) fn explanation(policies: &[String]) -> String {
    match policies {
        [] => String::new(),
        _ => format!(
            " A role or user that {} names was deleted, and AWS has put its unique id there. One of the same name \
             gets nothing until the policy is saved again with its ARN.",
            list(policies)
        ),
    }
}

impl Examination<'_> {
    /// A sentence on the grants to a deleted principal that drift detection does not show as lost. No later look
    /// can find them.
    pub(super) fn warning_of_unseen_grants(&self, stack: &Stack) -> Result<Option<String>, Stop> {
        let drift = self.facts.drift(self.place, &stack.id)?;
        let principals = Vec::from_iter(drift.deleted().filter(|it| is_principal(&it.type_name)));
        let is_unseen = |it: &&Resource| {
            OFTEN_UNSEEN.contains(&it.type_name.as_str())
                && matches!(drift.of(it), None | Some(DriftStatus::InSync | DriftStatus::Unknown(_)))
        };
        let resources = self.facts.resources(self.place, &stack.id).unwrap_or_default();
        let mut unseen = Vec::from_iter(resources.iter().filter(is_unseen));
        if principals.is_empty() || unseen.is_empty() {
            return Ok(None);
        }
        if let Ok(template) = attempted(self.facts.template(self.place, &stack.id)).map_err(Stop::Need)? {
            unseen.retain(|it| {
                principals.iter().any(|principal| template.grants_to(&it.logical_id, principal))
            });
        }
        Ok((!unseen.is_empty()).then(|| {
            format!(
                "Once the role or user is back, check the policy of {}. If it shows a unique id in place of the ARN, \
                 save it again with the ARN: drift detection does not show that.",
                list(unseen)
            )
        }))
    }
}
