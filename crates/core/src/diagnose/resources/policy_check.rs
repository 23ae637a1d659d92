//! Checks a policy resource, which has no drift detection, by reading what it is attached to.

use super::resource_check::{Nesting, ResourceCheck};
use crate::{
    diagnose::Examination,
    events::ResourceCall,
    facts::{Probe, attempted},
    finding::StackPart,
    model::{ReadError, Resource, StackState},
    template::{DeclaredPolicy, Deployment, PolicyState, principals::shows_deleted_principal},
};

impl<'a> Examination<'a> {
    /// `all` are the resources of the policy's stack.
    pub(super) fn check_policy(
        &self,
        at: &Nesting<'a>,
        resource: &Resource,
        all: &[Resource],
        check: &mut ResourceCheck<'a>,
    ) -> Result<(), Probe> {
        let (stack, name) = (at.stack(), at.name(resource));
        if stack.state() != StackState::Healthy {
            check.skip(
                StackPart::Resource(name),
                "a broken stack may show the policy of the update that failed",
            );
            return Ok(());
        }
        let template = match attempted(self.facts.template(self.place, &stack.id))? {
            Ok(template) => template,
            Err(error) => {
                check.fail(StackPart::Resource(name), error);
                return Ok(());
            }
        };
        let policy = DeclaredPolicy::of(
            resource,
            self.place,
            Deployment { template: &template, values: &stack.parameters },
            all,
        );
        let (mut worst, mut failure, mut is_gone_outside) = ((PolicyState::InSync, None), None, false);
        for holder in &policy.holders {
            match attempted(self.facts.policy(self.place, holder))? {
                Ok(actual) => {
                    let is_own = all.iter().any(|it| it.physical_id.as_deref() == Some(holder.id()));
                    is_gone_outside |= actual.is_none() && !is_own;
                    worst = worst.max((policy.compare(actual), actual));
                }
                Err(error) => {
                    failure = Some(ReadError { detail: self.quote(&error.detail, &at.stacks), ..error })
                }
            }
        }
        match (worst, failure) {
            ((PolicyState::Deleted, _), _) => {
                check.on_outside_holders.extend(is_gone_outside.then_some(name.logical_id));
                check.deleted.push(at.fault(resource, false, Vec::new()));
            }
            ((PolicyState::Modified, _), _) if self.ignores_edit(&name.logical_id, "PolicyDocument") => {
                check.skip(StackPart::SomeOf(name), "the policy ignores the edit of PolicyDocument")
            }
            ((PolicyState::Modified, actual), _) => {
                check.modified.push(at.fault(resource, false, vec!["PolicyDocument".into()]));
                let values = (policy.document(), actual.unwrap_or_default().to_owned());
                if shows_deleted_principal(&values.0, &values.1) {
                    check.lost_grants.push(name.logical_id);
                }
                check.values.push(self.changed_value(at, resource, "/PolicyDocument", values)?);
            }
            (_, Some(error)) => check.fail(StackPart::Resource(name), error),
            _ if !policy.has_all_holders => {
                let part = if policy.holders.is_empty() { StackPart::Resource } else { StackPart::SomeOf };
                check.skip(part(name), "it has no drift detection, and the template alone does not show all that it is attached to");
                let is_from_an_unread_holder = |deletion: &ResourceCall| {
                    deletion.inline_policy().is_some_and(|(holder, deleted)| {
                        policy.name.as_deref() == Some(deleted)
                            && policy.holders.iter().all(|it| it.id() != holder)
                    })
                };
                self.suspect_if(at, resource, check, is_from_an_unread_holder)?;
            }
            ((PolicyState::PartlyCompared, _), None) => check.skip(
                StackPart::SomeOf(name),
                "the policy is there, but the template alone does not show every value in its document",
            ),
            ((PolicyState::InSync, _), None) => {}
        }
        Ok(())
    }
}
