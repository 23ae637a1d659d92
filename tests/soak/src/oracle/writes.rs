//! The pipeline's write requests, each with what it could have known and what had been approved.

use jiff::Timestamp;
use serde_json::Value;
use stackmend_beds::Function;
use stackmend_sim::{Actor, Call, Effect, Operation, Outcome, Pairs, ROOT};

use super::{
    consent::is_rejected,
    differences::Situation,
    place_of,
    plain_stacks::{is_plain, plain_stack_of},
    situations,
};
use crate::{approvals::Approval, trial::Evidence, world::AccountRegion};

const ROLLBACK_SECONDS: i64 = 300;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Create,
    Update,
    Delete,
    Detach,
    DropTarget,
    Tag,
    /// A drift-aware change set, which restores and reverts alike.
    Restore,
    Sync,
    ContinueRollback,
    /// A change set that sends a template and no value. It prepares a deletion.
    Retain,
    DeleteStack,
    /// Executes or deletes a change set, or stops an operation.
    FollowUp,
    Unexpected,
}

pub struct Write<'a> {
    /// In the call log.
    pub index: usize,
    pub call: &'a Call,
    pub verb: Verb,
    pub set: &'a str,
    /// The operation id, the name of the change set, or the request token.
    pub id: &'a str,
    pub ous: Vec<&'a str>,
    pub places: Vec<AccountRegion>,
    pub operation: Option<&'a Operation>,
    /// AWS acted on it. A change set is no attempt until it is executed.
    pub is_attempt: bool,
    /// When it did.
    pub acted_at: Option<Timestamp>,
    /// It repeats under the root what AWS skipped or refused under the recorded OU: once, or again on approval.
    pub is_second_try: bool,
    /// When the invocation that sent it began. A read before that is not fresh.
    pub fresh_from: Timestamp,
    /// No product can see a change between its last read and its request, so a request is right if it
    /// is right in any of the states since `fresh_from`.
    pub situations: Vec<Situation<'a>>,
    /// The approved findings that it carries out.
    pub approved: Vec<&'a Value>,
}

impl Verb {
    pub fn actions(self) -> &'static [&'static str] {
        match self {
            Self::Create => &["create-instance"],
            Self::Update => &["update-instance", "clear-override"],
            Self::Delete => &["delete-instance", "rebuild-instance", "retain-resources"],
            Self::Retain => &["retain-resources", "delete-instance", "delete-stack"],
            Self::DeleteStack => &["delete-stack", "retain-resources"],
            Self::Detach => &["detach-instance", "delete-instance", "rebuild-instance"],
            Self::DropTarget => &["drop-target"],
            Self::Tag => &["tag-set"],
            Self::Restore => &["restore-resource", "revert-resource"],
            Self::ContinueRollback => &["continue-rollback"],
            Self::Sync => &["sync-stack"],
            Self::FollowUp | Self::Unexpected => &[],
        }
    }

    pub fn is_change_set(self) -> bool {
        matches!(self, Self::Restore | Self::Sync | Self::Retain)
    }

    /// Whether it takes a stack away, or prepares that.
    pub fn removes(self) -> bool {
        matches!(self, Self::Delete | Self::Detach | Self::Retain | Self::DeleteStack)
    }

    fn of(call: &Call, has_accounts: bool) -> Self {
        let mut parameters = call.params["Parameters"].as_array().into_iter().flatten();
        match call.api.as_str() {
            "CreateStackInstances" => Self::Create,
            "UpdateStackInstances" => Self::Update,
            "DeleteStackInstances" if !has_accounts => Self::DropTarget,
            "DeleteStackInstances" if call.params["RetainStacks"] == "true" => Self::Detach,
            "DeleteStackInstances" => Self::Delete,
            "UpdateStackSet" => Self::Tag,
            "CreateChangeSet" if call.params["DeploymentMode"] == "REVERT_DRIFT" => Self::Restore,
            "CreateChangeSet" if parameters.all(|it| it["UsePreviousValue"] == "true") => Self::Retain,
            "CreateChangeSet" => Self::Sync,
            "DeleteStack" => Self::DeleteStack,
            "ContinueUpdateRollback" => Self::ContinueRollback,
            "ExecuteChangeSet" | "DeleteChangeSet" | "StopStackSetOperation" => Self::FollowUp,
            _ => Self::Unexpected,
        }
    }
}

pub fn strings(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

/// An approval ends with the execution that carries it out, unless it waits for the calendar, or with a rejection.
pub fn is_in_force(evidence: &Evidence, approval: &Approval, finding: &Value, at: Timestamp) -> bool {
    approval.at < at
        && (evidence.rest_after(approval.at).is_none_or(|rest| at <= rest)
            || finding["now"] != true && super::calendar::may_be_waiting(evidence, approval, at))
        && !is_rejected(evidence, approval, finding, at)
}

/// The set that a request names, by itself or through a member stack.
pub fn set_of<'a>(evidence: &'a Evidence, call: &Call) -> Option<&'a str> {
    let named = call.params["StackSetName"].as_str().or(call.params["StackName"].as_str())?;
    evidence.worlds[0].sets.keys().map(String::as_str).find(|set| named.contains(set))
}

impl<'a> Write<'a> {
    pub fn all(evidence: &'a Evidence) -> Vec<Self> {
        let calls = evidence
            .calls
            .iter()
            .enumerate()
            .filter(|(_, call)| call.write && plain_stack_of(call).is_none());
        let mut writes: Vec<_> = calls.map(|(index, call)| Self::new(evidence, index, call)).collect();
        for approval in &evidence.approvals {
            for finding in &approval.findings {
                // An approval serves for one attempt. A change set's name makes a repeat the same attempt.
                let mut spent_on = None;
                for write in
                    writes.iter_mut().filter(|write| is_in_force(evidence, approval, finding, write.call.at))
                {
                    let is_unclaimed = write.approval_at(place_of(finding).as_ref()).is_none();
                    if is_unclaimed && write.carries_out(finding) && spent_on.is_none_or(|id| id == write.id)
                    {
                        write.approved.push(finding);
                        spent_on =
                            spent_on.or((write.is_attempt && write.verb != Verb::Retain).then_some(write.id));
                    }
                }
            }
        }
        for position in 0..writes.len() {
            let (earlier, rest) = writes.split_at_mut(position);
            let write = &mut rest[0];
            let first_tries = write.places.iter().map(|place| write.first_try(evidence, earlier, place));
            if let Some(first_tries) = first_tries.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty()) {
                write.is_second_try = true;
                write.approved.extend(first_tries.iter().flat_map(|first| &first.approved));
            }
        }
        writes
    }

    fn first_try<'w>(
        &self,
        evidence: &Evidence,
        earlier: &'w [Self],
        place: &AccountRegion,
    ) -> Option<&'w Self> {
        // A refusal that a crash kept the pipeline from recording may be asked for again.
        let is_forgotten = |write: &Self| {
            let mut broken = evidence.journal.invocations.iter().filter(|run| run.error.is_some());
            write.ous == [ROOT]
                && write.was_refused()
                && broken.any(|run| (write.call.at..self.call.at).contains(&(run.started + run.duration)))
        };
        let mut answered = earlier.iter().filter(|write| {
            write.call.api.ends_with("StackInstances") && (write.call.took_effect() || write.was_refused())
        });
        let last = answered
            .rfind(|write| write.set == self.set && write.places.contains(place) && !is_forgotten(write))?;
        let is_asked_for_again = last.is_second_try && self.is_approved(place);
        let is_due = last.missed_a_moved_account(place) || is_asked_for_again;
        (self.ous == [ROOT] && last.call.api == self.call.api && is_due).then_some(last)
    }

    fn reached(&self, (account, region): &AccountRegion) -> bool {
        let mut results = self.operation.iter().flat_map(|operation| &operation.results);
        results.any(|result| result.account == *account && result.region == *region)
    }

    fn was_refused(&self) -> bool {
        self.call.outcome == Outcome::Error("ValidationError")
    }

    /// Whether AWS skipped `place`, or refused the request, since an account has left its recorded OU.
    pub fn missed_a_moved_account(&self, place: &AccountRegion) -> bool {
        let has_left = |place| self.ever(|s| s.has_left_recorded_ou(place));
        let is_skipped = self.operation.is_some() && !self.reached(place);
        matches!(self.verb, Verb::Update | Verb::Delete | Verb::Detach)
            && self.ous != [ROOT]
            && (is_skipped || self.was_refused() && self.places.iter().any(has_left))
    }

    pub fn caused(&self, effect: &Effect) -> bool {
        let id = effect.cause.operation_id.as_ref().or(effect.cause.change_set.as_ref());
        // The journal has no id for a rollback, which ends within minutes.
        let is_its_rollback = || {
            self.verb == Verb::ContinueRollback
                && place_of_effect(effect).is_some_and(|place| self.places.contains(&place))
                && effect.subject.stack_set.as_deref() == Some(self.set)
                && (0..ROLLBACK_SECONDS).contains(&effect.at.duration_since(self.call.at).as_secs())
        };
        let is_its_deletion = || {
            (self.verb == Verb::DeleteStack && self.is_attempt)
                && place_of_effect(effect).is_some_and(|place| self.places.contains(&place))
                && effect.subject.stack_set.as_deref() == Some(self.set)
                && (0..ROLLBACK_SECONDS).contains(&effect.at.duration_since(self.call.at).as_secs())
        };
        matches!(effect.cause.actor, Actor::Api(_))
            && id.map_or_else(|| is_its_rollback() || is_its_deletion(), |id| id.contains(self.id))
    }

    fn new(evidence: &'a Evidence, index: usize, call: &'a Call) -> Self {
        let params = &call.params;
        let accounts =
            [strings(&params["Accounts"]), strings(&params["DeploymentTargets"]["Accounts"])].concat();
        let regions = strings(&params["Regions"]);
        let places = match params["StackName"].is_string() {
            true => vec![(call.caller.account.clone(), call.region.clone())],
            false => {
                accounts.iter().flat_map(|a| regions.iter().map(|r| (a.to_string(), r.to_string()))).collect()
            }
        };
        let set = set_of(evidence, call).expect("a write names a set or a member stack");
        let id = ["OperationId", "ChangeSetName", "ClientRequestToken"]
            .iter()
            .find_map(|key| params[key].as_str())
            .unwrap_or_default();
        let running = (evidence.journal.invocations.iter()).filter(|run| {
            run.function == Function::Repair && (run.started..=run.started + run.duration).contains(&call.at)
        });
        let fresh_from = running.map(|run| run.started).min().unwrap_or(call.at);
        let first_read = evidence.calls.partition_point(|earlier| earlier.at < fresh_from);
        let verb = Verb::of(call, !accounts.is_empty());
        let executes_it = |later: &Call| {
            later.api == "ExecuteChangeSet"
                && later.params["ChangeSetName"] == id
                && later.params["StackName"] == params["StackName"]
        };
        let acted_at = match verb {
            verb if verb.is_change_set() => {
                evidence.calls[index..].iter().find(|it| executes_it(it)).map(|it| it.at)
            }
            verb => (verb != Verb::FollowUp).then_some(call.at),
        };
        let acted_at = acted_at.filter(|_| call.took_effect());
        let mut situations = situations(evidence, set, first_read..index, fresh_from..call.at);
        let left_behind = params["StackName"].as_str().filter(|id| {
            verb == Verb::DeleteStack
                || verb == Verb::Retain && situations.iter().all(|it| it.set.left_behind.contains_key(*id))
        });
        situations.iter_mut().for_each(|it| it.left_behind = left_behind);
        Self {
            verb,
            is_attempt: acted_at.is_some(),
            acted_at,
            ous: strings(&params["DeploymentTargets"]["OrganizationalUnitIds"]),
            operation: evidence.operations.iter().find(|operation| operation.id == id),
            situations,
            approved: Vec::new(),
            is_second_try: false,
            index,
            call,
            set,
            id,
            places,
            fresh_from,
        }
    }

    pub fn carries_out(&self, finding: &Value) -> bool {
        finding["stack_set"] == self.set
            && self.verb.actions().iter().any(|action| finding["action"] == *action)
            && (finding["kind"] == "left-behind") == self.ever(|s| s.left_behind.is_some())
            && place_of(finding).is_none_or(|place| self.places.contains(&place))
            && finding["target"].as_str().is_none_or(|ou| self.ous == [ou])
    }

    /// What approvers were shown of this repair at `place` before it was sent. An earlier approval that never
    /// ran may have shown less than the one that did.
    pub fn shown_at<'e>(&self, evidence: &'e Evidence, place: &AccountRegion) -> Vec<&'e Value> {
        let findings = evidence.approvals.iter().flat_map(|approval| {
            // A second try belongs to the approval of the first.
            approval.findings.iter().filter(|it| {
                is_in_force(evidence, approval, it, self.call.at)
                    || self.is_second_try && approval.at < self.call.at
            })
        });
        findings.filter(|it| self.carries_out(it) && place_of(it).is_none_or(|at| at == *place)).collect()
    }

    pub fn approval_at(&self, place: Option<&AccountRegion>) -> Option<&'a Value> {
        self.approved.iter().copied().find(|finding| place_of(finding).is_none_or(|at| Some(&at) == place))
    }

    pub fn is_approved(&self, place: &AccountRegion) -> bool {
        self.approval_at(Some(place)).is_some()
    }

    pub fn ever(&self, holds: impl Fn(&Situation<'a>) -> bool) -> bool {
        self.situations.iter().any(holds)
    }

    pub fn always(&self, holds: impl Fn(&Situation<'a>) -> bool) -> bool {
        self.situations.iter().all(holds)
    }

    /// The overrides that it gives a value.
    pub fn sent_overrides(&self) -> Pairs {
        let list = self.call.params["ParameterOverrides"].as_array().into_iter().flatten();
        list.filter_map(|p| Some((p["ParameterKey"].as_str()?.into(), p["ParameterValue"].as_str()?.into())))
            .collect()
    }

    /// Whether it deleted the instance at `place` in order to create it again. An account that returns after the
    /// last read of it does not turn a removal into that.
    pub fn rebuilds(&self, place: &AccountRegion) -> bool {
        let is_wanted = |s: &Situation| s.is_in_scope(place) && !s.faults_at(place).contains("inoperable");
        matches!(self.verb, Verb::Delete | Verb::Detach)
            && self.places.contains(place)
            && self.situations.first().is_some_and(is_wanted)
    }
}

impl std::fmt::Display for Write<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} of {} {:?} {:?} at {}", self.verb, self.set, self.ous, self.places, self.call.at)
    }
}

/// Each effect of a request on a set or its stacks, with that request.
pub fn effects_of<'a>(
    evidence: &'a Evidence,
    writes: &'a [Write<'a>],
) -> impl Iterator<Item = (&'a Write<'a>, &'a Effect)> {
    let effects = evidence.effects.iter().filter(|effect| matches!(effect.cause.actor, Actor::Api(_)));
    effects.filter(|effect| !effect.subject.stack_id.as_deref().is_some_and(is_plain)).map(|effect| {
        let write = writes.iter().find(|write| write.caused(effect));
        (write.expect("an effect on the wire comes from a request"), effect)
    })
}

pub fn place_of_effect(effect: &Effect) -> Option<AccountRegion> {
    effect.subject.account.clone().zip(effect.subject.region.clone())
}
