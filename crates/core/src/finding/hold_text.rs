//! Each hold in words: why nothing was done, then what a person can do about it.

use std::fmt;

use super::{DetachedStack, Hold};
use crate::{
    model::AccountId,
    text::{count, list},
};

impl Hold {
    /// With the name of the account that it mentions, if it mentions one.
    pub fn describe(&self, label: impl Fn(&AccountId) -> String) -> String {
        match self {
            Self::Canary(account) => format!(
                "the same change went to {} first, and has not worked there. Put that account right, or approve",
                label(account)
            ),
            Self::Ignored(None) => "an `ignore` entry of the policy covers it".into(),
            Self::Ignored(Some(reason)) => format!("an `ignore` entry of the policy covers it: {reason}"),
            Self::ControlTower => "Control Tower owns this set. Repair it there".into(),
            Self::NoTargets => "the policy does not say where this set belongs. Give it `targets`, and run \
                `stackmend policy push`"
                .into(),
            Self::ReportMode => {
                "the policy has it in report mode, so nothing is changed. To have it repaired, set \
                the mode to approve or auto, and run `stackmend policy push`"
                    .into()
            }
            Self::Paused => {
                "stackmend is paused here. `stackmend status` shows the pause, and `stackmend resume` lifts it"
                    .into()
            }
            Self::Blocked(reason) => reason.clone(),
            Self::Inert => {
                "CloudFormation says that the difference changes no resource, so nothing needs doing".into()
            }
            Self::Unread(read_error) => format!("the repair cannot be shown to be safe: {read_error}"),
            Self::Protected => {
                "the account is, or was, in the policy's `protected` list. Approve only if the move \
                or the change was meant"
                    .into()
            }
            Self::DataLoss(resources) => {
                format!("it could destroy data in {}. Save what is needed, then approve", list(resources))
            }
            Self::KeepsAccess(resources) => format!(
                "keeping the data would also leave {} in the account, outside any stack, and that gives access to it. \
                 Approve, then delete or narrow what is no longer needed",
                list(resources)
            ),
            Self::KeptDataImports(resources) => format!(
                "{}, which an earlier removal kept, uses something of this stack that would be deleted. Once it no \
                 longer does, run `stackmend forget` for it, or approve",
                list(resources)
            ),
            Self::BackInScope { import_command } => format!(
                "the account is in the set's scope again, so the old stack may be wanted. To take it back, remove any new \
                 stack instance there and run `{import_command}`. Approve to remove it"
            ),
            Self::RetainedByOther => {
                "someone other than auto-deployment may have removed the stack instance, and kept its stack on purpose. \
                 Ask them before you approve"
                    .into()
            }
            Self::NameInLedger { resource, set } => format!(
                "the name of {resource} is taken by a resource that a stack of {set} left in the account, and that \
                 `stackmend status` lists. Either delete that resource and run `stackmend forget` for it, or give the \
                 new one another name, or import it into a stack and that stack into the set. Approve if it is gone"
            ),
            Self::AccountWide(resources) => format!(
                "only this region's stack has {}, which other regions or accounts may rely on. Approve only if \
                 they do not",
                list(resources)
            ),
            Self::RoleInUse { role, users } => format!(
                "it would delete {role}, which is still needed by {}. Remove those stacks or stack instances \
                 first, or give them another role",
                list(users)
            ),
            Self::OutputInUse(readers) => format!(
                "the stack's outputs are read with Fn::GetStackOutput by {}, and CloudFormation would not tell those \
                 stacks of the deletion. Change or remove them first, or approve",
                list(readers)
            ),
            Self::RemovedByOther => {
                "someone else removed the stack instance. If that was meant, take it out of the \
                policy. If not, approve"
                    .into()
            }
            Self::SecretOverride(keys) => format!(
                "the instance needs an override of {} whose value stackmend cannot know: a removed instance's NoEcho \
                 value, or one that only Terraform has. Have Terraform create it, or approve and then set the override",
                list(keys)
            ),
            Self::QuestionMarks(texts) => format!(
                "it would send back {}, in which AWS may have put a ? for a character beyond ASCII. Approve if every \
                 ? there is meant",
                list(texts)
            ),
            Self::NotTried(last) => {
                format!("the repair could not be tried, and is tried again later or on approval. It {last}")
            }
            Self::Uncovered => {
                "no pushed policy ever included it, so someone may have put it there on purpose. Ask \
                them before you approve"
                    .into()
            }
            Self::TargetRemoved => {
                "someone else removed the OU or the region from the set. Ask them whether that \
                was meant before you approve"
                    .into()
            }
            Self::Cap { accounts, limit } => format!(
                "{} would lose stacks or resources within a day, and the cap is {limit} \
                 (`limits.removal_accounts_per_day`). Approve if all of that is meant",
                count(*accounts, "account")
            ),
            Self::Fight(None) => {
                "three attempts in 24 hours did not last. Find what undoes them, then approve".into()
            }
            Self::Fight(Some(who)) => {
                format!(
                    "three attempts in 24 hours did not last; last, {who}. Stop that caller, then approve"
                )
            }
            Self::Exhausted(last) => {
                format!("every repair has been tried, and approving tries again. The last one {last}")
            }
            Self::SideEffects(effects) => {
                format!("the change set also {}. Approve if that is acceptable", list(effects))
            }
            Self::ComesBackEmpty(resources) => {
                format!("{} would come back empty. Approve only if it cannot be recovered", list(resources))
            }
            Self::Leftovers(resources) => format!(
                "the set's template retains {} under a fixed name. If it outlived the stack, remove it, then approve",
                list(resources)
            ),
            Self::Rollout => {
                "it would deploy an update of the set that has not reached this account, and that \
                someone may be holding back. Ask the set's owner before you approve"
                    .into()
            }
            Self::CauseRemains => {
                "another try would fail in the same way. Remove the cause, then approve".into()
            }
            Self::Unasked => {
                "the account has not just moved or joined, so an account filter of the set may leave it \
                out on purpose. Check that before you approve"
                    .into()
            }
            Self::NeedsApproval(allowance) => {
                format!("the policy does not list {allowance} under `allow`, so it needs approval")
            }
            Self::ApproveMode => "the policy has it in approve mode, so every repair needs approval".into(),
            Self::EarlierMode(mode) => format!(
                "something would be lost, and it was in {mode} mode before the account's move or the change of \
                 the policy. Approve only if that loss was meant"
            ),
            Self::Rejected(who) => {
                format!(
                    "this repair, or its loss, was rejected by {who}. It runs only if a plan made since then is approved"
                )
            }
            Self::WaitingChangeSet(names) => format!(
                "the stack has the change set {} waiting, which CloudFormation deletes when another is executed. \
                 Have its owner execute or delete it, or approve",
                list(names)
            ),
            Self::DetachedStack(stack) => stack.to_string(),
            Self::ExportInUse { export, importers } => {
                format!(
                    "{} imports {export}, so the stack cannot be deleted. Remove that import",
                    list(importers)
                )
            }
            Self::NameCollision { resource, set } => {
                format!(
                    "the name of {resource} is still taken by the stack of {set}. See to that stack first"
                )
            }
            Self::InstancesRecorded(number) => format!(
                "removing the OU from the set would also detach {} under it. Those have to go first",
                count(*number, "stack instance")
            ),
            Self::Dependency(first) => format!("{first} has to be dealt with first"),
            Self::Calendar { opens: Some(opens), because } => format!(
                "{because}, so it waits until {opens:.0}. If it is urgent, approve with --now and --reason"
            ),
            Self::Calendar { opens: None, because } => {
                format!("{because}, and no opening is in sight. Change the policy, or approve with --now and --reason")
            }
            Self::Grace(until) => {
                format!("the account has just moved or joined, so it waits until {until:.0}")
            }
            Self::Backoff(until) => format!("the last try failed, and the next is due at {until:.0}"),
            Self::Busy => "another operation is running on the set, so it waits for that to end".into(),
            Self::Queued => "another repair goes first".into(),
            Self::NotInPlan => "it was not among the approved actions, so it waits for a later run".into(),
        }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe(ToString::to_string))
    }
}

impl fmt::Display for DetachedStack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ImportFailed { to_import, import_command } => write!(
                f,
                "the import of the stack {to_import} failed. Remove the cause, then import it again with `{import_command}`"
            ),
            Self::Named(name) => {
                write!(f, "the detached stack {name} is still there. Delete it, or import it into the set")
            }
            Self::Importable { name, import_command } => write!(
                f,
                "the detached stack {name} is still there. Either delete it, and a new one is created, or take it \
                 back with `{import_command}`. An imported stack's parameters change only through overrides, and \
                 a stack with a NoEcho parameter cannot be imported"
            ),
        }
    }
}
