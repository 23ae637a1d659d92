//! The findings that are open, and what people have been told about them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use stackmend_core::{
    finding::{Finding, FindingKey},
    ids::{Digest, RunId},
};

use super::{Record, Store, Stored, Tries};
use crate::{Error, table::Key};

const PARTITION: &str = "finding";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenFinding {
    pub finding: Finding,
    pub since: Timestamp,
    pub policy_version: u64,
    pub told: Option<Told>,
}

impl Record for OpenFinding {}

/// A run claims the news before it publishes, so that two runs do not both tell it, and a retry does.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Told {
    pub news: Digest,
    pub run: RunId,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Notices {
    told: BTreeMap<String, RunId>,
}

impl Record for Notices {}

/// The runs that have claimed news and not yet published it, each with when it last tried.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Tellers {
    unpublished: BTreeMap<RunId, Timestamp>,
}

impl Record for Tellers {}

impl Tellers {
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
        let mut tries = Tries::default();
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
                let (since, told) = known
                    .as_ref()
                    .map_or((self.ambient.now(), None), |known| (known.since, known.told.clone()));
                let value = OpenFinding { finding: finding.as_stored(), since, policy_version, told };
                if known.as_ref().is_none_or(|known| known.value != value) {
                    let revision = known.map_or(0, |known| known.revision);
                    writes.push(self.put(&Stored { key: key(&finding.key), revision, value }));
                }
            }
            if tries.landed(self, self.write_all(writes).await).await? {
                break;
            }
        }
        Ok(())
    }

    pub async fn close_finding(&self, finding: &FindingKey) -> Result<(), Error> {
        let mut tries = Tries::default();
        while let Some(open) = self.find::<OpenFinding>(&key(finding)).await? {
            if tries.landed(self, self.write_all([open.deletion()]).await).await? {
                break;
            }
        }
        Ok(())
    }

    /// To be called before any claim. Returns the runs whose claims have lapsed.
    pub async fn begin_telling(&self, run: &RunId) -> Result<BTreeSet<RunId>, Error> {
        let now = self.ambient.now();
        self.update(Tellers::key(), |tellers: &mut Tellers| {
            tellers.unpublished.retain(|_, at| now.duration_since(*at) < Tellers::REMEMBERED_FOR);
            tellers.unpublished.insert(run.clone(), now);
            let lapsed =
                tellers.unpublished.iter().filter(|(_, at)| now.duration_since(**at) > Tellers::PATIENCE);
            lapsed.map(|(run, _)| run.clone()).collect()
        })
        .await
    }

    pub async fn end_telling(&self, run: &RunId) -> Result<(), Error> {
        self.update(Tellers::key(), |tellers: &mut Tellers| _ = tellers.unpublished.remove(run)).await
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
        let mut tries = Tries::default();
        while !news.is_empty() {
            let (mut claimed, mut writes) = (Vec::new(), Vec::new());
            for mut open in self.open_findings().await? {
                let Some((finding, news)) = news.get(&open.finding.key) else { continue };
                if open.told.as_ref().is_none_or(|told| told.news != *news || lapsed.contains(&told.run)) {
                    open.told = Some(Told { news: news.clone(), run: run.clone() });
                    writes.push(self.put(&open));
                }
                claimed.extend(open.told.as_ref().filter(|told| told.run == *run).map(|_| *finding));
            }
            if tries.landed(self, self.write_all(writes).await).await? {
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
            stored.told.retain(|_, teller| !lapsed.contains(teller));
            let teller = |notice: &String| (notice.clone(), stored.told.get(notice).unwrap_or(run).clone());
            stored.told = notices.iter().take(200).map(teller).collect();
            stored
                .told
                .iter()
                .filter(|(_, teller)| *teller == run)
                .map(|(notice, _)| notice.clone())
                .collect()
        })
        .await
    }
}
