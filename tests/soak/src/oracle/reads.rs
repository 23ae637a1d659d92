//! Whether a request rests on reads that were made for it, after the lease was taken (1 and 12).

use std::collections::BTreeSet;

use stackmend_beds::Function;
use stackmend_sim::{Call, Outcome};

use super::{Oracle, Rule, Verb, Write, writes::set_of};
use crate::world::AccountRegion;

/// Whether AWS gave a true answer. "There is no such thing" is one.
pub fn was_answered(call: &Call) -> bool {
    match call.outcome {
        Outcome::Error(code) => code.contains("NotFound") || code == "ValidationError",
        outcome => outcome == Outcome::Ok,
    }
}

impl<'a> Oracle<'a> {
    /// What the repair function read in the invocation that sent `write`, once that had the set's lease.
    fn fresh_reads(&self, write: &Write) -> Vec<&'a Call> {
        let all = &self.evidence.journal.calls;
        let lease = all.iter().find(|call| {
            (call.at >= write.fresh_from && call.caller == Some(Function::Repair))
                && (call.is_write() && call.status == 200)
                && (call.request.starts_with("lease") && call.request.contains(write.set))
        });
        let Some(lease) = lease else { return Vec::new() };
        let callers = all.iter().filter(|call| SIMULATED.contains(&call.service.as_str()));
        let calls = self.evidence.calls[..write.index]
            .iter()
            .filter(|it| SIMULATED.contains(&it.service))
            .zip(callers);
        calls
            .filter(|(call, by)| call.at >= lease.at && by.caller == Some(Function::Repair))
            .map(|(call, _)| call)
            .collect()
    }

    pub(super) fn check_reads(&mut self, write: &Write<'a>) {
        let (evidence, reads) = (self.evidence, self.fresh_reads(write));
        let of_set = |api: &'static str| {
            reads.iter().filter(move |call| call.api == api && set_of(evidence, call) == Some(write.set))
        };
        let mut unread = Vec::new();
        // The last call, because a listing is complete only if its last page came.
        for api in ["DescribeStackSet", "ListStackSetOperations", "ListStackInstances"] {
            unread.extend((!of_set(api).next_back().is_some_and(|call| was_answered(call))).then_some(api));
        }
        for (account, region) in &write.places {
            let names_account =
                |call: &&&Call| was_answered(call) && call.params.to_string().contains(account);
            let mut of_account = reads.iter().filter(|call| call.api == "DescribeAccount");
            unread.extend(of_account.find(names_account).is_none().then_some("DescribeAccount"));
            let mut there =
                of_set("DescribeStackInstance").filter(|it| it.params.to_string().contains(region));
            let lacks_instance = write.verb == Verb::Detach && there.find(names_account).is_none();
            unread.extend(lacks_instance.then_some("DescribeStackInstance"));
        }

        let losing = self.places_of_losses(write);
        let deploys = matches!(
            write.verb,
            Verb::Delete
                | Verb::Update
                | Verb::Sync
                | Verb::ContinueRollback
                | Verb::Retain
                | Verb::DeleteStack
        );
        let at_risk: BTreeSet<&AccountRegion> =
            write.places.iter().filter(|_| deploys).chain(&losing).collect();
        for place in at_risk.into_iter().filter(|place| write.always(|s| s.stack(place).is_some())) {
            let is_of_stack = |call: &Call| {
                let named = call.params["StackName"].as_str();
                named.is_some()
                    && write.ever(|s| s.instance(place).and_then(|it| it.stack_id.as_deref()) == named)
            };
            for api in ["DescribeStacks", "GetTemplate", "ListStackResources"] {
                let last = reads.iter().rfind(|call| call.api == api && is_of_stack(call));
                let is_read = write.verb == Verb::Detach || last.is_some_and(|call| was_answered(call));
                unread.extend((!is_read).then_some(api));
            }
        }
        self.require(Rule::ReadsAreFresh, unread.is_empty(), || {
            format!("{write} was sent without {unread:?}")
        });
    }
}

/// Services whose calls are all in both the bed's list and the simulator's, in the same order.
const SIMULATED: [&str; 3] = ["cloudformation", "organizations", "sts"];
