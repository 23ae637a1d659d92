//! A policy as the hub has stored it.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use stackmend_engine::{
    Engine,
    store::{LatestPolicy, PushedPolicy},
};

use crate::view::output::note;

/// One stored version.
#[derive(Serialize)]
pub struct Pushed {
    pub version: u64,
    pub pushed_at: Timestamp,
    pub pushed_by: Option<String>,
    pub source: String,
}

impl From<PushedPolicy> for Pushed {
    fn from(PushedPolicy { version, pushed_at, pushed_by, source, .. }: PushedPolicy) -> Self {
        Self { version, pushed_at, pushed_by, source }
    }
}

impl Pushed {
    pub async fn current(engine: &Engine) -> Result<Option<Self>> {
        Ok(Self::of_latest(&engine.store.latest_policy().await?))
    }

    /// If the current one is lost, the newest that can be read, with a warning.
    pub fn of_latest(latest: &LatestPolicy) -> Option<Self> {
        if let Some(item) = &latest.lost {
            note(format!("warning: {item}."));
            if latest.version > 0 && latest.last_in_force().is_none() {
                note(format!("warning: the last version, {}, cannot be read either.", latest.version));
            }
        }
        latest.readable.clone().map(Self::from)
    }

    pub async fn read(engine: &Engine, version: Option<u64>) -> Result<Option<Self>> {
        match version {
            Some(version) => Ok(engine.store.pushed_policy(version).await?.map(Self::from)),
            None => Self::current(engine).await,
        }
    }

    /// `version 3, pushed at ... by ...`.
    pub fn label(&self) -> String {
        let by = self.pushed_by.as_ref().map_or(String::new(), |who| format!(" by {who}"));
        format!("version {}, pushed at {:.0}{by}", self.version, self.pushed_at)
    }
}
