//! `stackmend policy push`.

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::json;
use stackmend_core::{scope::Scope, vocabulary::Depth};

use super::file::{FileArgs, PolicyFile};
use crate::{
    examination,
    findings::Findings,
    hub::HubArgs,
    output::{Output, Page},
    terminal::{Consent, Progress},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    file: FileArgs,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Serialize)]
pub struct Push {
    version: u64,
    findings: Findings,
    notices: Vec<String>,
    execution: String,
}

pub async fn run(hub: &HubArgs, args: Args) -> Result<Push> {
    let file = PolicyFile::read(args.file.path())?;
    let hub = hub.deployed().await?;
    let engine = &hub.engine;
    let proposal = file.propose(engine).await?;
    let notices = file.locate(&proposal.warnings);
    let context = proposal.context(engine).await?;
    let (survey, names) = examination::survey(engine, &context, Scope::everything(Depth::Instances)).await?;
    let findings = Findings { all: examination::planned(engine, &context, &survey).await?, names };
    Page::aside(|page| {
        findings.write_grouped(page);
        page.heading(format!("{}.", findings.headline()));
        notices.iter().for_each(|notice| page.warning(notice));
    });
    args.consent.ask("Push this policy and start a reconcile?")?;
    let commit = Box::pin(proposal.commit(engine, Some(hub.caller.clone())));
    let version = Progress::new(engine, "Recording what is in scope").during(commit).await?.version;
    let execution = (hub.start("reconcile", "push", &json!({})).await)
        .with_context(|| format!("version {version} is stored, but no reconcile was started"))?;
    Ok(Push { version, findings, notices, execution })
}

impl Output for Push {
    fn write(&self, page: &mut Page) {
        page.line(format!("Pushed policy version {}.", self.version));
        page.line(format!("Started a reconcile: {}", self.execution));
    }
}
