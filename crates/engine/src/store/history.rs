//! The lasting record of what was done to each instance.

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stackmend_core::{
    diagnose::ChangedValue,
    finding::{Action, Finding, FindingKey, Outcome},
    model::{AccountId, AccountRegion, Digest, OperationId, Owner, Read, Repair, Resource, RunId, Values},
};

use super::{Record, Store, Stored};
use crate::{Error, table::Key};

const QUERIES_AT_ONCE: usize = 16;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HistoryEntry {
    pub at: Timestamp,
    pub run: RunId,
    pub operation: OperationId,
    pub policy_version: u64,
    /// With its evidence, cause, action and approver.
    pub finding: Finding,
    /// What the instance had before a removal or rebuild. None where that could not be read.
    pub overrides: Option<Values>,
    pub resources: Option<Vec<Resource>>,
    /// None while the operation runs.
    pub outcome: Option<Outcome>,
    /// Nothing was done. The finding is as `auto` would have had it, with the holds that would have stopped it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_report_mode: bool,
    /// The edits that the repair set back. They are shown only on request.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overwritten: Vec<ChangedValue>,
}

impl Record for HistoryEntry {}

impl HistoryEntry {
    pub fn new(
        at: Timestamp,
        run: RunId,
        operation: OperationId,
        policy_version: u64,
        finding: Finding,
    ) -> Self {
        Self {
            at,
            run,
            operation,
            policy_version,
            finding,
            overrides: None,
            resources: None,
            outcome: None,
            in_report_mode: false,
            overwritten: Vec::new(),
        }
    }

    /// Whether stackmend made a request, or set out to.
    pub fn is_an_attempt(&self) -> bool {
        !self.in_report_mode && !self.outcome.as_ref().is_some_and(Outcome::is_no_attempt)
    }

    pub(crate) fn into_item(self) -> Stored<Self> {
        Stored::new(key(&self.finding.key, self.at, &self.operation), self.without_physical_ids())
    }

    /// A physical id can be built from a NoEcho value. The ledger has those that are still needed.
    fn without_physical_ids(mut self) -> Self {
        let of_impact = self.finding.impact.resources.iter_mut().map(|it| &mut it.resource);
        let of_action = match &mut self.finding.action {
            Some(Action::RestoreResource { resources, .. } | Action::RevertResource { resources, .. }) => {
                &mut resources[..]
            }
            _ => &mut [],
        };
        of_impact
            .chain(of_action)
            .chain(self.resources.iter_mut().flatten())
            .for_each(|it| it.physical_id = None);
        self
    }

    /// False where the request is known to have changed nothing. One that failed may have done part of its work.
    pub fn may_have_lost_something(&self) -> bool {
        let was_made = |outcome: &Outcome| {
            outcome.succeeded()
                || *outcome == Outcome::ByAutoDeployment
                || outcome.failed() && outcome.denied_permission().is_none()
        };
        !self.in_report_mode
            && self.finding.impact.loses_anything()
            && self.finding.repair() != Some(Repair::RetainResources)
            && self.outcome.as_ref().is_none_or(was_made)
    }
}

/// By the set's name, so that it can be found after the set is gone. A plain stack may have the same name.
fn partition(set: &Owner, account: Option<&AccountId>) -> String {
    format!(
        "history#{}#{}",
        set.set_name().map_or(set.to_string(), String::from),
        account.map_or("set", AccountId::as_str)
    )
}

fn key(finding: &FindingKey, at: Timestamp, operation: &OperationId) -> Key {
    let region = finding.place.as_ref().map_or("", |place| place.region.as_str());
    Key::new(partition(&finding.owner, finding.account()), format!("{at:.3}#{region}#{operation}"))
}

impl Store {
    /// Oldest first. With no account, the set's own.
    pub async fn history(
        &self,
        set: &Owner,
        account: Option<&AccountId>,
    ) -> Result<Vec<HistoryEntry>, Error> {
        Ok(self.list(&partition(set, account)).await?.into_iter().map(|stored| stored.value).collect())
    }

    /// Of every set and stack, oldest first. It reads the table's index, which may be a second behind.
    pub async fn history_since(&self, since: Timestamp) -> Result<Vec<HistoryEntry>, Error> {
        // Stored times differ in their number of decimals, so they sort as text only to the second.
        let second = &since.strftime("%Y-%m-%dT%H:%M:%S").to_string();
        let versions = stream::iter(0..self.latest_policy().await?.next_version);
        let queries = versions.map(|version| self.table.dated_items(version, second));
        let items: Vec<_> = queries.buffered(QUERIES_AT_ONCE).try_concat().await?;
        let items = items.into_iter().filter(|item| item.key.pk.starts_with("history#"));
        let mut entries: Vec<HistoryEntry> =
            items.filter_map(|item| Some(self.open(item).ok()?.value)).collect();
        entries.retain(|entry| entry.at >= since);
        entries.sort_by(|a, b| (a.at, &a.finding.key).cmp(&(b.at, &b.finding.key)));
        Ok(entries)
    }

    /// For a decision, which needs every attempt in the region.
    pub async fn whole_history(
        &self,
        set: &Owner,
        place: &AccountRegion,
    ) -> Result<Read<Vec<HistoryEntry>>, Error> {
        let (entries, unreadable) = self.list_all(&partition(set, Some(&place.account))).await?;
        Ok(match unreadable.iter().find(|item| item.sk.split('#').nth(1) == Some(place.region.as_str())) {
            Some(item) => Err(item.read_error()),
            None => Ok(entries
                .into_iter()
                .map(|stored| stored.value)
                .filter(HistoryEntry::is_an_attempt)
                .collect()),
        })
    }

    pub async fn begin_history(&self, entries: Vec<HistoryEntry>) -> Result<(), Error> {
        self.write_all(Vec::from_iter(entries.into_iter().map(|entry| self.put(&entry.into_item())))).await
    }

    /// With no outcome the entry goes: the request was never made.
    pub async fn end_history(
        &self,
        finding: &FindingKey,
        at: Timestamp,
        operation: &OperationId,
        outcome: Option<&Outcome>,
    ) -> Result<(), Error> {
        let mut entry = match self.find::<HistoryEntry>(&key(finding, at, operation)).await {
            Ok(Some(entry)) => entry,
            Ok(None) | Err(Error::UnreadableItem(_)) => return Ok(()),
            Err(error) => return Err(error),
        };
        entry.outcome = outcome.cloned();
        self.write_all([if outcome.is_some() { self.put(&entry) } else { entry.deletion() }]).await
    }

    /// For what no request of stackmend's has done. Doing so twice changes nothing.
    pub async fn enter_in_history(
        &self,
        finding: Finding,
        outcome: Outcome,
        subject: &Digest,
        policy_version: u64,
    ) -> Result<(), Error> {
        let operation: OperationId =
            format!("{}-{subject}", outcome.name()).parse().expect("it is not empty");
        if self
            .history(&finding.key.owner, finding.key.account())
            .await?
            .iter()
            .any(|it| it.operation == operation)
        {
            return Ok(());
        }
        let (at, run) = (self.host.now(), outcome.name().parse().expect("an outcome's name is a run id"));
        let entry = HistoryEntry::new(at, run, operation, policy_version, finding);
        self.begin_history(vec![HistoryEntry { outcome: Some(outcome), ..entry }]).await
    }
}
