//! `stackmend policy show`.

use std::path::Path;

use anyhow::{Context, Result};

use super::last_seen::LastSeenVersion;
use crate::{
    hub::HubArgs,
    policy::pushed::Pushed,
    view::output::{Output, Page, note},
};

#[derive(clap::Args)]
pub struct Args {
    /// An earlier version [default: the current one]
    #[arg(value_name = "VERSION")]
    number: Option<u64>,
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
        LastSeenVersion::from(&engine.settings, Path::new(".")).record(pushed.version);
    }
    note(format!("Policy {}.", pushed.label()));
    Ok(pushed)
}

impl Output for Pushed {
    fn write(&self, page: &mut Page) {
        page.document(&self.source);
    }
}
