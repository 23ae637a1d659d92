//! The findings that are open, and what people have been told about them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use stackmend_core::{
    finding::{Finding, FindingKey},
    model::{Digest, RunId},
};

use super::{ConflictRetries, Record, Store, Stored};
use crate::{Error, UnreadableItem, table::Key};

const PARTITION: &str = "finding";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenFinding {
    pub finding: Finding,
    pub since: Timestamp,
    pub policy_version: u64,
    #[serde(rename = "told")]
    pub notified: Option<Notified>,
}

impl Record for OpenFinding {}

/// A run claims the news before it publishes, so that two runs do not both tell it, and a retry does.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Notified {
    pub news: Digest,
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

    /// Writes only what has changed.
    pub async fn record_findings(
        &self,
        found: &[Finding],
        closed: &BTreeSet<FindingKey>,
        policy_version: u64,
    ) -> Result<(), Error> {
        let mut tries = ConflictRetries::default();
        while !(found.is_empty() && closed.is_empty()) {
            let mut open: BTreeMap<_, _> = self
                .open_findings()
                .await?
                .into_iter()
                .map(|open| (open.finding.key.clone(), open))
                .collect();
            let mut writes: Vec<_> =
                closed.iter().filter_map(|key| open.remove(key)).map(|gone| gone.deletion()).collect();
            for finding in found {
                let known = open.remove(&finding.key);
                let (since, notified) = known
                    .as_ref()
                    .map_or((self.host.now(), None), |known| (known.since, known.notified.clone()));
                let value = OpenFinding { finding: finding.as_stored(), since, policy_version, notified };
                if known.as_ref().is_none_or(|known| known.value != value) {
                    writes.push(self.put(&Stored::replacing(known, key(&finding.key), value)));
                }
            }
            if tries.succeeded(self, self.write_all(writes).await).await? {
                break;
            }
        }
        Ok(())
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
    pub async fn claim_news<'a>(
        &self,
        findings: &'a [Finding],
        run: &RunId,
        lapsed: &BTreeSet<RunId>,
    ) -> Result<Vec<&'a Finding>, Error> {
        let news: BTreeMap<_, _> =
            findings.iter().filter_map(|finding| Some((&finding.key, (finding, finding.news()?)))).collect();
        let mut tries = ConflictRetries::default();
        while !news.is_empty() {
            let (mut claimed, mut writes) = (Vec::new(), Vec::new());
            for mut open in self.open_findings().await? {
                let Some((finding, news)) = news.get(&open.finding.key) else { continue };
                if open
                    .notified
                    .as_ref()
                    .is_none_or(|notified| notified.news != *news || lapsed.contains(&notified.run))
                {
                    open.notified = Some(Notified { news: news.clone(), run: run.clone() });
                    writes.push(self.put(&open));
                }
                claimed
                    .extend(open.notified.as_ref().filter(|notified| notified.run == *run).map(|_| *finding));
            }
            if tries.succeeded(self, self.write_all(writes).await).await? {
                return Ok(claimed);
            }
        }
        Ok(Vec::new())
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
