//! Whether only listed plain stacks were changed, only gently, and whether their faults were seen to.

use jiff::SignedDuration;
use serde_json::Value;
use stackmend_sim::{Actor, Call, Change};

use super::{Oracle, Rule, order::UNDER_WAY};
use crate::{
    REGIONS,
    policy::{LISTED_STACK, Mode, Policy},
    world::World,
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

        let (last, policy) =
            (&evidence.closing[1], &evidence.pushes.last().expect("a policy was pushed").policy);
        let open = last.output["open"].as_array().expect("the output lists what is open");
        let damaged = last.world.damaged_plain_stacks.iter();
        let listed: Vec<_> = damaged.filter(|stack| mode_of(stack, &last.world, policy).is_some()).collect();
        for stack in listed.iter().filter(|_| last.output["findings"] == open.len()) {
            let is_held = open.iter().any(|finding| is_about(finding, stack) && finding["held"].is_string());
            self.require(Rule::NoFaultIsOverlooked, is_held, || {
                format!("{stack} lacks a resource, and is not held")
            });
        }
        for finding in open.iter().filter(|finding| finding["stack"].is_string()) {
            let is_true = listed.iter().any(|stack| is_about(finding, stack));
            self.require(Rule::OpenFindingIsTrue, is_true, || format!("this is not so: {finding}"));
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
        let mut approved = evidence.approvals.iter().filter(|it| it.at < call.at).flat_map(|it| &it.findings);
        let is_permitted = match mode {
            Some(Mode::Report) => false,
            Some(Mode::Approve) => approved.any(|finding| is_about(finding, stack)),
            Some(Mode::Auto) | None => true,
        };
        require(Rule::WriteIsPermitted, is_permitted, "is not permitted");
    }
}
