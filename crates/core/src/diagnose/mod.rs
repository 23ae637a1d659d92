//! Diagnosis: from what was read to findings, each with its repair and the holds that concern it alone.
//!
//! Planning, the re-plan before a write and verification all call the same two functions, so they cannot
//! disagree about what a fault is.

mod content;
mod explain;
mod notices;
mod placement;
mod proposal;
mod resources;
mod set;
mod what_if;

use std::ops::Deref;

use jiff::Timestamp;

pub use self::{
    explain::ParameterSource,
    notices::{notices, notices_of_unfinished_rollout},
    placement::{StackFate, placement_matters},
    resources::{ChangedValue, next_look},
    set::{SetAssessment, SetCase},
};
use crate::{
    facts::{Facts, InstanceView, Occasion, Probe, SetView, Stop},
    finding::{AccountRecord, Finding, FindingKey, Hold, InstanceRecord, Origins, Unchecked},
    model::{Account, AccountRegion, AccountState, Depth, Instance, InstanceState, Kind, Read},
};

/// One account and region of one set, with or without an instance.
pub struct InstanceCase<'a> {
    pub view: &'a SetView,
    pub place: &'a AccountRegion,
    pub account: &'a Read<Account>,
    pub account_record: &'a AccountRecord,
    pub instance: Option<&'a Instance>,
    /// The set's instances in this account. Those of other accounts may be among them.
    pub neighbours: &'a [Instance],
    pub record: &'a InstanceRecord,
    pub depth: Depth,
    pub occasion: Occasion,
}

#[derive(Debug)]
pub struct Assessment {
    pub findings: Vec<Finding>,
    /// What to remember from now on.
    pub record: InstanceRecord,
    /// What could not be checked at the depth that was examined.
    pub unchecked: Vec<Unchecked>,
    /// For a person who asks. They are never put in a message, and stored only where a repair overwrites them.
    pub changed_values: Vec<ChangedValue>,
    /// When the last deletion was reported of a resource that is still there.
    pub deletion_under_way: Option<Timestamp>,
    /// For the ledger and the history: the removals that a run is the first to see. `record` takes them to be entered.
    pub by_auto_deployment: Vec<Finding>,
    /// The depth that was examined in full.
    examined: Option<Depth>,
    /// Its stack is not the set's current definition, and is not expected to be.
    is_behind: bool,
}

impl Assessment {
    fn unexamined(findings: Vec<Finding>, record: &InstanceRecord, examined: Option<Depth>) -> Self {
        let record = record.clone();
        Self {
            findings,
            record,
            unchecked: Vec::new(),
            changed_values: Vec::new(),
            deletion_under_way: None,
            by_auto_deployment: Vec::new(),
            examined,
            is_behind: false,
        }
    }

    /// Whether reads that succeeded show that an open finding is gone.
    pub fn shows_gone(&self, open: &Finding) -> bool {
        let is_about_resources = matches!(open.key.kind, Kind::ResourceDeleted | Kind::ResourceModified)
            || open.is_of_nested_status();
        let may_be_hidden = self.unchecked.iter().any(|unchecked| unchecked.may_hide(&open.resources))
            || open.resources.is_empty() && self.has(Kind::Unknown);
        self.lacks(open.key.kind, open.depth) && !(is_about_resources && may_be_hidden)
    }

    /// `before` are the origins as they were stored.
    fn forget_settled_origins(&mut self, before: &Origins, policy_version: u64) {
        // A run that began before a push must not undo what the push has recorded.
        if before.all().any(|origin| origin.policy_version > policy_version) {
            self.record.origins = before.clone();
            return;
        }
        let mut waiting = std::mem::take(&mut self.record.origins.waiting_losses);
        waiting.retain(|kind| !self.lacks(*kind, kind.depth()) || self.has(Kind::Unknown));
        let is_in_place = self.examined.is_some()
            && !self.is_behind
            && !self.findings.iter().any(|finding| finding.key.kind.follows_placement());
        if is_in_place && waiting.is_empty() {
            self.record.origins.earlier.clear();
        }
        self.record.origins.waiting_losses = waiting;
    }

    /// Whether the stack needs no further look for the sake of a deletion that an event has reported.
    pub fn settles_deletions(&self) -> bool {
        self.examined == Some(Depth::Drift) && !self.has(Kind::Unknown) && self.deletion_under_way.is_none()
    }

    fn has(&self, kind: Kind) -> bool {
        self.findings.iter().any(|finding| finding.key.kind == kind)
    }

    fn lacks(&self, kind: Kind, depth: Depth) -> bool {
        let is_about_content = matches!(kind, Kind::Stale | Kind::Masked);
        let is_moot = self.is_behind && self.examined.is_some() && is_about_content;
        let was_examined = self.examined >= Some(depth) && !(is_about_content && self.has(Kind::StackBroken));
        (is_moot || was_examined) && !self.has(kind)
    }
}

/// An examination under way.
struct Examination<'a> {
    known: InstanceView<'a>,
    findings: Vec<Finding>,
    unchecked: Vec<Unchecked>,
    changed_values: Vec<ChangedValue>,
    deletion_under_way: Option<Timestamp>,
    by_auto_deployment: Vec<Finding>,
}

impl<'a> Deref for Examination<'a> {
    type Target = InstanceView<'a>;

    fn deref(&self) -> &Self::Target {
        &self.known
    }
}

impl InstanceCase<'_> {
    /// Fails with the next fact to read.
    pub fn assess(&self, facts: &Facts) -> Result<Assessment, Probe> {
        let (view, place) = (self.view, self.place);
        let account = match self.account {
            Ok(account) if account.state != AccountState::Inactive => account,
            Ok(_) => return Ok(Assessment::unexamined(Vec::new(), self.record, Some(Depth::Drift))),
            Err(read_error) => {
                let mut unknown = Finding::unknown(
                    view.id().clone(),
                    Some(place.clone()),
                    Depth::Instances,
                    read_error.clone(),
                );
                view.apply_selectors(
                    &mut unknown,
                    self.account_record.ancestry.as_deref().unwrap_or_default(),
                );
                return Ok(Assessment::unexamined(vec![unknown], self.record, None));
            }
        };
        let view_of_plain_stack = view.of_plain_stack_in(account, &place.region);
        let view = view_of_plain_stack.as_ref().unwrap_or(view);
        let is_in_flux = view.is_in_flux(self.instance);
        let least = if self.record.edited.is_some() { Depth::Stacks } else { Depth::Instances };
        let depth = if is_in_flux { Depth::Instances } else { self.depth.max(least) };
        let mut examination = Examination {
            known: InstanceView {
                view,
                place,
                account,
                account_record: self.account_record,
                neighbours: self.neighbours,
                facts,
                depth,
                occasion: self.occasion,
                record: self.record.clone(),
            },
            findings: Vec::new(),
            unchecked: Vec::new(),
            changed_values: Vec::new(),
            deletion_under_way: None,
            by_auto_deployment: Vec::new(),
        };
        let mut examined = examination.run(self.instance)?.filter(|_| !is_in_flux);
        if let Err(stop) = examination.examine_former_stacks() {
            examination.stopped(stop, Depth::Instances)?;
            examined = None;
        }
        examination.findings.iter_mut().for_each(|finding| examination.known.apply_selectors(finding));
        let Examination {
            known: InstanceView { mut record, .. },
            mut findings,
            mut unchecked,
            changed_values,
            deletion_under_way,
            by_auto_deployment,
            ..
        } = examination;
        findings.sort_by_key(|finding| finding.key.kind);
        unchecked.sort();
        unchecked.dedup_by(|a, b| a.part == b.part);

        let mut attempts = std::mem::take(&mut record.attempts);
        let is_behind = self.instance.is_some_and(|instance| instance.state != InstanceState::Current);
        let mut assessment = Assessment {
            findings,
            record,
            unchecked,
            changed_values,
            deletion_under_way,
            by_auto_deployment,
            examined,
            is_behind,
        };
        attempts.retain(|kind, attempts| {
            let is_in_doubt = kind.depth() == Depth::Drift && assessment.has(Kind::Unknown);
            if assessment.lacks(*kind, kind.depth()) && !is_in_doubt {
                attempts.close(view.now);
                let may_be_hidden =
                    |resources: &[String]| assessment.unchecked.iter().any(|it| it.may_hide(resources));
                // A rejection outlasts its finding while another repair would bring the same loss.
                let is_at_stake = |losses: &[String]| {
                    let may_bring_it = |finding: &Finding| {
                        let is_estimate = self.occasion == Occasion::Estimate || finding.unread().is_some();
                        is_estimate || finding.impact.lost().any(|it| losses.contains(&it.to_string()))
                    };
                    !losses.is_empty() && assessment.findings.iter().any(may_bring_it)
                };
                attempts.rejections.retain(|_, it| {
                    is_at_stake(&it.losses) || kind.depth() == Depth::Drift && may_be_hidden(&it.resources)
                });
            }
            !attempts.is_empty()
        });
        assessment.record.attempts = attempts;
        assessment.forget_settled_origins(&self.record.origins, view.policy_version);
        Ok(assessment)
    }
}

type Step<'a> = fn(&mut Examination<'a>, &Instance) -> Result<(), Stop>;

impl<'a> Examination<'a> {
    /// Returns the depth that was examined in full.
    fn run(&mut self, instance: Option<&Instance>) -> Result<Option<Depth>, Probe> {
        let is_plain_stack = self.view.id().is_plain_stack();
        // Only Terraform can tell whether these are right, so they are no longer ours to take back.
        for key in self.hidden_overrides() {
            self.known.record.owned.remove(&key);
            self.known.record.sent.remove(&key);
        }
        if instance.is_some() {
            self.known.note_origins();
        }
        let in_scope = match if is_plain_stack { Ok(true) } else { self.examine_placement(instance) } {
            Ok(in_scope) => in_scope,
            Err(stop) => return self.stopped(stop, Depth::Instances).map(|()| None),
        };
        // With nothing in scope here, there is nothing for a deeper look to find.
        let Some(instance) = instance.filter(|_| in_scope) else { return Ok(Some(Depth::Drift)) };

        let of_plain_stack: [(Depth, Step); 2] =
            [(Depth::Stacks, Self::examine_plain_stack), (Depth::Drift, Self::examine_resources)];
        let of_instance: [(Depth, Step); 6] = [
            (Depth::Instances, Self::examine_state),
            (Depth::Instances, Self::examine_overrides),
            (Depth::Instances, Self::examine_stack_state_if_at_hand),
            (Depth::Stacks, Self::examine_stack_state),
            (Depth::Stacks, Self::examine_content),
            (Depth::Drift, Self::examine_resources),
        ];
        let (deepest, mut examined) = (self.depth, self.depth);
        let steps = if is_plain_stack { &of_plain_stack[..] } else { &of_instance };
        for (depth, step) in steps.iter().copied().filter(|(depth, _)| *depth <= deepest) {
            if let Err(stop) = step(self, instance) {
                self.stopped(stop, depth)?;
                if depth == Depth::Instances {
                    return Ok(None);
                }
                // A template that cannot be read must not hide a deleted resource.
                examined = examined.min(if depth == Depth::Drift { Depth::Stacks } else { Depth::Instances });
            }
        }
        if is_plain_stack {
            self.rule_out_import(instance)?;
        }
        Ok(Some(examined))
    }

    fn stopped(&mut self, stop: Stop, depth: Depth) -> Result<(), Probe> {
        match stop {
            Stop::Need(probe) => Err(probe),
            Stop::Unknown(_) if self.is_reported(Kind::Unknown) => Ok(()),
            Stop::Unknown(read_error) => {
                self.findings.push(Finding::unknown(
                    self.view.id().clone(),
                    Some(self.place.clone()),
                    depth,
                    read_error,
                ));
                Ok(())
            }
        }
    }

    fn finding(&self, kind: Kind, summary: String, evidence: &impl serde::Serialize) -> Finding {
        let key = FindingKey {
            owner: self.view.id().clone(),
            place: Some(self.place.clone()),
            kind,
            target: None,
            cause: None,
        };
        Finding { depends_on: self.view.set.depends_on.clone(), ..Finding::new(key, summary, evidence) }
    }

    fn is_reported(&self, kind: Kind) -> bool {
        self.findings.iter().any(|finding| finding.key.kind == kind)
    }

    fn held(mut finding: Finding, hold: Option<Hold>) -> Finding {
        hold.into_iter().for_each(|hold| finding.hold(hold));
        finding
    }
}
