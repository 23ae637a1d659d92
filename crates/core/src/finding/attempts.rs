//! What has been tried about a finding, and what people have rejected. These types are stored.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{DAY, FailureClass, Finding, Outcome, records::is_default};
use crate::{
    model::{AccountId, Digest, OperationId, Repair},
    template::ResourceEffect,
};

/// The attempts on one finding.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempts {
    #[serde(rename = "attempts")]
    pub list: Vec<Attempt>,
    /// The evidence on which the loop breaker tripped. It stays tripped as the attempts age.
    pub tripped: Option<Digest>,
    /// Each stands until the finding is gone, or a later plan is approved.
    #[serde(skip_serializing_if = "is_default")]
    pub rejections: BTreeMap<Repair, Rejection>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    /// A plan that is made afterwards has it as what its action follows, and no earlier plan has.
    pub id: OperationId,
    /// Who, and why.
    pub by: String,
    /// What the repair would have lost. No other repair of the instance may lose it either.
    #[serde(default, skip_serializing_if = "is_default")]
    pub losses: Vec<String>,
    /// The finding's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resources: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    /// When it ended, or while it runs when it began.
    pub at: Timestamp,
    pub repair: Repair,
    pub operation: OperationId,
    pub evidence: Digest,
    pub approved: bool,
    /// None while the operation runs.
    pub outcome: Option<Outcome>,
    /// The finding has been seen gone since. If it returns, the gentlest repair is tried first again.
    pub past: bool,
    /// What a declined repair of the whole set would have lost, which only a look at every stack shows.
    #[serde(default, skip_serializing_if = "is_default")]
    pub losses: Vec<ResourceEffect>,
}

impl Attempt {
    /// Whether AWS took up a request to change the instance.
    pub fn was_made(&self) -> bool {
        !matches!(
            self.outcome,
            Some(
                Outcome::Stopped(_)
                    | Outcome::Dropped
                    | Outcome::Declined(_)
                    | Outcome::Denied { .. }
                    | Outcome::Failed {
                        class: FailureClass::LeftRecordedOu | FailureClass::NotSubscribed,
                        ..
                    }
            )
        )
    }

    /// The approval of a removal lasts beyond the edit that prepares it.
    pub fn uses_up_approval(&self) -> bool {
        self.was_made() && self.outcome != Some(Outcome::Prepared) || self.approved && self.was_denied()
    }

    pub fn was_denied(&self) -> bool {
        self.outcome.as_ref().is_some_and(|outcome| outcome.denied_permission().is_some())
    }
}

impl Attempts {
    const MOST_ATTEMPTS: usize = 12;

    /// Records an attempt, or its outcome. Doing so twice changes nothing.
    pub fn note(
        &mut self,
        finding: &Finding,
        operation: &OperationId,
        outcome: Option<&Outcome>,
        now: Timestamp,
    ) {
        let Some(repair) = finding.repair() else { return };
        let past = outcome.is_some_and(Outcome::succeeded);
        if outcome == Some(&Outcome::Prepared) {
            self.list.iter_mut().filter(|it| it.repair == repair).for_each(|it| it.past = true);
        }
        // A denial can repeat every hour, and must not push out the attempts that were made.
        if outcome.is_some_and(|outcome| outcome.denied_permission().is_some()) {
            self.list.retain(|it| it.operation == *operation || it.approved || !it.was_denied());
        }
        if let Some(attempt) = self.list.iter_mut().find(|attempt| attempt.operation == *operation) {
            attempt.at = now;
            attempt.outcome = outcome.cloned();
            attempt.past |= past;
            if attempt.uses_up_approval() {
                self.rejections.retain(|_, rejection| finding.follows.as_ref() != Some(&rejection.id));
            }
            return;
        }
        let approved = finding.approver.is_some();
        if approved {
            self.tripped = None;
        }
        let (operation, evidence, outcome) = (operation.clone(), finding.evidence.clone(), outcome.cloned());
        let is_declined = finding.key.place.is_none() && matches!(outcome, Some(Outcome::Declined(_)));
        let losses = finding
            .impact
            .resources
            .iter()
            .filter(|it| is_declined && it.effect.is_loss())
            .cloned()
            .collect();
        self.list.push(Attempt { at: now, repair, operation, evidence, approved, outcome, past, losses });
        self.list.drain(..self.list.len().saturating_sub(Self::MOST_ATTEMPTS));
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty() && self.rejections.is_empty()
    }

    /// Some if the action has been rejected since it was `planned`.
    pub fn rejection_of(&self, planned: &Finding) -> Option<&Rejection> {
        self.rejections
            .get(&planned.final_repair()?)
            .filter(|rejection| planned.follows.as_ref() != Some(&rejection.id))
    }

    /// Returns the attempt for which the rejection comes too late, if one has begun or ended since the plan.
    pub fn reject(
        &mut self,
        planned: &Finding,
        plan_made: Timestamp,
        id: &OperationId,
        by: &str,
    ) -> Option<&Attempt> {
        let repair = planned.final_repair()?;
        let losses = planned.impact.lost().map(ToString::to_string).collect();
        self.rejections.insert(
            repair,
            Rejection { id: id.clone(), by: by.into(), losses, resources: planned.resources.clone() },
        );
        let is_later = |attempt: &Attempt| attempt.outcome.is_none() || attempt.at >= plan_made;
        let is_in_plan = |attempt: &Attempt| planned.follows.as_ref() == Some(&attempt.operation);
        self.list.iter().rfind(|it| it.repair == repair && it.was_made() && is_later(it) && !is_in_plan(it))
    }

    /// The finding was not found. Recent attempts stay, for the loop breaker.
    pub fn close(&mut self, now: Timestamp) {
        self.tripped = None;
        self.list.retain(|attempt| now.duration_since(attempt.at) < DAY);
        self.list.iter_mut().for_each(|attempt| attempt.past = true);
    }
}

/// The last two accounts in which one definition of a set has failed to be created since it last worked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FailedCreations {
    pub definition: Option<Digest>,
    pub accounts: Vec<AccountId>,
    pub last: Timestamp,
}

impl FailedCreations {
    /// A failed creation loses nothing, and often has a cause in that account alone, so it takes a second one.
    pub fn stopped_at(&self) -> Option<&AccountId> {
        self.accounts.last().filter(|_| self.accounts.len() > 1)
    }
}
