//! The guards, a file for each harm. Each reads what an action does, never what it is called, and adds a hold.
//!
//! Those on one action are called from `preflight`, and those that need the other findings from `round::decide`.
//! `repair::checker` judges each request once more, and shares no code with them on purpose.

mod account_wide;
mod calendar;
mod canary;
mod cap;
mod data_loss;
mod grace;
mod ignored;
mod keep_data;
mod ledger;
mod mode;
mod order;
mod others_overrides;
mod output_in_use;
mod pending_moves;
mod protected;
mod question_marks;
mod rebuild;
mod refusals;
mod rejected;
mod role_in_use;
mod side_effects;
mod tagging;
mod unread_records;
mod waiting_change_set;

use std::collections::BTreeMap;

pub(crate) use self::{
    account_wide::hold_for_other_regions,
    canary::release_canaries,
    order::{hold_for_prerequisites, queue},
};
pub use self::{
    cap::{Cap, losing_account},
    ignored::apply_selectors,
    pending_moves::PendingMoves,
    protected::Whereabouts,
    tagging::TagGuard,
    unread_records::UnreadGuards,
};
use crate::{
    facts::{InstanceView, Stop},
    finding::{Action, Finding, HoldCode},
    model::{AccountId, Instance, Resource},
};

type ByAccount<'a> = BTreeMap<&'a AccountId, Vec<&'a Finding>>;

fn by_account<'a>(findings: &'a [Finding], elsewhere: &[&'a Finding]) -> ByAccount<'a> {
    let mut by_account = ByAccount::new();
    for finding in findings.iter().chain(elsewhere.iter().copied()).filter(|finding| !finding.is_ignored()) {
        if let Some(account) = finding.key.account() {
            by_account.entry(account).or_default().push(finding);
        }
    }
    by_account
}

fn names<'a>(resources: impl IntoIterator<Item = &'a Resource>) -> Vec<String> {
    resources.into_iter().map(Resource::to_string).collect()
}

impl InstanceView<'_> {
    pub(crate) fn preflight(
        &self,
        action: &mut Action,
        finding: &mut Finding,
        instance: &Instance,
        is_idle: bool,
    ) -> Result<(), Stop> {
        let read_member = self.occasion.reads_member() && !is_idle;
        finding.impact.resources =
            if read_member { self.read_effects(action, instance)? } else { self.estimate_effects(action)? };
        // The stack may lack what the set's template has, so people are warned of data only once it is seen.
        let is_worth_a_read = self.occasion.reads_member() && is_idle && !finding.is_held_by(HoldCode::Grace);
        if is_worth_a_read && !self.view.data_at_stake(&finding.impact).is_empty() {
            match self.read_effects(action, instance) {
                Ok(effects) => finding.impact.resources = effects,
                Err(Stop::Unknown(_)) => {}
                Err(need) => return Err(need),
            }
        }
        self.guard_data(action, finding)?;
        if !is_idle {
            let stack = action.stack().filter(|_| read_member && !finding.impact.resources.is_empty());
            let stack = stack.map_or(Ok(None), |id| self.settled(id))?;
            self.guard_account_wide(action, stack, finding)?;
            self.guard_roles(action, stack, finding)?;
        }
        if !read_member {
            return Ok(());
        }
        match action {
            Action::DeleteInstance { deletes_stack, .. } => match self.settled_stack(instance)? {
                Some(stack) => self.check_deletion(finding, stack)?,
                None => *deletes_stack = false,
            },
            Action::DeleteStack { .. } => {
                if let Some(stack) = self.settled_stack(instance)? {
                    self.check_deletion(finding, stack)?;
                }
            }
            Action::RebuildInstance { deletes_stack, .. } => match self.settled_stack(instance)? {
                Some(stack) => self.check_rebuild(finding, instance, stack)?,
                None => {
                    *deletes_stack = false;
                    self.check_leftovers(finding)?;
                }
            },
            Action::RestoreResource { resources, .. } => {
                if let Some(stack) = self.updatable_stack(instance, finding)? {
                    *resources = self.check_restore(finding, stack)?;
                }
            }
            Action::RevertResource { resources, .. } => {
                if let Some(stack) = self.updatable_stack(instance, finding)? {
                    *resources = self.check_revert(finding, stack)?;
                }
            }
            Action::UpdateInstance { .. } | Action::ClearOverride { .. } | Action::SyncStack { .. } => {
                self.updatable_stack(instance, finding)?;
            }
            Action::ContinueRollback { .. }
            | Action::RetainResources { .. }
            | Action::CreateInstance(_)
            | Action::DetachInstance { .. }
            | Action::DropTarget { .. }
            | Action::TagSet { .. } => {}
        }
        if action.repair().uses_change_set()
            && let Some(stack) = self.settled_stack(instance)?
        {
            self.check_waiting_change_sets(finding, stack)?;
        }
        Ok(())
    }
}
