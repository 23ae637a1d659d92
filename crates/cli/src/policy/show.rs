//! `stackmend policy show`.

use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;
use stackmend_engine::Engine;

use super::seen::Seen;
use crate::{
    hub::HubArgs,
    output::{Output, Page, note},
};

#[derive(clap::Args)]
pub struct Args {
    /// An earlier version [default: the current one]
    #[arg(value_name = "VERSION")]
    number: Option<u64>,
}

/// One stored version.
#[derive(Serialize)]
pub struct Pushed {
    pub version: u64,
    pub pushed_at: Timestamp,
    pub pushed_by: Option<String>,
    pub source: String,
}

impl Pushed {
    pub async fn current(engine: &Engine) -> Result<Option<Self>> {
        Self::read(engine, None).await
    }

    pub async fn read(engine: &Engine, version: Option<u64>) -> Result<Option<Self>> {
        let Some(stored) = engine.store.policy_version(version).await? else { return Ok(None) };
        let source = engine.store.unpack(&stored.source).await?;
        let (version, pushed_at, pushed_by) = (stored.version, stored.pushed_at, stored.value.pushed_by);
        Ok(Some(Self { version, pushed_at, pushed_by, source }))
    }

    /// `version 3, pushed at ... by ...`.
    pub fn label(&self) -> String {
        let by = self.pushed_by.as_ref().map_or(String::new(), |who| format!(" by {who}"));
        format!("version {}, pushed at {:.0}{by}", self.version, self.pushed_at)
    }
}

pub async fn run(hub: &HubArgs, args: Args) -> Result<Pushed> {
    let engine = &hub.deployed().await?.engine;
    let pushed = Pushed::read(engine, args.number).await?.with_context(|| match args.number {
        Some(number) => {
            format!("there is no policy version {number}. `stackmend status` shows the current one")
        }
        None => {
            "no policy has been pushed. `stackmend init` writes one, and `stackmend policy push` stores it"
                .into()
        }
    })?;
    if args.number.is_none() {
        Seen::from(&engine.settings, Path::new(".")).record(pushed.version);
    }
    note(format!("Policy {}.", pushed.label()));
    Ok(pushed)
}

impl Output for Pushed {
    fn write(&self, page: &mut Page) {
        page.document(&self.source);
    }
}
