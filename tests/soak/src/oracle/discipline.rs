//! How the pipeline went about it: proof (5), once only (8), no fights (9) and rates (10).

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use stackmend_beds::Function;
use stackmend_sim::Call;

use super::{Oracle, Rule, Verb, Write, reads::was_answered, situations, writes::set_of};
use crate::world::AccountRegion;

/// Latency varies, so two requests can arrive closer together than they were sent.
const JITTER_SECONDS: f64 = 0.1;

impl<'a> Oracle<'a> {
    pub(super) fn check_once(&mut self, write: &Write<'a>) {
        let is_change_set = write.verb.is_change_set();
        // The token of a call on a stack is that stack's alone.
        let shares_ids = |other: &Write| write.verb != Verb::DeleteStack || other.places == write.places;
        let is_repeat = !is_change_set
            && self.writes.iter().any(|w| w.index < write.index && w.id == write.id && shares_ids(w));
        self.require(Rule::OperationIdIsNew, !is_repeat, || format!("{write} uses an operation id again"));
        self.require(Rule::SetIsIdle, write.ever(|s| !s.set.is_busy), || {
            format!("{write} went to a busy set")
        });

        // Taking the lease comes before the listing, so a write to the lease after it is the intent.
        let calls = self.evidence.journal.calls.iter().take_while(|call| call.at < write.call.at);
        let of_repair =
            calls.filter(|call| call.at >= write.fresh_from && call.caller == Some(Function::Repair));
        let is_stored = (of_repair.filter(|call| call.request.contains(write.set)))
            .skip_while(|call| call.action != "ListStackInstances")
            .any(|call| call.is_write() && call.status == 200 && call.request.starts_with("lease"));
        self.require(Rule::IntentIsStoredFirst, is_stored, || format!("{write} was not stored first"));
    }

    /// Each repair that was announced as done must have been true before the set's next repair began.
    pub(super) fn check_claims(&mut self) {
        let evidence = self.evidence;
        for claim in evidence
            .outcome_events
            .iter()
            .map(|e| &e.detail)
            .filter(|d| d["outcome"] == "repaired" && d["stack"].is_null())
        {
            let write = self.writes.iter().find(|write| claim["operation_id"] == write.id);
            let is_true = write.is_some_and(|write| {
                let mut later =
                    self.writes.iter().filter(|next| next.index > write.index && next.set == write.set);
                let next = later.find(|next| next.id != write.id && next.verb != Verb::FollowUp);
                let (end, until) =
                    next.map_or((evidence.calls.len(), Timestamp::MAX), |n| (n.index, n.call.at));
                let ended = write.operation.and_then(|operation| operation.ended).unwrap_or(write.call.at);
                let start = evidence.calls.partition_point(|call| call.at < ended).max(write.index + 1);
                let was_read = evidence.calls[start.min(end)..end].iter().any(|call| {
                    call.api == "ListStackInstances"
                        && was_answered(call)
                        && set_of(evidence, call) == Some(write.set)
                });
                was_read
                    && situations(evidence, write.set, start + 1..end, ended..until)
                        .iter()
                        .any(|s| !s.confirms(claim))
            });
            self.require(Rule::ClaimIsTrue, is_true, || format!("nothing bears out {claim}"));
        }
    }

    pub(super) fn check_fights(&mut self) {
        let mut attempts: BTreeMap<(&str, &AccountRegion, String), Vec<Timestamp>> = BTreeMap::new();
        let made: Vec<_> = self.writes.iter().filter(|write| self.was_carried_out(write)).collect();
        for write in made {
            let Some(now) = write.situations.last() else { continue };
            for place in write
                .places
                .iter()
                .filter(|place| self.rebuild_before(write, place).is_none())
                .collect::<Vec<_>>()
            {
                let instance = now.instance(place);
                let fault = format!(
                    "{:?}",
                    (
                        now.faults_at(place),
                        (
                            &now.set.definition.template.body,
                            &now.set.definition.parameters,
                            &now.set.definition.tags
                        ),
                        (now.declared_tier(place), instance.map(|i| (&i.overrides, &i.reason))),
                        now.stack(place).map(|stack| (&stack.deleted_resources, &stack.edited_resources)),
                    )
                );
                let times = attempts.entry((write.set, place, fault)).or_default();
                times.retain(|at| write.call.at.duration_since(*at) < SignedDuration::from_hours(24));
                // A person has acted, even if what they approved was refused before any request.
                let names_it = |finding: &Value| {
                    finding["stack_set"] == write.set && super::place_of(finding).as_ref() == Some(place)
                };
                let mut approvals = self.evidence.approvals.iter().filter(|given| given.at < write.call.at);
                if let Some(approval) = approvals.rfind(|given| given.findings.iter().any(names_it)) {
                    times.retain(|at| *at > approval.at);
                }
                times.push(write.call.at);
                if write.is_approved(place) {
                    times.clear();
                }
                let count = times.len();
                self.require(Rule::ThreeAttemptsADay, count <= 3, || {
                    format!("{write} is attempt {count} at {place:?}")
                });
            }
        }
    }

    /// A change set's name makes a repeated request the same attempt.
    fn was_carried_out(&self, write: &Write) -> bool {
        let is_first = || !self.writes.iter().any(|w| w.id == write.id && w.index < write.index);
        write.is_attempt
            && !write.is_second_try
            && (!write.verb.is_change_set() || is_first())
            && !self.leads_to_a_deletion(write)
    }

    /// Fills a bucket at half of each quota, and takes each request from it.
    pub(super) fn check_rates(&mut self) {
        let mut buckets = BTreeMap::new();
        for call in &self.evidence.calls {
            let Some((rate, burst)) = quota(call) else { continue };
            let (rate, burst) = (rate / 2.0, burst / 2.0);
            let region = if call.service == "organizations" { "" } else { &call.region };
            let (tokens, at) =
                buckets.entry((&call.caller.account, region, &call.api)).or_insert((burst, call.at));
            *tokens = burst.min(*tokens + rate * call.at.duration_since(*at).as_secs_f64()) - 1.0;
            *at = call.at;
            self.require(Rule::HalfOfEachQuota, *tokens >= -rate * JITTER_SECONDS, || {
                format!("{} at {} goes over half of its quota", call.api, call.at)
            });
            *tokens = tokens.max(-rate * JITTER_SECONDS);
        }
    }
}

/// AWS's requests a second, and the burst.
fn quota(call: &Call) -> Option<(f64, f64)> {
    Some(match (call.service, call.api.as_str()) {
        ("sts", _) => return None,
        (_, "ListRoots" | "DescribeOrganization") => (1.0, 2.0),
        (_, "ListAccounts") => (8.0, 12.0),
        (_, "DescribeAccount") => (20.0, 30.0),
        ("organizations", _) => (5.0, 8.0),
        (_, "DescribeStacks" | "ListStackResources" | "GetTemplate") => (10.0, 10.0),
        _ => (2.0, 2.0),
    })
}
