//! A stack whose data is to be kept is deleted only once it retains that data. Access is not data.

use crate::{
    facts::{InstanceView, Stop},
    finding::{Finding, Hold},
    model::{Stack, StackState},
    template::{Deployment, Effect, ResourceEffect},
    text::redact,
};

const CREDENTIALS: [&str; 4] =
    ["AWS::IAM::AccessKey", "AWS::IAM::Group", "AWS::IAM::ServiceSpecificCredential", "AWS::IAM::User"];

impl InstanceView<'_> {
    pub(super) fn guard_kept_data(&self, finding: &mut Finding, stack: &Stack) -> Result<(), Stop> {
        let access =
            self.facts.as_deployed(self.place, stack, |deployed| {
                let kept = finding.impact.resources.iter_mut().filter(|it| it.effect == Effect::Keep);
                Vec::from_iter(kept.filter_map(|it| {
                    self.describe_kept(it, stack, deployed).then(|| it.resource.to_string())
                }))
            })?;
        if !access.is_empty() {
            finding.hold(Hold::KeepsAccess(access));
        }
        if finding.impact.to_retain().is_empty() {
            return Ok(());
        }
        if stack.state() != StackState::Healthy {
            finding.hold(Hold::Dependency(format!("the stack's status {}", stack.status)));
        }
        if let Err(why) = self.view.retaining_edit(self.facts, self.place, stack, &finding.impact)? {
            finding.hold(Hold::Blocked(format!(
                "its data cannot be given `DeletionPolicy: Retain`, because {why}. Set that in the set's template, or \
                 choose another `on_removal`"
            )));
        }
        Ok(())
    }

    /// Notes what people are to be told of it. Returns whether it gives access to the account.
    fn describe_kept(&self, it: &mut ResourceEffect, stack: &Stack, deployed: Deployment) -> bool {
        let (principals, kept) =
            (deployed.outside_principals(self.place, &it.resource), it.kept.get_or_insert_default());
        let resolved = stack.resolved_values.values().map(String::as_str);
        let shown = |text: &String| redact::name(&self.redact(text, &[stack]), resolved.clone());
        kept.shown_id = it.resource.physical_id.as_ref().map(shown);
        kept.outside_principals = principals.iter().map(shown).collect();
        CREDENTIALS.contains(&it.resource.type_name.as_str())
            || it.resource.type_name == "AWS::IAM::Role" && !principals.is_empty()
    }
}
