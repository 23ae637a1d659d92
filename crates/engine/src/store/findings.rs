//! The findings that are open, and what people have been told about them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use stackmend_core::{
    finding::{DAY, Finding, FindingKey, HoldCode},
    model::{Digest, RunId},
};

use super::{ConflictRetries, HistoryEntry, Record, Store, Stored};
use crate::{
    Error, UnreadableItem,
    table::{Key, MOST_WRITES},
};

const PARTITION: &str = "finding";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenFinding {
    pub finding: Finding,
    pub since: Timestamp,
    pub policy_version: u64,
    #[serde(rename = "told")]
    pub notified: Option<Notified>,
    /// The history has what `auto` would have done about it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_in_history: bool,
}

/// What a round has to record.
pub struct Found<'a> {
    pub findings: &'a [Finding],
    pub closed: &'a BTreeSet<FindingKey>,
    /// What `auto` would have done. Each is entered with its finding, unless an earlier run has done that.
    pub for_history: BTreeMap<FindingKey, Stored<HistoryEntry>>,
    /// Those of the closed that no repair has ended. Each is entered as its finding goes.
    pub ended: BTreeMap<FindingKey, Stored<HistoryEntry>>,
}

impl Record for OpenFinding {
    fn stand_in(item: &UnreadableItem, now: Timestamp) -> Option<Self> {
        let finding = Finding::in_place_of_unreadable(&item.sk, item.read_error())?;
        Some(Self { finding, since: now, policy_version: 0, notified: None, is_in_history: false })
    }
}

impl OpenFinding {
    /// For more than a day. In report mode a finding is meant to stay.
    pub fn is_left_open(&self, now: Timestamp) -> bool {
        let accepted = self.finding.is_ignored()
            || self.finding.is_held_by(HoldCode::ReportMode)
            || self.finding.waits_only_for_the_calendar();
        !accepted && now.duration_since(self.since) > DAY
    }
}

/// What the table holds once a round's findings are recorded.
#[derive(Default)]
pub struct Recorded {
    /// People have been told all that there is to tell about them.
    pub all_told: bool,
    /// How many of them have been left open.
    pub left_open: usize,
}

/// A run claims the news before it publishes, so that two runs do not both tell it, and a retry does.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Notified {
    #[serde(rename = "news")]
    pub digest: Digest,
    pub run: RunId,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Notices {
    #[serde(rename = "told")]
    notified: BTreeMap<String, RunId>,
}

impl Record for Notices {
    fn stand_in(_: &UnreadableItem, _: Timestamp) -> Option<Self> {
        Some(Self::default())
    }
}

/// The runs that have claimed news and not yet published it, each with when it last tried.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Publishers {
    unpublished: BTreeMap<RunId, Timestamp>,
}

impl Record for Publishers {
    fn stand_in(_: &UnreadableItem, _: Timestamp) -> Option<Self> {
        Some(Self::default())
    }
}

impl Publishers {
    /// After this long another run takes the news over: told twice is better than never.
    const PATIENCE: SignedDuration = SignedDuration::from_mins(1);
    /// Longer than the deepest sweep takes to come round.
    const REMEMBERED_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);

    fn key() -> Key {
        Key::new("notices", "tellers")
    }
}

fn key(finding: &FindingKey) -> Key {
    Key::new(PARTITION, finding)
}

impl Store {
    pub async fn open_findings(&self) -> Result<Vec<Stored<OpenFinding>>, Error> {
        self.list(PARTITION).await
    }

    /// Writes only what has changed. `known` has what was last read of these findings; where the table has
    /// changed since, it is read again.
    pub async fn record_findings(
        &self,
        found: &Found<'_>,
        policy_version: u64,
        mut known: Vec<Stored<OpenFinding>>,
    ) -> Result<Recorded, Error> {
        let mut tries = ConflictRetries::default();
        loop {
            let mut recorded = Recorded { all_told: true, left_open: 0 };
            let written = self.write_findings(found, policy_version, &known, &mut recorded).await;
            if tries.succeeded(self, written).await? {
                return Ok(recorded);
            }
            drop(known);
            known = self.open_findings().await?;
        }
    }

    async fn write_findings(
        &self,
        found: &Found<'_>,
        policy_version: u64,
        known: &[Stored<OpenFinding>],
        recorded: &mut Recorded,
    ) -> Result<(), Error> {
        let now = self.host.now();
        let known: BTreeMap<_, _> = known.iter().map(|open| (&open.finding.key, open)).collect();
        let mut writes = Vec::new();
        for gone in found.closed.iter().filter_map(|key| known.get(key)) {
            if writes.len() + 2 > MOST_WRITES {
                self.write_all(std::mem::take(&mut writes)).await?;
            }
            writes.extend(found.ended.get(&gone.finding.key).map(|entry| self.put(entry)));
            writes.push(gone.deletion());
        }
        for finding in found.findings {
            let known = known.get(&finding.key);
            let (since, notified) = known.map_or((now, None), |known| (known.since, known.notified.clone()));
            // People must hear that it needs them again.
            let has_lost_approval = known.is_some_and(|known| {
                known.finding.waiting_approval.is_some() && known.finding.approver.is_some()
            }) && finding.approver.is_none();
            let notified = notified.filter(|_| !has_lost_approval);
            recorded.all_told &= finding
                .notification()
                .is_none_or(|digest| notified.as_ref().is_some_and(|told| told.digest == digest));
            let was_in_history = known.is_some_and(|known| known.is_in_history);
            let entry = found.for_history.get(&finding.key).filter(|_| !was_in_history);
            // In one transaction with the finding, so that it is entered once.
            if let Some(entry) = entry {
                if writes.len() + 2 > MOST_WRITES {
                    self.write_all(std::mem::take(&mut writes)).await?;
                }
                writes.push(self.put(entry));
            }
            let is_in_history = was_in_history || entry.is_some();
            let value =
                OpenFinding { finding: finding.as_stored(), since, policy_version, notified, is_in_history };
            recorded.left_open += usize::from(value.is_left_open(now));
            match known {
                Some(known) if known.value == value => {}
                Some(known) => {
                    writes.push(self.put(&Stored { key: known.key.clone(), revision: known.revision, value }))
                }
                None => writes.push(self.put(&Stored::new(key(&finding.key), value))),
            }
            if writes.len() >= MOST_WRITES {
                self.write_all(std::mem::take(&mut writes)).await?;
            }
        }
        self.write_all(writes).await
    }

    pub async fn close_finding(&self, finding: &FindingKey) -> Result<(), Error> {
        let mut tries = ConflictRetries::default();
        while let Some(open) = self.find::<OpenFinding>(&key(finding)).await? {
            if tries.succeeded(self, self.write_all([open.deletion()]).await).await? {
                break;
            }
        }
        Ok(())
    }

    /// To be called before any claim. Returns the runs whose claims have lapsed.
    pub async fn begin_publishing(&self, run: &RunId) -> Result<BTreeSet<RunId>, Error> {
        let now = self.host.now();
        self.update(Publishers::key(), |publishers: &mut Publishers| {
            publishers.unpublished.retain(|_, at| now.duration_since(*at) < Publishers::REMEMBERED_FOR);
            publishers.unpublished.insert(run.clone(), now);
            let lapsed = publishers
                .unpublished
                .iter()
                .filter(|(_, at)| now.duration_since(**at) > Publishers::PATIENCE);
            lapsed.map(|(run, _)| run.clone()).collect()
        })
        .await
    }

    pub async fn end_publishing(&self, run: &RunId) -> Result<(), Error> {
        self.update(Publishers::key(), |publishers: &mut Publishers| _ = publishers.unpublished.remove(run))
            .await
    }

    /// Those of `findings` that it falls to `run` to tell people about.
    pub async fn claim_notifications<'a>(
        &self,
        findings: &'a [Finding],
        run: &RunId,
        lapsed: &BTreeSet<RunId>,
    ) -> Result<Vec<&'a Finding>, Error> {
        let digests: BTreeMap<_, _> = findings
            .iter()
            .filter_map(|finding| Some((&finding.key, (finding, finding.notification()?))))
            .collect();
        let (mut claimed, mut after, mut tries) = (Vec::new(), None, ConflictRetries::default());
        while !digests.is_empty() {
            let page = self.table.query(PARTITION, after.as_deref()).await?;
            let (mut ours, mut writes) = (Vec::new(), Vec::new());
            let open = page.items.into_iter().filter_map(|item| self.open::<OpenFinding>(item).ok());
            // One with no revision stands in for an item that cannot be read.
            for mut open in open.filter(|open| open.revision > 0) {
                let Some((finding, digest)) = digests.get(&open.finding.key) else { continue };
                if open
                    .notified
                    .as_ref()
                    .is_none_or(|notified| notified.digest != *digest || lapsed.contains(&notified.run))
                {
                    open.notified = Some(Notified { digest: digest.clone(), run: run.clone() });
                    writes.push(self.put(&open));
                }
                ours.extend(open.notified.as_ref().filter(|notified| notified.run == *run).map(|_| *finding));
            }
            if tries.succeeded(self, self.write_all(writes).await).await? {
                claimed.extend(ours);
                (after, tries) = (page.next, ConflictRetries::default());
                if after.is_none() {
                    break;
                }
            }
        }
        Ok(claimed)
    }

    /// `notices` is all that hold now.
    pub async fn claim_notices(
        &self,
        notices: &[String],
        run: &RunId,
        lapsed: &BTreeSet<RunId>,
    ) -> Result<Vec<String>, Error> {
        self.update(Key::new("notices", "told"), |stored: &mut Notices| {
            stored.notified.retain(|_, publisher| !lapsed.contains(publisher));
            let publisher =
                |notice: &String| (notice.clone(), stored.notified.get(notice).unwrap_or(run).clone());
            stored.notified = notices.iter().take(200).map(publisher).collect();
            stored
                .notified
                .iter()
                .filter(|(_, publisher)| *publisher == run)
                .map(|(notice, _)| notice.clone())
                .collect()
        })
        .await
    }
}
