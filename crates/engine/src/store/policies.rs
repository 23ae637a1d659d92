//! Pushed policies. Every version is kept, and the item `current` is a copy of the one in force.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stackmend_core::{
    policy::{self, FEATURES_OF_FORMAT_1, Features, Policy, known_features},
    text::{clip, list},
};

use super::{
    Blob, FORMAT, Record, Store, Stored,
    decoding::{malformed, unreadable},
};
use crate::{
    Error,
    base::{Flaw, UnreadableItem},
    table::{Item, Key, Write},
};

const PARTITION: &str = "policy";
/// The same attributes as format 1. It keeps out the releases that do not look at `features`.
const FORMAT_WITH_FEATURES: u64 = 2;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PolicyVersion {
    pub version: u64,
    pub pushed_at: Timestamp,
    pub pushed_by: Option<String>,
    /// The file as it was pushed.
    pub source: Blob<String>,
    pub policy: Blob<Policy>,
    /// False where an `on_removal` that the file left out was stored as `delete`.
    #[serde(default)]
    keeps_unstated: bool,
    /// What a hub must understand to act on it.
    #[serde(default)]
    features: Features,
    #[serde(flatten)]
    other_attributes: BTreeMap<String, Value>,
}

impl Record for PolicyVersion {}

#[derive(Debug, Clone)]
pub struct CurrentPolicy {
    pub version: u64,
    pub policy: Arc<Policy>,
}

/// One version, read in full.
#[derive(Debug, Clone)]
pub struct PushedPolicy {
    pub version: u64,
    pub pushed_at: Timestamp,
    pub pushed_by: Option<String>,
    pub source: String,
    pub policy: Arc<Policy>,
}

/// What a push builds on. It can be had even if the item `current` is missing or malformed.
#[derive(Debug, Clone)]
pub struct LatestPolicy {
    /// The version that is in force, or was last. 0 if none has been pushed.
    pub version: u64,
    /// Higher than every number that has been used.
    pub next_version: u64,
    /// `version`, or else the newest before it that can be read.
    pub readable: Option<PushedPolicy>,
    /// Why no policy is in force, although one has been pushed.
    pub lost: Option<UnreadableItem>,
    revision: u64,
}

impl LatestPolicy {
    /// None if only an earlier version can be read.
    pub fn last_in_force(&self) -> Option<CurrentPolicy> {
        let last = self.readable.as_ref().filter(|readable| readable.version == self.version)?;
        Some(CurrentPolicy { version: last.version, policy: last.policy.clone() })
    }
}

fn key(version: Option<u64>) -> Key {
    Key::new(PARTITION, version.map_or("current".into(), |version| format!("version#{version:08}")))
}

fn version_of(item: &Key) -> Option<u64> {
    let version = item.sk.strip_prefix("version#")?.parse::<u32>().ok()?.into();
    (*item == key(Some(version))).then_some(version)
}

fn format_for(features: &Features) -> u64 {
    let fits_the_first = features.iter().all(|feature| FEATURES_OF_FORMAT_1.contains(&&**feature));
    if fits_the_first { FORMAT } else { FORMAT_WITH_FEATURES }
}

/// A `delete` that nobody wrote must not win over the set's own setting.
fn restore_unstated(policy: &mut Policy, source: &str) {
    let Ok(draft) = policy::read(source) else { return };
    for (_, rules) in policy.stack_sets.iter_mut().filter(|(set, _)| !draft.states_on_removal(set)) {
        rules.on_removal = None;
    }
}

impl Store {
    /// None asks for the current one.
    pub async fn policy_version(&self, version: Option<u64>) -> Result<Option<Stored<PolicyVersion>>, Error> {
        Ok(self.table.get(&key(version)).await?.map(|item| self.open_policy(item)).transpose()?)
    }

    fn open_policy(&self, mut item: Item) -> Result<Stored<PolicyVersion>, UnreadableItem> {
        let features = item.body.get("features").and_then(|it| Features::deserialize(it).ok());
        let features = features.unwrap_or_default();
        self.require_none_unknown(&item.key, "feature", features.difference(&known_features()))?;
        if let Some(format) = item.body.get_mut("format").filter(|it| **it == format_for(&features)) {
            *format = FORMAT.into();
        }
        let stored = self.open::<PolicyVersion>(item)?;
        // DynamoDB's global tables add attributes of their own.
        let others = stored.other_attributes.keys().filter(|name| !name.starts_with("aws:"));
        self.require_none_unknown(&stored.key, "attribute", others)?;
        Ok(stored)
    }

    fn require_none_unknown<'a>(
        &self,
        item: &Key,
        noun: &str,
        unknown: impl Iterator<Item = &'a String>,
    ) -> Result<(), UnreadableItem> {
        let unknown: Vec<_> = unknown.map(|name| format!("the {noun} `{}`", clip(name, 200))).collect();
        match unknown.is_empty() {
            true => Ok(()),
            false => Err(self.noted(unreadable(item, Flaw::NotUnderstood(list(unknown))))),
        }
    }

    /// None only if no policy was ever pushed: a run without one forgets what the policy covered.
    pub async fn policy(&self) -> Result<Option<CurrentPolicy>, Error> {
        let mut current = self.policy_version(None).await?;
        if current.is_none() && !self.versions_after(0).await?.is_empty() {
            // The first push may have come between the two reads.
            let missing = || self.noted(unreadable(&key(None), Flaw::Missing));
            current = Some(self.policy_version(None).await?.ok_or_else(missing)?);
        }
        let Some(stored) = current else { return Ok(None) };
        Ok(Some(CurrentPolicy { version: stored.version, policy: self.pinned(&stored).await? }))
    }

    pub async fn pushed_policy(&self, version: u64) -> Result<Option<PushedPolicy>, Error> {
        match self.policy_version(Some(version)).await? {
            Some(stored) => self.in_full(stored).await.map(Some),
            None => Ok(None),
        }
    }

    /// Fails if the current policy is of a later format, which no push of this version may replace.
    pub async fn latest_policy(&self) -> Result<LatestPolicy, Error> {
        let item = self.table.get(&key(None)).await?;
        let (revision, mut version) = (item.as_ref().map_or(0, |item| item.revision), 0);
        let current = match item.map(|item| self.open_policy(item)) {
            Some(Ok(stored)) => {
                version = stored.version;
                self.in_full(stored).await
            }
            Some(Err(item)) => Err(item.into()),
            None => Err(unreadable(&key(None), Flaw::Missing).into()),
        };
        let (mut readable, mut lost) = match current {
            Ok(current) => (Some(current), None),
            Err(Error::UnreadableItem(item)) if !item.is_of_later_format() => (None, Some(item)),
            Err(error) => return Err(error),
        };

        // There are later ones if someone has put an older `current` back.
        let versions = self.versions_after(if lost.is_some() { 0 } else { version }).await?;
        let highest = versions.last().map_or(version, |last| version.max(*last));
        lost.take_if(|item| item.flaw == Flaw::Missing && highest == 0);
        if let Some(item) = &lost {
            self.noted(item.clone());
            (version, readable) = (highest, self.newest_readable(&versions).await?);
        }
        Ok(LatestPolicy { version, next_version: highest + 1, readable, lost, revision })
    }

    pub(super) async fn check_policy(&self, item: &Key) -> Result<(), Error> {
        match version_of(item) {
            Some(version) => self.pushed_policy(version).await.map(drop),
            None => self.latest_policy().await?.lost.map_or(Ok(()), |item| Err(item.into())),
        }
    }

    /// Oldest first. A number is taken whether or not its item can be read.
    async fn versions_after(&self, version: u64) -> Result<Vec<u64>, Error> {
        let mut versions = Vec::new();
        let after = Some(key(Some(version)).sk);
        self.each_item(PARTITION, after, |item| versions.extend(version_of(&item.key))).await?;
        Ok(versions)
    }

    async fn newest_readable(&self, versions: &[u64]) -> Result<Option<PushedPolicy>, Error> {
        for version in versions.iter().rev() {
            match self.pushed_policy(*version).await {
                Ok(None) | Err(Error::UnreadableItem(_)) => {}
                other => return other,
            }
        }
        Ok(None)
    }

    async fn pinned(&self, stored: &Stored<PolicyVersion>) -> Result<Arc<Policy>, Error> {
        let json: Value = self.unpack_part_of(&stored.key, &stored.policy.cast()).await?;
        let mut unknown = Vec::new();
        let policy = serde_ignored::deserialize(json, |field| unknown.push(field.to_string()));
        self.require_none_unknown(&stored.key, "field", unknown.iter())?;
        let unexpected = "its policy has a value that this version does not expect";
        let mut policy = policy.map_err(|_| self.noted(malformed(&stored.key, unexpected)))?;
        if !stored.keeps_unstated {
            restore_unstated(&mut policy, &self.unpack_part_of(&stored.key, &stored.source).await?);
        }
        Ok(Arc::new(policy))
    }

    async fn in_full(&self, stored: Stored<PolicyVersion>) -> Result<PushedPolicy, Error> {
        let source = self.unpack_part_of(&stored.key, &stored.source).await?;
        let policy = self.pinned(&stored).await?;
        let PolicyVersion { version, pushed_at, pushed_by, .. } = stored.value;
        Ok(PushedPolicy { version, pushed_at, pushed_by, source, policy })
    }

    /// Stores the next version and puts it in force, unless someone else has replaced `replaces`.
    pub async fn add_policy(
        &self,
        replaces: u64,
        source: &String,
        policy: &Policy,
        pushed_by: Option<String>,
    ) -> Result<u64, Error> {
        let LatestPolicy { version: found, next_version: version, revision, .. } =
            self.latest_policy().await?;
        if found != replaces {
            return Err(Error::PolicyChanged { found });
        }
        let features = policy.features();
        let format = format_for(&features);
        let (source, policy) = (self.pack(source, None).await?, self.pack(policy, None).await?);
        let value = PolicyVersion {
            version,
            pushed_at: self.host.now(),
            pushed_by,
            source,
            policy,
            keeps_unstated: true,
            features,
            other_attributes: BTreeMap::new(),
        };
        let items =
            [Stored::new(key(Some(version)), value.clone()), Stored { key: key(None), revision, value }];
        let mut writes = Vec::from(items.map(|item| self.put(&item)));
        for write in &mut writes {
            if let Write::Put(item) = write {
                item.body.insert("format".into(), format.into());
            }
        }
        match self.table.transact(writes).await.map_err(Error::from) {
            Err(error) if error.is_conflict() => Err(Error::PolicyChanged { found: version }),
            other => other.map(|()| version),
        }
    }
}
