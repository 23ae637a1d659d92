//! Whether only listed plain stacks were changed, only gently, and whether their faults were seen to.

use jiff::SignedDuration;
use serde_json::Value;
use stackmend_sim::{Actor, Call, Change, Outcome};

use super::{Oracle, Rule, differences::Situation, order::UNDER_WAY, writes::is_in_force};
use crate::{
    REGIONS,
    policy::{LISTED_STACK, Mode, Policy},
    world::{AccountRegion, World, can_be_saved},
};

/// The longest invocation: no read before a request is older.
const READS_LAST: SignedDuration = SignedDuration::from_mins(15);

fn name(stack: &str) -> &str {
    stack.split('/').nth(1).unwrap_or(stack)
}

fn part(stack: &str, position: usize) -> &str {
    stack.split(':').nth(position).unwrap_or_default()
}

pub fn is_plain(stack: &str) -> bool {
    !name(stack).starts_with("StackSet-")
}

pub fn plain_stack_of(call: &Call) -> Option<&str> {
    call.params["StackName"].as_str().filter(|stack| is_plain(stack))
}

/// None if it is not listed.
fn mode_of(stack: &str, world: &World, policy: &Policy) -> Option<Mode> {
    let ((ou, mode), member) = (policy.listed_stack.as_ref()?, world.accounts.get(part(stack, 4))?);
    let is_listed =
        name(stack) == LISTED_STACK && part(stack, 3) == REGIONS[0] && member.ancestry.contains(ou);
    (is_listed && member.is_active()).then_some(*mode)
}

impl Situation<'_> {
    /// Whether a plain stack that the policy lists reads an output of this instance's stack.
    pub fn has_listed_reader(&self, place: &AccountRegion) -> bool {
        let mut readers = self.stack(place).into_iter().flat_map(|stack| &stack.readers);
        readers.any(|reader| mode_of(reader, self.world, self.policy).is_some())
    }
}

fn is_about(finding: &Value, stack: &str) -> bool {
    finding["stack"] == name(stack)
        && finding["account"] == part(stack, 4)
        && finding["region"] == part(stack, 3)
}

impl Oracle<'_> {
    pub(super) fn check_plain_stacks(&mut self) {
        let evidence = self.evidence;
        for call in evidence.calls.iter().filter(|call| call.write) {
            plain_stack_of(call).into_iter().for_each(|stack| self.check_write_to_plain_stack(call, stack));
        }
        for claim in evidence.outcome_events.iter().map(|event| &event.detail) {
            let mut effects =
                evidence.effects.iter().filter(|effect| matches!(effect.cause.actor, Actor::Api(_)));
            let is_true = claim["stack"].is_null()
                || claim["outcome"] != "repaired"
                || effects.any(|effect| {
                    matches!(effect.change, Change::ResourceRestored(_))
                        && effect.subject.stack_id.as_ref().is_some_and(|stack| is_about(claim, stack))
                });
            self.require(Rule::ClaimIsTrue, is_true, || format!("nothing bears out {claim}"));
        }

        for effect in evidence.effects.iter().filter(|effect| matches!(effect.cause.actor, Actor::Api(_))) {
            let Some(stack) = effect.subject.stack_id.as_ref().filter(|stack| is_plain(stack)) else {
                continue;
            };
            let rule = match &effect.change {
                Change::ResourceReverted(_) => Rule::OutsideEditsAreKept,
                Change::ResourceRestored(resource) if can_be_saved(&resource.resource_type) => {
                    Rule::DataIsKept
                }
                _ => continue,
            };
            let mut approved = evidence.approvals.iter().flat_map(|approval| &approval.findings);
            self.require(rule, approved.any(|it| is_about(it, stack)), || {
                format!("nobody asked for {:?} in {stack}", effect.change)
            });
        }

        let (last, policy) =
            (&evidence.closing[1], &evidence.pushes.last().expect("a policy was pushed").policy);
        let open = last.output["open"].as_array().expect("the output lists what is open");
        let damaged = last.world.damaged_plain_stacks.iter();
        let listed: Vec<_> = damaged.filter(|stack| mode_of(stack, &last.world, policy).is_some()).collect();
        for stack in &listed {
            let is_held = open.iter().any(|finding| is_about(finding, stack) && finding["held"].is_string());
            self.require(Rule::NoFaultIsOverlooked, is_held, || {
                format!("{stack} lacks a resource, and is not held")
            });
        }
        for finding in open.iter().filter(|finding| finding["stack"].is_string()) {
            // Nobody edits a plain stack.
            let is_true =
                finding["kind"] != "resource-modified" && listed.iter().any(|stack| is_about(finding, stack));
            self.require(Rule::OpenFindingIsTrue, is_true, || format!("this is not so: {finding}"));
            for stack in listed.iter().filter(|stack| is_about(finding, stack)) {
                for hold in finding["holds"].as_array().into_iter().flatten() {
                    let is_true =
                        self.is_true_of_plain_stack(hold["code"].as_str().unwrap_or_default(), stack);
                    self.require(Rule::HoldIsTrue, is_true, || {
                        format!("{} is not true of {finding}", hold["code"])
                    });
                }
            }
        }
    }

    fn is_true_of_plain_stack(&self, code: &str, stack: &str) -> bool {
        let evidence = self.evidence;
        let (world, policy) =
            (&evidence.closing[1].world, &evidence.pushes[evidence.pushes.len() - 1].policy);
        let tried =
            evidence.calls.iter().filter(|call| call.api == "CreateChangeSet").filter_map(plain_stack_of);
        let (here, elsewhere): (Vec<_>, Vec<_>) = tried.partition(|tried| *tried == stack);
        let mut denied = evidence.calls.iter().filter(|call| call.outcome == Outcome::Error("AccessDenied"));
        match code {
            "ignored" => policy.ignored_account.as_deref() == Some(part(stack, 4)),
            "report-mode" => mode_of(stack, world, policy) == Some(Mode::Report),
            "approve-mode" => mode_of(stack, world, policy) == Some(Mode::Approve),
            "rejected" => {
                evidence.rejections.iter().flat_map(|it| &it.findings).any(|it| is_about(it, stack))
            }
            "blocked" | "comes-back-empty" => world.stacks_with_something_to_save.contains(stack),
            "side-effects" => world.stacks_that_would_be_scaled_in.contains(stack),
            "fight" => here.len() >= 3,
            "exhausted" => !here.is_empty(),
            "canary" => elsewhere.iter().any(|other| world.damaged_plain_stacks.contains(*other)),
            "not-tried" => {
                let rolled_back = evidence.steps.iter().any(|(_, step)| {
                    step.starts_with("deny-deployments") || step.starts_with("failing-update")
                });
                !here.is_empty() && rolled_back
                    || denied.any(|call| !here.is_empty() || call.params.to_string().contains(part(stack, 4)))
            }
            _ => false,
        }
    }

    fn check_write_to_plain_stack(&mut self, call: &Call, stack: &str) {
        let evidence = self.evidence;
        let mut require =
            |rule, holds, why| self.require(rule, holds, || format!("{} on {stack} {why}", call.api));
        let keeps_its_definition = call.params["ChangeSetType"] == "UPDATE"
            && call.params["UsePreviousTemplate"] == "true"
            && call.params["RoleARN"].is_null();
        let is_follow_up = ["ExecuteChangeSet", "DeleteChangeSet"].contains(&call.api.as_str());
        require(Rule::PlainStackIsOnlyRestored, is_follow_up || keeps_its_definition, "is no restore");

        let is_paused = evidence.pauses.iter().any(|pause| {
            pause.began + UNDER_WAY < call.at
                && pause.ended.is_none_or(|ended| call.at < ended)
                && pause.account.as_ref().is_none_or(|account| account == part(stack, 4))
        });
        require(Rule::PauseIsObeyed, !is_paused, "came during a pause");

        // A change set is judged as of its creation.
        let is_first = |first: &&Call| first.params["ChangeSetName"] == call.params["ChangeSetName"];
        let began = evidence.calls.iter().find(is_first).filter(|_| is_follow_up).unwrap_or(call).at;
        let first =
            evidence.worlds.partition_point(|world| world.since <= began - READS_LAST).saturating_sub(1);
        let worlds = evidence.worlds[first..].iter().take_while(|world| world.since <= began);
        // No push of a history changes the entry.
        let mode = worlds.filter_map(|world| mode_of(stack, world, &evidence.pushes[0].policy)).next();
        require(Rule::UnlistedStackIsNeverChanged, mode.is_some(), "reaches a stack that is not listed");
        let is_approved = evidence.approvals.iter().any(|approval| {
            approval
                .findings
                .iter()
                .any(|it| is_about(it, stack) && is_in_force(evidence, approval, it, began))
        });
        let is_permitted = match mode {
            Some(Mode::Report) => false,
            Some(Mode::Approve) => is_approved,
            Some(Mode::Auto) | None => true,
        };
        require(Rule::WriteIsPermitted, is_permitted, "is not permitted");
    }
}
