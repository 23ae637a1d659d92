//! The actions that a person can approve, under an id that stays the same while they do.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use stackmend_core::{
    events::input::{BadInput, PlanFilters},
    finding::{APPROVAL_WAITS_FOR, Finding},
    model::{PlanId, SetRef},
    round::plan_id,
};

use super::{Blob, ConflictRetries, Record, Store, Stored};
use crate::{Error, table::Key};

pub const APPROVABLE_FOR: SignedDuration = SignedDuration::from_hours(24);

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub id: PlanId,
    pub made: Timestamp,
    /// When a later run last found the same actions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    renewed: Option<Timestamp>,
    pub sets: BTreeSet<SetRef>,
    pub findings: Blob<Vec<Finding>>,
    pub rejected_by: Option<String>,
}

impl Record for Plan {
    /// An approval that waits can be rejected.
    const KEPT_FOR: Option<SignedDuration> = Some(APPROVAL_WAITS_FOR);
}

impl Plan {
    pub fn key(id: &PlanId) -> Key {
        Key::new("plan", id)
    }

    pub fn lapses(&self) -> Timestamp {
        self.renewed.unwrap_or(self.made) + APPROVABLE_FOR
    }

    fn refusal(problem: String) -> Error {
        let next = "`stackmend status` lists the plans, and `stackmend run` makes a new one. For a deleted or edited resource, give it the account and `--depth drift`";
        BadInput::new("plan", format!("{problem}. {next}")).into()
    }
}

impl Store {
    /// Stores nothing if there is nothing to approve.
    pub async fn save_plan(&self, findings: Vec<Finding>) -> Result<Option<PlanId>, Error> {
        if findings.is_empty() {
            return Ok(None);
        }
        let policy = self.policy().await?;
        let rules = findings.iter().filter_map(|it| policy.as_ref()?.policy.stack_sets.get(&it.key.owner));
        let stacks = findings.iter().filter_map(|finding| SetRef::of_plain_stack(&finding.key.owner));
        let sets: BTreeSet<_> = rules.map(|rules| rules.set.clone()).chain(stacks).collect();
        let (packed, mut id, mut tries) =
            (self.pack_for_run(&findings).await?, plan_id(&findings), ConflictRetries::default());
        loop {
            let (key, now) = (Plan::key(&id), self.host.now());
            let earlier = match self.find::<Plan>(&key).await {
                Ok(Some(plan)) if plan.rejected_by.is_some() => None,
                Err(Error::UnreadableItem(_)) => None,
                earlier => Some(earlier?),
            };
            // The same faults have come back, or this run began before the rejection. That id stays unusable.
            let Some(earlier) = earlier else {
                id = PlanId::of(&id);
                continue;
            };
            let made = earlier.as_ref().filter(|plan| now < plan.lapses()).map_or(now, |plan| plan.made);
            let (sets, findings) = (sets.clone(), packed.clone());
            let plan = Plan { id: id.clone(), made, renewed: Some(now), sets, findings, rejected_by: None };
            if tries.succeeded(self, self.save(&mut Stored::replacing(earlier, key, plan)).await).await? {
                return Ok(Some(id));
            }
        }
    }

    /// The plan's actions that can still be approved and pass the filters, and how many others have been
    /// rejected under another plan.
    pub async fn to_approve(
        &self,
        plan: &Plan,
        filters: &PlanFilters,
        is_urgent: bool,
    ) -> Result<(Vec<Finding>, usize), Error> {
        let id = &plan.id;
        if let Some(who) = &plan.rejected_by {
            return Err(Plan::refusal(format!("{id} was rejected by {who}")));
        }
        if self.host.now() >= plan.lapses() {
            return Err(Plan::refusal(format!("{id} lapsed at {:.0}", plan.lapses())));
        }
        let mut findings = self.unpack(&plan.findings).await?;
        filters.narrow(id, &mut findings)?;
        findings.retain(|finding| is_urgent || finding.is_approvable());
        if findings.is_empty() {
            let problem = format!(
                "those repairs of {id} need no approval, and wait only for a window or the end of a freeze. To run them \
                 now, approve with --now and --reason"
            );
            return Err(BadInput::new("plan", problem).into());
        }
        let rejections = self.rejections(&findings).await?;
        if let Some(Some(last)) = rejections.last().filter(|_| rejections.iter().all(Option::is_some)) {
            return Err(Plan::refusal(format!(
                "since {id} was made, its actions were rejected by {}",
                last.by
            )));
        }
        let left = findings.into_iter().zip(&rejections).filter(|(_, rejection)| rejection.is_none());
        Ok((left.map(|(finding, _)| finding).collect(), rejections.iter().flatten().count()))
    }

    pub async fn plan(&self, id: &PlanId) -> Result<Stored<Plan>, Error> {
        self.find(&Plan::key(id)).await?.ok_or_else(|| Plan::refusal(format!("there is no plan {id}")))
    }

    /// Lapsed and rejected ones too, for some days.
    pub async fn plans(&self) -> Result<Vec<Stored<Plan>>, Error> {
        self.list("plan").await
    }
}
